//! The program, as a user runs it.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use warpsmith_camera::{Exposure, Picture, Sensor, Size, reference};

use crate::{distance, noise};

/// Its output if it succeeds, and otherwise its errors.
fn camera(dir: &Path, args: &str) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_camera"));
    let output = command
        .current_dir(dir)
        .args(args.split(' '))
        .output()
        .unwrap();
    match output.status.success() {
        true => Ok(String::from_utf8(output.stdout).unwrap()),
        false => Err(String::from_utf8(output.stderr).unwrap()),
    }
}

#[test]
fn the_test_scene_gives_a_picture_a_timeline_and_rates() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let text = camera(dir.path(), "--size 96x48 --frames 12").unwrap();
    assert!(
        text.contains("matches the CPU's") && text.contains("that the bus allows"),
        "{text}"
    );
    let picture = Picture::read(&dir.path().join("camera.png"))?;
    assert_eq!(picture.size, Size::new(24, 12));
    // The sixth bar is red, and brighter than the scene has it.
    assert!(
        matches!(picture.pixels[16], [170..=255, 0..30, 0..30]),
        "{:?}",
        picture.pixels[16]
    );
    let timeline = fs::read_to_string(dir.path().join("camera.json"))?;
    assert_eq!(timeline.matches("\"frame 11\"").count(), 3);
    Ok(())
}

#[test]
fn a_raw_file_is_developed_to_its_last_frame() -> Result<()> {
    let (dir, size) = (tempfile::tempdir()?, Size::new(20, 6));
    let sensor = Sensor {
        stride: Some(32),
        black: 16,
        ..Sensor::new(size)
    };
    let frames = [0, 1, 2, 3, 4, 5].map(|seed| noise(&sensor, seed));
    fs::write(dir.path().join("in.raw"), frames.concat())?;
    let args = "--raw in.raw --size 20x6 --stride 32 --black 16 --resize 20x6 --exposure 1";
    camera(dir.path(), args).unwrap();
    let expected = reference::develop(&sensor, &frames[5], Exposure::UNIT, size);
    assert_eq!(Picture::read(&dir.path().join("camera.png"))?, expected);
    Ok(())
}

#[test]
fn a_lone_frame_says_that_nothing_set_its_exposure() -> Result<()> {
    let dir = tempfile::tempdir()?;
    fs::write(dir.path().join("in.raw"), [30; 20])?;
    let run = |more| {
        camera(
            dir.path(),
            &format!("--raw in.raw --size 8X2 --pattern BGGR{more}"),
        )
        .unwrap()
    };
    let (lone, repeated) = (run(""), run(" --frames 2 --depth 1"));
    assert!(
        lone.contains("exposure of 1.00") && lone.contains("No histogram"),
        "{lone}"
    );
    assert!(
        !repeated.contains("exposure of 1.00") && !repeated.contains("No histogram"),
        "{repeated}"
    );
    Ok(())
}

#[test]
fn a_png_and_a_jpeg_come_back_in_their_colour() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let orange = Picture::from_fn(Size::new(16, 8), |_, _| [200, 120, 60]);
    orange.write(&dir.path().join("in.png"))?;
    fs::write(dir.path().join("in.jpg"), include_bytes!("orange.jpg"))?;
    for file in ["in.png", "in.jpg"] {
        camera(
            dir.path(),
            &format!("--image {file} --resize 16x8 --exposure 1 --frames 1"),
        )
        .unwrap();
        let back = Picture::read(&dir.path().join("camera.png"))?;
        assert!(
            distance(&back, &orange) <= 2,
            "{file}: {:?}",
            back.pixels[0]
        );
    }
    Ok(())
}

#[test]
fn bad_input_is_named_and_nothing_is_written() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let path = |name| dir.path().join(name);
    fs::write(path("short.raw"), [0; 25])?;
    fs::write(path("empty.raw"), [])?;
    Picture::from_fn(Size::new(8, 3), |_, _| [9; 3]).write(&path("odd.png"))?;
    fs::write(path("short.png"), &fs::read(path("odd.png"))?[..50])?;
    let jpeg = include_bytes!("orange.jpg");
    fs::write(path("short.jpg"), &jpeg[..jpeg.len() / 2])?;
    for (args, words) in [
        ("--size 10x4", "width must be a multiple of 4"),
        ("--size 8x5", "height must be even"),
        ("--size 0x4", "from 1 to 16384"),
        ("--size 99999999999x99999999999", "from 1 to 16384"),
        ("--size wide", "written as 3840x2160"),
        ("--size 8x4 --stride 9", "from 10 to"),
        ("--size 8x4 --resize 0x1", "the output is 0x1"),
        ("--size 64x4 --resize 2x1", "ask for 5 or more"),
        ("--size 8x4 --black 1023", "at most 511"),
        ("--size 8x4 --balance 1,NaN,1", "white balance"),
        ("--size 8x4 --balance 1,1", "takes 3 numbers"),
        ("--size 8x4 --matrix 1,1,1,1,1,1,1,1,1", "no inverse"),
        ("--exposure 0", "the exposure is 0"),
        ("--raw short.raw", "--size"),
        ("--raw short.raw --size 8x2", "frame 1 is 15 bytes short"),
        ("--raw empty.raw --size 8x2", "frame 0 is 20 bytes short"),
        ("--raw absent.raw --size 8x2", "could not open absent.raw"),
        ("--image odd.png", "the frame is 8x3"),
        ("--image odd.png --output ./odd.png", "is the input"),
        ("--size 8x4 --timeline ./camera.png", "is the output"),
        (
            "--size 8x4 --timeline absent/t.json",
            "could not write absent/t.json",
        ),
        ("--size 8x4 --timeline .", "is a folder"),
        ("--image short.png", "could not read short.png"),
        ("--image short.jpg", "could not read short.jpg"),
        ("--image short.raw", "neither a PNG nor a JPEG"),
    ] {
        let error = camera(dir.path(), args).unwrap_err();
        assert!(
            error.contains(words) && !error.contains("panicked"),
            "{args}: {error}"
        );
        assert!(!path("camera.png").exists());
    }
    Ok(())
}
