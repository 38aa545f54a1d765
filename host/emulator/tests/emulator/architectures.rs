//! Each architecture's own limits, as the CUDA programming guide's table of compute capabilities has them.

use warpsmith_emulator::{Config, Emulator, FaultKind, LaunchConfig};

use crate::support::{Rig, shape};

#[test]
fn a_block_has_its_architectures_shared_memory() {
    let guide = [
        (75, 64),
        (80, 163),
        (86, 99),
        (87, 163),
        (89, 99),
        (90, 227),
        (100, 227),
        (120, 99),
    ];
    for (architecture, kib) in guide {
        let rig = Rig::with(Config::default().architecture(architecture));
        let with = |shared_bytes| {
            let launch = shape(1, 1).shared_bytes(shared_bytes);
            rig.run(
                ".shared .u8 fixed[1024];",
                "st.shared.u8 [fixed], 1;",
                launch,
            )
        };
        assert_eq!(with((kib - 1) * 1024), Ok(vec![0]));
        let refusal = with((kib - 1) * 1024 + 1).unwrap_err().to_string();
        assert!(
            refusal.ends_with(&format!("a block has {}", kib * 1024)),
            "{refusal}"
        );
    }
}

/// Whether so many blocks can all wait for one another on two multiprocessors.
fn all_meet(architecture: u32, launch: LaunchConfig) -> bool {
    let rig = Rig::with(
        Config::default()
            .architecture(architecture)
            .step_limit(1 << 16),
    );
    let body = "mov.u32 %r1, %tid.x; setp.ne.u32 %p0, %r1, 0; @%p0 ret;
        red.relaxed.gpu.add.u32 [count], 1; mov.u32 %r2, %nctaid.x;
        WAIT: ld.relaxed.gpu.u32 %r1, [count]; setp.lt.u32 %p1, %r1, %r2; @%p1 bra WAIT; ret;";
    let (kernel, stream) = (
        rig.kernel(".global .u32 count;", body),
        rig.emulator.stream_on(0..2),
    );
    stream.launch(&kernel, launch, &[0; 8]).unwrap();
    match stream.synchronize().map_err(|fault| fault.kind) {
        Ok(()) => true,
        Err(FaultKind::StepLimit { .. }) => false,
        Err(other) => panic!("{other}"),
    }
}

#[test]
fn no_more_blocks_are_resident_than_the_multiprocessors_hold() {
    for (architecture, threads, shared_bytes, each) in [
        (75, 32, 0, 16),
        (89, 32, 0, 24),
        (75, 256, 0, 4),
        (86, 256, 0, 6),
        (90, 256, 0, 8),
        (86, 32, 30 << 10, 3),
        (90, 32, 30 << 10, 7),
    ] {
        let meet = |blocks| {
            all_meet(
                architecture,
                shape(blocks, threads).shared_bytes(shared_bytes),
            )
        };
        assert_eq!(
            [meet(2 * each), meet(2 * each + 1)],
            [true, false],
            "sm_{architecture}"
        );
    }
}

#[test]
fn an_unknown_architecture_is_refused() {
    let error = Emulator::new(Config::default().architecture(9)).unwrap_err();
    assert!(
        error.to_string().contains("Choose one of 75, 80"),
        "{error}"
    );
}
