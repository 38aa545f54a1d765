//! PyTorch's tensors, and what DLPack leaves out of them. PyTorch is never imported here: a program that
//! has one of its tensors has done that.

use std::ops::Range;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyDict;
use pyo3::{IntoPyObjectExt, intern};

use super::errors::Site;
use super::exchange::Exchange;
use super::method::Method;

pub struct Torch {
    /// It has one from 2.11 on. The table cannot say that a tensor is read-only, so no other library's is used.
    pub exchange: Option<Exchange>,
    tensor: Py<PyAny>,
    is_grad_enabled: Py<PyAny>,
    /// It takes a tuple of tensors, if there is an exchange table. Otherwise it takes one.
    increment_version: Py<PyAny>,
    forward_ad: Py<PyAny>,
    /// Its globals, and its level where forward mode is off.
    forward_ad_globals: Py<PyDict>,
    no_level: Py<PyAny>,
    is_neg: Method,
    untyped_storage: Method,
    data_ptr: Method,
    nbytes: Method,
}

impl Torch {
    /// PyTorch, if this is one of its tensors.
    #[inline]
    pub fn of(object: &Bound<'_, PyAny>) -> Option<&'static Self> {
        static TORCH: PyOnceLock<Torch> = PyOnceLock::new();
        let py = object.py();
        let torch = TORCH.get_or_try_init(py, || Self::find(py)).ok()?;
        // Unlike `isinstance`, this cannot be fooled by an object's `__class__`.
        let tensor = torch.tensor.bind(py);
        let is_plain = object.get_type_ptr().cast() == tensor.as_ptr();
        (is_plain || object.get_type().is_subclass(tensor).ok()?).then_some(torch)
    }

    fn find(py: Python<'_>) -> PyResult<Self> {
        let modules = (py.import(intern!(py, "sys"))?).getattr(intern!(py, "modules"))?;
        let torch = modules.get_item(intern!(py, "torch"))?;
        let (tensor, autograd) = (torch.getattr("Tensor")?, torch.getattr("autograd")?);
        let (exchange, storage) = (Exchange::of(&tensor), torch.getattr("UntypedStorage")?);
        let forward_ad = autograd.getattr("forward_ad")?;
        // The second is a wrapper of the first in Python, which doubles its cost.
        let increment_version = match exchange {
            Some(_) => torch.getattr("_C")?.getattr("_increment_version")?,
            None => autograd.getattr("graph")?.getattr("increment_version")?,
        };
        Ok(Self {
            exchange,
            forward_ad_globals: forward_ad.cast::<PyModule>()?.dict().unbind(),
            forward_ad: forward_ad.unbind(),
            no_level: (-1).into_py_any(py)?,
            is_neg: Method::of(&tensor, "is_neg")?,
            untyped_storage: Method::of(&tensor, "untyped_storage")?,
            data_ptr: Method::of(&storage, "data_ptr")?,
            nbytes: Method::of(&storage, "nbytes")?,
            tensor: tensor.unbind(),
            is_grad_enabled: torch.getattr("is_grad_enabled")?.unbind(),
            increment_version: increment_version.unbind(),
        })
    }

    /// Refuses a tensor that a kernel would get wrong.
    pub fn check(
        &self,
        tensor: &Bound<'_, PyAny>,
        is_complex: bool,
        site: Site<'_>,
    ) -> PyResult<()> {
        let py = tensor.py();
        if tensor.getattr(intern!(py, "requires_grad"))?.is_truthy()?
            && self.is_grad_enabled.bind(py).call0()?.is_truthy()?
        {
            return Err(site.value_error(
                "requires grad, which a kernel would lose: call it in a `torch.autograd.Function`, or under `torch.no_grad()`",
            ));
        }
        let level = (self.forward_ad_globals.bind(py)).get_item(intern!(py, "_current_level"))?;
        if !level.is_some_and(|level| level.is(&self.no_level)) {
            let forward_ad = self.forward_ad.bind(py);
            let dual = forward_ad.call_method1(intern!(py, "unpack_dual"), (tensor,))?;
            if !dual.getattr(intern!(py, "tangent"))?.is_none() {
                return Err(site.value_error(
                    "has a tangent, which a kernel would lose: call it in a `torch.autograd.Function` that has a `jvp`",
                ));
            }
        }
        let is_conjugated = || tensor.call_method0(intern!(py, "is_conj"))?.is_truthy();
        if self.is_neg.call(tensor)?.is_truthy()? || (is_complex && is_conjugated()?) {
            return Err(site.value_error(
                "is negated or conjugated lazily: call `resolve_neg()` or `resolve_conj()` first",
            ));
        }
        Ok(())
    }

    /// What owns a tensor's memory. The tensor may be given another at any time.
    pub fn storage<'py>(&self, tensor: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        self.untyped_storage.call(tensor)
    }

    /// The addresses that a storage has now. No Python code runs, unless it is a fake one, which warns.
    pub fn memory(&self, storage: &Bound<'_, PyAny>) -> PyResult<Range<u64>> {
        // Python converts a signed number several times as quickly.
        let ask = |method: &Method| method.call(storage)?.extract().map(i64::cast_unsigned);
        Ok(match ask(&self.data_ptr)? {
            0 => 0..0,
            start => start..u64::saturating_add(start, ask(&self.nbytes)?),
        })
    }

    /// Lets autograd notice that a tensor which it had saved has changed.
    pub fn mark_written(&self, tensor: &Bound<'_, PyAny>) -> PyResult<()> {
        let increment = self.increment_version.bind(tensor.py());
        match self.exchange {
            Some(_) => increment.call1(((tensor,),)).map(drop),
            None => increment.call1((tensor,)).map(drop),
        }
    }
}
