//! Kernels whose parameters are `bool`, enums, `Option`s and structs.

#![allow(missing_docs)]

use core::num::NonZeroU32;
use core::sync::atomic::Ordering::Relaxed;

use bytemuck::Pod;
use warpsmith_std::prelude::*;

/// Its discriminants are not its positions.
#[derive(Clone, Copy, Debug, KernelParam)]
pub enum Rule {
    Add = 7,
    Subtract = -1,
    Multiply = 0,
}

impl Rule {
    fn apply(self, a: u32, b: u32) -> u32 {
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Subtract => a.wrapping_sub(b),
            Self::Multiply => a.wrapping_mul(b),
        }
    }
}

#[kernel]
pub fn combine(
    flips: bool,
    x: In<u32>,
    rule: Rule,
    by: Option<u32>,
    shift: Option<NonZeroU32>,
    out: Out<u32>,
) {
    let (by, shift) = (by.unwrap_or(10), shift.map_or(0, NonZeroU32::get));
    x.map(|x| {
        rule.apply(if flips { !x } else { x }, by)
            .wrapping_shl(shift)
    })
    .store(out);
}

/// It has padding within and at its end, and borrows nothing.
#[derive(Clone, Copy, KernelParam)]
pub struct Settings {
    pub flips: bool,
    pub by: u64,
    pub rule: Rule,
    pub extra: u8,
}

#[derive(KernelParam)]
pub struct Pair<'a, T: Pod>(pub In<'a, T>, pub Out<'a, T>);

#[derive(KernelParam)]
pub struct Stage<'a> {
    pub enabled: bool,
    pub table: &'a [u32],
    pub data: Pair<'a, u32>,
    pub settings: Settings,
}

/// Looks each element up, and combines it with the settings' numbers.
#[kernel(require(stage.settings.extra < 200))]
pub fn run_stage(first: u8, stage: Stage) {
    let Stage {
        enabled,
        table,
        data: Pair(input, out),
        settings,
    } = stage;
    let by = (settings.by >> 32) as u32 + u32::from(settings.extra) + u32::from(first);
    let found = input.map(|x| if enabled { table[x as usize] } else { x });
    found
        .map(|x| settings.rule.apply(if settings.flips { !x } else { x }, by))
        .store(out);
}

#[kernel]
pub fn flip_pair(pair: Pair<u32>) {
    pair.0.map(|x| !x).store(pair.1);
}

/// Each optional buffer comes before one that is not, whose strides and facts must still be its own.
#[kernel]
pub fn biased(
    bias: Option<In<u32>>,
    x: In<u32>,
    copy: Option<Out<u32>>,
    table: Option<&[u32]>,
    out: Out<u32>,
) {
    let offset = table.map_or(1000, |table| table.len() as u32);
    match bias {
        Some(bias) => x
            .zip(bias)
            .map(|(x, bias)| x.wrapping_add(bias).wrapping_add(offset))
            .store(out),
        None => x.map(|x| x.wrapping_add(offset)).store(out),
    }
    if let Some(copy) = copy {
        x.store(copy);
    }
}

#[kernel]
pub fn shift_rows(x: InRows<u32>, bias: Option<InPerColumn<u32>>, out: OutRows<u32>) {
    for (row, out) in x.zip(out) {
        match bias {
            Some(bias) => row.zip(bias).map(|(x, bias)| x + bias).store(out),
            None => row.store(out),
        }
    }
}

#[derive(KernelParam)]
pub struct Counts<'a> {
    pub first: Option<Global<'a, u32>>,
    pub odd: Tally<'a, u32>,
}

/// The runtime provides a workspace for one field, and shared memory for another.
#[derive(KernelParam)]
pub struct Summary<'a> {
    pub scratch: Shared<'a, u32>,
    pub counts: Option<Counts<'a>>,
    pub sum: Total<'a, u32>,
}

#[kernel]
pub fn summarize(x: In<u32>, summary: Summary) {
    let Summary {
        scratch,
        counts,
        sum,
    } = summary;
    if let Some(Counts { first, odd }) = counts {
        x.for_each(|x| _ = odd.atomic(0).fetch_add(x & 1, Relaxed));
        if let Some(first) = first {
            first.atomic(0).store(scratch.len() as u32, Relaxed);
        }
    }
    x.reduce(Sum, sum);
}
