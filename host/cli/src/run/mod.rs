//! `cargo warpsmith run`.

mod argument;
mod element_type;
mod memory;
mod options;
mod outputs;
mod profile;
mod progress;

use std::fs::File;
use std::io::BufReader;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use warpsmith::emulator::FaultKind;
use warpsmith::{Arg, Device, Error, Fault, Stream};

use self::argument::Argument;
use self::memory::Memory;
pub use self::options::{HELP, Options};
use self::outputs::Target;
use self::profile::Report;
use crate::npy::{self, Header};
use crate::ptx_file;

pub fn main(options: &Options) -> ExitCode {
    let Err(error) = run(options) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {error:#}");
    match error.downcast_ref() {
        // The kernel never started.
        Some(Error::Fault(Fault::Emulator(fault)))
            if matches!(fault.kind, FaultKind::InvalidLaunch { .. }) =>
        {
            ExitCode::from(2)
        }
        Some(Error::Fault(_) | Error::Panic(_)) => ExitCode::from(1),
        _ => ExitCode::from(2),
    }
}

/// An argument that is a buffer.
struct Array {
    /// Its place among the arguments.
    index: usize,
    header: Header,
    source: Option<BufReader<File>>,
    target: Option<Target>,
}

impl Array {
    fn allocate(&mut self, stream: &Stream) -> Result<Box<dyn Memory>> {
        let data = self.source.as_mut().map(|file| self.header.read_data(file));
        Ok(memory::allocate(
            stream,
            &self.header,
            data.transpose()?.as_deref(),
        )?)
    }
}

/// Names an argument in a message. They count from 0, as PTX parameters do.
fn name(options: &Options, index: usize) -> String {
    format!("argument {index} (`{}`)", options.args[index].display())
}

fn run(options: &Options) -> Result<()> {
    let ptx_name = || options.ptx.display().to_string();
    let ptx = ptx_file::read(&options.ptx).with_context(ptx_name)?;
    let (mut scalars, mut arrays) = (Vec::new(), Vec::new());
    for index in 0..options.args.len() {
        let scalar = open(options, index, &mut arrays).with_context(|| name(options, index))?;
        scalars.push(scalar);
    }
    let reports = open_reports(options, &arrays)?;

    let device = options.device()?;
    check_size(&device, &arrays)?;
    let module = device.load(&ptx).with_context(ptx_name)?;
    let function = module.function(&options.kernel).with_context(ptx_name)?;
    check_against_kernel(options, &ptx, &arrays)?;
    let stream = device.stream()?;
    let mut memories = (arrays.iter_mut())
        .map(|array| {
            array
                .allocate(&stream)
                .with_context(|| name(options, array.index))
        })
        .collect::<Result<Vec<_>>>()?;

    let mut pointers = memories.iter_mut().map(|memory| memory.pointer());
    let args: Vec<_> = (scalars.into_iter())
        .filter_map(|scalar| scalar.or_else(|| pointers.next()))
        .collect();
    #[allow(unsafe_code)]
    // SAFETY: the user vouches for the kernel, as for any program that they run. It is given no
    // memory of the host's, and this process only copies the bytes that it leaves.
    unsafe { stream.launch_raw(&function, options.launch(), &args) }
        .map_err(|error| explain(options, error))?;
    let blocks = options.launch().grid.volume() as u64;
    progress::while_waiting(&device, blocks, || stream.synchronize())?;

    let mut staged = Vec::new();
    for (array, memory) in arrays.iter().zip(memories) {
        if let Some(target) = &array.target {
            let data = memory.download(&stream)?;
            let file = target.stage(|file| array.header.write(data, file));
            staged.push(
                file.with_context(|| format!("cannot write {}", name(options, array.index)))?,
            );
        }
    }
    if !reports.is_empty() {
        let profile = device.take_profiles()?.pop();
        let profile = profile.context("the launch has left no profile")?;
        eprintln!("{profile}");
        for report in &reports {
            staged.push(report.stage(&profile, &ptx)?);
        }
    }
    outputs::commit(staged)
}

fn open_reports(options: &Options, arrays: &[Array]) -> Result<Vec<Report>> {
    let mut reports: Vec<Report> = Vec::new();
    for path in &options.profile {
        let context = || format!("--profile {}", path.display());
        let report = Report::new(path).with_context(context)?;
        let mut others = (arrays.iter().flat_map(|array| &array.target))
            .chain(reports.iter().map(Report::target));
        let is_repeated = others.any(|other| other == report.target());
        ensure!(
            !is_repeated,
            "{}: another output is the same file",
            context()
        );
        reports.push(report);
    }
    Ok(reports)
}

/// Returns a scalar, or adds an array. Only the array's header is read.
fn open(options: &Options, index: usize, arrays: &mut Vec<Array>) -> Result<Option<Arg<'static>>> {
    let read = |path| npy::open(path).map(|(header, file)| (header, Some(file)));
    let argument = Argument::parse(&options.args[index])?;
    let (target, (header, source)) = match argument {
        Argument::Scalar(scalar) => return Ok(Some(scalar)),
        Argument::In(ref path) => (None, read(path)?),
        Argument::InOut(ref path) => (Some(Target::new(path)?), read(path)?),
        Argument::Out(path, header) => (Some(Target::new(&path)?), (header, None)),
    };
    if let Some(target) = &target {
        let is_ptx = options
            .ptx
            .canonicalize()
            .is_ok_and(|ptx| ptx == target.path());
        ensure!(!is_ptx, "it would overwrite the PTX");
        if source.is_none() {
            check_replaceable(target)?;
        }
        if let Some(other) = arrays
            .iter()
            .find(|other| other.target.as_ref() == Some(target))
        {
            bail!("{} writes the same file", name(options, other.index));
        }
    }
    arrays.push(Array {
        index,
        header,
        source,
        target,
    });
    Ok(None)
}

/// A slip of the hand must not cost a source file.
fn check_replaceable(target: &Target) -> Result<()> {
    ensure!(
        target.is_absent_or_starts_with(npy::MAGIC)?,
        "it would overwrite a file that is not a .npy file. Choose another name, or remove it first"
    );
    Ok(())
}

/// Refuses a dtype or a shape that the kernel's code shows to be a mistake.
fn check_against_kernel(options: &Options, ptx: &str, arrays: &[Array]) -> Result<()> {
    let pointers = Vec::from_iter(arrays.iter().map(|array| array.index));
    // A GPU runs PTX that cannot be read here, and that shows nothing.
    let usage = warpsmith_emulator::usage(ptx, &options.kernel, &pointers).unwrap_or_default();
    options.check_extents(&usage)?;
    for array in arrays.iter().filter(|_| !options.any_dtype) {
        let (uses, name) = (usage.params.get(array.index), name(options, array.index));
        let check = |uses| element_type::check(array.header.dtype, uses);
        if !uses.map_or(Ok(false), check).context(name.clone())? {
            eprintln!("note: the PTX does not show what type {name} should have");
        }
    }
    Ok(())
}

fn check_size(device: &Device, arrays: &[Array]) -> Result<()> {
    let bytes: u128 = arrays
        .iter()
        .map(|array| array.header.data_bytes as u128)
        .sum();
    let memory = device.info().memory;
    let remedy = if device.is_gpu() {
        ""
    } else {
        ". Raise that with --memory"
    };
    ensure!(
        bytes <= memory.into(),
        "the arrays need {bytes} bytes, but the device's memory is {memory}{remedy}"
    );
    Ok(())
}

/// Puts a refusal in the command's own terms.
fn explain(options: &Options, error: Error) -> anyhow::Error {
    match error {
        Error::ArgumentCount {
            kernel,
            expected,
            given,
        } => anyhow!(
            "kernel `{kernel}` has {expected} PTX parameters, but was given {given} arguments. \
             A buffer is only a pointer: where the kernel takes its length, add one such as `u64:1000`"
        ),
        Error::ArgumentType { index, .. } => anyhow!(error).context(name(options, index)),
        _ => error.into(),
    }
}
