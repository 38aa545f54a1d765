//! Talks to `peers/pytorch.py`, which has a process for each case. The script states the protocol.

use std::fs;
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use crate::race::{Lap, Pace};

const SCRIPT: &str = "pytorch.py";
/// For any one reply, the first of which follows the compiling.
const PATIENCE: Duration = Duration::from_secs(120);

pub fn write_script(dir: &Path) -> Result<()> {
    fs::write(
        dir.join("products.py"),
        include_str!("../../peers/products.py"),
    )?;
    Ok(fs::write(
        dir.join(SCRIPT),
        include_str!("../../peers/pytorch.py"),
    )?)
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Reply {
    Missing(String),
    Failed(String),
    Checked(Vec<String>),
    Error(f64),
    Lap { ms: f64, is_late: bool },
}

pub struct Torch {
    process: Child,
    requests: ChildStdin,
    replies: Receiver<String>,
}

impl Torch {
    /// Returns `None` if there is no Python.
    pub fn start(
        dir: &Path,
        function: &str,
        [rows, cols]: [usize; 2],
        gpu: usize,
    ) -> Result<Option<Self>> {
        let mut python = Command::new("python3");
        python
            .arg(dir.join(SCRIPT))
            .arg(function)
            .args([rows, cols, gpu].map(|n| n.to_string()));
        let mut process = match python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            other => other.context("could not run python3")?,
        };
        let requests = process.stdin.take().expect("it is piped");
        let lines = BufReader::new(process.stdout.take().expect("it is piped")).lines();
        let (sender, replies) = mpsc::channel();
        thread::spawn(move || {
            lines
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        Ok(Some(Self {
            process,
            requests,
            replies,
        }))
    }

    /// Has it tune and check its forms, and returns their labels: none, if PyTorch is not installed.
    pub fn check(&self) -> Result<Vec<String>> {
        match self.ask("check")? {
            Reply::Checked(forms) => Ok(forms),
            Reply::Missing(why) => {
                println!("PyTorch is skipped: {why}.");
                Ok(Vec::new())
            }
            other => bail!("PyTorch answered {other:?}"),
        }
    }

    pub fn error(&self) -> Result<f64> {
        match self.ask("error")? {
            Reply::Error(error) => Ok(error),
            other => bail!("PyTorch answered {other:?}"),
        }
    }

    pub fn lap(&self, form: usize, Pace { hold, batch }: Pace) -> Result<Lap> {
        match self.ask(&format!("{form} {hold} {batch}"))? {
            Reply::Lap { ms, is_late } => Ok(Lap {
                time: Duration::from_secs_f64(ms / 1e3),
                is_late,
            }),
            other => bail!("PyTorch answered {other:?}"),
        }
    }

    fn ask(&self, request: &str) -> Result<Reply> {
        // If the script has ended, its last reply says why.
        let _ = (&self.requests).write_all(format!("{request}\n").as_bytes());
        let line = self
            .replies
            .recv_timeout(PATIENCE)
            .context("PyTorch did not answer")?;
        match serde_json::from_str(&line).with_context(|| format!("PyTorch answered `{line}`"))? {
            Reply::Failed(why) => bail!("{why}"),
            reply => Ok(reply),
        }
    }

    pub fn stop(&mut self) {
        let _ = self.process.kill();
    }
}

impl Drop for Torch {
    fn drop(&mut self) {
        self.stop();
        let _ = self.process.wait();
    }
}
