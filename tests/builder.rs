//! The builder, as a user's own `cargo build` meets it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;
use warpsmith_tests::assert_mentions;

const PRELUDE: &str = "use warpsmith_std::prelude::*;\n";

/// A kernel crate outside this workspace, in a folder with a space in its name.
struct Project(TempDir);

impl Project {
    /// `library` is the name that the crate gives to `warpsmith-std`.
    fn with(name: &str, library: &str, source: &str) -> Result<Self> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
        let (std, builder) = (root.join("gpu/std"), root.join("host/builder"));
        let project = Self(TempDir::with_prefix("kernel crate ")?);
        let manifest = format!(
            r#"
            package = {{ name = "{name}", edition = "2024" }}
            features = {{ fast = [] }}
            dependencies.{library} = {{ package = "warpsmith-std", path = {std:?} }}
            build-dependencies.warpsmith-builder = {{ path = {builder:?} }}
            profile.dev.debug = "line-tables-only"
            [workspace]
            "#
        );
        fs::create_dir(project.0.path().join("src"))?;
        project.write("Cargo.toml", &manifest)?;
        project.write("Cargo.lock", &fs::read_to_string(root.join("Cargo.lock"))?)?;
        project.write("build.rs", "fn main() { warpsmith_builder::embed(); }")?;
        project.write("src/lib.rs", source)?;
        Ok(project)
    }

    fn new(name: &str, source: &str) -> Result<Self> {
        Self::with(name, "warpsmith-std", &format!("{PRELUDE}{source}"))
    }

    fn write(&self, file: &str, text: &str) -> Result<()> {
        Ok(fs::write(self.0.path().join(file), text)?)
    }

    /// Returns whether the build passed, and all that it printed.
    fn build(&self, args: &[&str]) -> Result<(bool, String)> {
        // This workspace's target folder already has the dependencies.
        let target_dir = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .args(["build", "--offline", "--color=never"])
            .args(args)
            .env("CARGO_TARGET_DIR", target_dir);
        let output = cargo.current_dir(self.0.path()).output()?;
        Ok((
            output.status.success(),
            String::from_utf8([output.stderr, output.stdout].concat())?,
        ))
    }

    fn failure(&self) -> Result<String> {
        let (passed, output) = self.build(&[])?;
        assert!(!passed && !output.contains("panicked at"), "{output}");
        Ok(output)
    }

    /// Builds, and returns the PTX that was embedded for the kernel `k`.
    fn ptx(&self, args: &[&str]) -> Result<String> {
        Ok(fs::read_to_string(self.ptx_dir(args)?.join("k.ptx"))?)
    }

    fn ptx_dir(&self, args: &[&str]) -> Result<PathBuf> {
        let (passed, output) = self.build(&[args, &["--message-format=json"]].concat())?;
        assert!(
            passed && !output.contains(r#""level":"warning""#),
            "{output}"
        );
        // A dependency with kernels has a folder too, and its build script may end last.
        let rests = output.split(r#"["WARPSMITH_PTX_DIR",""#).skip(1);
        let mut dirs = rests.map(|rest| PathBuf::from(rest.split('"').next().unwrap()));
        Ok(dirs.find(|dir| dir.join("k.ptx").exists()).unwrap())
    }
}

#[test]
fn a_mistake_is_rustcs_own_message_at_the_users_line() -> Result<()> {
    let kernel = |offset| {
        format!(
            "#[kernel]\npub fn k(x: InOut<f32>) {{\n    let offset: f32 = {offset};\n    x.update(|x| x + offset);\n}}"
        )
    };
    let project = Project::new("mistake", &kernel("true"))?;
    let output = project.failure()?;
    assert_mentions(
        &output,
        &[
            "error[E0308]: mismatched types",
            "--> src/lib.rs:4:23",
            "let offset: f32 = true;",
        ],
    );
    assert_eq!(output.matches("error[").count(), 1, "{output}");

    project.write("src/lib.rs", &format!("{PRELUDE}{}", kernel("1.0")))?;
    assert_mentions(project.ptx(&[])?, &[".entry k("]);
    Ok(())
}

#[test]
fn a_wrong_parameter_or_a_use_of_std_is_one_error_with_its_remedy() -> Result<()> {
    let project = Project::new("one_error", "")?;
    let mistakes = [
        (
            "#[kernel] pub fn k(_: bool) {}",
            "src/lib.rs:2:23",
            "pass an integer",
        ),
        (
            "#[kernel] pub fn k(_: Out<bool>) {}",
            "src/lib.rs:2:23",
            "pass an integer",
        ),
        (
            "#[kernel] pub fn k(_: &[u32; 4]) {}",
            "src/lib.rs:2:23",
            "a safe kernel takes",
        ),
        (
            "pub fn host_only(_: Vec<u8>) {}",
            "src/lib.rs:2:21",
            "Mark what only the host needs",
        ),
    ];
    for (source, place, remedy) in mistakes {
        project.write("src/lib.rs", &format!("{PRELUDE}{source}"))?;
        let output = project.failure()?;
        assert_mentions(&output, &[place, remedy]);
        assert_eq!(output.matches("error[").count(), 1, "{output}");
    }
    Ok(())
}

#[test]
fn an_undefined_symbol_fails_the_build_by_name() -> Result<()> {
    let source = |usage| {
        format!(
            "{PRELUDE}unsafe extern \"C\" {{ pub safe fn nowhere(x: u32) -> u32; pub safe fn noop(); pub safe static ABSENT: [u32; 2]; }}
             #[kernel] pub fn innocent(x: InOut<u32>) {{ x.update(|x| x + 1) }}
             #[kernel] pub fn k(x: InOut<u32>) {{ x.update(|x| {usage}) }}"
        )
    };
    let project = Project::new("undefined", "")?;
    for (usage, symbol) in [
        ("nowhere(x)", "nowhere"),
        ("{ noop(); x }", "noop"),
        ("x + ABSENT[1]", "ABSENT"),
    ] {
        project.write("src/lib.rs", &source(usage))?;
        assert_mentions(
            project.failure()?,
            &[&format!(
                "kernel `k` uses `{symbol}`, which nothing defines"
            )],
        );
    }
    project.write("src/lib.rs", &source("x + 2"))?;
    assert!(!project.ptx(&[])?.contains(".extern"));
    Ok(())
}

#[test]
fn what_no_gpu_could_run_fails_the_build_with_its_cause() -> Result<()> {
    let kernel = |params: &str, body: &str| {
        format!("#[kernel] pub fn k(x: InOut<u32>, {params}) {{ x.update(|x| {body}) }}")
    };
    let table = |len| {
        kernel(
            &format!("table: [u32; {len}]"),
            "table[x as usize % table.len()]",
        )
    };
    let local = |len| kernel("", &format!("core::hint::black_box(&mut [x; {len}])[1]"));
    let list = |next| {
        let statics = format!("struct Node(Option<&'static Node>); static A: Node = Node({next});");
        statics + &kernel("", "x + core::hint::black_box(&A).0.is_some() as u32")
    };
    let project = Project::new("refused", "")?;
    for (good, bad, cause) in [
        (
            table(512),
            table(1024),
            ["`k` has", "bytes of parameters, and the most is 4096"],
        ),
        (
            local(100_000),
            local(140_000),
            ["`k` has", "bytes of local variables"],
        ),
        (
            list("None"),
            list("Some(&A)"),
            ["cycle involving `A`", "not supported for target"],
        ),
        (
            kernel("", "x"),
            kernel("", "x").replace("fn k", "fn A7"),
            ["called `A7`", "PTX"],
        ),
    ] {
        project.write("src/lib.rs", &format!("{PRELUDE}{bad}"))?;
        assert_mentions(project.failure()?, &cause);
        project.write("src/lib.rs", &format!("{PRELUDE}{good}"))?;
        project.ptx(&[])?;
    }
    Ok(())
}

#[test]
fn unstable_floats_that_llvm_would_get_wrong_are_refused() -> Result<()> {
    let project = Project::new("unstable_floats", "")?;
    for (value, cause) in [
        ("(hide(x as f128) * 3.0) as u32", "`k` computes with `f128`"),
        (
            "(hide(f32x2::splat(1e10)) % f32x2::splat(x as f32))[0] as u32",
            "remainder of SIMD vectors",
        ),
    ] {
        let source = format!(
            "#![cfg_attr(target_os = \"cuda\", feature(f128, portable_simd))] {PRELUDE}
             #[cfg(target_os = \"cuda\")] use core::{{hint::black_box as hide, simd::f32x2}};
             #[kernel] pub fn k(x: InOut<u32>) {{
                 x.update(|x| cfg_select! {{ target_os = \"cuda\" => {value}, _ => x }})
             }}"
        );
        project.write("src/lib.rs", &source)?;
        assert_mentions(project.failure()?, &[cause]);
    }
    Ok(())
}

#[test]
fn a_closure_cannot_cross_to_the_device() -> Result<()> {
    let source = |param, argument| {
        format!(
            "{PRELUDE}#[kernel] pub fn k(_: {param}) {{}}
             #[cfg(not(target_os = \"cuda\"))] pub fn call(scale: f32) {{ _ = k({argument}) }}"
        )
    };
    let project = Project::new("closure", "")?;
    let closure = "move |x: f32| x * scale";
    for (param, error) in [
        ("f32", "found closure"),
        ("fn(f32) -> f32", "cannot be a parameter of this kernel"),
        (
            "&dyn Fn(f32) -> f32",
            "cannot be a parameter of this kernel",
        ),
    ] {
        project.write("src/lib.rs", &source(param, closure))?;
        assert_mentions(project.failure()?, &[error]);
    }
    project.write("src/lib.rs", &source("f32", "scale"))?;
    project.ptx(&[]).map(drop)
}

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
fn names_do_not_clash_with_a_dependencys_kernels_or_with_the_macros_own() -> Result<()> {
    let source = "#[allow(non_upper_case_globals)] pub mod names { pub const share: u8 = 0; pub const launch: u8 = 0; }
        pub use names::*;
        pub use warpsmith_kernels::vector_add;
        #[kernel] pub fn increment(x: InOut<u8>) { x.update(|x| x + share + launch) }
        #[kernel] pub fn k(_: u32) {}";
    let project = Project::new("names", source)?;
    let manifest = fs::read_to_string(project.0.path().join("Cargo.toml"))?;
    let stock = Path::new(env!("CARGO_MANIFEST_DIR")).join("../gpu/kernels");
    project.write(
        "Cargo.toml",
        &format!("dependencies.warpsmith-kernels.path = {stock:?}\n{manifest}"),
    )?;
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
fn a_type_with_two_layouts_is_refused() -> Result<()> {
    let source = |device| {
        format!(
            "#[cfg(target_os = \"cuda\")] type T = {device};
             #[cfg(not(target_os = \"cuda\"))] type T = u32;
             #[kernel] pub fn k(x: InOut<T>) {{ x.update(|x| x + 1) }}"
        )
    };
    assert_mentions(
        Project::new("two_layouts", &source("u64"))?.failure()?,
        &["kernel `k` have one layout on the host and another"],
    );
    Project::new("one_layout", &source("u32"))?
        .ptx(&[])
        .map(drop)
}

#[test]
fn a_kernel_that_the_gpu_build_cannot_see_is_refused() -> Result<()> {
    let kernel = "#[kernel] pub fn k(x: InOut<u8>) { x.update(|x| x) }";
    let unseen =
        format!("#[cfg(not(target_os = \"cuda\"))] pub mod unseen {{ use super::*; {kernel} }}");
    // In the second, a namesake's PTX is there to be taken by mistake.
    for (name, source) in [
        ("unseen", unseen.clone()),
        ("namesake", format!("{kernel}\n{unseen}")),
    ] {
        assert_mentions(
            Project::new(name, &source)?.failure()?,
            &["this kernel was not compiled for the GPU"],
        );
    }
    Ok(())
}

#[test]
fn a_kernel_that_no_launch_could_run_is_refused_by_name() -> Result<()> {
    let project = Project::new("unlaunchable", "")?;
    let refusals: [(&str, &[&str]); 4] = [
        (
            "#[kernel] pub fn k(x: Global<u8>) { x.store(0, shared![u8; 49_000].load(0) + shared![u8; 200].load(0)); }",
            &[
                "kernel `k` has 49216 bytes of static shared memory",
                "`Shared<T>`",
            ],
        ),
        (
            "#[kernel] pub fn k(_a: In<u8>, _b: OutRows<u8>) {}",
            &["elements, rows or tiles"],
        ),
        (
            "#[kernel(block = (64, 32))] pub fn k() {}",
            &["from 1 to 1,024 threads"],
        ),
        (
            "#[kernel(block = 48)] pub fn k(_out: Scan<u8>) {}",
            &["whole warps"],
        ),
    ];
    for (source, parts) in refusals {
        project.write("src/lib.rs", &format!("{PRELUDE}{source}"))?;
        assert_mentions(project.failure()?, parts);
    }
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
    // Each kernel has a module for each of two architectures.
    assert_eq!((builds[1].len(), kept.count()), (2 * 3, 2 * 2));
    Ok(())
}

#[test]
fn overflow_checks_reach_the_users_arithmetic_and_not_the_librarys() -> Result<()> {
    let project = Project::new("checked", "")?;
    let manifest = fs::read_to_string(project.0.path().join("Cargo.toml"))?;
    project.write(
        "Cargo.toml",
        &format!("profile.release.overflow-checks = true\n{manifest}"),
    )?;
    for (step, can_panic) in [("x + 200", true), ("x ^ 200", false)] {
        let source =
            format!("{PRELUDE}#[kernel] pub fn k(x: InOut<u8>) {{ x.update(|x| {step}); }}");
        project.write("src/lib.rs", &source)?;
        assert_eq!(project.ptx(&[])?.contains("trap"), can_panic, "{step}");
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
