//! Values for constants and inputs. Most lie near an edge, since random bits almost never do.

use fastrand::Rng;

use crate::Type;

/// The bits of a value of this type. Those above its width mean nothing.
pub fn bits(rng: &mut Rng, ty: Type) -> u128 {
    match ty {
        Type::F32 => match rng.u8(..8) {
            0 => rng.u32(..).into(),
            1 => (*pick(rng, &[f32::MAX, f32::MIN_POSITIVE, 1e-45, -1e-40]))
                .to_bits()
                .into(),
            _ => nudged((float(rng) as f32).to_bits().into(), rng),
        },
        Type::F64 => match rng.u8(..8) {
            0 => rng.u64(..).into(),
            1 => (*pick(rng, &[f64::MAX, f64::MIN_POSITIVE, 5e-324, -1e-310]))
                .to_bits()
                .into(),
            _ => nudged(float(rng).to_bits().into(), rng),
        },
        _ => integer(rng, ty.bits()) as u128,
    }
}

fn pick<'a, T>(rng: &mut Rng, items: &'a [T]) -> &'a T {
    &items[rng.usize(..items.len())]
}

/// Sometimes the bits of the next float, up or down.
fn nudged(bits: u128, rng: &mut Rng) -> u128 {
    bits.wrapping_add_signed(*pick(rng, &[0, 0, 0, 0, 0, 0, 1, -1]))
}

fn integer(rng: &mut Rng, width: u32) -> i128 {
    // The width of this type or of a narrower one, whose edges a cast meets.
    let inner = 8 << rng.u32(..=width.ilog2() - 3);
    let sign = *pick(rng, &[1, 1, -1]);
    let power = |exponent: u32| 1_i128.unbounded_shl(exponent).wrapping_mul(sign);
    match rng.u8(..9) {
        0 => rng.i128(-2..=2),
        1 => rng.i128(0..=70) * sign,
        2 => power(rng.u32(..width)).wrapping_add(rng.i128(-1..=1)),
        3 => power(width - 1).wrapping_add(rng.i128(-2..=2)),
        4 => power(inner - 1).wrapping_add(rng.i128(-70..=70)),
        // Small once its high bits are cut off.
        5 => power(width / 2).wrapping_add(rng.i128(0..=70)),
        6 => power(inner).wrapping_add(rng.i128(-2..=inner.into())),
        7 => rng.i128(..) >> (128 - rng.u32(1..=width)),
        _ => rng.i128(..),
    }
}

fn float(rng: &mut Rng) -> f64 {
    // Where an integer's range ends, or a float's precision.
    const EXPONENTS: [i32; 14] = [-126, -1, 7, 8, 15, 16, 23, 24, 31, 32, 53, 63, 64, 127];
    let magnitude = match rng.u8(..6) {
        0 => *pick(rng, &[0.0, 0.0, 1.0, f64::INFINITY, f64::NAN]),
        1 => f64::from(rng.u8(..12)) / 2.0,
        2 => f64::from_bits(((1023 + *pick(rng, &EXPONENTS)) as u64) << 52),
        3 => rng.f64(),
        _ => rng.f64() * 300.0,
    };
    if rng.bool() { magnitude } else { -magnitude }
}
