//! Panics, printing, recursion and `core`'s atomics.

mod atomics;
mod indices;
mod messages;
mod patches;
mod printing;
mod recovery;
mod recursion;
mod spoiling;
mod unseen;

use std::fmt::Debug;

use warpsmith::{Error, Panic};

use crate::Needs;

pub fn cases() -> Vec<crate::Case> {
    let modules = [
        atomics::cases,
        indices::cases,
        messages::cases,
        patches::cases,
        printing::cases,
        recovery::cases,
        recursion::cases,
        spoiling::cases,
        unseen::cases,
    ];
    let mut cases: Vec<_> = modules.iter().flat_map(|cases| cases()).collect();
    for case in cases.iter_mut().filter(|case| case.needs == Needs::Nothing) {
        case.needs = Needs::Quiet;
    }
    cases
}

#[track_caller]
pub fn panic_of<T: Debug>(result: warpsmith::Result<T>) -> Panic {
    match result {
        Err(Error::Panic(panic)) => *panic,
        other => panic!("expected a kernel's panic, and got {other:?}"),
    }
}
