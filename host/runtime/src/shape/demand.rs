//! What a call's arguments ask of a launch.
//!
//! Nothing here depends on the device, so a reduction adds in one order on all of them.

use std::ops::RangeInclusive;

use warpsmith_abi::facts::{Facts, Team};
use warpsmith_abi::frames::Mailbox;
use warpsmith_abi::{
    Argument, Form, LONG_INPUT, MAX_BLOCK, MIN_TEAM, ParamKind, Plan, WARP, WIDE_ACCESS, Work,
};

use super::{BLOCK, strided};
use crate::entry::MAX_GRID_X;
use crate::realtime::FrameError;
use crate::{Dim3, Error, Kernel, Launch, Result};

/// The teams that suit the bulk form. A smaller would be mostly idle, and a larger wait longer at its barriers.
const BULK_TEAMS: RangeInclusive<usize> = WARP / 2 + 1..=256;
/// The threads in a block of several short rows.
const SHORT_ROWS_BLOCK: u32 = 128;
/// The most teams of the largest size whose kept rows spill at once. It bounds the workspace, and is several waves of a large GPU.
const SPILLING_TEAMS: usize = 512;
const TILE_BLOCK: (u32, u32) = (32, 8);

#[derive(Clone, Copy)]
pub enum Demand {
    Unknown,
    Elements {
        len: usize,
        is_aligned: bool,
    },
    Rows {
        rows: usize,
        cols: usize,
        is_aligned: bool,
    },
    Tiles(u64),
    Frames {
        mailbox: Mailbox,
        len: usize,
        is_aligned: bool,
    },
}

/// The threads that it takes for none to loop.
#[inline]
pub fn threads(plan: Plan, len: usize) -> u64 {
    // Slots are a power of two, and a division is slow.
    let warp = plan.slots * WARP;
    (((len + warp - 1) >> warp.trailing_zeros()) * WARP) as u64
}

/// The best form for a flat launch of this many elements.
pub fn form_of_elements(kernel: &Kernel, len: usize) -> Form {
    match Form::Bulk.plan(kernel.plan()) {
        Some(plan) if len.saturating_mul(plan.read) >= LONG_INPUT => Form::Bulk,
        _ => Form::Flat,
    }
}

/// The fewest threads that can hold a row in this form.
fn team(kernel: &Kernel, form: Form, cols: usize) -> usize {
    (form.plan(kernel.plan())).map_or(usize::MAX, |plan| cols.div_ceil(plan.slots))
}

impl Demand {
    /// Fails if the arguments disagree.
    pub fn of(launch: &Launch<'_>) -> Result<Self> {
        let kernel = launch.kernel().name();
        if let Some(&unmet) = launch.unmet() {
            return Err(Error::Requirement { kernel, unmet });
        }
        let of_kind = |test: fn(ParamKind) -> bool| {
            launch
                .arguments()
                .filter(move |argument| test(argument.param.kind))
        };
        let mut totals = of_kind(|kind| kind == ParamKind::Total);
        if let Some(Argument { param, words, .. }) = totals.find(|total| total.words[1] != 1) {
            return Err(Error::TotalLength {
                kernel,
                param: param.name,
                len: words[1] as usize,
            });
        }

        Ok(match launch.kernel().plan().work {
            Work::Unknown => Self::Unknown,
            Work::Elements | Work::Strided | Work::Scan => Self::Elements {
                len: agree(
                    kernel,
                    None,
                    of_kind(ParamKind::is_elementwise).map(|buffer| (buffer, 1)),
                )?,
                is_aligned: launch.elements().is_some_and(|all| all.is_aligned),
            },
            Work::Rows => {
                let mut columnwise = of_kind(ParamKind::is_columnwise);
                let word = |argument: Argument| {
                    (argument, 1 + usize::from(argument.param.kind.is_matrix()))
                };
                let cols = agree(kernel, Some("columns"), columnwise.clone().map(word))?;
                Self::Rows {
                    rows: agree(
                        kernel,
                        Some("rows"),
                        of_kind(ParamKind::is_rowwise).map(|rows| (rows, 1)),
                    )?,
                    cols,
                    is_aligned: cols.is_multiple_of(launch.kernel().plan().lanes)
                        && columnwise
                            .all(|argument| argument.words[0].is_multiple_of(WIDE_ACCESS as u64)),
                }
            }
            Work::Tiles => {
                let tiles = of_kind(|kind| kind == ParamKind::OutTiles).map(
                    |Argument { param, words, .. }| {
                        words[1].div_ceil(param.tile[0] as u64)
                            * words[2].div_ceil(param.tile[1] as u64)
                    },
                );
                Self::Tiles(tiles.max().unwrap_or(0))
            }
            Work::Frames => {
                let frames =
                    of_kind(|kind| kind == ParamKind::Frames).find(|frames| frames.words[0] != 0);
                let mut frames = frames.ok_or(FrameError::OnlyResident { kernel })?;
                if launch.shape().grid.is_some_and(|grid| grid.volume() != 1) {
                    return Err(FrameError::OneBlock { kernel }.into());
                }
                let mailbox = mailbox(&frames);
                frames.words[1] = (mailbox.output / frames.param.size) as u64;
                let all = [frames]
                    .into_iter()
                    .chain(of_kind(ParamKind::is_elementwise));
                Self::Frames {
                    mailbox,
                    len: agree(kernel, None, all.map(|buffer| (buffer, 1)))?,
                    is_aligned: launch.elements().is_none_or(|all| all.is_aligned),
                }
            }
        })
    }

    /// The block to use if neither the kernel nor the caller names one. `max_threads` is whole warps.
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
                is_aligned,
            } => {
                let is_flat = is_aligned && is_grid_free && rows <= MAX_GRID_X as usize;
                let team = match team(kernel, Form::Bulk, cols) {
                    bulk if is_flat && BULK_TEAMS.contains(&bulk) => bulk,
                    _ => team(kernel, Form::Flat, cols),
                };
                let team = team.clamp(1, max_threads as usize) as u32;
                if facts.team == Team::Warp {
                    (WARP as u32, SHORT_ROWS_BLOCK.min(max_threads) / WARP as u32).into()
                } else if team > WARP as u32 || facts.team == Team::Block {
                    team.next_multiple_of(WARP as u32).into()
                } else {
                    let team =
                        team.next_power_of_two()
                            .max(if is_flat { MIN_TEAM } else { WARP as u32 });
                    (team, SHORT_ROWS_BLOCK.min(max_threads) / team).into()
                }
            }
            Self::Tiles(_) => (TILE_BLOCK.0, TILE_BLOCK.1.min(max_threads / TILE_BLOCK.0)).into(),
            Self::Frames { mailbox, .. } => {
                (packets(mailbox).min(max_threads as usize) as u32).into()
            }
            _ => BLOCK.min(max_threads).into(),
        }
    }

    /// The blocks to launch. There is always one, so a kernel runs even with no elements.
    pub fn blocks(self, kernel: &Kernel, facts: Facts, form: Form, block: Dim3) -> Option<u64> {
        let plan = form.plan(kernel.plan()).unwrap_or(kernel.plan());
        // A block outside this range is refused later.
        let size = block.volume().clamp(1, MAX_BLOCK.into()) as u64;
        let blocks = match self {
            Self::Unknown => return None,
            Self::Elements { len, .. } if plan.work == Work::Strided => {
                strided::blocks(kernel.params(), threads(plan, len), size)
            }
            Self::Elements { len, .. } => threads(plan, len).div_ceil(size),
            Self::Rows { rows, cols, .. } => {
                let spills =
                    facts.spill_bytes > 0 && team(kernel, Form::Flat, cols) > block.x as usize;
                let teams = if spills {
                    rows.min(SPILLING_TEAMS * (MAX_BLOCK / block.x.clamp(1, MAX_BLOCK)) as usize)
                } else {
                    rows
                };
                (teams as u64).div_ceil(block.y.max(1).into())
            }
            Self::Tiles(tiles) => tiles,
            Self::Frames { .. } => 1,
        };
        Some(blocks.max(1))
    }

    /// The best form that the memory and the block allow, in a 1-D grid that covers the work.
    pub fn form(self, kernel: &Kernel, block: Dim3) -> Form {
        let (width, is_warps) = (block.x as usize, block.x.is_multiple_of(WARP as u32));
        let is_line = is_warps && (block.y, block.z) == (1, 1);
        match self {
            Self::Elements {
                len,
                is_aligned: true,
            } if is_line => form_of_elements(kernel, len),
            Self::Frames {
                mailbox,
                len,
                is_aligned: true,
            } if is_line && packets(mailbox).max(threads(kernel.plan(), len) as usize) <= width => {
                Form::Flat
            }
            Self::Rows {
                cols,
                is_aligned: true,
                ..
            } if is_warps && team(kernel, Form::Bulk, cols) <= width => Form::Bulk,
            Self::Rows {
                cols,
                is_aligned: true,
                ..
            } if team(kernel, Form::Flat, cols) <= width => Form::Flat,
            _ => Form::General,
        }
    }
}

/// A thread for each wide access of the longer message, and one for the seal, in whole warps.
fn packets(mailbox: Mailbox) -> usize {
    let bytes = (mailbox.request_bytes() + WIDE_ACCESS).max(mailbox.reply_bytes());
    (bytes / WIDE_ACCESS).next_multiple_of(WARP)
}

pub fn mailbox(frames: &Argument) -> Mailbox {
    Mailbox::from_words([frames.words[1], frames.words[2]])
}

/// The one value of some word of each argument. With no unit, it counts elements.
fn agree(
    kernel: &'static str,
    unit: Option<&'static str>,
    words: impl Iterator<Item = (Argument, usize)>,
) -> Result<usize> {
    let mut lengths =
        words.map(|(argument, word)| (argument.param.name, argument.words[word] as usize));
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
