//! How an [aligned](crate::Form::AlignedStrided) launch moves elementwise views in vectors.
//!
//! The host merges the axes that all the views can merge, which leaves them runs of one length. A run is
//! cut into *slots*, one for each thread: its vectors, and then each element that lies before the first or
//! after the last. The vectors start where the outputs are aligned, so a run may have any start and length.
//!
//! A thread takes its slot's number apart once, and each view then costs one multiply-add for each axis.

#![allow(unsafe_code)]

use crate::{Divisor, MAX_RANK};
#[cfg(not(target_os = "cuda"))]
use crate::{Layout, Param, WIDE_ACCESS};

/// A number for each merged axis, from the fastest: an element's coordinates, or a view's strides.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Axes([u32; MAX_RANK]);

impl Axes {
    /// The coordinates of a later element of the same run.
    #[inline(always)]
    pub fn along_run(mut self, distance: usize) -> Self {
        self.0[0] += distance as u32;
        self
    }

    /// Where these coordinates lie in a view with these strides.
    #[inline(always)]
    pub fn offset(self, strides: &Self) -> usize {
        let add = |sum, axis: usize| multiply_add(self.0[axis], strides.0[axis], sum);
        (0..MAX_RANK).rev().fold(0, add) as usize
    }
}

#[inline(always)]
fn multiply_add(a: u32, b: u32, mut sum: u64) -> u64 {
    cfg_select! {
        // SAFETY: it only computes. As Rust, LLVM would scale each product and add it to the address.
        target_os = "cuda" => unsafe {
            core::arch::asm!(
                "mad.wide.u32 {0}, {1}, {2}, {0};",
                inout(reg64) sum, in(reg32) a, in(reg32) b,
                options(pure, nomem, nostack),
            );
        }
        _ => sum += u64::from(a) * u64::from(b),
    }
    sum
}

/// A launch's slots. They follow the [`Strides`](crate::Strides) among its parameters.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Slots {
    count: u32,
    run_len: u32,
    /// The elements before the first run's first vector.
    head: u32,
    /// The strides of the view whose alignment decides that for the other runs.
    leader: Axes,
    /// The slots of a run, and then the extent of each axis but the slowest.
    extents: [Divisor<u32>; MAX_RANK - 1],
}

// SAFETY: it is `repr(C)`, and all its fields are made of `u32`.
#[cfg(not(target_os = "cuda"))]
unsafe impl bytemuck::Pod for Slots {}
// SAFETY: as above.
#[cfg(not(target_os = "cuda"))]
unsafe impl bytemuck::Zeroable for Slots {}

/// A vector, or one element.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    /// Of its first element, in row-major order.
    pub index: usize,
    /// Of the same element.
    pub coordinates: Axes,
    /// Whether it is a vector.
    pub is_vector: bool,
}

impl Slots {
    /// How many there are, in all runs.
    #[inline(always)]
    pub fn count(&self) -> u32 {
        self.count
    }

    /// The slot of a number below the count, for vectors of the launch's width. Where runs start at
    /// different alignments, some have slots to spare, which are `None`.
    #[inline(always)]
    pub fn get(&self, number: u32, vector_width: usize) -> Option<Slot> {
        let divide = |number: u32, axis: usize| {
            let quotient = self.extents[axis].quotient(number);
            (quotient, number - quotient * self.extents[axis].get())
        };
        let (run, slot) = divide(number, 0);
        let (rest, a) = divide(run, 1);
        let (rest, b) = divide(rest, 2);
        let (rest, c) = divide(rest, 3);
        let (e, d) = divide(rest, 4);
        let (start, width) = (Axes([0, a, b, c, d, e]), vector_width as u32);

        let back = |head: u32, axis: usize| {
            head.wrapping_sub(start.0[axis].wrapping_mul(self.leader.0[axis]))
        };
        let head = (1..MAX_RANK).fold(self.head, back) % width;
        let vectors = (self.run_len - head) / width;
        let column = match slot.checked_sub(vectors) {
            None => head + slot * width,
            Some(single) if single < head => single,
            Some(single) => single + vectors * width,
        };
        (slot < vectors || column < self.run_len).then_some(Slot {
            index: run as usize * self.run_len as usize + column as usize,
            coordinates: start.along_run(column as usize),
            is_vector: slot < vectors,
        })
    }
}

/// One of the views that share a launch's slots.
#[cfg(not(target_os = "cuda"))]
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub param: &'a Param,
    pub address: u64,
    pub strides: Axes,
}

#[cfg(not(target_os = "cuda"))]
impl View<'_> {
    /// The first run's vectors are aligned, and each later run is out of alignment as far as the leader's is.
    fn is_wide(&self, leader: &Axes, head: u32) -> bool {
        let bytes = |elements: u32| elements as usize * self.param.size;
        let mut axes = self.strides.0.iter().zip(leader.0);
        self.strides.0[0] == 1
            && (self.address as usize + bytes(head)).is_multiple_of(WIDE_ACCESS)
            && axes.all(|(own, leader)| bytes(own.abs_diff(leader)).is_multiple_of(WIDE_ACCESS))
    }
}

#[cfg(not(target_os = "cuda"))]
impl Axes {
    /// The strides of a merged layout, if they fit.
    pub(crate) fn strides_of(layout: &Layout) -> Option<Self> {
        let mut strides = Self::default();
        for (to, &stride) in strides.0.iter_mut().zip(layout.strides().iter().rev()) {
            *to = stride.try_into().ok()?;
        }
        Some(strides)
    }
}

#[cfg(not(target_os = "cuda"))]
impl Slots {
    /// For a launch that moves one element at a time.
    pub(crate) fn none() -> Self {
        Self {
            count: 0,
            run_len: 0,
            head: 0,
            leader: Axes::default(),
            extents: [Divisor::<u32>::new(1); _],
        }
    }

    /// For views of this merged shape. There are none unless every output, or else one input, can be
    /// [wide](Self::is_wide), half of each run is vectors, and the numbers fit 31 bits.
    pub(crate) fn new(shape: &[usize], views: &[View<'_>], width: usize) -> Option<Self> {
        let outputs = views.iter().filter(|view| view.param.writes());
        let adjacent = views.iter().filter(|view| view.strides.0[0] == 1);
        let leader = outputs.clone().chain(adjacent).next()?;
        let head = (0..width as u32).find(|&head| {
            (outputs.clone().chain([leader])).all(|view| view.is_wide(&leader.strides, head))
        })?;

        let (&run_len, others) = shape.split_last()?;
        let is_aligned = |&stride: &u32| stride.is_multiple_of(width as u32);
        let longest_head = match leader.strides.0[1..].iter().all(is_aligned) {
            true => head as usize,
            false => width - 1,
        };
        let vectors = run_len.checked_sub(longest_head)? / width;
        let of_run = run_len - vectors * (width - 1);
        let count = of_run * others.iter().product::<usize>();
        if vectors == 0 || 2 * vectors * width < run_len || count.max(run_len) > i32::MAX as usize {
            return None;
        }
        let mut slots = Self {
            count: count as u32,
            run_len: run_len as u32,
            head,
            leader: leader.strides,
            ..Self::none()
        };
        let extents = [of_run].into_iter().chain(others.iter().copied().rev());
        for (to, extent) in slots.extents.iter_mut().zip(extents) {
            *to = Divisor::<u32>::new(extent as u32);
        }
        Some(slots)
    }

    /// Whether each of a view's vectors is adjacent elements, from the boundary of a wide access.
    pub(crate) fn is_wide(&self, view: &View<'_>) -> bool {
        view.is_wide(&self.leader, self.head)
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;

    use super::*;
    use crate::{Access, Sharing};

    const INPUT: Param = Param::of::<u16>(1, Access::Read, Sharing::Elements);
    const OUTPUT: Param = Param::of::<f32>(1, Access::Write, Sharing::Elements);
    const WIDTH: usize = 8;

    fn view<'a>(param: &'a Param, start: u64, shape: &[usize], strides: &[usize]) -> View<'a> {
        View {
            param,
            address: 256 + start * param.size as u64,
            strides: Axes::strides_of(&Layout::new(shape, strides).unwrap()).unwrap(),
        }
    }

    #[test]
    fn slots_cover_each_element_once_and_wide_vectors_are_aligned() {
        for (cols, start) in (24..41).flat_map(|cols| (0..9).map(move |start| (cols, start))) {
            for pitches in [[48, 48], [48, cols], [cols, cols], [51, 43], [0, 44]] {
                let (shape, starts) = ([2, 5, cols], [3, start]);
                let views = [0, 1].map(|at| {
                    let strides = [7 * pitches[at], pitches[at], 1];
                    view([&INPUT, &OUTPUT][at], starts[at], &shape, &strides)
                });
                let slots = Slots::new(&shape, &views, WIDTH).unwrap();
                assert!(slots.is_wide(&views[1]));

                let mut indices = Vec::new();
                for slot in (0..slots.count()).filter_map(|number| slots.get(number, WIDTH)) {
                    let (row, col) = (slot.index / cols, slot.index % cols);
                    let len = if slot.is_vector { WIDTH } else { 1 };
                    assert!(col + len <= cols);
                    indices.extend(slot.index..slot.index + len);
                    for (view, pitch) in views.iter().zip(pitches) {
                        let offset = (row / 5 * 7 + row % 5) * pitch + col;
                        assert_eq!(slot.coordinates.offset(&view.strides), offset);
                        let address = view.address as usize + offset * view.param.size;
                        assert!(
                            !(slot.is_vector && slots.is_wide(view)) || address.is_multiple_of(16)
                        );
                    }
                }
                indices.sort();
                assert_eq!(indices, Vec::from_iter(0..10 * cols));
            }
        }
    }

    #[test]
    fn an_input_is_wide_where_it_keeps_in_step_with_the_output() {
        let shape = [9, 1001];
        let is_wide = |start, pitch| {
            let views = [
                view(&INPUT, start, &shape, &[pitch, 1]),
                view(&OUTPUT, 5, &shape, &[1024, 1]),
            ];
            Slots::new(&shape, &views, WIDTH)
                .unwrap()
                .is_wide(&views[0])
        };
        assert!(is_wide(5, 1024) && is_wide(13, 1008) && is_wide(5, 0));
        assert!(!is_wide(4, 1024) && !is_wide(5, 1001));
    }

    #[test]
    fn there_are_none_for_short_runs_scattered_outputs_or_too_many() {
        let count = |shape: &[usize], strides: &[usize]| {
            let views = [view(&OUTPUT, 0, shape, strides)];
            Slots::new(shape, &views, WIDTH).map(|slots| slots.count())
        };
        assert_eq!(count(&[9, 8], &[16, 1]), Some(9));
        assert_eq!(count(&[9, 19], &[24, 1]), Some(9 * (2 + 3)));
        assert_eq!(count(&[9, 7], &[16, 1]), None);
        assert_eq!(count(&[9, 64], &[128, 2]), None);
        assert_eq!(count(&[(1 << 31) - 1, 8], &[16, 1]), Some(i32::MAX as u32));
        assert_eq!(count(&[1 << 31, 8], &[16, 1]), None);
    }
}
