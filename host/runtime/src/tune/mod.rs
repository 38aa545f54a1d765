//! Times a kernel's candidates on a call's own arguments, and keeps the quickest.
//!
//! Start at [`Stream::tune`]. Nothing else ever tunes: a launch only looks up what has been [chosen](Choices).

mod bench;
mod compare;
mod file;
mod guest;
mod race;
mod report;

use std::fmt;
use std::io::{self, IsTerminal, Write};

use warpsmith_driver::Code;

use self::bench::Bench;
pub use self::report::{Report, Trial, Verdict};
pub use crate::launch::tuned::Choices;
use crate::launch::tuned::{self, Candidate, Key};
use crate::{Call, Error, Launch, Partition, Result, Stream, TuneError};

/// How to tune: how far a candidate's result may be from the default's, and whether to show progress.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    relative: f64,
    absolute: f64,
    shows_progress: bool,
}

impl Options {
    /// Every result must be equal.
    pub fn exact() -> Self {
        Self::within(0.0, 0.0)
    }

    /// A float may differ from the default's `x` by `absolute + relative * |x|`, and a NaN matches any other.
    ///
    /// That holds in arrays and complex numbers too. Every other type must be equal.
    #[doc(alias = "rtol", alias = "atol", alias = "tolerance")]
    pub fn within(relative: f64, absolute: f64) -> Self {
        Self {
            relative,
            absolute,
            shows_progress: io::stderr().is_terminal(),
        }
    }

    /// Whether to keep a line of progress on standard error. The default is to, if that is a terminal.
    #[must_use]
    pub fn progress(mut self, is_shown: bool) -> Self {
        self.shows_progress = is_shown;
        self
    }

    fn check(&self) -> Result<()> {
        let mut both = [self.relative, self.absolute].into_iter();
        match both.find(|bound| !(bound.is_finite() && *bound >= 0.0)) {
            Some(bound) => Err(Error::BadSetting {
                setting: "a tolerance",
                value: bound.to_string(),
                expected: "a finite number, from 0 on",
            }),
            None => Ok(()),
        }
    }
}

impl Stream {
    /// Checks and times each candidate of a kernel on these arguments. From then on, this device launches the quickest for such shapes.
    ///
    /// It waits for the work that the arguments depend on, and for its own. It writes none of the call's memory: the candidates
    /// get copies of the outputs. The emulator only checks them, and chooses none.
    ///
    /// It fails if the default does, if any candidate faults, or if memory runs out.
    ///
    /// ```
    /// use warpsmith::tune::Options;
    /// use warpsmith_kernels::matmul;
    /// # let stream = warpsmith::Device::auto()?.stream()?;
    /// # let (x, w, mut y) = (stream.zeros(8 * 64)?, stream.zeros(64 * 8)?, stream.zeros(8 * 8)?);
    ///
    /// let call = matmul(x.matrix(8, 64)?, w.matrix(64, 8)?, y.matrix_mut(8, 8)?);
    /// let report = stream.tune(call, Options::within(1e-2, 1e-3))?;
    /// println!("{report}");
    /// assert_eq!(report.rejected().count(), 0);
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    #[doc(alias = "autotune", alias = "benchmark")]
    pub fn tune(&self, call: Call<'_>, options: Options) -> Result<Report> {
        let own = (self.partition()).map_or_else(|| self.device().stream(), Partition::stream)?;
        tune(own, &call.into(), &options)
    }

    /// The name of the chosen candidate that a launch of this call would take here. It is `None` if no choice applies.
    ///
    /// It launches nothing, but loads the kernel and its chosen candidates.
    pub fn choice(&self, call: Call<'_>) -> Result<Option<String>> {
        (self.state()?.preparer).chosen(self.device(), &call.into())
    }
}

/// `stream` must be new, and `call` a safe kernel's. No work is left when it returns.
fn tune(stream: Stream, call: &Launch<'_>, options: &Options) -> Result<Report> {
    options.check()?;
    if !tuned::has_tunable_statics(call.kernel()) {
        return Err(Error::from(TuneError::Untunable {
            kernel: call.kernel().name(),
            reason: "it writes a mutable static, which each trial would change, or its candidates use different ones",
        }));
    }
    // One error is all that can be returned, so after one the wait must leave any panic for a later call to report.
    let report =
        try_all(&stream, call, options).inspect_err(|_| _ = stream.progress.synchronize())?;
    stream.synchronize()?;
    if let Some(choice) = report.best().and_then(|best| report.choose(&best.name)) {
        stream.device().use_choices(&choice);
    }
    Ok(report)
}

fn try_all(stream: &Stream, call: &Launch<'_>, options: &Options) -> Result<Report> {
    let (device, kernel) = (stream.device(), call.kernel());
    let sms = (stream.partition()).map_or_else(|| device.sm_count(), Partition::sm_count);
    let candidates = Candidate::list(device, call, sms);
    let mut progress = Progress {
        kernel: kernel.name(),
        is_shown: options.shows_progress,
        width: 0,
    };
    progress.show(format_args!("running the default"));
    let (mut bench, mut trials) = (Bench::new(stream, call)?, Vec::new());
    for &candidate in &candidates {
        let (name, number, count) = (candidate.name(kernel), trials.len() + 1, candidates.len());
        progress.show(format_args!("checking {number} of {count}, {name}"));
        let checked = match candidate == Candidate::default() {
            true => Ok(Ok(0.0)),
            false => bench.check(candidate, options),
        };
        let compiled = candidate.kernel(kernel).name();
        let verdict = match checked {
            Ok(result) => result.map_or_else(Verdict::Rejected, Verdict::Accepted),
            Err(error) => blame(compiled, error)?,
        };
        trials.push(Trial {
            name,
            kernel: compiled,
            time: None,
            verdict,
        });
    }

    let mut best = None;
    if device.is_gpu() {
        let is_accepted = |&at: &usize| matches!(trials[at].verdict, Verdict::Accepted(_));
        let (runners, mut laps) = (Vec::from_iter((0..trials.len()).filter(is_accepted)), 0);
        let (times, winner) = race::race(runners.len(), |runner, launches| {
            laps += 1;
            progress.show(format_args!("lap {laps}, {}", trials[runners[runner]].name));
            bench.lap(candidates[runners[runner]], launches)
        })?;
        (runners.iter().zip(times)).for_each(|(&at, time)| trials[at].time = Some(time));
        best = Some(runners[winner]);
    }
    Ok(Report {
        key: Key::new(device, call, sms),
        trials,
        best,
    })
}

/// What an error says of the candidate that was compiled as `kernel`. One that says nothing of it ends the tuning.
fn blame(kernel: &str, error: Error) -> Result<Verdict> {
    match &error {
        Error::Panic(panic) if panic.kernel == kernel && panic.others.is_empty() => {
            Ok(Verdict::Rejected(error.to_string()))
        }
        Error::LaunchRefused { cause, .. } if cause.code() == Some(Code::OUT_OF_MEMORY) => {
            Err(error)
        }
        Error::Tune(_)
        | Error::Requirement { .. }
        | Error::NoGrid { .. }
        | Error::WrongBlock { .. }
        | Error::WrongGrid { .. }
        | Error::WrongCluster { .. }
        | Error::Limit { .. }
        | Error::LaunchRefused { .. }
        | Error::UnsupportedTarget { .. }
        | Error::InvalidPtx { .. } => Ok(Verdict::Skipped(error.to_string())),
        _ => Err(error),
    }
}

/// A line on standard error, which is rewritten and then cleared.
struct Progress {
    kernel: &'static str,
    is_shown: bool,
    /// Of the longest text so far.
    width: usize,
}

impl Progress {
    fn show(&mut self, step: fmt::Arguments<'_>) {
        if self.is_shown {
            let text = format!("Tuning {}: {step}", self.kernel);
            self.width = self.width.max(text.len());
            _ = write!(io::stderr(), "\r{text:0$}", self.width);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_shown {
            _ = write!(io::stderr(), "\r{:1$}\r", "", self.width);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::MemoryKind;

    #[test]
    fn a_lack_of_memory_is_no_verdict() {
        let lack = blame("k", MemoryKind::Device.exhausted::<u8>(1));
        assert!(matches!(lack, Err(Error::OutOfMemory { .. })));
        let unmet = blame("k", TuneError::Unmet.into());
        assert!(matches!(unmet, Ok(Verdict::Skipped(_))));
    }
}
