//! What the builder learns of a kernel from [its model](crate::model), and notes in the PTX for the runtime.

use core::fmt;

use crate::Param;

/// Begins the line of PTX that sets the address of an entry point's room for kept rows. A register and
/// `, 0;` follow. A host that has such room turns the line into the load of one more parameter.
pub const NO_SPILL: &str = "/* warpsmith spill */ mov.u64 ";

/// Begins a line of PTX, which goes on with a kernel's name, a colon and its [`Facts`].
const NOTE: &str = "// warpsmith facts of ";

/// The most alignment that a kept value may have.
pub const MAX_KEPT_ALIGN: usize = 256;

/// What a kernel's launch has to allow for. The default assumes nothing of the kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Facts {
    /// A bit for each [owned output](crate::ParamKind::is_owned_output), in order, that is set if
    /// every launch that does not panic writes all of it.
    pub overwrites: u64,
    /// The team that the kernel's own shuffles or barriers work across.
    pub team: Team,
    /// Whether any other team would give wrong results.
    pub is_team_required: bool,
    /// The bytes that it keeps for each element of a row that a team's registers do not hold.
    pub spill_bytes: usize,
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

const TEAMS: [(Team, &str); 3] = [
    (Team::Any, "any"),
    (Team::Warp, "warp"),
    (Team::Block, "block"),
];

impl Facts {
    /// Whether the owned output at this place among the parameters is written in full.
    pub fn overwrites(self, params: &[Param], index: usize) -> bool {
        let before = params[..index].iter();
        let bit = before.filter(|param| param.kind.is_owned_output()).count();
        params[index].kind.is_owned_output()
            && (self.overwrites.checked_shr(bit as u32)).is_some_and(|bits| bits & 1 != 0)
    }

    /// The line that says these of a kernel.
    pub fn note(self, kernel: &str) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            writeln!(
                f,
                "{NOTE}{kernel}: overwrites={:b} team={} required={} spill={}",
                self.overwrites,
                TEAMS[self.team as usize].1,
                self.is_team_required,
                self.spill_bytes
            )
        })
    }

    /// What a module's notes say of a kernel.
    pub fn read(ptx: &str, kernel: &str) -> Option<Self> {
        let mut comments = ptx.lines().rev().take_while(|line| line.starts_with("//"));
        let note = comments.find_map(|line| {
            line.strip_prefix(NOTE)?
                .strip_prefix(kernel)?
                .strip_prefix(':')
        })?;
        let mut values = note
            .split(' ')
            .filter_map(|pair| Some(pair.split_once('=')?.1));
        let (overwrites, team) = (values.next()?, values.next()?);
        Some(Self {
            overwrites: u64::from_str_radix(overwrites, 2).ok()?,
            team: TEAMS.iter().find(|(_, name)| *name == team)?.0,
            is_team_required: values.next()?.parse().ok()?,
            spill_bytes: values.next()?.parse().ok()?,
        })
    }
}

/// How many values' room one `keep` takes in the workspace for each team: none if the team holds the
/// row. It is four for each thread, which hold a count of its keeps, and then the rest of the row.
#[inline(always)]
pub const fn spill_len(cols: usize, team: usize, slots: usize) -> usize {
    match cols.saturating_sub(team * slots) {
        0 => 0,
        rest => (4 * team + rest).next_multiple_of(MAX_KEPT_ALIGN),
    }
}
