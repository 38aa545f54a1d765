//! Shared memory, scatter and atomics.

use anyhow::Result;
use warpsmith::Device;
use warpsmith_fixtures_cooperative::memory as kernels;
use warpsmith_tests::assert_mentions;

use super::random;
use crate::cases;

cases! {
    launch_sized_shared_memory_passes_48_kib,
    too_much_shared_memory_is_refused,
    a_read_after_a_barrier_sees_the_new_value,
    a_range_test_on_both_sides_of_a_barrier_works,
    values_are_gathered_and_scattered,
    integer_atomics_match_the_cpu,
    float_atomics_add_into_a_zeroed_tally,
    an_atomic_sum_keeps_subnormals_and_zeros,
    the_last_block_sees_every_result,
}

fn launch_sized_shared_memory_passes_48_kib(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    // The last fits the 64 KiB of the oldest GPU.
    for len in [0, 1, 333, 13_001] {
        let mut values = random(len, |r| r.u32(..));
        let mut data = stream.upload(&values)?;
        stream.launch(kernels::reverse_through_shared(&mut data, len, len).grid(1))?;
        values.reverse();
        assert_eq!(stream.download(&data)?, values);
    }
    Ok(())
}

fn too_much_shared_memory_is_refused(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for (len, bytes) in [(1 << 20, "4194304"), (usize::MAX, "73786976294838206464")] {
        let error =
            stream.launch(kernels::reverse_through_shared(&mut stream.zeros(0)?, 0, len).grid(1));
        assert_mentions(
            error.unwrap_err(),
            &["`reverse_through_shared`", "shared memory", bytes],
        );
    }
    Ok(())
}

fn a_read_after_a_barrier_sees_the_new_value(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let mut out = stream.zeros(64)?;
    stream.launch(kernels::reads_across_a_barrier(&mut out).grid(1))?;
    let expected: Vec<_> = (0..64).map(|own| [own, 100 + (own + 31) % 64]).collect();
    assert_eq!(stream.download(&out)?, expected);
    Ok(())
}

fn a_range_test_on_both_sides_of_a_barrier_works(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for len in [7, 32, 45] {
        let (values, mut out) = (random(len, |r| r.u32(..1000)), stream.zeros(len)?);
        stream.launch(kernels::rotate_in_range(&stream.upload(&values)?, &mut out).grid(1))?;
        let expected: Vec<_> = (0..len)
            .map(|i| values[i] + values[(i + 1) % len])
            .collect();
        assert_eq!(stream.download(&out)?, expected);
    }
    Ok(())
}

fn values_are_gathered_and_scattered(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (table, from) = (random(100, |r| r.i16(..)), random(5001, |r| r.u32(..100)));
    let to: Vec<_> = (0..5001).map(|i| i * 7 % 6007).collect();
    let mut out = stream.zeros(6007)?;
    stream.launch(kernels::gather_scatter(
        &stream.upload(&from)?,
        &stream.upload(&table)?,
        &stream.upload(&to)?,
        &mut out,
    ))?;
    let mut expected = vec![0; 6007];
    for (&to, &from) in to.iter().zip(&from) {
        expected[to as usize] = table[from as usize];
    }
    assert_eq!(stream.download(&out)?, expected);
    Ok(())
}

fn integer_atomics_match_the_cpu(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    macro_rules! check {
        ($kernel:ident, $ty:ident) => {
            let mut values = random(3000, |r| r.$ty(..) | 0x100);
            let mut cells = stream.upload(&[0, 0, $ty::MAX, $ty::MIN, !0, 0, 0, 0, 0, 5])?;
            let mut swapped = stream.zeros(values.len())?;
            stream.launch(kernels::$kernel(
                &stream.upload(&values)?,
                &mut cells,
                &mut swapped,
            ))?;
            let fold = |start, f: fn($ty, $ty) -> $ty| values.iter().copied().fold(start, f);
            let expected = [
                fold(0, $ty::wrapping_add),
                fold(0, $ty::wrapping_sub),
                fold($ty::MAX, $ty::min),
                fold($ty::MIN, $ty::max),
                fold(!0, |all, x| all & (x | 1)),
                fold(0, |any, x| any | (x & 0x5555)),
                fold(0, |odd, x| odd ^ x),
                1,
                1,
            ];
            let cells = stream.download(&cells)?;
            assert_eq!(cells[..9], expected);

            // Each value that was swapped in came out again, or is still there.
            let mut seen = [stream.download(&swapped)?, vec![cells[9]]].concat();
            values.push(5);
            seen.sort();
            values.sort();
            assert_eq!(seen, values);
        };
    }
    check!(atomics_i32, i32);
    check!(atomics_u64, u64);
    Ok(())
}

fn float_atomics_add_into_a_zeroed_tally(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    // Quarters add exactly in any order.
    let values = random(5000, |r| f32::from(r.i8(..)) / 4.0);
    let (mut singles, mut doubles) = (stream.upload(&[9.0, 9.0])?, stream.upload(&[9.0])?);
    stream.launch(kernels::float_atomics(
        &stream.upload(&values)?,
        &mut singles,
        &mut doubles,
    ))?;
    let sum: f32 = values.iter().sum();
    assert_eq!(stream.download(&singles)?, [sum, 0.0]);
    assert_eq!(stream.download(&doubles)?, [-f64::from(sum)]);
    Ok(())
}

fn an_atomic_sum_keeps_subnormals_and_zeros(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    // Around the subnormals, and around the size from which they cannot change a sum.
    let sizes = [
        0,
        1,
        0x7f_ffff,
        1 << 23,
        (1 << 23) + 1,
        24 << 23,
        25 << 23,
        (26 << 23) - 1,
        26 << 23,
        127 << 23,
    ];
    let numbers = sizes.map(f32::from_bits).map(|size| [size, -size]).concat();
    let pairs = numbers
        .iter()
        .flat_map(|&old| numbers.iter().map(move |&x| (old, x)));
    let (old, x): (Vec<_>, Vec<_>) = pairs.unzip();
    let mut sums = stream.upload(&old)?;
    stream.launch(kernels::add_atomically(&stream.upload(&x)?, &mut sums))?;
    for ((old, x), sum) in old.iter().zip(x).zip(stream.download(&sums)?) {
        assert_eq!(sum.to_bits(), (old + x).to_bits(), "{old:e} + {x:e}");
    }

    let (mut singles, mut doubles) = (stream.zeros(1)?, stream.zeros(1)?);
    let least = stream.upload(&[f32::from_bits(1); 300])?;
    stream.launch(kernels::float_atomics(&least, &mut singles, &mut doubles))?;
    assert_eq!(stream.download(&singles)?[0].to_bits(), 300);
    Ok(())
}

fn the_last_block_sees_every_result(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (blocks, rounds) = if crate::is_quick(device) {
        (2000, 50)
    } else {
        (100, 4)
    };
    let (mut partials, mut counter, mut sum) = (
        stream.zeros(blocks as usize)?,
        stream.zeros(1)?,
        stream.zeros(1)?,
    );
    for seed in 0..rounds {
        let call = kernels::last_block_sums(
            &mut partials,
            &mut counter,
            &mut sum,
            seed,
            (seed % 2) as u8,
        );
        stream.launch(call.grid(blocks))?;
        assert_eq!(
            stream.download(&sum)?,
            [(0..blocks).map(|block| seed + block).sum::<u32>()]
        );
    }
    Ok(())
}
