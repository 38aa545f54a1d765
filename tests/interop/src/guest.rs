//! A guest in `cudarc`'s streams and graphs, and plans that it launches by itself.

use std::ffi::{CString, c_void};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use cudarc::driver::sys::{self, CUgraphInstantiate_flags, CUgraphNodeType, CUstreamCaptureMode};
use cudarc::driver::{CudaContext, CudaGraph, CudaSlice, CudaStream, DevicePtr, result};
use kernels::SLOW;
use warpsmith::{DeviceId, Error, Foreign, Guest, LaunchPlan, Queue};
use warpsmith_kernels as stock;

use crate::{Setting, check_equal, checks, numbers, odd};

checks! {
    a_guest_keeps_the_order_of_each_kind_of_stream,
    a_guest_may_be_opened_and_first_used_under_capture,
    a_graph_on_the_hosts_memory_has_no_memory_nodes,
    a_replays_panic_is_reported_each_time,
    plans_are_launched_by_the_host,
}

const LEN: usize = 100_000;

fn stream() -> Result<Arc<CudaStream>> {
    let context = CudaContext::new(0)?;
    // SAFETY: each check uses a slice in one stream. The events would be refused under capture.
    unsafe { context.disable_event_tracking() };
    Ok(context.new_stream()?)
}

fn foreign(slice: &CudaSlice<f32>) -> Result<Foreign<f32>> {
    // SAFETY: each check works in the slice's stream, and drops the slice there.
    Ok(unsafe { Foreign::new(slice.device_ptr(slice.stream()).0, slice.len()) }?)
}

/// In the strictest mode, in which no thread may allocate.
fn capture<T>(
    stream: &Arc<CudaStream>,
    work: impl FnOnce() -> Result<T>,
) -> Result<(CudaGraph, T)> {
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    let outcome = work();
    let graph =
        stream.end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY);
    let value = outcome?;
    Ok((graph?.context("nothing was captured")?, value))
}

fn a_guest_keeps_the_order_of_each_kind_of_stream(setting: &Setting) -> Result<()> {
    let (guest, own) = (Guest::new(&setting.device)?, stream()?);
    let defaults = [
        own.context().default_stream(),
        own.context().per_thread_stream(),
    ];
    for (salt, stream) in defaults.iter().chain([&own]).cycle().take(6).enumerate() {
        let values = numbers(1024, salt);
        let (x, y) = (stream.clone_htod(&values)?, stream.alloc_zeros(1024)?);
        let total = stream.alloc_zeros(1)?;
        // SAFETY: the stream is alive, and not captured.
        let mut queue = unsafe { guest.stream(stream.cu_stream().cast()) }?;
        queue.launch(kernels::odd(SLOW, &foreign(&x)?, &mut foreign(&y)?))?;
        queue.launch(stock::sum(&foreign(&y)?, &mut foreign(&total)?))?;
        check_equal(&stream.clone_dtoh(&total)?, &[odd(&values).iter().sum()])?;
    }
    Ok(())
}

fn a_guest_may_be_opened_and_first_used_under_capture(_: &Setting) -> Result<()> {
    let stream = stream()?;
    let (mut x, sums) = (stream.alloc_zeros(LEN)?, stream.alloc_zeros(LEN)?);
    let total = stream.alloc_zeros(1)?;
    let (graph, _guest) = capture(&stream, || {
        let guest = Guest::open(DeviceId::Gpu(0))?;
        // SAFETY: the stream is alive, and the capture outlasts the queue.
        let mut queue = unsafe { guest.stream(stream.cu_stream().cast()) }?;
        let mut doubled = queue.scratch(LEN)?;
        queue.launch(stock::vector_add(
            &foreign(&x)?,
            &foreign(&x)?,
            &mut doubled,
        ))?;
        queue.launch(stock::scan(&doubled, &mut foreign(&sums)?))?;
        queue.launch(stock::max(&foreign(&sums)?, &mut foreign(&total)?))?;
        drop(queue);
        Ok(guest)
    })?;
    for salt in 0..3 {
        let values = numbers(LEN, salt);
        stream.memcpy_htod(&values, &mut x)?;
        graph.launch()?;
        let expected = 2.0 * values.iter().sum::<f32>();
        check_equal(&stream.clone_dtoh(&total)?, &[expected])?;
    }
    Ok(())
}

fn memory_nodes(graph: &CudaGraph) -> Result<usize> {
    let (mut nodes, mut count, mut found) = ([std::ptr::null_mut(); 64], 64, 0);
    // SAFETY: the graph is alive, the list has so much room, and the calls only write their outputs.
    unsafe {
        sys::cuGraphGetNodes(graph.cu_graph(), nodes.as_mut_ptr(), &mut count).result()?;
        for &node in &nodes[..count] {
            let mut kind = CUgraphNodeType::CU_GRAPH_NODE_TYPE_EMPTY;
            sys::cuGraphNodeGetType(node, &mut kind).result()?;
            found += usize::from(matches!(
                kind,
                CUgraphNodeType::CU_GRAPH_NODE_TYPE_MEM_ALLOC
                    | CUgraphNodeType::CU_GRAPH_NODE_TYPE_MEM_FREE
            ));
        }
    }
    Ok(found)
}

fn a_graph_on_the_hosts_memory_has_no_memory_nodes(setting: &Setting) -> Result<()> {
    let (guest, stream) = (Guest::new(&setting.device)?, stream()?);
    let (mut x, total) = (stream.alloc_zeros(LEN)?, stream.alloc_zeros(1)?);
    let room = stream.clone_htod(&vec![0xff_u8; 16 * LEN])?;
    for is_given in [true, false] {
        let (start, mut used) = (room.device_ptr(&stream).0, 0);
        let allocate = &mut |bytes: usize| {
            let address = start + used as u64;
            used += bytes.next_multiple_of(256);
            (is_given && used <= room.len()).then_some(address)
        };
        let (graph, ()) = capture(&stream, || {
            // SAFETY: the capture outlasts the queue, and only the graph uses the room, which outlasts it.
            let queue = unsafe {
                guest
                    .stream(stream.cu_stream().cast())?
                    .with_allocator(allocate)
            };
            let mut batch = queue.batch();
            let (zeros, mut copy, mut sums) = (
                batch.scratch(LEN)?,
                batch.scratch(LEN)?,
                batch.scratch(LEN)?,
            );
            batch.launch(stock::vector_add(&foreign(&x)?, &zeros, &mut copy))?;
            batch.launch(stock::scan(&copy, &mut sums))?;
            batch.launch(stock::max(&sums, &mut foreign(&total)?))?;
            Ok(batch.submit()?)
        })?;
        let found = memory_nodes(&graph)?;
        ensure!((found == 0) == is_given, "there are {found} memory nodes");
        for salt in 0..3 {
            let values = numbers(LEN, salt);
            stream.memcpy_htod(&values, &mut x)?;
            graph.launch()?;
            check_equal(&stream.clone_dtoh(&total)?, &[values.iter().sum()])?;
        }
    }
    Ok(())
}

fn a_replays_panic_is_reported_each_time(setting: &Setting) -> Result<()> {
    let (guest, stream) = (Guest::new(&setting.device)?, stream()?);
    let (mut x, out) = (stream.alloc_zeros(1)?, stream.alloc_zeros(1)?);
    let launch = |x: &CudaSlice<f32>| -> Result<()> {
        // SAFETY: the stream is alive, and any capture outlasts the queue.
        let mut queue = unsafe { guest.stream(stream.cu_stream().cast()) }?;
        Ok(queue.launch(kernels::root(&foreign(x)?, &mut foreign(&out)?))?)
    };
    let (graph, ()) = capture(&stream, || launch(&x))?;
    for value in [4.0, -1.0, -2.0, 9.0] {
        stream.memcpy_htod(&[value], &mut x)?;
        graph.launch()?;
        stream.synchronize()?;
        // A report would spoil this capture, so it waits.
        capture(&stream, || launch(&x))?;
        match guest.check() {
            Ok(()) if value > 0.0 => check_equal(&stream.clone_dtoh(&out)?, &[value.sqrt()])?,
            Err(Error::Panic(panic)) if value < 0.0 && panic.kernel == "root" => {}
            other => bail!("the root of {value} gave {other:?}"),
        }
    }
    Ok(())
}

fn plans_are_launched_by_the_host(setting: &Setting) -> Result<()> {
    let (guest, stream, values) = (Guest::new(&setting.device)?, stream()?, numbers(LEN, 1));
    let (x, total) = (stream.clone_htod(&values)?, stream.alloc_zeros(1)?);
    let dirty = stream.clone_htod(&vec![0xff_u8; 1 << 16])?;
    let workspace = |bytes| {
        assert!(bytes <= dirty.len());
        dirty.device_ptr(&stream).0
    };
    let sum = guest.plan(stock::sum(&foreign(&x)?, &mut foreign(&total)?), workspace)?;
    launch_by_hand(&stream, &sum)?;
    check_equal(&stream.clone_dtoh(&total)?, &[values.iter().sum()])?;

    let negative = stream.clone_htod(&[-1.0])?;
    let (from, mut to) = (foreign(&negative)?, foreign(&total)?);
    let root = guest.plan(kernels::root(&from, &mut to), workspace)?;
    launch_by_hand(&stream, &root)?;
    ensure!(
        matches!(guest.check(), Err(Error::Panic(_))),
        "the panic was lost"
    );
    Ok(())
}

fn launch_by_hand(stream: &CudaStream, plan: &LaunchPlan) -> Result<()> {
    let (ptx, entry) = (CString::new(plan.ptx())?, CString::new(&*plan.entry)?);
    let param = |&at: &usize| plan.params[at..].as_ptr().cast_mut().cast::<c_void>();
    let mut params = Vec::from_iter(plan.offsets.iter().map(param));
    let [grid, block] = [plan.config.grid, plan.config.block].map(|it| (it.x, it.y, it.z));
    let (shared_bytes, raw) = (plan.config.shared_bytes, stream.cu_stream());
    // SAFETY: the plan's memory is alive and in this stream's order, and its module outlasts the launch.
    unsafe {
        let module = result::module::load_data(ptx.as_ptr().cast())?;
        let function = result::module::get_function(module, entry)?;
        for zeroed in &plan.zeroed {
            result::memset_d8_async(zeroed.start, 0, (zeroed.end - zeroed.start) as usize, raw)?;
        }
        result::launch_kernel(function, grid, block, shared_bytes, raw, &mut params)?;
        stream.synchronize()?;
        Ok(result::module::unload(module)?)
    }
}
