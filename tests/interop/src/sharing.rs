//! Buffers and streams pass both ways between us and `cust`.
//!
//! A kernel's first launch waits for all others, which would hide lost ordering. So each check has
//! two rounds, with different numbers.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Result, ensure};
use cust::launch;
use cust::memory::{DeviceBuffer, DevicePointer};
use cust::stream::StreamFlags;
use kernels::SLOW;
use warpsmith::{Arg, Buffer, Device, Stream};

use crate::{Setting, check_equal, checks, numbers, odd};

checks! {
    cust_uses_our_buffers_in_its_stream,
    cust_uses_our_buffers_in_our_stream,
    we_use_custs_buffer_and_hand_it_back,
    we_use_the_legacy_stream,
    custs_buffer_is_freed_after_our_last_use,
    custs_buffer_has_an_end,
}

const LEN: usize = 256;

/// A stream of `cust`'s, and the same as ours.
fn shared_stream(device: &Device) -> Result<(Arc<cust::stream::Stream>, Stream)> {
    let theirs = Arc::new(cust::stream::Stream::new(StreamFlags::DEFAULT, None)?);
    // SAFETY: the owner keeps it, and nothing captures it.
    let adopted = unsafe { device.adopt_stream(theirs.as_inner().cast(), Arc::clone(&theirs)) }?;
    Ok((theirs, adopted))
}

/// Has `add` double what a slow kernel writes in one stream, and reads that in another.
fn doubled_in(stream: &Stream, add: impl Fn(*mut c_void, u64, u64) -> Result<()>) -> Result<()> {
    let (before, after) = (stream.device().stream()?, stream.device().stream()?);
    for round in 0..2 {
        let values = numbers(LEN, round);
        let (input, mut x, mut sum) = (
            before.upload(&values)?,
            before.zeros(LEN)?,
            after.zeros::<f32>(LEN)?,
        );
        before.launch(kernels::odd(SLOW, &input, &mut x))?;
        let (from, to) = (x.address(), sum.address());
        let memory = [Arg::pointer(&x), Arg::pointer_mut(&mut sum)];
        // SAFETY: the kernel reads the first and writes the second, in this stream.
        unsafe { stream.lend(&memory, |raw| add(raw, from, to)) }?;
        drop(x);
        let expected = Vec::from_iter(odd(&values).iter().map(|x| x + x));
        check_equal(&after.download(&sum)?, &expected)?;
    }
    Ok(())
}

fn cust_uses_our_buffers_in_its_stream(Setting { device, module }: &Setting) -> Result<()> {
    let (theirs, adopted) = shared_stream(device)?;
    doubled_in(&adopted, |_, from, to| {
        let [from, to] = [from, to].map(DevicePointer::<f32>::from_raw);
        // SAFETY: both have an element for each thread.
        Ok(unsafe { launch!(module.add<<<1, LEN as u32, 0, theirs>>>(from, LEN, from, LEN, to)) }?)
    })
}

/// `cust` cannot wrap a `CUstream`, so its bindings launch its function.
fn cust_uses_our_buffers_in_our_stream(Setting { device, module }: &Setting) -> Result<()> {
    let add = module.get_function("add")?;
    doubled_in(&device.stream()?, |raw, from, to| {
        let mut words = [from, LEN as u64, from, LEN as u64, to];
        let mut params = words.each_mut().map(|word| (&raw mut *word).cast());
        let (function, params) = (add.to_raw(), params.as_mut_ptr());
        // SAFETY: both have an element for each thread.
        let code = unsafe {
            cust::sys::cuLaunchKernel(
                function,
                1,
                1,
                1,
                LEN as u32,
                1,
                1,
                0,
                raw.cast(),
                params,
                null_mut(),
            )
        };
        ensure!(code == cust::sys::CUresult::CUDA_SUCCESS, "{code:?}");
        Ok(())
    })
}

/// `cust`'s streams and copies are all ordered with the legacy stream.
fn adopt(blocking: &Stream, theirs: DeviceBuffer<f32>) -> Result<Buffer<f32>> {
    // SAFETY: the owner keeps it, and each caller's work on it is ordered with this stream.
    Ok(unsafe { blocking.adopt(theirs.as_device_ptr().as_raw(), theirs.len(), theirs) }?)
}

fn read_with_cust(blocking: &Stream, mut ours: Buffer<f32>) -> Result<Vec<f32>> {
    // SAFETY: the copy follows this stream, and waits.
    let theirs: DeviceBuffer<f32> = unsafe { blocking.hand_back(&mut ours) }?;
    Ok(theirs.as_host_vec()?)
}

fn we_use_custs_buffer_and_hand_it_back(Setting { device, module }: &Setting) -> Result<()> {
    let ((theirs, adopted), stream) = (shared_stream(device)?, device.stream()?);
    for round in 0..2 {
        let values = numbers(LEN, round);
        let (input, sum) = (
            DeviceBuffer::from_slice(&values)?,
            DeviceBuffer::from_slice(&values)?,
        );
        let (mut scratch, mut y) = (stream.zeros(1)?, stream.zeros(LEN)?);
        // This makes `cust`'s kernel late.
        adopted.launch(kernels::odd(SLOW, &stream.zeros(0)?, &mut scratch))?;
        let (from, to) = (input.as_device_ptr(), sum.as_device_ptr());
        // SAFETY: both have an element for each thread, and last until the copy below has waited.
        unsafe { launch!(module.add<<<1, LEN as u32, 0, theirs>>>(from, LEN, from, LEN, to)) }?;

        let mut ours = adopt(&adopted, sum)?;
        stream.launch(kernels::odd(0, &ours, &mut y))?;
        stream.launch(kernels::odd(SLOW, &y, &mut ours))?;
        let doubled = Vec::from_iter(values.iter().map(|x| x + x));
        check_equal(&read_with_cust(&adopted, ours)?, &odd(&odd(&doubled)))?;
    }
    Ok(())
}

fn we_use_the_legacy_stream(Setting { device, .. }: &Setting) -> Result<()> {
    // SAFETY: it lasts as long as the context, and no blocking stream is captured.
    let (legacy, stream) = (
        unsafe { device.adopt_stream(null_mut(), ()) }?,
        device.stream()?,
    );
    for round in 0..2 {
        let values = numbers(LEN, round);
        let (mut ours, mut y) = (
            adopt(&legacy, DeviceBuffer::from_slice(&values)?)?,
            legacy.zeros(LEN)?,
        );
        legacy.launch(kernels::odd(SLOW, &ours, &mut y))?;
        stream.launch(kernels::odd(0, &y, &mut ours))?;
        check_equal(&read_with_cust(&legacy, ours)?, &odd(&odd(&values)))?;
    }
    Ok(())
}

fn custs_buffer_is_freed_after_our_last_use(Setting { device, .. }: &Setting) -> Result<()> {
    let stream = device.stream()?;
    for round in 0..2 {
        let (values, (theirs, adopted)) = (numbers(LEN, round), shared_stream(device)?);
        let (input, (sender, dropped)) =
            (DeviceBuffer::from_slice(&values)?, mpsc::channel::<()>());
        let (mut x, mut y) = (stream.zeros(LEN)?, stream.zeros(LEN)?);
        // SAFETY: the owner keeps it, and the upload is ordered with this stream.
        let ours = unsafe { adopted.adopt(input.as_device_ptr().as_raw(), LEN, (input, sender)) }?;
        adopted.launch(kernels::odd(SLOW, &ours, &mut x))?;
        // The stream goes too, with that work still in it.
        drop((ours, adopted));
        ensure!(Arc::into_inner(theirs).is_some(), "the stream was kept");
        stream.launch(kernels::odd(0, &x, &mut y))?;
        check_equal(&stream.download(&y)?, &odd(&odd(&values)))?;
        let outcome = dropped.recv_timeout(Duration::from_secs(10));
        ensure!(
            outcome == Err(mpsc::RecvTimeoutError::Disconnected),
            "the buffer was kept"
        );
    }
    Ok(())
}

fn custs_buffer_has_an_end(Setting { device, .. }: &Setting) -> Result<()> {
    let (stream, theirs) = (
        device.stream()?,
        DeviceBuffer::from_slice(&numbers(1 << 20, 0))?,
    );
    // SAFETY: it is refused.
    let outcome = unsafe { stream.adopt::<f32>(theirs.as_device_ptr().as_raw() + 4, 1 << 20, ()) };
    let refusal = outcome
        .err()
        .map(|error| error.to_string())
        .unwrap_or_default();
    ensure!(
        refusal.contains("ends after 4194300 bytes"),
        "the refusal was `{refusal}`"
    );
    Ok(())
}
