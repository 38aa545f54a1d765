//! Runs the kernel on a GPU, or on the emulator if there is none.

use std::process::ExitCode;

use warpsmith::{Device, Result};

use project::activate;

fn run() -> Result<()> {
    let device = Device::auto()?;
    println!("Device: {device}");
    let stream = device.stream()?;

    let x = stream.upload(&[-4.5, -0.5, 1.0, 2.5])?;
    let bias = stream.upload(&[1.0; 4])?;
    let mut out = stream.zeros(x.len())?;
    stream.launch(activate(2.0, &x, &bias, &mut out))?;
    println!("{:?}", stream.download(&out)?);
    Ok(())
}

fn main() -> ExitCode {
    if let Err(error) = run() {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
