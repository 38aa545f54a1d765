//! The strategy for the contents of a buffer.

use proptest::prelude::*;
use proptest::strategy::{NewTree, ValueTree};
use proptest::test_runner::TestRunner;

use crate::lengths;

/// Shrinking tries to cut out this many runs of each length, and simplifies this many elements.
const TRIES: usize = 32;

/// Elements, as many as one of the [`lengths`]. For several buffers of one length, make each
/// element a tuple.
pub fn elements<S: Strategy>(element: S) -> impl Strategy<Value = Vec<S::Value>> {
    elements_of(lengths(), element)
}

/// Elements, as many as `len` says. A failing case shrinks to any shorter length, down to 0.
pub fn elements_of<S: Strategy>(
    len: impl Strategy<Value = usize>,
    element: S,
) -> impl Strategy<Value = Vec<S::Value>> {
    Elements { len, element }
}

// proptest's own vectors lose one element a step, which is too slow when each step is a launch.
#[derive(Debug)]
struct Elements<L, S> {
    len: L,
    element: S,
}

impl<L: Strategy<Value = usize>, S: Strategy> Strategy for Elements<L, S> {
    type Tree = Tree<S::Tree>;
    type Value = Vec<S::Value>;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        let len = self.len.new_tree(runner)?.current();
        let elements = (0..len).map(|_| self.element.new_tree(runner));
        Ok(Tree {
            elements: elements.collect::<Result<_, _>>()?,
            stage: Stage::Cutting {
                run: len.next_power_of_two(),
                tried: 0,
            },
            cut: None,
        })
    }
}

struct Tree<T> {
    elements: Vec<T>,
    stage: Stage,
    /// The elements that are left out on trial, and where they were.
    cut: Option<(usize, Vec<T>)>,
}

#[derive(Clone, Copy)]
enum Stage {
    /// Runs are powers of two, so a length keeps its ragged end for as long as it can. They are
    /// taken from the back, and `tried` of this length could not be spared.
    Cutting {
        run: usize,
        tried: usize,
    },
    Simplifying {
        index: usize,
    },
}

impl<T: ValueTree> ValueTree for Tree<T> {
    type Value = Vec<T::Value>;

    fn current(&self) -> Self::Value {
        self.elements.iter().map(T::current).collect()
    }

    fn simplify(&mut self) -> bool {
        self.cut = None;
        let len = self.elements.len();
        loop {
            self.stage = match self.stage {
                Stage::Cutting { run: 0, .. } => Stage::Simplifying { index: 0 },
                Stage::Cutting { run, tried } if tried < TRIES && tried * run < len => {
                    let end = len - tried * run;
                    let start = end.saturating_sub(run);
                    self.cut = Some((start, self.elements.drain(start..end).collect()));
                    return true;
                }
                Stage::Cutting { run, .. } => Stage::Cutting {
                    run: run / 2,
                    tried: 0,
                },
                Stage::Simplifying { index } if index >= len.min(TRIES) => return false,
                Stage::Simplifying { index } if self.elements[index].simplify() => return true,
                Stage::Simplifying { index } => Stage::Simplifying { index: index + 1 },
            };
        }
    }

    fn complicate(&mut self) -> bool {
        match (&mut self.stage, self.cut.take()) {
            (Stage::Cutting { tried, .. }, Some((start, cut))) => {
                *tried += 1;
                self.elements.splice(start..start, cut);
                true
            }
            (Stage::Cutting { .. }, None) => false,
            (Stage::Simplifying { index }, _) => {
                self.elements.get_mut(*index).is_some_and(T::complicate)
            }
        }
    }
}
