//! Loads, stores and atomics. Every one finds its bytes through [`Machine::place`].

use warpsmith_ptx::Type;

use super::Stepped;
use super::path::Path;
use super::step::Machine;
use crate::alu::{Mode, Row, WARP, lanes, on_elements};
use crate::memory::{Span, resolve, window};
use crate::program::{Address, Atomic, Ordering, Register, Source};
use crate::values::Values;
use crate::{Access, AccessKind, Extent, FaultKind, Space};

/// The most elements in a vector access.
const VECTOR: usize = 8;

/// Bytes that have passed every check.
enum Place<'a> {
    Device(Span<'a>),
    Private(&'a mut [u8]),
    Param(&'a [u8]),
}

/// Up to eight bytes as a little-endian integer.
#[inline]
pub fn read_word(bytes: &[u8]) -> u64 {
    if let Ok(word) = bytes.try_into() {
        return u32::from_le_bytes(word).into();
    }
    bytes
        .iter()
        .rev()
        .fold(0, |word, &byte| word << 8 | u64::from(byte))
}

#[inline]
pub fn write_word(bytes: &mut [u8], word: u64) {
    if let Ok(bytes) = <&mut [u8; 4]>::try_from(&mut *bytes) {
        *bytes = (word as u32).to_le_bytes();
    } else {
        bytes
            .iter_mut()
            .zip(word.to_le_bytes())
            .for_each(|(to, byte)| *to = byte);
    }
}

impl Place<'_> {
    #[inline(always)]
    fn load(&self, offset: usize, width: usize) -> u64 {
        match self {
            Self::Device(span) => span.load(offset, width),
            Self::Private(bytes) => read_word(&bytes[offset..][..width]),
            Self::Param(bytes) => read_word(&bytes[offset..][..width]),
        }
    }

    #[inline(always)]
    fn store(&mut self, offset: usize, width: usize, value: u64) {
        match self {
            Self::Device(span) => span.store(offset, width, value),
            Self::Private(bytes) => write_word(&mut bytes[offset..][..width], value),
            Self::Param(_) => unreachable!("`place` refuses writes to parameters"),
        }
    }
}

impl Machine<'_, '_, '_> {
    /// Checks one lane's access of `width` bytes, a power of two, and finds those bytes.
    #[inline(always)]
    fn place(
        &mut self,
        path: &Path,
        lane: usize,
        at: Address,
        width: usize,
        kind: AccessKind,
    ) -> Stepped<Place<'_>> {
        let address = self.row(path, at.base)[lane].wrapping_add(at.offset);
        let address = if at.narrow {
            address & 0xffff_ffff
        } else {
            address
        };
        let (space, address) = at
            .space
            .map_or_else(|| resolve(address), |space| (space, address));
        self.context.addresses[lane] = address.wrapping_add(window(space));
        let access = Access {
            kind,
            space,
            address,
            width: width as u64,
        };
        let within = |bytes: usize| match usize::try_from(address) {
            Ok(start) if start <= bytes && width <= bytes - start => Ok(start..start + width),
            _ => Err(FaultKind::OutOfBounds {
                access,
                nearest: Some(Extent {
                    address: 0,
                    bytes: bytes as u64,
                }),
            }),
        };
        match space {
            _ if address & (access.width - 1) != 0 => Err(FaultKind::Misaligned(access)),
            Space::Const | Space::Param if kind != AccessKind::Read => {
                Err(FaultKind::ReadOnly(access))
            }
            Space::Local if kind == AccessKind::Atomic => Err(FaultKind::LocalAtomic(access)),
            Space::Global | Space::Const => self.context.port.span(access).map(Place::Device),
            Space::Shared => {
                within(self.shared.len()).map(|range| Place::Private(&mut self.shared[range]))
            }
            Space::Param => within(self.context.params.len())
                .map(|range| Place::Param(&self.context.params[range])),
            Space::Local => within(path.frame.local_end)
                .map(|range| Place::Private(&mut self.warp.storage.stacks[lane][range])),
        }
        .map_err(|fault| fault.in_lane(lane))
    }

    /// One lane's load from a generic address.
    pub(super) fn read(
        &mut self,
        path: &Path,
        lane: usize,
        address: u64,
        width: usize,
    ) -> Stepped<u64> {
        let at = Address {
            space: None,
            base: Source::ZERO,
            narrow: false,
            offset: address,
        };
        Ok(self
            .place(path, lane, at, width, AccessKind::Read)?
            .load(0, width))
    }

    pub(super) fn load(
        &mut self,
        path: &Path,
        active: u32,
        at: Address,
        ty: Type,
        to: &[Register],
        ordering: Option<Ordering>,
    ) -> Stepped<()> {
        // A parameter is the same in every lane, and nothing can race with reading it.
        let is_uniform = at.space == Some(Space::Param) && matches!(at.base, Source::Constant(_));
        let width = ty.bytes();
        for lane in lanes(active) {
            let place = self.place(path, lane, at, width * to.len(), AccessKind::Read)?;
            let mut values = [0; VECTOR];
            for (index, value) in values.iter_mut().enumerate().take(to.len()) {
                *value = ty.extend(place.load(index * width, width));
            }
            for (&register, &value) in to.iter().zip(&values) {
                if is_uniform {
                    self.warp
                        .storage
                        .set(path.frame, register, active, &[value; WARP]);
                } else {
                    self.warp.storage.register(path.frame, register)[lane] = value;
                }
            }
            if is_uniform {
                return Ok(());
            }
        }
        self.check_accesses(
            path,
            active,
            (AccessKind::Read, width * to.len()),
            ordering,
            true,
        )
    }

    pub(super) fn store(
        &mut self,
        path: &Path,
        active: u32,
        at: Address,
        ty: Type,
        from: &[Source],
        ordering: Option<Ordering>,
    ) -> Stepped<()> {
        let (width, mut silent) = (ty.bytes(), 0);
        for lane in lanes(active) {
            let mut values = [0; VECTOR];
            for (value, &source) in values.iter_mut().zip(from) {
                *value = self.row(path, source)[lane];
            }
            let mut place = self.place(path, lane, at, width * from.len(), AccessKind::Write)?;
            if ordering.is_some() || matches!(place, Place::Private(_)) {
                let holds = |index| place.load(index * width, width) == values[index] & ty.mask();
                silent |= u32::from((0..from.len()).all(holds)) << lane;
            }
            for (index, &value) in values.iter().enumerate().take(from.len()) {
                place.store(index * width, width, value);
            }
        }
        self.context.silent = silent;
        self.check_accesses(
            path,
            active,
            (AccessKind::Write, width * from.len()),
            ordering,
            false,
        )
    }

    pub(super) fn atomic(&mut self, path: &Path, active: u32, atomic: &Atomic) -> Stepped<()> {
        let (width, mut found): (_, Row) = (atomic.mode.ty.bytes(), [0; WARP]);
        for lane in lanes(active) {
            let [b, c] = atomic.operands.map(|source| self.row(path, source)[lane]);
            let update = |mode: &Mode, old| on_elements(atomic.update, mode, [old, b, c, 0]);
            found[lane] = match self.place(path, lane, atomic.address, width, AccessKind::Atomic)? {
                Place::Device(span) => span.update(|old| update(&atomic.mode, old)),
                mut shared => {
                    // Only in global memory does an `f32` addition flush subnormals.
                    let old = shared.load(0, width);
                    shared.store(
                        0,
                        width,
                        update(
                            &Mode {
                                ftz: false,
                                ..atomic.mode
                            },
                            old,
                        ),
                    );
                    old
                }
            };
        }
        if let Some(to) = atomic.to {
            self.warp.storage.set(path.frame, to, active, &found);
        }
        let (ordering, returns) = (Some(atomic.ordering), atomic.to.is_some());
        self.check_accesses(path, active, (AccessKind::Atomic, width), ordering, returns)?;
        self.check_updated(path, active, atomic);
        Ok(())
    }
}
