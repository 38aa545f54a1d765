//! NumPy's element types, as far as their bytes matter.

use std::fmt;

use anyhow::{Context, Result, bail};

/// The size of an element, and how to bring it to the device's byte order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dtype {
    pub bytes: usize,
    pub kind: Kind,
    /// The size of each number in an element: half of a complex one, or one character of a string.
    pub word: usize,
    /// The width of the words that are big-endian, or 1 if none is.
    swapped: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Signed,
    Unsigned,
    Float,
    Complex,
    /// Bytes of no type, which is how most of `ml_dtypes` is saved.
    Raw,
    /// Truth values, dates, durations and strings, which a kernel can take only for integers.
    Other,
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bits = 8 * self.bytes;
        match self.kind {
            Kind::Signed => write!(f, "int{bits}"),
            Kind::Unsigned => write!(f, "uint{bits}"),
            Kind::Float => write!(f, "float{bits}"),
            Kind::Complex => write!(f, "complex{bits}"),
            Kind::Raw => write!(f, "V{}", self.bytes),
            Kind::Other => write!(f, "made of {}-bit codes", 8 * self.word),
        }
    }
}

impl Dtype {
    /// Reads a `descr` such as `<f4`.
    pub fn parse(descr: &str) -> Result<Self> {
        let unknown = || format!("{descr:?} is not a dtype");
        let code = descr.strip_prefix(['<', '>', '|', '=']).unwrap_or(descr);
        let (kind, size) = code.split_at_checked(1).with_context(unknown)?;
        let size = match kind {
            "O" => bail!("it holds Python objects: convert it with `astype`"),
            // A date or a duration ends with its unit.
            "M" | "m" => size.split('[').next().unwrap_or(size),
            _ => size,
        };
        let size = size.parse::<u32>().ok().with_context(unknown)? as usize;
        let (kind, bytes, word) = match (kind, size) {
            ("i", 1 | 2 | 4 | 8) => (Kind::Signed, size, size),
            ("u", 1 | 2 | 4 | 8) => (Kind::Unsigned, size, size),
            // `ml_dtypes` saves `float8_e5m2` as `f1`.
            ("f", 1 | 2 | 4 | 8) => (Kind::Float, size, size),
            ("c", 8 | 16) => (Kind::Complex, size, size / 2),
            ("V", _) => (Kind::Raw, size, size),
            ("b", 1) | ("M" | "m", 8) => (Kind::Other, size, size),
            ("S", _) => (Kind::Other, size, 1),
            ("U", _) => (Kind::Other, size * 4, 4),
            ("f", 12 | 16) | ("c", 24 | 32) => {
                bail!(
                    "it holds long doubles ({descr}), which a GPU lacks: convert it with `astype`"
                )
            }
            _ => bail!(unknown()),
        };
        let is_big_endian = descr.starts_with('>') && kind != Kind::Raw;
        let swapped = if is_big_endian { word } else { 1 };
        Ok(Self {
            bytes,
            kind,
            word,
            swapped,
        })
    }

    /// Converts between the file's byte order and the device's, in either direction.
    pub fn swap(self, data: &mut [u8]) {
        if self.swapped > 1 {
            data.chunks_mut(self.swapped).for_each(<[u8]>::reverse);
        }
    }
}
