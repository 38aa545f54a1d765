//! PTX that cannot be loaded.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use warpsmith_emulator::Config;
use warpsmith_ptx::outline;

use crate::support::{HEADER, Rig, ptx, seeded, shape};

#[test]
fn an_error_has_its_line_and_column() {
    let error = Rig::new()
        .emulator
        .load(&format!("{HEADER}.entry k() {{\r\n  ret;  frob.u32;\n}}"))
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "PTX line 5, column 9: `frob.u32`: this instruction is not emulated"
    );
}

#[test]
fn an_error_names_its_cause() {
    let (emulator, deep) = (Rig::new().emulator, "{".repeat(100_000));
    let missing = ".extern .func missing();";
    assert!(
        emulator.load(&ptx(missing, "")).is_ok(),
        "only a use needs the definition"
    );
    for (globals, body, cause) in [
        ("", "add.frob.u32 %r0, 1, 2;", "the modifier `.frob`"),
        ("", "add.sat.u32 %r0, 1, 2;", "the modifier `.sat`"),
        (
            "",
            "discard.global.L2 [%buf], 128;",
            "`discard.global.L2`: this instruction is not emulated",
        ),
        ("", "add.u32 %r0, 1;", "expected 3 operands, found 2"),
        ("", "add.u32 %r0, %r8, 1;", "`%r8` is neither declared"),
        ("", "add.u64 %d0, %r0, 1;", "`%r0` has 32 bits, where 64"),
        ("", "cvt.s32.f32 %r0, %r1;", "needs a rounding mode"),
        (
            "",
            "ld.v4.u32 {%r0, %r1}, [%buf];",
            "expected 4 elements, found 2",
        ),
        ("", "bra nowhere;", "`nowhere` is not declared"),
        ("", "twice: twice:", "`twice` is defined twice"),
        ("", "/* open", "never closed"),
        ("", &deep, "nested more than 64 deep"),
        (
            "",
            ".local .b8 big[600000];",
            "over 524288 bytes of local memory",
        ),
        (
            missing,
            "call missing;",
            "`missing` is declared but not defined",
        ),
        (".func f(.param .b32 x) { ret; }", "call f;", "do not match"),
        (
            ".global .u8 big[4294967296][4294967296];",
            "",
            "`big` is larger than",
        ),
        (
            ".global .u8 two[2] = {1, 2, 3};",
            "",
            "more initial values than elements",
        ),
        (".global .align 3 .u8 odd;", "", "alignment 3"),
        (
            ".shared .u8 big[50000];",
            "st.shared.u8 [big], 0;",
            "50000 bytes of static shared memory",
        ),
        (
            ".const .u8 c;",
            "ld.shared.u8 %r0, [c];",
            "another state space",
        ),
    ] {
        let error = emulator.load(&ptx(globals, body)).unwrap_err();
        assert!(
            error.cause.contains(cause),
            "expected \"{cause}\" in: {error}"
        );
    }
    assert_eq!(emulator.memory_in_use(), 0, "a failed load keeps nothing");
}

fn sample() -> String {
    let globals = ".file 1 \"a.rs\" .const .u32 t[2][2] = {{1, 2}, {3}}; .global .u8 p[2] = {0xFF(t), 1};
        .shared .f32 s[8]; .func (.param .b64 y) f(.param .b32 x) { .local .b8 l[8]; st.param.b64 [y], 1; ret; }";
    let body = ".loc 1 2 3
        top: { .param .b32 a; .param .b64 r; st.param.b32 [a], %t; call (r), f, (a); ld.param.b64 %d1, [r]; }
        mov.b64 {%r1, %r2}, %d1; setp.lt.and.u32 %p0|%p1, %r1, 0, !%p2; @%p0 bra top;
        st.volatile.shared.f32 [s+4], 0.0; shfl.sync.up.b32 %r3|%p1, %t, 1, 0, -1; bar.red.popc.u32 %r4, 0, 64, %p1; atom.shared.add.f32 %r5, [s+4], 1.5;
        ld.const.v2.u32 {%r1, %r2}, [t+8]; cvt.rn.f16x2.f32 %r0, %r1, 0f3F800000; bfe.s32 %r0, %r0, 3, 9;";
    ptx(globals, body)
}

#[test]
fn the_sample_runs_before_it_is_damaged() {
    assert!(try_to_run(&sample()));
}

/// Whether `text` loads and runs. Failing is fine, so long as the emulator itself does not.
fn try_to_run(text: &str) -> bool {
    let rig = Rig::with(Config::default().step_limit(2000).memory(1 << 20));
    if let Err(error) = outline(text).and(rig.emulator.load(text)) {
        assert!(
            (1..=text.lines().count() + 1).contains(&(error.line as usize)),
            "{error}"
        );
    }
    let Some(kernel) = rig
        .emulator
        .load(text)
        .ok()
        .and_then(|module| module.function("k"))
    else {
        return false;
    };
    let buffer = rig.zeros(64);
    let launched = rig
        .stream
        .launch(&kernel, shape(1, 64), &crate::support::pointer(&buffer));
    let outcome = launched
        .and_then(|()| rig.stream.synchronize())
        .map_err(|fault| fault.kind);
    assert!(
        !matches!(outcome, Err(warpsmith_emulator::FaultKind::Internal(_))),
        "{outcome:?} on {text}"
    );
    outcome.is_ok()
}

const DAMAGE: &[&str] = &[
    "",
    "",
    "{",
    "}",
    "(",
    ")",
    "[",
    ";",
    ",",
    "\"",
    "/*",
    "é",
    "-",
    "!",
    "|",
    "_",
    "0",
    "1",
    "64",
    "-1",
    "4294967295",
    "99999999999999999999",
    "%t",
    "%d0",
    "%p0",
    "f",
    "k",
    "s",
    "top",
    "pred",
    "b8",
    "u64",
    "f64",
    "bf16x2",
    "b128",
    "v8",
    "reg",
    "param",
    "shared",
    "local",
    "ret",
    "exit",
    "mov",
    "cvt",
    "st",
    "prmt",
    "dp4a",
    "fma",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, ..seeded() })]

    #[test]
    fn damaged_ptx_never_panics(edits in prop::collection::vec((any::<Index>(), select(DAMAGE)), 1..3)) {
        let text = sample();
        let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'%';
        let mut pieces: Vec<_> = text.as_bytes().chunk_by(|a, b| is_word(a) && is_word(b)).collect();
        for (index, damage) in edits {
            *index.get_mut(&mut pieces) = damage.as_bytes();
        }
        try_to_run(str::from_utf8(&pieces.concat()).unwrap());
    }
}
