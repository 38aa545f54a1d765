//! What tuning, and a launch with a choice, ask of the driver and of the allocator.

use anyhow::{Context, Result};
use warpsmith::tune::Options;
use warpsmith::{DeviceId, Foreign, Guest};
use warpsmith_fixtures_tuned::shift_f32;
use warpsmith_tests::{allocations, assert_mentions};

use crate::fake::{
    LAUNCH, calls, finish, keep_up, live_handles, logged, settled_handles, streams, swap_context,
    with_fake,
};
use crate::foreign::{Odd, Theirs};

const OTHER: &str = "block=64 items_per_thread=1";
/// The stand-in runs no work, and its copies to the host give nothing, so all results agree.
const LEN: usize = 4;

#[test]
fn a_launch_with_a_choice_is_one_call_and_allocates_nothing() -> Result<()> {
    with_fake(&[], || {
        keep_up();
        let [stream] = streams()?;
        let (mut tuned, mut untuned) = (stream.zeros(LEN)?, stream.zeros(LEN + 1)?);
        let (_, first) = logged(|| stream.launch(shift_f32(&mut tuned, 1.0)));
        assert_eq!(first.matches("cuLibraryLoadData").count(), 1, "{first}");
        assert_eq!(first.matches(LAUNCH).count(), 1, "{first}");

        // Every lap takes as long there, so the default stays.
        let report = stream.tune(shift_f32(&mut tuned, 1.0), Options::exact())?;
        assert_eq!(
            report.best().context("a GPU chooses")?.name,
            report.trials()[0].name
        );
        assert!(report.trials().iter().all(|trial| trial.time.is_some()));
        (stream.device()).use_choices(&report.choose(OTHER).context("it is accepted")?);
        assert_eq!(
            stream.choice(shift_f32(&mut tuned, 1.0))?.as_deref(),
            Some(OTHER)
        );

        let mut both = || {
            stream.launch(shift_f32(&mut tuned, 1.0))?;
            stream.launch(shift_f32(&mut untuned, 1.0))
        };
        both()?;
        assert_eq!(calls(&mut both), format!("{LAUNCH} {LAUNCH}"));
        let before = allocations::so_far();
        (0..100).try_for_each(|_| both())?;
        assert_eq!(allocations::so_far(), before);
        Ok(())
    })
}

#[test]
fn a_guest_does_not_tune_under_capture_and_leaves_nothing() -> Result<()> {
    with_fake(&[], || {
        keep_up();
        let guest = Guest::open(DeviceId::Gpu(0))?;
        let device = guest.device().clone();
        swap_context(device.raw().context("a GPU has one")? as usize);
        let (theirs, memory) = (
            [Odd::Capturing, Odd::Plain].map(Theirs::stream),
            Theirs::memory(Odd::Plain),
        );
        // SAFETY: it has four words, the streams outlast the guest, and the stand-in runs no work.
        let tune = |stream: &Theirs| unsafe {
            let mut data = Foreign::new(memory.0, LEN)?;
            (guest.stream(stream.raw())?).tune(shift_f32(&mut data, 1.0), Options::exact())
        };
        assert_mentions(tune(&theirs[0]).unwrap_err(), &["`shift_f32`", "captured"]);
        assert_eq!(tune(&theirs[1])?.trials().len(), 4);
        assert_eq!(device.choices().len(), 1);
        drop(guest);
        finish();
        drop((theirs, memory, device));
        assert_eq!((settled_handles(0), live_handles()), (0, 0));
        Ok(())
    })
}
