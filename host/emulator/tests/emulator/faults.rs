//! Each mistake that a kernel can make, beside a twin that does not make it.

use warpsmith_emulator::{AccessKind, Config, FaultKind, Space};

use crate::support::{Rig, fault, pointer, ptx, run, shape};

const SPACES: &str = ".shared .align 4 .b8 tile[16]; .const .u32 table[4]; .global .u32 counts[4];";

#[test]
fn every_space_has_exact_bounds() {
    for (space, code, edges) in [
        (Space::Global, "ld.global.u32 %r0, [%buf+?];", ["0", "4"]),
        (Space::Global, "st.global.u32 [counts+?], 1;", ["12", "16"]),
        (Space::Const, "ld.const.u32 %r0, [table+?];", ["12", "16"]),
        (Space::Shared, "st.shared.u32 [tile+?], 1;", ["12", "16"]),
        (
            Space::Shared,
            "cvta.shared.u64 %d0, tile; ld.u32 %r1, [%d0+?];",
            ["12", "16"],
        ),
        (
            Space::Local,
            ".local .u32 own[4]; cvta.local.u64 %d0, own; st.u32 [%d0+?], 1;",
            ["12", "16"],
        ),
        (Space::Param, "ld.param.u32 %r0, [buffer+?];", ["4", "8"]),
    ] {
        let FaultKind::OutOfBounds {
            access,
            nearest: Some(nearest),
        } = fault(SPACES, code, 1, edges)
        else {
            panic!("`{code}` had another fault");
        };
        assert_eq!(
            (access.space, access.width, access.address),
            (space, 4, nearest.address + nearest.bytes),
            "{code}"
        );
    }
}

#[test]
fn an_overrun_says_which_side_and_how_far() {
    let message = |code, edges| fault("", &format!("{code} ret;"), 3, edges).to_string();
    let before = message("ld.u32 %r0, [%buf+?];", ["0", "-8"]);
    assert!(
        before.contains("starts 8 bytes before the 12 bytes at"),
        "{before}"
    );
    let straddling = message("ld.v2.u32 {%r0, %r1}, [%buf+?];", ["0", "8"]);
    assert!(
        straddling.contains("ends 4 bytes after the 12 bytes at"),
        "{straddling}"
    );
    let null = message("mov.b64 %d0, ?; st.u32 [%d0], 1;", ["%own", "0"]);
    assert_eq!(
        null,
        "a 4-byte global write at 0x0 is out of bounds, far from any allocation"
    );
}

#[test]
fn a_vector_must_be_aligned_to_its_whole_width() {
    let kind = fault(
        "",
        "ld.global.nc.v4.b32 {%r0, %r1, %r2, %r3}, [%buf+?]; ret;",
        8,
        ["16", "8"],
    );
    assert!(
        matches!(kind, FaultKind::Misaligned(access) if access.width == 16),
        "{kind}"
    );
}

#[test]
fn constants_and_parameters_are_read_only() {
    let store = "st.u32 [%d0], 1;";
    let kind = fault(
        SPACES,
        &format!("cvta.?; {store}"),
        1,
        ["global.u64 %d0, counts", "const.u64 %d0, table"],
    );
    assert!(
        matches!(kind, FaultKind::ReadOnly(access) if access.space == Space::Const),
        "{kind}"
    );
    let kind = fault(
        "",
        "cvta.param.u64 %d0, buffer; ?",
        1,
        ["ld.u32 %r0, [%d0];", store],
    );
    assert!(
        matches!(kind, FaultKind::ReadOnly(access) if access.space == Space::Param),
        "{kind}"
    );
}

#[test]
fn atomics_do_not_work_on_local_memory() {
    let kind = fault(
        "",
        ".? .u32 cell; cvta.?.u64 %d0, cell; st.u32 [%d0], 0; atom.add.u32 %r0, [%d0], 1;",
        1,
        ["shared", "local"],
    );
    assert!(
        matches!(kind, FaultKind::LocalAtomic(access) if access.kind == AccessKind::Atomic),
        "{kind}"
    );
}

#[test]
fn dynamic_shared_memory_is_as_large_as_the_launch_says() {
    let with = |shared_bytes| {
        let globals = ".shared .u8 flag; .extern .shared .align 16 .b8 rest[];";
        let body =
            "st.shared.u8 [flag], 1; st.shared.u32 [rest+60], 7; ld.shared.u32 %r0, [rest+60];";
        Rig::new().run(globals, body, shape(1, 1).shared_bytes(shared_bytes))
    };
    assert_eq!(with(64), Ok(vec![7]));
    assert!(matches!(
        with(63).unwrap_err().kind,
        FaultKind::OutOfBounds { .. }
    ));
}

#[test]
fn a_fault_names_its_thread_and_lines() {
    let globals =
        ".file 1 \"kernel.rs\"\n.file 2 \"library.rs\"\n.section .debug_str { $L__name: .b8 0 }";
    let body = "setp.eq.u32 %p0, %t, ?;
        .loc 1 20 5
        .loc 2 7 9, function_name $L__name, inlined_at 1 20 5
        @%p0 trap;";
    let with = |thread| Rig::new().run(globals, &body.replace('?', thread), shape(3, 40));
    assert!(with("120").is_ok());
    let line = ptx(globals, body)
        .lines()
        .position(|line| line.contains("trap"))
        .unwrap()
        + 1;
    let expected = format!(
        "the kernel trapped
 --> library.rs:7:9 (PTX line {line})
  | thread [35, 0, 0] of block [2, 0, 0] is here
  | called from kernel.rs:20:5
  = note: in kernel `k`
  = note: seed 0 repeats this (WARPSMITH_SEED=0)"
    );
    assert_eq!(with("115").unwrap_err().to_string(), expected);
}

#[test]
fn threads_at_different_barriers_deadlock() {
    let body = "setp.lt.u32 %p0, %t, 40; @%p0 barrier.sync 0; @!%p0 barrier.sync ?;";
    let kind = fault("", body, 64, ["0", "1"]);
    assert_eq!(
        kind,
        FaultKind::Deadlock {
            barrier: Some(0),
            waiting: 64
        }
    );
}

#[test]
fn a_warp_deadlocks_on_a_lane_that_waits_elsewhere() {
    let body = "setp.lt.u32 %p0, %t, 16; @%p0 bar.warp.sync ?; barrier.sync 0;";
    assert!(matches!(
        fault("", body, 32, ["0xffff", "0x1ffff"]),
        FaultKind::Deadlock { waiting: 32, .. }
    ));
}

#[test]
fn operands_out_of_range_are_refused() {
    for (body, edges, bad) in [
        ("mov.b32 %r1, ?; bar.sync %r1;", ["15", "16"], 16),
        ("mov.b32 %r1, ?; bar.sync 0, %r1;", ["32", "31"], 31),
        (
            "mov.b32 %r1, ?; to: .branchtargets end, end; brx.idx %r1, to; end:",
            ["1", "2"],
            2,
        ),
    ] {
        assert!(
            matches!(fault("", body, 2, edges), FaultKind::InvalidOperand { value, .. } if value == bad),
            "{body}"
        );
    }
}

#[test]
fn a_lane_must_be_in_its_own_mask() {
    let kind = fault("", "vote.sync.any.pred %p0, %p0, ?;", 2, ["3", "1"]);
    assert_eq!(kind, FaultKind::WrongMask { lane: 1, mask: 1 });
}

#[test]
fn an_endless_loop_stops_at_the_step_limit() {
    let with = |step: &str| {
        let body =
            format!("again: add.u32 %r0, %r0, {step}; setp.lt.u32 %p0, %r0, 1000; @%p0 bra again;");
        Rig::with(Config::default().step_limit(5000)).run("", &body, shape(8, 64))
    };
    assert_eq!(with("1"), Ok(vec![1000; 512]));
    assert_eq!(
        with("0").unwrap_err().kind,
        FaultKind::StepLimit { limit: 5000 }
    );
}

#[test]
fn a_fault_is_sticky() {
    let rig = Rig::new();
    let (buffer, other) = (rig.zeros(1), rig.emulator.stream());
    let kernel = rig.kernel("", "trap;");
    rig.stream
        .launch(&kernel, shape(1, 1), &pointer(&buffer))
        .unwrap();
    let event = rig.stream.record();
    other.wait(&event);
    let fault = Err(other.synchronize().unwrap_err());
    assert_eq!(event.synchronize(), fault);
    assert_eq!(event.is_done().map(drop), fault);
    assert_eq!(rig.emulator.synchronize(), fault);
    assert_eq!(rig.emulator.stream().fill(buffer.address(), 0, 4), fault);
    assert_eq!(other.launch(&kernel, shape(1, 1), &pointer(&buffer)), fault);
    assert_eq!(
        run("", "", 1),
        Ok(vec![0]),
        "another emulator is not affected"
    );
}

#[test]
fn a_refused_launch_names_the_rule_and_is_not_sticky() {
    let rig = Rig::new();
    let (buffer, good) = (rig.zeros(64), shape(1, 64));
    let load = |directive: &str| {
        let text = ptx("", "").replace("buffer) {", &format!("buffer) {directive} {{"));
        rig.emulator.load(&text).unwrap().function("k").unwrap()
    };
    assert_eq!(
        [load(""), load(".maxntid 8, 8")].map(|kernel| kernel.max_threads_per_block()),
        [1024, 64]
    );
    for (kernel, launch, bytes, reason) in [
        (load(""), shape(0, 64), 8, "the grid [0, 1, 1]"),
        (load(""), shape(1, 1025), 8, "the block [1025, 1, 1]"),
        (load(".maxntid 32"), good, 8, "more than 32 threads"),
        (load(".reqntid 8, 8"), good, 8, "requires [8, 8, 1]"),
        (
            load(""),
            good.shared_bytes(u32::MAX),
            8,
            "4294967295 bytes of shared memory",
        ),
        (load(""), good, 4, "take 8 bytes, but 4"),
        (Rig::new().kernel("", ""), good, 8, "another emulator"),
    ] {
        let message = rig
            .stream
            .launch(&kernel, launch, &pointer(&buffer)[..bytes])
            .unwrap_err()
            .to_string();
        assert!(message.contains(reason), "{message}");
    }
    rig.stream
        .launch(
            &load(".maxntid 64 .minnctapersm 2"),
            good,
            &pointer(&buffer),
        )
        .unwrap();
    assert_eq!(rig.stream.synchronize(), Ok(()));
}
