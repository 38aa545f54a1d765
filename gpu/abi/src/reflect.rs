//! What the device library asks of the builder, which sees a kernel whole.
//!
//! Each request is a call of an undefined symbol, which the builder takes out again.

#![allow(unsafe_code)]

/// The symbol that [`architecture`] calls.
pub const ARCHITECTURE: &str = "__warpsmith_architecture";
/// The symbol that [`mark_plain_loop`] calls.
pub const MARK_PLAIN_LOOP: &str = "__warpsmith_mark_plain_loop";
/// The symbol that [`has_plain_loop`] calls.
pub const HAS_PLAIN_LOOP: &str = "__warpsmith_has_plain_loop";
/// Called last in the body of a loop that is to be unrolled in full.
pub const UNROLL: &str = "__warpsmith_unroll";
/// Called by an entry point, with the constants of its [`Bounds`](crate::Bounds): the block's three
/// extents, the most threads and the fewest blocks. Zero is no bound.
pub const BOUNDS: &str = "__warpsmith_bounds";
/// Called with a constant size, from a function that is not inlined. It gives the address of that
/// function's own static shared memory.
pub const STATIC_SHARED: &str = "__warpsmith_static_shared";
/// Gives the address of dynamic shared memory.
pub const DYNAMIC_SHARED: &str = "__warpsmith_dynamic_shared";
/// Gives a pointer to it.
pub const DYNAMIC_SHARED_POINTER: &str = "__warpsmith_dynamic_shared_pointer";
/// The symbol that [`may_miss_reduction`] calls.
pub const MAY_MISS_REDUCTION: &str = "__warpsmith_may_miss_reduction";
/// The symbol that [`spills`] calls.
pub const SPILLS: &str = "__warpsmith_spills";
/// The symbol that [`spill_address`] calls.
pub const SPILL_ADDRESS: &str = "__warpsmith_spill_address";
/// The symbol that [`spill_offset`] calls.
pub const SPILL_OFFSET: &str = "__warpsmith_spill_offset";
/// True only in the copy of a resident kernel that the builder checks for state, and never emits.
pub const IS_SERVE_CHECKED: &str = "__warpsmith_is_serve_checked";
/// In that copy, called where `serve` begins and where it ends.
pub const EDGE_OF_SERVE: &str = "__warpsmith_edge_of_serve";
/// In that copy, gives the memory of each frame, and then null.
pub const NEXT_FRAME: &str = "__warpsmith_next_frame";
/// The section of a static that belongs in shared memory.
pub const SHARED_SECTION: &str = "warpsmith.shared";
/// The section of a `static mut` that belongs in constant memory.
pub const CONSTANT_SECTION: &str = "warpsmith.constant";
/// The same for any other static, which must then have no interior mutability.
pub const FROZEN_SECTION: &str = "warpsmith.frozen";

#[cfg(target_os = "cuda")]
#[allow(missing_docs, reason = "the constants above describe them")]
unsafe extern "C" {
    safe fn __warpsmith_architecture() -> u32;
    safe fn __warpsmith_mark_plain_loop();
    safe fn __warpsmith_has_plain_loop() -> bool;
    safe fn __warpsmith_may_miss_reduction() -> bool;
    safe fn __warpsmith_spills() -> bool;
    safe fn __warpsmith_spill_address() -> usize;
    safe fn __warpsmith_spill_offset(bytes: usize) -> usize;
    pub safe fn __warpsmith_unroll();
    pub safe fn __warpsmith_bounds(x: u32, y: u32, z: u32, max_threads: u32, min_blocks: u32);
    pub safe fn __warpsmith_static_shared(bytes: usize) -> u32;
    pub safe fn __warpsmith_dynamic_shared() -> u32;
    pub safe fn __warpsmith_dynamic_shared_pointer() -> *mut u8;
    pub safe fn __warpsmith_is_serve_checked() -> bool;
    pub safe fn __warpsmith_edge_of_serve();
    pub safe fn __warpsmith_next_frame() -> *mut u8;
}

/// The architecture that this code is finished for, such as 90 for `sm_90`, or 0 on the host.
///
/// It compiles to a constant, so a branch on it may hold assembly that older GPUs lack. `cfg` cannot
/// tell, since rustc runs once for all architectures.
#[inline(always)]
pub fn architecture() -> u32 {
    cfg_select! {
        target_os = "cuda" => __warpsmith_architecture(),
        _ => 0,
    }
}

/// Notes that a plain loop starts here. It compiles to nothing.
///
/// Such a loop moves one element at a time, which is quick only if a warp's elements are
/// interleaved. All loops of a kernel must agree on who owns what, so its entry point has to know.
#[inline(always)]
pub fn mark_plain_loop() {
    #[cfg(target_os = "cuda")]
    __warpsmith_mark_plain_loop();
}

/// Whether the calling function can reach [`mark_plain_loop`] by direct calls. It compiles to a
/// constant, which may steer speed but never who owns an element within one launch.
#[inline(always)]
pub fn has_plain_loop() -> bool {
    cfg_select! {
        target_os = "cuda" => __warpsmith_has_plain_loop(),
        _ => false,
    }
}

/// Whether some threads could branch round a reduction of their warp or block, in any kernel of this
/// module. It compiles to a constant.
#[inline(always)]
pub fn may_miss_reduction() -> bool {
    cfg_select! {
        target_os = "cuda" => __warpsmith_may_miss_reduction(),
        _ => false,
    }
}

/// Whether the kernel keeps a row whose values could differ if they were computed again. What a team's
/// registers do not hold of it must then *spill* to a workspace. It compiles to a constant.
#[inline(always)]
pub fn spills() -> bool {
    cfg_select! {
        target_os = "cuda" => __warpsmith_spills(),
        _ => false,
    }
}

/// The address of that workspace, or 0 if the host gave none. Only an entry point may ask.
#[inline(always)]
pub fn spill_address() -> usize {
    cfg_select! {
        target_os = "cuda" => __warpsmith_spill_address(),
        _ => 0,
    }
}

/// Reserves a constant number of bytes for each value that spills, and gives the bytes that other
/// copies of this call have reserved before it.
#[inline(always)]
pub fn spill_offset(bytes: usize) -> usize {
    cfg_select! {
        target_os = "cuda" => __warpsmith_spill_offset(bytes),
        _ => bytes,
    }
}
