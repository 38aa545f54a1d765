//! One block's shared memory, which all of its cluster can reach.

use std::collections::BTreeMap;

use super::Witness;
use super::check::SharedChecks;
use super::mbarrier::Mbarrier;
use crate::LaunchConfig;
use crate::memory::{OFFSET_BITS, POISON};
use crate::program::Kernel;

pub struct SharedMemory {
    /// The index of its block in the grid, flattened.
    pub block: u64,
    pub bytes: Vec<u8>,
    /// By their offsets.
    pub mbarriers: BTreeMap<u32, Mbarrier>,
    /// Where the block's last thread exited, once it has.
    pub(super) exit: Option<Witness>,
    pub checks: Option<SharedChecks>,
}

impl SharedMemory {
    pub fn new(kernel: &Kernel, launch: LaunchConfig, block: u64, has_checks: bool) -> Self {
        let len = (kernel.dynamic_shared_offset + launch.shared_bytes) as usize;
        let (mut bytes, mut checks) = (
            vec![POISON; len],
            has_checks.then(|| SharedChecks::new(len)),
        );
        // Cooperative groups count on the system to clear the part that it reserves. Only that has
        // a register's name.
        for (_, extent) in
            (kernel.shared_names.iter()).filter(|(name, _)| name.starts_with("%reserved"))
        {
            let reserved = extent.address as usize..(extent.address + extent.bytes) as usize;
            bytes[reserved.clone()].fill(0);
            if let Some(checks) = &mut checks {
                checks.unwritten[reserved].fill(0);
            }
        }
        Self {
            block,
            bytes,
            mbarriers: BTreeMap::new(),
            exit: None,
            checks,
        }
    }
}

/// The rank of the block that a shared address is in, and the offset there.
#[inline]
pub fn owner(address: u64, own: usize, blocks: usize) -> (usize, u64) {
    match (address >> OFFSET_BITS) as usize {
        above @ 1.. if above <= blocks && above != own + 1 => {
            (above - 1, address % (1 << OFFSET_BITS))
        }
        _ => (own, address),
    }
}
