//! The benchmarks, each beside its peer in the same run. Arguments choose cases by parts of their names,
//! or by their group: `drafts`.

mod cases;
mod data;
mod expected;
mod load;
mod peers;
mod race;
mod report;
mod rig;
mod rounds;

use std::env;
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, anyhow, ensure};
use warpsmith::Device;

use crate::data::Stock;
use crate::peers::Peers;
use crate::report::Report;
use crate::rig::Rig;

fn main() -> Result<()> {
    if let Some(result) = cases::checks::child().or_else(cases::frames::child) {
        return result;
    }
    // Cargo passes `--bench`.
    let names: Vec<_> = env::args().skip(1).filter(|arg| arg != "--bench").collect();
    let device = Device::auto()?;
    println!("Device: {device}");
    let mut cases = cases::all();
    if !device.is_gpu() {
        println!("There is no GPU, so the cases are only checked, at a small size.");
        cases.push(cases::checks::case());
        cases.extend(cases::emulator::cases());
    }
    cases.retain(|case| names.is_empty() || names.iter().any(|name| case.answers_to(name)));
    ensure!(!cases.is_empty(), "no case's name has any of {names:?}");
    // The peers get ready in the background. PyTorch takes longest, and the host's clock needs a quiet host.
    cases.sort_by_key(|case| (case.needs_quiet_host, case.peer.is_torch()));

    let stream = device.stream()?;
    let mut peers = Peers::start(&device, &cases)?;
    let stock = Stock::new(&stream);
    let mut report = Report::new(&device);
    for case in &cases {
        if case.needs_quiet_host {
            peers.settle();
        }
        let rig = Rig::new(case, &stream, &stock, &peers);
        let outcome = catch_unwind(AssertUnwindSafe(|| (case.run)(&rig)));
        report.add(
            case,
            outcome.unwrap_or_else(|_| Err(anyhow!("it panicked"))),
        )?;
        peers.dismiss(case);
    }
    report.finish()
}
