//! Kernels that tell what they run on.

use warpsmith_std::__glue::abi::reflect;
use warpsmith_std::prelude::*;

/// Sets every element to the architecture that its PTX was finished for.
#[kernel]
pub fn architecture(out: Out<u32>) {
    out.indices().map(|_| reflect::architecture()).store(out);
}
