//! GCM's field GF(2^128). An element is a block read big-endian, so the top bit holds x^0.

/// x^128 = 1 + x + x^2 + x^7 (SP 800-38D, section 6.3).
const REDUCTION: u128 = 0xe1 << 120;

/// `element * x`, in constant time.
pub fn times_x(element: u128) -> u128 {
    (element >> 1) ^ (REDUCTION & mask(element))
}

/// `a * b`, in constant time.
pub fn multiply(a: u128, mut b: u128) -> u128 {
    let mut product = 0;
    for bit in (0..128).rev() {
        product ^= b & mask(a >> bit);
        b = times_x(b);
    }
    product
}

/// All ones if the low bit is set. The barrier keeps the compiler from making it a branch.
fn mask(bit: u128) -> u128 {
    std::hint::black_box(bit & 1).wrapping_neg()
}
