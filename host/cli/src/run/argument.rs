//! The arguments of a kernel, as they are typed.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use half::{bf16, f16};
use warpsmith::Arg;

use crate::npy::Header;

/// The types of a new array, with NumPy's names for them. Those that it lacks are saved as raw bytes.
const ELEMENTS: [(&str, &str); 17] = [
    ("bool", "|b1"),
    ("u8", "|u1"),
    ("u16", "<u2"),
    ("u32", "<u4"),
    ("u64", "<u8"),
    ("i8", "|i1"),
    ("i16", "<i2"),
    ("i32", "<i4"),
    ("i64", "<i8"),
    ("e4m3", "<V1"),
    ("e5m2", "<V1"),
    ("f16", "<f2"),
    ("bf16", "<V2"),
    ("f32", "<f4"),
    ("f64", "<f8"),
    ("c64", "<c8"),
    ("c128", "<c16"),
];

/// What is passed for one PTX parameter.
pub enum Argument {
    Scalar(Arg<'static>),
    In(PathBuf),
    InOut(PathBuf),
    Out(PathBuf, Header),
}

impl Argument {
    pub fn parse(text: &OsStr) -> Result<Self> {
        let mut parts = text.as_bytes().splitn(2, |&byte| byte == b':');
        let (Some(kind), Some(rest)) = (parts.next(), parts.next()) else {
            bail!(
                "expected a scalar such as `f32:2.5`, or `in:FILE`, `inout:FILE` or `out:FILE:TYPE:LEN`"
            );
        };
        match kind {
            b"in" => Ok(Self::In(path(rest)?)),
            b"inout" => Ok(Self::InOut(path(rest)?)),
            b"out" => out(rest),
            _ => {
                let [kind, value] = [kind, rest].map(String::from_utf8_lossy);
                scalar(&kind, &value).map(Self::Scalar)
            }
        }
    }
}

fn path(bytes: &[u8]) -> Result<PathBuf> {
    ensure!(!bytes.is_empty(), "the file's name is missing");
    Ok(OsStr::from_bytes(bytes).into())
}

/// It is split from the end, since the path may hold colons.
fn out(text: &[u8]) -> Result<Argument> {
    let parts: Vec<_> = text.rsplitn(3, |&byte| byte == b':').collect();
    let [shape, element, file] = parts[..] else {
        bail!("expected `out:FILE:TYPE:LEN`, such as `out:c.npy:f32:1000`");
    };
    let [shape, element] = [shape, element].map(String::from_utf8_lossy);
    let Some((_, descr)) = ELEMENTS.iter().find(|(name, _)| *name == element) else {
        let known = ELEMENTS.map(|(name, _)| name).join(", ");
        bail!("`{element}` is not a type of element. The known ones are {known}");
    };
    // Not commas, or `1,000` would be an empty matrix. Nor `0x10`, for the same reason.
    let lengths: Option<Vec<_>> = shape.split('x').map(|len| len.parse().ok()).collect();
    let lengths = lengths
        .filter(|_| !shape.starts_with("0x"))
        .with_context(|| {
            format!("`{shape}` is not a length such as `1000`, or a shape such as `30x40`")
        })?;
    Ok(Argument::Out(path(file)?, Header::new(descr, &lengths)?))
}

fn scalar(kind: &str, text: &str) -> Result<Arg<'static>> {
    macro_rules! integer {
        ($ty:ty) => {{
            let value = match text.strip_prefix("0x") {
                Some(digits) => <$ty>::from_str_radix(digits, 16),
                None => text.parse(),
            };
            let (min, max) = (<$ty>::MIN, <$ty>::MAX);
            Arg::value(
                value.ok().with_context(|| {
                    format!("`{text}` is not a whole number from {min} to {max}")
                })?,
            )
        }};
    }
    macro_rules! float {
        ($ty:ty) => {{
            let value: $ty = text
                .parse()
                .ok()
                .with_context(|| format!("`{text}` is not a number"))?;
            let is_spelled_out = !text.contains(|c: char| c.is_ascii_digit());
            ensure!(
                value.is_finite() || is_spelled_out,
                "`{text}` is too large for {kind}"
            );
            let mut digits = text.chars().take_while(|c| !matches!(c, 'e' | 'E'));
            ensure!(
                f64::from(value) != 0.0 || !digits.any(|c| matches!(c, '1'..='9')),
                "`{text}` is too small for {kind}, where it would be 0"
            );
            Arg::value(value)
        }};
    }
    Ok(match kind {
        "bool" => Arg::value(match text {
            "true" | "1" => true,
            "false" | "0" => false,
            _ => bail!("`{text}` is not `true` or `false`"),
        }),
        "u8" => integer!(u8),
        "u16" => integer!(u16),
        "u32" => integer!(u32),
        "u64" => integer!(u64),
        "u128" => integer!(u128),
        "i8" => integer!(i8),
        "i16" => integer!(i16),
        "i32" => integer!(i32),
        "i64" => integer!(i64),
        "i128" => integer!(i128),
        "f16" => float!(f16),
        "bf16" => float!(bf16),
        "f32" => float!(f32),
        "f64" => float!(f64),
        _ => bail!(
            "`{kind}` is not a kind of argument. The known ones are in, inout, out, bool, u8 to u128, i8 to i128, f16, bf16, f32 and f64"
        ),
    })
}
