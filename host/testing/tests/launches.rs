//! The grids and blocks that the kit tries.

use std::collections::BTreeSet;

use warpsmith::{Call, Device, emulator};
use warpsmith_fixtures_bugs::sizes;
use warpsmith_kernels as kernels;
use warpsmith_testing::prelude::*;

fn runner() -> Runner {
    Runner::emulating(emulator::Config::default()).unwrap()
}

fn transpose(
    case: &Case<'_>,
    (rows, cols): (usize, usize),
    is_mended: bool,
    shape: impl Fn(Call<'_>) -> Call<'_>,
) -> Result<()> {
    let x = Vec::from_iter((0..rows * cols).map(|i| i as f32));
    let (input, mut out) = (case.input(&x)?, case.output(x.len())?);
    let (from, to) = (input.matrix(rows, cols)?, out.matrix_mut(cols, rows)?);
    case.launch(shape(sizes::transpose_tiles(from, is_mended.into(), to)))?;
    out.expect((0..x.len()).map(|i| x[i % rows * cols + i / rows]))
}

const SIDES: (std::ops::Range<usize>, std::ops::Range<usize>) = (0..70, 0..70);

#[test]
fn a_missing_barrier_at_the_end_of_a_tile_loop_is_found_by_default() -> Result<()> {
    runner().check(SIDES, |case, sides| {
        transpose(case, sides, true, |call| call)
    })?;
    let random = runner().check(SIDES, |case, sides| {
        transpose(case, sides, false, |call| call)
    });
    let listed = runner().check_each([(40, 40)], |case, sides| {
        transpose(case, sides, false, |call| call)
    });
    for result in [random, listed] {
        let report = result.unwrap_err().to_string();
        assert!(report.contains("data race"), "{report}");
        assert!(
            report.contains("\nlaunched as: transpose_tiles(..).grid(("),
            "{report}"
        );
    }
    Ok(())
}

#[test]
fn a_grid_that_the_call_sets_is_kept() -> Result<()> {
    runner().check(SIDES, |case, sides| {
        transpose(case, sides, false, |call| call.grid(9))
    })
}

#[test]
fn layouts_suit_a_fixed_block_rows_and_a_scan() -> Result<()> {
    runner().check((SIDES, layouts()), |case, (sides, layout)| {
        transpose(case, sides, true, |call| layout.shape(call))?;

        let (rows, cols) = sides;
        let (x, mut out) = (case.input(&vec![1.0; rows * cols])?, case.output(rows)?);
        let ones = case.input(&vec![1.0; cols])?;
        case.launch(layout.shape(kernels::matvec(x.matrix(rows, cols)?, &ones, &mut out)))?;
        out.expect_near(vec![Near::exactly(cols as f64); rows])?;

        let mut sums = case.output(rows * cols)?;
        case.launch(layout.shape(kernels::scan(&x, &mut sums)))?;
        sums.expect((1..=rows * cols).map(|i| i as f32))
    })
}

/// For each case with rows, their length and whether that is more than a team holds.
fn long_rows(shapes: impl Strategy<Value = (usize, usize)>) -> Result<BTreeSet<(usize, bool)>> {
    let mut seen = BTreeSet::new();
    Runner::on(&Device::emulator()?).check(shapes, |case, (rows, cols)| {
        let (x, mut out) = (case.input(&vec![0; rows * cols])?, case.output(rows)?);
        case.launch(sizes::flag_long_rows(x.matrix(rows, cols)?, &mut out))?;
        seen.extend(out.read()?.into_iter().map(|flag| (cols, flag == 1)));
        Ok(())
    })?;
    Ok(seen)
}

#[test]
fn rows_longer_than_a_team_holds_are_reached() -> Result<()> {
    let usual = long_rows((1..3_usize, lengths()))?;
    for is_long in [false, true] {
        assert!(
            usual
                .iter()
                .any(|&(cols, long)| cols > 1024 && long == is_long)
        );
    }
    // No block is large enough for these.
    assert!(
        long_rows(matrix_shapes())?
            .iter()
            .any(|&(cols, _)| cols > 32_768)
    );
    Ok(())
}
