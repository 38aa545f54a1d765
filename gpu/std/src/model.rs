//! The device library's side of [the model](warpsmith_abi::model) that the builder checks.

#![allow(unsafe_code)]

use core::ptr::NonNull;

use bytemuck::Pod;
use warpsmith_abi::model as marker;
pub use warpsmith_abi::model::{Group, Level, is_on};

use crate::op::Op;

/// A walk over a thread's share. Outside the model it holds nothing of use.
#[derive(Clone, Copy, Debug)]
pub struct Walk {
    token: u32,
    is_own: bool,
    cut: Option<usize>,
}

impl Walk {
    #[inline(always)]
    pub fn new(level: Level) -> Self {
        Self {
            token: if is_on() { marker::begin(level) } else { 0 },
            is_own: false,
            cut: None,
        }
    }

    /// The same walk, for an author who knows that it covers only one thread's part.
    #[inline(always)]
    pub fn own(self) -> Self {
        Self {
            is_own: true,
            ..self
        }
    }

    /// The same walk, which ends at this index if there is one.
    #[inline(always)]
    pub fn cut(self, cut: Option<usize>) -> Self {
        Self { cut, ..self }
    }

    /// Only the model may call it.
    #[inline(always)]
    pub fn step(self) -> Option<usize> {
        let (is_whole, cut) = (self.cut.is_none(), self.cut.unwrap_or(0));
        if marker::has_next(self.token, self.is_own, is_whole, cut) {
            Some(marker::index(self.token))
        } else {
            None
        }
    }

    /// Notes a step that goes by position.
    #[inline(always)]
    pub fn by_position(self) {
        if is_on() {
            marker::position(self.token, self.is_own);
        }
    }
}

/// `Some(item)`, in which LLVM knows that the item's own bits do not spell `None`. The model's loop
/// would otherwise seem to have a second way out.
#[inline(always)]
pub fn some<T>(item: T) -> Option<T> {
    /// rustc would answer this by itself if it could see it, and then tell LLVM nothing.
    #[inline(never)]
    fn is_some<T>(item: &Option<T>) -> bool {
        marker::length();
        item.is_some()
    }
    let item = Some(item);
    // SAFETY: it was just made so.
    unsafe { core::hint::assert_unchecked(is_some(&item)) };
    item
}

/// Marks the buffer of an owned output.
#[inline(always)]
pub fn output<T>(buffer: *mut T) -> *mut T {
    if is_on() {
        marker::output(buffer.cast()).cast()
    } else {
        buffer
    }
}

/// Marks an element of an output that is about to be written.
#[inline(always)]
pub fn element<T>(element: *mut T, level: Level) -> *mut T {
    if is_on() {
        let element = marker::element(element.cast(), level);
        // SAFETY: the marker stands for the element itself.
        unsafe { NonNull::new_unchecked(element).as_ptr().cast() }
    } else {
        element
    }
}

/// Marks a value that goes into a reduction or a scan, and so is as much a result as one that is stored.
#[inline(always)]
pub fn result<T: Pod>(value: T, level: Level) {
    if is_on() {
        // SAFETY: a model is never run.
        unsafe { element(NonNull::<T>::dangling().as_ptr(), level).write(value) };
    }
}

/// Takes one more of a chain's values into a thread's part of their reduction.
#[inline(always)]
pub fn accumulate<T: Pod>(op: impl Op<T>, part: T, value: T, level: Level) -> T {
    result(value, level);
    let part = op.combine(part, value);
    if is_on() {
        let copy = part;
        marker::folded((&raw const copy).cast());
    }
    part
}

/// Stands for a reduction over a group of threads. Only the model may call it.
#[inline(always)]
pub fn combine<T: Pod, O: Op<T>>(group: Group, _: O, value: T) -> T {
    let result = marker::combine(
        (&raw const value).cast(),
        group,
        !O::IS_IDEMPOTENT,
        O::OPERATION,
    );
    // SAFETY: a model is never run.
    unsafe { result.cast::<T>().read() }
}
