//! Kernels that need, or ask about, more than the oldest GPU has.

use anyhow::Result;
use warpsmith::{Device, Error, LaunchConfig, emulator};
use warpsmith_fixtures::target;
use warpsmith_tests::assert_mentions;

use crate::{Needs, cases};

cases! {
    a_kernel_runs_only_where_its_target_does: Needs::Nothing,
    each_architecture_gets_what_it_can_run: Needs::Emulator,
}

fn a_kernel_runs_only_where_its_target_does(device: &Device) -> Result<()> {
    let (major, minor) = device.info().compute_capability.unwrap_or((9, 0));
    check(device, 10 * major + minor)
}

fn each_architecture_gets_what_it_can_run(_: &Device) -> Result<()> {
    [75, 80, 89, 90, 100, 120].into_iter().try_for_each(|sm| {
        let config = emulator::Config::default().architecture(sm);
        check(&Device::emulator_with(config)?, sm)
    })
}

fn check(device: &Device, sm: u32) -> Result<()> {
    let stream = device.stream()?;
    let mut out = stream.zeros::<u32>(1)?;
    let assert_refused = |result: warpsmith::Result<()>, kernel, target| {
        let error = result.unwrap_err();
        assert!(matches!(error, Error::UnsupportedTarget { .. }), "{error}");
        assert_mentions(error, &[kernel, target, &format!("the device is sm_{sm}")]);
    };

    // SAFETY: it is one warp, and `out` has an element.
    let summed = stream.launch(unsafe { target::sum_of_lanes(LaunchConfig::new(1, 32), &mut out) });
    match sm {
        ..80 => assert_refused(summed, "`sum_of_lanes`", "needs sm_80"),
        _ => assert_eq!(
            summed.and_then(|()| stream.download(&out))?,
            [(0..32).sum::<u32>()]
        ),
    }

    let filled = stream.launch(target::hopper_alone(&mut out));
    match sm {
        90 => assert_eq!(filled.and_then(|()| stream.download(&out))?, [7]),
        _ => assert_refused(filled, "`hopper_alone`", "needs sm_90a"),
    }

    stream.launch(target::is_specific(&mut out))?;
    assert_eq!(stream.download(&out)?, [u32::from(sm == 90)]);
    Ok(())
}
