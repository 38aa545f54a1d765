//! Strided tensors. What a view's elements are is taken from `ndarray`.

mod kernels;
mod ordering;
mod poison;
mod random;
mod refusals;
mod transfers;

pub fn cases() -> Vec<crate::Case> {
    let modules = [
        kernels::cases,
        ordering::cases,
        poison::cases,
        refusals::cases,
        transfers::cases,
    ];
    modules.iter().flat_map(|cases| cases()).collect()
}
