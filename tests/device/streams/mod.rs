//! Priorities, fills, overlap, callbacks, and the waits that do not block.

mod callbacks;
mod fills;
mod overlap;
mod waits;

pub fn cases() -> Vec<crate::Case> {
    let modules = [callbacks::cases, fills::cases, overlap::cases, waits::cases];
    modules.iter().flat_map(|cases| cases()).collect()
}
