//! Kernels over 16-bit floats.

use core::sync::atomic::Ordering::Relaxed;

use warpsmith_std::math::Float;
use warpsmith_std::prelude::*;

macro_rules! kernels {
    ($half:ident: $widen:ident, $narrow:ident, $operations:ident, $operate:ident) => {
        /// `out[i] = x[i].widen()`.
        #[kernel]
        pub fn $widen(x: In<$half>, out: Out<f32>) {
            x.map(Float::widen).store(out);
        }

        /// `out[i] = narrow(x[i])`.
        #[kernel]
        pub fn $narrow(x: In<f32>, out: Out<$half>) {
            x.map(Float::narrow).store(out);
        }

        /// The results of `half`'s own operators and conversions.
        pub fn $operations([a, b]: [$half; 2], wide: f64) -> [$half; 12] {
            [
                a + b,
                a - b,
                a * b,
                a / b,
                a % b,
                -a,
                a.max(b),
                if a < b { a } else { b },
                $half::from_f32(wide as f32),
                $half::from_f64(wide),
                $half::from_f32(a.to_f32() * 0.3),
                $half::from_f64(a.to_f64() * 0.3),
            ]
        }

        #[doc = concat!("[`", stringify!($operations), "`] of each element.")]
        #[kernel]
        pub fn $operate(pairs: In<[$half; 2]>, wide: In<f64>, out: Out<[$half; 12]>) {
            for ((pair, wide), out) in pairs.zip(wide).zip(out) {
                out.set($operations(pair, wide));
            }
        }
    };
}

kernels!(f16: widen_f16, narrow_f16, f16_operations, operate_f16);
kernels!(bf16: widen_bf16, narrow_bf16, bf16_operations, operate_bf16);

macro_rules! native {
    ($module:ident: $half:ident, $multiply_add:ident, $results:ident, $mismatches:ident, $unit:ident, $tally:ident) => {
        #[doc = concat!("Kernels in which `", stringify!($half), "` gets the hardware's instructions.")]
        pub mod $module {
            use super::*;

            /// Rounds twice, on neighbours that `ptxas` can pair.
            #[kernel]
            pub fn $multiply_add(a: In<$half>, b: In<$half>, out: Out<$half>) {
                a.zip(b).map(|(a, b)| a * b + a).store(out);
            }

            /// What each function that has a stand-in gives. Comparisons are the bits of the last.
            pub fn results(a: $half, b: $half) -> [$half; 8] {
                let order = a.partial_cmp(&b).map_or(3, |order| (order as i8 + 1) as u16);
                let tests = [a == b, a != b, a < b, a <= b, a > b, a >= b];
                let tests = tests.into_iter().fold(order, |all, test| all << 1 | u16::from(test));
                let mut sum = a;
                sum += &b;
                [
                    sum,
                    a - b,
                    a * b,
                    a / b,
                    a.min(b),
                    $half::from_f32(a.to_f32() * 0.3),
                    $half::from_f32((a.to_f64() * 0.3) as f32),
                    $half::from_bits(tests),
                ]
            }

            /// [`results`] of each pair.
            #[kernel]
            pub fn $results(a: In<$half>, b: In<$half>, out: Out<[$half; 8]>) {
                a.zip(b).map(|(a, b)| results(a, b)).store(out);
            }

            /// Counts the partners of each element with which an operator differs from `half`'s `const`
            /// conversions, which stay in software. With 65,536, that is all of them.
            #[kernel]
            pub fn $mismatches(a: In<$half>, partners: u32, out: Out<u32>) {
                let differs = |a: $half, b: $half| {
                    let (x, y) = (a.to_f32_const(), b.to_f32_const());
                    let is = |found: $half, wide: f32| {
                        found.to_bits() == $half::from_f32_const(wide).to_bits()
                            || (found.is_nan() && wide.is_nan())
                    };
                    !(is(a + b, x + y) && is(a - b, x - y) && is(a * b, x * y))
                        || (a == b, a < b, a <= b) != (x == y, x < y, x <= y)
                };
                a.map(|a| {
                    let first = a.to_bits().wrapping_mul(40_503);
                    let partner = |i| $half::from_bits(first.wrapping_add(i as u16));
                    (0..partners).filter(|&i| differs(a, partner(i))).count() as u32
                })
                .store(out);
            }

            /// Cannot panic, since the bounds are constants.
            #[kernel]
            pub fn $unit(data: InOut<$half>) {
                data.update(|x| x.clamp($half::from_f32(-0.3), $half::ONE));
            }

            /// Adds `x[i]` to `global[i % 3]`, and through shared memory subtracts it from `global[3 + i % 3]`.
            #[kernel(block = 64, require(global.len() == 6))]
            pub fn $tally(x: In<$half>, global: Global<$half>) {
                let (bins, rank) = (shared![$half; 3], thread::block_rank() as usize);
                if rank < 3 {
                    bins.atomic(rank).store($half::ZERO, Relaxed);
                }
                thread::sync_threads();
                x.enumerate().for_each(|(i, x)| {
                    global.atomic(i % 3).fetch_add(x, Relaxed);
                    bins.atomic(i % 3).fetch_sub(x, Relaxed);
                });
                thread::sync_threads();
                if rank < 3 {
                    let part = bins.atomic(rank).swap($half::NAN, Relaxed);
                    global.atomic(3 + rank).fetch_add(part, Relaxed);
                }
            }
        }
    };
}

native!(in_f16: f16, multiply_add_f16, results_f16, mismatches_f16, clamp_f16, tally_f16);
native!(in_bf16: bf16, multiply_add_bf16, results_bf16, mismatches_bf16, clamp_bf16, tally_bf16);

macro_rules! add_each {
    ($kernel:ident: $half:ident) => {
        /// Adds `x[i]` to `sums[i]` atomically, and gives what was there.
        #[kernel]
        pub fn $kernel(x: In<$half>, sums: Global<$half>, old: Out<$half>) {
            x.enumerate()
                .map(|(i, x)| sums.atomic(i).fetch_add(x, Relaxed))
                .store(old);
        }
    };
}

add_each!(add_each_f16: f16);
add_each!(add_each_bf16: bf16);
