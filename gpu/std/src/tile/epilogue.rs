//! What a product does to each element of its result, and where that goes.
//!
//! An epilogue works on one panel of 64 columns at a time, in a loop. So its closures are compiled only for that many elements.

use bytemuck::Pod;
use warpsmith_abi::products::{PANEL, Tiled};

use super::arch::{lane, shuffle};
use super::element::Stores;
use super::fragment::Corner;
use super::group::Group;
use super::output::{OutProduct, PANEL_ITEMS};
use super::schedule::Unit;
use super::sealed::Sealed;
use crate::__report::panic_with;
use crate::unroll::unrolled;
use crate::{Tensor, hint, unroll};

/// The panels of the widest tile.
pub const MOST_PANELS: usize = 4;

/// Where an element of a product lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct At {
    /// Its matrix. An axis that the batch lacks has only the index 0, and comes first.
    pub batch: [usize; 2],
    /// Its row there.
    pub row: usize,
    /// Its column.
    pub col: usize,
}

/// A tile, or a panel of one, in an output of some shape.
#[derive(Clone, Copy)]
pub struct Part {
    pub(super) unit: Unit,
    pub(super) shape: [u32; 4],
    pub(super) panels: u32,
    pub(super) corner: Corner,
}

impl Part {
    /// The row and the column of one of this thread's elements of the first panel.
    #[inline(always)]
    fn position(self, index: usize) -> [u32; 2] {
        let [row, col] = self.corner.position(index);
        [self.unit.row + row, self.unit.col + col]
    }

    #[inline(always)]
    pub(super) fn has(self, index: usize) -> bool {
        let [row, col] = self.position(index);
        row < self.shape[2] && col < self.shape[3]
    }
}

/// The steps of a [`Matmul`](super::Matmul) so far, which make an item of each `X`.
pub trait Epilogue<X>: Sealed {
    /// What the last step gives.
    type Item;
    /// What is loaded for a tile before its products, so that no load waits afterwards.
    #[doc(hidden)]
    type Ahead;
    /// What this thread's elements of a panel need.
    #[doc(hidden)]
    type Loaded;
    /// Panics unless it suits an output of this shape. Each method that follows needs that.
    #[doc(hidden)]
    #[track_caller]
    fn check(&self, shape: [u32; 4]);
    #[doc(hidden)]
    unsafe fn ahead(&self, tile: Part) -> Self::Ahead;
    /// A whole warp calls it for each panel of the tile in turn.
    #[doc(hidden)]
    unsafe fn load(&self, ahead: &mut Self::Ahead, panel: Part) -> Self::Loaded;
    #[doc(hidden)]
    fn item(&self, loaded: &Self::Loaded, index: usize, value: X) -> Self::Item;
}

impl Sealed for () {}

impl<X> Epilogue<X> for () {
    type Item = X;
    type Ahead = ();
    type Loaded = ();

    #[inline(always)]
    fn check(&self, _: [u32; 4]) {}
    #[inline(always)]
    unsafe fn ahead(&self, _: Part) {}
    #[inline(always)]
    unsafe fn load(&self, (): &mut (), _: Part) {}
    #[inline(always)]
    fn item(&self, (): &(), _: usize, value: X) -> X {
        value
    }
}

/// An epilogue, and then a closure of its item and an input's. An input is an epilogue of nothing.
pub struct Then<E, I, F>(pub(super) E, pub(super) I, pub(super) F);

impl<E, I, F> Sealed for Then<E, I, F> {}

impl<X, E: Epilogue<X>, I: Epilogue<()>, U, F: Fn(E::Item, I::Item) -> U> Epilogue<X>
    for Then<E, I, F>
{
    type Item = U;
    type Ahead = (E::Ahead, I::Ahead);
    type Loaded = (E::Loaded, I::Loaded);

    #[inline(always)]
    fn check(&self, shape: [u32; 4]) {
        self.0.check(shape);
        self.1.check(shape);
    }

    #[inline(always)]
    unsafe fn ahead(&self, tile: Part) -> Self::Ahead {
        // SAFETY: passed on from the caller.
        unsafe { (self.0.ahead(tile), self.1.ahead(tile)) }
    }

    #[inline(always)]
    unsafe fn load(&self, ahead: &mut Self::Ahead, panel: Part) -> Self::Loaded {
        // SAFETY: passed on from the caller.
        unsafe {
            (
                self.0.load(&mut ahead.0, panel),
                self.1.load(&mut ahead.1, panel),
            )
        }
    }

    #[inline(always)]
    fn item(&self, loaded: &Self::Loaded, index: usize, value: X) -> U {
        (self.2)(
            self.0.item(&loaded.0, index, value),
            self.1.item(&loaded.1, index, ()),
        )
    }
}

/// Each element's place.
pub struct Places;
/// A value for each row.
pub struct ByRow<'a, T>(pub(super) &'a [T]);
/// A value for each column.
pub struct ByColumn<'a, T>(pub(super) &'a [T]);
/// A value for each element.
pub struct ByElement<'a, T, const N: usize>(pub(super) Tensor<'a, T, N>);

impl Sealed for Places {}
impl<T> Sealed for ByRow<'_, T> {}
impl<T> Sealed for ByColumn<'_, T> {}
impl<T, const N: usize> Sealed for ByElement<'_, T, N> {}

impl Epilogue<()> for Places {
    type Item = At;
    type Ahead = ();
    type Loaded = Part;

    #[inline(always)]
    fn check(&self, _: [u32; 4]) {}
    #[inline(always)]
    unsafe fn ahead(&self, _: Part) {}

    #[inline(always)]
    unsafe fn load(&self, (): &mut (), panel: Part) -> Part {
        panel
    }

    #[inline(always)]
    fn item(&self, panel: &Part, index: usize, (): ()) -> At {
        let ([outer, inner], [row, col]) = (panel.unit.batch, panel.position(index));
        At {
            batch: [outer as usize, inner as usize],
            row: row as usize,
            col: col as usize,
        }
    }
}

/// The last value stands in for any beyond it, whose elements are never used.
#[inline(always)]
unsafe fn nearest<T: Copy>(values: &[T], index: u32) -> T {
    // SAFETY: the slice has one for each index of a non-empty output.
    unsafe { *values.get_unchecked(index.min(values.len() as u32 - 1) as usize) }
}

impl<T: Pod> Epilogue<()> for ByRow<'_, T> {
    type Item = T;
    type Ahead = [T; 2];
    type Loaded = [T; 2];

    #[inline(always)]
    fn check(&self, [.., rows, _]: [u32; 4]) {
        if self.0.len() != rows as usize {
            panic_with(
                "`zip_rows` has {} values, for a product of {} rows",
                [self.0.len(), rows as usize],
            );
        }
    }

    #[inline(always)]
    unsafe fn ahead(&self, tile: Part) -> [T; 2] {
        // SAFETY: it has been checked.
        unrolled(|below| unsafe { nearest(self.0, tile.position(2 * below)[0]) })
    }

    #[inline(always)]
    unsafe fn load(&self, ahead: &mut [T; 2], _: Part) -> [T; 2] {
        *ahead
    }

    #[inline(always)]
    fn item(&self, loaded: &[T; 2], index: usize, (): ()) -> T {
        loaded[index / 2 % 2]
    }
}

impl<T: Pod> Epilogue<()> for ByColumn<'_, T> {
    type Item = T;
    /// Two columns of each panel that is still to come. Those that a thread needs would take eight times the registers.
    type Ahead = [[T; 2]; MOST_PANELS];
    type Loaded = [[T; 2]; PANEL / 8];

    #[inline(always)]
    fn check(&self, [.., cols]: [u32; 4]) {
        if self.0.len() != cols as usize {
            panic_with(
                "`zip_columns` has {} values, for a product of {} columns",
                [self.0.len(), cols as usize],
            );
        }
    }

    #[inline(always)]
    unsafe fn ahead(&self, tile: Part) -> Self::Ahead {
        unrolled(|panel| {
            // SAFETY: it has been checked.
            unrolled(|next| unsafe {
                nearest(
                    self.0,
                    tile.unit.col + 2 * lane() + (panel * PANEL + next) as u32,
                )
            })
        })
    }

    #[inline(always)]
    unsafe fn load(&self, ahead: &mut Self::Ahead, _: Part) -> Self::Loaded {
        let [own, second, third, last] = *ahead;
        *ahead = [second, third, last, last];
        unrolled(|block| shuffle(own, 4 * block as u32 + lane() % 4))
    }

    #[inline(always)]
    fn item(&self, loaded: &Self::Loaded, index: usize, (): ()) -> T {
        loaded[index / 4][index % 2]
    }
}

impl<T: Pod, const N: usize> ByElement<'_, T, N> {
    /// The extent and the stride of one of four axes. One of extent 1 repeats.
    #[inline(always)]
    fn axis(&self, axis: usize) -> (usize, usize) {
        match (axis + N).checked_sub(4) {
            Some(own) if self.0.shape()[own] != 1 => (self.0.shape()[own], self.0.strides[own]),
            _ => (1, 0),
        }
    }

    /// The element at `[row, col]` of a part's matrix, or the nearest inside the output.
    #[inline(always)]
    fn address(&self, part: Part, [row, col]: [u32; 2]) -> *const T {
        let index = [
            part.unit.batch[0],
            part.unit.batch[1],
            row.min(part.shape[2] - 1),
            col.min(part.shape[3] - 1),
        ];
        (0..4).fold(self.0.first, |at, axis| {
            at.wrapping_add(index[axis] as usize * self.axis(axis).1)
        })
    }
}

impl<T: Pod, const N: usize> Epilogue<()> for ByElement<'_, T, N> {
    type Item = T;
    type Ahead = ();
    type Loaded = [[T; 2]; PANEL_ITEMS / 2];

    #[inline(always)]
    fn check(&self, shape: [u32; 4]) {
        const {
            assert!(
                N <= 4,
                "a product has at most 4 axes, and so has what is zipped with it"
            )
        };
        for (axis, &extent) in shape.iter().enumerate() {
            let extents = [self.axis(axis).0, extent as usize];
            if extents[0] != 1 && extents[0] != extents[1] {
                panic_with(
                    "`zip` has {} indices along an axis, where the product has {}",
                    extents,
                );
            }
        }
    }

    /// There are no registers to hold it, so it only comes to the cache.
    #[inline(always)]
    unsafe fn ahead(&self, tile: Part) {
        for panel in 0..tile.panels {
            let [row, _] = tile.position(2 * (lane() as usize % 2));
            hint::prefetch(self.address(
                tile,
                [
                    row,
                    tile.unit.col + panel * PANEL as u32 + lane() / 2 % 2 * 32,
                ],
            ));
        }
    }

    #[inline(always)]
    unsafe fn load(&self, (): &mut (), panel: Part) -> Self::Loaded {
        let rows = [
            self.address(panel, panel.position(0)),
            self.address(panel, panel.position(2)),
        ];
        let are_pairs = matches!(size_of::<T>(), 1 | 2 | 4)
            && self.axis(3).1 == 1
            && panel.unit.col + PANEL as u32 <= panel.shape[3]
            && (rows[0].addr() | rows[1].addr()).is_multiple_of(2 * size_of::<T>());
        // SAFETY: the shapes have been checked, and each address is inside.
        unsafe {
            if are_pairs {
                return unrolled(|pair| {
                    let from = rows[pair % 2].add(pair / 2 * 8);
                    match size_of::<T>() {
                        1 => bytemuck::cast(from.cast::<u16>().read()),
                        2 => bytemuck::cast(from.cast::<u32>().read()),
                        _ => bytemuck::cast(from.cast::<u64>().read()),
                    }
                });
            }
            unrolled(|pair| {
                unrolled(|next| self.address(panel, panel.position(2 * pair + next)).read())
            })
        }
    }

    #[inline(always)]
    fn item(&self, loaded: &Self::Loaded, index: usize, (): ()) -> T {
        loaded[index / 2][index % 2]
    }
}

/// Where a [`Matmul`](super::Matmul) stores items of type `V`: an [`OutProduct`], or for tuples, a tuple of up to three.
#[diagnostic::on_unimplemented(
    message = "this product's items are `{V}`, which `{Self}` does not take",
    note = "an `OutProduct` takes its own element, or an `f32` if that is a float. A tuple of outputs takes a tuple"
)]
pub trait Stored<V>: Sealed {
    /// The record of the first.
    #[doc(hidden)]
    fn tiled(&self) -> &Tiled;
    #[doc(hidden)]
    fn model(&self);
    #[doc(hidden)]
    #[track_caller]
    fn check(&self, shape: [u32; 4]);
    #[doc(hidden)]
    fn zero() -> V;
    /// As [`OutProduct::store_panel`].
    #[doc(hidden)]
    unsafe fn store(&self, group: &mut Group, unit: Unit, item: impl Fn(usize) -> V);
}

impl<T: Stores<V>, V: Pod, const N: usize> Stored<V> for OutProduct<'_, T, N> {
    #[inline(always)]
    fn tiled(&self) -> &Tiled {
        &self.tiled
    }

    #[inline(always)]
    fn model(&self) {
        self.model();
    }

    #[inline(always)]
    fn check(&self, shape: [u32; 4]) {
        self.check_shape(shape);
    }

    #[inline(always)]
    fn zero() -> V {
        V::zeroed()
    }

    #[inline(always)]
    unsafe fn store(&self, group: &mut Group, unit: Unit, item: impl Fn(usize) -> V) {
        // SAFETY: passed on from the caller.
        unsafe { self.store_panel(group, unit, item) }
    }
}

macro_rules! tuples {
    ($(($($output:ident $value:ident $at:tt),*))*) => {$(
        impl<$($output: Stored<$value>, $value),*> Stored<($($value,)*)> for ($($output,)*) {
            #[inline(always)]
            fn tiled(&self) -> &Tiled {
                self.0.tiled()
            }

            #[inline(always)]
            fn model(&self) {
                $(self.$at.model();)*
            }

            #[inline(always)]
            fn check(&self, shape: [u32; 4]) {
                $(self.$at.check(shape);)*
            }

            #[inline(always)]
            fn zero() -> ($($value,)*) {
                ($($output::zero(),)*)
            }

            #[inline(always)]
            unsafe fn store(&self, group: &mut Group, unit: Unit, item: impl Fn(usize) -> ($($value,)*)) {
                // SAFETY: passed on from the caller.
                $(unsafe { self.$at.store(group, unit, |index| item(index).$at) };)*
            }
        }
    )*};
}

tuples!((A U 0, B V 1) (A U 0, B V 1, C W 2));

/// Runs an epilogue on one panel, and stores what it gives. No closure sees an element outside the output.
///
/// # Safety
///
/// As for [`OutProduct::store_panel`], and both must have been checked.
#[inline(always)]
pub unsafe fn finish_panel<X, E: Epilogue<X, Item: Copy>, O: Stored<E::Item>>(
    (epilogue, outputs): (&E, &O),
    group: &mut Group,
    ahead: &mut E::Ahead,
    panel: Part,
    value: impl Fn(usize) -> X,
) {
    let Part {
        unit,
        shape: [.., rows, cols],
        ..
    } = panel;
    // SAFETY: passed on from the caller.
    unsafe {
        let (loaded, mut items) = (epilogue.load(ahead, panel), [O::zero(); PANEL_ITEMS]);
        let mut make = |index: usize| items[index] = epilogue.item(&loaded, index, value(index));
        if unit.row + 16 * (group.warp + 1) <= rows && unit.col + PANEL as u32 <= cols {
            unroll(PANEL_ITEMS, &mut make);
        } else {
            unroll(PANEL_ITEMS, |index| {
                if panel.has(index) {
                    make(index)
                }
            });
        }
        outputs.store(group, unit, |index| items[index]);
    }
}
