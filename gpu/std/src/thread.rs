//! A thread's place in the grid, the block's barrier, and fences.
//!
//! The names and the 32-bit types are rust-cuda's. On the host these functions describe a grid of
//! one thread, so code that calls them still builds and runs there.

#![allow(unsafe_code)]

use core::sync::atomic::Ordering::SeqCst;

use glam::{UVec2, UVec3};

pub use crate::__report::has_panicked;
use crate::Scope;

macro_rules! special_registers {
    ($($(#[$doc:meta])* $all:ident = [$($axis:ident: $intrinsic:ident),*], on the host $host:literal;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $all() -> UVec3 {
            UVec3::new($($axis()),*)
        }

        $(
            #[doc = concat!("One axis of [`", stringify!($all), "`].")]
            #[inline(always)]
            pub fn $axis() -> u32 {
                cfg_select! {
                    // SAFETY: any thread may read a special register.
                    target_os = "cuda" => unsafe { core::arch::nvptx::$intrinsic() as u32 },
                    _ => $host,
                }
            }
        )*
    )*};
}

special_registers! {
    /// The thread's position in its block.
    thread_idx = [thread_idx_x: _thread_idx_x, thread_idx_y: _thread_idx_y, thread_idx_z: _thread_idx_z], on the host 0;
    /// The block's position in the grid.
    block_idx = [block_idx_x: _block_idx_x, block_idx_y: _block_idx_y, block_idx_z: _block_idx_z], on the host 0;
    /// The extent of a block, in threads.
    block_dim = [block_dim_x: _block_dim_x, block_dim_y: _block_dim_y, block_dim_z: _block_dim_z], on the host 1;
    /// The extent of the grid, in blocks.
    grid_dim = [grid_dim_x: _grid_dim_x, grid_dim_y: _grid_dim_y, grid_dim_z: _grid_dim_z], on the host 1;
}

/// The thread's number among the threads of its block, x fastest.
#[doc(alias = "thread_rank")]
#[inline(always)]
pub fn block_rank() -> u32 {
    (thread_idx_z() * block_dim_y() + thread_idx_y()) * block_dim_x() + thread_idx_x()
}

/// The number of threads in a block.
#[inline(always)]
pub fn block_size() -> u32 {
    block_dim().element_product()
}

/// The block's number among the blocks of the grid, x fastest.
#[inline(always)]
pub fn block_number() -> u64 {
    // The y and z extents of a grid are below 2^16, so their product fits.
    let row = block_idx_z() * grid_dim_y() + block_idx_y();
    u64::from(row) * u64::from(grid_dim_x()) + u64::from(block_idx_x())
}

/// The number of blocks in the grid.
#[inline(always)]
pub fn block_count() -> u64 {
    u64::from(grid_dim_x()) * u64::from(grid_dim_y() * grid_dim_z())
}

/// The thread's number among all threads of the grid, counted block by block.
#[inline(always)]
pub fn grid_rank() -> u64 {
    block_number() * u64::from(block_size()) + u64::from(block_rank())
}

/// The number of threads in the grid.
#[inline(always)]
pub fn grid_size() -> u64 {
    block_count() * u64::from(block_size())
}

/// The low 32 bits of [`grid_rank`].
#[inline(always)]
pub fn index() -> u32 {
    grid_rank() as u32
}

/// The thread's position in the grid along x. It wraps at 2^32.
#[inline(always)]
pub fn index_1d() -> u32 {
    index_3d().x
}

/// The thread's position in the grid along x and y.
#[inline(always)]
pub fn index_2d() -> UVec2 {
    index_3d().truncate()
}

/// The thread's position in the grid along each axis.
#[inline(always)]
pub fn index_3d() -> UVec3 {
    block_idx()
        .wrapping_mul(block_dim())
        .wrapping_add(thread_idx())
}

/// Whether this is the first thread of the first block.
#[inline(always)]
pub fn first() -> bool {
    block_idx() == UVec3::ZERO && thread_idx() == UVec3::ZERO
}

/// Whether this is the first thread of its team, in a kernel that works by row. What should happen
/// once for each row belongs under this test.
#[inline(always)]
pub fn is_leader() -> bool {
    thread_idx_x() == 0
}

/// The number of threads in a warp.
#[inline(always)]
pub const fn warp_size() -> u32 {
    warpsmith_abi::WARP as u32
}

/// Waits until every thread of the block has reached a barrier or has ended. Their earlier writes
/// are then visible to the whole block.
///
/// It is the unaligned `barrier.sync`, so threads of one warp may arrive by different paths. If a
/// thread of the block has panicked, the others end here.
#[doc(alias = "__syncthreads")]
#[inline(always)]
pub fn sync_threads() {
    #[cfg(target_os = "cuda")]
    // SAFETY: the instruction only waits. Without `nomem`, no access is moved across it.
    unsafe {
        core::arch::asm!(warpsmith_abi::barrier_assembly!(sync), options(nostack));
    }
}

/// [`sync_threads`], which also counts the threads whose predicate is not 0.
#[doc(alias = "__syncthreads_count")]
#[inline(always)]
pub fn sync_threads_count(predicate: u32) -> u32 {
    // SAFETY: the instruction only waits and counts. It has a barrier of its own, since a
    // `barrier.sync` must never meet it.
    unsafe {
        asm_or!(u32::from(predicate != 0), warpsmith_abi::barrier_assembly!(counting), out(reg32), in(reg32) predicate, options(nostack))
    }
}

/// [`sync_threads`], which also gives 1 if no thread's predicate is 0, and otherwise 0.
#[doc(alias = "__syncthreads_and")]
#[inline(always)]
pub fn sync_threads_and(predicate: u32) -> u32 {
    u32::from(sync_threads_count(u32::from(predicate == 0)) == 0)
}

/// [`sync_threads`], which also gives 0 if every thread's predicate is 0, and otherwise 1.
#[doc(alias = "__syncthreads_or")]
#[inline(always)]
pub fn sync_threads_or(predicate: u32) -> u32 {
    u32::from(sync_threads_count(predicate) != 0)
}

/// Orders this thread's accesses as the grid sees them. PTX has no such scope, so it is
/// [`device_fence`].
#[inline(always)]
pub fn grid_fence() {
    device_fence();
}

/// Orders this thread's accesses as the whole GPU sees them, like `__threadfence`. It waits for no
/// other thread.
#[doc(alias = "__threadfence")]
#[inline(always)]
pub fn device_fence() {
    Scope::Device.fence(SeqCst);
}

/// The same for the host and all GPUs, like `__threadfence_system`.
#[doc(alias = "__threadfence_system")]
#[inline(always)]
pub fn system_fence() {
    Scope::System.fence(SeqCst);
}

/// Sleeps for anything from no time to twice `nanos`, and for 1 ms at most. On the host it does
/// not sleep.
#[doc(alias = "__nanosleep")]
#[inline(always)]
#[cfg_attr(not(target_os = "cuda"), allow(unused_variables))]
pub fn nanosleep(nanos: u32) {
    #[cfg(target_os = "cuda")]
    // SAFETY: the instruction only waits.
    unsafe {
        core::arch::asm!("nanosleep.u32 {};", in(reg32) nanos, options(nostack));
    }
}
