//! Where the elements of a tensor lie: a shape, and a stride for each axis.

mod error;

use core::ops::{Bound, Range, RangeBounds};
use core::{fmt, iter};

pub use error::{Extents, LayoutError};

/// The most axes that a tensor has.
pub const MAX_RANK: usize = 6;

/// No count of elements, stride or span is larger, so each fits a signed word too.
const LARGEST: usize = isize::MAX as usize;

/// A map from an index to an element: the sum of each coordinate times its axis's stride.
///
/// Strides count elements, and none is negative. An axis of stride 0 repeats its elements. Indices
/// are in row-major order: the last axis is the fastest.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Layout {
    rank: usize,
    // Both are zero past the rank, so that equal layouts have equal fields.
    shape: [usize; MAX_RANK],
    strides: [usize; MAX_RANK],
}

impl Layout {
    /// `len` adjacent elements.
    #[inline]
    pub const fn vector(len: usize) -> Self {
        Self {
            rank: 1,
            shape: [len, 0, 0, 0, 0, 0],
            strides: [1, 0, 0, 0, 0, 0],
        }
    }

    /// Adjacent elements, in row-major order.
    #[inline]
    pub fn dense(shape: &[usize]) -> Result<Self, LayoutError> {
        let mut layout = Self::repeated(shape)?;
        let mut stride = 1;
        for axis in (0..layout.rank).rev() {
            layout.strides[axis] = stride;
            stride *= shape[axis].max(1);
        }
        Ok(layout)
    }

    /// Fails unless there are 1 to 6 axes, each with a stride, and no count overflows.
    pub fn new(shape: &[usize], strides: &[usize]) -> Result<Self, LayoutError> {
        let mut layout = Self::repeated(shape)?;
        if strides.len() != shape.len() {
            let (rank, wanted) = (strides.len(), shape.len());
            return Err(LayoutError::WrongRank { rank, wanted });
        }
        layout.strides[..shape.len()].copy_from_slice(strides);
        let span = layout.axes().try_fold(1_usize, |span, (extent, stride)| {
            let reach = stride.checked_mul(extent.saturating_sub(1))?;
            span.checked_add(reach).filter(|_| stride <= LARGEST)
        });
        match span {
            Some(..=LARGEST) => Ok(layout),
            _ => Err(LayoutError::TooLarge(layout.extents())),
        }
    }

    /// One element, at every index of a shape.
    #[inline]
    fn repeated(shape: &[usize]) -> Result<Self, LayoutError> {
        let rank = shape.len();
        if !(1..=MAX_RANK).contains(&rank) {
            return Err(LayoutError::Rank(rank));
        }
        let mut layout = Self::from_axes([]);
        layout.rank = rank;
        layout.shape[..rank].copy_from_slice(shape);
        // An empty axis counts as one element, so that no product of the others overflows either.
        match (shape.iter()).try_fold(1_usize, |len, &extent| len.checked_mul(extent.max(1))) {
            Some(..=LARGEST) => Ok(layout),
            _ => Err(LayoutError::TooLarge(layout.extents())),
        }
    }

    /// The axes must come from a valid layout. With none, it is a single element.
    #[inline]
    fn from_axes(axes: impl IntoIterator<Item = (usize, usize)>) -> Self {
        let mut layout = Self {
            rank: 0,
            shape: [0; MAX_RANK],
            strides: [0; MAX_RANK],
        };
        for (extent, stride) in axes {
            (layout.shape[layout.rank], layout.strides[layout.rank]) = (extent, stride);
            layout.rank += 1;
        }
        if layout.rank == 0 {
            (layout.rank, layout.shape[0]) = (1, 1);
        }
        layout
    }

    /// The number of axes.
    #[inline]
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The extent of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape[..self.rank]
    }

    /// How many elements lie from one index to the next, along each axis.
    #[inline]
    pub fn strides(&self) -> &[usize] {
        &self.strides[..self.rank]
    }

    /// Each axis's extent and stride.
    #[inline]
    pub fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, usize)> + Clone {
        iter::zip(self.shape().iter().copied(), self.strides().iter().copied())
    }

    /// The shape, in a form that an error can keep.
    #[inline]
    pub fn extents(&self) -> Extents {
        Extents(self.rank, self.shape)
    }

    /// The number of indices.
    #[inline]
    pub fn len(&self) -> usize {
        self.shape().iter().product()
    }

    /// Whether any axis has an extent of 0.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.shape().contains(&0)
    }

    /// The number of elements from the first to the last, gaps included.
    #[inline]
    pub fn span(&self) -> usize {
        if self.is_empty() {
            return 0;
        }
        (self.axes()).fold(1, |span, (extent, stride)| span + (extent - 1) * stride)
    }

    /// Whether the elements are adjacent, and in the order of their indices.
    #[inline]
    pub fn is_dense(&self) -> bool {
        let mut next = 1;
        self.is_empty()
            || self.axes().rev().all(|(extent, stride)| {
                let fits = extent == 1 || stride == next;
                next *= extent;
                fits
            })
    }

    /// Whether two indices may share an element. They cannot if each axis steps over all that the
    /// axes of smaller strides span. That holds for every slice, step, permutation and reshaping
    /// of a dense layout.
    pub fn may_overlap(&self) -> bool {
        let (sorted, mut span) = (self.reordered(&self.axes_by_stride()), 1);
        !self.is_empty()
            && sorted.axes().rev().any(|(extent, stride)| {
                let is_inside = extent > 1 && stride < span;
                span += (extent - 1) * stride;
                is_inside
            })
    }

    /// The axes from the largest stride to the smallest, and then those past the rank.
    fn axes_by_stride(&self) -> [usize; MAX_RANK] {
        let mut order = [0, 1, 2, 3, 4, 5];
        order[..self.rank].sort_unstable_by_key(|&axis| (usize::MAX - self.strides[axis], axis));
        order
    }

    fn reordered(&self, order: &[usize]) -> Self {
        let order = order[..self.rank].iter();
        Self::from_axes(order.map(|&axis| (self.shape[axis], self.strides[axis])))
    }

    /// The extent of an axis, if there is such an axis.
    pub fn extent(&self, axis: usize) -> Result<usize, LayoutError> {
        let shape = self.extents();
        (self.shape().get(axis).copied()).ok_or(LayoutError::NoSuchAxis { axis, shape })
    }

    /// A range along one axis, and the offset of its first element. An empty result has offset 0.
    pub fn slice(
        mut self,
        axis: usize,
        range: impl RangeBounds<usize>,
    ) -> Result<(usize, Self), LayoutError> {
        let (shape, extent) = (self.extents(), self.extent(axis)?);
        let range = range_within(range, extent).map_err(|range| LayoutError::OutOfRange {
            axis,
            range: range.map(|end| end.try_into().unwrap_or(usize::MAX)),
            shape,
        })?;
        self.shape[axis] = range.len();
        let first = if self.is_empty() { 0 } else { range.start };
        Ok((first * self.strides[axis], self))
    }

    /// One index along an axis, without that axis, and the offset of its first element.
    pub fn select(self, axis: usize, index: usize) -> Result<(usize, Self), LayoutError> {
        let (offset, slice) = self.slice(axis, index..=index)?;
        let others = slice.axes().enumerate().filter(|&(at, _)| at != axis);
        Ok((offset, Self::from_axes(others.map(|(_, other)| other))))
    }

    /// Every `step`th index along an axis, from the first.
    pub fn step_by(mut self, axis: usize, step: usize) -> Result<Self, LayoutError> {
        let extent = self.extent(axis)?;
        if step == 0 {
            return Err(LayoutError::ZeroStep);
        }
        self.shape[axis] = extent.div_ceil(step);
        // A step that is never taken could overflow.
        if step < extent {
            self.strides[axis] *= step;
        }
        Ok(self)
    }

    /// The same elements, where axis `n` is what axis `order[n]` was.
    pub fn permute(self, order: &[usize]) -> Result<Self, LayoutError> {
        if order.len() != self.rank {
            let (rank, wanted) = (order.len(), self.rank);
            return Err(LayoutError::WrongRank { rank, wanted });
        }
        match (0..self.rank).find(|axis| !order.contains(axis)) {
            Some(missing) => Err(LayoutError::NotAPermutation { missing }),
            None => Ok(self.reordered(order)),
        }
    }

    /// The same elements in the same order, in another shape. It fails if no strides give that.
    pub fn reshape(self, shape: &[usize]) -> Result<Self, LayoutError> {
        let mut new = Self::dense(shape)?;
        let (from, to) = (self.extents(), new.extents());
        if new.len() != self.len() {
            return Err(LayoutError::Length { from, to });
        }
        if self.is_dense() {
            return Ok(new);
        }
        // Each new axis must be a factor of one evenly spaced run of the old elements.
        let mut merged = [self];
        Self::coalesce(&mut merged);
        let mut runs = merged[0].axes().rev();
        let (mut left, mut stride) = (1, 0);
        for axis in (0..new.rank).rev() {
            if left == 1 {
                (left, stride) = runs.next().unwrap_or((1, 0));
            }
            if !left.is_multiple_of(shape[axis]) {
                return Err(LayoutError::NeedsCopy { from, to });
            }
            new.strides[axis] = stride;
            left /= shape[axis];
            stride *= shape[axis];
        }
        Ok(new)
    }

    /// Repeats the elements along new first axes, and along those of extent 1, as NumPy does.
    pub fn broadcast_to(self, shape: &[usize]) -> Result<Self, LayoutError> {
        let mut new = Self::repeated(shape)?;
        let (from, to) = (self.extents(), new.extents());
        let refusal = LayoutError::Broadcast { from, to };
        let added = new.rank.checked_sub(self.rank).ok_or(refusal)?;
        for (axis, (extent, stride)) in (added..).zip(self.axes()) {
            match extent {
                _ if extent == shape[axis] => new.strides[axis] = stride,
                1 => {}
                _ => return Err(refusal),
            }
        }
        Ok(new)
    }

    /// Gives layouts of one shape as few axes as they can all have, and keeps the order of their
    /// elements. Axes of extent 1 go, and an axis joins the one before where every layout allows it.
    pub fn coalesce(layouts: &mut [Self]) {
        let Some(&first) = layouts.first() else {
            return;
        };
        debug_assert!(layouts.iter().all(|other| other.shape() == first.shape()));
        if first.len() <= 1 {
            return layouts.fill(Self::vector(first.len()));
        }
        let mut rank = 0;
        for (axis, &extent) in first.shape().iter().enumerate() {
            if extent == 1 {
                continue;
            }
            let joins = |layout: &Self| layout.strides[rank - 1] == layout.strides[axis] * extent;
            let is_joined = rank > 0 && layouts.iter().all(joins);
            rank += usize::from(!is_joined);
            for layout in &mut *layouts {
                let outer = if is_joined { layout.shape[rank - 1] } else { 1 };
                layout.shape[rank - 1] = outer * extent;
                layout.strides[rank - 1] = layout.strides[axis];
            }
        }
        for layout in layouts {
            *layout = Self::from_axes(layout.axes().take(rank));
        }
    }

    /// As [`coalesce`](Self::coalesce), for work whose order does not matter. First it permutes all
    /// the layouts alike, so that the strides of `layouts[0]` descend.
    pub fn coalesce_unordered(layouts: &mut [Self]) {
        if let Some(order) = layouts.first().map(Self::axes_by_stride) {
            (layouts.iter_mut()).for_each(|layout| *layout = layout.reordered(&order));
        }
        Self::coalesce(layouts);
    }
}

impl fmt::Debug for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} with strides {:?}", self.shape(), self.strides())
    }
}

/// The indices that a range names among `len`. If it is not within them, the error has its two
/// ends, in 128 bits since an end may be one past `usize::MAX`.
pub fn range_within(range: impl RangeBounds<usize>, len: usize) -> Result<Range<usize>, [u128; 2]> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start as u128,
        Bound::Excluded(&before) => before as u128 + 1,
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&last) => last as u128 + 1,
        Bound::Excluded(&end) => end as u128,
        Bound::Unbounded => len as u128,
    };
    match start <= end && end <= len as u128 {
        true => Ok(start as usize..end as usize),
        false => Err([start, end]),
    }
}
