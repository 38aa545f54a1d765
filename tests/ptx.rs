//! Properties of the PTX that kernel crates embed.

#![allow(unsafe_code)]

use anyhow::Result;
use warpsmith::{Device, Kernel, LaunchConfig, emulator};
use warpsmith_fixtures::{barriers, lower, owned, raw, target};
use warpsmith_fixtures_cooperative::{collectives, fusion, generics, memory};
use warpsmith_fixtures_panics::{panics, recursion};
use warpsmith_kernels as kernels;
use warpsmith_tests::assert_mentions;

/// An empty buffer of whatever type a call needs.
macro_rules! empty {
    () => {
        &mut Device::emulator()?.stream()?.zeros(0)?
    };
}

/// An empty matrix of whatever type a call needs.
macro_rules! matrix {
    () => {
        empty!().matrix(0, 0)?
    };
    (mut) => {
        empty!().matrix_mut(0, 0)?
    };
}

/// A kernel's module for each architecture.
fn modules(kernel: &Kernel) -> [&'static str; 2] {
    [75, 90].map(|architecture| kernel.ptx_for(architecture).unwrap())
}

/// The body of one entry point, for each architecture.
fn bodies(kernel: &Kernel, name: &str) -> [&'static str; 2] {
    modules(kernel).map(|ptx| body(ptx, name))
}

fn has_local_memory(kernel: &Kernel) -> bool {
    modules(kernel).iter().any(|ptx| ptx.contains(".local"))
}

fn body<'a>(ptx: &'a str, name: &str) -> &'a str {
    let (_, rest) = ptx
        .split_once(&format!(".entry {name}("))
        .unwrap_or_else(|| panic!("no `{name}` in:\n{ptx}"));
    rest.split_once("\n}").unwrap().0
}

fn opcodes(ptx: &str) -> impl Iterator<Item = &str> {
    ptx.lines().filter_map(|line| {
        line.split([' ', '\t', ';'])
            .find(|word| !word.is_empty() && !word.starts_with('@'))
    })
}

fn count(ptx: &str, prefixes: &[&str]) -> usize {
    opcodes(ptx)
        .filter(|opcode| prefixes.iter().any(|prefix| opcode.starts_with(prefix)))
        .count()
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
    for name in [kernel.name().to_owned(), format!("{}$flat", kernel.name())] {
        for body in bodies(kernel, &name) {
            assert_eq!(
                (wide(body, "ld"), wide(body, "st")),
                (loads, stores),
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
    // The 16-byte loads and stores of one thread's turn.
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
            let body = body(ptx, &format!("{name}$flat"));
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

    for scan in bodies(kernels::scan(empty!(), empty!()).kernel(), "scan$flat") {
        assert_eq!((wide(scan, "ld"), wide(scan, "st")), (8, 8));
        assert!(!scan.contains(".local"), "{scan}");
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
            assert_eq!(count(ptx, &["bar"]), 2, "{}", kernel.name());
            assert!(!ptx.contains(".local"), "{}", kernel.name());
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
fn launch_bounds_reach_the_ptx() -> Result<()> {
    for body in bodies(generics::reverse_48(empty!()).kernel(), "reverse_48") {
        assert_mentions(body, &[".reqntid 48, 1, 1"]);
    }
    for body in bodies(generics::places(empty!()).kernel(), "places") {
        assert_mentions(body, &[".maxntid 64", ".minnctapersm 2"]);
    }
    Ok(())
}

#[test]
fn atomics_carry_their_ordering_and_scope() -> Result<()> {
    let instructions = [
        "atom.relaxed.cta.shared.add.u32",
        "atom.release.gpu.global.add.u32",
        "atom.acquire.gpu.global.min.s32",
        "atom.acq_rel.sys.global.max.s32",
        "fence.sc.gpu",
        "ld.acquire.cta.shared.b32",
    ];
    for ptx in modules(memory::atomics_i32(empty!(), empty!(), empty!()).kernel()) {
        assert_mentions(ptx, &instructions);
    }
    for ptx in modules(memory::last_block_sums(empty!(), empty!(), empty!(), 0, 0).kernel()) {
        assert_mentions(
            ptx,
            &["atom.acq_rel.gpu.global.add.u32", "fence.acq_rel.gpu"],
        );
    }
    Ok(())
}

#[test]
fn votes_stay_ahead_of_the_branch_that_uses_them() -> Result<()> {
    for body in bodies(collectives::votes(empty!(), empty!()).kernel(), "votes") {
        let last = ["vote.sync", "match.any", "barrier.red", "ballot_in_a_call"]
            .map(|word| body.rfind(word).unwrap());
        let (first, last) = (
            body.find("vote.sync").unwrap(),
            last.into_iter().max().unwrap(),
        );
        assert_eq!(count(&body[first..last], &["bra"]), 0, "{body}");
        assert!(body[last..].contains("bra"), "{body}");
    }
    Ok(())
}

#[test]
fn a_range_test_on_both_sides_of_a_barrier_does_not_copy_it() -> Result<()> {
    for body in bodies(
        memory::rotate_in_range(empty!(), empty!()).kernel(),
        "rotate_in_range",
    ) {
        assert_eq!(body.matches("barrier.").count(), 1, "{body}");
    }
    Ok(())
}

#[test]
fn a_plain_loop_prefetches_and_coalesces() -> Result<()> {
    let kernel = owned::add_in_a_loop(empty!(), empty!(), empty!()).kernel();
    for body in bodies(kernel, "add_in_a_loop$flat") {
        assert_eq!(count(body, &["prefetch"]), 2, "{body}");
        // The elements of one thread lie a warp apart.
        assert!(body.contains(", 128;") || body.contains("+128]"), "{body}");
    }
    assert!(!has_local_memory(kernel));
    Ok(())
}

#[test]
fn a_multiply_and_an_add_are_not_contracted() -> Result<()> {
    for body in bodies(owned::saxpy(0.0, empty!(), empty!()).kernel(), "saxpy") {
        // Without `.rn`, ptxas could still fuse the two.
        assert!(
            count(body, &["mul.rn.f32"]) > 0 && count(body, &["add.rn.f32"]) > 0,
            "{body}"
        );
        assert_eq!(count(body, &["fma", "mul.f32", "add.f32"]), 0, "{body}");
    }
    Ok(())
}

#[test]
fn barriers_are_never_copied() -> Result<()> {
    let config = LaunchConfig::new(1, 1);
    // SAFETY: the calls are never launched.
    let kernels = unsafe {
        [
            (
                barriers::barrier_as_intrinsic(config, 0, empty!(), empty!()).kernel(),
                1,
            ),
            (
                barriers::barrier_as_assembly(config, 0, empty!(), empty!()).kernel(),
                1,
            ),
            (
                barriers::barrier_in_a_call(config, 0, empty!(), empty!()).kernel(),
                1,
            ),
            (
                barriers::barrier_behind_a_pointer(config, 0, empty!(), empty!()).kernel(),
                1,
            ),
            (
                barriers::two_leader_sections(config, empty!(), empty!()).kernel(),
                2,
            ),
        ]
    };
    let found = kernels.map(|(kernel, _)| {
        (
            kernel.name(),
            bodies(kernel, kernel.name()).map(|body| count(body, &["bar", "call"])),
        )
    });
    assert_eq!(
        found,
        kernels.map(|(kernel, in_source)| (kernel.name(), [in_source; 2]))
    );
    Ok(())
}

#[test]
fn a_module_holds_one_kernel_unless_they_share_a_static() -> Result<()> {
    let entries = |kernel: &Kernel| -> Result<Vec<String>> {
        let mut names: Vec<_> = Device::emulator()?
            .load(kernel.ptx().unwrap())?
            .kernels()
            .map(str::to_owned)
            .collect();
        names.sort();
        Ok(names)
    };
    assert_eq!(
        entries(kernels::increment(empty!(), 0.0).kernel())?,
        ["increment", "increment$flat"]
    );
    // SAFETY: the call is never launched.
    let raw = unsafe { raw::raw_places(LaunchConfig::new(1, 1), empty!()).kernel() };
    assert_eq!(entries(raw)?, ["raw_places"]);
    assert_eq!(
        entries(owned::read_total(empty!()).kernel())?,
        [
            "add_to_total",
            "add_to_total$flat",
            "read_total",
            "read_total$flat"
        ]
    );
    Ok(())
}

#[test]
fn a_gpu_gets_the_newest_module_that_it_can_run() -> Result<()> {
    let kernel = target::architecture(empty!()).kernel();
    assert_eq!(kernel.ptx(), kernel.ptx_for(75));
    for (architecture, best) in [(75, 75), (80, 75), (89, 75), (90, 90), (120, 90)] {
        let ptx = kernel.ptx_for(architecture).unwrap();
        assert_mentions(ptx, &[&format!("\n.target sm_{best}\n")]);

        let stream = Device::emulator_with(emulator::Config {
            architecture,
            ..Default::default()
        })?
        .stream()?;
        let mut told = stream.zeros(1)?;
        stream.launch(target::architecture(&mut told))?;
        assert_eq!(stream.download(&told)?, [best]);
    }
    assert_eq!(emulator::Config::default().architecture, 90);
    Ok(())
}

#[test]
fn on_sm_90_every_entry_point_waits_before_all_else() -> Result<()> {
    let kernels = [
        kernels::vector_add(empty!(), empty!(), empty!()).kernel(),
        // It prefetches.
        owned::add_in_a_loop(empty!(), empty!(), empty!()).kernel(),
        // It has static shared memory, and its flat entry point is empty.
        kernels::transpose(matrix!(), matrix!(mut)).kernel(),
        // Its module has two kernels.
        owned::read_total(empty!()).kernel(),
        panics::flip(empty!(), empty!()).kernel(),
        recursion::small_frames(empty!()).kernel(),
        // SAFETY: the call is never launched.
        unsafe { raw::raw_places(LaunchConfig::new(1, 1), empty!()).kernel() },
    ];
    for kernel in kernels {
        let [portable, ptx] = modules(kernel);
        assert!(!portable.contains("griddepcontrol"), "{portable}");
        let entries: Vec<_> = ptx.split(".entry ").skip(1).collect();
        assert_eq!(
            ptx.matches("griddepcontrol").count(),
            2 * entries.len(),
            "{ptx}"
        );
        for entry in entries {
            let code = entry.split_once("\n{\n").unwrap().1;
            let lines = code.lines().map(str::trim);
            let mut lines = lines.filter(|line| !(line.is_empty() || line.starts_with(['.', '/'])));
            assert_eq!(lines.next(), Some("griddepcontrol.wait;"), "{entry}");
            // In a large grid it would slow the start of blocks.
            let allowing = lines.next().unwrap_or_default();
            assert_mentions(
                allowing,
                &["%nctaid.x", "@%small griddepcontrol.launch_dependents;"],
            );
        }
    }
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
fn a_warps_reduction_is_one_instruction_where_there_is_one() -> Result<()> {
    // SAFETY: the call is never launched.
    let kernel =
        unsafe { lower::reduce_lanes(LaunchConfig::new(1, 32), &*empty!(), 0, empty!()).kernel() };
    let [old, new] = bodies(kernel, "reduce_lanes");
    assert_eq!([old, new].map(|body| count(body, &["redux"])), [0, 8]);
    assert_eq!(count(new, &["shfl", "call"]), 0, "{new}");
    Ok(())
}

#[test]
fn only_a_kernel_that_allocates_has_the_heap() -> Result<()> {
    let has_heap = |kernel| modules(kernel).map(|ptx| ptx.contains("alloc"));
    assert_eq!(
        has_heap(lower::median_of_digits(empty!(), 0).kernel()),
        [true; 2]
    );
    // It is of the same crate.
    assert_eq!(
        has_heap(owned::slow_copy(0, empty!(), empty!()).kernel()),
        [false; 2]
    );
    Ok(())
}
