//! The emulator's loader, on real PTX that has been damaged.

use anyhow::Result;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{RngSeed, TestRunner};
use warpsmith::Device;
use warpsmith_emulator::{Config, Emulator};
use warpsmith_kernels as kernels;
use warpsmith_ptx::outline;

use crate::{Needs, cases, nvcc};

cases! {
    it_loads_or_is_refused_with_a_position: Needs::Emulator,
    windows_line_ends_keep_an_error_in_its_place: Needs::Emulator,
}

/// One change to a text's words and marks.
#[derive(Clone, Debug)]
enum Damage {
    Drop(Index, usize),
    Cut(Index),
    /// The first takes the place of the second.
    Copy(Index, Index),
    Write(Index, String),
}

fn damage() -> impl Strategy<Value = Damage> {
    let (at, text) = (
        any::<Index>,
        r#"[-{}()\[\]<>;,.|!@"/*\x00\ré]{1,3}|[0-9]{1,21}"#,
    );
    prop_oneof![
        3 => (at(), 1..40_usize).prop_map(|(at, count)| Damage::Drop(at, count)),
        1 => at().prop_map(Damage::Cut),
        8 => (at(), at()).prop_map(|(from, to)| Damage::Copy(from, to)),
        4 => (at(), text).prop_map(|(at, text)| Damage::Write(at, text)),
    ]
}

/// Ours and `nvcc`'s.
fn samples(device: &Device) -> Result<Vec<&'static str>> {
    let stream = device.stream()?;
    let (input, mut out) = (stream.zeros::<f32>(0)?, stream.zeros::<f32>(0)?);
    let ours = [
        kernels::vector_add(&input, &input, &mut stream.zeros(0)?)
            .kernel()
            .ptx(),
        kernels::transpose(input.matrix(0, 0)?, out.matrix_mut(0, 0)?)
            .kernel()
            .ptx(),
    ];
    Ok(ours
        .map(Option::unwrap)
        .into_iter()
        .chain(nvcc::KEPT.map(|(_, ptx)| ptx))
        .collect())
}

fn it_loads_or_is_refused_with_a_position(device: &Device) -> Result<()> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"%_$".contains(byte);
    let joins = |a: &u8, b: &u8| is_word(a) && is_word(b) || b.is_ascii_whitespace();
    let emulator = Emulator::new(Config::default().memory(1 << 24))?;
    let mut runner = TestRunner::new(ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(warpsmith_testing::seed()?),
        failure_persistence: None,
        ..ProptestConfig::default()
    });
    for sample in samples(device)? {
        emulator.load(sample)?;
        let whole: Vec<_> = sample.as_bytes().chunk_by(joins).collect();
        let damages = prop::collection::vec(damage(), 1..3);
        TestRunner::new_with_rng(runner.config().clone(), runner.new_rng()).run(
            &damages,
            |damages| {
                let mut pieces = whole.clone();
                for damage in &damages {
                    let place = |at: &Index| at.index(whole.len());
                    match damage {
                        Damage::Drop(at, count) => pieces
                            .iter_mut()
                            .skip(place(at))
                            .take(*count)
                            .for_each(|piece| *piece = b""),
                        Damage::Cut(at) => pieces[place(at)..].fill(b""),
                        Damage::Copy(from, to) => pieces[place(to)] = whole[place(from)],
                        Damage::Write(at, text) => pieces[place(at)] = text.as_bytes(),
                    }
                }
                let bytes = pieces.concat();
                let text = String::from_utf8_lossy(&bytes);
                for error in [outline(&text).err(), emulator.load(&text).err()]
                    .into_iter()
                    .flatten()
                {
                    let line = text.split('\n').nth(error.line as usize - 1);
                    prop_assert!(
                        line.is_some_and(|line| error.column as usize <= line.len() + 1),
                        "{error}"
                    );
                }
                prop_assert_eq!(emulator.memory_in_use(), 0);
                Ok(())
            },
        )?;
    }
    Ok(())
}

fn windows_line_ends_keep_an_error_in_its_place(device: &Device) -> Result<()> {
    let emulator = Emulator::new(Config::default())?;
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for sample in samples(device)? {
        emulator.load(&windows(sample))?;
        let broken = sample.replace("ret;", "rot;");
        let error = emulator.load(&windows(&broken)).unwrap_err();
        let line = broken
            .lines()
            .nth(error.line as usize - 1)
            .unwrap_or_default();
        assert!(
            line[error.column as usize - 1..].starts_with("rot;"),
            "{error}"
        );
    }
    Ok(())
}
