//! What tuning found.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::Choices;
use crate::launch::tuned::{Chosen, Key};

/// What tuning found. It prints as a table.
#[derive(Clone, Debug)]
pub struct Report {
    pub(super) key: Key,
    pub(super) trials: Vec<Trial>,
    pub(super) best: Option<usize>,
}

/// How one candidate did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trial {
    /// Its settings, such as `TILE=32 block=128`.
    pub name: String,
    /// The kernel that was compiled for it, as panics, traces and `cargo warpsmith inspect` name that.
    pub kernel: &'static str,
    /// The time of a launch, unless it was not accepted or the device is the emulator.
    pub time: Option<Duration>,
    /// What became of it.
    pub verdict: Verdict,
}

/// What became of a candidate.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Verdict {
    /// Its result is within the tolerance. This is its greatest difference from the default's.
    Accepted(f64),
    /// Its result is not, or it panicked.
    Rejected(String),
    /// It cannot be launched with these arguments, or on this device.
    Skipped(String),
}

impl Report {
    /// Each candidate, from the default on.
    pub fn trials(&self) -> &[Trial] {
        &self.trials
    }

    /// The one that was chosen. The emulator chooses none.
    pub fn best(&self) -> Option<&Trial> {
        self.best.map(|best| &self.trials[best])
    }

    /// Those whose result differs, or that panicked.
    pub fn rejected(&self) -> impl Iterator<Item = &Trial> {
        (self.trials.iter()).filter(|trial| matches!(trial.verdict, Verdict::Rejected(_)))
    }

    /// The choice of the accepted candidate with this name, for [`Device::use_choices`](crate::Device::use_choices).
    /// With it a test can run any candidate, on the emulator too.
    pub fn choose(&self, name: &str) -> Option<Choices> {
        let trial = self.trials.iter().find(|trial| trial.name == name)?;
        let chosen = Chosen {
            name: trial.name.clone(),
            saved_to: Some(Arc::default()),
        };
        matches!(trial.verdict, Verdict::Accepted(_))
            .then(|| Choices([(self.key.clone(), chosen)].into()))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Key {
            kernel, gpu, class, ..
        } = &self.key;
        let width = (self.trials.iter().map(|trial| trial.name.len())).fold(9, usize::max);
        writeln!(f, "{kernel} on {gpu}, for {class}")?;
        write!(
            f,
            "  {:width$}  {:>10}  {:>7}  result",
            "candidate", "µs", "speedup"
        )?;
        let mut order = Vec::from_iter(self.trials.iter().enumerate());
        order.sort_by_key(|&(at, it)| (Some(at) != self.best, it.time.unwrap_or(Duration::MAX)));
        for (at, trial) in order {
            let [time, speedup] = match trial.time.zip(self.trials[0].time) {
                Some((time, default)) => [time.as_secs_f64() * 1e6, default.div_duration_f64(time)]
                    .map(|figure| format!("{figure:.2}")),
                None => ["-"; 2].map(str::to_owned),
            };
            let result = match &trial.verdict {
                _ if at == 0 => "the reference".to_owned(),
                Verdict::Accepted(0.0) => "equal".to_owned(),
                Verdict::Accepted(off) => format!("differs by up to {off:.1e}"),
                Verdict::Rejected(why) => format!("REJECTED: {why}"),
                Verdict::Skipped(why) => format!("skipped: {why}"),
            };
            let (name, mark) = (&trial.name, if Some(at) == self.best { '*' } else { ' ' });
            let result = Vec::from_iter(result.lines()).join(" ");
            write!(
                f,
                "\n{mark} {name:width$}  {time:>10}  {speedup:>7}  {result}"
            )?;
        }
        match self.best {
            Some(_) => Ok(()),
            None => f.write_str("\nThe emulator checks results, but times and chooses nothing."),
        }
    }
}
