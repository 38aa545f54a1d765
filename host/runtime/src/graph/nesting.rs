//! Nodes that hold other recordings: child graphs and conditional nodes.

use smallvec::smallvec;

use super::kernel::Kernel;
use super::node::Other;
use super::recorded::{Kind, Recorded};
use crate::backend::Conditional;
use crate::held::Held;
use crate::operand::{Effect, Operand};
use crate::report::Source;
use crate::{GraphError, Node, Readable, Recording, Result, partition};

/// A condition is one `u32`, which kernels write. A node reads it on the device when its turn comes.
///
/// The handles of a body's nodes go on naming them. A body cannot hold signals or host callbacks,
/// and a child graph cannot hold signals or conditional nodes.
impl Recording {
    /// Records all of another recording as one node.
    pub fn child(&mut self, child: Self) -> Result<Node<Other>> {
        self.check_body(&child, &Kind::Child)?;
        Ok(self.nest(Recorded::new(Kind::Child), vec![child]))
    }

    /// Runs `then` if the condition is not zero.
    pub fn if_then(&mut self, condition: &impl Readable<u32>, then: Self) -> Result<Node<Other>> {
        self.branch(Conditional::If, condition, vec![then])
    }

    /// Runs `then` if the condition is not zero, and else `otherwise`. It needs a driver for CUDA 12.8.
    pub fn if_else(
        &mut self,
        condition: &impl Readable<u32>,
        then: Self,
        otherwise: Self,
    ) -> Result<Node<Other>> {
        self.branch(Conditional::If, condition, vec![then, otherwise])
    }

    /// Runs the body with this index, or none if there is no such body. It needs a driver for CUDA 12.8.
    pub fn switch(
        &mut self,
        index: &impl Readable<u32>,
        bodies: impl IntoIterator<Item = Self>,
    ) -> Result<Node<Other>> {
        self.branch(Conditional::Switch, index, bodies.into_iter().collect())
    }

    /// Runs `body` for as long as the condition is not zero, which is tested before each turn.
    ///
    /// After `max_turns` the loop ends and the replay goes on. If the condition was still true,
    /// the host gets [`Error::TurnLimit`](crate::Error::TurnLimit).
    pub fn while_loop(
        &mut self,
        condition: &impl Readable<u32>,
        max_turns: u64,
        mut body: Self,
    ) -> Result<Node<Other>> {
        if max_turns == 0 {
            return Err(GraphError::NothingToRun.into());
        }
        let kind = Kind::Conditional(Conditional::While, 1);
        self.check_body(&body, &kind)?;
        let condition = self.hold_condition(condition)?;
        let turns = Held::workspace(&self.device, size_of::<u64>())?;
        let decide = |max_turns| {
            (self.device).decide(condition.addresses.start, turns.addresses.start, max_turns)
        };
        let (first, mut again) = (Kernel::from(decide(0)?), Kernel::from(decide(max_turns)?));
        again.source = Some(Source::Loop(max_turns));
        body.edges.add_last(Recorded {
            kernels: smallvec![again],
            ..Recorded::new(Kind::Turn)
        });
        let node = Recorded {
            kernels: smallvec![first],
            memory: smallvec![condition],
            workspace: Some(turns),
            ..Recorded::new(kind)
        };
        Ok(self.nest(node, vec![body]))
    }

    fn branch(
        &mut self,
        kind: Conditional,
        condition: &impl Readable<u32>,
        bodies: Vec<Self>,
    ) -> Result<Node<Other>> {
        let count = u32::try_from(bodies.len()).ok().filter(|count| *count > 0);
        let count = count.ok_or(GraphError::NothingToRun)?;
        if (kind, count) != (Conditional::If, 1) && !self.device.backend().has_switches() {
            return Err(self.unsupported(
                "ELSE and SWITCH nodes need a driver for CUDA 12.8, which is release 570 or later",
            ));
        }
        let kind = Kind::Conditional(kind, count);
        (bodies.iter()).try_for_each(|body| self.check_body(body, &kind))?;
        let condition = self.hold_condition(condition)?;
        let node = Recorded {
            kernels: smallvec![self.device.decide(condition.addresses.start, 0, 0)?.into()],
            memory: smallvec![condition],
            ..Recorded::new(kind)
        };
        Ok(self.nest(node, bodies))
    }

    fn hold_condition(&self, condition: &impl Readable<u32>) -> Result<Held> {
        let region = condition.region();
        if region.len != 1 {
            return Err(GraphError::ConditionLength { len: region.len }.into());
        }
        let operand = Operand::of::<u32>(region, Effect::Reads);
        Held::new(&self.device, operand, || "the condition".to_owned())
    }

    fn check_body(&self, body: &Self, parent: &Kind) -> Result<()> {
        let is_child = matches!(parent, Kind::Child);
        let within = match is_child {
            true => "a child graph",
            false => "the body of a conditional node",
        };
        self.device.check_owns(&body.device, within)?;
        partition::check_same(
            (within, &body.partition),
            ("the recording", &self.partition),
        )?;
        let barred = body.edges.nodes.iter().find_map(|node| match &node.kind {
            Kind::Signal(_) | Kind::Wait(_) => Some("a signal or a wait for one"),
            Kind::Conditional(..) if is_child => Some("a conditional node"),
            Kind::Call(..) if !is_child => Some("a host callback"),
            Kind::Captured(captured) if !is_child && !captured.suits_a_body() => {
                Some("captured calls other than launches, copies and memsets")
            }
            _ => None,
        });
        barred.map_or(Ok(()), |what| {
            Err(GraphError::Nesting { within, what }.into())
        })
    }

    fn nest(&mut self, node: Recorded, bodies: Vec<Self>) -> Node<Other> {
        let (mut nested, mut shares) = (Vec::new(), Vec::new());
        for body in bodies {
            shares.push((body.origins, body.edges.nodes.len()));
            nested.extend(body.edges.nodes);
        }
        let index = self.edges.add(node, nested);
        let mut first = index + 1;
        for (body, (origins, count)) in (0..).zip(shares) {
            self.origins.take_in(origins, first);
            for node in &mut self.edges.nodes[first..first + count] {
                node.after.iter_mut().for_each(|before| *before += first);
                let within = node.parent.map(|(parent, body)| (first + parent, body));
                node.parent = within.or(Some((index, body)));
            }
            first += count;
        }
        self.origins.handle(index)
    }
}
