//! What the toolkit makes of kernels that nobody has tuned.

use anyhow::Result;
use warpsmith::Device;
use warpsmith_fixtures_cooperative::drafts;

use crate::{bodies, count};

const WIDE: [&str; 2] = ["ld.global.v4.b32", "ld.global.v2.b64"];

#[test]
fn an_element_of_four_words_is_one_load_from_a_slice() -> Result<()> {
    let kernel = drafts::sum_own_entry(empty!(), empty!()).kernel();
    for body in bodies(kernel, "sum_own_entry$aligned") {
        assert_eq!(
            (count(body, &WIDE), count(body, &["ld.global"])),
            (1, 1),
            "{body}"
        );
    }
    for body in bodies(kernel, "sum_own_entry") {
        assert_eq!(count(body, &WIDE), 0, "{body}");
    }
    Ok(())
}

#[test]
fn a_slice_in_a_chain_has_wide_loads() -> Result<()> {
    let kernel = drafts::add_part(empty!(), empty!(), empty!(), empty!()).kernel();
    for body in bodies(kernel, "add_part$aligned") {
        assert_eq!(count(body, &WIDE), 1 + 2, "{body}");
    }
    Ok(())
}

#[test]
fn choices_between_floats_are_selections_and_casts_have_no_guards() -> Result<()> {
    let kernel = drafts::wrap(empty!(), 0.0, empty!(), empty!()).kernel();
    for body in bodies(kernel, "wrap$aligned") {
        let elements = count(body, &["cvt.rzi.u32.f32"]);
        assert!(elements >= 4, "{body}");
        let choices = count(body, &["selp.f32"]);
        let all = count(body, &["selp"]);
        assert_eq!((choices, all), (2 * elements, 2 * elements), "{body}");
    }
    Ok(())
}
