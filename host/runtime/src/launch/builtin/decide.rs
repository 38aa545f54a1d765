//! The kernel that decides conditional nodes.

use std::iter;
use std::sync::Arc;

use super::Builtins;
use crate::launch::entry::Entry;
use crate::launch::kernel::Kernel;
use crate::sync::get_or_make;
use crate::{Device, LaunchConfig, Result};

/// How many launches each of its entry points can watch. The last nearly fills the 4 KiB of parameters
/// that every driver allows.
const WATCHED: [usize; 3] = [16, 128, MOST_WATCHED];
pub const MOST_WATCHED: usize = 480;

pub type Entries = [Arc<Entry>; WATCHED.len()];

/// The kernel's first parameters.
#[derive(Clone, Copy, Default)]
pub struct Decision {
    pub condition: u64,
    /// The address of the `u32` that decides. With 0 the kernel only watches.
    pub value: u64,
    /// The address of a loop's count.
    pub turns: u64,
    /// The bound, at the end of a loop's body.
    pub max_turns: u64,
}

impl Decision {
    pub fn of(params: &[u8]) -> Self {
        let [condition, value, turns, max_turns] = bytemuck::pod_read_unaligned(&params[..32]);
        Self {
            condition,
            value,
            turns,
            max_turns,
        }
    }

    /// All the parameters of a launch with room to watch so many others, of which `watched` gives the
    /// handles. Its own handle is last.
    pub fn words(
        self,
        (watched, room): (impl Iterator<Item = u64>, usize),
        handle: u64,
    ) -> impl Iterator<Item = u64> {
        let first = [self.condition, self.value, self.turns, self.max_turns];
        let watched = watched.chain(iter::repeat(0)).take(room);
        first.into_iter().chain(watched).chain([handle])
    }
}

impl Device {
    /// The kernel for a decision, with no handles yet. It has a thread for each launch that it has room
    /// to watch, which is at least `watched` or [`MOST_WATCHED`].
    pub(crate) fn decide(&self, decision: Decision, watched: usize) -> Result<Kernel> {
        let entries = get_or_make(&self.0.builtins.get::<Builtins>().decide, || {
            let bytes = WATCHED.map(|room| (room * size_of::<u64>()).to_string());
            let text = |bytes: &String| include_str!("decide.ptx").replace("WATCHED", bytes);
            let kernels = bytes.each_ref().map(text).concat();
            self.poison().prepare(self.backend())?;
            let code = self.load_builtin(&[self.backend().set_conditional(), &kernels].concat())?;
            let [few, some, many] =
                bytes.map(|size| code.entry(&format!("warpsmith_decide_{size}")));
            Ok([few?, some?, many?].map(Arc::new))
        })?;
        let which = WATCHED.partition_point(|&room| room < watched.min(MOST_WATCHED));
        let words = decision.words((iter::empty(), WATCHED[which]), 0);
        let config = LaunchConfig::new(1, WATCHED[which] as u32);
        let params = words.flat_map(u64::to_le_bytes).collect();
        Ok(Kernel::builtin(&entries[which], config, params))
    }
}
