//! Counts the bytes that the engine really allocates, beside the bounds that a server budgets with.
//!
//! Arguments name the parameter sets; the default is the default set.

use std::alloc::{GlobalAlloc, Layout, System};
use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use transcipher_common::{
    CipherKey, Extent, Mode, Padding, ParameterSet, Plan, Policy, generate_keys,
};
use transcipher_engine::{CurrentPool, Engine, Footprint, Job, LoadedKey, Step};

struct Counting;

static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: both calls pass their arguments on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(
            LIVE.fetch_add(layout.size(), Relaxed) + layout.size(),
            Relaxed,
        );
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size(), Relaxed);
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The value of `work`, the bytes that it kept, and the most that it held.
fn measure<T>(work: impl FnOnce() -> T) -> (T, usize, usize) {
    let before = LIVE.load(Relaxed);
    PEAK.store(before, Relaxed);
    let value = work();
    (
        value,
        LIVE.load(Relaxed).saturating_sub(before),
        PEAK.load(Relaxed) - before,
    )
}

fn one_block(key: &Arc<LoadedKey>, mode: Mode) -> Result<(), Box<dyn Error>> {
    let mut job = Job::new(
        key.clone(),
        Plan::new(mode, Extent::default())?,
        Arc::new(CurrentPool),
        1,
    )?;
    job.push(&[0; 16])?;
    job.close(None)?;
    while !matches!(job.step()?, Step::Done) {}
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let names = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'));
    let mut sets = names
        .map(|name| name.parse())
        .collect::<Result<Vec<ParameterSet>, _>>()?;
    if sets.is_empty() {
        sets.push(ParameterSet::Default);
    }
    let owner = tfhe::ClientKey::generate(tfhe::ConfigBuilder::default());
    for set in sets {
        let (evaluation, enrolment) = generate_keys(&owner, set)?;
        let enrolment = enrolment.enrol(&CipherKey::aes(&[1; 32])?, Policy::default())?;
        let (engine, loaded, _) = measure(|| Arc::new(Engine::load(&evaluation)));
        // Each thread keeps scratch space from its first block, which is no part of a key.
        one_block(
            &Arc::new(LoadedKey::new(engine.clone(), &enrolment)?),
            Mode::ctr([0; 16]),
        )?;
        let key = Arc::new(LoadedKey::new(engine, &enrolment)?);
        let (forward, first, _) = measure(|| one_block(&key, Mode::ctr([0; 16])));
        let (inverse, second, _) = measure(|| one_block(&key, Mode::ecb(Padding::None)));
        let (again, _, block) = measure(|| one_block(&key, Mode::ecb(Padding::None)));
        forward.and(inverse).and(again)?;
        let bound = Footprint::of(set);
        println!(
            "{set}: the evaluation key has {:.1} MB",
            evaluation.as_bytes().len() as f64 / 1e6
        );
        for (what, bytes, bound) in [
            ("loaded", loaded, bound.engine),
            ("AES-256 key", first + second, bound.key),
            ("block in flight", block, bound.block),
        ] {
            println!(
                "  {what:<16}{:7.1} MB, budgeted {:7.1} MB",
                bytes as f64 / 1e6,
                bound as f64 / 1e6
            );
        }
    }
    Ok(())
}
