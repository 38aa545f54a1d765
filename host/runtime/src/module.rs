//! PTX from any compiler, and its unchecked launch.

#![allow(unsafe_code)]

use std::fmt;
use std::sync::Arc;

use crate::confined::{self, Deferred};
use crate::device::Garbage;
use crate::entry::{Code, Entry};
use crate::{Arg, Device, LaunchConfig, Result, Stream, argument};

/// A loaded PTX module. It stays loaded while its kernels run, even if it is dropped.
#[derive(Clone)]
pub struct Module(Arc<Loaded>);

struct Loaded {
    code: Deferred<Arc<Code>>,
    text_bytes: usize,
    device: Device,
}

/// A kernel of a [`Module`].
#[derive(Clone)]
pub struct Function {
    pub(crate) entry: Arc<Entry>,
    module: Module,
}

impl Device {
    /// Loads PTX from any compiler.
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
    /// The names of its kernels.
    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        self.0
            .code
            .signatures
            .iter()
            .map(|signature| signature.name.as_str())
    }

    /// One of its kernels.
    pub fn function(&self, name: &str) -> Result<Function> {
        confined::check()?;
        Ok(Function {
            entry: Arc::new(self.0.code.entry(name)?),
            module: self.clone(),
        })
    }
}

impl Function {
    /// Checks a launch on `device`, and lays its arguments out as the parameters.
    pub(crate) fn pack(
        &self,
        device: &Device,
        config: LaunchConfig,
        args: &[Arg<'_>],
    ) -> Result<Vec<u8>> {
        device.check_owns(
            &self.module.0.device,
            format_args!("kernel `{}`", self.entry.signature.name),
        )?;
        self.entry.check(config)?;
        argument::pack(&self.entry, args)
    }

    /// What errors call an argument.
    pub(crate) fn name_of(&self, index: usize) -> String {
        format!("argument {index} of kernel `{}`", self.entry.name())
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // The driver's own footprint is unknown, so each module counts as a MiB more than its text.
        self.device.discard(Garbage::new(
            Arc::clone(&self.code),
            self.text_bytes + (1 << 20),
        ));
    }
}

impl Stream {
    /// Submits a kernel of a [`Module`]. It does not wait.
    ///
    /// The arguments are checked against the PTX parameter list: their number, their sizes, and
    /// whether each is a float. Their memory is ordered and kept alive as in any launch.
    ///
    /// # Safety
    ///
    /// In this shape and with these arguments, the kernel must stay within the memory that it is
    /// given, write only what is given as mutable, and have no data race.
    pub unsafe fn launch_raw(
        &self,
        function: &Function,
        config: LaunchConfig,
        args: &[Arg<'_>],
    ) -> Result<()> {
        let params = function.pack(self.device(), config, args)?;
        let clock = &mut self.state()?.clock;
        let mut operation = self.begin(clock);
        for (index, arg) in args.iter().enumerate() {
            if let Some(operand) = arg.operand() {
                operation.claim(operand, || function.name_of(index))?;
            }
        }
        // SAFETY: the parameters are laid out as the device says, the kernel's conduct is the
        // caller's promise, and the memory and the module last until the device is done with them.
        operation.submit_using(args.iter().filter_map(Arg::operand), |stream| unsafe {
            function.entry.launch(stream, config, &params)
        })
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
