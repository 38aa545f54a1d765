//! PTX from any compiler.

use std::fmt;
use std::sync::Arc;

use crate::backend::no_cuda::{self, Deferred};
use crate::launch::entry::{Code, Entry};
use crate::{Device, Result};

/// A loaded PTX module. It stays loaded while its kernels run, even if it is dropped.
#[doc(alias = "CUmodule")]
#[derive(Clone)]
pub struct Module(Arc<Loaded>);

struct Loaded {
    code: Deferred<Arc<Code>>,
    text_bytes: usize,
    device: Device,
}

/// A kernel of a [`Module`].
#[doc(alias = "CUfunction")]
#[derive(Clone)]
pub struct Function {
    pub(crate) entry: Arc<Entry>,
    pub(super) module: Module,
}

impl Device {
    /// Loads PTX from any compiler.
    #[doc(alias = "cuModuleLoadData")]
    pub fn load(&self, ptx: &str) -> Result<Module> {
        self.make_room()?;
        let code = Arc::new(Code::load(self, ptx)?);
        Ok(Module(Arc::new(Loaded {
            code: code.into(),
            text_bytes: ptx.len(),
            device: self.clone(),
        })))
    }
}

impl Module {
    pub(super) fn device(&self) -> &Device {
        &self.0.device
    }

    /// The names of its kernels.
    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        self.0.code.kernels()
    }

    /// One of its kernels.
    #[doc(alias = "cuModuleGetFunction")]
    pub fn function(&self, name: &str) -> Result<Function> {
        no_cuda::check()?;
        Ok(Function {
            entry: Arc::new(self.0.code.entry(name)?),
            module: self.clone(),
        })
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // The driver's own footprint is unknown, so each module counts as a MiB more than its text.
        let bytes = self.text_bytes + (1 << 20);
        self.device.discard(Arc::clone(&self.code), bytes);
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Module")
            .field(&self.kernels().collect::<Vec<_>>())
            .finish()
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Function")
            .field(&self.entry.signature.name)
            .finish()
    }
}
