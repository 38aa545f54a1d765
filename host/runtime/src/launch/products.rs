//! Readies the operands and outputs of a kernel on the tensor cores.
//!
//! Its copies need rows of adjacent elements that begin at multiples of 16 bytes. Any other operand is *repacked*: copied
//! to the workspace first. So the kernel has one way to load, whatever the view.

use std::array;

use warpsmith_abi::facts::Facts;
use warpsmith_abi::products::{
    BOX_ROW_BYTES, COUNTER_BYTES, LOAD_ROWS, MAP_BYTES, MAPS_BYTES, STORE_ROWS, Tiled, splits,
};
use warpsmith_abi::{Layout, Param, Sharing, WIDE_ACCESS};

use super::entry::Entry;
use super::kernel::Kernel;
use super::prepare::{Allocate, Parts};
use super::tuned::Schedule;
use crate::backend::{Element, TensorMap};
use crate::memory::ALIGN;
use crate::{Device, Launch, Result};

const WIDE: u64 = WIDE_ACCESS as u64;
/// A tensor map's strides are below this many bytes.
const STRIDE_LIMIT: u64 = 1 << 40;

/// Lists that each launch reuses.
#[derive(Default)]
pub struct Repacking {
    arguments: Vec<Argument>,
    copies: Vec<Kernel>,
}

/// An operand or an output.
struct Argument {
    param: &'static Param,
    /// Its place among the kernel's maps.
    number: usize,
    address: u64,
    tiled: Tiled,
    /// If it is repacked, where in the scratch.
    repacked_at: Option<usize>,
}

/// For each output, its number of the narrowest tiles, and the most parts into which their sums may be split.
///
/// A kernel stores its product to any of them, and a small one may have more parts in all than a large one.
pub fn tiles_and_splits<'a>(
    launch: &'a Launch<'_>,
    facts: Facts,
) -> impl Iterator<Item = [usize; 2]> + 'a {
    let work = move |sharing| {
        let all = (launch.arguments()).filter(move |argument| argument.param.sharing == sharing);
        all.map(|argument| argument.words[2] as u32)
    };
    let steps = (work(Sharing::Operand).max()).filter(|_| facts.partial_bytes > 0);
    work(Sharing::Product)
        .map(move |tiles| [tiles, splits(tiles, steps.unwrap_or(0))].map(|count| count as usize))
}

/// The blocks that a schedule has work for, up to a `wave` of them.
pub fn tuned_blocks(launch: &Launch<'_>, schedule: Schedule, wave: u32) -> u32 {
    let outputs = (launch.arguments()).filter(|it| it.param.sharing == Sharing::Product);
    let units = outputs.map(|output| schedule.needs(&launch.tiled(output.param), wave)[0]);
    units.max().unwrap_or(0).min(wave as usize) as u32
}

/// Fills in `params`, and gives the kernels that must run first. With the schedule comes the number of multiprocessors.
#[inline(never)]
pub fn complete<'a>(
    device: &Device,
    launch: &Launch<'_>,
    (entry, schedule, wave): (&Entry, Schedule, u32),
    params: &mut [u8],
    Repacking { arguments, copies }: &'a mut Repacking,
    workspace: &mut Allocate<'_>,
) -> Result<&'a [Kernel]> {
    let mut bytes = Parts::<usize>::default();
    let mut allow_for = |tiles: usize, panels: usize| {
        bytes.zeroed = (bytes.zeroed).max((tiles * COUNTER_BYTES).next_multiple_of(ALIGN));
        bytes.scratch = (bytes.scratch).max(panels * entry.facts.partial_bytes);
    };
    for [tiles, splits] in tiles_and_splits(launch, entry.facts).filter(|[_, splits]| *splits > 1) {
        allow_for(tiles, tiles * splits);
    }
    if schedule != Schedule::Own {
        for output in (launch.arguments()).filter(|it| it.param.sharing == Sharing::Product) {
            let [_, tiles, panels] = schedule.needs(&launch.tiled(output.param), wave);
            allow_for(tiles, panels);
        }
    }
    arguments.clear();
    let mapped = launch
        .kernel()
        .params()
        .iter()
        .filter(|param| param.has_map());
    for (number, param) in mapped.enumerate() {
        if param.given_at.is_none_or(|at| params[at] != 0) {
            let mut argument = Argument::read(param, number, params);
            argument.plan(entry.facts, &mut bytes);
            if param.sharing == Sharing::Product {
                argument.tiled.tiling = schedule.tiling(&argument.tiled, wave);
            }
            arguments.push(argument);
        }
    }

    let addresses = match bytes == Parts::default() {
        true => Parts::default(),
        false => workspace(bytes)?,
    };
    copies.clear();
    for argument in arguments {
        if let Some(at) = argument.repacked_at {
            copies.push(argument.repack(device, addresses.scratch + at as u64, params)?);
        }
        (argument.tiled.counters, argument.tiled.partials) = (addresses.zeroed, addresses.scratch);
        params[argument.param.offset + Tiled::OFFSET..][..size_of::<Tiled>()]
            .copy_from_slice(bytemuck::bytes_of(&argument.tiled));
        if let Some(maps) = &entry.maps
            && let Some(mut map) = argument.map(addresses.zeroed)
        {
            let (whole, last) = params[maps.start + argument.number * MAPS_BYTES..][..MAPS_BYTES]
                .split_at_mut(MAP_BYTES);
            whole.copy_from_slice(&device.backend().encode_tensor_map(&map)?);
            map.tile[1] = map.extents[1] % map.tile[1];
            if argument.param.sharing == Sharing::Operand && map.tile[1] > 0 {
                last.copy_from_slice(&device.backend().encode_tensor_map(&map)?);
            }
        }
    }
    Ok(copies)
}

impl Argument {
    fn read(param: &'static Param, number: usize, params: &[u8]) -> Self {
        let record = &params[param.offset..][..param.record_size];
        Self {
            param,
            number,
            address: bytemuck::pod_read_unaligned(&record[..size_of::<u64>()]),
            tiled: bytemuck::pod_read_unaligned(&record[Tiled::OFFSET..]),
            repacked_at: None,
        }
    }

    fn is_empty(&self) -> bool {
        self.tiled.shape.contains(&0)
    }

    /// Its axes in the order of a tensor map's, from the one of adjacent elements on.
    fn axes(is_by_columns: bool) -> [usize; 4] {
        if is_by_columns {
            [2, 3, 1, 0]
        } else {
            [3, 2, 1, 0]
        }
    }

    /// Whether boxes can be copied where it lies.
    fn suits(&self, is_by_columns: bool) -> bool {
        let ([inner, others @ ..], Tiled { shape, strides, .. }) =
            (Self::axes(is_by_columns), self.tiled);
        let bytes = others.map(|axis| strides[axis] * self.param.size as u64);
        (shape[inner] == 1 || strides[inner] == 1)
            && (shape[others[0]] == 1 || bytes[0] != 0)
            && self.address.is_multiple_of(WIDE)
            && (bytes.iter()).all(|&bytes| bytes.is_multiple_of(WIDE) && bytes < STRIDE_LIMIT)
    }

    /// Decides how the kernel is to find its elements, and adds what that takes to `bytes`.
    fn plan(&mut self, facts: Facts, bytes: &mut Parts<usize>) {
        if self.param.sharing == Sharing::Product {
            // A copy to global memory writes on to the next 16 bytes past a row's end.
            let is_whole =
                (self.tiled.shape[3] as usize * self.param.size).is_multiple_of(WIDE_ACCESS);
            self.tiled.is_wide = (!self.is_empty() && is_whole && self.suits(false)).into();
            return;
        }
        let is_by_columns = match facts.adjacent >> (2 * self.number) & 3 {
            0 => !self.suits(false) && (self.suits(true) || self.tiled.strides[2] == 1),
            bits => bits == 2,
        };
        self.tiled.is_by_columns = is_by_columns.into();
        if self.is_empty() {
            // A tensor map has at least one element, so it gets a zero.
            bytes.zeroed = bytes.zeroed.max(ALIGN);
        } else if !self.suits(is_by_columns) {
            self.repacked_at = Some(bytes.scratch);
            let own = self.packed().1.saturating_mul(self.param.size);
            let end = bytes.scratch.saturating_add(own);
            bytes.scratch = end.checked_next_multiple_of(ALIGN).unwrap_or(usize::MAX);
        }
    }

    /// The extent of an axis, but 1 along a batch's axis that repeats one matrix.
    fn distinct(&self, axis: usize) -> usize {
        match axis < 2 && self.tiled.strides[axis] == 0 {
            true => 1,
            false => self.tiled.shape[axis] as usize,
        }
    }

    /// Its strides once it is repacked, and the elements that it then spans.
    fn packed(&self) -> ([usize; 4], usize) {
        let [inner, others @ ..] = Self::axes(self.tiled.is_by_columns != 0);
        let row = self.distinct(inner) * self.param.size;
        // A long row is quicker to copy if each box's part of it is one line of the cache.
        let align = if row > 8 * BOX_ROW_BYTES {
            BOX_ROW_BYTES
        } else {
            WIDE_ACCESS
        };
        let (mut strides, mut span) = ([1; 4], row.next_multiple_of(align) / self.param.size);
        for axis in others {
            strides[axis] = if self.distinct(axis) > 1 { span } else { 0 };
            span = span.saturating_mul(self.distinct(axis));
        }
        (strides, span)
    }

    /// Moves it to `to`, and gives the kernel that copies it there.
    fn repack(&mut self, device: &Device, to: u64, params: &mut [u8]) -> Result<Kernel> {
        let (shape, (strides, span)) = (
            array::from_fn::<_, 4, _>(|axis| self.distinct(axis)),
            self.packed(),
        );
        let layouts = [
            Layout::new(&shape, &strides)?,
            Layout::new(&shape, &self.tiled.strides.map(|stride| stride as usize))?,
        ];
        let copy = (device.strided_kernels()?).copy([to, self.address], layouts, self.param.size);
        (self.address, self.tiled.strides) = (to, strides.map(|stride| stride as u64));
        params[self.param.offset..][..Tiled::OFFSET]
            .copy_from_slice(bytemuck::bytes_of(&[to, span as u64]));
        Ok(copy)
    }

    /// Its tensor map, if the kernel uses one. An empty operand's is of the element at `zero`.
    fn map(&self, zero: u64) -> Option<TensorMap> {
        let (size, axes) = (self.param.size, Self::axes(self.tiled.is_by_columns != 0));
        let (element, rows) = match self.param.sharing {
            Sharing::Product if self.tiled.is_wide == 0 => return None,
            Sharing::Product => (Element::of_size(size)?, STORE_ROWS),
            _ if size == size_of::<f32>() => (Element::TF32, LOAD_ROWS),
            _ => (Element::of_size(size)?, LOAD_ROWS),
        };
        let extent = |axis| {
            if self.is_empty() {
                1
            } else {
                self.distinct(axis) as u64
            }
        };
        let stride = |&axis: &usize| match extent(axis) {
            1 => WIDE,
            _ => self.tiled.strides[axis] * size as u64,
        };
        Some(TensorMap {
            element,
            address: if self.is_empty() { zero } else { self.address },
            extents: axes.into_iter().map(extent).collect(),
            strides: axes[1..].iter().map(stride).collect(),
            tile: [BOX_ROW_BYTES / size, rows, 1, 1]
                .into_iter()
                .map(|extent| extent as u64)
                .collect(),
            swizzle: BOX_ROW_BYTES as u64,
        })
    }
}
