//! An emulator's settings.

/// How an emulator behaves. Start from the default, as in `Config::default().seed(7).checks(false)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Config {
    /// Chooses the order of independent streams, blocks and warps. The default is 0.
    pub seed: u64,
    /// Bytes that can be allocated at once. The default is 4 GiB.
    pub memory: u64,
    /// Instructions that one warp may run before it is taken to loop for ever. The default is 2^26.
    pub step_limit: u64,
    /// Whether to look for data races, undefined values, missed barriers and accesses outside an
    /// argument, which takes time and memory. All other faults are always found. The default is `true`.
    pub checks: bool,
    /// How many accesses to cells that several threads touch the search for races may remember, at 24 bytes
    /// each. A launch that needs more ends in [`NotFullyChecked`](crate::FaultKind::NotFullyChecked).
    /// The default is 2^24. With any more, it also remembers every read of memory that the kernel seems not to write.
    pub race_history: usize,
    /// The GPU that it stands for, such as 75 for `sm_75`. It has that one's limits, and a runtime chooses
    /// among a kernel's embedded modules by it. Any PTX loads, whatever its target. The default is 90.
    pub architecture: u32,
    /// Whether to keep a [`Profile`](crate::Profile) of each launch until it is taken. Diverged lanes then wait
    /// for each other as on a GPU, so the search for races tries fewer orders. The default is `false`.
    pub profile: bool,
    /// How many of the host's threads may run a long launch, up to 256. It changes no result, report or profile.
    /// The default is 0, for as many as there are cores that no other emulator of the process is using.
    pub threads: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            seed: 0,
            memory: 4 << 30,
            step_limit: 1 << 26,
            checks: true,
            race_history: 1 << 24,
            architecture: 90,
            profile: false,
            threads: 0,
        }
    }
}

impl Config {
    /// Sets [`seed`](field@Self::seed).
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets [`memory`](field@Self::memory).
    #[must_use]
    pub fn memory(self, memory: u64) -> Self {
        Self { memory, ..self }
    }

    /// Sets [`step_limit`](field@Self::step_limit).
    #[must_use]
    pub fn step_limit(self, step_limit: u64) -> Self {
        Self { step_limit, ..self }
    }

    /// Sets [`checks`](field@Self::checks).
    #[must_use]
    pub fn checks(self, checks: bool) -> Self {
        Self { checks, ..self }
    }

    /// Sets [`race_history`](field@Self::race_history).
    #[must_use]
    pub fn race_history(self, race_history: usize) -> Self {
        Self {
            race_history,
            ..self
        }
    }

    /// Sets [`architecture`](field@Self::architecture).
    #[must_use]
    pub fn architecture(self, architecture: u32) -> Self {
        Self {
            architecture,
            ..self
        }
    }

    /// Sets [`profile`](field@Self::profile).
    #[must_use]
    pub fn profile(self, profile: bool) -> Self {
        Self { profile, ..self }
    }

    /// Sets [`threads`](field@Self::threads).
    #[must_use]
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }
}
