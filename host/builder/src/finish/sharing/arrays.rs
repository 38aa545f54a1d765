//! Sums and products that a loop keeps in a local array or a `Vec`, perhaps beside other fields.
//!
//! A field is known by the constant part of its address, which is its place in the first element.

use std::collections::BTreeSet;

use super::arithmetic::Series;
use super::body::Action;
use super::refusal::{Outcome, Problem};
use super::rules::Analysis;
use super::walks::Walk;
use crate::finish::control::Set;
use crate::llvm::{Flow, Operand, Type};

const WORD: usize = size_of::<u32>();

/// How many copies from one local variable to another are followed.
const DEEPEST: usize = 8;

/// What a word of an array holds before the loop.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Start {
    Bits(u32),
    /// The id of a value that is the same in every thread.
    Common(usize),
}

impl Start {
    /// The words of a value, from the lowest. An undefined value has none.
    fn of(value: &Operand<'_>) -> Vec<Self> {
        let bits = match value.ty() {
            _ if value.is_undefined() => return Vec::new(),
            Type::F32 => value.number().map(|x| (x as f32).to_bits().into()),
            Type::F64 => value.number().map(|x| x.to_bits().into()),
            Type::Integer(128) => value.signed(),
            _ => value.constant().map(i128::from),
        };
        let word = |at: usize| match bits {
            Some(bits) => Self::Bits((bits >> (32 * at)) as u32),
            None => Self::Common(value.id()),
        };
        (0..words(value.ty())).map(word).collect()
    }

    /// Whether it can be a word of the identity, in some type. A product that starts from 0 is 0 in any part.
    fn is_identity(self, series: Series) -> bool {
        let high = (1.0_f64.to_bits() >> 32) as u32;
        let words: &[u32] = match series {
            Series::Sum => &[0, (-0.0_f32).to_bits()],
            Series::Product => &[0, 1, 1.0_f32.to_bits(), high],
        };
        matches!(self, Self::Bits(bits) if words.contains(&bits))
    }
}

fn words(ty: Type) -> usize {
    match ty {
        Type::Integer(128) => 4,
        Type::F64 | Type::Integer(64) => 2,
        _ => 1,
    }
}

/// The bytes of an array that a load or a store may touch: so many from `first`, or a multiple of `stride` on.
struct Extent {
    first: usize,
    bytes: usize,
    stride: usize,
    end: usize,
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// A loop's accesses to an array.
pub struct Fields {
    /// The loads and stores by which it adds to an element, or multiplies one.
    pub steps: Set,
    pub others: Set,
}

impl Analysis<'_, '_> {
    /// The local arrays that one iteration leaves to the next.
    pub(super) fn carried_arrays<'a>(&'a self, walk: &'a Walk) -> impl Iterator<Item = usize> + 'a {
        (0..self.body.nodes.len()).filter(|&at| walk.carried.contains(&self.graph.contents(at)))
    }

    pub(super) fn fields(&self, walk: &Walk, series: Series, array: usize) -> Fields {
        let (body, memory) = (self.body, &self.memory);
        let touches =
            |&at: &usize| memory.reads[at].contains(&array) || memory.writes[at].contains(&array);
        let mut others = Set::from_iter(walk.nodes(body).filter(touches));
        let mut steps = Set::new();
        for &load in &others {
            if !matches!(body.nodes[load].action, Action::Plain(Flow::Load { .. })) {
                continue;
            }
            let grown = (self.onward(walk, series, load).into_iter())
                .filter(|&at| !series.terms(&body.nodes[at]).is_empty());
            let stores = grown
                .flat_map(|step| self.onward(walk, series, step))
                .flat_map(|new| self.graph.users(new))
                .filter(|at| others.contains(at) && self.does(*at, Action::Plain(Flow::Store)))
                .filter(|&store| self.place(store) == self.place(load));
            steps.extend(stores.flat_map(|store| [load, store]));
        }
        others.retain(|at| !steps.contains(at));
        Fields { steps, others }
    }

    /// The constant part of the address that a node loads from or writes to.
    fn place(&self, at: usize) -> Option<usize> {
        let node = &self.body.nodes[at];
        self.offset(node.operand(usize::from(node.action == Action::Plain(Flow::Store)))?)
    }

    fn offset(&self, address: usize) -> Option<usize> {
        let node = &self.body.nodes[address];
        match node.action {
            Action::Plain(Flow::Alloca) | Action::Call => Some(0),
            // A pointer that steps through the elements comes from before its loop.
            Action::Plain(Flow::Phi | Flow::Move) => {
                self.offset(node.inputs().find(|&at| at < address)?)
            }
            // LLVM gives each constant offset an instruction of its own, which counts bytes.
            Action::Plain(Flow::Offset) => {
                Some((self.offset(node.operand(0)?)?).wrapping_add(node.constant(1)))
            }
            _ => None,
        }
    }

    /// Whether a node after the loop may read what a store in it wrote. Only single accesses are told apart.
    pub(super) fn may_overlap(&self, store: usize, reader: usize) -> bool {
        let (Some(written), Some(read)) = (self.extent(store), self.extent(reader)) else {
            return true;
        };
        let stride = [written.stride, read.stride].into_iter().fold(0, gcd);
        let apart = |from: &Extent, to: &Extent| match stride {
            0 => to.first.wrapping_sub(from.first),
            _ => (to.first % stride + stride - from.first % stride) % stride,
        };
        (written.first < read.end && read.first < written.end)
            && (apart(&written, &read) < written.bytes || apart(&read, &written) < read.bytes)
    }

    fn extent(&self, access: usize) -> Option<Extent> {
        let instruction = self.body.nodes[access].instruction;
        let bytes = match instruction
            .memory_access()?
            .value
            .unwrap_or(instruction.as_operand())
            .ty()
        {
            Type::Integer(bits) => bits.div_ceil(8) as usize,
            Type::F32 => 4,
            Type::F64 => 8,
            _ => return None,
        };
        let (first, mut stride, mut span) = (self.place(access)?, 0, 0_usize);
        let mut address = instruction.memory_access()?.address.instruction()?;
        while address.flow() == Flow::Offset {
            let (step, index) = address.indexing()?;
            if index.constant().is_none() {
                let count = 1_usize
                    .checked_shl(index.significant_bits())
                    .unwrap_or(usize::MAX);
                (stride, span) = (
                    gcd(stride, step),
                    span.saturating_add(step.saturating_mul(count - 1)),
                );
            }
            address = address.inputs()[0].instruction()?;
        }
        // A pointer that steps through the elements has no one place.
        if address.inputs().iter().any(|base| {
            base.instruction()
                .is_some_and(|each| each.flow() == Flow::Offset)
        }) {
            return None;
        }
        let end = first.saturating_add(span).saturating_add(bytes);
        Some(Extent {
            first,
            bytes,
            stride,
            end,
        })
    }

    /// Whether every thread starts an array from zeros.
    pub(super) fn starts_from_zeros(&self, walk: &Walk, array: usize) -> bool {
        (self.starts(walk, array, 0).iter()).all(|&(_, start)| start == Start::Bits(0))
    }

    /// The places of the words that these loads and stores access.
    fn places(&self, accesses: &Set) -> BTreeSet<Option<usize>> {
        let of_access = |&at: &usize| {
            let node = &self.body.nodes[at];
            let ty = match node.action {
                Action::Plain(Flow::Store) => node.instruction.input_type(),
                _ => node.instruction.result_type(),
            };
            (0..words(ty)).map(move |word| self.place(at)?.checked_add(word * WORD))
        };
        accesses.iter().flat_map(of_access).collect()
    }

    /// A sum or a product in an array must start from its identity too, if threads then combine it.
    pub(super) fn check_first_values(&self, walk: &Walk, series: Series, array: usize) -> Outcome {
        let fields = self.fields(walk, series, array);
        let combines = |&at: &usize| match series {
            Series::Sum => self.adds_up(at),
            Series::Product => self.is(at, |node| node.counts_each() && !node.is_sum()),
        };
        let part = || self.own_numbers([self.graph.contents(array)], |_| false);
        if fields.steps.is_empty() || !part().iter().any(combines) {
            return Ok(());
        }
        let (own, others) = (self.places(&fields.steps), self.places(&fields.others));
        let starts = self.starts(walk, array, 0);
        // The other elements' fields start as those of the first do.
        let is_of_other_field = |start: Start| {
            let is_other = |place: &Option<usize>| place.is_some() && others.contains(place);
            (starts.iter()).any(|(place, each)| *each == start && is_other(place))
        };
        let is_repeated = |&(place, start): &(Option<usize>, Start)| {
            !start.is_identity(series) && (own.contains(&place) || !is_of_other_field(start))
        };
        walk.refuse_if(starts.iter().any(is_repeated), Problem::RepeatedTerm)
    }

    /// What all threads alike put in a local variable before the loop, and where, as far as that is known.
    fn starts(&self, walk: &Walk, object: usize, depth: usize) -> BTreeSet<(Option<usize>, Start)> {
        let (body, head) = (self.body, walk.head(self.body));
        let is_start = |&at: &usize| {
            let block = body.nodes[at].block;
            self.memory.writes[at].contains(&object)
                && !body.control.dominates(head, block)
                && !self.divergent.contains(&self.graph.runs(block))
                && body.control.after(block, |_| false).contains(&head)
        };
        let placed = |at: usize| {
            let written = self.written(walk, at, depth).into_iter();
            written.map(move |(within, start)| {
                let place = self.place(at).zip(within);
                (place.map(|(to, within)| to.wrapping_add(within)), start)
            })
        };
        let writes = (0..body.nodes.len()).filter(is_start);
        writes.flat_map(placed).collect()
    }

    /// The words that a node writes in all threads alike, by their places from its address on.
    fn written(&self, walk: &Walk, at: usize, depth: usize) -> Vec<(Option<usize>, Start)> {
        let node = &self.body.nodes[at];
        let (inputs, sources) = (node.instruction.inputs(), &self.memory.reads[at]);
        let is_common = |at| (node.operand(at)).is_none_or(|at| !self.divergent.contains(&at));
        let in_a_row = |starts: Vec<Start>| {
            let places = (0..).step_by(WORD).map(Some);
            Vec::from_iter(places.zip(starts))
        };
        let length = || inputs[2].constant().map(|bytes| bytes as usize);
        match node.action {
            Action::Plain(Flow::Store) if is_common(0) => in_a_row(Start::of(&inputs[0])),
            Action::Fill if is_common(1) && !inputs[1].is_undefined() => {
                let start = match inputs[1].constant() {
                    Some(byte) => Start::Bits(u32::from_le_bytes([byte as u8; WORD])),
                    None => Start::Common(inputs[1].id()),
                };
                in_a_row(vec![start; length().unwrap_or(WORD).div_ceil(WORD)])
            }
            Action::Copy if sources.is_empty() && is_common(1) => {
                let constant = inputs[1].variable().filter(|each| each.is_constant());
                let Some(mut bytes) = constant.and_then(|each| each.known_bytes()) else {
                    return vec![(None, Start::Common(inputs[1].id()))];
                };
                bytes.truncate(length().unwrap_or(bytes.len()));
                let word = |bytes: &[Option<u8>]| {
                    (bytes.iter()).rfold(0, |all, x| all << 8 | u32::from(x.unwrap_or(0)))
                };
                (bytes.chunks(WORD).enumerate())
                    .filter(|(_, bytes)| bytes.iter().any(Option::is_some))
                    .map(|(at, bytes)| (Some(at * WORD), Start::Bits(word(bytes))))
                    .collect()
            }
            Action::Copy if depth < DEEPEST => {
                let from = node.operand(1).and_then(|address| self.offset(address));
                let starts = (sources.iter()).flat_map(|&each| self.starts(walk, each, depth + 1));
                let copied = |(place, start): (Option<usize>, Start)| match place.zip(from) {
                    Some((place, from)) => (place.checked_sub(from))
                        .filter(|&within| length().is_none_or(|length| within < length))
                        .map(|within| (Some(within), start)),
                    None => Some((None, start)),
                };
                starts.filter_map(copied).collect()
            }
            _ => Vec::new(),
        }
    }
}
