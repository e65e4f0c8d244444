//! Multiply-adds and quotients that round as IEEE 754 says, on any driver.
//!
//! Vulkan and Metal may round a multiply-add twice, and a quotient by several units. One changed
//! bit changes a pick, and with it every later round. So both are done in integers, which costs
//! little beside fetching the operands. No product or quotient is negative.

use cubecl::prelude::*;

use crate::raw::Wide;

const IMPLICIT: u32 = 1 << 23;

/// The size of a number other than zero, as 24 bits times 2^(`exponent` - 214).
#[derive(CubeType)]
struct Parts {
    bits: u32,
    exponent: u32,
}

#[cube]
fn parts(value: f32) -> Parts {
    let word = u32::reinterpret(f32::abs(value));
    let field = word >> 23;
    let bits = word % IMPLICIT + select(field > 0, IMPLICIT, 0u32);
    let lacking = bits.leading_zeros() - 8;
    Parts { bits: bits << lacking, exponent: max(field, 1) + 64 - lacking }
}

/// Shifts right, and sets the last bit if any that was set is lost.
#[cube]
fn shifted(high: u32, low: u32, by: u32) -> Wide {
    let far = by >= 32;
    let mut upper = select(far, 0u32, high);
    let mut lower = select(far, high | u32::cast_from(low != 0), low);
    let rest = min(select(far, by - 32, by), 31);
    if rest > 0 {
        lower = lower >> rest | upper << (32 - rest) | u32::cast_from(lower << (32 - rest) != 0);
        upper >>= rest;
    }
    Wide { high: upper, low: lower }
}

/// `a * b + c`, rounded once. Unless a term is zero, the result must be a normal number.
#[cube]
pub fn fused(a: f32, b: f32, c: f32) -> f32 {
    let mut result = select(c == 0.0, a * b, c);
    if a != 0.0 && b != 0.0 && c != 0.0 {
        let (x, y, z) = (parts(a), parts(b), parts(c));
        let (x_high, x_low) = (x.bits >> 12, x.bits % 4096);
        let (y_high, y_low) = (y.bits >> 12, y.bits % 4096);
        let middle = x_high * y_low + x_low * y_high + ((x_low * y_low) >> 12);
        // Each term takes up to 62 bits, and the one with the lower exponent is shifted.
        let (product_exponent, addend_exponent) = (x.exponent + y.exponent, z.exponent + 190);
        let top = max(product_exponent, addend_exponent);
        let high = ((x_high * y_high) << 6) + (middle >> 6);
        let product = shifted(high, (x.bits * y.bits) << 14, top - product_exponent);
        let addend = shifted(z.bits << 6, 0u32.runtime(), top - addend_exponent);
        let low = product.low + addend.low;
        let sum = product.high + addend.high + u32::cast_from(low < addend.low);
        let rounded = f32::cast_from(sum | u32::cast_from(low != 0));
        result = f32::reinterpret(u32::reinterpret(rounded) + ((top - 410) << 23));
    }
    result
}

/// `a / b`, or zero if that is below the normal numbers.
#[cube]
pub fn divided(a: f32, b: f32) -> f32 {
    let (x, y) = (parts(a), parts(b));
    let doubled = u32::cast_from(x.bits < y.bits);
    let dividend = x.bits << doubled;
    // The device's own quotient is a few units out at worst, so the remainder fits a word.
    let guess = f32::cast_from(dividend) / f32::cast_from(y.bits) * 8_388_608.0;
    let under = u32::cast_from(guess) - 16;
    let quotient = under + ((dividend << 23) - under * y.bits + y.bits / 2) / y.bits;
    let (above, below) = (x.exponent + 126, y.exponent + doubled);
    f32::reinterpret(select(a == 0.0 || above < below, 0u32, ((above - below) << 23) + quotient))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::{Api, CUBE, Client, spread};

    #[cube(launch)]
    fn apply(operands: &Array<f32>, results: &mut Array<f32>) {
        let at = 3 * ABSOLUTE_POS;
        results[2 * ABSOLUTE_POS] = fused(operands[at], operands[at + 1], operands[at + 2]);
        results[2 * ABSOLUTE_POS + 1] = divided(operands[at], operands[at + 1]);
    }

    #[test]
    fn results_are_the_hosts() {
        const CASES: usize = 1 << 20;
        let mut state = 1_u64;
        let mut word = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 32) as u32
        };
        // Fractions of nearly all zeros or ones make ties, and near misses of them.
        let operands = (0..3 * CASES).map(|at| {
            let sparse = word() & word() & word() & word();
            let fraction = [word(), sparse, !sparse, 0][word() as usize % 4] % IMPLICIT;
            let value = f32::from_bits((97 + word() % 60) << 23 | fraction);
            if at % 3 != 1 && word() % 50 == 0 { 0.0 } else { value }
        });
        let operands: Vec<f32> = operands.collect();
        let Ok(Client::Wgpu(device)) = Client::open(Api::Wgpu, 0) else { panic!("no adapter") };
        let results = device.run(|| {
            let (given, results) = (device.upload(&operands)?, device.empty::<f32>(2 * CASES)?);
            apply::launch(&device.client, spread(CASES), CUBE, given.arg(), results.arg());
            device.read(&results)
        });
        for (&[a, b, c], found) in operands.as_chunks().0.iter().zip(results.unwrap().chunks(2)) {
            assert_eq!(found, [a.mul_add(b, c), a / b], "{a:e}, {b:e} and {c:e}");
        }
    }
}
