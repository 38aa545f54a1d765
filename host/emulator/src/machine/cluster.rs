//! One cluster: blocks that run together, and what they have in common. A launch without clusters has one for each block.

use super::block::Block;
use super::check::{Clock, SharedChecks, Timelines};
use super::shared::SharedMemory;
use super::stall::MOST_IDLE_SLICES;
use super::step::{Flow, Machine};
use super::transfer::Transfer;
use super::warp::{Storage, Warp};
use super::{Context, Stepped, ThreadFault, coordinates};
use crate::alu::lanes;
use crate::machine::path::Path;
use crate::random::Random;
use crate::{Config, Dim3, FaultKind, Function, LaunchConfig};

pub struct Cluster {
    /// The index among the grid's clusters, flattened.
    pub number: u64,
    pub(super) blocks: Vec<Block>,
    pub(super) common: Common,
    /// How many time slices in a row have had nothing but waits that failed.
    idle_slices: u32,
}

/// What a warp can reach beyond its own block.
#[derive(Default)]
pub struct Common {
    /// By the block's rank.
    pub shared: Vec<SharedMemory>,
    /// The copies that have yet to land, oldest first.
    pub transfers: Vec<Transfer>,
    pub timelines: Timelines,
    /// Chooses when asynchronous work ends.
    pub random: Random,
    /// The time slices so far.
    pub slices: u64,
    /// Whether this time slice did something that a waiting thread could be waiting for, or looked for news from outside.
    pub has_changed: bool,
    /// What the threads that have arrived at the barrier come after, and the same for its last phase.
    arriving: Clock,
    arrived: Clock,
    has_arrivals: bool,
}

/// The lanes of a warp that are between an arrival at the cluster's barrier and their wait.
#[derive(Default)]
pub struct Attendance {
    pub arrived: u32,
    may_pass: u32,
}

impl Cluster {
    pub fn new(
        function: &Function,
        launch: LaunchConfig,
        number: u64,
        config: &Config,
        spare: &mut Vec<Storage>,
    ) -> Self {
        let (size, grid) = (cluster_size(launch), launch.grid);
        let own = coordinates(number, clusters(launch));
        let numbers = (0..size.volume() as u64).map(|rank| {
            let within = coordinates(rank, size);
            let [x, y, z] = [0, 1, 2].map(|axis| u64::from(own[axis] * size[axis] + within[axis]));
            (z * u64::from(grid.y) + y) * u64::from(grid.x) + x
        });
        let shared = (numbers.clone())
            .map(|number| SharedMemory::new(function.kernel(), launch, number, config.checks));
        Self {
            number,
            common: Common {
                shared: shared.collect(),
                random: Random(Random(!config.seed).next() ^ number),
                ..Common::default()
            },
            blocks: (numbers.enumerate())
                .map(|(rank, number)| {
                    Block::new(function, launch, (number, rank), config.checks, spare)
                })
                .collect(),
            idle_slices: 0,
        }
    }

    /// The instructions that its warps have run.
    pub fn steps(&self) -> u64 {
        let warps = self.blocks.iter().flat_map(|block| &block.warps);
        warps.map(|warp| warp.steps).sum()
    }

    /// About how much of the host's memory it holds.
    pub fn bytes(&self) -> usize {
        /// For a byte of shared memory, and its history.
        const SHARED: usize = 16;
        let warps = self.blocks.iter().flat_map(|block| &block.warps);
        let own = warps.map(|warp @ Warp { storage, .. }| {
            size_of_val(warp)
                + size_of_val(&storage.registers[..])
                + storage.stacks.iter().map(Vec::len).sum::<usize>()
        });
        let shared = self.common.shared.iter().map(|it| {
            SHARED * it.bytes.len() + it.checks.as_ref().map_or(0, SharedChecks::crowd_bytes)
        });
        own.chain(shared).sum()
    }

    /// Whether each block has allowed the grid's dependents to launch, or has ended.
    pub fn allows_dependents(&self) -> bool {
        (self.blocks.iter()).all(|block| block.allows_dependents || block.is_over)
    }

    pub fn into_storage(self) -> impl Iterator<Item = Storage> {
        let warps = self.blocks.into_iter().flat_map(|block| block.warps);
        warps.map(|warp| warp.storage)
    }

    /// Gives each block a time slice, and returns whether all have exited.
    pub(super) fn run_slice(
        &mut self,
        context: &mut Context,
        random: &mut Random,
        steps: [u64; 2],
    ) -> Result<bool, Box<ThreadFault>> {
        let (count, common) = (self.blocks.len(), &mut self.common);
        let first = random.below(count);
        for rank in (0..count).map(|nth| (first + nth) % count) {
            let block = &mut self.blocks[rank];
            if !block.is_over {
                (block.run_slice(context, common, random, steps))
                    .map_err(|fault| fault.in_block(block.number))?;
            }
        }
        common.slices += 1;
        self.open_barrier();
        let is_over = self.blocks.iter().all(|block| block.is_over);
        let is_idle = self.blocks.iter().all(Block::is_idle);
        let common = &mut self.common;
        common.land_due(context, is_idle, is_over)?;
        self.idle_slices = match std::mem::take(&mut common.has_changed) || !is_idle {
            true => 0,
            false => self.idle_slices + 1,
        };
        match (self.idle_slices > MOST_IDLE_SLICES)
            .then(|| self.deadlock(context))
            .flatten()
        {
            Some(fault) => Err(fault),
            None => Ok(is_over),
        }
    }

    /// Ends the barrier's phase once each thread has arrived or exited.
    fn open_barrier(&mut self) {
        let common = &mut self.common;
        let mut warps = self.blocks.iter().flat_map(|block| &block.warps);
        if !common.has_arrivals || warps.any(|warp| warp.live & !warp.attendance.arrived != 0) {
            return;
        }
        for warp in self.blocks.iter_mut().flat_map(|block| &mut block.warps) {
            warp.attendance.may_pass = std::mem::take(&mut warp.attendance.arrived);
        }
        common.arrived.join(&std::mem::take(&mut common.arriving));
        (common.has_arrivals, common.has_changed) = (false, true);
    }
}

impl Machine<'_, '_, '_> {
    pub(super) fn arrive_in_cluster(&mut self, active: u32, releases: bool) -> Stepped<()> {
        let attendance = &mut self.warp.attendance;
        if let Some(lane) = lanes(active & (attendance.arrived | attendance.may_pass)).next() {
            let (what, reason) = (
                "arrival at the cluster's barrier",
                "the thread has not waited since its last",
            );
            return Err(FaultKind::InvalidUse { what, reason }.in_lane(lane));
        }
        attendance.arrived |= active;
        (self.common.has_arrivals, self.common.has_changed) = (true, true);
        if let Some(checks) = &mut self.checks {
            for lane in lanes(active) {
                let released = checks.order.released(self.warp.thread(lane), releases);
                self.common.arriving.join(&released);
            }
        }
        Ok(())
    }

    pub(super) fn wait_in_cluster(&mut self, path: &Path, active: u32) -> Flow {
        if let Some(lane) = lanes(active & !self.warp.attendance.may_pass).next() {
            self.stall(path, lane, None);
            return Flow::Blocked;
        }
        self.warp.attendance.may_pass &= !active;
        if let Some(checks) = &mut self.checks {
            checks
                .order
                .acquire(self.warp.index(), active, &self.common.arrived, true);
        }
        Flow::Next
    }
}

pub fn cluster_size(launch: LaunchConfig) -> Dim3 {
    launch.cluster.unwrap_or(1.into())
}

/// The grid, counted in clusters.
pub fn clusters(launch: LaunchConfig) -> Dim3 {
    [0, 1, 2]
        .map(|axis| launch.grid[axis] / cluster_size(launch)[axis])
        .into()
}
