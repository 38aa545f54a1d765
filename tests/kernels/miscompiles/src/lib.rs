//! Safe functions that aim at the known faults of LLVM's back end and of `ptxas`, which
//! docs/compilers.md lists. Each runs on the host, and in a small kernel of its own, since what
//! surrounds such code decides whether a fault shows.

#![no_std]

use warpsmith_std::prelude::*;

/// The length of [`Input::table`].
pub const TABLE: usize = 1 << 17;

/// What a function is given.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    /// A thread's first value.
    pub a: u64,
    /// Its second.
    pub b: u64,
    /// Its third.
    pub c: u64,
    /// A parameter of the kernel, which all threads share.
    pub scalar: u32,
    /// Values that differ from each other.
    pub table: &'a [u32; TABLE],
}

/// Two results as one.
fn pair(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// Calls a macro with each module and its functions.
#[macro_export]
macro_rules! with_subjects {
    ($then:ident) => {
        $then! {
            indices:
                signed_byte_wraps, signed_half_wraps, sign_bit_flips, indices_a_variable_apart,
                flags_as_indices, stores_at_wrapping_indices, truncated_sum, bytes_64_apart,
                neighbours_across_a_wrap, sum_that_is_an_or_in_one_branch, xor_with_low_bits,
                stable_sort_of_32;
            shifts:
                guarded_right, guarded_left, guard_wider_than_shift, guard_of_128_bits,
                guarded_scalar, sign_to_top_of_32, sign_to_top_of_16, sign_times_minimum;
            extrema:
                descend, ascend, negated_in_the_middle, negated_absolute, negated_halves,
                negated_bytes, negated_unsigned, negated_wide, negated_through_memory,
                negated_in_a_loop, halves_with_their_order, mixed_signedness;
            absolutes:
                absolute_negated_twice, absolute_of_an_absolute, absolute_in_checked_sums;
            lowering:
                low_bit_of_a_float, overlapping_copy, atomics_in_a_copy, wide_statics,
                byte_lanes, signed_flag_to_float, address_from_a_number;
            folds:
                negation_shifted, negation_rotated, negated_product_shifted, flag_in_a_funnel,
                rotations_in_a_loop, high_products_in_a_loop, borrow_from_a_constant,
                carry_of_a_shift, signed_then_unsigned, complement_where_equal,
                complement_ahead_of_a_test, difference_where_equal, arithmetic_shift_compared,
                negated_absolute_compared, square_of_a_shift, chained_shifts, sign_bytes,
                least_half_negated, saturate_and_undo, mask_compared, bit_counts_in_branches,
                bit_fields, loops_after_divergence, value_after_a_loop;
        }
    };
}

macro_rules! kernels {
    ($($module:ident: $($name:ident),*;)*) => {
        $(#[forbid(unsafe_code)] pub mod $module;)*

        /// A kernel for each function, of the same name.
        #[allow(unsafe_code)]
        pub mod kernels {
            use super::*;
            $($(
                /// # Safety
                ///
                /// `out` must be as long as `inputs`, and the launch must be 1-D.
                #[kernel]
                pub unsafe fn $name(table: &[u32], scalar: u32, inputs: &[[u64; 3]], out: *mut u64) {
                    let i = thread::index_1d() as usize;
                    if let (Some(&[a, b, c]), Some(table)) = (inputs.get(i), table.first_chunk()) {
                        let result = $module::$name(Input { a, b, c, scalar, table });
                        // SAFETY: the element exists, and no other thread has this index.
                        unsafe { out.add(i).write(result) }
                    }
                }
            )*)*
        }
    };
}

with_subjects!(kernels);
