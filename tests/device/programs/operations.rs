//! Draws operations and recordings at random, over the memory that a program has at the time.

use fastrand::Rng;

use super::model::Model;
use super::program::{Form, Kind, Node, Op, Part, SIGNALS, ops};

pub struct Draw<'a> {
    pub rng: &'a mut Rng,
    pub model: &'a Model,
    /// Whether kernels may panic. What they spoil shows no order, so most programs have none.
    pub is_risky: bool,
}

/// What a body may hold.
#[derive(Clone, Copy)]
struct Room {
    depth: u32,
    conditionals: bool,
    callbacks: bool,
}

impl Draw<'_> {
    /// True this many times in a hundred.
    pub fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    /// A part of this length, or of any.
    pub fn part(&mut self, len: Option<usize>) -> Option<Part> {
        let memory = *self.rng.choice(&self.model.held)?;
        let size = self.model.whole(memory).len();
        let len = match len {
            Some(len) => len,
            None if self.chance(3) => 0,
            None if self.chance(35) => size,
            None if self.chance(50) => size / [2, 4][self.rng.usize(..2)],
            None => self.rng.usize(..=size),
        };
        let mut start = self.rng.usize(..=size.checked_sub(len)?);
        if len > 0 && self.chance(60) {
            start -= start % len;
        }
        Some(Part::new(memory, start..start + len))
    }

    /// As [`part`](Self::part), but often a block of a matrix. Blocks of one length have one shape.
    pub fn part_or_block(&mut self, len: Option<usize>) -> Option<Part> {
        let [rows, cols] = match len {
            Some(len) if len % 2 == 0 => [len / 2, 2],
            Some(len) => [len, 1],
            None => [self.rng.usize(2..9), 2],
        };
        if rows < 2 || !self.chance(25) {
            return self.part(len);
        }
        let pitch = [4, 4, 4, 3, 8][self.rng.usize(..5)];
        let block = Some([rows, cols, pitch]);
        let span = self.part(Some((rows - 1) * pitch + cols));
        span.map(|span| Part { block, ..span })
            .or_else(|| self.part(len))
    }

    pub fn kind(&mut self) -> Kind {
        match self.rng.u32(..20) {
            0..2 => Kind::Stir,
            2..4 if self.is_risky => Kind::Risk([1, 3, 7, 7][self.rng.usize(..4)]),
            2..4 => Kind::Risk(u32::MAX),
            4..13 => Kind::Mix,
            13 => Kind::Spread(u32::MAX),
            14 | 15 => Kind::Total,
            16 => Kind::Tally,
            17 | 18 => Kind::Copy,
            _ => Kind::Fill,
        }
    }

    pub fn op(&mut self, kind: Kind) -> Op {
        loop {
            let to = match kind.writes_blocks() {
                true => self.part_or_block(None),
                false => self.part((kind == Kind::Total).then_some(1)),
            };
            if let Some(to) = to
                && let Some(op) = self.op_to(kind, to)
            {
                return op;
            }
        }
    }

    fn op_to(&mut self, kind: Kind, to: Part) -> Option<Op> {
        let from = match kind {
            Kind::Stir | Kind::Fill => None,
            Kind::Copy => Some(self.part_or_block(Some(to.len()))?),
            _ => Some(self.part(None)?),
        };
        let is_apart = from.as_ref().is_none_or(|from| {
            let (a, b) = (&from.range, &to.range);
            from.memory != to.memory || a.end <= b.start || b.end <= a.start
        });
        is_apart.then(|| self.op_between(kind, to, from))
    }

    /// With new values.
    pub fn op_between(&mut self, kind: Kind, to: Part, from: Option<Part>) -> Op {
        let shape = (self.rng.u32(1..4), 32 * self.rng.u32(1..3));
        Op {
            kind,
            to,
            from,
            salt: self.rng.u32(..),
            is_slow: self.chance(25),
            shape: self.chance(70).then_some(shape),
        }
    }

    pub fn any_op(&mut self) -> Op {
        let kind = self.kind();
        self.op(kind)
    }

    /// What may take an operation's place: it with new values, other memory, or another kernel.
    pub fn change(&mut self, old: &Op, moves: u32) -> Op {
        let is_held = old
            .parts()
            .all(|part| self.model.held.contains(&part.memory));
        if is_held && !self.chance(moves) {
            return self.op_between(old.kind, old.to.clone(), old.from.clone());
        }
        let kind = Some(self.kind()).filter(|kind| kind.is_like(old.kind) && self.chance(30));
        match self.op_to(old.kind, old.to.clone()) {
            Some(op) if is_held && self.chance(30) => op,
            _ => self.op(kind.unwrap_or(old.kind)),
        }
    }

    /// More small writes to one memory, or reads of one part, than the runtime remembers singly.
    pub fn crowd(&mut self) -> Vec<Op> {
        let held = self.model.held.iter().map(|&id| self.model.whole(id));
        let Some(all) = self
            .rng
            .choice(Vec::from_iter(held.filter(|all| all.len() >= 80)))
        else {
            return Vec::new();
        };
        let shared = self.part(None).filter(|from| from.memory != all.memory);
        let shared = shared.filter(|_| self.chance(70));
        let kind = shared.as_ref().map_or(Kind::Stir, |_| Kind::Mix);
        let count = self.rng.usize(34..=80);
        let (width, slow) = (all.len() / count, self.rng.usize(..count));
        let mut ops = Vec::from_iter((0..count).map(|at| {
            let to = Part::new(all.memory, at * width..(at + 1) * width);
            Op {
                is_slow: at == slow || self.chance(3),
                shape: Some((1, 32)),
                ..self.op_between(kind, to, shared.clone())
            }
        }));
        self.rng.shuffle(&mut ops);
        ops
    }

    /// A slow read of what one of a crowd wrote, perhaps a read of all that memory, and then a
    /// write of the same part. Nothing else need order them.
    pub fn probe(&mut self, crowd: &[Op]) -> Vec<Op> {
        let slow = crowd.iter().find(|op| op.is_slow);
        let early = self.rng.choice(&crowd[..crowd.len().min(8)]);
        let Some(Op { to: part, .. }) = (if self.chance(60) { slow } else { early }) else {
            return Vec::new();
        };
        let mut ops = Vec::new();
        let all = self.chance(70).then(|| self.model.whole(part.memory));
        for (from, is_slow) in [(Some(part.clone()), true), (all, false)] {
            let to = self.part(Some(4)).filter(|to| to.memory != part.memory);
            if let (Some(to), Some(_)) = (to, &from) {
                let op = self.op_between(Kind::Mix, to, from);
                ops.push(Op { is_slow, ..op });
            }
        }
        ops.push(self.op_between(Kind::Stir, part.clone(), None));
        ops
    }

    pub fn recording(&mut self) -> Vec<Node> {
        let room = Room {
            depth: 0,
            conditionals: true,
            callbacks: true,
        };
        let most = [2, 5, 12][self.rng.usize(..3)];
        let mut nodes = self.body(room, most);
        if self.chance(25) {
            nodes.insert(self.rng.usize(..=nodes.len()), Node::Call(self.rng.u32(..)));
        }
        // Work before a wait or after a signal may need a crossing, which would hide a wrong edge.
        for signal in 0..SIGNALS {
            let anywhere = self.chance(40).then(|| self.rng.usize(..=nodes.len()));
            match self.rng.u32(..6) {
                0 => nodes.insert(anywhere.unwrap_or(nodes.len()), Node::Signal(signal)),
                1 => nodes.insert(anywhere.unwrap_or(0), Node::Wait(signal)),
                _ => {}
            }
        }
        nodes
    }

    pub fn crowded_recording(&mut self) -> Vec<Node> {
        let mut nodes = Vec::new();
        for _ in 0..self.rng.u32(1..4) {
            nodes.extend((0..self.rng.u32(..3)).map(|_| Node::Op(self.any_op())));
            let crowd = self.crowd();
            let probe = self.probe(&crowd);
            nodes.extend(crowd.into_iter().chain(probe).map(Node::Op));
            nodes.extend((0..self.rng.u32(1..5)).map(|_| Node::Op(self.any_op())));
        }
        nodes
    }

    fn body(&mut self, room: Room, most: usize) -> Vec<Node> {
        let mut nodes = Vec::new();
        let inside = Room {
            depth: room.depth + 1,
            ..room
        };
        let least = usize::from(!self.chance(4));
        for _ in 0..self.rng.usize(least..=most) {
            let place = self.rng.usize(..=nodes.len());
            match self.rng.u32(..40) {
                0 => nodes.push(Node::Join),
                1 | 2 => nodes.push(Node::Order(self.rng.usize(..=place), place)),
                3 if room.callbacks => nodes.push(Node::Relay(self.op(Kind::Copy))),
                4..7 if room.depth < 2 => {
                    let room = Room {
                        conditionals: false,
                        ..inside
                    };
                    nodes.push(Node::Child(self.body(room, 4)));
                }
                7..12 if room.depth < 2 && room.conditionals => {
                    let room = Room {
                        callbacks: false,
                        ..inside
                    };
                    nodes.extend(self.conditional(room));
                }
                _ => nodes.push(Node::Op(self.any_op())),
            }
        }
        nodes
    }

    /// A conditional node, after one that makes its condition small.
    fn conditional(&mut self, room: Room) -> [Node; 2] {
        let (form, count, mask) = match self.rng.u32(..5) {
            0 => (Form::If, 1, 1),
            1 => (Form::IfElse, 2, 2),
            2 => (Form::Switch, self.rng.usize(1..4), 3),
            _ => (Form::While(self.rng.u64(1..5)), 1, 1),
        };
        let decide = loop {
            if let Some(to) = self.part(Some(1))
                && let Some(op) = self.op_to(Kind::Spread(mask), to)
            {
                break op;
            }
        };
        let mut bodies = Vec::from_iter((0..count).map(|_| self.body(room, 3)));
        if let Form::While(_) = form {
            let stir = self.op_between(Kind::Stir, decide.from.clone().unwrap(), None);
            bodies[0].extend([stir, decide.clone()].map(Node::Op));
        }
        let node = Node::Conditional(form, decide.to.clone(), bodies);
        [Node::Op(decide), node]
    }

    /// A recording like this one, in which about `moves` in a hundred operations have other memory.
    pub fn revision(&mut self, old: &[Node], moves: u32) -> Vec<Node> {
        let mut nodes = old.to_vec();
        for op in ops(&mut nodes) {
            if !self.chance(30)
                || op
                    .parts()
                    .any(|part| !self.model.held.contains(&part.memory))
            {
                *op = self.change(op, moves);
            }
        }
        let is_free = |signal: usize| {
            let uses =
                |node: &Node| matches!(node, Node::Signal(s) | Node::Wait(s) if *s == signal);
            !old.iter().any(uses)
        };
        let mut free = (0..SIGNALS).find(|&signal| is_free(signal));
        for node in &mut nodes {
            match node {
                Node::Call(number) => *number = self.rng.u32(..),
                Node::Relay(copy) => *copy = self.change(copy, moves),
                Node::Conditional(Form::While(bound), ..) => *bound = self.rng.u64(1..5),
                Node::Conditional(_, condition, _) if self.chance(moves) => {
                    *condition = self.part(Some(1)).unwrap_or(condition.clone());
                }
                Node::Signal(signal) | Node::Wait(signal) if self.chance(20) => {
                    *signal = free.take().unwrap_or(*signal);
                }
                _ => {}
            }
        }
        nodes
    }
}
