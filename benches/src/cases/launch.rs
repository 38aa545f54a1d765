//! The host's cost of a launch.

use anyhow::Result;
use warpsmith::Buffer;
use warpsmith_fixtures_panics::panics::look_up;
use warpsmith_kernels as kernels;

use super::Case;
use crate::expected::{Element, Expected, near};
use crate::peers::{Peer, cuda};
use crate::report::Outcome;
use crate::rig::Rig;

const BARE: Peer = cuda!("launch", "bare cuLaunchKernel");
/// Few enough launches that the driver's queue never fills, which would time the device instead.
const BATCH: usize = 200;
const LEN: usize = 1024;

pub fn cases() -> Vec<Case> {
    let cases = [
        Case::new("launch", BARE, elementwise).at_most(1.05),
        Case::new("launch_any", BARE, worst).at_most(1.10),
    ];
    cases.map(Case::on_a_quiet_host).into()
}

/// The kind of launch that is furthest behind the bare call. It prints them all.
fn worst(rig: &Rig<'_>) -> Result<Outcome> {
    type Run = fn(&Rig<'_>) -> Result<Outcome>;
    let kinds: [(&str, Run); 5] = [
        ("rows", rows),
        ("a reduction", reduction),
        ("a kernel that can panic", checked),
        ("views", views),
        ("buffers that a graph holds", held),
    ];
    rig.worst(kinds, |run| run(rig))
}

/// Three whole buffers.
fn elementwise(rig: &Rig<'_>) -> Result<Outcome> {
    let (a, b) = (rig.a(LEN)?, rig.b(LEN)?);
    let (x, y) = (rig.stream.upload(&a)?, rig.stream.upload(&b)?);
    race(rig, Expected::exact(LEN, |i| a[i] + b[i]), |sum| {
        rig.launch(kernels::vector_add(&x, &y, sum))
    })
}

fn rows(rig: &Rig<'_>) -> Result<Outcome> {
    const COLS: usize = 256;
    let (a, b) = (rig.a(LEN)?, rig.b(COLS)?);
    let (matrix, vector) = (rig.stream.upload(&a)?, rig.stream.upload(&b)?);
    let expected = Expected::each(LEN / COLS, |row, found: f32| {
        let products = (0..COLS).map(|col| f64::from(a[row * COLS + col]) * f64::from(b[col]));
        near(row, found, products.sum(), 1e-3)
    });
    race(rig, expected, |out| {
        rig.launch(kernels::matvec(
            matrix.matrix(LEN / COLS, COLS)?,
            &vector,
            out,
        ))
    })
}

fn reduction(rig: &Rig<'_>) -> Result<Outcome> {
    let a = rig.a(LEN)?;
    let (x, sum) = (
        rig.stream.upload(&a)?,
        a.iter().copied().map(f64::from).sum(),
    );
    let expected = Expected::each(1, |i, found: f32| near(i, found, sum, 1e-3));
    race(rig, expected, |total| rig.launch(kernels::sum(&x, total)))
}

fn checked(rig: &Rig<'_>) -> Result<Outcome> {
    let table = rig.random(LEN, 3, |r| r.u32(..))?;
    let indices = rig.random(LEN, 4, |r| r.u32(..LEN as u32))?;
    let expected = Expected::exact(LEN, |i| table.host[indices.host[i] as usize]);
    race(rig, expected, |out| {
        rig.launch(look_up(&table.device, &indices.device, out))
    })
}

/// Parts of two buffers as the inputs, and of a third as the output.
fn views(rig: &Rig<'_>) -> Result<Outcome> {
    let (a, b) = (rig.a(2 * LEN)?, rig.b(2 * LEN)?);
    let (x, y) = (rig.stream.upload(&a)?, rig.stream.upload(&b)?);
    let sums = |i| if i < LEN { a[i] } else { a[i] + b[i] };
    let expected = Expected::exact(2 * LEN, sums).starting_from(x.view(..)?);
    race(rig, expected, |sum| {
        rig.launch(kernels::vector_add(
            &x.view(LEN..)?,
            &y.view(LEN..)?,
            &mut sum.view_mut(LEN..)?,
        ))
    })
}

/// Three whole buffers, all of which a graph holds too.
fn held(rig: &Rig<'_>) -> Result<Outcome> {
    let (a, b) = (rig.a(LEN)?, rig.b(LEN)?);
    let (x, y, mut graph) = (rig.stream.upload(&a)?, rig.stream.upload(&b)?, None);
    race(rig, Expected::exact(LEN, |i| a[i] + b[i]), |sum| {
        if graph.is_none() {
            graph =
                Some((rig.stream.device()).record(|g| g.launch(kernels::vector_add(&x, &y, sum)))?);
        }
        rig.launch(kernels::vector_add(&x, &y, sum))
    })
}

/// Times batches of `launch`. The peer is always a bare launch of `vector_add`.
fn race<T: Element>(
    rig: &Rig<'_>,
    expected: Expected<'_, T>,
    mut launch: impl FnMut(&mut Buffer<T>) -> Result<()>,
) -> Result<Outcome> {
    let (a, b) = (rig.a(LEN)?, rig.b(LEN)?);
    let (x, y) = (&a.device, &b.device);
    let mut ours = |out: &mut Buffer<T>| (0..BATCH).try_for_each(|_| launch(out));
    let peer = |sum: &mut Buffer<f32>| rig.cuda("launch", (x, y, sum, LEN, BATCH));
    rig.race_on_host(
        BATCH,
        || {
            let mut out = expected.check(rig.stream, &mut ours)?;
            Ok(move || ours(&mut out))
        },
        || {
            let kernel = kernels::vector_add(x, y, &mut rig.stream.zeros(0)?).kernel();
            rig.cuda(
                "load",
                (rig.ptx_of(kernel)?.as_c_str(), c"vector_add$aligned"),
            )?;
            let mut sum = Expected::exact(LEN, |i| a[i] + b[i]).check(rig.stream, peer)?;
            Ok(move || peer(&mut sum))
        },
    )
}
