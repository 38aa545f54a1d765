//! Ordinary kernels take strided views, in any launch, and leave the gaps alone.

use anyhow::{Result, ensure};
use warpsmith::{Buffer, Call, Device, Stream, TensorView, TensorViewMut};
use warpsmith_fixtures_cooperative::strided as kernels;
use warpsmith_kernels as stock;
use warpsmith_tests::assert_mentions;

use super::random;
use crate::cases;

cases! {
    elements_are_read_and_written_through_any_strides,
    a_for_loop_updates_a_view_and_feeds_a_total,
    a_loop_behind_a_pointer_has_the_elements_that_a_chain_has,
    a_broadcast_input_takes_the_shape_of_the_others,
    rows_of_a_batch_are_updated_through_any_strides,
    tiles_are_updated_in_place_through_any_strides,
    a_staged_tile_is_read_through_any_strides,
    a_tensor_is_indexed_along_its_axes,
    a_range_needs_no_buffer_and_no_grid,
    a_box_gives_each_index_once,
    views_that_do_not_fit_are_refused,
    a_strided_input_is_not_a_slice,
}

/// Part of a buffer, with the references' own idea of where its elements lie.
#[derive(Clone, Copy, Debug)]
struct Part<const N: usize> {
    start: usize,
    shape: [usize; N],
    strides: [usize; N],
}

fn part<const N: usize>(start: usize, shape: [usize; N], strides: [usize; N]) -> Part<N> {
    Part {
        start,
        shape,
        strides,
    }
}

impl<const N: usize> Part<N> {
    /// Each element's place in the buffer, in row-major order.
    fn places(self) -> Vec<usize> {
        let axes = self.shape.into_iter().zip(self.strides);
        axes.fold(vec![self.start], |places, (extent, stride)| {
            let along = |place| (0..extent).map(move |index| place + index * stride);
            places.into_iter().flat_map(along).collect()
        })
    }

    /// Values for a buffer that holds it, and a little more.
    fn values(self) -> Vec<u32> {
        let last = self.places().into_iter().max().unwrap_or(self.start);
        random(last + 9, |random| random.u32(..100))
    }

    fn of<T: bytemuck::Pod>(self, buffer: &Buffer<T>) -> Result<TensorView<'_, T, N>> {
        Ok((buffer.view(self.start..)?).tensor_with_strides(self.shape, self.strides)?)
    }

    /// Lends the part of the buffer to `launch`.
    fn lend(
        self,
        buffer: &mut Buffer<u32>,
        launch: impl FnOnce(TensorViewMut<'_, u32, N>) -> Result<()>,
    ) -> Result<()> {
        launch((buffer.view_mut(self.start..)?).tensor_with_strides_mut(self.shape, self.strides)?)
    }
}

/// Launches in the runtime's own grid, or else in one that is too small.
fn launch(stream: &Stream, call: Call<'_>, is_small: bool) -> Result<()> {
    Ok(stream.launch(if is_small { call.grid((1, 2)) } else { call })?)
}

fn check_combine<const N: usize>(stream: &Stream, [a, b, out]: [Part<N>; 3]) -> Result<()> {
    let (x, y) = (
        Vec::from_iter(a.values().into_iter().map(|x| x as u16)),
        b.values(),
    );
    let mut expected = out.values();
    for (i, ((a, b), out)) in (a.places().into_iter().zip(b.places()).zip(out.places())).enumerate()
    {
        expected[out] = 3 * u32::from(x[a]) + y[b] + i as u32;
    }
    let (x, y) = (stream.upload(&x)?, stream.upload(&y)?);
    for is_small in [false, true] {
        let mut found = stream.upload(&out.values())?;
        out.lend(&mut found, |mut out| {
            launch(
                stream,
                kernels::combine(&a.of(&x)?, &b.of(&y)?, &mut out),
                is_small,
            )
        })?;
        ensure!(
            stream.download(&found)? == expected,
            "{a:?}, {b:?}, {out:?}"
        );
    }
    Ok(())
}

fn elements_are_read_and_written_through_any_strides(device: &Device) -> Result<()> {
    let stream = &device.stream()?;
    check_combine(stream, [3, 0, 2].map(|stride| part(1, [700], [stride])))?;
    // Pitched images: of whole vectors, and then with elements before or after those in each row.
    for (start, cols, pitch) in [
        (8, 40, 64),
        (1, 40, 64),
        (8, 41, 64),
        (8, 40, 65),
        (7, 303, 304),
        (2, 9, 12),
    ] {
        let pitched = part(start, [37, cols], [pitch, 1]);
        let dense = part(0, [37, cols], [cols, 1]);
        check_combine(stream, [pitched, dense, dense])?;
        check_combine(stream, [dense, dense, pitched])?;
        check_combine(stream, [pitched; 3])?;
    }
    check_combine(
        stream,
        [[1, 16], [1, 0], [24, 1]].map(|strides| part(0, [16, 24], strides)),
    )?;
    // Both inputs are gathered, from odd addresses.
    check_combine(
        stream,
        [
            part(1, [9, 16], [35, 2]),
            part(3, [9, 16], [17, 1]),
            part(4, [9, 16], [20, 1]),
        ],
    )?;
    // No two axes merge.
    for last in [16, 8, 3] {
        let strides = [
            [8, 24, 48, 240, 480, 1],
            [0, 8, 0, 16, 0, 1],
            [2048, 1024, 128, 48, 16, 1],
        ];
        check_combine(
            stream,
            strides.map(|strides| part(0, [3, 2, 5, 2, 3, last], strides)),
        )?;
    }
    check_combine(stream, [part(0, [5, 0], [7, 1]); 3])
}

fn a_for_loop_updates_a_view_and_feeds_a_total(device: &Device) -> Result<()> {
    let stream = &device.stream()?;
    for cols in [12, 13, 15] {
        let (data, by) = (
            part(4, [3, 50, cols], [16, 48, 1]),
            part(0, [3, 50, cols], [16, 0, 1]),
        );
        let (mut expected, added) = (data.values(), by.values());
        let (mut found, mut total) = (stream.upload(&expected)?, stream.zeros(1)?);
        let uploaded = stream.upload(&added)?;
        data.lend(&mut found, |mut data| {
            Ok(stream.launch(kernels::bump(&mut data, &by.of(&uploaded)?, &mut total))?)
        })?;
        for (at, by) in data.places().into_iter().zip(by.places()) {
            expected[at] += added[by];
        }
        let sum: u32 = data.places().into_iter().map(|at| expected[at]).sum();
        ensure!(stream.download(&found)? == expected && stream.download(&total)? == [sum]);

        let floats = stream.upload(&Vec::from_iter(expected.iter().map(|&x| x as f32)))?;
        let mut total = stream.zeros(1)?;
        stream.launch(stock::sum(&data.of(&floats)?, &mut total))?;
        ensure!(stream.download(&total)? == [sum as f32]);
    }
    Ok(())
}

fn a_loop_behind_a_pointer_has_the_elements_that_a_chain_has(device: &Device) -> Result<()> {
    let stream = &device.stream()?;
    for (start, pitch) in [(0, 64), (3, 43)] {
        let image = part(start, [37, 41], [pitch, 1]);
        let (old, mut expected) = (image.values(), vec![0; image.values().len()]);
        let (mut found, mut saved) = (stream.upload(&old)?, stream.upload(&expected)?);
        image.lend(&mut found, |mut data| {
            image.lend(&mut saved, |mut saved| {
                Ok(stream.launch(kernels::save_and_increment(&mut data, &mut saved))?)
            })
        })?;
        let mut new = old.clone();
        for at in image.places() {
            (expected[at], new[at]) = (old[at], old[at] + 1);
        }
        ensure!(stream.download(&saved)? == expected && stream.download(&found)? == new);
    }
    Ok(())
}

fn a_broadcast_input_takes_the_shape_of_the_others(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let x = stream.upload(&Vec::from_iter((0..48).map(|i| i as f32)))?;
    let (bias, mut out) = (
        stream.upload(&[100.0, 200.0, 300.0, 400.0])?,
        stream.zeros(48)?,
    );
    let permuted = x.tensor([3, 4, 4])?.permute([1, 0, 2])?;
    stream.launch(stock::vector_add(
        &bias.tensor([4])?.broadcast(),
        &permuted,
        &mut out,
    ))?;
    let expected =
        (0..48).map(|i| (i / 4 % 3 * 16 + i / 12 * 4 + i % 4 + 100 * (i % 4 + 1)) as f32);
    ensure!(stream.download(&out)? == Vec::from_iter(expected));
    Ok(())
}

fn rows_of_a_batch_are_updated_through_any_strides(device: &Device) -> Result<()> {
    let stream = &device.stream()?;
    // Short and long rows of whole vectors, ragged ones, transposed ones, and ones that spill.
    for (cols, strides, step, team) in [
        (24, [32, 64, 1], 1, None),
        (1200, [1204, 2408, 1], 1, None),
        (37, [40, 80, 1], 2, None),
        (36, [3, 1, 6], 0, None),
        (1100, [1104, 2208, 1], 1, Some(32)),
    ] {
        let (data, weights, sums) = (
            part(0, [2, 3, cols], strides),
            part(0, [cols], [step]),
            part(1, [2, 3], [1, 4]),
        );
        let (mut expected, by, mut expected_sums) =
            (data.values(), weights.values(), sums.values());
        let (mut found, mut found_sums) =
            (stream.upload(&expected)?, stream.upload(&expected_sums)?);
        let uploaded = stream.upload(&by)?;
        data.lend(&mut found, |data| {
            sums.lend(&mut found_sums, |mut sums| {
                let weights = weights.of(&uploaded)?;
                let call = kernels::double_and_add_sum(data.as_matrix(), &weights, &mut sums);
                Ok(stream.launch(
                    team.into_iter()
                        .fold(call, |call, team: u32| call.block(team)),
                )?)
            })
        })?;
        for (row, sum_at) in data.places().chunks(cols).zip(sums.places()) {
            let sum: u32 = (row.iter().zip(weights.places()))
                .map(|(&at, weight)| expected[at] * by[weight])
                .sum();
            row.iter()
                .for_each(|&at| expected[at] = 2 * expected[at] + sum);
            expected_sums[sum_at] += sum;
        }
        ensure!(stream.download(&found)? == expected, "{data:?}");
        ensure!(stream.download(&found_sums)? == expected_sums, "{data:?}");
    }
    Ok(())
}

fn tiles_are_updated_in_place_through_any_strides(device: &Device) -> Result<()> {
    let stream = &device.stream()?;
    let all = [[450, 90, 1], [500, 100, 1], [93, 372, 1], [5, 1, 21]];
    for (strides, is_small) in all.into_iter().zip([false, true, false, true]) {
        let data = part(3, [4, 5, 90], strides);
        let x = part(
            0,
            [90, 20],
            if strides == all[0] { [20, 1] } else { [2, 183] },
        );
        let (mut expected, values) = (data.values(), x.values());
        let (mut found, uploaded) = (stream.upload(&expected)?, stream.upload(&values)?);
        data.lend(&mut found, |data| {
            launch(
                stream,
                kernels::add_transposed(x.of(&uploaded)?, data.as_matrix()),
                is_small,
            )
        })?;
        let from = x.places();
        for (i, at) in data.places().into_iter().enumerate() {
            expected[at] = 2 * expected[at] + values[from[i % 90 * 20 + i / 90]];
        }
        ensure!(stream.download(&found)? == expected, "{data:?}");
    }
    Ok(())
}

fn a_staged_tile_is_read_through_any_strides(device: &Device) -> Result<()> {
    let stream = &device.stream()?;
    let (x, out) = (
        part(1, [2, 70, 66], [140, 290, 2]),
        part(0, [66, 140], [151, 1]),
    );
    let floats = |values: Vec<u32>| Vec::from_iter(values.into_iter().map(|x| x as f32));
    let (values, mut expected) = (floats(x.values()), floats(out.values()));
    let (uploaded, mut found) = (stream.upload(&values)?, stream.upload(&expected)?);
    let view = found.tensor_with_strides_mut(out.shape, out.strides)?;
    stream.launch(stock::transpose(x.of(&uploaded)?.as_matrix(), view))?;
    let from = x.places();
    for (i, at) in out.places().into_iter().enumerate() {
        expected[at] = values[from[i % 140 * 66 + i / 140]];
    }
    ensure!(stream.download(&found)? == expected);
    Ok(())
}

fn a_tensor_is_indexed_along_its_axes(device: &Device) -> Result<()> {
    let stream = &device.stream()?;
    let x = part(2, [8, 5, 3], [1, 40, 10]);
    let (values, from) = (x.values(), x.places());
    let uploaded = stream.upload(&values)?;
    for out in [[40, 8, 1], [12, 36, 1], [1, 3, 16]].map(|strides| part(0, [3, 5, 8], strides)) {
        let mut expected = out.values();
        let mut found = stream.upload(&expected)?;
        out.lend(&mut found, |out| {
            Ok(stream.launch(kernels::reverse_axes(x.of(&uploaded)?, out))?)
        })?;
        for (index, at) in out.places().into_iter().enumerate() {
            let (i, j, k) = (index / 40, index / 8 % 5, index % 8);
            expected[at] = values[from[k * 15 + j * 3 + i]] + values[from[j * 3 + i]];
        }
        ensure!(stream.download(&found)? == expected, "{out:?}");
    }
    let mut larger = stream.zeros(4 * 5 * 8)?;
    stream.launch(kernels::reverse_axes(
        x.of(&uploaded)?,
        larger.tensor_mut([4, 5, 8])?,
    ))?;
    assert_mentions(
        stream.synchronize().unwrap_err().to_string(),
        &["index out of bounds: the shape is ["],
    );
    Ok(())
}

fn a_range_needs_no_buffer_and_no_grid(device: &Device) -> Result<()> {
    let stream = &device.stream()?;
    let mut total = stream.zeros(1)?;
    for range in [0..0, 0..1, 5..3001, (1 << 40)..(1 << 40) + 77] {
        for is_small in [false, true] {
            launch(
                stream,
                kernels::sum_range(range.clone(), &mut total),
                is_small,
            )?;
            ensure!(
                stream.download(&total)? == [range.clone().sum::<usize>() as u64],
                "{range:?}"
            );
        }
    }
    Ok(())
}

fn a_box_gives_each_index_once(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let mut cube = stream.zeros(16 * 16 * 16)?;
    for shape in [[7, 13, 11], [1, 16, 1], [4, 0, 4]] {
        stream.launch(kernels::mark_box(shape, &mut cube))?;
        let is_inside =
            |i: usize| i / 256 < shape[0] && i / 16 % 16 < shape[1] && i % 16 < shape[2];
        ensure!(
            stream.download(&cube)? == Vec::from_iter((0..4096).map(|i| u32::from(is_inside(i))))
        );
    }
    let error = stream
        .launch(kernels::mark_box([1 << 30; 3], &mut cube))
        .unwrap_err();
    assert_mentions(error.to_string(), &["`points`", "2^63"]);
    Ok(())
}

fn views_that_do_not_fit_are_refused(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (x, mut out) = (stream.upload(&[1.0; 24])?, stream.zeros(24)?);
    let refusal = |call: Call<'_>| stream.launch(call).unwrap_err().to_string();
    let (wide, tall) = (x.tensor([4, 6])?, x.tensor([6, 4])?);

    let error = refusal(stock::vector_add(&wide, &tall, &mut out));
    assert_mentions(&error, &["vector_add", "`a`", "[4, 6]", "`b`", "[6, 4]"]);
    let error = refusal(stock::vector_add(
        &wide,
        &tall.select(0, 0)?.broadcast(),
        &mut out,
    ));
    assert_mentions(&error, &["[4, 6]", "[4]"]);
    let error = refusal(stock::vector_add(
        &wide.t()?,
        &tall,
        &mut out.view_mut(..23)?,
    ));
    assert_mentions(&error, &["`sum`", "[6, 4]", "[23]"]);
    assert_mentions(
        refusal(stock::scan(&wide.t()?, &mut out)),
        &["`x` must be dense"],
    );
    let error = refusal(stock::matvec(
        x.matrix(1, 24)?,
        &wide.t()?,
        &mut out.view_mut(..1)?,
    ));
    assert_mentions(&error, &["`x`", "evenly spaced"]);
    ensure!(stream.download(&out)? == [0.0; 24]);
    Ok(())
}

fn a_strided_input_is_not_a_slice(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (x, mut out) = (stream.upload(&[1, 2, 4, 8])?, stream.zeros(4)?);
    stream.launch(kernels::pair_sums(&x, &mut out.matrix_mut(2, 2)?.t()?))?;
    ensure!(stream.download(&out)? == [3, 12, 6, 9]);
    stream.launch(kernels::pair_sums(&x.matrix(2, 2)?.t()?, &mut out))?;
    assert_mentions(
        stream.synchronize().unwrap_err().to_string(),
        &["`as_slice`", "strided"],
    );
    Ok(())
}
