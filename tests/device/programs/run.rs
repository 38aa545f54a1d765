//! Runs each step on a device and in the model, and compares the two.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{iter, panic};

use anyhow::{Context, Result, bail, ensure};
use warpsmith::{Device, Error, Event, Graph, GraphError, Refusal, Stream, Update};

use super::doubts::Failure;
use super::model::{self, Model, scramble};
use super::program::{Id, Kind, Node, Op, Part, SIGNALS, Step, Target, flatten, ops};
use super::submit::{Handle, Memory, World, has_plain_edges, shaped};
use super::variant;

struct Built {
    graph: Graph,
    /// Those of the recording that it was made from, and of the last that it was updated from.
    handles: [Vec<Handle>; 2],
}

pub struct Run {
    pub model: Model,
    world: World,
    streams: HashMap<Id, Stream>,
    events: HashMap<Id, Event>,
    graphs: HashMap<Id, Built>,
    /// A callback was told of a failure that was not in its stream's work.
    is_misinformed: Arc<AtomicBool>,
}

impl Run {
    pub fn new(device: &Device) -> Result<Self> {
        Ok(Self {
            model: Model::default(),
            world: World::new(device)?,
            streams: HashMap::new(),
            events: HashMap::new(),
            graphs: HashMap::new(),
            is_misinformed: Arc::default(),
        })
    }

    pub fn step(&mut self, step: &Step) -> Result<()> {
        if !self.model.allows(step) {
            return Ok(());
        }
        self.model.see(variant(step));
        self.take(step).with_context(|| format!("in {step:?}"))
    }

    fn take(&mut self, step: &Step) -> Result<()> {
        let (model, world, streams) = (&mut self.model, &mut self.world, &self.streams);
        match *step {
            Step::NewStream(id) => {
                self.streams.insert(id, world.device.stream()?);
                model.streams.insert(id);
            }
            Step::NewBuffer(stream, id, len) => {
                (world.memory).insert(id, Memory::Buffer(streams[&stream].zeros(len)?));
                model.allocate(id, len, false);
            }
            Step::NewPinned(id, len) => {
                (world.memory).insert(id, Memory::Pinned(world.device.pinned(len)?));
                model.allocate(id, len, true);
            }
            Step::Drop(id) => self.drop(id),
            Step::Run(stream, ref op) => {
                world.run(&streams[&stream], op)?;
                model.run(stream, op);
            }
            Step::Relay(stream, ref copy) => {
                world.relay(&streams[&stream], copy)?;
                model.relay(stream, copy);
            }
            Step::Call(stream, number, panics) => {
                let (log, may_fail) = (world.logger(stream, number), model.doubts.may_fail(stream));
                let is_misinformed = Arc::clone(&self.is_misinformed);
                streams[&stream].call(move |outcome| {
                    is_misinformed.fetch_or(outcome.is_err() && !may_fail, Relaxed);
                    log();
                    if panics {
                        // Unlike `panic!`, this prints nothing.
                        panic::resume_unwind(Box::new("on purpose"));
                    }
                })?;
                model.logs.entry(stream).or_default().push(number);
                let failure = panics.then_some(Failure::Passing);
                model.doubts.judge(stream, iter::empty(), failure, 1);
            }
            Step::Write(stream, ref part, salt) => {
                let mut values = vec![0; part.len()];
                scramble(&mut values, salt);
                world.lend((part, None), |to, _| {
                    streams[&stream].write(&mut *shaped(to, part)?, &values)
                })?;
                model.store(part, values);
                model.stains(part).for_each(|old| *old = Default::default());
            }
            Step::Read(stream, ref part) => self.read(stream, part)?,
            Step::Guard(memory, salt) => self.guard(memory, salt)?,
            Step::RecordEvent(stream, event) => {
                self.events.insert(event, streams[&stream].record()?);
                model.events.insert(event, (stream, model.doubts.now));
            }
            Step::WaitEvent(stream, event) => streams[&stream].wait(&self.events[&event])?,
            Step::Synchronize(target) => {
                let (outcome, point) = match target {
                    Target::Stream(id) => (streams[&id].synchronize(), Some((id, u64::MAX))),
                    Target::Event(id) => (self.events[&id].synchronize(), Some(model.events[&id])),
                    Target::Device => (world.device.synchronize(), None),
                };
                model.doubts.check_wait(point, outcome.as_ref().err())?;
                model.see(format!("a wait gave {}", name(&outcome)));
            }
            Step::Signal(stream, signal) => {
                streams[&stream].signal(&world.signals[signal])?;
                model.give(stream, signal);
            }
            Step::SignalEvent(signal, id) => {
                match (world.signals[signal].event(), model.signals[signal].1) {
                    (Ok(event), Some(point)) => {
                        self.events.insert(id, event);
                        model.events.insert(id, point);
                    }
                    (Err(Error::Graph(GraphError::NeverSignalled { .. })), None) => {
                        model.see("NeverSignalled");
                    }
                    (outcome, point) => bail!("{outcome:?} for a signal given at {point:?}"),
                }
            }
            Step::Record(id, ref nodes) => {
                let mut handles = Vec::new();
                let graph = world.record(id, nodes, &mut handles)?.instantiate()?;
                let overlaps = graph.to_dot().contains("programmatic");
                ensure!(
                    !(overlaps && has_plain_edges(nodes)),
                    "an edge is programmatic"
                );
                model.see(match (overlaps, has_plain_edges(nodes)) {
                    (true, _) => "dependent launch",
                    (_, true) => "dependent launch turned off",
                    _ => "no kernels in a row",
                });
                let handles = [handles.clone(), handles];
                self.graphs.insert(id, Built { graph, handles });
                model.graphs.insert(id, model::Graph::new(nodes));
            }
            Step::Replay(stream, id) => {
                let graph = &mut self.graphs.get_mut(&id).unwrap().graph;
                match (streams[&stream].replay(graph), model.stale_signal(id)) {
                    (Ok(()), None) => model.replay(stream, id),
                    (
                        Err(Error::Graph(
                            error @ (GraphError::WaitBeforeSignal { .. }
                            | GraphError::Handshake { .. }),
                        )),
                        Some(_),
                    ) => model.see(variant(&error)),
                    (outcome, stale) => bail!("{outcome:?}, and the stale signal is {stale:?}"),
                }
            }
            Step::Upload(stream, id) => {
                (self.graphs.get_mut(&id).unwrap().graph).upload(&streams[&stream])?;
            }
            Step::Set(id, place, ref op) => self.set(id, place, op)?,
            Step::Enable(id, place, is_enabled) => {
                let Built { graph, handles } = self.graphs.get_mut(&id).unwrap();
                match handles[place % 2][place] {
                    Handle::Kernel(node) => graph.enable(node, is_enabled)?,
                    Handle::Copy(node) => graph.enable(node, is_enabled)?,
                    Handle::Fill(node) => graph.enable(node, is_enabled)?,
                    Handle::Other(_) => unreachable!("no operation has such a handle"),
                }
                let disabled = &mut model.graphs.get_mut(&id).unwrap().disabled;
                if !is_enabled {
                    disabled.insert(place);
                } else if disabled.remove(&place) {
                    model.see("enabled again");
                }
            }
            Step::Update(id, ref nodes, may_rebuild) => self.update(id, nodes, may_rebuild)?,
        }
        Ok(())
    }

    fn drop(&mut self, id: Id) {
        let model = &mut self.model;
        if self.world.memory.remove(&id).is_some() {
            model.held.remove(&id);
            let nodes = model.graphs.values().flat_map(|g| flatten(&g.nodes));
            let is_used = (nodes.flat_map(Node::uses)).any(|(part, _)| part.memory == id);
            model.see(match is_used {
                true => "dropped a graph's memory",
                false => "dropped memory",
            });
        } else if self.streams.remove(&id).is_some() {
            model.streams.remove(&id);
            model.see("dropped a stream");
        } else if self.graphs.remove(&id).is_some() {
            model.graphs.remove(&id);
            model.see("dropped a graph");
        } else if self.events.remove(&id).is_some() {
            model.events.remove(&id);
            model.see("dropped an event");
        }
    }

    fn set(&mut self, id: Id, place: usize, op: &Op) -> Result<()> {
        let Built { graph, handles } = self.graphs.get_mut(&id).unwrap();
        let outcome = (self.world).set(graph, handles[op.salt as usize % 2][place], op);
        let graph = self.model.graphs.get_mut(&id).unwrap();
        let old = graph.op(place).unwrap().clone();
        let has_moved = !old.has_memory_of(op);
        let seen = match outcome {
            Ok(()) => {
                *ops(&mut graph.nodes)[place] = op.clone();
                graph.has_moved |= has_moved;
                match () {
                    () if op.to.len() > old.to.len() => "set longer memory".to_owned(),
                    () if has_moved => "set other memory".to_owned(),
                    () if op.shape != old.shape => "set a shape".to_owned(),
                    () => "set a value".to_owned(),
                }
            }
            Err(Error::UpdateRefused(refusal)) => {
                let mut uses = flatten(&graph.nodes).into_iter().flat_map(Node::uses);
                let is_fair = match refusal {
                    Refusal::Race { .. } => {
                        let reads = |part| op.from.iter().any(|from| from.overlaps(part));
                        has_moved
                            && uses.any(|(part, writes)| {
                                part.overlaps(&op.to) || (writes && reads(part))
                            })
                    }
                    Refusal::NodeKind { .. } => {
                        let is_strided = op.parts().any(|part| part.block.is_some());
                        old.kind != op.kind || (op.kind == Kind::Copy && is_strided && has_moved)
                    }
                    Refusal::MemoryKind { .. } => has_moved,
                    _ => false,
                };
                ensure!(is_fair, "refused with no cause: {refusal}");
                format!("set refused for {}", variant(&refusal))
            }
            Err(error) => return Err(error.into()),
        };
        self.model.see(seen);
        Ok(())
    }

    fn update(&mut self, id: Id, nodes: &[Node], may_rebuild: bool) -> Result<()> {
        let Built { graph, handles } = self.graphs.get_mut(&id).unwrap();
        let mut fresh = Vec::new();
        let recording = self.world.record(id, nodes, &mut fresh)?;
        let outcome = match may_rebuild {
            true => graph.update_or_rebuild(&recording),
            false => graph.update(&recording).map(|()| Update::InPlace),
        };
        let (old, mut new) = (&self.model.graphs[&id], model::Graph::new(nodes));
        for signal in 0..SIGNALS {
            if new.waits_for(signal) {
                new.seen[signal] = old.seen[signal];
            }
        }
        if let Ok(Update::Rebuilt(refusal)) | Err(Error::UpdateRefused(refusal)) = &outcome {
            let is_alike = !old.has_moved && outline(&old.nodes) == outline(nodes);
            ensure!(
                !is_alike && !matches!(refusal, Refusal::Driver(_)),
                "refused with no cause: {refusal}"
            );
        }
        match outcome {
            Ok(Update::InPlace) => {
                (new.disabled, handles[1]) = (old.disabled.clone(), fresh);
                self.model.see("updated in place");
            }
            Ok(Update::Rebuilt(_)) => {
                *handles = [fresh.clone(), fresh];
                self.model.see("rebuilt");
            }
            Err(Error::UpdateRefused(refusal)) => {
                (self.model).see(format!("update refused for {}", variant(&refusal)));
                return Ok(());
            }
            Err(error) => return Err(error.into()),
        }
        self.model.graphs.insert(id, new);
        Ok(())
    }

    fn read(&mut self, stream: Id, part: &Part) -> Result<()> {
        let (stream, world) = (&self.streams[&stream], &mut self.world);
        let download = || {
            world.lend((part, None), |from, _| {
                stream.download(&*shaped(from, part)?)
            })
        };
        compare(&mut self.model, part, download).map(drop)
    }

    fn guard(&mut self, memory: Id, salt: Option<u32>) -> Result<()> {
        let Some(Memory::Pinned(pinned)) = self.world.memory.get_mut(&memory) else {
            unreachable!("only pinned memory has guards");
        };
        let whole = self.model.whole(memory);
        let is_lent = compare(&mut self.model, &whole, || match salt {
            None => Ok(pinned.read()?.to_vec()),
            Some(salt) => {
                let mut guard = pinned.write()?;
                let before = guard.to_vec();
                scramble(&mut guard, salt);
                Ok(before)
            }
        })?;
        if let Some(salt) = salt.filter(|_| is_lent) {
            self.model.scramble(&whole, salt);
            self.model.see("wrote through a guard");
        }
        Ok(())
    }

    /// Reads all that is left, before any wait that would hide a read's own want of order.
    pub fn finish(&mut self) -> Result<()> {
        const LAST: Id = Id::MAX;
        self.step(&Step::NewStream(LAST))?;
        for memory in self.model.held.clone() {
            let stains = self.model.memory[&memory].stains.clone();
            let mut start = 0;
            for run in stains.chunk_by(|a, b| a == b) {
                let end = start + run.len();
                // One spoiled element fails a read, so each end of such a run is read alone.
                let ends = [start..start + 1, end - 1..end];
                let ends = ends.into_iter().filter(|_| !run[0].is_empty());
                for range in ends.chain(iter::once(start..end)) {
                    self.step(&Step::Read(LAST, Part::new(memory, range)))?;
                }
                start = end;
            }
        }
        self.step(&Step::Synchronize(Target::Device))?;
        let (logs, expected) = (self.world.logs.lock().unwrap(), &self.model.logs);
        ensure!(
            *logs == *expected,
            "the callbacks logged {logs:?}, and not {expected:?}"
        );
        ensure!(
            !self.is_misinformed.load(Relaxed),
            "a callback was told of a failure that there was not"
        );
        Ok(())
    }
}

/// Checks a read, and returns whether it gave values. It goes on past loops' bounds, each of
/// which is reported once.
fn compare(
    model: &mut Model,
    part: &Part,
    mut read: impl FnMut() -> warpsmith::Result<Vec<u32>>,
) -> Result<bool> {
    for _ in 0..=part.len() {
        let (outcome, stains) = (
            read(),
            Vec::from_iter(model.stains(part).map(|stain| stain.clone())),
        );
        model.doubts.check_read(&stains, outcome.as_ref().err())?;
        model.see(format!("a read gave {}", name(&outcome)));
        match outcome {
            Ok(found) => {
                let wanted = model.values(part);
                let wrong = Vec::from_iter((0..wanted.len()).filter(|&i| found[i] != wanted[i]));
                ensure!(wrong.is_empty(), "elements {wrong:?} of {part:?} are wrong");
                return Ok(true);
            }
            Err(Error::TurnLimit { .. }) => {}
            Err(_) => return Ok(false),
        }
    }
    bail!("a loop's bound is reported again and again")
}

fn name<T>(outcome: &warpsmith::Result<T>) -> &'static str {
    match outcome {
        Ok(_) => "Ok",
        Err(Error::Panic(_)) => "Panic",
        Err(Error::TurnLimit { .. }) => "TurnLimit",
        Err(Error::CallbackPanic { .. }) => "CallbackPanic",
        Err(_) => "another error",
    }
}

/// All of a recording but the values that an update can always change.
fn outline(nodes: &[Node]) -> Vec<String> {
    let outline = |node: &Node| match node {
        Node::Op(op) => format!("{} {:?}", variant(&op.kind), node.uses()),
        Node::Order(..) => format!("{node:?}"),
        Node::Conditional(form, condition, bodies) => {
            let sizes = Vec::from_iter(bodies.iter().map(Vec::len));
            format!("{} {condition:?} {sizes:?}", variant(form))
        }
        Node::Child(body) => format!("Child {}", body.len()),
        _ => format!("{} {:?}", variant(node), node.uses()),
    };
    flatten(nodes).into_iter().map(outline).collect()
}
