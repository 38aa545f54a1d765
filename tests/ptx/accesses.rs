//! How kernels reach memory: wide, in the right space, and with nothing on the stack.

use anyhow::Result;
use warpsmith::{Device, Kernel};
use warpsmith_abi::{Form, Work};
use warpsmith_fixtures::owned;
use warpsmith_fixtures_cooperative::{fusion, generics, strided};
use warpsmith_kernels as kernels;
use warpsmith_tests::{assert_mentions, body};

use crate::{bodies, count, modules, opcodes};

fn has_local_memory(kernel: &Kernel) -> bool {
    modules(kernel).iter().any(|ptx| ptx.contains(".local"))
}

/// Counts the global loads or stores that move 16 bytes.
fn wide(ptx: &str, access: &str) -> usize {
    let is_wide = |opcode: &&str| {
        [".v4.b32", ".v4.f32", ".v2.b64"]
            .iter()
            .any(|width| opcode.ends_with(width))
    };
    opcodes(ptx)
        .filter(|opcode| opcode.starts_with(&format!("{access}.global")))
        .filter(is_wide)
        .count()
}

fn assert_one_wide_pass(kernel: &Kernel, loads: usize, stores: usize) {
    for form in Form::ALL {
        let Some(plan) = form.plan(kernel.plan()) else {
            continue;
        };
        let (name, vectors) = (
            format!("{}{}", kernel.name(), form.suffix()),
            plan.items_per_thread / plan.vector_width,
        );
        // These move one element at a time.
        let vectors = if matches!(form, Form::Strided | Form::Fitted) {
            0
        } else {
            vectors
        };
        for body in bodies(kernel, &name) {
            assert_eq!(
                (wide(body, "ld"), wide(body, "st")),
                (loads * vectors, stores * vectors),
                "16-byte accesses of {name}:{body}"
            );
            assert_eq!(
                count(body, &["call", "trap"]),
                0,
                "calls and traps in {name}:{body}"
            );
        }
    }
    assert!(
        !has_local_memory(kernel),
        "{} uses local memory",
        kernel.name()
    );
}

#[test]
fn stock_kernels_have_wide_accesses_and_no_local_memory() -> Result<()> {
    assert_one_wide_pass(
        kernels::vector_add(empty!(), empty!(), empty!()).kernel(),
        2,
        1,
    );
    assert_one_wide_pass(kernels::increment(empty!(), 0.0).kernel(), 1, 1);
    assert_one_wide_pass(kernels::realtime_fused(empty!()).kernel(), 0, 1);
    Ok(())
}

#[test]
fn sixteen_elements_of_mixed_widths_move_in_wide_accesses() -> Result<()> {
    assert_one_wide_pass(
        owned::widen(empty!(), empty!(), empty!()).kernel(),
        1 + 2,
        8,
    );
    Ok(())
}

#[test]
fn a_long_chain_is_one_wide_pass() -> Result<()> {
    assert_one_wide_pass(
        kernels::fused_chain(empty!(), empty!(), empty!()).kernel(),
        2,
        1,
    );
    assert_one_wide_pass(fusion::borrowed_stage(empty!(), empty!()).kernel(), 1, 1);
    assert_one_wide_pass(
        generics::shift_points(empty!(), bytemuck::Zeroable::zeroed()).kernel(),
        1,
        1,
    );
    Ok(())
}

#[test]
fn reductions_and_rows_load_each_element_once_and_wide() -> Result<()> {
    // The 16-byte loads and stores of one thread's chunk.
    let expected = [
        (kernels::sum(empty!(), empty!()).kernel(), 4, 0),
        (
            fusion::momentum(empty!(), empty!(), empty!(), empty!()).kernel(),
            3 * 4,
            2 * 4,
        ),
        (kernels::dot(empty!(), empty!(), empty!()).kernel(), 8, 0),
        (kernels::histogram(empty!(), empty!()).kernel(), 4, 0),
        (kernels::softmax(matrix!(), matrix!(mut)).kernel(), 8, 8),
        (
            kernels::rms_norm(matrix!(), empty!(), 0.0, matrix!(mut)).kernel(),
            8 + 8,
            8,
        ),
        (
            kernels::rms_norm_bf16(matrix!(), empty!(), 0.0, matrix!(mut)).kernel(),
            4 + 4,
            4,
        ),
        (
            kernels::add_rms_norm(
                matrix!(),
                matrix!(),
                empty!(),
                0.0,
                matrix!(mut),
                matrix!(mut),
            )
            .kernel(),
            3 * 8,
            2 * 8,
        ),
        (
            kernels::matvec(matrix!(), empty!(), empty!()).kernel(),
            8 + 8,
            0,
        ),
        (
            fusion::mixed(
                empty!(),
                empty!(),
                empty!(),
                empty!(),
                empty!(),
                empty!(),
                empty!(),
            )
            .kernel(),
            4 * (1 + 2 + 4),
            4 * (4 + 4),
        ),
    ];
    for (kernel, loads, stores) in expected {
        let name = kernel.name();
        for ptx in modules(kernel) {
            if kernel.plan().work == Work::Rows {
                let body = body(ptx, &format!("{name}$aligned_strided"));
                assert_eq!(
                    (wide(body, "ld"), wide(body, "st")),
                    (loads, stores),
                    "{body}"
                );
            }
            let body = body(ptx, &format!("{name}$aligned"));
            assert_eq!(
                (wide(body, "ld"), wide(body, "st")),
                (loads, stores),
                "16-byte accesses of {name}"
            );
            assert!(
                count(ptx, &["call"]) == 0 && !ptx.contains(".local"),
                "{name} has calls or local memory"
            );
        }
    }

    for scan in bodies(kernels::scan(empty!(), empty!()).kernel(), "scan$aligned") {
        assert_eq!((wide(scan, "ld"), wide(scan, "st")), (8, 8));
        assert!(!scan.contains(".local"), "{scan}");
    }
    Ok(())
}

#[test]
fn only_long_launches_on_sm_90_pay_for_cache_hints() -> Result<()> {
    let hints = |kernel: &Kernel, form: Form| {
        bodies(kernel, &format!("{}{}", kernel.name(), form.suffix())).map(|body| {
            [
                "L2::cache_hint",
                "prefetch.global.L2::evict_last",
                "applypriority",
            ]
            .map(|hint| body.matches(hint).count())
        })
    };
    let add = kernels::vector_add(empty!(), empty!(), empty!()).kernel();
    assert_eq!(hints(add, Form::Aligned), [[0; 3]; 2]);
    assert_eq!(hints(add, Form::Streaming), [[0; 3], [2, 0, 2]]);
    let softmax = kernels::softmax(matrix!(), matrix!(mut)).kernel();
    assert_eq!(hints(softmax, Form::Streaming), [[0; 3], [0, 1, 1]]);
    // It mostly reads.
    let matvec = kernels::matvec(matrix!(), empty!(), empty!()).kernel();
    assert_eq!(hints(matvec, Form::Streaming), [[0; 3]; 2]);
    Ok(())
}

#[test]
fn a_resident_kernel_reads_its_frame_without_generic_addresses() -> Result<()> {
    let layout = warpsmith::realtime::Layout::new(4, 4);
    let mut kernel = None;
    warpsmith::realtime::FrameLoop::resident(Device::emulator()?.stream()?, layout, 1.0, |port| {
        let call = warpsmith_fixtures::frames::gain_frames(port);
        kernel = Some(call.kernel());
        call
    })?;
    for body in bodies(kernel.unwrap(), "gain_frames$aligned") {
        assert_eq!(count(body, &["ld.b", "ld.v", "st.b", "st.v"]), 0, "{body}");
    }
    Ok(())
}

#[test]
fn tiles_need_no_bounds_checks_and_no_local_memory() -> Result<()> {
    for kernel in [
        kernels::transpose(matrix!(), matrix!(mut)).kernel(),
        kernels::tiled_matmul(matrix!(), matrix!(), matrix!(mut)).kernel(),
    ] {
        for ptx in modules(kernel) {
            assert_eq!(count(ptx, &["call", "trap"]), 0, "{}", kernel.name());
            for suffix in ["", "$strided"] {
                let name = format!("{}{suffix}", kernel.name());
                assert_eq!(count(body(ptx, &name), &["bar"]), 2, "{name}");
            }
            assert!(!ptx.contains(".local"), "{}", kernel.name());
        }
    }
    Ok(())
}

#[test]
fn no_index_of_a_view_or_a_box_costs_a_division_or_local_memory() -> Result<()> {
    for kernel in [
        kernels::vector_add(empty!(), empty!(), empty!()).kernel(),
        kernels::softmax(matrix!(), matrix!(mut)).kernel(),
        strided::bump(empty!(), empty!(), empty!()).kernel(),
        strided::mark_box([0; 3], empty!()).kernel(),
        strided::reverse_axes(
            Device::emulator()?.stream()?.zeros(0)?.tensor([0; 3])?,
            empty!().tensor_mut([0; 3])?,
        )
        .kernel(),
    ] {
        for ptx in modules(kernel) {
            for suffix in ["", "$strided", "$aligned_strided"] {
                let body = body(ptx, &format!("{}{suffix}", kernel.name()));
                assert_eq!(
                    count(body, &["div.u64", "div.s64", "rem.u64", "rem.s64"]),
                    0,
                    "{body}"
                );
                assert!(!body.contains(".local"), "{body}");
            }
        }
    }
    Ok(())
}

#[test]
fn libm_keeps_nothing_in_local_memory_for_its_flags() -> Result<()> {
    assert!(!has_local_memory(fusion::through_libm(empty!()).kernel()));
    Ok(())
}

#[test]
fn a_for_loop_prefetches_and_coalesces() -> Result<()> {
    let kernel = owned::add_in_a_loop(empty!(), empty!(), empty!()).kernel();
    for body in bodies(kernel, "add_in_a_loop$aligned") {
        assert_eq!(count(body, &["prefetch"]), 2, "{body}");
        // The elements of one thread lie a warp apart.
        assert!(body.contains(", 128;") || body.contains("+128]"), "{body}");
    }
    assert!(!has_local_memory(kernel));
    Ok(())
}

#[test]
fn rust_cudas_dialect_reaches_each_space_directly() {
    let kernel = |name| body(warpsmith_fixtures_dialect::PTX, name);
    for name in ["multiply", "reverse"] {
        let generic = count(
            kernel(name),
            &["ld.b", "ld.v", "st.b", "st.v", "cvta.shared"],
        );
        assert_eq!(generic, 0, "{}", kernel(name));
        assert_mentions(kernel(name), &["ld.shared", "st.shared"]);
    }
    assert_mentions(kernel("reverse"), &["ld.const"]);
    let scopes = [
        "relaxed.cta.shared.add.f32",
        "relaxed.gpu.global.add.f32",
        "acq_rel.sys.global.add.f64",
    ];
    assert_mentions(kernel("sum"), &scopes);
    assert_eq!(count(kernel("sum"), &["isspacep"]), 0, "{}", kernel("sum"));
    assert_mentions(kernel("orbit"), &["sqrt.rn.f32"]);
}

#[test]
fn buffers_inside_structs_and_options_get_global_and_wide_accesses() -> Result<()> {
    use warpsmith_fixtures::parameters::{PairArgs, flip_pair};
    assert_one_wide_pass(flip_pair(PairArgs(empty!(), empty!())).kernel(), 1, 1);
    Ok(())
}
