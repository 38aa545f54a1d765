//! Exceptions.

use std::fmt::Display;

use pyo3::create_exception;
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use warpsmith::{Error, Panic};
use warpsmith_export::Missing;

use super::lent::Lent;
use crate::catalogue::Instance;
use crate::queue::Arguments;

create_exception!(
    _kernels,
    KernelPanic,
    PyRuntimeError,
    "A kernel panicked. Its `kernel`, `file`, `line` and `column` say where."
);

/// An argument of a function, which begins each message about it.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    function: &'a str,
    argument: &'a str,
}

impl<'a> Site<'a> {
    pub fn new(function: &'a str, argument: &'a str) -> Self {
        Self { function, argument }
    }

    #[cold]
    pub fn type_error(self, fault: impl Display) -> PyErr {
        PyTypeError::new_err(self.message(fault))
    }

    #[cold]
    pub fn value_error(self, fault: impl Display) -> PyErr {
        PyValueError::new_err(self.message(fault))
    }

    /// For an object that is not at all what the parameter takes.
    #[cold]
    pub fn wrong_type(self, wanted: impl Display, object: &Bound<'_, PyAny>) -> PyErr {
        match object.get_type().name() {
            Ok(found) => self.type_error(format_args!("must be {wanted}, not {found}")),
            Err(error) => error,
        }
    }

    fn message(self, fault: impl Display) -> String {
        format!("{}(): argument `{}` {fault}", self.function, self.argument)
    }
}

/// Why a checked call did not run, or did not end well.
pub enum Failure {
    Missing(usize),
    /// An algorithm failed, with nothing submitted, at work that came from these arguments.
    Refused(Error, Arguments),
    Runtime(Error),
}

impl From<Missing> for Failure {
    fn from(Missing(position): Missing) -> Self {
        Self::Missing(position)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Runtime(error)
    }
}

impl Failure {
    #[cold]
    pub fn raise(
        self,
        py: Python<'_>,
        function: &str,
        instance: &Instance,
        tensors: &[Option<Lent<'_>>],
    ) -> PyErr {
        match self {
            Self::Missing(position) => Site::new(function, &instance.parameters[position].name)
                .type_error("cannot be None, since another field of its parameter is given"),
            Self::Refused(error, blamed) if is_wrong_value(&error) => {
                let all = instance.parameters.iter().zip(tensors).enumerate();
                // The algorithm's own use of a shape may have failed, and then any could be the cause.
                let all = all.filter(|(at, _)| blamed.is_empty() || blamed.contains(at));
                let shapes = Vec::from_iter(all.filter_map(|(_, (parameter, tensor))| {
                    let (name, Lent { shape, rank, .. }) = (&parameter.name, tensor.as_ref()?);
                    Some(format!("`{name}` has shape {:?}", &shape[..*rank]))
                }));
                let shapes = shapes.join(" and ");
                PyValueError::new_err(format!("{function}(): {error}, where argument {shapes}"))
            }
            Self::Refused(error, _) | Self::Runtime(error) => exception(py, error),
        }
    }
}

pub fn exception(py: Python<'_>, error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Panic(panic) => with_place(py, KernelPanic::new_err(message), &panic),
        Error::NoGrid { kernel } => PyValueError::new_err(format!(
            "kernel `{kernel}` has no elements, rows or tiles to take its grid from: pass `grid=`"
        )),
        _ if is_wrong_value(&error) => PyValueError::new_err(message),
        Error::OutOfMemory { .. } => PyMemoryError::new_err(message),
        _ => PyRuntimeError::new_err(message),
    }
}

fn is_wrong_value(error: &Error) -> bool {
    matches!(
        error,
        Error::BadSetting {
            setting: "a tolerance",
            ..
        } | Error::CopyLength { .. }
            | Error::Layout(_)
            | Error::LengthMismatch { .. }
            | Error::Limit { .. }
            | Error::NotAMatrix { .. }
            | Error::OutOfRange { .. }
            | Error::Requirement { .. }
            | Error::ShapeMismatch { .. }
            | Error::TotalLength { .. }
            | Error::Views { .. }
            | Error::WrongBlock { .. }
            | Error::WrongGrid { .. }
    )
}

fn with_place(py: Python<'_>, error: PyErr, panic: &Panic) -> PyErr {
    let value = error.value(py);
    // The message has all of these, so it is raised even if one cannot be set.
    _ = value.setattr("kernel", panic.kernel);
    _ = value.setattr("file", &panic.file);
    _ = value.setattr("line", panic.line);
    _ = value.setattr("column", panic.column);
    error
}
