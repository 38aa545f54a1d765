//! Scratch and workspaces from PyTorch's caching allocator, where a guest would use the device's pool.

use pyo3::intern;
use pyo3::prelude::*;

/// Holds what one call has been given. Dropping it gives that back in the order of the call's stream.
pub struct Allocator<'a> {
    /// The function of that name in `support.py`.
    allocate: &'a Py<PyAny>,
    storages: Vec<Py<PyAny>>,
    /// Such as an interruption. The pool serves instead, and the call then raises it.
    pub error: Option<PyErr>,
}

impl<'a> Allocator<'a> {
    pub fn new(allocate: &'a Py<PyAny>) -> Self {
        Self {
            allocate,
            storages: Vec::new(),
            error: None,
        }
    }

    /// `stream` must be PyTorch's current one on that GPU.
    pub fn allocate(&mut self, bytes: usize, gpu: usize, stream: usize) -> Option<u64> {
        let address = Python::attach(|py| -> PyResult<_> {
            let storage = self.allocate.call1(py, (bytes, gpu, stream))?;
            if storage.is_none(py) {
                return Ok(None);
            }
            let storage = self.storages.push_mut(storage).bind(py);
            storage.call_method0(intern!(py, "data_ptr"))?.extract()
        });
        address.map_err(|error| self.error = Some(error)).ok()?
    }
}
