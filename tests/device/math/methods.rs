//! Every method: the device gives the host's bits, and those are within the stated bound.

use anyhow::{Result, ensure};
use warpsmith::Device;
use warpsmith_fixtures_math::methods::{NAMES, apply, apply_f32, apply_f64};
use warpsmith_testing::Case;

use super::real::{Real, seeded};
use super::reference::{Std, stated_bound, table, wide};
use crate::cases;

cases! {
    f32_methods_meet_their_bounds,
    f64_methods_meet_their_bounds,
    f64_methods_agree_with_the_c_library,
    integer_powers_meet_their_bound,
}

trait Tested: Std {
    fn on_device(device: &Device, method: u32, arguments: &[[Self; 3]]) -> Result<Vec<Self>>;
}

macro_rules! tested {
    ($($float:ty: $kernel:ident),*) => {$(
        impl Tested for $float {
            fn on_device(device: &Device, method: u32, arguments: &[[Self; 3]]) -> Result<Vec<Self>> {
                let stream = device.stream()?;
                let mut out = Case::new(&stream, &[]).output(arguments.len())?;
                stream.launch($kernel(method, &stream.upload(arguments)?, &mut out))?;
                out.read()
            }
        }
    )*};
}

tested!(f32: apply_f32, f64: apply_f64);

/// The device's results, once they are known to be the host's.
fn results<T: Tested>(device: &Device, name: &str, arguments: &[[T; 3]]) -> Result<Vec<T>> {
    let method = NAMES.iter().position(|&other| other == name).unwrap() as u32;
    let results = T::on_device(device, method, arguments)?;
    for (&arguments, &found) in arguments.iter().zip(&results) {
        let host = apply(method, arguments, arguments[2].into() as i32);
        ensure!(
            found.is_same(host),
            "{name} of {arguments:?} is {found:?}, but {host:?} on the host"
        );
    }
    Ok(results)
}

/// Each pair of landmarks, and random triples.
fn arguments<T: Real>() -> Vec<[T; 3]> {
    let (mut rng, landmarks) = (seeded(), T::landmarks());
    let pairs = landmarks
        .iter()
        .flat_map(|&x| landmarks.iter().map(move |&y| [x, y, y]));
    let random = (0..1500).map(|_| [(); 3].map(|()| T::random(&mut rng)));
    pairs.chain(random).collect()
}

/// Holds each method to `std`'s bits, or else to a bound on its distance from the `f64` reference.
fn check_all<T: Tested>(device: &Device, bound: fn(&str, f64) -> f64) -> Result<()> {
    let arguments = arguments::<T>();
    for name in NAMES {
        for (&arguments, found) in arguments.iter().zip(results(device, name, &arguments)?) {
            let (truth, bound) = match T::std(name, arguments) {
                Some(exact) => (exact.into(), 0.0),
                None => {
                    let arguments = arguments.map(T::into);
                    (wide(name, arguments), bound(name, arguments[0]))
                }
            };
            let error = found.error(truth);
            ensure!(
                error <= bound,
                "{name} of {arguments:?} is {found:?}, which is {error} ULP from {truth:?}"
            );
        }
    }
    Ok(())
}

fn f32_methods_meet_their_bounds(device: &Device) -> Result<()> {
    check_all::<f32>(device, |name, _| stated_bound::<f32>(name))
}

/// The C library is no more exact than the methods, so this is about special values and blunders.
fn f64_methods_agree_with_the_c_library(device: &Device) -> Result<()> {
    check_all::<f64>(device, |name, x| match stated_bound::<f64>(name) {
        0.5 => 0.0,
        // No bound is stated here, but the special values must still be right.
        _ if name == "log_gamma" && x < 0.0 => f64::MAX,
        // The reference rounds its argument, and the tail magnifies that.
        bound if name == "norm_cdf" => 2.0 * (bound + x.clamp(-40.0, 0.0).powi(2).max(0.0)),
        bound => 2.0 * bound + 2.0,
    })
}

fn f64_methods_meet_their_bounds(device: &Device) -> Result<()> {
    let table = table();
    for &name in NAMES {
        if f64::std(name, [1.0; 3]).is_some() || stated_bound::<f64>(name) == 0.5 {
            continue;
        }
        let rows: Vec<_> = table.iter().filter(|row| row.name == name).collect();
        ensure!(!rows.is_empty(), "reference.txt lacks {name}");
        let arguments: Vec<_> = rows.iter().map(|row| row.arguments).collect();
        let bound = stated_bound::<f64>(name);
        for (row, found) in rows.iter().zip(results(device, name, &arguments)?) {
            let error = ((found - row.nearest) / f64::ulp(row.nearest) - row.above).abs();
            ensure!(
                error <= bound,
                "{name} of {:?} is {found:?}, which is {error} ULP out",
                row.arguments
            );
        }
    }
    Ok(())
}

fn integer_powers_meet_their_bound(device: &Device) -> Result<()> {
    fn check<T: Tested>(device: &Device, slack: f64) -> Result<()> {
        let mut rng = seeded();
        let mut arguments = || [0.5 + 1.5 * rng.f64(), 0.0, rng.i32(-120..120).into()];
        let arguments: Vec<_> = (0..1000).map(|_| arguments().map(T::nearest)).collect();
        for (arguments, found) in arguments.iter().zip(results(device, "powi", &arguments)?) {
            let [x, _, n]: [f64; 3] = arguments.map(T::into);
            let error = found.error(x.powf(n));
            ensure!(error <= n.abs() + slack, "{x}^{n} is {error} ULP out");
        }
        Ok(())
    }
    check::<f32>(device, 0.0)?;
    // The reference is itself rounded.
    check::<f64>(device, 0.5)
}
