//! A launch that owns its parameters: one of the runtime's own kernels, or one that a graph keeps.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Origin;
use super::entry::Entry;
use crate::{LaunchConfig, backend};

/// A launch's parameters, inline for usual kernels.
pub type Params = SmallVec<[u8; 64]>;

/// In a graph's node, any handle or condition among the parameters is 0. The device's form of the graph
/// fills those in.
#[derive(Clone)]
pub struct Kernel {
    pub origin: Origin,
    pub entry: Arc<Entry>,
    pub config: LaunchConfig,
    pub params: Params,
}

impl Kernel {
    pub(super) fn builtin(entry: &Arc<Entry>, config: LaunchConfig, params: Params) -> Self {
        Self {
            origin: Origin::Builtin,
            entry: Arc::clone(entry),
            config,
            params,
        }
    }

    /// The launch with its parameters as they are.
    pub fn work(&self) -> backend::Work<'_> {
        backend::Work::Kernel(&self.entry.function, &self.config, &self.params)
    }

    /// Whether a launch of `entry` in this configuration could differ from it only in its parameters.
    #[inline]
    pub fn is_launch_of(&self, entry: &Arc<Entry>, config: &LaunchConfig) -> bool {
        Arc::ptr_eq(&self.entry, entry) && self.config == *config
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        self.is_launch_of(&other.entry, &other.config) && self.params == other.params
    }
}
