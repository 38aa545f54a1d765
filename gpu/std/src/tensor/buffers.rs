//! A kernel's inputs and outputs.

use core::marker::PhantomData;

use bytemuck::Pod;
use warpsmith_abi::vector_width_of;

use super::Memory;
use crate::Grid;
use crate::layout::run::{Run, Share};
use crate::model::{self, Level};
use crate::owned::chain::{Chain, Source};
use crate::owned::sink::Sink;

/// An input, read element by element. As a [`Chain`] it gives each element's value.
///
/// All `In`, [`Out`] and [`InOut`] parameters of a kernel have the same shape, and each may be a
/// strided view. For a table of another length, take a `&[T]`.
#[derive(Clone, Copy, Debug)]
pub struct In<'launch, T, S = Grid> {
    memory: Memory<'launch, T>,
    pub(crate) share: S,
    borrow: PhantomData<&'launch [T]>,
}

/// This thread's share of an output. As a [`Chain`] it gives a [`Slot`] for each element.
///
/// An element that the kernel does not write keeps its value.
#[derive(Debug)]
pub struct Out<'launch, T, S = Grid> {
    pub(crate) memory: Memory<'launch, T>,
    share: S,
    borrow: PhantomData<&'launch mut [T]>,
}

/// This thread's share of a buffer that is changed in place. As a [`Chain`] it gives `&mut T`.
#[derive(Debug)]
pub struct InOut<'launch, T, S = Grid> {
    memory: Memory<'launch, T>,
    share: S,
    borrow: PhantomData<&'launch mut [T]>,
}

/// One element of an [`Out`], which can be written but not read.
#[must_use = "an element keeps its old value unless it is set"]
pub struct Slot<'launch, T> {
    /// Of a team's threads, only the leader has it. A [`Values`] may read it meanwhile.
    element: Option<*mut T>,
    level: Level,
    borrow: PhantomData<&'launch mut T>,
}

impl<T: Pod> Slot<'_, T> {
    /// Writes the element.
    #[inline(always)]
    pub fn set(self, value: T) {
        if let Some(element) = self.element {
            // SAFETY: the element is in bounds, and is this thread's.
            unsafe { model::element(element, self.level).write(value) };
        }
    }
}

/// The values of an [`InOut`], as they are when each pass reads them. [`InOut::split`] makes it.
#[derive(Clone, Copy, Debug)]
pub struct Values<'launch, T, S = Grid> {
    memory: Memory<'launch, T>,
    share: S,
    borrow: PhantomData<&'launch [T]>,
}

macro_rules! common {
    ($($buffer:ident),*) => {$(
        impl<'launch, T, S: Share> $buffer<'launch, T, S> {
            /// # Safety
            ///
            /// The buffer must have narrowed `share` and be lent for `'launch`: as an output, to
            /// this parameter alone.
            #[inline(always)]
            pub(crate) unsafe fn new(memory: Memory<'launch, T>, share: S) -> Self {
                Self { memory, share, borrow: PhantomData }
            }

            /// The length of the whole buffer or row, not of this thread's share.
            #[inline(always)]
            pub fn len(&self) -> usize {
                self.share.len()
            }

            /// Whether the whole buffer is empty.
            #[inline(always)]
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }
        }
    )*};
}

common!(In, Out, InOut);

impl<'launch, T, S: Share> In<'launch, T, S> {
    /// The whole input, for reading other threads' elements too, as a stencil does.
    ///
    /// # Panics
    ///
    /// If the host passed a view whose elements are not adjacent. A [`Tensor`](crate::Tensor) takes any.
    #[inline(always)]
    #[track_caller]
    pub fn as_slice(&self) -> &'launch [T] {
        // SAFETY: the buffer has at least this length, and nothing writes it during the launch.
        unsafe { self.memory.as_slice::<S>(self.share.len()) }
    }
}

impl<T: Pod, S: Share> Sink<T, S> for Out<'_, T, S> {
    const VECTOR_WIDTH: usize = vector_width_of(size_of::<T>());

    #[inline(always)]
    unsafe fn put<const N: usize>(&mut self, run: Run<N>, values: [T; N]) {
        if model::is_on() {
            // SAFETY: a model is never run. Its runs are of one element.
            unsafe { model::element(self.memory.at::<S, N>(run, 0), S::LEVEL).write(values[0]) };
        } else if S::is_leader() {
            // SAFETY: the run comes from this buffer's share.
            unsafe { self.memory.store::<S, N>(run, values) };
        }
    }
}

impl<'launch, T: Pod, S: Share> InOut<'launch, T, S> {
    /// Parts it into a chain of its values and an output, for changing several buffers in one pass,
    /// or a row in several.
    ///
    /// ```
    /// # use warpsmith_std::prelude::*;
    /// #[kernel]
    /// pub fn swap(a: InOut<f32>, b: InOut<f32>) {
    ///     let ((a, new_a), (b, new_b)) = (a.split(), b.split());
    ///     b.zip(a).store((new_a, new_b));
    /// }
    /// ```
    #[inline(always)]
    pub fn split(self) -> (Values<'launch, T, S>, Out<'launch, T, S>) {
        let Self { memory, share, .. } = self;
        let values = Values {
            memory,
            share,
            borrow: PhantomData,
        };
        // SAFETY: `values` reads only what this thread owns, and neither makes a reference.
        (values, unsafe { Out::new(memory, share) })
    }

    /// Replaces each element `x` with `f(x)`.
    #[inline(always)]
    pub fn update(self, f: impl Fn(T) -> T) {
        let indices = self.indices();
        self.update_with(
            indices,
            #[inline(always)]
            |x, _| f(x),
        );
    }

    /// Replaces each element `x` with `f(x, y)`, where `y` is the chain's value at the same index.
    #[inline(always)]
    pub fn update_with<C: Chain<S>>(self, other: C, f: impl Fn(T, C::Item) -> T) {
        let (old, out) = self.split();
        let new = old.zip(other).map(
            #[inline(always)]
            |(x, y)| f(x, y),
        );
        new.store(out);
    }
}

macro_rules! values {
    ($($buffer:ident, is written: $is_written:literal;)*) => {$(
        impl<T: Pod, S: Share> Source for $buffer<'_, T, S> {
            type Share = S;
            type Value = T;
            type Loaded<const N: usize> = [T; N];
            const VECTOR_WIDTH: usize = vector_width_of(size_of::<T>());

            #[inline(always)]
            fn share(&self) -> S {
                self.share
            }

            #[inline(always)]
            fn prefetch(&self, index: usize) {
                self.memory.prefetch(index);
            }

            #[inline(always)]
            unsafe fn load<const N: usize>(&self, run: Run<N>) -> [T; N] {
                if $is_written && model::is_on() {
                    warpsmith_abi::model::in_place(self.memory.first.cast());
                }
                // SAFETY: the run comes from this buffer's share.
                unsafe { self.memory.load::<S, N>(run, self.share.policy()) }
            }

            #[inline(always)]
            unsafe fn value<const N: usize>(&self, loaded: &[T; N], _: Run<N>, at: usize) -> T {
                loaded[at]
            }
        }
    )*};
}

values! {
    In, is written: false;
    Values, is written: true;
}

macro_rules! places {
    ($($buffer:ident gives $value:ty = |$element:ident| $wrap:expr, is read: $is_read:literal;)*) => {$(
        impl<'launch, T: Pod, S: Share> Source for $buffer<'launch, T, S> {
            type Share = S;
            type Value = $value;
            type Loaded<const N: usize> = ();

            #[inline(always)]
            fn share(&self) -> S {
                self.share
            }

            #[inline(always)]
            fn prefetch(&self, index: usize) {
                if $is_read {
                    self.memory.prefetch(index);
                }
            }

            #[inline(always)]
            unsafe fn load<const N: usize>(&self, _: Run<N>) {}

            #[inline(always)]
            unsafe fn value<const N: usize>(&self, (): &(), run: Run<N>, at: usize) -> $value {
                // SAFETY: the element is in bounds, and is asked for once. In the shares that an
                // `InOut` can have, every thread is a leader.
                unsafe {
                    let $element = self.memory.at::<S, N>(run, at);
                    $wrap
                }
            }
        }
    )*};
}

places! {
    Out gives Slot<'launch, T> = |element| Slot { element: S::may_write().then_some(element), level: S::LEVEL, borrow: PhantomData }, is read: false;
    InOut gives &'launch mut T = |element| &mut *model::element(element, S::LEVEL), is read: true;
}
