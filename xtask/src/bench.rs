//! `cargo xtask bench`.

use std::path::PathBuf;

use anyhow::Result;

use crate::shell::{self, cargo, root};

/// Where the figures go.
pub fn json() -> PathBuf {
    root().join("bench.json")
}

pub fn run(filter: Option<String>) -> Result<()> {
    let mut bench = cargo("bench --package warpsmith-benches --bench bench --");
    shell::run(bench.args(filter).env("WARPSMITH_BENCH_JSON", json()))
}
