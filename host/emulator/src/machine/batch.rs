//! Weak loads and stores for a whole warp at once, where all its lanes are in one allocation or in the block's shared memory.
//!
//! Whatever might be a fault, other than a race, is left to the code that takes one lane at a time.

use warpsmith_ptx::Type;

use super::access::{read_word, write_word};
use super::path::Path;
use super::step::Machine;
use super::{Context, Stepped};
use crate::alu::{Row, WARP, blend, lanes};
use crate::memory::{Port, Span, resolve, window};
use crate::program::{Address, Register, Source};
use crate::simd::vectorised;
use crate::values::Values;
use crate::{Access, AccessKind, FaultKind, Space};

/// The accesses of one instruction.
#[derive(Clone, Copy)]
pub struct Batch {
    /// All the bytes from the lowest access to the highest, in global or shared memory.
    pub whole: Access,
    pub lanes: u32,
    /// The bytes of an element, and of a lane's access.
    pub element: usize,
    pub width: u64,
    /// Where each lane's access starts in `whole`. An inactive lane has an active one's.
    pub offsets: Row,
}

/// Binds `$bytes` to a constant, so that the body is compiled for each width of element.
macro_rules! for_width {
    ($width:expr, |$bytes:ident| $body:expr) => {
        for_width!($width, $bytes, $body, 1, 2, 4, 8)
    };
    ($width:expr, $bytes:ident, $body:expr, $($size:literal),*) => {
        match $width {
            $($size => {
                const $bytes: usize = $size;
                $body
            })*
            _ => unreachable!("elements are 1, 2, 4 or 8 bytes wide"),
        }
    };
}

impl Batch {
    pub fn span<'p>(&self, port: &'p mut Port) -> Result<Span<'p>, FaultKind> {
        port.span(self.whole)
    }

    /// Reads element `index` of each lane's access from global memory.
    #[inline(always)]
    pub fn gather(&self, span: &Span, index: usize, values: &mut Row) {
        let at = index * self.element;
        if self.whole.width == self.width {
            *values = [span.load(at, self.element); WARP];
        } else {
            span.gather(&self.offsets, at, self.element, values);
        }
    }

    /// Writes it.
    #[inline(always)]
    pub fn scatter(&self, span: &Span, index: usize, values: &Row) {
        let at = index * self.element;
        span.scatter(&self.offsets, at, self.element, self.lanes, values);
    }

    #[inline(always)]
    pub fn address(&self, lane: usize) -> u64 {
        self.whole.address + self.offsets[lane]
    }

    /// Whether two lanes store the same elements to the same place.
    pub fn repeats<'r>(
        &self,
        mut values: impl Iterator<Item = &'r Row>,
        [a, b]: [usize; 2],
    ) -> bool {
        let mask = u64::MAX >> (64 - 8 * self.element);
        self.offsets[a] == self.offsets[b] && values.all(|row| (row[a] ^ row[b]) & mask == 0)
    }
}

impl Context<'_, '_> {
    /// Whether nothing is wrong with these bytes of global memory, as far as their bounds go.
    #[inline(always)]
    fn allows(&mut self, whole: Access, has_checks: bool) -> bool {
        self.port.span(whole).is_ok()
            && (!has_checks || self.checks.is_calm() && self.checks.views.check(whole).is_ok())
    }
}

impl Machine<'_, '_, '_> {
    /// The lanes' accesses, if they are aligned and within bounds that are the same for all.
    #[inline(always)]
    fn batch(
        &mut self,
        path: &Path,
        lanes: u32,
        at: Address,
        (kind, element, count): (AccessKind, usize, usize),
    ) -> Option<Batch> {
        let (bases, width) = (self.row(path, at.base), (element * count) as u64);
        let mut offsets = [bases[lanes.trailing_zeros() as usize % WARP]; WARP];
        blend(&mut offsets, lanes, bases);
        let mask = u64::MAX >> (32 * u32::from(at.narrow));
        let (mut lowest, mut highest, mut bits) = (u64::MAX, 0, 0);
        for address in &mut offsets {
            *address = address.wrapping_add(at.offset) & mask;
            (lowest, highest, bits) =
                (lowest.min(*address), highest.max(*address), bits | *address);
        }
        offsets.iter_mut().for_each(|address| *address -= lowest);
        let (space, address) = (at.space).map_or_else(|| resolve(lowest), |space| (space, lowest));
        let whole = Access {
            kind,
            space,
            address,
            width: (highest - lowest).checked_add(width)?,
        };
        let checks = self.checks.as_deref();
        let is_plain = match space {
            _ if bits & (width - 1) != 0 || checks.is_some_and(|it| !it.has_own_stamps()) => false,
            Space::Const if kind != AccessKind::Read => false,
            Space::Global | Space::Const => {
                (kind == AccessKind::Read || self.common.transfers.is_empty())
                    && self.context.allows(whole, checks.is_some())
            }
            Space::Shared => {
                let shared = &self.common.shared[self.rank];
                address.checked_add(whole.width)? <= shared.bytes.len() as u64
                    && shared.checks.as_ref().is_none_or(|it| it.is_calm())
            }
            Space::Local | Space::Param => false,
        };
        is_plain.then_some(Batch {
            whole,
            lanes,
            element,
            width,
            offsets,
        })
    }

    /// Carries out a weak load and checks it, or returns `false` having done nothing.
    pub(super) fn load_together(
        &mut self,
        path: &Path,
        active: u32,
        (at, ty): (Address, Type),
        to: &[Register],
        used_bytes: u32,
    ) -> Stepped<bool> {
        vectorised(
            self,
            #[inline(always)]
            |this| {
                let shape = (AccessKind::Read, ty.bytes(), to.len());
                let Some(batch) = &this.batch(path, active, at, shape) else {
                    return Ok(false);
                };
                match batch.whole.space {
                    Space::Shared => this.load_shared(path, batch, ty, to, used_bytes)?,
                    _ => this.load_global(path, batch, ty, to)?,
                }
                Ok(true)
            },
        )
    }

    #[inline(always)]
    fn load_global(
        &mut self,
        path: &Path,
        batch: &Batch,
        ty: Type,
        to: &[Register],
    ) -> Stepped<()> {
        let (address, footprint) = (batch.whole.address, &mut self.context.checks.footprint);
        // The way to a panic's report is not in the footprint, and it is in another function.
        let may_race =
            footprint.may_write(address) || !path.callers.is_empty() || footprint.take_first_read();
        if !may_race {
            footprint.skim(address..address + batch.whole.width, self.context.port);
        } else if self.context.journal.is_some() {
            self.note(path, batch)?;
        }
        let span = (batch.span(self.context.port)).map_err(|it| it.in_lane(path.first_lane()))?;
        let mut values = [0; WARP];
        for (index, &to) in to.iter().enumerate() {
            batch.gather(&span, index, &mut values);
            if may_race && let Some(journal) = &mut self.context.journal {
                journal.load(index, &mut values);
            }
            extend(ty, &mut values);
            self.warp.storage.set(path.frame, to, batch.lanes, &values);
        }
        match may_race {
            true => self.check_batch(path, batch, &[], 0),
            false => Ok(()),
        }
    }

    #[inline(always)]
    fn load_shared(
        &mut self,
        path: &Path,
        batch: &Batch,
        ty: Type,
        to: &[Register],
        used_bytes: u32,
    ) -> Stepped<()> {
        let shared = &self.common.shared[self.rank];
        let (mut values, mut unwritten) = ([0; WARP], 0);
        for (index, &to) in to.iter().enumerate() {
            let start = batch.whole.address as usize + index * batch.element;
            let bytes = &shared.bytes[start..];
            let marks = (shared.checks.as_ref()).map_or(bytes, |it| &it.unwritten[start..]);
            for_width!(batch.element, |BYTES| {
                for (value, &offset) in values.iter_mut().zip(&batch.offsets) {
                    let range = offset as u32 as usize..offset as u32 as usize + BYTES;
                    *value = read_word(&bytes[range.clone()]);
                    unwritten |= read_word(&marks[range]);
                }
            });
            extend(ty, &mut values);
            self.warp.storage.set(path.frame, to, batch.lanes, &values);
        }
        self.check_batch(path, batch, &[], 0)?;
        if unwritten != 0 && self.checks.is_some() {
            self.context.addresses =
                std::array::from_fn(|it| window(Space::Shared) + batch.address(it));
            self.check_written(path, batch.lanes, ty, to, used_bytes);
        }
        Ok(())
    }

    /// Carries out a weak store and checks it, or returns `false` having done nothing.
    pub(super) fn store_together(
        &mut self,
        path: &Path,
        active: u32,
        (at, ty): (Address, Type),
        from: &[Source],
    ) -> Stepped<bool> {
        vectorised(
            self,
            #[inline(always)]
            |this| {
                let shape = (AccessKind::Write, ty.bytes(), from.len());
                let Some(batch) = &this.batch(path, active, at, shape) else {
                    return Ok(false);
                };
                let (address, footprint) = (batch.whole.address, &this.context.checks.footprint);
                let silent = match batch.whole.space {
                    Space::Shared => this.store_shared(path, batch, ty, from),
                    _ if !footprint.may_write(address) || footprint.has_lost(batch.whole) => {
                        return Ok(false);
                    }
                    _ => this.store_global(path, batch, from).map(|()| 0)?,
                };
                this.common.has_changed = true;
                this.check_batch(path, batch, from, silent).map(|()| true)
            },
        )
    }

    #[inline(always)]
    fn store_global(&mut self, path: &Path, batch: &Batch, from: &[Source]) -> Stepped<()> {
        if self.context.journal.is_some() {
            self.note(path, batch)?;
        }
        let span = (batch.span(self.context.port)).map_err(|it| it.in_lane(path.first_lane()))?;
        for (index, &source) in from.iter().enumerate() {
            let values = (self.warp.storage).row(self.context.program, path.frame, source);
            match &mut self.context.journal {
                Some(journal) => journal.store(values),
                None => batch.scatter(&span, index, values),
            }
        }
        Ok(())
    }

    /// Returns the lanes that stored what was there already.
    #[inline(always)]
    fn store_shared(&mut self, path: &Path, batch: &Batch, ty: Type, from: &[Source]) -> u32 {
        let (shared, mut changed) = (&mut self.common.shared[self.rank], 0);
        for (index, &source) in from.iter().enumerate() {
            let values = (self.warp.storage).row(self.context.program, path.frame, source);
            let start = batch.whole.address as usize + index * batch.element;
            let bytes = &mut shared.bytes[start..];
            let mut marks = (shared.checks.as_mut()).map(|it| &mut it.unwritten[start..]);
            for_width!(batch.element, |BYTES| {
                for lane in lanes(batch.lanes) {
                    let offset = batch.offsets[lane] as u32 as usize;
                    let place = &mut bytes[offset..offset + BYTES];
                    changed |= u32::from(read_word(place) != values[lane] & ty.mask()) << lane;
                    write_word(place, values[lane]);
                    if let Some(marks) = &mut marks {
                        marks[offset..offset + BYTES].fill(0);
                    }
                }
            });
        }
        batch.lanes & !changed
    }
}

#[inline(always)]
fn extend(ty: Type, values: &mut Row) {
    if ty.is_signed() {
        (values.iter_mut()).for_each(|value| *value = ty.extend(*value));
    }
}
