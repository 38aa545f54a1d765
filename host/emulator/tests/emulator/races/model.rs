//! PTX's causality order, by brute force: each step has the set of all steps that happen before it.

use std::collections::BTreeSet;

use super::programs::{Action, BLOCK, Kind, Step, THREADS};

#[derive(Default)]
pub struct Model {
    pub steps: Vec<Step>,
    before: Vec<BTreeSet<usize>>,
    /// The atomic writes that each step observes.
    observed: Vec<Vec<usize>>,
}

impl Action {
    fn writes(&self) -> bool {
        matches!(self.kind, Kind::Store | Kind::Atom | Kind::Red)
    }

    fn block(&self) -> usize {
        self.thread / BLOCK
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.is_shared == other.is_shared
            && (!self.is_shared || self.block() == other.block())
            && self.bytes.clone().any(|byte| other.bytes.contains(&byte))
    }

    fn reaches(&self, other: &Self) -> bool {
        (self.strength).is_some_and(|own| !own.is_block_scoped || self.block() == other.block())
    }

    fn is_morally_strong_with(&self, other: &Self) -> bool {
        self.reaches(other) && other.reaches(self)
    }

    /// Whether it can be the other end of a release or acquire pattern that has `access`.
    fn pairs_with(&self, access: &Self) -> bool {
        self.thread == access.thread && (self.kind == Kind::Fence || self.overlaps(access))
    }
}

impl Model {
    fn actions(&self) -> impl DoubleEndedIterator<Item = (usize, &Action)> {
        (self.steps.iter().enumerate()).filter_map(|(index, step)| match step {
            Step::Act(action) => Some((index, action)),
            _ => None,
        })
    }

    pub fn push(&mut self, step: Step) {
        let shares_thread = |other: &Step| (0..THREADS).any(|t| step.has(t) && other.has(t));
        let mut edges =
            Vec::from_iter((0..self.steps.len()).filter(|&i| shares_thread(&self.steps[i])));
        self.observed.push(self.observed_by(&step));
        self.steps.push(step);
        edges.extend(self.releases_acquired());
        let ancestors = edges.iter().flat_map(|&edge| &self.before[edge]);
        self.before.push(ancestors.chain(&edges).copied().collect());
    }

    pub fn pop(&mut self) {
        self.steps.pop();
        self.before.pop();
        self.observed.pop();
    }

    /// An atomic read observes the last write, and through updates those before it.
    fn observed_by(&self, step: &Step) -> Vec<usize> {
        let mut observed = Vec::new();
        if let Step::Act(read) = step
            && read.strength.is_some()
            && matches!(read.kind, Kind::Load | Kind::Atom)
        {
            for (index, write) in self.actions().rev() {
                if write.writes() && write.overlaps(read) {
                    observed.extend(write.strength.map(|_| index));
                    if write.kind == Kind::Store {
                        break;
                    }
                }
            }
        }
        observed
    }

    /// The steps that synchronise with the last one.
    fn releases_acquired(&self) -> Vec<usize> {
        let mut found = Vec::new();
        let Some(Step::Act(acquire)) = self.steps.last() else {
            return found;
        };
        if !acquire.strength.is_some_and(|own| own.acquires) {
            return found;
        }
        for (r, read) in self.actions().filter(|(_, read)| acquire.pairs_with(read)) {
            for (w, write) in self.actions().filter(|(w, _)| self.observed[r].contains(w)) {
                let releases = self.actions().filter(|&(index, release)| {
                    index <= w
                        && release.strength.is_some_and(|own| own.releases)
                        && release.pairs_with(write)
                        && release.is_morally_strong_with(acquire)
                        && write.is_morally_strong_with(read)
                });
                found.extend(releases.map(|(index, _)| index));
            }
        }
        found
    }

    fn precedes(&self, first: usize, second: usize) -> bool {
        (self.before[second].iter()).any(|&i| i == first || self.observed[i].contains(&first))
    }

    /// The steps that the last one races with.
    pub fn rivals(&self) -> Vec<usize> {
        let Some(Step::Act(last)) = self.steps.last() else {
            return Vec::new();
        };
        let now = self.steps.len() - 1;
        let rivals = self.actions().filter(|&(index, other)| {
            index < now
                && other.overlaps(last)
                && (other.writes() || last.writes())
                && !other.is_morally_strong_with(last)
                && !self.precedes(index, now)
        });
        rivals.map(|(index, _)| index).collect()
    }

    /// Whether step `first` is an atomic write, and is sure to have been replaced by one that
    /// precedes step `second`. PTX may call those two a race, but it cannot change a value.
    pub fn is_replaced(&self, first: usize, second: usize) -> bool {
        let is_atomic_write = |action: &Action| action.writes() && action.strength.is_some();
        let Step::Act(old) = &self.steps[first] else {
            return false;
        };
        is_atomic_write(old)
            && self.actions().any(|(index, new)| {
                (first + 1..second).contains(&index)
                    && is_atomic_write(new)
                    && new.overlaps(old)
                    && (self.precedes(first, index) || self.observed[index].contains(&first))
                    && (self.precedes(index, second) || self.is_replaced(index, second))
            })
    }
}
