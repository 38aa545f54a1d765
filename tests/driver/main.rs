//! The runtime on a stand-in driver, which ends the process at any misuse. Each test has a process
//! of its own.

#![allow(unsafe_code)]

mod callbacks;
mod capture;
mod dependencies;
mod dependents;
mod failures;
mod fake;
mod foreign;
mod frames;
mod graph_calls;
mod guest;
mod installations;
mod interop;
mod launches;
mod lifetimes;
mod partitions;
mod refusals;
mod stream_calls;
mod stress;
mod tour;
mod tuning;
