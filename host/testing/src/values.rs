//! The strategy for awkward numbers.

use proptest::prelude::*;

use crate::Number;
use crate::simpler::Simpler;

/// Numbers of four kinds, equally often.
///
/// For a float those are the [awkward](Number::AWKWARD) values, any bits, subnormals, and ordinary
/// values from -4 to 4. For an integer they are the awkward values, any bits, numbers of any length,
/// and numbers of two digits. Both parts of a `Complex` are floats of one kind.
pub fn values<T: Number>() -> impl Strategy<Value = T> + Clone {
    // A union of strategies would be many times slower.
    let source = any::<(u8, u128)>().prop_map(|(kind, bits)| T::pick(kind % 4, bits));
    Simpler {
        source,
        simpler: T::simpler,
    }
}
