//! Device memory with guards around it.

#![allow(unsafe_code)]

use std::ops::Range;
use std::panic::Location;

use anyhow::{Result, bail};
use warpsmith::{Buffer, MatrixView, MatrixViewMut, Readable, Stream, View, ViewMut, Writable};
use warpsmith::{ReadableTensor, TensorView, TensorViewMut, WritableTensor};
use warpsmith_abi::{Region, Sealed, Strided};

use crate::element::has_bits_of;
use crate::{Approximate, Element, expect, expect_near};

/// A buffer of a [`Case`](crate::Case). A kernel takes it as it takes a `Buffer`.
///
/// Guard elements lie around it, so that a write outside it fails the test and a read outside it
/// spoils the result.
#[derive(Debug)]
pub struct Guarded<'a, T: Element> {
    stream: &'a Stream,
    buffer: Buffer<T>,
    inside: Range<usize>,
    guard: T,
}

impl<'a, T: Element> Guarded<'a, T> {
    /// There are `before` and `after` guards.
    pub(crate) fn new(
        stream: &'a Stream,
        values: &[T],
        guard: T,
        [before, after]: [usize; 2],
    ) -> Result<Self> {
        let all = [&vec![guard; before], values, &vec![guard; after]].concat();
        Ok(Self {
            stream,
            buffer: stream.upload(&all)?,
            inside: before..before + values.len(),
            guard,
        })
    }

    /// The elements, to read.
    pub fn view(&self) -> View<'_, T> {
        let view = self.buffer.view(self.inside.clone());
        view.expect("the elements lie in their buffer")
    }

    /// The elements, to write.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        let view = self.buffer.view_mut(self.inside.clone());
        view.expect("the elements lie in their buffer")
    }

    /// The elements as a tensor to read.
    pub fn tensor<const N: usize>(&self, shape: [usize; N]) -> Result<TensorView<'_, T, N>> {
        Ok(self.view().tensor(shape)?)
    }

    /// The elements as a tensor to write.
    pub fn tensor_mut<const N: usize>(
        &mut self,
        shape: [usize; N],
    ) -> Result<TensorViewMut<'_, T, N>> {
        // SAFETY: this is the region of `self`, which the view borrows mutably.
        Ok(unsafe { TensorViewMut::over((*self).region(), shape, None) }?)
    }

    /// The elements as a matrix to read.
    pub fn matrix(&self, rows: usize, cols: usize) -> Result<MatrixView<'_, T>> {
        Ok(self.view().matrix(rows, cols)?)
    }

    /// The elements as a matrix to write.
    pub fn matrix_mut(&mut self, rows: usize, cols: usize) -> Result<MatrixViewMut<'_, T>> {
        let len = self.inside.len();
        let error = warpsmith::Error::NotAMatrix { len, rows, cols };
        Ok(self.tensor_mut([rows, cols]).or(Err(error))?)
    }

    /// Downloads the elements. It fails if a guard has changed.
    #[track_caller]
    pub fn read(&self) -> Result<Vec<T>> {
        let all = self.stream.download(&self.buffer)?;
        let Range { start, end } = self.inside;
        let mut guards = (end..all.len()).chain((0..start).rev());
        if let Some(at) = guards.find(|&at| !has_bits_of(&all[at], &self.guard)) {
            bail!(
                "{:?} was written to [{}], outside a buffer of {} elements, at {}",
                all[at],
                at as isize - start as isize,
                end - start,
                Location::caller()
            );
        }
        Ok(all[start..end].to_vec())
    }

    /// Checks the guards, and compares the elements [by their bits](expect).
    #[track_caller]
    pub fn expect(&self, expected: impl IntoIterator<Item = T>) -> Result<()> {
        expect(&self.read()?, expected)
    }

    /// Checks the guards, and that each element is [near](crate::Near) its reference.
    #[track_caller]
    pub fn expect_near(&self, expected: impl IntoIterator<Item = T::Reference>) -> Result<()>
    where
        T: Approximate,
    {
        expect_near(&self.read()?, expected)
    }
}

impl<T: Element> Sealed for Guarded<'_, T> {}

// SAFETY: this is a part of the region of a buffer that `self` owns.
unsafe impl<T: Element> Readable<T> for Guarded<'_, T> {
    fn region(&self) -> Region<'_> {
        let mut region = self.buffer.region();
        region.address += (self.inside.start * size_of::<T>()) as u64;
        region.len = self.inside.len();
        region
    }
}

// SAFETY: `self` owns the buffer, is not `Clone`, and every view of it borrows it.
unsafe impl<T: Element> Writable<T> for Guarded<'_, T> {}

// SAFETY: a dense layout spans just its region.
unsafe impl<T: Element> ReadableTensor<T> for Guarded<'_, T> {
    fn strided(&self) -> Strided<'_> {
        self.region().into()
    }
}

// SAFETY: it is `Writable`, and a dense layout does not overlap.
unsafe impl<T: Element> WritableTensor<T> for Guarded<'_, T> {}

#[cfg(test)]
mod tests {
    use super::*;

    /// Only a GPU's cases have guards after a buffer.
    #[test]
    fn a_write_to_a_guard_on_either_side_is_found() -> Result<()> {
        let stream = warpsmith::Device::emulator()?.stream()?;
        for (at, index) in [(0, "[-2]"), (1, "[-1]"), (5, "[3]"), (8, "[6]")] {
            let mut guarded = Guarded::new(&stream, &[1, 2, 3], 9, [2, 4])?;
            guarded.expect([1, 2, 3])?;
            stream.write(&mut guarded.buffer.view_mut(at..=at)?, &[7])?;
            let error = guarded.expect([1, 2, 3]).unwrap_err().to_string();
            let wanted = format!("7 was written to {index}, outside a buffer of 3 elements");
            assert!(error.contains(&wanted), "{error}");
        }
        Ok(())
    }
}
