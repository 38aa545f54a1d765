//! Whatever spins, the rest goes on; and the seed decides the order.

use warpsmith_emulator::{FaultKind, LaunchConfig};

use crate::support::{Rig, pointer, shape};

const WAIT_FOR_FLAG: &str =
    "spin: ld.acquire.gpu.u32 %r0, [%buf]; setp.eq.u32 %p1, %r0, 0; @%p1 bra spin;";

#[test]
fn threads_may_spin_on_a_later_lane_warp_or_block() {
    for (blocks, threads) in [(1, 32), (1, 96), (40, 32)] {
        let last = blocks * threads - 1;
        let body = format!(
            "setp.eq.u32 %p0, %t, {last}; @%p0 bra set; {} bra end;
            set: mov.b32 %r0, 1; st.release.gpu.u32 [flag], 1; end:",
            WAIT_FOR_FLAG.replace("%buf", "flag")
        );
        assert_eq!(
            Rig::new().run(".global .u32 flag;", &body, shape(blocks, threads)),
            Ok(vec![1; last as usize + 1])
        );
    }
}

#[test]
fn a_spin_lock_passes_through_every_thread() {
    let body = "take: atom.acquire.gpu.global.cas.b32 %r1, [lock], 0, 1; setp.ne.u32 %p0, %r1, 0; @%p0 bra take;
        ld.global.u32 %r0, [count]; nanosleep.u32 10; add.u32 %r1, %r0, 1; st.global.u32 [count], %r1;
        fence.acq_rel.gpu; st.relaxed.gpu.global.u32 [lock], 0;";
    let mut found = Rig::new()
        .run(".global .u32 lock, count;", body, shape(3, 64))
        .unwrap();
    found.sort();
    assert_eq!(found, (0..192).collect::<Vec<_>>());
}

#[test]
fn a_spinning_kernel_leaves_other_streams_running() {
    let rig = Rig::new();
    let buffer = rig.zeros(1);
    rig.stream
        .launch(
            &rig.kernel("", WAIT_FOR_FLAG),
            shape(1, 1),
            &pointer(&buffer),
        )
        .unwrap();
    let (done, other) = (rig.stream.record(), rig.emulator.stream());
    other.synchronize().unwrap();
    assert_eq!((done.is_done(), done.time()), (Ok(false), None));
    other.write(buffer.address(), &[3, 0, 0, 0]).unwrap();
    assert_eq!(rig.words(&buffer, 1), Ok(vec![3]));
    assert!(done.is_done().unwrap() && done.time().is_some());
}

#[test]
fn the_largest_grid_starts_at_once() {
    let rig = Rig::new();
    let kernel = rig.kernel("", "setp.eq.u32 %p0, %t, 100000; @%p0 trap; ret;");
    let launch = LaunchConfig::new((i32::MAX as u32, 65_535, 65_535), 1024);
    rig.stream.launch(&kernel, launch, &[0; 8]).unwrap();
    assert_eq!(rig.stream.synchronize().unwrap_err().kind, FaultKind::Trap);
}

#[test]
fn a_seed_repeats_the_order_of_warps_and_another_changes_it() {
    let order = |seed| {
        Rig::seeded(seed).run(
            ".global .u32 n;",
            "atom.global.add.u32 %r0, [n], 1;",
            shape(8, 128),
        )
    };
    assert_eq!(order(1), order(1));
    assert_ne!(order(1), order(2));
}
