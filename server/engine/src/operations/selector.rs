//! Circuit bootstrapping: from bits at 1/2 to GGSWs that choose between ciphertexts.

use transcipher_common::internals::{Gadget, Method};

use super::{Evaluator, Glwes, Lwe};
use crate::kernel::{LANES, Polynomials};
use crate::profile::Phase;

/// GGSWs of eight bits.
pub struct Selectors {
    /// Spectra of the rows: for each mask polynomial and then the body, every level.
    rows: Vec<Polynomials>,
}

impl Selectors {
    /// The memory of one batch.
    pub fn bytes(rank: usize, degree: usize, gadget: Gadget) -> usize {
        Polynomials::bytes(degree, (rank + 1) * (rank + 1) * gadget.levels)
    }

    /// A batch made of the given lanes of others.
    pub fn gather(lanes: &[(&Self, usize)]) -> Self {
        let rows = lanes[0].0.rows.iter().enumerate().map(|(index, shape)| {
            let mut row = Polynomials::zero(shape.degree(), shape.count());
            for (lane, (source, from)) in lanes.iter().enumerate() {
                row.copy_lane(lane, &source.rows[index], *from);
            }
            row
        });
        Self {
            rows: rows.collect(),
        }
    }
}

impl Evaluator {
    /// For each batch of bits, its selectors, and the bits again with little more than a rotation's
    /// noise.
    ///
    /// The start interleaves the gadget's weights, so one rotation yields every level (Chillotti,
    /// Ligier, Orfila and Tap, ASIACRYPT 2021). Each level is then traced to a GLWE, and
    /// scheme-switched (De Micheli, Kim, Micciancio and Suhl, PKC 2024).
    pub fn circuit_bootstrap(&self, bits: &[&Lwe]) -> Vec<(Selectors, [Lwe; LANES])> {
        let (scheme_switch, selector) = self.selector_gadgets();
        let weights: Vec<f64> = selector
            .weights()
            .map(|weight| weight as f64 / 2f64.powi(64))
            .collect();
        let start = |_| self.sign_polynomial(|index| [weights[index % weights.len()]; LANES]);
        self.rotate(bits, weights.len(), start, |_, rotated| {
            let levels = self.profile.time(Phase::Trace, || {
                let levels = weights.iter().enumerate().map(|(level, weight)| {
                    let mut glwes = rotated.lowered(level);
                    glwes.add_constant(weight / 2.0);
                    glwes
                });
                self.isolate(&levels.collect::<Vec<_>>())
            });
            self.profile.time(Phase::SchemeSwitch, || {
                let fresh = levels[0].split().map(|glwe| {
                    let mut bit = Lwe::zero(self.parameters.large_dimension());
                    bit.add_multiple(1 << (selector.base_log - 1), &glwe.extract(0));
                    bit
                });
                (self.scheme_switch(levels, scheme_switch), fresh)
            })
        })
    }

    /// Adds `source` to `target` in each lane whose bit is 1. This is one selector product of noise.
    pub fn add_selected(&self, target: &mut Glwes, selectors: &Selectors, source: &Glwes) {
        let gadget = self.selector_gadgets().1;
        self.kernel
            .add_lane_product(&mut target.0, &source.0, gadget, &selectors.rows);
    }

    /// `one` where the bit is 1 and `zero` elsewhere: a CMux gate.
    pub fn choose(&self, selectors: &Selectors, mut zero: Glwes, mut one: Glwes) -> Glwes {
        one.subtract(&zero);
        self.add_selected(&mut zero, selectors, &one);
        zero
    }

    /// The row for mask `i` needs -S_i times a level's phase. Its body gives that by becoming mask `i`,
    /// and its masks by the key's encryptions of S_i S_j.
    fn scheme_switch(&self, levels: Vec<Glwes>, gadget: Gadget) -> Selectors {
        let rank = self.parameters.rank;
        let mut rows = vec![Vec::new(); rank + 1];
        for Glwes(level) in levels {
            for (mask, key) in self.scheme_switch.iter().enumerate() {
                let Glwes(mut row) = Glwes::zero(&self.parameters);
                row.copy(mask, &level, rank);
                self.kernel
                    .add_shared_product(&mut row, &level, gadget, key);
                rows[mask].push(self.kernel.spectra(row));
            }
            rows[rank].push(self.kernel.spectra(level));
        }
        Selectors {
            rows: rows.into_iter().flatten().collect(),
        }
    }

    fn selector_gadgets(&self) -> (Gadget, Gadget) {
        match self.parameters.method {
            Method::CircuitBootstrap {
                scheme_switch,
                selector,
            } => (scheme_switch, selector),
            method => unreachable!("{method:?} has no selectors"),
        }
    }
}
