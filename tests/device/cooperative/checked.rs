//! The quick copy of checked code gives the values, the stores and the panics of the original.

use anyhow::{Result, bail, ensure};
use fastrand::Rng;
use warpsmith::{Buffer, Call, Device, Error};
use warpsmith_fixtures_cooperative::checked::*;

use super::random;
use crate::{Needs, cases};

cases! {
    a_filter_of_any_length_is_the_hosts: Needs::Quiet,
    each_narrow_integer_becomes_its_float,
    a_step_may_be_zero_negative_or_huge: Needs::Quiet,
    a_loop_may_count_down_to_an_equality: Needs::Quiet,
    narrow_counters_wrap: Needs::Quiet,
    a_counter_may_be_negative: Needs::Quiet,
    each_exit_gives_its_own_values: Needs::Quiet,
    a_guard_holds_back_its_load_and_its_check: Needs::Quiet,
    each_level_of_a_gather_is_checked: Needs::Quiet,
    a_pointer_may_change_its_buffer: Needs::Quiet,
    large_indices_keep_their_high_bits: Needs::Quiet,
    one_test_stands_for_each_of_its_neighbours: Needs::Quiet,
    a_division_by_zero_panics_in_its_turn: Needs::Quiet,
    stores_keep_their_order_up_to_a_panic: Needs::Quiet,
    a_load_sees_the_stores_before_it: Needs::Quiet,
    a_stretch_may_end_where_a_loop_begins: Needs::Quiet,
    a_slice_from_an_earlier_stretch_is_checked: Needs::Quiet,
    a_slice_from_an_earlier_loop_is_checked: Needs::Quiet,
    a_kernel_need_not_return: Needs::Quiet,
}

/// A value, or the message of a panic.
type Outcome<T = u32> = Result<T, String>;

fn at(values: &[u32], index: usize) -> Outcome {
    let len = values.len();
    (values.get(index).copied())
        .ok_or_else(|| format!("index out of bounds: the len is {len} but the index is {index}"))
}

fn hashed(values: &[u32]) -> u32 {
    (values.iter()).fold(0, |hash, &value| hash.wrapping_mul(31).wrapping_add(value))
}

fn outcome<T>(result: warpsmith::Result<T>) -> Result<Outcome<T>> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(Error::Panic(panic)) => Ok(Err(panic.message)),
        Err(error) => Err(error.into()),
    }
}

/// Mostly small, and else near a power of two at which the copy must give way.
fn scalar(draw: &mut Rng) -> usize {
    let edges = [0, 1 << 8, 1 << 28, 1 << 29, 1 << 31, 1 << 32, 1 << 63];
    match draw.u32(..8) {
        0..4 => draw.usize(..4),
        4..6 => draw.usize(..21),
        _ => usize::wrapping_add_signed(edges[draw.usize(..edges.len())], draw.isize(-3..=3)),
    }
}

/// Values that are mostly indices of any such buffer.
fn buffer(draw: &mut Rng) -> Vec<u32> {
    let len = [draw.usize(..21), draw.usize(20..70), 260][draw.usize(..3)];
    let value = |_| match draw.u32(..60) {
        0 => scalar(draw) as u32,
        _ => draw.u32(..20),
    };
    (0..len).map(value).collect()
}

type Words = Buffer<u32>;
type Launch = for<'a> fn(&'a Words, &'a Words, [usize; 3], &'a mut Words) -> Call<'a>;

macro_rules! launch {
    ($kernel:ident) => {
        |x, y, [a, b, n], out| $kernel(x, y, a, b, n, out)
    };
}

/// One thread must store what the reference does, and panic as it does.
fn compare_stores(
    device: &Device,
    launch: Launch,
    reference: impl Fn(&[u32], &[u32], [usize; 3], &mut [u32]) -> Outcome<()>,
) -> Result<()> {
    let stream = device.stream()?;
    for seed in 0..2000 {
        let draw = &mut Rng::with_seed(seed);
        let (x, y) = (buffer(draw), buffer(draw));
        let count = [seed as usize % 21, scalar(draw)][usize::from(seed % 4 == 0)];
        let scalars = [scalar(draw), scalar(draw), count];
        let mut stores = vec![0; 8];
        let expected = (reference(&x, &y, scalars, &mut stores), stores);

        let (xs, ys, mut out) = (stream.upload(&x)?, stream.upload(&y)?, stream.zeros(8)?);
        stream.launch(launch(&xs, &ys, scalars, &mut out).grid(1).block(1))?;
        let end = outcome(stream.synchronize())?;
        stream.accept_spoiled(&mut out)?;
        let found = (end, stream.download(&out)?);
        if found != expected {
            bail!("{found:?} is not {expected:?}, for {scalars:?} and the seed {seed}");
        }
    }
    Ok(())
}

/// The same for a kernel that ends by storing the hash of the values that the reference lists.
fn compare(
    device: &Device,
    launch: Launch,
    reference: impl Fn(&[u32], &[u32], [usize; 3], &mut Vec<u32>) -> Outcome<()>,
) -> Result<()> {
    compare_stores(device, launch, |x, y, scalars, out| {
        let mut values = Vec::new();
        reference(x, y, scalars, &mut values).map(|()| out[0] = hashed(&values))
    })
}

fn a_filter_of_any_length_is_the_hosts(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    // With one element too few only the last output panics, so the message is certain.
    for (len, missing) in (0..21).flat_map(|len| [(len, 0), (len, 1)]) {
        let taps = random(len, |random| random.u32(..100));
        let x = random(36 + len - missing, |random| random.u32(..100));
        let dot = |i| (0..len).map(|k| Ok(at(&x, i + k)? * taps[k])).sum();
        let expected: Outcome<Vec<u32>> = (0..37).map(dot).collect();
        let (xs, weights) = (stream.upload(&x)?, stream.upload(&taps)?);
        let mut out = stream.zeros(37)?;
        stream.launch(filter(&xs, &weights, &mut out))?;
        ensure!(outcome(stream.download(&out))? == expected, "{len} taps");
    }
    Ok(())
}

fn each_narrow_integer_becomes_its_float(device: &Device) -> Result<()> {
    let (stream, all) = (device.stream()?, || 0..=u16::MAX);
    let a = stream.upload(&Vec::from_iter(all().map(|x| x as u8)))?;
    let b = stream.upload(&Vec::from_iter(all().map(|x| x as i8)))?;
    let c = stream.upload(&Vec::from_iter(all()))?;
    let d = stream.upload(&Vec::from_iter(all().map(|x| x as i16)))?;
    let mut out = stream.zeros(1 << 16)?;
    stream.launch(narrow_to_floats(&a, &b, &c, &d, &mut out))?;
    for (x, found) in all().zip(stream.download(&out)?) {
        let expected = [x as u8 as f32, x as i8 as f32, x as f32, x as i16 as f32];
        // Bits tell 0 from -0.
        ensure!(found.map(f32::to_bits) == expected.map(f32::to_bits), "{x}");
    }
    Ok(())
}

fn a_step_may_be_zero_negative_or_huge(device: &Device) -> Result<()> {
    compare(device, launch!(any_step), |x, y, [mut a, b, n], seen| {
        for k in 0..n {
            seen.extend([at(x, a)?, at(y, 2 * k)?]);
            a = a.wrapping_add(b);
        }
        Ok(())
    })
}

fn a_loop_may_count_down_to_an_equality(device: &Device) -> Result<()> {
    compare(device, launch!(down_to), |x, y, [a, b, n], seen| {
        for k in 0..a.wrapping_sub(b) {
            seen.extend([at(x, a.wrapping_sub(k))?, at(y, n + k)?]);
        }
        Ok(())
    })
}

fn narrow_counters_wrap(device: &Device) -> Result<()> {
    // With a step of 0 and a long buffer, nothing else would end the loop.
    let launch: Launch = |x, y, [a, b, n], out| narrow_counters(x, y, a, b, n % 100, out);
    compare(device, launch, |x, y, [a, b, n], seen| {
        for k in 0..n % 100 {
            let word = b.wrapping_add(k.wrapping_mul(a)) % (1 << 32);
            seen.extend([at(x, (a % 256 + 247 + 3 * k) % 256)?, at(y, word)?]);
        }
        Ok(())
    })
}

fn a_counter_may_be_negative(device: &Device) -> Result<()> {
    compare(device, launch!(signed_counter), |x, y, [a, b, n], seen| {
        let first = (a as i32).wrapping_neg();
        for k in 0..i64::from(b as i32) - i64::from(first) {
            let index = (first + k as i32).wrapping_add(n as i32);
            seen.extend([at(x, index as usize)?, at(y, k as usize)?]);
        }
        Ok(())
    })
}

fn each_exit_gives_its_own_values(device: &Device) -> Result<()> {
    compare(device, launch!(three_exits), |x, y, [a, b, n], seen| {
        let mut last = 0;
        for k in 0..n.max(1) {
            let first = at(x, a + k)?;
            if first == 7 {
                last = hashed(seen);
                break;
            }
            last = at(y, k)?;
            if last as usize == b {
                last = first;
                break;
            }
            seen.push(first ^ last);
        }
        seen.extend([last, seen.len() as u32]);
        Ok(())
    })
}

fn a_guard_holds_back_its_load_and_its_check(device: &Device) -> Result<()> {
    compare(device, launch!(guarded_loads), |x, y, [a, b, n], seen| {
        for k in 0..n {
            if at(x, k)? % 2 == 1 {
                seen.push(at(y, a.wrapping_add(k))?);
            }
            seen.push(at(y, k.wrapping_sub(b)).unwrap_or(5));
        }
        Ok(())
    })
}

fn each_level_of_a_gather_is_checked(device: &Device) -> Result<()> {
    compare(device, launch!(gather_twice), |x, y, [a, b, n], seen| {
        for k in 0..n {
            let inner = at(y, at(x, a + k)? as usize)?;
            seen.push(at(x, b.wrapping_add(inner as usize))?);
        }
        Ok(())
    })
}

fn a_pointer_may_change_its_buffer(device: &Device) -> Result<()> {
    compare(device, launch!(swap_buffers), |x, y, [a, b, n], seen| {
        for k in 0..n {
            seen.push(at([x, y][k % 2], [a, b][k % 2].wrapping_add(k))?);
        }
        Ok(())
    })
}

fn large_indices_keep_their_high_bits(device: &Device) -> Result<()> {
    compare(device, launch!(guarded_sides), |x, y, scalars, seen| {
        let [a, b, n] = scalars.map(|each| each as isize as i128);
        for (values, index) in [
            (x, a - b + 3),
            (x, a * b + n),
            (y, n - 1),
            (y, a + b + 2 * n),
        ] {
            seen.push(at(values, index as usize)?);
        }
        Ok(())
    })
}

fn one_test_stands_for_each_of_its_neighbours(device: &Device) -> Result<()> {
    compare(device, launch!(nearby_indices), |x, y, scalars, seen| {
        let [a, b, n] = scalars.map(|each| each as isize as i128);
        for by in [2, 0, 5, 1, -1] {
            seen.push(at(x, (a + by) as usize)?);
        }
        for by in [3, 1, 0, 2] {
            seen.push(at(y, (4 * (b + by) + n) as usize)?);
        }
        Ok(())
    })
}

fn a_division_by_zero_panics_in_its_turn(device: &Device) -> Result<()> {
    let divide = |a: usize, b| a.checked_div(b).ok_or("attempt to divide by zero");
    compare(device, launch!(quotients), |x, y, [a, b, n], seen| {
        seen.extend([at(x, n)?, at(x, divide(a, b)?)?, at(y, a % b)?]);
        seen.push(at(y, divide(n, x[n] as usize)?)?);
        Ok(())
    })
}

fn stores_keep_their_order_up_to_a_panic(device: &Device) -> Result<()> {
    compare_stores(device, launch!(scatter_steps), |x, y, [a, b, n], out| {
        for k in 0..n {
            out[(a % 8 + k * (b % 8)) % 8] = at(x, k)?;
            out[k % 8] = at(y, x[k] as usize)?;
        }
        Ok(())
    })
}

fn a_load_sees_the_stores_before_it(device: &Device) -> Result<()> {
    compare_stores(device, launch!(read_back), |x, y, [a, b, n], out| {
        let slot = [1, at(x, a)?][n % 2];
        out[b % 2] = at(y, b)?;
        out[2] = at(x, n)?.wrapping_add(slot);
        out[3] = hashed(&[at(y, slot as usize)?, at(x, out[1] as usize)?]);
        Ok(())
    })
}

fn a_stretch_may_end_where_a_loop_begins(device: &Device) -> Result<()> {
    compare(device, launch!(loads_then_loop), |x, y, [a, b, n], seen| {
        seen.push(at(x, a)?);
        let mask = at(y, b)?;
        for k in 0..=n.wrapping_sub(1) {
            seen.push(at(x, k + (hashed(seen) & mask) as usize)?);
        }
        Ok(())
    })
}

fn a_slice_from_an_earlier_stretch_is_checked(device: &Device) -> Result<()> {
    let launch: Launch = launch!(slice_of_two_stretches);
    compare(device, launch, |x, y, [a, b, n], seen| {
        let start = at(y, 0)? as usize % 4;
        let rest = if start <= x.len() { &x[start..] } else { y };
        seen.extend([at(rest, a)?, at(y, 1)?]);
        seen.extend([at(y, at(rest, b)? as usize)?, at(y, at(rest, n)? as usize)?]);
        Ok(())
    })
}

fn a_slice_from_an_earlier_loop_is_checked(device: &Device) -> Result<()> {
    let launch: Launch = launch!(slice_of_two_loops);
    compare(device, launch, |x, y, [a, b, n], seen| {
        let end = x.iter().position(|&each| each as usize <= a);
        let (taken, rest) = x.split_at(end.map_or(x.len(), |end| end + 1));
        for &index in taken {
            seen.push(at(y, index as usize)?);
        }
        for k in 0..n {
            seen.push(at(y, at(rest, b + k)? as usize)?);
        }
        Ok(())
    })
}

fn a_kernel_need_not_return(device: &Device) -> Result<()> {
    compare_stores(device, launch!(never_returns), |x, y, [a, b, n], out| {
        let mut seen = vec![at(y, b)?, at(y, n)?];
        loop {
            seen.push(at(x, a + (seen.len() - 2))?);
            out[0] = hashed(&seen);
        }
    })
}
