//! `volatile` memory, as data and as a flag.

use super::{GLOBALS, OWN, message, races};
use crate::support::run;

#[test]
fn volatile_data_needs_a_barrier() {
    let global = "mov.u64 %d1, data; mad.wide.u32 %d1, %t, 4, %d1;";
    for (own, space, at, bits) in [(OWN, "shared", "%r1", 32), (global, "global", "%d1", 64)] {
        let body = |between: &str, distance: u32| {
            format!(
                "{own} st.volatile.{space}.u32 [{at}], %t; {between}
                xor.b{bits} {at}, {at}, {}; ld.volatile.{space}.u32 %r0, [{at}];",
                4 * distance
            )
        };
        assert!(!races(&body("", 0), 1, 64));
        assert!(races(&body("", 32), 1, 64));
        assert!(races(&body("membar.gl;", 32), 1, 64));
        assert!(races(&body("bar.warp.sync -1;", 32), 1, 64));
        assert!(!races(&body("bar.sync 0;", 32), 1, 64));
        assert!(races(&body("", 1), 1, 32));
        assert!(!races(&body("bar.warp.sync -1;", 1), 1, 32));
    }
}

#[test]
fn volatile_stores_race_unless_they_agree() {
    for target in ["tile", "data"] {
        let body = |value| format!("shr.u32 %r1, %t, 5; st.volatile.u32 [{target}], {value};");
        assert!(races(&body("%r1"), 1, 64));
        assert!(races(&body("%t"), 1, 2));
        assert!(!races(&body("1"), 3, 64));
        let read = format!("{} ld.volatile.u32 %r0, [{target}];", body("1"));
        assert!(!races(&read, 1, 32));
        assert!(races(&read, 1, 64));
    }
}

/// Thread 0 sets the flag, and the others run `wait`.
fn signal(wait: &str) -> String {
    let wait = wait.replace(
        "LOOK",
        "ld.volatile.u32 %r1, [flag]; setp.eq.u32 %p1, %r1, 0;",
    );
    format!("setp.lt.u32 %p0, %t, 32; @!%p0 bra GO; st.volatile.u32 [flag], 1; ret; GO: {wait}")
}

#[test]
fn a_flag_that_threads_spin_on_is_no_race() {
    for wait in [
        "SPIN: LOOK @%p1 bra SPIN;",
        "SPIN: LOOK @!%p1 ret; nanosleep.u32 20; bra SPIN;",
        "LOOK @!%p1 bra END; SPIN: LOOK @%p1 bra SPIN; END:",
        "mov.u64 %d0, flag; ld.volatile.u32 %r1, [%d0]; TEST: setp.ne.u32 %p2, %r1, 0; @%p2 ret; LOOK bra TEST;",
        "LOOK TEST: @!%p1 bra END; LOOK bra TEST; END:",
        "SPIN: LOOK vote.sync.any.pred %p2, %p1, -1; @%p2 bra SPIN;",
        "SPIN: LOOK bar.red.or.pred %p2, 1, 32, %p1; @%p2 bra SPIN;",
        "SPIN: LOOK @%p1 bra SPIN; ld.volatile.u32 %r0, [flag];",
        "SPIN: LOOK @!%p1 bra END; add.u32 %r0, %r0, 1; setp.lt.u32 %p2, %r0, 9; @%p2 bra SPIN; END:",
        "SPIN: mov.u64 %d0, flag; ld.volatile.u32 %r1, [%d0]; setp.eq.u32 %p1, %r1, 0; @%p1 bra SPIN;",
    ] {
        assert!(!races(&signal(wait), 2, 32), "{wait}");
        assert!(!races(&signal(wait), 1, 64), "{wait}");
    }
}

#[test]
fn a_load_that_is_only_near_a_loop_or_a_branch_is_no_spin() {
    let again = "add.u32 %r2, %r2, 1; setp.lt.u32 %p2, %r2, 4; @%p2 bra LOOP;";
    for wait in [
        "LOOK @%p1 ret;".to_owned(),
        format!("mov.u32 %r2, 0; LOOP: LOOK add.u32 %r0, %r0, %r1; {again}"),
        format!("mov.u32 %r2, 0; LOOP: LOOK @%p1 bra SKIP; add.u32 %r0, %r0, 1; SKIP: {again}"),
        // A search, which moves on whatever it finds.
        "mov.u64 %d0, flag; mov.u32 %r2, 0; LOOP: ld.volatile.u32 %r1, [%d0];
        setp.eq.u32 %p1, %r1, 7; @%p1 ret; add.u64 %d0, %d0, 4;
        add.u32 %r2, %r2, 1; setp.lt.u32 %p2, %r2, 1; @%p2 bra LOOP;"
            .to_owned(),
    ] {
        assert!(races(&signal(&wait), 2, 32), "{wait}");
    }
}

#[test]
fn volatile_data_behind_a_flag_needs_a_fence() {
    let body = |fence| {
        let publish = format!("{fence} st.volatile.u32 [flag], 1");
        message(&publish, "ld.volatile.u32 %r1, [flag]", "")
            .replace("st.u32", "st.volatile.u32")
            .replace("ld.u32", "ld.volatile.u32")
    };
    assert!(!races(&body("membar.gl;"), 2, 1));
    assert!(races(&body("membar.cta;"), 2, 1));
    assert!(races(&body(""), 2, 1));
}

#[test]
fn a_volatile_store_may_open_a_lock_and_a_volatile_load_may_glance_at_an_atomic() {
    let lock = "LOCK: atom.cas.b32 %r1, [flag], 0, 1; setp.ne.u32 %p0, %r1, 0; @%p0 bra LOCK;
        ld.volatile.u32 %r0, [count]; add.u32 %r0, %r0, 1; st.volatile.u32 [count], %r0;
        membar.gl; st.volatile.u32 [flag], 0;";
    assert!(!races(lock, 3, 4));
    assert!(races(&lock.replace("membar.gl;", ""), 3, 4));
    let maximum =
        "ld.volatile.u32 %r1, [data]; setp.gt.u32 %p0, %t, %r1; @%p0 red.max.u32 [data], %t;";
    assert!(!races(maximum, 3, 64));
}

#[test]
fn the_report_says_that_volatile_orders_nothing() {
    // Warp 1 reads what nothing has written yet under some seeds, and the race is the cause of that.
    let body = format!(
        "{OWN} st.volatile.shared.u32 [%r1], %t;
        xor.b32 %r1, %r1, 128; ld.volatile.shared.u32 %r0, [%r1];"
    );
    let report = run(GLOBALS, &body, 64).unwrap_err().to_string();
    assert!(
        report.contains("`volatile` orders nothing") && !report.contains("atomically"),
        "{report}"
    );
}
