//! Instructions that the compiler must keep as they are written, and where they are.

use anyhow::Result;
use warpsmith::{Device, LaunchConfig};
use warpsmith_fixtures::{barriers, lower, owned};
use warpsmith_fixtures_cooperative::{collectives, memory};
use warpsmith_tests::assert_mentions;

use crate::{bodies, count, modules};

#[test]
fn atomics_carry_their_ordering_and_scope() -> Result<()> {
    let instructions = [
        "atom.relaxed.cta.shared.add.u32",
        "atom.release.gpu.global.add.u32",
        "atom.acquire.gpu.global.min.s32",
        "atom.acq_rel.sys.global.max.s32",
        "fence.sc.gpu",
        "ld.acquire.cta.shared.b32",
    ];
    for ptx in modules(memory::atomics_i32(empty!(), empty!(), empty!()).kernel()) {
        assert_mentions(ptx, &instructions);
    }
    for ptx in modules(memory::last_block_sums(empty!(), empty!(), empty!(), 0, 0).kernel()) {
        assert_mentions(
            ptx,
            &["atom.acq_rel.gpu.global.add.u32", "fence.acq_rel.gpu"],
        );
    }
    Ok(())
}

#[test]
fn votes_stay_ahead_of_the_branch_that_uses_them() -> Result<()> {
    for body in bodies(collectives::votes(empty!(), empty!()).kernel(), "votes") {
        let last = ["vote.sync", "match.any", "barrier.", "ballot_in_a_call"]
            .map(|word| body.rfind(word).unwrap());
        let (first, last) = (
            body.find("vote.sync").unwrap(),
            last.into_iter().max().unwrap(),
        );
        assert_eq!(count(&body[first..last], &["bra"]), 0, "{body}");
        assert!(body[last..].contains("bra"), "{body}");
    }
    Ok(())
}

#[test]
fn a_range_test_on_both_sides_of_a_barrier_does_not_copy_it() -> Result<()> {
    for body in bodies(
        memory::rotate_in_range(empty!(), empty!()).kernel(),
        "rotate_in_range",
    ) {
        assert_eq!(body.matches("barrier.").count(), 1, "{body}");
    }
    Ok(())
}

#[test]
fn a_multiply_and_an_add_are_not_contracted() -> Result<()> {
    for body in bodies(owned::saxpy(0.0, empty!(), empty!()).kernel(), "saxpy") {
        // Without `.rn`, ptxas could still fuse the two.
        assert!(
            count(body, &["mul.rn.f32"]) > 0 && count(body, &["add.rn.f32"]) > 0,
            "{body}"
        );
        assert_eq!(count(body, &["fma", "mul.f32", "add.f32"]), 0, "{body}");
    }
    Ok(())
}

#[test]
fn barriers_are_never_copied() -> Result<()> {
    let config = LaunchConfig::new(1, 1);
    // SAFETY: the calls are never launched.
    let kernels = unsafe {
        [
            (
                barriers::barrier_as_intrinsic(config, 0, empty!(), empty!()).kernel(),
                1,
            ),
            (
                barriers::barrier_as_assembly(config, 0, empty!(), empty!()).kernel(),
                1,
            ),
            (
                barriers::barrier_in_a_call(config, 0, empty!(), empty!()).kernel(),
                1,
            ),
            (
                barriers::barrier_behind_a_pointer(config, 0, empty!(), empty!()).kernel(),
                1,
            ),
            (
                barriers::two_leader_sections(config, empty!(), empty!()).kernel(),
                2,
            ),
        ]
    };
    let found = kernels.map(|(kernel, _)| {
        (
            kernel.name(),
            bodies(kernel, kernel.name()).map(|body| count(body, &["bar", "call"])),
        )
    });
    assert_eq!(
        found,
        kernels.map(|(kernel, in_source)| (kernel.name(), [in_source; 2]))
    );
    Ok(())
}

#[test]
fn a_warps_reduction_is_one_instruction_where_there_is_one() -> Result<()> {
    // SAFETY: the call is never launched.
    let kernel =
        unsafe { lower::reduce_lanes(LaunchConfig::new(1, 32), &*empty!(), 0, empty!()).kernel() };
    let [old, new] = bodies(kernel, "reduce_lanes");
    assert_eq!([old, new].map(|body| count(body, &["redux"])), [0, 8]);
    assert_eq!(count(new, &["shfl", "call"]), 0, "{new}");
    Ok(())
}
