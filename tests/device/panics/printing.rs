//! What kernels print. Each test reads the output of a child process.

use std::env;
use std::process::Command;

use anyhow::{Result, ensure};
use warpsmith::Device;
use warpsmith_fixtures_panics::printing;

use crate::{Needs, cases};

cases! {
    lines_are_whole_and_shown_when_a_wait_returns,
    text_is_printed_as_it_is,
    a_partition_prints_from_a_stream_and_a_graph,
    far_more_than_a_megabyte_is_kept_between_two_waits: Needs::Gpu(1),
}

const CHILD: &str = "WARPSMITH_TEST_PRINTS";

/// Runs `print` in a child, which runs the test called `name`, and has `check` judge its lines.
fn capture(
    device: &Device,
    name: &str,
    print: impl FnOnce() -> Result<()>,
    check: impl FnOnce(Vec<&str>),
) -> Result<()> {
    if env::var_os(CHILD).is_some() {
        println!("\nBEGIN");
        print()?;
        println!("END");
        return Ok(());
    }
    let kind = if device.is_gpu() { "gpu" } else { "emulator" };
    let output = Command::new(env::current_exe()?)
        .args([&format!("{kind}::panics::printing::{name}"), "--exact"])
        .env(CHILD, "1")
        .output()?;
    let text = String::from_utf8(output.stdout)?;
    ensure!(output.status.success(), "the child failed:\n{text}");
    let lines = text.lines().skip_while(|line| *line != "BEGIN").skip(1);
    check(lines.take_while(|line| *line != "END").collect());
    Ok(())
}

fn lines_are_whole_and_shown_when_a_wait_returns(device: &Device) -> Result<()> {
    const LINES: u32 = 150;
    let print = || {
        let stream = device.stream()?;
        let mut data = stream.upload(&Vec::from_iter(0..LINES))?;
        for wait in 0..4 {
            stream.launch(printing::trace(&mut data))?;
            match wait {
                0 => stream.synchronize()?,
                1 => device.synchronize()?,
                2 => drop(stream.download(&data)?),
                _ => {
                    let event = stream.record()?;
                    while !event.is_done()? {}
                }
            }
            println!("waited");
        }
        (0..LINES).for_each(|x| _ = printing::traced(x));
        Ok(())
    };
    capture(
        device,
        "lines_are_whole_and_shown_when_a_wait_returns",
        print,
        |mut lines| {
            let line = |x| format!("<{x:04} {:.2} Some(\"é\") 100%d %s%>", x as f32 / 8.0);
            let groups = Vec::from_iter(lines.split_mut(|line| *line == "waited"));
            assert_eq!(groups.len(), 5);
            for group in groups {
                group.sort_unstable();
                assert_eq!(group, Vec::from_iter((0..LINES).map(line)));
            }
        },
    )
}

fn text_is_printed_as_it_is(device: &Device) -> Result<()> {
    let print = || {
        let stream = device.stream()?;
        stream.launch(printing::pieces(2500).grid(1).block(1))?;
        Ok(stream.synchronize()?)
    };
    capture(device, "text_is_printed_as_it_is", print, |lines| {
        assert_eq!(
            lines,
            [r"<one 2\0 three>", "", &format!("<{}>", ".".repeat(2500))]
        );
    })
}

fn a_partition_prints_from_a_stream_and_a_graph(device: &Device) -> Result<()> {
    let print = || {
        let (reserved, _) = device.partition(8)?;
        let (stream, call) = (reserved.stream()?, |len| {
            printing::pieces(len).grid(1).block(1)
        });
        stream.launch(call(1))?;
        stream.replay(&mut reserved.record(|g| g.launch(call(2)))?.0)?;
        Ok(stream.synchronize()?)
    };
    let name = "a_partition_prints_from_a_stream_and_a_graph";
    capture(device, name, print, |mut lines| {
        lines.retain(|line| line.starts_with("<."));
        assert_eq!(lines, ["<.>", "<..>"]);
    })
}

fn far_more_than_a_megabyte_is_kept_between_two_waits(device: &Device) -> Result<()> {
    const LINES: u32 = 100_000;
    let print = || {
        let stream = device.stream()?;
        stream.launch(printing::trace(
            &mut stream.upload(&Vec::from_iter(0..LINES))?,
        ))?;
        Ok(stream.synchronize()?)
    };
    let name = "far_more_than_a_megabyte_is_kept_between_two_waits";
    capture(device, name, print, |lines| {
        assert_eq!(lines.len(), LINES as usize)
    })
}
