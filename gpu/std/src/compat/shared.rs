//! Shared memory through pointers, for raw kernels. Safe ones have [`Shared`](crate::Shared).

/// The start of the launch's dynamic shared memory, which is aligned to 16 bytes and starts out
/// holding anything. [`dynamic_smem_size`](crate::mem::dynamic_smem_size) gives its length.
///
/// On the host, which has no shared memory, it panics.
#[inline(always)]
pub fn dynamic_shared_mem<T>() -> *mut T {
    cfg_select! {
        target_os = "cuda" => warpsmith_abi::reflect::__warpsmith_dynamic_shared_pointer().cast(),
        _ => panic!("only a kernel has shared memory"),
    }
}

/// `shared_array![T; N]` is a `*mut T` to an array in shared memory, which starts out holding
/// anything. It is short for a `static mut` with [`address_space(shared)`](crate::address_space).
#[macro_export]
macro_rules! shared_array {
    ($element:ty; $len:expr) => {{
        #[$crate::address_space(shared)]
        static mut __ARRAY: ::core::mem::MaybeUninit<[$element; $len]> =
            ::core::mem::MaybeUninit::uninit();
        (&raw mut __ARRAY).cast::<$element>()
    }};
}
