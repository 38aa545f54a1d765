//! What orders two accesses and what does not, in the spellings of other compilers.

mod bounds;
mod crowds;
mod footprints;
mod model;
mod programs;
mod random;
mod volatiles;

use warpsmith_emulator::{Fault, FaultKind};

use crate::support::{Rig, fault, run, shape};

const GLOBALS: &str = ".global .u32 data[64], flag, count; .shared .align 16 .u32 tile[128];";
/// Points `%r1` at the thread's word of the tile.
const OWN: &str = "mov.u32 %r2, tile; mad.lo.u32 %r1, %t, 4, %r2;";

/// Whether the body races. Every seed must agree.
#[track_caller]
fn races(body: &str, blocks: u32, threads: u32) -> bool {
    let verdicts = [0, 1, 2, 3, 4, 5].map(|seed| {
        match Rig::seeded(seed).run(GLOBALS, body, shape(blocks, threads)) {
            Ok(_) => false,
            Err(Fault {
                kind: FaultKind::DataRace(_),
                ..
            }) => true,
            Err(other) => panic!("{other}"),
        }
    });
    assert_eq!(verdicts, [verdicts[0]; 6], "{body}");
    verdicts[0]
}

/// Thread 0 writes and then publishes. Thread 1 polls into `%r1`, and then reads.
fn message(publish: &str, poll: &str, then: &str) -> String {
    format!(
        "setp.ne.u32 %p0, %t, 0; @%p0 bra WAIT;
        st.u32 [data], 7; {publish}; ret;
        WAIT: {poll}; setp.eq.u32 %p1, %r1, 0; @%p1 bra WAIT;
        {then} ld.u32 %r0, [data];"
    )
}

#[test]
fn a_message_needs_a_release_and_an_acquire_whose_scopes_reach() {
    let (relaxed, acquire) = (
        "ld.relaxed.gpu.u32 %r1, [flag]",
        "ld.acquire.gpu.u32 %r1, [flag]",
    );
    let (set, release) = (
        "st.relaxed.gpu.u32 [flag], 1",
        "st.release.gpu.u32 [flag], 1",
    );
    let fenced = |fence| format!("{fence}; {set}");
    // Whether it races within a block, and between two.
    for (publish, poll, then, expected) in [
        (release, acquire, "", [false, false]),
        (release, relaxed, "fence.acq_rel.gpu;", [false, false]),
        (&fenced("fence.sc.sys"), acquire, "", [false, false]),
        (
            "red.release.gpu.add.u32 [flag], 1",
            acquire,
            "",
            [false, false],
        ),
        (set, acquire, "", [true, true]),
        (release, relaxed, "", [true, true]),
        (&fenced("fence.acquire.gpu"), acquire, "", [true, true]),
        (release, relaxed, "fence.release.gpu;", [true, true]),
        (&format!("{set}; fence.sc.gpu"), acquire, "", [true, true]),
        (&fenced("fence.acq_rel.cta"), acquire, "", [false, true]),
        (release, relaxed, "fence.acq_rel.cta;", [false, true]),
        ("st.release.cta.u32 [flag], 1", acquire, "", [false, true]),
        (release, "ld.acquire.cta.u32 %r1, [flag]", "", [false, true]),
        ("fence.sc.gpu; st.u32 [flag], 1", acquire, "", [true, true]),
    ] {
        let body = message(publish, poll, then);
        assert_eq!([races(&body, 1, 2), races(&body, 2, 1)], expected, "{body}");
    }
}

#[test]
fn threadfence_with_volatile_or_an_atomic_is_enough() {
    let polls = ["ld.volatile.u32 %r1, [flag]", "atom.add.u32 %r1, [flag], 0"];
    for set in ["st.volatile.u32 [flag], 1", "atom.exch.b32 %r1, [flag], 1"] {
        for (poll, then) in polls
            .into_iter()
            .zip(["", "membar.gl;"])
            .chain(polls.into_iter().zip(["membar.gl;", ""]))
        {
            for (fence, expected) in [("membar.gl;", false), ("membar.cta;", true), ("", true)] {
                let body = message(&format!("{fence} {set}"), poll, then);
                assert_eq!(races(&body, 2, 1), expected, "{body}");
            }
        }
    }
}

#[test]
fn one_thread_may_set_the_flag_for_others_that_fenced_before_it_met_them() {
    // Thread 1 writes, and thread 0 sets the flag for thread 2, which is in the next block.
    let body = |between: &str| {
        format!(
            "setp.eq.u32 %p0, %t, 2; @%p0 bra WAIT;
            setp.eq.u32 %p0, %t, 3; @%p0 ret;
            setp.eq.u32 %p0, %t, 1; {between} @!%p0 atom.add.u32 %r1, [flag], 1; ret;
            WAIT: atom.add.u32 %r1, [flag], 0; setp.eq.u32 %p1, %r1, 0; @%p1 bra WAIT;
            ld.u32 %r0, [data];"
        )
    };
    for (between, expected) in [
        ("WRITE membar.gl; MEET", false),
        ("WRITE @%p0 membar.gl; MEET", false),
        ("WRITE membar.gl; MEET MEET", false),
        ("WRITE membar.gl;", true),
        ("WRITE MEET", true),
        ("WRITE membar.cta; MEET", true),
        ("WRITE @!%p0 membar.gl; MEET", true),
        ("WRITE MEET @%p0 membar.gl;", true),
        ("membar.gl; WRITE MEET", true),
    ] {
        for meet in ["bar.sync 0;", "bar.warp.sync 3;"] {
            let between =
                (between.replace("MEET", meet)).replace("WRITE", "@%p0 st.u32 [data], 7;");
            assert_eq!(races(&body(&between), 2, 2), expected, "{between}");
        }
    }
}

#[test]
fn the_last_of_many_blocks_may_read_all_and_reset_the_counter() {
    // Each warp's writes reach the last block through a barrier, a fence, the counter and a barrier.
    let body = |barrier| {
        format!(
            "st.u32 [%own], %t; {barrier}
            mov.u32 %r1, %tid.x; setp.eq.u32 %p0, %r1, 0; setp.ne.u32 %p1, 0, 0; @!%p0 bra JOIN;
            membar.gl; atom.add.u32 %r2, [count], 1; setp.eq.u32 %p1, %r2, 1099;
            @%p1 st.u32 [count], 0;
            JOIN: bar.red.or.pred %p2, 0, %p1; @!%p2 ret;
            NEXT: mad.wide.u32 %d0, %r1, 4, %buf; ld.u32 %r2, [%d0];
            add.u32 %r1, %r1, 33; setp.lt.u32 %p3, %r1, 36300; @%p3 bra NEXT; ret;"
        )
    };
    assert!(!races(&body("bar.sync 1;"), 1100, 33));
    assert!(races(&body(""), 1100, 33));
}

#[test]
fn a_store_between_them_breaks_a_chain_of_updates() {
    let body = |pass_on| {
        format!(
            "setp.ne.u32 %p0, %t, 0; @%p0 bra WAIT;
            st.u32 [data], 7; st.release.gpu.u32 [flag], 1; ret;
            WAIT: ld.relaxed.gpu.u32 %r1, [count]; add.u32 %r1, %r1, 1; setp.ne.u32 %p1, %r1, %t; @%p1 bra WAIT;
            setp.eq.u32 %p0, %t, 2; @%p0 bra LAST;
            POLL: ld.relaxed.gpu.u32 %r1, [flag]; setp.eq.u32 %p1, %r1, 0; @%p1 bra POLL;
            {pass_on}; st.relaxed.gpu.u32 [count], 1; ret;
            LAST: ld.acquire.gpu.u32 %r1, [flag]; ld.u32 %r0, [data];"
        )
    };
    assert!(!races(&body("red.relaxed.gpu.add.u32 [flag], 1"), 3, 1));
    assert!(races(&body("st.relaxed.gpu.u32 [flag], 2"), 3, 1));
}

#[test]
fn a_warp_sync_orders_only_its_mask_and_is_transitive() {
    let body = |syncs: &str, distance| {
        format!(
            "{OWN} st.shared.u32 [%r1], %t; {syncs}
            xor.b32 %r1, %r1, {}; ld.shared.u32 %r0, [%r1];",
            4 * distance
        )
    };
    let halves =
        "setp.lt.u32 %p0, %t, 16; selp.b32 %r3, 0xffff, 0xffff0000, %p0; bar.warp.sync %r3;";
    let across = "and.b32 %r3, %t, 15; shl.b32 %r3, 0x10001, %r3; bar.warp.sync %r3;";
    assert!(!races(&body(halves, 15), 1, 32));
    assert!(races(&body(halves, 16), 1, 32));
    assert!(races(&body(across, 17), 1, 32));
    assert!(!races(&body(&format!("{halves}{across}"), 17), 1, 32));
}

#[test]
fn a_barrier_with_a_count_orders_only_those_that_come() {
    let body = |from| {
        format!(
            "{OWN} st.shared.u32 [%r1], %t; shr.u32 %r3, %t, 5;
            setp.eq.u32 %p0, %r3, 0; @%p0 bar.arrive 1, 64;
            setp.ne.u32 %p0, %r3, 1; @%p0 ret;
            bar.sync 1, 64; ld.shared.u32 %r0, [%r1+{from}];"
        )
    };
    assert!(!races(&body(-128), 1, 96));
    assert!(races(&body(128), 1, 96));
}

#[test]
fn a_write_races_with_any_one_of_many_readers() {
    // All read, but one block is left out of the barrier that the writer passes.
    let body = "ld.u32 %r0, [data]; bar.sync 0; setp.eq.u32 %p0, %t, 70; @%p0 st.u32 [data], 1;";
    assert!(!races(body, 1, 128));
    assert!(races(body, 2, 64));
    let body = body
        .replace("bar.sync 0", "bar.warp.sync -1")
        .replace("70", "7");
    assert!(!races(&body, 1, 32));
    assert!(races(&body, 1, 33));
}

#[test]
fn a_loop_around_cas_may_start_from_a_weak_load() {
    let body = "ld.u32 %r1, [count];
        AGAIN: add.u32 %r2, %r1, 1; atom.cas.b32 %r3, [count], %r1, %r2;
        setp.ne.u32 %p0, %r3, %r1; mov.b32 %r1, %r3; @%p0 bra AGAIN;";
    assert!(!races(body, 3, 40));
    assert!(races(&format!("{body} ld.u32 %r0, [count];"), 3, 40));
}

#[test]
fn only_lanes_of_one_warp_may_store_one_value_and_read_it_at_once() {
    let body = |value| format!("st.shared.u32 [tile], {value}; ld.shared.u32 %r0, [tile];");
    assert!(!races(&body("7"), 1, 32));
    assert!(races(&body("%t"), 1, 32));
    assert!(races(&body("7"), 1, 33));
}

#[test]
fn warps_may_repeat_a_store_to_shared_memory_between_two_barriers() {
    for (body, expected) in [
        ("STORE 7; bar.sync 0; LOAD", false),
        ("STORE 7; bar.sync 0; LOAD bar.sync 0; STORE 8;", false),
        ("STORE %r1;", true),
        ("st.global.u32 [data], 7;", true),
        ("@%p0 STORE 7; @!%p0 STORE 7;", true),
        ("STORE 7; STORE 8;", true),
        // One warp's other access races with the other's repeat, whichever runs first.
        ("STORE 7; bar.warp.sync -1; @%p0 LOAD", true),
        ("STORE 7; bar.warp.sync -1; @%p0 STORE 8;", true),
        ("@%p0 STORE 8; bar.warp.sync -1; STORE 7;", true),
        (
            "STORE 8; bar.sync 0; @%p0 LOAD bar.warp.sync -1; STORE 7;",
            true,
        ),
    ] {
        let steps = (body.replace("STORE", "st.shared.u32 [tile],"))
            .replace("LOAD", "ld.shared.u32 %r0, [tile];");
        let code = format!("shr.u32 %r1, %t, 5; setp.eq.u32 %p0, %r1, 0; {steps}");
        assert_eq!(races(&code, 1, 64), expected, "{body}");
    }
}

#[test]
fn races_are_exact_to_the_byte() {
    let body = |offset| {
        format!(
            "setp.eq.u32 %p0, %t, 0; @%p0 st.shared.v4.u32 [tile+16], {{%t, %t, %t, %t}};
            @!%p0 st.shared.u8 [tile+{offset}], 1;"
        )
    };
    let verdicts = [15, 16, 31, 32].map(|offset| races(&body(offset), 1, 2));
    assert_eq!(verdicts, [false, true, true, false]);
}

#[test]
fn launches_do_not_race_with_earlier_ones() {
    let rig = Rig::new();
    let (kernel, buffer) = (rig.kernel("", "ld.u32 %r0, [%buf+4];"), rig.zeros(2));
    let writer = rig.kernel("", "mov.u32 %r0, 9;");
    for (kernel, threads) in [(&writer, 2), (&kernel, 1)] {
        let params = crate::support::pointer(&buffer);
        rig.stream
            .launch(kernel, shape(1, threads), &params)
            .unwrap();
    }
    assert_eq!(rig.words(&buffer, 2), Ok(vec![9, 9]));
}

#[test]
fn foreign_ptx_is_reported_by_its_own_names() {
    for (target, place) in [
        ("[%buf+4]", "byte 4 of `buffer`"),
        ("[data+8]", "byte 8 of `data`"),
        ("[tile+12]", "byte 12 of `tile`"),
    ] {
        let report = run(GLOBALS, &format!("st.u32 {target}, %t;"), 2)
            .unwrap_err()
            .to_string();
        assert!(
            report.contains(place) && report.contains("--> PTX line 12"),
            "{report}"
        );
    }
}

#[test]
fn an_undefined_value_is_a_mistake_only_when_it_matters() {
    // Only the low byte is written.
    let read = "st.shared.u8 [tile], 1; ld.shared.u32 %r1, [tile]; setp.eq.u32 %p0, %t, 0;";
    for (code, twins) in [
        ("and.b32 %r0, %r1, ?;", ["0xff", "0x100"]),
        ("selp.b32 %r0, ?, %p0;", ["5, %r1", "%r1, 5"]),
        ("st.u? [%own], %r1;", ["8", "16"]),
        ("setp.eq.u32 %p1, ?, 0x1201; @%p1 ret;", ["%t", "%r1"]),
        ("max.f32 %r0, ?, 0f3f800000;", ["%t", "%r1"]),
        ("shfl.sync.idx.b32 %r0, ?, 0, 31, 1;", ["%t", "%r1"]),
        ("? mov.b32 %r0, %r1;", ["ld.u32 %r1, [data];", ""]),
        ("atom.shared.?.b32 %r2, [tile+4], 1;", ["exch", "or"]),
    ] {
        let kind = fault(GLOBALS, &format!("{read} {code}"), 1, twins);
        assert!(
            matches!(kind, FaultKind::Uninitialized(_)),
            "{code}: {kind}"
        );
    }
}

#[test]
fn padding_that_the_compiler_marks_may_be_copied() {
    // Bytes 0 and 4 to 7 are written, as in a struct of a `char` and an `int`.
    let body = "st.shared.u8 [tile], 1; st.shared.u32 [tile+4], 2; ?
        ld.shared.v2.u32 {%r1, %r2}, [tile]; st.u32 [data], %r1; st.u32 [data+4], %r2;";
    let pragma = |mask| format!(".pragma \"used_bytes_mask {mask}\";");
    for (good, bad) in [
        (pragma("241"), pragma("243")),
        (pragma("0xf1"), pragma("0xf1") + "mov.b32 %r1, 0;"),
    ] {
        let kind = fault(GLOBALS, body, 1, [&good, &bad]);
        assert!(matches!(kind, FaultKind::Uninitialized(_)), "{kind}");
    }
}

#[test]
fn a_thread_may_leave_before_a_barrier_but_not_go_round_it() {
    let body =
        "setp.lt.u32 %p0, %t, 40; @%p0 bra WAIT; st.u32 [%own], 1; ?; WAIT: bar.sync 0; AFTER:";
    assert_eq!(
        fault("", body, 64, ["ret", "bra AFTER"]),
        FaultKind::MissedBarrier
    );
}
