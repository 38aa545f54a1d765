//! `CudaBuilder` as a rust-cuda project meets it: each option, and a build script outside this workspace.

#![allow(unsafe_code)]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;
use warpsmith::{Arg, Device, LaunchConfig};
use warpsmith_builder::{Arch, CudaBuilder, NvvmArch};
use warpsmith_tests::assert_mentions;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A workspace with a kernel crate in `kernels`.
struct Project(TempDir);

impl Project {
    /// Tests share a target folder, so each gives its crate a name of its own.
    fn with(name: &str, dependencies: &str, source: &str) -> Result<Self> {
        let project = Self(TempDir::with_prefix("rust-cuda project ")?);
        // This workspace's target folder already has the dependencies.
        let target_dir = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
        let manifest = format!(
            r#"
            package = {{ name = "{name}", edition = "2021" }}
            lib.crate-type = ["cdylib", "rlib"]
            features.double = []
            [dependencies]
            {dependencies}
            "#
        );
        project.write(
            ".cargo/config.toml",
            &format!("build.target-dir = {target_dir:?}"),
        )?;
        project.write(
            "Cargo.toml",
            r#"workspace = { members = ["kernels"], resolver = "2" }"#,
        )?;
        project.write(
            "Cargo.lock",
            &fs::read_to_string(root().join("Cargo.lock"))?,
        )?;
        project.write("kernels/Cargo.toml", &manifest)?;
        project.write("kernels/src/lib.rs", source)?;
        Ok(project)
    }

    fn new(name: &str, source: &str) -> Result<Self> {
        Self::with(name, &library(), &format!("use cuda_std::*;\n{source}"))
    }

    fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    fn write(&self, file: &str, text: &str) -> Result<()> {
        fs::create_dir_all(self.path(file).parent().unwrap())?;
        Ok(fs::write(self.path(file), text)?)
    }

    fn builder(&self) -> CudaBuilder {
        CudaBuilder::new(self.path("kernels"))
    }

    fn ptx(&self, options: impl FnOnce(CudaBuilder) -> CudaBuilder) -> Result<String> {
        Ok(fs::read_to_string(options(self.builder()).build()?)?)
    }
}

fn library() -> String {
    let path = root().join("gpu/std");
    format!(r#"cuda_std = {{ package = "warpsmith-std", path = {path:?} }}"#)
}

fn builder() -> String {
    let path = root().join("host/builder");
    format!(r#"cuda_builder = {{ package = "warpsmith-builder", path = {path:?} }}"#)
}

/// What one thread of the kernel `k` makes of the data.
fn run<T: bytemuck::Pod>(ptx: &str, data: &[T]) -> Result<Vec<T>> {
    let device = Device::emulator()?;
    let (stream, function) = (device.stream()?, device.load(ptx)?.function("k")?);
    let mut data = stream.upload(data)?;
    // SAFETY: the emulator checks each access.
    unsafe {
        stream.launch_raw(
            &function,
            LaunchConfig::new(1, 1),
            &[Arg::pointer_mut(&mut data)],
        )?
    };
    Ok(stream.download(&data)?)
}

fn body<'a>(ptx: &'a str, name: &str) -> &'a str {
    let (_, rest) = ptx.split_once(&format!(".entry {name}(")).unwrap();
    rest.split_once("\n}").unwrap().0
}

#[test]
fn each_option_for_floats_changes_its_own_instructions() -> Result<()> {
    let project = Project::new(
        "floats",
        "#[kernel] pub unsafe fn k(x: *mut [f32; 8]) {
            let [a, b, c, tiny, d, e, f, g] = *x;
            *x = [a * b + c, tiny * 0.5, d / e, GpuFloat::sqrt(f), glam::vec2(g, g).length(), 0.0, 0.0, 0.0];
        }
        #[kernel] pub unsafe fn methods(x: *mut [f32; 3]) {
            let [a, b, c] = *x;
            *x = [GpuFloat::tan(a), GpuFloat::tanh(b), GpuFloat::log10(c)];
        }",
    )?;
    let (near_one, tiny) = (1.0 + f32::EPSILON, f32::MIN_POSITIVE);
    let input = [
        near_one,
        near_one,
        -1.0 - 2.0 * f32::EPSILON,
        tiny,
        3e38,
        1.5e38,
        4.0,
        0.0,
    ];
    let fused = f32::EPSILON * f32::EPSILON;

    // An option, what the PTX then has and lacks, and the sum and the product that come of it.
    type Case<'a> = (
        fn(CudaBuilder) -> CudaBuilder,
        &'a [&'a str],
        &'a [&'a str],
        [f32; 2],
    );
    let plain = ["add.rn.f32", "mul.rn.f32", "div.rn.f32", "sqrt.rn.f32"];
    let all = [
        "fma.rn.ftz.f32",
        "mul.ftz.f32",
        "div.full.ftz.f32",
        "sqrt.approx.ftz.f32",
    ];
    let cases: [Case<'_>; 6] = [
        (
            |b| b,
            &plain,
            &["fma", "ftz", "full", "approx"],
            [0.0, tiny / 2.0],
        ),
        (
            |b| b.fma_contraction(true),
            &["fma.rn.f32"],
            &["add.rn.f32", "ftz", "full", "approx"],
            [fused, tiny / 2.0],
        ),
        (
            |b| b.ftz(true),
            &["add.rn.ftz.f32", "div.rn.ftz.f32"],
            &["rn.f32", "fma", "full", "approx"],
            [0.0; 2],
        ),
        (
            |b| b.fast_div(true),
            &["div.full.f32"],
            &["div.rn", "fma", "ftz", "approx"],
            [0.0, tiny / 2.0],
        ),
        (
            |b| b.fast_sqrt(true),
            &["sqrt.approx.f32"],
            &["sqrt.rn", "fma", "ftz", "full"],
            [0.0, tiny / 2.0],
        ),
        (|b| b.fast_math(), &all, &["rn.f32"], [fused, 0.0]),
    ];
    let mut methods = Vec::new();
    for (option, present, absent, [sum, product]) in cases {
        let ptx = project.ptx(option)?;
        let k = body(&ptx, "k");
        assert_mentions(k, present);
        assert!(
            !absent.iter().any(|word| k.contains(word)),
            "{absent:?} in {k}"
        );
        assert_eq!(
            k.matches("\tsqrt.").count(),
            2,
            "glam's root is not one instruction: {k}"
        );
        assert_eq!(run(&ptx, &input)?[..4], [sum, product, 2.0, 2.0]);
        methods.push(body(&ptx, "methods").to_owned());
    }
    assert_mentions(&methods[0], &["mul.rn.f32", "add.rn.f32", "div.rn.f32"]);
    assert_eq!([&methods[1], &methods[3]], [&methods[0]; 2]);
    Ok(())
}

#[test]
fn checks_features_lines_and_files_follow_their_options() -> Result<()> {
    let project = Project::new(
        "options",
        r#"#[kernel] pub unsafe fn k(x: *mut u8) {
            debug_assert!(*x != 0);
            *x += if cfg!(feature = "double") { *x } else { 1 };
        }"#,
    )?;
    let own = project.builder().build()?;
    let plain = fs::read_to_string(&own)?;
    assert_eq!([run(&plain, &[255_u8])?, run(&plain, &[0])?], [[0], [1]]);

    let checked = project.ptx(|b| b.release(false))?;
    assert_eq!(fs::read_to_string(&own)?, plain, "other options wrote here");
    assert_eq!(run(&checked, &[7_u8])?, [8]);
    for wrong in [255_u8, 0] {
        assert_mentions(run(&checked, &[wrong]).unwrap_err(), &["trapped"]);
    }

    let args = ["--features", "double", "--release"];
    assert_eq!(run(&project.ptx(|b| b.build_args(&args))?, &[7_u8])?, [14]);

    assert_mentions(&plain, &["kernels/src/lib.rs\"", "\t.loc 1 4 "]);
    let is_place = |line: &&str| {
        [".loc ", ".file ", ".section "]
            .iter()
            .any(|start| line.trim().starts_with(start))
    };
    let code = |ptx: &str| {
        Vec::from_iter(
            ptx.lines()
                .filter(|line| !line.trim().is_empty())
                .map(str::to_owned),
        )
    };
    let mut expected = code(&plain);
    expected.retain(|line| !is_place(&line.as_str()));
    assert_eq!(
        code(&project.ptx(|b| b.generate_line_info(false))?),
        expected
    );

    let [text, bitcode] = ["ll", "bc"].map(|extension| own.with_extension(extension));
    _ = [&text, &bitcode].map(fs::remove_file);
    let (copy, last) = (project.path("new folder/k.ptx"), project.path("last.ll"));
    let builder = project.builder().copy_to(&copy).final_module_path(&last);
    assert_eq!(builder.emit_llvm_ir(true).build()?, copy);
    assert_eq!(fs::read_to_string(&copy)?, plain);
    let [before, after] = [&text, &last].map(|path| fs::read_to_string(path).unwrap());
    assert_mentions(
        &before,
        &["define ptx_kernel void @k(", "@__warpsmith_bounds"],
    );
    assert!(after.contains("ptx_kernel void @k(") && !after.contains("@__warpsmith_bounds"));
    assert!(!bitcode.exists());
    project.builder().emit_llvm_bitcode(true).build()?;
    assert!(fs::read(&bitcode)?.starts_with(b"BC\xc0\xde"));

    for file in [&copy, &text, &bitcode] {
        fs::remove_file(file)?;
    }
    let builder = project.builder().copy_to(&copy).emit_llvm_ir(true);
    assert_eq!(builder.emit_llvm_bitcode(true).compile()?, plain);
    assert_eq!(fs::read_to_string(&copy)?, plain);
    assert_eq!(fs::read_to_string(&text)?, before);
    assert!(bitcode.exists());
    Ok(())
}

#[test]
fn an_architecture_sets_the_target_and_the_features() -> Result<()> {
    // With no dependency, so that each architecture compiles only this.
    let project = Project::with(
        "architectures",
        "",
        r#"#![feature(abi_ptx)]
        #[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }
        macro_rules! has { ($($name:literal)*) => { [$(cfg!(target_feature = $name) as u8),*] } }
        #[no_mangle] pub unsafe extern "ptx-kernel" fn k(x: *mut [u8; 6]) {
            *x = has!("compute_70" "compute_80" "compute_90a" "compute_100" "compute_100f" "compute_103a");
        }"#,
    )?;
    for (arch, target, features) in [
        (NvvmArch::Compute61, "sm_75", [1, 0, 0, 0, 0, 0]),
        (NvvmArch::Compute88, "sm_88", [1, 1, 0, 0, 0, 0]),
        (NvvmArch::Compute90a, "sm_90a", [1, 1, 1, 0, 0, 0]),
        (NvvmArch::Compute101, "sm_101", [1, 1, 0, 1, 0, 0]),
        (NvvmArch::Compute103a, "sm_103a", [1, 1, 0, 1, 1, 1]),
        (NvvmArch::Compute120f, "sm_120f", [1, 1, 0, 1, 0, 0]),
    ] {
        let ptx = project.ptx(|b| b.arch(arch))?;
        assert_mentions(&ptx, &[&format!("\n.target {target}\n")]);
        assert_eq!(run(&ptx, &[9_u8; 6])?, features, "{arch:?}");
    }
    assert_eq!("sm_90a".parse::<Arch>()?, NvvmArch::Compute90a.into());
    Ok(())
}

#[test]
fn compile_and_clippy_see_the_dialect_unless_the_crate_embeds() -> Result<()> {
    // Neither crate says `no_std`.
    let dependencies = format!("{}\nagreed_common.path = '../common'", library());
    let source = r#"#![allow(unexpected_cfgs, clippy::missing_safety_doc)]
        #[cuda_std::kernel] pub unsafe fn k(x: *mut u8) {
            *x = agreed_common::TEN + cfg!(target_feature = "compute_75") as u8
        }"#;
    let project = Project::with("agreed", &dependencies, source)?;
    let manifest = r#"package = { name = "agreed_common", edition = "2021" }"#;
    project.write("common/Cargo.toml", manifest)?;
    project.write("common/src/lib.rs", "pub const TEN: u8 = 10;")?;
    let ptx = project.builder().compile()?;
    assert_eq!(run(&ptx, &[0_u8])?, [11]);
    assert_eq!(project.ptx(|b| b)?, ptx);
    let clippy = project.builder().clippy()?.arg("--offline").output()?;
    assert!(
        clippy.status.success(),
        "{}",
        String::from_utf8(clippy.stderr)?
    );

    let manifest = fs::read_to_string(project.path("kernels/Cargo.toml"))?;
    let manifest = format!("build-dependencies.{}\n{manifest}", builder());
    project.write("kernels/Cargo.toml", &manifest)?;
    project.write("kernels/build.rs", "fn main() { cuda_builder::embed() }")?;
    project.write("common/src/lib.rs", "#![no_std] pub const TEN: u8 = 10;")?;
    assert_eq!(run(&project.builder().compile()?, &[0_u8])?, [10]);
    Ok(())
}

#[test]
fn a_static_that_does_not_suit_its_space_fails_the_build_by_name() -> Result<()> {
    let project = Project::new("spaces", "")?;
    let build = |statics: &str| {
        let kernel = "#[kernel] pub unsafe fn k(x: *mut usize) { *x = &raw const A as usize + &raw const B as usize }";
        project.write(
            "kernels/src/lib.rs",
            &format!("use cuda_std::*; {statics} {kernel}"),
        )?;
        project.ptx(|b| b)
    };
    let two = |space: &str, bytes: usize| {
        let one = |name, bytes| {
            format!("#[address_space({space})] static mut {name}: [u8; {bytes}] = [1; {bytes}];")
        };
        one("A", 1 << 15) + &one("B", bytes)
    };
    for (space, fits, message) in [
        (
            "shared",
            1 << 14,
            "kernel `k` has 49168 bytes of static shared memory",
        ),
        (
            "constant",
            1 << 15,
            "`B` brings constant memory to 65537 bytes",
        ),
    ] {
        build(&two(space, fits))?;
        assert_mentions(build(&two(space, fits + 1)).unwrap_err(), &[message]);
    }
    let cell = "use core::sync::atomic::AtomicU8; static B: u8 = 0;
        #[address_space(constant)] static A: AtomicU8 = AtomicU8::new(0);";
    assert_mentions(build(cell).unwrap_err(), &["`A` has interior mutability"]);
    Ok(())
}

#[test]
fn the_rarer_functions_are_their_instructions() -> Result<()> {
    let project = Project::new(
        "rarities",
        "use core::sync::atomic::Ordering::*;
        #[kernel] pub unsafe fn k(x: *mut u32) {
            shared_array![u32; 64].write_volatile(0);
            atomic::mid::block_thread_fence(Acquire);
            atomic::mid::device_thread_fence(Release);
            atomic::mid::system_thread_fence(SeqCst);
            if *x == 1 { misc::breakpoint() }
            *x = mem::total_smem_size();
        }",
    )?;
    let ptx = project.ptx(|b| b)?;
    assert_mentions(
        &ptx,
        &["fence.acq_rel.cta", "fence.acq_rel.gpu", "fence.sc.sys"],
    );
    assert_eq!(run(&ptx, &[0_u32])?, [256]);
    assert_mentions(run(&ptx, &[1_u32]).unwrap_err(), &["trapped"]);
    Ok(())
}

#[test]
#[should_panic = "`sleep` runs only on the GPU"]
fn a_function_for_the_gpu_alone_panics_on_the_host() {
    #[warpsmith_std::gpu_only]
    fn sleep(nanos: u32) {
        unsafe { core::arch::asm!("nanosleep.u32 {};", in(reg32) nanos) }
    }
    sleep(1);
}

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
fn other_ptx_can_call_a_visible_function_that_may_panic() -> Result<()> {
    let project = Project::new(
        "visible",
        r#"#[externally_visible] #[no_mangle] pub extern "C" fn share(n: u32) -> u32 { 840 / n }"#,
    )?;
    let caller =
        ".entry k(.param .u64 data) { .reg .b64 %at; .reg .b32 %n; .param .b32 a; .param .b32 r;
        ld.param.u64 %at, [data]; ld.u32 %n, [%at]; st.param.b32 [a], %n;
        call.uni (r), share, (a); ld.param.b32 %n, [r]; st.u32 [%at], %n; }";
    let linked = project.ptx(|b| b)? + caller;
    assert_eq!(run(&linked, &[8_u32])?, [105]);
    assert_mentions(run(&linked, &[0_u32]).unwrap_err(), &["trapped"]);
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
