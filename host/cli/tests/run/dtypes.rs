//! An array's dtype, against what the kernel takes its elements for.

use crate::{Folder, fixture};

/// A kernel of one pointer. `%at` is the address of the thread's element of `bytes`.
fn kernel(bytes: usize, body: &str) -> String {
    format!(
        ".version 8.0 .target sm_90 .address_size 64
        .entry k(.param .u64 x) {{
            .reg .b16 %h<4>; .reg .b32 %r<4>, %i; .reg .b64 %d<4>, %x, %at; .shared .b32 staged;
            ld.param.u64 %x, [x]; cvta.to.global.u64 %x, %x; mov.u32 %i, %tid.x;
            mad.wide.u32 %at, %i, {bytes}, %x; {body} }}"
    )
}

const FILES: [&str; 12] = [
    "u1",
    "float8-e5m2",
    "V2",
    "i2-little",
    "f2-little",
    "i4-little",
    "u4-big",
    "f4-little",
    "i8-little",
    "f8-little",
    "c8-little",
    "c16-little",
];

#[test]
fn only_a_dtype_that_the_kernel_could_mean_is_taken() {
    let cases: [(usize, &str, &str, &[&str]); 10] = [
        (
            4,
            "ld.b32 %r0, [%at]; add.f32 %r1, %r0, %r0; st.b32 [%at], %r1;",
            "float32",
            &["f4-little", "c8-little"],
        ),
        (
            4,
            "cvt.rn.f32.u32 %r0, %i; st.b32 [%at], %r0;",
            "float32",
            &["f4-little", "c8-little"],
        ),
        (
            4,
            "ld.b32 %r0, [%at]; st.shared.b32 [staged], %r0; ld.shared.b32 %r1, [staged]; neg.f32 %r2, %r1;",
            "float32",
            &["f4-little", "c8-little"],
        ),
        (
            8,
            "red.add.f64 [%at], 0d0000000000000000;",
            "float64",
            &["f8-little", "c16-little"],
        ),
        (
            4,
            "ld.b32 %r0, [%at]; mov.b32 {%h0, %h1}, %r0; cvt.f32.f16 %r1, %h1;",
            "float16",
            &["f2-little"],
        ),
        (
            2,
            "ld.b16 %h0, [%at]; cvt.f32.bf16 %r1, %h0;",
            "bfloat16",
            &["V2", "i2-little"],
        ),
        (
            4,
            "ld.b32 %r0, [%at]; add.s32 %r1, %r0, 1;",
            "32-bit integers",
            &["i4-little", "u4-big"],
        ),
        (
            2,
            "ld.u16 %r0, [%at]; shl.b32 %r1, %r0, 16; neg.f32 %r2, %r1;",
            "bfloat16",
            &["V2", "i2-little"],
        ),
        // The compiler has narrowed a load of 64 bits.
        (
            8,
            "ld.b32 %r0, [%at]; add.s32 %r1, %r0, 1;",
            "32-bit integers",
            &["i4-little", "u4-big", "i8-little"],
        ),
        (
            4,
            "ld.b32 %r0, [%at]; st.b32 [%at], %r0;",
            "values of 32 bits",
            &[&FILES[..8], &["c8-little"]].concat(),
        ),
    ];
    let folder = Folder::new();
    for (bytes, body, wanted, taken) in cases {
        folder.write("k.ptx", kernel(bytes, body));
        for file in FILES {
            folder.write("x.npy", fixture(file));
            let line = "run k.ptx k --grid 1 --block 1 inout:x.npy";
            match taken.contains(&file) {
                true => folder.passes(line),
                false => folder.fails(line, 2, &format!("takes its elements for {wanted}.")),
            }
        }
    }
}

#[test]
fn inputs_and_outputs_are_held_to_it_unless_any_dtype_will_do() {
    let folder = Folder::new();
    folder.write(
        "k.ptx",
        kernel(
            4,
            "ld.b32 %r0, [%at]; add.f32 %r1, %r0, %r0; st.b32 [%at], %r1;",
        ),
    );
    folder.write("x.npy", fixture("f8-little"));
    for argument in ["in:x.npy", "inout:x.npy", "out:x.npy:f64:6"] {
        let line = format!("run k.ptx k --grid 1 --block 6 {argument}");
        folder.fails(
            &line,
            2,
            &format!("argument 0 (`{argument}`): its dtype is float64"),
        );
        folder.passes(&format!("{line} --any-dtype"));
    }
}

#[test]
fn a_dtype_that_could_not_be_checked_is_named() {
    let (_, text) = Folder::new().shell("copy in:a.npy out:c.npy:f32:6 u32:24");
    assert!(
        text.contains("does not show what type argument 0 (`in:a.npy`) should have"),
        "{text}"
    );
}
