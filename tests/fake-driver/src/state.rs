//! The objects that are alive, and the order of the work that uses them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use crate::attributes::Attributes;
use crate::foreign::Foreign;
use crate::graph::{Graph, Nodes, Work};

/// Handles and device addresses lie above this, where no host pointer or small number does.
const FIRST_HANDLE: usize = 0x7a << 56;
const HANDLE_STRIDE: usize = 1 << 31;

/// For each stream, how much of its work lies before some point.
pub type Clock = BTreeMap<usize, u64>;
pub type Callback = Box<dyn FnOnce() + Send>;

pub enum Object {
    Pool,
    /// With its number of SMs. The handle serves as its context too.
    Green(usize),
    Stream(Clock),
    /// With its point, once it is recorded.
    Event(Option<Clock>),
    Module(String),
    /// A `CUkernel`, with its `CUfunction`.
    Kernel(usize),
    /// With its module, and where its parameters lie.
    Function(usize, Vec<Range<usize>>),
    /// With its size, and the point from which it exists.
    Memory(usize, Clock),
    Pinned(usize),
    Graph(Graph),
    Node(Work),
    /// With its graph, until a node takes it.
    Condition(Option<usize>),
    Executable(Arc<Nodes>),
}

pub struct State {
    pub log: Vec<&'static str>,
    pub objects: BTreeMap<usize, Object>,
    pub retains: usize,
    /// The green context of each stream, event, node and executable that has had one.
    pub contexts: BTreeMap<usize, usize>,
    /// The nodes before programmatic edges, and those behind them.
    pub linked: [BTreeSet<usize>; 2],
    pub current_greens: BTreeSet<usize>,
    /// The green contexts that a call is using.
    pub busy_greens: BTreeSet<usize>,
    /// How often each event of a green context has been found unfinished.
    pub polls: BTreeMap<usize, u32>,
    /// The streams and memory that other libraries have made.
    pub foreign: BTreeMap<usize, Foreign>,
    /// The objects that some work used without following all their earlier uses.
    pub unordered: BTreeSet<usize>,
    /// The bytes of a stack, and of the buffer for printing.
    pub limits: [usize; 2],
    /// The calls left before one fails, and its code.
    pub failure: Option<(u32, u32)>,
    pub keeps_up: bool,
    /// Those of the last `cuLaunchKernelEx`.
    pub last_attributes: Option<Attributes>,
    pub last_replay: Option<Arc<Nodes>>,
    pub submitted: Clock,
    finished: Clock,
    /// The last work in each stream that uses an object.
    uses: BTreeMap<usize, Clock>,
    callbacks: Vec<(usize, u64, Callback)>,
    last_handle: usize,
}

/// The fields of a live object of some kind.
macro_rules! live {
    ($object:expr, $kind:pat => $fields:expr) => {
        match $object {
            Some($kind) => $fields,
            _ => panic!("the handle is no live {}", stringify!($kind)),
        }
    };
}
pub(crate) use live;

impl State {
    pub const fn new() -> Self {
        Self {
            log: Vec::new(),
            objects: BTreeMap::new(),
            retains: 0,
            contexts: BTreeMap::new(),
            linked: [BTreeSet::new(), BTreeSet::new()],
            current_greens: BTreeSet::new(),
            busy_greens: BTreeSet::new(),
            polls: BTreeMap::new(),
            foreign: BTreeMap::new(),
            unordered: BTreeSet::new(),
            limits: [1024, 1 << 20],
            failure: None,
            keeps_up: false,
            last_attributes: None,
            last_replay: None,
            submitted: Clock::new(),
            finished: Clock::new(),
            uses: BTreeMap::new(),
            callbacks: Vec::new(),
            last_handle: FIRST_HANDLE,
        }
    }

    /// No handle is used twice, and later ones are greater.
    pub fn create(&mut self, object: Object) -> usize {
        self.last_handle += HANDLE_STRIDE;
        self.objects.insert(self.last_handle, object);
        self.last_handle
    }

    /// Removes an object, every use of which must have finished or lie before `point`.
    pub fn release(&mut self, handle: usize, point: &Clock) -> Option<Object> {
        let uses = self.uses.remove(&handle).unwrap_or_default();
        let call = self.log.last().unwrap();
        assert!(self.precedes(&uses, point), "{call} before the last use");
        self.unordered.remove(&handle);
        self.objects.remove(&handle)
    }

    pub fn stream(&mut self, stream: usize) -> &mut Clock {
        live!(self.objects.get_mut(&stream), Object::Stream(clock) => clock)
    }

    pub fn event(&mut self, event: usize) -> &mut Option<Clock> {
        live!(self.objects.get_mut(&event), Object::Event(point) => point)
    }

    /// The driver would take an event that was never recorded for a finished one.
    pub fn recorded(&mut self, event: usize) -> Clock {
        (self.event(event).clone()).expect("the event was never recorded")
    }

    pub fn record(&mut self, stream: usize, event: usize) {
        *self.event(event) = Some(self.stream(stream).clone());
    }

    pub fn wait(&mut self, stream: usize, event: usize) {
        let point = self.recorded(event);
        merge(self.stream(stream), &point);
    }

    /// The allocation that holds these bytes, or `None` if they are not the driver's.
    pub fn owner(&self, address: usize, bytes: usize) -> Option<usize> {
        let before = self.objects.range(..=address).next_back();
        match before {
            Some((&start, Object::Memory(size, _) | Object::Pinned(size)))
                if address <= start + size =>
            {
                assert!(address + bytes <= start + size, "an access out of bounds");
                Some(start)
            }
            Some((&start, Object::Condition(_))) if start == address => None,
            _ => {
                let is_ours = (FIRST_HANDLE..self.last_handle + HANDLE_STRIDE).contains(&address);
                assert!(!is_ours, "a use of freed memory, or of a dead condition");
                None
            }
        }
    }

    /// Queues work that uses these objects.
    pub fn submit(&mut self, stream: usize, used: &[usize]) {
        let count = self.submitted.entry(stream).or_default();
        *count += 1;
        let count = *count;
        self.stream(stream).insert(stream, count);
        let clock = live!(self.objects.get(&stream), Object::Stream(clock) => clock);
        for handle in used {
            if let Object::Memory(_, made) = &self.objects[handle] {
                assert!(self.precedes(made, clock), "a use before the allocation");
            }
            if (self.uses.get(handle)).is_some_and(|uses| !self.precedes(uses, clock)) {
                self.unordered.insert(*handle);
            }
            self.uses.entry(*handle).or_default().insert(stream, count);
        }
    }

    /// Has a call made when the stream's last work finishes.
    pub fn then_call(&mut self, stream: usize, callback: Callback) {
        (self.callbacks).push((stream, self.submitted[&stream], callback));
    }

    pub fn is_past(&self, point: &Clock) -> bool {
        self.precedes(point, &Clock::new())
    }

    fn precedes(&self, work: &Clock, point: &Clock) -> bool {
        work.iter().all(|(stream, count)| {
            Some(count) <= point.get(stream) || Some(count) <= self.finished.get(stream)
        })
    }

    /// Returns the callbacks that are then due.
    pub fn finish(&mut self, point: &Clock) -> Vec<Callback> {
        merge(&mut self.finished, point);
        let is_due = |(stream, count, _): &mut (usize, u64, Callback)| {
            Some(&*count) <= self.finished.get(stream)
        };
        let due = self.callbacks.extract_if(.., is_due);
        due.map(|(.., callback)| callback).collect()
    }
}

fn merge(clock: &mut Clock, other: &Clock) {
    for (stream, count) in other {
        let known = clock.entry(*stream).or_default();
        *known = *count.max(known);
    }
}
