//! What the builder made of a kernel, and what it learnt of it.
//!
//! The builder writes a [`Compiled`] as a Rust expression, mostly through `Debug`, and `#[kernel]` includes
//! that with this module's names in scope.

pub use crate::facts::Facts;
pub use crate::facts::Team::*;
pub use crate::target::FeatureSet::*;
pub use crate::target::Target;

/// The last parameter of an entry point that can panic: its [handle](crate::report).
pub const HANDLE_PARAM: &str = "warpsmith_handle";
/// The parameter before that, in an entry point whose kept rows spill: the address of their workspace.
pub const SPILL_PARAM: &str = "warpsmith_spill";
/// The parameter before both, in an entry point that copies through [tensor maps](crate::Param::has_map): all of those.
pub const MAPS_PARAM: &str = "warpsmith_maps";

/// One kernel, for all its targets.
#[derive(Clone, Copy, Debug)]
pub struct Compiled {
    /// One for each target whose PTX differs from that of the one before, from the most portable on.
    pub images: &'static [Image],
    /// The mutable statics that the kernel uses.
    pub statics: &'static [Static],
    /// Whether its module has a barrier or shared memory, by which it could tell the size of its block.
    pub cooperates: bool,
}

impl Compiled {
    /// What a kernel has if its crate's build script embeds nothing.
    pub const NOTHING: Self = Self {
        images: &[],
        statics: &[],
        cooperates: false,
    };

    /// The image that best suits a GPU of this compute capability, if any runs there.
    pub const fn image_for(&self, sm: u32) -> Option<&'static Image> {
        let mut images = self.images;
        while let [rest @ .., image] = images {
            if image.target.runs_on(sm) {
                return Some(image);
            }
            images = rest;
        }
        None
    }
}

/// A kernel's PTX module for one target.
#[derive(Debug)]
pub struct Image {
    /// What the PTX is for.
    pub target: Target,
    /// The module as any host can load it: its entry points take only their kernel's parameters.
    pub ptx: &'static str,
    /// The changes that add [`MAPS_PARAM`], [`SPILL_PARAM`] and [`HANDLE_PARAM`] where they are needed, in order
    /// of their places. They move no line.
    pub hidden_params: &'static [Splice<&'static str>],
    /// What a launch of the kernel has to allow for.
    pub facts: Facts,
}

/// Replaces the bytes `start..end` of a text.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Splice<Text> {
    pub start: usize,
    pub end: usize,
    pub text: Text,
}

/// A mutable static that a kernel uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Static {
    /// A digest of its symbol, which is the same for every kernel that uses it.
    pub id: u64,
    /// Whether the kernel may change it.
    pub is_written: bool,
}
