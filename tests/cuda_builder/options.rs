//! Each option of `CudaBuilder`.

use std::fs;

use anyhow::Result;
use warpsmith_builder::{Arch, CudaBuilder, NvvmArch};
use warpsmith_tests::{assert_mentions, body};

use crate::{Project, run};

#[test]
fn each_option_for_floats_changes_its_own_instructions() -> Result<()> {
    let project = Project::new(
        "floats",
        "#[kernel] pub unsafe fn k(x: *mut [f32; 8]) {
            let [a, b, c, tiny, d, e, f, g] = *x;
            *x = [a * b + c, tiny * 0.5, d / e, GpuFloat::sqrt(f), glam::vec2(f, g).length(), 0.0, 0.0, 0.0];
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
        "mul.rn.ftz.f32",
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
    assert!(methods.iter().all(|each| *each == methods[0]));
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
fn a_kernel_that_names_a_newer_target_needs_that_architecture() -> Result<()> {
    let source = r#"#[kernel(target = "sm_80")] pub unsafe fn k(x: *mut u32) { *x = 1 }"#;
    let project = Project::new("newer", source)?;
    assert_mentions(
        project.ptx(|b| b).unwrap_err(),
        &["`k` needs sm_80, and the PTX is for sm_75"],
    );
    let ptx = project.ptx(|b| b.arch(NvvmArch::Compute86))?;
    assert_eq!(run(&ptx, &[0_u32])?, [1]);
    Ok(())
}

#[test]
fn an_offline_build_that_lacks_a_crate_says_how_to_fetch_it() -> Result<()> {
    let missing = format!("{}\nwarpsmith-no-such-crate = \"1\"", crate::library());
    let project = Project::with("unfetched", &missing, "")?;
    assert_mentions(
        project.ptx(|b| b.build_args(&["--offline"])).unwrap_err(),
        &["warpsmith-no-such-crate", "run `cargo fetch`"],
    );
    Ok(())
}
