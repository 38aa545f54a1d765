//! Float methods, 16-bit floats and the hardware's approximations.

mod approximations;
mod common;
mod halves;
mod methods;
mod real;
mod reference;
mod special;

pub fn cases() -> Vec<crate::Case> {
    let modules = [
        approximations::cases,
        common::cases,
        halves::cases,
        methods::cases,
        special::cases,
    ];
    modules.iter().flat_map(|cases| cases()).collect()
}
