//! The stock kernels run at about the speed of their peers, so a warning about one would be false.

use half::bf16;
use warpsmith::emulator::{Config, Profile};
use warpsmith_kernels::*;
use warpsmith_testing::prelude::*;
use warpsmith_testing::profile_with;

use crate::noise;

fn floats(len: usize) -> Vec<f32> {
    let scaled = |bits| bits as f32 / u32::MAX as f32;
    noise(len).into_iter().map(scaled).collect()
}

fn halves(len: usize) -> Vec<bf16> {
    floats(len).into_iter().map(bf16::from_f32).collect()
}

/// Those whose accesses do not depend on the order in which blocks run.
pub fn launch_repeatable(case: &Case<'_>, (rows, cols): (usize, usize)) -> Result<()> {
    let len = rows * cols;
    let (a, b, weight) = (
        case.input(&floats(len))?,
        case.input(&floats(len))?,
        case.input(&floats(cols))?,
    );
    let (mut out, mut sums, mut per_row) =
        (case.output(len)?, case.output(len)?, case.output(rows)?);
    case.launch(vector_add(&a, &b, &mut out))?;
    case.launch(increment(&mut out, 1.0))?;
    case.launch(realtime_fused(&mut out))?;
    case.launch(fused_chain(&a, &b, &mut out))?;

    let (x, y) = (|| a.matrix(rows, cols), || b.matrix(rows, cols));
    case.launch(transpose(x()?, out.matrix_mut(cols, rows)?))?;
    case.launch(matvec(x()?, &weight, &mut per_row))?;
    case.launch(softmax(x()?, out.matrix_mut(rows, cols)?))?;
    case.launch(rms_norm(x()?, &weight, 1e-5, out.matrix_mut(rows, cols)?))?;
    let (sums, out) = (sums.matrix_mut(rows, cols)?, out.matrix_mut(rows, cols)?);
    case.launch(add_rms_norm(x()?, y()?, &weight, 1e-5, sums, out))?;

    let (a, weight) = (case.input(&halves(len))?, case.input(&halves(cols))?);
    let (x, mut out, mut sums) = (
        || a.matrix(rows, cols),
        case.output(len)?,
        case.output(len)?,
    );
    case.launch(rms_norm_bf16(
        x()?,
        &weight,
        1e-5,
        out.matrix_mut(rows, cols)?,
    ))?;
    let (sums, out) = (sums.matrix_mut(rows, cols)?, out.matrix_mut(rows, cols)?);
    case.launch(add_rms_norm_bf16(x()?, x()?, &weight, 1e-5, sums, out))?;

    let bytes = Vec::from_iter(noise(4 * len).into_iter().map(|bits| bits as u8));
    case.launch(histogram(&case.input(&bytes)?, &mut case.output(256)?))?;

    let (side, depth) = (128, 64);
    let (a, mut c) = (
        case.input(&floats(side * depth))?,
        case.output(side * side)?,
    );
    case.launch(tiled_matmul(
        a.matrix(side, depth)?,
        a.matrix(depth, side)?,
        c.matrix_mut(side, side)?,
    ))
}

fn assert_no_finding(profiles: &[Profile]) {
    for profile in profiles {
        assert_eq!(profile.findings, [], "in `{}`", profile.kernel);
    }
}

#[test]
fn those_of_elements_rows_and_tiles_have_no_finding() -> Result<()> {
    let profiles = profile(|case| launch_repeatable(case, (128, 1024)))?;
    assert_no_finding(&profiles);
    Ok(())
}

/// The last few elements of a ragged launch do go one to a thread, and are minor findings.
#[test]
fn those_have_no_warning_at_a_ragged_size() -> Result<()> {
    profile(|case| launch_repeatable(case, (131, 1004)))?.expect_no_warnings()
}

#[test]
fn reductions_and_scans_have_no_finding() -> Result<()> {
    let profiles = profile(|case| {
        let (x, mut total) = (case.input(&floats(1 << 17))?, case.output(1)?);
        case.launch(sum(&x, &mut total))?;
        case.launch(min(&x, &mut total))?;
        case.launch(max(&x, &mut total))?;
        case.launch(dot(&x, &x, &mut total))?;
        case.launch(scan(&x, &mut case.output(1 << 17)?))
    })?;
    assert_no_finding(&profiles);
    Ok(())
}

/// Each extent of the products.
const SIDE: usize = 128;

pub fn launch_products(case: &Case<'_>) -> Result<()> {
    let (a, bias) = (
        case.input(&halves(SIDE * SIDE))?,
        case.input(&floats(SIDE))?,
    );
    let (x, mut c) = (|| a.matrix(SIDE, SIDE), case.output(SIDE * SIDE)?);
    case.launch(matmul(x()?, x()?.t()?, c.matrix_mut(SIDE, SIDE)?))?;
    case.launch(linear_gelu(x()?, x()?, &bias, c.matrix_mut(SIDE, SIDE)?))?;
    case.launch(linear_swiglu(x()?, x()?, x()?, c.matrix_mut(SIDE, SIDE)?))?;
    let shape = [1, 1, SIDE, SIDE];
    let (heads, out) = (|| a.tensor(shape), c.tensor_mut(shape)?);
    case.launch(attention(heads()?, heads()?, heads()?, false, out, None))
}

#[test]
fn products_on_the_tensor_cores_have_no_warning() -> Result<()> {
    for architecture in [80, 90] {
        let config = Config::default().architecture(architecture).checks(false);
        let profiles = profile_with(config, launch_products)?;
        profiles.expect_no_warnings()?;
        let product = profiles[0].total;
        assert_eq!(product.tensor_operations, 2 * SIDE.pow(3) as u64);
        assert_eq!(product.bulk_bytes > 0, architecture == 90);
    }
    Ok(())
}
