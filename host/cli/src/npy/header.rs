//! The header of a `.npy` file: a preamble, and a Python dictionary.

use std::io::Read;

use anyhow::{Context, Result, anyhow, bail, ensure};
use winnow::Parser;
use winnow::ascii::{dec_uint, multispace0};
use winnow::combinator::{
    alt, cut_err, delimited, eof, fail, opt, peek, preceded, repeat, terminated,
};
use winnow::error::{ContextError, ErrMode};
use winnow::token::take_till;

use super::Dtype;

pub const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy itself refuses over 10,000.
const MAX_BYTES: u64 = 1 << 20;
/// As in NumPy.
const MAX_DIMENSIONS: usize = 64;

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
        let shape = match shape {
            [len] => format!("{len},"),
            _ => shape
                .iter()
                .map(usize::to_string)
                .collect::<Vec<_>>()
                .join(", "),
        };
        let text = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({shape}), }}");
        // With the 10 bytes before the text and the line's end, the data is aligned to 64.
        let width = (text.len() + 11).next_multiple_of(64) - 11;
        let len = u16::try_from(width + 1).context("it has too many dimensions")?;
        let text = format!("{text:width$}\n");
        Self::read(&mut &[MAGIC, &[1, 0], &len.to_le_bytes(), text.as_bytes()].concat()[..])
    }

    /// Reads up to the start of the data.
    pub fn read(file: &mut impl Read) -> Result<Self> {
        let mut raw = Vec::new();
        file.take(8).read_to_end(&mut raw)?;
        ensure!(!raw.is_empty(), "the file is empty");
        ensure!(
            !raw.starts_with(b"PK"),
            "it is a zip archive, as from `numpy.savez`: save each array with `numpy.save`"
        );
        ensure!(
            raw.starts_with(MAGIC) || MAGIC.starts_with(&raw),
            "it is not a .npy file: it does not start with `\\x93NUMPY`"
        );
        let mut read_to = |raw: &mut Vec<u8>, end: usize| {
            file.take((end - raw.len()) as u64).read_to_end(raw)?;
            ensure!(
                raw.len() == end,
                "it ends at byte {}, within its header",
                raw.len()
            );
            Ok(())
        };
        read_to(&mut raw, 8)?;
        let start = match raw[6..] {
            [1, 0] => 10,
            [2 | 3, 0] => 12,
            _ => bail!(
                "byte 6: its format is {}.{}, not 1.0, 2.0 or 3.0",
                raw[6],
                raw[7]
            ),
        };
        read_to(&mut raw, start)?;
        let len = (raw[8..].iter().rev()).fold(0, |len, &byte| len << 8 | u64::from(byte));
        ensure!(
            len <= MAX_BYTES,
            "byte 8: its header claims {len} bytes, and the limit is {MAX_BYTES}"
        );
        read_to(&mut raw, start + len as usize)?;

        let fields = dictionary.parse(&raw[start..]).map_err(|error| {
            let wanted = error.inner().context().next().copied();
            anyhow!(
                "byte {}: {}",
                start + error.offset(),
                wanted.unwrap_or("the header is damaged")
            )
        })?;
        let (mut descr, mut is_fortran, mut shape) = (None, None, None);
        for field in fields {
            match field {
                Field::Descr(text) => descr = Some(String::from_utf8_lossy(text)),
                Field::IsFortran(value) => is_fortran = Some(value),
                Field::Shape(value) => shape = Some(value),
            }
        }
        let dtype = Dtype::parse(&descr.context("its header has no 'descr'")?)?;
        let is_fortran = is_fortran.context("its header has no 'fortran_order'")?;
        let shape = shape.context("its header has no 'shape'")?;
        ensure!(
            shape.len() <= MAX_DIMENSIONS,
            "it has {} dimensions, and the limit is {MAX_DIMENSIONS}",
            shape.len()
        );
        let data_bytes = (shape.iter())
            .try_fold(dtype.bytes, |bytes, &len| bytes.checked_mul(len))
            .with_context(|| format!("the shape {shape:?} is too large for any memory"))?;
        Ok(Self {
            raw,
            dtype,
            shape,
            is_fortran,
            data_bytes,
        })
    }
}

#[derive(Clone)]
enum Field<'a> {
    Descr(&'a [u8]),
    IsFortran(bool),
    Shape(Vec<usize>),
}

type Failure = ErrMode<ContextError<&'static str>>;

fn token<'a, T>(parser: impl Parser<&'a [u8], T, Failure>) -> impl Parser<&'a [u8], T, Failure> {
    terminated(parser, multispace0)
}

fn string<'a>(input: &mut &'a [u8]) -> Result<&'a [u8], Failure> {
    let quoted = |quote: u8| delimited(quote, take_till(0.., quote), quote);
    token(alt((quoted(b'\''), quoted(b'"')))).parse_next(input)
}

fn dictionary<'a>(input: &mut &'a [u8]) -> Result<Vec<Field<'a>>, Failure> {
    delimited(
        (multispace0, token('{')).context("expected `{`"),
        repeat(0.., terminated(field, opt(token(',')))),
        (
            token('}').context("expected 'descr', 'fortran_order', 'shape' or `}`"),
            eof.context("expected the end of the header"),
        ),
    )
    .parse_next(input)
}

fn field<'a>(input: &mut &'a [u8]) -> Result<Field<'a>, Failure> {
    let key = |name: &'static str| {
        let colon = cut_err(token(':')).context("expected `:`");
        (
            string.verify(move |key: &[u8]| key == name.as_bytes()),
            colon,
        )
    };
    let structured = cut_err(fail).context(
        "its dtype has fields: save each field as an array, or save `array.view(numpy.uint8)`",
    );
    let descr = alt((preceded('[', structured), string)).context("expected a dtype in quotes");
    let order = token(alt(("True".value(true), "False".value(false))));
    // Python 2 wrote `3L`.
    let len = terminated(
        token(terminated(dec_uint::<_, usize, _>, opt('L'))),
        alt((token(",").void(), peek(')').void())),
    );
    let shape = delimited(token('('), repeat(0.., len), token(')'));
    alt((
        preceded(key("descr"), cut_err(descr)).map(Field::Descr),
        preceded(
            key("fortran_order"),
            cut_err(order).context("expected `True` or `False`"),
        )
        .map(Field::IsFortran),
        preceded(
            key("shape"),
            cut_err(shape).context("expected a tuple of lengths from 0 to 2^64 - 1"),
        )
        .map(Field::Shape),
    ))
    .parse_next(input)
}
