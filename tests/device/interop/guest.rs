//! Launches as a guest, in the default stream. `tests/interop` has those in other streams and under capture.

use std::mem::offset_of;
use std::sync::Barrier;
use std::thread;

use anyhow::Result;
use bytemuck::Pod;
use half::bf16;
use warpsmith::{
    Buffer, Device, Error, Foreign, Guest, GuestStream, InteropError, Launch, Queue, Stream,
};
use warpsmith_abi::report::Slot;
use warpsmith_fixtures_panics::panics::{LOOK_UP_LINE, fail_at, look_up};
use warpsmith_kernels as kernels;
use warpsmith_tests::assert_mentions;

use crate::support::fails;
use crate::{Needs, cases};

// A guest's wait is for the whole context, which another test's capture or held stream would not survive.
cases! {
    strided_memory_is_read_and_written_in_place: Needs::Isolation,
    a_wrong_call_is_refused_and_writes_nothing: Needs::Isolation,
    totals_scans_and_tallies_start_from_zeros_each_time: Needs::Isolation,
    a_product_repacks_its_operand_and_splits_its_sums: Needs::Isolation,
    an_algorithm_has_scratch_that_no_other_queue_takes: Needs::Isolation,
    a_batch_writes_nothing_unless_it_is_submitted: Needs::Isolation,
    scratch_that_serves_again_is_zeros_again: Needs::Isolation,
    a_thread_that_never_used_the_guest_is_told_of_a_panic_in_its_lifetime: Needs::Isolation,
    a_panic_is_reported_once_and_the_next_one_too: Needs::Isolation,
    a_panic_comes_from_the_next_launch_which_then_does_not_run: Needs::Isolation,
    a_panic_that_another_thread_was_told_of_fails_this_ones_check_too: Needs::Isolation,
    a_wait_finds_a_panic_whose_summary_was_cleared: Needs::Isolation,
    a_plan_names_the_entry_point_and_what_to_zero: Needs::Isolation,
}

/// The other runtime.
struct Host {
    guest: Guest,
    stream: Stream,
}

/// Some of its memory.
struct Theirs<T> {
    foreign: Foreign<T>,
    buffer: Buffer<T>,
}

impl Host {
    fn new(device: &Device) -> Result<Self> {
        let (guest, stream) = (Guest::new(device)?, device.stream()?);
        Ok(Self { guest, stream })
    }

    fn queue(&self) -> Result<GuestStream<'_>> {
        // SAFETY: nothing captures the default stream.
        Ok(unsafe { self.guest.stream(std::ptr::null_mut()) }?)
    }

    fn memory<T: Pod>(&self, values: &[T]) -> Result<Theirs<T>> {
        let buffer = self.stream.upload(values)?;
        // SAFETY: the upload has finished, and each test waits for the guest before it reads or drops the buffer.
        let foreign = unsafe { Foreign::new(buffer.address(), values.len()) }?;
        Ok(Theirs { foreign, buffer })
    }

    fn read<T: Pod>(&self, memory: &Theirs<T>) -> Result<Vec<T>> {
        self.guest.synchronize()?;
        Ok(self.stream.download(&memory.buffer)?)
    }
}

fn ramp(len: usize) -> Vec<f32> {
    Vec::from_iter((0..len).map(|i| (i % 7) as f32))
}

fn strided_memory_is_read_and_written_in_place(device: &Device) -> Result<()> {
    let host = Host::new(device)?;
    let a = host.memory(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0])?;
    let (b, mut out) = (host.memory(&[10.0, 20.0])?, host.memory(&[-1.0; 8])?);
    host.queue()?.launch(kernels::vector_add(
        &a.foreign.tensor([2, 3])?.t()?,
        &b.foreign.tensor_with_strides([3, 2], [0, 1])?,
        &mut out.foreign.tensor_with_strides_mut([3, 2], [3, 1])?,
    ))?;
    let sums = [11.0, 24.0, -1.0, 12.0, 25.0, -1.0, 13.0, 26.0];
    assert_eq!(host.read(&out)?, sums);
    Ok(())
}

fn a_wrong_call_is_refused_and_writes_nothing(device: &Device) -> Result<()> {
    let host = Host::new(device)?;
    let (x, mut out) = (host.memory(&[1.0; 3])?, host.memory(&[7.0; 4])?);
    let (mut queue, y) = (host.queue()?, host.memory(&[1.0; 4])?);
    let short = kernels::vector_add(&x.foreign, &y.foreign, &mut out.foreign);
    fails!(queue.launch(short), Error::LengthMismatch { .. });

    let tracked = kernels::vector_add(&y.foreign, &y.buffer, &mut out.foreign);
    let error = fails!(
        queue.launch(tracked),
        Error::Interop(InteropError::NotForeign { .. })
    );
    assert_mentions(error, &["argument `b` of kernel `vector_add`"]);
    fails!(
        (host.stream).launch(kernels::increment(&mut out.foreign, 1.0)),
        Error::Interop(InteropError::Untracked { .. })
    );
    assert_eq!(host.read(&out)?, [7.0; 4]);

    for address in [0, x.buffer.address() + 2, u64::MAX - 3] {
        // SAFETY: no work is given it.
        let memory = unsafe { Foreign::<f32>::new(address, 2) };
        fails!(memory, Error::Interop(InteropError::Memory { .. }));
    }
    Ok(())
}

fn totals_scans_and_tallies_start_from_zeros_each_time(device: &Device) -> Result<()> {
    let (host, values) = (Host::new(device)?, ramp(20_000));
    let (x, mut sums) = (host.memory(&values)?, host.memory(&values)?);
    let (bytes, mut counts) = (host.memory(&[5_u8; 100])?, host.memory(&[9_u64; 256])?);
    let (few, mut total) = (host.memory(&values[..7])?, host.memory(&[0.0])?);
    let mut queue = host.queue()?;
    for _ in 0..2 {
        queue.launch(kernels::scan(&x.foreign, &mut sums.foreign))?;
        queue.launch(kernels::histogram(&bytes.foreign, &mut counts.foreign))?;
    }
    // So many that the stream's zeroed memory is used up, and zeroed again.
    for _ in 0..1100 {
        queue.launch(kernels::sum(&few.foreign, &mut total.foreign))?;
    }
    assert_eq!(host.read(&total)?, [21.0]);
    // So many blocks that it is too small.
    let wide = kernels::sum(&x.foreign, &mut total.foreign);
    queue.launch(wide.grid(66_000).block(32))?;

    let running = values.iter().scan(0.0, |sum, value| {
        *sum += value;
        Some(*sum)
    });
    assert_eq!(host.read(&sums)?, Vec::from_iter(running));
    assert_eq!(host.read(&total)?, [values.iter().sum::<f32>()]);
    assert_eq!(host.read(&counts)?[4..7], [0, 100, 0]);
    Ok(())
}

fn a_product_repacks_its_operand_and_splits_its_sums(device: &Device) -> Result<()> {
    let (host, [rows, depth, cols]) = (Host::new(device)?, [3, 2051, 8]);
    let signs = |len, period| Vec::from_iter((0..len).map(move |i| (i % period) as f32 - 1.0));
    let (a, b) = (signs(rows * depth, 3), signs(depth * cols, 2));
    let narrow = |values: &[f32]| Vec::from_iter(values.iter().copied().map(bf16::from_f32));
    let (their_a, their_b) = (host.memory(&narrow(&a))?, host.memory(&narrow(&b))?);
    let mut c = host.memory(&vec![bf16::NAN; rows * cols])?;
    let factors = (
        their_a.foreign.tensor([rows, depth])?,
        their_b.foreign.tensor([depth, cols])?,
    );

    let call = kernels::matmul(factors.0, factors.1, c.foreign.tensor_mut([rows, cols])?);
    let refusal = host.guest.plan(call, |_| unreachable!());
    fails!(refusal, Error::Interop(InteropError::Plan { .. }));

    let call = kernels::matmul(factors.0, factors.1, c.foreign.tensor_mut([rows, cols])?);
    let call = Launch::from(call);
    let shape = call.own_shape(&call.buffers()[2]);
    assert_eq!(shape.as_deref(), Some(&[rows, cols][..]));
    host.queue()?.launch(call)?;
    let element = |i: usize| {
        (0..depth)
            .map(|k| a[i / cols * depth + k] * b[k * cols + i % cols])
            .sum()
    };
    let product = Vec::from_iter((0..rows * cols).map(element));
    assert_eq!(host.read(&c)?, narrow(&product));

    let mut batch = host.queue()?.batch();
    batch.fill(&mut c.foreign, bf16::NAN)?;
    batch.launch(kernels::matmul(
        factors.0,
        factors.1,
        c.foreign.tensor_mut([rows, cols])?,
    ))?;
    batch.submit()?;
    assert_eq!(host.read(&c)?, narrow(&product));
    Ok(())
}

fn an_algorithm_has_scratch_that_no_other_queue_takes(device: &Device) -> Result<()> {
    let host = Host::new(device)?;
    let (x, mut out) = (host.memory(&ramp(6))?, host.memory(&[0.0; 6])?);
    let mut queue = host.queue()?;
    let (zeros, mut sums) = (queue.scratch::<f32>(6)?, queue.scratch::<f32>(6)?);
    queue.launch(kernels::vector_add(&x.foreign, &zeros, &mut sums))?;
    queue.fill(&mut sums.view_mut(..1)?, 9.0)?;
    queue.copy(&mut out.foreign, &sums.tensor([2, 3])?.t()?)?;
    fails!(
        host.queue()?.copy(&mut out.foreign, &sums),
        Error::Interop(InteropError::NotForeign { .. })
    );
    drop(queue);
    fails!(
        host.stream.download(&sums),
        Error::Interop(InteropError::Untracked { .. })
    );
    assert_eq!(host.read(&out)?, [9.0, 3.0, 1.0, 4.0, 2.0, 5.0]);
    Ok(())
}

fn a_batch_writes_nothing_unless_it_is_submitted(device: &Device) -> Result<()> {
    let host = Host::new(device)?;
    let (x, bytes) = (host.memory(&ramp(6))?, host.memory(&[1_u8; 5])?);
    let (mut out, mut total) = (host.memory(&[7.0; 6])?, host.memory(&[7.0])?);
    let mut counts = host.memory(&[7_u64; 256])?;
    for is_submitted in [false, true] {
        let mut batch = host.queue()?.batch();
        let mut sums = batch.scratch(6)?;
        batch.launch(kernels::scan(&x.foreign, &mut sums))?;
        batch.fill(&mut sums.view_mut(..1)?, 2.0)?;
        batch.copy(&mut out.foreign, &sums)?;
        batch.launch(kernels::sum(&sums, &mut total.foreign))?;
        batch.launch(kernels::histogram(&bytes.foreign, &mut counts.foreign))?;
        fails!(
            batch.copy(&mut total.foreign, &sums),
            Error::CopyLength { .. }
        );
        let expected = match is_submitted {
            true => batch
                .submit()
                .map(|()| (vec![2.0, 1.0, 3.0, 6.0, 10.0, 15.0], 37.0, [0, 5]))?,
            false => {
                drop(batch);
                (vec![7.0; 6], 7.0, [7, 7])
            }
        };
        let counts = host.read(&counts)?;
        let found = (
            host.read(&out)?,
            host.read(&total)?[0],
            [counts[0], counts[1]],
        );
        assert_eq!(found, expected);
    }
    Ok(())
}

fn scratch_that_serves_again_is_zeros_again(device: &Device) -> Result<()> {
    let host = Host::new(device)?;
    let (mut out, mut addresses) = (host.memory(&[7; 3])?, Vec::new());
    for _ in 0..2 {
        let mut queue = host.queue()?;
        for _ in 0..2 {
            let mut scratch = queue.scratch(3)?;
            queue.copy(&mut out.foreign, &scratch)?;
            queue.fill(&mut scratch, 9)?;
            assert_eq!(host.read(&out)?, [0; 3]);
            addresses.push(scratch.address());
        }
    }
    assert_eq!(addresses, [addresses[0]; 4]);
    Ok(())
}

/// It stands for one that only replays the host's graphs.
fn a_thread_that_never_used_the_guest_is_told_of_a_panic_in_its_lifetime(
    device: &Device,
) -> Result<()> {
    let (host, reported) = (Host::new(device)?, Barrier::new(2));
    let guest = &host.guest;
    host.queue()?.launch(fail_at([0; 3], [0; 3]).grid(1))?;
    let (here, [first, second]) = thread::scope(|scope| {
        let other = scope.spawn(|| {
            reported.wait();
            [guest.check(), guest.synchronize()]
        });
        let here = guest.synchronize();
        reported.wait();
        (here, other.join().unwrap())
    });
    fails!(here, Error::Panic(_));
    fails!(first, Error::Panic(_));
    Ok(second?)
}

fn a_panic_is_reported_once_and_the_next_one_too(device: &Device) -> Result<()> {
    let host = Host::new(device)?;
    let (table, mut out) = (host.memory(&[10, 20, 30])?, host.memory(&[0; 2])?);
    let mut queue = host.queue()?;
    for index in [7, 1234] {
        let indices = host.memory(&[1, index])?;
        queue.launch(look_up(&table.foreign, &indices.foreign, &mut out.foreign))?;
        let Error::Panic(panic) = fails!(host.guest.synchronize(), Error::Panic(_)) else {
            unreachable!()
        };
        let message = format!("index out of bounds: the len is 3 but the index is {index}");
        assert_eq!((panic.kernel, panic.line), ("look_up", LOOK_UP_LINE));
        assert_eq!(panic.message, message);
        host.guest.check()?;
    }
    let indices = host.memory(&[2, 0])?;
    queue.launch(look_up(&table.foreign, &indices.foreign, &mut out.foreign))?;
    assert_eq!(host.read(&out)?, [30, 10]);
    Ok(())
}

fn a_panic_comes_from_the_next_launch_which_then_does_not_run(device: &Device) -> Result<()> {
    let host = Host::new(device)?;
    let (mut x, mut queue) = (host.memory(&[0.0])?, host.queue()?);
    queue.launch(fail_at([0; 3], [0; 3]).grid(1))?;
    // No call of the guest's waits without reporting, so launches go on until one knows.
    let deadline = std::time::Instant::now() + crate::support::PATIENCE;
    let mut launched = 0.0;
    let error = loop {
        assert!(std::time::Instant::now() < deadline, "the panic was lost");
        match queue.launch(kernels::increment(&mut x.foreign, 1.0)) {
            Ok(()) => launched += 1.0,
            Err(error) => break error,
        }
    };
    assert_mentions(error, &["kernel `fail_at` panicked"]);
    assert_eq!(host.read(&x)?, [launched]);
    Ok(())
}

fn a_panic_that_another_thread_was_told_of_fails_this_ones_check_too(
    device: &Device,
) -> Result<()> {
    let host = Host::new(device)?;
    let (guest, mut queue) = (&host.guest, host.queue()?);
    let elsewhere = || thread::scope(|scope| scope.spawn(|| guest.synchronize()).join().unwrap());
    for is_for_the_stream in [false, true] {
        queue.launch(fail_at([0; 3], [0; 3]).grid(1))?;
        fails!(elsewhere(), Error::Panic(_));
        // A thread that came after the report is not told.
        elsewhere()?;
        let outcome = match is_for_the_stream {
            true => queue.synchronize(),
            false => guest.synchronize(),
        };
        fails!(outcome, Error::Panic(_));
        guest.synchronize()?;
    }
    Ok(())
}

fn a_wait_finds_a_panic_whose_summary_was_cleared(device: &Device) -> Result<()> {
    let host = Host::new(device)?;
    let (call, mut queue) = (|| fail_at([0; 3], [0; 3]).grid(1), host.queue()?);
    let params = host.guest.plan(call(), |_| unreachable!())?.params;
    let handle: u64 = bytemuck::pod_read_unaligned(&params[params.len() - 8..]);
    let mut address = host.memory(&[0_u64])?;
    // SAFETY: the guest keeps the slot, and only this stream uses it.
    let field = unsafe { Foreign::new((handle & !1) + offset_of!(Slot, summary) as u64, 1) }?;
    queue.copy(&mut address.foreign, &field)?;
    // SAFETY: so it does the summary.
    let mut summary = unsafe { Foreign::<u32>::new(host.read(&address)?[0], 1) }?;

    queue.launch(call())?;
    queue.fill(&mut summary, 0)?;
    fails!(host.guest.synchronize(), Error::Panic(_));
    Ok(())
}

/// `tests/interop` launches plans.
fn a_plan_names_the_entry_point_and_what_to_zero(device: &Device) -> Result<()> {
    let host = Host::new(device)?;
    let (x, mut total) = (host.memory(&ramp(100_000))?, host.memory(&[0.0])?);
    let (mut asked, address) = (0, 1 << 20);
    let plan = host
        .guest
        .plan(kernels::sum(&x.foreign, &mut total.foreign), |bytes| {
            asked += bytes as u64;
            address
        })?;
    assert!(plan.entry.starts_with("sum$") && asked > 4 * u64::from(plan.config.grid.x));
    assert!(plan.ptx().contains(&format!(".entry {}(", plan.entry)));
    assert_eq!(
        plan.zeroed,
        std::slice::from_ref(&(address..address + asked))
    );
    let word = |&at: &usize| bytemuck::pod_read_unaligned::<u64>(&plan.params[at..at + 8]);
    assert_eq!(
        Vec::from_iter(plan.offsets[..5].iter().map(word)),
        [
            x.buffer.address(),
            100_000,
            total.buffer.address(),
            1,
            address
        ]
    );

    let unaligned = host
        .guest
        .plan(kernels::sum(&x.foreign, &mut total.foreign), |_| 8);
    fails!(unaligned, Error::Interop(InteropError::Plan { .. }));
    Ok(())
}
