//! Code that aims at the known faults of LLVM and `ptxas` gives the host's values.

use anyhow::{Result, ensure};
use fastrand::Rng;
use warpsmith::{Device, LaunchConfig};
use warpsmith_fixtures_miscompiles::{self as subjects, Input, TABLE, kernels, with_subjects};

use crate::cases;

const BLOCK: u32 = 64;
const SCALARS: [u32; 6] = [0, 9, 32, 0x8000, 0x8000_0000, 0xe4ca_6123];

macro_rules! tests {
    ($($module:ident: $($name:ident),*;)*) => {
        cases! { $($($name),*),* }

        $($(fn $name(device: &Device) -> Result<()> {
            let (stream, table, inputs) = (device.stream()?, table(), inputs()?);
            let (on_device, values) = (stream.upload(&table)?, stream.upload(&inputs)?);
            let config = LaunchConfig::new((inputs.len() as u32).div_ceil(BLOCK), BLOCK);
            for scalar in SCALARS {
                let mut out = stream.zeros(inputs.len())?;
                // SAFETY: there is an element for each input, and the launch is 1-D.
                stream.launch(unsafe { kernels::$name(config, &on_device, scalar, &values, &mut out) })?;
                compare(subjects::$module::$name, &table, scalar, &inputs, &stream.download(&out)?)?;
            }
            Ok(())
        })*)*
    };
}

with_subjects!(tests);

/// The factor is odd, so no two values are equal.
fn table() -> Vec<u32> {
    Vec::from_iter((1..=TABLE as u32).map(|i| i.wrapping_mul(0x9e37_79b1)))
}

/// Every pair of some values at which narrow types wrap and guards change, then random ones.
fn inputs() -> Result<Vec<[u64; 3]>> {
    let small = [0, 1, 4, 5, 31, 64, 100, 127, 251, 0x7fff, 0x8000];
    let large = [1 << 31, (1 << 32) + 4, 1 << 63, -7_i64 as u64, u64::MAX];
    let edges = [small.as_slice(), &large].concat();
    let mut rng = Rng::with_seed(warpsmith_testing::seed()?);
    let mut inputs = Vec::new();
    for &a in &edges {
        inputs.extend(
            edges
                .iter()
                .map(|&b| [a, b, edges[rng.usize(..edges.len())]]),
        );
    }
    inputs.extend((0..128).map(|_| [(); 3].map(|()| rng.u64(..))));
    Ok(inputs)
}

fn compare(
    function: fn(Input<'_>) -> u64,
    table: &[u32],
    scalar: u32,
    inputs: &[[u64; 3]],
    results: &[u64],
) -> Result<()> {
    let table = table.try_into()?;
    for (&[a, b, c], &found) in inputs.iter().zip(results) {
        let expected = function(Input {
            a,
            b,
            c,
            scalar,
            table,
        });
        ensure!(
            found == expected,
            "{found:#x} is not {expected:#x}, for {a:#x}, {b:#x}, {c:#x} and the scalar {scalar:#x}"
        );
    }
    Ok(())
}
