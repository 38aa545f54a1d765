//! The rules of mbarriers, bulk copies, tensor cores and clusters. Whole pipelines are among the device tests.

use warpsmith_emulator::{FaultKind, encode_tensor_map};

use crate::support::{Rig, fault, pointer, ptx, shape};

const SHARED: &str = ".shared .align 1024 .b8 s[4096]; .shared .align 8 .b64 bar;";

/// Has the first thread alone run `body`, with `bar` initialised for one arrival.
fn alone(body: &str) -> String {
    format!("setp.ne.u32 %p0, %t, 0; @%p0 exit; mbarrier.init.shared.b64 [bar], 1; {body}")
}

fn load(to: &str, bytes: &str) -> String {
    format!(
        "mbarrier.arrive.expect_tx.shared.b64 _, [bar], 32;
        cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [{to}], [%buf], {bytes}, [bar];
        again: mbarrier.try_wait.parity.shared.b64 %p1, [bar], 0; @!%p1 bra again;"
    )
}

#[test]
fn what_ptx_does_not_allow_is_a_fault_that_says_why() {
    let arrive = "mbarrier.arrive.shared.b64 _, [bar]";
    for (body, twins, reason) in [
        (
            "mbarrier.arrive.shared.b64 _, [?];".into(),
            ["bar", "s"],
            "not initialised",
        ),
        (
            format!("? {arrive};"),
            ["", "mbarrier.inval.shared.b64 [bar];"],
            "not initialised",
        ),
        (
            format!("st.shared.b32 [?], 0; {arrive};"),
            ["s", "bar"],
            "not initialised",
        ),
        (
            "mbarrier.init.shared.b64 [s], ?;".into(),
            ["1", "0"],
            "from 1 to",
        ),
        (
            format!("{arrive}, ?;"),
            ["1", "2"],
            "more than the arrivals",
        ),
        (
            format!("mbarrier.arrive?.shared.b64 _, [bar]; {arrive};"),
            ["", "_drop"],
            "more than the arrivals",
        ),
        (load("s", "?"), ["32", "24"], "multiple of 16"),
        (load("s + ?", "32"), ["16", "8"], "misaligned"),
        (load("s + ?", "32"), ["4064", "4096"], "out of bounds"),
        (load("s", "?"), ["32", "256"], "out of bounds"),
        (
            load("s", "32").replace("again:", "? again:"),
            ["", "mbarrier.inval.shared.b64 [bar];"],
            "yet to arrive",
        ),
        (
            "? barrier.cluster.arrive; barrier.cluster.wait;".into(),
            ["", "barrier.cluster.arrive;"],
            "has not waited",
        ),
        (
            "?".into(),
            [
                "",
                "cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%buf, {0}], [s];",
            ],
            "invalid tensor map",
        ),
    ] {
        let found = fault(SHARED, &alone(&body), 32, twins).to_string();
        assert!(found.contains(reason), "{body}: {found}");
    }
}

/// An H200 faults on each bad twin too.
#[test]
fn a_tile_that_is_misplaced_is_a_fault() {
    let run = |body: String| {
        let rig = Rig::new();
        let (map, tensor) = (rig.zeros(32), rig.zeros(16 * 16));
        let bytes = encode_tensor_map("f16", tensor.address(), [&[32, 16], &[64], &[16, 4]], 0);
        rig.stream.write(map.address(), &bytes).unwrap();
        let kernel = rig.kernel(SHARED, &alone(&(body + "ret;")));
        rig.stream.launch(&kernel, shape(1, 1), &pointer(&map))?;
        rig.words(&tensor, 1)
    };
    let load = |to: &str, corner: &str| {
        format!(
            "mbarrier.arrive.expect_tx.shared.b64 _, [bar], 128;
            cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [{to}], [%buf, {{{corner}}}], [bar];
            again: mbarrier.try_wait.parity.shared.b64 %p1, [bar], 0; @!%p1 bra again;"
        )
    };
    // The load gives the store its values. Unlike a store, it may start before the tensor.
    let store = load("s", "-8, -2")
        + "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%buf, {?}], [s];
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;";
    for (body, [good, bad], reason) in [
        (&load("s", "?"), ["8, 2", "3, 2"], "16 bytes along a row"),
        (&store, ["8, 2", "3, 2"], "16 bytes along a row"),
        (&store, ["0, 2", "-8, 2"], "before its tensor"),
        (&store, ["8, 0", "8, -2"], "before its tensor"),
        (&load("s + ?", "8, 2"), ["128", "64"], "misaligned"),
    ] {
        run(body.replace('?', good)).expect("the twin passes");
        let found = run(body.replace('?', bad)).unwrap_err().kind.to_string();
        assert!(found.contains(reason), "{body}: {found}");
    }
}

#[test]
fn an_aligned_instruction_needs_all_of_its_threads() {
    let transpose = "movmatrix.sync.aligned.m8n8.trans.b16 %r0, %t;";
    let exits = |lanes: &str| format!("setp.ge.u32 %p0, %t, {lanes}; @%p0 exit;");
    for (body, threads, twins) in [
        (exits("?") + transpose, 32, ["32", "31"]),
        (exits("?") + "wgmma.fence.sync.aligned;", 128, ["128", "96"]),
        ("?".into(), 48, ["", transpose]),
        ("?".into(), 64, ["", "wgmma.fence.sync.aligned;"]),
    ] {
        assert_eq!(
            fault("", &body, threads, twins),
            FaultKind::DivergentInstruction,
            "{body}"
        );
    }
}

/// Zeroes the first eight rows of 16 bytes, and leaves the next eight unwritten.
const HALF_WRITTEN: &str = "mov.u32 %r4, s; and.b32 %r5, %t, 15; mad.lo.u32 %r5, %r5, 16, %r4;
    setp.lt.u32 %p0, %t, 8; @%p0 st.shared.v4.b32 [%r5], {0, 0, 0, 0}; fence.proxy.async; bar.sync 0;";

#[test]
fn an_unwritten_line_spoils_only_its_own_of_a_product() {
    let mma = "ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r6, %r7}, [%r5];
        mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%r1, %r2}, {%r6, %r7}, {%r0}, {%r0, %r0};";
    // The descriptor has both halves of K at the start, and the next eight columns 128 bytes on.
    let wgmma = ".reg .b32 a<4>, d<4>; mov.b32 a0, 0; mov.b32 a1, 0; mov.b32 a2, 0; mov.b32 a3, 0;
        shr.u32 %r4, %r4, 4; mov.b64 %d0, {%r4, 8}; wgmma.fence.sync.aligned;
        wgmma.mma_async.sync.aligned.m64n16k16.f16.f16.f16 {%r1, d1, %r2, d3}, {a0, a1, a2, a3}, %d0, 0, 1, 1, 0;
        wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;";
    for product in [mma, wgmma] {
        let body = format!("{HALF_WRITTEN} {product} mov.b32 %r0, ?;");
        let found = fault(SHARED, &body, 128, ["%r1", "%r2"]);
        assert!(matches!(found, FaultKind::Uninitialized(_)), "{found}");
    }
}

#[test]
fn an_accumulator_in_flight_may_move_but_not_be_lost() {
    let start = |d: &str| {
        format!(
            "wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {{{d}, %r2}}, %d0, %d0, 1, 1, 1, 0, 0;
            wgmma.commit_group.sync.aligned;"
        )
    };
    // Each element of A and B is 1, so each product adds 16.
    let ones = HALF_WRITTEN.replace("{0, 0, 0, 0}", "{%r6, %r6, %r6, %r6}");
    let body = format!(
        "mov.b32 %r6, 0x3c003c00; {ones} shr.u32 %r4, %r4, 4; cvt.u64.u32 %d0, %r4; mov.b32 %r1, 0; mov.b32 %r2, 0;
        {} ? mov.b32 %r1, 7; {} mov.b32 %r0, %r3; wgmma.wait_group.sync.aligned 0;",
        start("%r1"),
        start("%r3")
    );
    let moved = "mov.b32 %r3, %r1;";
    assert_eq!(
        fault(SHARED, &body, 128, [moved, ""]),
        FaultKind::RegisterInFlight
    );
    let thirty_two = u32::from(half::f16::from_f32(32.0).to_bits());
    for seed in 0..8 {
        let found = Rig::seeded(seed).run(SHARED, &body.replace('?', moved), shape(1, 128));
        assert_eq!(found, Ok(vec![thirty_two * 0x1_0001; 128]));
    }
}

#[test]
fn a_cluster_whose_threads_wait_at_different_barriers_is_a_deadlock() {
    let body =
        "setp.lt.u32 %p0, %t, ?; @%p0 bar.sync 0; barrier.cluster.arrive; barrier.cluster.wait;";
    let run = |threads| Rig::new().run("", &body.replace('?', threads), shape(2, 64).cluster(2));
    assert_eq!(run("64"), Ok(vec![0; 128]));
    let fault = run("32").unwrap_err();
    assert_eq!(fault.kind, FaultKind::ClusterDeadlock);
    assert_eq!(fault.other.unwrap().thread, [0, 0, 0]);
}

#[test]
fn a_form_that_is_not_emulated_does_not_load() {
    let wgmma = "wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16";
    for (body, cause) in [
        (
            "mma.sync.aligned.m8n8k4.row.col.f16.f16.f16.f16 {%r0}, {%r0}, {%r0}, {%r0};".into(),
            "this shape",
        ),
        (
            "mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%r0}, {%r0}, {%r0}, {%r0};".into(),
            "expected 2 registers",
        ),
        (
            format!("{wgmma} {{%r0, %r0}}, %d0, %d0, 1, 1, 1, 0, 0;"),
            "must all differ",
        ),
        (
            format!("{wgmma} {{%r0, %r1}}, %d0, %d0, 1, 2, 1, 0, 0;"),
            "a scale is",
        ),
        (
            "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%buf, {0}], [%r0];".into(),
            "2 coordinates",
        ),
    ] {
        let error = Rig::new().emulator.load(&ptx("", &body)).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
