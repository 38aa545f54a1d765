//! The special functions of both types, each chosen by its number.

use warpsmith_std::prelude::*;

macro_rules! methods {
    ($order:ident: $($name:ident($($argument:ident)?)),*) => {
        /// The methods' names, in the order of their numbers.
        pub const NAMES: &[&str] = &[$(stringify!($name)),*];

        /// Applies a method, with the order if it takes one.
        #[inline(never)]
        pub fn apply<T: FloatExt>(method: u32, x: T, $order: i32) -> T {
            let mut numbers = 0..;
            $(if numbers.next() == Some(method) {
                return x.$name($($argument)?);
            })*
            x
        }
    };
}

methods! {
    order:
    rcbrt(), inv_norm_cdf(), inv_complementary_error_function(), scaled_complementary_error_function(),
    j0(), j1(), jn(order), y0(), y1(), yn(order)
}

macro_rules! kernels {
    ($($name:ident: $float:ty),*) => {$(
        /// [`apply`] for each pair of an argument and an order.
        #[kernel]
        pub fn $name(method: u32, arguments: In<[$float; 2]>, out: Out<$float>) {
            for ([x, order], out) in arguments.zip(out) {
                out.set(apply(method, x, order as i32));
            }
        }
    )*};
}

kernels!(special_f32: f32, special_f64: f64);
