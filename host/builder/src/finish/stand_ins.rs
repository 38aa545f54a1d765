//! Puts the device library's [stand-ins](STAND_IN) in the place of other crates' functions.
//!
//! A function is known by its whole path and its type, and never by its code. If a later release gives it
//! others, or if rustc has already inlined it, it stays as it is: right, and slow.

use std::collections::{BTreeMap, BTreeSet};

use rustc_demangle::demangle;
use warpsmith_abi::reflect::STAND_IN;

use crate::llvm::{Linkage, Module};

/// Cargo's arguments that keep each function of `half` a call until LLVM gets it.
///
/// rustc has no flag for that. But it never inlines a function into one with other sanitizer settings, and
/// those have no other effect here. The last flag stops the inlining within `half`.
pub const KEEP_CALLS: [&str; 2] = [
    "-Zprofile-rustflags",
    "--config=profile.release.package.half.rustflags=[\
        '-Zcrate-attr=feature(sanitize)', \
        '-Zcrate-attr=sanitize(address=\"off\")', \
        '-Zinline-mir=no']",
];

/// It runs before anything is inlined.
pub fn substitute(module: &Module) {
    let stand_ins = BTreeMap::from_iter(module.functions().filter_map(|function| {
        Some((function.name().strip_prefix(STAND_IN)?.to_owned(), function))
    }));
    let methods = BTreeSet::from_iter(stand_ins.keys().filter_map(|path| path.rsplit(':').next()));
    for function in module.functions() {
        // Each crate has its own copy of an inline function, and the linker numbers those after a dot.
        let name = function.name();
        let symbol = name.split('.').next().unwrap_or_default();
        // Demangling every symbol would take long.
        if methods.iter().any(|method| symbol.ends_with(method))
            && let Some(&stand_in) = stand_ins.get(&format!("{:#}", demangle(symbol)))
        {
            function.replace_with(stand_in);
        }
    }
    for stand_in in stand_ins.values() {
        stand_in.set_linkage(Linkage::Internal);
        stand_in.inline_always();
    }
}
