//! Checks that one test can stand for: those of indices a constant apart, against one limit.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap};

use super::regions::{Check, Region};
use crate::llvm::opcode::{ADD, MUL, SHL, XOR};
use crate::llvm::{Block, Comparison, Operand, Type};

/// Fewer checks cost no more than the test of a span.
const FEWEST: usize = 4;
/// How far into an index its constant is looked for.
const DEEPEST: u32 = 4;

/// The indices from `low` to `high` past `base`, which is the first to be checked.
#[derive(Clone, Copy)]
pub struct Span<'m> {
    pub base: Operand<'m>,
    pub limit: Operand<'m>,
    low: i32,
    high: i32,
    allows_limit: bool,
}

impl<'m> Span<'m> {
    /// By the block of each check that is part of one.
    pub fn all(region: &Region<'m>, checks: &[Check<'m>]) -> HashMap<usize, Self> {
        let mut groups = HashMap::<_, Vec<_>>::new();
        // The last block's branch leaves the region even when all is well.
        let is_due = |check: &&Check<'m>| {
            region.always_runs(check.block) && region.blocks[check.block] != region.last()
        };
        for check in checks.iter().filter(is_due) {
            if let Some(span) = Self::of(*check) {
                let mut terms = BTreeMap::new();
                let constant = add_terms(span.base, 1, DEEPEST, &mut terms);
                let key = (terms, span.limit.id(), span.allows_limit);
                (groups.entry(key).or_default()).push((check.block, span, constant));
            }
        }
        let mut spans = HashMap::new();
        for group in groups.values().filter(|group| group.len() >= FEWEST) {
            let (_, first, start) = group[0];
            let whole = group.iter().try_fold(first, |whole, &(.., constant)| {
                let offset = i32::try_from(constant.wrapping_sub(start)).ok()?;
                Some(Self {
                    low: whole.low.min(offset),
                    high: whole.high.max(offset),
                    ..whole
                })
            });
            spans.extend(group.iter().filter_map(|each| Some((each.0, whole?))));
        }
        spans
    }

    fn of(check: Check<'m>) -> Option<Self> {
        let test = check.test.instruction()?;
        let (false, holds) = test.integer_comparison()? else {
            return None;
        };
        let passes = |order| holds(order) == check.passes_if;
        let (base, limit) = match (passes(Ordering::Less), passes(Ordering::Greater)) {
            (true, false) => (test.inputs()[0], test.inputs()[1]),
            (false, true) => (test.inputs()[1], test.inputs()[0]),
            _ => return None,
        };
        (base.ty() == Type::Integer(u64::BITS)).then_some(Self {
            base,
            limit,
            low: 0,
            high: 0,
            allows_limit: passes(Ordering::Equal),
        })
    }

    /// Whether all its indices pass, given a copy's values for the base and the limit.
    pub fn passes(self, block: Block<'m>, base: Operand<'m>, limit: Operand<'m>) -> Operand<'m> {
        let [low, high] = [self.low, self.high]
            .map(|offset| block.compute(ADD, base, base.like(i64::from(offset).cast_unsigned())));
        let below = |a, b| block.compare(Comparison::Below, a, b);
        let wraps = below(high, low);
        let fits = match self.allows_limit {
            true => block.compute(XOR, below(limit, high), wraps.like(1)),
            false => below(high, limit),
        };
        block.select(wraps, fits.zero(), fits)
    }
}

/// Takes a multiple of a value apart into multiples of others, by their ids, and returns the constant that is left.
fn add_terms(value: Operand<'_>, factor: i64, depth: u32, terms: &mut BTreeMap<usize, i64>) -> i64 {
    if let Some(constant) = value.constant() {
        return factor.wrapping_mul(constant.cast_signed());
    }
    if let Some(source) = value.instruction().filter(|_| depth > 0) {
        let inputs = source.inputs();
        let mut add = |at: usize, by: u64| {
            add_terms(
                inputs[at],
                factor.wrapping_mul(by.cast_signed()),
                depth - 1,
                terms,
            )
        };
        match (
            source.opcode(),
            inputs.get(1).and_then(|each| each.constant()),
        ) {
            (MUL, Some(by)) => return add(0, by),
            (SHL, Some(bits @ ..64)) => return add(0, 1 << bits),
            (opcode, _) if opcode == ADD || source.is_disjoint_or() => {
                return add(0, 1).wrapping_add(add(1, 1));
            }
            _ => {}
        }
    }
    let sum = terms.entry(value.id()).or_default();
    *sum = sum.wrapping_add(factor);
    0
}
