//! Follows undefined values through a warp's registers: shared memory that nothing wrote, and
//! shuffles from a lane that takes no part.
//!
//! Correct code reads both and then discards them. So they are a mistake only once they are stored,
//! or decide an address, a branch or a vote.

use warpsmith_ptx::Type;

use super::SharedChecks;
use super::trace::TraceId;
use crate::alu::{Inputs, Mode, Operation, Row, WARP, lanes, mask_of};
use crate::machine::access::read_word;
use crate::machine::path::{Frame, Path};
use crate::machine::shared::owner;
use crate::machine::step::Machine;
use crate::memory::resolve;
use crate::program::{Atomic, BarrierAction, Instruction, Op, Register, Source};
use crate::unit::Action;
use crate::values::Values;
use crate::{Access, AccessKind, FaultKind, Space};

/// Stand-ins for undefined bits: small and large, as integers and as floats of each width.
const PROBES: [u64; 4] = [0, u64::MAX, 0x7b7b_7b7b_7b7b_7b7b, 0xfbfb_fbfb_fbfb_fbfb];

/// A lane's undefined bits, and where they came from.
#[derive(Clone, Copy)]
pub struct Taint {
    bits: u64,
    thread: u32,
    trace: TraceId,
    cause: Cause,
}

impl Taint {
    /// That of the element at one place in a register, moved to another place.
    pub fn moved(self, bits: usize, from: usize, to: usize) -> Option<Self> {
        let bits = (self.bits >> (from * bits) & u64::MAX >> (64 - bits)) << (to * bits);
        (bits != 0).then_some(Self { bits, ..self })
    }

    pub fn whole(self) -> Self {
        Self {
            bits: u64::MAX,
            ..self
        }
    }

    pub fn merge(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        let bits = [a, b]
            .into_iter()
            .flatten()
            .fold(0, |all, taint| all | taint.bits);
        a.or(b).map(|taint| Self { bits, ..taint })
    }
}

#[derive(Clone, Copy)]
enum Cause {
    Unwritten {
        kind: AccessKind,
        address: u32,
        width: u8,
    },
    AbsentLane {
        lane: u8,
        mask: u32,
    },
}

pub type Taints = [Option<Taint>; WARP];

/// The registers of a warp that hold undefined bits.
#[derive(Default)]
pub struct Undefined {
    /// For each register, the lanes that do, and their taints.
    rows: Vec<(u32, Option<Box<Taints>>)>,
}

impl Undefined {
    /// False for nearly every warp, which then pays nothing.
    #[inline]
    pub fn is_in_use(&self) -> bool {
        !self.rows.is_empty()
    }

    fn row(&self, frame: Frame, source: Source) -> Option<&(u32, Option<Box<Taints>>)> {
        let Source::Register(register) = source else {
            return None;
        };
        self.rows.get(frame.first_register + register as usize)
    }

    fn lanes(&self, frame: Frame, source: Source) -> u32 {
        self.row(frame, source).map_or(0, |row| row.0)
    }

    pub fn get(&self, frame: Frame, source: Source, lane: usize) -> Option<Taint> {
        let (mask, taints) = self.row(frame, source)?;
        taints.as_ref()?[lane].filter(|_| mask >> lane & 1 == 1)
    }

    fn clear(&mut self, frame: Frame, register: Register, mask: u32) {
        if let Some(row) = self.rows.get_mut(frame.first_register + register as usize) {
            row.0 &= !mask;
        }
    }

    pub fn set(&mut self, frame: Frame, register: Register, lane: usize, taint: Option<Taint>) {
        let Some(taint) = taint.filter(|taint| taint.bits != 0) else {
            return self.clear(frame, register, 1 << lane);
        };
        let index = frame.first_register + register as usize;
        if self.rows.len() <= index {
            self.rows.resize_with(index + 1, Default::default);
        }
        let (mask, taints) = &mut self.rows[index];
        *mask |= 1 << lane;
        taints.get_or_insert_default()[lane] = Some(taint);
    }
}

impl Machine<'_, '_, '_> {
    /// The taint of a value that a lane makes undefined at the path's instruction.
    fn taint(&mut self, path: &Path, lane: usize, bits: u64, cause: Cause) -> Taint {
        Taint {
            bits,
            thread: self.warp.thread(lane),
            trace: self.context.checks.traces.id(path),
            cause,
        }
    }

    /// The taint of a shuffle in which `lane` reads `source`, which takes no part.
    pub(in crate::machine) fn absent(
        &mut self,
        path: &Path,
        lane: usize,
        source: usize,
        mask: u32,
    ) -> Taint {
        let cause = Cause::AbsentLane {
            lane: source as u8,
            mask,
        };
        self.taint(path, lane, u32::MAX.into(), cause)
    }

    /// The taint of a read of so many bytes at this offset, which nothing wrote.
    pub(in crate::machine) fn unwritten(
        &mut self,
        path: &Path,
        lane: usize,
        bits: u64,
        (address, width): (u32, u8),
    ) -> Taint {
        self.taint(
            path,
            lane,
            bits,
            Cause::Unwritten {
                kind: AccessKind::Read,
                address,
                width,
            },
        )
    }

    /// A copy defines the shared memory that it writes, and uses what it reads.
    pub(super) fn follow_copied(
        &mut self,
        path: &Path,
        lane: usize,
        (rank, offset): (usize, u32),
        width: u8,
        writes: bool,
    ) {
        let Some(shared) = &mut self.common.shared[rank].checks else {
            return;
        };
        let bytes = &mut shared.unwritten[offset as usize..][..width.into()];
        if writes {
            bytes.fill(0);
        } else if bytes.iter().all(|&byte| byte != 0) {
            // Bytes that are only partly written may be the padding of a row or of a struct.
            let taint = self.unwritten(path, lane, u64::MAX, (offset, width));
            self.suspect(path, lane, taint);
        }
    }

    /// The history of the shared memory that a lane has just accessed, and the offset in it.
    fn last_shared(&mut self, lane: usize) -> Option<(&mut SharedChecks, u64)> {
        let (Space::Shared, address) = resolve(self.context.addresses[lane]) else {
            return None;
        };
        let (rank, offset) = owner(address, self.rank, self.common.shared.len());
        Some((self.common.shared[rank].checks.as_mut()?, offset))
    }

    /// Taints what the `active` lanes have just read from shared memory, if nothing wrote it.
    pub(in crate::machine) fn check_written(
        &mut self,
        path: &Path,
        active: u32,
        ty: Type,
        to: &[Register],
        used_bytes: u32,
    ) {
        let (element, count) = (ty.bytes(), to.len());
        for lane in lanes(active) {
            let Some((shared, address)) = self.last_shared(lane) else {
                continue;
            };
            let bytes = &shared.unwritten[address as usize..][..element * count];
            if bytes.iter().fold(0, |any, byte| any | byte) == 0 {
                continue;
            }
            let is_used = |at| used_bytes >> (at % u32::BITS) & 1 == 1;
            let bytes: Vec<_> = (bytes.iter().zip(0..))
                .map(|(&byte, at)| if is_used(at) { byte } else { 0 })
                .collect();
            let words: Vec<_> = bytes.chunks(element).map(read_word).collect();
            for (index, (bits, &to)) in words.into_iter().zip(to).enumerate() {
                let bytes = (address as u32 + (index * element) as u32, element as u8);
                let taint = self.unwritten(path, lane, ty.extend(bits), bytes);
                self.warp.undefined.set(path.frame, to, lane, Some(taint));
            }
        }
    }

    /// An atomic update of shared memory that nothing wrote is a use, unless it replaces the value.
    pub(in crate::machine) fn check_updated(&mut self, path: &Path, active: u32, atomic: &Atomic) {
        let width = atomic.mode.ty.bytes();
        for lane in lanes(active) {
            let Some((shared, address)) = self.last_shared(lane) else {
                continue;
            };
            let bytes = &mut shared.unwritten[address as usize..][..width];
            let bits = read_word(bytes);
            if bits == 0 {
                continue;
            }
            bytes.fill(0);
            let cause = Cause::Unwritten {
                kind: AccessKind::Atomic,
                address: address as u32,
                width: width as u8,
            };
            let taint = self.taint(path, lane, bits, cause);
            match atomic.to {
                Some(to) if atomic.is_exchange => {
                    self.warp.undefined.set(path.frame, to, lane, Some(taint))
                }
                _ => self.suspect(path, lane, taint),
            }
        }
    }

    /// Notes that `lane` uses an undefined value.
    fn suspect(&mut self, path: &Path, lane: usize, taint: Taint) {
        let Some(block) = self.checks.as_deref_mut() else {
            return;
        };
        if block.suspicion.is_some() || block.is_abandoned {
            return;
        }
        let at = self
            .context
            .checks
            .traces
            .witness(taint.thread, taint.trace);
        let user = self.warp.witness(path, lane);
        let kind = match taint.cause {
            Cause::Unwritten {
                kind,
                address,
                width,
            } => FaultKind::Uninitialized(Access {
                kind,
                space: Space::Shared,
                address: address.into(),
                width: width.into(),
            }),
            Cause::AbsentLane { lane, mask } => FaultKind::AbsentLane {
                lane: lane.into(),
                mask,
            },
        };
        let other = (user.trace != at.trace).then_some(user);
        block.suspicion = Some(kind.at(at, other));
    }

    /// The instruction depends on these `bits` of `source`.
    fn demand(&mut self, path: &Path, active: u32, source: Source, bits: u64) {
        for lane in lanes(active & self.warp.undefined.lanes(path.frame, source)) {
            let taint = self.warp.undefined.get(path.frame, source, lane);
            if let Some(taint) = taint.filter(|taint| taint.bits & bits != 0) {
                return self.suspect(path, lane, taint);
            }
        }
    }

    /// Checks what an instruction is about to use, and works out which of its results are undefined.
    #[inline(never)]
    pub(in crate::machine) fn follow_undefined(
        &mut self,
        instruction: &Instruction,
        path: &Path,
        active: u32,
    ) {
        const WORD: u64 = u32::MAX as u64;
        let frame = path.frame;
        if let Op::Compute {
            operation,
            mode,
            to,
            from,
        } = instruction.op
        {
            self.follow_computation(path, active, (operation, mode), to, from);
            if let Some((guard, _)) = instruction.guard {
                for lane in lanes(path.lanes & self.warp.undefined.lanes(frame, guard)) {
                    if let Some(taint) = self.warp.undefined.get(frame, guard, lane) {
                        self.warp
                            .undefined
                            .set(frame, to, lane, Some(taint.whole()));
                    }
                }
            }
            return;
        }
        if let Some((guard, _)) = instruction.guard {
            self.demand(path, path.lanes, guard, 1);
        }
        let mut demand = |source, bits| self.demand(path, active, source, bits);
        match &instruction.op {
            Op::Store {
                address, ty, from, ..
            } => {
                demand(address.base, WORD);
                from.iter().for_each(|&source| demand(source, ty.mask()));
            }
            Op::Atomic(atomic) => {
                demand(atomic.address.base, WORD);
                (atomic.operands.iter()).for_each(|&source| demand(source, atomic.mode.ty.mask()));
            }
            Op::Barrier(barrier)
                if let BarrierAction::Reduce { predicate, .. } = barrier.action =>
            {
                demand(predicate, 1)
            }
            Op::Collective(collective) => {
                let [a, b, c] = collective.from;
                [collective.members, b, c]
                    .into_iter()
                    .for_each(|source| demand(source, WORD));
                if !collective.kind.is_shuffle() {
                    demand(a, collective.ty.mask());
                }
                // Its results are set when it completes.
                return;
            }
            // These pass on what is undefined themselves.
            Op::Unit(unit)
                if matches!(
                    unit.action,
                    Action::Multiply(_) | Action::StartProduct(..) | Action::TransposeMatrix
                ) =>
            {
                return;
            }
            op @ (Op::Load { .. } | Op::BranchTable { .. } | Op::Unit(_) | Op::Call(_)) => op
                .sources()
                .into_iter()
                .for_each(|source| demand(source, WORD)),
            _ => {}
        }
        if let Op::Call(_) = instruction.op {
            let callee =
                frame.first_register + self.context.program.routines[frame.routine].registers;
            (self.warp.undefined.rows.iter_mut().skip(callee)).for_each(|row| row.0 &= !active);
        }
        for to in instruction.op.results() {
            self.warp.undefined.clear(frame, to, active);
        }
    }

    /// A bit of the result is undefined if other values of the undefined inputs change it. That
    /// needs no rule for each instruction, and is exact for selections, masks and shifts.
    fn follow_computation(
        &mut self,
        path: &Path,
        active: u32,
        (operation, mode): (Operation, Mode),
        to: Register,
        from: [Source; 4],
    ) {
        let (frame, undefined) = (path.frame, &self.warp.undefined);
        let masks = from.map(|source| active & undefined.lanes(frame, source));
        let tainted = masks.iter().fold(0, |all, mask| all | mask);
        if tainted == 0 {
            return self.warp.undefined.clear(frame, to, active);
        }
        let rows = from.map(|source| self.row(path, source));
        let compute = |rows: [&Row; 4]| {
            let mut result = [0; WARP];
            operation(
                &Inputs {
                    mode: &mode,
                    rows,
                    active: tainted,
                },
                &mut result,
            );
            result
        };
        let (actual, mut taints) = (compute(rows), Taints::default());
        let constants = PROBES.map(|probe| [probe; WARP]);
        for input in (0..4).filter(|&input| masks[input] != 0) {
            let taint = |lane| undefined.get(frame, from[input], lane);
            let bits: Row = std::array::from_fn(|lane| taint(lane).map_or(0, |taint| taint.bits));
            // A test for equality changes only with the value that it looks for.
            for probe in constants.iter().chain(rows) {
                let changed = std::array::from_fn(|lane| {
                    rows[input][lane] & !bits[lane] | probe[lane] & bits[lane]
                });
                let mut rows = rows;
                rows[input] = &changed;
                let result = compute(rows);
                for lane in lanes(masks[input] & mask_of(|lane| result[lane] != actual[lane])) {
                    if let Some(cause) = taint(lane) {
                        taints[lane].get_or_insert(Taint { bits: 0, ..cause }).bits |=
                            result[lane] ^ actual[lane];
                    }
                }
            }
        }
        lanes(active).for_each(|lane| self.warp.undefined.set(frame, to, lane, taints[lane]));
    }
}
