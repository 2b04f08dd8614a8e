//! One pass of the FFT over a few points, in registers. `R` is the radix.
//!
//! The inputs are first twisted by the powers of a root θ. What remains is a plain DFT of size R,
//! which is nearly all additions, and many processors do those beside their multiplications.

use std::f64::consts::FRAC_1_SQRT_2;

use pulp::Simd;

use super::codegen::{in_order, unrolled};
use super::vector::{Complex, Point, Vector};

/// e^(iπk/8) for odd k, which only radix 16 needs.
const SIXTEENTHS: [Complex; 4] = {
    let (cos, sin) = (0.923_879_532_511_286_7, 0.382_683_432_365_089_8);
    [[cos, sin], [sin, cos], [-sin, cos], [-cos, sin]]
};

/// `index`, which is below the power of two `count`, with its bits in the opposite order.
#[inline(always)]
pub const fn mirror(index: usize, count: usize) -> usize {
    index.reverse_bits() >> (usize::BITS - count.ilog2())
}

/// One register's share of R points that lie `stride` apart.
pub struct Strand<'a> {
    pub points: &'a mut [Point],
    pub stride: usize,
    pub part: usize,
}

/// What a pass reads and writes. Unless told otherwise, it works in place.
pub trait Ends<S: Simd> {
    #[inline(always)]
    fn input(&self, simd: S, strand: &Strand<'_>, index: usize) -> Vector<S> {
        strand.get(simd, index)
    }

    #[inline(always)]
    fn output(&mut self, _: S, strand: &mut Strand<'_>, index: usize, value: Vector<S>) {
        strand.set(index, value);
    }
}

#[derive(Clone, Copy)]
pub struct InPlace;

impl<S: Simd> Ends<S> for InPlace {}

impl<'a> Strand<'a> {
    #[inline(always)]
    pub fn new(points: &'a mut [Point], stride: usize, part: usize) -> Self {
        Self {
            points,
            stride,
            part,
        }
    }

    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S, index: usize) -> Vector<S> {
        self.get_from(simd, self.points, index)
    }

    /// From the same place among other points.
    #[inline(always)]
    pub fn get_from<S: Simd>(&self, simd: S, points: &[Point], index: usize) -> Vector<S> {
        Vector::load(simd, &points[index * self.stride], self.part)
    }

    #[inline(always)]
    pub fn set<S: Simd>(&mut self, index: usize, value: Vector<S>) {
        value.store(&mut self.points[index * self.stride], self.part);
    }

    /// Splits a residue modulo X^R - θ^R into its values at θ e^(2πik/R), with k in mirrored order.
    #[inline(always)]
    pub fn forward<S: Simd, const R: usize>(
        self,
        simd: S,
        twists: &[Complex; R],
        ends: impl Ends<S>,
    ) {
        Pass::<_, _, R, false>::run(simd, self, Some(twists), ends);
    }

    /// Joins R inverse transforms, which come in mirrored order, into one.
    #[inline(always)]
    pub fn inverse<S: Simd, const R: usize>(
        self,
        simd: S,
        twists: Option<&[Complex; R]>,
        ends: impl Ends<S>,
    ) {
        Pass::<_, _, R, true>::run(simd, self, twists, ends);
    }
}

/// Decimation in time. Each join comes as soon as its halves are ready. If the points would fill
/// every register, the first half waits in memory for the second.
struct Pass<'a, S: Simd, E, const R: usize, const INVERSE: bool> {
    simd: S,
    strand: Strand<'a>,
    ends: E,
    x: [Vector<S>; R],
}

impl<'a, S: Simd, E: Ends<S>, const R: usize, const INVERSE: bool> Pass<'a, S, E, R, INVERSE> {
    const WAITS: bool = 2 * R >= S::REGISTER_COUNT;

    #[inline(always)]
    fn run(simd: S, strand: Strand<'a>, twists: Option<&[Complex; R]>, ends: E) {
        let x = [Vector::zero(simd); R];
        let mut pass = Self {
            simd,
            strand,
            ends,
            x,
        };
        unrolled!(t < R => {
            pass.x[t] = pass.ends.input(simd, &pass.strand, Self::place(t));
            if let Some(twists) = twists.filter(|_| t > 0) {
                pass.x[t] = pass.x[t].times(Vector::splat(simd, twists[mirror(t, R)]));
            }
            pass.join::<1>(t + 1);
            pass.join::<2>(t + 1);
            pass.join::<4>(t + 1);
            pass.join::<8>(t + 1);
            if Self::WAITS && t + 1 == R / 2 {
                unrolled!(k < R / 2 => { pass.strand.set(Self::place(k), pass.x[k]); });
                in_order();
            }
        });
    }

    /// Joins the two transforms of `HALF` points that end at `end`, if two do.
    #[inline(always)]
    fn join<const HALF: usize>(&mut self, end: usize) {
        if !end.is_multiple_of(2 * HALF) {
            return;
        }
        let (simd, last) = (self.simd, 2 * HALF == R);
        unrolled!(k < HALF => {
            let (low, high) = (end - 2 * HALF + k, end - HALF + k);
            if last && Self::WAITS {
                self.x[low] = self.strand.get(simd, Self::place(low));
            }
            (self.x[low], self.x[high]) = self.butterfly(self.x[low], self.x[high], 8 * k / HALF);
            if last {
                self.ends.output(simd, &mut self.strand, Self::place(low), self.x[low]);
                self.ends.output(simd, &mut self.strand, Self::place(high), self.x[high]);
                in_order();
            }
        });
    }

    /// `a ± w b`, where w is e^(iπ angle/8), or on the way back its conjugate.
    #[inline(always)]
    fn butterfly(&self, a: Vector<S>, b: Vector<S>, angle: usize) -> (Vector<S>, Vector<S>) {
        let turned = b.turned::<INVERSE>();
        let product = match angle {
            0 => b,
            4 => turned,
            2 | 6 => {
                let b = if angle == 2 {
                    turned.plus(b)
                } else {
                    turned.minus(b)
                };
                return (
                    a.plus_multiple(FRAC_1_SQRT_2, b),
                    a.plus_multiple(-FRAC_1_SQRT_2, b),
                );
            }
            _ => {
                let [cos, sin] = SIXTEENTHS[angle / 2];
                b.times(Vector::splat(
                    self.simd,
                    [cos, if INVERSE { -sin } else { sin }],
                ))
            }
        };
        (a.plus(product), a.minus(product))
    }

    /// Where `x[t]` lies in the strand.
    #[inline(always)]
    const fn place(t: usize) -> usize {
        if INVERSE { t } else { mirror(t, R) }
    }
}
