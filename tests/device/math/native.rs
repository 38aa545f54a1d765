//! The hardware's instructions for `f16` and `bf16`, against `half`'s software on the host.

use std::fmt::Debug;

use anyhow::{Result, ensure};
use warpsmith::Device;
use warpsmith_fixtures_math::halves::{self, in_bf16, in_f16};
use warpsmith_std::{bf16, f16};
use warpsmith_testing::Element;

use super::on_each_architecture;
use super::real::{Real, seeded};
use crate::cases;

cases! {
    every_f16_computes_as_on_the_host,
    every_bf16_computes_as_on_the_host,
    f16_operators_agree_with_the_software_beside_them,
    bf16_operators_agree_with_the_software_beside_them,
    an_atomic_f16_sum_has_the_hosts_bits,
    an_atomic_bf16_sum_has_the_hosts_bits,
    contended_f16_atomics_lose_nothing,
    contended_bf16_atomics_lose_nothing,
}

/// Every element with a partner, and then each pair of landmarks.
///
/// A partner is any element, or one within a few powers of two, where sums round and cancel.
fn operands<T: Element>(from_bits: fn(u16) -> T, from_f32: fn(f32) -> T) -> (Vec<T>, Vec<T>) {
    let mut rng = seeded();
    let pairs = (0..=u16::MAX).map(|a| {
        let b = match rng.bool() {
            true => rng.u16(..),
            false => a ^ rng.u16(..) >> rng.u32(2..16) ^ u16::from(rng.bool()) << 15,
        };
        (from_bits(a), from_bits(b))
    });
    let mut landmarks = Vec::from_iter(f32::landmarks().into_iter().map(from_f32));
    // The least subnormals, and the greatest finite values of each type.
    landmarks.extend([1, 0x8001, 0x7bff, 0x7f7f].map(from_bits));
    let each = |&a: &T| landmarks.iter().map(move |&b| (a, b));
    pairs.chain(landmarks.iter().flat_map(each)).unzip()
}

fn expect<T: Debug + Copy, R: Element>(
    (a, b): (&[T], &[T]),
    found: Vec<R>,
    host: impl Fn(T, T) -> R,
) -> Result<()> {
    ensure!(found.len() == a.len());
    for ((&a, &b), found) in a.iter().zip(b).zip(found) {
        let host = host(a, b);
        ensure!(
            found.is_same(&host),
            "{a:?} and {b:?} give {found:?}, but {host:?} on the host"
        );
    }
    Ok(())
}

macro_rules! tests {
    ($half:ident in $module:ident:
        $computes:ident = $results:ident + $multiply_add:ident + $clamp:ident,
        $agree:ident = $mismatches:ident,
        $atomic:ident = $add_each:ident,
        $contended:ident = $tally:ident
    ) => {
        fn $computes(device: &Device) -> Result<()> {
            let (a, b) = operands($half::from_bits, $half::from_f32);
            on_each_architecture(device, |stream| {
                let (mut x, y) = (stream.upload(&a)?, stream.upload(&b)?);
                let (mut all, mut one) = (stream.zeros(a.len())?, stream.zeros(a.len())?);
                stream.launch($module::$results(&x, &y, &mut all))?;
                expect((&a, &b), stream.download(&all)?, $module::results)?;
                stream.launch($module::$multiply_add(&x, &y, &mut one))?;
                expect((&a, &b), stream.download(&one)?, |a, b| a * b + a)?;
                stream.launch($module::$clamp(&mut x))?;
                expect((&a, &b), stream.download(&x)?, |a, _| {
                    a.clamp($half::from_f32(-0.3), $half::ONE)
                })
            })
        }

        /// A GPU takes all 2^32 pairs.
        fn $agree(device: &Device) -> Result<()> {
            let (step, partners) = if device.is_gpu() {
                (1, 1 << 16)
            } else {
                (61, 4)
            };
            let all = Vec::from_iter((0..=u16::MAX).step_by(step).map($half::from_bits));
            on_each_architecture(device, |stream| {
                let mut counts = stream.upload(&vec![1; all.len()])?;
                stream.launch($module::$mismatches(
                    &stream.upload(&all)?,
                    partners,
                    &mut counts,
                ))?;
                expect((&all, &all), stream.download(&counts)?, |_, _| 0)
            })
        }

        fn $atomic(device: &Device) -> Result<()> {
            let (a, b) = operands($half::from_bits, $half::from_f32);
            on_each_architecture(device, |stream| {
                let (mut sums, mut old) = (stream.upload(&a)?, stream.zeros(a.len())?);
                stream.launch(halves::$add_each(&stream.upload(&b)?, &mut sums, &mut old))?;
                expect((&a, &b), stream.download(&old)?, |a, _| a)?;
                expect((&a, &b), stream.download(&sums)?, |a, b| a + b)
            })
        }

        /// Each partial sum is a small multiple of the least subnormal, and so is exact in any order.
        fn $contended(device: &Device) -> Result<()> {
            let mut rng = seeded();
            let counts = Vec::from_iter((0..1500).map(|_| u16::from(rng.u8(..4) == 0)));
            let sum = |bin: usize| counts.iter().skip(bin).step_by(3).sum::<u16>();
            let expected = [0, 0x8000].map(|sign| [0, 1, 2].map(|bin| sign | sum(bin)));
            let x = Vec::from_iter(counts.iter().copied().map($half::from_bits));
            on_each_architecture(device, |stream| {
                let mut bins = stream.zeros(6)?;
                stream.launch($module::$tally(&stream.upload(&x)?, &mut bins))?;
                let found = Vec::from_iter(stream.download(&bins)?.into_iter().map($half::to_bits));
                ensure!(
                    found == expected.as_flattened(),
                    "{found:?}, and not {expected:?}"
                );
                Ok(())
            })
        }
    };
}

tests!(f16 in in_f16:
    every_f16_computes_as_on_the_host = results_f16 + multiply_add_f16 + clamp_f16,
    f16_operators_agree_with_the_software_beside_them = mismatches_f16,
    an_atomic_f16_sum_has_the_hosts_bits = add_each_f16,
    contended_f16_atomics_lose_nothing = tally_f16
);
tests!(bf16 in in_bf16:
    every_bf16_computes_as_on_the_host = results_bf16 + multiply_add_bf16 + clamp_bf16,
    bf16_operators_agree_with_the_software_beside_them = mismatches_bf16,
    an_atomic_bf16_sum_has_the_hosts_bits = add_each_bf16,
    contended_bf16_atomics_lose_nothing = tally_bf16
);
