//! The kernel against the CPU, on awkward lengths, values and alignments.

use warpsmith_testing::prelude::*;

use project::activate;

#[test]
fn activate_matches_the_cpu() -> Result<()> {
    let pairs = elements((values::<f32>(), values::<f32>()));
    check((-4.0..4.0_f32, pairs), |case, (scale, pairs)| {
        let (x, bias): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
        let (x, bias) = (case.input(&x)?, case.input(&bias)?);
        let mut out = case.output(pairs.len())?;

        case.launch(activate(scale, &x, &bias, &mut out))?;

        let sums = pairs.iter().map(|(x, bias)| scale * x + bias);
        out.expect(sums.map(|sum| sum.max(sum / 8.0)))
    })
}
