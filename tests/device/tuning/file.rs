//! The file of choices.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use anyhow::{Context, Result};
use warpsmith::Device;
use warpsmith::tune::{Choices, Options};
use warpsmith_fixtures_tuned::shift_u8;
use warpsmith_tests::assert_mentions;

use crate::{Needs, cases};

cases! {
    version_1_is_read_however_an_editor_saves_it: Needs::Emulator,
    another_device_takes_what_was_saved: Needs::Emulator,
    a_choice_replaces_stale_ones_and_is_saved_once_in_each_file: Needs::Emulator,
    a_damaged_or_newer_file_is_an_error_and_stays: Needs::Emulator,
    writers_keep_each_others_choices_and_readers_find_whole_files: Needs::Emulator,
    links_and_permissions_are_kept: Needs::Emulator,
}

/// Never change it: users have such files.
const VERSION_1: &str = include_str!("version_1.jsonl");

fn version_1_is_read_however_an_editor_saves_it(_: &Device) -> Result<()> {
    let dir = tempfile::tempdir()?;
    let (path, lines) = (
        dir.path().join("my choices"),
        Vec::from_iter(VERSION_1.lines()),
    );
    for text in [
        VERSION_1.to_owned(),
        format!("\u{feff}{}", VERSION_1.replace('\n', "\r\n")),
        VERSION_1.replace('\n', " \n\n").trim_end().to_owned(),
        [0, 2, 1, 2].map(|line| lines[line]).join("\n"),
    ] {
        fs::write(&path, text)?;
        let choices = Choices::load(&path)?;
        assert_eq!((choices.len(), &*choices.to_string()), (2, VERSION_1));
        Choices::default().save(&path)?;
        assert_eq!(fs::read_to_string(&path)?, VERSION_1);
    }
    let quoted = VERSION_1.replace("NVIDIA", r#"\"A\\\nB\""#);
    assert_eq!(quoted.parse::<Choices>()?.to_string(), quoted);
    Ok(())
}

fn another_device_takes_what_was_saved(device: &Device) -> Result<()> {
    let (dir, stream) = (tempfile::tempdir()?, device.stream()?);
    let path = dir.path().join("choices.jsonl");
    let report = stream.tune(shift_u8(&mut stream.zeros(30)?, 1), Options::exact())?;
    let name = |at: usize| report.trials()[at].name.clone();
    let save = |at| {
        anyhow::Ok(
            report
                .choose(&name(at))
                .context("it is accepted")?
                .save(&path)?,
        )
    };
    let chosen = || {
        let stream = Device::emulator()?.stream()?;
        stream.device().use_choices(&Choices::load(&path)?);
        anyhow::Ok(stream.choice(shift_u8(&mut stream.zeros(30)?, 1))?)
    };
    fs::write(&path, VERSION_1)?;
    assert_eq!(chosen()?, None);
    save(1)?;
    assert_eq!(chosen()?, Some(name(1)));
    assert_mentions(
        fs::read_to_string(&path)?,
        &[r#""gpu": "PTX emulator on the CPU, sm_90, 132 SMs", "class": "data=32""#],
    );

    // A process that only read the older choice does not bring it back.
    device.use_choices(&Choices::load(&path)?);
    save(2)?;
    device.choices().save(&path)?;
    assert_eq!((chosen()?, Choices::load(&path)?.len()), (Some(name(2)), 3));
    Ok(())
}

fn a_choice_replaces_stale_ones_and_is_saved_once_in_each_file(device: &Device) -> Result<()> {
    let (dir, stream) = (tempfile::tempdir()?, device.stream()?);
    let [path, other] = ["one", "other"].map(|name| dir.path().join(name));
    let report = stream.tune(shift_u8(&mut stream.zeros(20)?, 1), Options::exact())?;
    let choose = |at: usize| (report.choose(&report.trials()[at].name)).context("it is accepted");
    let (mut own, newer) = (choose(1)?, choose(2)?.to_string());
    let fresh = own.to_string();
    let stale = fresh.replace("\"code\": \"", "\"code\": \"0");

    // Only its maker knows which code is the present one.
    fs::write(&path, &stale)?;
    fresh.parse::<Choices>()?.save(&path)?;
    assert_eq!(Choices::load(&path)?.len(), 2);
    own.add(&stale.parse()?);
    for _ in 0..2 {
        own.clone().save(&path)?;
        assert_eq!(fs::read_to_string(&path)?, fresh);
    }

    for (path, due) in [(&path, &newer), (&other, &fresh)] {
        fs::write(path, &newer)?;
        own.save(path)?;
        assert_eq!(&fs::read_to_string(path)?, due);
    }
    Ok(())
}

fn a_damaged_or_newer_file_is_an_error_and_stays(_: &Device) -> Result<()> {
    let dir = tempfile::tempdir()?;
    let (path, good) = (
        dir.path().join("choices.jsonl"),
        VERSION_1.parse::<Choices>()?,
    );
    let changed = |from, to| VERSION_1.replace(from, to).into_bytes();
    let other = VERSION_1
        .lines()
        .nth(1)
        .context("it has one")?
        .replace("TILE=32", "TILE=16");
    let wide = "\u{feff}".encode_utf16().chain(VERSION_1.encode_utf16());
    for (bytes, cause) in [
        (changed(": 1}", ": 2, \"more\": []}"), "format version 2"),
        (changed(": 1}", ": 0}"), "line 1"),
        (b"[package]\n".to_vec(), "must begin with"),
        (
            VERSION_1.as_bytes()[..VERSION_1.len() - 9].to_vec(),
            "line 3",
        ),
        (
            changed("1}\n", "1}\n<<<<<<< HEAD\n"),
            "line 2: it is not one whole JSON object",
        ),
        (changed("\"code\"", "\"cod\""), "no string \"code\""),
        (changed("8)\"}", "8)\", \"note\": 1}"), "no field \"note\""),
        (
            format!("{VERSION_1}{other}").into_bytes(),
            "line 4: an earlier line",
        ),
        (wide.flat_map(u16::to_le_bytes).collect(), "UTF-8"),
        (
            [VERSION_1.as_bytes(), b"\xff"].concat(),
            "line 4: it is not UTF-8",
        ),
    ] {
        fs::write(&path, &bytes)?;
        for error in [
            Choices::load(&path).unwrap_err(),
            good.save(&path).unwrap_err(),
        ] {
            assert_mentions(error, &["choices.jsonl", cause]);
        }
        assert_eq!((fs::read(&path)?, fs::read_dir(&dir)?.count()), (bytes, 1));
    }
    fs::write(&path, "")?;
    assert_mentions(Choices::load(&path).unwrap_err(), &["line 1"]);
    let missing = dir.path().join("no/such");
    assert_mentions(
        Choices::load(&missing).unwrap_err(),
        &["cannot read", "no/such"],
    );
    assert_mentions(
        good.save(&missing).unwrap_err(),
        &["cannot save", "no/such"],
    );
    assert_mentions(good.save(&dir).unwrap_err(), &["not a plain file"]);
    Ok(())
}

/// The lock belongs to an open file, so threads contend for it as processes do.
fn writers_keep_each_others_choices_and_readers_find_whole_files(_: &Device) -> Result<()> {
    let (dir, is_over) = (tempfile::tempdir()?, AtomicBool::new(false));
    let path = &dir.path().join("choices.jsonl");
    Choices::default().save(path)?;
    let write = |writer: usize| {
        (0..10).try_for_each(|turn| {
            let text = VERSION_1.replace("H200", &format!("{writer}.{turn}"));
            text.parse::<Choices>()?.save(path)
        })
    };
    thread::scope(|scope| {
        let reader = scope.spawn(|| {
            let mut most = 0;
            while !is_over.load(Ordering::Relaxed) {
                let found = Choices::load(path)?.len();
                assert!(found >= most && found % 2 == 0);
                most = found;
            }
            Ok(())
        });
        let writers = [0, 1, 2, 3].map(|writer| scope.spawn(move || write(writer)));
        let written = writers.map(|writer| writer.join());
        is_over.store(true, Ordering::Relaxed);
        (written.into_iter().chain([reader.join()])).try_for_each(|it| it.expect("none panics"))
    })?;
    assert_eq!(
        (Choices::load(path)?.len(), fs::read_dir(&dir)?.count()),
        (80, 1)
    );
    Ok(())
}

fn links_and_permissions_are_kept(_: &Device) -> Result<()> {
    let (dir, choices) = (tempfile::tempdir()?, VERSION_1.parse::<Choices>()?);
    let [real, link] = ["real", "link"].map(|name| dir.path().join(name));
    fs::write(&real, "")?;
    // What a writer that was killed leaves behind.
    fs::write(dir.path().join("real.warpsmith-draft"), "x".repeat(1000))?;
    fs::set_permissions(&real, Permissions::from_mode(0o640))?;
    symlink(&real, &link)?;
    choices.save(&link)?;
    assert!(link.is_symlink());
    assert_eq!(fs::read_to_string(&real)?, VERSION_1);
    assert_eq!(real.metadata()?.permissions().mode() & 0o777, 0o640);
    fs::set_permissions(&real, Permissions::from_mode(0o444))?;
    assert_mentions(choices.save(&real).unwrap_err(), &["read-only"]);
    assert_eq!(fs::read_dir(&dir)?.count(), 2);
    Ok(())
}
