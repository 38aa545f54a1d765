//! Checks warpsmith beside `cust` and `cudarc`'s cuBLAS. It needs a GPU.

mod blas;
mod guest;
mod launches;
mod sharing;

use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use cust::module::Module;
use warpsmith::Device;

/// What every check has.
struct Setting {
    device: Device,
    /// The dialect project's PTX, as `cust` loaded it.
    module: Module,
}

type Check = (&'static str, fn(&Setting) -> Result<()>);

macro_rules! checks {
    ($($name:ident),* $(,)?) => {
        pub const CHECKS: &[$crate::Check] = &[$((stringify!($name), $name)),*];
    };
}
use checks;

fn main() -> Result<ExitCode> {
    let _context = cust::quick_init()?;
    let setting = Setting {
        device: Device::gpu(0)?,
        module: Module::from_ptx(dialect::PTX, &[])?,
    };
    let (checks, mut failures) = (
        [
            sharing::CHECKS,
            blas::CHECKS,
            launches::CHECKS,
            guest::CHECKS,
        ]
        .concat(),
        0,
    );
    for (name, check) in &checks {
        // `cudarc` panics if it finds no cuBLAS.
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| check(&setting)));
        match outcome.unwrap_or_else(|_| Err(anyhow::anyhow!("it panicked"))) {
            Ok(()) => println!("ok      {name}"),
            Err(error) => {
                println!("FAILED  {name}: {error:#}");
                failures += 1;
            }
        }
    }
    println!("{} passed, {failures} failed", checks.len() - failures);
    Ok(ExitCode::from(u8::from(failures > 0)))
}

/// Small whole numbers, whose sums and products are exact in any order.
fn numbers(len: usize, salt: usize) -> Vec<f32> {
    Vec::from_iter((0..len).map(|i| ((i * 7 + salt) % 13) as f32))
}

/// What the slow kernel makes of each.
fn odd(values: &[f32]) -> Vec<f32> {
    Vec::from_iter(values.iter().map(|x| 2.0 * x + 1.0))
}

/// The product of two square matrices, with one row after another.
fn product(a: &[f32], b: &[f32]) -> Vec<f32> {
    let n = a.len().isqrt();
    let element = |i: usize| {
        (0..n)
            .map(|k| a[i / n * n + k] * b[k * n + i % n])
            .sum::<f32>()
    };
    Vec::from_iter((0..n * n).map(element))
}

fn check_equal<T: PartialEq + std::fmt::Debug>(found: &[T], expected: &[T]) -> Result<()> {
    let (len, wanted) = (found.len(), expected.len());
    ensure!(len == wanted, "there are {len} elements, not {wanted}");
    for (i, (found, expected)) in found.iter().zip(expected).enumerate() {
        ensure!(
            found == expected,
            "element {i} is {found:?}, not {expected:?}"
        );
    }
    Ok(())
}
