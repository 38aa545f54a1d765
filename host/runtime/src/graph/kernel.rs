//! The nodes that launch kernels.

use std::ptr;
use std::sync::Arc;

use smallvec::{Array, SmallVec, smallvec};
use warpsmith_abi::Form;

use super::recorded::{Kind, Memory, Recorded};
use crate::builtin::{Builtin, Pattern};
use crate::embedded::{Entries, KernelCache};
use crate::entry::Entry;
use crate::held::Held;
use crate::operand::{Operand, Ours};
use crate::report::Source;
use crate::workspace::{AllParams, Completed, Params};
use crate::{Arg, Device, Function, Launch, LaunchConfig, Result};
use crate::{backend, confined, launch, shape, transfer, workspace};

/// A launch that is ready, but for any condition and handle among its parameters.
#[derive(Clone)]
pub struct Kernel {
    pub code: Code,
    pub config: LaunchConfig,
    pub params: Params,
    pub source: Option<Source>,
}

#[derive(Clone)]
pub enum Code {
    Embedded {
        kernel: &'static crate::Kernel,
        entries: Arc<Entries>,
        form: Form,
        /// Its entry point and shape follow from its memory alone, and it takes just its call's bytes.
        is_plain: bool,
    },
    Loaded(Function),
    Builtin(Arc<Entry>),
}

impl Kernel {
    #[inline]
    pub fn entry(&self) -> &Entry {
        match &self.code {
            Code::Embedded { entries, form, .. } => entries.get(*form),
            Code::Loaded(function) => &function.entry,
            Code::Builtin(entry) => entry,
        }
    }

    #[inline]
    pub fn work(&self) -> backend::Work<'_> {
        backend::Work::Kernel(&self.entry().function, self.config, &self.params)
    }

    /// Where it reports, if it has a source.
    pub fn handle(&self) -> Option<u64> {
        let last = self.params.last_chunk().filter(|_| self.source.is_some());
        last.copied().map(u64::from_le_bytes)
    }

    /// Changes the handle, if it has another and `tell` can pass that on to the device.
    pub fn set_handle(
        &mut self,
        handle: u64,
        tell: impl FnOnce(backend::Work<'_>) -> Result<()>,
    ) -> Result<()> {
        let Some(old) = self.handle().filter(|old| *old != handle) else {
            return Ok(());
        };
        let at = self.params.len() - size_of::<u64>();
        self.params[at..].copy_from_slice(&handle.to_le_bytes());
        tell(self.work()).inspect_err(|_| self.params[at..].copy_from_slice(&old.to_le_bytes()))
    }

    /// The condition, of a kernel that decides one.
    pub fn condition(&self) -> u64 {
        self.params
            .first_chunk()
            .copied()
            .map_or(0, u64::from_le_bytes)
    }

    pub fn set_condition(&mut self, condition: u64) {
        self.params[..size_of::<u64>()].copy_from_slice(&condition.to_le_bytes());
    }

    /// Whether they differ in their parameters at most.
    pub fn is_like(&self, other: &Self) -> bool {
        ptr::eq(self.entry(), other.entry()) && self.config == other.config
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.is_like(other) && self.params == other.params
    }
}

impl From<Builtin<'_>> for Kernel {
    fn from(builtin: Builtin<'_>) -> Self {
        Self {
            code: Code::Builtin(Arc::clone(builtin.entry)),
            config: builtin.config,
            params: builtin.params,
            source: None,
        }
    }
}

impl Recorded {
    /// It loads the kernel. `spare` is the workspace of a node that this one replaces.
    #[inline(always)]
    pub fn launch(
        (device, cache): (&Device, &mut KernelCache),
        launch: &Launch<'_>,
        spare: Option<&Held>,
    ) -> Result<Self> {
        confined::check()?;
        let kernel = launch.kernel();
        let entries = cache.get(device, kernel)?;
        let (form, config) = shape::choose(launch, entries)?;
        let entry = entries.get(form);
        let mut node = Self::new(Kind::Launch);
        node.memory = hold_buffers(device, entries, launch)?;
        let bytes = workspace::size(launch, entry, config);
        node.workspace = match (bytes, spare) {
            (0, _) => None,
            (bytes, Some(spare)) if spare.allocation.bytes >= bytes => Some(spare.clone()),
            (bytes, _) => Some(Held::workspace(device, bytes)?),
        };
        let workspace = node.workspace_address();
        let Completed { params, tallies } = &Completed::new(launch, entry, config, workspace);
        for &(address, bytes) in tallies
            .iter()
            .chain((bytes > 0).then_some(&(workspace, bytes)))
        {
            let range = address..address + bytes as u64;
            (node.kernels).push(device.fills()?.of(range, Pattern::ZERO).into());
        }
        node.kernels.push(Kernel {
            code: Code::Embedded {
                kernel,
                entries: Arc::clone(entries),
                form,
                is_plain: kernel.is_plain()
                    && shape::asks_nothing(launch)
                    && entry.handle_at.is_none(),
            },
            config,
            params: SmallVec::from_slice(params),
            source: entry.handle_at.map(|_| Source::of(launch)),
        });
        Ok(node)
    }

    /// Its last kernel's parameters for a call that differs from its own only in values and memory.
    /// Where other kernels zero that memory, it must be the same too.
    pub fn params_for(&self, launch: &Launch<'_>) -> Result<Option<AllParams>> {
        if let Some(old) = self.kernels.last()
            && let Code::Embedded {
                kernel,
                entries,
                form,
                ..
            } = &old.code
            && ptr::eq(*kernel, launch.kernel())
            && (self.kernels.len() == 1 || self.has_memory_of(launch))
            && shape::choose(launch, entries)? == (*form, old.config)
            && workspace::spilled(launch, old.entry(), old.config) == 0
        {
            let (entry, config) = (old.entry(), old.config);
            let mut params = Completed::new(launch, entry, config, self.workspace_address()).params;
            if let Some((at, handle)) = entry.handle_at.zip(old.handle()) {
                params[at..].copy_from_slice(&handle.to_le_bytes());
            }
            return Ok(Some(params));
        }
        Ok(None)
    }

    /// For a launch of its own kernel.
    pub fn has_memory_of(&self, launch: &Launch<'_>) -> bool {
        Ours::new(launch.buffers()).is_some_and(|buffers| Held::are(&self.memory, buffers))
    }

    /// Takes the memory of a launch whose [parameters](Self::params_for) it has taken.
    pub fn swap_memory(&mut self, launch: &Launch<'_>, memory: impl IntoIterator<Item = Held>) {
        self.memory.clear();
        self.memory.extend(memory);
        let Kernel { code, source, .. } = &mut self.kernels[0];
        *source = source.as_ref().map(|_| Source::of(launch));
        if let Code::Embedded { is_plain, .. } = code {
            // The same shape may be one that this memory would not be given unasked.
            *is_plain &= shape::asks_nothing(launch);
        }
    }

    pub fn launch_raw(
        device: &Device,
        function: &Function,
        config: LaunchConfig,
        args: &[Arg<'_>],
    ) -> Result<Self> {
        let kernel = Kernel {
            params: function.pack(device, config, args)?.into(),
            code: Code::Loaded(function.clone()),
            config,
            source: None,
        };
        Ok(Self {
            kernels: smallvec![kernel],
            memory: hold(device, args, |index| function.name_of(index))?,
            ..Self::new(Kind::Launch)
        })
    }

    pub fn fill(device: &Device, to: Operand<'_>, pattern: Pattern<'_>) -> Result<Self> {
        Ok(Self {
            memory: smallvec![Held::new(device, to, || transfer::side(&to))?],
            kernels: smallvec![device.fills()?.of(to.addresses(), pattern).into()],
            ..Self::new(Kind::Fill)
        })
    }
}

/// A launch's buffers, and then its kernel's statics.
pub fn hold_buffers<A: Array<Item = Held>>(
    device: &Device,
    entries: &Entries,
    launch: &Launch<'_>,
) -> Result<SmallVec<A>> {
    let mut memory = SmallVec::new();
    for buffer in launch.buffers() {
        let name = || launch::name(launch.kernel(), buffer);
        memory.push(Held::new(device, entries.operand(buffer), name)?);
    }
    if !launch.kernel().statics().is_empty() {
        memory.extend(device.statics_of(launch.kernel())?);
    }
    Ok(memory)
}

/// The memory among some arguments. `name` names one by its place.
pub fn hold(device: &Device, args: &[Arg<'_>], name: impl Fn(usize) -> String) -> Result<Memory> {
    (args.iter().enumerate())
        .filter_map(|(index, arg)| Some(Held::new(device, arg.operand()?, || name(index))))
        .collect()
}
