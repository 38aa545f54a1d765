//! A managed tensor, to and from the pointer that libraries pass.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::{fmt, slice};

use super::Element;
use super::sys::{self, DataType, Deleter, DlTensor, Legacy, Versioned};
use crate::backend::implicit_sync::SyncOnDrop;
use crate::backend::no_cuda::Deferred;
use crate::{InteropError, Result};

/// An array on its way between two libraries. If it is dropped, its producer's deleter is called.
pub struct Tensor {
    pub(super) data: usize,
    pub(super) byte_offset: u64,
    pub(super) device: sys::Device,
    pub(super) dtype: DataType,
    pub(super) flags: u64,
    pub(super) layout: Layout,
    pub(super) _keeper: Deferred<Box<dyn Send>>,
}

pub(super) struct Layout {
    /// None is negative, and their product fits.
    pub shape: Vec<i64>,
    pub strides: Vec<i64>,
}

/// Another library's managed tensor.
struct Foreign(*mut c_void, Option<Deleter>);

// SAFETY: whoever gave it promised that any thread may call the deleter.
unsafe impl Send for Foreign {}

impl Drop for Foreign {
    fn drop(&mut self) {
        if let Some(deleter) = self.1 {
            // SAFETY: it is this tensor's deleter, and is called only here.
            unsafe { deleter(self.0) }
        }
    }
}

fn malformed(reason: &'static str) -> InteropError {
    InteropError::Malformed { reason }
}

impl Tensor {
    /// Takes over a `DLManagedTensorVersioned`, as in a Python capsule named `dltensor_versioned`.
    /// Its deleter is called exactly once, even if this fails.
    ///
    /// # Safety
    ///
    /// It must be null, or valid and the caller's to delete. Any thread may call the deleter.
    pub unsafe fn from_raw(raw: *mut c_void) -> Result<Self> {
        if raw.is_null() {
            return Err(malformed("its pointer is null").into());
        }
        let managed = raw.cast::<Versioned>();
        // SAFETY: every version has the first two of these fields, and ours has the others.
        unsafe {
            let ([major, minor], keeper) = ((*managed).version, keep(raw, (*managed).deleter));
            if major != sys::VERSION[0] {
                return Err(InteropError::Version { major, minor }.into());
            }
            Self::read((*managed).dl_tensor, (*managed).flags, keeper)
        }
    }

    /// As [`from_raw`](Self::from_raw), for a `DLManagedTensor`, as in a capsule named `dltensor`.
    ///
    /// # Safety
    ///
    /// As for [`from_raw`](Self::from_raw).
    pub unsafe fn from_legacy_raw(raw: *mut c_void) -> Result<Self> {
        if raw.is_null() {
            return Err(malformed("its pointer is null").into());
        }
        let managed = raw.cast::<Legacy>();
        // SAFETY: as the caller promises.
        unsafe { Self::read((*managed).dl_tensor, 0, keep(raw, (*managed).deleter)) }
    }

    /// # Safety
    ///
    /// The shape and the strides must each be null, or have `ndim` numbers.
    unsafe fn read(
        dl_tensor: DlTensor,
        flags: u64,
        keeper: Deferred<Box<dyn Send>>,
    ) -> Result<Self> {
        let ndim = usize::try_from(dl_tensor.ndim)
            .map_err(|_| malformed("its number of dimensions is negative"))?;
        let numbers = |first: *const i64| match ndim {
            0 => Some(Vec::new()),
            // SAFETY: as the caller promises.
            _ => (!first.is_null()).then(|| unsafe { slice::from_raw_parts(first, ndim) }.to_vec()),
        };
        let shape = numbers(dl_tensor.shape).ok_or(malformed("it has no shape"))?;
        let mut layout = Layout::contiguous(shape).ok_or(malformed(
            "an extent is negative, or their product is too large",
        ))?;
        layout.strides = numbers(dl_tensor.strides).unwrap_or(layout.strides);
        Ok(Self {
            data: dl_tensor.data,
            byte_offset: dl_tensor.byte_offset,
            device: dl_tensor.device,
            dtype: dl_tensor.dtype,
            flags,
            layout,
            _keeper: keeper,
        })
    }

    /// A `DLManagedTensorVersioned`, whose deleter the consumer must call once. It may do so on any
    /// thread, though not in a CUDA callback of its own.
    pub fn into_raw(self) -> *mut c_void {
        let managed = Versioned {
            version: sys::VERSION,
            context: null_mut(),
            deleter: Some(delete::<Versioned>),
            flags: self.flags,
            dl_tensor: self.dl_tensor(),
        };
        Box::into_raw(Box::new(Boxed(managed, self))).cast()
    }

    /// As [`into_raw`](Self::into_raw), but a `DLManagedTensor`. That cannot say that it is read-only,
    /// so such a tensor is refused.
    pub fn into_legacy_raw(self) -> Result<*mut c_void> {
        if self.is_read_only() {
            let remedy = "only a versioned tensor can say so";
            return Err(InteropError::ReadOnly { remedy }.into());
        }
        let managed = Legacy {
            dl_tensor: self.dl_tensor(),
            context: null_mut(),
            deleter: Some(delete::<Legacy>),
        };
        Ok(Box::into_raw(Box::new(Boxed(managed, self))).cast())
    }

    fn dl_tensor(&self) -> DlTensor {
        DlTensor {
            data: self.data,
            device: self.device,
            ndim: self.layout.shape.len() as i32,
            dtype: self.dtype,
            shape: self.layout.shape.as_ptr(),
            strides: self.layout.strides.as_ptr(),
            byte_offset: self.byte_offset,
        }
    }

    /// The extent of each dimension.
    pub fn shape(&self) -> Vec<usize> {
        Vec::from_iter(self.layout.shape.iter().map(|&extent| extent as usize))
    }

    /// How many elements lie from one index to the next, along each dimension.
    pub fn strides(&self) -> &[i64] {
        &self.layout.strides
    }

    /// Whether its elements are of this type.
    pub fn holds<T: Element>(&self) -> bool {
        self.dtype == DataType::of::<T>()
    }

    /// Whether its producer forbids writing.
    pub fn is_read_only(&self) -> bool {
        self.flags & sys::FLAG_READ_ONLY != 0
    }
}

fn keep(raw: *mut c_void, deleter: Option<Deleter>) -> Deferred<Box<dyn Send>> {
    // The deleter may call `cuMemFree`.
    let keeper: Box<dyn Send> = Box::new(SyncOnDrop::new(Foreign(raw, deleter), true));
    keeper.into()
}

/// The struct that the consumer sees, and what its pointers lead to.
#[repr(C)]
struct Boxed<Managed>(Managed, Tensor);

unsafe extern "C" fn delete<Managed>(managed: *mut c_void) {
    if !managed.is_null() {
        // SAFETY: the consumer calls this once, with the pointer from the box.
        drop(unsafe { Box::from_raw(managed.cast::<Boxed<Managed>>()) });
    }
}

impl Layout {
    /// With the last index fastest, unless that is no shape.
    pub fn contiguous(shape: Vec<i64>) -> Option<Self> {
        i32::try_from(shape.len()).ok()?;
        let (mut strides, mut step) = (vec![0; shape.len()], 1_i64);
        for (&extent, stride) in shape.iter().zip(&mut strides).rev() {
            *stride = step;
            step = step.checked_mul(extent.max(1)).filter(|_| extent >= 0)?;
        }
        Some(Self { shape, strides })
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product::<i64>() as usize
    }

    /// A stride that is never taken may be anything, and libraries differ there.
    pub fn is_contiguous(&self) -> bool {
        let mut step = 1;
        let mut dimensions = self.shape.iter().zip(&self.strides).rev();
        self.len() == 0
            || dimensions.all(|(&extent, &stride)| {
                let fits = extent == 1 || stride == step;
                step *= extent;
                fits
            })
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (dtype, shape, device) = (self.dtype, &self.layout.shape, self.device);
        write!(f, "Tensor({shape:?} of {dtype} on {device})")
    }
}
