//! Tensor maps, whose bytes differ between a GPU and the emulator.

use std::any::TypeId;

use half::{bf16, f16};
use smallvec::SmallVec;
use warpsmith_driver::sys;

use super::Device;
use crate::Result;

/// A tensor and its tiles, with the fastest axis first. That one has no stride.
#[derive(Debug)]
pub struct TensorMap {
    pub element: Element,
    pub address: u64,
    pub extents: SmallVec<[u64; 5]>,
    /// In bytes.
    pub strides: SmallVec<[u64; 5]>,
    pub tile: SmallVec<[u64; 5]>,
    /// In bytes, or 0 for none.
    pub swizzle: u64,
}

/// A type as PTX names it, and as the driver does.
#[derive(Clone, Copy, Debug)]
pub struct Element(&'static str, sys::CUtensorMapDataType);

impl Element {
    /// An `f32` that a load rounds to the precision of the tensor cores.
    pub const TF32: Self = Self("tf32", sys::CU_TENSOR_MAP_DATA_TYPE_TFLOAT32);

    /// Bits that are copied as they are.
    pub fn of_size(bytes: usize) -> Option<Self> {
        Some(match bytes {
            1 => Self("u8", sys::CU_TENSOR_MAP_DATA_TYPE_UINT8),
            2 => Self("u16", sys::CU_TENSOR_MAP_DATA_TYPE_UINT16),
            4 => Self("u32", sys::CU_TENSOR_MAP_DATA_TYPE_UINT32),
            8 => Self("u64", sys::CU_TENSOR_MAP_DATA_TYPE_UINT64),
            _ => return None,
        })
    }

    /// Only a reduction tells the types of one size apart, so any other is taken for unsigned.
    pub fn of<T: 'static>() -> Option<Self> {
        let is = |other| TypeId::of::<T>() == other;
        Some(match size_of::<T>() {
            2 if is(TypeId::of::<f16>()) => Self("f16", sys::CU_TENSOR_MAP_DATA_TYPE_FLOAT16),
            2 if is(TypeId::of::<bf16>()) => Self("bf16", sys::CU_TENSOR_MAP_DATA_TYPE_BFLOAT16),
            4 if is(TypeId::of::<f32>()) => Self("f32", sys::CU_TENSOR_MAP_DATA_TYPE_FLOAT32),
            4 if is(TypeId::of::<i32>()) => Self("s32", sys::CU_TENSOR_MAP_DATA_TYPE_INT32),
            8 if is(TypeId::of::<f64>()) => Self("f64", sys::CU_TENSOR_MAP_DATA_TYPE_FLOAT64),
            8 if is(TypeId::of::<i64>()) => Self("s64", sys::CU_TENSOR_MAP_DATA_TYPE_INT64),
            bytes => return Self::of_size(bytes),
        })
    }
}

impl Device {
    pub fn encode_tensor_map(&self, map: &TensorMap) -> Result<[u8; 128]> {
        let (Element(name, number), axes) =
            (map.element, [&map.extents[..], &map.strides, &map.tile]);
        let Self::Gpu { context, .. } = self else {
            return Ok(warpsmith_emulator::encode_tensor_map(
                name,
                map.address,
                axes,
                map.swizzle,
            ));
        };
        let swizzle = match map.swizzle {
            32 => sys::CU_TENSOR_MAP_SWIZZLE_32B,
            64 => sys::CU_TENSOR_MAP_SWIZZLE_64B,
            128 => sys::CU_TENSOR_MAP_SWIZZLE_128B,
            _ => sys::CU_TENSOR_MAP_SWIZZLE_NONE,
        };
        Ok(context.encode_tensor_map(number, map.address, axes, swizzle)?)
    }
}
