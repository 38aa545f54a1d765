//! Runs a property, shrinks a case that fails, and reports it.

use std::fmt::Debug;
use std::panic::{self, AssertUnwindSafe};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use proptest::array::uniform8;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use warpsmith::{Device, DeviceId, Error, Stream, emulator};

use crate::Case;
use crate::layout::Variation;

const SHRINKING_TIME: Duration = Duration::from_secs(10);
/// How much of an input a failure shows.
const INPUT_CHARS: usize = 600;

/// Checks a property on the device that `Device::auto` gives. See [`Runner::check`].
pub fn check<S: Strategy>(
    strategy: S,
    property: impl FnMut(&Case<'_>, S::Value) -> Result<()>,
) -> Result<()> {
    Runner::on(&Device::auto()?).check(strategy, property)
}

/// `WARPSMITH_SEED`, or 0 if that is unset. It chooses the cases, and the emulator's schedule.
pub fn seed() -> Result<u64> {
    Ok(emulator::seed_from_env()?)
}

/// Checks properties on a device of your choice.
#[derive(Clone, Debug)]
pub struct Runner {
    device: Device,
    /// The settings of the emulator that takes over after a fault, if not the usual ones.
    config: Option<emulator::Config>,
    cases: u32,
}

impl Runner {
    /// Runs on this device. A fault ends a device's use, so a case that faults is shrunk on new
    /// emulators, with the usual settings.
    pub fn on(device: &Device) -> Self {
        Self {
            device: device.clone(),
            config: None,
            cases: 96,
        }
    }

    /// Runs, and shrinks, on emulators with these settings.
    pub fn emulating(config: emulator::Config) -> Result<Self> {
        Ok(Self {
            config: Some(config),
            ..Self::on(&Device::emulator_with(config)?)
        })
    }

    /// Sets how many cases [`check`](Self::check) tries. It is 96 otherwise.
    #[must_use]
    pub fn cases(self, cases: u32) -> Self {
        Self { cases, ..self }
    }

    /// Runs a property on inputs from `strategy`. In half the cases all its buffers are aligned, and
    /// in half [its launches](Case::launch) keep the runtime's grid.
    ///
    /// A case fails if the property returns an error or panics, or if a kernel faults or panics. It
    /// is then shrunk for up to 10 s. The cases are the same on every run with one [`seed`].
    pub fn check<S: Strategy>(
        &self,
        strategy: S,
        mut property: impl FnMut(&Case<'_>, S::Value) -> Result<()>,
    ) -> Result<()> {
        let mut random = TestRunner::new(Config {
            rng_seed: RngSeed::Fixed(seed()?),
            failure_persistence: None,
            ..Config::default()
        });
        let offsets = prop_oneof![uniform8(select(&[0, 16][..])), uniform8(0..16_usize)];
        let strategy = (strategy, Variation::any(), offsets);
        let mut bench = Bench::new(self)?;
        for _ in 0..self.cases {
            let mut tree = (strategy.new_tree(&mut random))
                .map_err(|reason| anyhow!("the strategy gives no input: {reason}"))?;
            let mut run = |(input, variation, offsets): (_, _, [usize; 8])| {
                bench.run(&offsets, variation, |case| property(case, input))
            };
            let Some(first) = run(tree.current())? else {
                continue;
            };

            let (mut smallest, mut input, mut fails) = (first.clone(), tree.current().0, true);
            let start = Instant::now();
            while start.elapsed() < SHRINKING_TIME
                && (!fails && tree.complicate() || tree.simplify())
            {
                let failure = run(tree.current())?;
                fails = failure.is_some();
                if let Some(failure) = failure {
                    (smallest, input) = (failure, tree.current().0);
                }
            }
            if smallest.device != first.device {
                smallest.cause += &format!("\nfirst, on {}: {}", first.device, first.cause);
            }
            return Err(smallest.report("smallest input", &input, seed()?));
        }
        Ok(())
    }

    /// Runs a property on each of these inputs: with its buffers aligned, then not, and then aligned
    /// in too few blocks. Nothing is shrunk.
    pub fn check_each<T: Clone + Debug>(
        &self,
        inputs: impl IntoIterator<Item = T>,
        mut property: impl FnMut(&Case<'_>, T) -> Result<()>,
    ) -> Result<()> {
        let mut bench = Bench::new(self)?;
        for input in inputs {
            let (usual, smallest) = (Variation::default(), Variation::SMALLEST);
            for (offsets, variation) in [(&[0][..], usual), (&[1, 2, 3], usual), (&[0], smallest)] {
                let run = |case: &Case<'_>| property(case, input.clone());
                if let Some(failure) = bench.run(offsets, variation, run)? {
                    return Err(failure.report("input", &input, seed()?));
                }
            }
        }
        Ok(())
    }
}

/// Keeps a sound device for each case.
struct Bench {
    /// There is none after a fault.
    stream: Option<Stream>,
    config: Option<emulator::Config>,
}

impl Bench {
    fn new(runner: &Runner) -> Result<Self> {
        let stream = runner.device.stream().and_then(|stream| {
            stream.synchronize()?;
            Ok(stream)
        });
        let stream = match stream {
            // An earlier property faulted, on an emulator that the runner can make again.
            Err(Error::Fault(_)) if runner.config.is_some() => None,
            other => Some(other.context("the device failed before the first case")?),
        };
        let config = runner.config;
        Ok(Self { stream, config })
    }

    fn run(
        &mut self,
        offsets: &[usize],
        variation: Variation,
        property: impl FnOnce(&Case<'_>) -> Result<()>,
    ) -> Result<Option<Failure>> {
        let stream = match (self.stream.take(), self.config) {
            (Some(stream), _) => stream,
            (None, Some(config)) => Device::emulator_with(config)?.stream()?,
            (None, None) => Device::open(DeviceId::Emulator)?.stream()?,
        };
        let case = Case::new(&stream, offsets).varying(variation);
        let result = panic::catch_unwind(AssertUnwindSafe(|| property(&case)));
        let result = result.unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref().copied());
            Err(anyhow!(
                "the test panicked: {}",
                text.unwrap_or("no message")
            ))
        });
        // This also finds what went wrong in a kernel whose output was never read.
        let finished = stream.synchronize();
        let is_sound = !matches!(finished, Err(Error::Fault(_)));
        let failure = result.and(finished.map_err(Into::into)).err();
        let failure = failure.map(|error| Failure {
            cause: format!("{error:#}"),
            case: case.describe(),
            device: stream.device().to_string(),
        });
        self.stream = is_sound.then_some(stream);
        Ok(failure)
    }
}

#[derive(Clone)]
struct Failure {
    cause: String,
    case: String,
    device: String,
}

impl Failure {
    fn report(&self, label: &str, input: &impl Debug, seed: u64) -> anyhow::Error {
        let mut input = format!("{input:?}");
        if input.len() > INPUT_CHARS {
            // The end of a tuple has the scalars.
            let start = input.floor_char_boundary(INPUT_CHARS * 2 / 3);
            let end = input.ceil_char_boundary(input.len() - INPUT_CHARS / 3);
            input.replace_range(start..end, " ... ");
        }
        let (cause, case, device) = (&self.cause, &self.case, &self.device);
        anyhow!(
            "{cause}\n{label}: {input}\n{case}\ndevice: {device}\nrepeat it with WARPSMITH_SEED={seed}"
        )
    }
}
