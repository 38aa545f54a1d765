//! Frames of 4 KiB, from host to host.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, io};

use anyhow::{Context, Result, ensure};
use warpsmith::realtime::{self, Engine, FrameLoop, Late, Layout, Report, Schedule};
use warpsmith::{Device, Priority, Stream};
use warpsmith_fixtures::frames::{gain, gain_frames};

use super::Case;
use crate::load::{Work, under_load};
use crate::peers::{Peer, cuda};

use crate::report::Outcome;
use crate::rig::Rig;
use crate::rounds::{ROUNDS, Rounds, from_micros};

/// Each with its function.
const COPIED: (Peer, &str) = (cuda!("frames", "C++: copy, kernel, copy, wait"), "copied");
const URGENT: (Peer, &str) = (
    cuda!("frames", "C++: zero-copy at the highest priority"),
    "zero_copy",
);
const ZERO_COPY: (Peer, &str) = (cuda!("frames", "C++: zero-copy, wait"), "zero_copy");
const RESIDENT: (Peer, &str) = (cuda!("frames", "C++: the same resident kernel"), "resident");
const DOORBELL: (Peer, &str) = (cuda!("frames", "C++: a doorbell alone"), "doorbell");

const LEN: usize = 1024;

/// Set in the process that loads the GPU.
const CHILD: &str = "WARPSMITH_BENCH_LOAD";

/// What else the GPU does while a side runs.
#[derive(Clone, Copy)]
enum Load {
    Idle,
    /// It fills the GPU, and the frames have the highest priority.
    Everywhere(Work),
    /// It fills all but the eight multiprocessors that the frames have.
    Elsewhere(Work),
}

/// Runs and checks this many frames, and returns their times.
type Ours = fn(Stream, usize) -> Result<Vec<Duration>>;

pub fn cases() -> Vec<Case> {
    use Load::{Elsewhere, Everywhere, Idle};
    let [spinning, hashing] =
        [Work::Spin, Work::Hash].map(|work| [Elsewhere(work), Everywhere(work)]);
    let case = |name, percent, ours: Ours, loads, (peer, function)| {
        Case::new(name, peer, move |rig| {
            race(rig, percent, (ours, function), loads)
        })
    };
    let cases = [
        case("frame_p50", 50.0, resident, [Idle; 2], COPIED).at_most(0.40),
        case("frame_p99", 99.0, resident, [Idle; 2], COPIED).at_most(0.35),
        case("frame_p50_tuned", 50.0, resident, [Idle; 2], RESIDENT).at_most(1.05),
        case("frame_doorbell", 50.0, resident, [Idle; 2], DOORBELL).at_most(1.5),
        case("frame_loaded_p99", 99.0, resident, spinning, URGENT).at_most(0.20),
        case(
            "frame_loaded_p99_tuned",
            99.0,
            resident,
            [spinning[0]; 2],
            RESIDENT,
        )
        .at_most(1.10),
        case("frame_hashing_p99", 99.0, resident, hashing, URGENT),
        case("frame_graph_p50", 50.0, replayed, [Idle; 2], ZERO_COPY),
        case("frame_graph_loaded_p99", 99.0, replayed, spinning, URGENT),
        Case::new("frame_shared_gpu", Peer::None, beside_another_process),
    ];
    cases.map(Case::on_a_quiet_host).into()
}

impl Load {
    fn run<T>(self, device: &Device, frames: impl FnOnce(Stream) -> Result<T>) -> Result<T> {
        let (urgent, background, work) = match self {
            Self::Idle => return frames(device.stream_with(Priority::Highest)?),
            Self::Everywhere(work) => (
                device.stream_with(Priority::Highest)?,
                device.stream()?,
                work,
            ),
            Self::Elsewhere(work) => {
                let (reserved, rest) = device.partition(8)?;
                (
                    reserved.stream_with(Priority::Highest)?,
                    rest.stream()?,
                    work,
                )
            }
        };
        under_load(&background, work, || frames(urgent))
    }
}

/// The sides take turns, and each has the GPU to itself and its load meanwhile.
fn race(
    rig: &Rig<'_>,
    percent: f64,
    (ours, peer): (Ours, &str),
    loads: [Load; 2],
) -> Result<Outcome> {
    let (device, mut outcome) = (rig.stream.device(), Outcome::default());
    if !device.is_gpu() {
        return loads[0]
            .run(device, |stream| ours(stream, 4))
            .map(|_| outcome);
    }
    let mut has_peer = outcome.note(rig.has_peer()) == Some(true);
    let mut rounds = Rounds::new(percent);
    for side in Rounds::turns(ROUNDS) {
        let count = if matches!(loads[side], Load::Everywhere(_)) {
            500
        } else {
            4000
        };
        let mut of_peer = device.pinned::<f32>(count)?;
        let times = match side {
            0 => loads[0].run(device, |stream| ours(stream, count))?,
            _ if !has_peer => continue,
            _ => {
                let ran = loads[1].run(device, |stream| {
                    rig.cuda(peer, (&stream, count, &mut of_peer))
                });
                has_peer = outcome.note(ran).is_some();
                from_micros(&of_peer.read()?)
            }
        };
        rounds.add(side, &times);
        device.synchronize()?;
    }
    Ok(outcome.timed(&rounds.medians(has_peer), &[rig.case.peer.label()]))
}

fn write(number: u64, input: &mut [f32]) {
    (input.iter_mut().zip(number as i32 * 31..))
        .for_each(|(input, value)| *input = (value & 4095) as f32);
}

fn is_right(input: &[f32], gain: f32, output: &[f32]) -> bool {
    let pairs = input.iter().zip(output);
    input.len() == output.len() && pairs.fold(true, |all, (x, y)| all & (x * gain == *y))
}

fn resident(stream: Stream, count: usize) -> Result<Vec<Duration>> {
    let frames = FrameLoop::resident(stream, Layout::new(LEN, LEN), 1.0, gain_frames)?;
    time(frames, count, |frames, gain| {
        frames.set(gain);
        Ok(())
    })
}

fn replayed(stream: Stream, count: usize) -> Result<Vec<Duration>> {
    let frames = FrameLoop::replayed([stream], Layout::new(LEN, LEN), |graph, slot| {
        graph.launch(gain(slot.input, 1.0, slot.output))
    })?;
    time(frames, count, |frames, value| {
        frames.update(|graph, slot, node| graph.set(*node, gain(slot.input, value, slot.output)))
    })
}

/// From setting the gain, with the input in ordinary memory, until the output can be read.
fn time<E: Engine<Input = f32, Output = f32>>(
    mut frames: FrameLoop<E>,
    count: usize,
    set: impl Fn(&mut FrameLoop<E>, f32) -> warpsmith::Result<()>,
) -> Result<Vec<Duration>> {
    let (mut times, mut input) = (vec![Duration::MAX; count], [0.0; LEN]);
    for (number, time) in (1..).zip(&mut times) {
        let gain = (1 + number % 16) as f32;
        write(number, &mut input);
        let start = Instant::now();
        set(&mut frames, gain)?;
        let output = frames.exchange(&input)?;
        *time = start.elapsed();
        ensure!(is_right(&input, gain, &output), "frame {number} is wrong");
    }
    Ok(times)
}

/// Neither a priority nor a partition keeps another process out: the two take turns on the whole GPU.
fn beside_another_process(rig: &Rig<'_>) -> Result<Outcome> {
    let device = rig.stream.device();
    if !device.is_gpu() {
        return Ok(Outcome::default());
    }
    let (reserved, _) = device.partition(8)?;
    let (urgent, layout) = (
        || reserved.stream_with(Priority::Highest),
        Layout::new(LEN, LEN),
    );
    let each_engine = |setting| {
        let resident = paced(FrameLoop::resident(urgent()?, layout, 2.0, gain_frames)?)?;
        let replayed = paced(FrameLoop::replayed([urgent()?], layout, |graph, slot| {
            graph.launch(gain(slot.input, 2.0, slot.output))
        })?)?;
        println!("resident, {setting}: {resident}\nreplayed, {setting}: {replayed}");
        anyhow::Ok([resident, replayed])
    };
    each_engine("alone")?;

    let mut command = Command::new(env::current_exe()?);
    let mut other = command
        .env(CHILD, "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let ready =
        BufReader::new(other.stdout.take().context("it is piped")?).read_line(&mut String::new());
    let reports = each_engine("beside another process");
    ensure!(
        other.wait()?.success() && ready? > 0,
        "the other process failed"
    );
    let reports = reports?;
    ensure!(
        reports.iter().all(|report| report.misses > 0),
        "no frame was late, so the processes cannot have taken turns"
    );
    println!("{}", reports[0].latencies.histogram());
    Ok(Outcome::default())
}

/// Two seconds at 2 kHz, in which the CPU makes each frame that is not there after 250 µs.
fn paced<E: Engine<Input = f32, Output = f32>>(mut frames: FrameLoop<E>) -> Result<Report> {
    let (mut input, mut fallbacks, mut waited) = ([0.0; LEN], 0, 0);
    let mut on_the_cpu = |input: &[f32], output: &mut [f32]| {
        fallbacks += 1;
        (output.iter_mut().zip(input)).for_each(|(output, input)| *output = input * 2.0);
    };
    frames.exchange(&input)?;
    let mut paced = frames.pace(
        Schedule::hz(2000)
            .deadline(Duration::from_micros(250))
            .frames(4000),
    )?;
    while let Some(outcome) = paced.next(write, Late::Fallback(&mut on_the_cpu))? {
        waited += u64::from(matches!(outcome, realtime::Outcome::Late(_)));
        let frame = outcome.frame().context("a frame has no result")?;
        write(frame.number(), &mut input);
        ensure!(
            is_right(&input, 2.0, frame),
            "frame {} is wrong",
            frame.number()
        );
    }
    let report = paced.finish()?;
    ensure!(
        report.misses == fallbacks + waited,
        "{fallbacks} fallbacks, but {report}"
    );
    if fallbacks > 0 {
        println!("The fallback made {fallbacks} frames.");
    }
    Ok(report)
}

/// In the other process, loads the GPU until its standard input ends.
pub fn child() -> Option<Result<()>> {
    env::var_os(CHILD)?;
    let load = || {
        under_load(&Device::auto()?.stream()?, Work::Spin, || {
            println!("ready");
            Ok(io::stdin().read_to_end(&mut Vec::new()).map(drop)?)
        })
    };
    Some(load())
}
