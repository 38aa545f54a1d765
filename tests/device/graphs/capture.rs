//! Other libraries' calls in a graph. The driver itself and cuBLAS stand for those libraries.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr::null_mut;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::thread;

use anyhow::{Result, ensure};
use libloading::Library;
use warpsmith::{Arg, Buffer, Device, Error, GraphError, Node, Recording, node};
use warpsmith_fixtures::steps::{add, append};
use warpsmith_kernels as kernels;
use warpsmith_tests::assert_mentions;

use crate::support::{LEN, fails, holding, scale, value_of};
use crate::{Needs, cases};

cases! {
    the_emulator_says_that_it_cannot: Needs::Emulator,
    captured_calls_are_ordered_and_updated: Needs::Gpu(0),
    cublas_runs_between_two_kernels: Needs::Gpu(0),
    calls_are_refused_and_drops_put_off_meanwhile: Needs::Gpu(0),
    other_threads_go_on_meanwhile: Needs::Gpu(0),
    a_capture_that_goes_wrong_is_ended: Needs::Isolation,
    another_library_may_change_the_current_context: Needs::Isolation,
}

type Handle = *mut c_void;

/// Calls a C function that returns a status, and fails unless that is 0.
macro_rules! call {
    ($library:expr, $name:ident($($arg:expr => $ty:ty),*)) => {{
        let function = $library.get::<unsafe extern "C" fn($($ty),*) -> u32>(stringify!($name).as_bytes())?;
        let status = function($($arg),*);
        ensure!(status == 0, "{} returned {status}", stringify!($name));
    }};
}

fn driver() -> Result<Library> {
    // SAFETY: the runtime has loaded it already.
    Ok(unsafe { Library::new("libcuda.so.1") }?)
}

/// Captures a memset of the buffer, and whatever `meanwhile` does.
fn capture_memset(
    g: &mut Recording,
    (data, value): (&mut Buffer<u32>, u32),
    meanwhile: impl FnOnce(Handle) -> Result<()>,
) -> Result<Node<node::Other>> {
    let (address, len, driver) = (data.address(), data.len(), driver()?);
    // SAFETY: the signature is the driver's, and the memset writes just the buffer.
    unsafe {
        g.capture(&[Arg::pointer_mut(data)], |stream| {
            call!(driver, cuMemsetD32Async(address => u64, value => u32, len => usize, stream => Handle));
            meanwhile(stream)
        })
    }
}

fn the_emulator_says_that_it_cannot(device: &Device) -> Result<()> {
    // SAFETY: nothing is submitted.
    let refused = unsafe {
        device
            .recording()
            .capture(&[], |_| warpsmith::Result::Ok(()))
    };
    assert_mentions(
        fails!(refused, Error::Unsupported { .. }),
        &["emulator", "capture"],
    );
    Ok(())
}

fn captured_calls_are_ordered_and_updated(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (flag, mut data) = (stream.upload(&[1])?, holding(&stream, 0)?);
    let mut record = |value| {
        let (mut g, mut body) = (device.recording(), device.recording());
        g.launch(append(&mut data, 9))?;
        capture_memset(&mut g, (&mut data, 7), |_| Ok(()))?;
        capture_memset(&mut body, (&mut data, value), |_| Ok(()))?;
        g.if_then(&flag, body)?;
        g.launch(append(&mut data, 2))?;
        anyhow::Ok(g)
    };
    let (mut graph, next) = (record(1)?.instantiate()?, record(3)?);
    stream.replay(&mut graph)?;
    assert_eq!(value_of(&stream, &data)?, 12);
    graph.update(&next)?;
    drop(next);
    stream.replay(&mut graph)?;
    assert_eq!(value_of(&stream, &data)?, 32);
    Ok(())
}

fn cublas_runs_between_two_kernels(device: &Device) -> Result<()> {
    const N: i32 = 64;
    // SAFETY: it is NVIDIA's library, which is never unloaded.
    let found = ["libcublas.so.13", "libcublas.so.12"]
        .iter()
        .find_map(|name| unsafe { Library::new(name) }.ok());
    let Some(cublas) = found.map(|library| &*Box::leak(Box::new(library))) else {
        return Err(crate::Skipped("cuBLAS is not installed").into());
    };
    let stream = device.stream()?;
    let (mut a, mut c) = (
        stream.zeros::<f32>((N * N) as usize)?,
        stream.zeros::<f32>((N * N) as usize)?,
    );
    let (mut workspace, mut g, mut handle) = (
        stream.zeros::<u8>(32 << 20)?,
        device.recording(),
        null_mut(),
    );
    let (from, to, scratch) = (a.address(), c.address(), workspace.address());

    g.launch(kernels::increment(&mut a, 1.0))?;
    // SAFETY: the signatures are cuBLAS's, and the product uses just these three buffers. The handle
    // is never destroyed.
    unsafe {
        call!(cublas, cublasCreate_v2(&mut handle => *mut Handle));
        let memory = [
            Arg::pointer(&a),
            Arg::pointer_mut(&mut c),
            Arg::pointer_mut(&mut workspace),
        ];
        g.capture(&memory, |stream| {
            call!(cublas, cublasSetStream_v2(handle => Handle, stream => Handle));
            call!(cublas, cublasSetWorkspace_v2(handle => Handle, scratch => u64, 32 << 20 => usize));
            call!(cublas, cublasSgemm_v2(
                handle => Handle, 0 => u32, 0 => u32, N => i32, N => i32, N => i32, &1.0 => *const f32,
                from => u64, N => i32, from => u64, N => i32, &0.0 => *const f32, to => u64, N => i32
            ));
            Ok(())
        })?;
    }
    g.launch(kernels::increment(&mut c, 0.5))?;
    let mut graph = g.instantiate()?;
    for round in [1.0, 2.0, 3.0] {
        stream.replay(&mut graph)?;
        assert_eq!(
            stream.download(&c)?,
            [round * round * N as f32 + 0.5; (N * N) as usize]
        );
    }
    Ok(())
}

fn calls_are_refused_and_drops_put_off_meanwhile(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (mut data, mut spare, mut g) = (
        holding(&stream, 0)?,
        holding(&stream, 0)?,
        device.recording(),
    );
    let (mut old, _) = device.record(|g| g.launch(add(&mut spare, 1)))?;
    stream.replay(&mut old)?;
    let doomed = (
        old,
        device.pinned::<u8>(1)?,
        device.stream()?,
        stream.record()?,
    );
    capture_memset(&mut g, (&mut data, 5), |_| {
        fails!(stream.synchronize(), Error::Confined { .. });
        fails!(stream.zeros::<u8>(1), Error::Confined { .. });
        fails!(stream.download(&spare), Error::Confined { .. });
        let nested = capture_memset(&mut device.recording(), (&mut spare, 1), |_| Ok(()));
        assert_mentions(nested.unwrap_err(), &["cannot be used in a capture"]);
        drop((doomed, spare));
        Ok(())
    })?;
    stream.replay(&mut g.instantiate()?)?;
    assert_eq!(value_of(&stream, &data)?, 5);
    Ok(())
}

fn other_threads_go_on_meanwhile(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (mut data, mut theirs, mut g) = (
        holding(&stream, 0)?,
        holding(&stream, 0)?,
        device.recording(),
    );
    let ((begin, begun), (end, ended), has_ended) =
        (mpsc::channel(), mpsc::channel(), AtomicBool::new(false));
    thread::scope(|scope| {
        let (stream, theirs, has_ended) = (&stream, &mut theirs, &has_ended);
        let other = scope.spawn(move || {
            let _end = end;
            begun.recv()?;
            drop((device.pinned::<u8>(1 << 20)?, stream.zeros::<u8>(1 << 20)?));
            drop(scale(device)?);
            stream.replay(&mut device.record(|g| g.launch(add(theirs, 1)))?.0)?;
            device.trim()?;
            has_ended.store(true, Relaxed);
            anyhow::Ok(())
        });
        capture_memset(&mut g, (&mut data, 5), move |_| {
            begin.send(())?;
            let _: Result<(), _> = ended.recv_timeout(crate::support::PATIENCE);
            ensure!(
                has_ended.load(Relaxed),
                "the other thread was held up, or failed"
            );
            Ok(())
        })
        .and(other.join().unwrap())
    })?;
    stream.replay(&mut g.instantiate()?)?;
    assert_eq!(
        [value_of(&stream, &data)?, value_of(&stream, &theirs)?],
        [5, 1]
    );
    Ok(())
}

fn a_capture_that_goes_wrong_is_ended(device: &Device) -> Result<()> {
    if !device.is_gpu() {
        return Err(crate::Skipped("the emulator has no capture").into());
    }
    let (stream, fork, driver) = (device.stream()?, device.stream()?, driver()?);
    let (mut data, mut g) = (holding(&stream, 0)?, device.recording());
    let address = data.address();
    // SAFETY: the signatures are the driver's, the handles are alive, and no capture succeeds.
    let leave_a_fork = |origin| unsafe {
        let (mut event, fork) = (null_mut(), fork.raw().unwrap());
        call!(driver, cuEventCreate(&mut event => *mut Handle, 2 => u32));
        call!(driver, cuEventRecord(event => Handle, origin => Handle));
        call!(driver, cuStreamWaitEvent(fork => Handle, event => Handle, 0 => u32));
        call!(driver, cuMemsetD32Async(address => u64, 0 => u32, LEN => usize, fork => Handle));
        Ok(())
    };
    let mut capture = |meanwhile: &dyn Fn(Handle) -> Result<()>| {
        capture_memset(&mut g, (&mut data, 1), meanwhile).unwrap_err()
    };

    assert_mentions(capture(&leave_a_fork), &["cuStreamEndCapture", "unjoined"]);
    let failed = capture(&|origin| leave_a_fork(origin).and(Err(anyhow::anyhow!("my own"))));
    assert_eq!(failed.to_string(), "my own");
    let panicking = |origin| leave_a_fork(origin).map(|()| resume_unwind(Box::new(())));
    assert!(catch_unwind(AssertUnwindSafe(|| capture(&panicking))).is_err());
    // SAFETY: as above.
    let allocated = capture(&|origin| unsafe {
        call!(driver, cuMemAllocAsync(&mut 0 => *mut u64, 256 => usize, origin => Handle));
        Ok(())
    });
    let allocated: warpsmith::Result<()> = Err(allocated.downcast()?);
    fails!(allocated, Error::Graph(GraphError::CaptureAllocates));

    capture_memset(&mut g, (&mut data, 5), |_| Ok(()))?;
    fork.replay(&mut g.instantiate()?)?;
    assert_eq!(value_of(&stream, &data)?, 5);
    Ok(())
}

fn another_library_may_change_the_current_context(device: &Device) -> Result<()> {
    if !device.is_gpu() {
        return Err(crate::Skipped("the emulator has no context").into());
    }
    let (stream, driver, mut theirs) = (device.stream()?, driver()?, null_mut());
    let mut data = holding(&stream, 0)?;
    let (mut graph, node) = device.record(|g| g.launch(append(&mut data, 0)))?;
    // SAFETY: the signatures are the driver's, and the new context is never destroyed.
    unsafe {
        call!(driver, cuCtxCreate_v2(&mut theirs => *mut Handle, 0 => u32, 0 => i32));
        for context in [null_mut(), theirs] {
            call!(driver, cuCtxSetCurrent(device.raw().unwrap() => Handle));
            stream.launch(append(&mut data, 1))?;
            stream.synchronize()?;
            call!(driver, cuCtxSetCurrent(context => Handle));
            stream.launch(append(&mut data, 2))?;
            graph.set(node, append(&mut data, 3))?;
            stream.replay(&mut graph)?;
        }
        let mut current = null_mut();
        call!(driver, cuCtxGetCurrent(&mut current => *mut Handle));
        assert_eq!(current, theirs);
    }
    assert_eq!(value_of(&stream, &data)?, 123_123);
    Ok(())
}
