//! The SIMD floor: arithmetic on public polynomials, written once and dispatched at run time.
//!
//! SIMD lanes hold different ciphertexts, eight at a time. So the FFT needs no shuffle, a key's
//! coefficients are broadcast, and a batch reads its key once. Torus values are `f64` in
//! [-1/2, 1/2], where reduction and decomposition are roundings.

#![allow(
    unconditional_panic,
    reason = "the lint looks into the copies that `unrolled!` never runs"
)]

mod butterfly;
mod codegen;
mod fft;
mod matrix;
mod monomials;
mod passes;
mod polynomials;
mod prefetch;
mod product;
mod rotation;
mod step;
mod vector;

pub use fft::Kernel;
pub use matrix::Matrix;
pub use polynomials::{LANES, Polynomials};
pub use product::SharedKey;
pub use step::{Step, StepKey};
pub use vector::reduce;

use pulp::Arch;

/// An instruction set that this machine has.
#[derive(Clone, Copy, Debug)]
pub struct Instructions(Arch);

impl Instructions {
    /// The widest.
    pub fn best() -> Self {
        Self(Arch::new())
    }

    /// All of them, scalar first.
    pub fn available() -> Vec<Self> {
        let mut all = vec![Arch::Scalar];
        #[cfg(target_arch = "x86_64")]
        all.extend(pulp::x86::V3::try_new().map(Arch::V3));
        all.push(Arch::new());
        all.dedup_by_key(|arch| std::mem::discriminant(arch));
        all.into_iter().map(Self).collect()
    }

    /// Its usual name.
    pub fn name(self) -> &'static str {
        match self.0.dispatch(vector::Width) {
            1 => "scalar",
            2 => "NEON",
            4 => "AVX2",
            _ => "AVX-512",
        }
    }
}

/// What one core of this machine offers the engine.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Processor {
    /// The instruction set that the engine uses.
    pub simd: &'static str,
    /// Floating-point operations a second, in a loop of nothing but independent multiply-adds.
    pub peak_flops: f64,
}

impl Processor {
    /// Takes a fraction of a second.
    pub fn measure() -> Self {
        let instructions = Instructions::best();
        let trials = (0..8).map(|_| {
            let start = std::time::Instant::now();
            instructions.0.dispatch(vector::Peak) / start.elapsed().as_secs_f64()
        });
        Self {
            simd: instructions.name(),
            peak_flops: trials.fold(0.0, f64::max),
        }
    }
}
