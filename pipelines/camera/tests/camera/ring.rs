//! Frames in flight, and their exposure.

use anyhow::{Result, ensure};
use warpsmith::Device;
use warpsmith_camera::{Exposure, Picture, Pipeline, Ring, Sensor, Size, mosaic, reference};

use crate::noise;

const SIZE: Size = Size::new(44, 18);
const OUTPUT: Size = Size::new(11, 6);

fn set_up() -> Result<(Device, Sensor, Pipeline)> {
    let (device, sensor) = (Device::auto()?, Sensor::new(SIZE));
    let pipeline = Pipeline::new(&device.stream()?, sensor, OUTPUT)?;
    Ok((device, sensor, pipeline))
}

#[test]
fn each_frame_has_its_own_results_and_sets_a_later_exposure() -> Result<()> {
    let (device, sensor, pipeline) = set_up()?;
    for depth in [1, 3] {
        let mut exposures = vec![Exposure::UNIT; depth];
        Ring::new(&device, &pipeline, depth, None, None)?.run(
            8,
            |number, slot| {
                slot.copy_from_slice(&noise(&sensor, number as u64));
                Ok(())
            },
            |number, frame| {
                assert_eq!(frame.exposure, exposures[number]);
                exposures.push(frame.exposure.corrected(&frame.counts));
                let raw = noise(&sensor, number as u64);
                let expected = reference::develop(&sensor, &raw, frame.exposure, OUTPUT);
                reference::check(&expected, &frame.tensor, &frame.counts)
            },
        )?;
        assert_eq!(exposures.len(), depth + 8);
        assert_ne!(exposures[depth], Exposure::UNIT);
    }
    Ok(())
}

#[test]
fn dark_and_bright_scenes_settle_at_middle_grey() -> Result<()> {
    let (device, sensor, pipeline) = set_up()?;
    let mut ring = Ring::new(&device, &pipeline, 3, None, None)?;
    for grey in [30, 240] {
        let raw = mosaic(&sensor, &Picture::from_fn(SIZE, |_, _| [grey; 3]))?;
        let mut lumas = Vec::new();
        ring.run(
            15,
            |_, slot| {
                slot.copy_from_slice(&raw);
                Ok(())
            },
            |_, frame| {
                lumas.extend(frame.counts.iter().position(|&count| count > 0));
                Ok(())
            },
        )?;
        let is_grey = |luma: &usize| luma.abs_diff(118) <= 2;
        assert!(
            !is_grey(&lumas[0]) && lumas[12..].iter().all(is_grey),
            "{lumas:?}"
        );
    }
    Ok(())
}

#[test]
fn a_run_after_a_failed_one_gets_only_its_own_frames() -> Result<()> {
    let (device, sensor, pipeline) = set_up()?;
    let mut ring = Ring::new(&device, &pipeline, 3, Some(Exposure::UNIT), None)?;
    let unplug = |number, _: &mut [u8]| {
        ensure!(number == 0, "unplugged");
        Ok(())
    };
    let error = ring.run(5, unplug, |_, _| Ok(())).unwrap_err();
    assert_eq!(error.to_string(), "unplugged");

    let raw = noise(&sensor, 0);
    let expected = reference::develop(&sensor, &raw, Exposure::UNIT, OUTPUT);
    ring.run(
        4,
        |_, slot| {
            slot.copy_from_slice(&raw);
            Ok(())
        },
        |_, frame| reference::check(&expected, &frame.tensor, &frame.counts),
    )
}

#[test]
fn the_timeline_has_each_frames_stages_in_order() -> Result<()> {
    let (device, _, pipeline) = set_up()?;
    let (timeline, stream) = (device.timeline(), device.stream()?);
    let mut ring = Ring::new(&device, &pipeline, 2, None, Some(&timeline))?;
    timeline.interval(&stream, "before", || stream.synchronize())?;
    stream.synchronize()?;
    ring.run(5, |_, _| Ok(()), |_, _| Ok(()))?;
    timeline.interval(&stream, "after", || stream.synchronize())?;

    let trace = timeline.trace()?;
    let names = trace.streams().iter().map(|row| row.name());
    assert_eq!(
        Vec::from_iter(names),
        ["stream 0", "upload", "develop", "download"]
    );
    let find = |row: usize, name: &str| {
        let mut intervals = trace.streams()[row].intervals().iter();
        intervals.find(|interval| interval.name == name).unwrap()
    };
    // Each time is rounded by itself.
    let rounding = std::time::Duration::from_micros(2);
    for frame in 0..5 {
        let [up, kernel, down] = [1, 2, 3].map(|row| find(row, &format!("frame {frame}")));
        assert!(kernel.start < kernel.end);
        let order = [find(0, "before"), up, kernel, down, find(0, "after")];
        assert!(
            order.is_sorted_by(|a, b| a.end <= b.start + rounding),
            "{order:?}"
        );
    }
    Ok(())
}
