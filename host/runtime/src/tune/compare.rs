//! Holds a candidate's output to the default's.

use std::any::type_name;

use bytemuck::{Pod, pod_read_unaligned};
use half::{bf16, f16};
use warpsmith_abi::{Param, e4m3, e5m2};

use super::Options;

/// How to read one of the floats that an element is made of.
#[derive(Clone, Copy)]
struct Float {
    size: usize,
    read: fn(&[u8]) -> f64,
}

impl Float {
    /// For a float, or an array or a complex number of them. Any `Pod` may be an element, so only its name can say.
    fn of(param: &Param) -> Option<Self> {
        fn known<T: Pod + Into<U>, U: Into<f64>>() -> (&'static str, Float) {
            let read = |bytes: &[u8]| pod_read_unaligned::<T>(bytes).into().into();
            let size = size_of::<T>();
            (type_name::<T>(), Float { size, read })
        }
        let all = [
            known::<f64, f64>(),
            known::<f32, f32>(),
            known::<f16, f32>(),
            known::<bf16, f32>(),
            known::<e4m3, f32>(),
            known::<e5m2, f32>(),
        ];
        let inner = param.element.0().trim_start_matches('[');
        let inner = inner.trim_start_matches("num_complex::Complex<");
        let name = inner.split([';', '>']).next()?;
        let (_, float) = all.into_iter().find(|(known, _)| *known == name)?;
        param.size.is_multiple_of(float.size).then_some(float)
    }
}

/// The greatest difference between floats, or else what is wrong. `first` is the offset of the first of these elements.
pub fn compare(
    param: &Param,
    first: usize,
    [found, due]: [&[u8]; 2],
    options: &Options,
) -> Result<f64, String> {
    /// Most runs of so many bytes are equal, which is quick to see.
    const RUN: usize = 64;
    let (float, mut greatest) = (Float::of(param), 0.0_f64);
    let size = float.map_or(1, |float| float.size);
    let place = |byte: usize| format!("`{}` at offset {}", param.name, first + byte / param.size);
    if found == due {
        return Ok(0.0);
    }
    let runs = (0..)
        .step_by(RUN)
        .zip(found.chunks(RUN).zip(due.chunks(RUN)));
    for (start, (found, due)) in runs.filter(|(_, (found, due))| found != due) {
        let pairs = (start..)
            .step_by(size)
            .zip(found.chunks(size).zip(due.chunks(size)));
        for (byte, (found, due)) in pairs.filter(|(_, (found, due))| found != due) {
            let Some(Float { read, .. }) = float else {
                let (place, element) = (place(byte), param.element.0());
                return Err(format!("{place} differs, and a `{element}` must be equal"));
            };
            let (found, due) = (read(found), read(due));
            let off = (found - due).abs();
            if off.is_finite() && off <= options.absolute + options.relative * due.abs() {
                greatest = greatest.max(off);
            } else if !(found.is_nan() && due.is_nan()) {
                return Err(format!("{} is {found:e}, not {due:e}", place(byte)));
            }
        }
    }
    Ok(greatest)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With a relative tolerance of a quarter, for elements from offset 10 on.
    fn check<T: Pod>(found: &[T], due: &[T]) -> Result<f64, String> {
        let sides = [found, due].map(bytemuck::cast_slice);
        compare(&Param::value::<T>(), 10, sides, &Options::within(0.25, 0.0))
    }

    fn is_wrong_at(offset: usize, outcome: Result<f64, String>) -> bool {
        outcome.is_err_and(|why| why.contains(&format!("at offset {offset} ")))
    }

    #[test]
    fn an_infinity_matches_only_itself_and_a_nan_any_other() {
        let (inf, nan) = (f32::INFINITY, f32::NAN);
        let outcome = check(&[inf, -nan, -0.0, 5.0], &[inf, nan, 0.0, 4.0]);
        assert_eq!(outcome, Ok(1.0));
        for [found, due] in [
            [f32::MAX, inf],
            [inf, f32::MAX],
            [-inf, inf],
            [nan, inf],
            [1.0, nan],
        ] {
            assert!(
                is_wrong_at(11, check(&[0.0, found], &[0.0, due])),
                "{found} {due}"
            );
        }
    }

    #[test]
    fn narrow_floats_and_arrays_have_the_tolerance_and_integers_none() {
        let [four, five, six] = [4.0, 5.0, 6.0].map(f16::from_f32);
        assert_eq!(check(&[four, five], &[four; 2]), Ok(1.0));
        assert!(is_wrong_at(11, check(&[five, six], &[four; 2])));
        let [four, five] = [4.0, 5.0].map(bf16::from_f32);
        assert_eq!(check(&[five], &[four]), Ok(1.0));

        let due = [[[4.0_f64; 3]; 2]; 5];
        let mut found = due;
        found[3][1][2] = 4.5;
        assert_eq!(check(&found, &due), Ok(0.5));
        found[4][0][1] = 6.0;
        assert!(is_wrong_at(14, check(&found, &due)));
        assert!(is_wrong_at(11, check(&[[9, 9], [9, 10_u32]], &[[9; 2]; 2])));
    }

    #[test]
    fn each_part_of_a_complex_number_has_the_tolerance() {
        let mut param = Param::value::<[f32; 2]>();
        param.element.0 = || "num_complex::Complex<f32>";
        let check = |found: [f32; 4]| {
            let sides = [&found, &[4.0; 4]].map(bytemuck::bytes_of);
            compare(&param, 0, sides, &Options::within(0.25, 0.0))
        };
        assert_eq!(check([4.5, 4.0, 4.0, 3.0]), Ok(1.0));
        assert!(is_wrong_at(1, check([4.0, 4.0, 4.0, 6.0])));
    }
}
