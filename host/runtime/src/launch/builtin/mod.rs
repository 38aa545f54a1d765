//! The runtime's own kernels, which a device loads at their first use.
//!
//! A fill is a kernel, as a memset node's size may not be changed, and its element is at most four
//! bytes.

mod decide;
mod strided;

use std::mem::offset_of;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytemuck::Pod;
use warpsmith_abi::report::{Record, Slot};
use warpsmith_abi::{DEPENDENT_LAUNCH, DEPENDENT_PROLOGUE, WIDE_ACCESS};

pub use self::decide::{Decision, MOST_WATCHED};
use crate::launch::entry::{Code, Entry};
use crate::launch::kernel::{Kernel, Params};
use crate::memory::Operand;
use crate::sync::get_or_make;
use crate::{Device, LaunchConfig, Result};

const BLOCK: u32 = 256;
const MAX_ELEMENT: usize = 64;
/// The bytes of pattern that each of the two fills takes.
const PATTERNS: [usize; 2] = [WIDE_ACCESS, WIDE_ACCESS * MAX_ELEMENT];

// `decide.ptx` and `next_row.ptx` count on these.
const _: () = assert!(offset_of!(Slot, record) == 0 && offset_of!(Slot, flag) == 8);
const _: () = assert!(offset_of!(Slot, summary) == 16 && size_of::<Slot>() == 24);
const _: () = assert!(offset_of!(Record, is_written) == 0 && size_of::<Record>() == 1024);

#[derive(Default)]
struct Builtins {
    /// With the kernel of `next_row.ptx`, so that one load serves all that most graphs need.
    fills: OnceLock<(Fills, Arc<Entry>)>,
    /// In a module of its own, which a driver without conditional nodes would refuse.
    decide: OnceLock<decide::Entries>,
    strided: OnceLock<strided::StridedKernels>,
}

pub struct Fills([Arc<Entry>; 2]);

/// The element of a fill.
#[derive(Clone, Copy)]
pub struct Pattern<'a>(&'a [u8]);

impl<'a> Pattern<'a> {
    pub const ZERO: Self = Self(&[0]);

    pub fn of<T: Pod>(value: &'a T) -> Self {
        const {
            assert!(
                size_of::<T>() <= MAX_ELEMENT,
                "a fill's element has at most 64 bytes: use a kernel"
            )
        };
        match bytemuck::bytes_of(value) {
            [] => Self::ZERO,
            bytes => Self(bytes),
        }
    }
}

impl Fills {
    /// A kernel that writes just these addresses.
    pub fn of(&self, to: Range<u64>, Pattern(element): Pattern<'_>) -> Kernel {
        let (size, lead) = (element.len(), to.start as usize % WIDE_ACCESS);
        let period = size >> size.trailing_zeros().min(WIDE_ACCESS.trailing_zeros());
        let which = usize::from(period > 1);
        let pattern = element.iter().cycle().skip(lead * (size - 1));
        let mut params: Params = pattern.take(PATTERNS[which]).copied().collect();
        params.extend_from_slice(bytemuck::bytes_of(&[to.start, to.end, period as u64]));
        let threads = (to.end - to.start + lead as u64).div_ceil(WIDE_ACCESS as u64);
        with_threads(&self.0[which], threads, params)
    }
}

/// A launch with at least this many threads. The largest grid has 2^39, and the device refuses a larger.
fn with_threads(entry: &Arc<Entry>, threads: u64, params: Params) -> Kernel {
    let blocks = u32::try_from(threads.div_ceil(BLOCK.into())).unwrap_or(u32::MAX);
    Kernel::builtin(entry, LaunchConfig::new(blocks.max(1), BLOCK), params)
}

impl Device {
    /// Whether its embedded and built-in kernels begin by waiting for those that they depend on.
    pub(crate) fn has_dependent_launch(&self) -> bool {
        self.0.architecture >= DEPENDENT_LAUNCH
    }

    fn load_builtin(&self, kernels: &str) -> Result<Code> {
        let (target, prologue) = match self.has_dependent_launch() {
            true => ("sm_90", DEPENDENT_PROLOGUE),
            false => ("sm_75", ""),
        };
        let kernels = kernels.replace("PROLOGUE", prologue);
        Code::load(
            self,
            &format!(".version 7.8\n.target {target}\n.address_size 64\n{kernels}"),
        )
    }

    /// A kernel that sets each element of an operand.
    pub(crate) fn fill(&self, to: &Operand<'_>, pattern: Pattern<'_>) -> Result<Kernel> {
        Ok(match to.layout.filter(|_| !to.byte_set().is_dense()) {
            Some(layout) => self.strided_kernels()?.fill(to.address, *layout, pattern),
            None => self.fills()?.of(to.addresses(), pattern),
        })
    }

    pub(crate) fn fills(&self) -> Result<&Fills> {
        Ok(&self.common_builtins()?.0)
    }

    /// The kernel that begins each replay of a graph with a [`Ring`](crate::sync::Ring).
    pub(crate) fn next_row(&self, params: [u64; 4]) -> Result<Kernel> {
        let params = Params::from_slice(bytemuck::bytes_of(&params));
        let entry = &self.common_builtins()?.1;
        Ok(Kernel::builtin(entry, LaunchConfig::new(1, 128), params))
    }

    fn common_builtins(&self) -> Result<&(Fills, Arc<Entry>)> {
        get_or_make(&self.0.builtins.get::<Builtins>().fills, || {
            let text =
                |bytes: usize| include_str!("fill.ptx").replace("PATTERN", &bytes.to_string());
            let code =
                self.load_builtin(&(PATTERNS.map(text).concat() + include_str!("next_row.ptx")))?;
            let [short, long] =
                PATTERNS.map(|bytes| code.entry(&format!("warpsmith_fill_{bytes}")));
            let next_row = Arc::new(code.entry("warpsmith_next_row")?);
            Ok((Fills([short?, long?].map(Arc::new)), next_row))
        })
    }
}
