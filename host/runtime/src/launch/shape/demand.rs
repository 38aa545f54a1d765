//! What a call's arguments ask of a launch.
//!
//! Nothing here depends on the device, so a reduction adds in one order on all of them.

use std::ops::RangeInclusive;

use warpsmith_abi::facts::{Facts, Team};
use warpsmith_abi::frames::Mailbox;
use warpsmith_abi::{
    Argument, Form, LONG_INPUT, MAX_BLOCK, Param, Plan, SEGMENT_ITEMS, Sharing, Space, Striding,
    TILE_BLOCK, WARP, WIDE_ACCESS, Work,
};

use super::{BLOCK, grid_stride};
use crate::error::FrameError;
use crate::launch::entry::MAX_GRID_X;
use crate::launch::products;
use crate::{Dim3, Error, Kernel, Launch, Result};

/// The teams that suit the streaming form. A smaller would be mostly idle, and a larger wait longer at its barriers.
const STREAMING_TEAMS: RangeInclusive<usize> = WARP / 2 + 1..=256;
/// A larger team would leave too many threads idle on the rows that are shorter than the mean.
const MAX_RAGGED_TEAM: usize = 256;
/// A large GPU holds about this many threads at once.
const FEW_ELEMENTS: usize = 1 << 18;
/// The threads in a block of several short rows.
const SHORT_ROWS_BLOCK: u32 = 128;
/// The most teams of the largest size whose kept rows spill at once. It bounds the workspace, and is several waves of a large GPU.
const SPILLING_TEAMS: usize = 512;

#[derive(Clone, Copy)]
pub enum Demand {
    Unknown {
        is_aligned: bool,
    },
    Elements {
        len: usize,
        is_aligned: bool,
    },
    Rows {
        rows: usize,
        cols: usize,
        /// The threads that take a ragged row of the mean length at once. The host does not know each row's.
        ragged_team: usize,
        is_aligned: bool,
        is_strided: bool,
    },
    Tiles {
        count: u64,
        is_aligned: bool,
    },
    Frames {
        mailbox: Mailbox,
        len: usize,
        is_aligned: bool,
    },
}

/// The threads that it takes for none to loop.
#[inline]
pub fn threads(plan: Plan, len: usize) -> u64 {
    // Items per thread are a power of two, and a division is slow.
    let warp = plan.items_per_thread * WARP;
    (((len + warp - 1) >> warp.trailing_zeros()) * WARP) as u64
}

/// The elements that a thread takes at a time, if that is not each form's own choice.
#[inline]
pub fn fixed_items(kernel: &Kernel, facts: Facts) -> Option<usize> {
    kernel.plan().fixed_items(kernel.bounds(), facts.is_heavy)
}

/// The best form for an aligned launch of this many elements.
#[inline]
pub fn form_of_elements(kernel: &Kernel, facts: Facts, len: usize) -> Form {
    match Form::Streaming.plan(kernel.plan()) {
        _ if fixed_items(kernel, facts).is_some() => Form::Aligned,
        Some(plan) if len.saturating_mul(plan.read) >= LONG_INPUT => Form::Streaming,
        _ => Form::Aligned,
    }
}

/// The fewest threads that can hold a row in this form.
fn team(kernel: &Kernel, form: Form, cols: usize) -> usize {
    (form.plan(kernel.plan())).map_or(usize::MAX, |plan| cols.div_ceil(plan.items_per_thread))
}

impl Demand {
    /// Fails if the arguments disagree.
    #[inline]
    pub fn of(launch: &Launch<'_>, facts: Facts) -> Result<Self> {
        let kernel = launch.kernel().name();
        let striding = launch.striding();
        let of_kind = |test: fn(&Param) -> bool| {
            launch
                .arguments()
                .filter(move |argument| test(argument.param))
        };
        let work = launch.kernel().plan().work;
        let mut totals = of_kind(|param| param.sharing == Sharing::Total);
        if work != Work::Elements
            && let Some(Argument { param, words, .. }) = totals.find(|total| total.words[1] != 1)
        {
            return Err(Error::TotalLength {
                kernel,
                param: param.name,
                len: words[1] as usize,
            });
        }

        let is_natural = launch.arguments().all(|Argument { param, words }| {
            (param.natural_align()).is_none_or(|align| words[0].is_multiple_of(align as u64))
        });
        let is_dense_and_natural = is_natural && striding == Striding::Dense;

        Ok(match work {
            Work::Unknown => Self::Unknown {
                is_aligned: is_dense_and_natural,
            },
            Work::Elements | Work::GridStride | Work::Scan => {
                let buffers = of_kind(Param::is_elementwise);
                let len = agree(kernel, None, buffers, Argument::elements)?;
                let (len, is_aligned) = match striding {
                    // It has no vectors to align.
                    Striding::Dense if fixed_items(launch.kernel(), facts) == Some(1) => {
                        (len, true)
                    }
                    Striding::Dense => (len, launch.elements().is_some_and(|all| all.is_aligned)),
                    _ if fixed_items(launch.kernel(), facts).is_some() => (len, false),
                    Striding::ByElement => (len, false),
                    // A slot of one element takes a thread, as a vector does.
                    Striding::ByVector(slots) => {
                        (slots as usize * launch.kernel().plan().vector_width, true)
                    }
                };
                Self::Elements {
                    len,
                    is_aligned: is_aligned && is_natural,
                }
            }
            Work::Rows => {
                let mut columnwise = of_kind(Param::is_columnwise);
                let cols = agree(kernel, Some("columns"), columnwise.clone(), Argument::cols)?;
                let rowwise = of_kind(Param::is_rowwise);
                let rows = agree(kernel, Some("rows"), rowwise, Argument::rows)?;
                let ragged = of_kind(|param| param.sharing == Sharing::Ragged);
                let ragged = ragged.map(Argument::elements).max().unwrap_or(0);
                Self::Rows {
                    rows,
                    cols,
                    ragged_team: (ragged / rows.max(1) / SEGMENT_ITEMS).min(MAX_RAGGED_TEAM),
                    is_strided: striding != Striding::Dense,
                    is_aligned: is_natural
                        && striding != Striding::ByElement
                        && cols.is_multiple_of(launch.kernel().plan().vector_width)
                        && columnwise
                            .all(|argument| argument.words[0].is_multiple_of(WIDE_ACCESS as u64)),
                }
            }
            Work::Tiles => {
                let tiles =
                    launch
                        .arguments()
                        .map(|Argument { param, words }| match param.sharing {
                            Sharing::Tiles([_, rows, cols]) if param.is_matrix() => {
                                words[1].div_ceil(rows as u64) * words[2].div_ceil(cols as u64)
                            }
                            Sharing::Tiles(_) => words[2],
                            _ => 0,
                        });
                Self::Tiles {
                    count: tiles.max().unwrap_or(0),
                    is_aligned: is_dense_and_natural,
                }
            }
            Work::Products => {
                let all = products::tiles_and_splits(launch, facts);
                Self::Tiles {
                    count: (all.map(|[tiles, splits]| tiles * splits).max()).unwrap_or(0) as u64,
                    is_aligned: false,
                }
            }
            Work::Frames => {
                let frames = of_kind(|param| param.space == Space::Mailbox)
                    .find(|frames| frames.words[0] != 0);
                let mut frames = frames.ok_or(FrameError::OnlyResident { kernel })?;
                if launch.shape().grid.is_some_and(|grid| grid.volume() != 1) {
                    return Err(FrameError::OneBlock { kernel }.into());
                }
                let mailbox = mailbox(&frames);
                frames.words[1] = (mailbox.output / frames.param.size) as u64;
                let all = [frames].into_iter().chain(of_kind(Param::is_elementwise));
                Self::Frames {
                    mailbox,
                    len: agree(kernel, None, all, Argument::elements)?,
                    is_aligned: is_natural && launch.elements().is_none_or(|all| all.is_aligned),
                }
            }
        })
    }

    /// The block to use if neither the kernel nor the caller names one. `max_threads` is whole warps.
    #[inline]
    pub fn block(
        self,
        kernel: &Kernel,
        facts: Facts,
        max_threads: u32,
        is_grid_free: bool,
    ) -> Dim3 {
        match self {
            Self::Rows {
                rows,
                cols,
                ragged_team,
                is_aligned,
                is_strided,
            } => {
                let may_be_aligned = is_aligned && is_grid_free && rows <= MAX_GRID_X as usize;
                let team = match team(kernel, Form::Streaming, cols) {
                    streaming
                        if may_be_aligned
                            && !is_strided
                            && STREAMING_TEAMS.contains(&streaming) =>
                    {
                        streaming
                    }
                    _ => team(kernel, Form::Aligned, cols),
                };
                let team = team.max(ragged_team).clamp(1, max_threads as usize) as u32;
                if facts.team == Team::Warp {
                    (WARP as u32, SHORT_ROWS_BLOCK.min(max_threads) / WARP as u32).into()
                } else if team > WARP as u32 || facts.team == Team::Block {
                    team.next_multiple_of(WARP as u32).into()
                } else {
                    let team = team.next_power_of_two().max(if may_be_aligned {
                        kernel.plan().least_team
                    } else {
                        WARP as u32
                    });
                    (team, SHORT_ROWS_BLOCK.min(max_threads) / team).into()
                }
            }
            Self::Tiles { .. } => (
                TILE_BLOCK[0],
                TILE_BLOCK[1].min(max_threads / TILE_BLOCK[0]),
            )
                .into(),
            Self::Frames { mailbox, .. } => {
                (vectors(mailbox).min(max_threads as usize) as u32).into()
            }
            _ => BLOCK.min(max_threads).into(),
        }
    }

    /// The blocks to launch. There is always one, so a kernel runs even with no elements.
    #[inline]
    pub fn blocks(self, kernel: &Kernel, facts: Facts, form: Form, block: Dim3) -> Option<u64> {
        let plan = form.plan(kernel.plan()).unwrap_or(kernel.plan());
        let plan = fixed_items(kernel, facts).map_or(plan, |items| plan.with_items(items));
        // A block outside this range is refused later.
        let size = block.volume().clamp(1, MAX_BLOCK.into()) as u64;
        let blocks = match self {
            Self::Unknown { .. } => return None,
            Self::Elements { len, .. } if plan.work == Work::GridStride => {
                grid_stride::blocks(kernel.params(), threads(plan, len), size, facts.is_heavy)
            }
            Self::Elements { len, .. } => threads(plan, len).div_ceil(size),
            Self::Rows { rows, cols, .. } => {
                let spills =
                    facts.spill_bytes > 0 && team(kernel, Form::Aligned, cols) > block.x as usize;
                let teams = if spills {
                    rows.min(SPILLING_TEAMS * (MAX_BLOCK / block.x.clamp(1, MAX_BLOCK)) as usize)
                } else {
                    rows
                };
                let blocks = (teams as u64).div_ceil(block.y.max(1).into());
                match plan.has_total {
                    true => blocks.min(grid_stride::MOST_BLOCKS),
                    false => blocks,
                }
            }
            Self::Tiles { count, .. } => count,
            Self::Frames { .. } => 1,
        };
        Some(blocks.max(1))
    }

    /// The best form that the memory and the block allow, in a 1-D grid that covers the work.
    #[inline]
    pub fn form(self, launch: &Launch<'_>, facts: Facts, block: Dim3) -> Form {
        let kernel = launch.kernel();
        let is_few = |len| {
            len <= FEW_ELEMENTS
                && facts.is_costly
                && launch.shape().grid.is_none()
                && fixed_items(kernel, facts).is_none()
                && Form::Fitted.plan(kernel.plan()).is_some()
        };
        match (self.dense_form(kernel, facts, block), launch.striding()) {
            (Form::Aligned, Striding::Dense) if matches!(self, Self::Elements { len, .. } if is_few(len)) => {
                Form::Fitted
            }
            (form, Striding::Dense) => form,
            (Form::General | Form::Fitted, _) => Form::Strided,
            _ => Form::AlignedStrided,
        }
    }

    #[inline]
    fn dense_form(self, kernel: &Kernel, facts: Facts, block: Dim3) -> Form {
        let (width, is_warps) = (block.x as usize, block.x.is_multiple_of(WARP as u32));
        let is_line = is_warps && (block.y, block.z) == (1, 1);
        match self {
            Self::Elements {
                len,
                is_aligned: true,
            } if is_line => form_of_elements(kernel, facts, len),
            Self::Tiles {
                is_aligned: true, ..
            } if (kernel.plan().aligned_block(kernel.bounds()))
                .is_none_or(|only| only == <[u32; 3]>::from(block)) =>
            {
                Form::Aligned
            }
            Self::Unknown { is_aligned: true } if kernel.plan().gains_by_alignment => Form::Aligned,
            Self::Frames {
                mailbox,
                len,
                is_aligned: true,
            } if is_line && vectors(mailbox).max(threads(kernel.plan(), len) as usize) <= width => {
                Form::Aligned
            }
            Self::Rows {
                cols,
                is_aligned: true,
                ..
            } if is_warps && team(kernel, Form::Streaming, cols) <= width => Form::Streaming,
            Self::Rows {
                cols,
                is_aligned: true,
                ..
            } if team(kernel, Form::Aligned, cols) <= width => Form::Aligned,
            Self::Rows {
                is_aligned: true, ..
            } if is_warps => Form::Fitted,
            _ => Form::General,
        }
    }
}

/// A thread for each wide access of the longer message, and one for the seal, in whole warps.
fn vectors(mailbox: Mailbox) -> usize {
    let bytes = (mailbox.request_bytes() + WIDE_ACCESS).max(mailbox.reply_bytes());
    (bytes / WIDE_ACCESS).next_multiple_of(WARP)
}

pub fn mailbox(frames: &Argument) -> Mailbox {
    Mailbox::from_words([frames.words[1], frames.words[2]])
}

/// The one length of all these arguments. With no unit, it counts elements.
fn agree(
    kernel: &'static str,
    unit: Option<&'static str>,
    arguments: impl Iterator<Item = Argument>,
    length: impl Fn(Argument) -> usize,
) -> Result<usize> {
    let mut lengths = arguments.map(|argument| (argument.param.name, length(argument)));
    let (first, first_len) = lengths.next().unwrap_or_default();
    let Some((other, other_len)) = lengths.find(|&(_, len)| len != first_len) else {
        return Ok(first_len);
    };
    Err(match unit {
        None => Error::LengthMismatch {
            kernel,
            first,
            first_len,
            other,
            other_len,
        },
        Some(unit) => Error::ShapeMismatch {
            kernel,
            unit,
            first,
            first_len,
            other,
            other_len,
        },
    })
}
