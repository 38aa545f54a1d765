//! The strategy for awkward numbers.

use std::marker::PhantomData;

use proptest::prelude::*;
use proptest::strategy::{NewTree, ValueTree};
use proptest::test_runner::TestRunner;

use crate::Number;

/// Numbers of four kinds, equally often.
///
/// For a float those are the [awkward](Number::AWKWARD) values, any bits, subnormals, and ordinary
/// values from -4 to 4. For an integer they are the awkward values, any bits, numbers of any length,
/// and numbers of two digits.
pub fn values<T: Number>() -> impl Strategy<Value = T> + Clone {
    Values(PhantomData)
}

// A union of strategies would be many times slower, and would shrink a bit at a time.
#[derive(Clone, Debug)]
struct Values<T>(PhantomData<T>);

impl<T: Number> Strategy for Values<T> {
    type Tree = Tree<T>;
    type Value = T;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        let (kind, bits) = any::<(u8, u128)>().new_tree(runner)?.current();
        let first = T::pick(kind % 4, bits);
        Ok(Tree {
            first,
            current: first,
            untried: None,
        })
    }
}

/// Tries simpler values in turn, and keeps the first that still fails.
struct Tree<T> {
    first: T,
    current: T,
    untried: Option<std::vec::IntoIter<T>>,
}

impl<T: Number> ValueTree for Tree<T> {
    type Value = T;

    fn current(&self) -> T {
        self.current
    }

    fn simplify(&mut self) -> bool {
        if self.untried.is_some() {
            return false;
        }
        let mut simpler = self.first.simpler();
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
