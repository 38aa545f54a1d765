//! `cargo warpsmith`.

mod doctor;
mod inspect;
mod new;
mod npy;
mod ptx_file;
mod run;

use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use warpsmith_builder::{Arch, CudaBuilder};

#[derive(Parser)]
#[command(name = "cargo", bin_name = "cargo")]
enum Cargo {
    /// Tools for CUDA kernels written in Rust
    #[command(subcommand, version)]
    Warpsmith(Task),
}

#[derive(Subcommand)]
enum Task {
    /// Make a project with a kernel, a `main` and a property test, and do the one-time set-up
    ///
    /// By default the project depends on the source that this program was installed from.
    New(new::Options),
    /// Make a kernel crate a Python package too, as `new --python` does
    Python(new::python::Options),
    /// Write a kernel crate's PTX to standard output
    Ptx {
        /// The folder with the crate's Cargo.toml
        crate_dir: PathBuf,
        /// The oldest architecture that the PTX is to run on
        #[arg(long, default_value_t = Arch::SM_75)]
        arch: Arch,
    },
    /// Show what each entry point became, by source line: accesses, bounds checks, barriers and registers
    Inspect(inspect::Options),
    /// Launch one kernel of a PTX file on NumPy files, with checks when on the emulator
    #[command(after_help = run::HELP)]
    Run(Box<run::Options>),
    /// Say what was found, what is missing, and the command that mends it
    Doctor,
}

fn main() -> ExitCode {
    let Cargo::Warpsmith(task) = Cargo::parse();
    let result = match task {
        Task::New(options) => new::run(&options),
        Task::Python(options) => new::python::run(&options),
        Task::Ptx { crate_dir, arch } => ptx(CudaBuilder::new(crate_dir).arch(arch)),
        Task::Inspect(options) => inspect::run(&options).and_then(|text| print(&text)),
        Task::Run(options) => return run::main(&options),
        Task::Doctor => doctor::run(),
    };
    result.map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn ptx(builder: CudaBuilder) -> Result<()> {
    print(&builder.compile()?)
}

fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        // The reader, such as `head`, has all that it wants.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => Ok(other?),
    }
}
