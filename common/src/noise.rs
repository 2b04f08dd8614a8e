//! The noise model: variances on the unit torus, and the failure probabilities that follow.
//!
//! It makes the usual assumption that different errors are independent, and averages over keys. The
//! engine's tests measure its variances on real ciphertexts.

use std::f64::consts::{LN_2, TAU};

use crate::parameters::{BRIDGE, Gadget, Method, OWNER_DIMENSION, PATTERNS, Parameters, SUM_LIMIT};

/// Selector products in a look-up. The first of its eight gates chooses between public values, and
/// adds next to nothing.
const LOOK_UP_PRODUCTS: usize = 7;
/// The correlation of a rotation's noise between neighbouring coefficients, which become a selector's
/// levels. Errors in the mask reach it through a key whose mean is 1/2, and that explains at most half.
const LEVEL_CORRELATION: f64 = 0.5;

/// The noise of one parameter set.
pub struct NoiseModel(pub Parameters);

impl NoiseModel {
    /// The variance of a stock tfhe-rs bootstrap at its default parameters. tfhe-rs takes our outputs
    /// for such a ciphertext, so theirs must be lower.
    pub const STOCK_OUTPUT_LOG2: f64 = -29.65;

    /// After a blind rotation, in each coefficient.
    pub fn rotation(&self) -> f64 {
        let Parameters {
            rank,
            bodies,
            rotation_mask,
            rotation_body,
            ..
        } = self.0;
        let products = self.products(rank, rotation_mask) + self.products(bodies, rotation_body);
        let rounding = self.key_weight() * rounding(rotation_mask) + rounding(rotation_body);
        // Every pattern's key noise passes through X^e - 1, which doubles it. The accumulator is rounded
        // to its gadget before each step, so that error is only rotated.
        let step = 2.0 * PATTERNS as f64 * products + rounding;
        (self.0.small_dimension / 2) as f64 * step + self.glwe_switch()
    }

    /// What the keyswitch and the modulus switch add on the way into a rotation.
    pub fn switch(&self, slots: usize) -> f64 {
        let modulus = self.centred_rounding(slots as f64 / (2 * self.0.degree) as f64);
        self.keyswitch_noise() + self.key_weight() * rounding(self.0.keyswitch) + modulus
    }

    /// The share of [`switch`](Self::switch) that is a constant for a given key, since the keyswitch's
    /// digits have the mean -1/2.
    pub fn switch_bias(&self) -> f64 {
        self.keyswitch_noise() * 0.25 / digit(self.0.keyswitch)
    }

    /// Of one product with a selector, in each coefficient.
    pub fn selector_product(&self) -> f64 {
        let selector = self.selector();
        selector.levels as f64 * self.level_product()
            + (1.0 + self.key_weight()) * rounding(selector)
    }

    /// Of one bit of a look-up by circuit bootstrapping.
    pub fn look_up(&self) -> f64 {
        LOOK_UP_PRODUCTS as f64 * self.selector_product()
    }

    /// Of a bit that a circuit bootstrap gives back: its first level, scaled up to 1/2.
    pub fn recovered(&self) -> f64 {
        4f64.powi(self.selector().base_log as i32 - 1) * self.level()
    }

    /// A bound for an SM4 word but the newest. It sums at most 32 recovered bits, each with the
    /// factor 0, 1 or -1.
    pub fn sm4_word(&self) -> f64 {
        32.0 * self.recovered()
    }

    /// A bound for a nibble out of a tree look-up, for any table. It takes every step at its full
    /// height, and all of them as correlated.
    pub fn tree_look_up(&self) -> f64 {
        let heights = match self.0.method {
            Method::Hippogryph => 17.0 * 8.0,
            _ => 17.0 * 15.0,
        };
        let degree = self.0.degree as f64;
        let windows = self.isolated(16) * degree * degree / 16.0;
        (heights * heights + 1.0) * self.rotation() + windows
    }

    /// A bound for a bit that was taken from a nibble, whose 17 steps are at most 2 high.
    pub fn nibble_bit(&self) -> f64 {
        34.0 * 34.0 * self.rotation()
    }

    /// A bound for a digit under the owner's key, whose GLWE noise has the variance `owner_noise`.
    pub fn output(&self, owner_noise: f64) -> f64 {
        // A digit is two rotated bits. In tfhe-rs's own transciphering interface, one is doubled.
        let digit_noise = 5.0 * self.rotation();
        let (rank, degree) = (self.0.rank, OWNER_DIMENSION as f64);
        let bridge = (rank * BRIDGE.levels) as f64
            * (degree * digit(BRIDGE) * owner_noise + fft(1, OWNER_DIMENSION, BRIDGE))
            + self.key_weight() * rounding(BRIDGE);
        let truncation = (1.0 + degree / 2.0) * rounding(Gadget::new(24, 1));
        digit_noise + 16.0 * (self.isolated(4) + bridge) + truncation
    }

    /// Every kind of input that a rotation gets, with log2 of the probability that it goes wrong.
    pub fn failures(&self) -> Vec<(&'static str, f64)> {
        let nibble = |windows: f64| {
            // Window edges are rounded to whole coefficients.
            let degree = self.0.degree as f64;
            let margin = (degree / windows / 2.0 - (degree % windows).min(0.5)) / (2.0 * degree);
            tail_log2(margin, self.tree_look_up() + self.switch(1), &[])
        };
        let Method::CircuitBootstrap { selector, .. } = self.0.method else {
            // A column of InvMixColumns sums at most 32 bits.
            let bit = tail_log2(0.25, 32.0 * 32.0 * self.nibble_bit() + self.switch(1), &[]);
            let windows = if self.0.method == Method::Hippogryph {
                17.0
            } else {
                16.0
            };
            return vec![("nibble", nibble(windows)), ("bit", bit)];
        };
        let (round, slots) = (4 * LOOK_UP_PRODUCTS, selector.levels);
        vec![
            ("AES state", self.bit_failure(round, 0.0, slots)),
            (
                "SM4 state",
                self.bit_failure(round, 9.0 * self.sm4_word(), slots),
            ),
            ("GHASH partial sum", self.bit_failure(SUM_LIMIT, 0.0, 1)),
            (
                "tag difference",
                self.bit_failure(round, self.sm4_word() + 5.0 * self.rotation(), slots),
            ),
            ("tag comparison", self.bit_failure(16, 0.0, slots)),
            ("output", self.bit_failure(round + 1, self.sm4_word(), 1)),
        ]
    }

    /// For a bit at 1/2 that carries selector products and other noise of the given variance.
    fn bit_failure(&self, products: usize, other: f64, slots: usize) -> f64 {
        let (products, levels) = (products as f64, self.selector().levels as f64);
        let rounding = self.selector_product() - levels * self.level_product();
        // A selector's correlated levels are one large independent term and several small ones.
        let terms = [
            (
                products,
                self.level_product() * (1.0 + (levels - 1.0) * LEVEL_CORRELATION),
            ),
            (
                products * (levels - 1.0),
                self.level_product() * (1.0 - LEVEL_CORRELATION),
            ),
        ];
        tail_log2(
            0.25,
            products * rounding + other + self.switch(slots),
            &terms,
        )
    }

    /// The noise of the keyswitch key's rows, times their digits.
    fn keyswitch_noise(&self) -> f64 {
        let narrowing = if self.0.narrow_keyswitch {
            self.centred_rounding(2f64.powi(-16))
        } else {
            0.0
        };
        let rows = (self.0.bodies * self.0.large_dimension() * self.0.keyswitch.levels) as f64;
        rows * digit(self.0.keyswitch) * (self.0.small_noise_log2.exp2() + narrowing)
    }

    /// Rounding a small LWE to multiples of `unit` leaves each mask word's error times ±1/2, and the body's.
    fn centred_rounding(&self, unit: f64) -> f64 {
        (self.0.small_dimension as f64 / 4.0 + 1.0) * unit * unit / 12.0
    }

    /// One level's share of a selector product. A level's noise lies in one coefficient, and is
    /// multiplied by the digits and, in the mask rows, by the key.
    fn level_product(&self) -> f64 {
        digit(self.selector()) * (1.0 + self.key_weight()) * self.level()
    }

    /// A selector level's noise, as if it all lay in the constant coefficient.
    fn level(&self) -> f64 {
        let Method::CircuitBootstrap {
            scheme_switch,
            selector,
        } = self.0.method
        else {
            return 0.0;
        };
        let degree = self.0.degree as f64;
        // Noise that has met the binary key once gains about N/6 from meeting it again, since the
        // key's mean is not zero. For the same reason S_i S_j has coefficients near N/7.
        let trace = self.isolated(selector.levels) * degree / 6.0;
        let square = self.0.rank as f64 * degree * (degree * degree / 48.0 + degree / 4.0);
        let switching =
            self.products(self.0.rank, scheme_switch) + square * rounding(scheme_switch);
        self.rotation() + degree * (trace + switching / self.key_weight())
    }

    /// What isolating `count` constant coefficients adds to each coefficient.
    fn isolated(&self, count: usize) -> f64 {
        4.0 * count as f64 * self.glwe_switch()
    }

    /// Of one GLWE keyswitch: a step of the trace, or a body's return to the main key.
    fn glwe_switch(&self) -> f64 {
        self.products(self.0.rank, self.0.trace) + self.key_weight() * rounding(self.0.trace)
    }

    /// Key noise and floating-point error of multiplying the digits of some polynomials by key rows.
    fn products(&self, polynomials: usize, gadget: Gadget) -> f64 {
        let key = self.0.degree as f64 * digit(gadget) * self.0.large_noise_log2.exp2();
        (polynomials * gadget.levels) as f64 * (key + fft(self.0.rank, self.0.degree, gadget))
    }

    /// The expected number of ones in the large key.
    fn key_weight(&self) -> f64 {
        self.0.large_dimension() as f64 / 2.0
    }

    fn selector(&self) -> Gadget {
        match self.0.method {
            Method::CircuitBootstrap { selector, .. } => selector,
            method => unreachable!("{method:?} has no selectors"),
        }
    }
}

/// The mean square of a signed digit.
fn digit(gadget: Gadget) -> f64 {
    (4f64.powi(gadget.base_log as i32) + 2.0) / 12.0
}

/// The variance of what a decomposition leaves out.
fn rounding(gadget: Gadget) -> f64 {
    4f64.powi(-(gadget.base_log as i32) * gadget.levels as i32) / 12.0
}

/// The error of one row's product in `f64`. The constants are those of tfhe-rs's fit for its own FFT.
/// Ours also multiplies by monomials. With the factor 1.4, rotations measure as modelled.
fn fft(rank: usize, degree: usize, gadget: Gadget) -> f64 {
    let size = (rank as f64).powf(1.22003) * (degree as f64).powf(2.22003);
    1.4 * 0.00705 * 2f64.powi(-106) * size * 4f64.powi(gadget.base_log as i32)
}

/// A bound on log2 P(|X| > margin), where X is a Gaussian of variance `gaussian` plus, for each
/// `(count, variance)`, that many products of two Gaussians.
///
/// Such products have heavier tails than a Gaussian, so this is Chernoff's bound with their moment
/// generating function (1 - t² v)^(-1/2). The Gaussian part bounds the tilted density, which divides
/// the bound by t σ √(2π).
fn tail_log2(margin: f64, gaussian: f64, products: &[(f64, f64)]) -> f64 {
    let bound = |t: f64| {
        let products: f64 = products
            .iter()
            .map(|(count, variance)| -count / 2.0 * (1.0 - t * t * variance).ln())
            .sum();
        -t * margin + t * t * gaussian / 2.0 + products - (t * (TAU * gaussian).sqrt()).ln()
    };
    // Beyond the generating function's domain the bound is NaN, which `min` passes over.
    let best = (1..=1000)
        .map(|step| bound(margin / gaussian * f64::from(step) / 1000.0))
        .fold(0.0, f64::min);
    1.0 + best / LN_2
}

#[cfg(test)]
mod tests {
    use tfhe::core_crypto::commons::noise_formulas::secure_noise::minimal_lwe_variance_for_132_bits_security_gaussian as secure;
    use tfhe::core_crypto::prelude::LweDimension;

    use super::*;
    use crate::ParameterSet;

    /// tfhe-rs's default GLWE noise is uniform up to 2^17 of 2^64.
    const OWNER_NOISE: f64 = 1.0 / 3.0 / (1u128 << 94) as f64;

    #[test]
    fn shipped_sets_have_the_noise_that_tfhe_rs_requires_for_132_bits() {
        for set in ParameterSet::ALL {
            let p = set.parameters();
            let small = secure(LweDimension(p.small_dimension), 2f64.powi(32)).0
                <= p.small_noise_log2.exp2();
            let large = secure(LweDimension(p.large_dimension()), 2f64.powi(64)).0
                <= p.large_noise_log2.exp2();
            assert_eq!([small, large], [set.is_secure(); 2], "{set}");
            // Sharing a mask among w keys costs at most log2 w of the four spare bits.
            assert!(p.bodies <= 16);
        }
    }

    #[test]
    fn every_rotation_fails_at_most_once_in_2_to_the_128() {
        for set in ParameterSet::ALL.iter().filter(|set| set.is_secure()) {
            let failures = NoiseModel(set.parameters()).failures();
            println!("{set}: {failures:.1?}");
            assert!(
                failures.iter().all(|(_, failure)| *failure <= -128.0),
                "{set}: {failures:?}"
            );
        }
    }

    /// The engine's tests can only show that a rotation's noise is within a quarter of the model.
    #[test]
    fn bound_survives_a_quarter_more_rotation_noise() {
        for set in ParameterSet::ALL.iter().filter(|set| set.is_secure()) {
            let mut noisier = NoiseModel(set.parameters());
            while noisier.rotation() < 1.25 * NoiseModel(set.parameters()).rotation() {
                noisier.0.large_noise_log2 += 0.01;
            }
            let failures = noisier.failures();
            assert!(
                failures.iter().all(|(_, failure)| *failure <= -128.0),
                "{set}: {failures:?}"
            );
        }
    }

    #[test]
    fn outputs_are_quieter_than_a_stock_bootstrap() {
        for set in ParameterSet::ALL {
            let output = NoiseModel(set.parameters()).output(OWNER_NOISE).log2();
            assert!(output < NoiseModel::STOCK_OUTPUT_LOG2, "{set}: {output}");
        }
    }

    #[test]
    fn tail_of_a_gaussian_is_erfc_and_products_are_worse() {
        // erfc(13.11 / √2) is 2^-128.0.
        assert!((tail_log2(13.11, 1.0, &[]) + 128.0).abs() < 0.1);
        assert!(tail_log2(13.11, 0.5, &[(28.0, 0.5 / 28.0)]) > -100.0);
    }
}
