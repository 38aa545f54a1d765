//! Each schedule that tuning may choose. The default's result is held to a reference, and the others to that.

use anyhow::{Context, Result};
use fastrand::Rng;
use half::{bf16, f16};
use warpsmith::tune::{Options, Report, Verdict};
use warpsmith::{Device, Stream};
use warpsmith_abi::e5m2;
use warpsmith_fixtures_products::chains;
use warpsmith_fixtures_tuned::staged;
use warpsmith_kernels as kernels;

use super::on_each_back_end;
use super::scattered::{SHORT_SUMS, SUMS, Scattered, Way, dot};
use crate::cases;

cases! {
    every_tile_and_split_is_exact_on_integers,
    three_panels_take_each_side_either_way,
    a_chosen_split_has_the_same_bits_in_any_grid_and_in_a_graph,
    epilogues_and_pairs_take_every_schedule,
    every_order_of_heads_gives_the_same_attention,
    a_pipeline_lists_its_stages,
}

/// A stream with few multiprocessors, so that a small product takes several waves.
fn narrow(device: &Device) -> Result<Stream> {
    Ok(device.partition(8)?.0.stream()?)
}

/// All must be accepted, and these texts among their names.
fn assert_has(report: &Report, texts: &[&str]) {
    let trials = report.trials();
    let is_accepted = |verdict: &Verdict| matches!(verdict, Verdict::Accepted(_));
    assert!(trials.iter().all(|it| is_accepted(&it.verdict)), "{report}");
    for text in texts {
        assert!(
            trials.iter().any(|it| it.name.contains(text)),
            "no {text} in {report}"
        );
    }
}

fn choose(device: &Device, report: &Report, name: &str) -> Result<()> {
    device.use_choices(
        &report
            .choose(name)
            .with_context(|| format!("no {name} in {report}"))?,
    );
    Ok(())
}

fn every_tile_and_split_is_exact_on_integers(device: &Device) -> Result<()> {
    on_each_back_end(device, |device, sm| {
        let (stream, random) = (narrow(device)?, &mut Rng::with_seed(1));
        let [batch, m, k, n] = match (device.is_gpu(), sm) {
            (true, _) => [3, 520, 300, 330],
            (_, 90) => [1, 260, 130, 200],
            (_, 86) => [1, 130, 130, 70],
            _ => [1, 10, 130, 10],
        };
        let a = Scattered::<i8, 4>::random(&stream, random, [1, batch, m, k], Way::Rows)?;
        let b = Scattered::<i8, 4>::random(&stream, random, [1, 1, k, n], Way::Columns)?;
        let mut c = Scattered::<i32, 4>::blank(&stream, random, [1, batch, m, n], Way::Rows)?;
        let call = chains::product_i8(a.view()?, b.view()?, c.view_mut()?);
        let report = stream.tune(call, Options::exact())?;
        assert_has(&report, &["tile=128x64 splits=1"]);
        assert!(
            report
                .trials()
                .iter()
                .any(|it| it.name.contains("splits=2"))
        );
        let last = &report.trials().last().context("no trials")?.name;
        choose(device, &report, last)?;
        stream.launch(chains::product_i8(a.view()?, b.view()?, c.view_mut()?))?;
        c.check(&stream, |[_, at, row, col]| {
            dot(k, 0.0, |term| {
                a.get([0, at, row, term]) * b.get([0, 0, term, col])
            })
        })
    })
}

fn three_panels_take_each_side_either_way(device: &Device) -> Result<()> {
    const WIDE: &str = "tile=128x192 splits=2";
    if device
        .info()
        .compute_capability
        .is_some_and(|it| it != (9, 0))
        || std::env::var_os("WARPSMITH_SM").is_some()
    {
        return Err(crate::Skipped("only Hopper has them").into());
    }
    let (stream, random, [m, k, n]) = (narrow(device)?, &mut Rng::with_seed(2), [9, 130, 170]);
    let mut c = Scattered::<f32, 4>::blank(&stream, random, [1, 1, m, n], Way::Rows)?;
    for ways in [Way::Rows, Way::Columns]
        .map(|a| [[a, Way::Rows], [a, Way::Columns]])
        .concat()
    {
        let a = Scattered::<f16, 4>::random(&stream, random, [1, 1, m, k], ways[0])?;
        let b = Scattered::<f16, 4>::random(&stream, random, [1, 1, k, n], ways[1])?;
        let call = chains::product_f16(a.view()?, b.view()?, c.view_mut()?);
        let report = stream.tune(call, Options::within(0.0, 1e-4))?;
        assert_has(&report, &[]);
        choose(device, &report, WIDE)?;
        stream.launch(chains::product_f16(a.view()?, b.view()?, c.view_mut()?))?;
        c.check(&stream, |[.., row, col]| {
            dot(k, SUMS, |term| {
                a.get([0, 0, row, term]) * b.get([0, 0, term, col])
            })
        })?;
    }
    // Elements of one byte have no such tile, whatever a file says.
    let a = Scattered::<e5m2, 4>::random(&stream, random, [1, 1, m, k], Way::Rows)?;
    let b = Scattered::<e5m2, 4>::random(&stream, random, [1, 1, k, n], Way::Columns)?;
    let (left, right) = (a.view()?, b.view()?);
    let report = stream.tune(
        chains::product_e5m2(left, right, c.view_mut()?),
        Options::within(0.0, 1e-4),
    )?;
    assert_has(&report, &[]);
    let text = (report
        .choose("tile=128x128 splits=2")
        .context("it is tried")?)
    .to_string();
    for (width, is_taken) in [("x192 splits", false), ("x128 splits", true)] {
        device.use_choices(&text.replace("x128 splits", width).parse()?);
        let call = chains::product_e5m2(left, right, c.view_mut()?);
        assert_eq!(stream.choice(call)?.is_some(), is_taken);
    }
    stream.launch(chains::product_e5m2(left, right, c.view_mut()?))?;
    c.check(&stream, |[.., row, col]| {
        dot(k, SHORT_SUMS, |term| {
            a.get([0, 0, row, term]) * b.get([0, 0, term, col])
        })
    })
}

fn a_chosen_split_has_the_same_bits_in_any_grid_and_in_a_graph(device: &Device) -> Result<()> {
    let (stream, random, [m, k, n]) = (narrow(device)?, &mut Rng::with_seed(3), [8, 512, 60]);
    let a = Scattered::<f16, 4>::random(&stream, random, [1, 1, m, k], Way::Rows)?;
    let b = Scattered::<f16, 4>::random(&stream, random, [1, 1, k, n], Way::Rows)?;
    let mut c = Scattered::<f32, 4>::blank(&stream, random, [1, 1, m, n], Way::Rows)?;
    let (left, right) = (a.view()?, b.view()?);
    stream.launch(chains::product_f16(left, right, c.view_mut()?))?;
    let (unsplit, mut first) = (c.bytes(&stream)?, None);
    // Each grid is a class of its own. With one block the last part always adds them all, and with more any may.
    for grid in [1, 3, 8] {
        let call = chains::product_f16(left, right, c.view_mut()?).grid(grid);
        let report = stream.tune(call, Options::within(0.0, 1e-3))?;
        choose(device, &report, "tile=128x64 splits=4")?;
        let mut recording = stream.recording();
        recording.launch(chains::product_f16(left, right, c.view_mut()?).grid(grid))?;
        let mut graph = recording.instantiate()?;
        for is_replay in [false, true, true] {
            stream.fill(&mut c.view_mut()?, f32::NAN)?;
            match is_replay {
                true => stream.replay(&mut graph)?,
                false => {
                    stream.launch(chains::product_f16(left, right, c.view_mut()?).grid(grid))?
                }
            }
            let bytes = c.bytes(&stream)?;
            assert!(*first.get_or_insert_with(|| bytes.clone()) == bytes && bytes != unsplit);
        }
    }
    let exact = stream.tune(
        chains::product_f16(left, right, c.view_mut()?),
        Options::exact(),
    )?;
    assert!(
        exact.rejected().any(|it| it.name.contains("splits=4")),
        "{exact}"
    );
    c.check(&stream, |[.., row, col]| {
        dot(k, SUMS, |term| {
            a.get([0, 0, row, term]) * b.get([0, 0, term, col])
        })
    })
}

fn epilogues_and_pairs_take_every_schedule(device: &Device) -> Result<()> {
    let (stream, random) = (narrow(device)?, &mut Rng::with_seed(4));
    let [m, k, n] = if device.is_gpu() {
        [700, 400, 600]
    } else {
        [70, 72, 136]
    };
    let mut matrix = |shape| Scattered::<bf16, 2>::random(&stream, random, shape, Way::Rows);
    let (x, gate, up, mut y) = (
        matrix([m, k])?,
        matrix([n, k])?,
        matrix([n, k])?,
        matrix([m, n])?,
    );
    let bias = stream.upload(&Vec::from_iter((0..n).map(|col| (col % 7) as f32)))?;
    let near = Options::within(1e-2, 1e-2);
    let call = kernels::linear_gelu(x.view()?, gate.view()?, &bias, y.view_mut()?);
    assert_has(&stream.tune(call, near)?, &["tile=128x64"]);
    let call = kernels::linear_swiglu(x.view()?, gate.view()?, up.view()?, y.view_mut()?);
    assert_has(&stream.tune(call, near)?, &["tile=128x64"]);
    Ok(())
}

fn every_order_of_heads_gives_the_same_attention(device: &Device) -> Result<()> {
    let (stream, random) = (narrow(device)?, &mut Rng::with_seed(5));
    let [batch, len, keys] = if device.is_gpu() {
        [7, 600, 700]
    } else {
        [1, 130, 8]
    };
    let mut tensor =
        |len| Scattered::<bf16, 4>::random(&stream, random, [batch, 3, len, 8], Way::Rows);
    let (q, k, v, mut out) = (tensor(len)?, tensor(keys)?, tensor(keys)?, tensor(len)?);
    let call = kernels::attention(q.view()?, k.view()?, v.view()?, true, out.view_mut()?, None);
    let report = stream.tune(call, Options::exact())?;
    assert_has(&report, &["matrices=2", "matrices=4"]);
    choose(device, &report, "matrices=2")?;
    for (is_causal, due) in [(true, Some("matrices=2")), (false, None)] {
        let call = kernels::attention(
            q.view()?,
            k.view()?,
            v.view()?,
            is_causal,
            out.view_mut()?,
            None,
        );
        assert_eq!(stream.choice(call)?.as_deref(), due);
    }
    Ok(())
}

fn a_pipeline_lists_its_stages(device: &Device) -> Result<()> {
    let (stream, random, [m, k, n]) = (device.stream()?, &mut Rng::with_seed(6), [20, 320, 30]);
    let a = Scattered::<f16, 2>::random(&stream, random, [m, k], Way::Rows)?;
    let b = Scattered::<f16, 2>::random(&stream, random, [n, k], Way::Unaligned)?;
    let mut c = Scattered::<f32, 2>::blank(&stream, random, [m, n], Way::Any)?;
    let report = stream.tune(
        staged(a.view()?, b.view()?, c.view_mut()?),
        Options::exact(),
    )?;
    assert_has(&report, &["STAGES=4"]);
    choose(device, &report, "STAGES=2")?;
    stream.launch(staged(a.view()?, b.view()?, c.view_mut()?))?;

    // Another class takes the default, and needs no copy of an operand. The node must take that as it would with no choice.
    let call = staged(a.view()?, b.view()?, c.view_mut()?);
    let (mut graph, node) = device.record(|g| g.launch(call))?;
    let mut square = Scattered::<f32, 2>::blank(&stream, random, [m, m], Way::Any)?;
    graph.set(node, staged(a.view()?, a.view()?, square.view_mut()?))?;
    stream.replay(&mut graph)?;
    square.check(&stream, |[row, col]| {
        dot(k, SUMS, |term| a.get([row, term]) * a.get([col, term]))
    })?;
    c.check(&stream, |[row, col]| {
        dot(k, SUMS, |term| a.get([row, term]) * b.get([col, term]))
    })
}
