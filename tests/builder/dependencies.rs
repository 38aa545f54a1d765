//! A dependency is the same in a kernel as on the host, or the build says that it is not.

use std::fs;
use std::path::Path;

use anyhow::Result;
use warpsmith_tests::{assert_mentions, without_paths};

use crate::{Project, output, plain};

/// A kernel crate whose kernel uses `KEY`, and the dependency that has it.
fn pair(name: &str, library: &str) -> Result<(Project, Project)> {
    let dependency = plain(&format!("{name}-key"))?;
    dependency.write("src/lib.rs", &format!("#![no_std] {library}"))?;
    let kernel = "#[kernel] pub fn k(x: InOut<u32>) { x.update(|x| x ^ key::KEY) }";
    let project = Project::new(name, kernel)?;
    let path = dependency.0.path();
    project.configure(&format!(
        "dependencies.key = {{ package = \"{name}-key\", path = {path:?} }}"
    ))?;
    Ok((project, dependency))
}

/// Asserts that the kernel has this key, after a build with this value of `KERNEL_KEY`.
fn assert_key(project: &Project, variable: &str, key: &str) -> Result<()> {
    let dir = Project::ptx_dir_of(project.command("build").env("KERNEL_KEY", variable))?;
    let ptx = without_paths(&fs::read_to_string(dir.join("k.ptx"))?);
    assert_mentions(ptx, &[&format!(", {key};")]);
    Ok(())
}

fn assert_fresh(project: &Project, variable: &str) -> Result<()> {
    let (passed, output) = output(
        project
            .command("build")
            .arg("-v")
            .env("KERNEL_KEY", variable),
    )?;
    assert!(passed && !output.contains("Compiling"), "{output}");
    Ok(())
}

/// A build script that runs `directive`, and writes the value of `key` where `GENERATED` reads it.
fn script(directive: &str, key: &str) -> String {
    format!(
        r#"use std::{{env, fs}};
        fn main() {{
            {directive}
            fs::write(env::var("OUT_DIR").unwrap() + "/key", {key}.unwrap()).unwrap();
        }}"#
    )
}

const GENERATED: &str = r#"pub const KEY: u32 = include!(concat!(env!("OUT_DIR"), "/key"));"#;

#[test]
fn the_ptx_follows_a_variable_that_a_dependencys_script_watches() -> Result<()> {
    let (project, dependency) = pair("by-variable", GENERATED)?;
    let directive = r#"println!("cargo::rerun-if-env-changed=KERNEL_KEY");"#;
    dependency.write("build.rs", &script(directive, r#"env::var("KERNEL_KEY")"#))?;
    assert_key(&project, "1111", "1111")?;
    // In this build the script is fresh, and prints nothing.
    project.configure("# An edit.")?;
    assert_key(&project, "1111", "1111")?;
    assert_key(&project, "2222", "2222")?;

    dependency.write("notes.txt", "no input of the build")?;
    assert_fresh(&project, "2222")
}

#[test]
fn the_ptx_follows_the_files_of_a_dependencys_script_whether_it_names_them_or_not() -> Result<()> {
    let (project, dependency) = pair("by-file", GENERATED)?;
    let named = r#"println!("cargo:rerun-if-changed=the key");"#;
    for (directive, keys) in [(named, ["1111", "2222"]), ("", ["3333", "4444"])] {
        dependency.write("build.rs", &script(directive, r#"fs::read("the key")"#))?;
        for key in keys {
            dependency.write("the key", key)?;
            assert_key(&project, "", key)?;
        }
        assert_fresh(&project, "")?;
    }
    Ok(())
}

#[test]
fn the_ptx_follows_a_variable_that_a_dependency_or_its_script_is_compiled_with() -> Result<()> {
    let in_library = r#"pub const KEY: u32 = 1110 + env!("KERNEL_KEY").len() as u32;"#;
    let (project, dependency) = pair("by-macro", in_library)?;
    assert_key(&project, "x", "1111")?;
    assert_key(&project, "xx", "1112")?;

    dependency.write("src/lib.rs", &format!("#![no_std] {GENERATED}"))?;
    dependency.write("build.rs", &script("", r#"option_env!("KERNEL_KEY")"#))?;
    assert_key(&project, "3333", "3333")?;
    assert_key(&project, "4444", "4444")
}

const NOT_REACHED: &str = "and not the GPU's";

#[test]
fn a_feature_reaches_both_builds_or_the_build_says_that_it_does_not() -> Result<()> {
    let library = r#"pub const KEY: u32 = if cfg!(feature = "x") { 2222 } else { 1111 };"#;
    let (project, dependency) = pair("featured", library)?;
    dependency.configure("features.x = []")?;
    let manifest = fs::read_to_string(project.0.path().join("Cargo.toml"))?;
    project.write(
        "Cargo.toml",
        &manifest.replace("fast = []", r#"fast = ["key/x"]"#),
    )?;
    let is_told = |project: &Project, args: &[&str]| {
        let (passed, output) = project.build(args)?;
        assert!(passed, "{output}");
        let told = output.lines().find(|line| line.contains(NOT_REACHED));
        told.inspect(|line| assert!(line.ends_with(r#": "featured-key/x""#), "{line}"));
        anyhow::Ok(told.is_some())
    };
    assert!(!is_told(&project, &[])?);
    // The second of these compiles nothing.
    assert!(is_told(&project, &["--features", "key/x"])? && is_told(&project, &["-Fkey/x"])?);
    assert!(!is_told(&project, &["--features=fast"])?);
    assert_mentions(project.code(&["--features=fast"])?, &[", 2222;"]);

    let user = plain("features-user")?;
    let (kernels, key) = (project.0.path(), dependency.0.path());
    user.configure(&format!(
        r#"profile.dev.debug = "line-tables-only"
        dependencies.featured.path = {kernels:?}
        dependencies.featured-key = {{ path = {key:?}, features = ["x"] }}"#
    ))?;
    fs::copy(kernels.join("Cargo.lock"), user.0.path().join("Cargo.lock"))?;
    assert!(is_told(&user, &[])?);

    let manifest = fs::read_to_string(kernels.join("Cargo.toml"))?;
    let accepting = r#""2024", metadata.warpsmith.host-only-features = ["featured-key/x"]"#;
    project.write("Cargo.toml", &manifest.replace(r#""2024""#, accepting))?;
    assert!(!is_told(&user, &[])?);
    Ok(())
}

/// With `std`, `num-traits` takes its float functions from the host's C library, and not from `libm`.
#[test]
fn the_runtime_and_the_test_kit_leave_the_numeric_crates_as_a_kernel_has_them() -> Result<()> {
    let project = Project::new("numeric", "")?;
    let host = Path::new(env!("CARGO_MANIFEST_DIR")).join("../host");
    let (runtime, kit) = (host.join("runtime"), host.join("testing"));
    project.configure(&format!(
        r#"dependencies.num-traits = {{ version = "0.2", default-features = false, features = ["libm"] }}
        target.'cfg(unix)'.dependencies.warpsmith.path = {runtime:?}
        dev-dependencies.warpsmith-testing.path = {kit:?}"#
    ))?;
    let numeric = |args: &[&str]| {
        let format = ["--prefix=none", "--format={p} {f}", "--no-dedupe"];
        let (passed, tree) = project.cargo("tree", &[args, &format].concat())?;
        assert!(passed, "{tree}");
        anyhow::Ok(["num-traits v", "libm v", "half v", "glam v"].map(|name| {
            let line = tree.lines().find(|line| line.starts_with(name));
            line.unwrap().to_owned()
        }))
    };
    assert_eq!(
        numeric(&["--edges=normal,dev"])?,
        numeric(&["--edges=normal", "--target=nvptx64-nvidia-cuda"])?
    );
    Ok(())
}
