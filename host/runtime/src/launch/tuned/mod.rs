//! Has a launch take the candidate that was chosen for its kernel, its GPU and its class of shapes. Nothing here times anything.
//!
//! | File | Has |
//! |---|---|
//! | `choices` | What has been chosen, and each device's copy of that |
//! | `key` | What a choice is kept by |
//! | `schedule` | The ways to share out a product, which need no code of their own |

mod choices;
mod key;
mod schedule;

use std::fmt::{self, Write};
use std::sync::Arc;

use warpsmith_abi::Work;

use self::choices::Store;
pub use self::choices::{Choices, Chosen, Snapshot};
pub use self::key::Key;
use self::key::{Class, Part};
pub use self::schedule::Schedule;
use super::choice::LastChoice;
use super::embedded::Entries;
use crate::{Device, Kernel, Launch, Result};

/// One way to launch a kernel. The default is the way of a launch with no choice.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Candidate {
    /// Its place among [those that were compiled](Kernel::candidates).
    pub number: usize,
    pub schedule: Schedule,
}

impl Candidate {
    /// Each that a kernel has on this device, from the default on.
    fn all<'a>(device: &'a Device, kernel: &'a Kernel) -> impl Iterator<Item = Self> + 'a {
        kernel
            .candidates()
            .enumerate()
            .flat_map(move |(number, it)| {
                let schedules = Schedule::all().filter(move |schedule| schedule.suits(device, it));
                schedules.map(move |schedule| Self { number, schedule })
            })
    }

    /// Those that are worth trying for a call.
    pub fn list(device: &Device, call: &Launch<'_>, multiprocessors: u32) -> Vec<Self> {
        let all = Self::all(device, call.kernel());
        Vec::from_iter(all.filter(|it| it.schedule.is_worth_trying(call, multiprocessors)))
    }

    /// A file may hold any name, so this is what keeps a launch to the schedules that its kernel has code for.
    fn named(device: &Device, kernel: &Kernel, name: &str) -> Option<Self> {
        Self::all(device, kernel).find(|candidate| candidate.name(kernel) == name)
    }

    /// What a table and a file call it.
    pub fn name(self, kernel: &Kernel) -> String {
        match (self.kernel(kernel).settings(), self.schedule) {
            ("", Schedule::Own) => "default".to_owned(),
            (settings, schedule) => format!("{settings} {schedule}").trim().to_owned(),
        }
    }

    pub fn kernel(self, first: &Kernel) -> &Kernel {
        (first.candidates().nth(self.number)).expect("it is one of this kernel's")
    }
}

/// A candidate whose code is loaded.
pub struct Loaded {
    pub candidate: Candidate,
    pub name: String,
    pub entries: Arc<Entries>,
    /// Whether a call that it cannot take is an error. Otherwise the default takes that.
    pub is_forced: bool,
}

impl Loaded {
    pub fn new(
        device: &Device,
        kernel: &'static Kernel,
        candidate: Candidate,
        is_forced: bool,
    ) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            candidate,
            name: candidate.name(kernel),
            entries: Entries::load(device, candidate.kernel(kernel))?,
            is_forced,
        }))
    }
}

/// Whether a choice could launch it, or another in its place. It may be any of a kernel's candidates.
pub fn has_candidates(kernel: &Kernel) -> bool {
    kernel.plan().work == Work::Products || !kernel.settings().is_empty()
}

/// Whether tuning can leave a kernel's statics as they were, and the first candidate's stand-ins do for all.
pub fn has_tunable_statics(kernel: &Kernel) -> bool {
    (kernel.statics().iter()).all(|used| !used.is_written)
        && (kernel.candidates()).all(|other| other.statics() == kernel.statics())
}

/// A queue's copy of the choices for one kernel, so that a launch takes no lock.
pub struct Tuned {
    store: Arc<Store>,
    version: u64,
    /// By class.
    chosen: Vec<(String, Arc<Loaded>)>,
    /// The last call's class, in parts and as text, and the candidates whose conditions it did not meet.
    last: Option<(Vec<Part>, String, u64)>,
}

impl Tuned {
    /// There is none for a kernel with nothing to choose. It follows the device's choices, unless it is given some to keep.
    pub fn new(device: &Device, kernel: &Kernel, kept: Option<&Snapshot>) -> Option<Box<Self>> {
        (has_candidates(kernel) && has_tunable_statics(kernel)).then(|| {
            Box::new(Self {
                store: match kept {
                    Some(kept) => Arc::new(Store::new(kept.clone())),
                    None => Arc::clone(device.choice_store()),
                },
                version: 0,
                chosen: Vec::new(),
                last: None,
            })
        })
    }

    /// Tells `last` which candidate the call should take, if that may have changed.
    #[inline(always)]
    pub fn update(
        &mut self,
        device: &Device,
        call: &Launch<'_>,
        multiprocessors: u32,
        last: &mut LastChoice,
    ) {
        if self.store.version() != self.version {
            self.reload(device, call.kernel(), multiprocessors);
            last.prefer(None);
        }
        if !self.chosen.is_empty() {
            self.look_up(call, last);
        }
    }

    /// It loads every chosen candidate now, so that a later call of another shape does not wait for that.
    /// The default stands in for one that cannot be loaded.
    #[cold]
    fn reload(&mut self, device: &Device, kernel: &'static Kernel, sms: u32) {
        let (snapshot, first) = (self.store.snapshot(), Key::first(device, kernel, sms));
        let fresh = (snapshot.of(&first)).filter(|(key, _)| key.code == device.digest(kernel));
        let loaded = fresh.filter_map(|(key, chosen)| {
            let candidate = Candidate::named(device, kernel, &chosen.name)?;
            let loaded = Loaded::new(device, kernel, candidate, false).ok()?;
            Some((key.class.clone(), loaded))
        });
        self.chosen = loaded.collect();
        (self.version, self.last) = (snapshot.version, None);
    }

    #[inline(never)]
    fn look_up(&mut self, call: &Launch<'_>, last: &mut LastChoice) {
        if let Some((parts, _, unfit)) = &self.last
            && *unfit == call.unfit()
            && key::class(call).eq(parts.iter().copied())
        {
            return;
        }
        let (parts, text, unfit) = self.last.get_or_insert_default();
        parts.clear();
        parts.extend(key::class(call));
        text.clear();
        _ = write!(text, "{}", Class(parts));
        *unfit = call.unfit();
        let found = self.chosen.iter().find(|(class, _)| class == text);
        last.prefer(found.map(|(_, loaded)| Arc::clone(loaded)));
    }
}

/// Writes each item, with this between.
fn join(
    f: &mut fmt::Formatter<'_>,
    items: impl IntoIterator<Item: fmt::Display>,
    between: &str,
) -> fmt::Result {
    (items.into_iter().enumerate())
        .try_for_each(|(at, item)| write!(f, "{}{item}", if at > 0 { between } else { "" }))
}
