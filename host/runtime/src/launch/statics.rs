//! Orders the launches that share a mutable `static`, as if it were a buffer that each is given.
//!
//! A static lies in its module. A byte of device memory stands in for it, which no kernel touches.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use warpsmith_abi::Static;

use crate::memory::{Allocation, RetainedOperand};
use crate::sync::{Effect, OrderedMutex, rank};
use crate::{Device, Result};

/// A device's stand-ins, by the ids of their statics.
type Statics = OrderedMutex<HashMap<u64, Arc<Allocation>>, { rank::STATICS }>;

impl Device {
    /// The operand that stands in for a kernel's use of a mutable static.
    pub(super) fn stand_in(&self, used: &Static) -> Result<RetainedOperand> {
        let table = (self.1.as_deref()).expect("only a stand-in's handle has no statics");
        let allocation = match table.get::<Statics>().lock().entry(used.id) {
            Entry::Occupied(known) => Arc::clone(known.get()),
            Entry::Vacant(room) => {
                // With the table in its handle, a stand-in would keep the device open for ever.
                let device = Self(Arc::clone(&self.0), None);
                Arc::clone(room.insert(Allocation::for_graph::<u8>(&device, 1)?))
            }
        };
        let effect = match used.is_written {
            true => Effect::Updates,
            false => Effect::Reads,
        };
        Ok(RetainedOperand::whole(allocation, effect))
    }
}
