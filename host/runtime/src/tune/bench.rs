//! Runs a call's candidates on copies of its outputs, in a stream of their own.
//!
//! So the user's memory is only read, and a candidate's panic neither spoils it nor comes out of the user's stream.

#![allow(unsafe_code)]

use std::sync::mpsc;
use std::time::Duration;

use warpsmith_abi::{Access, BufferArg, Layout, Param};

use super::Options;
use super::compare::compare;
use crate::launch::name_of;
use crate::launch::tuned::Candidate;
use crate::memory::{ALIGN, Operand};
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

/// What stands in for an output.
struct Output {
    param: &'static Param,
    /// The bytes ahead of it in `work`, by which it is as far out of alignment.
    lead: usize,
    /// It has the output's gaps, which nothing else here has.
    work: Buffer<u8>,
    /// If it has any: its layout, and where its elements are gathered to be read.
    strided: Option<(Layout, Buffer<u8>)>,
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
            let (result, lead) = output.gather(stream)?;
            output.due = stream.download(&result.view(lead..)?)?;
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
            let (result, lead) = output.gather(self.stream)?;
            for (number, due) in output.due.chunks(elements * param.size).enumerate() {
                let at = lead + number * elements * param.size;
                found.resize(due.len(), 0);
                (self.stream).read(&mut found, &result.view(at..at + due.len())?)?;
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

    fn restore(&self) -> Result<()> {
        (self.outputs.iter().flatten()).try_for_each(|output| match &output.start {
            Some(start) => {
                let sides = [
                    output.operand(Effect::Overwrites),
                    whole(start, Effect::Reads),
                ];
                copy(self.stream, sides, output.param.size)
            }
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
        let bytes = (from.layout).map_or(buffer.bytes, |it| it.len().saturating_mul(param.size));
        let (lead, mut start) = (buffer.address as usize % ALIGN, None);
        if matches!(buffer.access, Access::ReadWrite | Access::Atomic) {
            // The gaps may be another stream's, so they are not read.
            let to = whole(start.insert(stream.zeros(bytes)?), Effect::Overwrites);
            copy(stream, [to, from], param.size)?;
        }
        let strided = (from.layout).map(|&layout| stream.zeros(bytes).map(|room| (layout, room)));
        Ok(Self {
            param,
            lead,
            work: stream.zeros(lead + buffer.bytes)?,
            strided: strided.transpose()?,
            start,
            due: Vec::new(),
        })
    }

    /// Its elements in `work`.
    fn operand(&self, effect: Effect) -> Operand<'_> {
        let all = whole(&self.work, effect);
        Operand {
            address: all.address + self.lead as u64,
            bytes: all.bytes - self.lead,
            layout: self.strided.as_ref().map(|(layout, _)| layout),
            ..all
        }
    }

    /// A buffer that ends with the last result in row-major order, and the bytes ahead of that.
    fn gather(&self, stream: &Stream) -> Result<(&Buffer<u8>, usize)> {
        let Some((_, room)) = &self.strided else {
            return Ok((&self.work, self.lead));
        };
        let sides = [whole(room, Effect::Overwrites), self.operand(Effect::Reads)];
        copy(stream, sides, self.param.size).map(|()| (room, 0))
    }
}

fn whole(buffer: &Buffer<u8>, effect: Effect) -> Operand<'_> {
    Operand::of::<u8>(buffer.region(), effect)
}

/// Copies an output's elements of `size` bytes, to one of a bench's own buffers. At most one side has a layout.
fn copy(stream: &Stream, [to, from]: [Operand<'_>; 2], size: usize) -> Result<()> {
    let mut strided = None;
    if let Some(layout) = to.layout.or(from.layout) {
        let dense = Layout::dense(layout.shape())?;
        let layouts = [to, from].map(|side| side.layout.map_or(dense, |layout| *layout));
        let kernels = stream.device().strided_kernels()?;
        strided = Some(kernels.copy([to.address, from.address], layouts, size));
    }
    // SAFETY: both sides have all the output's elements, they are in different buffers, and their use is ordered.
    stream.transfer(&[to, from], |stream| unsafe {
        match strided {
            Some(kernel) => kernel.launch(stream),
            None => stream.copy(to.address, from.address, from.bytes),
        }
    })
}
