//! What the builder learns of a kernel from [its model](crate::model).

use crate::Param;

/// The most alignment that a kept value may have.
pub const MAX_KEPT_ALIGN: usize = 256;

/// What a kernel's launch has to allow for. The default assumes nothing of the kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Facts {
    /// A bit for each [owned output](crate::Param::is_owned_output), in order, that is set if
    /// every launch that does not panic writes all of it.
    pub overwrites: u64,
    /// The team that the kernel's own shuffles or barriers work across.
    pub team: Team,
    /// Whether any other team would give wrong results.
    pub is_team_required: bool,
    /// The bytes that it keeps for each element of a row that a team's registers do not hold.
    pub spill_bytes: usize,
    /// Whether its elements cost so much each that [a thread takes only one](crate::Bounds::items_per_thread).
    pub is_heavy: bool,
    /// Whether they cost enough for that in a launch that has [few of them](crate::Form::Fitted).
    pub is_costly: bool,
    /// Whether it keeps the first or the last of elements that tie. A thread's indices rise only in a
    /// launch of at least a warp.
    pub needs_rising_indices: bool,
    /// Two bits for each parameter that [has a map](crate::Param::has_map), in order. The first is set if the
    /// elements of its rows must be adjacent, and the second if those of its columns must.
    pub adjacent: u32,
    /// The bytes that a block passes on for a part of one panel's sums, if the kernel [splits](crate::products::splits) them.
    pub partial_bytes: usize,
}

/// The threads that share a row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Team {
    /// As many as suit the row.
    #[default]
    Any,
    /// One warp.
    Warp,
    /// A whole block.
    Block,
}

impl Facts {
    /// Whether the owned output at this place among the parameters is written in full.
    pub fn overwrites(self, params: &[Param], index: usize) -> bool {
        let before = params[..index].iter();
        let bit = before.filter(|param| param.is_owned_output()).count();
        params[index].is_owned_output()
            && (self.overwrites.checked_shr(bit as u32)).is_some_and(|bits| bits & 1 != 0)
    }
}

/// How many values' room one `keep` takes in the workspace for each team: none if the team holds the
/// row. It is four for each thread, which hold a count of its keeps, and then the rest of the row.
#[inline(always)]
pub const fn spill_len(cols: usize, team: usize, items_per_thread: usize) -> usize {
    match cols.saturating_sub(team * items_per_thread) {
        0 => 0,
        rest => (4 * team + rest).next_multiple_of(MAX_KEPT_ALIGN),
    }
}
