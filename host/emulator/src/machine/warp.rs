//! One warp's state: its paths, registers and stacks.

use super::check::Undefined;
use super::cluster::Attendance;
use super::groups::WarpGroups;
use super::path::{Frame, Path, State};
use super::profiler::{Partings, Run};
use super::stall::Stall;
use super::wgmma::Products;
use super::{LaneFault, ThreadFault, Witness};
use crate::alu::{Aligned, Row, WARP, blend, lanes};
use crate::memory::{POISON, POISON_WORD};
use crate::program::{Program, Register, Source};

pub struct Warp {
    /// Lane 0's index in the block, flattened.
    pub first_thread: u32,
    /// The lanes that have not exited.
    pub live: u32,
    pub paths: Vec<Path>,
    pub storage: Storage,
    pub undefined: Undefined,
    pub steps: u64,
    /// Whether the last time slice ended with several paths able to run.
    pub is_contended: bool,
    /// Only a profile keeps these two.
    pub partings: Option<Box<Partings>>,
    pub run: Run,
    pub stall: Option<Stall>,
    /// The last lane to exit, and the instruction of the kernel that it was at.
    pub exit: Option<(usize, u32)>,
    pub groups: WarpGroups,
    pub products: Products,
    pub attendance: Attendance,
}

/// A warp's registers and local memory. The next warp takes over their room.
#[derive(Default)]
pub struct Storage {
    pub registers: Vec<Aligned>,
    pub stacks: Box<[Vec<u8>; WARP]>,
}

impl Storage {
    /// Makes room for `frame` in each lane of `mask`.
    pub fn reserve(&mut self, program: &Program, frame: Frame, mask: u32) {
        let rows = frame.first_register + program.routines[frame.routine].registers;
        if self.registers.len() < rows {
            self.registers.resize(rows, Aligned([POISON_WORD; WARP]));
        }
        for lane in lanes(if frame.local_end == 0 { 0 } else { mask }) {
            let stack = &mut self.stacks[lane];
            stack.resize(stack.len().max(frame.local_end), POISON);
        }
    }

    #[inline(always)]
    pub fn row<'a>(&'a self, program: &'a Program, frame: Frame, source: Source) -> &'a Row {
        match source {
            Source::Register(register) => {
                &self.registers[frame.first_register + register as usize].0
            }
            Source::Constant(index) => &program.constants[index as usize].0,
        }
    }

    #[inline(always)]
    pub fn register(&mut self, frame: Frame, register: Register) -> &mut Row {
        &mut self.registers[frame.first_register + register as usize].0
    }

    /// Copies the lanes in `mask` from `values`.
    #[inline(always)]
    pub fn set(&mut self, frame: Frame, register: Register, mask: u32, values: &Row) {
        blend(self.register(frame, register), mask, values);
    }
}

impl Warp {
    pub fn new(
        program: &Program,
        routine: usize,
        first_thread: u32,
        live: u32,
        mut storage: Storage,
    ) -> Self {
        let kernel = &program.routines[routine];
        let frame = Frame {
            routine,
            first_register: 0,
            local_start: 0,
            local_end: kernel.frame_bytes,
        };
        // Which warp had the room before depends on the number of threads, so nothing of that may show.
        storage.registers.clear();
        storage.stacks.iter_mut().for_each(Vec::clear);
        storage.reserve(program, frame, live);
        let path = Path {
            lanes: live,
            pc: kernel.entry,
            state: State::Ready,
            frame,
            callers: Vec::new(),
        };
        Self {
            first_thread,
            live,
            paths: vec![path],
            storage,
            undefined: Undefined::default(),
            steps: 0,
            is_contended: false,
            partings: None,
            run: Run::default(),
            stall: None,
            exit: None,
            groups: WarpGroups::default(),
            products: Products::default(),
            attendance: Attendance::default(),
        }
    }

    pub fn index(&self) -> usize {
        self.first_thread as usize / WARP
    }

    /// A lane's index in the block, flattened.
    #[inline]
    pub fn thread(&self, lane: usize) -> u32 {
        self.first_thread + lane as u32
    }

    pub fn ready(&self) -> impl Iterator<Item = (usize, &Path)> {
        self.paths
            .iter()
            .enumerate()
            .filter(|(_, path)| path.state == State::Ready)
    }

    pub fn can_run(&self) -> bool {
        self.ready().next().is_some()
    }

    /// Takes out the path to run next: that of a `favoured` lane, or else the one furthest behind.
    pub fn pick(&mut self, favoured: u32) -> Option<Path> {
        match &self.paths[..] {
            [only] if only.state == State::Ready => self.paths.pop(),
            _ => self.pick_by(favoured, |pc| pc),
        }
    }

    /// The same, where `rank` says how far on an instruction is.
    pub fn pick_by(&mut self, favoured: u32, rank: impl Fn(u32) -> u32) -> Option<Path> {
        let is_other = |path: &Path| path.lanes & favoured == 0;
        let (index, _) = self.ready().min_by(|(_, a), (_, b)| {
            is_other(a).cmp(&is_other(b)).then_with(|| {
                match a.callers.is_empty() && b.callers.is_empty() {
                    true => rank(a.pc).cmp(&rank(b.pc)),
                    false => a.trace().map(&rank).cmp(b.trace().map(&rank)),
                }
            })
        })?;
        Some(self.paths.swap_remove(index))
    }

    /// Puts a path back, joining it to one that is in the same place.
    pub fn insert(&mut self, path: Path) {
        match self.paths.iter_mut().find(|other| other.can_join(&path)) {
            Some(other) => other.lanes |= path.lanes,
            None if path.lanes != 0 => self.paths.push(path),
            None => {}
        }
    }

    pub(super) fn witness(&self, path: &Path, lane: usize) -> Witness {
        Witness {
            block: None,
            thread: self.thread(lane),
            trace: path.trace().collect(),
        }
    }

    pub(super) fn first_witness(&self, path: &Path) -> Witness {
        self.witness(path, path.first_lane())
    }

    pub(super) fn exit_witness(&self) -> Option<Witness> {
        let (lane, pc) = self.exit?;
        Some(Witness {
            block: None,
            thread: self.thread(lane),
            trace: vec![pc],
        })
    }

    pub(super) fn locate(&self, path: &Path, fault: LaneFault) -> Box<ThreadFault> {
        let culprit = (fault.culprit).unwrap_or_else(|| self.witness(path, fault.lane));
        fault.kind.at(culprit, fault.other)
    }
}
