//! Atomic operations on a pointer into any memory.

use core::sync::atomic::Ordering::{self, AcqRel, Acquire, Release};

use bytemuck::cast;

use crate::Scope;
#[cfg(target_os = "cuda")]
use crate::{Atomic, cooperative::Place};

#[derive(Clone, Copy)]
pub struct Anywhere<T> {
    pointer: *mut T,
    #[cfg_attr(not(target_os = "cuda"), allow(dead_code))]
    scope: Scope,
}

impl<T> Anywhere<T> {
    /// # Safety
    ///
    /// While this is in use, the pointer must be aligned and hold a `T`, to which no reference exists.
    #[inline(always)]
    pub unsafe fn new(pointer: *mut T, scope: Scope) -> Self {
        Self { pointer, scope }
    }

    /// `None` on the stack, where PTX has no atomics and no other thread can reach.
    #[cfg(target_os = "cuda")]
    #[inline(always)]
    fn atomic(&self) -> Option<Atomic<'_, T>> {
        // SAFETY: as `new` was promised.
        Some(unsafe { Atomic::new(Place::of(self.pointer)?) }.scope(self.scope))
    }
}

#[cfg(not(target_os = "cuda"))]
fn for_reading(order: Ordering) -> Ordering {
    match order {
        Release => Ordering::Relaxed,
        AcqRel => Acquire,
        order => order,
    }
}

/// Runs `$device` where a GPU has atomics, and elsewhere replaces the value with `$new`.
macro_rules! update {
    ($self:ident, $order:ident, |$atomic:ident| $device:expr, |$old:pat_param| $new:expr) => {
        cfg_select! {
            target_os = "cuda" => match $self.atomic() {
                Some($atomic) => $device,
                // SAFETY: the pointer holds a value, which only this thread can reach.
                None => unsafe {
                    let $old = $self.pointer.read();
                    $self.pointer.replace($new)
                },
            },
            _ => cast($self.bits().update($order, for_reading($order), |bits| {
                let $old = Self::value(bits);
                cast($new)
            })),
        }
    };
}

macro_rules! values {
    ($($ty:ty as $bits:ty, $core:ident { $($method:ident: $operation:expr),* })*) => {$(
        #[allow(dead_code, reason = "signed integers are loaded and stored as unsigned ones")]
        impl Anywhere<$ty> {
            #[cfg(not(target_os = "cuda"))]
            fn bits(&self) -> &core::sync::atomic::$core {
                // SAFETY: as `new` was promised, and the two types have one layout.
                unsafe { core::sync::atomic::$core::from_ptr(self.pointer.cast()) }
            }

            #[inline(always)]
            fn value(bits: $bits) -> $ty {
                cast(bits)
            }

            #[inline(always)]
            #[track_caller]
            pub fn load(self, order: Ordering) -> $ty {
                assert!(!matches!(order, Release | AcqRel), "a load cannot be `Release` or `AcqRel`");
                cfg_select! {
                    target_os = "cuda" => match self.atomic() {
                        Some(atomic) => atomic.load(order),
                        // SAFETY: the pointer holds a value, which only this thread can reach.
                        None => unsafe { self.pointer.read() },
                    },
                    _ => cast(self.bits().load(order)),
                }
            }

            #[inline(always)]
            #[track_caller]
            pub fn store(self, value: $ty, order: Ordering) {
                assert!(!matches!(order, Acquire | AcqRel), "a store cannot be `Acquire` or `AcqRel`");
                cfg_select! {
                    target_os = "cuda" => match self.atomic() {
                        Some(atomic) => atomic.store(value, order),
                        // SAFETY: as in `load`.
                        None => unsafe { self.pointer.write(value) },
                    },
                    _ => self.bits().store(cast(value), order),
                }
            }

            /// Writes `new` if the value has the bits of `current`, and returns the old value.
            #[inline(always)]
            pub fn compare_and_swap(self, current: $ty, new: $ty, order: Ordering) -> $ty {
                update!(
                    self,
                    order,
                    |atomic| atomic.compare_exchange(current, new, order).unwrap_or_else(|old| old),
                    |old| if cast::<$ty, $bits>(old) == cast::<$ty, $bits>(current) { new } else { old }
                )
            }

            $(
                #[inline(always)]
                pub fn $method(self, value: $ty, order: Ordering) -> $ty {
                    update!(self, order, |atomic| atomic.$method(value, order), |old| $operation(old, value))
                }
            )*
        }
    )*};
}

macro_rules! integers {
    ($($ty:ty as $bits:ty, $core:ident;)*) => {$(
        values!($ty as $bits, $core {
            swap: |_, new| new,
            fetch_add: <$ty>::wrapping_add,
            fetch_sub: <$ty>::wrapping_sub,
            fetch_min: <$ty>::min,
            fetch_max: <$ty>::max,
            fetch_and: core::ops::BitAnd::bitand,
            fetch_or: core::ops::BitOr::bitor,
            fetch_xor: core::ops::BitXor::bitxor
        });
    )*};
}

macro_rules! floats {
    (@bitwise $ty:ty, $bits:ty: $($method:ident),*) => {
        impl Anywhere<$ty> {$(
            #[inline(always)]
            pub fn $method(self, value: $ty, order: Ordering) -> $ty {
                let bits = Anywhere::<$bits> {
                    pointer: self.pointer.cast(),
                    scope: self.scope,
                };
                Self::value(bits.$method(value.to_bits(), order))
            }
        )*}
    };
    ($($ty:ty as $bits:ty, $core:ident;)*) => {$(
        values!($ty as $bits, $core {
            swap: |_, new| new,
            fetch_add: core::ops::Add::add,
            fetch_sub: core::ops::Sub::sub
        });
        floats!(@bitwise $ty, $bits: fetch_and, fetch_or, fetch_xor);
    )*};
}

integers! {
    u32 as u32, AtomicU32;
    i32 as u32, AtomicU32;
    u64 as u64, AtomicU64;
    i64 as u64, AtomicU64;
}

floats! {
    f32 as u32, AtomicU32;
    f64 as u64, AtomicU64;
}
