//! The emulator's behaviour, through its public API.

mod architectures;
mod asynchronous;
mod calls;
mod dependents;
mod faults;
mod floats;
mod heap;
mod integers;
mod limits;
mod loading;
mod memory;
mod printing;
mod profiles;
mod races;
mod scheduling;
mod streams;
mod support;
mod threads;
mod warps;
