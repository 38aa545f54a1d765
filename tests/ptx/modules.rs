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
    assert_eq!(
        entries(kernels::increment(empty!(), 0.0).kernel())?,
        ["increment", "increment$bulk", "increment$flat"]
    );
    // SAFETY: the call is never launched.
    let raw = unsafe { raw::raw_places(LaunchConfig::new(1, 1), empty!()).kernel() };
    assert_eq!(entries(raw)?, ["raw_places"]);
    assert_eq!(
        entries(owned::read_total(empty!()).kernel())?,
        [
            "add_to_total",
            "add_to_total$bulk",
            "add_to_total$flat",
            "read_total",
            "read_total$bulk",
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
