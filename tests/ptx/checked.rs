//! The builder makes the forms whose behaviour the device tests of `checked` compare with the host's.

use anyhow::Result;
use warpsmith::Device;
use warpsmith_fixtures_cooperative::checked::*;

use crate::{bodies, count};

#[test]
fn a_filter_loads_four_taps_at_a_time() -> Result<()> {
    let kernel = filter(empty!(), empty!(), empty!()).kernel();
    for body in bodies(kernel, kernel.name()) {
        let most = body
            .split("bra")
            .map(|run| count(run, &["ld.global"]))
            .max();
        assert_eq!(most, Some(2 * 4), "loads between two branches:{body}");
    }
    Ok(())
}

#[test]
fn checked_code_has_a_quick_copy() -> Result<()> {
    // The source has so many loads. A loop's copy has them four times more. That of a stretch adds at
    // least one, as LLVM may merge its last loads with the original's.
    macro_rules! assert_loads {
        ($($kernel:ident: $loads:expr),* $(,)?) => {$(
            let kernel = $kernel(empty!(), empty!(), 0, 0, 0, empty!()).kernel();
            for body in bodies(kernel, kernel.name()) {
                let loads = count(body, &["ld.global"]);
                assert!(loads >= $loads, "{} has {loads} loads:{body}", kernel.name());
            }
        )*};
    }
    assert_loads! {
        any_step: 2 * 5,
        down_to: 2 * 5,
        narrow_counters: 2 * 5,
        signed_counter: 2 * 5,
        three_exits: 2 * 5,
        guarded_loads: 3 * 5,
        gather_twice: 3 * 5,
        swap_buffers: 5,
        scatter_steps: 2 * 5,
        guarded_sides: 5,
        nearby_indices: 10,
        quotients: 5,
        loads_then_loop: 2 + 5,
        slice_of_two_stretches: 7 + 2,
        slice_of_two_loops: 4 * 5,
    }
    Ok(())
}

#[test]
fn indices_a_constant_apart_share_a_test() -> Result<()> {
    let kernel = nearby_indices(empty!(), empty!(), 0, 0, 0, empty!()).kernel();
    for body in bodies(kernel, kernel.name()) {
        let ahead = body.split(" bra").next().unwrap_or_default();
        // Each slice has two: the order of its ends, and the greater one's bound. The others are the store's, and
        // that the values are small.
        assert!((2..=6).contains(&count(ahead, &["setp"])), "{body}");
    }
    Ok(())
}

#[test]
fn narrow_integers_become_floats_without_a_conversion() -> Result<()> {
    let kernel = narrow_to_floats(empty!(), empty!(), empty!(), empty!(), empty!()).kernel();
    for body in bodies(kernel, kernel.name()) {
        assert_eq!(count(body, &["cvt.rn.f32"]), 0, "{body}");
    }
    Ok(())
}
