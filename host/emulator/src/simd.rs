//! Compiles a loop over a warp's lanes for each width of vector, and runs the widest that the CPU has.
#![allow(unsafe_code)]

/// Calls `work` on `target`. Only what is inlined into `work` gets the wider instructions, so it and
/// its callees need `#[inline(always)]`. As an argument, `target` is known to overlap nothing else.
#[inline(always)]
pub fn vectorised<T, R>(target: &mut T, work: impl FnOnce(&mut T) -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    match *x86::WIDEST {
        // SAFETY: `WIDEST` has found every feature that this function enables.
        x86::Vectors::Avx512 => return unsafe { x86::avx512(target, work) },
        // SAFETY: the same.
        x86::Vectors::Avx2 => return unsafe { x86::avx2(target, work) },
        x86::Vectors::Sse2 => {}
    }
    portable(target, work)
}

#[cfg_attr(target_arch = "x86_64", inline(never))]
fn portable<T, R>(target: &mut T, work: impl FnOnce(&mut T) -> R) -> R {
    work(target)
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::sync::LazyLock;

    #[derive(Clone, Copy)]
    pub enum Vectors {
        Sse2,
        Avx2,
        Avx512,
    }

    macro_rules! has {
        ($($feature:tt),*) => { $(is_x86_feature_detected!($feature))&&* };
    }

    pub static WIDEST: LazyLock<Vectors> = LazyLock::new(|| {
        if !has!("avx2", "fma", "bmi1", "bmi2", "popcnt") {
            Vectors::Sse2
        } else if has!("avx512f", "avx512vl", "avx512dq", "avx512bw") {
            Vectors::Avx512
        } else {
            Vectors::Avx2
        }
    });

    #[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt")]
    pub fn avx2<T, R>(target: &mut T, work: impl FnOnce(&mut T) -> R) -> R {
        work(target)
    }

    #[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt,avx512f,avx512vl,avx512dq,avx512bw")]
    pub fn avx512<T, R>(target: &mut T, work: impl FnOnce(&mut T) -> R) -> R {
        work(target)
    }
}
