//! Scratch and workspaces from PyTorch's caching allocator, where a guest would use the device's pool.

use std::ops::Range;

use pyo3::exceptions::PyRuntimeError;
use pyo3::intern;
use pyo3::prelude::*;

use super::lent::Lent;

/// The guest refuses this address, and so fails the call with nothing submitted.
const REFUSAL: u64 = 0;

/// Holds what one call has been given. Dropping it gives that back in the order of the call's stream.
pub struct Allocator<'a, 'py> {
    /// The function of that name in `support.py`.
    allocate: &'a Py<PyAny>,
    tensors: &'a [Option<Lent<'py>>],
    storages: Vec<Py<PyAny>>,
    /// Such as an interruption. The call fails, and must raise this.
    pub error: Option<PyErr>,
}

// SAFETY: it only crosses `Python::detach`, which stays in its thread, and it uses the tensors only while attached again.
unsafe impl Send for Allocator<'_, '_> {}

impl<'a, 'py> Allocator<'a, 'py> {
    pub fn new(allocate: &'a Py<PyAny>, tensors: &'a [Option<Lent<'py>>]) -> Self {
        Self {
            allocate,
            tensors,
            storages: Vec::new(),
            error: None,
        }
    }

    /// `stream` must be PyTorch's current one on that GPU.
    pub fn allocate(&mut self, bytes: usize, gpu: usize, stream: usize) -> Option<u64> {
        let address = Python::attach(|py| -> PyResult<_> {
            // A finaliser or a signal's handler may run in there, after the tensors were checked.
            let before = self.memory()?;
            let storage = self.allocate.call1(py, (bytes, gpu, stream))?;
            if self.memory()? != before {
                return Err(PyRuntimeError::new_err(
                    "a tensor's storage was resized during the call",
                ));
            }
            if storage.is_none(py) {
                return Ok(None);
            }
            let storage = self.storages.push_mut(storage).bind(py);
            storage.call_method0(intern!(py, "data_ptr"))?.extract()
        });
        address.unwrap_or_else(|error| {
            self.error = Some(error);
            Some(REFUSAL)
        })
    }

    fn memory(&self) -> PyResult<Vec<Range<u64>>> {
        let storages = self
            .tensors
            .iter()
            .flatten()
            .filter_map(|it| it.torch.as_ref());
        storages
            .map(|(torch, storage)| torch.memory(storage))
            .collect()
    }
}
