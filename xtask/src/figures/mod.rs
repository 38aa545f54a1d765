//! `cargo xtask figures`.

mod chart;
mod run;
mod tables;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use self::run::Run;
use crate::bench;
use crate::shell::root;

const PAGE: &str = "docs/performance.md";
const CHART: &str = "docs/performance.svg";

pub fn run(json: Option<PathBuf>) -> Result<()> {
    let json = json.unwrap_or_else(bench::json);
    let run = Run::parse(&read(&json)?).with_context(|| format!("in {}", json.display()))?;
    // Neither is written unless both can be made.
    let page = tables::rewrite(&read(&root().join(PAGE))?, &run).context(PAGE)?;
    let chart = chart::draw(&chart::GROUPS, &run).context(CHART)?;
    for (file, text) in [(PAGE, page), (CHART, chart)] {
        fs::write(root().join(file), text).with_context(|| format!("could not write {file}"))?;
    }
    println!(
        "Wrote {CHART} and the tables of {PAGE}, for the {}. Check the text around them, and the README's.",
        run.gpu
    );
    Ok(())
}

fn read(file: &Path) -> Result<String> {
    fs::read_to_string(file).with_context(|| format!("could not read {}", file.display()))
}
