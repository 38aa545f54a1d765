//! The nodes that launch kernels.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::recorded::{Held, Kind, Memory, Recorded};
use crate::builtin::{Builtin, Pattern};
use crate::embedded::{Entries, KernelCache};
use crate::entry::Entry;
use crate::operand::Operand;
use crate::report::Source;
use crate::workspace::{Completed, Params};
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
        is_flat: bool,
        /// Its shape follows from its memory alone.
        is_plain: bool,
    },
    Loaded(Function),
    Builtin(Arc<Entry>),
}

impl Kernel {
    pub fn entry(&self) -> &Entry {
        match &self.code {
            Code::Embedded {
                entries, is_flat, ..
            } => (entries.flat.as_ref().filter(|_| *is_flat)).unwrap_or(&entries.general),
            Code::Loaded(function) => &function.entry,
            Code::Builtin(entry) => entry,
        }
    }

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

    pub fn is_same(&self, other: &Self) -> bool {
        std::ptr::eq(self.entry(), other.entry())
            && (self.config, &self.params) == (other.config, &other.params)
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
    pub fn launch(
        (device, cache): (&Device, &mut KernelCache),
        launch: &Launch<'_>,
        spare: Option<&Held>,
    ) -> Result<Self> {
        confined::check()?;
        let kernel = launch.kernel();
        let entries = cache.get(device, kernel)?;
        let plain = shape::choose_plain(launch, entries);
        let (entry, config) = plain.map_or_else(|| shape::choose_any(launch, entries), Ok)?;
        let memory = (launch.buffers().iter())
            .map(|buffer| Held::new(device, buffer.into(), || launch::name(kernel, buffer)))
            .collect::<Result<_>>()?;
        let workspace = match (workspace::size(launch, config), spare) {
            (0, _) => None,
            (bytes, Some(spare)) if spare.allocation.bytes >= bytes => Some(spare.clone()),
            (bytes, _) => Some(Held::workspace(device, bytes)?),
        };
        let address = workspace.as_ref().map_or(0, |held| held.addresses.start);
        let Completed { params, zeroed } = Completed::new(launch, entry, config, address);

        let mut kernels = SmallVec::new();
        for (address, bytes) in zeroed {
            let range = address..address + bytes as u64;
            kernels.push(device.fills()?.of(range, Pattern::ZERO).into());
        }
        kernels.push(Kernel {
            code: Code::Embedded {
                kernel,
                entries: Arc::clone(entries),
                is_flat: !std::ptr::eq(entry, &entries.general),
                is_plain: plain.is_some(),
            },
            config,
            params: SmallVec::from_slice(&params),
            source: entry.handle_at.map(|_| Source::Kernel(kernel.name())),
        });
        Ok(Self {
            kernels,
            memory,
            workspace,
            ..Self::new(Kind::Launch)
        })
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

/// The memory among some arguments. `name` names one by its place.
pub fn hold(device: &Device, args: &[Arg<'_>], name: impl Fn(usize) -> String) -> Result<Memory> {
    (args.iter().enumerate())
        .filter_map(|(index, arg)| Some(Held::new(device, arg.operand()?, || name(index))))
        .collect()
}
