//! Our crates leave the choice of CUDA's bindings, and of its version, to their users.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

/// The crates that have to do with CUDA, or a feature that does, among a crate's dependencies.
fn cuda_crates(dir: &Path, kinds: &str) -> Result<Vec<String>> {
    let output = Command::new(env!("CARGO"))
        .args(["tree", "--offline", "--all-features", "--prefix=none"])
        .args(["--format={p}|{f}", "--edges", kinds])
        .current_dir(dir)
        .output()?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let tree = String::from_utf8(output.stdout)?;
    let found = tree.lines().filter_map(|line| {
        let (name, features) = (line.split(' ').next()?, line.rsplit('|').next()?);
        let is_binding = name.starts_with("cust") || name.contains("cuda");
        (is_binding || features.contains("cuda-")).then(|| format!("{name} {features}"))
    });
    Ok(found.collect())
}

#[test]
fn no_public_crate_brings_cust_cudarc_or_a_cuda_version() -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    for entry in root
        .join("gpu")
        .read_dir()?
        .chain(root.join("host").read_dir()?)
    {
        let dir = entry?.path();
        assert_eq!(
            cuda_crates(&dir, "normal,build")?,
            [""; 0],
            "{}",
            dir.display()
        );
    }
    Ok(())
}

#[test]
fn such_a_crate_would_be_seen() -> Result<()> {
    let dir = tempfile::tempdir()?;
    fs::write(dir.path().join("lib.rs"), "")?;
    fs::write(
        dir.path().join("Cargo.toml"),
        "package = { name = 'cudarc', edition = '2024' }
        lib.path = 'lib.rs'
        features.cuda-12080 = []
        [workspace]",
    )?;
    assert_eq!(cuda_crates(dir.path(), "normal")?, ["cudarc cuda-12080"]);
    Ok(())
}
