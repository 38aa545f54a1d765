//! The driver calls that work in streams makes.

use anyhow::Result;
use warpsmith::{Call, Device, Error};
use warpsmith_fixtures::mixing::{mix, stir};
use warpsmith_fixtures_panics::{panics, recursion};
use warpsmith_kernels as kernels;

use crate::fake::{CROSSING, LAUNCH, calls, fail_after, refused, streams, with_fake};

#[test]
fn only_a_real_crossing_adds_an_event() -> Result<()> {
    with_fake(&[], || {
        let [first, second] = streams()?;
        let (mut x, mut ours, mut theirs) = (first.zeros(4)?, first.zeros(4)?, second.zeros(4)?);
        let crossed = format!("{CROSSING} {LAUNCH}");

        assert_eq!(
            calls(|| first.launch(kernels::realtime_fused(&mut x))),
            LAUNCH,
            "one stream"
        );
        assert_eq!(
            calls(|| second.launch(kernels::vector_add(&x, &x, &mut theirs))),
            crossed,
            "a read after a write"
        );
        assert_eq!(
            calls(|| first.launch(kernels::vector_add(&x, &x, &mut ours))),
            LAUNCH,
            "a read beside a read"
        );
        assert_eq!(
            calls(|| second.launch(kernels::vector_add(&x, &x, &mut theirs))),
            LAUNCH,
            "the same write again"
        );
        assert_eq!(
            calls(|| first.launch(kernels::realtime_fused(&mut x))),
            crossed,
            "a write after a read"
        );
        assert_eq!(
            calls(|| first.launch(kernels::realtime_fused(&mut x))),
            LAUNCH,
            "the same read again"
        );
        Ok(())
    })
}

#[test]
fn many_reductions_share_one_zeroing_of_their_workspace() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let (x, mut total) = (stream.zeros(4)?, stream.zeros(1)?);
        let mut launch = || stream.launch(kernels::sum(&x, &mut total).grid(1024));
        launch()?;
        let log = calls(|| (0..100).try_for_each(|_| launch()));
        assert_eq!(
            (log.matches(LAUNCH).count(), log.matches("cuMemset").count()),
            (100, 1),
            "{log}"
        );
        Ok(())
    })
}

#[test]
fn a_launch_that_can_panic_is_one_call_and_a_rare_event() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let (x, mut out) = (stream.zeros(4)?, stream.zeros(4)?);
        stream.launch(panics::flip(&x, &mut out))?;
        let mut launch = || stream.launch(panics::look_up(&x, &x, &mut out));
        launch()?;
        assert_eq!(calls(&mut launch), LAUNCH);
        let many = calls(|| (0..256).try_for_each(|_| launch()));
        let others = Vec::from_iter(many.split(' ').filter(|call| *call != LAUNCH));
        assert_eq!(others, ["cuEventCreate", "cuEventRecord", "cuEventQuery"]);

        // Once the host has waited, other launches are no longer tracked.
        stream.synchronize()?;
        let many = calls(|| (0..256).try_for_each(|_| stream.launch(panics::flip(&x, &mut out))));
        assert_eq!(many, [LAUNCH; 256].join(" "));
        Ok(())
    })
}

#[test]
fn the_stack_is_raised_only_for_a_kernel_that_needs_more() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let (x, mut out) = (stream.zeros(4)?, stream.zeros(4)?);
        let raises = |call: Call<'_>| calls(|| stream.launch(call)).contains("cuCtxSetLimit");
        assert!(!raises(panics::look_up(&x, &x, &mut out)));
        assert!(raises(recursion::small_frames(&mut out)));
        assert!(!raises(recursion::through_pointers(&mut out)));
        assert!(raises(recursion::large_frames(&mut out)));
        Ok(())
    })
}

#[test]
fn the_buffer_for_printing_is_raised_before_the_load_unless_the_driver_refuses() -> Result<()> {
    const INVALID_VALUE: u32 = 1;
    const PRINTS: &str = ".version 7.0\n.target sm_75\n.address_size 64\n\
        .extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 values);\n";
    const RAISES: &str = "cuCtxGetLimit cuCtxSetLimit cuLibraryLoadData";
    with_fake(&[], || {
        let device = Device::gpu(0)?;
        fail_after(1, INVALID_VALUE);
        assert!(calls(|| device.load(PRINTS)).starts_with("cuCtxGetLimit cuCtxSetLimit"));
        assert!(calls(|| device.load(PRINTS)).contains(RAISES));
        assert!(!calls(|| device.load(PRINTS)).contains("cuCtxSetLimit"));
        Ok(())
    })
}

#[test]
fn order_that_the_user_made_is_not_made_again() -> Result<()> {
    with_fake(&[], || {
        let [first, second, third] = streams()?;
        let waits: [&dyn Fn() -> warpsmith::Result<()>; 5] = [
            &|| third.wait(&first.record()?),
            &|| {
                second
                    .wait(&first.record()?)
                    .and_then(|()| third.wait(&second.record()?))
            },
            &|| first.record()?.synchronize(),
            &|| first.synchronize(),
            &|| first.device().synchronize(),
        ];
        for (case, wait) in waits.iter().enumerate() {
            let mut x = first.zeros(4)?;
            wait()?;
            assert_eq!(
                calls(|| third.launch(kernels::realtime_fused(&mut x))),
                LAUNCH,
                "case {case}"
            );
        }
        Ok(())
    })
}

#[test]
fn streams_that_share_an_input_or_use_disjoint_views_add_no_event() -> Result<()> {
    with_fake(&[], || {
        let streams = streams::<2>()?;
        let (input, mut data) = (streams[0].zeros(8)?, streams[0].zeros(64)?);
        streams[0].synchronize()?;
        for chunk in (0..8).chain(0..8) {
            let (stream, start) = (&streams[chunk % 2], chunk * 8);
            let mut view = data.view_mut(start..start + 8)?;
            assert_eq!(calls(|| stream.copy(&mut view, &input)), "cuMemcpyAsync");
            assert_eq!(
                calls(|| stream.launch(mix(&mut view, &input, 0, 0))),
                LAUNCH
            );
        }
        assert_eq!(
            calls(|| streams[0].launch(stir(&mut data.view_mut(0..9)?, 0, 0))),
            format!("{CROSSING} {LAUNCH}"),
            "one element of the other's"
        );
        Ok(())
    })
}

#[test]
fn a_write_follows_every_stream_that_reads() -> Result<()> {
    with_fake(&[], || {
        let [first, second, third] = streams()?;
        let mut shared = third.zeros(4)?;
        for reader in [&first, &second] {
            reader.launch(mix(&mut reader.zeros(4)?, &shared, 0, 0))?;
        }
        assert_eq!(
            calls(|| third.launch(stir(&mut shared, 0, 0))),
            format!("{CROSSING} {CROSSING} {LAUNCH}")
        );
        Ok(())
    })
}

/// A launch claims its buffers one by one, and learns only on the way that it needs more than that.
#[test]
fn a_launch_whose_last_buffer_is_shared_or_refused_keeps_the_first_in_order() -> Result<()> {
    with_fake(&[], || {
        let [first, second] = streams()?;
        let (mut x, own) = (first.zeros(4)?, first.zeros(4)?);
        let (theirs, foreign) = (second.zeros(4)?, Device::emulator()?.stream()?.zeros(4)?);
        let crossed = format!("{CROSSING} {LAUNCH}");
        assert_eq!(calls(|| first.launch(mix(&mut x, &own, 0, 0))), LAUNCH);
        assert_eq!(calls(|| first.launch(mix(&mut x, &theirs, 0, 0))), crossed);

        let error = refused(|| first.launch(mix(&mut x, &foreign, 0, 0)));
        assert!(matches!(error, Error::WrongDevice { .. }), "{error}");
        first.synchronize()?;
        assert_eq!(calls(|| second.launch(stir(&mut x, 0, 0))), LAUNCH);
        assert_eq!(calls(|| first.launch(stir(&mut x, 0, 0))), crossed);
        Ok(())
    })
}
