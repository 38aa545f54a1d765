//! Orders the launches that share a mutable `static`, as if it were a buffer that each is given.
//!
//! A static lies in its module. A byte of device memory stands in for it, which no work touches.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex};

use crate::allocation::Allocation;
use crate::held::Held;
use crate::operand::{Effect, Operand};
use crate::operation::Operation;
use crate::{Device, Kernel, Launch, Result, launch, lock};

/// A device's stand-ins, by the ids of their statics.
#[derive(Default)]
pub struct Statics(Mutex<HashMap<u64, Arc<Allocation>>>);

impl Device {
    /// The stand-in for each mutable static that a kernel uses.
    #[inline]
    pub(crate) fn statics_of(&self, kernel: &Kernel) -> Result<Vec<Held>> {
        let hold = |used: &warpsmith_abi::Static| {
            let Statics(all) = self
                .1
                .as_deref()
                .expect("only a stand-in's handle has no statics");
            let allocation = match lock(all).entry(used.id) {
                Entry::Occupied(known) => Arc::clone(known.get()),
                Entry::Vacant(room) => {
                    // With the table in its handle, a stand-in would keep the device open for ever.
                    let device = Self(Arc::clone(&self.0), None);
                    Arc::clone(room.insert(Allocation::for_graph(&device, 1)?))
                }
            };
            let effect = if used.is_written {
                Effect::Updates
            } else {
                Effect::Reads
            };
            Ok(Held::whole(allocation, effect))
        };
        kernel.statics().iter().map(hold).collect()
    }
}

impl Allocation {
    /// Whether it stands in for a static.
    pub fn is_static(&self) -> bool {
        self.device.1.is_none()
    }
}

impl Operation<'_> {
    /// Claims a launch's buffers, and its kernel's `statics`.
    ///
    /// No borrow keeps two threads from submitting work on a static at once. So, as a replay does, it
    /// takes one turn on all its memory.
    #[cold]
    pub fn claim_with_statics(
        &mut self,
        device: &Device,
        launch: &Launch<'_>,
        statics: &[Held],
    ) -> Result<()> {
        let mut memory = Vec::from_iter(
            statics
                .iter()
                .map(|held| (&held.allocation, held.operand())),
        );
        for buffer in launch.buffers() {
            let operand = Operand::from(buffer);
            memory.push((
                operand.allocation(device, || launch::name(launch.kernel(), buffer))?,
                operand,
            ));
        }
        let mut wants = Vec::from_iter(
            memory
                .iter()
                .map(|(allocation, operand)| (allocation.key(), operand.effect.access())),
        );
        crate::turns::sort(&mut wants);
        self.turn.take_all(wants.into())?;
        (memory.into_iter())
            .try_for_each(|(allocation, operand)| self.claim_in_turn(allocation, operand))
    }
}
