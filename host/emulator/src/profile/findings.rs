//! Judges a launch's counts: what is waste, and how much it matters.
//!
//! To rank unlike things, each is weighed as *work*: a sector, a wavefront and an atomic's collision are one
//! each, and a warp's instruction is a quarter, since a multiprocessor issues four at once. That is no time.

use std::collections::BTreeMap;

use super::requests::SECTOR;
use super::{Atomics, Counts, Divergence, Sample, Traffic};
use crate::alu::WARP;
use crate::{SourceLine, Space};

const INSTRUCTION: f64 = 0.25;
/// What a multiprocessor of Hopper does with 16-bit floats in the time of one wavefront.
const TENSOR_OPERATIONS: f64 = 4096.0;
/// The part of a launch's work under which a waste is minor.
const MINOR: f64 = 0.1;

/// One wasteful place in a kernel. It prints as a compiler's warning does.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct Finding {
    /// What is wasted.
    pub kind: FindingKind,
    /// What happens there, with its numbers.
    pub message: String,
    /// What to do about it.
    pub remedy: &'static str,
    /// Its line, then the calls that led there. It is empty if the PTX has no line information.
    pub source: Vec<SourceLine>,
    /// The line of its worst instruction in the PTX.
    pub ptx_line: u32,
    /// The part of the launch's work that it wastes, from 0 to 1. It ranks findings, and is no part of a time.
    pub share: f64,
}

/// The cause of a [`Finding`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FindingKind {
    /// A global access takes at least half as many sectors again as it needs, and more than misalignment explains.
    Uncoalesced,
    /// A shared access has a bank conflict.
    BankConflict,
    /// At least a quarter of an atomic's lanes have the address of another.
    AtomicCollision,
    /// Local memory is used.
    LocalMemory,
    /// A branch, or a block that is smaller than a warp, leaves lanes idle. It is never minor.
    IdleLanes,
}

impl FindingKind {
    /// Its name in snake case, such as `bank_conflict`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Uncoalesced => "uncoalesced",
            Self::BankConflict => "bank_conflict",
            Self::AtomicCollision => "atomic_collision",
            Self::LocalMemory => "local_memory",
            Self::IdleLanes => "idle_lanes",
        }
    }
}

impl Finding {
    /// Whether it wastes under a tenth of the launch's work.
    pub fn is_minor(&self) -> bool {
        self.share < MINOR
    }
}

/// A finding with no place yet.
struct Waste {
    kind: FindingKind,
    message: String,
    remedy: &'static str,
    work: f64,
}

/// `block` is the number of threads in one.
pub fn find(samples: &[Sample], total: &Counts, block: u32) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut add = |place: &Sample, waste: Waste| {
        findings.push(Finding {
            kind: waste.kind,
            message: waste.message,
            remedy: waste.remedy,
            source: place.source.clone(),
            ptx_line: place.ptx_line,
            share: waste.work / work(total),
        });
    };

    // Each instruction is judged alone, so that a good access on the same line cannot hide a bad one.
    // The bad ones of a line, such as the copies in an unrolled loop, are then one finding.
    type Rule = fn(&Counts) -> Option<Waste>;
    let rules: [Rule; 9] = [
        |counts| uncoalesced("load", counts.global_loads),
        |counts| uncoalesced("store", counts.global_stores),
        |counts| uncoalesced("atomic", counts.global_updates),
        |counts| bank_conflict("load", counts.shared_loads),
        |counts| bank_conflict("store", counts.shared_stores),
        |counts| collision(Space::Global, counts.global_atomics),
        |counts| collision(Space::Shared, counts.shared_atomics),
        |counts| local_memory(counts.local),
        |counts| divergence(counts.divergence),
    ];
    for rule in rules {
        let mut lines = BTreeMap::new();
        for sample in samples {
            let Some(Waste { work, .. }) = rule(&sample.counts) else {
                continue;
            };
            let (worst, most, sum) =
                lines
                    .entry(sample.line())
                    .or_insert((sample, work, Counts::default()));
            *sum += sample.counts;
            if work > *most {
                (*worst, *most) = (sample, work);
            }
        }
        for (worst, _, sum) in lines.into_values() {
            rule(&sum).into_iter().for_each(|waste| add(worst, waste));
        }
    }
    let start = (samples.iter().find(|it| !it.source.is_empty())).or(samples.first());
    if let Some((start, waste)) = start.zip(small_block(total, block)) {
        add(start, waste);
    }
    // Nearly every kernel has a few idle lanes, at its edges or where one thread stores a result.
    findings.retain(|it| it.kind != FindingKind::IdleLanes || !it.is_minor());
    findings.sort_by(|a, b| b.share.total_cmp(&a.share));
    findings
}

fn work(counts: &Counts) -> f64 {
    let (traffic, atomics) = (
        counts.global() + counts.global_updates + counts.shared() + counts.local,
        counts.atomics(),
    );
    let memory = traffic.transactions
        + counts.bulk_bytes / SECTOR
        + counts.shared_atomics.requests
        + atomics.collisions;
    memory as f64
        + counts.instructions as f64 * INSTRUCTION
        + counts.tensor_operations as f64 / TENSOR_OPERATIONS
}

/// A mean, to one decimal place unless that is 0.
pub fn mean(sum: u64, count: u64) -> f64 {
    (sum as f64 / count.max(1) as f64 * 10.0).round() / 10.0
}

fn uncoalesced(access: &str, traffic: Traffic) -> Option<Waste> {
    // A run that is only misaligned takes one more sector, which its neighbour needs anyway.
    (traffic.excess() > traffic.misaligned && 2 * traffic.excess() >= traffic.ideal).then(|| Waste {
        kind: FindingKind::Uncoalesced,
        message: format!(
            "this {access} touches {} sectors a request, where {} would do",
            mean(traffic.transactions, traffic.requests),
            mean(traffic.ideal, traffic.requests)
        ),
        remedy: "give adjacent lanes adjacent elements: swap the indices, keep each field in an array of its \
                 own, or turn a tile in shared memory",
        work: traffic.excess() as f64,
    })
}

fn bank_conflict(access: &str, traffic: Traffic) -> Option<Waste> {
    // Means would hide conflicts that are rare.
    let (span, requests) = match 10 * traffic.excess() < traffic.requests {
        true => ("in all", 1),
        false => ("a request", traffic.requests),
    };
    (traffic.excess() > 0).then(|| Waste {
        kind: FindingKind::BankConflict,
        message: format!(
            "this shared {access} has bank conflicts: it takes {} wavefronts {span}, where {} would do",
            mean(traffic.transactions, requests),
            mean(traffic.ideal, requests)
        ),
        remedy: "words that are a multiple of 128 bytes apart share a bank: pad each row by one access's \
                 width, or give adjacent lanes adjacent elements",
        work: traffic.excess() as f64,
    })
}

fn collision(space: Space, atomics: Atomics) -> Option<Waste> {
    (atomics.collisions > 0 && 4 * atomics.collisions >= atomics.lanes).then(|| Waste {
        kind: FindingKind::AtomicCollision,
        message: format!(
            "this atomic collides: of {} lanes a request, {} have the address of another",
            mean(atomics.lanes, atomics.requests),
            mean(atomics.collisions, atomics.requests)
        ),
        remedy: match space {
            Space::Shared => {
                "keep a copy of each counter for every lane, and add the copies up at the end"
            }
            _ => "reduce in the warp or the block first, and have one thread make the update",
        },
        work: atomics.collisions as f64,
    })
}

fn local_memory(traffic: Traffic) -> Option<Waste> {
    (traffic.requests > 0).then(|| Waste {
        kind: FindingKind::LocalMemory,
        message: format!(
            "this line uses local memory: {} requests touch {} sectors",
            traffic.requests, traffic.transactions
        ),
        remedy: "an array stays in registers only if every index is a constant: unroll the loop and select \
                 the element, or move the array to shared memory",
        work: traffic.transactions as f64,
    })
}

fn divergence(divergence: Divergence) -> Option<Waste> {
    let Divergence {
        instructions,
        idle_lanes,
    } = divergence;
    (instructions > 0).then(|| Waste {
        kind: FindingKind::IdleLanes,
        message: format!(
            "this branch leaves {} of a warp's 32 lanes idle, for {instructions} instructions",
            mean(idle_lanes, instructions)
        ),
        remedy: "a warp runs each side of a branch in turn: give the same work to adjacent threads",
        work: idle_work(idle_lanes),
    })
}

fn small_block(total: &Counts, block: u32) -> Option<Waste> {
    let absent = (WARP as u32).checked_sub(block)?;
    Some(Waste {
        kind: FindingKind::IdleLanes,
        message: format!("a block fills only {block} of a warp's 32 lanes"),
        remedy: "give a block a multiple of 32 threads",
        work: idle_work(total.instructions * u64::from(absent)),
    })
}

fn idle_work(lanes: u64) -> f64 {
    lanes as f64 / WARP as f64 * INSTRUCTION
}
