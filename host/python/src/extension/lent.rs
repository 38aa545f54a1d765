//! A tensor of another library, for the length of a call.

use std::{fmt, slice};

use pyo3::exceptions::PyException;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use warpsmith::dlpack::sys::{self, DataType, DlTensor, Legacy, Versioned};
use warpsmith_abi::MAX_RANK;

use super::errors::Site;
use super::torch::Torch;
use crate::element::Scalar;

/// The handle of CUDA's legacy default stream, which null stands for too.
const LEGACY_STREAM: usize = 1;

/// A kernel's axes, and one for the lanes of an element.
const MOST_AXES: usize = MAX_RANK + 1;

pub const NO_MEMORY: &str = "has no memory of its own";

/// Where a tensor lies, and so where a kernel runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Host,
    /// With the stream that the tensor's library now works in.
    Gpu {
        index: usize,
        stream: usize,
    },
}

pub struct Lent<'py> {
    pub address: u64,
    pub dtype: DataType,
    pub rank: usize,
    pub shape: [usize; MOST_AXES],
    /// One that is never taken may be anything, and libraries differ there, so it is 0 here.
    pub strides: [usize; MOST_AXES],
    pub place: Place,
    pub is_read_only: bool,
    /// Whether its library may free or use it with no regard for work in the stream.
    pub must_wait: bool,
    /// PyTorch and the tensor's storage, if it is that library's. To hold the tensor would not keep its memory.
    pub torch: Option<(&'static Torch, Bound<'py, PyAny>)>,
    /// It is never marked as used, so it deletes its own managed tensor.
    _capsule: Option<Bound<'py, PyCapsule>>,
}

impl<'py> Lent<'py> {
    /// `export` is that function of `support.py`, for a tensor with no exchange table.
    #[inline]
    pub fn new(
        object: &Bound<'py, PyAny>,
        export: &Bound<'py, PyAny>,
        known_stream: &mut Option<(usize, usize)>,
        site: Site<'_>,
    ) -> PyResult<Self> {
        let torch = Torch::of(object);
        let mut lent = match torch.and_then(|torch| torch.exchange.as_ref()) {
            // SAFETY: the table is PyTorch's, as the object is, and the description is read at once.
            Some(exchange) => unsafe {
                let described = exchange.describe(object, known_stream);
                let (tensor, stream) = described.map_err(|cause| unshared(object, cause, site))?;
                Self::read(&tensor, stream, site)?
            },
            None => Self::export(object, export, site)?,
        };
        if let Some(torch) = torch {
            torch.check(
                object,
                lent.dtype.code == Scalar::Complex(8).dtype().code,
                site,
            )?;
            let storage = torch.storage(object);
            lent.torch = Some((
                torch,
                storage.map_err(|cause| no_memory(object.py(), cause, site))?,
            ));
        }
        Ok(lent)
    }

    /// Refuses a tensor of PyTorch's whose span of `bytes` is not in the storage that this holds. Its address is
    /// an offset from its storage's, even if that has none or has shrunk.
    #[inline]
    pub fn check_memory(&self, bytes: u64, site: Site<'_>) -> PyResult<()> {
        let Some((torch, storage)) = self.torch.as_ref().filter(|_| bytes > 0) else {
            return Ok(());
        };
        let memory =
            (torch.memory(storage)).map_err(|cause| no_memory(storage.py(), cause, site))?;
        if memory.is_empty() {
            return Err(site.value_error(NO_MEMORY));
        }
        if self.address < memory.start || self.address.saturating_add(bytes) > memory.end {
            return Err(site.value_error("reaches outside its storage"));
        }
        Ok(())
    }

    fn export(
        object: &Bound<'py, PyAny>,
        export: &Bound<'py, PyAny>,
        site: Site<'_>,
    ) -> PyResult<Self> {
        if !object.hasattr(intern!(object.py(), "__dlpack__"))? {
            return Err(site.wrong_type("a tensor that has DLPack", object));
        }
        let refuse = |cause| unshared(object, cause, site);
        let exported = export.call1((object,)).and_then(|all| all.extract());
        let (capsule, stream, narrow_float, is_mutable): (
            Bound<'py, PyCapsule>,
            Option<usize>,
            Option<String>,
            bool,
        ) = exported.map_err(refuse)?;
        // SAFETY: a capsule's name says what it holds, and it keeps that. Every version begins with its number.
        let (lent, flags) = unsafe {
            let (tensor, flags) = if capsule.is_valid_checked(Some(c"dltensor_versioned")) {
                let managed = capsule.pointer_checked(Some(c"dltensor_versioned"))?;
                let [major, _] = managed.cast::<[u32; 2]>().read();
                if major != sys::VERSION[0] {
                    return Err(site.type_error(format_args!(
                        "is of DLPack {major}, and only version 1 is known"
                    )));
                }
                let managed = managed.cast::<Versioned>().as_ref();
                (&managed.dl_tensor, managed.flags)
            } else {
                let managed = capsule.pointer_checked(Some(c"dltensor")).map_err(refuse)?;
                // This kind cannot say that it is read-only.
                let flags = if is_mutable { 0 } else { sys::FLAG_READ_ONLY };
                (&managed.cast::<Legacy>().as_ref().dl_tensor, flags)
            };
            (
                Self::read(tensor, stream.unwrap_or(LEGACY_STREAM), site)?,
                flags,
            )
        };
        let mut narrow_floats = [Scalar::Bfloat16, Scalar::E4m3, Scalar::E5m2].into_iter();
        let narrow_float =
            narrow_float.and_then(|name| narrow_floats.find(|it| it.to_string() == name));
        Ok(Self {
            dtype: narrow_float.map_or(lent.dtype, Scalar::dtype),
            // What a kernel wrote to a copy would be lost.
            is_read_only: flags & (sys::FLAG_READ_ONLY | sys::FLAG_IS_COPIED) != 0,
            must_wait: stream.is_none(),
            _capsule: Some(capsule),
            ..lent
        })
    }

    /// # Safety
    ///
    /// The shape and the strides must each be null, or have `ndim` numbers.
    #[inline]
    unsafe fn read(tensor: &DlTensor, stream: usize, site: Site<'_>) -> PyResult<Self> {
        let DlTensor { device, ndim, .. } = *tensor;
        let place = match device.gpu() {
            Some(index) => Place::Gpu {
                index,
                stream: stream.max(LEGACY_STREAM),
            },
            None if device.is_host() => Place::Host,
            None => {
                return Err(site.value_error(format_args!(
                    "is on {device}, and must be on a CUDA GPU or the host"
                )));
            }
        };
        let Ok(rank @ ..=MOST_AXES) = usize::try_from(ndim) else {
            return Err(
                site.value_error(format_args!("has {ndim} axes, and the most is {MAX_RANK}"))
            );
        };
        let numbers = |first: *const i64| match rank {
            0 => Some(&[][..]),
            // SAFETY: as the caller promises.
            _ => (!first.is_null()).then(|| unsafe { slice::from_raw_parts(first, rank) }),
        };
        let extents = numbers(tensor.shape).filter(|all| all.iter().all(|&extent| extent >= 0));
        let extents = extents.ok_or_else(|| site.value_error("has no valid shape"))?;
        let (given, is_empty) = (numbers(tensor.strides), extents.contains(&0));
        let (mut shape, mut strides, mut dense) = ([0; MOST_AXES], [0; MOST_AXES], 1_i64);
        for (axis, &extent) in extents.iter().enumerate().rev() {
            shape[axis] = extent as usize;
            if extent > 1 && !is_empty {
                strides[axis] =
                    usize::try_from(given.map_or(dense, |all| all[axis])).map_err(|_| {
                        site.value_error("has a negative stride: make a contiguous copy")
                    })?;
            }
            dense = dense.saturating_mul(extent);
        }
        Ok(Self {
            address: match tensor.data {
                0 => 0,
                data => (data as u64).saturating_add(tensor.byte_offset),
            },
            dtype: tensor.dtype,
            rank,
            shape,
            strides,
            place,
            is_read_only: false,
            must_wait: false,
            torch: None,
            _capsule: None,
        })
    }
}

/// The error of a library that will not describe its tensor.
#[cold]
fn unshared(object: &Bound<'_, PyAny>, cause: PyErr, site: Site<'_>) -> PyErr {
    let error = site.type_error(format_args!("cannot be shared through DLPack: {cause}"));
    caused(object.py(), error, cause)
}

#[cold]
fn no_memory(py: Python<'_>, cause: PyErr, site: Site<'_>) -> PyErr {
    caused(py, site.value_error(NO_MEMORY), cause)
}

/// An interruption stays what it is.
fn caused(py: Python<'_>, error: PyErr, cause: PyErr) -> PyErr {
    if !cause.is_instance_of::<PyException>(py) {
        return cause;
    }
    error.set_cause(py, Some(cause));
    error
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => f.write_str("the host"),
            Self::Gpu { index, .. } => write!(f, "gpu:{index}"),
        }
    }
}
