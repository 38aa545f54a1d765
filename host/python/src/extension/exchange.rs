//! DLPack's C exchange table, by which a type describes its tensors with no Python call and no allocation.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use warpsmith::dlpack::sys::{self, DlTensor};

type Describe = unsafe extern "C" fn(*mut ffi::PyObject, *mut DlTensor) -> c_int;
type CurrentStream = unsafe extern "C" fn(i32, i32, *mut *mut c_void) -> c_int;

/// `DLPackExchangeAPI`.
#[repr(C)]
struct Table {
    version: [u32; 2],
    /// The table before this one, and the functions for managed tensors.
    _unused: [*const c_void; 4],
    describe: Option<Describe>,
    current_stream: Option<CurrentStream>,
}

/// The two functions of a table that a call needs.
pub struct Exchange(Describe, CurrentStream);

impl Exchange {
    /// That of a type, if it has one of a version that is known.
    pub fn of(class: &Bound<'_, PyAny>) -> Option<Self> {
        let capsule = class.getattr("__dlpack_c_exchange_api__").ok()?;
        let capsule = capsule.cast_into::<PyCapsule>().ok()?;
        let table = capsule.pointer_checked(Some(c"dlpack_exchange_api")).ok()?;
        // SAFETY: a capsule of this name holds a table, and every version begins with its number.
        let table = unsafe {
            let is_known = table.cast::<[u32; 2]>().read()[0] == sys::VERSION[0];
            is_known.then(|| table.cast::<Table>().as_ref())?
        };
        Some(Self(table.describe?, table.current_stream?))
    }

    /// A tensor's description, which holds until Python code next runs, and its library's current stream.
    /// `known` is the last device that a call has asked about, with its stream.
    ///
    /// # Safety
    ///
    /// The object must be of the table's type.
    #[inline]
    pub unsafe fn describe(
        &self,
        object: &Bound<'_, PyAny>,
        known: &mut Option<(usize, usize)>,
    ) -> PyResult<(DlTensor, usize)> {
        let succeed = |status| match status {
            0 => Ok(()),
            _ => Err(PyErr::fetch(object.py())),
        };
        let (mut tensor, mut stream) = (MaybeUninit::uninit(), ptr::null_mut());
        // SAFETY: the functions last as long as the process, the GIL is held, and each writes its output if it succeeds.
        unsafe {
            succeed(self.0(object.as_ptr(), tensor.as_mut_ptr()))?;
            let tensor = tensor.assume_init();
            match (tensor.device.gpu(), *known) {
                (None, _) => Ok((tensor, 0)),
                (Some(gpu), Some((same, stream))) if gpu == same => Ok((tensor, stream)),
                (Some(gpu), _) => {
                    succeed(self.1(tensor.device.kind, tensor.device.id, &mut stream))?;
                    Ok((tensor, known.insert((gpu, stream.expose_provenance())).1))
                }
            }
        }
    }
}
