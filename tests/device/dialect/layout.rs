//! Parameters, in streams and in graphs.

use anyhow::Result;
use warpsmith::{Arg, Device, LaunchConfig, Readable, Writable};
use warpsmith_fixtures_dialect::{PTX, Pair};
use warpsmith_ptx::outline;

use super::{Project, covering};
use crate::cases;

cases! {
    parameters_have_rust_cudas_sizes_and_offsets: crate::Needs::Emulator,
    every_kind_of_argument_arrives,
    a_slice_may_be_a_view_or_empty,
    a_struct_may_borrow_device_memory,
    slices_of_other_ptx_are_ordered_between_streams,
    a_graph_keeps_slices_and_takes_new_ones,
}

const SLICES: &str = include_str!("../ptx/slices.ptx");

fn parameters_have_rust_cudas_sizes_and_offsets(_: &Device) -> Result<()> {
    let all = outline(PTX)?.kernels;
    let layout = |name: &str| {
        let kernel = all.iter().find(|kernel| kernel.name == name).unwrap();
        Vec::from_iter(kernel.params.iter().map(|each| (each.offset, each.size)))
    };
    assert_eq!(layout("add"), [0, 8, 16, 24, 32].map(|offset| (offset, 8)));
    let values = [(0, 1), (16, 16), (32, 2), (36, 8), (44, 6)];
    let words = [56, 64, 72, 80].map(|offset| (offset, 8));
    assert_eq!(layout("echo"), [&values[..], &words].concat());
    // A slice inside a struct is not parted.
    assert_eq!(layout("compose")[..2], [(0, 16), (16, 8)]);
    Ok(())
}

fn every_kind_of_argument_arrives(device: &Device) -> Result<()> {
    let project = Project::load(device)?;
    let stream = &project.stream;
    let (one, many) = (stream.upload(&[2.5_f64])?, stream.upload(&[4_u32, 5, 6])?);
    let mut out = stream.zeros::<u64>(12)?;
    let (weight, double) = (1.5_f32.to_bits(), 2.5_f64.to_bits());
    assert_eq!(size_of::<Pair>(), 8);
    let args = [
        Arg::value(true),
        Arg::value(()),
        Arg::value(7_u128 << 64 | 8),
        Arg::value(-2_i16),
        Arg::value([9, weight]),
        Arg::value([10_u16, 11, 12]),
        Arg::pointer(&one),
        Arg::slice(&many),
        Arg::pointer_mut(&mut out),
    ];
    // SAFETY: one thread writes twelve words.
    unsafe { project.launch("echo", LaunchConfig::new(1, 1), &args)? };
    assert_eq!(
        stream.download(&out)?,
        [
            1,
            8,
            7,
            u64::MAX - 1,
            9,
            weight.into(),
            10,
            12,
            double,
            3,
            6,
            0
        ]
    );
    Ok(())
}

fn a_slice_may_be_a_view_or_empty(device: &Device) -> Result<()> {
    let project = Project::load(device)?;
    let stream = &project.stream;
    let numbers = stream.upload(&Vec::from_iter((0..300_u16).map(f32::from)))?;
    let (nothing, mut sums) = (stream.zeros::<f32>(0)?, stream.zeros::<f32>(200)?);
    let (a, b) = (numbers.view(3..150)?, numbers.view(101..)?);
    for a in [Arg::slice(&a), Arg::slice(&nothing)] {
        let args = [a, Arg::slice(&b), Arg::pointer_mut(&mut sums)];
        // SAFETY: the second slice and the output are longer than the first.
        unsafe { project.launch("add", covering(200), &args)? };
    }
    let expected = (0..200_u16).map(|i| if i < 147 { f32::from(104 + 2 * i) } else { 0.0 });
    assert_eq!(stream.download(&sums)?, Vec::from_iter(expected));
    Ok(())
}

fn a_struct_may_borrow_device_memory(device: &Device) -> Result<()> {
    let project = Project::load(device)?;
    let stream = &project.stream;
    let coefficients = stream.upload(&[2_i32, 0, -1, 3, 5])?;
    let second = stream.upload(&[coefficients.address() + 12, 2])?;
    let (xs, mut out) = (stream.upload(&[-3, 0, 10])?, stream.zeros::<i32>(3)?);
    let args = [
        Arg::value([coefficients.address(), 3]),
        Arg::pointer(&second),
        Arg::slice(&xs),
        Arg::pointer_mut(&mut out),
    ];
    // SAFETY: the coefficients were written in this stream, and last until the download.
    unsafe { project.launch("compose", covering(3), &args)? };
    let expected = [-3, 0, 10].map(|x| 3 * (2 * x * x - 1) + 5);
    assert_eq!(stream.download(&out)?, expected);
    Ok(())
}

/// The arguments that make `weigh` give `±(2x + 1) + table.len() + 100`.
fn weigh<'a>(
    x: &'a impl Readable<f32>,
    negate: bool,
    table: &'a impl Readable<u8>,
    out: &'a mut impl Writable<f32>,
) -> [Arg<'a>; 7] {
    [
        Arg::slice(x),
        Arg::value(()),
        Arg::value(negate),
        Arg::value([2.0_f32, 1.0]),
        Arg::slice(table),
        Arg::value(100_u128 << 64 | 5),
        Arg::slice_mut(out),
    ]
}

fn slices_of_other_ptx_are_ordered_between_streams(device: &Device) -> Result<()> {
    crate::support::on_each_schedule(device, |device, [first, second, third]| {
        let function = device.load(SLICES)?.function("weigh")?;
        let (x, table) = (first.upload(&[1.0_f32, 2.0, 3.0])?, first.zeros(7)?);
        let (mut y, mut z) = (first.zeros(3)?, first.zeros(2)?);
        // SAFETY: the kernel keeps within both slices.
        unsafe {
            second.launch_raw(&function, covering(3), &weigh(&x, false, &table, &mut y))?;
            third.launch_raw(&function, covering(3), &weigh(&y, true, &table, &mut z))?;
        }
        assert_eq!(first.download(&z)?, [-114.0, -118.0]);
        Ok(())
    })
}

fn a_graph_keeps_slices_and_takes_new_ones(device: &Device) -> Result<()> {
    let Project { module, stream } = Project::load(device)?;
    let (add, other) = (
        module.function("add")?,
        device.load(SLICES)?.function("weigh")?,
    );
    let (x, table) = (stream.upload(&[1.0_f32, 2.0, 3.0])?, stream.zeros(7)?);
    let (mut doubled, mut out) = (stream.zeros::<f32>(3)?, stream.zeros(3)?);
    // SAFETY: all that `add` is given has one length, and `weigh` keeps within both slices.
    let (mut graph, last) = device.record(|g| unsafe {
        let args = [
            Arg::slice(&x),
            Arg::slice(&x),
            Arg::pointer_mut(&mut doubled),
        ];
        g.launch_raw(&add, covering(3), &args)?;
        g.launch_raw(
            &other,
            covering(3),
            &weigh(&doubled, false, &table, &mut out),
        )
    })?;
    drop((x, add, module));
    stream.replay(&mut graph)?;
    assert_eq!(stream.download(&out)?, [112.0, 116.0, 120.0]);

    let (tail, half) = (doubled.view(1..)?, table.view(..3)?);
    // SAFETY: as above.
    unsafe {
        graph.set_raw(
            last,
            &other,
            covering(3),
            &weigh(&tail, true, &half, &mut out),
        )?
    };
    stream.replay(&mut graph)?;
    assert_eq!(stream.download(&out)?, [94.0, 90.0, 120.0]);
    Ok(())
}
