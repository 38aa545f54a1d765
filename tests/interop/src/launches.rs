//! `cust` alone launches the PTX of a project in rust-cuda's dialect.

use anyhow::{Context, Result, ensure};
use cust::context::{CurrentContext, ResourceLimit};
use cust::launch;
use cust::memory::{DeviceBuffer, DeviceCopy};
use cust::stream::{Stream, StreamFlags};

use crate::{Setting, check_equal, checks, numbers, product};

checks! {
    cust_passes_slices_and_pointers,
    cust_passes_every_kind_of_argument,
    cust_launches_with_static_and_dynamic_shared_memory,
    cust_launches_shuffles_and_atomics,
    cust_launches_glam_and_a_hash_crate,
    cust_launches_with_the_device_heap,
}

fn stream() -> Result<Stream> {
    Ok(Stream::new(StreamFlags::DEFAULT, None)?)
}

fn on_device<T: DeviceCopy>(values: &[T]) -> Result<DeviceBuffer<T>> {
    Ok(DeviceBuffer::from_slice(values)?)
}

fn on_host<T: DeviceCopy + Default>(stream: &Stream, buffer: &DeviceBuffer<T>) -> Result<Vec<T>> {
    stream.synchronize()?;
    Ok(buffer.as_host_vec()?)
}

fn cust_passes_slices_and_pointers(Setting { module, .. }: &Setting) -> Result<()> {
    let (stream, x, y) = (stream()?, numbers(1000, 1), numbers(1000, 2));
    let (a, b, sum) = (on_device(&x)?, on_device(&y)?, on_device(&[0_f32; 1000])?);
    // SAFETY: all three are as long.
    unsafe {
        launch!(module.add<<<4, 256, 0, stream>>>(
            a.as_device_ptr(), a.len(), b.as_device_ptr(), b.len(), sum.as_device_ptr()
        ))?;
    }
    let expected = Vec::from_iter(x.iter().zip(&y).map(|(x, y)| x + y));
    check_equal(&on_host(&stream, &sum)?, &expected)
}

fn cust_passes_every_kind_of_argument(Setting { module, .. }: &Setting) -> Result<()> {
    #[derive(Clone, Copy)]
    #[repr(transparent)]
    struct Pair(dialect::Pair);
    // SAFETY: it holds only numbers.
    unsafe impl DeviceCopy for Pair {}

    let (stream, pair) = (
        stream()?,
        Pair(dialect::Pair {
            count: 9,
            weight: 1.5,
        }),
    );
    let (one, many, out) = (
        on_device(&[2.5_f64])?,
        on_device(&[4_u32, 5, 6])?,
        on_device(&[1_u64; 12])?,
    );
    // SAFETY: one thread writes twelve words. The parameter of no size is not in the PTX.
    unsafe {
        launch!(module.echo<<<1, 1, 0, stream>>>(
            true, (7_u128 << 64 | 8), (-2_i16), pair, [10_u16, 11, 12],
            one.as_device_ptr(), many.as_device_ptr(), many.len(), out.as_device_ptr()
        ))?;
    }
    let (weight, double) = (1.5_f32.to_bits().into(), 2.5_f64.to_bits());
    let expected = [1, 8, 7, u64::MAX - 1, 9, weight, 10, 12, double, 3, 6, 0];
    check_equal(&on_host(&stream, &out)?, &expected)
}

fn cust_launches_with_static_and_dynamic_shared_memory(
    Setting { module, .. }: &Setting,
) -> Result<()> {
    let (stream, n) = (stream()?, 40_usize);
    let (x, y) = (numbers(n * n, 1), numbers(n * n, 2));
    let (a, b, c) = (on_device(&x)?, on_device(&y)?, on_device(&x)?);
    let values = Vec::from_iter(1000..1100_u32);
    let data = on_device(&values)?;
    // SAFETY: the shapes agree, and blocks of 16 by 16 cover them. Then each thread has an element,
    // and a word of shared memory.
    unsafe {
        launch!(module.multiply<<<(3, 3), (16, 16), 0, stream>>>(
            a.as_device_ptr(), a.len(), b.as_device_ptr(), b.len(), c.as_device_ptr(), n, n, n
        ))?;
        launch!(module.reverse<<<1, 100, 400, stream>>>(data.as_device_ptr()))?;
    }
    check_equal(&on_host(&stream, &c)?, &product(&x, &y))?;
    let reversed = values.iter().rev().zip(0..);
    let expected = reversed.map(|(x, t)| x * 10_u32.pow(t % 5) + 1099 % 256 + 7 + t % 2 * 2);
    check_equal(&on_host(&stream, &data)?, &Vec::from_iter(expected))
}

fn cust_launches_shuffles_and_atomics(Setting { module, .. }: &Setting) -> Result<()> {
    let (stream, x) = (stream()?, numbers(1000, 3));
    let (lanes, shuffled) = (
        on_device(&Vec::from_iter(100..132_u64))?,
        on_device(&[[[0_u64; 2]; 4]; 32])?,
    );
    let (values, total, seen) = (on_device(&x)?, on_device(&[0_f32])?, on_device(&[0_f32])?);
    let (negated, done) = (on_device(&[0_f64])?, on_device(&[0_u32])?);
    // SAFETY: each lane of a whole warp has an element of both. Then each pointer has its one.
    unsafe {
        launch!(module.shuffles<<<1, 32, 0, stream>>>(
            lanes.as_device_ptr(), lanes.len(), 3_u32, 32_u32, shuffled.as_device_ptr()
        ))?;
        launch!(module.sum<<<4, 256, 0, stream>>>(
            values.as_device_ptr(), values.len(), total.as_device_ptr(),
            negated.as_device_ptr(), done.as_device_ptr(), seen.as_device_ptr()
        ))?;
    }
    let expected = (0..32_u64).map(|t| {
        let sources = [
            Some(3),
            t.checked_sub(3),
            (t < 29).then_some(t + 3),
            Some(t ^ 3),
        ];
        sources.map(|from| [100 + from.unwrap_or(t), from.is_some().into()])
    });
    check_equal(&on_host(&stream, &shuffled)?, &Vec::from_iter(expected))?;
    let sum: f32 = x.iter().sum();
    check_equal(&on_host(&stream, &seen)?, &[sum])?;
    check_equal(&on_host(&stream, &negated)?, &[-f64::from(sum)])
}

fn cust_launches_glam_and_a_hash_crate(Setting { module, .. }: &Setting) -> Result<()> {
    let stream = stream()?;
    // At (3, 4, 0), with a brightness of 1.
    let particle = on_device(&[[3_f32, 4.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]])?;
    let (orbit, digest) = (on_device(&[0_f32; 4])?, on_device(&[0_u8; 32])?);
    let (text, lengths) = (on_device(b"abc")?, on_device(&[3_u32])?);
    // SAFETY: each has room for one result.
    unsafe {
        launch!(module.orbit<<<1, 32, 0, stream>>>(
            particle.as_device_ptr(), particle.len(), [0_f32, 0.0, 1.0], orbit.as_device_ptr()
        ))?;
        launch!(module.sha256<<<1, 32, 0, stream>>>(
            text.as_device_ptr(), text.len(), lengths.as_device_ptr(), lengths.len(), digest.as_device_ptr()
        ))?;
    }
    // The last is erf(1).
    let (found, expected) = (on_host(&stream, &orbit)?, [-0.8, 0.6, 0.0, 0.842_700_8]);
    let is_near = found
        .iter()
        .zip(expected)
        .all(|(a, b)| (a - b).abs() < 1e-6);
    ensure!(is_near, "{found:?} is not {expected:?}");
    let digest = String::from_iter(
        on_host(&stream, &digest)?
            .iter()
            .map(|byte| format!("{byte:02x}")),
    );
    check_equal(
        &[&*digest],
        &["ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"],
    )
}

fn cust_launches_with_the_device_heap(Setting { module, .. }: &Setting) -> Result<()> {
    // `format!` calls through pointers, so the driver cannot know how much stack it takes.
    let note = dialect::PTX.split("// warpsmith stack bytes: ").nth(1);
    let bytes = note
        .and_then(|rest| rest.lines().next())
        .context("the PTX names no stack size")?;
    CurrentContext::set_resource_limit(ResourceLimit::StackSize, bytes.parse()?)?;

    let (stream, of, out) = (
        stream()?,
        on_device(&[12_u32, 49])?,
        on_device(&[[0_u64; 3]; 2])?,
    );
    // SAFETY: no number is 0, and each has an element of the output.
    unsafe {
        launch!(module.divisors<<<1, 32, 0, stream>>>(of.as_device_ptr(), of.len(), out.as_device_ptr()))?;
    }
    let [twelve, forty_nine] = [*b",4,6,12,", *b"\x001,7,49,"].map(u64::from_be_bytes);
    check_equal(
        &on_host(&stream, &out)?,
        &[[6, 4, twelve], [3, 7, forty_nine]],
    )
}
