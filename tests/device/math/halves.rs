//! `f16` and `bf16`, against the `half` crate on the host.

use anyhow::{Result, ensure};
use warpsmith::Device;
use warpsmith_fixtures_math::halves;
use warpsmith_std::math::Float;
use warpsmith_std::{bf16, f16};
use warpsmith_testing::Case;

use super::real::{Real, seeded};
use crate::cases;

cases! {
    f16_converts_as_on_the_host,
    bf16_converts_as_on_the_host,
    f16_operators_give_the_hosts_bits,
    bf16_operators_give_the_hosts_bits,
}

macro_rules! conversions {
    ($test:ident: $half:ident, $widen:ident, $narrow:ident) => {
        fn $test(device: &Device) -> Result<()> {
            let stream = device.stream()?;
            let all: Vec<_> = (0..=u16::MAX).map($half::from_bits).collect();
            let mut wide = Case::new(&stream, &[]).output(all.len())?;
            stream.launch(halves::$widen(&stream.upload(&all)?, &mut wide))?;
            for (x, found) in all.iter().zip(wide.read()?) {
                ensure!(
                    found.is_same(x.to_f32()) && found.is_same(x.widen()),
                    "{x} widens to {found}"
                );
            }

            // Every element, every tie and its neighbours, and NaNs that rounding would destroy.
            let mut values = f32::landmarks();
            values.extend([0x7f80_0001, 0x7fff_ffff, 0xffff_ffff].map(f32::from_bits));
            for pair in all.windows(2) {
                let (x, next) = (pair[0].to_f32(), pair[1].to_f32());
                let tie = x + (next - x) / 2.0;
                // The tie beyond the largest element lies as far out as the last one lies in.
                let beyond = next + (next - x) / 2.0;
                values.extend([x, tie.next_down(), tie, tie.next_up()]);
                if pair[1].to_f32().abs() == $half::MAX.to_f32() {
                    values.extend([beyond.next_down(), beyond, beyond.next_up()]);
                }
            }
            let mut narrow = Case::new(&stream, &[]).output(values.len())?;
            stream.launch(halves::$narrow(&stream.upload(&values)?, &mut narrow))?;
            for (&x, found) in values.iter().zip(narrow.read()?) {
                let is_found = |other: $half| found.to_f32().is_same(other.to_f32());
                ensure!(
                    is_found($half::from_f32(x)) && is_found($half::narrow(x)),
                    "{x:?} narrows to {found}"
                );
            }
            Ok(())
        }
    };
}

conversions!(f16_converts_as_on_the_host: f16, widen_f16, narrow_f16);
conversions!(bf16_converts_as_on_the_host: bf16, widen_bf16, narrow_bf16);

macro_rules! operators {
    ($test:ident: $half:ident, $kernel:ident, $on_host:ident) => {
        fn $test(device: &Device) -> Result<()> {
            let mut rng = seeded();
            let landmarks: Vec<_> = f32::landmarks().into_iter().map($half::from_f32).collect();
            let mut pairs: Vec<_> = landmarks
                .iter()
                .flat_map(|&a| landmarks.iter().map(move |&b| [a, b]))
                .collect();
            pairs.extend((0..2000).map(|_| [(); 2].map(|()| $half::from_bits(rng.u16(..)))));
            let wide: Vec<_> = pairs.iter().map(|_| f64::random(&mut rng)).collect();

            let stream = device.stream()?;
            let mut out = Case::new(&stream, &[]).output(pairs.len())?;
            stream.launch(halves::$kernel(
                &stream.upload(&pairs)?,
                &stream.upload(&wide)?,
                &mut out,
            ))?;
            for ((pair, wide), found) in pairs.into_iter().zip(wide).zip(out.read()?) {
                let host = halves::$on_host(pair, wide);
                ensure!(
                    (found.iter().zip(host)).all(|(a, b)| a.to_f32().is_same(b.to_f32())),
                    "{pair:?} and {wide:?} give {found:?}, but {host:?} on the host"
                );
            }
            Ok(())
        }
    };
}

operators!(f16_operators_give_the_hosts_bits: f16, operate_f16, f16_operations);
operators!(bf16_operators_give_the_hosts_bits: bf16, operate_bf16, bf16_operations);
