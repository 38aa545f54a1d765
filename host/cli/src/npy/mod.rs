//! NumPy's `.npy` files. A device gets every array little-endian and in C order.

mod dtype;
mod header;

use std::cmp::Ordering;
use std::fs::File;
use std::io::{BufReader, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};

pub use self::dtype::{Dtype, Kind};
pub use self::header::{Header, MAGIC};

/// Opens a file and reads its header, but none of its data.
pub fn open(path: &Path) -> Result<(Header, BufReader<File>)> {
    let mut file = BufReader::new(File::open(path)?);
    let header = Header::read(&mut file)?;
    // A pipe has no length.
    if let metadata = file.get_ref().metadata()?
        && metadata.is_file()
    {
        header.check_data(metadata.len().saturating_sub(header.raw.len() as u64))?;
    }
    Ok((header, file))
}

impl Header {
    fn check_data(&self, found: u64) -> Result<()> {
        let (start, wanted, shape) = (self.raw.len() as u64, self.data_bytes as u64, &self.shape);
        match found.cmp(&wanted) {
            Ordering::Equal => Ok(()),
            Ordering::Less => bail!(
                "it ends at byte {}: the shape {shape:?} needs {wanted} bytes of data, but there are {found}",
                start + found
            ),
            Ordering::Greater => bail!(
                "byte {}: more follows the array of shape {shape:?}. Save one array in each file",
                start + wanted
            ),
        }
    }

    /// Reads the rest of the file.
    pub fn read_data(&self, file: impl Read) -> Result<Vec<u8>> {
        let mut data = self.reserve()?;
        file.take(self.data_bytes as u64 + 1)
            .read_to_end(&mut data)?;
        self.check_data(data.len() as u64)?;
        self.dtype.swap(&mut data);
        if self.is_fortran {
            data = self.reverse_axes(&data, self.shape.iter().rev())?;
        }
        Ok(data)
    }

    /// Writes a whole file.
    pub fn write(&self, mut data: Vec<u8>, file: &mut impl Write) -> Result<()> {
        self.dtype.swap(&mut data);
        if self.is_fortran {
            data = self.reverse_axes(&data, self.shape.iter())?;
        }
        file.write_all(&self.raw)?;
        Ok(file.write_all(&data)?)
    }

    fn reserve(&self) -> Result<Vec<u8>> {
        let (mut data, bytes) = (Vec::new(), self.data_bytes);
        (data.try_reserve_exact(bytes).ok())
            .with_context(|| format!("the host has no room for its {bytes} bytes"))?;
        Ok(data)
    }

    /// Transposes an array that is in C order. Fortran order is the C order of the transpose.
    fn reverse_axes<'a>(
        &self,
        data: &[u8],
        shape: impl DoubleEndedIterator<Item = &'a usize>,
    ) -> Result<Vec<u8>> {
        let mut result = self.reserve()?;
        if data.is_empty() {
            return Ok(result);
        }
        // Each axis has a length, a stride in `data`, and an index. The first moves fastest.
        let (mut axes, mut stride) = (Vec::new(), self.dtype.bytes);
        for &len in shape.rev().filter(|&&len| len > 1) {
            axes.insert(0, (len, stride, 0));
            stride *= len;
        }
        let mut at = 0;
        while result.len() < data.len() {
            result.extend_from_slice(&data[at..at + self.dtype.bytes]);
            for (len, stride, index) in &mut axes {
                (*index, at) = (*index + 1, at + *stride);
                if index < len {
                    break;
                }
                (*index, at) = (0, at - *len * *stride);
            }
        }
        Ok(result)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::RngSeed;

    use super::Header;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 4000,
            rng_seed: RngSeed::Fixed(0),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_damaged_file_is_refused_or_written_back_as_it_was(
            edits in prop::collection::vec((any::<Index>(), prop_oneof![any::<u8>(), b' '..b'?']), 1..3),
        ) {
            let mut file = include_bytes!("../../tests/npy/fortran-3d-big.npy").to_vec();
            for (at, byte) in edits {
                file[at.index(128)] = byte;
            }
            let mut rest = &file[..];
            if let Ok(header) = Header::read(&mut rest) && let Ok(data) = header.read_data(rest) {
                let mut again = Vec::new();
                header.write(data, &mut again).unwrap();
                prop_assert_eq!(again, file);
            }
        }
    }
}
