//! The runtime's own kernels, which a device loads at their first use.
//!
//! A fill is a kernel, as a memset node's size may not be changed, and its element is at most four
//! bytes.

mod decide;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytemuck::Pod;
use warpsmith_abi::{DEPENDENT_LAUNCH, DEPENDENT_PROLOGUE, WIDE_ACCESS};

pub use self::decide::{Decision, MOST_WATCHED};
use crate::entry::{Code, Entry};
use crate::workspace::Params;
use crate::{Device, LaunchConfig, Result};

const BLOCK: u32 = 256;
const MAX_ELEMENT: usize = 64;
/// The bytes of pattern that each of the two fills takes.
const PATTERNS: [usize; 2] = [WIDE_ACCESS, WIDE_ACCESS * MAX_ELEMENT];

#[derive(Default)]
pub struct Builtins {
    fills: OnceLock<Fills>,
    /// In a module of its own, which a driver without conditional nodes would refuse.
    decide: OnceLock<decide::Entries>,
}

pub struct Fills([Arc<Entry>; 2]);

/// A launch of a built-in kernel.
pub struct Builtin<'a> {
    pub entry: &'a Arc<Entry>,
    pub config: LaunchConfig,
    pub params: Params,
}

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
    pub fn of(&self, to: Range<u64>, Pattern(element): Pattern<'_>) -> Builtin<'_> {
        let (size, lead) = (element.len(), to.start as usize % WIDE_ACCESS);
        let period = size >> size.trailing_zeros().min(WIDE_ACCESS.trailing_zeros());
        let which = usize::from(period > 1);
        let pattern = element.iter().cycle().skip(lead * (size - 1));
        let mut params: Params = pattern.take(PATTERNS[which]).copied().collect();
        params.extend_from_slice(bytemuck::bytes_of(&[to.start, to.end, period as u64]));
        let threads = (to.end - to.start + lead as u64).div_ceil(WIDE_ACCESS as u64);
        // The largest grid covers 8 TiB.
        let blocks = u32::try_from(threads.div_ceil(BLOCK.into())).unwrap_or(u32::MAX);
        Builtin {
            entry: &self.0[which],
            config: LaunchConfig::new(blocks.max(1), BLOCK),
            params,
        }
    }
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

    pub(crate) fn fills(&self) -> Result<&Fills> {
        loaded(&self.0.builtins.fills, || {
            let text =
                |bytes: usize| include_str!("fill.ptx").replace("PATTERN", &bytes.to_string());
            let code = self.load_builtin(&PATTERNS.map(text).concat())?;
            let [short, long] =
                PATTERNS.map(|bytes| code.entry(&format!("warpsmith_fill_{bytes}")));
            Ok(Fills([short?, long?].map(Arc::new)))
        })
    }
}

fn loaded<T>(cell: &OnceLock<T>, load: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => load().map(|value| cell.get_or_init(|| value)),
    }
}
