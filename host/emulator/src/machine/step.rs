//! A warp's time slice: choosing a path, and running its instructions.

use std::time::SystemTime;

use super::check::BlockChecks;
use super::cluster::{Common, cluster_size, clusters};
use super::path::{Path, State};
use super::warp::Warp;
use super::{Context, Stepped, ThreadFault, coordinates};
use crate::Space;
use crate::alu::{Aligned, Inputs, Row, WARP, holds, mask_of};
use crate::program::{Barrier, Instruction, Op, Source, Special};
use crate::random::Random;
use crate::simd::vectorised;
use crate::unit::{Action, Team, Unit};
use crate::{FaultKind, limits};

/// How much of its time slice an instruction takes if it may be part of a wait, so that a spinning warp
/// soon gives way to the one that it waits for.
const POLL_COST: u64 = 32;

/// A warp, with everything that its instructions can reach.
pub struct Machine<'w, 'a, 'm> {
    pub(super) context: &'w mut Context<'a, 'm>,
    pub block: [u32; 3],
    /// The block's index in its cluster.
    pub rank: usize,
    pub common: &'w mut Common,
    pub warp: &'w mut Warp,
    pub checks: Option<&'w mut BlockChecks>,
}

#[derive(Clone, Copy)]
pub enum Flow {
    Next,
    /// As `Next`, but the thread may be waiting for another.
    Poll,
    /// As `Next`, but the warp's time slice ends.
    Yield,
    /// The warp's time slice ends, and the instruction is still to be run.
    Blocked,
    /// The instruction has set the path's program counter, state or lanes itself.
    Moved,
}

/// The lanes that an instruction's guard lets through.
#[inline(always)]
fn admitted<'r>(instruction: &Instruction, row: impl Fn(Source) -> &'r Row) -> u32 {
    match instruction.guard {
        None => u32::MAX,
        Some((predicate, true)) => holds(row(predicate)),
        Some((predicate, false)) => !holds(row(predicate)),
    }
}

impl Machine<'_, '_, '_> {
    /// Runs about `steps` instructions, or until no lane can go on.
    pub(super) fn run_slice(
        &mut self,
        mut steps: u64,
        random: &mut Random,
    ) -> Result<(), Box<ThreadFault>> {
        // The path furthest behind may be spinning on one ahead, so those get some time slices as well.
        let (mut favoured, stall) = (0, self.warp.stall.take());
        if self.warp.is_contended && random.below(2) == 0 {
            let choice = random.below(self.warp.ready().count());
            favoured = self
                .warp
                .ready()
                .nth(choice)
                .map_or(0, |(_, path)| path.lanes);
        }
        if self.warp.products.are_in_flight() {
            self.advance_products();
        }
        let Aligned(result) = &mut Aligned::default();
        while steps > 0
            && let Some(mut path) = match self.context.profiler {
                None => self.warp.pick(favoured),
                Some(_) => self.pick_in_order(favoured),
            }
        {
            self.run(&mut path, &mut steps, result)
                .map_err(|fault| self.warp.locate(&path, *fault))?;
            self.warp.insert(path);
            self.complete_collectives()?;
            self.warp.converge();
        }
        if let (Some(now), Some(earlier)) = (&mut self.warp.stall, stall) {
            now.continues(earlier);
        }
        self.warp.is_contended = self.warp.ready().count() > 1 && self.may_overtake();
        Ok(())
    }

    /// Runs `path` until it stops, or until another may be more deserving. `result` is only room to work in.
    fn run(&mut self, path: &mut Path, steps: &mut u64, result: &mut Row) -> Stepped<()> {
        let program = self.context.program;
        let meeting = self
            .warp
            .ready()
            .map(|(_, other)| other.pc)
            .filter(|&pc| pc > path.pc)
            .min();
        // A profile shares the test for the step limit, so a launch without one pays nothing for it.
        // Its order is not that of the text, so another path may deserve to run after any instruction.
        let (watched_from, meeting) = match self.context.profiler {
            None => (self.context.step_limit, meeting),
            Some(_) => (0, self.warp.can_run().then_some(path.pc + 1)),
        };
        while *steps > 0 && Some(path.pc) != meeting {
            if !self.warp.undefined.is_in_use() && !self.warp.products.are_in_flight() {
                let most = watched_from.saturating_sub(self.warp.steps).min(*steps);
                let done = self.compute(path, most, meeting, result);
                (self.warp.steps, *steps) = (self.warp.steps + done, *steps - done);
                if *steps == 0 || Some(path.pc) == meeting {
                    break;
                }
            }
            if self.context.is_alone && self.is_held(path) {
                (self.context.is_held, *steps) = (true, 0);
                break;
            }
            if self.warp.steps >= watched_from {
                self.watch(path)?;
            }
            self.warp.steps += 1;
            *steps -= 1;
            let instruction = &program.code[path.pc as usize];
            let active = self.active(instruction, path);
            if self.warp.undefined.is_in_use() {
                self.follow_undefined(instruction, path, active);
            }
            if self.warp.products.are_in_flight() && active != 0 {
                self.follow_products(&instruction.op, path, active)?;
            }
            match if active == 0 {
                Flow::Next
            } else {
                self.step(&instruction.op, path, active, result)?
            } {
                Flow::Next => path.pc += 1,
                Flow::Poll => {
                    path.pc += 1;
                    self.context.polled = true;
                    self.common.has_changed |= !matches!(instruction.op, Op::Sleep);
                    *steps = steps.saturating_sub(POLL_COST);
                }
                Flow::Yield => (path.pc, *steps) = (path.pc + 1, 0),
                Flow::Blocked => {
                    (self.warp.steps, *steps) = (self.warp.steps - 1, 0);
                    self.uncount(path);
                }
                Flow::Moved
                    if path.lanes != 0
                        && path.state == State::Ready
                        && self.warp.paths.is_empty() => {}
                Flow::Moved => break,
            }
        }
        Ok(())
    }

    /// Runs up to `most` instructions as [`step`](Self::step) would, while they only compute or keep the
    /// path together. Returns how many.
    #[inline(always)]
    fn compute(
        &mut self,
        path: &mut Path,
        most: u64,
        meeting: Option<u32>,
        result: &mut Row,
    ) -> u64 {
        let (program, is_only_path) = (self.context.program, self.warp.paths.is_empty());
        let (frame, lanes, meeting) = (path.frame, path.lanes, meeting.unwrap_or(u32::MAX));
        vectorised(
            &mut self.warp.storage,
            #[inline(always)]
            move |storage| {
                let (mut pc, mut done) = (path.pc, 0);
                while done < most && pc != meeting {
                    let instruction = &program.code[pc as usize];
                    let row = |source| storage.row(program, frame, source);
                    let active = lanes & admitted(instruction, row);
                    match instruction.op {
                        _ if active == 0 => pc += 1,
                        Op::Compute {
                            operation,
                            ref mode,
                            to,
                            from: [a, b, c, d],
                        } => {
                            let rows = [row(a), row(b), row(c), row(d)];
                            operation(&Inputs { mode, rows, active }, result);
                            storage.set(frame, to, active, result);
                            pc += 1;
                        }
                        Op::Branch { target } if active == lanes && is_only_path => pc = target,
                        _ => break,
                    }
                    done += 1;
                }
                path.pc = pc;
                done
            },
        )
    }

    /// Ends a warp that is at the step limit, and otherwise counts its next instruction.
    #[cold]
    #[inline(never)]
    fn watch(&mut self, path: &Path) -> Stepped<()> {
        let limit = self.context.step_limit;
        if self.warp.steps >= limit {
            return Err(FaultKind::StepLimit { limit }.in_lane(path.first_lane()));
        }
        self.count(path);
        Ok(())
    }

    /// The lanes of `path` that the instruction's guard lets through.
    #[inline(always)]
    pub(super) fn active(&self, instruction: &Instruction, path: &Path) -> u32 {
        path.lanes & admitted(instruction, |source| self.row(path, source))
    }

    #[inline(always)]
    pub fn row(&self, path: &Path, source: Source) -> &Row {
        self.warp
            .storage
            .row(self.context.program, path.frame, source)
    }

    /// Carries out `op` in the `active` lanes. `result` is only room to work in.
    #[inline]
    fn step(&mut self, op: &Op, path: &mut Path, active: u32, result: &mut Row) -> Stepped<Flow> {
        match *op {
            Op::Compute {
                operation,
                ref mode,
                to,
                from: [a, b, c, d],
            } => {
                let rows = [
                    self.row(path, a),
                    self.row(path, b),
                    self.row(path, c),
                    self.row(path, d),
                ];
                operation(&Inputs { mode, rows, active }, result);
                self.warp.storage.set(path.frame, to, active, result);
            }
            Op::Special { value, to } => {
                *result = self.special(value, path, active);
                self.warp.storage.set(path.frame, to, active, result);
            }
            Op::Load {
                address,
                ty,
                ref to,
                ordering,
                used_bytes,
            } => {
                let is_private = matches!(address.space, Some(Space::Param | Space::Local));
                if !is_private
                    && ordering.is_none()
                    && self.load_together(path, active, (address, ty), to, used_bytes)?
                {
                    return Ok(Flow::Next);
                }
                self.load(path, active, address, ty, to, ordering)?;
                if matches!(address.space, None | Some(Space::Shared)) {
                    self.check_written(path, active, ty, to, used_bytes);
                }
                return Ok(if ordering.is_some() {
                    Flow::Poll
                } else {
                    Flow::Next
                });
            }
            Op::Store {
                address,
                ty,
                ref from,
                ordering,
            } => {
                if ordering.is_some() || !self.store_together(path, active, (address, ty), from)? {
                    self.store(path, active, address, ty, from, ordering)?;
                }
            }
            Op::Collective(ref collective) if self.exchange_at_once(path, active, collective) => {}
            Op::Atomic(ref atomic) => {
                self.atomic(path, active, atomic)?;
                return Ok(if atomic.to.is_some() {
                    Flow::Poll
                } else {
                    Flow::Next
                });
            }
            Op::Fence(ordering) => self.fence(active, ordering),
            Op::Sleep => return Ok(Flow::Poll),
            Op::AwaitPrerequisites if self.context.dependency.is_early => {
                self.context.dependency.is_waiting = true;
                return Ok(Flow::Blocked);
            }
            // A short kernel would otherwise be over before its dependents had a time slice.
            Op::AllowDependents if self.context.dependency.has_dependents => {
                self.context.allows_dependents = true;
                return Ok(Flow::Yield);
            }
            Op::AwaitPrerequisites | Op::AllowDependents => {}
            Op::Converge(team) if team != Team::Warpgroup && active == self.warp.team(team) => {
                if let Some(checks) = &mut self.checks {
                    checks.order.share_acquired(self.warp.index(), active);
                }
            }
            Op::Unit(ref unit) => return self.unit(unit, path, active),
            _ => {
                if active != path.lanes {
                    let mut skipping = path.split(path.lanes & !active);
                    skipping.resume();
                    self.warp.insert(skipping);
                }
                self.control(op, path)?;
                return Ok(Flow::Moved);
            }
        }
        Ok(Flow::Next)
    }

    #[inline(never)]
    fn unit(&mut self, unit: &Unit, path: &Path, active: u32) -> Stepped<Flow> {
        match unit.action {
            Action::Multiply(product) => self.multiply(path, product, unit),
            Action::StartProduct(product, factors) => {
                self.start_product(path, product, factors, unit)?
            }
            Action::LoadMatrices { transposes } => self.load_matrices(path, transposes, unit)?,
            Action::StoreMatrices { transposes } => self.store_matrices(path, transposes, unit)?,
            Action::TransposeMatrix => self.transpose_matrix(path, unit),
            Action::Copy { bytes } => self.start_copy(path, active, bytes, unit)?,
            Action::Bulk(bulk) => self.start_bulk(path, active, bulk, unit)?,
            Action::Commit(queue) => self.commit(active, queue),
            Action::Wait {
                queue,
                spared,
                is_for_reads,
            } => self.wait_for_groups(path, active, (queue, spared), is_for_reads)?,
            Action::Mbarrier(action) => return self.mbarrier(path, active, action, unit),
            Action::ProxyFence(spaces) => self.proxy_fence(active, spaces),
            Action::ClusterArrive { releases } => self.arrive_in_cluster(active, releases)?,
            Action::ClusterWait => return Ok(self.wait_in_cluster(path, active)),
            Action::Print => self.print(path, active, unit)?,
            Action::Malloc => self.malloc(path, active, unit.from[0], unit.to[0]),
            Action::Free => self.free(path, active, unit.from[0])?,
            Action::FailAssertion => self.fail_assertion(path, unit)?,
        }
        Ok(Flow::Next)
    }

    /// Carries out an instruction that moves or stops the whole path.
    fn control(&mut self, op: &Op, path: &mut Path) -> Stepped<()> {
        match op {
            Op::Branch { target } => path.pc = *target,
            Op::BranchTable { index, targets } => {
                let value = self.agree(path, *index, u32::MAX.into());
                let invalid = || {
                    FaultKind::InvalidOperand {
                        what: "branch index",
                        value,
                    }
                    .in_lane(path.first_lane())
                };
                path.pc = *targets.get(value as usize).ok_or_else(invalid)?;
            }
            &Op::Alloca { bytes, align, to } => self.alloca(path, bytes, align, to)?,
            &Op::StackRestore(end) => self.restore_stack(path, end)?,
            Op::Call(call) => self.call(path, call)?,
            Op::Return if !path.callers.is_empty() => self.return_to_caller(path),
            op @ (Op::Return | Op::Exit) => {
                if let Some(checks) = &mut self.checks {
                    checks.is_abandoned |= matches!(op, Op::Exit);
                }
                self.warp.exit = path.trace().next().map(|pc| (path.first_lane(), pc));
                self.warp.live &= !std::mem::take(&mut path.lanes);
            }
            &Op::Converge(team) => path.state = State::Converging(team),
            Op::Barrier(barrier) => self.wait_at_barrier(path, barrier)?,
            Op::Collective(collective) => self.wait_at_collective(path, collective)?,
            Op::Trap => return Err(FaultKind::Trap.in_lane(path.first_lane())),
            _ => unreachable!("`step` runs every other instruction"),
        }
        Ok(())
    }

    /// The first lane's value of `source`, under `mask`. Lanes with another value leave the path,
    /// and run the instruction again later.
    pub fn agree(&mut self, path: &mut Path, source: Source, mask: u64) -> u64 {
        let row = self.row(path, source);
        let value = row[path.first_lane()] & mask;
        if let Source::Register(_) = source
            && let others @ 1.. = path.lanes & mask_of(|lane| row[lane] & mask != value)
        {
            self.warp.insert(path.split(others));
        }
        value
    }

    fn wait_at_barrier(&mut self, path: &mut Path, barrier: &Barrier) -> Stepped<()> {
        let id = self.agree(path, barrier.id, u32::MAX.into());
        let threads = barrier
            .threads
            .map(|threads| self.agree(path, threads, u32::MAX.into()));
        let (what, value) = match threads {
            _ if id >= limits::BARRIERS as u64 => ("barrier number", id),
            Some(count) if count == 0 || count % WARP as u64 != 0 => {
                ("thread count for a barrier", count)
            }
            _ => {
                path.state = State::AtBarrier {
                    id: id as u8,
                    warps: threads.map(|count| count as u32 / 32),
                };
                return Ok(());
            }
        };
        Err(FaultKind::InvalidOperand { what, value }.in_lane(path.first_lane()))
    }

    fn special(&self, value: Special, path: &Path, active: u32) -> Row {
        let Context {
            launch,
            kernel,
            sms,
            ..
        } = *self.context;
        let shared = &self.common.shared[self.rank];
        let first = u64::from(self.warp.first_thread);
        let uniform = match value {
            Special::Thread(0) if first + 32 <= launch.block[0].into() => {
                return std::array::from_fn(|lane| first + lane as u64);
            }
            Special::Thread(axis) => {
                let mut at = coordinates(first, launch.block);
                return std::array::from_fn(|_| {
                    let own = at[axis];
                    for (axis, place) in at.iter_mut().enumerate() {
                        *place += 1;
                        if *place < launch.block[axis] {
                            break;
                        }
                        *place = 0;
                    }
                    own.into()
                });
            }
            Special::Lane => return std::array::from_fn(|lane| lane as u64),
            Special::LaneMask(parts) => {
                let mask = |lane: usize| {
                    mask_of(|other| parts >> (other.cmp(&lane) as i8 + 1) & 1 == 1).into()
                };
                return std::array::from_fn(mask);
            }
            Special::BlockSize(axis) => launch.block[axis].into(),
            Special::Block(axis) => self.block[axis].into(),
            Special::GridSize(axis) => launch.grid[axis].into(),
            Special::Warp => first / 32,
            Special::Cluster(axis) => (self.block[axis] / cluster_size(launch)[axis]).into(),
            Special::Clusters(axis) => clusters(launch)[axis].into(),
            Special::BlockInCluster(axis) => (self.block[axis] % cluster_size(launch)[axis]).into(),
            Special::ClusterSize(axis) => cluster_size(launch)[axis].into(),
            Special::RankInCluster => self.rank as u64,
            Special::ClusterBlocks => self.common.shared.len() as u64,
            Special::HasClusters => launch.cluster.is_some().into(),
            Special::Multiprocessor => u64::from(sms.start) + shared.block % sms.len() as u64,
            Special::ActiveMask => active.into(),
            Special::Clock => self.warp.steps,
            Special::Timer { shift } => {
                SystemTime::UNIX_EPOCH
                    .elapsed()
                    .unwrap_or_default()
                    .as_nanos() as u64
                    >> shift
            }
            Special::DynamicSharedBytes => launch.shared_bytes.into(),
            Special::TotalSharedBytes => shared.bytes.len() as u64,
            Special::Frame(offset) => path.frame.local_start as u64 + u64::from(offset),
            Special::Stack => path.frame.local_end as u64,
            // Only a forged function address can reach a variable that the kernel has no room for.
            Special::Shared { variable } => kernel
                .shared_offsets
                .get(&variable)
                .map_or(u32::MAX, |&at| at)
                .into(),
        };
        [uniform; WARP]
    }
}
