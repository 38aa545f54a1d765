//! The shared accesses that `ptxas` merges into a wider one.
//!
//! It does that to adjacent accesses in straight code, if it can prove that they are adjacent and aligned. Here the low bits of
//! each address must follow from the text, and they must have been so in every lane and each time. So both ways are counted until the launch ends.

use super::{Key, key};
use crate::Space;
use crate::alu::{Row, lanes};
use crate::machine::path::Path;
use crate::machine::step::Machine;
use crate::profile::requests::Request;
use crate::profile::{Counts, Traffic};
use crate::program::Op;

/// The widths of a merged access, widest first.
const WIDTHS: [u64; 3] = [16, 8, 4];
/// The most accesses that become one. A load may leave one of so many out.
const MOST_PARTS: u64 = 4;
/// The most accesses that are searched for each other's partners.
const LONGEST_RUN: usize = 512;

/// A warp's latest loads or stores, with nothing between them that keeps them apart.
#[derive(Default)]
pub struct Run {
    is_load: bool,
    accesses: Vec<Access>,
}

struct Access {
    key: Key,
    addresses: Row,
    lanes: u32,
    width: u64,
    known_bits: u8,
}

/// What one instruction would take as a part of an access of each of [`WIDTHS`], unless it has ever been none.
/// The part with the lowest address has the counts.
pub struct Merged {
    is_load: bool,
    traffic: [Option<Traffic>; WIDTHS.len()],
}

impl Merged {
    pub fn add(&mut self, other: &Self) {
        for (own, other) in self.traffic.iter_mut().zip(other.traffic) {
            *own = own.zip(other).map(|(own, other)| own + other);
        }
    }

    /// Replaces the instruction's own counts, if it is merged.
    pub fn apply(&self, counts: &mut Counts) {
        match self.traffic.into_iter().flatten().next() {
            Some(traffic) if self.is_load => counts.shared_loads = traffic,
            Some(traffic) => counts.shared_stores = traffic,
            None => {}
        }
    }
}

impl Run {
    /// The counts that `access` has as a part of one of `width` bytes, if the run has all the parts.
    fn merge(&self, access: &Access, width: u64) -> Option<Traffic> {
        let Access {
            addresses,
            lanes: mask,
            ..
        } = access;
        let offset = addresses[mask.trailing_zeros() as usize] % width;
        let has_part = |part: u64| {
            self.accesses.iter().any(|other| {
                let is_part = |lane: usize| {
                    other.addresses[lane] == addresses[lane].wrapping_sub(offset).wrapping_add(part)
                };
                (other.lanes, other.width) == (*mask, access.width) && lanes(*mask).all(is_part)
            })
        };
        let parts = width / access.width;
        if !(2..=MOST_PARTS).contains(&parts) || u32::from(access.known_bits) < width.ilog2() {
            return None;
        }
        let mut present = (0..width)
            .step_by(access.width as usize)
            .filter(|&part| has_part(part));
        let first = present.next()?;
        let missing = parts - 1 - present.count() as u64;
        let is_merged = lanes(*mask).all(|lane| addresses[lane] % width == offset)
            && missing <= u64::from(self.is_load && parts == MOST_PARTS);
        let request = Request {
            addresses,
            lanes: *mask,
            width,
        };
        is_merged.then(|| match offset == first {
            true if self.is_load => request.shared_load(),
            true => request.shared(),
            false => Traffic::default(),
        })
    }
}

impl Machine<'_, '_, '_> {
    /// Adds an instruction to the warp's run, or ends the run at it.
    pub(super) fn follow_run(&mut self, op: &Op, path: &Path, active: u32) {
        let program = self.context.program;
        if program.origins[path.pc as usize].is_labelled {
            self.end_run();
        }
        let (is_load, at, width) = match op {
            Op::Compute { .. } | Op::Special { .. } => return,
            Op::Load {
                address,
                ty,
                to,
                ordering: None,
                ..
            } => (true, *address, ty.bytes() * to.len()),
            Op::Store {
                address,
                ty,
                from,
                ordering: None,
            } => (false, *address, ty.bytes() * from.len()),
            _ => return self.end_run(),
        };
        let run = &self.warp.run;
        let may_be_shared = matches!(at.space, None | Some(Space::Shared));
        if may_be_shared && is_load != run.is_load || run.accesses.len() == LONGEST_RUN {
            self.end_run();
        }
        if at.space == Some(Space::Shared)
            && matches!((width, is_load), (4 | 8, _) | (2, false))
            && active != 0
        {
            let access = Access {
                key: key(program, path),
                addresses: std::array::from_fn(|lane| self.resolve(path, lane, at).1),
                lanes: active,
                width: width as u64,
                known_bits: program.origins[path.pc as usize].proof.known_bits,
            };
            self.warp.run.is_load = is_load;
            self.warp.run.accesses.push(access);
        }
    }

    fn end_run(&mut self) {
        let (Some(profiler), run) = (&mut self.context.profiler, &mut self.warp.run) else {
            return;
        };
        for access in &run.accesses {
            let merged = profiler.merged.entry(access.key).or_insert(Merged {
                is_load: run.is_load,
                traffic: [Some(Traffic::default()); WIDTHS.len()],
            });
            for (width, traffic) in WIDTHS.into_iter().zip(&mut merged.traffic) {
                *traffic = traffic.and_then(|sum| Some(sum + run.merge(access, width)?));
            }
        }
        run.accesses.clear();
    }
}
