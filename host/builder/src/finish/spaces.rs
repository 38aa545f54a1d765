//! Address spaces. It moves each static with `#[address_space(..)]` to its space, which the macro wrote as a section.

use std::collections::BTreeSet;

use warpsmith_abi::WIDE_ACCESS;
use warpsmith_abi::reflect::{
    ASSUME_ALIGNED, CONSTANT_SECTION, FROZEN_SECTION, GLOBAL_POINTER, SHARED_SECTION,
};

use crate::llvm::Module;
use crate::{Error, Result};

const CONSTANT_BYTES: u64 = 64 << 10;

/// A static in shared memory.
pub struct SharedStatic {
    pub bytes: u64,
    /// The functions that name it.
    pub users: BTreeSet<String>,
}

pub fn place(module: &Module) -> Result<Vec<SharedStatic>> {
    let (mut shared, mut constant_bytes) = (Vec::new(), 0);
    for variable in module.variables().collect::<Vec<_>>() {
        let (section, name) = (variable.section(), variable.name());
        let refuse = |problem: String| Error::unsupported(own_name(&name), problem);
        match section.as_str() {
            SHARED_SECTION => {
                // An atomic on a byte touches the word around it.
                let bytes = variable.size().max(1).next_multiple_of(4);
                let align = WIDE_ACCESS.max(variable.alignment() as usize);
                let users = variable.users().map(|user| user.name()).collect();
                variable.move_to(&module.add_shared("", Some(bytes), align));
                shared.push(SharedStatic { bytes, users });
            }
            FROZEN_SECTION if !variable.is_constant() => {
                return Err(refuse(
                    "has interior mutability, but no kernel can write constant memory".into(),
                ));
            }
            CONSTANT_SECTION | FROZEN_SECTION => {
                constant_bytes += variable.size();
                if constant_bytes > CONSTANT_BYTES {
                    return Err(refuse(format!(
                        "brings constant memory to {constant_bytes} bytes, and the most is {CONSTANT_BYTES}"
                    )));
                }
                variable.move_to(&variable.constant_copy());
            }
            _ => {}
        }
    }
    Ok(shared)
}

/// The last part of a mangled path, which follows its length: `TABLE` in `_RNvCs1a_7kernels5TABLE`.
fn own_name(symbol: &str) -> &str {
    let mut cuts = symbol.char_indices().map(|(at, _)| symbol.split_at(at));
    let found =
        cuts.find(|(path, name)| path.starts_with("_R") && path.ends_with(&name.len().to_string()));
    found.map_or(symbol, |(_, name)| name)
}

/// Defines what is called of [`GLOBAL_POINTER`] and [`ASSUME_ALIGNED`], which Rust cannot say of a pointer.
pub fn define_pointer_requests(module: &mut Module) -> Result<()> {
    let global = format!(
        "define ptr @{GLOBAL_POINTER}(i64 %address) alwaysinline {{
            %global = inttoptr i64 %address to ptr addrspace(1)
            %generic = addrspacecast ptr addrspace(1) %global to ptr
            ret ptr %generic
        }}"
    );
    let aligned = format!(
        r#"declare void @llvm.assume(i1)
        define void @{ASSUME_ALIGNED}(ptr %pointer, i64 %align) alwaysinline {{
            call void @llvm.assume(i1 true) ["align"(ptr %pointer, i64 %align)]
            ret void
        }}"#
    );
    for (name, text) in [(GLOBAL_POINTER, global), (ASSUME_ALIGNED, aligned)] {
        if module.function(name).is_some() {
            module.define(&text)?;
            module.make_internal(name);
        }
    }
    Ok(())
}
