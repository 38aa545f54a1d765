//! How a crate in rust-cuda's dialect is compiled, and what its attributes and functions become.

use std::fs;

use anyhow::Result;
use warpsmith_tests::assert_mentions;

use crate::{Project, builder, library, run};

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
    project.lock()?;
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
fn a_symbol_may_have_a_name_that_llvm_uses_inside_functions() -> Result<()> {
    let function = |name| {
        format!("#[no_mangle] #[inline(never)] pub fn {name}(x: u32) -> u32 {{ x * x + 1 }}")
    };
    let functions = ["param0", "retval0", "func_retval0"].map(function).concat();
    let source = format!(
        "{functions} #[no_mangle] pub static mut k_param_0: u32 = 1000;
        #[kernel] pub unsafe fn k(x: *mut u32) {{
            *x = param0(retval0(func_retval0(*x))) + (&raw const k_param_0).read_volatile();
        }}"
    );
    assert_eq!(
        run(&Project::new("hidden", &source)?.ptx(|b| b)?, &[1_u32])?,
        [1026]
    );
    Ok(())
}

#[test]
fn a_dependency_on_rust_cudas_own_library_is_told_with_a_remedy_that_works() -> Result<()> {
    let project = Project::with(
        "mixed",
        &format!("{}\nmixed_common.path = '../common'", library()),
        "#[cuda_std::kernel] pub unsafe fn k(x: *mut u32) { *x = mixed_common::threads() }",
    )?;
    let package =
        |name| format!("package = {{ name = '{name}', version = '0.2.2', edition = '2021' }}");
    project.write(
        "common/Cargo.toml",
        &(package("mixed_common") + "\ndependencies.cuda_std = '0.2'"),
    )?;
    project.write(
        "common/src/lib.rs",
        "pub fn threads() -> u32 { cuda_std::thread::block_dim_x() }",
    )?;
    project.write(
        "Cargo.toml",
        "workspace = { members = ['kernels'], resolver = '2' }\npatch.crates-io.cuda_std.path = 'cuda_std'",
    )?;
    // It stands for rust-cuda's, whose attributes only that compiler knows.
    project.write("cuda_std/Cargo.toml", &package("cuda_std"))?;
    project.write(
        "cuda_std/src/lib.rs",
        "#[nvvm_internal::used] pub fn kept() {}",
    )?;
    let remedy = "pub use warpsmith_std::*;";
    assert_mentions(
        project.ptx(|b| b).unwrap_err(),
        &["nvvm_internal", "[patch]", remedy],
    );

    let path = crate::root().join("gpu/std");
    let manifest = format!(
        "{}\ndependencies.warpsmith-std.path = {path:?}",
        package("cuda_std")
    );
    project.write("cuda_std/Cargo.toml", &manifest)?;
    project.write("cuda_std/src/lib.rs", remedy)?;
    assert_eq!(run(&project.ptx(|b| b)?, &[0_u32])?, [1]);
    Ok(())
}
