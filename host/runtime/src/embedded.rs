//! Loads embedded kernels at their first use, and finds them again quickly.

use std::collections::HashMap;
use std::sync::Arc;

use warpsmith_abi::facts::Facts;
use warpsmith_abi::{BufferArg, Form};

use crate::entry::{Code, Entry};
use crate::operand::{Effect, Operand, Parameter};
use crate::report::ptx::with_handles;
use crate::{Device, Error, Kernel, Result, lock, shape};

/// The entry points of a `#[kernel]`.
pub struct Entries {
    general: Entry,
    /// None where no launch takes that form, as with a raw kernel.
    flat: Option<Entry>,
    bulk: Option<Entry>,
    /// For each form.
    pub suits_large_blocks: [bool; Form::ALL.len()],
    kernel: &'static Kernel,
    /// For each parameter.
    effects: Box<[Effect]>,
}

impl Entries {
    /// The general entry point stands in for any that the kernel lacks.
    #[inline(always)]
    pub fn get(&self, form: Form) -> &Entry {
        let special = match form {
            Form::General => None,
            Form::Flat => self.flat.as_ref(),
            Form::Bulk => self.bulk.as_ref(),
        };
        special.unwrap_or(&self.general)
    }

    /// One of a launch's buffers, with all that is known of what this kernel does there.
    #[inline]
    pub fn operand<'a>(&self, buffer: &BufferArg<'a>) -> Operand<'a> {
        Operand {
            effect: self.effects[buffer.param as usize],
            argument: Some(Parameter(self.kernel, buffer.param)),
            ..buffer.into()
        }
    }
}

/// The kernels that a stream has launched, by the address of their `static`, in order.
#[derive(Default)]
pub struct KernelCache(Vec<(usize, Arc<Entries>)>);

impl KernelCache {
    /// A kernel's entry points, which the device loads at their first use.
    #[inline]
    pub fn get(&mut self, device: &Device, kernel: &'static Kernel) -> Result<&Arc<Entries>> {
        let position = match self.search(kernel) {
            Ok(position) => position,
            Err(position) => self.insert(position, device, kernel).map(|()| position)?,
        };
        Ok(&self.0[position].1)
    }

    /// The same, if it has them already.
    #[inline(always)]
    pub fn find(&self, kernel: &'static Kernel) -> Option<&Entries> {
        Some(&self.0[self.search(kernel).ok()?].1)
    }

    #[inline(always)]
    fn search(&self, kernel: &'static Kernel) -> Result<usize, usize> {
        self.0.binary_search_by_key(&key(kernel), |(key, _)| *key)
    }

    #[cold]
    fn insert(&mut self, position: usize, device: &Device, kernel: &'static Kernel) -> Result<()> {
        let entries = lock(&device.0.embedded).load(device, kernel)?;
        self.0.insert(position, (key(kernel), entries));
        Ok(())
    }
}

#[inline]
fn key(kernel: &'static Kernel) -> usize {
    std::ptr::from_ref(kernel).addr()
}

/// The embedded kernels that a device has loaded. They stay until it closes.
#[derive(Default)]
pub struct Embedded {
    kernels: HashMap<usize, Arc<Entries>>,
    /// By their text, so that kernels which share a static share its module.
    modules: HashMap<&'static str, Code>,
}

impl Embedded {
    fn load(&mut self, device: &Device, kernel: &'static Kernel) -> Result<Arc<Entries>> {
        if let Some(entries) = self.kernels.get(&key(kernel)) {
            return Ok(Arc::clone(entries));
        }
        let ptx = kernel.ptx_for(device.0.architecture).ok_or(Error::NoPtx {
            kernel: kernel.name(),
        })?;
        if !self.modules.contains_key(ptx) {
            self.modules
                .insert(ptx, Code::load(device, &with_handles(ptx))?);
        }
        let code = &self.modules[ptx];
        let mut general = code.entry(kernel.name())?;
        general.facts = Facts::read(ptx, kernel.name()).unwrap_or_default();
        let special = |form: Form| match code.entry(&format!("{}{}", kernel.name(), form.suffix()))
        {
            Err(Error::NoSuchKernel { .. }) => Ok(None),
            entry => Ok::<_, Error>(form.plan(kernel.plan()).and(Some(entry?))),
        };
        let (mut flat, mut bulk) = (special(Form::Flat)?, special(Form::Bulk)?);
        let (found, expected) = (general.param_bytes(), kernel.param_bytes());
        if found != expected {
            let cause = format!(
                "`{}` takes {found} bytes of parameters, not {expected}",
                kernel.name()
            );
            return Err(Error::InvalidPtx { cause });
        }
        for entry in flat.iter_mut().chain(&mut bulk).chain([&mut general]) {
            entry.function.describe(kernel);
        }
        if general.handle_at.is_some() {
            device.journal().prepare(device.backend())?;
        }
        let suits = |form, entry: &Option<Entry>| {
            (entry.as_ref()).map_or(Ok(false), |entry| {
                shape::suits_large_blocks(kernel, form, entry)
            })
        };
        let effects = kernel.params().iter().enumerate();
        let effects = effects.map(|(index, param)| match Effect::of(param.kind) {
            Effect::Writes if general.facts.overwrites(kernel.params(), index) => {
                Effect::Overwrites
            }
            effect => effect,
        });
        let entries = Arc::new(Entries {
            kernel,
            effects: effects.collect(),
            suits_large_blocks: [false, suits(Form::Flat, &flat)?, suits(Form::Bulk, &bulk)?],
            general,
            flat,
            bulk,
        });
        self.kernels.insert(key(kernel), Arc::clone(&entries));
        Ok(entries)
    }
}
