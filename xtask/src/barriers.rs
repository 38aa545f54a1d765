//! The part of `cargo xtask assemble` that counts each kernel's hardware barriers.
//!
//! An SM has few of them, so a kernel that takes all 16 may leave room for one block only.

use anyhow::{Context, Result, ensure};

/// Each has its own code generator in `ptxas`.
pub const ARCHITECTURES: [u32; 7] = [75, 80, 86, 89, 90, 100, 120];
/// One for `sync_threads`, and one for the barriers that count.
const MOST: u32 = 2;
/// Only assembly uses a third. So does a resident kernel, which is one block whatever it takes.
const THIRD: [&str; 2] = ["barrier.sync 2;", ", 2, p;"];

/// Whether a module has barriers, and only those of `sync_threads` and the votes.
pub fn matter_in(ptx: &str) -> bool {
    let barriers = Vec::from_iter(
        ptx.lines()
            .filter(|line| line.contains("barrier.sync") || line.contains("barrier.red")),
    );
    let is_third = |line: &&str| THIRD.iter().any(|text| line.contains(text));
    !barriers.is_empty() && !barriers.iter().any(is_third)
}

/// Reads what `ptxas -v` printed for a module.
pub fn check(report: &str) -> Result<()> {
    let mut entries = report
        .split("Compiling entry function '")
        .skip(1)
        .peekable();
    ensure!(
        entries.peek().is_some(),
        "ptxas names no entry point:\n{report}"
    );
    for entry in entries {
        let name = entry.split('\'').next().unwrap_or_default();
        let count: u32 = (entry.split_once(" barriers"))
            .and_then(|(before, _)| before.rsplit(' ').next()?.parse().ok())
            .with_context(|| format!("ptxas gives no count of barriers for `{name}`"))?;
        ensure!(
            count <= MOST,
            "`{name}` takes {count} hardware barriers, and the most is {MOST}"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::check;

    fn report(barriers: u32) -> String {
        format!(
            "ptxas info    : Compiling entry function 'sum$aligned' for 'sm_86'\n\
             ptxas info    : Used 20 registers, used 1 barriers, 128 bytes smem\n\
             ptxas info    : Compiling entry function 'sum' for 'sm_86'\n\
             ptxas info    : Used 24 registers, used {barriers} barriers, 128 bytes smem\n"
        )
    }

    #[test]
    fn only_two_barriers_pass() {
        check(&report(2)).unwrap();
        let error = check(&report(16)).unwrap_err().to_string();
        assert!(error.starts_with("`sum` takes 16"), "{error}");
    }

    #[test]
    fn a_report_without_counts_fails() {
        assert!(check("").is_err());
        assert!(check(&report(2).replace("barriers", "gates")).is_err());
    }
}
