//! What a crate's names, profile and flags do to its PTX.

use std::fs;
use std::path::Path;

use anyhow::Result;
use warpsmith_tests::assert_mentions;

use crate::{PRELUDE, Project};

#[test]
fn names_do_not_clash_with_a_dependencys_kernels_or_with_the_macros_own() -> Result<()> {
    let source = "#[allow(non_upper_case_globals)] pub mod names { pub const share: u8 = 0; pub const launch: u8 = 0; }
        pub use names::*;
        pub use warpsmith_kernels::vector_add;
        #[kernel] pub fn increment(x: InOut<u8>) { x.update(|x| x + share + launch) }
        #[kernel] pub fn k(_: u32) {}";
    let project = Project::new("names", source)?;
    let stock = Path::new(env!("CARGO_MANIFEST_DIR")).join("../gpu/kernels");
    project.configure(&format!("dependencies.warpsmith-kernels.path = {stock:?}"))?;
    project.ptx(&[]).map(drop)
}

#[test]
fn a_crate_written_for_rust_cuda_may_rename_the_library() -> Result<()> {
    let source = "#![cfg_attr(target_os = \"cuda\", no_std, feature(asm_experimental_arch))]
        use cuda_std::prelude::*;
        #[derive(Clone, Copy)] #[repr(C)] pub struct Padded { pub flag: u8, pub scale: f32 }
        #[kernel] pub unsafe fn k(a: &[f32], p: Padded, _nothing: (), wide: u128, c: *mut f32) {
            let i = thread::index_1d() as usize;
            unsafe { *c.add(i) = a[i] * p.scale + wide as u8 as f32 };
        }";
    let ptx = Project::with("renamed", "cuda_std", source)?.ptx(&[])?;
    let (_, entry) = ptx.split_once(".entry k(").unwrap();
    let params: Vec<_> = entry
        .lines()
        .take_while(|line| !line.starts_with(')'))
        .filter_map(|line| line.trim().strip_prefix(".param "))
        .collect();
    let expected = [
        ".u64 .ptr .align 1 k_param_0,",
        ".u64 k_param_1,",
        ".align 4 .b8 k_param_2[8],",
        ".align 16 .b8 k_param_3[16],",
        ".u64 .ptr .align 1 k_param_4",
    ];
    assert_eq!(params, expected);
    Ok(())
}

#[test]
fn overflow_checks_reach_the_users_arithmetic_and_not_the_librarys() -> Result<()> {
    let project = Project::new("checked", "")?;
    project.configure("profile.release.overflow-checks = true")?;
    for (step, can_panic) in [("x + 200", true), ("x ^ 200", false)] {
        let source =
            format!("{PRELUDE}#[kernel] pub fn k(x: InOut<u8>) {{ x.update(|x| {step}); }}");
        project.write("src/lib.rs", &source)?;
        assert_eq!(project.code(&[])?.contains("trap"), can_panic, "{step}");
    }
    Ok(())
}

#[test]
fn remapped_paths_reach_the_ptx() -> Result<()> {
    let source = "#[kernel] pub fn k(x: InOut<u32>, by: u32) { x.update(|x| x / by); }";
    let project = Project::new("remapped", source)?;
    let folder = project.0.path().to_str().unwrap();
    assert_mentions(project.ptx(&[])?, &[&format!("\"{folder}/src/lib.rs\"")]);

    // `RUSTFLAGS` itself would rebuild every dependency in the shared target folder.
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let flags = format!(
        "--remap-path-prefix={folder}=/app\x1f--remap-path-prefix={}=/library",
        root.display()
    );
    let script = format!(
        "fn main() {{
            unsafe {{ std::env::set_var(\"CARGO_ENCODED_RUSTFLAGS\", {flags:?}) }};
            warpsmith_builder::embed();
        }}"
    );
    project.write("build.rs", &script)?;
    let ptx = project.ptx(&[])?;
    let files = Vec::from_iter(ptx.lines().filter(|line| line.starts_with(".file")));
    assert_eq!(files, [r#".file 1 "/app/src/lib.rs""#]);
    Ok(())
}

#[test]
fn a_crate_with_an_old_rust_version_can_embed() -> Result<()> {
    let project = Project::new("old_rust_version", "#[kernel] pub fn k(_: u32) {}")?;
    let manifest = fs::read_to_string(project.0.path().join("Cargo.toml"))?;
    let old = manifest.replace(r#""2024""#, r#""2021", rust-version = "1.70""#);
    project.write("Cargo.toml", &old)?;
    project.ptx(&[]).map(drop)
}

#[test]
fn a_crate_with_no_kernel_yet_builds() -> Result<()> {
    for library in ["warpsmith-std", "cuda_std"] {
        let source = "#![no_std] extern crate alloc; pub fn later() {}";
        let (passed, output) = Project::with("no_kernel_yet", library, source)?.build(&[])?;
        assert!(passed, "{output}");
    }
    Ok(())
}
