//! Runs the stock kernels, a graph and a real-time loop, checks them, and reports their speed.

mod sensor;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};
use warpsmith::{Buffer, Device, Priority, Stream};
use warpsmith_kernels as kernels;

/// Runs the stock kernels, a graph and a real-time loop, checks them, and reports their speed.
#[derive(Parser)]
struct Options {
    /// Elements in each buffer
    #[arg(long, default_value_t = 1 << 20)]
    len: usize,
}

/// Data goes to and from the device in pieces, so the host needs little memory for any length.
const PIECE: usize = 1 << 22;

fn main() -> ExitCode {
    match demo(Options::parse().len) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn demo(len: usize) -> Result<()> {
    let device = Device::auto()?;
    let stream = device.stream()?;
    println!("Device: {device}");
    println!("Length: {len} elements of f32\n");

    let (a_at, b_at) = (|i| noise(i, 1), |i| noise(i, 2));
    let (mut a, mut b, mut c) = (stream.zeros(len)?, stream.zeros(len)?, stream.zeros(len)?);
    fill(&stream, &mut a, a_at)?;
    fill(&stream, &mut b, b_at)?;
    println!("{:<16}{:>14}{:>16}  result", "kernel", "time", "bandwidth");

    let case = Case {
        stream: &stream,
        name: "vector_add",
        bytes_moved: 12 * len,
    };
    case.run(
        &mut c,
        |c| stream.launch(kernels::vector_add(&a, &b, c)),
        |i| a_at(i) + b_at(i),
    )?;

    let case = Case {
        name: "increment",
        bytes_moved: 8 * len,
        ..case
    };
    case.run(
        &mut a,
        |a| stream.launch(kernels::increment(a, 1.5)),
        |i| a_at(i) + 1.5,
    )?;

    let case = Case {
        name: "realtime_fused",
        bytes_moved: 4 * len,
        ..case
    };
    case.run(
        &mut c,
        |c| stream.launch(kernels::realtime_fused(c)),
        |i| i as f32 * 0.001 * 2.0,
    )?;

    graph_update(&stream)?;
    for (engine, run) in sensor::ENGINES {
        let count = if device.is_gpu() { 2000 } else { 20 };
        let report = run(device.stream_with(Priority::Highest)?, count)?;
        println!("4 KiB frames, {engine}: all correct, {report}");
    }

    if !device.is_gpu() {
        println!(
            "\nThe emulator checks the PTX that a GPU would run. Its times say nothing of a GPU's."
        );
    } else if len < 1 << 26 {
        println!(
            "\nAt this length, launch latency and the cache set the times. Try --len 268435456."
        );
    }
    Ok(())
}

fn graph_update(stream: &Stream) -> Result<()> {
    let mut data = stream.zeros(1000)?;
    let (mut graph, step) = stream
        .device()
        .record(|g| g.launch(kernels::increment(&mut data, 1.0)))?;
    stream.replay(&mut graph)?;
    graph.set(step, kernels::increment(&mut data, 2.0))?;
    stream.replay(&mut graph)?;
    ensure!(
        stream.download(&data)? == [3.0; 1000],
        "the graph did not add 1 and then 2"
    );
    println!("\nA graph adds 1, is updated to add 2, and leaves 3 in every element.");
    Ok(())
}

struct Case<'a> {
    stream: &'a Stream,
    name: &'a str,
    bytes_moved: usize,
}

impl Case<'_> {
    fn run(
        &self,
        out: &mut Buffer<f32>,
        launch: impl Fn(&mut Buffer<f32>) -> warpsmith::Result<()>,
        expected: impl Fn(usize) -> f32,
    ) -> Result<()> {
        // The first launch also compiles the kernel, so it is the one checked and not timed.
        let spinner = ProgressBar::new_spinner().with_message(format!("running {}", self.name));
        spinner.enable_steady_tick(Duration::from_millis(100));
        launch(out)?;
        self.stream.synchronize()?;
        spinner.finish_and_clear();
        self.check(out, expected)?;

        let (mut times, started) = (Vec::new(), Instant::now());
        while times.is_empty()
            || (times.len() < 31 && started.elapsed() < Duration::from_millis(200))
        {
            times.push(self.stream.time(|| launch(out))?);
        }
        times.sort();
        let seconds = times[times.len() / 2].as_secs_f64();
        let bandwidth = if seconds > 0.0 {
            self.bytes_moved as f64 / seconds / 1e9
        } else {
            0.0
        };
        println!(
            "{:<16}{:>11.1} µs{bandwidth:>11.2} GB/s  all {} correct",
            self.name,
            seconds * 1e6,
            out.len()
        );
        Ok(())
    }

    fn check(&self, out: &Buffer<f32>, expected: impl Fn(usize) -> f32) -> Result<()> {
        for_pieces(out.len(), "checking", |piece| {
            for (i, found) in piece.clone().zip(self.stream.download(&out.view(piece)?)?) {
                if found.to_bits() != expected(i).to_bits() {
                    bail!(
                        "{}: element {i} is {found}, but the CPU gets {}",
                        self.name,
                        expected(i)
                    );
                }
            }
            Ok(())
        })
    }
}

fn fill(stream: &Stream, buffer: &mut Buffer<f32>, value: impl Fn(usize) -> f32) -> Result<()> {
    for_pieces(buffer.len(), "uploading", |piece| {
        let values: Vec<_> = piece.clone().map(&value).collect();
        Ok(stream.write(&mut buffer.view_mut(piece)?, &values)?)
    })
}

fn for_pieces(
    len: usize,
    doing: &'static str,
    mut work: impl FnMut(std::ops::Range<usize>) -> Result<()>,
) -> Result<()> {
    let bar = ProgressBar::new(len as u64)
        .with_style(ProgressStyle::with_template("{msg} {wide_bar} {percent}%")?)
        .with_message(doing);
    for start in (0..len).step_by(PIECE) {
        bar.set_position(start as u64);
        work(start..len.min(start + PIECE))?;
    }
    bar.finish_and_clear();
    Ok(())
}

/// A value in [-1, 1) that looks random, and depends on the index alone.
fn noise(index: usize, seed: u64) -> f32 {
    let mixed = (index as u64 ^ (seed << 60)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ (mixed >> 32)).wrapping_mul(0xd6e8_feb8_6659_fd93);
    (mixed >> 40) as f32 / (1 << 23) as f32 - 1.0
}
