//! Cache hints for a launch that reads and writes far more than L2 holds, block after block.
//!
//! Hopper's memory is up to 4% quicker at that if the input is marked `evict_last`. A block that holds
//! its elements while it reduces them also gains if an earlier block has fetched them.
//!
//! Marked lines would crowd out the next kernels' data, and only newer marks evict them. So the input's
//! *tail* gets no marks, and its blocks take them off the stretch before it.

use warpsmith_abi::{LONG_INPUT, Plan, Work, reflect};

use crate::thread;

/// The architecture on which these were measured. Older ones have no such hints, or too small a cache.
const HOPPER: u32 = 90;
const LINE: usize = 128;
/// In bytes, and about as much as can be marked at once.
const TAIL: usize = 16 << 20;
/// How far ahead of its use a row is fetched.
const ROWS_AHEAD: usize = 2 << 20;
/// The same for a scan, whose blocks also wait for each other.
const SCAN_AHEAD: usize = 4 << 20;
/// For that reason a scan gains sooner, too. Marks do nothing for it.
const LONG_SCAN: usize = 64 << 20;

macro_rules! policy {
    ($priority:literal) => {
        // SAFETY: it only makes a value.
        unsafe {
            asm_or!(
                0,
                concat!(
                    "createpolicy.fractional.L2::evict_",
                    $priority,
                    ".b64 {}, 1.0;"
                ),
                out(reg64),
                options(pure, nomem, nostack)
            )
        }
    };
}

macro_rules! hint {
    ($instruction:literal, $line:ident) => {
        cfg_select! {
            // SAFETY: the line is aligned and starts inside a buffer, and a hint changes no value.
            target_os = "cuda" => unsafe {
                core::arch::asm!(
                    concat!("{{ .reg .b64 line; cvta.to.global.u64 line, {}; ", $instruction, " }}"),
                    in(reg64) $line, options(nostack),
                )
            },
            _ => _ = $line,
        }
    };
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Hint {
    Fetch,
    FetchAndMark,
    Unmark,
}

/// What a load tells the cache: the operand of `L2::cache_hint`.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_os = "cuda"), allow(dead_code))]
pub struct Policy(u64);

/// A launch whose blocks each take the next `per_block` of `len` elements.
#[derive(Clone, Copy)]
pub struct Sweep {
    plan: Plan,
    len: usize,
    per_block: usize,
}

impl Sweep {
    /// None unless the kernel gains by it.
    #[inline(always)]
    pub fn new(plan: Plan, len: usize, per_block: usize) -> Option<Self> {
        let gains = match plan.work {
            Work::Elements => plan.written > 0,
            // Fetching ahead slows a kernel that mostly reads.
            Work::Rows | Work::Scan => plan.written >= plan.read,
            _ => false,
        };
        (gains && plan.read > 0 && reflect::architecture() >= HOPPER).then_some(Self {
            plan,
            len,
            per_block,
        })
    }

    /// How many elements of each input make about this many bytes in all. They fill whole lines.
    #[inline(always)]
    fn elements(self, bytes: usize) -> usize {
        bytes.checked_div(self.plan.read).unwrap_or(0) & !(LINE - 1)
    }

    #[inline(always)]
    fn is_in_tail(self, element: usize) -> bool {
        element + self.elements(TAIL) >= self.len
    }

    /// For the loads of a kernel that does not fetch ahead.
    #[inline(always)]
    pub fn policy(self) -> Option<Policy> {
        let is_in_tail = self.is_in_tail(thread::block_idx_x() as usize * self.per_block);
        let [marking, normal]: [u64; 2] = [policy!("last"), policy!("normal")];
        let policy = Policy(if is_in_tail { normal } else { marking });
        matches!(self.plan.work, Work::Elements).then_some(policy)
    }

    /// Gives this thread's hints for the input at `address`, whose elements have this size.
    #[inline(always)]
    pub fn begin(self, address: usize, size: usize) {
        let thread = [thread::block_idx_x(), thread::block_rank()].map(|number| number as usize);
        self.hints(
            address,
            size,
            thread,
            #[inline(always)]
            |hint, line| match hint {
                Hint::Fetch => hint!("prefetch.global.L2 [line];", line),
                Hint::FetchAndMark => hint!("prefetch.global.L2::evict_last [line];", line),
                Hint::Unmark => hint!("applypriority.global.L2::evict_normal [line], 128;", line),
            },
        );
    }

    /// A thread holds at most a line of each input, so it sees to one.
    #[inline(always)]
    fn hints(
        self,
        address: usize,
        size: usize,
        [block, rank]: [usize; 2],
        mut give: impl FnMut(Hint, usize),
    ) {
        let (long, ahead, marks) = match self.plan.work {
            Work::Rows => (LONG_INPUT, ROWS_AHEAD, true),
            Work::Scan => (LONG_SCAN, SCAN_AHEAD, false),
            _ => (LONG_INPUT, 0, true),
        };
        let first = block * self.per_block + self.elements(ahead);
        let is_in_tail = self.is_in_tail(first);
        if (ahead == 0 && !is_in_tail) || self.len < self.elements(long) {
            return;
        }
        let line = (address + first * size + rank * LINE + (LINE - 1)) & !(LINE - 1);
        if rank * LINE >= self.per_block * size || line >= address + self.len * size {
            return;
        }
        if marks && !is_in_tail {
            return give(Hint::FetchAndMark, line);
        }
        if ahead > 0 {
            give(Hint::Fetch, line);
        }
        if marks {
            give(Hint::Unmark, line - self.elements(TAIL) * size);
        }
    }
}

impl Policy {
    /// # Safety
    ///
    /// The address must be of 16 aligned bytes of a buffer, which this thread may read.
    #[inline(always)]
    pub unsafe fn load(self, from: *const [u32; 4]) -> [u32; 4] {
        cfg_select! {
            // SAFETY: as the caller promises. Every buffer is in global memory.
            target_os = "cuda" => unsafe {
                let [a, b, c, d];
                core::arch::asm!(
                    "{{ .reg .b64 from; cvta.to.global.u64 from, {from};",
                    "ld.global.L2::cache_hint.v4.b32 {{{}, {}, {}, {}}}, [from], {policy}; }}",
                    out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d,
                    from = in(reg64) from, policy = in(reg64) self.0,
                    options(pure, readonly, nostack),
                );
                [a, b, c, d]
            },
            // SAFETY: as the caller promises.
            _ => unsafe { from.read() },
        }
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec;

    use warpsmith_abi::{Access, Param, Sharing};

    use super::*;

    #[test]
    fn hints_stay_inside_the_input_and_leave_no_recent_mark() {
        const ADDRESS: usize = (1 << 40) + 48;
        let accesses = [Access::Read, Access::Write];
        let plan = Plan::of(&accesses.map(|access| Param::of::<f32>(2, access, Sharing::Rows)));
        let (rows, cols, threads) = (17_000, 4004, 256);
        let (sweep, end) = (
            Sweep {
                plan,
                len: rows * cols,
                per_block: cols,
            },
            ADDRESS + rows * cols * 4,
        );
        let mut last = vec![None; (end - ADDRESS).div_ceil(LINE)];
        for thread in (0..rows * threads).map(|thread| [thread / threads, thread % threads]) {
            sweep.hints(ADDRESS, 4, thread, |hint, line| {
                assert!(
                    (ADDRESS..end).contains(&line) && line.is_multiple_of(LINE),
                    "{hint:?} of {line:x}"
                );
                last[(line - ADDRESS) / LINE] = Some(hint);
            });
        }
        // Each stretch starts and ends with a block.
        let slack = 2 * cols * 4;
        let all_are = |from: usize, to: usize, hint| {
            last[(from + slack) / LINE..(to - slack) / LINE]
                .iter()
                .all(|last| *last == Some(hint))
        };
        let bytes = end - ADDRESS;
        assert!(all_are(ROWS_AHEAD, bytes - 2 * TAIL, Hint::FetchAndMark));
        assert!(all_are(bytes - 2 * TAIL, bytes - TAIL, Hint::Unmark));
        assert!(all_are(bytes - TAIL, bytes, Hint::Fetch));
    }
}
