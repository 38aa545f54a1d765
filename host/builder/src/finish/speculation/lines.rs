//! The indices and addresses of a loop that grow by one step in each iteration.
//!
//! The loop's copy has a 32-bit *counter* for each unit that steps are multiples of, and works out such a value from
//! that and its first. So an access takes one instruction for its address, where it had a 64-bit variable of its own.
//!
//! A check of such an index passes while the counter is below some limit. The copy tests only the least of those.

use std::collections::HashMap;

use super::regions::{Check, Region};
use crate::llvm::opcode::{ADD, AND, MUL, PHI, SHL, SUB, UDIV, UREM};
use crate::llvm::{Block, Comparison, Extension, Flow, Instruction, IntegerOp, Operand, Type};

/// With no greater limit and unit, a counter does not overflow.
const MOST_COUNT: u64 = 1 << 31;
const MOST_UNIT: u64 = 1 << 28;

/// A constant times a *unit*: a value from before the loop, or else 1.
#[derive(Clone, Copy)]
struct Step<'m> {
    factor: i64,
    unit: Option<Operand<'m>>,
}

impl<'m> Step<'m> {
    const NONE: Self = Self {
        factor: 0,
        unit: None,
    };

    fn key(self) -> Option<usize> {
        self.unit.map(|unit| unit.id())
    }

    fn times(self, factor: i64) -> Option<Self> {
        let factor = i32::try_from(self.factor.checked_mul(factor)?).ok()?.into();
        Some(Self { factor, ..self })
    }

    /// It times a value from before the loop.
    fn scaled(self, by: Operand<'m>) -> Option<Self> {
        match (by.signed(), self.unit) {
            _ if self.factor == 0 => Some(self),
            (Some(factor), _) => self.times(factor.try_into().ok()?),
            (None, None) => Some(Self {
                unit: Some(by),
                ..self
            }),
            (None, Some(_)) => None,
        }
    }

    fn plus(self, other: Self) -> Option<Self> {
        match (self.factor, other.factor) {
            (0, _) => Some(other),
            (_, 0) => Some(self),
            (a, b) => Self { factor: 1, ..self }
                .times(a + b)
                .filter(|_| self.key() == other.key()),
        }
    }
}

/// An integer or a pointer whose bits are those of `first + iteration * step`.
#[derive(Clone, Copy)]
struct Line<'m> {
    first: Operand<'m>,
    step: Step<'m>,
}

struct Counter<'m> {
    key: Option<usize>,
    unit: Operand<'m>,
    /// No iteration of the copy may have a count this high.
    limit: Operand<'m>,
    /// Its value in the first of the copy's iterations.
    phi: Instruction<'m>,
    /// The same, which LLVM cannot tell. It would give each address a variable of its own again.
    count: Option<Operand<'m>>,
}

pub struct Lines<'r, 'm> {
    region: &'r Region<'m>,
    /// The block ahead of the copy, and the copy's first.
    setup: Block<'m>,
    start: Block<'m>,
    /// By the id of a value.
    known: HashMap<usize, Option<Line<'m>>>,
    counters: Vec<Counter<'m>>,
    /// By id, each test that ends the loop after a known number of iterations: that number, and its value until then.
    ends: HashMap<usize, (Operand<'m>, bool)>,
}

impl<'r, 'm> Lines<'r, 'm> {
    /// Finds those of the loop's variables, and of these other values.
    pub fn of(
        region: &'r Region<'m>,
        [setup, start]: [Block<'m>; 2],
        values: Vec<Operand<'m>>,
    ) -> Self {
        let mut this = Self {
            region,
            setup,
            start,
            known: HashMap::new(),
            counters: Vec::new(),
            ends: HashMap::new(),
        };
        let variables = region.head().phis().into_iter().map(|phi| phi.as_operand());
        for value in variables.chain(values) {
            if let Some(line) = this.line(value).filter(|line| line.step.factor != 0) {
                this.counter(line.step);
            }
        }
        this
    }

    /// Limits the counters so that checks pass, and returns those that it cannot see to.
    pub fn cover_checks(&mut self) -> Vec<Check<'m>> {
        let mut checks = Vec::from_iter(
            self.region
                .checks()
                .into_iter()
                .flat_map(|check| self.parts(check)),
        );
        checks.retain(|&check| self.cover(check).is_none());
        checks
    }

    /// Whether the counters allow this many more iterations. No limit may be added afterwards.
    pub fn allow(&mut self, times: usize) -> Operand<'m> {
        let (setup, start) = (self.setup, self.start);
        for counter in &mut self.counters {
            counter.count = Some(start.opaque(counter.phi.as_operand()));
        }
        self.counters
            .iter()
            .fold(setup.module().integer(1, 1), |all, counter| {
                let ahead = setup.compute(MUL, counter.unit, counter.unit.like(times as u64 - 1));
                let below = self.up_to(ahead, counter.limit, false);
                start.compute(
                    AND,
                    all,
                    start.compare(Comparison::Below, counter.phi.as_operand(), below),
                )
            })
    }

    /// Moves the counters on, in the block that leads back.
    pub fn advance(&self, last: Block<'m>, times: usize) {
        for Counter { unit, phi, .. } in &self.counters {
            let step = last.compute(MUL, *unit, unit.like(times as u64));
            phi.add_incoming(last.compute(ADD, phi.as_operand(), step), last);
        }
    }

    pub fn has(&self, value: Operand<'m>) -> bool {
        self.with_counter(value).is_some()
    }

    fn with_counter(&self, value: Operand<'m>) -> Option<(Line<'m>, &Counter<'m>)> {
        let line = (*self.known.get(&value.id())?).filter(|line| line.step.factor != 0)?;
        Some((
            line,
            self.counters
                .iter()
                .find(|each| each.key == line.step.key())?,
        ))
    }

    /// Works out a value for one of the copy's iterations.
    pub fn value(&self, block: Block<'m>, time: usize, value: Operand<'m>) -> Option<Operand<'m>> {
        if let Some(&(end, passes_if)) = self.ends.get(&value.id()) {
            let count = self
                .counters
                .iter()
                .find(|each| each.key.is_none())?
                .count?;
            let passes = block.compare(
                Comparison::Below,
                block.compute(ADD, count, count.like(time as u64)),
                end,
            );
            return Some(block.compare(Comparison::Equal, passes, passes.like(passes_if.into())));
        }
        let (Line { first, step }, counter) = self.with_counter(value)?;
        let (count, ahead) = (
            counter.count?,
            block.compute(MUL, counter.unit, counter.unit.like(time as u64)),
        );
        let add = |base: Operand<'m>, count: Operand<'m>| {
            let count = block.resize(count, first.integer().map_or(u64::BITS, |each| each.bits()));
            block.sum(
                base,
                block.compute(MUL, count, count.like(step.factor.cast_unsigned())),
            )
        };
        // A constant that is added last becomes part of the access.
        Some(match step.unit {
            Some(_) => add(first, block.compute(ADD, count, ahead)),
            None => add(add(first, count), ahead),
        })
    }

    /// The place of the counter for a step.
    fn counter(&mut self, step: Step<'m>) -> usize {
        if let Some(at) = self.counters.iter().position(|each| each.key == step.key()) {
            return at;
        }
        let (setup, one) = (self.setup, self.setup.module().integer(u64::BITS, 1));
        let unit = step
            .unit
            .map_or(one, |unit| setup.resize(setup.freeze(unit), u64::BITS));
        let fits = setup.compare(Comparison::Below, unit, unit.like(MOST_UNIT));
        let unit = setup.resize(unit, u32::BITS);
        self.counters.push(Counter {
            key: step.key(),
            unit,
            limit: setup.select(fits, unit.like(MOST_COUNT), unit.zero()),
            phi: self.start.phi(unit.zero(), setup),
            count: None,
        });
        self.counters.len() - 1
    }

    /// Keeps what has this step from growing by `room`, or else only in the copy's last iteration. It returns the
    /// count at which that happens, rounded up.
    fn limit(&mut self, step: Step<'m>, room: Operand<'m>, spares_last: bool) -> Operand<'m> {
        let (setup, at) = (self.setup, self.counter(step));
        let least = |a, b| setup.select(setup.compare(Comparison::Below, a, b), a, b);
        let room = setup.resize(setup.freeze(room), u64::BITS);
        let factor = room.like(step.factor.unsigned_abs());
        let count = setup.resize(
            least(setup.compute(UDIV, room, factor), room.like(MOST_COUNT)),
            u32::BITS,
        );
        let counter = &mut self.counters[at];
        let spared = if spares_last {
            counter.unit
        } else {
            count.zero()
        };
        counter.limit = least(counter.limit, setup.compute(ADD, count, spared));
        let is_over = setup.compare(
            Comparison::Below,
            room.zero(),
            setup.compute(UREM, room, factor),
        );
        setup.compute(ADD, count, setup.resize(is_over, u32::BITS))
    }

    /// The tests that must all pass for a check to, in order.
    fn parts(&self, check: Check<'m>) -> Vec<Check<'m>> {
        let Some(test) = self.region.source(check.test) else {
            return vec![check];
        };
        let is_failure = |value: Operand<'m>| value.constant() == Some((!check.passes_if).into());
        let pair = match (test.flow(), &test.inputs()[..], check.passes_if) {
            (_, &[a, b], true) if test.opcode() == AND => [a, b],
            (Flow::Or, &[a, b], false) => [a, b],
            (Flow::Select, &[a, b, other], true) | (Flow::Select, &[a, other, b], false)
                if is_failure(other) =>
            {
                [a, b]
            }
            _ => return vec![check],
        };
        Vec::from_iter(
            pair.into_iter()
                .flat_map(|test| self.parts(Check { test, ..check })),
        )
    }

    /// A check that is guarded is taken to be made always.
    fn cover(&mut self, check: Check<'m>) -> Option<()> {
        let test = self.region.source(check.test)?;
        let (is_signed, holds) = test.integer_comparison()?;
        let (mut index, mut bound) = (self.line(test.inputs()[0])?, self.line(test.inputs()[1])?);
        let mut passes = [-1, 0, 1].map(|order: i8| holds(order.cmp(&0)) == check.passes_if);
        if bound.step.factor != 0 {
            (index, bound) = (bound, index);
            passes.reverse();
        }
        let (setup, rises) = (self.setup, index.step.factor > 0);
        let [first, end] = [index, bound].map(|line| match line.first.is_pointer() {
            true => setup.resize(line.first, u64::BITS),
            false => line.first,
        });
        let room = match passes {
            _ if bound.step.factor != 0 || index.step.factor == 0 => return None,
            [true, false, false] if rises => self.up_to(first, end, is_signed),
            [true, false, true] if rises => setup.compute(SUB, end, first),
            [true, false, true] => setup.compute(SUB, first, end),
            _ => return None,
        };
        // The copy ends with the loop's own last branch.
        let is_last = self.region.blocks[check.block] == self.region.last();
        let end = self.limit(index.step, room, is_last);
        if is_last && index.step.unit.is_none() {
            self.ends.insert(test.id(), (end, check.passes_if));
        }
        Some(())
    }

    /// How far `first` is below `bound`, or else 0.
    fn up_to(&self, first: Operand<'m>, bound: Operand<'m>, is_signed: bool) -> Operand<'m> {
        let order = if is_signed {
            Comparison::SignedLess
        } else {
            Comparison::Below
        };
        let distance = self.setup.compute(SUB, bound, first);
        self.setup.select(
            self.setup.compare(order, first, bound),
            distance,
            first.zero(),
        )
    }

    fn line(&mut self, value: Operand<'m>) -> Option<Line<'m>> {
        if let Some(&line) = self.known.get(&value.id()) {
            return line;
        }
        let is_number = value.is_pointer() || matches!(value.ty(), Type::Integer(8..=64));
        let line = match self.region.source(value) {
            _ if !is_number => None,
            Some(source) => self.line_of(source),
            None => Some(Line {
                first: value,
                step: Step::NONE,
            }),
        };
        self.known.insert(value.id(), line);
        line
    }

    /// Its first value is worked out with no promise that could fail, since the loop may never compute that.
    fn line_of(&mut self, source: Instruction<'m>) -> Option<Line<'m>> {
        let (region, setup, inputs) = (self.region, self.setup, source.inputs());
        if source.opcode() == PHI {
            let step = || {
                self.step_of(source)
                    .or_else(|| self.step_of_follower(source))
            };
            let step = (source.block() == region.head()).then(step)??;
            return Some(Line {
                first: region.first_value(source),
                step,
            });
        }
        let a = self.line(*inputs.first()?)?;
        if source.integer_op() == Some(IntegerOp::Extend(Extension::Zero)) && a.step.factor > 0 {
            let first = setup.resize(a.first, source.integer_result()?.bits());
            let end = first.like(1 << a.first.integer()?.bits());
            self.limit(a.step, setup.compute(SUB, end, first), false);
            return Some(Line { first, ..a });
        }
        let b = self.line(*inputs.get(1)?)?;
        let (opcode, step) = match source.integer_op() {
            // An offset of fewer bits would be extended by its sign.
            _ if source.flow() == Flow::Offset && b.first.ty() == Type::Integer(u64::BITS) => {
                let (size, _) = source.indexing()?;
                let step = a.step.plus(b.step.times(size as i64)?)?;
                let first = setup.sum(
                    a.first,
                    setup.compute(MUL, b.first, b.first.like(size as u64)),
                );
                return Some(Line { first, step });
            }
            _ if source.is_disjoint_or() => (ADD, a.step.plus(b.step)),
            Some(IntegerOp::Add) => (ADD, a.step.plus(b.step)),
            Some(IntegerOp::Sub) => (SUB, a.step.plus(b.step.times(-1)?)),
            Some(IntegerOp::Shl) => (
                SHL,
                a.step
                    .times(1 << inputs[1].constant().filter(|&bits| bits < 32)?),
            ),
            Some(IntegerOp::Mul) if b.step.factor == 0 => (MUL, a.step.scaled(b.first)),
            Some(IntegerOp::Mul) if a.step.factor == 0 => (MUL, b.step.scaled(a.first)),
            _ => return None,
        };
        Some(Line {
            first: setup.compute(opcode, a.first, b.first),
            step: step?,
        })
    }

    /// The step of a variable that takes another's value, and starts one step behind that. LLVM makes such a pair
    /// of the index of a range.
    fn step_of_follower(&self, variable: Instruction<'m>) -> Option<Step<'m>> {
        let region = self.region;
        let is_variable =
            |each: &Instruction<'m>| each.opcode() == PHI && each.block() == region.head();
        let leader = region
            .source(region.next_value(variable))
            .filter(is_variable)?;
        let step = self.step_of(leader).filter(|step| step.unit.is_none())?;
        let [own, ahead] = [variable, leader].map(|each| region.first_value(each));
        let lead = match ahead.instruction().filter(|each| each.opcode() == ADD) {
            Some(sum) => sum.inputs()[1]
                .signed()
                .filter(|_| sum.inputs()[0].id() == own.id()),
            None => ahead.signed()?.checked_sub(own.signed()?),
        };
        (lead == Some(step.factor.into())).then_some(step)
    }

    /// What each iteration adds to a variable.
    fn step_of(&self, variable: Instruction<'m>) -> Option<Step<'m>> {
        let next = self.region.source(self.region.next_value(variable))?;
        let is_variable = |value: Operand<'m>| value.id() == variable.id();
        let (size, amount) = match next.inputs()[..] {
            [base, index]
                if is_variable(base)
                    && index.ty() == Type::Integer(u64::BITS)
                    && base.is_pointer() =>
            {
                next.indexing()?
            }
            [a, b] | [b, a] if next.opcode() == ADD && is_variable(a) => (1, b),
            _ => return None,
        };
        let step = Step {
            factor: 1,
            unit: None,
        }
        .times(size as i64)?;
        step.scaled(amount)
            .filter(|_| self.region.source(amount).is_none())
    }
}
