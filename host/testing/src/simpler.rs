//! Shrinking by a list of candidates, since each step costs a launch.

use proptest::prelude::*;
use proptest::strategy::{NewTree, ValueTree};
use proptest::test_runner::TestRunner;

use crate::Element;

/// The values of `source`. One shrinks to the first of its `simpler` values that still fails.
#[derive(Clone, Debug)]
pub struct Simpler<S, T> {
    pub source: S,
    pub simpler: fn(T) -> Vec<T>,
}

impl<S: Strategy<Value = T>, T: Element> Strategy for Simpler<S, T> {
    type Tree = Tree<T>;
    type Value = T;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        let first = self.source.new_tree(runner)?.current();
        Ok(Tree {
            first,
            current: first,
            simpler: self.simpler,
            untried: None,
        })
    }
}

pub struct Tree<T> {
    first: T,
    current: T,
    simpler: fn(T) -> Vec<T>,
    untried: Option<std::vec::IntoIter<T>>,
}

impl<T: Element> ValueTree for Tree<T> {
    type Value = T;

    fn current(&self) -> T {
        self.current
    }

    fn simplify(&mut self) -> bool {
        if self.untried.is_some() {
            return false;
        }
        let mut simpler = (self.simpler)(self.first);
        if let Some(own) = simpler.iter().position(|x| x.is_same(&self.first)) {
            simpler.truncate(own);
        }
        self.untried = Some(simpler.into_iter());
        self.complicate()
    }

    fn complicate(&mut self) -> bool {
        let next = self.untried.as_mut().and_then(Iterator::next);
        let before = std::mem::replace(&mut self.current, next.unwrap_or(self.first));
        next.is_some() || !before.is_same(&self.first)
    }
}
