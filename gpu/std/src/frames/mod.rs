//! A kernel that stays on the device, and serves one frame after another.

#![allow(unsafe_code)]

#[cfg(target_os = "cuda")]
mod instructions;
#[cfg(target_os = "cuda")]
mod kept;
#[cfg(target_os = "cuda")]
mod serve;

use core::marker::PhantomData;

use bytemuck::Pod;
use warpsmith_abi::WIDE_ACCESS;
use warpsmith_abi::frames::Mailbox;

use crate::{Grid, Out};

/// The frames of a resident kernel, each with an input of `I`, an output of `O` and parameters `P`.
///
/// ```
/// # use warpsmith_std::prelude::*;
/// fn calibrate(raw: &[u16], dark: In<f32>, gain: f32, out: Out<f32>) {
///     let signal = dark.enumerate().map(|(i, dark)| f32::from(raw[i]) - dark);
///     signal.map(|signal| signal * gain).store(out);
/// }
///
/// #[kernel]
/// pub fn sensor(frames: Frames<u16, f32, f32>, dark: In<f32>) {
///     frames.serve(|raw, gain, out| calibrate(raw, dark, gain, out));
/// }
/// ```
///
/// The kernel is one block, and `FrameLoop::resident` launches it. Beside its frames it may take
/// values, `&[T]`, `Matrix`, `Global`, `Shared`, and an `In` that is as long as a frame's output.
#[doc(alias = "persistent kernel")]
#[derive(Debug)]
#[cfg_attr(not(target_os = "cuda"), allow(dead_code))]
pub struct Frames<'launch, I, O, P = ()> {
    address: u64,
    mailbox: Mailbox,
    share: Grid,
    types: PhantomData<&'launch mut (I, O, P)>,
}

impl<I: Pod, O: Pod, P: Pod> Frames<'_, I, O, P> {
    /// # Safety
    ///
    /// The mailbox must be for these types, lie at this address and have room in shared memory. The
    /// grid must be one block, and a frame's output must have narrowed `share`. Every thread must make this
    /// call, before the kernel's body.
    #[inline(always)]
    pub(crate) unsafe fn new(address: u64, mailbox: Mailbox, share: Grid) -> Self {
        const {
            assert!(
                size_of::<I>() != 0,
                "the elements of a frame cannot be zero-sized"
            );
            assert!(
                align_of::<(I, O, P)>() <= WIDE_ACCESS,
                "the elements and parameters of a frame cannot be aligned to more than 16 bytes"
            );
        }
        #[cfg(target_os = "cuda")]
        // SAFETY: as the caller promises.
        unsafe {
            kept::restore(address, mailbox);
        }
        Self {
            address,
            mailbox,
            share,
            types: PhantomData,
        }
    }

    /// Calls `body` with each frame's whole input, its parameters, and this thread's share of its
    /// output, which starts as zeros. Every thread must make this call.
    ///
    /// A thread that returns from `body` has not ended: it waits for the others. So it must not return
    /// ahead of a barrier or a shuffle that they still come to. On a GPU that hangs, and the emulator
    /// reports it.
    ///
    /// Between any two frames this may return, and the kernel be launched anew. So state that outlasts
    /// a frame belongs in a `Global` or in shared memory that only `body` uses. The code around the call may
    /// prepare values and tables for `body` to read. The build fails if it writes a buffer or a static, prints, reads the
    /// clock, or uses memory or a variable that `body` changes.
    #[inline(always)]
    #[cfg_attr(not(target_os = "cuda"), allow(unused_variables))]
    pub fn serve(self, body: impl Fn(&[I], P, Out<'_, O>)) {
        cfg_select! {
            // SAFETY: as `new` was promised, and a thread gets here once. The bytes are aligned and
            // of these types, nothing writes the input meanwhile, and `body` can keep neither.
            target_os = "cuda" => unsafe {
                let layout = serve::Layout {
                    is_aligned: self.share.form.is_aligned(),
                    owns_vector: self.share.only_run().is_some_and(|len| len * size_of::<O>() == WIDE_ACCESS),
                };
                serve::run(self.address, self.mailbox, layout, #[inline(always)] |request, reply| {
                    let input = core::slice::from_raw_parts(request.cast(), self.mailbox.input / size_of::<I>());
                    let params = request.add(self.mailbox.params_at()).cast::<P>().read();
                    body(input, params, Out::new(crate::tensor::Memory::new(reply.cast(), None), self.share));
                })
            },
            _ => unreachable!("only a launch has frames"),
        }
    }
}
