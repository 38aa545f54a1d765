//! What starts the GPU's build again, and how much of it.

use std::collections::BTreeSet;
use std::fs;

use anyhow::Result;
use warpsmith_tests::assert_mentions;

use crate::{PRELUDE, Project, output, plain};

#[test]
fn the_ptx_follows_sources_and_features_and_nothing_else_rebuilds_it() -> Result<()> {
    let source = "mod stage;
        #[kernel] pub fn k(x: InOut<u32>) { x.update(|x| x ^ if cfg!(feature = \"fast\") { 3333 } else { stage::KEY }) }";
    let project = Project::new("triggers", source)?;
    project.write("src/stage.rs", "pub const KEY: u32 = 1111;")?;
    assert_mentions(project.ptx(&[])?, &["1111"]);

    project.write("notes.txt", "no input of the build")?;
    let (passed, output) = project.build(&[])?;
    assert!(passed && !output.contains("Compiling"), "{output}");

    project.write("src/stage.rs", "pub const KEY: u32 = 2222;")?;
    assert_mentions(project.ptx(&[])?, &["2222"]);
    assert_mentions(project.ptx(&["--features=fast"])?, &["3333"]);
    Ok(())
}

#[test]
fn the_ptx_follows_the_environment() -> Result<()> {
    let source = "const KEY: u32 = if option_env!(\"KERNEL_KEY\").is_some() { 5555 } else { 4444 };
        #[kernel] pub fn k(x: InOut<u32>) { x.update(|x| x ^ KEY) }";
    let project = Project::new("environment", source)?;
    assert_mentions(project.ptx(&[])?, &["4444"]);
    assert_mentions(project.ptx(&["--config=env.KERNEL_KEY='set'"])?, &["5555"]);
    Ok(())
}

#[test]
fn an_edit_compiles_again_just_the_kernels_that_it_changes() -> Result<()> {
    let source = |factor: &str, gap: &str| {
        format!(
            "{PRELUDE}fn stage(x: u32) -> u32 {{ x * {factor} }}
            #[kernel] pub fn k(x: InOut<u32>) {{ x.update(stage); }}
            #[kernel] pub fn other(x: In<usize>, table: &[u32], sum: Total<u32>) {{ x.map(|i| table[i]).reduce(Sum, sum); }}{gap}
            #[kernel] pub fn below(x: In<u32>, sum: Total<u32>) {{ x.reduce(Sum, sum); }}"
        )
    };
    let project = Project::new("edited", "")?;
    let mut builds = Vec::new();
    // The second edit also moves a kernel down. One that can panic would hold its own line.
    for (factor, gap) in [("77", ""), ("1234567", "\n\n")] {
        project.write("src/lib.rs", &source(factor, gap))?;
        let dir = project.ptx_dir(&[])?;
        assert_mentions(
            fs::read_to_string(dir.join("k.ptx"))?,
            &[&format!(", {factor};")],
        );
        let below = fs::read_to_string(dir.join("below.ptx"))?;
        let places = below
            .lines()
            .filter_map(|line| line.strip_prefix("\t.loc 1 "));
        let lines = BTreeSet::from_iter(places.filter_map(|place| place.split(' ').next()));
        assert_eq!(lines, [(5 + gap.len()).to_string().as_str()].into());
        assert_eq!(below.matches("\n.file ").count(), 1, "no library has lines");
        let files = fs::read_dir(dir.with_file_name("cache"))?.flatten();
        builds.push(files.map(|file| file.path()).collect::<Vec<_>>());
    }
    let kept = builds[0].iter().filter(|file| builds[1].contains(file));
    assert_eq!((builds[1].len(), kept.count()), (3, 2));
    Ok(())
}

#[test]
fn a_damaged_file_is_made_again() -> Result<()> {
    let project = Project::new(
        "damaged",
        "#[kernel] pub fn k(x: InOut<u32>) { x.update(|x| x + 1) }",
    )?;
    let (dir, whole) = (project.ptx_dir(&[])?, project.ptx(&[])?);
    for kept_bytes in [0, 500] {
        let cached = fs::read_dir(dir.with_file_name("cache"))?.flatten();
        for path in cached.map(|file| file.path()).chain([dir.join("k.ptx")]) {
            fs::File::options()
                .write(true)
                .open(path)?
                .set_len(kept_bytes)?;
        }
        assert_eq!(project.ptx(&[])?, whole);
    }
    Ok(())
}

#[test]
fn a_moved_target_folder_settles_after_one_build() -> Result<()> {
    let generating = plain("generating")?;
    generating.write(
        "build.rs",
        r#"fn main() {
        println!("cargo:rerun-if-changed=build.rs");
        std::fs::write(std::env::var("OUT_DIR").unwrap() + "/key", "7").unwrap();
    }"#,
    )?;
    generating.write(
        "src/lib.rs",
        r#"#![no_std] pub const KEY: u32 = include!(concat!(env!("OUT_DIR"), "/key"));"#,
    )?;
    let project = Project::new(
        "moved",
        "#[kernel] pub fn k(x: InOut<u32>) { x.update(|x| x ^ generating::KEY) }",
    )?;
    project.configure(&format!(
        "dependencies.generating.path = {:?}",
        generating.0.path()
    ))?;
    let compiles = |folder: &str| {
        let (passed, output) = output(
            project
                .command("check")
                .env("CARGO_TARGET_DIR", project.0.path().join(folder)),
        )?;
        assert!(passed, "{output}");
        anyhow::Ok(output.contains("Compiling"))
    };
    assert!(compiles("target")?);
    fs::rename(
        project.0.path().join("target"),
        project.0.path().join("moved"),
    )?;
    project.configure("# An edit, for which the GPU's build runs again.")?;
    assert!(compiles("moved")?);
    generating.write("notes.txt", "no input of the build")?;
    assert!(!compiles("moved")?);
    Ok(())
}
