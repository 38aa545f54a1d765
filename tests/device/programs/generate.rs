//! Draws a program's next steps at random. The host seldom waits, since that would hide races.

use fastrand::Rng;

use super::model::Model;
use super::operations::Draw;
use super::program::{Id, Kind, Node, Part, SIGNALS, Step, Target, ops};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    Streams,
    Graphs,
    /// Many views of one memory, and graphs of hundreds of nodes.
    Crowds,
}

pub struct Generator {
    rng: Rng,
    style: Style,
    is_risky: bool,
    names: Id,
}

impl Generator {
    pub fn new(style: Style, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self {
            is_risky: rng.u32(..4) == 0,
            rng,
            style,
            names: 0,
        }
    }

    /// How often to call [`next`](Self::next).
    pub fn length(&mut self) -> usize {
        match self.style {
            Style::Crowds => self.rng.usize(10..24),
            _ => self.rng.usize(15..70),
        }
    }

    pub fn next(&mut self, model: &Model) -> Vec<Step> {
        self.names += 2;
        let mut next = Next {
            name: self.names,
            stream: self.rng.choice(&model.streams).copied().unwrap_or(0),
            draw: Draw {
                rng: &mut self.rng,
                model,
                is_risky: self.is_risky,
            },
        };
        let usable = model.held.iter().filter(|&&id| model.whole(id).len() >= 8);
        if model.streams.len() < 3 {
            return vec![Step::NewStream(next.name)];
        } else if usable.count() < 4 {
            return next.allocate(self.style);
        }
        let steps = match self.style {
            Style::Crowds => next.in_crowds(),
            Style::Graphs if next.draw.chance(65) => next.on_graphs(),
            _ => next.on_streams(self.style),
        };
        steps.unwrap_or_default()
    }
}

struct Next<'a> {
    draw: Draw<'a>,
    /// This and the next are for what the steps make.
    name: Id,
    stream: Id,
}

impl Next<'_> {
    fn pick<'a>(&mut self, among: impl IntoIterator<Item = &'a Id>) -> Option<Id> {
        self.draw.rng.choice(Vec::from_iter(among)).copied()
    }

    fn allocate(&mut self, style: Style) -> Vec<Step> {
        let len = match style {
            Style::Crowds => self.draw.rng.usize(80..200),
            _ => [0, 1, 8, 16, 16, 32, 32, 45, 64, 150][self.draw.rng.usize(..10)],
        };
        let new = match self.draw.chance(20) {
            true => Step::NewPinned(self.name, len),
            false => Step::NewBuffer(self.stream, self.name, len),
        };
        let all = Part::new(self.name, 0..len);
        let stir = self.draw.op_between(Kind::Stir, all, None);
        vec![new, Step::Run(self.stream, stir)]
    }

    fn on_streams(&mut self, style: Style) -> Option<Vec<Step>> {
        let (model, stream, salt) = (self.draw.model, self.stream, self.draw.rng.u32(..));
        let step = match self.draw.rng.u32(..100) {
            0..4 => return Some(self.allocate(style)),
            4..8 => Step::Drop(self.pick(&model.held)?),
            8 => Step::NewStream(self.name),
            9 => Step::Drop(stream),
            10 => Step::Drop(self.pick(model.events.keys())?),
            11..13 => Step::Relay(stream, self.draw.op(Kind::Copy)),
            13..15 => Step::Call(stream, salt, self.draw.chance(20)),
            15..21 => Step::RecordEvent(stream, self.name),
            21..27 => Step::WaitEvent(stream, self.pick(model.events.keys())?),
            27 => Step::Write(stream, self.draw.part_or_block(None)?, salt),
            28 | 29 => Step::Read(stream, self.draw.part_or_block(None)?),
            30 | 31 => {
                let pinned = model.held.iter().filter(|id| model.memory[id].is_pinned);
                Step::Guard(self.pick(pinned)?, self.draw.chance(60).then_some(salt))
            }
            32 => Step::Synchronize(Target::Stream(stream)),
            33 => Step::Synchronize(Target::Event(self.pick(model.events.keys())?)),
            _ => Step::Run(stream, self.draw.any_op()),
        };
        Some(vec![step])
    }

    fn on_graphs(&mut self) -> Option<Vec<Step>> {
        let (model, stream) = (self.draw.model, self.stream);
        let id = self.pick(model.graphs.keys());
        let Some(id) = id.filter(|_| model.graphs.len() > 3 || self.draw.chance(75)) else {
            return Some(vec![Step::Record(self.name, self.draw.recording())]);
        };
        let signal = self.draw.rng.usize(..SIGNALS);
        let change = match self.draw.rng.u32(..100) {
            0..4 => return Some(vec![Step::Drop(id)]),
            4 => return Some(vec![Step::Upload(stream, id)]),
            5 => return Some(vec![Step::Signal(stream, signal)]),
            6..10 => {
                let wait = Step::WaitEvent(stream, self.name);
                let then = Step::Run(stream, self.draw.any_op());
                return Some(vec![Step::SignalEvent(signal, self.name), wait, then]);
            }
            10..15 => return Some(self.chain(signal)),
            15..58 => Some(self.change(id)?),
            _ => None,
        };
        // A replay that is still queued must keep its values.
        let mut steps = Vec::new();
        if change.is_some() && self.draw.chance(30) {
            steps = self.replay(id);
        }
        steps.extend(change);
        steps.extend(self.replay(id));
        Some(steps)
    }

    /// Odd and even steps, each of which waits for the other. Unless it is started, it is refused.
    fn chain(&mut self, first: usize) -> Vec<Step> {
        let (mut steps, second) = (Vec::new(), (first + 1) % SIGNALS);
        for (id, awaited, given) in [(self.name, first, second), (self.name + 1, second, first)] {
            let mut nodes = vec![Node::Wait(awaited)];
            nodes.extend((0..self.draw.rng.u32(1..4)).map(|_| Node::Op(self.draw.any_op())));
            nodes.push(Node::Signal(given));
            if id == self.name && self.draw.chance(25) {
                // It asks, and then waits for the answer: a handshake.
                nodes.reverse();
            }
            steps.push(Step::Record(id, nodes));
        }
        steps.extend((self.draw.chance(75)).then_some(Step::Signal(self.stream, first)));
        for turn in 0..self.draw.rng.usize(2..6) {
            let stream = self.pick(&self.draw.model.streams).unwrap_or(self.stream);
            steps.push(Step::Replay(stream, self.name + turn % 2));
        }
        steps
    }

    fn change(&mut self, id: Id) -> Option<Step> {
        let graph = &self.draw.model.graphs[&id];
        let count = ops(&mut graph.nodes.clone()).len();
        let (place, may_rebuild) = (self.draw.rng.choice(0..count), self.draw.chance(40));
        Some(match self.draw.rng.u32(..20) {
            0..9 => Step::Set(id, place?, self.draw.change(graph.op(place?)?, 70)),
            9..12 => match self.pick(&graph.disabled).filter(|_| self.draw.chance(70)) {
                Some(place) => Step::Enable(id, place, true),
                None => Step::Enable(id, place?, false),
            },
            12..18 => {
                let moves = [0, 20, 50, 100][self.draw.rng.usize(..4)];
                Step::Update(id, self.draw.revision(&graph.nodes, moves), may_rebuild)
            }
            18 => {
                let mut nodes = self.draw.revision(&graph.nodes, 0);
                let place = self.draw.rng.choice(0..nodes.len())?;
                nodes[place] = Node::Op(self.draw.any_op());
                Step::Update(id, nodes, may_rebuild)
            }
            _ => Step::Update(id, self.draw.recording(), may_rebuild),
        })
    }

    /// Mostly, what gives the graph's signals comes first.
    fn replay(&mut self, id: Id) -> Vec<Step> {
        let (model, mut steps) = (self.draw.model, Vec::new());
        for signal in (0..SIGNALS).filter(|&signal| model.graphs[&id].waits_for(signal)) {
            let gives = |giver: &&Id| {
                model.graphs[giver].gives(signal) && model.stale_signal(**giver).is_none()
            };
            let giver = self.pick(model.graphs.keys().filter(gives));
            let stream = self.pick(&model.streams).unwrap_or(self.stream);
            let step = giver.map_or(Step::Signal(stream, signal), |id| Step::Replay(stream, id));
            steps.extend(self.draw.chance(85).then_some(step));
        }
        let stream = self.pick(&model.streams).unwrap_or(self.stream);
        steps.push(Step::Replay(stream, id));
        steps
    }

    fn in_crowds(&mut self) -> Option<Vec<Step>> {
        let stream = self.stream;
        Some(match self.draw.rng.u32(..10) {
            0 | 1 => vec![
                Step::Record(self.name, self.draw.crowded_recording()),
                Step::Replay(stream, self.name),
            ],
            2 => {
                let (crowd, other) = (self.draw.crowd(), self.pick(&self.draw.model.streams)?);
                let probe = self
                    .draw
                    .probe(&crowd)
                    .into_iter()
                    .map(|op| Step::Run(other, op));
                let crowd = crowd.into_iter().map(|op| Step::Run(stream, op));
                crowd.chain(probe).collect()
            }
            3 => {
                let id = self.pick(self.draw.model.graphs.keys())?;
                vec![self.change(id)?, Step::Replay(stream, id)]
            }
            _ => return self.on_streams(Style::Crowds),
        })
    }
}
