//! `CudaBuilder` in a build script.

use std::fs;
use std::process::Command;

use anyhow::Result;
use warpsmith_tests::assert_mentions;

use crate::{Project, builder, library, run};

#[test]
fn a_crate_cannot_build_itself_for_ever() -> Result<()> {
    let dependency = format!("[build-dependencies]\n{}", builder());
    let project = Project::with("itself", &dependency, "")?;
    let script = r#"fn main() { cuda_builder::CudaBuilder::new(".").build().unwrap(); }"#;
    project.write("kernels/build.rs", script)?;
    assert_mentions(
        project.ptx(|b| b).unwrap_err(),
        &["calls `CudaBuilder` in the GPU's build too"],
    );
    Ok(())
}

#[test]
fn a_build_script_runs_again_only_after_an_edit_and_shows_rustcs_message() -> Result<()> {
    // Neither crate says `no_std`, and the host does not depend on them.
    let project = Project::with(
        "scripted_kernels",
        &format!("{}\nscripted_common.path = '../common'", library()),
        "use cuda_std::prelude::*; #[kernel] pub unsafe fn k(x: *mut u32) { *x = scripted_common::answer() }",
    )?;
    let builder = builder();
    let manifest = format!(
        r#"
        package = {{ name = "scripted", edition = "2021", rust-version = "1.70" }}
        build-dependencies.{builder}
        profile.dev.debug = "line-tables-only"
        workspace.members = ["kernels"]
        "#
    );
    project.write("Cargo.toml", &manifest)?;
    project.write("src/main.rs", "fn main() {}")?;
    project.write(
        "common/Cargo.toml",
        r#"package = { name = "scripted_common", edition = "2021" }"#,
    )?;
    project.write(
        "build.rs",
        r#"use cuda_builder::*;
        fn main() {
            let builder = CudaBuilder::new("kernels").arch(NvvmArch::Compute61);
            builder.clone().copy_to("resources/k.ptx").build().unwrap();
            assert!(builder.build().unwrap().starts_with(std::env::var("OUT_DIR").unwrap()));
        }"#,
    )?;
    let build_with = |docs_rs: &str| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.env("DOCS_RS", docs_rs);
        cargo.args(["build", "--offline", "--color=never"]);
        anyhow::Ok(String::from_utf8(
            cargo.current_dir(project.0.path()).output()?.stderr,
        )?)
    };
    let answer = |value: &str| {
        project.write(
            "common/src/lib.rs",
            &format!("pub fn answer() -> u32 {{ {value} }}"),
        )
    };

    let build = || build_with("");

    answer("not even Rust")?;
    assert_mentions(build_with("1")?, &["Finished"]);
    assert_mentions(
        fs::read_to_string(project.path("resources/k.ptx"))?,
        &["not compiled"],
    );

    for value in [41_u32, 42] {
        answer(&value.to_string())?;
        assert_mentions(
            build()?,
            &["sm_61 is older than warpsmith supports", "Finished"],
        );
        assert_eq!(
            run(
                &fs::read_to_string(project.path("resources/k.ptx"))?,
                &[0_u32]
            )?,
            [value]
        );
    }
    let again = build()?;
    assert!(!again.contains("Compiling"), "{again}");

    answer("true")?;
    assert_mentions(
        build()?,
        &[
            "error[E0308]: mismatched types\n",
            "common/src/lib.rs:1:26\n",
        ],
    );
    Ok(())
}
