//! Where the engine's time goes.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

/// A kind of FHE work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Phase {
    /// From the large key to the small one.
    Keyswitch,
    /// Blind rotations.
    Rotation,
    /// Traces that isolate a rotation's coefficients.
    Trace,
    /// From traced levels to selectors.
    SchemeSwitch,
    /// Table look-ups and other selector products.
    LookUp,
    /// Packing results and switching them to the owner's key.
    Output,
}

impl Phase {
    /// Every phase.
    pub const ALL: &[Self] = &[
        Self::Keyswitch,
        Self::Rotation,
        Self::Trace,
        Self::SchemeSwitch,
        Self::LookUp,
        Self::Output,
    ];

    /// The name in metrics and reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Keyswitch => "keyswitch",
            Self::Rotation => "rotation",
            Self::Trace => "trace",
            Self::SchemeSwitch => "scheme_switch",
            Self::LookUp => "look_up",
            Self::Output => "output",
        }
    }
}

/// Running totals for the engines that share it.
#[derive(Debug, Default)]
pub struct Profile {
    nanoseconds: [AtomicU64; Phase::ALL.len()],
    rotations: AtomicU64,
    rotation_flops: AtomicU64,
}

impl Profile {
    /// The time that threads have spent in a phase, summed over them.
    pub fn seconds(&self, phase: Phase) -> f64 {
        self.nanoseconds[phase as usize].load(Relaxed) as f64 * 1e-9
    }

    /// The ciphertexts that have been blind-rotated.
    pub fn rotations(&self) -> u64 {
        self.rotations.load(Relaxed)
    }

    /// The floating-point operations in those rotations' transforms and products.
    pub fn rotation_flops(&self) -> u64 {
        self.rotation_flops.load(Relaxed)
    }

    /// `work` must not be parallel, or it would count what its thread steals.
    pub(crate) fn time<T>(&self, phase: Phase, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let value = work();
        self.nanoseconds[phase as usize].fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
        value
    }

    pub(crate) fn count_rotations(&self, rotations: usize, flops: usize) {
        self.rotations.fetch_add(rotations as u64, Relaxed);
        self.rotation_flops.fetch_add(flops as u64, Relaxed);
    }
}
