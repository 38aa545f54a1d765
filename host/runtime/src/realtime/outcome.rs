//! What a late frame does, and what became of each.

use super::Frame;

/// What a frame does if its result is not there by its deadline.
#[non_exhaustive]
pub enum Late<'a, I, O> {
    /// It is waited for. The frames that fall due meanwhile follow it as soon as they can.
    Wait,
    /// It has no result.
    Skip,
    /// This function makes the frame's output from its input, on the host. The output still holds
    /// an earlier frame's.
    ///
    /// If the host has fallen so far behind that a frame is late before it starts, and a slot is free,
    /// the device first gets as long again for it. So a slow fallback hands back to the device.
    #[allow(clippy::type_complexity)]
    Fallback(&'a mut dyn FnMut(&[I], &mut [O])),
}

/// What became of a frame.
#[derive(Debug)]
#[non_exhaustive]
pub enum Outcome<'a, O> {
    /// The device's result was there by the deadline.
    OnTime(Frame<'a, O>),
    /// The device's result was waited for.
    Late(Frame<'a, O>),
    /// The frame with this number was late, and has no result.
    Skipped(u64),
    /// The frame was late, and the fallback made this result.
    Fallback(Frame<'a, O>),
}

impl<'a, O> Outcome<'a, O> {
    /// The result, wherever it came from.
    pub fn frame(&self) -> Option<&Frame<'a, O>> {
        match self {
            Self::OnTime(frame) | Self::Late(frame) | Self::Fallback(frame) => Some(frame),
            Self::Skipped(_) => None,
        }
    }
}
