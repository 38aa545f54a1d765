//! Finds which of two values a loop's tests choose, by trying one iteration on numbers.
//!
//! A test may be spelled in many ways: with `total_cmp`, beside a filter, or in the integer code that compares
//! two 16-bit floats. Its answers show what it means.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::collections::BTreeMap;

use warpsmith_abi::model::Operation;

use super::body::{Action, Node};
use super::folds::Fold;
use super::rules::Analysis;
use super::walks::Walk;
use crate::finish::control::Set;
use crate::finish::graph::closure;
use crate::llvm::{Extension, Flow, IntegerOp, Operand, Type};

/// Each has neighbours that a coarser key would take for equal, and pairs whose low bits are in the other order.
const INTEGERS: [f64; 11] = [
    0.0,
    1.0,
    2.0,
    3.0,
    64.0,
    127.0,
    256.0,
    257.0,
    30_000.0,
    65_537.0,
    4_294_967_297.0,
];
const FLOATS: [f64; 8] = [-3e9, -2.0, -0.5, 0.0, 0.25, 0.375, 2.0, 7e8];

/// What a variable or an element of an array held, and what may take its place.
pub struct Candidates {
    /// The nodes that hold its value so far.
    pub old: Set,
    pub new: usize,
    /// The `phi` that gets its next value, or the store of that.
    pub end: usize,
}

/// One iteration, in which some nodes are given numbers.
struct Trial<'t> {
    analysis: &'t Analysis<'t, 't>,
    walk: &'t Walk,
    numbers: BTreeMap<usize, f64>,
    /// Whether an `Option` around the variable has a value.
    has_begun: bool,
    bits: RefCell<BTreeMap<usize, Option<u128>>>,
}

impl Analysis<'_, '_> {
    /// `Min` or `Max`, if the loop takes the new value by that order.
    pub(super) fn order_of_choice(&self, walk: &Walk, choice: &Candidates) -> Option<Operation> {
        let samples = self.samples(choice);
        // Whether it may take `new`, which must not depend on how far off the old value is.
        let takes = |new: f64, order: Ordering| {
            let olds = samples.iter().filter(|old| new.total_cmp(old) == order);
            let takes = |&old: &f64| self.trial(walk, &[(choice, old, new)]).takes(choice);
            let answers = Vec::from_iter(olds.map(takes));
            let any = answers.contains(&true);
            (!any || !answers.contains(&false)).then_some(any)
        };
        let ever =
            |order| (samples.iter()).try_fold(false, |any, &new| Some(any | takes(new, order)?));
        match (ever(Ordering::Greater)?, ever(Ordering::Less)?) {
            (true, false) => Some(Operation::Max),
            (false, true) => Some(Operation::Min),
            _ => None,
        }
    }

    /// Whether a later index may take the place of an earlier one whose key is the same.
    pub(super) fn takes_ties(&self, walk: &Walk, key: &Candidates, index: &Candidates) -> bool {
        (self.samples(key).iter()).any(|&tie| {
            self.trial(walk, &[(key, tie, tie), (index, 1.0, 2.0)])
                .takes(index)
        })
    }

    /// The nodes that hold the same number as these, in one type or another.
    fn aliases(&self, of: impl IntoIterator<Item = usize>) -> Set {
        let nodes = &self.body.nodes;
        let converts = |at: usize| self.is(at, |node| node.converts() && !node.truncates());
        let origins = closure(of, |at| {
            nodes[at].operand(0).filter(|_| self.is(at, Node::converts))
        });
        closure(origins, |at| {
            self.graph.users(at).filter(|&at| converts(at))
        })
    }

    fn samples(&self, choice: &Candidates) -> Vec<f64> {
        let aliases = self.aliases(choice.old.iter().copied().chain([choice.new]));
        let nodes = &self.body.nodes;
        // A filter may let through only what lies between two constants.
        let tests = aliases
            .iter()
            .flat_map(|&at| self.graph.users(at))
            .filter(|&at| self.is(at, Node::is_truth));
        let bounds = tests.filter_map(|at| nodes[at].instruction.inputs().get(1)?.number());
        let mut samples: Vec<_> = match aliases.iter().filter_map(|&at| nodes[at].width()).min() {
            Some(bits) => {
                let near = bounds.flat_map(|bound| [bound - 1.0, bound + 1.0]);
                let fits = |&x: &f64| {
                    (0.0..f64::from(bits.min(f64::MANTISSA_DIGITS) - 1).exp2()).contains(&x)
                };
                // No 16-bit float may be NaN.
                INTEGERS
                    .into_iter()
                    .chain(near)
                    .filter(|x| fits(x) && (bits != 16 || *x <= 30_000.0))
                    .collect()
            }
            None => {
                let near = bounds.flat_map(|bound| {
                    [0.999, 1.001].map(|factor| f64::from((bound * factor) as f32))
                });
                FLOATS
                    .into_iter()
                    .chain(near.filter(|x| x.is_normal()))
                    .collect()
            }
        };
        samples.sort_by(f64::total_cmp);
        samples.dedup();
        samples
    }

    fn trial<'t>(&'t self, walk: &'t Walk, choices: &[(&Candidates, f64, f64)]) -> Trial<'t> {
        let mut numbers = BTreeMap::new();
        for &(choice, old, new) in choices {
            // A choice among old and new is neither.
            let is_first = |&at: &usize| {
                let node = &self.body.nodes[at];
                !node.converts() && (node.inputs()).all(|input| input != choice.new)
            };
            let olds = self.aliases(choice.old.iter().copied().filter(is_first));
            numbers.extend(olds.into_iter().map(|at| (at, old)));
            numbers.extend(self.aliases([choice.new]).into_iter().map(|at| (at, new)));
        }
        Trial {
            analysis: self,
            walk,
            numbers,
            has_begun: self.is_payload(choices[0].0.end),
            bits: RefCell::default(),
        }
    }
}

impl Trial<'_> {
    fn node(&self, at: usize) -> &Node<'_> {
        &self.analysis.body.nodes[at]
    }

    fn takes(&self, choice: &Candidates) -> bool {
        let end = self.node(choice.end);
        let sources = |at: usize| match self.node(at).action {
            _ if at != choice.end && !choice.old.contains(&at) => Vec::new(),
            Action::Plain(Flow::Select | Flow::Phi) => {
                let chosen = self.chosen(at).into_iter();
                Vec::from_iter(chosen.filter_map(|position| self.node(at).operand(position)))
            }
            _ => self.node(at).inputs().collect(),
        };
        self.may_run(end.block) && closure([choice.end], sources).contains(&choice.new)
    }

    /// The positions of the operands that a `select` or a `phi` may give.
    fn chosen(&self, at: usize) -> Vec<usize> {
        let (body, node) = (self.analysis.body, self.node(at));
        if node.action == Action::Plain(Flow::Select) {
            return self
                .input(at, 0)
                .map_or(vec![1, 2], |test| vec![2 - test as usize]);
        }
        let is_open = |from: usize| {
            self.walk.blocks.contains(&from) && self.may_go(from, node.block) && self.may_run(from)
        };
        let edges = body.incoming(at).enumerate();
        Vec::from_iter(
            edges.filter_map(|(position, from)| from.is_some_and(is_open).then_some(position)),
        )
    }

    fn may_go(&self, from: usize, to: usize) -> bool {
        let body = self.analysis.body;
        let is_branch =
            self.node(body.terminator(from)).instruction.input_type() == Type::Integer(1);
        match body.control.successors[from][..] {
            [taken, other] if is_branch => (self.input(body.terminator(from), 0))
                .is_none_or(|test| to == if test == 1 { taken } else { other }),
            _ => true,
        }
    }

    fn may_run(&self, block: usize) -> bool {
        let predecessors = &self.analysis.body.control.predecessors;
        // Blocks are in reverse postorder, so only a loop's edge leads back.
        let earlier = |to: usize| {
            (predecessors[to].iter().copied()).filter(move |&from| {
                from < to && self.walk.blocks.contains(&from) && self.may_go(from, to)
            })
        };
        (self.walk.blocks.first()).is_some_and(|head| closure([block], earlier).contains(head))
    }

    fn input(&self, at: usize, position: usize) -> Option<u128> {
        match self.node(at).operand(position) {
            Some(input) => self.value(input),
            None => constant(self.node(at).instruction.inputs().get(position)?),
        }
    }

    /// A node's bits, if the trial's numbers decide them.
    fn value(&self, at: usize) -> Option<u128> {
        if let Some(&known) = self.bits.borrow().get(&at) {
            return known;
        }
        // An inner loop's value depends on itself.
        self.bits.borrow_mut().insert(at, None);
        let ty = self.node(at).instruction.result_type();
        let bits = match self.numbers.get(&at) {
            Some(&number) => encode(number, ty),
            None if self.walk.carried.contains(&at) => self.tag(at),
            None if self.analysis.is_inside(self.walk, at) => self.compute(at),
            None => None,
        };
        let bits = bits
            .map(|bits| bits & u128::MAX >> (u128::BITS - self.node(at).width().unwrap_or(128)));
        self.bits.borrow_mut().insert(at, bits);
        bits
    }

    /// The one constant to which the loop sets the tag of an `Option`.
    fn tag(&self, at: usize) -> Option<u128> {
        let (analysis, walk) = (self.analysis, self.walk);
        if !self.has_begun || analysis.fold(walk, at) != Fold::Flag {
            return None;
        }
        let mut set = Vec::new();
        let is_choice = |&at: &usize| analysis.is_inside(walk, at) && self.node(at).is_passive();
        let handed = |at: usize| {
            self.node(at)
                .inputs()
                .filter(move |&from| self.node(at).hands_on(from))
        };
        for each in closure([at], |at| handed(at).filter(is_choice)) {
            let is_entry = |from: Option<usize>| {
                each == at && from.is_some_and(|from| !walk.blocks.contains(&from))
            };
            let entry = (each == at)
                .then(|| analysis.body.incoming(at).position(is_entry))
                .flatten();
            let inputs = self.node(each).instruction.inputs().into_iter().enumerate();
            set.extend(
                inputs
                    .filter(|&(position, _)| Some(position) != entry)
                    .filter_map(|(_, value)| constant(&value)),
            );
        }
        only(set.into_iter().map(Some))
    }

    fn compute(&self, at: usize) -> Option<u128> {
        use IntegerOp::{Add, And, ArithmeticShr, Extend, LogicalShr, Or, Shl, Sub, Truncate, Xor};
        let (node, input) = (self.node(at), |position| self.input(at, position));
        let ty = node.instruction.input_type();
        let signed = |position| match ty {
            Type::Integer(bits) => {
                Some((input(position)? << (128 - bits)).cast_signed() >> (128 - bits))
            }
            _ => None,
        };
        let order = |is_signed| match is_signed {
            true => Some(signed(0)?.cmp(&signed(1)?)),
            false => Some(input(0)?.cmp(&input(1)?)),
        };
        if let Some(predicate) = node.instruction.float_predicate() {
            // A value of `LLVMRealPredicate` has a bit for "equal", "greater" and "less". No sample is NaN.
            let bit = match decode(input(0)?, ty)?.partial_cmp(&decode(input(1)?, ty)?)? {
                Ordering::Equal => 0,
                Ordering::Greater => 1,
                Ordering::Less => 2,
            };
            return Some(predicate as u128 >> bit & 1);
        }
        if let Some((is_signed, holds)) = node.instruction.integer_comparison() {
            return Some(holds(order(is_signed)?).into());
        }
        match (node.action, node.instruction.integer_op()) {
            (Action::Plain(Flow::Select | Flow::Phi), _) => {
                only(self.chosen(at).into_iter().map(input))
            }
            (Action::Plain(Flow::Move), _) if node.operands.len() == 1 => input(0),
            (_, Some(Truncate | Extend(Extension::Zero))) => input(0),
            (_, Some(Extend(Extension::Sign))) => Some(signed(0)?.cast_unsigned()),
            (_, Some(And)) if [0, 1].map(input).contains(&Some(0)) => Some(0),
            (_, Some(Or)) if node.is_truth() && [0, 1].map(input).contains(&Some(1)) => Some(1),
            (_, Some(And)) => Some(input(0)? & input(1)?),
            (_, Some(Or)) => Some(input(0)? | input(1)?),
            (_, Some(Xor)) => Some(input(0)? ^ input(1)?),
            (_, Some(Add)) => Some(input(0)?.wrapping_add(input(1)?)),
            (_, Some(Sub)) => Some(input(0)?.wrapping_sub(input(1)?)),
            (_, Some(Shl)) => input(0)?.checked_shl(input(1)? as u32),
            (_, Some(LogicalShr)) => input(0)?.checked_shr(input(1)? as u32),
            (_, Some(ArithmeticShr)) => {
                Some(signed(0)?.checked_shr(input(1)? as u32)?.cast_unsigned())
            }
            _ if node.is_intrinsic(&["scmp", "ucmp"]) => {
                Some((order(node.is_intrinsic(&["scmp"]))? as i128).cast_unsigned())
            }
            // The bits of positive 16-bit floats are in their order.
            _ if node.has_opcode_part(&["setp"]) => {
                let names: &[&str] = match order(false)? {
                    Ordering::Less => &["lt", "le"],
                    Ordering::Equal => &["le", "eq", "ge"],
                    Ordering::Greater => &["ge", "gt"],
                };
                Some(node.has_opcode_part(names).into())
            }
            _ if node.is_intrinsic(&["fabs"]) => encode(decode(input(0)?, ty)?.abs(), ty),
            _ => None,
        }
    }
}

/// The value that all of them have.
pub fn only<T: Copy + PartialEq>(mut values: impl Iterator<Item = Option<T>>) -> Option<T> {
    let first = values.next()?;
    first.filter(|_| values.all(|each| each == first))
}

fn constant(value: &Operand<'_>) -> Option<u128> {
    match value.ty() {
        Type::Integer(bits) => {
            Some(value.signed()?.cast_unsigned() & u128::MAX >> (128 - bits.min(128)))
        }
        ty => encode(value.number()?, ty),
    }
}

fn encode(number: f64, ty: Type) -> Option<u128> {
    match ty {
        Type::F32 => Some((number as f32).to_bits().into()),
        Type::F64 => Some(number.to_bits().into()),
        Type::Integer(..=128) => Some(number as u128),
        _ => None,
    }
}

fn decode(bits: u128, ty: Type) -> Option<f64> {
    match ty {
        Type::F32 => Some(f32::from_bits(bits as u32).into()),
        Type::F64 => Some(f64::from_bits(bits as u64)),
        _ => None,
    }
}
