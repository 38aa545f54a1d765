//! Counts what each instruction does, just before it runs.

mod merging;
mod order;
mod partings;

use rustc_hash::FxHashMap;

use self::merging::Merged;
pub use self::merging::Run;
pub use self::partings::Partings;
use super::path::Path;
use super::step::Machine;
use super::transfer::{Location, Piece};
use crate::Space;
use crate::alu::{Row, WARP, lanes, mask_of};
use crate::profile::requests::Request;
use crate::profile::{Counts, Sample};
use crate::program::{Address, Op, Program};
use crate::unit::{Action, Unit};

/// The rows of one matrix of `ldmatrix`, and the bytes of each.
const MATRIX_ROWS: usize = 8;
const MATRIX_ROW_BYTES: u64 = 16;

/// One launch's counts so far.
#[derive(Default)]
pub struct Profiler {
    counts: FxHashMap<Key, Counts>,
    /// Of each shared load and store that has run.
    merged: FxHashMap<Key, Merged>,
}

/// An instruction, and the one whose line it takes: itself, or the call into a library with no lines.
type Key = [u32; 2];

fn key(program: &Program, path: &Path) -> Key {
    let calls = path.callers.iter().rev().map(|&(call, _)| call);
    let placed = ([path.pc].into_iter().chain(calls))
        .find(|&pc| program.origins[pc as usize].location.is_some());
    [path.pc, placed.unwrap_or(path.pc)]
}

impl Profiler {
    /// Takes in the counts of other blocks.
    pub fn add(&mut self, other: Self) {
        for (key, counts) in other.counts {
            *self.counts.entry(key).or_default() += counts;
        }
        for (key, merged) in other.merged {
            (self.merged.entry(key))
                .and_modify(|own| own.add(&merged))
                .or_insert(merged);
        }
    }

    pub fn bytes(&self) -> usize {
        self.counts.capacity() * size_of::<Counts>()
    }

    /// In the order of the code.
    pub fn samples(&self, program: &Program) -> Vec<Sample> {
        let mut all = Vec::from_iter(&self.counts);
        all.sort_unstable_by_key(|(key, _)| **key);
        let sample = |(key @ &[pc, placed], &(mut counts)): (&Key, &Counts)| {
            if let Some(merged) = self.merged.get(key) {
                merged.apply(&mut counts);
            }
            Sample {
                source: program.source_lines(placed).collect(),
                ptx_line: program.origins[pc as usize].ptx_line,
                counts,
            }
        };
        let has_counts = |(_, counts): &(_, &Counts)| **counts != Counts::default();
        all.into_iter().filter(has_counts).map(sample).collect()
    }
}

impl Machine<'_, '_, '_> {
    fn record(&mut self, path: &Path, change: impl FnOnce(&mut Counts)) {
        if let Some(profiler) = &mut self.context.profiler {
            change(
                profiler
                    .counts
                    .entry(key(self.context.program, path))
                    .or_default(),
            );
        }
    }

    /// Counts the instruction that `path` is about to run.
    pub(super) fn count(&mut self, path: &Path) {
        let (program, pc) = (self.context.program, path.pc as usize);
        let (instruction, origin) = (&program.code[pc], program.origins[pc]);
        let (active, mut counts) = (self.active(instruction, path), Counts::default());
        if origin.is_first {
            counts.instructions = 1;
            counts.active_lanes = path.lanes.count_ones().into();
            counts.flops = u64::from(origin.flops) * u64::from(active.count_ones());
        }
        if active != 0 && !origin.is_parameter {
            self.count_work(&instruction.op, path, active, &mut counts);
        }
        self.record(path, |sum| *sum += counts);
        self.follow_run(&instruction.op, path, active);
        self.follow_partings(&instruction.op, path, origin.is_first);
        self.note_parting(&instruction.op, path, active);
    }

    /// Takes back the count of an instruction that must wait, since it will be tried again.
    #[cold]
    pub(super) fn uncount(&mut self, path: &Path) {
        if self.context.program.origins[path.pc as usize].is_first {
            self.record(path, |counts| {
                counts.instructions -= 1;
                counts.active_lanes -= u64::from(path.lanes.count_ones());
            });
        }
    }

    /// Counts one lane's bulk copy, whose pieces only its tensor map can give.
    pub(super) fn count_bulk(&mut self, path: &Path, pieces: &[Piece]) {
        let is_global = |piece: &&Piece| {
            matches!(piece.from, Location::Global(_)) || matches!(piece.to, Location::Global(_))
        };
        let bytes = pieces
            .iter()
            .filter(is_global)
            .map(|piece| u64::from(piece.read));
        self.record(path, |counts| counts.bulk_bytes += bytes.sum::<u64>());
    }

    fn count_work(&self, op: &Op, path: &Path, active: u32, counts: &mut Counts) {
        match op {
            Op::Load {
                address, ty, to, ..
            } => {
                let width = (ty.bytes() * to.len()) as u64;
                self.requests(
                    path,
                    active,
                    *address,
                    width,
                    |space, request| match space {
                        Space::Global => counts.global_loads = request.global(),
                        Space::Shared => counts.shared_loads = request.shared_load(),
                        _ => counts.local = request.local(),
                    },
                );
            }
            Op::Store {
                address, ty, from, ..
            } => {
                let width = (ty.bytes() * from.len()) as u64;
                self.requests(
                    path,
                    active,
                    *address,
                    width,
                    |space, request| match space {
                        Space::Global => counts.global_stores = request.global(),
                        Space::Shared => counts.shared_stores = request.shared(),
                        _ => counts.local = request.local(),
                    },
                );
            }
            Op::Atomic(atomic) => {
                let width = atomic.mode.ty.bytes() as u64;
                let proof = self.context.program.origins[path.pc as usize].proof;
                self.requests(
                    path,
                    active,
                    atomic.address,
                    width,
                    |space, request| match space {
                        Space::Shared => {
                            counts.shared_atomics =
                                request.atomic(proof.is_once_a_warp, proof.is_count)
                        }
                        _ => {
                            counts.global_atomics = request.atomic(proof.is_once_a_warp, false);
                            counts.global_updates = request.global();
                        }
                    },
                );
            }
            Op::Unit(unit) => self.count_unit(unit, path, active, counts),
            _ => {}
        }
    }

    fn count_unit(&self, unit: &Unit, path: &Path, active: u32, counts: &mut Counts) {
        let matrices = |count: usize, traffic: &mut _| {
            let (rows, at) = (
                mask_of(|lane| lane < count * MATRIX_ROWS),
                unit.addresses[0],
            );
            self.requests(path, rows, at, MATRIX_ROW_BYTES, |_, request| {
                *traffic = request.shared()
            });
        };
        match unit.action {
            Action::LoadMatrices { .. } => matrices(unit.to.len(), &mut counts.shared_loads),
            Action::StoreMatrices { .. } => matrices(unit.from.len(), &mut counts.shared_stores),
            Action::Copy { bytes } => {
                let sizes = self.row(path, unit.from[0]);
                let reading = active & mask_of(|lane| sizes[lane] as u32 != 0);
                self.requests(
                    path,
                    reading,
                    unit.addresses[1],
                    bytes.into(),
                    |_, request| {
                        counts.global_loads = request.global();
                    },
                );
            }
            // Of a `wgmma`, `m` is this warp's rows.
            Action::Multiply(product) | Action::StartProduct(product, _) => {
                counts.tensor_operations = 2 * (product.m * product.n * product.k) as u64;
            }
            _ => {}
        }
    }

    /// Gives `each` a request for every space that the lanes reach, of global, shared and local memory.
    fn requests(
        &self,
        path: &Path,
        active: u32,
        at: Address,
        width: u64,
        mut each: impl FnMut(Space, Request<'_>),
    ) {
        let (mut addresses, mut spaces) = (Row::default(), [Space::Param; WARP]);
        for lane in lanes(active) {
            (spaces[lane], addresses[lane]) = self.resolve(path, lane, at);
        }
        for space in [Space::Global, Space::Shared, Space::Local] {
            if let lanes @ 1.. = mask_of(|lane| spaces[lane] == space) {
                let addresses = &addresses;
                each(
                    space,
                    Request {
                        addresses,
                        lanes,
                        width,
                    },
                );
            }
        }
    }
}
