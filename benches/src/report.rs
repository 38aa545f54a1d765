//! The table, and `bench.json`.

use std::fmt;
use std::path::PathBuf;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use warpsmith::Device;

use crate::cases::Case;
use crate::peers::Peer;
use crate::race::Median;

/// What a case measured, and what went wrong without stopping it.
#[derive(Default)]
pub struct Outcome {
    pub bytes: usize,
    pub ours_us: Option<f64>,
    /// The fastest peer.
    pub peer: Option<(String, f64)>,
    pub failures: Vec<String>,
}

impl Outcome {
    /// Our time over the peer's, if both were measured.
    pub fn ratio(&self) -> Option<f64> {
        Some(self.ours_us? / self.peer.as_ref()?.1)
    }

    /// Takes note of a peer's failure, so that our side can still be timed.
    pub fn note<T>(&mut self, of_peer: Result<T>) -> Option<T> {
        of_peer
            .map_err(|error| self.failures.push(format!("the peer: {error:#}")))
            .ok()
    }

    /// `medians` has ours, and then those of the `peers`.
    pub fn timed(mut self, medians: &[Median], peers: &[impl ToString]) -> Self {
        if let Some((ours, others)) = medians.split_first() {
            self.ours_us = Some(ours.us);
            let times = peers
                .iter()
                .zip(others)
                .map(|(name, median)| (name.to_string(), median.us));
            self.peer = times.min_by(|a, b| a.1.total_cmp(&b.1));
        }
        for (side, _) in medians
            .iter()
            .enumerate()
            .filter(|(_, median)| median.is_late)
        {
            let who = side
                .checked_sub(1)
                .map_or("warpsmith".to_owned(), |peer| peers[peer].to_string());
            self.failures
                .push(format!("{who}: the host did not keep ahead of the device"));
        }
        self
    }
}

/// One case's medians. A time that could not be measured is null.
#[derive(Serialize)]
struct Row {
    case: String,
    ours_us: Option<f64>,
    peer: String,
    peer_us: Option<f64>,
    gpu: Option<String>,
    /// What one launch reads and writes, or 0 if that is not counted.
    bytes: usize,
    target: Option<f64>,
    failures: Vec<String>,
}

pub struct Report {
    rows: Vec<Row>,
    gpu: Option<String>,
    path: PathBuf,
    start: Instant,
}

impl Report {
    pub fn new(device: &Device) -> Self {
        Self {
            rows: Vec::new(),
            gpu: device.is_gpu().then(|| device.info().name.clone()),
            path: env::var_os("WARPSMITH_BENCH_JSON").map_or("bench.json".into(), PathBuf::from),
            start: Instant::now(),
        }
    }

    /// Prints and saves the row at once, so that a run which is cut short keeps what it measured.
    pub fn add(&mut self, case: &Case, outcome: Result<Outcome>) -> Result<()> {
        let outcome = outcome.unwrap_or_else(|error| Outcome {
            failures: vec![format!("{error:#}")],
            ..Outcome::default()
        });
        // The table is of comparisons.
        if matches!(case.peer, Peer::None) && outcome.failures.is_empty() {
            return Ok(());
        }
        let (peer, peer_us) = outcome.peer.unzip();
        let row = Row {
            case: case.name.clone(),
            ours_us: outcome.ours_us,
            peer: peer.unwrap_or_else(|| case.peer.label().to_owned()),
            peer_us,
            gpu: self.gpu.clone(),
            bytes: outcome.bytes,
            target: case.target,
            failures: outcome.failures,
        };
        println!("[{:3} s] {row}", self.start.elapsed().as_secs());
        self.rows.push(row);
        fs::write(&self.path, serde_json::to_string_pretty(&self.rows)? + "\n")
            .with_context(|| format!("could not write {}", self.path.display()))
    }

    /// Prints the whole table. It is an error if any case or peer failed.
    pub fn finish(self) -> Result<()> {
        println!(
            "\n{:<26}{:>10}{:>7}{:>10}{:>8}{:>13}  peer",
            "case", "ours µs", "GB/s", "peer µs", "ratio", "target"
        );
        self.rows.iter().for_each(|row| println!("{row}"));
        println!("\nWrote {}", self.path.display());
        let failed = self.rows.iter().filter(|row| !row.failures.is_empty());
        let failed: Vec<_> = failed.map(|row| row.case.as_str()).collect();
        ensure!(
            failed.is_empty(),
            "these cases failed: {}",
            failed.join(", ")
        );
        Ok(())
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let missing = if self.failures.is_empty() {
            "skipped"
        } else {
            "FAILED"
        };
        let time = |us: Option<f64>| us.map_or(missing.to_owned(), |us| format!("{us:.2}"));
        let bandwidth = self
            .ours_us
            .filter(|_| self.bytes > 0)
            .map(|us| format!("{:.0}", self.bytes as f64 / us / 1e3));
        let ratio = self
            .ours_us
            .zip(self.peer_us)
            .map(|(ours, peer)| ours / peer);
        let verdict = ratio.zip(self.target).map(|(ratio, most)| {
            format!("{most:.2} {}", if ratio <= most { "met" } else { "MISSED" })
        });
        write!(
            f,
            "{:<26}{:>10}{:>7}{:>10}{:>8}{:>13}  {}",
            self.case,
            time(self.ours_us),
            bandwidth.unwrap_or_default(),
            time(self.peer_us),
            ratio.map(|ratio| format!("{ratio:.3}")).unwrap_or_default(),
            verdict.unwrap_or_default(),
            self.peer,
        )?;
        self.failures
            .iter()
            .try_for_each(|failure| write!(f, "\n  FAILED: {failure}"))
    }
}
