//! Runs a call's candidates on copies of its outputs, in a stream of their own.
//!
//! So the user's memory is only read, and a candidate's panic neither spoils it nor comes out of the user's stream.

#![allow(unsafe_code)]

use std::sync::mpsc;
use std::time::Duration;

use warpsmith_abi::{Access, BufferArg, Param};

use super::Options;
use super::compare::compare;
use crate::launch::name_of;
use crate::launch::tuned::Candidate;
use crate::memory::{ALIGN, Operand};
use crate::stream::transfer::written;
use crate::sync::Effect;
use crate::{Buffer, Launch, Readable, Result, Stream};

/// What an output that is only written starts as: a huge number of any type. The user's might hold the right answer already.
const UNWRITTEN: u8 = 0x7b;
/// The bytes of a candidate's output that come to the host at a time.
const CHUNK: usize = 8 << 20;
/// The longest that a lap's work is held back for the host to submit it.
const LONGEST_HOLD: Duration = Duration::from_millis(100);

pub struct Bench<'a, 'call> {
    stream: &'a Stream,
    call: &'a Launch<'call>,
    /// For each of the call's buffers.
    outputs: Vec<Option<Output>>,
}

/// What stands in for an output, with its gaps.
struct Output {
    param: &'static Param,
    /// The bytes ahead of it in each buffer, by which it is as far out of alignment.
    lead: usize,
    work: Buffer<u8>,
    /// What it starts as, if the kernel reads it.
    start: Option<Buffer<u8>>,
    /// The default's result.
    due: Vec<u8>,
}

impl<'a, 'call> Bench<'a, 'call> {
    /// It runs the default, whose result the others are held to.
    pub fn new(stream: &'a Stream, call: &'a Launch<'call>) -> Result<Self> {
        let outputs = call.buffers().iter().map(|buffer| {
            let is_output = buffer.access.writes() && buffer.bytes > 0;
            (is_output.then(|| Output::new(stream, call, buffer))).transpose()
        });
        let outputs = outputs.collect::<Result<_>>()?;
        let mut bench = Self {
            stream,
            call,
            outputs,
        };
        bench.run(Candidate::default())?;
        for output in bench.outputs.iter_mut().flatten() {
            output.due = stream.download(&output.work.view(output.lead..)?)?;
        }
        Ok(bench)
    }

    /// Runs a candidate once, and gives its greatest difference from the default, or what is wrong with its result.
    pub fn check(
        &mut self,
        candidate: Candidate,
        options: &Options,
    ) -> Result<Result<f64, String>> {
        self.run(candidate)?;
        let (mut greatest, mut found) = (0.0_f64, Vec::new());
        for output in self.outputs.iter().flatten() {
            let (param, elements) = (output.param, CHUNK.div_ceil(output.param.size));
            for (number, due) in output.due.chunks(elements * param.size).enumerate() {
                let at = output.lead + number * elements * param.size;
                found.resize(due.len(), 0);
                (self.stream).read(&mut found, &output.work.view(at..at + due.len())?)?;
                match compare(param, number * elements, [&found, due], options) {
                    Ok(off) => greatest = greatest.max(off),
                    wrong => return Ok(wrong),
                }
            }
        }
        Ok(Ok(greatest))
    }

    /// The mean time of so many launches, after as many to warm up.
    pub fn lap(&mut self, candidate: Candidate, launches: u32) -> Result<Duration> {
        let stream = self.stream;
        self.force(candidate)?;
        // Otherwise a short kernel would wait for the host, and that is what would be timed.
        let (release, held) = mpsc::channel::<()>();
        stream.call(move |_| _ = held.recv_timeout(LONGEST_HOLD))?;
        // A kernel that reads its outputs must find the same there each time.
        let (runs, each) = match self.outputs.iter().flatten().any(|it| it.start.is_some()) {
            true => (launches, 1),
            false => (1, launches),
        };
        let mut events = Vec::new();
        for _ in 0..2 * runs {
            self.restore()?;
            let start = stream.record_timed()?;
            (0..each).try_for_each(|_| self.launch())?;
            events.push((start, stream.record_timed()?));
        }
        drop(release);
        stream.synchronize()?;
        let times = (events[runs as usize..].iter()).map(|(start, end)| end.since(start));
        Ok(times.sum::<Result<Duration>>()? / launches)
    }

    fn run(&mut self, candidate: Candidate) -> Result<()> {
        self.force(candidate)?;
        self.restore()?;
        for output in self.outputs.iter_mut().flatten() {
            if output.start.is_none() {
                self.stream.fill(&mut output.work, UNWRITTEN)?;
            }
        }
        self.launch()?;
        self.stream.synchronize()
    }

    fn force(&self, candidate: Candidate) -> Result<()> {
        let (device, kernel) = (self.stream.device(), self.call.kernel());
        (self.stream.state()?.preparer).force(device, kernel, candidate)
    }

    fn restore(&mut self) -> Result<()> {
        let mut outputs = self.outputs.iter_mut().flatten();
        outputs.try_for_each(|Output { work, start, .. }| match start {
            Some(start) => self.stream.copy(work, start),
            None => Ok(()),
        })
    }

    fn launch(&mut self) -> Result<()> {
        let places = self.call.buffers().iter().zip(&self.outputs);
        let places = places.map(|(buffer, output)| match output {
            Some(Output { work, lead, .. }) => (work.region().owner, work.address() + *lead as u64),
            None => (buffer.owner, buffer.address),
        });
        // SAFETY: each copy is as long and as aligned as its output, and this is its only use. The call is a safe
        // kernel's, which is sound with any data.
        self.stream.launch(unsafe { self.call.moved(places) })
    }
}

impl Output {
    fn new(stream: &Stream, call: &Launch<'_>, buffer: &BufferArg<'_>) -> Result<Self> {
        let param = &call.kernel().params()[buffer.param as usize];
        let from = Operand::of_argument(call, buffer, Effect::Reads);
        from.allocation(stream.device(), || name_of(from.argument))?;
        let (lead, mut start) = (buffer.address as usize % ALIGN, None);
        if matches!(buffer.access, Access::ReadWrite | Access::Atomic) {
            let all = written(start.insert(stream.zeros::<u8>(lead + buffer.bytes)?));
            let addresses @ [to, _] = [all.address + lead as u64, from.address];
            // The gaps may be another stream's, so they are not read.
            let strided = (from.layout).map(|&layout| {
                let kernels = stream.device().strided_kernels();
                kernels.map(|kernels| kernels.copy(addresses, [layout; 2], param.size))
            });
            let strided = strided.transpose()?;
            // SAFETY: both sides have these elements, and their use is ordered.
            stream.transfer(&[all, from], |stream| unsafe {
                match strided {
                    Some(kernel) => kernel.launch(stream),
                    None => stream.copy(to, from.address, from.bytes),
                }
            })?;
        }
        Ok(Self {
            param,
            lead,
            work: stream.zeros(lead + buffer.bytes)?,
            start,
            due: Vec::new(),
        })
    }
}
