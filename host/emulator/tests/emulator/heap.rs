//! The driver's `malloc` and `free`.

use warpsmith_emulator::FaultKind;

use crate::support::{Rig, assert_each, fault, pointer, shape};

const CALLS: &str = ".extern .func (.param .b64 block) malloc(.param .b64 bytes);
    .extern .func free(.param .b64 block);";

/// Leaves the block's address in `%d0`.
fn malloc(bytes: &str) -> String {
    format!(
        "{{ .param .b64 a; .param .b64 r; st.param.b64 [a], {bytes};
        call.uni (r), malloc, (a); ld.param.b64 %d0, [r]; }}"
    )
}

fn free(address: &str) -> String {
    format!("{{ .param .b64 a; st.param.b64 [a], {address}; call.uni free, (a); }}")
}

#[test]
fn each_thread_gets_a_block_of_its_own_that_is_aligned_to_just_16_bytes() {
    let body = format!(
        "{} st.u32 [%d0+4], %t; bar.sync 0; ld.global.u32 %r0, [%d0+4];
        cvt.u32.u64 %r1, %d0; and.b32 %r1, %r1, 31; mad.lo.u32 %r0, %r0, 100, %r1; {} {}",
        malloc("8"),
        free("%d0"),
        free("0")
    );
    assert_each(CALLS, &body, 70, |t| t * 100 + 16);
}

#[test]
fn a_full_heap_gives_null_until_a_block_is_freed() {
    let note = "setp.ne.u64 %p0, %d0, 0; selp.u32 %r1, 1, 0, %p0; mad.lo.u32 %r0, %r0, 2, %r1;";
    let steps = [
        malloc("-1"),
        malloc("8388609"),
        malloc("8388600") + "mov.b64 %d1, %d0;",
        malloc("0"),
        free("%d1") + &malloc("8388608"),
    ];
    assert_each(CALLS, &(steps.join(note) + note), 1, |_| 0b00101);
}

#[test]
fn a_block_outlives_its_launch_and_its_module() {
    let rig = Rig::new();
    let buffer = rig.zeros(2);
    let bodies = [
        malloc("4") + "st.u32 [%d0], 77; st.u64 [%buf], %d0; ret;",
        format!("ld.u64 %d0, [%buf]; ld.u32 %r0, [%d0]; {}", free("%d0")),
    ];
    for body in bodies {
        let kernel = rig.kernel(CALLS, &body);
        (rig.stream.launch(&kernel, shape(1, 1), &pointer(&buffer))).unwrap();
    }
    assert_eq!(rig.words(&buffer, 1), Ok(vec![77]));
}

#[test]
fn misuse_is_a_fault() {
    let with = |rest: &str, twins: [&str; 2]| fault(CALLS, &(malloc("12") + rest), 2, twins);
    let message = |kind: FaultKind| kind.to_string();

    let past_the_end = with("st.u32 [%d0+?], 1;", ["8", "12"]);
    assert!(message(past_the_end).contains("ends 4 bytes after the 12 bytes"));
    let before = with("st.u32 [%d0+?], 1;", ["0", "-4"]);
    assert!(message(before).contains("starts 4 bytes before the 12 bytes"));
    let freed = with("st.u32 [%d0], 1; ? st.u32 [%d0], 2;", ["", &free("%d0")]);
    assert!(matches!(freed, FaultKind::UseAfterFree { .. }), "{freed}");

    let twice = with(&(free("%d0") + "?"), ["", &free("%d0")]);
    assert!(message(twice).contains("is freed already"));
    for address in ["add.u64 %d0, %d0, 4;", "mov.b64 %d0, %buf;"] {
        let kind = with(&format!("? {}", free("%d0")), ["", address]);
        assert!(message(kind).contains("`malloc` did not give"));
    }

    let share = "mov.b64 {%r1, %r2}, %d0; shfl.sync.idx.b32 %r1, %r1, 0, 31, 3;
        shfl.sync.idx.b32 %r2, %r2, 0, 31, 3; mov.b64 %d0, {%r1, %r2};";
    let race = with("? st.u32 [%d0], %t;", ["", share]);
    assert!(matches!(race, FaultKind::DataRace(_)), "{race}");
}

#[test]
fn a_free_races_with_an_access_that_only_happens_to_come_first() {
    // Thread 1 reads the end of thread 0's block. The flag makes that come first, and orders nothing.
    let body = format!(
        "setp.eq.u32 %p0, %t, 0; @!%p0 bra MEET; {} st.u64 [block], %d0; MEET: bar.sync 0;
        @!%p0 ld.u64 %d0, [block]; @!%p0 ld.u32 %r0, [%d0+2000]; @!%p0 st.relaxed.gpu.u32 [flag], 1;
        WAIT: ld.relaxed.gpu.u32 %r1, [flag]; setp.eq.u32 %p1, %r1, 0; @%p1 bra WAIT;
        ? @!%p0 ret; {}",
        malloc("2004"),
        free("%d0")
    );
    let globals = format!("{CALLS} .global .u64 block; .global .u32 flag;");
    let kind = fault(&globals, &body, 2, ["bar.sync 0;", ""]);
    assert!(matches!(kind, FaultKind::DataRace(_)), "{kind}");
}
