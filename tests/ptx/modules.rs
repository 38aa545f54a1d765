//! What a module holds, and how its entry points begin.

use anyhow::Result;
use warpsmith::{Device, Kernel, LaunchConfig, emulator};
use warpsmith_fixtures::{lower, owned, raw, target};
use warpsmith_fixtures_cooperative::generics;
use warpsmith_fixtures_panics::{panics, recursion};
use warpsmith_kernels as kernels;
use warpsmith_tests::assert_mentions;

use crate::{bodies, modules};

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
    let forms = |name| {
        [
            "",
            "$aligned",
            "$aligned_strided",
            "$fitted",
            "$streaming",
            "$strided",
        ]
        .map(|suffix| format!("{name}{suffix}"))
    };
    assert_eq!(
        entries(kernels::increment(empty!(), 0.0).kernel())?,
        forms("increment")
    );
    // SAFETY: the call is never launched.
    let raw = unsafe { raw::raw_places(LaunchConfig::new(1, 1), empty!()).kernel() };
    assert_eq!(entries(raw)?, ["raw_places"]);
    assert_eq!(
        entries(owned::read_total(empty!()).kernel())?,
        ["add_to_total", "read_total"].map(forms).concat()
    );
    Ok(())
}

#[test]
fn a_gpu_gets_the_newest_module_that_it_can_run() -> Result<()> {
    let kernel = target::architecture(empty!()).kernel();
    assert_eq!(kernel.ptx(), kernel.ptx_for(75));
    for (architecture, best) in [(75, 75), (80, 80), (89, 80), (90, 90), (120, 90)] {
        let ptx = kernel.ptx_for(architecture).unwrap();
        assert_mentions(ptx, &[&format!("\n.target sm_{best}\n")]);

        let stream = Device::emulator_with(emulator::Config::default().architecture(architecture))?
            .stream()?;
        let mut told = stream.zeros(1)?;
        stream.launch(target::architecture(&mut told))?;
        assert_eq!(stream.download(&told)?, [best]);
    }
    assert_eq!(emulator::Config::default().architecture, 90);
    Ok(())
}

#[test]
fn a_kernel_has_ptx_only_for_the_targets_that_it_needs_or_can_tell_apart() -> Result<()> {
    let targets = |kernel: &Kernel| {
        let names = kernel.compiled().images.iter().map(|image| {
            assert_mentions(image.ptx, &[&format!("\n.target {}\n", image.target)]);
            image.target.to_string()
        });
        Vec::from_iter(names).join(" ")
    };
    let config = LaunchConfig::new(1, 32);
    for (kernel, expected) in [
        // It asks nothing, so the second has only the wait for a dependent launch more.
        (target::multiprocessor(empty!()).kernel(), "sm_75 sm_90"),
        // It asks only whether it is on Hopper, for its cache hints.
        (
            kernels::vector_add(empty!(), empty!(), empty!()).kernel(),
            "sm_75 sm_90",
        ),
        (target::architecture(empty!()).kernel(), "sm_75 sm_80 sm_90"),
        (target::is_specific(empty!()).kernel(), "sm_75 sm_90 sm_90a"),
        (target::hopper_alone(empty!()).kernel(), "sm_90a"),
        (
            // SAFETY: the call is never launched.
            unsafe { target::sum_of_lanes(config, empty!()).kernel() },
            "sm_80 sm_90",
        ),
    ] {
        assert_eq!(targets(kernel), expected, "{}", kernel.name());
    }
    Ok(())
}

#[test]
fn on_sm_90_every_entry_point_waits_before_all_else() -> Result<()> {
    let kernels = [
        kernels::vector_add(empty!(), empty!(), empty!()).kernel(),
        // It prefetches.
        owned::add_in_a_loop(empty!(), empty!(), empty!()).kernel(),
        // It has static shared memory, and its aligned entry point is empty.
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
