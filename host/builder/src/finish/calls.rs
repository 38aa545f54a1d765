//! Which functions of a module call which.

use std::collections::{BTreeMap, BTreeSet};

use super::graph::closure;
use crate::llvm::Module;

/// Stands between each call of a pointer and each function whose address is taken.
pub const POINTER: &str = "";

/// Each defined function's callees, by name.
pub struct CallGraph(BTreeMap<String, BTreeSet<String>>);

impl CallGraph {
    pub fn of(module: &Module) -> Self {
        let mut graph = Self(BTreeMap::new());
        for function in module.functions().filter(|function| function.is_defined()) {
            let callees = function.calls().filter_map(|call| match call.callee() {
                Some(callee) => (!callee.is_intrinsic()).then(|| callee.name()),
                None => call.is_indirect_call().then(|| POINTER.to_owned()),
            });
            graph.0.insert(function.name(), callees.collect());
            if !function.is_kernel() && function.is_address_taken() {
                graph.add(POINTER, &function.name());
            }
        }
        graph
    }

    pub fn add(&mut self, caller: &str, callee: &str) {
        let callees = self.0.entry(caller.to_owned()).or_default();
        callees.insert(callee.to_owned());
    }

    pub fn callers(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn callees(&self, caller: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.0.get(caller).into_iter().flatten().map(String::as_str)
    }

    pub fn recurses(&self, function: &str, through_pointers: bool) -> bool {
        self.reach(function, through_pointers).contains(function)
    }

    /// All that a function reaches in one call or more.
    pub fn reach(&self, from: &str, through_pointers: bool) -> BTreeSet<&str> {
        closure(self.callees(from), |next| {
            (self.callees(next)).filter(move |_| through_pointers || next != POINTER)
        })
    }

    /// A function, and all that it reaches.
    pub fn within<'a>(&'a self, from: &'a str, through_pointers: bool) -> BTreeSet<&'a str> {
        let mut all = self.reach(from, through_pointers);
        all.insert(from);
        all
    }
}
