//! What the toolkit makes of kernels that nobody has tuned.

use anyhow::Result;
use warpsmith::Device;
use warpsmith_fixtures_cooperative::{drafts, views};

use crate::{bodies, count};

const WIDE: [&str; 2] = ["ld.global.v4.b32", "ld.global.v2.b64"];
const WIDE_STORE: [&str; 2] = ["st.global.v4.b32", "st.global.v2.b64"];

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

#[test]
fn a_chain_that_is_cut_short_keeps_its_wide_accesses() -> Result<()> {
    let kernel = views::first_values(empty!(), empty!(), empty!(), empty!()).kernel();
    for body in bodies(kernel, "first_values$aligned") {
        assert!(count(body, &WIDE) >= 4, "{body}");
        assert!(count(body, &WIDE_STORE) >= 16, "{body}");
    }
    Ok(())
}

#[test]
fn a_cast_or_a_chain_moves_a_global_in_wide_accesses() -> Result<()> {
    let cast = views::reverse_fours(0..0, empty!()).kernel();
    let chain = views::add_at(empty!(), empty!(), empty!()).kernel();
    for body in bodies(cast, "reverse_fours$aligned") {
        assert_eq!(count(body, &WIDE), count(body, &["ld.global"]), "{body}");
        assert_eq!(count(body, &WIDE_STORE), count(body, &["st.global"]));
        assert!(count(body, &WIDE_STORE) > 0, "{body}");
    }
    for body in bodies(chain, "add_at$aligned") {
        let stores = count(body, &WIDE_STORE);
        assert!(stores > 0 && count(body, &WIDE) == 2 * stores, "{body}");
    }
    Ok(())
}

#[test]
fn a_kept_row_stays_in_registers_through_two_scans() -> Result<()> {
    let kernel = views::compose_rows(matrix!(), matrix!(mut), matrix!(mut)).kernel();
    for body in bodies(kernel, "compose_rows$streaming") {
        assert_eq!(count(body, &["ld.local", "st.local"]), 0, "{body}");
    }
    Ok(())
}

#[test]
fn an_array_of_96_floats_stays_in_registers() -> Result<()> {
    let kernel = drafts::smooth(empty!(), 0, empty!()).kernel();
    for body in bodies(kernel, "smooth$aligned") {
        assert_eq!(count(body, &["ld.local", "st.local"]), 0, "{body}");
    }
    Ok(())
}

#[test]
fn a_row_of_a_static_is_copied_in_wide_accesses() -> Result<()> {
    let kernel = drafts::copy_rows(empty!(), empty!()).kernel();
    for body in bodies(kernel, "copy_rows$aligned") {
        assert!(count(body, &WIDE_STORE) > 0, "{body}");
        assert_eq!(
            count(body, &WIDE_STORE),
            count(body, &["st.global"]),
            "{body}"
        );
    }
    Ok(())
}

#[test]
fn a_row_that_its_team_does_not_hold_has_wide_loads() -> Result<()> {
    let kernel = drafts::sum_rows(matrix!(), empty!()).kernel();
    for body in bodies(kernel, "sum_rows$fitted") {
        assert!(count(body, &WIDE) > 8, "{body}");
        assert_eq!(count(body, &WIDE), count(body, &["ld.global"]), "{body}");
    }
    Ok(())
}
