//! Runs one function on the host and on a device.

use std::panic::catch_unwind;

use anyhow::{Result, anyhow};
use warpsmith::{Device, Error, Fault, Stream};
use warpsmith_fuzz::{Arguments, Group, Memory, OnHost, Results};
use warpsmith_fuzz_generator::{Function, SCALARS, TABLE_LEN};

/// Each launch has other scalars.
const LAUNCHES: usize = 16;
const THREADS: usize = 32;

/// The tables that every function gets. Entries at different indices seldom agree.
pub struct Tables {
    words: Vec<u32>,
    bytes: Vec<u8>,
}

impl Tables {
    pub fn new() -> Self {
        let words = (0..TABLE_LEN as u32).map(|i| i.wrapping_mul(0x9e37_79b9));
        Self {
            bytes: words.clone().map(|word| (word >> 24) as u8).collect(),
            words: words.collect(),
        }
    }
}

/// A function with its inputs, and the host's results.
pub struct Trial {
    pub function: Function,
    launches: Vec<(Vec<Arguments>, Vec<Results>)>,
}

impl Trial {
    pub fn new(seed: u64, on_host: OnHost, tables: &Tables) -> Result<Self> {
        let function = Function::new(seed);
        let launch = |threads: Vec<Arguments>| {
            let results = threads
                .iter()
                .map(|x| on_host(x, &tables.words, &tables.bytes));
            let results = results.collect();
            (threads, results)
        };
        let launches = catch_unwind(|| {
            function
                .launches(THREADS)
                .take(LAUNCHES)
                .map(launch)
                .collect()
        });
        let launches = launches.map_err(|_| {
            anyhow!(
                "the generator wrote a function that panics on the host:\n{}",
                function.source
            )
        })?;
        Ok(Self { function, launches })
    }
}

/// Where a device first differs from the host.
pub struct Finding {
    pub device: String,
    /// The thread's arguments, and the host's results for them. A GPU's fault names no thread, and
    /// these are then the first one's.
    pub arguments: Arguments,
    pub expected: Results,
    pub found: warpsmith::Result<Results>,
}

/// A device that is ready to run a group's functions.
pub struct Runner<'a> {
    name: String,
    stream: Stream,
    group: &'a Group,
    memory: Memory,
}

impl<'a> Runner<'a> {
    pub fn new(name: String, device: &Device, group: &'a Group, tables: &Tables) -> Result<Self> {
        let stream = device.stream()?;
        let mut memory = Memory {
            words: stream.upload(&tables.words)?,
            bytes: stream.upload(&tables.bytes)?,
            arguments: stream.zeros(THREADS)?,
            results: stream.zeros(THREADS)?,
        };
        device.preload((group.call)(0, &[0; SCALARS.len()], &mut memory).kernel())?;
        Ok(Self {
            name,
            stream,
            group,
            memory,
        })
    }

    /// Fails if an earlier function's fault has ended the device.
    pub fn check_health(&self) -> Result<()> {
        Ok(self.stream.download(&self.memory.arguments).map(drop)?)
    }

    pub fn run(&mut self, trial: &Trial) -> Option<Finding> {
        trial.launches.iter().find_map(|(threads, expected)| {
            let (thread, found) = match self.launch(&trial.function, threads, expected) {
                Ok(found) => {
                    let thread = (0..THREADS).find(|&thread| found[thread] != expected[thread])?;
                    (thread, Ok(found[thread]))
                }
                Err(error) => (thread_of(&error).unwrap_or(0) as usize, Err(error)),
            };
            Some(Finding {
                device: self.name.clone(),
                arguments: threads[thread],
                expected: expected[thread],
                found,
            })
        })
    }

    fn launch(
        &mut self,
        function: &Function,
        threads: &[Arguments],
        expected: &[Results],
    ) -> warpsmith::Result<Vec<Results>> {
        let mut scalars = [0; SCALARS.len()];
        for (parameter, bits) in function.parameters.iter().zip(threads[0]) {
            parameter.scalar.inspect(|&slot| scalars[slot] = bits);
        }
        // A result that the kernel does not write must not pass.
        let wrong = Vec::from_iter(expected.iter().map(|results| results.map(|bits| !bits)));
        self.stream.write(&mut self.memory.results, &wrong)?;
        self.stream.write(&mut self.memory.arguments, threads)?;
        (self.stream).launch((self.group.call)(function.seed, &scalars, &mut self.memory))?;
        self.stream.download(&self.memory.results)
    }
}

fn thread_of(error: &Error) -> Option<u32> {
    match error {
        Error::Panic(panic) => Some(panic.thread[0]),
        Error::Fault(Fault::Emulator(fault)) => Some(fault.site.as_ref()?.thread[0]),
        _ => None,
    }
}
