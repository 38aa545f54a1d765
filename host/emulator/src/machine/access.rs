//! Loads, stores and atomics. Every one finds its bytes through [`Machine::place`].

use std::ops::Range;

use warpsmith_ptx::Type;

use super::Stepped;
use super::journal::give_up;
use super::path::Path;
use super::shared::{SharedMemory, owner};
use super::step::Machine;
use super::transfer::Location;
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
#[inline(always)]
pub fn read_word(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        _ => (bytes.iter().rev()).fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

#[inline(always)]
pub fn write_word(bytes: &mut [u8], word: u64) {
    match bytes.len() {
        4 => bytes.copy_from_slice(&(word as u32).to_le_bytes()),
        8 => bytes.copy_from_slice(&word.to_le_bytes()),
        _ => (bytes.iter_mut().zip(word.to_le_bytes())).for_each(|(to, byte)| *to = byte),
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

/// The bytes of an access, if it lies in a space of so many.
#[inline(always)]
fn within(access: Access, bytes: usize) -> Result<Range<usize>, FaultKind> {
    let width = access.width as usize;
    match usize::try_from(access.address) {
        Ok(start) if start <= bytes && width <= bytes - start => Ok(start..start + width),
        _ => Err(FaultKind::OutOfBounds {
            access,
            nearest: Some(Extent {
                address: 0,
                bytes: bytes as u64,
            }),
        }),
    }
}

impl Machine<'_, '_, '_> {
    /// The space of a lane's address, and the address within that.
    #[inline(always)]
    pub(super) fn resolve(&self, path: &Path, lane: usize, at: Address) -> (Space, u64) {
        let address = self.row(path, at.base)[lane].wrapping_add(at.offset);
        let address = if at.narrow {
            address & 0xffff_ffff
        } else {
            address
        };
        (at.space).map_or_else(|| resolve(address), |space| (space, address))
    }

    pub(super) fn generic_address(&self, path: &Path, lane: usize, at: Address) -> u64 {
        let (space, address) = self.resolve(path, lane, at);
        address.wrapping_add(window(space))
    }

    #[inline(always)]
    fn owner(&self, at: Address, address: u64) -> (usize, u64) {
        owner(
            address,
            self.rank,
            if at.reaches_cluster {
                self.common.shared.len()
            } else {
                0
            },
        )
    }

    #[inline(always)]
    fn shared_bytes(&self, lane: usize, rank: usize, access: Access) -> Stepped<Range<usize>> {
        match &self.common.shared[rank] {
            SharedMemory {
                exit: Some(exit), ..
            } => Err(FaultKind::ExitedBlock(access).beside(lane, exit.clone())),
            shared => within(access, shared.bytes.len()).map_err(|fault| fault.in_lane(lane)),
        }
    }

    /// As [`place`](Self::place) for an access that must be to shared memory. Gives the block's rank, and the offset.
    pub(super) fn shared_place(
        &mut self,
        path: &Path,
        lane: usize,
        at: Address,
        width: usize,
        kind: AccessKind,
    ) -> Stepped<(usize, u32)> {
        let (Space::Shared, address) = self.resolve(path, lane, at) else {
            let (what, value) = (
                "address in shared memory",
                self.generic_address(path, lane, at),
            );
            return Err(FaultKind::InvalidOperand { what, value }.in_lane(lane));
        };
        self.place(path, lane, at, width, kind)?;
        let (rank, offset) = self.owner(at, address);
        Ok((rank, offset as u32))
    }

    /// Where a copy starts, which must be a multiple of `align`. It may be out of bounds.
    pub(super) fn locate(
        &self,
        path: &Path,
        lane: usize,
        at: Address,
        align: u8,
        kind: AccessKind,
    ) -> Stepped<Location> {
        let location = match self.resolve(path, lane, at) {
            (Space::Shared, address) => {
                let (rank, offset) = self.owner(at, address);
                Location::Shared(rank, offset as u32)
            }
            (_, address) => Location::Global(address),
        };
        match location.access(kind, align) {
            access if access.address.is_multiple_of(access.width) => Ok(location),
            access => Err(FaultKind::Misaligned(access).in_lane(lane)),
        }
    }

    pub(super) fn check_location(
        &mut self,
        lane: usize,
        location: Location,
        kind: AccessKind,
        bytes: u8,
    ) -> Stepped<()> {
        let access = location.access(kind, bytes);
        match location {
            Location::Global(_) => {
                (self.context.port.span(access).map(drop)).map_err(|fault| fault.in_lane(lane))
            }
            Location::Shared(rank, _) => self.shared_bytes(lane, rank, access).map(drop),
        }
    }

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
        let (space, address) = self.resolve(path, lane, at);
        self.context.addresses[lane] = address.wrapping_add(window(space));
        let access = Access {
            kind,
            space,
            address,
            width: width as u64,
        };
        let within = |bytes: usize| within(access, bytes);
        match space {
            _ if address & (access.width - 1) != 0 => Err(FaultKind::Misaligned(access)),
            Space::Const | Space::Param if kind != AccessKind::Read => {
                Err(FaultKind::ReadOnly(access))
            }
            Space::Local if kind == AccessKind::Atomic => Err(FaultKind::LocalAtomic(access)),
            Space::Global | Space::Const if self.context.journal.is_some() => {
                return Err(give_up(lane));
            }
            Space::Global | Space::Const => {
                if kind != AccessKind::Read {
                    (self.context.checks.footprint).write(address, self.context.port);
                }
                self.context.port.span(access).map(Place::Device)
            }
            Space::Shared => {
                let (rank, address) = self.owner(at, address);
                let range = self.shared_bytes(lane, rank, Access { address, ..access })?;
                Ok(Place::Private(&mut self.common.shared[rank].bytes[range]))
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
        let at = Address::generic(address);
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
        (self.context.silent, self.common.has_changed) = (silent, true);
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
