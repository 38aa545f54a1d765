//! Keeps `core::fmt` out of the usual panics, and small elsewhere.

use crate::llvm::{Linkage, Module, Operand};

const PANIC_FMT: &str = "__warpsmith_panic_fmt";
const PANIC_NOUNWIND: &str = "__warpsmith_panic_nounwind";

/// Parts of the mangled names of `core`'s functions, and the device library's stand-ins for them.
const STAND_INS: [(&str, &str); 10] = [
    (
        "4core9panicking31panic_invalid_enum_construction",
        "__warpsmith_panic_enum",
    ),
    ("4core9panicking18panic_nounwind_fmt", PANIC_NOUNWIND),
    (
        "4core9panicking30panic_null_pointer_dereference",
        "__warpsmith_panic_null",
    ),
    (
        "4core9panicking36panic_misaligned_pointer_dereference",
        "__warpsmith_panic_misaligned",
    ),
    ("4core3str16slice_error_fail", "__warpsmith_panic_str_range"),
    ("4core9panicking9panic_fmt", PANIC_FMT),
    (
        "4core9panicking18panic_bounds_check",
        "__warpsmith_panic_index",
    ),
    (
        "4core5slice5index16slice_index_fail",
        "__warpsmith_panic_range",
    ),
    (
        "copy_from_slice_impl17len_mismatch_fail",
        "__warpsmith_panic_lengths",
    ),
    ("4core6option13expect_failed", "__warpsmith_panic_str"),
];

/// `clamp` is inlined before LLVM sees it, so its panics are known by how their templates begin.
const CLAMP_TEMPLATES: [&[u8]; 2] = [
    b"min > max. min = ",
    b"min > max, or either was NaN. min = ",
];
const PANIC_CLAMP: &str = "__warpsmith_panic_clamp";

/// Parts of the mangled names of the code behind formatting.
const FORMATTING: [&str; 5] = [
    "4core3fmt",
    "3fmt5Debug3fmt",
    FLOAT_FORMATTING,
    "3num6bignum",
    "4core7unicode",
];

pub const FLOAT_FORMATTING: &str = "3num7flt2dec";
/// Part of the mangled name of the device library's function that formats a panic's message.
pub const FORMATTED_PANIC: &str = "report5panic9formatted";

/// It runs before anything is inlined.
pub fn shrink(module: &Module) {
    for function in module.functions() {
        let name = function.name();
        // What a function has inside it, such as a `const_panic!`, has a longer path.
        let is_named = |path| {
            name.split_once(path)
                .is_some_and(|(_, rest)| rest.is_empty() || rest.starts_with("17h"))
        };
        let stand_in = STAND_INS.iter().find(|(path, _)| is_named(path));
        if let Some(stand_in) = stand_in.and_then(|(_, name)| module.function(name)) {
            function.replace_with(stand_in);
        }
        // Unrolled and inlined, it takes the driver many seconds to compile.
        if FORMATTING.iter().any(|path| name.contains(path)) {
            function.add_attributes(&["minsize", "optsize"]);
        }
    }
    for (_, stand_in) in STAND_INS {
        module.make_internal(stand_in);
    }
    module
        .function(PANIC_NOUNWIND)
        .inspect(|panic| panic.inline_always());
    if let (Some(panic), Some(clamp)) = (module.function(PANIC_FMT), module.function(PANIC_CLAMP)) {
        for call in panic.call_sites() {
            // A template's first byte is a length.
            let inputs = call.inputs();
            let template = inputs.first().and_then(constant_bytes).unwrap_or_default();
            let text = template.get(1..).unwrap_or_default();
            if CLAMP_TEMPLATES.iter().any(|start| text.starts_with(start)) {
                call.precede_with_call(clamp, &inputs[inputs.len() - 1..]);
            }
        }
        clamp.set_linkage(Linkage::Internal);
        panic.inline_always();
    }
}

/// The bytes of the constant array that a value points to, if it does.
fn constant_bytes(value: &Operand<'_>) -> Option<Vec<u8>> {
    let variable = value.variable()?;
    (variable.is_defined() && variable.is_constant()).then(|| variable.bytes())?
}
