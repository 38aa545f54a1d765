//! A safe kernel's entry points, and the launches that each takes for granted.

use crate::{Plan, WIDE_ACCESS, Work};

/// The input, in bytes, from which none of it is likely to be in the cache already.
pub const LONG_INPUT: usize = 256 << 20;

/// The bytes of elements that a thread loads in the streaming form. Fewer do not repay its start.
pub const STREAMING_LOAD: usize = 2 * WIDE_ACCESS;

/// The vectors that a thread holds of a row, in that form.
const STREAMING_VECTORS: usize = 4;

/// The elements that a thread takes at a time in the strided form. Each has an address to work out.
const STRIDED_ITEMS: usize = 2;

/// An entry point of a safe kernel. The first four take only dense arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// It has the kernel's own name, and takes any grid and any alignment.
    General,
    /// It has no loop and few checks. Each argument has [its natural alignment](crate::Param::natural_align),
    /// which is all that a kernel with no work to share out takes for granted. In any other, the grid is 1-D.
    /// Elements and rows agree in shape, and are aligned for wide accesses. Beyond that:
    ///
    /// - for tiles, there is a block for each, of [the shape that it takes](Plan::aligned_block);
    /// - for elements, the block is 1-D and of whole warps, and unless the work is
    ///   [grid-stride](Work::GridStride) there is a thread for every [`Plan::items_per_thread`] elements, rounded up to a
    ///   whole warp;
    /// - for rows, a team has a thread for every [`Plan::items_per_thread`] columns, and may be a part
    ///   of a warp. Unless the kernel [has a total](Plan::has_total), there is a team for every row;
    /// - for frames, as for elements, and there is a thread for every wide access of the longer message,
    ///   counting the request's seal.
    Aligned,
    /// An aligned launch of one of two kinds. Elements have a [long input](LONG_INPUT), and get cache hints.
    /// Rows have teams of whole warps. The items that count are those of [its own plan](Self::plan).
    Streaming,
    /// An aligned launch whose length does not suit the usual number of items. Elements are so few that a thread
    /// takes one. Rows are longer than their teams of whole warps hold, and the grid may have any number of those.
    Fitted,
    /// As [`General`](Self::General), with [`Strides`](crate::Strides) after the parameters.
    Strided,
    /// As [`Aligned`](Self::Aligned), with strides. Rows are whole vectors, and are [wide](crate::Strides::is_wide).
    /// Elements are shared out in [`Slots`](crate::Slots), with a thread for each unless the work is grid-stride.
    AlignedStrided,
}

impl Form {
    /// Each of them, in order.
    pub const ALL: [Self; 6] = [
        Self::General,
        Self::Aligned,
        Self::Streaming,
        Self::Fitted,
        Self::Strided,
        Self::AlignedStrided,
    ];

    /// What follows the kernel's name. `$` cannot be part of a Rust name.
    pub const fn suffix(self) -> &'static str {
        match self {
            Self::General => "",
            Self::Aligned => "$aligned",
            Self::Streaming => "$streaming",
            Self::Fitted => "$fitted",
            Self::Strided => "$strided",
            Self::AlignedStrided => "$aligned_strided",
        }
    }

    /// The form of the entry point that has this name.
    pub fn of_entry(entry: &str) -> Self {
        let mut others = Self::ALL[1..].iter().copied();
        (others.find(|form| entry.ends_with(form.suffix()))).unwrap_or(Self::General)
    }

    /// The name of the kernel that has this entry point.
    pub fn kernel_of(entry: &str) -> &str {
        &entry[..entry.len() - Self::of_entry(entry).suffix().len()]
    }

    /// Whether all that holds of an aligned launch does.
    pub const fn is_aligned(self) -> bool {
        !matches!(self, Self::General | Self::Strided)
    }

    /// Whether it takes strides.
    pub const fn is_strided(self) -> bool {
        matches!(self, Self::Strided | Self::AlignedStrided)
    }

    /// The form that takes the same arguments in any grid.
    pub const fn general(self) -> Self {
        if self.is_strided() {
            Self::Strided
        } else {
            Self::General
        }
    }

    /// How this entry point shares out a kernel's work. With none, no launch takes it, and it is empty.
    pub const fn plan(self, mut plan: Plan) -> Option<Plan> {
        if !self.is_strided() {
            plan.strides = 0;
        } else if plan.strides == 0 {
            return None;
        }
        let (items, vector_width) = (plan.items_per_thread, plan.vector_width);
        let most_of_row = STREAMING_VECTORS * vector_width;
        plan.items_per_thread = match (self, plan.work) {
            (_, Work::Products) if self.is_aligned() => return None,
            (Self::Aligned, Work::Unknown) if !plan.gains_by_alignment => return None,
            (Self::AlignedStrided, Work::Unknown | Work::Tiles) => return None,
            (Self::Strided, Work::Elements | Work::GridStride) => STRIDED_ITEMS,
            (Self::AlignedStrided, Work::Elements | Work::GridStride) => vector_width,
            (Self::General | Self::Aligned | Self::Strided | Self::AlignedStrided, _) => items,
            (Self::Streaming, Work::Elements) if plan.read == 0 || plan.written == 0 => {
                return None;
            }
            (Self::Streaming, Work::Elements) if items * plan.read < STREAMING_LOAD => 2 * items,
            (Self::Streaming, Work::Rows) if items > most_of_row => most_of_row,
            (Self::Streaming, Work::Elements | Work::Rows) => items,
            (Self::Fitted, Work::Rows) => items,
            (Self::Fitted, Work::Elements | Work::GridStride) if items > 1 => {
                return Some(plan.with_items(1));
            }
            (Self::Streaming | Self::Fitted, _) => return None,
        };
        Some(plan)
    }
}
