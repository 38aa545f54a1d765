//! The device's heap, and the sizes of shared memory.
//!
//! `alloc` works in kernels, on the driver's `malloc`. That has 8 MiB for all threads, unless the
//! context's limit is raised, and is slow beside the stack. A kernel that allocates nothing has
//! none of it in its PTX.
//!
//! A thread that a panic ends gives back what it has allocated through `alloc`, but not what it has
//! taken from `malloc` itself.

#![allow(unsafe_code)]

macro_rules! sizes {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name() -> u32 {
            // SAFETY: any thread may read a special register.
            unsafe { asm_or!(0, concat!("mov.u32 {}, %", stringify!($name), ";"), out(reg32), options(pure, nomem, nostack)) }
        }
    )*};
}

sizes! {
    /// The bytes of dynamic shared memory that the launch gives each block. On the host it is 0.
    dynamic_smem_size;
    /// The bytes of static and dynamic shared memory of each block, as the GPU rounds them up.
    total_smem_size;
}

#[cfg(target_os = "cuda")]
mod blocks;

#[cfg(target_os = "cuda")]
pub use heap::{free, malloc};

#[cfg(target_os = "cuda")]
mod heap {
    use core::alloc::{GlobalAlloc, Layout};
    use core::ffi::c_void;

    unsafe extern "C" {
        /// The driver's `malloc`. It gives memory that is aligned to 16 bytes, or null.
        pub fn malloc(size: usize) -> *mut c_void;
        /// The driver's `free`.
        pub fn free(pointer: *mut c_void);

        // The same, for blocks that a panic does not lose. The builder connects them.
        fn __warpsmith_allocate(size: usize) -> *mut c_void;
        fn __warpsmith_free(pointer: *mut c_void);
    }

    const ALIGN: usize = 16;

    struct Heap;

    #[global_allocator]
    static HEAP: Heap = Heap;

    // SAFETY: a block with a larger alignment than `malloc`'s lies inside one with that much to
    // spare, whose address is in the word before it. A layout's size leaves room for the sum.
    unsafe impl GlobalAlloc for Heap {
        #[inline(always)]
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            // SAFETY: the gap is from 16 bytes to the alignment.
            unsafe {
                if layout.align() <= ALIGN {
                    return __warpsmith_allocate(layout.size()).cast();
                }
                let outer = __warpsmith_allocate(layout.size() + layout.align());
                if outer.is_null() {
                    return outer.cast();
                }
                let inner = outer.byte_add(layout.align() - (outer.addr() & (layout.align() - 1)));
                inner.cast::<*mut c_void>().sub(1).write(outer);
                inner.cast()
            }
        }

        #[inline(always)]
        unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
            // SAFETY: `alloc` gave the pointer, for this layout.
            unsafe {
                if layout.align() <= ALIGN {
                    __warpsmith_free(pointer.cast());
                } else {
                    __warpsmith_free(pointer.cast::<*mut c_void>().sub(1).read());
                }
            }
        }
    }
}
