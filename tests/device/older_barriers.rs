//! Barriers in the PTX for the GPUs before Hopper, which never counts with a hardware barrier.

use anyhow::Result;
use warpsmith::{Device, emulator};
use warpsmith_fixtures_cooperative::collectives;
use warpsmith_fixtures_panics::panics;

use crate::panics::panic_of;
use crate::{Needs, cases};

cases! {
    counts_in_a_row_are_right: Needs::Emulator,
    a_panic_ends_its_block_and_spares_the_next_launch: Needs::Emulator,
}

/// Each seed orders the threads in another way.
fn devices() -> impl Iterator<Item = warpsmith::Result<Device>> {
    let config = |seed| emulator::Config::default().architecture(86).seed(seed);
    (0..8).map(move |seed| Device::emulator_with(config(seed)))
}

fn counts_in_a_row_are_right(_: &Device) -> Result<()> {
    for (device, threads) in devices().zip([2, 5, 32, 33, 64, 100, 256, 1024]) {
        let stream = device?.stream()?;
        for large in [0, threads / 3, threads] {
            let values = Vec::from_iter((0..threads).map(|rank| 3 * u64::from(rank < large)));
            let (values, mut out) = (stream.upload(&values)?, stream.zeros(values.len())?);
            let call = collectives::votes(&values, &mut out);
            assert!(!call.kernel().ptx_for(86).unwrap().contains("barrier.red"));
            stream.launch(call.grid(1).block(threads))?;
            let expected = [large, (large > 0).into(), (large == threads).into()];
            // Only the odd threads store their results.
            for found in stream.download(&out)?.iter().skip(1).step_by(2) {
                assert_eq!(found[5..], expected);
            }
        }
    }
    Ok(())
}

fn a_panic_ends_its_block_and_spares_the_next_launch(_: &Device) -> Result<()> {
    for device in devices() {
        let stream = device?.stream()?;
        let (table, mut out) = (stream.upload(&[1])?, stream.zeros(1)?);
        let (good, mut indices) = (stream.upload(&[0; 64])?, [0; 64]);
        indices[1] = 5;
        let bad = stream.upload(&indices)?;

        let call = panics::branch_on_a_sum(&table, &bad, &mut out);
        assert!(!call.kernel().ptx_for(86).unwrap().contains("barrier.red"));
        stream.launch(call.grid(5))?;
        assert_eq!(panic_of(stream.download(&out)).thread, [1, 0, 0]);
        stream.launch(panics::branch_on_a_sum(&table, &good, &mut out).grid(5))?;
        assert_eq!(stream.download(&out)?, [5 * 64]);

        // The other threads would follow a link that was never written, for ever.
        stream.launch(panics::follow(&stream.upload(&[0, 2, 9])?, 1, &mut out).grid(1))?;
        assert!(
            panic_of(stream.download(&out))
                .message
                .ends_with("index is 9")
        );
    }
    Ok(())
}
