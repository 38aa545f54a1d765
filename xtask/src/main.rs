//! This repository's tasks. Run `cargo xtask` for the list.

mod assemble;
mod barriers;
mod bench;
mod bindings;
mod bundle;
mod demo;
mod drafts;
mod figures;
mod fuzz;
mod interop;
mod lint;
mod outside;
mod package;
mod pipelines;
mod ptx;
mod python;
mod setup;
mod shell;
mod test;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

/// The crates with kernels, from the root. The first holds the stock ones.
const KERNEL_CRATES: [&str; 18] = [
    "gpu/kernels",
    "benches/drafts",
    "host/runtime/examples/kernels",
    "pipelines/camera/kernels",
    "pipelines/optics/kernels",
    "tests/fuzz",
    "tests/kernels/base",
    "tests/kernels/bugs",
    "tests/kernels/complex",
    "tests/kernels/cooperative",
    "tests/kernels/language",
    "tests/kernels/math",
    "tests/kernels/miscompiles",
    "tests/kernels/panics",
    "tests/kernels/products",
    "tests/kernels/tuned",
    "tests/kernels/python",
    "tests/kernels/slow",
];

/// The examples and pipelines that check themselves, and take no arguments. `demo` has a task of its own.
const EXAMPLES: [&str; 8] = [
    "synchronize",
    "two_streams",
    "graph_update",
    "graph_events",
    "graph_loop",
    "realtime",
    "camera",
    "optics",
];

/// Every task first does the one-time set-up, if that is still needed.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run the stock kernels on the best device present, and check their results
    Demo {
        /// Elements in each buffer [default: 1048576]
        #[arg(long)]
        len: Option<usize>,
    },
    /// Run every test and example, on the GPU as well if there is one
    Test {
        /// Leave out the examples, the doctests and the tests that build other crates
        #[arg(long)]
        quick: bool,
        /// Passed to `cargo test`, such as part of a test's name
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<String>,
    },
    /// Compare random safe functions on the host, the emulator and a GPU if there is one
    Fuzz(fuzz::Options),
    /// Run rustfmt, clippy and rustdoc, with warnings denied
    Lint,
    /// Write the stock kernels' PTX for sm_90 to standard output
    Ptx,
    /// Run the benchmarks beside their CUDA C++ peers, and write bench.json
    Bench {
        /// Run only the cases whose names contain this
        filter: Option<String>,
    },
    /// Fill in the tables of docs/performance.md from a whole run, and draw its chart
    Figures {
        /// What the run wrote [default: the bench.json of `cargo xtask bench`]
        json: Option<PathBuf>,
    },
    /// Gather the tests, random functions, examples, benchmarks and cargo-warpsmith, for a GPU machine that has no Rust
    Bundle {
        /// A new or empty folder, or an earlier bundle
        dir: PathBuf,
    },
    /// Have ptxas, from the PATH, assemble all of this repository's PTX
    Assemble,
    /// Generate the driver's constants and structs, with bindgen from the PATH
    Bindings(bindings::Options),
    /// Lint and build the checks with cust, cuBLAS and PyTorch, which need CUDA's libraries
    Interop {
        /// A folder to gather them in, for a GPU machine
        dir: Option<PathBuf>,
    },
    /// Build the stock kernels' wheel, and test it and a new project's in a new virtual environment
    Python(python::Options),
    /// Package and verify every public crate
    Package {
        /// Passed to `cargo package`, such as --allow-dirty
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<String>,
    },
    /// Install warpsmith from git and from its packages, and use it, in a temporary folder
    Outside {
        /// The folder of the Rust toolchain to do it with [default: this one's]
        #[arg(long, value_name = "DIR")]
        rust: Option<PathBuf>,
    },
    /// Fetch rust-src if it is missing, and build `core` for the GPU
    Setup,
}

fn main() -> ExitCode {
    let task = Task::parse();
    let result = setup::run().and_then(|()| match task {
        Task::Demo { len } => demo::run(len),
        Task::Test { quick: true, args } => test::quick(&args),
        Task::Test { args, .. } => test::run(&args),
        Task::Fuzz(options) => fuzz::run(&options),
        Task::Lint => lint::run(),
        Task::Ptx => ptx::run(),
        Task::Bench { filter } => bench::run(filter),
        Task::Figures { json } => figures::run(json),
        Task::Bundle { dir } => bundle::run(&dir),
        Task::Assemble => assemble::run(),
        Task::Bindings(options) => bindings::run(&options),
        Task::Interop { dir } => interop::run(dir.as_deref()),
        Task::Python(options) => python::run(&options),
        Task::Package { args } => package::run(&args),
        Task::Outside { rust } => outside::run(rust),
        Task::Setup => Ok(()),
    });
    if let Err(error) = &result {
        eprintln!("error: {error:#}");
    }
    ExitCode::from(u8::from(result.is_err()))
}
