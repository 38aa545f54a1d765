//! Timelines and NVTX ranges. Gates and dependencies fix the order of intervals, and speed does not.

use std::ffi::{CStr, c_char};
use std::panic::{catch_unwind, resume_unwind};
use std::process::Command;
use std::time::Duration;
use std::{env, fmt, fs, thread};

use anyhow::{Context, Result, anyhow};
use miniserde::{Deserialize, json};
use warpsmith::{Device, Error, Interval, Trace, nvtx_range};
use warpsmith_fixtures::steps::add;
use warpsmith_fixtures_panics::panics::look_up;
use warpsmith_tests::{assert_mentions, in_child};

use crate::support::{Gate, fails, holding, on_each_schedule, slow_copy, streams, value_of};
use crate::{Needs, cases};

cases! {
    work_within_another_streams_interval_is_all_overlap: Needs::Isolation,
    a_later_interval_may_run_first: Needs::Isolation,
    waiting_for_another_stream_is_not_overlap: Needs::Quiet,
    threads_share_a_timeline,
    a_row_between_signals_takes_no_streams_number,
    a_failure_loses_no_other_interval: Needs::Quiet,
    a_chrome_trace_keeps_names_and_times,
    a_tool_is_told_of_nested_ranges: Needs::Emulator,
    without_a_tool_a_range_only_runs_its_work: Needs::Emulator,
    a_tool_that_cannot_start_stops_nothing: Needs::Emulator,
}

const TOOL: &str = "NVTX_INJECTION64_PATH";

/// The only interval of each of two streams.
fn pair(trace: &Trace) -> [&Interval; 2] {
    match trace.streams() {
        [a, b] if let ([a], [b]) = (a.intervals(), b.intervals()) => [a, b],
        _ => panic!("{trace:?}"),
    }
}

fn work_within_another_streams_interval_is_all_overlap(device: &Device) -> Result<()> {
    let ([a, b, _], timeline) = (streams(device)?, device.timeline());
    let (from, mut to) = (holding(&b, 1)?, holding(&b, 0)?);
    b.launch(slow_copy(device, &from, &mut to))?;
    b.synchronize()?;

    let gate = timeline.interval(&a, "held", || {
        a.synchronize()?;
        Gate::shut(&a)
    })?;
    timeline.interval(&b, "free", || b.launch(slow_copy(device, &from, &mut to)))?;
    b.synchronize()?;
    drop(gate);

    let trace = timeline.trace()?;
    let [held, free] = pair(&trace);
    assert!(held.start.is_zero() && free.start < free.end && free.end <= held.end);
    assert_eq!(trace.overlap(), free.end - free.start);
    assert_eq!(trace.streams()[1].busy(), trace.overlap());
    assert_eq!([trace.streams()[0].busy(), trace.span()], [held.end; 2]);
    Ok(())
}

fn a_later_interval_may_run_first(device: &Device) -> Result<()> {
    let ([a, b, _], timeline) = (streams(device)?, device.timeline());
    let (from, mut to) = (holding(&b, 1)?, holding(&b, 0)?);
    b.launch(slow_copy(device, &from, &mut to))?;
    b.synchronize()?;

    let gate = Gate::shut(&a)?;
    timeline.interval(&a, "late", || anyhow::Ok(()))?;
    timeline.interval(&b, "early", || b.launch(slow_copy(device, &from, &mut to)))?;
    b.synchronize()?;
    drop(gate);

    let trace = timeline.trace()?;
    let [late, early] = pair(&trace);
    assert!(early.start.is_zero() && early.start < early.end && early.end <= late.start);
    Ok(())
}

/// Another test's wait for the device would make the streams' wait needless, and nothing else orders the events.
fn waiting_for_another_stream_is_not_overlap(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [a, b, _]| {
        let (from, mut data) = (holding(&a, 1)?, holding(&a, 0)?);
        let timeline = device.timeline();
        timeline.interval(&a, "write", || {
            a.launch(slow_copy(device, &from, &mut data))
        })?;
        timeline.interval(&b, "add", || b.launch(add(&mut data, 1)))?;
        let trace = timeline.trace()?;
        let [write, add] = pair(&trace);
        assert!(
            write.start < write.end && write.end <= add.start,
            "{trace:?}"
        );
        assert_eq!(trace.overlap(), Duration::ZERO);
        assert_eq!(value_of(&b, &data)?, 2);
        Ok(())
    })
}

fn a_row_between_signals_takes_no_streams_number(device: &Device) -> Result<()> {
    let (timeline, stream) = (device.timeline(), device.stream()?);
    let (start, end) = (device.timed_signal("start")?, device.timed_signal("end")?);
    stream.signal(&start)?;
    stream.signal(&end)?;
    timeline.between("signals", "nothing", &start, &end)?;
    timeline.interval(&stream, "nothing", || anyhow::Ok(()))?;
    let trace = timeline.trace()?;
    let names = Vec::from_iter(trace.streams().iter().map(|row| row.name()));
    assert_eq!(names, ["signals", "stream 0"]);
    Ok(())
}

fn threads_share_a_timeline(device: &Device) -> Result<()> {
    let timeline = device.timeline();
    let work = || -> Result<()> {
        let stream = device.stream()?;
        let mut data = holding(&stream, 0)?;
        (0..20).try_for_each(|step| {
            Ok(timeline.interval(&stream, step, || stream.launch(add(&mut data, 1)))?)
        })
    };
    thread::scope(|scope| {
        let mut threads = [(); 3].map(|()| scope.spawn(work)).into_iter();
        threads.try_for_each(|thread| thread.join().unwrap())
    })?;

    let trace = timeline.trace()?;
    let names = trace.streams().iter().map(|stream| stream.name());
    assert_eq!(Vec::from_iter(names), ["stream 0", "stream 1", "stream 2"]);
    for stream in trace.streams() {
        let steps = stream.intervals().iter().map(|step| step.name.clone());
        assert!(steps.eq((0..20).map(|step| step.to_string())), "{stream:?}");
        assert!(stream.intervals().is_sorted_by(|a, b| a.end <= b.start));
    }
    Ok(())
}

fn a_failure_loses_no_other_interval(device: &Device) -> Result<()> {
    let (stream, timeline) = (device.stream()?, device.timeline());
    let empty = timeline.trace()?;
    assert_eq!(empty.to_string(), "span 0.0ns, overlap 0.0ns");

    let foreign = Device::emulator()?.stream()?;
    fails!(
        timeline.label(&foreign, "foreign"),
        Error::WrongDevice { .. }
    );
    let outcome = timeline.interval::<(), Error>(&foreign, "foreign", || unreachable!());
    fails!(outcome, Error::WrongDevice { .. });
    let outcome = timeline.interval::<(), _>(&stream, "refused", || Err(anyhow!("no")));
    assert_eq!(outcome.unwrap_err().to_string(), "no");
    assert_eq!(timeline.trace()?, empty);

    let (indices, mut out) = (holding(&stream, 1 << 20)?, holding(&stream, 0)?);
    timeline.interval(&stream, "panics", || {
        stream.launch(look_up(&indices, &indices, &mut out))
    })?;
    assert_mentions(timeline.trace().unwrap_err(), &["look_up"]);
    assert_eq!(timeline.trace()?.streams()[0].intervals()[0].name, "panics");
    Ok(())
}

#[derive(Deserialize)]
struct File {
    #[serde(rename = "traceEvents")]
    events: Vec<TraceEvent>,
}

#[derive(Deserialize)]
struct TraceEvent {
    ph: String,
    pid: u32,
    tid: u32,
    name: String,
    ts: Option<f64>,
    dur: Option<f64>,
    args: Arguments,
}

#[derive(Deserialize)]
struct Arguments {
    name: Option<String>,
}

fn a_chrome_trace_keeps_names_and_times(device: &Device) -> Result<()> {
    const AWKWARD: &str = "\"}],\\ \n\0\u{1b}[2J </script> µ";
    let ([a, b, _], timeline) = (streams(device)?, device.timeline());
    let mut data = holding(&a, 0)?;
    timeline.label(&b, AWKWARD)?;
    timeline.interval(&a, "outer", || {
        timeline.interval(&a, AWKWARD, || a.launch(add(&mut data, 1)))?;
        a.launch(add(&mut data, 1))
    })?;
    timeline.interval(&b, "", || b.launch(add(&mut data, 1)))?;
    let trace = timeline.trace()?;

    let File { events } = json::from_str(&trace.to_chrome_trace())?;
    let mut found = Vec::new();
    for event in events.iter().filter(|event| event.ph != "M") {
        assert_eq!(event.ph, "X");
        let mut names = events.iter().filter(|other| other.name == "thread_name");
        let thread = names.find(|other| (other.pid, other.tid) == (event.pid, event.tid));
        let thread = thread
            .and_then(|thread| thread.args.name.as_deref())
            .context("a thread's name")?;
        let nanos = [event.ts, event.dur].map(|us| (us.unwrap() * 1e3).round() as u128);
        found.push(((thread, &*event.name), nanos));
    }
    let intervals = trace.streams().iter().flat_map(|stream| stream.intervals());
    let times = intervals.map(|it| [it.start, it.end - it.start].map(|time| time.as_nanos()));
    let names = [(AWKWARD, ""), ("stream 1", "outer"), ("stream 1", AWKWARD)];
    assert_eq!(found, Vec::from_iter(names.into_iter().zip(times)));

    let chart = trace.to_string();
    assert_eq!(Vec::from_iter(chart.matches(char::is_control)), ["\n"; 2]);
    Ok(())
}

fn a_tool_is_told_of_nested_ranges(device: &Device) -> Result<()> {
    let dir = tempfile::tempdir()?;
    let build = |child: &mut Command| {
        let (source, library) = (dir.path().join("tool.c"), dir.path().join("tool.so"));
        fs::write(&source, include_str!("nvtx_tool.c")).unwrap();
        let mut cc = Command::new("cc");
        let status = cc
            .args(["-shared", "-fPIC", "-o"])
            .args([&library, &source])
            .status();
        assert!(status.expect("this test needs `cc`").success());
        child.env(TOOL, library);
    };
    in_child(
        "emulator::timeline::a_tool_is_told_of_nested_ranges",
        build,
        || {
            let (stream, timeline) = (device.stream()?, device.timeline());
            nvtx_range(format_args!("frame {}", 7), || {
                timeline.interval(&stream, "%s\0µ", || stream.synchronize())?;
                assert!(
                    catch_unwind(|| nvtx_range("unwinds", || resume_unwind(Box::new(())))).is_err()
                );
                anyhow::Ok(())
            })?;
            // SAFETY: this is the tool, whose `ranges` is a string that nothing is writing.
            let ranges = unsafe {
                let tool = libloading::Library::new(env::var(TOOL)?)?;
                CStr::from_ptr(*tool.get::<*const c_char>(b"ranges")?).to_owned()
            };
            assert_eq!(ranges.to_str()?, "(frame 7(%s\\0µ)(unwinds))");
            Ok(())
        },
    )
}

fn only_runs_its_work() -> Result<()> {
    let name = fmt::from_fn(|_| panic!("the name was formatted"));
    assert_eq!(nvtx_range(name, || 7), 7);
    Ok(())
}

fn without_a_tool_a_range_only_runs_its_work(_: &Device) -> Result<()> {
    let name = "emulator::timeline::without_a_tool_a_range_only_runs_its_work";
    in_child(name, |child| _ = child.env_remove(TOOL), only_runs_its_work)
}

fn a_tool_that_cannot_start_stops_nothing(_: &Device) -> Result<()> {
    let name = "emulator::timeline::a_tool_that_cannot_start_stops_nothing";
    let dir = tempfile::tempdir()?;
    let (missing, log) = (dir.path().join("missing.so"), dir.path().join("log"));
    let errors = fs::File::create(&log)?;
    let mut is_parent = false;
    let prepare = |child: &mut Command| {
        child.env(TOOL, missing).stderr(errors);
        is_parent = true;
    };
    in_child(name, prepare, only_runs_its_work)?;
    if is_parent {
        assert_mentions(fs::read_to_string(log)?, &[TOOL, "missing.so"]);
    }
    Ok(())
}
