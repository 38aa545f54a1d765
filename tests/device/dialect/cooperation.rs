//! Shared memory, barriers, warps and atomics.

use anyhow::Result;
use warpsmith::{Arg, Device, LaunchConfig};
use warpsmith_fixtures::lower::reduce_lanes;

use super::{Project, covering, seeded};
use crate::cases;

cases! {
    static_shared_memory_multiplies_matrices,
    dynamic_shared_and_constant_memory_hold_their_values,
    barriers_count_votes,
    shuffles_keep_to_their_segments,
    votes_matches_and_reductions_keep_to_their_mask,
    a_reduction_is_the_same_as_one_instruction,
    atomic_floats_sum_a_grid,
    atomic_floats_work_on_the_stack_too,
    atomics_on_pointers_fold_integers,
}

fn static_shared_memory_multiplies_matrices(device: &Device) -> Result<()> {
    let (project, mut rng) = (Project::load(device)?, seeded()?);
    let (stream, [m, n, k]) = (&project.stream, [19_usize, 35, 40]);
    let [a, b] = [m * k, k * n].map(|len| Vec::from_iter((0..len).map(|_| rng.f32() - 0.5)));
    let (on_a, on_b, mut c) = (
        stream.upload(&a)?,
        stream.upload(&b)?,
        stream.zeros::<f32>(m * n)?,
    );
    let mut args = vec![
        Arg::slice(&on_a),
        Arg::slice(&on_b),
        Arg::pointer_mut(&mut c),
    ];
    args.extend([m, n, k].map(Arg::value));
    // SAFETY: the shapes agree, and the blocks are 16 by 16.
    unsafe { project.launch("multiply", LaunchConfig::new((3, 2), (16, 16)), &args)? };
    let element = |i: usize| (0..k).fold(0.0, |sum, j| sum + a[i / n * k + j] * b[j * n + i % n]);
    assert_eq!(
        stream.download(&c)?,
        Vec::from_iter((0..m * n).map(element))
    );
    Ok(())
}

fn dynamic_shared_and_constant_memory_hold_their_values(device: &Device) -> Result<()> {
    let (project, mut rng) = (Project::load(device)?, seeded()?);
    let values = Vec::from_iter((0..3 * 100).map(|_| rng.u32(..100_000)));
    let mut data = project.stream.upload(&values)?;
    let config = LaunchConfig::new(3, 100).shared_bytes(400);
    // SAFETY: each thread has an element, and a word of shared memory.
    unsafe { project.launch("reverse", config, &[Arg::pointer_mut(&mut data)])? };
    let expected = values.chunks(100).flat_map(|block| {
        let reversed = block.iter().rev().zip(0..);
        reversed.map(|(x, t)| x * 10_u32.pow(t % 5) + block[99] % 256 + 7 + t % 2 * 2)
    });
    assert_eq!(project.stream.download(&data)?, Vec::from_iter(expected));
    Ok(())
}

fn barriers_count_votes(device: &Device) -> Result<()> {
    let project = Project::load(device)?;
    let stream = &project.stream;
    let blocks = [[0_u32; 70], [6; 70], std::array::from_fn(|t| t as u32 % 3)];
    let (votes, mut out) = (
        stream.upload(blocks.as_flattened())?,
        stream.zeros::<[u32; 4]>(210)?,
    );
    let args = [Arg::slice(&votes), Arg::pointer_mut(&mut out)];
    // SAFETY: each thread has an element of both.
    unsafe { project.launch("census", LaunchConfig::new(3, 70), &args)? };
    let expected = [[0, 0, 0, 1], [70, 1, 1, 1], [46, 0, 1, 1]].map(|block| [block; 70]);
    assert_eq!(stream.download(&out)?, expected.as_flattened());
    Ok(())
}

fn shuffles_keep_to_their_segments(device: &Device) -> Result<()> {
    let (project, mut rng) = (Project::load(device)?, seeded()?);
    let (stream, values) = (
        &project.stream,
        Vec::from_iter((0..64).map(|_| rng.u64(..))),
    );
    let (input, mut out) = (stream.upload(&values)?, stream.zeros::<[[u64; 2]; 4]>(64)?);
    for width in [1_u32, 4, 16, 32] {
        for operand in [0_u32, 1, 3, 4, 21, 31] {
            let (by, within) = (Arg::value(operand), Arg::value(width));
            let args = [Arg::slice(&input), by, within, Arg::pointer_mut(&mut out)];
            // SAFETY: each thread of two whole warps has an element of both.
            unsafe { project.launch("shuffles", LaunchConfig::new(1, 64), &args)? };
            // As the CUDA programming guide has them.
            let expected = (0..64).map(|t: u32| {
                let segment = t - t % width..t - t % width + width;
                let sources = [
                    Some(segment.start + operand % width),
                    t.checked_sub(operand).filter(|from| segment.contains(from)),
                    Some(t + operand).filter(|from| segment.contains(from)),
                    Some(t ^ operand).filter(|&from| from < segment.end),
                ];
                sources.map(|from| [values[from.unwrap_or(t) as usize], from.is_some().into()])
            });
            let expected = Vec::from_iter(expected);
            assert_eq!(stream.download(&out)?, expected, "{operand} in {width}");
        }
    }
    Ok(())
}

const MASKS: [u32; 4] = [u32::MAX, 0x0000_ffff, 0xa5c0_0312, 1 << 31];

/// Three warps: of one value, of a few, and of any.
fn warps() -> Result<Vec<i32>> {
    let mut rng = seeded()?;
    let value = |t: usize| [-5, rng.i32(..).rem_euclid(3), rng.i32(..)][t / 32];
    Ok((0..96).map(value).collect())
}

/// The mask's lanes in thread `t`'s warp, each as its bit and its value.
fn members(values: &[i32], mask: u32, t: usize) -> impl Iterator<Item = (u32, i32)> + Clone {
    let all = (0..32).map(move |lane| (1 << lane, values[t / 32 * 32 + lane]));
    all.filter(move |(bit, _)| mask & bit != 0)
}

/// The sum, the signed least and greatest, the unsigned ones, and the AND, OR and XOR.
fn reductions(values: impl Iterator<Item = i32> + Clone) -> [u32; 8] {
    let operations: [fn(u32, u32) -> u32; 8] = [
        u32::wrapping_add,
        |a, b| (a as i32).min(b as i32) as u32,
        |a, b| (a as i32).max(b as i32) as u32,
        u32::min,
        u32::max,
        |a, b| a & b,
        |a, b| a | b,
        |a, b| a ^ b,
    ];
    operations.map(|operation| values.clone().map(|x| x as u32).reduce(operation).unwrap())
}

fn votes_matches_and_reductions_keep_to_their_mask(device: &Device) -> Result<()> {
    let (project, values) = (Project::load(device)?, warps()?);
    let (stream, input) = (&project.stream, project.stream.upload(&values)?);
    for mask in MASKS {
        let mut out = stream.zeros::<[u32; 14]>(96)?;
        let args = [
            Arg::slice(&input),
            Arg::value(mask),
            Arg::pointer_mut(&mut out),
        ];
        // SAFETY: each thread of three whole warps has an element of both.
        unsafe { project.launch("polls", LaunchConfig::new(1, 96), &args)? };
        for (t, found) in stream.download(&out)?.into_iter().enumerate() {
            if mask >> (t % 32) & 1 == 0 {
                assert_eq!(found, [0; 14]);
                continue;
            }
            let members = members(&values, mask, t);
            let those = |test: &dyn Fn(i32) -> bool| -> u32 {
                let passing = members.clone().filter(|&(_, value)| test(value));
                passing.map(|(bit, _)| bit).sum()
            };
            let (negative, same) = (those(&|x| x < 0), those(&|x| x == values[t]));
            let all_same = if same == mask { mask } else { 0 };
            let (all, any) = ((negative == mask).into(), (negative != 0).into());
            assert_eq!(found[..6], [1, all, any, negative, same, all_same]);
            assert_eq!(found[6..], reductions(members.map(|(_, value)| value)));
        }
    }
    Ok(())
}

/// An embedded kernel has PTX for `sm_90` too, where the project's has only `sm_75`'s shuffles.
fn a_reduction_is_the_same_as_one_instruction(device: &Device) -> Result<()> {
    let (stream, values) = (device.stream()?, warps()?);
    let (input, mut out) = (stream.upload(&values)?, stream.zeros(96)?);
    for mask in MASKS {
        // SAFETY: each thread of three whole warps has an element of both.
        stream.launch(unsafe { reduce_lanes(LaunchConfig::new(1, 96), &input, mask, &mut out) })?;
        let found = stream.download(&out)?;
        for t in (0..96).filter(|t| mask >> (t % 32) & 1 == 1) {
            let members = members(&values, mask, t);
            assert_eq!(found[t], reductions(members.map(|(_, value)| value)));
        }
    }
    Ok(())
}

fn atomic_floats_sum_a_grid(device: &Device) -> Result<()> {
    let (project, mut rng) = (Project::load(device)?, seeded()?);
    let stream = &project.stream;
    // Whole numbers, so that the order of adding does not show.
    let values = Vec::from_iter((0..1000).map(|_| f32::from(rng.u8(..))));
    let input = stream.upload(&values)?;
    let (mut total, mut seen) = (stream.zeros::<f32>(1)?, stream.zeros::<f32>(1)?);
    let (mut negated, mut done) = (stream.zeros::<f64>(1)?, stream.zeros::<u32>(1)?);
    let args = [
        Arg::slice(&input),
        Arg::pointer_mut(&mut total),
        Arg::pointer_mut(&mut negated),
        Arg::pointer_mut(&mut done),
        Arg::pointer_mut(&mut seen),
    ];
    // SAFETY: each pointer has its one element.
    unsafe { project.launch("sum", covering(1000), &args)? };
    let sum: f32 = values.iter().sum();
    assert_eq!(
        [stream.download(&total)?, stream.download(&seen)?],
        [[sum]; 2]
    );
    assert_eq!(stream.download(&negated)?, [-f64::from(sum)]);
    Ok(())
}

fn atomic_floats_work_on_the_stack_too(device: &Device) -> Result<()> {
    let project = Project::load(device)?;
    let stream = &project.stream;
    let (mut cell, mut out) = (stream.zeros::<f64>(1)?, stream.zeros::<[f64; 6]>(2)?);
    let (x, y) = (Arg::value(1.75), Arg::value(-0.625));
    let args = [
        x,
        y,
        Arg::pointer_mut(&mut cell),
        Arg::pointer_mut(&mut out),
    ];
    // SAFETY: one thread has both to itself.
    unsafe { project.launch("methods", LaunchConfig::new(1, 1), &args)? };
    // The fractions are .001 and .010 in binary, and that of 1.75 is .110.
    let expected = [1.75, 1.125, -1.375, 1.25, -1.25, -0.625];
    assert_eq!(stream.download(&out)?, [expected; 2]);
    assert_eq!(stream.download(&cell)?, [-1.25]);

    use std::sync::atomic::Ordering::{AcqRel, Release, SeqCst};
    let on_host = warpsmith_std::atomic::AtomicF64::new(1.75);
    let found = [
        on_host.fetch_add(-0.625, SeqCst),
        on_host.fetch_or(-0.625, AcqRel),
        on_host.fetch_and(1.75, Release),
        on_host.fetch_xor(-0.0, SeqCst),
        on_host.fetch_sub(-0.625, SeqCst),
        on_host.load(SeqCst),
    ];
    assert_eq!(found, expected);
    Ok(())
}

fn atomics_on_pointers_fold_integers(device: &Device) -> Result<()> {
    let (project, mut rng) = (Project::load(device)?, seeded()?);
    let (stream, values) = (
        &project.stream,
        Vec::from_iter((0..300).map(|_| rng.i32(..))),
    );
    let (input, mut folds) = (
        stream.upload(&values)?,
        stream.upload(&[0, i32::MAX, i32::MIN, 0])?,
    );
    let (mut claims, mut size) = (stream.zeros::<u64>(1)?, stream.zeros::<u32>(1)?);
    let args = [
        Arg::slice(&input),
        Arg::pointer_mut(&mut folds),
        Arg::pointer_mut(&mut claims),
        Arg::pointer_mut(&mut size),
    ];
    // SAFETY: there are four folds, and one of each of the others.
    unsafe { project.launch("tallies", covering(300), &args)? };
    let [sum, least, greatest, .., xor] = reductions(values.into_iter()).map(|x| x as i32);
    assert_eq!(stream.download(&folds)?, [sum, least, greatest, xor]);
    assert_eq!(stream.download(&claims)?, [(1 << 40) + 1]);
    assert_eq!(stream.download(&size)?, [300]);
    Ok(())
}
