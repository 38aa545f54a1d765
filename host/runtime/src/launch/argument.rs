//! Arguments for PTX from any compiler, checked against its parameter list.

use std::any::{TypeId, type_name};
use std::iter::repeat;

use bytemuck::NoUninit;
use smallvec::SmallVec;
use warpsmith_abi::Layout;
use warpsmith_ptx::{Param, ParamKind};

use crate::backend::TensorMap;
use crate::launch::entry::Entry;
use crate::launch::tensor_map::{self, Swizzle};
use crate::memory::Operand;
use crate::sync::Effect;
use crate::{Device, Error, Readable, ReadableTensor, Result, Writable, WritableTensor};

/// An argument of [`Stream::launch_raw`](crate::Stream::launch_raw).
#[derive(Debug)]
pub struct Arg<'a> {
    /// One for each PTX parameter that it makes.
    pieces: SmallVec<[Piece; 2]>,
    operand: Option<Operand<'a>>,
    /// Its one piece is then filled in for the device, and its operand has this layout.
    tensor_map: Option<Box<(TensorMap, Layout)>>,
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
            tensor_map: None,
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
            tensor_map: None,
        }
    }

    /// A tensor that the kernel only reads, as a `CUtensorMap` by value. The tile has an extent for each axis.
    #[doc(alias = "cuTensorMapEncodeTiled", alias = "TMA")]
    pub fn tensor_map<T: 'static>(
        tensor: &'a impl ReadableTensor<T>,
        tile: &[usize],
        swizzle: Swizzle,
    ) -> Result<Self> {
        Self::tiled(tensor, tile, swizzle, Effect::Reads)
    }

    /// The same for one that the kernel may write.
    pub fn tensor_map_mut<T: 'static>(
        tensor: &'a mut impl WritableTensor<T>,
        tile: &[usize],
        swizzle: Swizzle,
    ) -> Result<Self> {
        Self::tiled(&*tensor, tile, swizzle, Effect::Updates)
    }

    fn tiled<T: 'static>(
        tensor: &'a impl ReadableTensor<T>,
        tile: &[usize],
        swizzle: Swizzle,
        effect: Effect,
    ) -> Result<Self> {
        let tensor = tensor.strided();
        let map = tensor_map::describe::<T>(&tensor, tile, swizzle, effect != Effect::Reads)?;
        let piece = Piece {
            bytes: SmallVec::new(),
            is_float: Some(false),
            name: "a tensor map",
        };
        Ok(Self {
            pieces: [piece].into_iter().collect(),
            operand: Some(Operand::of::<T>(tensor.region, effect)),
            tensor_map: Some(Box::new((map, tensor.layout))),
        })
    }

    pub(crate) fn operand(&self) -> Option<Operand<'_>> {
        let layout = (self.tensor_map.as_ref().map(|it| &it.1)).filter(|layout| !layout.is_dense());
        self.operand.map(|operand| Operand { layout, ..operand })
    }
}

/// Lays the arguments out as the kernel's parameters.
pub(crate) fn pack(device: &Device, entry: &Entry, args: &[Arg<'_>]) -> Result<Vec<u8>> {
    let params = &entry.signature.params;
    let pieces: Vec<_> = args
        .iter()
        .flat_map(|arg| arg.pieces.iter().zip(repeat(arg)))
        .collect();
    if pieces.len() != params.len() {
        return Err(Error::ArgumentCount {
            kernel: entry.name(),
            expected: params.len(),
            given: pieces.len(),
        });
    }
    let mut packed = vec![0; entry.param_bytes()];
    for (index, ((piece, arg), place)) in pieces.iter().zip(&entry.function.params).enumerate() {
        let map = (arg.tensor_map.as_ref())
            .map(|it| device.backend().encode_tensor_map(&it.0))
            .transpose()?;
        let bytes = map.as_ref().map_or(&piece.bytes[..], |map| map);
        let (expected, is_float) = describe(&params[index]);
        let kinds_differ = is_float
            .zip(piece.is_float)
            .is_some_and(|(wanted, given)| wanted != given);
        if kinds_differ || bytes.len() != place.len() {
            return Err(Error::ArgumentType {
                kernel: entry.name(),
                index,
                expected: format!("{expected} of {} bytes", place.len()),
                given: format!("{} of {} bytes", piece.name, bytes.len()),
            });
        }
        packed[place.clone()].copy_from_slice(bytes);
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
