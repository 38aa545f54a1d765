//! Names the static arrays of shared memory that a resident kernel carries from one launch to the next.

use std::collections::BTreeSet;

use warpsmith_abi::reflect::EACH_KEPT_ARRAY;
use warpsmith_abi::{MAX_STATIC_SHARED, WIDE_ACCESS};

use super::super::calls::CallGraph;
use super::{Memory, library_scratch};
use crate::llvm::{Module, Variable};
use crate::{Error, Result};

/// Answers [`EACH_KEPT_ARRAY`], once the arrays exist. `keeping` are the kernels whose frames write shared
/// memory. They may call `serve` through one function, so all of a module's get one answer.
pub fn keep_shared(module: &mut Module, keeping: &BTreeSet<String>) -> Result<()> {
    if module.calls_of(EACH_KEPT_ARRAY).is_empty() {
        return Ok(());
    }
    let rounded = |array: &Variable<'_>| array.size().next_multiple_of(WIDE_ACCESS as u64);
    let bytes = arrays(module, keeping).iter().map(rounded).sum();
    if bytes > MAX_STATIC_SHARED as u64 {
        let kernel = Vec::from_iter(keeping.iter().cloned()).join("` with `");
        return Err(Error::StaticShared { kernel, bytes });
    }
    module.edit(|module| {
        let (arrays, calls) = (arrays(module, keeping), module.calls_of(EACH_KEPT_ARRAY));
        for call in &calls {
            (arrays.iter()).for_each(|array| call.precede_with_visit(array));
            call.replace_with_constant((!keeping.is_empty()).into());
        }
        calls
    });
    Ok(())
}

/// The user's arrays that any entry point of these kernels can reach.
fn arrays<'m>(module: &'m Module, kernels: &BTreeSet<String>) -> Vec<Variable<'m>> {
    let (graph, scratch) = (CallGraph::of(module), library_scratch(module));
    let entries =
        (graph.callers()).filter(|name| kernels.contains(warpsmith_abi::Form::kernel_of(name)));
    let reached = BTreeSet::from_iter(entries.flat_map(|entry| graph.within(entry, true)));
    let is_kept = |array: &Variable<'_>| {
        array.is_shared()
            && array.is_defined()
            && !scratch.contains(&Memory::Shared(array.name()))
            && (array.users()).any(|user| reached.contains(user.name().as_str()))
    };
    module.variables().filter(is_kept).collect()
}
