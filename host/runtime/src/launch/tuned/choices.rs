//! What has been chosen.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::ptr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use super::key::{Key, digest_of};
use crate::{Device, Kernel, lock};

/// The candidates that tuning has chosen, for any number of kernels, GPUs and classes of shapes.
///
/// [Save](Self::save) them to a file, and have a device [use](Device::use_choices) them in a later run.
#[doc(alias = "autotune cache", alias = "tuning file")]
#[derive(Clone, Debug, Default)]
pub struct Choices(pub(crate) BTreeMap<Key, Chosen>);

#[derive(Clone, Debug)]
pub struct Chosen {
    /// The [candidate's](super::Candidate::name).
    pub name: String,
    /// If this process chose it, the files that any copy of it has been saved to. Those may have newer choices since.
    pub saved_to: Option<Arc<Mutex<Vec<PathBuf>>>>,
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

    /// Adds others. Each replaces any for the same kernel, code, GPU and class.
    pub fn add(&mut self, others: &Self) {
        self.0.extend(others.0.clone());
    }
}

/// A device's choices at one time.
#[derive(Clone, Default)]
pub struct Snapshot {
    /// It counts their changes.
    pub version: u64,
    choices: Arc<Choices>,
}

impl Snapshot {
    /// Those for the kernel and the GPU of a [first](Key::first) key.
    pub(super) fn of<'a>(&'a self, first: &'a Key) -> impl Iterator<Item = (&'a Key, &'a Chosen)> {
        (self.choices.0.range(first..))
            .take_while(|(key, _)| key.kernel == first.kernel && key.gpu == first.gpu)
    }
}

/// A device's choices, or a graph's, which never change.
#[derive(Default)]
pub struct Store {
    latest: Mutex<Snapshot>,
    /// That of the latest, to be read with no lock.
    version: AtomicU64,
    /// By the address of each kernel's `static`.
    digests: Mutex<HashMap<usize, String>>,
}

impl Store {
    pub fn new(snapshot: Snapshot) -> Self {
        Self {
            version: snapshot.version.into(),
            latest: snapshot.into(),
            digests: Mutex::default(),
        }
    }

    #[inline(always)]
    pub fn version(&self) -> u64 {
        self.version.load(Relaxed)
    }

    pub fn snapshot(&self) -> Snapshot {
        lock(&self.latest).clone()
    }
}

impl Device {
    /// Has later launches and recordings take these choices, on top of those that the device has. A recording that has begun
    /// keeps its own, and so does its graph.
    ///
    /// A choice is ignored if it is for another GPU, or if its kernel's code has changed.
    pub fn use_choices(&self, choices: &Choices) {
        if choices.is_empty() {
            return;
        }
        let store = self.choice_store();
        let mut own = lock(&store.latest);
        let is_known = |(key, new): (&Key, &Chosen)| {
            (own.choices.0.get(key)).is_some_and(|old| old.name == new.name)
        };
        own.version += u64::from(!choices.0.iter().all(is_known));
        Arc::make_mut(&mut own.choices).add(choices);
        store.version.store(own.version, Relaxed);
    }

    /// All that it has been [given](Self::use_choices), and that [tuning](crate::Stream::tune) has chosen on it.
    pub fn choices(&self) -> Choices {
        Arc::unwrap_or_clone(self.choice_store().snapshot().choices)
    }

    /// It is [worked out](digest_of) once for each kernel.
    pub(super) fn digest(&self, kernel: &'static Kernel) -> String {
        let mut digests = lock(&self.choice_store().digests);
        let entry = digests.entry(ptr::from_ref(kernel).addr());
        entry.or_insert_with(|| digest_of(self, kernel)).clone()
    }

    pub(crate) fn choice_store(&self) -> &Arc<Store> {
        self.0.choices.get()
    }
}
