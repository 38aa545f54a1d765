//! Moves memory in the widest pieces that its alignment allows. The back end's own loops go byte by byte.

use std::collections::BTreeSet;

use warpsmith_abi::WIDE_ACCESS;

use crate::Result;
use crate::llvm::{Instruction, Module};

/// The back end writes out a copy of at most so many bytes, with no loop.
const WRITTEN_OUT: u64 = 64;

/// Aligns the constants for wide loads. It runs before the optimiser, which passes that on to their accesses.
pub fn align_constants(module: &Module) {
    for constant in module
        .variables()
        .filter(|each| each.is_constant() && each.is_defined())
    {
        if constant.size() >= WIDE_ACCESS as u64 {
            constant.set_alignment(constant.alignment().max(WIDE_ACCESS as u32));
        }
    }
}

/// Gives each long `memcpy` and `memset` a loop of its own, and leaves it the bytes that are over.
pub fn widen(module: &mut Module) -> Result<()> {
    let wanted = BTreeSet::from_iter(module.instructions().filter_map(loop_for));
    if wanted.is_empty() {
        return Ok(());
    }
    for &(is_copy, width) in &wanted {
        module.define(&definition(is_copy, width))?;
    }
    module.edit(|module| {
        let is_users = |call: &Instruction<'_>| !call.function().name().starts_with(PREFIX);
        let calls = module.instructions().filter(is_users);
        let calls = Vec::from_iter(calls.filter_map(|call| Some((call, loop_for(call)?))));
        for &(call, (is_copy, width)) in &calls {
            let own = module.make_internal(&name(is_copy, width));
            own.and_then(|own| call.precede_with_call(own, &call.inputs()[..3]))
                .expect("it was defined for such calls");
        }
        calls.into_iter().map(|(call, _)| call).collect()
    });
    module.run_passes("always-inline,globaldce", None)
}

const PREFIX: &str = "__warpsmith_wide_";

fn name(is_copy: bool, width: u64) -> String {
    format!("{PREFIX}{}_{width}", if is_copy { "copy" } else { "fill" })
}

/// Whether a call copies or else fills, and the bytes that it can take at a time.
fn loop_for(call: Instruction<'_>) -> Option<(bool, u64)> {
    let is_copy = match call.callee_name()?.as_str() {
        "llvm.memcpy.p0.p0.i64" => true,
        "llvm.memset.p0.i64" => false,
        _ => return None,
    };
    let pointers = 0..=usize::from(is_copy);
    let width = (pointers.map(|at| call.alignment_of(at))).fold(WIDE_ACCESS as u64, u64::min);
    let [.., len, is_volatile] = call.inputs()[..] else {
        return None;
    };
    let is_long = len.constant().is_none_or(|len| len > WRITTEN_OUT);
    (width > 1 && is_long && is_volatile.constant() == Some(0)).then_some((is_copy, width))
}

fn definition(is_copy: bool, width: u64) -> String {
    let piece = match width {
        ..=8 => format!("i{}", 8 * width),
        _ => "<4 x i32>".to_owned(),
    };
    let (source, intrinsic, value, rest) = match is_copy {
        true => (
            "ptr",
            "llvm.memcpy.p0.p0.i64",
            format!(
                "%from = getelementptr inbounds i8, ptr %source, i64 %at
                %value = load {piece}, ptr %from, align {width}"
            ),
            "getelementptr inbounds i8, ptr %source, i64 %whole",
        ),
        false => (
            "i8",
            "llvm.memset.p0.i64",
            format!(
                "%one = insertelement <{width} x i8> poison, i8 %source, i64 0
                %all = shufflevector <{width} x i8> %one, <{width} x i8> poison, <{width} x i32> zeroinitializer
                %value = bitcast <{width} x i8> %all to {piece}"
            ),
            "freeze i8 %source",
        ),
    };
    let name = name(is_copy, width);
    format!(
        "declare void @{intrinsic}(ptr, {source}, i64, i1)
        define void @{name}(ptr %target, {source} %source, i64 %len) alwaysinline {{
        start:
            %whole = and i64 %len, -{width}
            %is_short = icmp eq i64 %whole, 0
            br i1 %is_short, label %end, label %piece
        piece:
            %at = phi i64 [0, %start], [%next, %piece]
            {value}
            %to = getelementptr inbounds i8, ptr %target, i64 %at
            store {piece} %value, ptr %to, align {width}
            %next = add nuw i64 %at, {width}
            %is_last = icmp eq i64 %next, %whole
            br i1 %is_last, label %end, label %piece
        end:
            %last = getelementptr inbounds i8, ptr %target, i64 %whole
            %rest = {rest}
            %over = sub i64 %len, %whole
            call void @{intrinsic}(ptr %last, {source} %rest, i64 %over, i1 false)
            ret void
        }}"
    )
}
