//! Buffers, views, pinned memory and copies.

use std::ops::Bound;

use anyhow::Result;
use warpsmith::{Device, DeviceId, Error, MemoryKind, emulator};
use warpsmith_kernels as kernels;
use warpsmith_tests::assert_mentions;

use crate::{Needs, cases};

cases! {
    the_device_is_listed_and_can_be_named,
    reused_memory_is_zeroed,
    views_reach_their_own_elements,
    a_range_outside_the_buffer_is_an_error,
    a_cast_reaches_the_same_bytes,
    a_cast_that_does_not_fit_is_an_error,
    copies_of_unequal_lengths_are_errors,
    empty_buffers_and_empty_elements_work,
    pinned_memory_is_copied_in_every_direction,
    kernels_use_pinned_memory_in_place,
    a_size_that_cannot_exist_is_an_error,
    running_out_of_memory_is_an_error_and_passes: Needs::Isolation,
    dropped_memory_is_given_back: Needs::Emulator,
    a_gpu_opened_twice_is_one_device: Needs::Gpu(0),
}

fn the_device_is_listed_and_can_be_named(device: &Device) -> Result<()> {
    assert!(Device::list()?.contains(device.info()));
    assert_eq!(
        device.info().id.to_string().parse::<DeviceId>()?,
        device.info().id
    );
    assert_eq!(device.raw().is_some(), device.is_gpu());
    assert_mentions(
        "gpu:first".parse::<DeviceId>().unwrap_err(),
        &["`gpu:first`", "`gpu:N`"],
    );
    Ok(())
}

fn reused_memory_is_zeroed(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    drop(stream.upload(&[7_u8; 1001])?);
    assert_eq!(stream.download(&stream.zeros::<u8>(1001)?)?, [0; 1001]);
    assert_eq!(*device.pinned::<u8>(1001)?.read()?, [0; 1001]);
    Ok(())
}

fn views_reach_their_own_elements(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let mut data = stream.upload(&[0_u16, 1, 2, 3, 4, 5, 6, 7])?;
    assert_eq!(stream.download(&data.view(2..)?.view(1..=3)?)?, [3, 4, 5]);

    let (front, mut back) = data.split_at_mut(3)?;
    stream.copy(&mut back.view_mut(2..)?, &front)?;
    stream.write(&mut back.view_mut(..1)?, &[9])?;
    let mut all = [0; 8];
    stream.read(&mut all, &data)?;
    assert_eq!(all, [0, 1, 2, 9, 4, 0, 1, 2]);
    Ok(())
}

fn a_cast_reaches_the_same_bytes(device: &Device) -> Result<()> {
    let (stream, other) = (device.stream()?, device.stream()?);
    let mut pairs = stream.upload(&[[1.0_f32, 2.0], [3.0, 4.0], [5.0, 6.0]])?;
    other.launch(kernels::increment(
        &mut pairs.view_mut(1..)?.cast_mut()?,
        0.5,
    ))?;
    assert_eq!(
        stream.download(&pairs)?,
        [[1.0, 2.0], [3.5, 4.5], [5.5, 6.5]]
    );
    assert_eq!(
        stream.download(&pairs.cast::<[f32; 3]>()?.view(1..)?)?,
        [[4.5, 5.5, 6.5]]
    );

    let mut bytes = device.pinned::<u8>(8)?;
    stream.copy(&mut bytes.cast_mut()?, &pairs.view(..1)?)?;
    assert_eq!(*bytes.read()?, [0, 0, 0x80, 0x3f, 0, 0, 0, 0x40]);
    assert!(stream.zeros::<u8>(0)?.cast::<u128>()?.is_empty());
    Ok(())
}

fn a_cast_that_does_not_fit_is_an_error(device: &Device) -> Result<()> {
    let mut data = device.stream()?.zeros::<u16>(7)?;
    assert_mentions(
        data.cast::<u32>().unwrap_err(),
        &["14 bytes", "`u32`", "take 4"],
    );
    assert_mentions(data.cast_mut::<()>().unwrap_err(), &["14 bytes", "take 0"]);
    assert_mentions(
        data.view_mut(3..)?.cast_mut::<u64>().unwrap_err(),
        &["`u64`", "aligned to 8", "starts 6 past"],
    );
    assert_eq!(data.view(2..6)?.cast::<u32>()?.len(), 2);
    Ok(())
}

fn a_range_outside_the_buffer_is_an_error(device: &Device) -> Result<()> {
    let mut data = device.stream()?.zeros::<f32>(8)?;
    assert_eq!(data.view(8..)?.len(), 0);
    assert_eq!(
        data.view(2..9).unwrap_err().to_string(),
        "2..9 is not a range within 8 elements"
    );
    let backwards = (Bound::Included(5), Bound::Excluded(4));
    let wrapping = (Bound::Excluded(usize::MAX), Bound::Unbounded);
    for range in [
        backwards,
        wrapping,
        (Bound::Unbounded, Bound::Included(usize::MAX)),
    ] {
        assert!(
            matches!(data.view_mut(range), Err(Error::OutOfRange { .. })),
            "{range:?}"
        );
    }
    assert!(matches!(
        data.view(..4)?.view(..5),
        Err(Error::OutOfRange { len: 4, .. })
    ));
    assert!(matches!(
        data.split_at_mut(9),
        Err(Error::OutOfRange { .. })
    ));
    Ok(())
}

fn copies_of_unequal_lengths_are_errors(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let mut four = stream.upload(&[1_u32; 4])?;
    assert!(matches!(
        stream.read(&mut [0; 1024], &four),
        Err(Error::CopyLength { from: 4, to: 1024 })
    ));
    assert!(matches!(
        stream.write(&mut four, &[0; 3]),
        Err(Error::CopyLength { from: 3, to: 4 })
    ));
    assert!(matches!(
        stream.copy(&mut four, &stream.zeros(5)?),
        Err(Error::CopyLength { from: 5, to: 4 })
    ));
    assert_eq!(stream.download(&four)?, [1; 4]);
    Ok(())
}

fn empty_buffers_and_empty_elements_work(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (empty, mut other, mut pinned) = (
        stream.upload::<f32>(&[])?,
        stream.zeros(0)?,
        device.pinned(0)?,
    );
    stream.launch(kernels::vector_add(&empty, &empty, &mut other))?;
    stream.copy(&mut pinned, &other)?;
    assert!(stream.download(&other)?.is_empty() && pinned.write()?.is_empty());

    let units = stream.zeros::<()>(usize::MAX)?;
    assert_eq!(stream.download(&units.view(5..8)?)?.len(), 3);
    Ok(())
}

fn pinned_memory_is_copied_in_every_direction(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let values: Vec<_> = (0..100_000).map(|i| i as f32).collect();
    let (mut first, mut second, mut third) = (
        device.pinned(values.len())?,
        device.pinned(values.len())?,
        device.pinned(values.len())?,
    );
    let mut data = stream.zeros(values.len())?;

    first.write()?.copy_from_slice(&values);
    stream.copy(&mut data, &first)?;
    stream.launch(kernels::increment(&mut data, 1.0))?;
    stream.copy(&mut second, &data)?;
    stream.copy(&mut third, &second)?;
    assert!(
        third
            .read()?
            .iter()
            .copied()
            .eq(values.iter().map(|x| x + 1.0))
    );
    assert_eq!(stream.download(&third.view(..2)?)?, [1.0, 2.0]);
    Ok(())
}

fn kernels_use_pinned_memory_in_place(device: &Device) -> Result<()> {
    let mut data = device.pinned(5)?;
    device
        .stream()?
        .launch(kernels::increment(&mut data.view_mut(1..)?, 2.0))?;
    assert_eq!(*data.read()?, [0.0, 2.0, 2.0, 2.0, 2.0]);
    Ok(())
}

fn a_size_that_cannot_exist_is_an_error(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    // In 64 bits, this many bytes would wrap round to 8.
    let error = stream.zeros::<u64>((1 << 61) + 1).unwrap_err();
    assert_eq!(
        error.to_string(),
        "out of device memory: cannot allocate 18446744073709551624 bytes"
    );
    assert!(matches!(
        stream.zeros::<u8>(1 << 50),
        Err(Error::OutOfMemory {
            kind: MemoryKind::Device,
            ..
        })
    ));
    assert!(matches!(
        device.pinned::<u8>(usize::MAX),
        Err(Error::OutOfMemory {
            kind: MemoryKind::Pinned,
            ..
        })
    ));
    Ok(())
}

fn running_out_of_memory_is_an_error_and_passes(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let held = stream.upload(&[1_u8; 64])?;
    let error = stream
        .zeros::<u8>(device.info().memory as usize)
        .unwrap_err();
    assert!(
        matches!(
            error,
            Error::OutOfMemory {
                kind: MemoryKind::Device,
                ..
            }
        ),
        "{error}"
    );
    assert_eq!(stream.download(&stream.zeros::<u8>(64)?)?, [0; 64]);
    assert_eq!(stream.download(&held)?, [1; 64]);
    Ok(())
}

fn dropped_memory_is_given_back(_: &Device) -> Result<()> {
    let device = Device::emulator_with(emulator::Config::default().memory(1 << 20))?;
    let len = 200_000;
    for _ in 0..20 {
        let (first, second) = (device.stream()?, device.stream()?);
        let mut data = first.zeros(len)?;
        second.launch(kernels::increment(&mut data, 1.0).grid(1))?;
        assert!(matches!(
            first.zeros::<f32>(len),
            Err(Error::OutOfMemory { .. })
        ));
        drop(data);
        second.launch(kernels::increment(
            &mut device.pinned(len)?.view_mut(..4)?,
            1.0,
        ))?;
    }
    Ok(())
}

fn a_gpu_opened_twice_is_one_device(device: &Device) -> Result<()> {
    let data = device.stream()?.upload(&[1, 2, 3])?;
    assert_eq!(
        Device::open(device.info().id)?.stream()?.download(&data)?,
        [1, 2, 3]
    );
    assert_mentions(Device::gpu(1000).unwrap_err(), &["there is no gpu:1000"]);
    Ok(())
}
