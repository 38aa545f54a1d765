//! What the GPU's build takes from the host's. The target folder is far from all these projects.

use std::fs;

use anyhow::Result;

use crate::Project;

const KERNEL: &str = "#[kernel] pub fn k(x: InOut<u32>) { x.update(|x| x + 1) }";

/// A crate with no kernels and no dependencies.
fn plain(name: &str) -> Result<Project> {
    let project = Project::new(name, "")?;
    project.write(
        "Cargo.toml",
        &format!("package = {{ name = \"{name}\", edition = \"2024\" }}"),
    )?;
    project.write("build.rs", "fn main() {}")?;
    project.write("src/lib.rs", "#![no_std]")?;
    Ok(project)
}

#[test]
fn a_kernel_crate_elsewhere_follows_its_users_lock_file_and_configuration() -> Result<()> {
    let kernels = Project::new("elsewhere", KERNEL)?;
    kernels.configure("dependencies.only-patched-in = \"0\"")?;
    kernels.write("Cargo.lock", "not to be read")?;

    let (user, patch) = (plain("user")?, plain("only-patched-in")?);
    user.configure("profile.dev.debug = \"line-tables-only\"")?;
    user.configure(&format!(
        "dependencies.elsewhere.path = {:?}",
        kernels.0.path()
    ))?;
    fs::create_dir(user.0.path().join(".cargo"))?;
    user.write(
        ".cargo/config.toml",
        &format!(
            "patch.crates-io.only-patched-in.path = {:?}",
            patch.0.path()
        ),
    )?;
    user.ptx(&[]).map(drop)
}

#[test]
fn an_install_that_ignores_the_lock_file_needs_none_of_its_versions() -> Result<()> {
    let project = Project::new("installed", KERNEL)?;
    project.write("src/main.rs", "fn main() {}")?;
    // It is in the index, and nothing here downloads it.
    let (passed, output) = project.cargo("update", &["bytemuck", "--precise=1.23.0"])?;
    assert!(passed, "{output}");
    let (passed, output) = project.cargo("install", &["--debug", "--path=.", "--root=root"])?;
    assert!(passed, "{output}");
    Ok(())
}

#[test]
fn resolver_1_keeps_the_hosts_features_from_the_gpu() -> Result<()> {
    let shared = plain("shared")?;
    shared.configure("features.std = []")?;
    shared.write("src/lib.rs", "#![cfg_attr(not(feature = \"std\"), no_std)]")?;
    let path = shared.0.path();

    let project = Project::new("old_resolver", KERNEL)?;
    project.configure(&format!("dependencies.shared.path = {path:?}"))?;
    project.configure(&format!(
        "target.'cfg(unix)'.dependencies.shared = {{ path = {path:?}, features = [\"std\"] }}"
    ))?;
    let manifest = fs::read_to_string(project.0.path().join("Cargo.toml"))?;
    project.write("Cargo.toml", &format!("{manifest}resolver = \"1\""))?;
    project.ptx(&[]).map(drop)
}
