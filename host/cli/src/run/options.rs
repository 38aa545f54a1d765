//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use warpsmith::{Device, DeviceId, Dim3, LaunchConfig, emulator};

pub const HELP: &str = "\
Each ARG is one PTX parameter:
  f32:2.5, u64:1000    A scalar: bool, u8 to u128, i8 to i128, f16, bf16, f32 or f64
  in:a.npy             A pointer to an array, in C order
  inout:x.npy          The same, and the file is updated
  out:c.npy:f32:1000   A pointer to zeros, which are then saved. A shape is written as 30x40

WARPSMITH_DEVICE is `gpu`, `gpu:N` or `emulator`. Unset, a GPU is used if there is one.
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
    grid: Dim3,
    /// Threads in each block
    #[arg(long, value_name = "X[,Y,Z]", value_parser = extents)]
    block: Dim3,
    /// Dynamic shared memory for each block
    #[arg(long, value_name = "BYTES", value_parser = bytes::<u32>, default_value = "0")]
    shared: u32,
    /// The kernel's arguments
    #[arg(value_name = "ARG")]
    pub args: Vec<OsString>,

    /// Chooses the order of blocks and warps [default: WARPSMITH_SEED, or 0]
    #[arg(long, value_name = "N", help_heading = "Emulator")]
    seed: Option<u64>,
    /// Instructions that one warp may run before it is taken to loop for ever [default: 2^26]
    #[arg(long, value_name = "N", help_heading = "Emulator")]
    step_limit: Option<u64>,
    /// The size of its memory, such as 512MiB [default: 4GiB]
    #[arg(long, value_name = "BYTES", value_parser = bytes::<u64>, help_heading = "Emulator")]
    memory: Option<u64>,
}

impl Options {
    pub fn launch(&self) -> LaunchConfig {
        LaunchConfig::new(self.grid, self.block).shared_bytes(self.shared)
    }

    /// Opens the device, and says which it is. Standard output is left to the kernel.
    pub fn device(&self) -> Result<Device> {
        let id = DeviceId::from_env()?.map_or_else(|| Device::list().map(|all| all[0].id), Ok)?;
        let device = match id {
            DeviceId::Emulator => Device::emulator_with(self.emulator()?)?,
            _ => Device::open(id)?,
        };
        eprintln!("device: {device}");
        if device.is_gpu() && self.seed.or(self.step_limit).or(self.memory).is_some() {
            eprintln!(
                "warning: --seed, --step-limit and --memory apply only with WARPSMITH_DEVICE=emulator"
            );
        }
        Ok(device)
    }

    fn emulator(&self) -> Result<emulator::Config> {
        let mut config = emulator::Config::default();
        config.seed = self.seed.map_or_else(emulator::seed_from_env, Ok)?;
        config.step_limit = self.step_limit.unwrap_or(config.step_limit);
        config.memory = self.memory.unwrap_or(config.memory);
        Ok(config)
    }
}

fn extents(text: &str) -> Result<Dim3> {
    let parts: Result<Vec<u32>, _> = text.split(',').map(|part| part.trim().parse()).collect();
    match parts.as_deref() {
        Ok(&[x]) => Ok(x.into()),
        Ok(&[x, y]) => Ok((x, y).into()),
        Ok(&[x, y, z]) => Ok((x, y, z).into()),
        _ => bail!("expected one to three whole numbers below 2^32, such as `256` or `16,16`"),
    }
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
