//! The ways to evaluate a table under TFHE. Each has a folder, and a line each in [`suite`] and [`cost`].

mod circuit_bootstrap;
mod full_lut;
mod hippogryph;

use std::sync::Arc;

use transcipher_common::internals::Method;

pub use circuit_bootstrap::CircuitBootstrap;
pub use full_lut::FullLut;
pub use hippogryph::Hippogryph;

use crate::bits::{self, Byte};
use crate::circuit::Output;
use crate::modes::{AesOnly, Complete, Suite};
use crate::operations::{Evaluator, Lwe, OutputBit, OwnerGlwe};

/// The ciphers of the evaluator's method.
pub fn suite(evaluator: Arc<Evaluator>) -> Box<dyn Suite<Lwe>> {
    match evaluator.parameters.method {
        Method::CircuitBootstrap { .. } => {
            Box::new(Complete(Arc::new(CircuitBootstrap(evaluator))))
        }
        Method::FullLut => Box::new(AesOnly(Arc::new(FullLut::new(evaluator)))),
        Method::Hippogryph => Box::new(AesOnly(Arc::new(Hippogryph::new(evaluator)))),
    }
}

/// The rotations that a method takes for AES-128, for planning the server's work.
pub struct Cost {
    /// A block of a counter run, output included.
    pub block: u32,
    /// The fewest that one block offers at once.
    pub side_by_side: usize,
}

pub fn cost(method: Method) -> Cost {
    match method {
        Method::CircuitBootstrap { .. } => circuit_bootstrap::COST,
        Method::FullLut => full_lut::COST,
        Method::Hippogryph => hippogryph::COST,
    }
}

/// Every method leaves by the same way.
impl Output for Evaluator {
    type Bit = Lwe;
    type Finished = Byte<OutputBit>;
    type Packed = OwnerGlwe;

    fn finish(&self, bytes: &[Byte<Lwe>]) -> Vec<Self::Finished> {
        bits::grouped(self.to_output(&bytes.iter().flatten().collect::<Vec<_>>()))
    }

    fn pack(&self, first: usize, bytes: &[Self::Finished], public: &[u8]) -> OwnerGlwe {
        let mut digits = vec![Lwe::zero(self.parameters.large_dimension()); 4 * first];
        for (byte, public) in bytes.iter().zip(public) {
            digits.extend(self.digits(byte, *public));
        }
        self.pack_digits(&digits)
    }

    fn pack_boolean(&self, bit: &Lwe) -> OwnerGlwe {
        self.pack_digits(&self.to_booleans(&[bit]))
    }
}
