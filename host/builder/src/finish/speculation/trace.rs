//! Writes a quick copy: the checks, then the loads, and the stores at the end.
//!
//! A check may test what an earlier load gives, as that of a gather does. So the copy goes in stages, each with the
//! checks and then the loads whose inputs are known.
//!
//! A load may have to pass a check that is still open: that of the gather in the iteration before. LLVM may have
//! proved the load to be in bounds from that check. So a stage also tests the open checks as if all that is yet to be
//! loaded were 0. If they pass, then with such buffers the original would make this very load, and a safe kernel
//! stays in bounds whatever its buffers hold.

use std::collections::HashMap;

use super::effects::{Effect, Inputs};
use super::lines::Lines;
use super::ranges::{Narrow, Ranges, SMALL};
use super::regions::{Check, Region};
use super::spans::Span;
use crate::llvm::opcode::{ADD, ELEMENT_POINTER, ICMP, MUL, OR, PHI, UDIV, UREM, XOR};
use crate::llvm::{Block, Comparison, Extension, Instruction, Operand, Type};

/// Parts of the symbols that report a bad index of a slice, and of a matrix or a tensor.
const INDEX_PANICS: [&str; 2] = ["__warpsmith_panic_index", "___report7outside"];

#[derive(Clone, Copy)]
struct Value<'m> {
    operand: Operand<'m>,
    /// Otherwise it takes a load that is yet to come for 0.
    is_real: bool,
}

impl<'m> Value<'m> {
    fn real(operand: Operand<'m>) -> Self {
        Self {
            operand,
            is_real: true,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    /// The id of an instruction.
    Result(usize),
    /// The low 32 bits of the value with this id.
    Narrow(usize),
    /// Whether this block of the region runs.
    Runs(usize),
}

#[derive(Clone, Copy)]
enum Step<'m> {
    Check(Check<'m>),
    Load(usize, Instruction<'m>),
}

pub struct Trace<'r, 'm> {
    region: &'r Region<'m>,
    inputs: &'r Inputs,
    /// Where the next instruction goes.
    block: Block<'m>,
    original: Block<'m>,
    lines: Option<&'r Lines<'r, 'm>>,
    ranges: Ranges<'r, 'm>,
    spans: HashMap<usize, Span<'m>>,
    /// The values that it takes for small, and has yet to test. After the last test it can take no more.
    untested: Option<Vec<Operand<'m>>>,
    /// By iteration.
    values: HashMap<(usize, Key), Value<'m>>,
}

impl<'r, 'm> Trace<'r, 'm> {
    /// It starts in `block`, and goes to `original` if a check fails.
    pub fn new(
        region: &'r Region<'m>,
        inputs: &'r Inputs,
        block: Block<'m>,
        original: Block<'m>,
    ) -> Self {
        Self {
            region,
            inputs,
            block,
            original,
            lines: None,
            ranges: Ranges::new(region),
            spans: HashMap::new(),
            untested: Some(Vec::new()),
            values: HashMap::new(),
        }
    }

    /// Makes it the body of a loop, given each variable that has no line, and the copy's own for that.
    pub fn iterate(
        &mut self,
        lines: &'r Lines<'r, 'm>,
        variables: &[(Instruction<'m>, Instruction<'m>)],
    ) {
        self.lines = Some(lines);
        for (original, copy) in variables {
            self.values.insert(
                (0, Key::Result(original.id())),
                Value::real(copy.as_operand()),
            );
        }
    }

    pub fn block(&self) -> Block<'m> {
        self.block
    }

    /// Goes on only if the test holds.
    pub fn require(&mut self, mut test: Operand<'m>) {
        let (block, next) = (self.block, self.original.add_before());
        let untested = self.untested.iter_mut().flat_map(std::mem::take);
        if let Some(bits) = untested.reduce(|a, b| block.compute(OR, a, b)) {
            test = block.select(
                block.compare(Comparison::Below, bits, bits.like(SMALL)),
                test,
                test.zero(),
            );
        }
        self.block
            .branch(self.block.freeze(test), [next, self.original]);
        self.block = next;
    }

    /// The copy's value for one of the region's, once it has [run](Self::run).
    pub fn value(&mut self, time: usize, of: Operand<'m>) -> Operand<'m> {
        self.get(time, of).operand
    }

    /// Writes the region so many times over, with these of its checks. The last branch is left to the caller.
    pub fn run(&mut self, times: usize, checks: Vec<Check<'m>>) {
        let (region, inputs) = (self.region, self.inputs);
        let with_effect = |block: Block<'m>, effect| {
            (block.instructions().into_iter()).filter(move |&each| inputs.effect(each) == effect)
        };
        self.spans = Span::all(region, &checks);
        let mut steps = Vec::new();
        for time in 0..times {
            for (at, &block) in region.blocks.iter().enumerate() {
                steps.extend(
                    with_effect(block, Effect::Load).map(|load| (time, Step::Load(at, load))),
                );
                let is_last = time + 1 == times && block == region.last();
                let own = checks.iter().filter(|check| check.block == at && !is_last);
                steps.extend(own.map(|&check| (time, Step::Check(check))));
            }
        }
        let is_of_constant = |&(_, step): &(usize, Step<'m>)| matches!(step, Step::Load(_, load) if inputs.is_of_buffer(load) != Some(true));
        let may_suppose = inputs.are_plain_data && !steps.iter().any(is_of_constant);
        while !steps.is_empty() {
            steps = self.stage(steps, may_suppose);
        }
        self.untested = None;
        for time in 0..times {
            for access in region
                .blocks
                .iter()
                .flat_map(|&block| with_effect(block, Effect::Ordered))
            {
                let inputs = Vec::from_iter(
                    access
                        .inputs()
                        .into_iter()
                        .map(|each| self.value(time, each)),
                );
                let copy = self.block.copy(access, &inputs);
                self.values
                    .insert((time, Key::Result(access.id())), Value::real(copy));
            }
        }
    }

    /// Does the steps whose inputs are known, and returns the others. The first is always done.
    fn stage(
        &mut self,
        steps: Vec<(usize, Step<'m>)>,
        may_suppose: bool,
    ) -> Vec<(usize, Step<'m>)> {
        let (mut passes, mut open) = (self.truth(true).operand, Vec::new());
        let (mut supposed, mut loads, mut is_stopped) = (Vec::new(), Vec::new(), false);
        for (time, step) in steps {
            match step {
                _ if is_stopped => open.push((time, step)),
                Step::Check(check) => {
                    let test = self.passes(time, check);
                    if test.is_real {
                        // It may be poison where an open check before it fails.
                        let test = if supposed.is_empty() {
                            test.operand
                        } else {
                            self.block.freeze(test.operand)
                        };
                        passes = self.block.select(passes, test, passes.zero());
                    } else {
                        supposed.push(test.operand);
                        open.push((time, step));
                        is_stopped = !(may_suppose && self.is_bounds_check(check));
                    }
                }
                Step::Load(block, load) => {
                    let (address, runs) =
                        (self.get(time, load.inputs()[0]), self.runs(time, block));
                    if address.is_real && runs.is_real {
                        for test in supposed.drain(..) {
                            passes = self.block.select(passes, test, passes.zero());
                        }
                        loads.push((time, load, address.operand, runs.operand));
                    } else {
                        open.push((time, step));
                    }
                }
            }
        }
        self.require(passes);
        self.values.retain(|_, value| value.is_real);
        for (time, load, address, runs) in loads {
            let operand = self.load(load, address, runs);
            (self.values).insert((time, Key::Result(load.id())), Value::real(operand));
        }
        open
    }

    /// Whether a check is that of an index. An `unsafe` block may rely on any other for what a buffer holds.
    fn is_bounds_check(&self, check: Check<'m>) -> bool {
        let ways = self.region.blocks[check.block].successors();
        let mut names = (ways[usize::from(check.passes_if)]
            .instructions()
            .into_iter())
        .filter_map(|each| each.callee_name());
        names.any(|name| INDEX_PANICS.iter().any(|part| name.contains(part)))
    }

    fn load(
        &mut self,
        load: Instruction<'m>,
        address: Operand<'m>,
        runs: Operand<'m>,
    ) -> Operand<'m> {
        if runs.constant() == Some(1) {
            return self.block.copy(load, &[address]);
        }
        // `ptxas` makes a predicate of so short a branch.
        let (before, taken, after) = (
            self.block,
            self.original.add_before(),
            self.original.add_before(),
        );
        before.branch(runs, [taken, after]);
        let value = taken.copy(load, &[address]);
        taken.jump(after);
        let phi = after.phi(value, taken);
        phi.add_incoming(value.undefined(), before);
        self.block = after;
        phi.as_operand()
    }

    fn truth(&self, value: bool) -> Value<'m> {
        let operand = self.block.module().integer(1, value.into());
        Value::real(operand)
    }

    fn select(&self, test: Value<'m>, taken: Value<'m>, other: Value<'m>) -> Value<'m> {
        match test.operand.constant() {
            Some(1) if test.is_real => taken,
            _ => Value {
                operand: self
                    .block
                    .select(test.operand, taken.operand, other.operand),
                is_real: test.is_real && taken.is_real && other.is_real,
            },
        }
    }

    /// Whether a test has this value.
    fn is(&mut self, time: usize, test: Operand<'m>, wanted: bool) -> Value<'m> {
        let mut value = self.get(time, test);
        value.operand = self
            .block
            .compute(XOR, value.operand, self.truth(!wanted).operand);
        value
    }

    fn passes(&mut self, time: usize, check: Check<'m>) -> Value<'m> {
        if let Some(&span) = self.spans.get(&check.block) {
            let ends = self.operands(time, vec![span.base, span.limit], true);
            return Value {
                operand: span.passes(self.block, ends[0].operand, ends[1].operand),
                is_real: ends.iter().all(|each| each.is_real),
            };
        }
        let (runs, holds) = (
            self.runs(time, check.block),
            self.is(time, check.test, check.passes_if),
        );
        self.select(runs, holds, self.truth(true))
    }

    /// Whether the original would go from one block to another, if its checks passed.
    fn goes(&mut self, time: usize, from: usize, to: usize) -> Value<'m> {
        let runs = self.runs(time, from);
        match self.region.control.successors[from][..] {
            [taken, other] if taken != other => {
                let test = self.region.blocks[from].terminator().inputs()[0];
                let holds = self.is(time, test, to == taken);
                self.select(runs, holds, self.truth(false))
            }
            _ => runs,
        }
    }

    fn runs(&mut self, time: usize, block: usize) -> Value<'m> {
        let control = &self.region.control;
        if self.region.always_runs(block) {
            return self.truth(true);
        }
        if control.join[control.dominator[block]] == block {
            return self.runs(time, control.dominator[block]);
        }
        self.remembered(time, Key::Runs(block), |this| {
            (control.predecessors[block].iter()).fold(this.truth(false), |any, &from| {
                let goes = this.goes(time, from, block);
                this.select(goes, this.truth(true), any)
            })
        })
    }

    fn remembered(
        &mut self,
        time: usize,
        key: Key,
        make: impl FnOnce(&mut Self) -> Value<'m>,
    ) -> Value<'m> {
        if let Some(&value) = self.values.get(&(time, key)) {
            return value;
        }
        let value = make(self);
        self.values.insert((time, key), value);
        value
    }

    fn get(&mut self, time: usize, operand: Operand<'m>) -> Value<'m> {
        let Some(source) = self.region.source(operand) else {
            return Value::real(operand);
        };
        self.remembered(time, Key::Result(source.id()), |this| {
            if let Some(operand) = this
                .lines
                .and_then(|lines| lines.value(this.block, time, operand))
            {
                return Value::real(operand);
            }
            match source.opcode() {
                PHI => this.merge(time, source),
                _ if this.inputs.effect(source) == Effect::Load => Value {
                    operand: operand.zero(),
                    is_real: false,
                },
                _ if this.values.contains_key(&(time, Key::Narrow(source.id()))) => {
                    this.widened(time, operand)
                }
                _ => this.copy(time, source),
            }
        })
    }

    /// The copy's values for an instruction's inputs, from 32 bits if that may be and suits them all.
    fn operands(
        &mut self,
        time: usize,
        inputs: Vec<Operand<'m>>,
        may_narrow: bool,
    ) -> Vec<Value<'m>> {
        let is_wide = |input: &Operand<'m>| input.ty() == Type::Integer(u64::BITS);
        let narrows = may_narrow
            && self.untested.is_some()
            && inputs
                .iter()
                .filter(|each| is_wide(each))
                .all(|&each| self.ranges.narrow(each).is_some());
        let value = |each| match narrows && is_wide(&each) {
            true => self.widened(time, each),
            false => self.get(time, each),
        };
        inputs.into_iter().map(value).collect()
    }

    fn copy(&mut self, time: usize, source: Instruction<'m>) -> Value<'m> {
        let opcode = source.opcode();
        let may_narrow = matches!(opcode, ICMP | ELEMENT_POINTER | MUL | UDIV | UREM);
        let values = self.operands(time, source.inputs(), may_narrow);
        let mut inputs = Vec::from_iter(values.iter().map(|each| each.operand));
        if matches!(opcode, UDIV | UREM) {
            inputs[1] = self.divisor(inputs[1]);
        }
        Value {
            operand: self.block.copy(source, &inputs),
            is_real: values.iter().all(|each| each.is_real),
        }
    }

    /// A division may come ahead of the check of its divisor.
    fn divisor(&self, value: Operand<'m>) -> Operand<'m> {
        let frozen = self.block.freeze(value);
        let is_zero = self.block.compare(Comparison::Equal, frozen, frozen.zero());
        self.block.select(is_zero, frozen.like(1), frozen)
    }

    fn widened(&mut self, time: usize, operand: Operand<'m>) -> Value<'m> {
        let narrow = self.narrow(time, operand);
        Value {
            operand: self.block.extend_sign(narrow.operand),
            ..narrow
        }
    }

    /// The low 32 bits of a value that has a range.
    fn narrow(&mut self, time: usize, operand: Operand<'m>) -> Value<'m> {
        self.remembered(time, Key::Narrow(operand.id()), |this| {
            match this.ranges.narrow(operand) {
                Some(Narrow::Computed(opcode, inputs)) => {
                    let [a, mut b] = inputs.map(|each| this.narrow(time, each));
                    if matches!(opcode, UDIV | UREM) {
                        b.operand = this.divisor(b.operand);
                    }
                    let operand = this.block.compute(opcode, a.operand, b.operand);
                    // A constant term can then become part of an access.
                    let sum = operand.instruction().filter(|_| opcode == ADD);
                    sum.inspect(|sum| sum.set_never_wraps(Extension::Sign, true));
                    Value {
                        operand,
                        is_real: a.is_real && b.is_real,
                    }
                }
                Some(Narrow::Small) => {
                    let whole = this.get(time, operand);
                    let frozen = this.block.freeze(whole.operand);
                    this.untested.iter_mut().for_each(|all| all.push(frozen));
                    // LLVM would make the arithmetic wide again.
                    Value::real(this.block.opaque(this.block.resize(frozen, u32::BITS)))
                }
                _ => {
                    let value = this.get(time, operand);
                    Value {
                        operand: this.block.resize(value.operand, u32::BITS),
                        ..value
                    }
                }
            }
        })
    }

    fn merge(&mut self, time: usize, phi: Instruction<'m>) -> Value<'m> {
        let region = self.region;
        let Some(to @ 1..) = region.place(phi.block()) else {
            return self.get(time - 1, region.next_value(phi));
        };
        let mut merged = None;
        for (value, from) in phi.incoming() {
            let taken = self.get(time, value);
            merged = Some(match merged.zip(region.place(from)) {
                Some((other, from)) => {
                    let goes = self.goes(time, from, to);
                    self.select(goes, taken, other)
                }
                None => taken,
            });
        }
        merged.unwrap_or(Value::real(phi.as_operand().undefined()))
    }
}
