//! Order and lifetime across streams, events and the host.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use warpsmith::{Device, Error, Event, Writable};
use warpsmith_fixtures::owned::{self, fill};
use warpsmith_kernels as kernels;

use crate::cases;
use crate::support::{LEN, holding, on_each_schedule, slow_copy};

cases! {
    a_read_waits_for_a_write_in_another_stream,
    a_write_waits_for_every_reader,
    a_buffer_dropped_in_use_outlives_its_work,
    a_buffer_dropped_by_two_readers_outlives_both,
    work_outlives_its_stream,
    the_host_waits_before_it_touches_pinned_memory,
    dropped_pinned_memory_outlives_its_copy,
    an_upload_has_arrived_before_a_launch,
    each_kind_of_wait_finishes_the_work,
    events_time_the_work_between_them,
    threads_share_buffers_and_streams,
}

fn a_read_waits_for_a_write_in_another_stream(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [a, b, c]| {
        let (source, mut middle, mut end) = (holding(&a, 1)?, holding(&a, 0)?, holding(&a, 0)?);
        a.launch(slow_copy(device, &source, &mut middle))?;
        b.copy(&mut end, &middle)?;
        assert_eq!(c.download(&end)?, [1; LEN]);
        Ok(())
    })
}

fn a_write_waits_for_every_reader(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [a, b, c]| {
        let (mut shared, mut slow, mut quick) = (holding(&a, 1)?, holding(&a, 0)?, holding(&a, 0)?);
        a.launch(slow_copy(device, &shared, &mut slow))?;
        b.copy(&mut quick, &shared)?;
        c.launch(fill(&mut shared, 2))?;
        assert_eq!(
            [
                c.download(&slow)?,
                c.download(&quick)?,
                a.download(&shared)?
            ],
            [[1; LEN], [1; LEN], [2; LEN]]
        );
        Ok(())
    })
}

fn a_buffer_dropped_in_use_outlives_its_work(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [a, b, _]| {
        let (source, mut out) = (holding(&a, 1)?, holding(&a, 0)?);
        b.launch(slow_copy(device, &source, &mut out))?;
        drop(source);
        let newcomer = holding(&a, 2)?;
        assert_eq!(
            [b.download(&out)?, a.download(&newcomer)?],
            [[1; LEN], [2; LEN]]
        );
        Ok(())
    })
}

fn a_buffer_dropped_by_two_readers_outlives_both(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [a, b, c]| {
        let (source, mut slow, mut quick) = (holding(&a, 1)?, holding(&a, 0)?, holding(&a, 0)?);
        b.launch(slow_copy(device, &source, &mut slow))?;
        c.copy(&mut quick, &source)?;
        drop(source);
        let _newcomers = [holding(&a, 2)?, holding(&c, 2)?];
        assert_eq!([a.download(&slow)?, a.download(&quick)?], [[1; LEN]; 2]);
        Ok(())
    })
}

fn work_outlives_its_stream(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [a, ..]| {
        let mut out = holding(&a, 0)?;
        a.launch(slow_copy(device, &holding(&a, 1)?, &mut out))?;
        drop(a);
        assert_eq!(device.stream()?.download(&out)?, [1; LEN]);
        Ok(())
    })
}

fn the_host_waits_before_it_touches_pinned_memory(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [a, b, _]| {
        let (source, mut pinned, mut out) = (holding(&a, 1)?, device.pinned(LEN)?, holding(&a, 0)?);
        a.launch(slow_copy(device, &source, &mut pinned))?;
        assert_eq!(*pinned.read()?, [1; LEN]);
        b.launch(slow_copy(device, &pinned, &mut out))?;
        pinned.write()?.fill(2);
        assert_eq!(a.download(&out)?, [1; LEN]);
        Ok(())
    })
}

fn dropped_pinned_memory_outlives_its_copy(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [a, ..]| {
        let (mut pinned, mut out) = (device.pinned(LEN)?, holding(&a, 0)?);
        pinned.write()?.fill(1);
        a.launch(slow_copy(device, &pinned, &mut out))?;
        drop(pinned);
        device.pinned::<u32>(LEN)?.write()?.fill(2);
        assert_eq!(a.download(&out)?, [1; LEN]);
        Ok(())
    })
}

fn an_upload_has_arrived_before_a_launch(device: &Device) -> Result<()> {
    // The driver stages a copy only above some hundreds of KiB.
    let (len, rounds) = if device.is_gpu() {
        (1 << 20, 200)
    } else {
        (1 << 10, 10)
    };
    let (a, b) = (device.stream()?, device.stream()?);
    let mut data = a.zeros(len)?;
    for round in 0..rounds {
        a.write(&mut data, &vec![round as f32; len])?;
        b.launch(kernels::increment(&mut data, 0.5))?;
        assert_eq!(
            b.download(&data.view(len - 64..)?)?,
            [round as f32 + 0.5; 64]
        );
    }
    Ok(())
}

fn each_kind_of_wait_finishes_the_work(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [a, b, _]| {
        let (source, mut out) = (holding(&a, 1)?, holding(&a, 0)?);
        let through_another_stream = |event: &_| b.wait(event).and_then(|()| b.synchronize());
        let waits: [&dyn Fn(&Event) -> _; 4] = [
            &|_| device.synchronize(),
            &|_| a.synchronize(),
            &|event| event.synchronize(),
            &through_another_stream,
        ];
        for wait in waits {
            a.launch(slow_copy(device, &source, &mut out))?;
            let event = a.record()?;
            wait(&event)?;
            assert!(event.is_done()?);
        }
        Ok(())
    })
}

fn events_time_the_work_between_them(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (source, mut out) = (holding(&stream, 1)?, holding(&stream, 0)?);
    let start = stream.record_timed()?;
    let inner = stream.time(|| stream.launch(slow_copy(device, &source, &mut out)))?;
    let end = stream.record_timed()?;

    // Only the order of the clock's readings is asserted, which holds at any speed.
    assert!(Duration::ZERO < inner && inner <= end.since(&start)?);
    assert!(matches!(start.since(&end), Err(Error::EventOrder)));
    Ok(())
}

fn threads_share_buffers_and_streams(device: &Device) -> Result<()> {
    const THREADS: usize = 16;
    let common = device.stream()?;
    let (ones, mut sums) = (common.upload(&[1.0; LEN])?, common.zeros::<f32>(LEN * 2)?);
    let work = |index: usize, total: &mut dyn Writable<f32>| -> Result<()> {
        let own = device.stream()?;
        for round in 0..THREADS {
            let stream = if (index + round).is_multiple_of(3) {
                &common
            } else {
                &own
            };
            let mut two = stream.zeros(LEN)?;
            own.launch(kernels::vector_add(&ones, &ones, &mut two))?;
            stream.launch(owned::saxpy(1.0, &two, total))?;
        }
        Ok(())
    };
    let work = &work;

    // Two threads write the halves of one buffer, while the rest write their own.
    let (mut front, mut back) = sums.split_at_mut(LEN)?;
    let mut totals = (2..THREADS)
        .map(|_| common.zeros(LEN))
        .collect::<Result<Vec<_>, _>>()?;
    thread::scope(|scope| {
        let mut threads = vec![
            scope.spawn(|| work(0, &mut front)),
            scope.spawn(|| work(1, &mut back)),
        ];
        threads.extend(
            (2..)
                .zip(&mut totals)
                .map(|(index, total)| scope.spawn(move || work(index, total))),
        );
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap())
    })?;
    for total in totals.iter().chain([&sums]) {
        assert_eq!(
            device.stream()?.download(total)?,
            vec![2.0 * THREADS as f32; total.len()]
        );
    }
    Ok(())
}
