//! Compares results with a reference.

use std::panic::Location;

use anyhow::{Result, ensure};

use crate::element::has_bits_of;
use crate::{Approximate, Element};

/// How many wrong elements a failure shows.
const SHOWN: usize = 8;

/// Checks that each element has the bits of its reference. Any NaN equals any other, but for the
/// [poison](Element::poison).
#[track_caller]
pub fn expect<T: Element>(found: &[T], expected: impl IntoIterator<Item = T>) -> Result<()> {
    let admits = |found: &T, expected: &T| {
        found.is_same(expected) && (!is_poison(found) || is_poison(expected))
    };
    compare(found, expected, admits, |_, expected| {
        format!("{expected:?}")
    })
}

/// Checks that each element is near its reference.
#[track_caller]
pub fn expect_near<T: Approximate>(
    found: &[T],
    expected: impl IntoIterator<Item = T::Reference>,
) -> Result<()> {
    let admits = |found: &T, near: &T::Reference| found.is_near(*near);
    compare(found, expected, admits, |found, near| found.describe(*near))
}

fn is_poison<T: Element>(value: &T) -> bool {
    has_bits_of(value, &T::poison())
}

#[track_caller]
fn compare<T: Element, E>(
    found: &[T],
    expected: impl IntoIterator<Item = E>,
    admits: impl Fn(&T, &E) -> bool,
    describe: impl Fn(&T, &E) -> String,
) -> Result<()> {
    let (place, len) = (Location::caller(), found.len());
    let mut expected = expected.into_iter();
    let (mut lines, mut wrong) = (String::new(), 0);
    for (index, found) in found.iter().enumerate() {
        let Some(expected) = expected.next() else {
            anyhow::bail!(
                "the result has {len} elements, but the reference has {index}, at {place}"
            );
        };
        if admits(found, &expected) {
            continue;
        }
        wrong += 1;
        if wrong <= SHOWN {
            let wanted = describe(found, &expected);
            lines += &if is_poison(found) {
                format!("\n  [{index}] was never written, and should be {wanted}")
            } else {
                format!("\n  [{index}] is {found:?}, and should be {wanted}")
            };
        }
    }
    ensure!(
        expected.next().is_none(),
        "the result has {len} elements, but the reference has more, at {place}"
    );
    if wrong > SHOWN {
        lines += &format!("\n  and {} more", wrong - SHOWN);
    }
    ensure!(
        wrong == 0,
        "wrong elements: {wrong} of {len}, at {place}{lines}"
    );
    Ok(())
}
