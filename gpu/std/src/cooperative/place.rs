//! Non-atomic loads and stores that the compiler cannot see into.

use core::mem::MaybeUninit;

use bytemuck::Pod;

use crate::unroll;

/// An address, in the terms of its own state space.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    Shared(u32),
    Global(u64),
}

#[inline(always)]
#[cfg_attr(not(target_os = "cuda"), allow(unused_mut, clippy::let_and_return))]
pub fn global_address<T>(pointer: *const T) -> u64 {
    let mut address = pointer.expose_provenance() as u64;
    #[cfg(target_os = "cuda")]
    // SAFETY: it only converts the address.
    unsafe {
        core::arch::asm!("cvta.to.global.u64 {0}, {0};", inout(reg64) address, options(pure, nomem, nostack));
    }
    address
}

/// The bytes in the widest access that divides a `T`.
#[inline(always)]
pub const fn widest<T>() -> usize {
    1 << (size_of::<T>() | 16).trailing_zeros()
}

#[cfg(target_os = "cuda")]
impl Place {
    /// Where a pointer leads, or `None` for the stack. LLVM drops the tests where it knows.
    #[inline(always)]
    pub fn of<T>(pointer: *const T) -> Option<Self> {
        unsafe extern "C" {
            #[link_name = "llvm.nvvm.isspacep.local"]
            safe fn is_local(pointer: *const u8) -> bool;
            #[link_name = "llvm.nvvm.isspacep.shared"]
            safe fn is_shared(pointer: *const u8) -> bool;
        }
        if is_local(pointer.cast()) {
            return None;
        }
        if !is_shared(pointer.cast()) {
            return Some(Self::global(pointer));
        }
        let mut address = pointer.expose_provenance() as u64;
        // SAFETY: it only converts the address.
        unsafe {
            core::arch::asm!("cvta.to.shared.u64 {0}, {0};", inout(reg64) address, options(pure, nomem, nostack));
        }
        Some(Self::Shared(address as u32))
    }
}

/// Runs an instruction in a place's state space. `{address}` names the place.
macro_rules! at {
    ($place:expr, $front:expr, $back:expr, $($operands:tt)*) => {
        match $place {
            #[cfg(target_os = "cuda")]
            // No Rust pointer leads to a `Shared` array, so to LLVM this is a side effect on nothing
            // that it knows, and keeps its order among the barriers.
            Place::Shared(address) => core::arch::asm!(
                concat!($front, ".shared", $back), $($operands)* address = in(reg32) address, options(nomem, nostack)
            ),
            #[cfg(target_os = "cuda")]
            Place::Global(address) => core::arch::asm!(
                concat!($front, ".global", $back), $($operands)* address = in(reg64) address, options(nostack)
            ),
            #[cfg(not(target_os = "cuda"))]
            _ => unreachable!("only a launch makes a place"),
        }
    };
}

#[cfg_attr(
    not(target_os = "cuda"),
    allow(unused, clippy::diverging_sub_expression)
)]
impl Place {
    #[inline(always)]
    pub fn global<T>(pointer: *const T) -> Self {
        Self::Global(global_address(pointer))
    }

    /// The place `count` values of `T` further on.
    #[inline(always)]
    pub fn add<T>(self, count: usize) -> Self {
        let bytes = count.wrapping_mul(size_of::<T>());
        match self {
            Self::Shared(address) => Self::Shared(address.wrapping_add(bytes as u32)),
            Self::Global(address) => Self::Global(address.wrapping_add(bytes as u64)),
        }
    }

    /// The bytes in each access to a `T`. An array in shared memory starts at a multiple of 16.
    #[inline(always)]
    pub fn width<T>(self) -> usize {
        match self {
            Self::Shared(_) => widest::<T>(),
            Self::Global(_) => align_of::<T>().min(16),
        }
    }

    /// # Safety
    ///
    /// The place must be an element of an array of `T`.
    #[inline(always)]
    pub unsafe fn load<T: Pod>(self) -> T {
        // SAFETY: passed on from the caller.
        unsafe { self.load_by(self.width::<T>()) }
    }

    /// # Safety
    ///
    /// The place must be an element of an array of `T`, to which no reference exists.
    #[inline(always)]
    pub unsafe fn store<T: Pod>(self, value: T) {
        // SAFETY: passed on from the caller.
        unsafe { self.store_by(self.width::<T>(), value) }
    }

    /// # Safety
    ///
    /// As for [`load`](Self::load). The width must be at most [`widest`], and a power of two that divides the address.
    #[inline(always)]
    pub unsafe fn load_by<T: Pod>(self, width: usize) -> T {
        let mut value = MaybeUninit::<T>::uninit();
        let bytes = value.as_mut_ptr().cast::<u8>();
        // SAFETY: each piece lies in the element and in `value`, and is aligned in the element.
        unroll(size_of::<T>() / width, |piece| unsafe {
            let (from, to) = (self.add::<u8>(piece * width), bytes.add(piece * width));
            let [mut a, mut b, mut c, mut d] = [0_u32; 4];
            match width {
                1 => at!(from, "ld", ".u8 {}, [{address}];", out(reg32) a,),
                2 => at!(from, "ld", ".u16 {}, [{address}];", out(reg32) a,),
                4 => at!(from, "ld", ".b32 {}, [{address}];", out(reg32) a,),
                8 => {
                    at!(from, "ld", ".v2.b32 {{{}, {}}}, [{address}];", out(reg32) a, out(reg32) b,)
                }
                _ => {
                    at!(from, "ld", ".v4.b32 {{{}, {}, {}, {}}}, [{address}];", out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d,)
                }
            }
            to.copy_from_nonoverlapping([a, b, c, d].as_ptr().cast(), width);
        });
        // SAFETY: the pieces cover it, and any bits are a `T`.
        unsafe { value.assume_init() }
    }

    /// # Safety
    ///
    /// As for [`store`](Self::store), with a width as for [`load_by`](Self::load_by).
    #[inline(always)]
    pub unsafe fn store_by<T: Pod>(self, width: usize, value: T) {
        let bytes = (&raw const value).cast::<u8>();
        // SAFETY: as in `load_by`.
        unroll(size_of::<T>() / width, |piece| unsafe {
            let (to, mut words) = (self.add::<u8>(piece * width), [0_u32; 4]);
            bytes
                .add(piece * width)
                .copy_to_nonoverlapping(words.as_mut_ptr().cast(), width);
            let [a, b, c, d] = words;
            match width {
                1 => at!(to, "st", ".u8 [{address}], {};", in(reg32) a,),
                2 => at!(to, "st", ".u16 [{address}], {};", in(reg32) a,),
                4 => at!(to, "st", ".b32 [{address}], {};", in(reg32) a,),
                8 => at!(to, "st", ".v2.b32 [{address}], {{{}, {}}};", in(reg32) a, in(reg32) b,),
                _ => {
                    at!(to, "st", ".v4.b32 [{address}], {{{}, {}, {}, {}}};", in(reg32) a, in(reg32) b, in(reg32) c, in(reg32) d,)
                }
            }
        });
    }
}
