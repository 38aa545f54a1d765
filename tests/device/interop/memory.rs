//! Adopted memory, and what a panic does to memory that is lent.

use std::sync::mpsc::{self, Receiver, Sender};

use anyhow::Result;
use warpsmith::{Arg, Buffer, Device, Error, Stream};
use warpsmith_fixtures::mixing::risk;
use warpsmith_tests::assert_mentions;

use crate::support::{LEN, PATIENCE, fails, holding, on_each_schedule, slow_copy, value_of};
use crate::{Needs, cases};

cases! {
    it_is_adopted_and_handed_back_in_order,
    its_owner_outlasts_its_last_use_and_any_graph,
    a_refused_hand_back_loses_nothing,
    a_misaligned_or_null_address_is_refused_and_an_empty_one_is_not,
    the_driver_knows_what_is_not_device_memory: Needs::Gpu(0),
    what_a_panic_spoiled_is_not_handed_over,
    what_a_panic_spoiled_is_not_lent_silently: Needs::Gpu(0),
    the_emulator_shares_no_streams: Needs::Emulator,
}

fn adopt(stream: &Stream, theirs: Buffer<u32>) -> Result<Buffer<u32>> {
    // SAFETY: each caller's work on it is in this stream, and the owner has the only other handle.
    Ok(unsafe { stream.adopt(theirs.address(), theirs.len(), theirs) }?)
}

fn hand_back(stream: &Stream, buffer: &mut Buffer<u32>) -> warpsmith::Result<Buffer<u32>> {
    // SAFETY: each caller reads it in this stream, which waits, before dropping it.
    unsafe { stream.hand_back(buffer) }
}

fn it_is_adopted_and_handed_back_in_order(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [a, b, c]| {
        let (seven, nine, mut theirs) = (holding(&a, 7)?, holding(&a, 9)?, holding(&a, 0)?);
        a.launch(slow_copy(device, &seven, &mut theirs))?;
        let address = theirs.address();
        let mut ours = adopt(&a, theirs)?;
        assert_eq!((ours.address(), value_of(&b, &ours)?), (address, 7));

        b.launch(slow_copy(device, &nine, &mut ours))?;
        let theirs = hand_back(&c, &mut ours)?;
        assert_eq!((ours.len(), value_of(&c, &theirs)?), (0, 9));
        Ok(())
    })
}

/// As it goes, it overwrites the memory, and says whether it could.
struct Scribbler(Buffer<u32>, Sender<bool>);

impl Drop for Scribbler {
    fn drop(&mut self) {
        let stream = self.0.device().stream();
        let outcome = stream.and_then(|stream| stream.write(&mut self.0, &[0; LEN]));
        _ = self.1.send(outcome.is_ok());
    }
}

fn scribbled(stream: &Stream) -> Result<(Buffer<u32>, Receiver<bool>)> {
    let (theirs, (sender, receiver)) = (holding(stream, 7)?, mpsc::channel());
    // SAFETY: the upload has finished, and the owner has the only other handle.
    let ours = unsafe { stream.adopt(theirs.address(), LEN, Scribbler(theirs, sender)) }?;
    Ok((ours, receiver))
}

fn its_owner_outlasts_its_last_use_and_any_graph(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [a, b, c]| {
        let (mut x, mut y) = (holding(&a, 0)?, holding(&a, 0)?);
        let (ours, dropped) = scribbled(&a)?;
        let (mut graph, _) = device.record(|g| g.launch(slow_copy(device, &ours, &mut x)))?;
        b.launch(slow_copy(device, &ours, &mut y))?;
        drop(ours);
        c.replay(&mut graph)?;
        assert!(dropped.try_recv().is_err());
        drop(graph);
        assert!(dropped.recv_timeout(PATIENCE)?);
        assert_eq!([value_of(&a, &x)?, value_of(&a, &y)?], [7, 7]);
        Ok(())
    })
}

fn a_refused_hand_back_loses_nothing(device: &Device) -> Result<()> {
    let (stream, elsewhere) = (device.stream()?, Device::emulator()?.stream()?);
    let (mut ours, mut own) = (adopt(&stream, holding(&stream, 7)?)?, holding(&stream, 1)?);
    assert_mentions(hand_back(&stream, &mut own).unwrap_err(), &["not adopted"]);
    fails!(hand_back(&elsewhere, &mut ours), Error::WrongDevice { .. });
    // SAFETY: it fails.
    let mistyped = unsafe { stream.hand_back::<u8>(&mut ours) };
    assert_mentions(mistyped.unwrap_err(), &["its owner is not a `u8`"]);
    let graph = device.record(|g| g.copy(&mut own, &ours))?;
    assert_mentions(hand_back(&stream, &mut ours).unwrap_err(), &["a graph"]);
    drop(graph);
    assert_eq!(value_of(&stream, &hand_back(&stream, &mut ours)?)?, 7);
    Ok(())
}

fn a_misaligned_or_null_address_is_refused_and_an_empty_one_is_not(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let theirs = stream.upload(&[1_u32, 2, 3])?;
    // SAFETY: it is only read, and each read waits.
    let at = |address, len| unsafe { stream.adopt::<u32>(address, len, ()) };
    assert_eq!(stream.download(&at(theirs.address() + 4, 2)?)?, [2, 3]);
    assert_eq!(stream.download(&at(0, 0)?)?, []);
    assert_mentions(at(theirs.address() + 1, 1).unwrap_err(), &["aligned to 4"]);
    assert_mentions(at(0, 1).unwrap_err(), &["not device memory"]);
    fails!(at(theirs.address(), usize::MAX), Error::Interop(_));
    Ok(())
}

fn the_driver_knows_what_is_not_device_memory(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (theirs, pinned, heap) = (
        holding(&stream, 0)?,
        device.pinned::<u32>(1)?,
        Box::new(0_u32),
    );
    // SAFETY: each fails.
    let at = |address, len| unsafe { stream.adopt::<u32>(address, len, ()) }.unwrap_err();
    assert_mentions(at(pinned.address(), 1), &["not device memory"]);
    assert_mentions(at(&raw const *heap as u64, 1), &["not device memory"]);
    assert_mentions(at(theirs.address(), 1 << 44), &["its allocation ends"]);
    Ok(())
}

/// It panics late, so on a GPU the host does not yet know.
fn spoil(stream: &Stream, memory: &mut Buffer<u32>) -> Result<()> {
    let rounds = if stream.device().is_gpu() {
        200_000
    } else {
        20
    };
    Ok(stream.launch(risk(memory, &stream.zeros(1)?, 0, rounds, 0))?)
}

fn what_a_panic_spoiled_is_not_handed_over(device: &Device) -> Result<()> {
    let (a, b) = (device.stream()?, device.stream()?);
    let mut ours = adopt(&a, holding(&a, 7)?)?;
    spoil(&a, &mut ours)?;
    fails!(b.export(&ours, &[LEN]), Error::Panic(_));
    fails!(b.export_mut(&mut ours, &[LEN]), Error::Panic(_));
    fails!(hand_back(&b, &mut ours), Error::Panic(_));
    a.fill(&mut ours, 3)?;
    b.export(&ours, &[LEN])?;
    assert_eq!(value_of(&b, &hand_back(&b, &mut ours)?)?, 3);
    Ok(())
}

fn what_a_panic_spoiled_is_not_lent_silently(device: &Device) -> Result<()> {
    let (a, b) = (device.stream()?, device.stream()?);
    let (mut input, mut output) = (holding(&a, 7)?, holding(&a, 0)?);
    let lend = |input: &Buffer<u32>, output: &mut Buffer<u32>| {
        let memory = [Arg::pointer(input), Arg::pointer_mut(output)];
        // SAFETY: there is no work.
        unsafe { b.lend(&memory, |_| Ok::<_, Error>(())) }
    };
    spoil(&a, &mut input)?;
    // Another test's wait may have shown the panic already.
    let outcome = lend(&input, &mut output).and_then(|()| b.download(&output));
    fails!(outcome, Error::Panic(_));

    _ = a.synchronize();
    b.write(&mut output, &[0; LEN])?;
    fails!(lend(&input, &mut output), Error::Panic(_));
    a.fill(&mut input, 1)?;
    lend(&input, &mut output)?;
    assert_eq!(value_of(&b, &output)?, 0);
    Ok(())
}

fn the_emulator_shares_no_streams(device: &Device) -> Result<()> {
    // SAFETY: both fail.
    unsafe {
        fails!(device.adopt_stream(1 as _, ()), Error::Unsupported { .. });
        fails!(
            device.stream()?.lend(&[], |_| Ok(())),
            Error::Unsupported { .. }
        );
    }
    Ok(())
}
