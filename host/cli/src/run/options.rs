//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use warpsmith::{Device, DeviceId, Dim3, LaunchConfig, emulator};
use warpsmith_emulator::Usage;

pub const HELP: &str = "\
Each ARG is one PTX parameter:
  f32:2.5, u64:1000    A scalar: bool, u8 to u128, i8 to i128, f16, bf16, f32 or f64
  in:a.npy             A pointer to an array, in C order
  inout:x.npy          The same, and the file is updated
  out:c.npy:f32:1000   A pointer to zeros, which are then saved. A shape is written as 30x40

WARPSMITH_DEVICE is `gpu`, `gpu:N` or `emulator`. Unset, a GPU is used if there is one, but not for --profile.
The exit code is 0, 1 for a fault or finding in the kernel, or 2 for a wrong call or file.
Unless it is 0, no file has changed.";

#[derive(clap::Args)]
pub struct Options {
    /// PTX from any compiler
    #[arg(value_name = "FILE.ptx")]
    pub ptx: PathBuf,
    /// The name of one of its `.entry`s
    pub kernel: String,
    /// Blocks in the grid
    #[arg(long, value_name = "X[,Y,Z]", value_parser = extents)]
    grid: Extents,
    /// Threads in each block
    #[arg(long, value_name = "X[,Y,Z]", value_parser = extents)]
    block: Extents,
    /// Blocks in each cluster, unless the kernel gives that itself
    #[arg(long, value_name = "X[,Y,Z]", value_parser = extents)]
    cluster: Option<Extents>,
    /// Dynamic shared memory for each block
    #[arg(long, value_name = "BYTES", value_parser = bytes::<u32>, default_value = "0")]
    shared: u32,
    /// Pass each array's bytes even if the kernel takes them for another type than its dtype
    #[arg(long)]
    pub any_dtype: bool,
    /// The kernel's arguments
    #[arg(value_name = "ARG")]
    pub args: Vec<OsString>,

    /// Chooses the order of blocks and warps [default: WARPSMITH_SEED, or 0]
    #[arg(long, value_name = "N", help_heading = "Emulator")]
    seed: Option<u64>,
    /// The host's threads that may run a long launch, or 0 for every core [default: WARPSMITH_THREADS, or 0]
    #[arg(long, value_name = "N", help_heading = "Emulator")]
    host_threads: Option<usize>,
    /// Instructions that one warp may run before it is taken to loop for ever [default: 2^26]
    #[arg(long, value_name = "N", help_heading = "Emulator")]
    step_limit: Option<u64>,
    /// The size of its memory, such as 512MiB [default: 4GiB]
    #[arg(long, value_name = "BYTES", value_parser = bytes::<u64>, help_heading = "Emulator")]
    memory: Option<u64>,
    /// The GPU whose limits it has [default: sm_90]
    #[arg(long, value_name = "sm_NN", value_parser = architecture, help_heading = "Emulator")]
    arch: Option<u32>,
    /// Accesses that the search for races may remember, at 24 bytes each [default: 2^24]
    #[arg(long, value_name = "N", help_heading = "Emulator")]
    race_history: Option<usize>,
    /// Do not look for races, undefined values or missed barriers
    #[arg(long, help_heading = "Emulator")]
    no_checks: bool,
    /// Print what would be slow on a GPU, and write the counts to a .json file or a .html page. It may be repeated
    #[arg(long, value_name = "FILE.json", help_heading = "Emulator")]
    pub profile: Vec<PathBuf>,
}

/// A grid or a block, as it was typed.
#[derive(Clone)]
struct Extents {
    size: Dim3,
    /// The one number that it also spells, if its commas could part thousands.
    as_one_number: Option<String>,
}

impl Options {
    pub fn launch(&self) -> LaunchConfig {
        let plain = LaunchConfig::new(self.grid.size, self.block.size).shared_bytes(self.shared);
        (self.cluster.as_ref()).map_or(plain, |cluster| plain.cluster(cluster.size))
    }

    /// Refuses `16,384` for a kernel of one dimension, which would repeat the first 16 blocks' work.
    pub fn check_extents(&self, usage: &Usage) -> Result<()> {
        for (option, extents, reads_y) in [
            ("--grid", &self.grid, usage.reads_block_y),
            ("--block", &self.block, usage.reads_thread_y),
        ] {
            if let Some(number) = extents.as_one_number.as_ref().filter(|_| !reads_y) {
                let Dim3 { x, y, z } = extents.size;
                bail!(
                    "commas part the dimensions of {option}, and the kernel is not seen to read its index \
                     along y. Write `{number}` for one dimension, or `{x}x{y}x{z}` for several"
                );
            }
        }
        Ok(())
    }

    /// Opens the device, and says which it is. Standard output is left to the kernel.
    pub fn device(&self) -> Result<Device> {
        let id = match DeviceId::from_env()? {
            None if self.profile.is_empty() => Device::list()?[0].id,
            None | Some(DeviceId::Emulator) => DeviceId::Emulator,
            Some(id) if self.profile.is_empty() => id,
            Some(id) => bail!("--profile needs the emulator, but WARPSMITH_DEVICE asks for {id}"),
        };
        let device = match id {
            DeviceId::Emulator => Device::emulator_with(self.emulator()?)?,
            _ => Device::open(id)?,
        };
        eprintln!("device: {device}");
        let is_set = self.seed.or(self.step_limit).or(self.memory).is_some()
            || self.arch.is_some()
            || self.race_history.or(self.host_threads).is_some();
        if device.is_gpu() && is_set {
            eprintln!("warning: the emulator's options apply only with WARPSMITH_DEVICE=emulator");
        }
        Ok(device)
    }

    fn emulator(&self) -> Result<emulator::Config> {
        let mut config = emulator::Config::default();
        config.seed = self.seed.map_or_else(emulator::seed_from_env, Ok)?;
        config.threads = self
            .host_threads
            .map_or_else(emulator::threads_from_env, Ok)?;
        config.step_limit = self.step_limit.unwrap_or(config.step_limit);
        config.memory = self.memory.unwrap_or(config.memory);
        config.architecture = self.arch.unwrap_or(config.architecture);
        config.race_history = self.race_history.unwrap_or(config.race_history);
        config.checks = !self.no_checks;
        config.profile = !self.profile.is_empty();
        Ok(config)
    }
}

fn extents(text: &str) -> Result<Extents> {
    let parts = Vec::from_iter(text.split([',', 'x']).map(str::trim));
    let is_padded = |part: &&str| part.len() > 1 && part.starts_with('0');
    ensure!(
        !parts[1..].iter().any(is_padded),
        "commas part dimensions, not thousands: write `{}`",
        parts.concat()
    );
    let numbers: Result<Vec<u32>, _> = parts.iter().map(|part| part.parse()).collect();
    let size = match numbers.as_deref() {
        Ok(&[x]) => x.into(),
        Ok(&[x, y]) => (x, y).into(),
        Ok(&[x, y, z]) => (x, y, z).into(),
        _ => bail!("expected one to three whole numbers below 2^32, such as `256` or `16,16`"),
    };
    let is_grouped =
        text.contains(',') && parts[0].len() <= 3 && parts[1..].iter().all(|part| part.len() == 3);
    Ok(Extents {
        size,
        as_one_number: is_grouped.then(|| parts.concat()),
    })
}

fn architecture(text: &str) -> Result<u32> {
    let number = text
        .strip_prefix("sm_")
        .and_then(|number| number.parse().ok());
    number.context("expected a name such as `sm_86`")
}

fn bytes<T: TryFrom<u128>>(text: &str) -> Result<T> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let shift = match &text[digits.len()..] {
        "" => Some(0),
        "K" | "KiB" => Some(10),
        "M" | "MiB" => Some(20),
        "G" | "GiB" => Some(30),
        _ => None,
    };
    let (count, shift) = (digits.parse::<u64>().ok().zip(shift))
        .context("expected a whole number of bytes, or of KiB, MiB or GiB, such as `48KiB`")?;
    T::try_from(u128::from(count) << shift)
        .ok()
        .context("it is too large")
}
