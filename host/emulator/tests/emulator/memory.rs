//! Allocations, and transfers.

use warpsmith_emulator::{Config, FaultKind};

use crate::support::{Rig, assert_cases};

#[test]
fn allocations_are_aligned_poisoned_and_never_reused() {
    let rig = Rig::new();
    let first = rig.emulator.alloc(0).unwrap().address();
    let second = rig.emulator.alloc(4).unwrap();
    assert!(second.address() > first + u64::from(u32::MAX));
    assert_eq!(
        (second.address() % 256, second.host_ptr().addr().get() % 256),
        (0, 0)
    );
    assert_eq!(rig.words(&second, 1), Ok(vec![0xcdcd_cdcd]));
}

#[test]
fn memory_runs_out_and_comes_back() {
    let emulator = Rig::with(Config::default().memory(100)).emulator;
    let held = emulator.alloc(60).unwrap();
    let error = emulator.alloc(41).unwrap_err();
    assert_eq!(
        (error.requested, error.in_use, error.capacity),
        (41, 60, 100)
    );
    drop(held);
    assert!(emulator.alloc(100).is_ok());
}

#[test]
fn a_request_beyond_the_host_is_an_error() {
    let emulator = Rig::with(Config::default().memory(u64::MAX)).emulator;
    for bytes in [usize::MAX, usize::MAX / 4] {
        assert_eq!(emulator.alloc(bytes).unwrap_err().in_use, 0);
    }
}

#[test]
fn transfers_may_overlap_or_be_empty_but_not_overrun() {
    let rig = Rig::new();
    let buffer = rig.zeros(2);
    let at = buffer.address();
    rig.stream.write(at, &[1, 2, 3, 4]).unwrap();
    rig.stream.copy(at + 1, at, 4).unwrap();
    rig.stream.fill(at + 6, 9, 2).unwrap();
    rig.stream.copy(0, 0, 0).unwrap();
    assert_eq!(rig.words(&buffer, 2), Ok(vec![0x0302_0101, 0x0909_0004]));
    let kind = rig.stream.write(at + 6, &[0; 3]).unwrap_err().kind;
    assert!(
        matches!(kind, FaultKind::OutOfBounds { access, .. } if access.width == 3),
        "{kind}"
    );
}

#[test]
fn narrow_loads_extend_as_their_type_says() {
    assert_cases(&[
        (
            "st.global.u16 [%buf], 0x8180; ld.global.s8 %r0, [%buf+1]",
            0xffff_ff81,
        ),
        (
            "st.global.u16 [%buf], 0x8180; ld.global.u8 %r0, [%buf+1]",
            0x81,
        ),
        (
            "st.global.v2.u8 [%buf], {%r0, 255}; ld.global.L1::no_allocate.s16 %r0, [%buf]",
            0xffff_ff00,
        ),
        (
            ".local .u32 x; cvta.local.u64 %d0, x; isspacep.local %p0, %d0; selp.b32 %r0, 1, 0, %p0",
            1,
        ),
        (
            ".local .u32 x; cvta.local.u64 %d0, x; isspacep.global %p0, %d0; selp.b32 %r0, 1, 0, %p0",
            0,
        ),
    ]);
}
