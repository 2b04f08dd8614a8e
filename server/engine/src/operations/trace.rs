//! Clearing unwanted coefficients, and packing wanted ones, with automorphisms.
//!
//! Step `i` halves a ciphertext and adds its image under X -> X^(2^i + 1). Halving is only defined
//! up to 1/2, but the steps that follow cancel that, provided that they run on to log2 N in order.
//! So noise is projected and never multiplied by N (Lee and Yoon, ePrint 2025/1088). The packing
//! tree is that of Chen, Dai, Kim and Song (ACNS 2021).

use super::{Evaluator, Glwes};
use crate::kernel::LANES;

impl Evaluator {
    /// Moves the constant coefficient of item `j` to `j N / count`, and clears every other one.
    /// `count` is a power of two, and a missing item counts as zero.
    pub fn pack(&self, count: usize, item: &impl Fn(usize) -> Option<Glwes>) -> Glwes {
        self.finish_trace(self.merge_all(count, 0, 1, item), count)
    }

    /// Packs 64 constant coefficients into lane 0: lane `l` of item `j` goes to `(8j + l) N / 64`.
    pub fn pack_across_lanes(&self, item: &impl Fn(usize) -> Option<Glwes>) -> Glwes {
        let mut packed = self.merge_all(LANES, 0, 1, item);
        for distance in [4, 2, 1] {
            let mut odd = Glwes::zero(&self.parameters);
            (0..distance).for_each(|lane| odd.0.copy_lane(lane, &packed.0, lane + distance));
            packed = self.merge(packed, Some(odd), LANES * LANES / distance);
        }
        self.finish_trace(packed, LANES * LANES)
    }

    /// Clears all but the constant coefficient of each item.
    ///
    /// The items share one trace: they are packed, and then split again. Splitting doubles at each
    /// level, so they are divided first.
    pub fn isolate(&self, items: &[Glwes]) -> Vec<Glwes> {
        let count = items.len().next_power_of_two();
        let packed = self.pack(count, &|index| {
            let mut item = items.get(index)?.clone();
            item.0.scale(1.0 / count as f64);
            Some(item)
        });
        // Before each level, `pieces[j]` holds the items that are j modulo the number of pieces.
        let mut pieces = vec![packed];
        while pieces.len() < items.len() {
            let (known, held) = (pieces.len(), count / pieces.len());
            for index in 0..known {
                let mut image = Glwes::zero(&self.parameters);
                self.add_automorphism(&mut image, Some(&pieces[index]), held);
                if index + known < items.len() {
                    let mut odd = pieces[index].clone();
                    odd.subtract(&image);
                    pieces.push(odd.lowered(self.parameters.degree / held));
                }
                pieces[index].add(&image);
            }
        }
        pieces
    }

    /// Merges the `count` items `first`, `first + stride`, ...
    fn merge_all(
        &self,
        count: usize,
        first: usize,
        stride: usize,
        item: &impl Fn(usize) -> Option<Glwes>,
    ) -> Glwes {
        let half = |first| match count {
            2 => item(first),
            _ => Some(self.merge_all(count / 2, first, 2 * stride, item)),
        };
        let even = if count == 1 { item(first) } else { half(first) };
        let even = even.unwrap_or_else(|| Glwes::zero(&self.parameters));
        if count == 1 {
            even
        } else {
            self.merge(even, half(first + stride), count)
        }
    }

    /// Runs the steps that remain once `count` items are merged.
    fn finish_trace(&self, mut glwes: Glwes, mut count: usize) -> Glwes {
        while count < self.parameters.degree {
            count *= 2;
            glwes = self.merge(glwes, None, count);
        }
        glwes
    }

    /// One step, after which there is room for `count` items. Those of `odd` go between those of `even`.
    fn merge(&self, mut even: Glwes, odd: Option<Glwes>, count: usize) -> Glwes {
        even.0.scale(0.5);
        let difference = odd.map(|odd| {
            let mut odd = odd.0.shifted(self.parameters.degree / count);
            even.0.combine(&odd, |x, y| x + 0.5 * y);
            odd.combine(&even.0, |y, sum| sum - y);
            Glwes(odd)
        });
        self.add_automorphism(&mut even, difference.as_ref(), count);
        even
    }

    /// Adds to `target` the image of `source`, or else its own, under X -> X^(count + 1). That negates
    /// the odd multiples of `N / count` and fixes the even ones.
    fn add_automorphism(&self, target: &mut Glwes, source: Option<&Glwes>, count: usize) {
        let Glwes(source) = source.unwrap_or(target);
        let image = source.substituted(count + 1, 0, self.parameters.degree);
        self.add_switched(target, &image, &self.trace[count.ilog2() as usize - 1]);
    }
}
