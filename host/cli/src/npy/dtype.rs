//! NumPy's element types, as far as their bytes matter.

use anyhow::{Context, Result, bail};

/// The size of an element, and how to bring it to the device's byte order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dtype {
    pub bytes: usize,
    /// The width of the words that are big-endian, or 1 if none is.
    swapped: usize,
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
        let (bytes, word) = match (kind, size) {
            ("b", 1) | ("i" | "u", 1 | 2 | 4 | 8) | ("f", 2 | 4 | 8) | ("M" | "m", 8) => {
                (size, size)
            }
            ("c", 8 | 16) => (size, size / 2),
            ("S" | "V", _) => (size, 1),
            ("U", _) => (size * 4, 4),
            ("f", 12 | 16) | ("c", 24 | 32) => {
                bail!(
                    "it holds long doubles ({descr}), which a GPU lacks: convert it with `astype`"
                )
            }
            _ => bail!(unknown()),
        };
        let swapped = if descr.starts_with('>') { word } else { 1 };
        Ok(Self { bytes, swapped })
    }

    /// Converts between the file's byte order and the device's, in either direction.
    pub fn swap(self, data: &mut [u8]) {
        if self.swapped > 1 {
            data.chunks_mut(self.swapped).for_each(<[u8]>::reverse);
        }
    }
}
