//! From bits at 1/2 to tfhe-rs's two-bit digits, packed under the owner's key.

use transcipher_common::internals::{BRIDGE, OWNER_DIMENSION};

use super::{Evaluator, Glwes, Lwe};
use crate::kernel::{LANES, Polynomials};
use crate::profile::Phase;

/// tfhe-rs keeps a padding bit and two carry bits above a digit, so its low bit is worth 1/32.
const WEIGHTS: [f64; 2] = [1.0 / 32.0, 1.0 / 16.0];

/// A bit at plus or minus half of its weight in a digit. XOR with a public bit is a negation, so a
/// keystream can be brought this far before its data arrives.
#[derive(Clone)]
pub struct OutputBit(Lwe);

/// A GLWE under the owner's large key: the mask and the body, on the 64-bit torus.
#[derive(Clone)]
pub struct OwnerGlwe(pub [Vec<u64>; 2]);

impl OwnerGlwe {
    /// The sum of each GLWE times X to its index, which interleaves packed blocks.
    pub fn interleave(glwes: &[Self]) -> Self {
        let mut sum = [vec![0u64; OWNER_DIMENSION], vec![0; OWNER_DIMENSION]];
        for (shift, glwe) in glwes.iter().enumerate() {
            for (sum, polynomial) in sum.iter_mut().zip(&glwe.0) {
                let (low, high) = polynomial.split_at(OWNER_DIMENSION - shift);
                let shifted = high
                    .iter()
                    .map(|word| word.wrapping_neg())
                    .chain(low.iter().copied());
                sum.iter_mut()
                    .zip(shifted)
                    .for_each(|(sum, word)| *sum = sum.wrapping_add(word));
            }
        }
        Self(sum)
    }
}

impl Evaluator {
    /// Rotates bits that are alternately the low and the high bit of a digit.
    pub fn to_output(&self, bits: &[&Lwe]) -> Vec<OutputBit> {
        self.to_signs(bits, |index| WEIGHTS[index % 2])
            .into_iter()
            .map(OutputBit)
            .collect()
    }

    /// Rotates bits to digits of their own, 0 or 1, as tfhe-rs holds a boolean.
    pub fn to_booleans(&self, bits: &[&Lwe]) -> Vec<Lwe> {
        self.to_weights(bits, |_| WEIGHTS[0])
    }

    /// XORs a public bit into such a digit.
    pub fn xor_boolean(&self, mut boolean: Lwe, public: bool) -> Lwe {
        if public {
            boolean = boolean.negated();
            boolean.add_constant(WEIGHTS[0]);
        }
        boolean
    }

    /// The four digits of a byte's XOR with `public`, least significant first.
    pub fn digits(&self, bits: &[OutputBit; 8], public: u8) -> [Lwe; 4] {
        let mut digits = [(); 4].map(|()| Lwe::zero(self.parameters.large_dimension()));
        for (index, OutputBit(bit)) in bits.iter().enumerate() {
            digits[index / 2].add_multiple(if public >> index & 1 == 0 { 1 } else { -1 }, bit);
            digits[index / 2].add_constant(WEIGHTS[index % 2] / 2.0);
        }
        digits
    }

    /// Packs up to 64 digits `DIGIT_SPACING` apart, and switches them to the owner's key.
    ///
    /// Stretching X to X^(2048/N) moves them into the owner's ring, where the bridge applies.
    pub fn pack_digits(&self, digits: &[Lwe]) -> OwnerGlwe {
        self.profile.time(Phase::Output, || {
            let (rank, stretch) = (
                self.parameters.rank,
                OWNER_DIMENSION / self.parameters.degree,
            );
            let item = |index| {
                Some(Glwes::embed(
                    &self.parameters,
                    digits.chunks(LANES).nth(index)?,
                ))
            };
            let stretched =
                self.pack_across_lanes(&item)
                    .0
                    .substituted(stretch, 0, OWNER_DIMENSION);
            let mut out = Polynomials::zero(OWNER_DIMENSION, 2);
            out.copy(1, &stretched, rank);
            self.owner_kernel
                .add_shared_product(&mut out, &stretched, BRIDGE, &self.bridge);
            let word =
                |polynomial, index| (out.at(polynomial, index)[0] * 2f64.powi(64)) as i64 as u64;
            OwnerGlwe([0, 1].map(|polynomial| {
                (0..OWNER_DIMENSION)
                    .map(|index| word(polynomial, index))
                    .collect()
            }))
        })
    }
}
