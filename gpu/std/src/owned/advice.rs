//! Says what to write in place of each of `Iterator`'s methods that a chain lacks.
//!
//! Left alone, rustc suggests `.into_iter()`, which gives only one thread's part of the chain. So each such
//! method exists, with a bound that no type meets and whose error has the advice. They take `&self`, so a real
//! method of the same name that takes `self` comes first.

use core::cmp::Ordering;

use super::chain::Source;
use crate::{Grid, Rows};

/// The methods that no chain has.
#[doc(hidden)]
#[rustfmt::skip]
pub trait NotAnIterator: Source + Sized {
    fn filter(&self, _: impl FnMut(&Self::Value) -> bool) -> Self
        where Self::Share: CanFilter { self.share().never() }
    fn filter_map<U>(&self, _: impl FnMut(Self::Value) -> Option<U>) -> Map<Self, U>
        where Self::Share: CanFilter { self.share().never() }
    fn flat_map<U: IntoIterator>(&self, _: impl FnMut(Self::Value) -> U) -> Map<Self, U::Item>
        where Self::Share: CanFilter { self.share().never() }
    fn flatten(&self) -> Self
        where Self::Share: CanFilter { self.share().never() }

    fn skip(&self, _: usize) -> Self
        where Self::Share: CanGoByPosition { self.share().never() }
    fn step_by(&self, _: usize) -> Self
        where Self::Share: CanGoByPosition { self.share().never() }
    fn take_while(&self, _: impl FnMut(&Self::Value) -> bool) -> Self
        where Self::Share: CanGoByPosition { self.share().never() }
    fn skip_while(&self, _: impl FnMut(&Self::Value) -> bool) -> Self
        where Self::Share: CanGoByPosition { self.share().never() }
    fn map_while<U>(&self, _: impl FnMut(Self::Value) -> Option<U>) -> Map<Self, U>
        where Self::Share: CanGoByPosition { self.share().never() }
    fn chain(&self, _: impl Sized) -> Self
        where Self::Share: CanGoByPosition { self.share().never() }
    fn cycle(&self) -> Self
        where Self::Share: CanGoByPosition { self.share().never() }
    fn peekable(&self) -> Self
        where Self::Share: CanGoByPosition { self.share().never() }
    fn next(&self) -> Option<Self::Value>
        where Self::Share: CanGoByPosition { self.share().never() }
    fn nth(&self, _: usize) -> Option<Self::Value>
        where Self::Share: CanGoByPosition { self.share().never() }
    fn last(&self) -> Option<Self::Value>
        where Self::Share: CanGoByPosition { self.share().never() }

    fn rev(&self) -> Self
        where Self::Share: CanReverse { self.share().never() }

    fn collect<B>(&self) -> B
        where Self::Share: CanCollect { self.share().never() }
    fn unzip<A, B>(&self) -> (A, B)
        where Self::Share: CanCollect { self.share().never() }
    fn partition<B>(&self, _: impl FnMut(&Self::Value) -> bool) -> (B, B)
        where Self::Share: CanCollect { self.share().never() }

    fn count(&self) -> usize
        where Self::Share: CanSearch { self.share().never() }
    fn any(&self, _: impl FnMut(Self::Value) -> bool) -> bool
        where Self::Share: CanSearch { self.share().never() }
    fn all(&self, _: impl FnMut(Self::Value) -> bool) -> bool
        where Self::Share: CanSearch { self.share().never() }
    fn find(&self, _: impl FnMut(&Self::Value) -> bool) -> Option<Self::Value>
        where Self::Share: CanSearch { self.share().never() }
    fn find_map<U>(&self, _: impl FnMut(Self::Value) -> Option<U>) -> Option<U>
        where Self::Share: CanSearch { self.share().never() }
    fn position(&self, _: impl FnMut(Self::Value) -> bool) -> Option<usize>
        where Self::Share: CanSearch { self.share().never() }
    fn min_by(&self, _: impl FnMut(&Self::Value, &Self::Value) -> Ordering) -> Option<Self::Value>
        where Self::Share: CanSearch { self.share().never() }
    fn max_by(&self, _: impl FnMut(&Self::Value, &Self::Value) -> Ordering) -> Option<Self::Value>
        where Self::Share: CanSearch { self.share().never() }
    fn min_by_key<K>(&self, _: impl FnMut(&Self::Value) -> K) -> Option<Self::Value>
        where Self::Share: CanSearch { self.share().never() }
    fn max_by_key<K>(&self, _: impl FnMut(&Self::Value) -> K) -> Option<Self::Value>
        where Self::Share: CanSearch { self.share().never() }

    fn product<P>(&self) -> P
        where Self::Share: CanMultiply { self.share().never() }

    fn iter(&self) -> Self
        where Self::Share: CanBorrow { self.share().never() }
    fn iter_mut(&self) -> Self
        where Self::Share: CanBorrow { self.share().never() }
    fn copied(&self) -> Self
        where Self::Share: CanBorrow { self.share().never() }
    fn cloned(&self) -> Self
        where Self::Share: CanBorrow { self.share().never() }
}

/// The methods that only a [`RowChain`](crate::RowChain) has.
#[doc(hidden)]
#[rustfmt::skip]
pub trait NotARow: Source + Sized {
    fn sum<S>(&self) -> S
        where Self::Share: IsRow { self.share().never() }
    fn min(&self) -> Self::Value
        where Self::Share: IsRow { self.share().never() }
    fn max(&self) -> Self::Value
        where Self::Share: IsRow { self.share().never() }
    fn fold<A>(&self, _: A, _: impl FnMut(A, Self::Value) -> A) -> A
        where Self::Share: IsRow { self.share().never() }
}

/// No type has it, and no other crate can name it.
pub trait Never {
    fn never(&self) -> !;
}

#[diagnostic::on_unimplemented(
    message = "a chain has one value for each element, and cannot leave any out or add any",
    label = "a chain is not an `Iterator`",
    note = "for a reduction, give the others a value that changes nothing: `.map(|x| if x > 0.0 {{ x }} else {{ 0.0 }})`",
    note = "to act on some values, test each: `.for_each(|x| if x > 0.0 {{ .. }})`",
    note = "to pack some values together, find their places first: `.map(|x| u32::from(x > 0.0)).exclusive_scan(Sum, places)`"
)]
pub trait CanFilter: Never {}

#[diagnostic::on_unimplemented(
    message = "threads share out a chain's elements, so it cannot be shifted, joined or stepped through",
    label = "a chain is not an `Iterator`",
    note = "for the first elements, write `.take(n)`. For any other part of a buffer, have the host pass a view: `buffer.view(start..end)?`",
    note = "or test the index: `.enumerate().map(|(i, x)| if i >= n {{ x }} else {{ 0.0 }})`",
    note = "to read elements at other indices, take the input as a `&[T]`: `out.indices().map(|i| x[i + 1]).store(out)`"
)]
pub trait CanGoByPosition: Never {}

#[diagnostic::on_unimplemented(
    message = "a chain gives each value at its own index, so it cannot be reversed",
    label = "a chain is not an `Iterator`",
    note = "take the input as a `&[T]`, and work from the index: `out.indices().map(|i| x[x.len() - 1 - i]).store(out)`"
)]
pub trait CanReverse: Never {}

#[diagnostic::on_unimplemented(
    message = "no thread has all of a chain's values, so it cannot be collected",
    label = "a chain is not an `Iterator`",
    note = "write the values to an output parameter: `.store(out)`, or `.store((a, b))` for pairs",
    note = "to use a row's values in several passes, write `row.keep()`"
)]
pub trait CanCollect: Never {}

#[diagnostic::on_unimplemented(
    message = "threads share out a chain's elements, so counting or searching them is a reduction",
    label = "a chain is not an `Iterator`",
    note = "to count: `.map(|x| u32::from(x > 0.0)).reduce(Sum, total)`. `Max` there tells whether any passes, and `Min` whether all do",
    note = "to find the first: `.enumerate().map(|(i, x)| if x > 0.0 {{ i }} else {{ usize::MAX }}).reduce(Min, total)`",
    note = "to find the greatest: `.enumerate().map(Found::from).reduce(ArgMax, total)`",
    note = "`total` is a parameter of type `Total<T>`. For one row, write `.reduce_row(op)`, which gives the result"
)]
pub trait CanSearch: Never {}

#[diagnostic::on_unimplemented(
    message = "threads share out a chain's elements, so their product is a reduction",
    label = "a chain is not an `Iterator`",
    note = "write `.reduce(Product, total)`, with a parameter `total: Total<T>`, or `.reduce_row(Product)` for one row"
)]
pub trait CanMultiply: Never {}

#[diagnostic::on_unimplemented(
    message = "a chain already gives its values, one for each element",
    label = "leave this call out",
    note = "to change an `InOut` in place, write `x.update(|x| ..)`",
    note = "for one thread to read a whole buffer, take it as a `&[T]`"
)]
pub trait CanBorrow: Never {}

#[diagnostic::on_unimplemented(
    message = "the whole launch shares out this chain, so its result must go to a `Total`",
    label = "only a chain over one row has this method",
    note = "add a parameter `total: Total<T>`, and write `.reduce(Sum, total)`. A later kernel can read the result",
    note = "the other operations are `Product`, `Min`, `Max` and `Fold(identity, |a, b| ..)`",
    note = "for a result from each row of a matrix, write `rows.map(|row| row.sum()).store(out)`"
)]
pub trait IsRow: Never {}

/// A chain of `U`s, so that the steps after a refused one add no errors of their own.
type Map<C, U> = crate::Map<C, fn(<C as Source>::Value) -> U>;

/// The shares of a whole launch.
pub trait OfLaunch {}
impl OfLaunch for Grid {}
impl OfLaunch for Rows {}

impl<C: Source> NotAnIterator for C {}
impl<C: Source<Share: OfLaunch>> NotARow for C {}
