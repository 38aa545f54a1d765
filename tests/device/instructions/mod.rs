//! The emulator's instructions against a GPU's. docs/instructions.md has the commands.

mod compare;
mod dump;
mod form;
mod operands;
mod rules;
mod run;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use warpsmith::Device;
use warpsmith_tests::assert_mentions;

use self::compare::Run;
use self::form::Form;
use self::run::{Answer, Suite};
use crate::{Needs, cases};

cases! {
    the_emulator_agrees_with_the_recorded_gpu: Needs::Emulator,
    the_emulator_agrees_with_this_gpu: Needs::Gpu(0),
    every_emulated_opcode_has_a_form: Needs::Emulator,
    one_wrong_result_is_found_and_named: Needs::Emulator,
}

const ANSWERS: &str = include_str!("answers.txt");

/// The recorded summary of each form.
fn summaries() -> HashMap<&'static str, &'static str> {
    ANSWERS
        .lines()
        .filter_map(|line| line.split_once(" = "))
        .collect()
}

/// Runs every form on `emulator`, and fails with each difference that `judge` finds.
fn check(
    suite: &Suite,
    emulator: &Device,
    judge: impl Fn(usize, Run) -> Option<String>,
) -> Result<()> {
    let mut failures = Vec::new();
    for (index, (form, answer)) in suite.forms.iter().zip(suite.run(emulator)).enumerate() {
        let failure = match answer {
            Ok(results) => judge(index, suite.view(form, &results)),
            Err(cause) => Some(format!("failed on the emulator: {cause}")),
        };
        failures.extend(failure.map(|failure| format!("`{}` {failure}", form.name)));
    }
    let (failed, all) = (failures.len(), suite.forms.len());
    ensure!(
        failed == 0,
        "{}\n{failed} of {all} forms failed",
        failures.join("\n")
    );
    Ok(())
}

/// Compares a GPU's whole results, once they are written to `WARPSMITH_RECORD` if that is set.
fn record_and_check(
    suite: &Suite,
    gpu: &str,
    answers: &[Answer],
    may_lack_forms: bool,
) -> Result<()> {
    if let Some(folder) = env::var_os("WARPSMITH_RECORD") {
        let mut text = format!("# Recorded on {gpu}. compare.rs describes the format.\n");
        for (form, answer) in suite.forms.iter().zip(answers) {
            if let Ok(results) = answer {
                text += &format!("{} = {}\n", form.name, suite.view(form, results).summary());
            }
        }
        let folder = Path::new(&folder);
        fs::create_dir_all(folder)?;
        fs::write(folder.join("answers.txt"), text)?;
        fs::write(
            folder.join("dump.bin"),
            dump::write(gpu, &suite.forms, answers),
        )?;
    }
    check(suite, &Device::emulator()?, |index, run| {
        match &answers[index] {
            Ok(results) => run.difference(results),
            Err(cause) if may_lack_forms && cause.contains("requires .target") => None,
            Err(cause) => Some(format!("failed on the GPU: {cause}")),
        }
    })
}

fn the_emulator_agrees_with_the_recorded_gpu(emulator: &Device) -> Result<()> {
    let (suite, summaries) = (Suite::new(), summaries());
    if let Some(path) = env::var_os("WARPSMITH_REPLAY") {
        let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let (gpu, answers) = dump::read(&bytes, &suite.forms)?;
        return record_and_check(&suite, &gpu, &answers, false);
    }
    check(&suite, emulator, |_, run| {
        match summaries.get(&*run.form.name) {
            Some(summary) => run.difference_from_summary(summary),
            None => Some("has no recorded answer".into()),
        }
    })?;
    ensure!(
        summaries.len() == suite.forms.len(),
        "an answer has no form, or two forms share a name"
    );
    Ok(())
}

fn the_emulator_agrees_with_this_gpu(gpu: &Device) -> Result<()> {
    let query = ["--query-gpu=driver_version", "--format=csv,noheader"];
    let versions = Command::new("nvidia-smi").args(query).output();
    let versions = versions.map_or(String::new(), |output| {
        String::from_utf8_lossy(&output.stdout).into()
    });
    let (info, suite) = (gpu.info(), Suite::new());
    let name = format!(
        "{}, driver {}",
        info.name,
        versions.lines().next().unwrap_or("unknown")
    );
    record_and_check(
        &suite,
        &name,
        &suite.run(gpu),
        info.compute_capability < Some((9, 0)),
    )
}

fn every_emulated_opcode_has_a_form(_: &Device) -> Result<()> {
    let forms = form::all();
    let mut covered: HashSet<_> = forms.iter().map(Form::opcode).collect();
    // These are steps of `alloca.u64` and `call`.
    covered.extend(["stacksave", "stackrestore", "ret"]);
    // These end the launch, so they have no result.
    covered.extend(["trap", "brkpt"]);
    // Nor has this, which only `ptxas` gives a meaning.
    covered.insert("setmaxnreg");
    let others = crate::tensor_cores::all_ptx();
    let missing: Vec<_> = warpsmith_emulator::opcodes()
        .filter(|opcode| !covered.contains(opcode))
        .filter(|opcode| {
            !(others.split([' ', ';', '\n'])).any(|word| word.starts_with(&format!("{opcode}.")))
        })
        .collect();
    ensure!(missing.is_empty(), "forms.txt lacks {missing:?}");
    Ok(())
}

fn one_wrong_result_is_found_and_named(emulator: &Device) -> Result<()> {
    let mut suite = Suite::new();
    let planted = [
        ("fma.rz.f32", 1, "some of 1 of"),
        ("rcp.approx.f32", 3, "bound in 1 of"),
    ];
    suite
        .forms
        .retain(|form| planted.iter().any(|(name, ..)| form.name == *name));
    for ((form, answer), (name, ulps, count)) in
        suite.forms.iter().zip(suite.run(emulator)).zip(planted)
    {
        let (right, row) = (answer.map_err(anyhow::Error::msg)?, 7 * 131);
        let one = std::slice::from_ref(form);
        let dump = dump::write("a GPU", one, &[Ok(right.clone())]);
        assert_eq!(dump::read(&dump, one)?.1, [Ok(right.clone())]);
        let mut wrong = right.clone();
        wrong[0][row] += ulps;
        let run = suite.view(form, &wrong);
        let operand = format!("row {row}: [{:x}", run.operands[0][row]);
        assert_mentions(
            run.difference_from_summary(&suite.view(form, &right).summary())
                .context(name)?,
            &[count, &operand],
        );
        assert_mentions(run.difference(&right).context(name)?, &[" 1 of", &operand]);
    }
    Ok(())
}
