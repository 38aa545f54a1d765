//! Tuning kernels that list their candidates.

pub mod file;

use anyhow::{Context, Result};
use warpsmith::tune::{Choices, Options, Report, Verdict};
use warpsmith::{Device, Error, Foreign, Guest, Stream, emulator};
use warpsmith_fixtures_tuned::{
    count, flawed, numbered, picky, planes, racy, shift_f32, shift_u8, transpose,
};
use warpsmith_kernels as kernels;
use warpsmith_tests::assert_mentions;

use crate::{Needs, cases};

cases! {
    each_combination_is_tried_and_the_memory_is_left_as_it_was,
    a_view_is_tuned_without_its_gaps,
    a_wrong_candidate_is_rejected_with_its_cause: Needs::Quiet,
    each_candidate_starts_from_the_users_values,
    integers_have_no_tolerance,
    a_choice_holds_for_its_class_in_streams_and_graphs,
    a_choice_gives_way_where_it_cannot_launch,
    other_bricks_get_their_own_grid,
    a_stale_or_unknown_choice_is_ignored,
    the_digest_covers_the_instructions: Needs::Emulator,
    an_earlier_panic_is_still_reported: Needs::Quiet,
    a_race_in_one_candidate_is_a_fault: Needs::Emulator,
    what_cannot_be_tuned_is_an_error: Needs::Quiet,
    a_guest_tunes_on_its_hosts_memory: Needs::Isolation,
}

fn names(report: &Report) -> Vec<&str> {
    Vec::from_iter(report.trials().iter().map(|trial| &*trial.name))
}

fn choose(stream: &Stream, report: &Report, name: &str) -> Result<Choices> {
    let choice = report
        .choose(name)
        .with_context(|| format!("no {name} in {report}"))?;
    stream.device().use_choices(&choice);
    Ok(choice)
}

fn ramp(len: usize) -> Vec<f32> {
    Vec::from_iter((1..=len).map(|at| at as f32))
}

fn each_combination_is_tried_and_the_memory_is_left_as_it_was(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let mut data = stream.upload(&ramp(1000))?;
    let report = stream.tune(shift_f32(&mut data, 0.5), Options::exact())?;
    let due = [[256, 4], [256, 1], [64, 4], [64, 1]];
    let due = due.map(|[block, items]| format!("block={block} items_per_thread={items}"));
    assert_eq!(names(&report), due);
    assert_eq!(stream.download(&data)?, ramp(1000));
    for trial in report.trials() {
        assert_eq!(trial.verdict, Verdict::Accepted(0.0));
        assert_eq!(trial.time.is_some(), device.is_gpu());
    }
    assert_mentions(
        &report,
        &["fixtures_tuned::shift_f32", "data=1024", &due[3], "equal"],
    );
    let best = report.best().map(|best| best.name.clone());
    assert_eq!(best.is_some(), device.is_gpu());
    assert_eq!(stream.choice(shift_f32(&mut data, 2.0))?, best);
    assert_eq!(stream.choice(shift_u8(&mut stream.zeros(1000)?, 2))?, None);
    stream.launch(shift_f32(&mut data, 1.0))?;
    assert_eq!(stream.download(&data)?, ramp(1001)[1..]);

    let (none, mut empty) = (stream.zeros(0)?, stream.zeros(0)?);
    let report = stream.tune(
        kernels::vector_add(&none, &none, &mut empty),
        Options::exact(),
    )?;
    assert_eq!(names(&report), ["default"]);
    Ok(())
}

/// Asserts at which offset `picky`'s second candidate was found wrong, if at any.
fn assert_wrong_at(report: &Report, offset: Option<usize>) {
    let due = offset.map_or(Verdict::Accepted(0.0), |offset| {
        let why = format!("`data` at offset {offset} differs, and a `u32` must be equal");
        Verdict::Rejected(why)
    });
    assert_eq!(report.trials()[1].verdict, due);
}

fn a_view_is_tuned_without_its_gaps(device: &Device) -> Result<()> {
    let (stream, other) = (device.stream()?, device.stream()?);
    let values = Vec::from_iter(0..40 * 9_u32);
    let mut data = stream.upload(&values)?;
    other.fill(&mut data.matrix_mut(40, 9)?.slice(1, ..1)?, 0)?;
    // The view has the last six of each nine. 0 and 46 are in its gaps.
    for (odd, offset) in [
        (3, Some(0)),
        (49, Some(31)),
        (359, Some(239)),
        (0, None),
        (46, None),
    ] {
        let mut columns = data.matrix_mut(40, 9)?.slice(1, 3..)?;
        let report = stream.tune(picky(&mut columns, odd), Options::exact())?;
        assert_wrong_at(&report, offset);
    }
    let due = values.iter().map(|&x| if x % 9 == 0 { 0 } else { x });
    assert_eq!(stream.download(&data)?, Vec::from_iter(due));
    Ok(())
}

fn a_wrong_candidate_is_rejected_with_its_cause(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    // The output has the right answer already, which must not hide the candidate that writes nothing.
    let (x, mut out) = (stream.upload(&ramp(20))?, stream.upload(&ramp(20))?);
    let report = stream.tune(flawed(&x, false, &mut out), Options::exact())?;
    let causes = [
        "`out` at offset 7 is 8.008",
        "is NaN, not 8e0",
        "index out of bounds",
        "at offset 0",
    ];
    assert_eq!(report.rejected().count(), causes.len(), "{report}");
    for (trial, cause) in report.rejected().zip(causes) {
        assert_mentions(format!("{:?}", trial.verdict), &[cause]);
        assert!(trial.time.is_none() && report.choose(&trial.name).is_none());
    }
    assert!(report.best().is_none_or(|best| best.name == "FLAW=0"));
    device.synchronize()?;
    assert_eq!(stream.download(&out)?, ramp(20));

    for (relative, absolute, count) in [
        (9e-4, 0.0, 4),
        (2e-3, 0.0, 3),
        (0.0, 7e-3, 4),
        (0.0, 9e-3, 3),
    ] {
        let report = stream.tune(
            flawed(&x, false, &mut out),
            Options::within(relative, absolute),
        )?;
        assert_eq!(report.rejected().count(), count, "{report}");
    }
    Ok(())
}

fn each_candidate_starts_from_the_users_values(device: &Device) -> Result<()> {
    let (stream, values) = (device.stream()?, Vec::from_iter(0..100_u32));
    let mut data = stream.upload(&values)?;
    // 1007 is what the default leaves.
    for (odd, offset) in [(1, Some(0)), (99, Some(98)), (0, None), (1007, None)] {
        let report = stream.tune(picky(&mut data.view_mut(1..)?, odd), Options::exact())?;
        assert_wrong_at(&report, offset);
    }
    assert_eq!(stream.download(&data)?, values);
    Ok(())
}

fn integers_have_no_tolerance(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (values, mut bins) = (stream.upload(&[1, 1, 2])?, stream.upload(&[5, 6, 7])?);
    let report = stream.tune(count(&values, &mut bins), Options::within(1.0, 100.0))?;
    assert_mentions(
        &report,
        &["REJECTED: `bins` at offset 1 differs, and a `u32` must be equal"],
    );
    assert_eq!(stream.download(&bins)?, [5, 6, 7]);
    Ok(())
}

fn a_choice_holds_for_its_class_in_streams_and_graphs(device: &Device) -> Result<()> {
    let (stream, x) = (device.stream()?, device.stream()?.upload(&ramp(200))?);
    let mut out = stream.zeros(200)?;
    // The chosen candidate shows itself at one element.
    let mut is_chosen = |len, is_careful| -> Result<bool> {
        stream.launch(flawed(
            &x.view(..len)?,
            is_careful,
            &mut out.view_mut(..len)?,
        ))?;
        Ok(stream.download(&out)?[7] != 8.0)
    };
    assert!(!is_chosen(100, false)?);
    let (part, mut own) = (x.view(..100)?, stream.zeros(100)?);
    let (mut before, node) = device.record(|g| g.launch(flawed(&part, false, &mut own)))?;
    let mut begun = device.recording();
    let report = stream.tune(flawed(&part, false, &mut own), Options::within(0.01, 0.0))?;
    choose(&stream, &report, "FLAW=1")?;
    for (len, due) in [
        (100, true),
        (112, true),
        (113, false),
        (97, true),
        (96, false),
        (100, true),
    ] {
        assert_eq!(is_chosen(len, false)?, due, "{len}");
    }
    assert_eq!(stream.choice(flawed(&part, true, &mut own))?, None);

    begun.launch(flawed(&part, false, &mut own))?;
    let mut begun = begun.instantiate()?;
    let mut recording = device.recording();
    let later = recording.launch(flawed(&part, false, &mut own))?;
    let (mut after, own_node) = device.record(|g| g.launch(flawed(&part, false, &mut own)))?;
    for (graph, due) in [
        (&mut before, false),
        (&mut after, true),
        (&mut begun, false),
    ] {
        stream.replay(graph)?;
        assert_eq!(stream.download(&own)?[7] != 8.0, due);
    }
    before.set(node, flawed(&part, false, &mut own))?;
    stream.replay(&mut before)?;
    assert_eq!(stream.download(&own)?[7], 8.0);

    choose(&stream, &report, "FLAW=0")?;
    assert!(!is_chosen(100, false)?);
    before.update(&recording)?;
    for (graph, node) in [(&mut before, later), (&mut after, own_node)] {
        stream.fill(&mut own, 8.0)?;
        graph.set(node, flawed(&part, false, &mut own))?;
        stream.replay(graph)?;
        assert_ne!(stream.download(&own)?[7], 8.0);
    }
    Ok(())
}

fn a_choice_gives_way_where_it_cannot_launch(device: &Device) -> Result<()> {
    let (stream, x) = (device.stream()?, ramp(70 * 64));
    let (from, mut to) = (stream.upload(&x)?, stream.zeros(70 * 64)?);
    let report = stream.tune(
        transpose(from.matrix(70, 64)?, to.matrix_mut(64, 70)?),
        Options::exact(),
    )?;
    choose(&stream, &report, "TILE=2*32")?;
    for (cols, due) in [(64, Some("TILE=2*32")), (63, None), (64, Some("TILE=2*32"))] {
        let (from, mut to) = (from.view(..70 * cols)?, stream.zeros(70 * cols)?);
        let from = from.matrix(70, cols)?;
        assert_eq!(
            stream
                .choice(transpose(from, to.matrix_mut(cols, 70)?))?
                .as_deref(),
            due
        );
        stream.launch(transpose(from, to.matrix_mut(cols, 70)?))?;
        let due = (0..70 * cols).map(|at| x[at % 70 * cols + at / 70]);
        assert_eq!(stream.download(&to)?, Vec::from_iter(due));
    }
    let narrow = transpose(from.matrix(140, 32)?, to.matrix_mut(32, 140)?);
    assert_mentions(
        stream.tune(narrow, Options::exact())?,
        &["skipped", "require"],
    );
    let blocked = stream.tune(shift_f32(&mut to, 1.0).block(256), Options::exact())?;
    assert_mentions(&blocked, &["skipped", "it was compiled for (64, 1, 1)"]);
    Ok(())
}

fn other_bricks_get_their_own_grid(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let mut out = stream.zeros(7 * 6)?;
    let report = stream.tune(planes(out.tensor_mut([7, 2, 3])?), Options::exact())?;
    choose(&stream, &report, "PLANES=1")?;
    let (mut graph, _) = device.record(|g| g.launch(planes(out.tensor_mut([7, 2, 3])?)))?;
    assert_mentions(graph.to_dot(), &["planes__1", "(7, 1, 1)"]);
    stream.replay(&mut graph)?;
    assert_eq!(
        stream.download(&out)?,
        Vec::from_iter((0..42).map(|at| at / 6))
    );
    Ok(())
}

fn a_stale_or_unknown_choice_is_ignored(device: &Device) -> Result<()> {
    const NAME: &str = "block=64 items_per_thread=1";
    let stream = device.stream()?;
    let mut data = stream.zeros(77)?;
    let report = stream.tune(shift_u8(&mut data, 1), Options::exact())?;
    let text = report.choose(NAME).context("it is accepted")?.to_string();
    let stale = text.replace("\"code\": \"", "\"code\": \"0");
    for (text, due) in [(&stale, None), (&text, Some(NAME))] {
        device.use_choices(&text.replace("data=80", "data=5").parse()?);
        let found = stream.choice(shift_u8(&mut stream.zeros(5)?, 1))?;
        assert_eq!(found.as_deref(), due);
    }
    let changes = [
        ("", "", Some(NAME)),
        ("\"code\": \"", "\"code\": \"0", Some(NAME)),
        ("block=64", "block=63", None),
        ("thread=1", "thread=1 tile=128x64 splits=999", None),
    ];
    for (from, to, due) in changes {
        device.use_choices(&text.replace(from, to).parse()?);
        assert_eq!(
            stream.choice(shift_u8(&mut data, 1))?.as_deref(),
            due,
            "{to}"
        );
        stream.launch(shift_u8(&mut data, 1))?;
    }
    for (from, to) in [
        ("\"gpu\": \"", "\"gpu\": \"Another "),
        ("warpsmith_fixtures_tuned::", "other::"),
    ] {
        device.use_choices(&text.replace(from, to).parse()?);
        assert_eq!(stream.choice(shift_u8(&mut data, 1))?, None);
    }
    assert_eq!(stream.download(&data)?, [4; 77]);
    Ok(())
}

/// Both have the same settings and the same header, so only their bodies tell them apart.
fn the_digest_covers_the_instructions(device: &Device) -> Result<()> {
    let (stream, exact) = (device.stream()?, Options::exact());
    let code = |report: Report| {
        let choice = report.choose(&report.trials()[0].name);
        let text = choice.context("it is accepted")?.to_string();
        anyhow::Ok(
            text.split_once("\"code\"")
                .context("it has one")?
                .1
                .to_owned(),
        )
    };
    let floats = stream.tune(shift_f32(&mut stream.zeros(3)?, 1.0), exact)?;
    let bytes = stream.tune(shift_u8(&mut stream.zeros(3)?, 1), exact)?;
    assert_ne!(code(floats)?, code(bytes)?);
    Ok(())
}

fn an_earlier_panic_is_still_reported(device: &Device) -> Result<()> {
    let (stream, exact) = (device.stream()?, Options::exact());
    let (x, mut out) = (stream.zeros(4)?, stream.zeros(8)?);
    stream.launch(flawed(&x, true, &mut out))?;
    let error = (stream.tune(shift_f32(&mut out, 1.0).grid(0), exact)).unwrap_err();
    assert!(matches!(error, Error::Limit { .. }), "{error}");
    assert_mentions(stream.synchronize().unwrap_err(), &["flawed"]);

    let mut out = stream.zeros(8)?;
    stream.launch(flawed(&x, true, &mut out))?;
    let error = stream.tune(shift_f32(&mut out, 1.0), exact).unwrap_err();
    assert_mentions(error, &["flawed"]);
    Ok(device.synchronize()?)
}

fn a_race_in_one_candidate_is_a_fault(_: &Device) -> Result<()> {
    let stream = Device::emulator_with(emulator::Config::default())?.stream()?;
    let mut out = stream.zeros(64)?;
    stream.launch(racy(&mut out).grid(1))?;
    stream.synchronize()?;
    let error = stream
        .tune(racy(&mut out).grid(1), Options::exact())
        .unwrap_err();
    assert!(matches!(error, Error::Fault(_)));
    assert_mentions(error, &["racy__1"]);
    Ok(())
}

fn what_cannot_be_tuned_is_an_error(device: &Device) -> Result<()> {
    let (stream, exact) = (device.stream()?, Options::exact());
    let (x, mut out, mut words) = (stream.zeros(4)?, stream.zeros(8)?, stream.zeros(4)?);
    assert_mentions(
        stream.tune(numbered(&mut words), exact).unwrap_err(),
        &["`numbered`", "mutable static"],
    );
    let error = stream
        .tune(kernels::vector_add(&x, &x, &mut out), exact)
        .unwrap_err();
    assert!(matches!(error, Error::LengthMismatch { .. }));
    let error = stream.tune(flawed(&x, true, &mut out), exact).unwrap_err();
    assert!(matches!(error, Error::Panic(_)), "{error}");
    for bound in [-1.0, f64::NAN, f64::INFINITY] {
        let error = stream
            .tune(shift_f32(&mut out, 1.0), Options::within(0.0, bound))
            .unwrap_err();
        assert_mentions(error, &["tolerance"]);
    }
    let mut elsewhere = Device::emulator()?.stream()?.zeros(4)?;
    let error = stream
        .tune(flawed(&x, true, &mut elsewhere), exact)
        .unwrap_err();
    assert_mentions(error, &["`out`", "another device"]);
    device.synchronize()?;
    assert_eq!(stream.download(&out)?, [0.0; 8]);
    Ok(())
}

fn a_guest_tunes_on_its_hosts_memory(device: &Device) -> Result<()> {
    let (guest, stream) = (Guest::new(device)?, device.stream()?);
    let (x, mut out) = (stream.upload(&ramp(50))?, stream.upload(&[0.0; 50])?);
    // SAFETY: the uploads have finished, the test waits for the guest before it reads, and nothing captures the default stream.
    let (from, mut to, mut queue) = unsafe {
        let queue = guest.stream(std::ptr::null_mut())?;
        (
            Foreign::new(x.address(), 50)?,
            Foreign::new(out.address(), 50)?,
            queue,
        )
    };
    let near = Options::within(0.01, 0.0);
    let report = queue.tune(flawed(&from, false, &mut to), near)?;
    assert_eq!(report.rejected().count(), 3);
    guest.synchronize()?;
    assert_eq!(stream.download(&out)?, [0.0; 50]);
    assert_mentions(
        queue
            .tune(flawed(&from, false, &mut out), near)
            .unwrap_err(),
        &["`out`"],
    );

    choose(&stream, &report, "FLAW=1")?;
    queue.launch(flawed(&from, false, &mut to))?;
    guest.synchronize()?;
    assert_eq!(stream.download(&out)?[7], 8.0 * 1.001);
    let plan = guest.plan(flawed(&from, false, &mut to), |_| 0)?;
    assert!(plan.entry.starts_with("flawed__1") && plan.ptx().contains(&plan.entry));
    Ok(())
}
