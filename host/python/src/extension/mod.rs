//! The module that Python imports.
//!
//! `support.py` wraps each [`Launcher`] in a plain function, which Python binds arguments for and
//! `torch.compile` can trace. A call then goes through these files in order:
//!
//! | File | Does |
//! |---|---|
//! | `lent`, `exchange`, `torch`, `method` | Read each tensor's address, layout and stream, through DLPack |
//! | `arguments`, `numbers` | Choose the instance, and make the checks that Rust's types and borrows would |
//! | `gpu`, `emulator` | Launch it as a guest, without the GIL |
//! | `allocator` | Takes its scratch from PyTorch |
//! | `errors` | Makes exceptions of what went wrong |

#![allow(unsafe_code)]

mod allocator;
mod arguments;
mod emulator;
mod errors;
mod exchange;
mod gpu;
mod lent;
mod method;
mod numbers;
mod torch;

use std::ffi::{CStr, CString};
use std::ptr;

use pyo3::exceptions::{PyImportError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use smallvec::SmallVec;
use warpsmith::{Dim3, Error, GuestStream};
use warpsmith_export::{Value, Values};

use self::allocator::Allocator;
use self::errors::{Failure, KernelPanic, Site};
use self::lent::{Lent, Place};
use crate::catalogue::{self, Body, Function, Instance};
use crate::queue::AlgorithmQueue;

const SUPPORT: &CStr = pyo3::ffi::c_str!(include_str!("support.py"));

/// Gives the module its functions.
pub fn fill(module: &Bound<'_, PyModule>, crates: &[&str]) -> PyResult<()> {
    let (py, own) = (module.py(), module.name()?.to_string());
    let package = own.rsplit_once('.').map_or(&*own, |(package, _)| package);
    let (file, name) = (
        format!("{package}/_support.py"),
        format!("{package}._support"),
    );
    let support = PyModule::from_code(py, SUPPORT, &CString::new(file)?, &CString::new(name)?)?;

    let panic = py.get_type::<KernelPanic>();
    panic.setattr("__module__", package)?;
    module.add("KernelPanic", panic)?;
    module.add("register_operators", support.getattr("register_operators")?)?;
    module.add_function(wrap_pyfunction!(synchronize, module)?)?;
    for function in catalogue::functions(crates).map_err(PyImportError::new_err)? {
        let (name, doc, schema) = (
            function.name.clone(),
            function.doc.clone(),
            function.schema(),
        );
        let names = Vec::from_iter(function.parameters().iter().map(|it| it.name.clone()));
        let text = (function.declaration(), names, function.options.clone());
        let launcher = Launcher {
            function,
            export: support.getattr("export")?.unbind(),
            allocate: support.getattr("allocate")?.unbind(),
        };
        let wrapper = support.call_method1("wrap", (launcher, &name, doc, text, schema))?;
        module.add(name, wrapper)?;
    }
    support.call_method1("finish", (module.getattr("synchronize")?,))?;
    Ok(())
}

/// Waits for each GPU that the package has used, and raises any panic that no call has raised.
#[pyfunction]
fn synchronize(py: Python<'_>) -> PyResult<()> {
    (py.detach(gpu::synchronize)).map_err(|error| errors::exception(py, error))
}

/// Runs a function. It takes the arguments and then the options, all by position, and `None` for any left out.
#[pyclass(frozen)]
struct Launcher {
    function: Function,
    /// The functions of these names in `support.py`.
    export: Py<PyAny>,
    allocate: Py<PyAny>,
}

#[pymethods]
impl Launcher {
    #[pyo3(signature = (*given))]
    fn __call__(&self, given: &Bound<'_, PyTuple>) -> PyResult<()> {
        let (py, function) = (given.py(), &self.function);
        let (parameters, name) = (function.parameters(), &*function.name);
        if given.len() > parameters.len() + function.options.len() {
            return Err(PyTypeError::new_err(format!(
                "{name}() has too many arguments"
            )));
        }
        let mut given = given.iter();
        let mut next = || given.next().filter(|object| !object.is_none());
        let objects = SmallVec::<[_; 8]>::from_iter(parameters.iter().map(|_| next()));

        let mut tensors = SmallVec::new();
        self.lend(py, &objects, &mut tensors)?;
        let instance = arguments::choose(function, &tensors)?;
        let mut values = SmallVec::new();
        arguments::convert_others(name, instance, &objects, &mut values)?;
        let mut is_plain = (objects.iter().zip(&tensors)).all(|(object, tensor)| {
            tensor.is_some() || object.as_ref().is_none_or(numbers::is_plain)
        });
        let mut options = [None; 2];
        for (option, keyword) in options.iter_mut().zip(&function.options) {
            if let Some(object) = next() {
                is_plain &= numbers::is_plain(&object);
                *option = Some(numbers::extent(&object, Site::new(name, keyword))?);
            }
        }
        // The numbers' types come from the dtypes, but a number's own code may have changed any tensor.
        if !is_plain {
            tensors.clear();
            self.lend(py, &objects, &mut tensors)?;
            if !ptr::eq(instance, arguments::choose(function, &tensors)?) {
                let message = format!("{name}() has a tensor whose dtype changed during the call");
                return Err(PyTypeError::new_err(message));
            }
        }
        let place = arguments::place(function, &tensors)?;
        arguments::convert_tensors(py, name, instance, &tensors, &mut values)?;

        let job = Job {
            instance,
            values: &mut values,
            options,
        };
        let must_wait = tensors.iter().flatten().any(|tensor| tensor.must_wait);
        let is_torchs = (tensors.iter().flatten()).any(|tensor| tensor.torch.is_some());
        let mut allocator = Allocator::new(&self.allocate, &tensors);
        // SAFETY: the values have passed every check of `arguments`, and only the allocator runs Python, which it checks. `tensors` holds
        // each one's capsule or storage until this returns. After that their library frees them only in the order
        // of this stream. To resize one from another thread meanwhile is undefined for the library's own work too.
        // The allocator keeps its memory until this returns, and follows the stream and its capture.
        let run = || unsafe {
            match place {
                Place::Host => emulator::run(job),
                Place::Gpu { index, stream } => {
                    let allocate = &mut |bytes| allocator.allocate(bytes, index, stream);
                    gpu::run(job, index, stream, must_wait, is_torchs.then_some(allocate))
                }
            }
        };
        let outcome = py.detach(run);

        // On a GPU, these can fail after a launch.
        let may_have_run = must_wait || matches!(instance.body, Body::Algorithm(_));
        let is_written = match &outcome {
            Ok(()) => true,
            // An earlier kernel's panic is raised in place of this call's work, unless the call has waited.
            Err(Failure::Runtime(Error::Panic(_))) => place != Place::Host && must_wait,
            Err(Failure::Runtime(_)) => place != Place::Host && may_have_run,
            Err(Failure::Missing(_) | Failure::Refused(..)) => false,
        };
        if is_written {
            for ((parameter, object), tensor) in parameters.iter().zip(&objects).zip(&tensors) {
                if parameter.tensor().is_some_and(|kind| kind.is_written)
                    && let Some((torch, _)) = tensor.as_ref().and_then(|it| it.torch.as_ref())
                    && let Some(object) = object
                {
                    torch.mark_written(object)?;
                }
            }
        }
        match (outcome, allocator.error) {
            (Err(Failure::Runtime(panic @ Error::Panic(_))), _) => {
                Err(errors::exception(py, panic))
            }
            (_, Some(cause)) => Err(cause),
            (outcome, None) => {
                outcome.map_err(|failure| failure.raise(py, name, instance, &tensors))
            }
        }
    }
}

impl Launcher {
    /// Gives `tensors`, which must be empty, an entry for each parameter.
    #[inline]
    fn lend<'py>(
        &self,
        py: Python<'py>,
        objects: &[Option<Bound<'py, PyAny>>],
        tensors: &mut SmallVec<[Option<Lent<'py>>; 8]>,
    ) -> PyResult<()> {
        let (export, stream) = (self.export.bind(py), &mut None);
        for (parameter, object) in self.function.parameters().iter().zip(objects) {
            let site = Site::new(&self.function.name, &parameter.name);
            tensors.push(match (parameter.tensor(), object) {
                (Some(_), Some(object)) => Some(Lent::new(object, export, stream, site)?),
                (_, None) if !parameter.is_optional => {
                    return Err(site.type_error("cannot be None"));
                }
                _ => None,
            });
        }
        Ok(())
    }
}

/// A call that has been checked.
struct Job<'a> {
    instance: &'a Instance,
    values: &'a mut [Value],
    /// The grid and the block.
    options: [Option<Dim3>; 2],
}

impl Job<'_> {
    /// # Safety
    ///
    /// The values must be as [`Values::new`] asks, for this instance and this queue.
    unsafe fn submit(&mut self, mut stream: GuestStream<'_>) -> Result<(), Failure> {
        match self.instance.body {
            Body::Algorithm(algorithm) => {
                let parameters = &self.instance.parameters;
                let mut queue = AlgorithmQueue::new(stream.batch(), parameters, self.values);
                // SAFETY: passed on from the caller.
                match (algorithm.run)(&mut queue, &mut unsafe { Values::new(self.values) })? {
                    Ok(()) => Ok(queue.submit()?),
                    Err(error) => Err(Failure::Refused(error, queue.blamed)),
                }
            }
            Body::Kernel(kernel) => {
                // SAFETY: passed on from the caller.
                let mut call = (kernel.call)(&mut unsafe { Values::new(self.values) })?;
                if let Some(grid) = self.options[0] {
                    call = call.grid(grid);
                }
                if let Some(block) = self.options[1] {
                    call = call.block(block);
                }
                Ok(stream.launch(call)?)
            }
        }
    }
}
