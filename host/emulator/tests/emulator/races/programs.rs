//! Programs whose steps run in a set order, and their PTX.
//!
//! A conductor, in a block of its own, hands out the turns. It uses only relaxed atomics and has no
//! fence, so no release reaches an acquire through it.

use std::fmt::Write;
use std::ops::Range;

use warpsmith_emulator::{Config, Fault, FaultKind};

use crate::support::{Rig, ptx, shape};

/// Threads are numbered densely: this many lanes of each warp take part, and so on.
pub const LANES: usize = 3;
pub const WARPS: usize = 3;
pub const BLOCKS: usize = 3;
pub const BLOCK: usize = LANES * WARPS;
pub const THREADS: usize = BLOCK * BLOCKS;
/// In each of global and shared memory.
pub const WORDS: usize = 8;

const GLOBALS: &str = ".global .align 8 .u32 data[8], go, done; .shared .align 8 .u32 tile[8];";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Load,
    Store,
    Atom,
    Red,
    Fence,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Strength {
    pub acquires: bool,
    pub releases: bool,
    pub is_block_scoped: bool,
}

#[derive(Clone, Debug)]
pub struct Action {
    pub thread: usize,
    pub kind: Kind,
    /// `None` for a weak access.
    pub strength: Option<Strength>,
    pub is_shared: bool,
    /// Empty for a fence.
    pub bytes: Range<usize>,
}

#[derive(Clone, Debug)]
pub enum Step {
    Act(Action),
    /// It may leave out one warp, as a warp sync may one lane.
    Barrier {
        block: usize,
        without: Option<usize>,
    },
    WarpSync {
        warp: usize,
        without: Option<usize>,
    },
}

impl Step {
    pub fn has(&self, thread: usize) -> bool {
        match *self {
            Self::Act(ref action) => action.thread == thread,
            Self::Barrier { block, without } => {
                thread / BLOCK == block && Some(thread / LANES % WARPS) != without
            }
            Self::WarpSync { warp, without } => {
                thread / LANES == warp && Some(thread % LANES) != without
            }
        }
    }

    fn instruction(&self) -> String {
        match *self {
            Self::Act(ref action) => action.instruction(),
            Self::Barrier { without, .. } => match without {
                None => "barrier.sync 0".into(),
                Some(warp) => format!("barrier.sync {}, {}", warp + 1, 32 * (WARPS - 1)),
            },
            Self::WarpSync { without, .. } => {
                format!("bar.warp.sync {}", !without.map_or(0u32, |lane| 1 << lane))
            }
        }
    }
}

impl Action {
    fn instruction(&self) -> String {
        let strength = self.strength.map_or(String::new(), |strength| {
            let semantics = match (strength.acquires, strength.releases) {
                (false, false) => "relaxed",
                (true, false) => "acquire",
                (false, true) => "release",
                (true, true) => "acq_rel",
            };
            let scope = ["gpu", "cta"][usize::from(strength.is_block_scoped)];
            format!(".{semantics}.{scope}")
        });
        let (space, array) = [("global", "data"), ("shared", "tile")][usize::from(self.is_shared)];
        let (at, bits) = (
            format!("[{array}+{}]", self.bytes.start),
            8 * self.bytes.len(),
        );
        match self.kind {
            Kind::Load => format!("ld{strength}.{space}.u{bits} %d0, {at}"),
            Kind::Store => format!("st{strength}.{space}.u{bits} {at}, 1"),
            Kind::Atom => format!("atom{strength}.{space}.add.u32 %r4, {at}, 1"),
            Kind::Red => format!("red{strength}.{space}.add.u32 {at}, 1"),
            Kind::Fence => format!("fence{strength}"),
        }
    }
}

/// The kernel's body, with each step on a line of its own.
pub fn body(steps: &[Step]) -> String {
    let turns = steps.iter().filter(|step| matches!(step, Step::Act(_)));
    let mut body = format!(
        "setp.lt.u32 %p0, %t, {conductor}; @%p0 bra PLAY; setp.ne.u32 %p0, %t, {conductor}; @%p0 ret;
        CONDUCT: ld.relaxed.gpu.u32 %r1, [done]; st.relaxed.gpu.u32 [go], %r1;
        setp.lt.u32 %p0, %r1, {turns}; @%p0 bra CONDUCT; ret;
        PLAY: mov.u32 %r1, %tid.x; setp.lt.u32 %p0, %r1, {WORDS};
        mov.u32 %r2, tile; mad.lo.u32 %r2, %r1, 4, %r2; @%p0 st.shared.u32 [%r2], 0; barrier.sync 0;
        and.b32 %r1, %t, 31; setp.ge.u32 %p0, %r1, {LANES}; @%p0 ret;
        shr.u32 %r2, %t, 5; mad.lo.u32 %r2, %r2, {LANES}, %r1; shl.b32 %r5, 1, %r2;\n",
        conductor = 32 * WARPS * BLOCKS,
        turns = turns.count(),
    );
    let mut turn = 0;
    for (index, step) in steps.iter().enumerate() {
        let threads = (0..THREADS).filter(|&thread| step.has(thread));
        let mask: u32 = threads.map(|thread| 1 << thread).sum();
        let mut code = format!("{};", step.instruction());
        if let Step::Act(_) = step {
            code = format!(
                "WAIT{index}: ld.relaxed.gpu.u32 %r1, [go]; setp.ne.u32 %p0, %r1, {turn}; \
                @%p0 bra WAIT{index}; {code} st.relaxed.gpu.u32 [done], {};",
                turn + 1
            );
            turn += 1;
        }
        let skip =
            format!("and.b32 %r1, %r5, {mask}; setp.eq.u32 %p0, %r1, 0; @%p0 bra END{index}");
        writeln!(body, "{skip}; {code} END{index}:").unwrap();
    }
    body + "ret;"
}

/// The steps of the two accesses that are reported, the later one first.
pub fn run(steps: &[Step], config: Config) -> Result<Option<[usize; 2]>, Fault> {
    let body = body(steps);
    let rig = Rig::with(config.step_limit(1 << 20));
    let launch = shape(BLOCKS as u32 + 1, 32 * WARPS as u32);
    let Err(fault) = rig.run(GLOBALS, &body, launch) else {
        return Ok(None);
    };
    let text = ptx(GLOBALS, &body);
    let lines_before = text.lines().take_while(|line| !line.contains("END0:"));
    let first_line = lines_before.count() + 1;
    match (&fault.kind, &fault.site, &fault.other) {
        (FaultKind::DataRace(_), Some(site), Some(other)) => Ok(Some(
            [site, other].map(|site| site.ptx_line as usize - first_line),
        )),
        _ => Err(fault),
    }
}
