//! A `bench.json` that is fit to publish: every case checked and timed, on one card.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

/// As `benches/src/report.rs` writes it.
#[derive(Deserialize)]
struct Row {
    case: String,
    ours_us: Option<f64>,
    peer: String,
    peer_us: Option<f64>,
    gpu: Option<String>,
    bytes: u64,
    target: Option<f64>,
    failures: Vec<String>,
}

pub struct Case {
    pub name: String,
    pub peer: String,
    pub ours_us: f64,
    pub peer_us: f64,
    pub target: Option<f64>,
    bytes: u64,
}

impl Case {
    pub fn ratio(&self) -> f64 {
        self.ours_us / self.peer_us
    }

    pub fn is_missed(&self) -> bool {
        self.target.is_some_and(|most| self.ratio() > most)
    }

    /// Ours, in GB/s.
    pub fn bandwidth(&self) -> Option<f64> {
        (self.bytes > 0).then(|| self.bytes as f64 / self.ours_us / 1e3)
    }
}

pub struct Run {
    pub gpu: String,
    pub cases: Vec<Case>,
}

impl Run {
    pub fn parse(json: &str) -> Result<Self> {
        let rows: Vec<Row> = serde_json::from_str(json)?;
        let gpu = rows.first().context("there is no case")?.gpu.clone();
        let mut run = Self {
            gpu: gpu.context("the run had no GPU")?,
            cases: Vec::new(),
        };
        for row in rows {
            let name = row.case;
            let failures = row.failures.join("; ");
            ensure!(row.failures.is_empty(), "`{name}` failed: {failures}");
            ensure!(run.find(&name).is_none(), "`{name}` is there twice");
            ensure!(
                row.gpu.as_ref() == Some(&run.gpu),
                "`{name}` did not run on the {}, as the first case did",
                run.gpu
            );
            let time = |us: Option<f64>, side| {
                us.filter(|&us| us > 0.0)
                    .with_context(|| format!("`{name}` has no time for {side}"))
            };
            run.cases.push(Case {
                ours_us: time(row.ours_us, "our side")?,
                peer_us: time(row.peer_us, "its peer")?,
                name,
                peer: row.peer,
                target: row.target,
                bytes: row.bytes,
            });
        }
        Ok(run)
    }

    pub fn find(&self, name: &str) -> Option<&Case> {
        self.cases.iter().find(|case| case.name == name)
    }

    pub fn get(&self, name: &str) -> Result<&Case> {
        self.find(name)
            .with_context(|| format!("the run has no `{name}`"))
    }
}
