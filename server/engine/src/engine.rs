//! Loaded keys, and the memory that they take.

use std::sync::Arc;
use std::time::{Duration, Instant};

use transcipher_common::internals::{Method, Parameters};
use transcipher_common::{
    BLOCK_BYTES, Cipher, Enrolment, EvaluationKey, EvaluationKeyId, KeyId, Owner, ParameterSet,
};

use crate::bits;
use crate::host::EngineError;
use crate::kernel::{Instructions, LANES, Polynomials};
use crate::methods;
use crate::modes::{Key, Suite};
use crate::operations::{Evaluator, Lwe, Selectors};
use crate::profile::Profile;

const BLOCK_BITS: usize = 8 * BLOCK_BYTES;

/// An evaluation key, expanded for use. Any number of jobs share one.
pub struct Engine {
    pub(crate) id: EvaluationKeyId,
    pub(crate) set: ParameterSet,
    pub(crate) owner: Owner,
    pub(crate) evaluator: Arc<Evaluator>,
    suite: Arc<dyn Suite<Lwe>>,
}

impl Engine {
    /// Expands `key` on the current rayon pool, for the widest SIMD that the machine has.
    pub fn load(key: &EvaluationKey) -> Self {
        Self::load_profiled(key, Arc::default())
    }

    /// The engine's work is added to `profile`.
    #[doc(hidden)]
    pub fn load_profiled(key: &EvaluationKey, profile: Arc<Profile>) -> Self {
        let evaluator = Arc::new(Evaluator::new(key, Instructions::best(), profile));
        let suite = methods::suite(evaluator.clone()).into();
        Self {
            id: key.id(),
            set: key.parameter_set(),
            owner: key.owner().clone(),
            evaluator,
            suite,
        }
    }

    /// Whose results it makes.
    pub fn owner(&self) -> &Owner {
        &self.owner
    }

    /// Estimates one thread's time for an AES-128 block, by timing one batch of rotations.
    #[doc(hidden)]
    pub fn calibrate(&self) -> Duration {
        let Parameters { bodies, method, .. } = self.evaluator.parameters;
        let bit = Lwe::zero(self.evaluator.parameters.large_dimension());
        let start = Instant::now();
        self.evaluator.to_output(&vec![&bit; LANES * bodies]);
        start.elapsed() * methods::cost(method).block / (LANES * bodies) as u32
    }
}

/// An enrolled cipher key on its engine. It keeps the work that its messages share.
pub struct LoadedKey {
    pub(crate) engine: Arc<Engine>,
    pub(crate) id: KeyId,
    pub(crate) key: Arc<Key<Lwe>>,
}

impl LoadedKey {
    /// Binds an enrolment to the engine of its evaluation key; any other engine is an error. It does
    /// no FHE work.
    pub fn new(engine: Arc<Engine>, enrolment: &Enrolment) -> Result<Self, EngineError> {
        if (
            enrolment.evaluation_key(),
            enrolment.parameter_set(),
            enrolment.owner_fingerprint(),
        ) != (engine.id, engine.set, engine.owner.fingerprint())
        {
            return Err(EngineError::ForeignKey);
        }
        let (enrolled, size) = (
            enrolment.clone(),
            engine.evaluator.parameters.large_dimension() + 1,
        );
        let material = move || bits::grouped(enrolled.expand().chunks(size).map(Lwe::from_words));
        let key = Arc::new(Key::new(
            engine.suite.clone(),
            enrolment.cipher(),
            enrolment.policy(),
            material,
        ));
        Ok(Self {
            engine,
            id: enrolment.id(),
            key,
        })
    }
}

/// Upper bounds on memory, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Footprint {
    /// An [`Engine`].
    pub engine: u64,
    /// A [`LoadedKey`] of the largest cipher, once it has been used in both directions.
    pub key: u64,
    /// Each block that a job evaluates side by side.
    pub block: u64,
    /// Each block of keystream ahead of its data.
    pub prepared_block: u64,
}

impl Footprint {
    /// The bounds for a parameter set.
    pub fn of(set: ParameterSet) -> Self {
        let parameters = set.parameters();
        let Parameters { rank, degree, .. } = parameters;
        let block = BLOCK_BITS * (size_of::<Lwe>() + 4 * (parameters.large_dimension() + 1));
        let batch = Polynomials::bytes(degree, rank + 1);
        // A block's indices, and the scratch space of its tasks if they all run at once.
        let (indices, scratch) = match parameters.method {
            Method::CircuitBootstrap { selector, .. } => (
                BLOCK_BITS / LANES * Selectors::bytes(rank, degree, selector) + block,
                160 * batch,
            ),
            Method::FullLut | Method::Hippogryph => (block, 16 * 36 * batch),
        };
        let round_keys = Cipher::Aes256.round_key_bytes() / BLOCK_BYTES * block;
        // Look-ups of the shared rounds and of the current one, or the key while it is expanded.
        let values = 32 * block;
        Self {
            engine: Evaluator::bytes(&parameters) as u64,
            key: (2 * (round_keys + indices) + Enrolment::MAX_BYTES) as u64,
            block: (indices + scratch + values) as u64,
            prepared_block: block as u64,
        }
    }
}
