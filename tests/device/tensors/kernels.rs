//! Random views as the inputs and outputs of elementwise, row and tile kernels. Each test compares all
//! of the output's memory, so a write to a gap fails it.

use anyhow::{Result, ensure};
use ndarray::{Array, ArrayD, Axis, IxDyn};
use warpsmith::{Buffer, Call, Device, Stream};
use warpsmith_fixtures_cooperative::strided;

use super::random::{Sample, Sampler};
use crate::cases;

cases! {
    an_elementwise_kernel_takes_random_views,
    a_row_kernel_takes_random_views,
    a_tile_kernel_takes_random_views,
}

const ROUNDS: usize = 150;

/// A view, and its memory on the host and on the device.
struct Argument<T> {
    sample: Sample,
    values: Vec<T>,
    memory: Buffer<T>,
}

impl<T: bytemuck::Pod + From<u8>> Argument<T> {
    fn new(
        stream: &Stream,
        sampler: &mut Sampler,
        shape: &[usize],
        is_output: bool,
    ) -> Result<Self> {
        let sample = match is_output {
            true => sampler.output(shape)?,
            false => sampler.input(shape)?,
        };
        let values = Vec::from_iter(sampler.values::<u8>(sample.len).into_iter().map(T::from));
        let memory = stream.upload(&values)?;
        Ok(Self {
            sample,
            values,
            memory,
        })
    }

    fn array(&self) -> ArrayD<T> {
        self.sample.places.mapv(|place| self.values[place])
    }

    fn view(&self) -> warpsmith::Result<warpsmith::TensorView<'_, T, 6>> {
        self.sample.of(self.memory.view(..)?)
    }
}

impl Argument<u32> {
    fn expect(mut self, stream: &Stream, elements: &ArrayD<u32>) -> Result<()> {
        self.sample
            .scatter(&mut self.values, elements.iter().copied());
        let is_right = stream.download(&self.memory)? == self.values;
        ensure!(is_right, "{:?} is wrong", self.view()?);
        Ok(())
    }
}

/// In a stream, or as a graph.
fn run(stream: &Stream, round: usize, call: Call<'_>) -> warpsmith::Result<()> {
    match round % 4 {
        0 => stream.replay(&mut stream.device().record(|g| g.launch(call))?.0),
        _ => stream.launch(call),
    }
}

fn an_elementwise_kernel_takes_random_views(device: &Device) -> Result<()> {
    let stream = &device.stream()?;
    let sampler = &mut Sampler::new(stream)?;
    for round in 0..ROUNDS {
        let shape = sampler.shape();
        let narrowed = shape
            .iter()
            .map(|&extent| if sampler.rng.bool() { extent } else { 1 });
        let narrowed = Vec::from_iter(narrowed);
        let a = Argument::<u16>::new(stream, sampler, &shape, false)?;
        let b = Argument::<u32>::new(stream, sampler, &narrowed, false)?;
        let mut out = Argument::new(stream, sampler, &shape, true)?;
        out.sample.with_mut(out.memory.view_mut(..)?, |mut out| {
            let (a, b) = (a.view()?, b.view()?.broadcast());
            run(stream, round, strided::combine(&a, &b, &mut out))
        })?;
        let indices = Array::from_iter(0..a.array().len() as u32);
        let indices = indices.into_shape_with_order(IxDyn(&shape)).unwrap();
        out.expect(
            stream,
            &(a.array().mapv(u32::from) * 3 + b.array() + indices),
        )?;
    }
    Ok(())
}

fn a_row_kernel_takes_random_views(device: &Device) -> Result<()> {
    let stream = &device.stream()?;
    let sampler = &mut Sampler::new(stream)?;
    for round in 0..ROUNDS {
        let shape = sampler.shape();
        let last = Axis(shape.len() - 1);
        let (rows, cols) = (shape[..last.0].iter().product(), shape[last.0]);
        let mut data = Argument::new(stream, sampler, &shape, true)?;
        let weights = Argument::new(stream, sampler, &[cols], false)?;
        let mut sums = Argument::new(stream, sampler, &[rows], true)?;
        data.sample.with_mut(data.memory.view_mut(..)?, |data| {
            sums.sample.with_mut(sums.memory.view_mut(..)?, |mut sums| {
                let weights = weights.view()?;
                run(
                    stream,
                    round,
                    strided::double_and_add_sum(data.as_matrix(), &weights, &mut sums),
                )
            })
        })?;
        let added = (data.array() * weights.array())
            .sum_axis(last)
            .insert_axis(last);
        let new_data = data.array() * 2 + &added;
        let new_sums = sums.array() + added.to_shape(IxDyn(&[rows])).unwrap();
        data.expect(stream, &new_data)?;
        sums.expect(stream, &new_sums)?;
    }
    Ok(())
}

fn a_tile_kernel_takes_random_views(device: &Device) -> Result<()> {
    let stream = &device.stream()?;
    let sampler = &mut Sampler::new(stream)?;
    for round in 0..ROUNDS {
        let shape = sampler.shape();
        let (&cols, leading) = shape.split_last().unwrap();
        let x = Argument::new(stream, sampler, &[cols, leading.iter().product()], false)?;
        let mut data = Argument::new(stream, sampler, &shape, true)?;
        data.sample.with_mut(data.memory.view_mut(..)?, |data| {
            run(
                stream,
                round,
                strided::add_transposed(x.view()?.as_matrix(), data.as_matrix()),
            )
        })?;
        let expected = data.array() * 2 + x.array().t().to_shape(IxDyn(&shape)).unwrap();
        data.expect(stream, &expected)?;
    }
    Ok(())
}
