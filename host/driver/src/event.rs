//! Events.

use std::sync::Arc;
use std::thread;

use crate::context::Owned;
use crate::sys::{self, Handle};
use crate::table::{Table, output};
use crate::{Code, Context, GreenContext, Result, unless};

/// An event. Until it is recorded it stands for no work, and so looks finished.
pub struct Event(pub(crate) Owned);

impl Event {
    /// An event that may also note when the device reaches it. Only streams of the same context,
    /// primary or green, can record it. Any stream can wait for it.
    pub fn new(
        context: &Arc<Context>,
        green: Option<&Arc<GreenContext>>,
        is_timed: bool,
    ) -> Result<Self> {
        let flags = if is_timed {
            0
        } else {
            sys::CU_EVENT_DISABLE_TIMING
        };
        let _lock = green.map(|green| green.lock());
        // SAFETY: the call only writes its output, and the green context is locked.
        unsafe {
            let create = |table: &Table, event| match green {
                None => table.cuEventCreate(event, flags),
                Some(green) => green.within(|_| table.cuEventCreate(event, flags)),
            };
            Owned::new(context, green, create, Table::cuEventDestroy).map(Self)
        }
    }

    pub(crate) fn raw(&self) -> Handle {
        self.0.raw()
    }

    /// Whether its work has finished.
    pub fn is_done(&self) -> Result<bool> {
        // SAFETY: the handle is alive.
        let query = (self.0).with(|table, event| unsafe { table.cuEventQuery(event) });
        Ok(unless(Code::NOT_READY, query)?.is_some())
    }

    /// Blocks until its work has finished.
    pub fn synchronize(&self) -> Result<()> {
        // A wait inside the driver would hold the green context's lock, and so stop its other threads.
        while self.0.green.is_some() && matches!(self.is_done(), Ok(false)) {
            thread::yield_now();
        }
        // SAFETY: the handle is alive.
        self.0
            .with(|table, event| unsafe { table.cuEventSynchronize(event) })
    }

    /// The milliseconds from `start` to this event. Both must be timed, and done.
    pub fn milliseconds_since(&self, start: &Self) -> Result<f32> {
        self.0.with_other(&start.0, |table, end| {
            // SAFETY: both handles are alive, and the call only writes its output.
            output(|time| unsafe { table.cuEventElapsedTime(time, start.raw(), end) })
        })
    }
}
