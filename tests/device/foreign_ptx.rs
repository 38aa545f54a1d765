//! PTX from another compiler.

use anyhow::Result;
use warpsmith::{Arg, Device, Error, LaunchConfig};
use warpsmith_tests::assert_mentions;

use crate::support::{SCALE, scaling};
use crate::{Needs, cases};

cases! {
    it_runs_after_its_module_is_dropped,
    it_may_be_saved_as_on_windows,
    it_may_have_over_48_kib_of_shared_memory,
    a_kernel_may_take_no_parameters,
    an_unknown_kernel_lists_the_known_ones,
    wrong_arguments_are_refused,
    a_bad_instruction_is_an_error_with_its_line: Needs::Isolation,
    text_that_is_not_ptx_is_an_error: Needs::Isolation,
}

fn scale(device: &Device, ptx: &str, shared_bytes: u32) -> Result<()> {
    let stream = device.stream()?;
    let (input, mut out) = (
        stream.upload(&[1.0_f32, 2.0, 3.0])?,
        stream.zeros::<f32>(3)?,
    );
    let function = device.load(ptx)?.function("scale")?;
    let args = scaling(2.5, &input, &mut out);
    // SAFETY: both buffers have three elements, and there is shared memory for them.
    unsafe {
        stream.launch_raw(
            &function,
            LaunchConfig::new(1, 32).shared_bytes(shared_bytes),
            &args,
        )?
    };
    drop((function, input));
    assert_eq!(stream.download(&out)?, [2.5, 5.0, 7.5]);
    Ok(device.synchronize()?)
}

fn it_runs_after_its_module_is_dropped(device: &Device) -> Result<()> {
    scale(device, SCALE, 128)
}

fn it_may_be_saved_as_on_windows(device: &Device) -> Result<()> {
    scale(
        device,
        &format!("\u{feff}{}", SCALE.replace('\n', "\r\n")),
        128,
    )
}

fn it_may_have_over_48_kib_of_shared_memory(device: &Device) -> Result<()> {
    scale(device, SCALE, 60 << 10)?;
    assert_mentions(
        scale(device, SCALE, 1 << 20).unwrap_err(),
        &["`scale`", "shared memory is 1048576"],
    );
    Ok(())
}

fn a_kernel_may_take_no_parameters(device: &Device) -> Result<()> {
    let (stream, function) = (device.stream()?, device.load(SCALE)?.function("nothing")?);
    // SAFETY: the kernel does nothing.
    let launch = |args| unsafe { stream.launch_raw(&function, LaunchConfig::new(1, 1), args) };
    launch(&[])?;
    let one = [Arg::value(1_u8)];
    assert!(matches!(
        launch(&one),
        Err(Error::ArgumentCount {
            expected: 0,
            given: 1,
            ..
        })
    ));
    Ok(stream.synchronize()?)
}

fn an_unknown_kernel_lists_the_known_ones(device: &Device) -> Result<()> {
    let module = device.load(SCALE)?;
    assert_eq!(module.kernels().collect::<Vec<_>>(), ["scale", "nothing"]);
    assert_mentions(
        module.function("sale").unwrap_err(),
        &["`sale`", "scale, nothing"],
    );
    Ok(())
}

fn wrong_arguments_are_refused(device: &Device) -> Result<()> {
    let (stream, function) = (device.stream()?, device.load(SCALE)?.function("scale")?);
    let data = stream.zeros::<f32>(1)?;
    let pointer = || Arg::pointer(&data);
    let refused = [
        (
            vec![Arg::value(1.0_f32), pointer(), Arg::value(0_u32)],
            "takes 4 PTX parameters, but the arguments make 3",
        ),
        (
            vec![Arg::value(1.0), pointer(), Arg::value(0_u32), pointer()],
            "parameter 0 is a float of 4 bytes, but was given f64 of 8 bytes",
        ),
        (
            vec![Arg::value(1_u32), pointer(), Arg::value(0_u32), pointer()],
            "parameter 0 is a float of 4 bytes, but was given u32",
        ),
        (
            vec![
                Arg::value(1.0_f32),
                Arg::value(1.0),
                Arg::value(0_u32),
                pointer(),
            ],
            "parameter 1 is an integer of 8 bytes, but was given f64",
        ),
        (
            vec![Arg::value(1.0_f32), Arg::slice(&data), pointer()],
            "parameter 2 is an integer of 4 bytes, but was given a length of 8 bytes",
        ),
    ];
    for (args, message) in refused {
        // SAFETY: the launch is refused.
        let error =
            unsafe { stream.launch_raw(&function, LaunchConfig::new(1, 1), &args) }.unwrap_err();
        assert_mentions(error, &["kernel `scale`", message]);
    }
    Ok(())
}

fn a_bad_instruction_is_an_error_with_its_line(device: &Device) -> Result<()> {
    let line = 1 + SCALE
        .lines()
        .position(|line| line.contains("mul.rn"))
        .unwrap();
    let error = device
        .load(&SCALE.replace("mul.rn", "frobnicate"))
        .unwrap_err();
    assert!(matches!(error, Error::InvalidPtx { .. }), "{error}");
    assert_mentions(error, &[&format!("line {line}"), "frobnicate"]);
    scale(device, SCALE, 128)
}

fn text_that_is_not_ptx_is_an_error(device: &Device) -> Result<()> {
    for text in [
        "",
        "hello",
        "\x7fELF\x02\x01\x01",
        &SCALE[..SCALE.len() / 2],
        &SCALE.replace("ret", "\0"),
    ] {
        assert!(
            matches!(device.load(text), Err(Error::InvalidPtx { .. })),
            "{text:?}"
        );
    }
    scale(device, SCALE, 128)
}
