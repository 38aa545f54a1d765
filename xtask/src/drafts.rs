//! The part of `cargo xtask assemble` that holds the benchmarks' first drafts to their registers on Hopper.

use anyhow::{Context, Result, ensure};

/// The entry point that each benchmark launches, and its most registers. Each is the last count before
/// a multiprocessor holds fewer of its warps.
pub const REGISTERS: [(&str, u32); 25] = [
    ("adam$streaming", 40),
    ("affine_warp$aligned", 32),
    ("batch_of_four$streaming", 56),
    ("black_scholes$streaming", 32),
    ("crc32$aligned", 32),
    ("dense$fitted", 56),
    ("dense$streaming", 48),
    ("doppler_256$aligned", 64),
    ("embedding$streaming", 32),
    ("expert$streaming", 64),
    ("fir$aligned", 32),
    ("forces$aligned", 48),
    ("heat_bricks$aligned", 96),
    ("heat_flat$aligned", 56),
    ("heat_march", 64),
    ("int4$streaming", 64),
    ("int8$streaming", 48),
    ("invert_first$streaming", 32),
    ("kmeans$aligned", 48),
    ("mandelbrot$aligned", 32),
    ("nbody$aligned", 32),
    ("ray_tracer$aligned", 32),
    ("scan_rows$streaming", 48),
    ("spmv$aligned", 40),
    ("spmv_ragged$aligned", 64),
];

/// Reads what `ptxas -v` printed for one entry point, and for the functions that it calls.
pub fn check(report: &str, entry: &str, most: u32) -> Result<()> {
    let numbers_before = |unit: &'static str| {
        (report.match_indices(unit)).map(|(at, _)| report[..at].rsplit(' ').next()?.parse().ok())
    };
    let registers: u32 = (numbers_before(" registers").next().flatten())
        .with_context(|| format!("ptxas gives no count of registers for `{entry}`:\n{report}"))?;
    ensure!(
        registers <= most,
        "`{entry}` takes {registers} registers, and the most is {most}"
    );
    let frames = Vec::from_iter(numbers_before(" bytes stack frame"));
    ensure!(
        !frames.is_empty() && frames.iter().all(|&bytes| bytes == Some(0)),
        "`{entry}` uses local memory:\n{report}"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::check;

    #[test]
    fn more_registers_or_any_local_memory_fail() {
        let check = |registers: u32, frame: u32| {
            let report = format!(
                "ptxas info    : Function properties for k\n    \
                 {frame} bytes stack frame, 0 bytes spill stores, 0 bytes spill loads\n\
                 ptxas info    : Used {registers} registers, used 0 barriers\n"
            );
            check(&report, "k", 32).map_err(|error| error.to_string())
        };
        assert_eq!(check(32, 0), Ok(()));
        assert!(check(33, 0).unwrap_err().contains("33 registers"));
        assert!(check(32, 16).unwrap_err().contains("local memory"));
    }
}
