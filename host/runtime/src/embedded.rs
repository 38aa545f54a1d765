//! Loads embedded kernels at their first use, and finds them again quickly.

use std::collections::HashMap;
use std::sync::Arc;

use warpsmith_abi::FLAT_SUFFIX;

use crate::entry::{Code, Entry};
use crate::report::ptx::with_handles;
use crate::{Device, Error, Kernel, Result, lock, shape};

/// The entry points of a `#[kernel]`.
pub struct Entries {
    pub general: Entry,
    /// A raw kernel has none.
    pub flat: Option<Entry>,
    pub suits_large_blocks: bool,
}

/// The kernels that a stream has launched, by the address of their `static`, in order.
#[derive(Default)]
pub struct KernelCache(Vec<(usize, Arc<Entries>)>);

impl KernelCache {
    /// A kernel's entry points, which the device loads at their first use.
    #[inline]
    pub fn get(&mut self, device: &Device, kernel: &'static Kernel) -> Result<&Arc<Entries>> {
        let position = match self.0.binary_search_by_key(&key(kernel), |(key, _)| *key) {
            Ok(position) => position,
            Err(position) => self.insert(position, device, kernel).map(|()| position)?,
        };
        Ok(&self.0[position].1)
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
        let mut flat = match code.entry(&format!("{}{FLAT_SUFFIX}", kernel.name())) {
            Err(Error::NoSuchKernel { .. }) => None,
            other => Some(other?),
        };
        let (found, expected) = (general.param_bytes(), kernel.param_bytes());
        if found != expected {
            let cause = format!(
                "`{}` takes {found} bytes of parameters, not {expected}",
                kernel.name()
            );
            return Err(Error::InvalidPtx { cause });
        }
        for entry in flat.iter_mut().chain([&mut general]) {
            entry.function.describe(kernel);
        }
        if general.handle_at.is_some() {
            device.journal().prepare(device.backend())?;
        }
        let entries = Arc::new(Entries {
            suits_large_blocks: shape::suits_large_blocks(kernel, flat.as_ref())?,
            general,
            flat,
        });
        self.kernels.insert(key(kernel), Arc::clone(&entries));
        Ok(entries)
    }
}
