//! The cases, a file for each family. Their peers' sources are in `peers/`.

mod camera;
pub mod checks;
mod drafts;
mod elementwise;
pub mod emulator;
pub mod frames;
mod fused;
mod graphs;
mod launch;
mod math;
mod matrices;
mod optics;
mod primitives;
mod products;
mod recording;
mod strided;
mod transfers;

use anyhow::Result;

use crate::peers::Peer;
use crate::report::Outcome;
use crate::rig::Rig;

/// The usual number of elements.
pub const LEN: usize = 1 << 28;
const RAGGED_LEN: usize = LEN - 12_345;
/// The target at every shape but a kernel's main one.
const OTHER_SHAPES: f64 = 1.15;
/// The smaller numbers of elements, each with the end of its name.
const SMALL: [(&str, usize); 2] = [("_1m", 1 << 20), ("_16m", 1 << 24)];

/// Rows and columns.
pub type Shape = [usize; 2];

/// The other shapes of a kernel that works by row, each with the end of its name.
fn row_shapes([rows, cols]: Shape, ragged: Shape) -> [(&'static str, Shape); 4] {
    let as_large = |others: usize| [rows * cols / others, others];
    [
        ("_ragged", ragged),
        ("_128", as_large(128)),
        ("_1000", as_large(1000)),
        ("_32768", as_large(32_768)),
    ]
}

/// A case for each of the [`SMALL`] numbers of elements.
fn small(name: &str, peer: Peer, run: fn(&Rig<'_>, usize) -> Result<Outcome>) -> [Case; 2] {
    SMALL.map(|(suffix, len)| {
        Case::new(format!("{name}{suffix}"), peer, move |rig| run(rig, len)).at_most(OTHER_SHAPES)
    })
}

type Run = dyn Fn(&Rig<'_>) -> Result<Outcome>;

pub struct Case {
    pub name: String,
    pub peer: Peer,
    /// The most that our time may be, as a multiple of the peer's.
    pub target: Option<f64>,
    /// A name that chooses this case together with others.
    pub group: Option<&'static str>,
    pub needs_quiet_host: bool,
    pub run: Box<Run>,
}

impl Case {
    pub fn new(
        name: impl Into<String>,
        peer: Peer,
        run: impl Fn(&Rig<'_>) -> Result<Outcome> + 'static,
    ) -> Self {
        Self {
            name: name.into(),
            peer,
            target: None,
            group: None,
            needs_quiet_host: false,
            run: Box::new(run),
        }
    }

    pub fn at_most(mut self, ratio: f64) -> Self {
        self.target = Some(ratio);
        self
    }

    pub fn in_group(mut self, group: &'static str) -> Self {
        self.group = Some(group);
        self
    }

    /// Whether an argument of the program chooses this case.
    pub fn answers_to(&self, name: &str) -> bool {
        self.name.contains(name) || self.group == Some(name)
    }

    /// For a case that is timed by the host's clock: it runs once no peer is compiling.
    pub fn on_a_quiet_host(mut self) -> Self {
        self.needs_quiet_host = true;
        self
    }
}

pub fn all() -> Vec<Case> {
    let families = [
        elementwise::cases,
        primitives::cases,
        matrices::cases,
        math::cases,
        fused::cases,
        strided::cases,
        products::cases,
        drafts::cases,
        camera::cases,
        launch::cases,
        transfers::cases,
        graphs::cases,
        recording::cases,
        frames::cases,
        optics::cases,
    ];
    families.iter().flat_map(|cases| cases()).collect()
}
