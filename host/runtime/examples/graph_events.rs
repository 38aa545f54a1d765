//! Events between graphs, which are called signals: what they can order, and what they cannot.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use warpsmith::{Buffer, Device, Error, GraphError, Stream};
use warpsmith_example_kernels::{churn, scramble};

/// One warp, so that two kernels have room to run at once.
const LEN: usize = 32;
const STEPS: usize = 8;

fn main() -> Result<()> {
    let device = Device::auto()?;
    println!("Device: {device}");
    let rounds = if device.is_gpu() { 50_000 } else { 100 };
    let (left, right) = (&device.stream()?, &device.stream()?);

    one_way(left, right, rounds)?;
    let alone = odd_and_even([left, left], rounds)?;
    let overlapped = odd_and_even([left, right], rounds)?;
    println!("\n{STEPS} odd and even steps: {alone:.1?} in one stream, {overlapped:.1?} in two.");
    handshake(left, rounds)
}

/// The consumer starts from the middle of the producer.
fn one_way(left: &Stream, right: &Stream, rounds: u32) -> Result<()> {
    let device = left.device();
    let [input, mut half, mut rest, mut output] = buffers(left)?;
    let ready = device.signal("ready")?;
    let (mut producer, _) = device.record(|g| {
        g.launch(churn(&input, &mut half, rounds))?;
        g.signal(&ready)?;
        g.launch(churn(&half, &mut rest, rounds))
    })?;
    let (mut consumer, _) = device.record(|g| {
        g.wait(&ready)?;
        g.launch(churn(&half, &mut output, rounds))
    })?;

    match right.replay(&mut consumer) {
        Err(Error::Graph(error @ GraphError::WaitBeforeSignal { .. })) => {
            println!("\nThe consumer cannot go first: {error}.");
        }
        other => bail!("the consumer went first, and got {other:?}"),
    }
    left.replay(&mut producer)?;
    right.replay(&mut consumer)?;
    let expected = |x| x ^ scramble(x ^ scramble(x, rounds), rounds);
    check(left, &rest, expected)?;
    check(right, &output, expected)?;
    println!("After the producer, it gets the right result.");
    Ok(())
}

/// A step advances the state, and then digests it while the next step is already under way.
fn odd_and_even(streams: [&Stream; 2], rounds: u32) -> Result<Duration> {
    let device = streams[0].device();
    let [mut even, mut odd, mut even_digest, mut odd_digest] = buffers(streams[0])?;
    let advanced = [device.signal("even")?, device.signal("odd")?];
    let record =
        |parity: usize, old: &Buffer<u32>, new: &mut Buffer<u32>, digest: &mut Buffer<u32>| {
            let (mut graph, _) = device.record(|g| {
                g.wait(&advanced[1 - parity])?;
                g.launch(churn(old, new, rounds))?;
                g.signal(&advanced[parity])?;
                g.launch(churn(new, digest, rounds))
            })?;
            graph.upload(streams[parity]).map(|()| graph)
        };
    let mut graphs = [
        record(0, &odd, &mut even, &mut even_digest)?,
        record(1, &even, &mut odd, &mut odd_digest)?,
    ];

    let start = Instant::now();
    // The first step has no step before it.
    streams[1].signal(&advanced[1])?;
    for step in 0..STEPS {
        streams[step % 2].replay(&mut graphs[step % 2])?;
    }
    device.synchronize()?;
    let time = start.elapsed();

    let digests = |x| {
        let (mut states, mut digests) = ([x; 2], [x; 2]);
        for parity in (0..STEPS).map(|step| step % 2) {
            states[parity] ^= scramble(states[1 - parity], rounds);
            digests[parity] ^= scramble(states[parity], rounds);
        }
        digests
    };
    check(streams[0], &even_digest, |x| digests(x)[0])?;
    check(streams[1], &odd_digest, |x| digests(x)[1])?;
    Ok(time)
}

/// One graph asks and waits for the answer, which the other gives once it has been asked.
fn handshake(stream: &Stream, rounds: u32) -> Result<()> {
    let device = stream.device();
    let [input, mut question, mut answer, mut output] = buffers(stream)?;
    let (asked, answered) = (device.signal("asked")?, device.signal("answered")?);
    let (mut asker, _) = device.record(|g| {
        g.launch(churn(&input, &mut question, rounds))?;
        g.signal(&asked)?;
        g.wait(&answered)?;
        g.launch(churn(&answer, &mut output, rounds))
    })?;
    let (mut answerer, _) = device.record(|g| {
        g.wait(&asked)?;
        g.launch(churn(&question, &mut answer, rounds))?;
        g.signal(&answered)
    })?;
    for (name, graph) in [("asker", &mut asker), ("answerer", &mut answerer)] {
        match stream.replay(graph) {
            Err(Error::Graph(error @ GraphError::Handshake { .. })) => {
                println!("\nThe {name} cannot go first: {error}.");
            }
            other => bail!("the {name} went first, and got {other:?}"),
        }
    }

    let mut answerer = device.recording();
    answerer.launch(churn(&question, &mut answer, rounds))?;
    let (mut asker, _) = device.record(|g| {
        g.launch(churn(&input, &mut question, rounds))?;
        g.child(answerer)?;
        g.launch(churn(&answer, &mut output, rounds))
    })?;
    stream.replay(&mut asker)?;
    let thrice = |x| (0..3).fold(x, |from, _| x ^ scramble(from, rounds));
    check(stream, &output, thrice)?;
    println!("With the answerer as a child graph, the result is right.");
    Ok(())
}

/// Each element starts as its index.
fn buffers(stream: &Stream) -> Result<[Buffer<u32>; 4]> {
    let buffer = || stream.upload(&Vec::from_iter(0..LEN as u32));
    Ok([buffer()?, buffer()?, buffer()?, buffer()?])
}

fn check(stream: &Stream, buffer: &Buffer<u32>, expected: impl Fn(u32) -> u32) -> Result<()> {
    for (i, found) in (0..).zip(stream.download(buffer)?) {
        let expected = expected(i);
        ensure!(found == expected, "element {i} is {found}, not {expected}");
    }
    Ok(())
}
