//! The engine whose kernel stays on the device.
//!
//! It behaves as a launch for each frame would. One launch serves frame after frame for as long as
//! nothing else waits for it, and then the next frame launches the kernel again.

#![allow(unsafe_code)]

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use bytemuck::{Pod, bytes_of, cast_slice, cast_slice_mut};
use warpsmith_abi::{Space, frames};

use super::engine::{Lent, Run, zeros};
use super::mailbox::{CopiedLines, Mailbox};
use super::{Engine, FrameError, FrameLoop, Layout, Paced, Port};
use crate::backend::implicit_sync::PersistentKernel;
use crate::backend::{self, implicit_sync};
use crate::sync::{Clock, PoisonTracker};
use crate::{Call, Error, Graph, Launch, Result, Stream};

const WATCHDOG: Duration = Duration::from_millis(200);
const LEAST_WATCHDOG: Duration = Duration::from_millis(1);
/// The longest that a launch lasts while the driver waits for every kernel.
const IN_AN_IMPLICIT_SYNC: Duration = Duration::from_millis(20);
/// A frame that has been silent for this long has the driver asked whether its kernel still runs.
const SILENCE: Duration = Duration::from_millis(1);

/// The engine of [`FrameLoop::resident`].
#[doc(alias = "persistent kernel")]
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
    /// For each frame in flight, the submission of the launch whose first it is, and all that this follows.
    firsts: Vec<(Option<u64>, Clock)>,
    /// Of the oldest frame's output.
    copied: CopiedLines,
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
    #[doc(alias = "persistent kernel")]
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
            (param.space, param.size, param.request) == (Space::Mailbox, output, [input, params])
        });
        let frames = frames.ok_or(FrameError::NotResident { kernel: name })?;
        let bytes_in = |len: usize, size: usize| len as u128 * size as u128;
        let bytes = bytes_in(layout.input_len, input)
            + bytes_in(layout.output_len, output)
            + params as u128;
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
        graph.reserve(&stream, PoisonTracker::BACKLOG, PoisonTracker::BACKLOG)?;
        let persistent: Weak<dyn PersistentKernel> = Arc::<Mailbox>::downgrade(&mailbox);
        // The loop owns the stream, so it has had no other.
        _ = stream.progress.persistent_kernel.set(persistent.clone());
        if device.is_gpu() {
            implicit_sync::register(persistent);
        }
        let mut kernel = Self {
            mailbox,
            name,
            graph,
            end: device.backend().event_for(&stream.progress.stream)?,
            stream,
            watchdog: WATCHDOG,
            lifetime: WATCHDOG,
            launched_at: Instant::now(),
            heard_at: Instant::now(),
            is_fresh: false,
            firsts: vec![Default::default(); layout.in_flight],
            copied: CopiedLines::default(),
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
                true if implicit_sync::is_under_way() => IN_AN_IMPLICIT_SYNC,
                true => Duration::MAX,
            });
            self.mailbox.set_lifetime(self.lifetime);
            self.stream.replay(&mut self.graph)
        })?;
        self.is_fresh = true;
        // With a stale event, a slow frame would pass for a kernel that has ended.
        self.failure = self.stream.progress.stream.record_into(&self.end).err();
        self.check()
    }

    /// Launches the kernel anew if it has used this many quarters of its time.
    fn renew(&mut self, now: Instant, quarters: u32) {
        if now.duration_since(self.launched_at) >= self.lifetime / 4 * quarters {
            // A failure leaves the kernel asked to exit, so the next frame tries again, and reports it.
            _ = self.launch();
        }
    }

    fn send(&mut self, slot: usize, input: &[u8], params: &[u8]) -> Result<()> {
        self.check()?;
        while !self.mailbox.send(input, params) {
            self.launch()?;
        }
        let ((first, followed), progress) = (&mut self.firsts[slot], &self.stream.progress);
        *first = std::mem::take(&mut self.is_fresh).then(|| progress.submitted());
        if let Some(submission) = *first {
            followed.clone_from(&self.stream.state()?.clock);
            followed.advance(progress, submission - 1);
        }
        // Read after the seal, so that a kernel which is still in time is sure to see the frame.
        self.heard_at = Instant::now();
        self.renew(self.heard_at, 3);
        Ok(())
    }

    fn receive(&mut self, frame: u64, output: &mut [u8], now: Instant) -> Result<bool> {
        if self.mailbox.receive(frame, output, &mut self.copied) {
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
        if self.mailbox.receive(frame, output, &mut self.copied) {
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

    fn check_result(&mut self, slot: usize) -> Result<()> {
        self.copied = CopiedLines::default();
        if let (Some(launch), followed) = &self.firsts[slot] {
            // The launch has begun, so all that it follows has ended and can be resolved.
            followed.mark_finished();
            let (poison, own) = (self.stream.device().poison(), &self.stream.progress);
            self.spoiled = poison.check_launch(own, *launch).err();
            poison.report(own, launch - 1)?;
        }
        self.spoiled.clone().map_or(Ok(()), Err)
    }
}

impl<I: Pod, O: Pod, P: Pod> Engine for Resident<I, O, P> {
    type Input = I;
    type Output = O;
}

impl<I: Pod, O: Pod, P: Pod> Run<I, O> for Resident<I, O, P> {
    /// The kernel takes a word as soon as it changes, so only final values go to the mailbox.
    fn submit<F: From<Error>>(
        &mut self,
        slot: usize,
        write: impl FnOnce(&mut [I]) -> Result<(), F>,
    ) -> Result<(), F> {
        write(&mut self.inputs[slot])?;
        let input = cast_slice(&self.inputs[slot]);
        Ok(self.kernel.send(slot, input, bytes_of(&self.params))?)
    }

    fn submit_copy(&mut self, slot: usize, input: &[I]) -> Result<()> {
        (self.kernel).send(slot, cast_slice(input), bytes_of(&self.params))?;
        // The frame is on its way, so keeping its input costs it nothing.
        self.inputs[slot].copy_from_slice(input);
        Ok(())
    }

    fn is_done(&mut self, frame: u64, _: usize, now: Instant) -> Result<bool> {
        (self.kernel).receive(frame, cast_slice_mut(&mut self.output), now)
    }

    fn check_result(&mut self, slot: usize) -> Result<()> {
        self.kernel.check_result(slot)
    }

    fn input(&self, slot: usize) -> Result<Lent<'_, I>> {
        Ok(Lent::Host(&self.inputs[slot]))
    }

    fn output(&self, _: usize) -> Result<Lent<'_, O>> {
        Ok(Lent::Host(&self.output))
    }

    fn rest(&mut self, now: Instant) {
        self.kernel.renew(now, 2);
    }
}
