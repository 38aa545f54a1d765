//! Accesses to shared memory. Each needs its bytes inside the block's, and aligned.

use bytemuck::{Pod, cast, pod_read_unaligned};

use crate::words;

/// The bytes of dynamic shared memory.
#[inline(always)]
pub fn size() -> u32 {
    // SAFETY: any thread may read a special register, and this one is the same in all of a launch.
    unsafe {
        warpsmith_abi::reflect::uniform(asm_or!(
            0,
            "mov.u32 {}, %dynamic_smem_size;",
            out(reg32),
            options(pure, nomem, nostack)
        ))
    }
}

/// Where that begins.
#[inline(always)]
pub fn start() -> u32 {
    cfg_select! {
        target_os = "cuda" => warpsmith_abi::reflect::__warpsmith_dynamic_shared(),
        _ => 0,
    }
}

/// `T` has 1, 2, 4, 8 or 16 bytes.
#[inline(always)]
pub unsafe fn store<T: Pod>(at: u32, value: T) {
    let [a, b, c, d] = [0, 1, 2, 3].map(|word| words::get(&value, word));
    // SAFETY: as the module says.
    unsafe {
        match size_of::<T>() {
            1 => ptx!("st.shared.b8 [{}], {};", in(reg32) at, in(reg32) a),
            2 => ptx!("st.shared.b16 [{}], {};", in(reg32) at, in(reg32) a),
            4 => ptx!("st.shared.b32 [{}], {};", in(reg32) at, in(reg32) a),
            8 => ptx!("st.shared.v2.b32 [{}], {{{}, {}}};", in(reg32) at, in(reg32) a, in(reg32) b),
            _ => {
                ptx!("st.shared.v4.b32 [{}], {{{}, {}, {}, {}}};", in(reg32) at, in(reg32) a, in(reg32) b, in(reg32) c, in(reg32) d)
            }
        }
    }
}

/// `T` has 1, 2, 4 or 16 bytes.
#[inline(always)]
pub unsafe fn load<T: Pod>(at: u32) -> T {
    let [mut a, mut b, mut c, mut d] = [0_u32; 4];
    #[cfg(target_os = "cuda")]
    // SAFETY: as the module says.
    unsafe {
        use core::arch::asm;
        match size_of::<T>() {
            1 => {
                asm!("ld.shared.u8 {}, [{}];", out(reg32) a, in(reg32) at, options(pure, readonly, nostack))
            }
            2 => {
                asm!("ld.shared.u16 {}, [{}];", out(reg32) a, in(reg32) at, options(pure, readonly, nostack))
            }
            4 => {
                asm!("ld.shared.b32 {}, [{}];", out(reg32) a, in(reg32) at, options(pure, readonly, nostack))
            }
            _ => asm!(
                "ld.shared.v4.b32 {{{}, {}, {}, {}}}, [{}];",
                out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d, in(reg32) at, options(pure, readonly, nostack)
            ),
        }
    }
    pod_read_unaligned(&cast::<_, [u8; 16]>([a, b, c, d])[..size_of::<T>()])
}

/// Writes a word that other threads may be reading, after all that this thread has done.
#[inline(always)]
pub unsafe fn release(at: u32, value: u32) {
    // SAFETY: as the module says.
    unsafe { ptx!("st.release.cta.shared.u32 [{}], {};", in(reg32) at, in(reg32) value) }
}

/// The same in no order.
#[inline(always)]
pub unsafe fn publish(at: u32, value: u32) {
    // SAFETY: as the module says.
    unsafe { ptx!("st.relaxed.cta.shared.u32 [{}], {};", in(reg32) at, in(reg32) value) }
}

/// Reads such a word.
#[inline(always)]
pub unsafe fn acquire(at: u32) -> u32 {
    // SAFETY: as the module says.
    unsafe {
        asm_or!(0, "ld.acquire.cta.shared.u32 {}, [{}];", out(reg32), in(reg32) at, options(nostack))
    }
}
