//! Atomic operations, with an ordering and a scope.

use core::marker::PhantomData;
use core::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};

use bytemuck::{Pod, cast};
use half::{bf16, f16};
use warpsmith_abi::reflect::architecture;

use super::Place;
use crate::model;
use crate::sealed::Sealed;

/// The threads for which an operation is atomic, and with which it synchronises.
#[doc(alias = "thread_scope")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// This block's.
    Block,
    /// This GPU's.
    Device,
    /// Those of the host and of all GPUs.
    System,
}

impl Scope {
    /// `core::sync::atomic::fence`, for this scope alone. `Relaxed` does nothing.
    #[inline(always)]
    pub fn fence(self, order: Ordering) {
        macro_rules! fence {
            ($scope:literal) => {
                match order {
                    Relaxed => {}
                    #[cfg(target_os = "cuda")]
                    // SAFETY: a fence only orders accesses.
                    SeqCst => unsafe {
                        core::arch::asm!(concat!("fence.sc.", $scope, ";"), options(nostack))
                    },
                    #[cfg(target_os = "cuda")]
                    // SAFETY: as above.
                    _ => unsafe {
                        core::arch::asm!(concat!("fence.acq_rel.", $scope, ";"), options(nostack))
                    },
                    #[cfg(not(target_os = "cuda"))]
                    _ => core::sync::atomic::fence(order),
                }
            };
        }
        match self {
            Self::Block => fence!("cta"),
            Self::Device => fence!("gpu"),
            Self::System => fence!("sys"),
        }
    }
}

/// One element of a [`Shared`](super::Shared) or a [`Global`](super::Global), with the methods of
/// `core`'s atomics. Its scope is the block in shared memory, and otherwise the device.
///
/// Integers wrap, and floats add as they do on the host.
#[doc(alias = "atomic_ref", alias = "atomicAdd", alias = "atomicCAS")]
#[derive(Clone, Copy, Debug)]
pub struct Atomic<'launch, T> {
    place: Place,
    scope: Scope,
    borrow: PhantomData<(&'launch (), *mut T)>,
}

/// A type with atomic operations: `u32`, `i32`, `u64`, `i64`, `f16`, `bf16`, `f32` or `f64`.
pub trait AtomicValue: Pod + Sealed {}

impl<T> Atomic<'_, T> {
    /// # Safety
    ///
    /// The place must hold a `T`, to which no reference exists.
    #[inline(always)]
    pub(crate) unsafe fn new(place: Place) -> Self {
        let scope = match place {
            Place::Shared(_) => Scope::Block,
            Place::Global(_) => Scope::Device,
        };
        Self {
            place,
            scope,
            borrow: PhantomData,
        }
    }

    /// The same element, for operations of another scope. Shared memory has only the block's.
    #[inline(always)]
    #[must_use]
    pub fn scope(self, scope: Scope) -> Self {
        match self.place {
            Place::Shared(_) => self,
            Place::Global(_) => Self { scope, ..self },
        }
    }

    /// PTX has sequential consistency only in fences, so this puts one before the operation.
    #[inline(always)]
    fn weaken(&self, order: Ordering, weaker: Ordering) -> Ordering {
        if matches!(order, SeqCst) {
            self.scope.fence(SeqCst);
            weaker
        } else {
            order
        }
    }
}

/// Picks the instruction for an ordering, a scope and a state space.
macro_rules! instruction {
    ($atomic:ident, $order:expr, $front:literal [$($ordering:pat => $name:literal),*] $back:expr, $operands:tt) => {
        match $order {
            $($ordering => instruction!(@scope $atomic, concat!($front, ".", $name), $back, $operands),)*
            #[allow(unreachable_patterns)]
            _ => panic!("a load cannot be `Release` or `AcqRel`, nor a store `Acquire` or `AcqRel`"),
        }
    };
    (@scope $atomic:ident, $front:expr, $back:expr, $operands:tt) => {
        match ($atomic.place, $atomic.scope) {
            (Place::Shared(at), _) => instruction!(@run $front, "cta.shared", $back, reg32 at, $operands),
            (Place::Global(at), Scope::Block) => instruction!(@run $front, "cta.global", $back, reg64 at, $operands),
            (Place::Global(at), Scope::Device) => instruction!(@run $front, "gpu.global", $back, reg64 at, $operands),
            (Place::Global(at), Scope::System) => instruction!(@run $front, "sys.global", $back, reg64 at, $operands),
        }
    };
    (@run $front:expr, $where:literal, $back:expr, $class:ident $at:ident, ($($operands:tt)*)) => {
        cfg_select! {
            // SAFETY: the place holds a value of the instruction's type, which nothing borrows.
            target_os = "cuda" => unsafe {
                core::arch::asm!(concat!($front, ".", $where, ".", $back), $($operands)* at = in($class) $at, options(nostack))
            },
            _ => unreachable!("only a launch makes a place"),
        }
    };
}

macro_rules! update {
    ($atomic:ident, $order:expr, $back:expr, $operands:tt) => {
        instruction!(
            $atomic,
            $atomic.weaken($order, AcqRel),
            "atom" [Relaxed => "relaxed", Acquire => "acquire", Release => "release", _ => "acq_rel"] $back,
            $operands
        )
    };
}

macro_rules! atomics {
    ($(
        $ty:ty as $bits:ty, $class:ident, $raw:literal, negated by $negate:expr;
        { $($vis:vis $method:ident: $operation:literal),* }
    )*) => {$(
        impl AtomicValue for $ty {}

        #[cfg_attr(not(target_os = "cuda"), allow(unused, clippy::diverging_sub_expression))]
        impl Atomic<'_, $ty> {
            /// Reads the value.
            #[inline(always)]
            #[track_caller]
            pub fn load(self, order: Ordering) -> $ty {
                let value: $bits;
                instruction!(
                    self,
                    self.weaken(order, Acquire),
                    "ld" [Relaxed => "relaxed", Acquire => "acquire"] concat!($raw, " {}, [{at}];"),
                    (out($class) value,)
                );
                cast::<$bits, $ty>(value)
            }

            /// Writes the value.
            #[inline(always)]
            #[track_caller]
            pub fn store(self, value: $ty, order: Ordering) {
                let value: $bits = cast(value);
                instruction!(
                    self,
                    self.weaken(order, Release),
                    "st" [Relaxed => "relaxed", Release => "release"] concat!($raw, " [{at}], {};"),
                    (in($class) value,)
                );
            }

            /// Writes `new` if the value has the bits of `current`. It returns the old value, as
            /// `Ok` if it wrote. The one ordering holds either way.
            #[inline(always)]
            pub fn compare_exchange(self, current: $ty, new: $ty, order: Ordering) -> Result<$ty, $ty> {
                let old: $bits;
                let (current, new): ($bits, $bits) = (cast(current), cast(new));
                update!(
                    self,
                    order,
                    concat!("cas.", $raw, " {}, [{at}], {}, {};"),
                    (out($class) old, in($class) current, in($class) new,)
                );
                if old == current { Ok(cast(old)) } else { Err(cast(old)) }
            }

            /// Subtracts, and returns the old value.
            #[inline(always)]
            pub fn fetch_sub(self, value: $ty, order: Ordering) -> $ty {
                self.fetch_add($negate(value), order)
            }

            $(
                #[doc = concat!("PTX's `atom.", $operation, "`. It returns the old value.")]
                #[inline(always)]
                $vis fn $method(self, value: $ty, order: Ordering) -> $ty {
                    let old: $bits;
                    let value: $bits = cast(value);
                    update!(self, order, concat!($operation, " {}, [{at}], {};"), (out($class) old, in($class) value,));
                    cast::<$bits, $ty>(old)
                }
            )*
        }
    )*};
}

atomics! {
    u32 as u32, reg32, "b32", negated by u32::wrapping_neg;
    { pub swap: "exch.b32", pub fetch_add: "add.u32", pub fetch_min: "min.u32", pub fetch_max: "max.u32",
      pub fetch_and: "and.b32", pub fetch_or: "or.b32", pub fetch_xor: "xor.b32" }
    i32 as u32, reg32, "b32", negated by i32::wrapping_neg;
    { pub swap: "exch.b32", pub fetch_add: "add.u32", pub fetch_min: "min.s32", pub fetch_max: "max.s32",
      pub fetch_and: "and.b32", pub fetch_or: "or.b32", pub fetch_xor: "xor.b32" }
    u64 as u64, reg64, "b64", negated by u64::wrapping_neg;
    { pub swap: "exch.b64", pub fetch_add: "add.u64", pub fetch_min: "min.u64", pub fetch_max: "max.u64",
      pub fetch_and: "and.b64", pub fetch_or: "or.b64", pub fetch_xor: "xor.b64" }
    i64 as u64, reg64, "b64", negated by i64::wrapping_neg;
    { pub swap: "exch.b64", pub fetch_add: "add.u64", pub fetch_min: "min.s64", pub fetch_max: "max.s64",
      pub fetch_and: "and.b64", pub fetch_or: "or.b64", pub fetch_xor: "xor.b64" }
    f16 as u16, reg16, "b16", negated by core::ops::Neg::neg;
    { pub fetch_add: "add.noftz.f16" }
    bf16 as u16, reg16, "b16", negated by core::ops::Neg::neg;
    { hardware_add: "add.noftz.bf16" }
    f32 as u32, reg32, "b32", negated by core::ops::Neg::neg;
    { pub swap: "exch.b32", hardware_add: "add.f32" }
    f64 as u64, reg64, "b64", negated by core::ops::Neg::neg;
    { pub swap: "exch.b64", pub fetch_add: "add.f64" }
}

impl Atomic<'_, f32> {
    /// Adds, and returns the old value.
    #[inline(always)]
    pub fn fetch_add(self, value: f32, order: Ordering) -> f32 {
        /// 2^-101. From there up, a subnormal is too small to change the sum, and no sum is subnormal.
        const SMALL: f32 = f32::from_bits(26 << 23);
        // In global memory, `atom.add.f32` takes subnormals for zero.
        let is_exact = matches!(self.place, Place::Shared(_)) || model::is_on();
        if is_exact || value.abs() >= SMALL || value.is_nan() {
            return self.hardware_add(value, order);
        }
        // Adding a zero can change only -0.0, so that takes one try. A try fails only if another succeeds.
        let mut guess = -0.0;
        loop {
            match self.compare_exchange(guess, guess + value, order) {
                Err(old) if value != 0.0 => guess = old,
                Ok(old) | Err(old) => return old,
            }
        }
    }
}

impl Atomic<'_, bf16> {
    /// Adds, and returns the old value. Before `sm_90` it is a loop of compare-and-swaps.
    #[inline(always)]
    pub fn fetch_add(self, value: bf16, order: Ordering) -> bf16 {
        if model::is_on() || architecture() >= 90 {
            return self.hardware_add(value, order);
        }
        self.update(order, |old| old + value)
    }
}

macro_rules! halves {
    ($($half:ty),*) => {$(
        impl Atomic<'_, $half> {
            /// Writes the value, and returns the old one. It is a loop of compare-and-swaps.
            #[inline(always)]
            pub fn swap(self, value: $half, order: Ordering) -> $half {
                self.update(order, |_| value)
            }

            /// For what PTX has no instruction for. A try fails only if another succeeds.
            #[inline(always)]
            fn update(self, order: Ordering, new: impl Fn($half) -> $half) -> $half {
                let mut guess = self.load(Relaxed);
                loop {
                    match self.compare_exchange(guess, new(guess), order) {
                        Ok(old) => return old,
                        Err(old) => guess = old,
                    }
                }
            }
        }
    )*};
}

halves!(f16, bf16);
