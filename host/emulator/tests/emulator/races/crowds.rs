//! Races with one access among many to the same cell, and what an atomic read comes after.

use super::races;

/// Waits until `address` holds `value`.
fn until(load: &str, address: &str, value: u32) -> String {
    format!(
        "{{ POLL: {load}.u32 %r1, [{address}]; setp.ne.u32 %p1, %r1, {value}; @%p1 bra POLL; }}"
    )
}

/// Gives each thread its own code.
fn roles(bodies: &[&str]) -> String {
    let role = |(thread, body)| {
        format!("{{ setp.ne.u32 %p0, %t, {thread}; @%p0 bra NEXT; {body} ret; NEXT: }}")
    };
    bodies.iter().enumerate().map(role).collect()
}

/// Runs each thread's steps in the order given, with no order between threads.
fn in_turn(steps: &[(u32, &str)]) -> String {
    let step = |(turn, (thread, code)): (u32, &(u32, &str))| {
        format!(
            "{{ setp.ne.u32 %p0, %t, {thread}; @%p0 bra NEXT; {} {code}
            st.relaxed.gpu.u32 [count], {}; NEXT: }}",
            until(RELAXED, "count", turn),
            turn + 1
        )
    };
    (0..).zip(steps).map(step).collect()
}

const RELAXED: &str = "ld.relaxed.gpu";

#[test]
fn an_atomic_write_is_ordered_only_before_those_that_read_it() {
    let (write, read) = ("st.relaxed.gpu.u32 [data], 1;", "ld.u32 %r0, [data];");
    let observe = until(RELAXED, "data", 1);
    for (tell, hear, expected) in [
        ("st.relaxed.gpu", RELAXED, true),
        ("st.release.gpu", "ld.acquire.gpu", false),
    ] {
        let body = roles(&[
            &format!("{write} {read}"),
            &format!("{observe} {read} {tell}.u32 [flag], 1;"),
            &format!("{} {read}", until(hear, "flag", 1)),
        ]);
        assert_eq!([races(&body, 1, 3), races(&body, 3, 1)], [expected; 2]);
    }
}

#[test]
fn an_atomic_read_does_not_see_a_store_that_another_replaced() {
    let body = |write: &str| {
        let write = format!("{write} [data], 1;");
        let reset = "ld.relaxed.gpu.u32 %r0, [data]; st.u32 [data], 0;";
        in_turn(&[(0, &write), (1, &write), (2, reset)])
    };
    assert!(races(&body("st.relaxed.gpu.u32"), 3, 1));
    assert!(!races(&body("red.relaxed.gpu.add.u32"), 3, 1));
}

#[test]
fn a_thread_that_sees_the_last_state_of_a_flag_may_reset_it() {
    let body = roles(&[
        "st.relaxed.gpu.u32 [flag], 1; st.relaxed.gpu.u32 [flag], 2;",
        &format!("{} st.u32 [flag], 0;", until(RELAXED, "flag", 2)),
    ]);
    assert!(!races(&body, 2, 1));
}

#[test]
fn an_atomic_of_block_scope_races_with_those_of_other_blocks() {
    // The second observes the first, and shares a block with the third.
    let body = |last: &str| {
        let add = "atom.relaxed.gpu.add.u32 %r0, [data], 1;";
        in_turn(&[(0, add), (2, add), (3, &add.replace("gpu", last))])
    };
    assert!(!races(&body("gpu"), 2, 2));
    assert!(races(&body("cta"), 2, 2));
}

#[test]
fn a_release_lasts_for_its_own_thread_and_until_another_stores() {
    let send = (0, "st.u32 [data], 7; st.release.gpu.u32 [flag], 1;");
    let (store, glance) = (
        "st.relaxed.gpu.u32 [flag], 2;",
        "ld.relaxed.gpu.u32 %r0, [flag];",
    );
    let receive = "ld.acquire.gpu.u32 %r0, [flag]; ld.u32 %r0, [data];";
    let update = "atom.release.gpu.add.u32 %r0, [flag], 1;";
    for (between, reader, expected) in [
        (&[(1, store)][..], 2, true),
        (&[(1, store), (0, store)], 2, false),
        (&[(2, glance), (1, store)], 2, false),
        (&[(1, update)], 2, false),
        (&[(1, update), (1, store)], 2, true),
        (&[(1, update), (1, "st.u32 [flag], 2;")], 1, false),
        (
            &[
                (1, update),
                (1, "st.u32 [flag], 2; st.release.gpu.u32 [data+4], 1;"),
                (2, "ld.acquire.gpu.u32 %r0, [data+4];"),
            ],
            2,
            true,
        ),
    ] {
        let body = in_turn(&[&[send], between, &[(reader, receive)]].concat());
        assert_eq!(races(&body, 3, 1), expected, "{between:?}");
    }
}

#[test]
fn a_thread_that_looks_again_comes_after_the_newer_updates() {
    let (add, look) = (
        "red.relaxed.gpu.add.u32 [data], 1;",
        "ld.relaxed.gpu.u32 %r0, [data];",
    );
    let body = |second| {
        let mut steps = vec![(0, add), (1, look), (2, add), (1, second)];
        steps.extend((3..20).map(|thread| (thread, look)));
        steps.push((1, "ld.u32 %r0, [data];"));
        in_turn(&steps)
    };
    assert!(!races(&body(look), 1, 20));
    assert!(races(&body(""), 1, 20));
}

#[test]
fn what_one_block_has_waited_for_is_still_a_race_for_another() {
    let (add, read) = ("red.relaxed.gpu.add.u32 [data], 1;", "ld.u32 %r0, [data];");
    let body = |reader| {
        let reads = in_turn(&[(0, read), (reader, read)]);
        format!("setp.lt.u32 %p0, %t, 2; @%p0 {add} bar.sync 0; {reads}")
    };
    assert!(!races(&body(1), 2, 2));
    assert!(races(&body(2), 2, 2));
}

#[test]
fn the_last_to_hold_a_lock_may_clear_it() {
    let body =
        "LOCK: atom.acquire.gpu.cas.b32 %r1, [flag], 0, 1; setp.ne.u32 %p0, %r1, 0; @%p0 bra LOCK;
        ld.u32 %r1, [count]; add.u32 %r1, %r1, 1; st.u32 [count], %r1;
        st.release.gpu.u32 [flag], 0; setp.eq.u32 %p0, %r1, ?; @%p0 st.u32 [flag], 0;";
    assert!(!races(&body.replace('?', "24"), 6, 4));
    assert!(races(&body.replace('?', "12"), 6, 4));
}

#[test]
fn a_write_that_follows_all_accesses_but_one_races_with_that_one() {
    for access in [
        "ld.u32 %r0, [data]",
        "ld.relaxed.gpu.u32 %r0, [data]",
        "st.relaxed.gpu.u32 [data], 1",
        "red.relaxed.gpu.add.u32 [data], 1",
    ] {
        // The late thread counts itself in before its access, and says when that is done.
        let body = |late: u32| {
            format!(
                "setp.eq.u32 %p2, %t, {late}; @%p2 red.release.gpu.add.u32 [count], 1; {access};
                @!%p2 red.release.gpu.add.u32 [count], 1; red.relaxed.gpu.add.u32 [flag], 1;
                setp.ne.u32 %p0, %t, 0; @%p0 ret; {} {} st.u32 [data], 2;",
                until("ld.acquire.gpu", "count", 400),
                until(RELAXED, "flag", 400),
            )
        };
        assert!(!races(&body(400), 10, 40), "{access}");
        for late in [1, 35, 205, 399] {
            assert!(races(&body(late), 10, 40), "{access} by {late}");
        }
    }
}

#[test]
fn a_write_races_with_the_one_reader_that_it_has_not_met() {
    let body = |reader: u32, meet: &str| {
        format!(
            "setp.le.u32 %p0, %t, {reader}; @%p0 ld.u32 %r0, [data]; {meet}
            setp.eq.u32 %p0, %t, 0; @%p0 st.u32 [data], 1;"
        )
    };
    let lanes = "setp.ne.u32 %p0, %t, 2; @%p0 bar.warp.sync 0x1b;";
    assert!(!races(&body(1, lanes), 1, 5));
    assert!(races(&body(4, lanes), 1, 5));
    let warps = "shr.u32 %r1, %t, 5; setp.ne.u32 %p0, %r1, 2; @%p0 bar.sync 1, 128;";
    assert!(!races(&body(63, warps), 1, 160));
    assert!(races(&body(159, warps), 1, 160));
}

#[test]
fn a_whole_grid_may_read_a_total_once_it_has_met() {
    let body = |last_barrier| {
        format!(
            "red.relaxed.gpu.add.u32 [data], 1; bar.sync 0;
            mov.u32 %r1, %tid.x; setp.ne.u32 %p0, %r1, 0; @%p0 bra JOIN;
            red.release.gpu.add.u32 [count], 1; {} JOIN: {last_barrier} ld.u32 %r0, [data];",
            until("ld.acquire.gpu", "count", 32)
        )
    };
    assert!(!races(&body("bar.sync 0;"), 32, 256));
    assert!(races(&body(""), 32, 256));
}
