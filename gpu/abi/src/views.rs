//! Fits a call's tensor views to each other, and works out their strides.
//!
//! A call whose arguments are all dense buffers and matrices never comes here.

#![allow(
    clippy::result_large_err,
    reason = "an error holds two shapes, and goes straight into a box"
)]

use alloc::boxed::Box;
use core::fmt;

use smallvec::SmallVec;

use crate::packer::write_lengths;
use crate::slots::View;
use crate::{
    Axes, Extents, Launch, Layout, MAX_NESTED_RUNS, Param, Sharing, Slots, Strided, Strides, Work,
};

/// Why a kernel cannot take a call's views.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ViewError {
    /// Two arguments must have one shape, and do not.
    Shapes {
        /// The parameter that gives the launch its shape.
        first: &'static str,
        /// The shape of its argument.
        first_shape: Extents,
        /// The parameter that does not fit.
        other: &'static str,
        /// The shape of its argument.
        other_shape: Extents,
    },
    /// The kernel takes only dense views for this parameter.
    NotDense(&'static str),
    /// The argument for this parameter has columns or rows that are not evenly spaced, and must have.
    Uneven(&'static str),
    /// The argument for this parameter has more indices or runs than a kernel can number.
    TooLarge(&'static str),
    /// The argument for this operand or output of the tensor cores has too long an axis, or too many tiles.
    TooLargeToTile(&'static str),
}

impl fmt::Display for ViewError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shapes {
                first,
                first_shape,
                other,
                other_shape,
            } => write!(
                f,
                "`{other}` has shape {other_shape:?}, which does not fit `{first}`, of shape {first_shape:?}"
            ),
            Self::NotDense(param) => write!(
                f,
                "`{param}` must be dense, since the kernel is a scan, is resident, or has no room for strides among its parameters: copy the view to a buffer"
            ),
            Self::Uneven(param) => write!(
                f,
                "the elements of `{param}` must be evenly spaced along each axis that the kernel sees: copy the view to a buffer"
            ),
            Self::TooLarge(param) => write!(
                f,
                "`{param}` has 2^63 indices or more, or over {MAX_NESTED_RUNS} rows that are not evenly spaced: launch it in parts"
            ),
            Self::TooLargeToTile(param) => write!(
                f,
                "`{param}` has over 2^30 indices along an axis, or over 2^30 tiles of 128 by 64: launch it in parts"
            ),
        }
    }
}

impl core::error::Error for ViewError {}

/// How a launch can move its views.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Striding {
    /// They are all dense, so its bytes have no strides.
    #[default]
    Dense,
    /// One element at a time.
    ByElement,
    /// They suit [`Form::AlignedStrided`](crate::Form::AlignedStrided), in which elements take this many [`Slots`].
    ByVector(u32),
}

/// What a launch knows of its views, beyond its bytes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Views {
    pub error: Option<ViewError>,
    /// The layout of each argument that is not dense, by its parameter's position.
    pub layouts: SmallVec<[(u32, Layout); 4]>,
    pub striding: Striding,
    /// The shape of the elementwise arguments that have one of their own, and their parameters' positions.
    pub shape: Option<Extents>,
    pub shaped: SmallVec<[u32; 4]>,
    /// The positions of the parameters whose arguments are broadcast.
    pub broadcast: SmallVec<[u32; 4]>,
}

/// A matrix's rows and columns. All axes but the last count as rows.
#[inline(always)]
pub(crate) fn rows_and_cols(layout: &Layout) -> [usize; 2] {
    match layout.shape() {
        [leading @ .., cols] => [leading.iter().product(), *cols],
        [] => [0; 2],
    }
}

/// `views` has each parameter's argument, if that has a shape.
#[inline(never)]
pub(crate) fn resolve(
    launch: &mut Launch<'_>,
    views: &[Option<Strided<'_>>],
    error: Option<ViewError>,
) {
    let mut found = Box::<Views>::default();
    for (position, view) in (0..).zip(views) {
        let Some(view) = view else { continue };
        if !view.layout.is_dense() {
            found.layouts.push((position, view.layout));
        }
        let is_elementwise = launch.kernel.params()[position as usize].is_elementwise();
        if view.broadcasts {
            found.broadcast.push(position);
        } else if is_elementwise && !view.is_flat() {
            found.shape.get_or_insert_with(|| view.layout.extents());
            found.shaped.push(position);
        }
    }
    match error.map_or_else(|| fit_all(launch, views), Err) {
        Ok(striding) => found.striding = striding,
        Err(error) => found.error = Some(error),
    }
    launch.views = Some(found);
}

fn fit_all(launch: &mut Launch<'_>, views: &[Option<Strided<'_>>]) -> Result<Striding, ViewError> {
    let (params, plan) = (launch.kernel.params(), launch.kernel.plan());
    let all =
        || (params.iter().zip(views)).filter_map(|(param, view)| Some((param, view.as_ref()?)));
    let sets_shape = |param: &Param| param.is_elementwise() || param.sharing == Sharing::Rows;
    let leaders = all().filter(|(param, _)| sets_shape(param));
    let leader = Strided::common_shape(leaders.clone().map(|(_, view)| view));
    let leader = leaders
        .clone()
        .find(|(_, view)| Some(view.layout) == leader);

    let mut layouts = SmallVec::<[Layout; 8]>::new();
    let mut first_strided = None;
    for (param, view) in params.iter().zip(views) {
        let layout = match (view, leader) {
            (None, _) => Layout::vector(0),
            (Some(view), None) => view.layout,
            (Some(view), Some(leader)) => fit((param, view), leader)?,
        };
        if view.is_some() && param.has_strides {
            write_lengths(&mut launch.bytes, param, &layout);
            first_strided = first_strided.or((!layout.is_dense()).then_some(param.name));
        }
        layouts.push(layout);
    }
    let Some(first_strided) = first_strided else {
        return Ok(Striding::Dense);
    };
    if plan.strides == 0 {
        return Err(ViewError::NotDense(first_strided));
    }

    let with_strides = (params.iter().zip(views).zip(layouts))
        .filter(|((param, _), _)| param.has_strides)
        .map(|((param, view), layout)| (param, view.map(|view| view.region.address), layout));
    append_strides(launch, &SmallVec::<[_; 4]>::from_iter(with_strides))
}

/// A parameter that has strides, with its argument's address unless that is `None`, and its fitted layout.
type Fitted<'a> = (&'a Param, Option<u64>, Layout);

fn append_strides(launch: &mut Launch<'_>, all: &[Fitted<'_>]) -> Result<Striding, ViewError> {
    let (plan, end) = (launch.kernel.plan(), launch.bytes.len());
    launch.bytes.reserve(plan.end_of_strides(end) - end);
    launch.bytes.resize(Strides::offset(end, 0), 0);

    let shares_slots =
        |(param, address, _): &&Fitted<'_>| param.is_elementwise() && address.is_some();
    let (slots, views) = slots_of(all.iter().filter(shares_slots), plan.vector_width).unzip();
    let mut views = views.iter().flatten();
    let mut has_wide_rows = plan.work == Work::Rows;
    for fitted @ &(param, address, layout) in all {
        let mut strides = Strides::new(param, address.unwrap_or(0), layout)
            .ok_or(ViewError::TooLarge(param.name))?;
        if param.sharing == Sharing::PerColumn && !strides.is_one_run(layout.len()) {
            return Err(ViewError::Uneven(param.name));
        }
        has_wide_rows &= !param.is_columnwise() || layout.is_empty() || strides.is_wide();
        if let Some(slots) = &slots
            && shares_slots(&fitted)
            && let Some(view) = views.next()
        {
            strides.share(view.strides, slots.is_wide(view));
        }
        launch.bytes.extend_from_slice(bytemuck::bytes_of(&strides));
    }
    if plan.has_slots() {
        let slots = slots.unwrap_or_else(Slots::none);
        launch.bytes.extend_from_slice(bytemuck::bytes_of(&slots));
    }
    Ok(match slots {
        Some(slots) => Striding::ByVector(slots.count()),
        None if has_wide_rows => Striding::ByVector(0),
        None => Striding::ByElement,
    })
}

/// The slots of elementwise arguments, and each of them as a view of those.
fn slots_of<'a>(
    all: impl Iterator<Item = &'a Fitted<'a>> + Clone,
    vector_width: usize,
) -> Option<(Slots, SmallVec<[View<'a>; 4]>)> {
    let mut layouts = SmallVec::<[Layout; 4]>::from_iter(all.clone().map(|fitted| fitted.2));
    // Buffers of unequal lengths get here, and the runtime refuses them.
    let first = *layouts.first()?;
    if layouts.iter().any(|other| other.shape() != first.shape()) {
        return None;
    }
    Layout::coalesce(&mut layouts);
    let views = all.zip(&layouts).map(|(&(param, address, _), layout)| {
        Some(View {
            param,
            address: address?,
            strides: Axes::strides_of(layout)?,
        })
    });
    let views: SmallVec<_> = views.collect::<Option<_>>()?;
    Some((Slots::new(layouts[0].shape(), &views, vector_width)?, views))
}

type Argument<'a, 'b> = (&'a Param, &'a Strided<'b>);

/// An argument's layout in the launch's shape, which is the leader's. Where only numbers of elements,
/// rows or columns have to agree, the runtime compares those.
fn fit(
    (param, view): Argument<'_, '_>,
    (first, leader): Argument<'_, '_>,
) -> Result<Layout, ViewError> {
    let [rows, cols] = rows_and_cols(&leader.layout);
    let fitted = match param.sharing {
        Sharing::Elements | Sharing::Scan if view.is_flat() && leader.is_flat() => Ok(view.layout),
        Sharing::Elements | Sharing::Scan => view.fit(leader.layout.shape()),
        Sharing::Rows if view.broadcasts => view.fit(&[rows, cols]),
        Sharing::PerRow if view.broadcasts => view.fit(&[rows]),
        Sharing::PerColumn if view.broadcasts => view.fit(&[cols]),
        _ => Ok(view.layout),
    };
    fitted.map_err(|_| ViewError::Shapes {
        first: first.name,
        first_shape: leader.layout.extents(),
        other: param.name,
        other_shape: view.layout.extents(),
    })
}
