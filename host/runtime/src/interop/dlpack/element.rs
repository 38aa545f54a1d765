//! The types that a tensor can hold.

use bytemuck::Pod;
use half::{bf16, f16};
use warpsmith_abi::{e4m3, e5m2};

use super::sys::DataType;

/// A type that DLPack has a name for. Implement it for a complex number or a narrow float of your own.
pub trait Element: Pod {
    /// Its `DLDataTypeCode`. The number of bits is from its size.
    const CODE: u8;
}

macro_rules! elements {
    ($($code:literal: $($ty:ty),*;)*) => {
        $($(impl Element for $ty {
            const CODE: u8 = $code;
        })*)*
    };
}

elements! {
    0: i8, i16, i32, i64;
    1: u8, u16, u32, u64;
    2: f16, f32, f64;
    4: bf16;
    10: e4m3;
    12: e5m2;
}

impl DataType {
    pub(super) const fn of<T: Element>() -> Self {
        const {
            assert!(
                matches!(size_of::<T>(), 1..32),
                "an element must have from 1 to 31 bytes"
            )
        };
        Self {
            code: T::CODE,
            bits: 8 * size_of::<T>() as u8,
            lanes: 1,
        }
    }
}
