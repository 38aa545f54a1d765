//! What `tensors.py` calls. A function that can fail returns a message, or else null.

use std::ffi::{CString, c_char, c_void};
use std::ptr::null;
use std::sync::LazyLock;

use anyhow::Result;
use kernels::SLOW;
use warpsmith::dlpack::{Element, Tensor};
use warpsmith::{Arg, Device, Stream};
use warpsmith_std::{bf16, f16};

static STREAM: LazyLock<Stream> =
    LazyLock::new(|| Device::gpu(0).and_then(|gpu| gpu.stream()).unwrap());

/// The stream in which the other functions want their tensors to be ready.
#[unsafe(no_mangle)]
pub extern "C" fn our_stream() -> *mut c_void {
    STREAM.raw().unwrap()
}

/// Slowly sets each `x` of a tensor to `4 * x + 3`, for `their_stream` to see.
///
/// # Safety
///
/// The tensor must be ready in our stream, and theirs must outlast the process's work.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn change(
    tensor: *mut c_void,
    is_legacy: bool,
    their_stream: *mut c_void,
) -> *const c_char {
    report(|| {
        // SAFETY: as the caller promises.
        let (mut x, theirs) = unsafe {
            let x = STREAM.import::<f32>(take(tensor, is_legacy)?)?;
            (x, STREAM.device().adopt_stream(their_stream, ())?)
        };
        let mut y = STREAM.zeros(x.len())?;
        STREAM.launch(kernels::odd(0, &x, &mut y))?;
        STREAM.launch(kernels::odd(SLOW, &y, &mut x))?;
        // SAFETY: there is no work. Their stream only follows ours.
        unsafe { theirs.lend(&[Arg::pointer_mut(&mut x)], |_| Ok(())) }
    })
}

/// Slowly makes a copy of a tensor, in the same form, for `their_stream` to use.
///
/// # Safety
///
/// As for [`change`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn copy(
    tensor: *mut c_void,
    is_legacy: bool,
    their_stream: *mut c_void,
    result: &mut *mut c_void,
) -> *const c_char {
    // SAFETY: as the caller promises.
    report(|| unsafe {
        let tensor = take(tensor, is_legacy)?;
        let theirs = STREAM.device().adopt_stream(their_stream, ())?;
        let copy = match () {
            () if tensor.holds::<f16>() => copy_of::<f16>(tensor, &theirs)?,
            () if tensor.holds::<bf16>() => copy_of::<bf16>(tensor, &theirs)?,
            () if tensor.holds::<i64>() => copy_of::<i64>(tensor, &theirs)?,
            () => copy_of::<f32>(tensor, &theirs)?,
        };
        *result = if is_legacy {
            copy.into_legacy_raw()?
        } else {
            copy.into_raw()
        };
        Ok(())
    })
}

unsafe fn copy_of<T: Element>(tensor: Tensor, theirs: &Stream) -> Result<Tensor> {
    let shape = tensor.shape();
    // SAFETY: passed on from the caller.
    let from = unsafe { STREAM.import_read_only::<T>(tensor) }?;
    let mut to = STREAM.zeros(from.len())?;
    STREAM.launch(kernels::odd(SLOW, &STREAM.zeros(0)?, &mut STREAM.zeros(1)?))?;
    STREAM.copy(&mut to, &from)?;
    Ok(theirs.export_mut(&mut to, &shape)?)
}

unsafe fn take(raw: *mut c_void, is_legacy: bool) -> warpsmith::Result<Tensor> {
    let take = if is_legacy {
        Tensor::from_legacy_raw
    } else {
        Tensor::from_raw
    };
    // SAFETY: passed on from the caller.
    unsafe { take(raw) }
}

fn report(work: impl FnOnce() -> Result<()>) -> *const c_char {
    let leak = |error: anyhow::Error| {
        CString::new(error.to_string())
            .unwrap_or_default()
            .into_raw()
    };
    work()
        .err()
        .map_or(null(), |error| leak(error).cast_const())
}
