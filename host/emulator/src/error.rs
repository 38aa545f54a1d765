//! Errors of calls that leave the emulator usable.

/// PTX that is malformed, or that uses something which is not emulated.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("PTX line {line}, column {column}: {cause}")]
#[non_exhaustive]
pub struct LoadError {
    /// The line, from 1.
    pub line: u32,
    /// The column in bytes, from 1.
    pub column: u32,
    /// What is wrong there.
    pub cause: String,
}

/// An allocation that neither [`Config::memory`](field@crate::Config::memory) nor the host has room for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot allocate {requested} bytes: {in_use} of the emulator's {capacity} are in use")]
#[non_exhaustive]
pub struct OutOfMemory {
    /// Bytes asked for.
    pub requested: u64,
    /// Bytes already allocated.
    pub in_use: u64,
    /// Bytes that the emulator may allocate in all.
    pub capacity: u64,
}
