//! The instructions with which a resident kernel reaches its mailbox and keeps its threads in step.

use core::arch::asm;

use crate::thread;

/// One wide access.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Vector(pub [u64; 2]);

macro_rules! loads {
    ($($name:ident: $instruction:literal),*) => {$(
        /// # Safety
        ///
        /// The address must be that of a vector in the mailbox.
        #[inline(always)]
        pub unsafe fn $name(address: u64) -> Vector {
            let (first, second);
            // SAFETY: as the caller promises.
            unsafe {
                asm!(
                    concat!($instruction, ".sys.global.v2.u64 {{{}, {}}}, [{}];"),
                    out(reg64) first, out(reg64) second, in(reg64) address, options(nostack),
                );
            }
            Vector([first, second])
        }
    )*};
}

loads!(load: "ld.relaxed", acquire: "ld.acquire");

macro_rules! stores {
    ($($name:ident: $instruction:literal),*) => {$(
        /// # Safety
        ///
        /// The address must be that of a word in the mailbox.
        #[inline(always)]
        pub unsafe fn $name(address: u64, word: u64) {
            // SAFETY: as the caller promises.
            unsafe {
                asm!(
                    concat!($instruction, ".sys.global.u64 [{}], {};"),
                    in(reg64) address, in(reg64) word, options(nostack),
                );
            }
        }
    )*};
}

stores!(store: "st.relaxed", release: "st.release");

/// # Safety
///
/// The address must be that of a vector in the mailbox.
#[inline(always)]
pub unsafe fn store_vector(address: u64, Vector([first, second]): Vector) {
    // SAFETY: as the caller promises.
    unsafe {
        asm!(
            "st.relaxed.sys.global.v2.u64 [{}], {{{}, {}}};",
            in(reg64) address, in(reg64) first, in(reg64) second, options(nostack),
        );
    }
}

/// The address of a word in the block's shared memory, to which no reference exists.
#[derive(Clone, Copy)]
pub struct Verdict(pub u32);

impl Verdict {
    /// # Safety
    ///
    /// The address must be as the type says.
    #[inline(always)]
    pub unsafe fn read(self) -> u64 {
        let verdict;
        // SAFETY: as the caller promises.
        unsafe {
            asm!("ld.acquire.cta.shared.u64 {}, [{}];", out(reg64) verdict, in(reg32) self.0, options(nostack));
        }
        verdict
    }

    /// # Safety
    ///
    /// As for [`read`](Self::read).
    #[inline(always)]
    pub unsafe fn give(self, verdict: u64) {
        // SAFETY: as the caller promises.
        unsafe {
            asm!("st.release.cta.shared.u64 [{}], {};", in(reg32) self.0, in(reg64) verdict, options(nostack));
        }
    }

    /// With no branch: gives the verdict if this thread `decides`, and unless it is the clerk stores the
    /// vector at `staged`.
    ///
    /// # Safety
    ///
    /// As for [`read`](Self::read), and in all but the clerk `staged` must be this thread's own vector
    /// of shared memory.
    #[inline(always)]
    pub unsafe fn give_or_stage(
        self,
        (decides, verdict): (bool, u64),
        (is_clerk, staged, Vector([first, second])): (bool, u32, Vector),
    ) {
        // SAFETY: as the caller promises.
        unsafe {
            asm!(
                "{{ .reg .pred stages, decides; setp.eq.u32 stages, {is_clerk}, 0; setp.ne.u32 decides, {decides}, 0;",
                "@stages st.shared.v2.u64 [{staged}], {{{first}, {second}}};",
                "@decides st.release.cta.shared.u64 [{at}], {verdict}; }}",
                is_clerk = in(reg32) u32::from(is_clerk), decides = in(reg32) u32::from(decides),
                staged = in(reg32) staged, first = in(reg64) first, second = in(reg64) second,
                at = in(reg32) self.0, verdict = in(reg64) verdict,
                options(nostack),
            );
        }
    }
}

/// In nanoseconds.
#[inline(always)]
pub fn now() -> u64 {
    let time;
    // SAFETY: any thread may read a special register.
    unsafe { asm!("mov.u64 {}, %globaltimer;", out(reg64) time, options(nomem, nostack)) };
    time
}

/// Waits for every thread that has not ended, and returns whether that is all of them.
#[inline(always)]
pub fn is_block_whole() -> bool {
    all_agree(true)
}

/// The same, if each also agrees. The barrier is not one that safe code can reach, so no thread can be
/// let past it early.
#[inline(always)]
pub fn all_agree(agrees: bool) -> bool {
    let count: u32;
    // SAFETY: the instruction only waits and counts.
    unsafe {
        asm!(
            "{{ .reg .pred p; setp.ne.u32 p, {1}, 0; barrier.red.popc.u32 {0}, 2, p; }}",
            out(reg32) count,
            in(reg32) u32::from(agrees),
            options(nostack),
        );
    }
    count == thread::block_size()
}
