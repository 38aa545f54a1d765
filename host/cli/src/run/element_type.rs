//! Holds an array's dtype against what the kernel does with its elements.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use warpsmith_emulator::{Use, UseKind};

use crate::npy::{Dtype, Kind};

/// Fails if the kernel takes the elements for another type. Returns whether its code shows any type.
pub fn check(dtype: Dtype, uses: &BTreeSet<Use>) -> Result<bool> {
    let of = |kinds: &[UseKind]| Vec::from_iter(uses.iter().filter(|it| kinds.contains(&it.kind)));
    let (floats, integers, accesses) = (
        of(&[UseKind::Float, UseKind::Bfloat]),
        of(&[UseKind::Integer]),
        of(&[UseKind::Bits]),
    );
    let word = dtype.word;
    let has_size = |uses: &[&Use], bytes| uses.iter().any(|it| it.bytes == bytes);
    // Compilers narrow a load to the part of each element that is needed, and that splits none.
    let splits = |it: &Use| it.bytes < word && it.spacing < word;

    // Code for floats often does integer arithmetic on their bits, and the reverse is rare.
    let wanted = match dtype.kind {
        Kind::Raw if word > 2 => return Ok(true),
        _ if floats.iter().any(|it| is_float_of(dtype, it)) => None,
        _ if !floats.is_empty() => floats.last(),
        Kind::Float | Kind::Complex if word > 1 && !integers.is_empty() => integers.last(),
        _ if has_size(&integers, word) => None,
        _ if !integers.is_empty() => {
            (integers.iter()).find(|it| splits(it) || it.bytes > word && !has_size(&accesses, word))
        }
        // What moves single bytes can move anything.
        _ if has_size(&accesses, 1) => None,
        _ => accesses.iter().find(|it| splits(it)),
    };
    if let Some(wanted) = wanted {
        let bits = 8 * wanted.bytes;
        let wanted = match wanted.kind {
            UseKind::Bits => format!("values of {bits} bits"),
            UseKind::Integer => format!("{bits}-bit integers"),
            UseKind::Float => format!("float{bits}"),
            UseKind::Bfloat => "bfloat16".to_owned(),
        };
        bail!(
            "its dtype is {dtype}, but the kernel takes its elements for {wanted}. Convert it with \
             `astype`, or pass --any-dtype if the kernel is meant to get these very bytes"
        );
    }
    Ok(!floats.is_empty() || !integers.is_empty())
}

fn is_float_of(dtype: Dtype, float: &Use) -> bool {
    dtype.word == float.bytes
        && match dtype.kind {
            Kind::Float | Kind::Complex => float.kind == UseKind::Float,
            // NumPy has no bfloat16 of its own, so that is saved as raw bytes or as integers.
            Kind::Raw | Kind::Signed | Kind::Unsigned => float.kind == UseKind::Bfloat,
            Kind::Other => false,
        }
}
