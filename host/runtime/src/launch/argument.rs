//! Arguments for PTX from any compiler, checked against its parameter list.

use std::any::{TypeId, type_name};

use bytemuck::NoUninit;
use smallvec::SmallVec;
use warpsmith_ptx::{Param, ParamKind};

use crate::launch::entry::Entry;
use crate::memory::Operand;
use crate::sync::Effect;
use crate::{Error, Readable, Result, Writable};

/// An argument of [`Stream::launch_raw`](crate::Stream::launch_raw).
#[derive(Debug)]
pub struct Arg<'a> {
    /// One for each PTX parameter that it makes.
    pieces: SmallVec<[Piece; 2]>,
    operand: Option<Operand<'a>>,
}

/// What is passed for one PTX parameter.
#[derive(Debug)]
struct Piece {
    bytes: SmallVec<[u8; 8]>,
    /// Unknown for a type of the user's, which may wrap either.
    is_float: Option<bool>,
    name: &'static str,
}

impl<'a> Arg<'a> {
    /// A number or a struct, by value. Give a literal its type: a bare `2.5` is an `f64`.
    pub fn value<T: NoUninit>(value: T) -> Self {
        macro_rules! is_one_of {
            ($($ty:ty),*) => { [$(TypeId::of::<$ty>()),*].contains(&TypeId::of::<T>()) };
        }
        let is_float = is_one_of!(f32, f64);
        let is_known = is_float
            || is_one_of!(
                u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, bool, char
            );
        // As in a Rust kernel, a zero-sized value has no parameter.
        let piece = (size_of::<T>() > 0).then(|| Piece {
            bytes: bytemuck::bytes_of(&value).into(),
            is_float: is_known.then_some(is_float),
            name: type_name::<T>(),
        });
        Self {
            pieces: piece.into_iter().collect(),
            operand: None,
        }
    }

    /// Memory that the kernel only reads, as one pointer.
    pub fn pointer<T>(memory: &'a impl Readable<T>) -> Self {
        Self::memory(memory, Effect::Reads, false)
    }

    /// Memory that the kernel may write, as one pointer.
    pub fn pointer_mut<T>(memory: &'a mut impl Writable<T>) -> Self {
        Self::memory(&*memory, Effect::Updates, false)
    }

    /// Memory that the kernel only reads, as a pointer and a 64-bit number of elements.
    pub fn slice<T>(memory: &'a impl Readable<T>) -> Self {
        Self::memory(memory, Effect::Reads, true)
    }

    /// Memory that the kernel may write, as a pointer and a 64-bit number of elements.
    pub fn slice_mut<T>(memory: &'a mut impl Writable<T>) -> Self {
        Self::memory(&*memory, Effect::Updates, true)
    }

    fn memory<T>(memory: &'a impl Readable<T>, effect: Effect, has_length: bool) -> Self {
        let region = memory.region();
        let word = |value: u64, name| Piece {
            bytes: value.to_le_bytes().into(),
            is_float: Some(false),
            name,
        };
        let pointer = word(region.address, "a pointer");
        let length = has_length.then(|| word(region.len as u64, "a length"));
        Self {
            pieces: [pointer].into_iter().chain(length).collect(),
            operand: Some(Operand::of::<T>(region, effect)),
        }
    }

    pub(crate) fn operand(&self) -> Option<Operand<'a>> {
        self.operand
    }
}

/// Lays the arguments out as the kernel's parameters.
pub(crate) fn pack(entry: &Entry, args: &[Arg<'_>]) -> Result<Vec<u8>> {
    let params = &entry.signature.params;
    let pieces: Vec<_> = args.iter().flat_map(|arg| &arg.pieces).collect();
    if pieces.len() != params.len() {
        return Err(Error::ArgumentCount {
            kernel: entry.name(),
            expected: params.len(),
            given: pieces.len(),
        });
    }
    let mut packed = vec![0; entry.param_bytes()];
    for (index, (piece, place)) in pieces.iter().zip(&entry.function.params).enumerate() {
        let (expected, is_float) = describe(&params[index]);
        let kinds_differ = is_float
            .zip(piece.is_float)
            .is_some_and(|(wanted, given)| wanted != given);
        if kinds_differ || piece.bytes.len() != place.len() {
            return Err(Error::ArgumentType {
                kernel: entry.name(),
                index,
                expected: format!("{expected} of {} bytes", place.len()),
                given: format!("{} of {} bytes", piece.name, piece.bytes.len()),
            });
        }
        packed[place.clone()].copy_from_slice(&piece.bytes);
    }
    Ok(packed)
}

/// What a parameter is, and whether it is a float if the PTX says.
fn describe(param: &Param) -> (&'static str, Option<bool>) {
    match param.kind {
        ParamKind::Float => ("a float", Some(true)),
        ParamKind::Integer => ("an integer", Some(false)),
        ParamKind::Pointer => ("a pointer", Some(false)),
        ParamKind::Bits | ParamKind::Bytes => ("a value", None),
    }
}
