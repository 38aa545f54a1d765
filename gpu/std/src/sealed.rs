//! Keeps other crates from implementing the traits of numbers.

/// The numbers that are [`Ranked`](crate::op::Ranked) have it. No other crate can name it, or implement one
/// of this crate's traits for those types.
pub trait Sealed {}
