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
