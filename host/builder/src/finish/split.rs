//! Parts a program by kernel. The driver compiles a whole module when it loads one, so this spares
//! a program the cost of kernels that it never launches.

use std::collections::{BTreeMap, BTreeSet};

use warpsmith_abi::{Form, Static, heap};

use super::barriers::WATCHFUL;
use super::lines::{self, Tags};
use super::panics::CHECK_STACK;
use super::statics;
use crate::Result;
use crate::llvm::{Linkage, Module};

/// Leaves only these kernels and what they reach.
fn keep(mut part: Module, kernels: &[String]) -> Result<Module> {
    for global in part.definitions() {
        let name = global.name();
        let is_kept = [CHECK_STACK, WATCHFUL].contains(&name.as_str())
            || heap::DEFINITIONS.contains(&name.as_str())
            || kernels
                .iter()
                .any(|kernel| kernel == Form::kernel_of(&name));
        // Names that begin with `llvm.` are LLVM's own lists, with a linkage of their own.
        if !is_kept && !name.starts_with("llvm.") {
            global.set_linkage(Linkage::Internal);
        }
    }
    part.run_passes("globaldce", None)?;
    Ok(part)
}

pub struct Group {
    pub bitcode: Vec<u8>,
    pub tags: Tags,
    /// Its kernels, and what each does with the mutable statics.
    pub uses: BTreeMap<String, Vec<Static>>,
    statics: BTreeSet<String>,
}

impl Group {
    /// `module` holds just the kernels of `uses`.
    fn new(module: &Module, uses: BTreeMap<String, Vec<Static>>) -> Self {
        let mutable = module
            .variables()
            .filter(|variable| !variable.is_constant());
        let names = mutable.map(|variable| variable.name());
        let statics = names.filter(|name| !name.starts_with("llvm.")).collect();
        module.forget_positions();
        let tags = lines::renumber(module);
        Self {
            uses,
            tags,
            bitcode: module.bitcode(),
            statics,
        }
    }
}

/// A group for each kernel. Halving the module each time copies far less than starting from the whole.
fn singles(module: Module, kernels: &[String], groups: &mut Vec<Group>) -> Result<()> {
    let module = keep(module, kernels)?;
    match kernels.len() {
        0 => {}
        1 => {
            let uses = [(kernels[0].clone(), statics::used(&module)?)];
            groups.push(Group::new(&module, uses.into()));
        }
        len => {
            let (front, back) = kernels.split_at(len / 2);
            singles(module.clone(), front, groups)?;
            singles(module, back, groups)?;
        }
    }
    Ok(())
}

/// The smallest modules that leave each mutable static in one, each with the names of its kernels.
/// A module's bitcode does not change with an edit to any other.
pub fn parts(program: &Module) -> Result<Vec<Group>> {
    let names = program.kernels().map(|entry| entry.name());
    let mut kernels: Vec<_> = names.filter(|name| Form::kernel_of(name) == name).collect();
    kernels.sort();
    let (mut alone, mut groups) = (Vec::new(), Vec::<Group>::new());
    singles(program.clone(), &kernels, &mut alone)?;
    for alone in alone {
        let sharing = groups.extract_if(.., |group| !group.statics.is_disjoint(&alone.statics));
        let mut uses = BTreeMap::from_iter(sharing.flat_map(|group| group.uses));
        groups.push(if uses.is_empty() {
            alone
        } else {
            uses.extend(alone.uses);
            let kernels = Vec::from_iter(uses.keys().cloned());
            Group::new(&keep(program.clone(), &kernels)?, uses)
        });
    }
    Ok(groups)
}
