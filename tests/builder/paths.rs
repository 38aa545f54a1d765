//! The paths that a build works under, and those that it leaves in a program.

use std::fs;
use std::path::Path;

use anyhow::Result;
use warpsmith_tests::assert_mentions;

use crate::{Project, plain};

/// The PTX's arrays of bytes, which hold the files that panics name.
fn strings(ptx: &str) -> String {
    let arrays = ptx.lines().filter_map(|line| line.split_once("] = {"));
    let bytes = arrays.flat_map(|(_, bytes)| {
        bytes
            .split([',', '}'])
            .map(|byte| byte.trim().parse().unwrap_or(b'\n'))
    });
    String::from_utf8_lossy(&Vec::from_iter(bytes)).into_owned()
}

#[test]
fn a_release_build_holds_no_path_that_rustcs_own_would_not() -> Result<()> {
    let outside = plain("outside")?;
    outside.write(
        "src/lib.rs",
        "#![no_std] pub fn load(x: &[u32]) -> u32 { x.first().copied().unwrap_or(0) }",
    )?;
    // One panic is at the user's line, and one inside `core`.
    let source = "#[kernel] pub fn k(x: InOut<u32>, table: &[u32]) {
        x.update(|x| (x..99).step_by(x as usize).count() as u32 / outside::load(table));
    }";
    let project = Project::new("shipped", source)?;
    project.configure(&format!(
        "dependencies.outside.path = {:?}",
        outside.0.path()
    ))?;
    // `--release` itself would rebuild every dependency in the shared target folder.
    project.write(
        "build.rs",
        r#"fn main() { unsafe { std::env::set_var("PROFILE", "release") }; warpsmith_builder::embed(); }"#,
    )?;
    let ptx = project.ptx(&[])?;

    let files = ptx.lines().filter(|line| line.starts_with(".file "));
    let mut files = Vec::from_iter(files.filter_map(|line| line.split('"').nth(1).map(Path::new)));
    files.sort();
    let folder = Path::new(outside.0.path().file_name().unwrap());
    assert_eq!(files, [&folder.join("src/lib.rs"), Path::new("src/lib.rs")]);

    let strings = strings(&ptx);
    let core = strings.lines().find(|line| line.contains("step_by.rs"));
    assert_mentions(core.unwrap_or(&strings), &["/rustc/", "/library/core/"]);
    assert!(
        !strings.contains("rustlib") && !strings.contains("kernel crate"),
        "{strings}"
    );
    Ok(())
}

#[test]
fn the_target_folder_may_have_a_comma_in_its_path() -> Result<()> {
    let project = plain("comma")?;
    project.write(
        "src/lib.rs",
        r#"#![feature(abi_ptx)]
        #[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }
        #[unsafe(no_mangle)] extern "ptx-kernel" fn k() {}"#,
    )?;
    fs::create_dir(project.0.path().join(".cargo"))?;
    project.write(".cargo/config.toml", "build.target-dir = 'a, b'")?;
    let ptx = warpsmith_builder::CudaBuilder::new(project.0.path()).compile()?;
    assert_mentions(ptx, &[".entry k("]);
    Ok(())
}
