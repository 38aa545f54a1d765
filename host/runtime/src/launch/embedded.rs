//! Loads embedded kernels at their first use, and finds them again quickly.

use std::collections::HashMap;
use std::sync::Arc;

use warpsmith_abi::{BufferArg, Form, MAX_BLOCK, WARP};

use crate::launch::choice::LastChoice;
use crate::launch::entry::{Code, Entry};
use crate::launch::ptx::{image_for, with_hidden_params};
use crate::launch::tuned::{Snapshot, Tuned};
use crate::launch::{completion, shape};
use crate::memory::{Operand, RetainedOperand};
use crate::sync::{Effect, OrderedMutex, rank};
use crate::{Device, Error, Kernel, Launch, Result};

/// The entry points of a `#[kernel]`.
pub struct Entries {
    /// For each form. It is `None` where no launch takes the form, and never for the general one.
    entries: [Option<Arc<Entry>>; Form::ALL.len()],
    /// For each form.
    pub suits_large_blocks: [bool; Form::ALL.len()],
    /// The largest block of whole warps that all the entry points allow.
    pub max_threads: u32,
    /// Whether its launches have anything for [`completion`] to do.
    pub needs_completion: bool,
    pub kernel: &'static Kernel,
    /// For each parameter.
    effects: Box<[Effect]>,
}

impl Entries {
    /// The device loads a kernel at its first use.
    pub fn load(device: &Device, kernel: &'static Kernel) -> Result<Arc<Self>> {
        let embedded: &OrderedMutex<Embedded, { rank::EMBEDDED }> = device.0.embedded.get();
        embedded.lock().load(device, kernel)
    }

    /// The general entry point stands in for any that the kernel lacks.
    #[inline(always)]
    pub fn get(&self, form: Form) -> &Arc<Entry> {
        let found = self.entries[form as usize]
            .as_ref()
            .or(self.entries[0].as_ref());
        found.expect("every kernel has a general entry point")
    }

    /// One of a launch's buffers, with all that is known of what this kernel does there.
    #[inline(always)]
    pub fn operand<'a>(&self, call: &'a Launch<'_>, buffer: &BufferArg<'a>) -> Operand<'a> {
        Operand::of_argument(call, buffer, self.effects[buffer.param as usize])
    }
}

/// The kernels that a stream has launched, by the address of their `static`, in order. Using one again
/// takes no lock of the device's.
#[derive(Default)]
pub struct KernelCache {
    kernels: Vec<(usize, Cached)>,
    /// The choices that it keeps to, whatever the device is given later.
    pub choices: Option<Snapshot>,
}

/// What a [`KernelCache`] has of one kernel.
pub struct Cached {
    pub entries: Arc<Entries>,
    /// The stand-ins for its statics.
    pub statics: Vec<RetainedOperand>,
    pub last: LastChoice,
    pub tuned: Option<Box<Tuned>>,
}

impl KernelCache {
    /// Has later launches take these choices and no others.
    pub fn keep(&mut self, choices: &Snapshot) {
        if (self.choices.as_ref()).is_none_or(|old| old.version != choices.version) {
            self.kernels.clear();
            self.choices = Some(choices.clone());
        }
    }

    /// The device loads a kernel at its first use.
    #[inline(always)]
    pub fn get(&mut self, device: &Device, kernel: &'static Kernel) -> Result<&mut Cached> {
        let position = match self
            .kernels
            .binary_search_by_key(&key(kernel), |(key, _)| *key)
        {
            Ok(position) => position,
            Err(position) => self.insert(position, device, kernel).map(|()| position)?,
        };
        Ok(&mut self.kernels[position].1)
    }

    #[cold]
    fn insert(&mut self, position: usize, device: &Device, kernel: &'static Kernel) -> Result<()> {
        let entries = Entries::load(device, kernel)?;
        let statics = kernel.statics().iter().map(|used| device.stand_in(used));
        let cached = Cached {
            entries,
            statics: statics.collect::<Result<_>>()?,
            last: LastChoice::new(kernel),
            tuned: Tuned::new(device, kernel, self.choices.as_ref()),
        };
        self.kernels.insert(position, (key(kernel), cached));
        Ok(())
    }
}

#[inline]
fn key(kernel: &'static Kernel) -> usize {
    std::ptr::from_ref(kernel).addr()
}

/// The embedded kernels that a device has loaded. They stay until it closes.
#[derive(Default)]
struct Embedded {
    kernels: HashMap<usize, Arc<Entries>>,
    /// By their text, so that kernels which share a static share its module.
    modules: HashMap<&'static str, Code>,
}

impl Embedded {
    fn load(&mut self, device: &Device, kernel: &'static Kernel) -> Result<Arc<Entries>> {
        if let Some(entries) = self.kernels.get(&key(kernel)) {
            return Ok(Arc::clone(entries));
        }
        let image = image_for(kernel, device.0.architecture)?;
        let ptx = image.ptx;
        if !self.modules.contains_key(ptx) {
            self.modules
                .insert(ptx, Code::load(device, &with_hidden_params(image))?);
        }
        let code = &self.modules[ptx];
        let facts = image.facts;
        let aligned = format!("{}{}", kernel.name(), Form::Aligned.suffix());
        let has_aligned_form = Form::Aligned.plan(kernel.plan()).is_some()
            && code.kernels().any(|name| name == aligned);
        let mut entries = [const { None }; Form::ALL.len()];
        let mut suits_large_blocks = [false; Form::ALL.len()];
        for form in Form::ALL {
            let Some(plan) = form.plan(kernel.plan()) else {
                continue;
            };
            let mut entry = match code.entry(&format!("{}{}", kernel.name(), form.suffix())) {
                // A raw kernel has only the general one.
                Err(Error::NoSuchKernel { .. }) if form != form.general() => continue,
                entry => entry?,
            };
            let expected = plan.end_of_strides(kernel.param_bytes());
            let found = entry.param_bytes();
            if found != expected {
                let name = kernel.name();
                let cause = format!("`{name}` takes {found} bytes of parameters, not {expected}");
                return Err(Error::InvalidPtx { cause });
            }
            (entry.facts, entry.has_aligned_form) = (facts, has_aligned_form);
            entry.function.describe(kernel, form);
            if entry.handle_at.is_some() {
                device.poison().prepare(device.backend())?;
            }
            suits_large_blocks[form as usize] = matches!(form, Form::Aligned | Form::Streaming)
                && shape::suits_large_blocks(kernel, form, &entry)?;
            entries[form as usize] = Some(Arc::new(entry));
        }
        let effects = kernel.params().iter().enumerate();
        let effects = effects.map(|(index, param)| match Effect::of(param.access) {
            Effect::Writes if facts.overwrites(kernel.params(), index) => Effect::Overwrites,
            effect => effect,
        });
        let mut all = entries.iter().flatten();
        let max_threads = all.clone().fold(MAX_BLOCK, |most, entry| {
            most.min(entry.function.max_threads)
        });
        let entries = Arc::new(Entries {
            max_threads: max_threads / WARP as u32 * WARP as u32,
            needs_completion: all.any(|entry| completion::is_needed(kernel, entry)),
            kernel,
            effects: effects.collect(),
            suits_large_blocks,
            entries,
        });
        self.kernels.insert(key(kernel), Arc::clone(&entries));
        Ok(entries)
    }
}
