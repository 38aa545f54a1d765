//! Assembly that steers the compiler or the cache, and changes no value.

#![allow(unsafe_code)]
#![cfg_attr(not(target_os = "cuda"), allow(unused_mut, unused_variables))]

/// Hides where a value came from. LLVM then neither works it out again later, nor keeps what one pass
/// derives from it in registers for the next.
#[inline(always)]
pub fn opaque<T: Register>(value: T) -> T {
    value.hide()
}

/// What fills one register.
pub trait Register {
    fn hide(self) -> Self;
}

macro_rules! registers {
    ($($ty:ty: $class:ident),*) => {$(
        impl Register for $ty {
            #[inline(always)]
            fn hide(mut self) -> Self {
                #[cfg(target_os = "cuda")]
                // SAFETY: there is no instruction.
                unsafe {
                    core::arch::asm!("// {}", inout($class) self, options(nomem, nostack));
                }
                self
            }
        }
    )*};
}

registers!(u32: reg32, f32: reg32, u64: reg64);

/// Starts to bring an element into the cache.
#[inline(always)]
pub fn prefetch<T>(element: *const T) {
    #[cfg(target_os = "cuda")]
    // SAFETY: a prefetch is only a hint.
    unsafe {
        core::arch::asm!("prefetch.L2 [{}];", in(reg64) element.addr(), options(nostack, readonly));
    }
}
