//! Atomic operations on a pointer. A name gives the operation, the type and the scope.
//!
//! An update returns the old value. Integers wrap, and floats are compared by their bits.
//!
//! # Safety
//!
//! The pointer must be aligned and valid. Whatever else reaches the value meanwhile must be an
//! atomic operation on the same type, from within the scope.

#![allow(
    missing_docs,
    clippy::missing_safety_doc,
    reason = "the module's text holds for all"
)]

use core::sync::atomic::Ordering;

use super::Anywhere;
use crate::Scope;

#[inline(always)]
pub fn block_thread_fence(order: Ordering) {
    Scope::Block.fence(order);
}

#[inline(always)]
pub fn device_thread_fence(order: Ordering) {
    Scope::Device.fence(order);
}

#[inline(always)]
pub fn system_thread_fence(order: Ordering) {
    Scope::System.fence(order);
}

macro_rules! function {
    (load $($rest:tt)*) => { function!(@ [] [] returns $($rest)*); };
    (store $($rest:tt)*) => { function!(@ [] [value] nothing $($rest)*); };
    (update $($rest:tt)*) => { function!(@ [] [value] returns $($rest)*); };
    (compare $($rest:tt)*) => { function!(@ [current new] [] returns $($rest)*); };
    (@ [$($before:ident)*] [$($after:ident)?] $result:ident $method:ident $ty:ident $scope:ident $name:ident) => {
        #[inline(always)]
        pub unsafe fn $name(pointer: *mut $ty, $($before: $ty,)* order: Ordering $(, $after: $ty)?) -> function!($result $ty) {
            // SAFETY: as the caller promises.
            unsafe { Anywhere::new(pointer, Scope::$scope) }.$method($($before,)* $($after,)? order)
        }
    };
    (returns $ty:ident) => { $ty };
    (nothing $ty:ident) => { () };
}

macro_rules! functions {
    ($($form:ident $method:ident $ty:ident: $block:ident $device:ident $system:ident;)*) => {$(
        function!($form $method $ty Block $block);
        function!($form $method $ty Device $device);
        function!($form $method $ty System $system);
    )*};
}

functions! {
    load load u32: atomic_load_32_block atomic_load_32_device atomic_load_32_system;
    load load u64: atomic_load_64_block atomic_load_64_device atomic_load_64_system;
    store store u32: atomic_store_32_block atomic_store_32_device atomic_store_32_system;
    store store u64: atomic_store_64_block atomic_store_64_device atomic_store_64_system;
    compare compare_and_swap u32: atomic_compare_and_swap_u32_block atomic_compare_and_swap_u32_device atomic_compare_and_swap_u32_system;
    compare compare_and_swap u64: atomic_compare_and_swap_u64_block atomic_compare_and_swap_u64_device atomic_compare_and_swap_u64_system;
    compare compare_and_swap i32: atomic_compare_and_swap_i32_block atomic_compare_and_swap_i32_device atomic_compare_and_swap_i32_system;
    compare compare_and_swap i64: atomic_compare_and_swap_i64_block atomic_compare_and_swap_i64_device atomic_compare_and_swap_i64_system;
    compare compare_and_swap f32: atomic_compare_and_swap_f32_block atomic_compare_and_swap_f32_device atomic_compare_and_swap_f32_system;
    compare compare_and_swap f64: atomic_compare_and_swap_f64_block atomic_compare_and_swap_f64_device atomic_compare_and_swap_f64_system;
    update swap u32: atomic_fetch_exch_u32_block atomic_fetch_exch_u32_device atomic_fetch_exch_u32_system;
    update swap u64: atomic_fetch_exch_u64_block atomic_fetch_exch_u64_device atomic_fetch_exch_u64_system;
    update swap i32: atomic_fetch_exch_i32_block atomic_fetch_exch_i32_device atomic_fetch_exch_i32_system;
    update swap i64: atomic_fetch_exch_i64_block atomic_fetch_exch_i64_device atomic_fetch_exch_i64_system;
    update swap f32: atomic_fetch_exch_f32_block atomic_fetch_exch_f32_device atomic_fetch_exch_f32_system;
    update swap f64: atomic_fetch_exch_f64_block atomic_fetch_exch_f64_device atomic_fetch_exch_f64_system;
    update fetch_add u32: atomic_fetch_add_u32_block atomic_fetch_add_u32_device atomic_fetch_add_u32_system;
    update fetch_add u64: atomic_fetch_add_u64_block atomic_fetch_add_u64_device atomic_fetch_add_u64_system;
    update fetch_add i32: atomic_fetch_add_i32_block atomic_fetch_add_i32_device atomic_fetch_add_i32_system;
    update fetch_add i64: atomic_fetch_add_i64_block atomic_fetch_add_i64_device atomic_fetch_add_i64_system;
    update fetch_add f32: atomic_fetch_add_f32_block atomic_fetch_add_f32_device atomic_fetch_add_f32_system;
    update fetch_add f64: atomic_fetch_add_f64_block atomic_fetch_add_f64_device atomic_fetch_add_f64_system;
    update fetch_sub u32: atomic_fetch_sub_u32_block atomic_fetch_sub_u32_device atomic_fetch_sub_u32_system;
    update fetch_sub u64: atomic_fetch_sub_u64_block atomic_fetch_sub_u64_device atomic_fetch_sub_u64_system;
    update fetch_sub i32: atomic_fetch_sub_i32_block atomic_fetch_sub_i32_device atomic_fetch_sub_i32_system;
    update fetch_sub i64: atomic_fetch_sub_i64_block atomic_fetch_sub_i64_device atomic_fetch_sub_i64_system;
    update fetch_sub f32: atomic_fetch_sub_f32_block atomic_fetch_sub_f32_device atomic_fetch_sub_f32_system;
    update fetch_sub f64: atomic_fetch_sub_f64_block atomic_fetch_sub_f64_device atomic_fetch_sub_f64_system;
    update fetch_and u32: atomic_fetch_and_u32_block atomic_fetch_and_u32_device atomic_fetch_and_u32_system;
    update fetch_and u64: atomic_fetch_and_u64_block atomic_fetch_and_u64_device atomic_fetch_and_u64_system;
    update fetch_and i32: atomic_fetch_and_i32_block atomic_fetch_and_i32_device atomic_fetch_and_i32_system;
    update fetch_and i64: atomic_fetch_and_i64_block atomic_fetch_and_i64_device atomic_fetch_and_i64_system;
    update fetch_and f32: atomic_fetch_and_f32_block atomic_fetch_and_f32_device atomic_fetch_and_f32_system;
    update fetch_and f64: atomic_fetch_and_f64_block atomic_fetch_and_f64_device atomic_fetch_and_f64_system;
    update fetch_or u32: atomic_fetch_or_u32_block atomic_fetch_or_u32_device atomic_fetch_or_u32_system;
    update fetch_or u64: atomic_fetch_or_u64_block atomic_fetch_or_u64_device atomic_fetch_or_u64_system;
    update fetch_or i32: atomic_fetch_or_i32_block atomic_fetch_or_i32_device atomic_fetch_or_i32_system;
    update fetch_or i64: atomic_fetch_or_i64_block atomic_fetch_or_i64_device atomic_fetch_or_i64_system;
    update fetch_or f32: atomic_fetch_or_f32_block atomic_fetch_or_f32_device atomic_fetch_or_f32_system;
    update fetch_or f64: atomic_fetch_or_f64_block atomic_fetch_or_f64_device atomic_fetch_or_f64_system;
    update fetch_xor u32: atomic_fetch_xor_u32_block atomic_fetch_xor_u32_device atomic_fetch_xor_u32_system;
    update fetch_xor u64: atomic_fetch_xor_u64_block atomic_fetch_xor_u64_device atomic_fetch_xor_u64_system;
    update fetch_xor i32: atomic_fetch_xor_i32_block atomic_fetch_xor_i32_device atomic_fetch_xor_i32_system;
    update fetch_xor i64: atomic_fetch_xor_i64_block atomic_fetch_xor_i64_device atomic_fetch_xor_i64_system;
    update fetch_xor f32: atomic_fetch_xor_f32_block atomic_fetch_xor_f32_device atomic_fetch_xor_f32_system;
    update fetch_xor f64: atomic_fetch_xor_f64_block atomic_fetch_xor_f64_device atomic_fetch_xor_f64_system;
    update fetch_min u32: atomic_fetch_min_u32_block atomic_fetch_min_u32_device atomic_fetch_min_u32_system;
    update fetch_min u64: atomic_fetch_min_u64_block atomic_fetch_min_u64_device atomic_fetch_min_u64_system;
    update fetch_min i32: atomic_fetch_min_i32_block atomic_fetch_min_i32_device atomic_fetch_min_i32_system;
    update fetch_min i64: atomic_fetch_min_i64_block atomic_fetch_min_i64_device atomic_fetch_min_i64_system;
    update fetch_max u32: atomic_fetch_max_u32_block atomic_fetch_max_u32_device atomic_fetch_max_u32_system;
    update fetch_max u64: atomic_fetch_max_u64_block atomic_fetch_max_u64_device atomic_fetch_max_u64_system;
    update fetch_max i32: atomic_fetch_max_i32_block atomic_fetch_max_i32_device atomic_fetch_max_i32_system;
    update fetch_max i64: atomic_fetch_max_i64_block atomic_fetch_max_i64_device atomic_fetch_max_i64_system;
}
