//! Methods that are written in C and take no argument.
//!
//! The stable ABI of Python 3.10 has no quick call, and its slow one costs as much as PyTorch's methods do.

use std::ffi::CStr;
use std::ptr;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyType;

/// A class's own method, which no subclass can replace, and which refuses an object of another type.
pub struct Method {
    class: Py<PyType>,
    descriptor: Py<PyAny>,
    /// What the descriptor would call for an object of just that class.
    function: Option<ffi::PyCFunction>,
}

impl Method {
    pub fn of(class: &Bound<'_, PyAny>, name: &str) -> PyResult<Self> {
        let (class, descriptor) = (class.cast::<PyType>()?, class.getattr(name)?);
        Ok(Self {
            function: function_of(class, &descriptor, name),
            class: class.clone().unbind(),
            descriptor: descriptor.unbind(),
        })
    }

    #[inline]
    pub fn call<'py>(&self, object: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let py = object.py();
        match self.function {
            // SAFETY: the GIL is held, the function is of a base of the object's class, and it takes null for its
            // arguments. The result is owned, or null.
            Some(function) if object.get_type_ptr().cast() == self.class.as_ptr() => unsafe {
                Bound::from_owned_ptr_or_err(py, function(object.as_ptr(), ptr::null_mut()))
            },
            _ => self.descriptor.bind(py).call1((object,)),
        }
    }
}

/// The function behind a descriptor, from the table of the base class that defines it.
fn function_of(
    class: &Bound<'_, PyType>,
    descriptor: &Bound<'_, PyAny>,
    name: &str,
) -> Option<ffi::PyCFunction> {
    let base = descriptor.getattr("__objclass__").ok()?;
    let base = base.cast::<PyType>().ok()?;
    class.is_subclass(base).ok()?.then_some(())?;
    // SAFETY: the slot is null, or is a table that ends with a null name. Its flags say which kind each function is.
    unsafe {
        let table = ffi::PyType_GetSlot(base.as_type_ptr(), ffi::Py_tp_methods);
        let first = ptr::NonNull::new(table.cast::<ffi::PyMethodDef>())?;
        let mut all = (0..).map(|at| first.add(at).as_ref());
        let is_last = |it: &&ffi::PyMethodDef| {
            it.ml_name.is_null() || CStr::from_ptr(it.ml_name).to_bytes() == name.as_bytes()
        };
        let found = all.find(is_last)?;
        (!found.ml_name.is_null() && found.ml_flags == ffi::METH_NOARGS)
            .then(|| found.ml_meth.PyCFunction)
    }
}
