//! A strided output spoils its own elements and makes them sound, and leaves its gaps as they were.

use std::collections::BTreeSet;

use anyhow::Result;
use fastrand::Rng;
use warpsmith::{Buffer, Device, Error, Stream};
use warpsmith_fixtures::mixing;
use warpsmith_tests::assert_mentions;

use super::ordering::{AREA, Block};
use crate::support::fails;
use crate::{Needs, cases};

cases! {
    random_blocks_are_spoiled_and_made_sound_element_by_element: Needs::Quiet,
    the_error_names_the_block_and_not_its_gaps: Needs::Quiet,
}

/// One element, which a panic has spoiled.
fn spoiled(stream: &Stream) -> Result<Buffer<u32>> {
    let (mut bad, none) = (stream.zeros(1)?, stream.zeros(0)?);
    stream.launch(mixing::risk(&mut bad, &none, 0, 0, 0))?;
    fails!(stream.synchronize(), Error::Panic(_));
    Ok(bad)
}

fn random_blocks_are_spoiled_and_made_sound_element_by_element(device: &Device) -> Result<()> {
    let (stream, rng) = (
        device.stream()?,
        &mut Rng::with_seed(warpsmith_testing::seed()?),
    );
    let bad = spoiled(&stream)?;
    let bad = bad.tensor([1])?.broadcast();
    let (mut x, mut expected) = (stream.zeros(AREA)?, BTreeSet::new());
    let mut outcomes = [0; 2];
    for _ in 0..300 {
        let (block, way) = (Block::random(rng), rng.u32(..7));
        let to = &mut block.of(&mut x)?;
        match way {
            0 => stream.copy(to, &bad)?,
            1 => stream.replay(&mut device.record(|g| g.copy(to, &bad))?.0)?,
            2 | 3 => stream.fill(to, 1)?,
            4 => stream.replay(&mut device.record(|g| g.fill(to, 1))?.0)?,
            5 => stream.accept_spoiled(to)?,
            _ => stream.write(to, &vec![1; block.places().len()])?,
        }
        expected = match way {
            0 | 1 => &expected | &block.places(),
            _ => &expected - &block.places(),
        };
        for probe in [(); 3].map(|()| Block::random(rng)) {
            let outcome = stream.download(&probe.of(&mut x)?);
            let is_sound = expected.is_disjoint(&probe.places());
            assert_eq!(
                outcome.is_ok(),
                is_sound,
                "{probe:?} among {expected:?}: {outcome:?}"
            );
            outcomes[usize::from(is_sound)] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > 100), "{outcomes:?}");
    Ok(())
}

fn the_error_names_the_block_and_not_its_gaps(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (bad, mut x) = (spoiled(&stream)?, stream.zeros(AREA)?);
    let [block, beside] = [Block::columns(2, 5), Block::columns(5, 12)];
    stream.copy(&mut block.of(&mut x)?, &bad.tensor([1])?.broadcast())?;
    let Err(Error::Panic(panic)) = stream.download(&x) else {
        panic!("spoiled memory was read");
    };
    let named = panic.spoiled.last().unwrap();
    assert!(named.overlaps(&block.of(&mut x)?) && !named.overlaps(&beside.of(&mut x)?));
    assert_mentions(panic, &["[12, 3] with strides [12, 1]"]);
    Ok(())
}
