//! A launch says which entry point it takes, and why not a quicker one.

use anyhow::Result;
use warpsmith::{Device, Error, Explanation, Launch, Stream};
use warpsmith_kernels::{matmul, softmax, transpose, vector_add};
use warpsmith_std::bf16;
use warpsmith_tests::assert_mentions;

use crate::cases;

cases! {
    elements_name_the_argument_or_the_shape,
    views_say_whether_they_keep_their_vectors,
    rows_and_tiles_name_their_own_needs,
    a_product_names_what_is_copied_or_stored_slowly,
    a_graph_and_a_timeline_say_the_same,
}

/// Checks the entry point, and some words of each obstacle.
#[track_caller]
fn expect<'a>(
    stream: &Stream,
    call: impl Into<Launch<'a>>,
    entry_point: &str,
    obstacles: &[&str],
) -> Result<Explanation> {
    let how = stream.explain(call)?;
    assert_eq!(how.entry_point, entry_point, "{how}");
    assert_eq!(how.obstacles.len(), obstacles.len(), "{how}");
    for (found, expected) in how.obstacles.iter().zip(obstacles) {
        assert_mentions(found, &[expected]);
    }
    Ok(how)
}

fn elements_name_the_argument_or_the_shape(device: &Device) -> Result<()> {
    let s = &device.stream()?;
    let (x, mut y) = (s.upload(&[1.0; 4100])?, s.zeros(4096)?);
    let (whole, late, later) = (x.view(..4096)?, x.view(1..4097)?, x.view(2..4098)?);
    let how = expect(
        s,
        vector_add(&whole, &whole, &mut y),
        "vector_add$aligned",
        &[],
    )?;
    assert_eq!((how.config.grid.x, how.config.block.x), (4, 256));
    expect(
        s,
        vector_add(&whole, &late, &mut y),
        "vector_add",
        &["`b` starts 4 bytes past a multiple of 16"],
    )?;
    expect(
        s,
        vector_add(&later, &late, &mut y),
        "vector_add",
        &["`a` starts 8", "`b` starts 4"],
    )?;
    let shape = ["`vector_add$aligned` has no loop"];
    expect(
        s,
        vector_add(&whole, &whole, &mut y).grid(1),
        "vector_add",
        &shape,
    )?;
    expect(
        s,
        vector_add(&whole, &whole, &mut y).block(48),
        "vector_add",
        &shape,
    )?;

    let refused = s.explain(vector_add(&x, &whole, &mut y));
    assert!(matches!(refused, Err(Error::LengthMismatch { .. })));
    assert_eq!(s.download(&y)?, [0.0; 4096]);
    Ok(())
}

fn views_say_whether_they_keep_their_vectors(device: &Device) -> Result<()> {
    let s = &device.stream()?;
    let (all, row, mut y) = (s.zeros(4097)?, s.zeros(64)?, s.zeros(4096)?);
    let (whole, late) = (all.view(..4096)?, all.view(1..)?);
    let (x, late) = (whole.matrix(64, 64)?, late.matrix(64, 64)?);
    let row = row.tensor([1, 64])?.broadcast();
    let (wide, narrow) = ("vector_add$aligned_strided", "vector_add$strided");
    let worked_out = "`b` is a strided or broadcast view, so threads work out";
    expect(
        s,
        vector_add(&x, &row, &mut y.matrix_mut(64, 64)?),
        wide,
        &[worked_out],
    )?;
    expect(
        s,
        vector_add(&late, &row, &mut y.matrix_mut(64, 64)?),
        wide,
        &["`a` is not aligned as the outputs are", worked_out],
    )?;
    expect(
        s,
        vector_add(&x, &x.t()?, &mut y.matrix_mut(64, 64)?),
        wide,
        &["`b` is a strided or broadcast view, so it is loaded an element"],
    )?;
    expect(
        s,
        vector_add(&x, &row, &mut y.matrix_mut(64, 64)?).grid(1),
        narrow,
        &[worked_out, "`vector_add$aligned_strided` has no loop"],
    )?;
    expect(
        s,
        vector_add(&late, &x, &mut y.matrix_mut(64, 64)?.t()?),
        narrow,
        &["`sum` is a strided or broadcast view, so no access is wide"],
    )?;
    let call = transpose(x.t()?, y.matrix_mut(64, 64)?);
    expect(s, call, "transpose$strided", &["A dense one is quicker"])?;
    Ok(())
}

fn rows_and_tiles_name_their_own_needs(device: &Device) -> Result<()> {
    let s = &device.stream()?;
    for (cols, entry_point, obstacles) in [
        (1024, "softmax$streaming", &[][..]),
        (
            1023,
            "softmax",
            &["Rows of 1023 columns are not whole vectors"],
        ),
        (
            1 << 17,
            "softmax$fitted",
            &["Rows of 131072 columns are longer than"],
        ),
    ] {
        let (x, mut y) = (s.zeros(2 * cols)?, s.zeros(2 * cols)?);
        expect(
            s,
            softmax(x.matrix(2, cols)?, y.matrix_mut(2, cols)?),
            entry_point,
            obstacles,
        )?;
    }
    let (x, mut y) = (s.zeros(256 * 256)?, s.zeros(256 * 256)?);
    let x = x.matrix(256, 256)?;
    expect(
        s,
        transpose(x, y.matrix_mut(256, 256)?),
        "transpose$aligned",
        &[],
    )?;
    expect(
        s,
        transpose(x, y.matrix_mut(256, 256)?).grid(2),
        "transpose",
        &["a block for every tile"],
    )?;
    Ok(())
}

fn a_product_names_what_is_copied_or_stored_slowly(device: &Device) -> Result<()> {
    let s = &device.stream()?;
    for (k, n, obstacles) in [
        (64, 64, &[][..]),
        (
            63,
            64,
            &["`a` is copied to a workspace first. Give it rows"],
        ),
        (
            64,
            63,
            &["`b` is copied", "`c` is stored an element at a time"],
        ),
    ] {
        let (a, b, mut c) = (s.zeros::<bf16>(8 * k)?, s.zeros(k * n)?, s.zeros(8 * n)?);
        expect(
            s,
            matmul(a.matrix(8, k)?, b.matrix(k, n)?, c.matrix_mut(8, n)?),
            "matmul",
            obstacles,
        )?;
    }
    Ok(())
}

fn a_graph_and_a_timeline_say_the_same(device: &Device) -> Result<()> {
    let (s, timeline) = (&device.stream()?, device.timeline());
    let (x, mut y) = (s.zeros(1028)?, s.zeros(1024)?);
    let [whole, late] = [x.view(..1024)?, x.view(1..1025)?];
    let quick = s.explain(vector_add(&whole, &whole, &mut y))?;
    let slow = s.explain(vector_add(&whole, &late, &mut y))?;
    let other = s.explain(vector_add(&late, &whole, &mut y))?;

    let label = |how: &Explanation| format!("\\n{}\"", how.to_string().replace('\n', "\\n"));
    let (mut graph, node) = device.record(|g| g.launch(vector_add(&whole, &late, &mut y)))?;
    assert_mentions(graph.to_dot(), &[&label(&slow)]);
    graph.set(node, vector_add(&late, &whole, &mut y))?;
    assert_mentions(graph.to_dot(), &[&label(&other)]);

    timeline.interval(s, "outer", || {
        s.launch(vector_add(&whole, &whole, &mut y))?;
        timeline.interval(s, "inner", || s.launch(vector_add(&whole, &late, &mut y)))
    })?;
    s.launch(vector_add(&late, &whole, &mut y))?;
    timeline.interval(s, "empty", || anyhow::Ok(()))?;
    let trace = timeline.trace()?;
    let launches = |name| {
        let mut all = trace.streams()[0].intervals().iter();
        all.find(|each| each.name == name).unwrap().launches.clone()
    };
    assert_eq!(launches("outer"), [quick, slow.clone()]);
    assert_eq!(launches("inner"), [slow]);
    assert_eq!(launches("empty"), []);
    assert_mentions(trace.to_chrome_trace(), &["\\n`b` starts 4 bytes"]);
    Ok(())
}
