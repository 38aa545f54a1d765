//! Events.

use std::sync::Arc;

use crate::context::Owned;
use crate::error::readiness;
use crate::sys::{self, Handle};
use crate::table::Table;
use crate::{Context, Result};

/// An event. Until it is recorded it stands for no work, and so looks finished.
pub struct Event(Owned);

impl Event {
    /// An event that may also note when the device reaches it.
    pub fn new(context: &Arc<Context>, is_timed: bool) -> Result<Self> {
        let flags = if is_timed {
            0
        } else {
            sys::EVENT_DISABLE_TIMING
        };
        // SAFETY: the call only writes its output.
        unsafe {
            Owned::new(
                context,
                |table, event| table.cuEventCreate(event, flags),
                Table::cuEventDestroy,
            )
        }
        .map(Self)
    }

    pub(crate) fn raw(&self) -> Handle {
        self.0.raw()
    }

    /// Whether its work has finished.
    pub fn is_done(&self) -> Result<bool> {
        // SAFETY: the handle is alive.
        readiness(
            self.0
                .with(|table, event| unsafe { table.cuEventQuery(event) }),
        )
    }

    /// Blocks until its work has finished.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the handle is alive.
        self.0
            .with(|table, event| unsafe { table.cuEventSynchronize(event) })
    }

    /// The milliseconds from `start` to this event. Both must be timed, and done.
    pub fn milliseconds_since(&self, start: &Self) -> Result<f32> {
        // SAFETY: both handles are alive, and the call only writes its output.
        self.0
            .get(|table, end, time| unsafe { table.cuEventElapsedTime(time, start.0.raw(), end) })
    }
}
