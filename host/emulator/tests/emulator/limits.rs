//! PTX that is too large in one way or another.

use crate::support::{HEADER, Rig};

#[track_caller]
fn assert_refused(text: &str, cause: &str) {
    let error = Rig::new()
        .emulator
        .load(&format!("{HEADER}{text}"))
        .unwrap_err();
    assert!(
        error.cause.contains(cause),
        "expected \"{cause}\" in: {error}"
    );
}

fn kernel(body: &str) -> String {
    format!(".entry k() {{ .reg .b32 r; {body} }}")
}

fn numbered(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect()
}

#[test]
fn the_text_is_bounded() {
    assert_refused(&" ".repeat(64 << 20), "the limit is 67108864");
    assert_refused(
        &kernel(&";".repeat(1 << 20)),
        "more than 1048576 statements",
    );
    let rows = format!(".global .u8 a[][1] = {{{}{{}}}};", "{},".repeat(1 << 24));
    assert_refused(&rows, "more than 16777216 operands and initial values");
    assert_refused(
        &kernel(&format!("ret{};", ".uni".repeat(17))),
        "more than 16 modifiers",
    );
    assert_refused(
        &format!(".global .u8 a{};", "[1]".repeat(65)),
        "more than 64 dimensions",
    );
    for opener in ["!", "[", "(", "{"] {
        assert_refused(
            &kernel(&format!("mov.b32 r, {}", opener.repeat(100_000))),
            "nested more than 64 deep",
        );
    }
}

#[test]
fn a_short_text_cannot_make_a_huge_program() {
    let table = format!("a: all: .branchtargets a{};", ", a".repeat(4096));
    assert_refused(
        &kernel(&(table + &"brx.idx r, all;".repeat(1024))),
        "more than 4194304 steps",
    );

    let functions = numbered(2048, |index| format!(".func f{index}() {{}}"));
    let calls = numbered(2048, |index| format!("call f{index};"));
    let kernels = numbered(2048, |index| format!(".entry k{index}() {{ call all; }}"));
    assert_refused(
        &format!("{functions} .func all() {{ {calls} }} {kernels}"),
        "more than 4194304 calls",
    );

    let selections = numbered(1 << 19, |index| {
        format!("add.u32 r, {index}, -{};", index + 2)
    });
    assert_refused(
        &kernel(&format!("{selections} mov.b32 r, -1;")),
        "more than 1048576 different constants",
    );
}

#[test]
fn only_the_end_may_be_a_nul() {
    let whole = format!("{HEADER}{}", kernel(""));
    assert!(Rig::new().emulator.load(&format!("{whole}\0\r\n")).is_ok());
    assert_refused(&format!("\0{}", kernel("")), "found `\\0`");
}
