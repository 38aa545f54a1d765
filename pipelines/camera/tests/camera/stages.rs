//! The kernel, against the reference and against known values.

use anyhow::{Context, Result};
use half::f16;
use warpsmith::Device;
use warpsmith_camera::{
    BINS, Exposure, Pattern, Picture, Pipeline, Sensor, Size, mosaic, reference,
};

use crate::{distance, noise};

const PATTERNS: [Pattern; 4] = [Pattern::Rggb, Pattern::Bggr, Pattern::Grbg, Pattern::Gbrg];

/// The kernel's picture, once all its results have matched the reference.
fn develop(sensor: Sensor, frame: &[u8], gain: f64, output: Size) -> Result<Picture> {
    let (stream, exposure) = (Device::auto()?.stream()?, Exposure::new(gain)?);
    let pipeline = Pipeline::new(&stream, sensor, output)?;
    let mut words = vec![0_u32; pipeline.raw_len()];
    bytemuck::cast_slice_mut(&mut words)[..frame.len()].copy_from_slice(frame);
    let raw = stream.upload(&words)?;
    let mut tensor = stream.upload(&vec![f16::NAN; pipeline.tensor_len()])?;
    let mut counts = stream.upload(&[7; BINS])?;
    stream.launch(pipeline.develop(&raw, exposure, &mut tensor, &mut counts))?;

    let (tensor, counts) = (stream.download(&tensor)?, stream.download(&counts)?);
    let expected = reference::develop(&sensor, frame, exposure, output);
    reference::check(&expected, &tensor, &counts)
        .with_context(|| format!("{sensor:?} to {output} at {gain}"))?;
    let picture = Picture::from_tensor(output, &tensor);
    assert!(picture == expected);
    Ok(picture)
}

#[test]
fn every_pixel_matches_the_reference_in_each_pattern() -> Result<()> {
    for size in [Size::new(4, 2), Size::new(192, 24), Size::new(204, 28)] {
        for pattern in PATTERNS {
            let sensor = Sensor {
                pattern,
                ..Sensor::new(size)
            };
            develop(sensor, &noise(&sensor, 1), 0.7, size)?;
        }
    }
    Ok(())
}

#[test]
fn any_size_stride_and_calibration_matches_the_reference() -> Result<()> {
    let mut random = fastrand::Rng::with_seed(2);
    for seed in 0..24 {
        let size = Size::new(4 * random.usize(1..110), 2 * random.usize(1..32));
        let mut side = |len: usize| match seed % 6 {
            0 => len + random.usize(..9),
            _ => len.div_ceil(random.usize(1..15)) + random.usize(..3),
        };
        let output = Size::new(side(size.width), side(size.height));
        let sensor = Sensor {
            size,
            stride: Some(size.width / 4 * 5 + random.usize(..7)),
            pattern: PATTERNS[random.usize(..4)],
            black: random.u32(..256),
            balance: [(); 3].map(|()| 0.5 + 2.0 * random.f64()),
            matrix: [(); 3].map(|()| [(); 3].map(|()| 2.0 * random.f64() - 0.7)),
        };
        develop(sensor, &noise(&sensor, seed), 0.1 + random.f64(), output)?;
    }
    Ok(())
}

#[test]
fn the_largest_values_overflow_nothing() -> Result<()> {
    let sensor = Sensor {
        black: 511,
        balance: [8.0; 3],
        matrix: [[16.0; 3], [16.0; 3], [-16.0; 3]],
        ..Sensor::new(Size::new(32, 32))
    };
    let picture = develop(sensor, &[255; 1280], 32.0, Size::new(2, 2))?;
    assert_eq!(picture.pixels, [[255, 255, 0]; 4]);
    Ok(())
}

#[test]
fn the_low_bits_are_packed_as_mipi_has_them() -> Result<()> {
    let sensor = Sensor {
        black: 0,
        balance: [1.0; 3],
        matrix: [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]],
        ..Sensor::new(Size::new(4, 2))
    };
    // The first row is 1, 2, 3 and 512. Near black, a sample is worth 255 * 12.92 / 1023.
    let frame = [0, 0, 0, 128, 0b00_11_10_01, 0, 0, 0, 0, 0];
    let pixels = develop(sensor, &frame, 1.0, sensor.size)?.pixels;
    let own = [pixels[0][0], pixels[1][1], pixels[2][0], pixels[3][1]];
    assert_eq!(own, [3, 6, 10, 188]);
    Ok(())
}

#[test]
fn a_smooth_picture_comes_back_from_its_mosaic() -> Result<()> {
    let size = Size::new(100, 50);
    let picture = Picture::from_fn(size, |row, col| {
        [130 + col, 140 - row, 60 + (row + col) / 2].map(|byte| byte as u8)
    });
    for pattern in PATTERNS {
        let sensor = Sensor {
            pattern,
            ..Sensor::new(size)
        };
        let back = develop(sensor, &mosaic(&sensor, &picture)?, 1.0, size)?;
        assert!(distance(&back, &picture) <= 3, "{pattern:?}");
    }
    Ok(())
}

#[test]
fn a_darkened_highlight_has_no_tint() -> Result<()> {
    let picture = develop(
        Sensor::new(Size::new(4, 2)),
        &[255; 10],
        0.5,
        Size::new(1, 1),
    )?;
    assert_eq!(picture.pixels, [[188; 3]]);
    Ok(())
}

#[test]
fn the_check_notices_one_wrong_byte_or_count() {
    let black = Picture::from_fn(Size::new(1, 1), |_, _| [0; 3]);
    let tensor = [-0.485 / 0.229, -0.456 / 0.224, -0.406 / 0.225].map(f16::from_f64);
    let mut counts = [0; BINS];
    assert!(reference::check(&black, &tensor, &counts).is_err());
    counts[0] = 1;
    assert!(reference::check(&black, &tensor, &counts).is_ok());
    let other = Picture::from_fn(black.size, |_, _| [0, 0, 1]);
    assert!(reference::check(&other, &tensor, &counts).is_err());
}
