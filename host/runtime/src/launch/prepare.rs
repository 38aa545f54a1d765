//! The one place that turns a call into a launch.

use std::ops::Range;
use std::slice;
use std::sync::Arc;

use warpsmith_abi::{BufferArg, Work};

use super::choice::Choice;
use super::embedded::{Cached, Entries, KernelCache};
use super::entry::Entry;
use super::products::{self, Repacking};
use super::tuned::{Candidate, Loaded, Schedule};
use super::{argument, completion, kernel, shape};
use crate::memory::{Operand, RetainedOperand};
use crate::sync::{Effect, FailureSource, Parameter};
use crate::{Arg, Device, Function, Kernel, Launch, LaunchConfig, Module, Partition, Result};

/// A launch that has passed every check, and lacks only the handle through which it reports a panic.
///
/// A stream submits it, a recording stores it, and a graph compares it with a node.
pub struct Prepared<'a, O> {
    pub origin: Origin,
    pub entry: &'a Arc<Entry>,
    pub config: &'a LaunchConfig,
    pub params: Bytes<'a>,
    /// All the memory that the kernel uses, but for its workspace.
    pub operands: O,
    /// The parts of the operands that must be zeroed before the kernel starts.
    pub tallies: &'a [Range<u64>],
    /// The kernels that must copy operands to the workspace before it starts.
    pub copies: &'a [kernel::Kernel],
}

/// The two parts of a launch's workspace: their sizes in bytes, or their addresses.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Parts<T> {
    /// It must be zeros whenever the kernel starts.
    pub zeroed: T,
    /// It may hold anything.
    pub scratch: T,
}

/// Gives a launch its workspace.
pub type Allocate<'a> = dyn FnMut(Parts<usize>) -> Result<Parts<u64>> + 'a;

/// The parameters of a [`Prepared`] launch.
pub enum Bytes<'a> {
    /// The call's own, to which the runtime has nothing to add.
    AsPacked(&'a [u8]),
    /// A copy, with room for any handle.
    Own(&'a mut [u8]),
}

impl Bytes<'_> {
    #[inline(always)]
    pub fn get(&self) -> &[u8] {
        match self {
            Self::AsPacked(bytes) => bytes,
            Self::Own(bytes) => bytes,
        }
    }

    /// Fills in the last parameter of a kernel that can panic, which lies at `at`.
    #[inline]
    pub fn set_handle(&mut self, at: usize, handle: u64) {
        let Self::Own(bytes) = self else {
            unreachable!("a call has no room for a handle");
        };
        bytes[at..].copy_from_slice(&handle.to_le_bytes());
    }
}

/// The operands of a [`Prepared`] launch, which can be gone through several times.
pub trait Operands<'a>: Iterator<Item = Operand<'a>> + Clone {}

impl<'a, O: Iterator<Item = Operand<'a>> + Clone> Operands<'a> for O {}

/// A call's buffers, and then its kernel's statics. A chain of the two would not be inlined.
#[derive(Clone)]
struct CallOperands<'a, 'call> {
    call: &'a Launch<'call>,
    entries: &'a Entries,
    buffers: slice::Iter<'a, BufferArg<'call>>,
    statics: slice::Iter<'a, RetainedOperand>,
}

impl<'a> Iterator for CallOperands<'a, '_> {
    type Item = Operand<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Operand<'a>> {
        match self.buffers.next() {
            Some(buffer) => Some(self.entries.operand(self.call, buffer)),
            None => self.statics.next().map(RetainedOperand::operand),
        }
    }
}

/// Where an entry point comes from.
#[derive(Clone)]
pub enum Origin {
    /// A `#[kernel]`, which stays loaded until the device closes.
    Embedded(&'static Kernel),
    /// PTX from any compiler, which this keeps loaded.
    Foreign(#[expect(dead_code, reason = "it only keeps the module")] Module),
    /// One of the runtime's own kernels.
    Builtin,
}

impl Origin {
    /// How a launch of `entry` can fail without a fault, which is only by a `#[kernel]`'s panic.
    #[inline(always)]
    pub fn failure_source<'a>(
        &self,
        entry: &Entry,
        mut operands: impl Iterator<Item = Operand<'a>>,
    ) -> Option<FailureSource> {
        let (Self::Embedded(kernel), Some(_)) = (self, entry.handle_at) else {
            return None;
        };
        let is_output = |operand: Operand<'_>| {
            operand.argument.is_some() && operand.effect != Effect::Reads && operand.bytes > 0
        };
        Some(FailureSource::Kernel {
            name: kernel.name(),
            has_output: operands.any(is_output),
        })
    }

    /// Whether the kernel uses a mutable `static`, which no borrow covers.
    #[inline]
    pub fn has_statics(&self) -> bool {
        matches!(self, Self::Embedded(kernel) if !kernel.statics().is_empty())
    }
}

/// Prepares launches, one at a time. Each stream, recording and graph has its own, and each launch
/// reuses its lists, so preparing a kernel again allocates nothing.
pub struct Preparer {
    /// How many its launches run on.
    multiprocessors: u32,
    kernels: KernelCache,
    params: Vec<u8>,
    tallies: Vec<Range<u64>>,
    repacking: Repacking,
}

impl Preparer {
    /// For launches in a partition, or else on the whole device.
    pub fn new(device: &Device, partition: Option<&Partition>) -> Self {
        Self {
            multiprocessors: partition.map_or_else(|| device.sm_count(), Partition::sm_count),
            kernels: KernelCache::default(),
            params: Vec::new(),
            tallies: Vec::new(),
            repacking: Repacking::default(),
        }
    }

    /// For a recording and its graph, which keep the choices that the device has now.
    pub fn for_recording(device: &Device, partition: Option<&Partition>) -> Self {
        let mut new = Self::new(device, partition);
        new.kernels.keep(&device.choice_store().snapshot());
        new
    }

    /// Goes over to the choices that another of the same device keeps.
    pub fn take_choices(&mut self, other: &Self) {
        if let Some(choices) = &other.kernels.choices {
            self.kernels.keep(choices);
        }
    }

    /// Loads the kernel if need be, checks the call, and chooses its entry point and configuration.
    ///
    /// If the launch needs a workspace, `workspace` is asked once.
    #[inline(always)]
    pub fn prepare<'a, 'call>(
        &'a mut self,
        device: &Device,
        call: &'a Launch<'call>,
        workspace: &mut Allocate<'_>,
    ) -> Result<Prepared<'a, impl Operands<'a> + use<'a, 'call>>> {
        let cached = self.kernels.get(device, call.kernel())?;
        let (choice, entries, statics) = choose(cached, device, call, self.multiprocessors)?;
        let kernel = entries.kernel;
        let (entry, config) = (entries.get(choice.form), &choice.config);
        entry.check_resident(config, self.multiprocessors)?;

        let (mut params, mut tallies) = (Bytes::AsPacked(call.bytes()), &[][..]);
        let mut copies = &[][..];
        if choice.has_additions {
            self.params.clear();
            self.params.extend_from_slice(call.bytes());
            if let Some(end) = entry.end_of_hidden() {
                self.params.resize(end, 0);
            }
            if entries.needs_completion {
                let address = match choice.workspace_bytes {
                    0 => 0,
                    zeroed => workspace(Parts { zeroed, scratch: 0 })?.zeroed,
                };
                if kernel.plan().work == Work::Products {
                    let (params, repacking) = (&mut self.params, &mut self.repacking);
                    let schedule =
                        (choice.tuned.as_ref()).map_or(Schedule::Own, |it| it.candidate.schedule);
                    let how = (&**entry, schedule, self.multiprocessors);
                    copies = products::complete(device, call, how, params, repacking, workspace)?;
                }
                completion::complete(call, entry, *config, address, &mut self.params);
                self.tallies.clear();
                self.tallies.extend(completion::tallies(call));
                tallies = &self.tallies;
            }
            params = Bytes::Own(&mut self.params);
        }

        Ok(Prepared {
            origin: Origin::Embedded(kernel),
            entry,
            config,
            params,
            operands: CallOperands {
                call,
                entries,
                buffers: call.buffers().iter(),
                statics: statics.iter(),
            },
            tallies,
            copies,
        })
    }

    /// The name of the chosen candidate that [`prepare`](Self::prepare) would take.
    pub fn chosen(&mut self, device: &Device, call: &Launch<'_>) -> Result<Option<String>> {
        let cached = self.kernels.get(device, call.kernel())?;
        let (choice, ..) = choose(cached, device, call, self.multiprocessors)?;
        Ok(choice.tuned.as_ref().map(|loaded| loaded.name.clone()))
    }

    /// Has all later calls of a kernel take this candidate or fail, whatever has been chosen.
    pub fn force(
        &mut self,
        device: &Device,
        kernel: &'static Kernel,
        candidate: Candidate,
    ) -> Result<()> {
        let cached = self.kernels.get(device, kernel)?;
        cached.tuned = None;
        (cached.last).prefer(Some(Loaded::new(device, kernel, candidate, true)?));
        Ok(())
    }

    /// As [`prepare`](Self::prepare), for PTX from any compiler. The caller has chosen everything, so
    /// this only checks the configuration and the arguments.
    pub fn prepare_raw<'a>(
        &'a mut self,
        device: &Device,
        function: &'a Function,
        config: &'a LaunchConfig,
        args: &'a [Arg<'a>],
    ) -> Result<Prepared<'a, impl Operands<'a> + use<'a>>> {
        let (entry, name) = (&function.entry, &function.entry.signature.name);
        device.check_owns(function.module.device(), format_args!("kernel `{name}`"))?;
        entry.check(*config)?;
        entry.check_resident(config, self.multiprocessors)?;
        self.params = argument::pack(device, entry, args)?;
        // Whoever takes the operands checks this too, but could not name the argument.
        for (index, operand) in args.iter().map(Arg::operand).enumerate() {
            let what = || format!("argument {index} of kernel `{}`", entry.name());
            (operand.map(|operand| operand.allocation(device, what))).transpose()?;
        }
        Ok(Prepared {
            origin: Origin::Foreign(function.module.clone()),
            entry,
            config,
            params: Bytes::Own(&mut self.params),
            operands: args.iter().filter_map(Arg::operand),
            tallies: &[],
            copies: &[],
        })
    }
}

/// Checks a call, and gives how it is launched, the entry points of its candidate, and the stand-ins for its statics.
#[inline(always)]
fn choose<'a>(
    cached: &'a mut Cached,
    device: &Device,
    call: &Launch<'_>,
    multiprocessors: u32,
) -> Result<(&'a Choice, &'a Entries, &'a [RetainedOperand])> {
    shape::check_packed(call)?;
    if let Some(tuned) = &mut cached.tuned {
        tuned.update(device, call, multiprocessors, &mut cached.last);
    }
    let choice = (cached.last).update(call, &cached.entries, multiprocessors)?;
    let entries = (choice.tuned.as_ref()).map_or(&cached.entries, |loaded| &loaded.entries);
    Ok((choice, entries, &cached.statics))
}

/// What errors call the operand of a launch that has this [`argument`](Operand::argument).
pub fn name_of(argument: Option<Parameter>) -> String {
    match argument.map(Parameter::names) {
        Some((kernel, param)) => format!("argument `{param}` of kernel `{kernel}`"),
        None => "the kernel's memory".to_owned(),
    }
}
