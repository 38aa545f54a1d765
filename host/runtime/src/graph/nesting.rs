//! Nodes that hold other recordings: child graphs and conditional nodes.

use super::kernel::Workspace;
use super::node::Other;
use super::recorded::{Kind, Recorded};
use super::tree::Own;
use crate::backend::Conditional;
use crate::device::partition;
use crate::launch::Parts;
use crate::launch::builtin::Decision;
use crate::memory::{Operand, RetainedOperand};
use crate::sync::Effect;
use crate::{GraphError, Node, Readable, Recording, Result};

/// Up to this many nodes inside another, each is compared with its neighbours, which gives the fewest edges.
const FEW: usize = 128;

/// A condition is one `u32`, which kernels write. A node reads it on the device, when it runs.
///
/// The handles of a body's nodes go on naming them. A body cannot hold signals or host callbacks,
/// and a child graph cannot hold signals or conditional nodes.
impl Recording {
    /// Records all of another recording as one node.
    #[doc(alias = "cuGraphAddChildGraphNode")]
    pub fn child(&mut self, child: Self) -> Result<Node<Other>> {
        self.check_body(&child, &Kind::Child)?;
        self.unfit_for_body = self.unfit_for_body.or(child.barred(false));
        Ok(self.nest(Recorded::new(Kind::Child), vec![child]))
    }

    /// Runs `then` if the condition is not zero.
    #[doc(alias = "conditional node")]
    pub fn if_then(&mut self, condition: &impl Readable<u32>, then: Self) -> Result<Node<Other>> {
        self.conditional(Conditional::If, condition, vec![then], None)
    }

    /// Runs `then` if the condition is not zero, and else `otherwise`. It needs a driver for CUDA 12.8.
    pub fn if_else(
        &mut self,
        condition: &impl Readable<u32>,
        then: Self,
        otherwise: Self,
    ) -> Result<Node<Other>> {
        self.conditional(Conditional::If, condition, vec![then, otherwise], None)
    }

    /// Runs the body with this index, or none if there is no such body. It needs a driver for CUDA 12.8.
    pub fn switch(
        &mut self,
        index: &impl Readable<u32>,
        bodies: impl IntoIterator<Item = Self>,
    ) -> Result<Node<Other>> {
        self.conditional(Conditional::Switch, index, Vec::from_iter(bodies), None)
    }

    /// Runs `body` for as long as the condition is not zero, which is tested before each turn.
    ///
    /// After `max_turns` the loop ends and the replay goes on. If the condition was still true,
    /// the host gets [`Error::TurnLimit`](crate::Error::TurnLimit). A turn in which a kernel
    /// panics is the last. So is the first, if the loop reads what an earlier node's panic spoiled.
    #[doc(alias = "conditional node")]
    pub fn while_loop(
        &mut self,
        condition: &impl Readable<u32>,
        max_turns: u64,
        body: Self,
    ) -> Result<Node<Other>> {
        self.conditional(Conditional::While, condition, vec![body], Some(max_turns))
    }

    /// Only a loop has `max_turns`.
    fn conditional(
        &mut self,
        kind: Conditional,
        condition: &impl Readable<u32>,
        mut bodies: Vec<Self>,
        max_turns: Option<u64>,
    ) -> Result<Node<Other>> {
        let count = u32::try_from(bodies.len()).unwrap_or(0);
        if count == 0 || max_turns == Some(0) {
            return Err(GraphError::NothingToRun.into());
        }
        if (kind == Conditional::Switch || count > 1) && !self.device.backend().has_switches() {
            return Err(self.device.info().id.unsupported(
                "ELSE and SWITCH nodes need a driver for CUDA 12.8, which is release 570 or later",
            ));
        }
        let mut node = Recorded::new(Kind::Conditional(kind, count));
        (bodies.iter()).try_for_each(|body| self.check_body(body, &node.kind))?;
        let region = condition.region();
        if region.len != 1 {
            return Err(GraphError::ConditionLength { len: region.len }.into());
        }
        let (device, condition) = (&self.device, Operand::of::<u32>(region, Effect::Reads));
        let name = || "the condition".to_owned();
        (node.memory).push(RetainedOperand::new(device, condition, name)?);

        let turns = max_turns.map(|_| {
            Workspace::new(
                device,
                Parts {
                    zeroed: size_of::<u64>(),
                    scratch: 0,
                },
                None,
            )
        });
        node.workspace = turns.transpose()?;
        let mut decision = Decision {
            value: condition.address,
            turns: node
                .workspace
                .as_ref()
                .map_or(0, |own| own.addresses().zeroed),
            ..Decision::default()
        };
        node.kernels.push(device.decide(decision, 0)?);
        if let Some(max_turns) = max_turns {
            decision.max_turns = max_turns;
            let mut end = Recorded::new(Kind::LoopEnd);
            end.kernels.push(device.decide(decision, 0)?);
            bodies[0].edges.add_last(end);
        }
        Ok(self.nest(node, bodies))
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
        body.barred(is_child).map_or(Ok(()), |what| {
            Err(GraphError::Nesting { within, what }.into())
        })
    }

    /// What it holds that a child graph cannot, or else that the body of a conditional node cannot.
    fn barred(&self, is_child: bool) -> Option<&'static str> {
        let own = self.edges.nodes.iter().find_map(|node| match &node.kind {
            Kind::Signal(_) | Kind::Wait(_) => Some("a signal or a wait for one"),
            Kind::Conditional(..) if is_child => Some("a conditional node"),
            Kind::Call(..) if !is_child => Some("a host callback"),
            Kind::Captured(captured) if !is_child && !captured.suits_a_body() => {
                Some("captured calls other than launches, copies and memsets")
            }
            _ => None,
        });
        own.or(self.unfit_for_body.filter(|_| !is_child))
    }

    /// The number of nodes at all depths.
    pub(super) fn len(&self) -> usize {
        self.tree.place(self.edges.nodes.len())
    }

    /// A node inside is looked at again only when the recording that holds it has doubled, or is small.
    fn nest(&mut self, mut node: Recorded, bodies: Vec<Self>) -> Node<Other> {
        let count = bodies.iter().map(Self::len).sum();
        node.nested = count;
        let (mut ids, mut large) = (Vec::new(), Vec::new());
        for body in bodies {
            let (recording, (nodes, its_largest)) = (body.tree.id, body.edges.into_parts());
            if let Some((index, extent)) = its_largest {
                large.push((nodes[index].nested, Own { recording, index }, extent));
            }
            self.tree.hold(body.tree, nodes);
            ids.push(recording);
        }
        let index = if count > self.len().max(FEW) {
            let largest = large.into_iter().max_by_key(|(nested, ..)| *nested);
            let (known, extent) = largest.map(|(_, node, extent)| (node, extent)).unzip();
            let inside = self.tree.nodes_within(&ids, known);
            (self.edges).add_large(node, &inside, extent.unwrap_or_default())
        } else {
            self.edges.add(node, &self.tree.nodes_within(&ids, None))
        };
        self.tree.add_nest(index, ids, count);
        self.tree.handle(index)
    }
}
