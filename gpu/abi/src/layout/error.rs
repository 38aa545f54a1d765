//! Why a tensor cannot have the shape that was asked for.

use core::fmt;
use core::ops::Deref;

use super::{Layout, MAX_RANK};

/// A shape, as an error keeps it. It dereferences to the extent of each axis.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Extents(pub(super) usize, pub(super) [usize; MAX_RANK]);

impl Deref for Extents {
    type Target = [usize];

    fn deref(&self) -> &[usize] {
        &self.1[..self.0]
    }
}

impl fmt::Debug for Extents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", &**self)
    }
}

/// Why a tensor cannot have the shape that was asked for.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum LayoutError {
    Rank(usize),
    WrongRank {
        rank: usize,
        wanted: usize,
    },
    TooLarge(Extents),
    NoSuchAxis {
        axis: usize,
        shape: Extents,
    },
    OutOfRange {
        axis: usize,
        range: [usize; 2],
        shape: Extents,
    },
    ZeroStep,
    NotAPermutation {
        missing: usize,
    },
    Length {
        from: Extents,
        to: Extents,
    },
    NeedsCopy {
        from: Extents,
        to: Extents,
    },
    Broadcast {
        from: Extents,
        to: Extents,
    },
    Mismatch {
        shape: Extents,
        wanted: Extents,
    },
    OutOfBounds {
        layout: Layout,
        len: usize,
    },
    Overlap(Layout),
    UnevenRows(Extents),
}

impl fmt::Display for LayoutError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rank(rank) => write!(f, "a tensor has 1 to {MAX_RANK} axes, not {rank}"),
            Self::WrongRank { rank, wanted } => write!(f, "expected {wanted} axes, not {rank}"),
            Self::TooLarge(shape) => write!(
                f,
                "a tensor of shape {shape:?} is too large: its length, strides and span must each fit an `isize`"
            ),
            Self::NoSuchAxis { axis, shape } => write!(
                f,
                "the shape {shape:?} has no axis {axis}: they are numbered from 0"
            ),
            Self::OutOfRange { axis, range, shape } => write!(
                f,
                "{}..{} is not a range within axis {axis} of the shape {shape:?}",
                range[0], range[1]
            ),
            Self::ZeroStep => f.write_str("a step must be at least 1"),
            Self::NotAPermutation { missing } => write!(
                f,
                "a permutation names each axis once, and this one leaves out axis {missing}"
            ),
            Self::Length { from, to } => write!(
                f,
                "the {} elements of {from:?} do not make the shape {to:?}, which has {}",
                from.iter().product::<usize>(),
                to.iter().product::<usize>()
            ),
            Self::NeedsCopy { from, to } => write!(
                f,
                "no strides give this view of {from:?} the shape {to:?}: copy it to a buffer first"
            ),
            Self::Broadcast { from, to } => write!(
                f,
                "cannot broadcast the shape {from:?} to {to:?}: counting from the last, each axis must be equal or 1"
            ),
            Self::Mismatch { shape, wanted } => {
                write!(f, "the shapes {shape:?} and {wanted:?} disagree")
            }
            Self::OutOfBounds { layout, len } => write!(
                f,
                "the shape {layout:?} spans {} elements, and the memory has {len}",
                layout.span()
            ),
            Self::UnevenRows(shape) => write!(
                f,
                "the rows of this matrix have no one stride: work on its tensor of shape {shape:?}, before `as_matrix`"
            ),
            Self::Overlap(layout) => write!(
                f,
                "the shape {layout:?} cannot be written, as its elements overlap or its axes interleave"
            ),
        }
    }
}

/// `main` and `unwrap` print an error in this form, so it is the message too.
impl fmt::Debug for LayoutError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl core::error::Error for LayoutError {}
