//! The emulator's instructions against a GPU's.

mod dump;
mod form;
mod operands;
mod run;

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};
use warpsmith::Device;

use self::run::Suite;
use crate::{Needs, cases};

cases! {
    every_form_runs_on_this_gpu: Needs::Gpu(0),
}

fn describe(gpu: &Device) -> String {
    let query = Command::new("nvidia-smi")
        .args(["--query-gpu=driver_version", "--format=csv,noheader"])
        .output();
    let versions = query.map_or(String::new(), |output| {
        String::from_utf8_lossy(&output.stdout).into()
    });
    format!(
        "{}, driver {}",
        gpu.info().name,
        versions.lines().next().unwrap_or("unknown")
    )
}

fn every_form_runs_on_this_gpu(gpu: &Device) -> Result<()> {
    let suite = Suite::new();
    let answers = suite.run(gpu);
    if let Some(folder) = env::var_os("WARPSMITH_RECORD") {
        let dump = dump::write(&describe(gpu), &suite.forms, &answers);
        fs::create_dir_all(&folder)?;
        fs::write(Path::new(&folder).join("dump.bin"), &dump)?;
        ensure!(
            dump::read(&dump, &suite.forms)?
                .1
                .iter()
                .zip(&answers)
                .all(|(read, written)| read.as_ref().ok() == written.as_ref().ok())
        );
    }
    let failures: Vec<_> = (suite.forms.iter().zip(&answers))
        .filter_map(|(form, answer)| Some(format!("{}: {}", form.name, answer.as_ref().err()?)))
        .collect();
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}
