//! Graphs and their executables.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::{self, discriminant};
use std::sync::Arc;

use crate::attributes::Attributes;
use crate::state::{Object, State, live};
use crate::{CONTEXT, CURRENT, Words, get, put, version};

const INVALID_VALUE: u32 = 1;

/// An executable's nodes at every depth, each with whether it is enabled.
pub type Nodes = BTreeMap<usize, (Work, bool)>;

#[derive(Clone, Debug)]
pub enum Work {
    Empty,
    /// The function, the shape, the parameters and the attributes.
    Kernel(usize, [u32; 7], Vec<u8>, Attributes),
    /// The destination, the source and the bytes.
    Copy(usize, usize, usize),
    /// The function and its argument.
    Host(usize, usize),
    Record(usize),
    Wait(usize),
    Child(usize),
    /// The bodies, which stay at one address.
    Conditional(Arc<[usize]>),
    /// A captured node of this `CU_GRAPH_NODE_TYPE`.
    Foreign(u32),
}

impl Work {
    fn node_type(&self) -> u32 {
        match self {
            Self::Kernel(..) => 0,
            Self::Copy(..) => 1,
            Self::Host(..) => 3,
            Self::Child(_) => 4,
            Self::Empty => 5,
            Self::Wait(_) => 6,
            Self::Record(_) => 7,
            Self::Conditional(_) => 13,
            Self::Foreign(node_type) => *node_type,
        }
    }

    /// Whether it is a kernel, a copy, a memset or a conditional node, which have a context.
    pub fn runs_on_the_device(&self) -> bool {
        matches!(self.node_type(), 0..=2 | 13)
    }

    fn inside(&self) -> &[usize] {
        match self {
            Self::Child(graph) => std::slice::from_ref(graph),
            Self::Conditional(bodies) => bodies,
            _ => &[],
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Root,
    Child,
    Body,
    ChildInBody,
}

pub struct Graph {
    place: Place,
    nodes: Vec<usize>,
    conditions: Vec<usize>,
}

impl Graph {
    pub fn new(place: Place) -> Self {
        Self {
            place,
            nodes: Vec::new(),
            conditions: Vec::new(),
        }
    }
}

/// The context that a call gives the node which it adds or sets.
unsafe fn context_given(name: &str, params: usize) -> usize {
    if !name.contains("Kernel") {
        return CURRENT.get();
    }
    // SAFETY: these are the offsets of `func` and `ctx` in `CUDA_KERNEL_NODE_PARAMS`.
    match unsafe { [get(params), get(params + 64)] } {
        [0, 0] => CURRENT.get(),
        [0, context] => context,
        // `ctx` is ignored, and each `CUfunction` here is the primary context's.
        _ => CONTEXT,
    }
}

impl State {
    pub unsafe fn graph_call(&mut self, name: &str, words: Words) -> u32 {
        let [a, b, c, d, e, f, ..] = words;
        // SAFETY: each pointer is used as the real function uses it.
        unsafe {
            match name {
                "cuGraphCreate" => put(a, self.create(Object::Graph(Graph::new(Place::Root)))),
                "cuGraphAddNode" => {
                    self.check_edges(b, c, e);
                    let work = self.conditional(b, f);
                    put(a, self.add_node(b, work, CURRENT.get()));
                }
                "cuGraphAddDependencies" => {
                    self.check_edges(a, b, e);
                    self.check_edges(a, c, e);
                    assert_eq!(e, 1, "the number of edges");
                    self.link(get(b), get(c), get(d));
                }
                _ if name.starts_with("cuGraphAdd") => {
                    self.check_edges(b, c, d);
                    let work = self.work(name, e, f);
                    put(a, self.add_node(b, work, context_given(name, e)));
                }
                "cuGraphConditionalHandleCreate" => {
                    assert_eq!(c, CURRENT.get(), "the context of a condition");
                    let condition = self.create(Object::Condition(Some(b)));
                    self.graph(b).conditions.push(condition);
                    put(a, condition);
                }
                "cuGraphChildGraphNodeGetGraph" => {
                    put(b, live!(Some(self.node(a)), Work::Child(graph) => graph));
                }
                "cuGraphGetNodes" => {
                    let nodes = &self.graph(a).nodes;
                    if b != 0 {
                        let room = std::slice::from_raw_parts_mut(b as *mut usize, get(c));
                        room.copy_from_slice(nodes);
                    }
                    put(c, nodes.len());
                }
                "cuGraphNodeGetType" => put(b, self.node(a).node_type()),
                "cuGraphDestroy" => {
                    assert!(self.graph(a).place == Place::Root, "a node owns the graph");
                    self.destroy_graph(a);
                }
                "cuGraphInstantiateWithFlags" => {
                    assert!(self.graph(b).place == Place::Root, "a node owns the graph");
                    let nodes = self.flatten(b).into_iter();
                    let is_foreign = |node| {
                        matches!(self.node(node), Work::Conditional(_))
                            && self.context_of(node) != CURRENT.get()
                    };
                    if nodes.clone().any(is_foreign) {
                        return INVALID_VALUE;
                    }
                    let nodes = nodes.map(|node| (node, (self.node(node), true))).collect();
                    let executable = self.create(Object::Executable(Arc::new(nodes)));
                    self.place(executable, CURRENT.get());
                    put(a, executable);
                }
                "cuGraphExecDestroy" => {
                    live!(self.objects.remove(&a), Object::Executable(_) => ());
                }
                "cuGraphNodeSetEnabled" => {
                    assert!(
                        !self.linked.iter().any(|nodes| nodes.contains(&b)),
                        "a node with a programmatic edge is switched"
                    );
                    let (work, is_enabled) = self.instance(a, b);
                    assert!(work.node_type() <= 2, "{work:?} cannot be disabled");
                    *is_enabled = c as u32 != 0;
                }
                "cuGraphKernelNodeSetAttribute" => self.set_attribute(a, b as u32, c),
                "cuGraphUpload" => _ = (self.executable(a).len(), self.stream(b)),
                "cuGraphLaunch" => self.launch(a, b),
                _ => {
                    let work = self.work(name, c, d);
                    return self.set(a, b, work, context_given(name, c));
                }
            }
        }
        0
    }

    fn graph(&mut self, graph: usize) -> &mut Graph {
        live!(self.objects.get_mut(&graph), Object::Graph(graph) => graph)
    }

    pub fn node(&self, node: usize) -> Work {
        live!(self.objects.get(&node), Object::Node(work) => work.clone())
    }

    fn executable(&mut self, executable: usize) -> &mut Arc<Nodes> {
        live!(self.objects.get_mut(&executable), Object::Executable(nodes) => nodes)
    }

    fn instance(&mut self, executable: usize, node: usize) -> &mut (Work, bool) {
        self.node(node);
        let nodes = Arc::make_mut(self.executable(executable));
        nodes.get_mut(&node).expect("the node is another graph's")
    }

    fn flatten(&mut self, graph: usize) -> Vec<usize> {
        let mut all = Vec::new();
        for node in self.graph(graph).nodes.clone() {
            all.push(node);
            for &inner in self.node(node).inside() {
                all.extend(self.flatten(inner));
            }
        }
        all
    }

    unsafe fn check_edges(&mut self, graph: usize, list: usize, count: usize) {
        assert_eq!(list == 0, count == 0, "a list of no nodes must be null");
        // SAFETY: the list is this long.
        let after =
            BTreeSet::<usize>::from_iter((0..count).map(|at| unsafe { get(list + 8 * at) }));
        assert_eq!(after.len(), count, "an edge is given twice");
        let nodes = &self.graph(graph).nodes;
        let is_own = |node| nodes.binary_search(node).is_ok();
        assert!(after.iter().all(is_own), "an edge from another graph");
    }

    /// What a call that adds or sets a node says that it does.
    unsafe fn work(&mut self, name: &str, params: usize, context: usize) -> Work {
        // SAFETY: these are the offsets in each function's struct.
        let work = unsafe {
            match name {
                _ if name.contains("Kernel") => {
                    let function = match get(params) {
                        0 => self.function_of(get(params + 56)),
                        function => function,
                    };
                    self.kernel(function, get(params + 8), get(params + 40))
                }
                _ if name.contains("Memcpy") => {
                    assert_eq!(context, CURRENT.get(), "the context of a copy");
                    let [bytes, height, depth] = get::<[usize; 3]>(params + 176);
                    assert_eq!([height, depth], [1, 1], "the extent of a copy");
                    Work::Copy(get(params + 88 + 48), get(params + 48), bytes)
                }
                _ if name.contains("Host") => Work::Host(get(params), get(params + 8)),
                _ if name.contains("Record") => Work::Record(params),
                _ if name.contains("Wait") => Work::Wait(params),
                _ if name.contains("Child") => Work::Child(params),
                _ => Work::Empty,
            }
        };
        self.used(&work);
        work
    }

    unsafe fn conditional(&mut self, graph: usize, params: usize) -> Work {
        // SAFETY: these are the offsets in `CUgraphNodeParams`.
        unsafe {
            let (condition, [kind, size]) = (get(params + 16), get::<[u32; 2]>(params + 24));
            assert_eq!((get(params), get(params + 40)), (13_u32, CURRENT.get()));
            let is_known = match (kind, size) {
                (0 | 1, 1) => true,
                (0, 2) | (2, 1..) => version() >= 12080,
                _ => false,
            };
            assert!(is_known, "a conditional of type {kind} with {size} bodies");
            let of = live!(self.objects.get_mut(&condition), Object::Condition(of) => of.take());
            assert_eq!(of, Some(graph), "the condition is used, or is another's");
            let body = |_| self.create(Object::Graph(Graph::new(Place::Body)));
            let bodies = Arc::<[usize]>::from_iter((0..size).map(body));
            put(params + 32, bodies.as_ptr());
            Work::Conditional(bodies)
        }
    }

    pub fn add_node(&mut self, graph: usize, mut work: Work, context: usize) -> usize {
        let place = self.graph(graph).place;
        let is_allowed = match (place, work.node_type()) {
            (Place::Root, _) | (_, 0 | 1 | 2 | 4 | 5) | (Place::Body, 13) => true,
            (Place::Child, node_type) => !matches!(node_type, 10 | 11 | 13),
            _ => false,
        };
        assert!(is_allowed, "{work:?} cannot be nested so");
        if let Work::Child(original) = work {
            let place = match place {
                Place::Root | Place::Child => Place::Child,
                Place::Body | Place::ChildInBody => Place::ChildInBody,
            };
            let copy = self.create(Object::Graph(Graph::new(place)));
            for node in self.graph(original).nodes.clone() {
                self.add_node(copy, self.node(node), self.context_of(node));
            }
            work = Work::Child(copy);
        }
        let node = self.create(Object::Node(work));
        self.place(node, context);
        self.graph(graph).nodes.push(node);
        node
    }

    pub fn destroy_graph(&mut self, graph: usize) {
        let graph = live!(self.objects.remove(&graph), Object::Graph(graph) => graph);
        for handle in graph.nodes.iter().chain(&graph.conditions) {
            if let Some(Object::Node(work)) = self.objects.remove(handle) {
                (work.inside().iter()).for_each(|&inner| self.destroy_graph(inner));
            }
        }
    }

    fn set(&mut self, executable: usize, node: usize, mut work: Work, context: usize) -> u32 {
        let old = self.instance(executable, node).0.clone();
        assert_eq!(discriminant(&old), discriminant(&work), "a node's type");
        self.check_waits(node, &work);
        if let (Work::Kernel(.., kept), Work::Kernel(_, shape, _, attributes)) = (&old, &mut work) {
            *attributes = kept.with_params_of(*attributes);
            attributes.check(shape);
        }
        if old.runs_on_the_device() && self.context_of(node) != context {
            return INVALID_VALUE;
        }
        let (Work::Child(ours), Work::Child(theirs)) = (old, &work) else {
            self.instance(executable, node).0 = work;
            return 0;
        };
        let [ours, theirs] = [ours, *theirs].map(|graph| self.flatten(graph));
        let types =
            |nodes: &[usize]| Vec::from_iter(nodes.iter().map(|&n| self.node(n).node_type()));
        if types(&ours) != types(&theirs) {
            return INVALID_VALUE;
        }
        0
    }

    /// All its nodes count as one piece of the stream's work.
    fn launch(&mut self, executable: usize, stream: usize) {
        let (nodes, mut used) = (Arc::clone(self.executable(executable)), Vec::new());
        for (work, is_enabled) in nodes.values() {
            used.extend(self.used(work).into_iter().filter(|_| *is_enabled));
            if let Work::Wait(event) = work {
                self.wait(stream, *event);
            }
        }
        self.submit(stream, &used);
        for (work, _) in nodes.values() {
            match *work {
                Work::Record(event) => self.record(stream, event),
                Work::Host(function, data) => {
                    // SAFETY: a host node's function has this type.
                    let function: extern "C" fn(usize) = unsafe { mem::transmute(function) };
                    self.then_call(stream, Box::new(move || function(data)));
                }
                _ => {}
            }
        }
        self.last_replay = Some(nodes);
    }
}
