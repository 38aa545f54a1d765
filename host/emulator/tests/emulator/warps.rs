//! Threads working together: barriers, collectives, atomics and special registers.

use warpsmith_emulator::{Config, LaunchConfig};

use crate::support::{Rig, assert_cases, assert_each, pointer, shape};

#[test]
fn a_barrier_orders_shared_memory() {
    let reverse = |barrier: &str, seed| {
        let body = format!(
            "mov.u32 %r1, tile; mad.lo.u32 %r2, %t, 4, %r1; st.shared.u32 [%r2], %t; {barrier}
            mad.lo.u32 %r2, %t, -4, %r1; ld.shared.u32 %r0, [%r2+396];"
        );
        Rig::with(Config::default().seed(seed).checks(!barrier.is_empty()))
            .run(".shared .u32 tile[100];", &body, shape(1, 100))
            .unwrap()
    };
    let expected: Vec<_> = (0..100).rev().collect();
    for seed in 0..4 {
        assert_eq!(reverse("bar.sync 0;", seed), expected);
        assert_ne!(reverse("", seed), expected);
    }
}

#[test]
fn barriers_reduce_over_threads_that_have_not_exited() {
    let start = "setp.ge.u32 %p0, %t, 50; @%p0 exit; setp.lt.u32 %p1, %t, 40;";
    for (code, expected) in [
        ("bar.red.popc.u32 %r0, 0, %p1;", 40),
        ("bar.red.popc.u32 %r0, 0, !%p1;", 10),
        (
            "barrier.red.and.pred %p2, 1, %p1; selp.b32 %r0, 1, 2, %p2;",
            2,
        ),
        (
            "barrier.red.and.pred %p2, 1, !%p0; selp.b32 %r0, 1, 2, %p2;",
            1,
        ),
        (
            "barrier.red.or.aligned.pred %p2, 1, %p1; selp.b32 %r0, 1, 2, %p2;",
            1,
        ),
    ] {
        assert_each("", &format!("{start} {code}"), 128, |t| {
            if t < 50 { expected } else { 0 }
        });
    }
}

#[test]
fn a_producer_arrives_without_waiting() {
    let body = "setp.lt.u32 %p0, %t, 32; @%p0 bra consume;
        setp.eq.u32 %p0, %t, 63; @%p0 st.shared.u32 [cell], 7; bar.arrive 1, 64; exit;
        consume: bar.sync 1, 64; ld.shared.u32 %r0, [cell];";
    for seed in 0..4 {
        let found = Rig::seeded(seed).run(".shared .u32 cell;", body, shape(1, 64));
        assert_eq!(found, Ok([[7; 32], [0; 32]].concat()));
    }
}

#[test]
fn collectives() {
    type Expected = fn(u32) -> u32;
    let cases: [(&str, Expected); 16] = [
        ("shfl.sync.up.b32 %r0, %t, 3, 0, -1", |t| {
            if t < 3 { t } else { t - 3 }
        }),
        ("shfl.sync.down.b32 %r0, %t, 3, 0x181f, -1", |t| {
            if t % 8 < 5 { t + 3 } else { t }
        }),
        (
            "shfl.sync.bfly.b32 %t, %t, 5, 31, -1; mov.b32 %r0, %t",
            |t| t ^ 5,
        ),
        ("shfl.sync.idx.b32 %r0, %t, 18, 0x101f, -1", |t| {
            t / 16 * 16 + 2
        }),
        (
            "shfl.sync.down.b32 %r1|%p1, %t, 1, 31, -1; selp.b32 %r0, 1, 0, %p1",
            |t| (t < 31).into(),
        ),
        ("vote.sync.ballot.b32 %r0, !%p0, -1", |_| 0xffff_ff00),
        (
            "vote.sync.all.pred %p1, %p0, -1; selp.b32 %r0, 1, 0, %p1",
            |_| 0,
        ),
        (
            "vote.sync.any.pred %p1, %p0, -1; selp.b32 %r0, 1, 0, %p1",
            |_| 1,
        ),
        (
            "vote.sync.uni.pred %p1, %p0, %r7; selp.b32 %r0, 1, 0, %p1",
            |_| 1,
        ),
        ("shr.u32 %r1, %t, 2; match.any.sync.b32 %r0, %r1, -1", |t| {
            0xf << (t / 4 * 4)
        }),
        (
            "max.u32 %r1, %t, 7; match.all.sync.b32 %r0, %r1, %r7",
            |t| if t < 8 { 0xff } else { 0 },
        ),
        ("redux.sync.add.u32 %r0, %t, %r7", |t| {
            if t < 8 { 28 } else { 468 }
        }),
        (
            "sub.s32 %r1, %t, 2; redux.sync.min.s32 %r0, %r1, -1",
            |_| -2i32 as u32,
        ),
        ("@!%p0 exit; redux.sync.max.u32 %r0, %t, -1", |t| {
            if t < 8 { 7 } else { 0 }
        }),
        (
            "@%p0 bra over; activemask.b32 %r0; over: activemask.b32 %r1; xor.b32 %r0, %r0, %r1",
            |t| {
                if t < 8 { u32::MAX } else { 0xff }
            },
        ),
        // The two sides of a branch meet at different instructions.
        (
            "@%p0 shfl.sync.idx.b32 %r0, %t, 31, 31, -1; @!%p0 shfl.sync.idx.b32 %r0, %t, 1, 31, -1",
            |t| {
                if t < 8 { 31 } else { 1 }
            },
        ),
    ];
    for (code, expected) in cases {
        let body = format!("setp.lt.u32 %p0, %t, 8; selp.b32 %r7, 0xff, 0xffffff00, %p0; {code};");
        assert_each("", &body, 32, expected);
    }
}

#[test]
fn atomics_hand_each_thread_its_own_ticket() {
    let body = "atom.relaxed.gpu.global.add.u32 %r0, [next], 1;";
    let mut tickets = Rig::new()
        .run(".global .u32 next;", body, shape(9, 70))
        .unwrap();
    tickets.sort();
    assert_eq!(tickets, (0..630).collect::<Vec<_>>());
}

#[test]
fn atomic_operations() {
    for (operation, before, operands, after) in [
        ("exch.b32", 5, "9", 9),
        ("cas.b32", 5, "5, 9", 9),
        ("cas.b32", 5, "4, 9", 5),
        ("min.s32", 5, "-1", u32::MAX),
        ("max.u32", 5, "-1", u32::MAX),
        ("inc.u32", 5, "5", 0),
        ("dec.u32", 0, "5", 5),
        ("xor.b32", 5, "6", 3),
        ("add.f32", 0x3f80_0000, "1.0", 0x4000_0000),
        ("add.noftz.f16x2", 0x3c00_4000, "%r2", 0x4000_4400),
    ] {
        for cell in ["%buf", "%d0"] {
            let code = format!(
                ".shared .u32 cell; cvta.shared.u64 %d0, cell; mov.b32 %r2, {before}; st.u32 [{cell}], %r2;
                atom.{operation} %r1, [{cell}], {operands}; setp.eq.u32 %p0, %r1, %r2; @%p0 ld.u32 %r0, [{cell}]"
            );
            assert_cases(&[(&code, after)]);
        }
    }
}

#[test]
fn indices_cover_three_dimensions() {
    let rig = Rig::new();
    let mut body = String::new();
    for (index, size) in [("ctaid", "nctaid"), ("tid", "ntid")] {
        for axis in ["z", "y", "x"] {
            body += &format!(
                "mov.u32 %r1, %{index}.{axis}; mov.u32 %r2, %{size}.{axis}; mad.lo.u32 %r0, %r0, %r2, %r1;"
            );
        }
    }
    body += "mad.wide.u32 %own, %r0, 4, %buf; mov.u32 %r0, %lanemask_le;";
    let (buffer, launch) = (rig.zeros(24 * 105), LaunchConfig::new((2, 3, 4), (7, 5, 3)));
    rig.stream
        .launch(&rig.kernel("", &body), launch, &pointer(&buffer))
        .unwrap();
    let expected = (0..24 * 105)
        .map(|thread| u32::MAX >> (31 - thread % 105 % 32))
        .collect();
    assert_eq!(rig.words(&buffer, 24 * 105), Ok(expected));
}
