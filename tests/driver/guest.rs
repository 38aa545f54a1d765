//! The calls that a guest makes in its host's stream.

use std::mem::ManuallyDrop;

use anyhow::Result;
use warpsmith::{DeviceId, Error, Foreign, Guest, InteropError, Queue};
use warpsmith_fixtures::owned::add_to_total;
use warpsmith_kernels as kernels;
use warpsmith_tests::allocations;

use crate::fake::{
    LAUNCH, calls, control, dropping, finish, live_handles, logged, swap_context, with_fake,
};
use crate::foreign::{Odd, Theirs};

fn floats(memory: &Theirs, len: usize) -> Result<Foreign<f32>> {
    // SAFETY: it has four words, and the stand-in runs no work.
    Ok(unsafe { Foreign::new(memory.0, len) }?)
}

/// Runs `body` with a guest, a stream, an input and a total, and checks that nothing is left after.
fn hosted(
    odd: Odd,
    body: impl FnOnce(&Guest, &Theirs, Foreign<f32>, Foreign<f32>) -> Result<()>,
) -> Result<()> {
    with_fake(&[], || {
        let guest = Guest::open(DeviceId::Gpu(0))?;
        let (device, stream) = (guest.device().clone(), Theirs::stream(odd));
        // A guest makes no context current for its host.
        swap_context(device.raw().unwrap() as usize);
        let memory = [Odd::Plain; 2].map(Theirs::memory);
        body(
            &guest,
            &stream,
            floats(&memory[0], 4)?,
            floats(&memory[1], 1)?,
        )?;
        assert_eq!(control::<extern "C" fn() -> u32>("fake_capture_mode")(), 0);
        drop(guest);
        finish();
        drop((stream, memory, device));
        assert_eq!(live_handles(), 0);
        Ok(())
    })
}

#[test]
fn a_launch_is_one_call_and_allocates_nothing() -> Result<()> {
    hosted(Odd::Plain, |guest, stream, mut x, _| {
        // SAFETY: the stream outlasts the guest.
        let mut launch =
            || unsafe { guest.stream(stream.raw()) }?.launch(kernels::increment(&mut x, 1.0));
        launch()?;
        assert_eq!(calls(&mut launch), LAUNCH);
        let before = allocations::so_far();
        launch()?;
        assert_eq!(allocations::so_far(), before);
        Ok(())
    })
}

#[test]
fn a_total_reuses_its_streams_workspace_and_no_other() -> Result<()> {
    hosted(Odd::Plain, |guest, stream, x, mut total| {
        let mut sum_in = |stream: &Theirs| {
            // SAFETY: the stream outlasts the call.
            calls(|| unsafe { guest.stream(stream.raw()) }?.launch(kernels::sum(&x, &mut total)))
        };
        let asking = "cuStreamIsCapturing cuStreamGetId";
        let allocating = format!("{asking} cuMemAllocFromPoolAsync cuMemsetD8Async {LAUNCH}");
        sum_in(stream);
        assert_eq!(sum_in(stream), format!("{asking} {LAUNCH}"));

        // Streams that come and go leave only so many workspaces behind.
        let others = Vec::from_iter((0..70).map(|_| Theirs::stream(Odd::Plain)));
        let made = Vec::from_iter(others.iter().map(sum_in));
        assert_eq!(made[0], allocating);
        assert_eq!(allocations_in(&made[69]), [1, 1]);
        Ok(guest.synchronize()?)
    })
}

/// A scan and a total, through scratch.
fn algorithm(
    mut queue: impl Queue,
    x: &Foreign<f32>,
    total: &mut Foreign<f32>,
) -> warpsmith::Result<()> {
    let mut sums = queue.scratch(4)?;
    queue.launch(kernels::scan(x, &mut sums))?;
    queue.launch(kernels::max(&sums, total))
}

/// Loads the kernels of [`algorithm`] and makes their slots, and runs nothing.
fn load(guest: &Guest, stream: &Theirs, x: &Foreign<f32>, total: &mut Foreign<f32>) -> Result<()> {
    // SAFETY: the stream outlasts the batch.
    let queue = unsafe { guest.stream(stream.raw()) }?;
    Ok(algorithm(queue.batch(), x, total)?)
}

/// How many of these calls allocate, and how many free.
fn allocations_in(calls: &str) -> [usize; 2] {
    ["Alloc", "Free"].map(|name| calls.matches(name).count())
}

#[test]
fn a_warm_algorithm_allocates_nothing() -> Result<()> {
    hosted(Odd::Plain, |guest, stream, x, mut total| {
        for is_batched in [false, true] {
            let mut run = || {
                // SAFETY: the stream outlasts the guest.
                let queue = unsafe { guest.stream(stream.raw()) }?;
                if !is_batched {
                    return algorithm(queue, &x, &mut total);
                }
                let mut batch = queue.batch();
                algorithm(&mut batch, &x, &mut total)?;
                batch.submit()
            };
            assert_ne!(allocations_in(&calls(&mut run)), [0, 0]);
            let warm = calls(&mut run);
            assert_eq!(allocations_in(&warm), [0, 0]);
            assert_eq!(warm.matches(LAUNCH).count(), 2);
        }
        Ok(())
    })
}

#[test]
fn a_large_idle_block_does_not_keep_later_calls_cold() -> Result<()> {
    hosted(Odd::Plain, |guest, stream, _, _| {
        let take = |sizes: &[usize]| {
            // SAFETY: the stream outlasts the guest.
            let mut queue = unsafe { guest.stream(stream.raw()) }?;
            let all = sizes.iter().map(|&bytes| queue.scratch::<u8>(bytes));
            all.collect::<warpsmith::Result<Vec<_>>>().map(drop)
        };
        for sizes in [&[32 << 20][..], &[16, 16], &[16, 16]] {
            take(sizes)?;
        }
        assert_eq!(allocations_in(&calls(|| take(&[16, 16]))), [0, 0]);
        Ok(())
    })
}

#[test]
fn dropped_scratch_serves_again_and_only_so_much_is_kept() -> Result<()> {
    hosted(Odd::Plain, |guest, stream, _, _| {
        // SAFETY: the stream outlasts the guest.
        let mut queue = unsafe { guest.stream(stream.raw()) }?;
        let (first, second) = (queue.scratch::<u8>(100)?, queue.scratch::<u8>(100)?);
        let address = first.address();
        assert_ne!(second.address(), address);
        drop(first);
        assert_eq!(queue.scratch::<u8>(99)?.address(), address);

        let mut balance = 0;
        for len in 101..1000 {
            let [made, freed] = allocations_in(&calls(|| queue.scratch::<u8>(len)));
            balance = balance + made - freed;
        }
        assert!(balance <= 256, "{balance} blocks are held");
        Ok(())
    })
}

#[test]
fn with_the_hosts_memory_no_call_allocates_even_under_capture() -> Result<()> {
    hosted(Odd::Capturing, |guest, capturing, x, mut total| {
        let (plain, room) = (
            Theirs::stream(Odd::Plain),
            guest.device().stream()?.zeros::<u8>(1024)?,
        );
        load(guest, capturing, &x, &mut total)?;
        guest.synchronize()?;
        for stream in [capturing, &plain] {
            let mut free = (room.address()..).step_by(256).take(4);
            // It uses the guest, which it may.
            let allocate = &mut |bytes| {
                // SAFETY: the stream outlasts the call.
                let mut other = unsafe { guest.stream(plain.raw()) }.unwrap();
                other.fill(&mut floats(&plain, 0).unwrap(), 0.0).unwrap();
                free.next().filter(|_| bytes <= 256)
            };
            // SAFETY: the stream and the room outlast the work.
            let mut queue =
                unsafe { guest.stream(stream.raw())?.with_allocator(allocate) }.never_allocate();
            let made = calls(|| algorithm(&mut queue, &x, &mut total));
            assert_eq!(made.matches(LAUNCH).count(), 2);
            let (large, refusing) = logged(|| queue.scratch::<u8>(257));
            assert!(matches!(large, Err(Error::OutOfMemory { .. })));
            assert_eq!(
                allocations_in(&(made + &refusing + &dropping(queue))),
                [0, 0]
            );
        }
        let odd = &mut |_| Some(room.address() + 8);
        // SAFETY: the memory is refused.
        let outcome =
            unsafe { guest.stream(capturing.raw())?.with_allocator(odd) }.scratch::<u8>(1);
        assert!(matches!(
            outcome,
            Err(Error::Interop(InteropError::Memory { .. }))
        ));
        Ok(guest.synchronize()?)
    })
}

#[test]
fn under_capture_what_the_host_does_not_give_is_freed_in_the_graph() -> Result<()> {
    hosted(Odd::Capturing, |guest, stream, x, mut total| {
        load(guest, stream, &x, &mut total)?;
        let decline = &mut |_| None;
        // SAFETY: the stream outlasts the guest.
        let queue = unsafe { guest.stream(stream.raw())?.with_allocator(decline) };
        let [made, freed] = allocations_in(&calls(|| algorithm(queue, &x, &mut total)));
        assert!(made >= 2 && freed == made, "{made} made, {freed} freed");
        Ok(())
    })
}

#[test]
fn a_thread_with_no_context_is_left_with_none() -> Result<()> {
    with_fake(&[], || {
        let guest = Guest::open(DeviceId::Gpu(0))?;
        assert_eq!(swap_context(0), 0);
        // To destroy it would need a context.
        let stream = ManuallyDrop::new(Theirs::stream(Odd::Plain));
        // SAFETY: the stream is never destroyed.
        let mut queue = unsafe { guest.stream(stream.raw()) }?;
        let (x, mut total) = (queue.scratch::<f32>(4)?, queue.scratch::<f32>(1)?);
        queue.launch(kernels::sum(&x, &mut total))?;
        queue.fill(&mut total, 1.0)?;
        queue.synchronize()?;
        drop((queue, x, total));
        guest.synchronize()?;
        assert_eq!(swap_context(0), 0);
        drop(guest);
        assert_eq!(swap_context(0), 0);
        Ok(())
    })
}

#[test]
fn a_launch_that_uses_a_static_follows_the_last_and_is_not_captured() -> Result<()> {
    hosted(Odd::Plain, |guest, stream, _, _| {
        let add_in = |stream: &Theirs| {
            // SAFETY: the stream outlasts the call.
            unsafe { guest.stream(stream.raw()) }?.launch(add_to_total(1).grid(1))
        };
        let [other, capturing] = [Odd::Plain, Odd::Capturing].map(Theirs::stream);
        add_in(stream)?;
        assert_eq!(
            calls(|| add_in(&other)),
            format!(
                "cuStreamIsCapturing cuStreamWaitEvent {LAUNCH} cuEventCreate cuEventRecord cuEventDestroy"
            )
        );
        assert!(
            add_in(&capturing).is_err_and(|error| error.to_string().contains("mutable static"))
        );
        Ok(guest.synchronize()?)
    })
}
