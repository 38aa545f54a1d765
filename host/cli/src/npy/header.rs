//! The header of a `.npy` file.

use std::io::{BufRead, Read};

use anyhow::{Context, Result, anyhow, ensure};
use ndarray_npy::npy::header::{self, Layout};
use py_literal::Value;

use super::Dtype;

pub const MAGIC: &[u8] = b"\x93NUMPY";
/// The magic string, the version and the header's length take at most this many bytes.
const PREAMBLE_BYTES: u64 = 12;
/// As in NumPy.
const MAX_BYTES: u64 = 10_000;

/// What a file says of its array.
#[derive(Clone, Debug)]
pub struct Header {
    /// All that comes before the data.
    pub raw: Vec<u8>,
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub is_fortran: bool,
    pub data_bytes: usize,
}

impl Header {
    /// The header of a new array in C order.
    pub fn new(descr: &str, shape: &[usize]) -> Result<Self> {
        let header = header::Header {
            type_descriptor: Value::String(descr.to_owned()),
            layout: Layout::Standard,
            shape: shape.to_vec(),
        };
        Self::read(&mut &header.to_bytes()?[..])
    }

    /// Reads up to the start of the data.
    pub fn read(file: &mut impl BufRead) -> Result<Self> {
        let raw = read_raw(file)?;
        let header = header::Header::from_reader(&mut &raw[..]).map_err(|error| match error {
            header::ReadHeaderError::Io(_) => anyhow!("its header is shorter than it claims"),
            header::ReadHeaderError::Parse(error) => anyhow!("its header is damaged: {error}"),
        })?;
        let descr = header.type_descriptor.as_string();
        let dtype = Dtype::parse(descr.context("its dtype is not a string")?)?;
        let shape = header.shape;
        // As in NumPy.
        ensure!(shape.len() <= 64, "it has over 64 dimensions");
        let data_bytes = (shape.iter())
            .try_fold(dtype.bytes, |bytes, &len| bytes.checked_mul(len))
            .with_context(|| format!("the shape {shape:?} is too large for any memory"))?;
        Ok(Self {
            raw,
            dtype,
            shape,
            is_fortran: header.layout.is_fortran(),
            data_bytes,
        })
    }
}

/// Takes the preamble and the one line that follows it, unless that is too large to parse.
fn read_raw(file: &mut impl BufRead) -> Result<Vec<u8>> {
    let mut raw = Vec::new();
    file.take(PREAMBLE_BYTES).read_to_end(&mut raw)?;
    ensure!(!raw.is_empty(), "the file is empty");
    ensure!(
        raw.starts_with(MAGIC),
        "it is not a .npy file. Save each array with `numpy.save`, not `numpy.savez` or as text"
    );
    let len = file.take(MAX_BYTES).read_until(b'\n', &mut raw)?;
    let text = &raw[raw.len() - len..];
    ensure!(
        text.ends_with(b"\n"),
        "its header has no end before byte {}",
        raw.len()
    );
    ensure!(
        !text.windows(2).any(|pair| pair == b"[("),
        "its dtype has fields: save each field as an array, or save `array.view(numpy.uint8)`"
    );
    // The parser's time doubles with each level of nesting. A dictionary, a shape and a date's
    // unit have one bracket each.
    ensure!(
        text.iter().filter(|byte| b"{([".contains(byte)).count() <= 3,
        "its header is damaged: it has too many brackets"
    );
    Ok(raw)
}
