//! Turns a program's operations and nodes into calls of the runtime.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use warpsmith::{Buffer, Call, Device, Graph, Pinned, Recording, Result, Signal, Stream};
use warpsmith::{ReadableTensor, View, ViewMut, WritableTensor, node};
use warpsmith_fixtures::mixing;

use super::model::scramble;
use super::program::{Form, Id, Kind, Node, Op, Part, SIGNALS};

pub enum Memory {
    Buffer(Buffer<u32>),
    Pinned(Pinned<u32>),
}

impl Memory {
    pub fn all(&mut self) -> Result<ViewMut<'_, u32>> {
        match self {
            Self::Buffer(buffer) => buffer.view_mut(..),
            Self::Pinned(pinned) => pinned.view_mut(..),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Handle {
    Kernel(warpsmith::Node<node::Kernel>),
    Copy(warpsmith::Node<node::Copy>),
    Fill(warpsmith::Node<node::Fill>),
    Other(warpsmith::Node<node::Other>),
}

macro_rules! with_node {
    ($handle:expr, |$node:ident| $body:expr) => {
        match $handle {
            Handle::Kernel($node) => $body,
            Handle::Copy($node) => $body,
            Handle::Fill($node) => $body,
            Handle::Other($node) => $body,
        }
    };
}

/// What operations and nodes use.
pub struct World {
    pub device: Device,
    pub memory: HashMap<Id, Memory>,
    pub signals: Vec<Signal>,
    pub logs: Arc<Mutex<BTreeMap<Id, Vec<u32>>>>,
    /// The source of an operation that has none.
    nothing: Buffer<u32>,
}

impl World {
    pub fn new(device: &Device) -> Result<Self> {
        let signals = (0..SIGNALS).map(|signal| device.signal(&signal.to_string()));
        Ok(Self {
            device: device.clone(),
            memory: HashMap::new(),
            signals: signals.collect::<Result<_>>()?,
            logs: Arc::default(),
            nothing: device.stream()?.zeros(0)?,
        })
    }

    pub fn lend<T>(
        &mut self,
        (to, from): (&Part, Option<&Part>),
        work: impl FnOnce(&mut ViewMut<'_, u32>, &View<'_, u32>) -> Result<T>,
    ) -> Result<T> {
        let range = to.range.clone();
        let Some(from) = from else {
            let mut all = self.memory.get_mut(&to.memory).unwrap().all()?;
            return work(&mut all.view_mut(range)?, &self.nothing.view(..)?);
        };
        if to.memory != from.memory {
            let both = self.memory.get_disjoint_mut([&to.memory, &from.memory]);
            let [ours, theirs] = both.map(|memory| memory.unwrap().all());
            let (mut ours, theirs) = (ours?, theirs?);
            return work(
                &mut ours.view_mut(range)?,
                &theirs.view(from.range.clone())?,
            );
        }
        let mut all = self.memory.get_mut(&to.memory).unwrap().all()?;
        if range.end <= from.range.start {
            let (mut front, back) = all.split_at_mut(from.range.start)?;
            work(&mut front.view_mut(range)?, &back.view(..from.range.len())?)
        } else {
            let (front, mut back) = all.split_at_mut(range.start)?;
            let from = front.view(from.range.clone())?;
            work(&mut back.view_mut(..range.len())?, &from)
        }
    }

    pub fn run(&mut self, stream: &Stream, op: &Op) -> Result<()> {
        self.lend((&op.to, op.from.as_ref()), |to, from| match op.kind {
            Kind::Copy => stream.copy(&mut *shaped(to, &op.to)?, &*source(from, op)?),
            Kind::Fill => stream.fill(&mut *shaped(to, &op.to)?, op.salt),
            _ => with_call(op, to, from, |call| stream.launch(call)),
        })
    }

    pub fn relay(&mut self, stream: &Stream, copy: &Op) -> Result<()> {
        let (mut stage, mut change) = self.stage(copy)?;
        self.lend((&copy.to, copy.from.as_ref()), |to, from| {
            stream.copy(&mut stage, &*source(from, copy)?)?;
            stream.call(move |_| change())?;
            stream.copy(&mut *shaped(to, &copy.to)?, &stage)
        })
    }

    /// Pinned memory for a relay, and the callback that must run between its two copies.
    fn stage(&self, copy: &Op) -> Result<(Pinned<u32>, impl FnMut() + Send + use<>)> {
        let (len, salt) = (copy.to.len(), copy.salt);
        let mut stage = self.device.pinned::<u32>(len)?;
        let address = stage.write()?.as_mut_ptr().expose_provenance();
        let change = move || {
            let first = std::ptr::with_exposed_provenance_mut(address);
            // SAFETY: only the two copies use the memory, and the second keeps it alive.
            scramble(unsafe { std::slice::from_raw_parts_mut(first, len) }, salt);
        };
        Ok((stage, change))
    }

    pub fn logger(&self, log: Id, number: u32) -> impl Fn() + Send + use<> {
        let logs = Arc::clone(&self.logs);
        move || logs.lock().unwrap().entry(log).or_default().push(number)
    }

    pub fn set(&mut self, graph: &mut Graph, handle: Handle, op: &Op) -> Result<()> {
        self.lend((&op.to, op.from.as_ref()), |to, from| match handle {
            Handle::Kernel(node) => with_call(op, to, from, |call| graph.set(node, call)),
            Handle::Copy(node) => {
                graph.set_copy(node, &mut *shaped(to, &op.to)?, &*source(from, op)?)
            }
            Handle::Fill(node) => graph.set_fill(node, &mut *shaped(to, &op.to)?, op.salt),
            Handle::Other(_) => unreachable!("no operation has such a handle"),
        })
    }

    /// `ops` gets the handle of each operation.
    pub fn record(
        &mut self,
        graph: Id,
        nodes: &[Node],
        ops: &mut Vec<Handle>,
    ) -> Result<Recording> {
        let (mut g, mut handles) = (self.device.recording(), Vec::new());
        if has_plain_edges(nodes) {
            g.disable_dependent_launch();
        }
        for node in nodes {
            let bodies = (node.bodies().iter()).map(|body| self.record(graph, body, ops));
            let mut bodies = bodies.collect::<Result<Vec<_>>>()?.into_iter();
            let mut body = || bodies.next().unwrap();
            let handle = match node {
                Node::Op(op) => {
                    let handle =
                        self.lend((&op.to, op.from.as_ref()), |to, from| match op.kind {
                            Kind::Copy => g
                                .copy(&mut *shaped(to, &op.to)?, &*source(from, op)?)
                                .map(Handle::Copy),
                            Kind::Fill => {
                                g.fill(&mut *shaped(to, &op.to)?, op.salt).map(Handle::Fill)
                            }
                            _ => with_call(op, to, from, |call| g.launch(call)).map(Handle::Kernel),
                        })?;
                    ops.push(handle);
                    handle
                }
                Node::Relay(copy) => {
                    let (mut stage, change) = self.stage(copy)?;
                    self.lend((&copy.to, copy.from.as_ref()), |to, from| {
                        g.copy(&mut stage, &*source(from, copy)?)?;
                        g.call(change);
                        g.copy(&mut *shaped(to, &copy.to)?, &stage)
                            .map(Handle::Copy)
                    })?
                }
                Node::Call(number) => Handle::Other(g.call(self.logger(graph, *number))),
                Node::Join => Handle::Other(g.join()),
                &Node::Order(first, then) => {
                    if first < then && then < handles.len() {
                        with_node!(handles[first], |first| {
                            with_node!(handles[then], |then| g.order(first, then))
                        })?;
                    }
                    continue;
                }
                Node::Signal(signal) => Handle::Other(g.signal(&self.signals[*signal])?),
                Node::Wait(signal) => Handle::Other(g.wait(&self.signals[*signal])?),
                Node::Child(_) => Handle::Other(g.child(body())?),
                Node::Conditional(form, condition, all) => {
                    Handle::Other(self.lend((condition, None), |condition, _| match form {
                        Form::If => g.if_then(condition, body()),
                        Form::IfElse => g.if_else(condition, body(), body()),
                        Form::Switch => g.switch(condition, all.iter().map(|_| body())),
                        Form::While(bound) => g.while_loop(condition, *bound, body()),
                    })?)
                }
            };
            handles.push(handle);
        }
        Ok(g)
    }
}

/// Whether a recording turns dependent launch off. The salts decide, so an update may change that.
pub fn has_plain_edges(nodes: &[Node]) -> bool {
    let salts = nodes.iter().map(|node| match node {
        Node::Op(op) => op.salt,
        _ => 1,
    });
    salts.fold(0, u32::wrapping_add) % 4 == 0
}

/// A part's elements, given its range.
pub fn shaped<'a>(
    range: &'a mut ViewMut<'_, u32>,
    part: &Part,
) -> Result<Box<dyn WritableTensor<u32> + 'a>> {
    Ok(match part.block {
        Some([rows, cols, pitch]) => {
            Box::new(range.tensor_with_strides_mut([rows, cols], [pitch, 1])?)
        }
        None => Box::new(range.view_mut(..)?),
    })
}

/// The same for an operation's source.
fn source<'a>(range: &View<'a, u32>, op: &Op) -> Result<Box<dyn ReadableTensor<u32> + 'a>> {
    Ok(match op.from.as_ref().and_then(|from| from.block) {
        Some([rows, cols, pitch]) => Box::new(range.tensor_with_strides([rows, cols], [pitch, 1])?),
        None => Box::new(*range),
    })
}

fn with_call<T>(
    op: &Op,
    to: &mut ViewMut<'_, u32>,
    from: &View<'_, u32>,
    work: impl FnOnce(Call<'_>) -> Result<T>,
) -> Result<T> {
    // On a GPU, about as long as the host takes for ten more steps.
    let rounds = match op.is_slow {
        true if crate::is_quick(to.device()) => 20_000,
        true => 100,
        false => 0,
    };
    let launch = |call: Call<'_>| match op.shape {
        Some((grid, block)) => work(call.grid(grid).block(block)),
        None => work(call),
    };
    match op.kind {
        Kind::Total => return launch(mixing::total(to, from, op.salt, rounds)),
        Kind::Tally => return launch(mixing::tally(to, from, op.salt, rounds)),
        _ => {}
    }
    let to = &mut *shaped(to, &op.to)?;
    launch(match op.kind {
        Kind::Stir => mixing::stir(to, op.salt, rounds),
        Kind::Mix => mixing::mix(to, from, op.salt, rounds),
        Kind::Risk(mask) => mixing::risk(to, from, op.salt, rounds, mask),
        Kind::Spread(mask) => mixing::spread(to, from, op.salt, rounds, mask),
        _ => unreachable!("it is no kernel"),
    })
}
