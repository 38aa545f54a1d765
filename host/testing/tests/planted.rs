//! The kit finds planted mistakes, shrinks them, and says what they are.

#![allow(unsafe_code)]

use warpsmith::{Device, LaunchConfig, emulator};
use warpsmith_fixtures::{owned, raw};
use warpsmith_kernels as kernels;
use warpsmith_testing::prelude::*;

/// Mistakes are made on the emulator, since a fault would end the process's use of a GPU.
fn runner() -> Runner {
    Runner::on(&Device::emulator().unwrap())
}

#[track_caller]
fn assert_fails(result: Result<()>, parts: &[&str]) {
    let report = result.unwrap_err().to_string();
    for part in parts {
        assert!(report.contains(part), "no `{part}` in:\n{report}");
    }
}

/// Doubles the first `done` elements.
fn double(case: &Case<'_>, x: &[f32], done: usize) -> Result<()> {
    let (input, mut out) = (case.input(&x[..done])?, case.output(x.len())?);
    case.launch(kernels::vector_add(
        &input,
        &input,
        &mut out.view_mut().view_mut(..done)?,
    ))?;
    out.expect(x.iter().map(|x| x * 2.0))
}

#[test]
fn a_right_kernel_passes_on_empty_ragged_and_misaligned_inputs() -> Result<()> {
    let (mut lengths, mut offsets) = (Vec::new(), Vec::new());
    runner().cases(200).check(elements(values()), |case, x| {
        lengths.push(x.len());
        offsets.push(case.output::<f32>(1)?.view().address() % 16);
        double(case, &x, x.len())
    })?;
    assert_eq!(lengths.len(), 200);
    assert!(lengths.contains(&0) && lengths.iter().any(|len| len % 4 == 3 && *len > 1024));
    assert!([0, 4, 8, 12].iter().all(|offset| offsets.contains(offset)));
    Ok(())
}

#[test]
fn a_forgotten_tail_is_named_as_unwritten() {
    assert_fails(
        runner().check(elements(values()), |case, x| {
            double(case, &x, x.len() / 4 * 4)
        }),
        &[
            "wrong elements: 1 of 1, at host/testing/tests/planted.rs:",
            "\n  [0] was never written, and should be 0.0\n",
            "\nsmallest input: [0.0]\n",
            "alignment: [0, 0]\n",
            "(emulator)\nrepeat it with WARPSMITH_SEED=",
        ],
    );
}

#[test]
fn a_forgotten_block_shrinks_to_one_element_past_the_first() {
    assert_fails(
        runner().check(elements(values()), |case, x| {
            double(case, &x, x.len().min(1024))
        }),
        &["1 of 1025", "[1024] was never written", " ... "],
    );
}

#[test]
fn a_length_shrinks_to_the_edge_at_which_it_fails() {
    let result = runner().check(lengths(), |case, len| {
        double(case, &vec![1.0; len], len.min(256))
    });
    assert_fails(result, &["input: 257\n"]);
}

#[test]
fn the_loss_of_a_zeros_sign_is_found() {
    let result = runner().check(elements(values::<f32>()), |case, x| {
        let mut data = case.input(&x)?;
        case.launch(kernels::increment(&mut data, 0.0))?;
        data.expect(x)
    });
    assert_fails(
        result,
        &["[0] is 0.0, and should be -0.0", "input: [-0.0]\n"],
    );
}

#[test]
fn adding_to_an_output_instead_of_storing_is_found() {
    let result = runner().check(lengths(), |case, len| {
        let mut out = case.output(len)?;
        case.launch(kernels::increment(&mut out, 1.0))?;
        out.expect(vec![1.0; len])
    });
    assert_fails(result, &["input: 1\n", "should be 1.0"]);
}

#[test]
fn counting_on_alignment_shrinks_to_one_misaligned_buffer() {
    let result = runner().check(elements(values()), |case, x| {
        let is_aligned = case.output::<f32>(1)?.view().address() % 16 == 0;
        double(case, &x, if is_aligned { x.len() } else { 0 })
    });
    assert_fails(result, &["input: [0.0]\n", ", 0, 0]\n"]);
}

/// The kernel is told of `extra` more elements than `y` has.
fn overrun(case: &Case<'_>, len: usize, extra: usize) -> Result<()> {
    let (a, x) = (case.input(&[1.0])?, case.input(&vec![1.0; len + extra])?);
    let mut y = case.input(&vec![1.0; len])?;
    // SAFETY: the emulator stops a thread that leaves its buffer.
    case.launch(unsafe { raw::raw_saxpy(LaunchConfig::new(20, 128), &a, &x, &mut y) })
}

#[test]
fn a_fault_shrinks_though_it_ends_the_device_and_nothing_is_read() {
    let result = runner().check(elements(Just(())), |case, x| {
        overrun(case, x.len(), usize::from(x.len() >= 37))
    });
    assert_fails(
        result,
        &["`raw_saxpy`", &format!("input: {:?}\n", [(); 37])],
    );
}

#[test]
fn an_emulator_keeps_its_settings_after_a_fault() -> Result<()> {
    let runner = Runner::emulating(emulator::Config::default().memory(1 << 20))?;
    for _ in 0..2 {
        let result = runner.check(5..1000_usize, |case, len| {
            assert_eq!(case.stream().device().info().memory, 1 << 20);
            overrun(case, len, 1)
        });
        assert_fails(result, &["`raw_saxpy`", "input: 5\n"]);
    }
    Ok(())
}

#[test]
fn a_device_that_has_faulted_is_not_blamed_on_an_input() {
    let runner = runner();
    assert_fails(
        runner.check_each([3], |case, len| overrun(case, len, 1)),
        &["input: 3\n"],
    );
    assert_fails(
        runner.check(lengths(), |_, _| Ok(())),
        &["before the first case"],
    );
}

#[test]
fn a_read_before_a_buffer_spoils_the_result() {
    let stream = Device::emulator().unwrap().stream().unwrap();
    let peek = |offset| {
        let case = Case::new(&stream, &[1]);
        let (from, mut to) = (case.input(&[7])?, case.output(1)?);
        // SAFETY: the guard is a part of the allocation.
        case.launch(unsafe { raw::raw_peek(LaunchConfig::new(1, 1), &from, offset, &mut to) })?;
        to.expect([7])
    };
    peek(0).unwrap();
    assert_fails(peek(-4), &["[0] is ", "should be 7"]);
}

#[test]
fn a_kernels_panic_shrinks() {
    let result = runner().check(elements(0..100_u32), |case, indices| {
        let (table, mut out) = (case.input(&[1.0; 90])?, case.output(indices.len())?);
        case.launch(owned::gather(&table, &case.input(&indices)?, &mut out))
    });
    assert_fails(result, &["panicked", "owned.rs", "input: [90]\n"]);
}

#[test]
fn an_assertion_in_the_test_shrinks() {
    let result = runner().check((elements(values::<u16>()), layouts()), |_, (x, _)| {
        assert!(x.iter().all(|&x| x < u16::MAX), "too large");
        Ok(())
    });
    let input = "input: ([65535], Layout { grid: None, block: None })";
    assert_fails(result, &["the test panicked: too large", input]);
}

#[test]
fn the_seed_chooses_the_cases() -> Result<()> {
    let name = "the_seed_chooses_the_cases";
    if std::env::var_os("IS_CHILD").is_some() {
        return check(any::<u64>().no_shrink(), |_, _| anyhow::bail!("planted"));
    }
    let report = |seed| {
        let output = std::process::Command::new(std::env::current_exe()?)
            .args([name, "--exact", "--nocapture"])
            .envs([
                ("IS_CHILD", "1"),
                ("WARPSMITH_SEED", seed),
                ("RUST_BACKTRACE", "0"),
            ])
            .env("WARPSMITH_DEVICE", "emulator")
            .output()?;
        anyhow::Ok(String::from_utf8(output.stderr)?)
    };
    let first = report("7")?;
    assert!(first.contains("repeat it with WARPSMITH_SEED=7"), "{first}");
    assert_eq!(report("7")?, first);
    assert_ne!(report("8")?.replace("SEED=8", "SEED=7"), first);
    assert!(report("x")?.contains("`x` is not valid for WARPSMITH_SEED"));
    Ok(())
}
