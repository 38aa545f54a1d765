//! A safe kernel's entry points, and the launches that each takes for granted.

use crate::{Plan, WIDE_ACCESS, Work};

/// The input, in bytes, from which none of it is likely to be in the cache already.
pub const LONG_INPUT: usize = 256 << 20;

/// The bytes of elements that a thread loads in the bulk form. Fewer do not repay its start.
pub const BULK_LOAD: usize = 2 * WIDE_ACCESS;

/// The packets that a thread holds of a row, in that form.
const BULK_PACKETS: usize = 4;

/// An entry point of a safe kernel. Each knows more of its launch than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// It has the kernel's own name, and takes any launch.
    General,
    /// It has no loop and few checks. The buffers that are shared out agree in shape, they and their
    /// rows are aligned for wide accesses, and the grid is 1-D. Beyond that:
    ///
    /// - for elements, the block is 1-D and of whole warps, and unless the work is
    ///   [strided](Work::Strided) there is a thread for every [`Plan::slots`] elements, rounded up to a
    ///   whole warp;
    /// - for rows, there is a team for every row, with a thread for every [`Plan::slots`] columns. It may
    ///   be a half or a quarter of a warp;
    /// - for frames, as for elements, and there is a thread for every wide access of the longer message,
    ///   counting the request's seal.
    Flat,
    /// A flat launch of one of two kinds. Elements have a [long input](LONG_INPUT), and get cache hints.
    /// Rows have teams of whole warps. The slots that count are those of [its own plan](Self::plan).
    Bulk,
}

impl Form {
    /// Each of them, in order.
    pub const ALL: [Self; 3] = [Self::General, Self::Flat, Self::Bulk];

    /// What follows the kernel's name. `$` cannot be part of a Rust name.
    pub const fn suffix(self) -> &'static str {
        match self {
            Self::General => "",
            Self::Flat => "$flat",
            Self::Bulk => "$bulk",
        }
    }

    /// The name of the kernel that has this entry point.
    pub fn kernel_of(entry: &str) -> &str {
        let mut names = Self::ALL[1..].iter();
        (names.find_map(|form| entry.strip_suffix(form.suffix()))).unwrap_or(entry)
    }

    /// Whether all that holds of a flat launch does.
    pub const fn is_flat(self) -> bool {
        !matches!(self, Self::General)
    }

    /// How this entry point shares out a kernel's work. With none, no launch takes it, and it is empty.
    pub const fn plan(self, mut plan: Plan) -> Option<Plan> {
        match (self, plan.work) {
            (Self::Flat, Work::Unknown | Work::Tiles) => None,
            (Self::General | Self::Flat, _) => Some(plan),
            (Self::Bulk, Work::Elements) if plan.read > 0 && plan.written > 0 => {
                if plan.slots * plan.read < BULK_LOAD {
                    plan.slots *= 2;
                }
                Some(plan)
            }
            (Self::Bulk, Work::Rows) => {
                if plan.slots > BULK_PACKETS * plan.lanes {
                    plan.slots = BULK_PACKETS * plan.lanes;
                }
                Some(plan)
            }
            (Self::Bulk, _) => None,
        }
    }
}
