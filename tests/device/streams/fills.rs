//! Fills, in a stream and in a graph.

use anyhow::Result;
use warpsmith::Device;

use crate::{Needs, cases};

cases! {
    a_fill_sets_just_its_range_for_any_element,
    pinned_memory_can_be_filled,
    a_fill_reaches_past_2_to_the_32: Needs::Gpu(16),
}

fn fill_ranges<const N: usize>(device: &Device) -> Result<()> {
    const LEN: usize = 700;
    let stream = device.stream()?;
    let value: [u8; N] = std::array::from_fn(|byte| byte as u8 + 1);
    for range in [0..LEN, 0..0, 1..2, 3..LEN - 1, 15..17, 7..300, LEN..LEN] {
        let (mut direct, mut replayed) = (stream.zeros(LEN)?, stream.zeros(LEN)?);
        stream.fill(&mut direct.view_mut(range.clone())?, value)?;
        let (mut graph, _) =
            device.record(|g| g.fill(&mut replayed.view_mut(range.clone())?, value))?;
        stream.replay(&mut graph)?;

        let mut expected = vec![[0; N]; LEN];
        expected[range.clone()].fill(value);
        assert!(
            stream.download(&direct)? == expected,
            "{N} bytes, {range:?}"
        );
        assert!(
            stream.download(&replayed)? == expected,
            "{N} bytes, {range:?}"
        );
    }
    Ok(())
}

fn a_fill_sets_just_its_range_for_any_element(device: &Device) -> Result<()> {
    let sizes = [
        fill_ranges::<0>,
        fill_ranges::<1>,
        fill_ranges::<2>,
        fill_ranges::<3>,
        fill_ranges::<4>,
        fill_ranges::<8>,
        fill_ranges::<12>,
        fill_ranges::<16>,
        fill_ranges::<48>,
        fill_ranges::<63>,
        fill_ranges::<64>,
    ];
    sizes.iter().try_for_each(|test| test(device))
}

fn pinned_memory_can_be_filled(device: &Device) -> Result<()> {
    let mut host = device.pinned(5)?;
    device.stream()?.fill(&mut host.view_mut(1..)?, -2.5_f64)?;
    assert_eq!(*host.read()?, [0.0, -2.5, -2.5, -2.5, -2.5]);
    Ok(())
}

fn a_fill_reaches_past_2_to_the_32(device: &Device) -> Result<()> {
    let (stream, len) = (device.stream()?, (1 << 32) + 1);
    let (mut data, mut copy) = (stream.zeros::<u8>(len + 1)?, stream.zeros(len + 1)?);
    let (mut graph, _) = device.record(|g| {
        g.fill(&mut data.view_mut(..len)?, 7)?;
        g.copy(&mut copy, &data)
    })?;
    stream.replay(&mut graph)?;
    assert_eq!(stream.download(&copy.view(len - 2..)?)?, [7, 7, 0]);
    Ok(())
}
