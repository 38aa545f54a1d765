//! What has been chosen.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use super::Key;
use crate::{Device, lock};

/// The candidates that tuning has chosen, for any number of kernels, GPUs and classes of shapes.
///
/// [Save](Self::save) them to a file, and have a device [use](Device::use_choices) them in a later run.
#[doc(alias = "autotune cache", alias = "tuning file")]
#[derive(Clone, Debug, Default)]
pub struct Choices(pub(crate) BTreeMap<Key, Chosen>);

#[derive(Clone, Debug)]
pub struct Chosen {
    /// The [digest](super::digest_of) of the code that was timed.
    pub code: String,
    /// The [candidate's](super::Candidate::name).
    pub name: String,
    /// Whether this process chose it. One that it only read may be older than a file's.
    pub is_new: bool,
}

impl Choices {
    /// How many there are, stale ones too.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds others. Each replaces any for the same kernel, GPU and class.
    pub fn add(&mut self, others: &Self) {
        self.0.extend(others.0.clone());
    }
}

/// A device's choices.
#[derive(Default)]
pub struct Store {
    choices: Mutex<Choices>,
    /// Counts their changes, under the lock.
    version: AtomicU64,
}

impl Store {
    #[inline(always)]
    pub fn version(&self) -> u64 {
        self.version.load(Relaxed)
    }

    /// The version, and each class that has a choice for the kernel and the GPU of a key with no class.
    pub fn of(&self, first: &Key) -> (u64, Vec<(String, Chosen)>) {
        let choices = lock(&self.choices);
        let found = (choices.0.range(first..))
            .take_while(|(key, _)| key.kernel == first.kernel && key.gpu == first.gpu)
            .map(|(key, chosen)| (key.class.clone(), chosen.clone()));
        (self.version(), found.collect())
    }
}

impl Device {
    /// Has later launches and recordings take these choices, on top of those that the device has. A graph keeps its launches.
    ///
    /// A choice is ignored if it is for another GPU, or if its kernel's code has changed.
    pub fn use_choices(&self, choices: &Choices) {
        if choices.is_empty() {
            return;
        }
        let store = self.choice_store();
        let mut own = lock(&store.choices);
        own.add(choices);
        store.version.fetch_add(1, Relaxed);
    }

    /// All that it has been [given](Self::use_choices), and that [tuning](crate::Stream::tune) has chosen on it.
    pub fn choices(&self) -> Choices {
        lock(&self.choice_store().choices).clone()
    }

    pub(super) fn choice_store(&self) -> &Arc<Store> {
        self.0.choices.get()
    }
}
