//! What an output should hold, and the check that it does.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fmt::Debug;

use anyhow::{Result, ensure};
use bytemuck::{Pod, bytes_of};
use rayon::prelude::*;
use warpsmith::{Buffer, Pinned, Stream, View};

pub trait Element: Pod + Debug + Send + Sync {}

impl<T: Pod + Debug + Send + Sync> Element for T {}

type CheckRow<'a, T> = dyn Fn(usize, &[T]) -> Result<()> + Sync + 'a;

/// An output, which is checked a row at a time on many threads. It starts as zeros.
pub struct Expected<'a, T> {
    len: usize,
    cols: usize,
    check_row: Box<CheckRow<'a, T>>,
    start: Option<View<'a, T>>,
    of_peer: Option<Box<Self>>,
}

impl<'a, T: Element> Expected<'a, T> {
    /// `check` gets each row's number and elements. The last row may be short.
    pub fn rows(
        len: usize,
        cols: usize,
        check: impl Fn(usize, &[T]) -> Result<()> + Sync + 'a,
    ) -> Self {
        Self {
            len,
            cols,
            check_row: Box::new(check),
            start: None,
            of_peer: None,
        }
    }

    /// `check` gets each element's index and value.
    pub fn each(len: usize, check: impl Fn(usize, T) -> Result<()> + Sync + 'a) -> Self {
        const COLS: usize = 256;
        Self::rows(len, COLS, move |row, found| {
            (row * COLS..)
                .zip(found)
                .try_for_each(|(i, &found)| check(i, found))
        })
    }

    /// Element `i` has the bits of `value(i)`.
    pub fn exact(len: usize, value: impl Fn(usize) -> T + Sync + 'a) -> Self {
        Self::each(len, move |i, found| {
            let value = value(i);
            ensure!(
                bytes_of(&found) == bytes_of(&value),
                "element {i} is {found:?}, not {value:?}"
            );
            Ok(())
        })
    }

    /// For work in place.
    pub fn starting_from(mut self, start: View<'a, T>) -> Self {
        self.start = Some(start);
        self
    }

    /// For a peer that moves the same bytes, to another end.
    pub fn but_of_the_peer(mut self, other: Self) -> Self {
        self.of_peer = Some(Box::new(other));
        self
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn of_peer(&self) -> &Self {
        self.of_peer.as_deref().unwrap_or(self)
    }

    /// Does the work on a new output, checks that, and returns it.
    pub fn check(
        &self,
        stream: &Stream,
        work: impl FnOnce(&mut Buffer<T>) -> Result<()>,
    ) -> Result<Buffer<T>> {
        let mut out = stream.zeros(self.len)?;
        if let Some(start) = &self.start {
            stream.copy(&mut out, start)?;
        }
        work(&mut out)?;
        with_staging(stream, |staging| {
            let step = staging.len() / self.cols * self.cols;
            for start in (0..self.len).step_by(step) {
                let len = step.min(self.len - start);
                stream.copy(
                    &mut staging.view_mut(..len)?,
                    &out.view(start..start + len)?,
                )?;
                let (first, check_row) = (start / self.cols, &self.check_row);
                staging.read()?[..len]
                    .par_chunks(self.cols)
                    .enumerate()
                    .try_for_each(|(row, found)| check_row(first + row, found))?;
            }
            Ok(())
        })?;
        Ok(out)
    }
}

/// Element `i` is within `bound` of `value`. A NaN is not.
#[inline]
pub fn near(i: usize, found: impl Into<f64>, value: f64, bound: f64) -> Result<()> {
    let found = found.into();
    ensure!(
        (found - value).abs() <= bound,
        "element {i} is {found}, not within {bound:e} of {value}"
    );
    Ok(())
}

/// Pinned memory is several times quicker to download to, but slow to allocate, so it is kept.
fn with_staging<T: Pod>(
    stream: &Stream,
    work: impl FnOnce(&mut Pinned<T>) -> Result<()>,
) -> Result<()> {
    const BYTES: usize = 128 << 20;
    thread_local! {
        // Never freed: a thread's destructors may run after the driver's.
        static KEPT: RefCell<HashMap<TypeId, &'static mut dyn Any>> = RefCell::default();
    }
    KEPT.with_borrow_mut(|kept| {
        let staging = match kept.entry(TypeId::of::<T>()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let pinned = stream.device().pinned::<T>(BYTES / size_of::<T>())?;
                entry.insert(Box::leak(Box::new(pinned)))
            }
        };
        work(staging.downcast_mut().expect("it is kept under its type"))
    })
}
