//! Tensor maps, which tell the copy engine of a tensor and its tiles.

use crate::{Context, Result, sys};

const MOST_AXES: usize = 5;

impl Context {
    /// The bytes of a `CUtensorMap`. The axes start from the fastest, which has no stride.
    ///
    /// # Panics
    ///
    /// If the lists are not for one number of axes, up to five.
    pub fn encode_tensor_map(
        &self,
        element: sys::CUtensorMapDataType,
        address: u64,
        [extents, strides, tile]: [&[u64]; 3],
        swizzle: sys::CUtensorMapSwizzle,
    ) -> Result<[u8; 128]> {
        #[repr(C, align(128))]
        struct Aligned([u8; 128]);

        assert!(extents.len() == strides.len() + 1 && extents.len() == tile.len());
        assert!(extents.len() <= MOST_AXES);
        let narrow = |&extent: &u64| extent.try_into().unwrap_or(u32::MAX);
        let tile: [u32; MOST_AXES] = std::array::from_fn(|axis| tile.get(axis).map_or(1, narrow));
        let (mut map, steps) = (Aligned([0; 128]), [1; MOST_AXES]);
        // SAFETY: the call writes only the map, and each list has the length that it reads.
        self.with(|table| unsafe {
            table.cuTensorMapEncodeTiled(
                (&raw mut map).cast(),
                element,
                extents.len() as u32,
                address,
                extents.as_ptr(),
                strides.as_ptr(),
                tile.as_ptr(),
                steps.as_ptr(),
                sys::CU_TENSOR_MAP_INTERLEAVE_NONE,
                swizzle,
                sys::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                sys::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
            )
        })?;
        Ok(map.0)
    }
}
