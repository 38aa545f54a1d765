//! The error of an allocation, which leaves the emulator usable.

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
