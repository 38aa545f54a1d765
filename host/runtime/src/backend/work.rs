//! What a node does, in each back end's terms.

use std::ptr;
use std::sync::Arc;

use warpsmith_driver::{self as driver, HostFn};
use warpsmith_emulator::Task;

use super::code::Handle;
use super::{Captured, Event, Function, mismatch};
use crate::{LaunchConfig, Result, lock};

/// What a node does. A graph keeps none of this alive.
#[derive(Clone, Copy)]
pub enum Work<'a> {
    Empty,
    Kernel(&'a Function, &'a LaunchConfig, &'a [u8]),
    Copy { to: u64, from: u64, bytes: usize },
    Host(&'a Arc<HostFn>),
    Record(&'a Event),
    Wait(&'a Event),
    Captured(&'a Captured),
}

impl Work<'_> {
    /// Whether both do the same, which is never said of kernels. Both are alive, so equal addresses
    /// mean the same object.
    pub fn is_same(self, other: Self) -> bool {
        match (self, other) {
            (
                Self::Copy { to, from, bytes },
                Self::Copy {
                    to: a,
                    from: b,
                    bytes: c,
                },
            ) => (to, from, bytes) == (a, b, c),
            (Self::Host(ours), Self::Host(theirs)) => Arc::ptr_eq(ours, theirs),
            (Self::Record(ours), Self::Record(theirs)) | (Self::Wait(ours), Self::Wait(theirs)) => {
                ptr::eq(ours, theirs)
            }
            (Self::Captured(ours), Self::Captured(theirs)) => ptr::eq(ours, theirs),
            _ => false,
        }
    }

    #[inline(always)]
    pub(super) fn on_gpu<T>(self, call: impl FnOnce(driver::Work<'_>) -> Result<T>) -> Result<T> {
        let mut child;
        call(match self {
            Self::Empty => driver::Work::Empty,
            Self::Kernel(function, config, params)
                if let Handle::Gpu(function) = &function.handle =>
            {
                driver::Work::Kernel(driver::Launch {
                    function,
                    config,
                    params,
                })
            }
            Self::Copy { to, from, bytes } => driver::Work::Copy { to, from, bytes },
            Self::Host(call) => driver::Work::Host(call),
            Self::Record(Event::Gpu(event)) => driver::Work::Record(event),
            Self::Wait(Event::Gpu(event)) => driver::Work::Wait(event),
            Self::Captured(captured) => {
                child = lock(&captured.graph);
                driver::Work::Child(&mut child)
            }
            _ => return Err(mismatch()),
        })
    }

    #[inline(always)]
    pub(super) fn emulated(self) -> Result<Task> {
        Ok(match self {
            Self::Empty => Task::Empty,
            Self::Kernel(function, config, params)
                if let Handle::Emulator(function) = &function.handle =>
            {
                Task::Launch(function.clone(), *config, params.to_vec())
            }
            Self::Copy { to, from, bytes } => Task::Copy { to, from, bytes },
            Self::Host(call) => {
                // As on a GPU, keeping it alive is the runtime's job.
                let call = Arc::downgrade(call);
                Task::Call(Arc::new(move || call.upgrade().map_or((), |call| call())))
            }
            Self::Record(Event::Emulator(event)) => Task::Record(event.clone()),
            Self::Wait(Event::Emulator(event)) => Task::Wait(event.clone()),
            _ => return Err(mismatch()),
        })
    }
}
