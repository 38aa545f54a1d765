//! The engine whose kernel stays on the device.
//!
//! It behaves as a launch for each frame would. One launch serves frame after frame for as long as
//! nothing else waits for it, and then the next frame launches the kernel again.

#![allow(unsafe_code)]

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytemuck::Pod;
use warpsmith_abi::{ParamKind, frames};

use super::engine::{Lent, Run, zeros};
use super::mailbox::{Mailbox, Progress};
use super::{Engine, FrameError, FrameLoop, Layout, Paced, Port};
use crate::report::Journal;
use crate::track::{Clock, Tenant};
use crate::{Call, Error, Graph, Launch, Result, Stream, backend, stall};

const WATCHDOG: Duration = Duration::from_millis(200);
const LEAST_WATCHDOG: Duration = Duration::from_millis(1);
/// The longest that a launch lasts while the driver waits for every kernel.
const IN_A_STALL: Duration = Duration::from_millis(20);
/// A frame that has been silent for this long has the driver asked whether its kernel still runs.
const SILENCE: Duration = Duration::from_millis(1);

/// The engine of [`FrameLoop::resident`].
pub struct Resident<I, O, P = ()> {
    kernel: Kernel,
    /// For each frame in flight.
    inputs: Vec<Vec<I>>,
    params: P,
    output: Vec<O>,
}

/// All that does not depend on the frames' types.
struct Kernel {
    mailbox: Arc<Mailbox>,
    name: &'static str,
    /// Its one node is the launch.
    graph: Graph,
    stream: Stream,
    /// The end of the last launch.
    end: backend::Event,
    watchdog: Duration,
    /// How long the last launch may last.
    lifetime: Duration,
    launched_at: Instant,
    heard_at: Instant,
    /// No frame has been sent since the last launch.
    is_fresh: bool,
    /// For each frame in flight, the ticket of the launch whose first it is, and all that this follows.
    firsts: Vec<(Option<u64>, Clock)>,
    /// Of the oldest frame's output.
    progress: Progress,
    /// The panic that spoiled what the present launch reads.
    spoiled: Option<Error>,
    /// Why the kernel is gone for good.
    failure: Option<Error>,
}

impl<I: Pod, O: Pod, P: Pod> FrameLoop<Resident<I, O, P>> {
    /// A loop whose kernel stays on the device and polls for frames, so that a frame makes no call of
    /// the driver. `call` passes its [`Port`] for the kernel's `Frames`, and `params` are the first
    /// frames'. A frame's input and output must fit in a block's shared memory together.
    ///
    /// The kernel's other memory is ordered as any launch's is. Work that conflicts with it, and any
    /// call that waits for the whole device, ends the kernel after the frames so far, and the next frame launches it again.
    /// After a panic in the kernel, every frame fails.
    pub fn resident<'a>(
        stream: Stream,
        layout: Layout,
        params: P,
        call: impl FnOnce(Port<I, O, P>) -> Call<'a>,
    ) -> Result<Self> {
        layout.check()?;
        let device = stream.device().clone();
        let sizes = [size_of::<I>(), size_of::<O>(), size_of::<P>()];
        let kernel = Kernel::new(stream, layout, sizes, call(Port::NEW).into())?;
        let inputs = (0..layout.in_flight).map(|_| zeros(layout.input_len));
        let engine = Resident {
            kernel,
            inputs: inputs.collect::<Result<_>>()?,
            params,
            output: zeros(layout.output_len)?,
        };
        Ok(Self::new(&device, layout, engine))
    }

    /// Sets the parameters of the frames that are submitted from now on.
    pub fn set(&mut self, params: P) {
        self.engine.params = params;
    }

    /// Sets how long one launch of the kernel may last, which is at first 200 ms.
    ///
    /// If the host goes quiet, the kernel ends within that time. While frames keep coming, the host
    /// launches it anew between two of them, after half that time at the soonest. So it also bounds
    /// another library's calls that wait for every kernel on the GPU, as loading a module does.
    pub fn set_watchdog(&mut self, watchdog: Duration) -> Result<()> {
        let least = LEAST_WATCHDOG;
        if watchdog < least {
            return Err(FrameError::Watchdog { watchdog, least }.into());
        }
        self.engine.kernel.watchdog = watchdog;
        self.engine.kernel.launch()
    }

    /// How often the kernel has been launched.
    pub fn launches(&self) -> u64 {
        self.engine.kernel.mailbox.launches()
    }

    /// Whether the kernel is on the device, or on its way there.
    pub fn is_running(&self) -> Result<bool> {
        self.engine.kernel.end.is_done().map(|is_done| !is_done)
    }
}

impl<I: Pod, O: Pod, P: Pod> Paced<'_, Resident<I, O, P>> {
    /// As [`FrameLoop::set`].
    pub fn set(&mut self, params: P) {
        self.frames.set(params);
    }
}

impl Kernel {
    fn new(
        stream: Stream,
        layout: Layout,
        [input, output, params]: [usize; 3],
        mut launch: Launch<'_>,
    ) -> Result<Self> {
        let (device, name) = (stream.device(), launch.kernel().name());
        let frames = launch.arguments().find(|argument| {
            let param = argument.param;
            (param.kind, param.size, param.request) == (ParamKind::Frames, output, [input, params])
        });
        let frames = frames.ok_or(FrameError::NotResident { kernel: name })?;
        let parts = [
            (input, layout.input_len),
            (output, layout.output_len),
            (params, 1),
        ];
        let bytes = parts
            .iter()
            .map(|&(size, len)| size as u128 * len as u128)
            .sum();
        let most = device.backend().shared_bytes();
        if bytes > most.into() {
            return Err(FrameError::TooLarge { bytes, most }.into());
        }
        let shape = frames::Mailbox {
            input: input * layout.input_len,
            params,
            output: output * layout.output_len,
            slots: Mailbox::slots(layout.in_flight),
        };
        let mailbox = Arc::new(Mailbox::new(device, shape)?);
        // SAFETY: the sizes agree, and the types are valid for any bits. Only this loop has the graph,
        // and the mailbox lasts until the device is idle.
        unsafe { launch.connect(frames, mailbox.params()) };

        let mut recording = stream.recording();
        recording.launch(launch)?;
        let mut graph = recording.instantiate()?;
        stream.reserve_replays(&mut graph, Journal::BACKLOG)?;
        let tenant: Arc<dyn Tenant> = mailbox.clone();
        // The loop owns the stream, so it has had no other.
        _ = stream.track.tenant.set(Arc::downgrade(&tenant));
        if device.is_gpu() {
            stall::admit(Arc::downgrade(&tenant));
        }
        let mut kernel = Self {
            mailbox,
            name,
            graph,
            end: device.backend().event_for(&stream.track.stream)?,
            stream,
            watchdog: WATCHDOG,
            lifetime: WATCHDOG,
            launched_at: Instant::now(),
            heard_at: Instant::now(),
            is_fresh: false,
            firsts: vec![Default::default(); layout.in_flight],
            progress: Progress::default(),
            spoiled: None,
            failure: None,
        };

        kernel.launch().map(|()| kernel)
    }

    fn check(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    #[cold]
    fn launch(&mut self) -> Result<()> {
        self.check()?;
        self.launched_at = Instant::now();
        self.mailbox.hand_over(|| {
            self.lifetime = self.watchdog.min(match self.stream.device().is_gpu() {
                // Any longer, and the launch would reach the emulator's limit on steps.
                false => WATCHDOG,
                true if stall::is_under_way() => IN_A_STALL,
                true => Duration::MAX,
            });
            self.mailbox.set_lifetime(self.lifetime);
            self.stream.replay(&mut self.graph)
        })?;
        self.is_fresh = true;
        // With a stale event, a slow frame would pass for a kernel that has ended.
        self.failure = self.stream.track.stream.record_into(&self.end).err();
        self.check()
    }

    /// Launches the kernel anew if it has used this many quarters of its time.
    fn renew(&mut self, now: Instant, quarters: u32) {
        if now.duration_since(self.launched_at) >= self.lifetime / 4 * quarters {
            // That leaves the kernel recalled, so the next frame tries again, and reports it.
            _ = self.launch();
        }
    }

    fn send(&mut self, slot: usize, input: &[u8], params: &[u8]) -> Result<()> {
        self.check()?;
        while !self.mailbox.send(input, params) {
            self.launch()?;
        }
        let ((first, followed), track) = (&mut self.firsts[slot], &self.stream.track);
        *first = std::mem::take(&mut self.is_fresh).then(|| track.submitted());
        if let Some(ticket) = *first {
            followed.clone_from(&self.stream.state()?.clock);
            followed.advance(track, ticket - 1);
        }
        // Read after the seal, so that a kernel which is still in time is sure to see the frame.
        self.heard_at = Instant::now();
        self.renew(self.heard_at, 3);
        Ok(())
    }

    fn receive(&mut self, frame: u64, output: &mut [u8], now: Instant) -> Result<bool> {
        if self.mailbox.receive(frame, output, &mut self.progress) {
            return Ok(true);
        }
        self.check()?;
        if now.duration_since(self.heard_at) < SILENCE {
            return Ok(false);
        }
        self.heard_at = now;
        let has_ended = self.end.is_done();
        if !has_ended.inspect_err(|fault| self.failure = Some(fault.clone()))? {
            return Ok(false);
        }
        if self.mailbox.receive(frame, output, &mut self.progress) {
            Ok(true)
        } else if self.mailbox.is_in_order() {
            // The watchdog came just before the frame.
            self.launch().map(|()| false)
        } else {
            let ended = FrameError::Ended { kernel: self.name };
            self.failure = Some(self.stream.synchronize().err().unwrap_or(ended.into()));
            self.check().map(|()| false)
        }
    }

    fn judge(&mut self, slot: usize) -> Result<()> {
        self.progress = Progress::default();
        if let (Some(launch), followed) = &self.firsts[slot] {
            // The launch has begun, so all that it follows has ended and can be judged.
            followed.mark_finished();
            let (journal, own) = (self.stream.device().journal(), &self.stream.track);
            self.spoiled = journal.check_launch(own, *launch).err();
            journal.report(|track, ticket| Arc::ptr_eq(track, own) && ticket < *launch)?;
        }
        self.spoiled.clone().map_or(Ok(()), Err)
    }
}

impl<I, O, P> Resident<I, O, P> {
    fn slot(&self, frame: u64) -> usize {
        (frame % self.inputs.len() as u64) as usize
    }
}

impl<I: Pod, O: Pod, P: Pod> Engine for Resident<I, O, P> {
    type Input = I;
    type Output = O;
}

impl<I: Pod, O: Pod, P: Pod> Run<I, O> for Resident<I, O, P> {
    /// The kernel takes a word as soon as it changes, so only final values go to the mailbox.
    fn fill<T>(&mut self, frame: u64, write: impl FnOnce(&mut [I]) -> T) -> Result<T> {
        let slot = self.slot(frame);
        Ok(write(&mut self.inputs[slot]))
    }

    fn submit(&mut self, frame: u64) -> Result<()> {
        let slot = self.slot(frame);
        let input = bytemuck::cast_slice(&self.inputs[slot]);
        (self.kernel).send(slot, input, bytemuck::bytes_of(&self.params))
    }

    fn submit_copy(&mut self, frame: u64, input: &[I]) -> Result<()> {
        let slot = self.slot(frame);
        (self.kernel).send(
            slot,
            bytemuck::cast_slice(input),
            bytemuck::bytes_of(&self.params),
        )?;
        // The frame is on its way, so keeping its input costs it nothing.
        self.inputs[slot].copy_from_slice(input);
        Ok(())
    }

    fn is_done(&mut self, frame: u64, now: Instant) -> Result<bool> {
        (self.kernel).receive(frame, bytemuck::cast_slice_mut(&mut self.output), now)
    }

    fn judge(&mut self, frame: u64) -> Result<()> {
        self.kernel.judge(self.slot(frame))
    }

    fn input(&self, frame: u64) -> Result<Lent<'_, I>> {
        Ok(Lent::Host(&self.inputs[self.slot(frame)]))
    }

    fn output(&self, _: u64) -> Result<Lent<'_, O>> {
        Ok(Lent::Host(&self.output))
    }

    fn rest(&mut self, now: Instant) {
        self.kernel.renew(now, 2);
    }
}
