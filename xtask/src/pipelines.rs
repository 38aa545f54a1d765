//! The part of `cargo xtask assemble` for kernels on the tensor cores.
//!
//! `ptxas` accepts one whose products it must run one at a time, and only mentions that.

use anyhow::{Context, Result, ensure};
use warpsmith_abi::Target;

/// One for each of their back ends, and the later GPUs that take `sm_80`'s.
pub const ARCHITECTURES: [u32; 5] = [75, 80, 86, 90, 120];
/// The test kernels whose closures check an index for every element. `ptxas` puts so many of their loads in flight that
/// it spills a few scalars, outside the loops of products.
const CHECKING: [&str; 2] = ["biased", "fused"];

/// Whether a module has a pipeline, whose block begins by counting itself.
pub fn is_in(ptx: &str) -> bool {
    ptx.contains("setp.eq.u32 here, 0, 0;")
}

/// The most bytes of spill stores in one entry point.
fn most_spilled(kernel: &str, arch: Target) -> u32 {
    match arch.sm {
        90 if CHECKING.contains(&kernel) => 64,
        90 => 0,
        // It has no products in hardware, and is only held to right answers.
        75 => 1536,
        // These have 168 registers where Hopper has 232, and are not tuned. Sums that fell to local memory would take far more.
        _ => 320,
    }
}

/// Reads what `ptxas -v` printed for a kernel's module.
pub fn check(report: &str, kernel: &str, arch: Target) -> Result<()> {
    ensure!(
        !report.contains("(C75"),
        "ptxas has serialised the products of `{kernel}`, or ignored a request of its:\n{report}"
    );
    let counts = (report.split(", ")).filter_map(|part| part.strip_suffix(" bytes spill stores"));
    let spilled = (counts.filter_map(|count| count.parse::<u32>().ok()).max())
        .with_context(|| format!("ptxas counts no spills for `{kernel}`:\n{report}"))?;
    let most = most_spilled(kernel, arch);
    ensure!(
        spilled <= most,
        "`{kernel}` spills over {most} bytes of registers:\n{report}"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "ptxas info    : Function properties for k\n    \
        0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads\n";
    const SERIALISED: &str = "ptxas info    : (C7510) Potential Performance Loss: wgmma.mma_async instructions are serialized\n";

    #[test]
    fn a_spill_or_a_serialised_product_fails() {
        let check = |report: &str, sm| check(report, "k", Target::baseline(sm));
        let error = |report: &str, sm| check(report, sm).unwrap_err().to_string();
        let spilling = |bytes: u32| {
            CLEAN.replace(
                "0 bytes spill stores",
                &format!("{bytes} bytes spill stores"),
            ) + CLEAN
        };
        check(CLEAN, 90).unwrap();
        assert!(error(&spilling(4), 90).contains("spills over 0 bytes"));
        check(&spilling(40), 80).unwrap();
        assert!(error(&spilling(1000), 80).contains("spills over 320 bytes"));
        assert!(error(&spilling(2000), 75).contains("spills over 1536 bytes"));
        assert!(error(&[SERIALISED, CLEAN].concat(), 90).contains("serialised"));
        assert!(error("", 90).contains("counts no spills"));
    }
}
