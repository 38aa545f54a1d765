//! A product of whole matrices, as one chain.

use core::marker::PhantomData;
use core::panic::Location;

use bytemuck::{Pod, cast};
use warpsmith_abi::products::{self, PANEL, Tiled};
use warpsmith_abi::reflect::{all_together, end_pipeline, wait_for_dependency};

use super::ROWS;
use super::arch::{has_mbarrier, has_wgmma};
use super::element::Factor;
use super::epilogue::{
    At, ByColumn, ByElement, ByRow, Epilogue, MOST_PANELS, Part, Places, Stored, Then, finish_panel,
};
use super::fragment::Corner;
use super::group::Group;
use super::multiply::{self, Rows, Side, is_promoted};
use super::operand::{self, BOX_ROWS, Operand, ROW_BYTES, box_bytes};
use super::output::PANEL_ITEMS;
use super::roles::{Memory, Role};
use super::schedule::{Schedule, Unit, blocks};
use super::sealed::Sealed;
use super::split::{self, Sums};
use super::stages::Stages;
use crate::__report::panic_with;
use crate::unroll::unrolled;
use crate::{Tensor, hint, model, unroll};

/// More would not hide more of the loads' time.
const MOST_STAGES: u32 = 8;
/// The boxes of a stage that hold the left side.
const LEFT_BOXES: u32 = ROWS as u32 / BOX_ROWS;

/// A product that is yet to be [stored](Self::store), and what is to be done to each element of it first.
#[must_use = "a product does nothing until it is stored"]
pub struct Matmul<'launch, T, B, E> {
    a: operand::Tensor,
    b: B,
    epilogue: E,
    borrow: PhantomData<&'launch T>,
}

/// The right side of a [`matmul`]: an [`Operand`], or a pair of one shape. With a pair, each item is a pair of sums.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an `Operand<{T}>`, or a pair of those",
    note = "both sides of a product have one type of element"
)]
pub trait Right<T: Factor>: Sealed {
    /// What the epilogue begins with.
    type Item;
    #[doc(hidden)]
    const COUNT: usize;
    /// Both are the same if there is one.
    #[doc(hidden)]
    fn tensors(&self) -> [operand::Tensor; 2];
    #[doc(hidden)]
    fn item(sums: [T::Sum; 2]) -> Self::Item;
}

impl<T, const N: usize> Sealed for Operand<'_, T, N> {}

impl<T: Factor, const N: usize> Right<T> for Operand<'_, T, N> {
    type Item = T::Sum;
    const COUNT: usize = 1;

    #[inline(always)]
    fn tensors(&self) -> [operand::Tensor; 2] {
        [self.tensor; 2]
    }

    #[inline(always)]
    fn item([sum, _]: [T::Sum; 2]) -> T::Sum {
        sum
    }
}

impl<T: Factor, const N: usize> Right<T> for (Operand<'_, T, N>, Operand<'_, T, N>) {
    type Item = (T::Sum, T::Sum);
    const COUNT: usize = 2;

    #[inline(always)]
    fn tensors(&self) -> [operand::Tensor; 2] {
        [self.0.tensor, self.1.tensor]
    }

    #[inline(always)]
    fn item(sums: [T::Sum; 2]) -> Self::Item {
        sums.into()
    }
}

/// The product of `[.., m, k]` and `[.., k, n]`, on the tensor cores. A batch's axis of extent 1, or one that an operand lacks, repeats.
///
/// The result has the same bits in every run, whatever the grid. Different GPUs may round its sums differently.
#[doc(alias = "gemm", alias = "bmm", alias = "linear")]
#[inline(always)]
pub fn matmul<'launch, T: Factor, const N: usize, B: Right<T>>(
    a: Operand<'launch, T, N>,
    b: B,
) -> Matmul<'launch, T, B, ()> {
    Matmul {
        a: a.tensor,
        b,
        epilogue: (),
        borrow: PhantomData,
    }
}

impl<'launch, T: Factor, B: Right<T>, E: Epilogue<B::Item>> Matmul<'launch, T, B, E> {
    #[inline(always)]
    fn then<I, F>(self, input: I, f: F) -> Matmul<'launch, T, B, Then<E, I, F>> {
        Matmul {
            a: self.a,
            b: self.b,
            epilogue: Then(self.epilogue, input, f),
            borrow: PhantomData,
        }
    }

    /// `f` of each item.
    #[inline(always)]
    pub fn map<U>(
        self,
        f: impl Fn(E::Item) -> U + Sync,
    ) -> Matmul<'launch, T, B, impl Epilogue<B::Item, Item = U>> {
        self.then((), move |item, ()| f(item))
    }

    /// `f` of each item and its place.
    #[inline(always)]
    pub fn map_at<U>(
        self,
        f: impl Fn(E::Item, At) -> U + Sync,
    ) -> Matmul<'launch, T, B, impl Epilogue<B::Item, Item = U>> {
        self.then(Places, f)
    }

    /// `f` of each item and its row's value, such as a scale.
    #[inline(always)]
    pub fn zip_rows<V: Pod, U>(
        self,
        values: &[V],
        f: impl Fn(E::Item, V) -> U + Sync,
    ) -> Matmul<'launch, T, B, impl Epilogue<B::Item, Item = U>> {
        self.then(ByRow(values), f)
    }

    /// `f` of each item and its column's value, such as a bias.
    #[inline(always)]
    pub fn zip_columns<V: Pod, U>(
        self,
        values: &[V],
        f: impl Fn(E::Item, V) -> U + Sync,
    ) -> Matmul<'launch, T, B, impl Epilogue<B::Item, Item = U>> {
        self.then(ByColumn(values), f)
    }

    /// `f` of each item and the element in the same place of a tensor, such as a residual. Its axes of extent 1 repeat.
    #[inline(always)]
    pub fn zip<V: Pod, const N: usize, U>(
        self,
        values: Tensor<'_, V, N>,
        f: impl Fn(E::Item, V) -> U + Sync,
    ) -> Matmul<'launch, T, B, impl Epilogue<B::Item, Item = U>> {
        self.then(ByElement(values), f)
    }

    /// Runs the product, and writes each item. Each closure is called once for each element. Nothing in the kernel may follow.
    ///
    /// # Panics
    ///
    /// If any shapes disagree.
    #[inline(always)]
    #[track_caller]
    pub fn store<O: Stored<E::Item>>(self, outputs: O)
    where
        E::Item: Copy,
    {
        if model::is_on() {
            return outputs.model();
        }
        let (a, b) = (self.a, self.b.tensors());
        let shape = shape_of(a.shape(), [b[0].shape(), b[1].shape()]);
        outputs.check(shape);
        self.epilogue.check(shape);
        let (memory, location) = (Memory::new(), Location::caller());
        let plan = Plan::<T, B>::new(a, b, shape, outputs.tiled(), memory.room);
        if plan.depth < 1 + u32::from(has_wgmma()) {
            panic_with(
                "a product needs {} bytes of shared memory for its tiles, and has {}",
                [2 * plan.stage_bytes() as usize, memory.room as usize],
            );
        }
        // Blocks that split a sum must lay its parts out alike.
        all_together(B::COUNT as u32);
        if plan.schedule.has_work() {
            // SAFETY: the stages fit. The schedule gives each unit to one block, once, and the roles take the same steps.
            unsafe {
                let stages = Stages::new(
                    memory.header,
                    0,
                    plan.depth,
                    memory.stages,
                    plan.stage_bytes(),
                );
                let (mut loads, mut uses) = (stages, stages);
                memory.run(
                    location,
                    |_| {
                        plan.schedule
                            .for_each(|unit| plan.produce(&mut loads, unit, location))
                    },
                    |role, group| {
                        plan.schedule.for_each(|unit| {
                            plan.consume(&mut uses, (&self.epilogue, &outputs), role, group, unit)
                        })
                    },
                );
            }
        }
        end_pipeline();
    }
}

/// The shape of a product.
#[inline(always)]
#[track_caller]
fn shape_of(a: [u32; 4], [b, other]: [[u32; 4]; 2]) -> [u32; 4] {
    let mut shape = [a[0], a[1], a[2], b[3]];
    for axis in 0..4 {
        if b[axis] != other[axis] {
            panic_with(
                "the two right sides of a product have {} and {} indices along one axis",
                [b[axis] as usize, other[axis] as usize],
            );
        }
    }
    for axis in 0..2 {
        if a[axis] == 1 {
            shape[axis] = b[axis];
        } else if b[axis] != 1 && b[axis] != a[axis] {
            panic_with(
                "the sides of a product have {} and {} matrices along one axis of the batch",
                [a[axis] as usize, b[axis] as usize],
            );
        }
    }
    if a[3] != b[2] {
        panic_with(
            "the left side of a product has {} columns, and the right side {} rows",
            [a[3] as usize, b[2] as usize],
        );
    }
    shape
}

/// How a launch does its product. Every thread works it out alike.
///
/// A *step* takes 128 bytes of each sum's terms. Its stage has two boxes of the left side, and one of each right side for each panel.
struct Plan<T, B> {
    a: operand::Tensor,
    b: [operand::Tensor; 2],
    /// Whether each side [lies across](Side) its sums.
    across: [bool; 2],
    shape: [u32; 4],
    /// The rows of a tile.
    height: u32,
    panels: u32,
    steps: u32,
    depth: u32,
    schedule: Schedule,
    types: PhantomData<(T, B)>,
}

impl<T: Factor, B: Right<T>> Plan<T, B> {
    const STEP_TERMS: u32 = ROW_BYTES / size_of::<T::Stored>() as u32;

    /// Whether it has code for sides that lie across. On `sm_75` that would be long, and gain nothing.
    #[inline(always)]
    fn can_transpose() -> bool {
        size_of::<T::Stored>() == 2 && has_mbarrier()
    }

    /// `room` is the bytes for stages.
    #[inline(always)]
    fn new(
        a: operand::Tensor,
        b: [operand::Tensor; 2],
        shape: [u32; 4],
        output: &Tiled,
        room: u32,
    ) -> Self {
        if !Self::can_transpose() {
            a.needs_adjacent(false);
        }
        let mut is_by_columns = b[0].is_by_columns();
        if !Self::can_transpose() || B::COUNT == 2 {
            // One instruction reads both of a pair, so they must lie alike. Dense matrices already do, if they are used alike.
            is_by_columns = !Self::can_transpose() || b[0].is_transposed || b[1].is_transposed;
            b[0].needs_adjacent(is_by_columns);
            b[1].needs_adjacent(is_by_columns);
        }
        let steps = a.shape()[3].div_ceil(Self::STEP_TERMS);
        let tiling = output.tiling;
        let (height, panels, splits) = match (tiling.panels, has_wgmma()) {
            (0, _) => Self::own_tiling(shape, output.work as u32, steps),
            (panels, true) => (tiling.rows, panels, tiling.splits),
            (panels, false) => (
                ROWS as u32,
                panels.min(Self::most_boxes() / B::COUNT as u32),
                tiling.splits,
            ),
        };
        let mut plan = Self {
            a,
            b,
            across: [Self::can_transpose() && a.is_by_columns(), !is_by_columns],
            shape,
            height,
            panels,
            steps,
            depth: 0,
            schedule: Schedule::new(shape, [height, panels * PANEL as u32])
                .split(tiling.whole, splits),
            types: PhantomData,
        };
        let depth_in = |room: u32, right_boxes: u32| {
            (room / ((LEFT_BOXES + right_boxes) * box_bytes())).min(MOST_STAGES)
        };
        plan.depth = match plan.right_boxes() {
            4 => depth_in(room, 4),
            3 => depth_in(room, 3),
            2 => depth_in(room, 2),
            _ => depth_in(room, 1),
        };
        plan
    }

    #[inline(always)]
    fn most_boxes() -> u32 {
        products::most_boxes(has_wgmma(), has_mbarrier(), B::COUNT as u32)
    }

    /// A tile's rows and panels, and the parts of its sums, for an output of so many of the narrowest tiles.
    #[inline(always)]
    fn own_tiling(shape: [u32; 4], tiles: u32, steps: u32) -> (u32, u32, u32) {
        let splits = products::splits(tiles, steps);
        if splits > 1 {
            (ROWS as u32, 1, splits)
        } else if tiles > blocks() {
            (ROWS as u32, Self::quickest_panels(shape), 1)
        } else if Self::is_quicker_flat(shape) {
            (BOX_ROWS, 2, 1)
        } else {
            (ROWS as u32, 1, 1)
        }
    }

    /// Whether the narrowest tile had better lie on its side, for one warpgroup. Both groups' products of 64 columns wait for
    /// shared memory, and take half as long again.
    #[inline(always)]
    fn is_quicker_flat(shape: [u32; 4]) -> bool {
        has_wgmma()
            && B::COUNT == 1
            && shape[2] > BOX_ROWS
            && Schedule::new(shape, [BOX_ROWS, 2 * PANEL as u32]).count() <= blocks()
    }

    /// A wider tile does more for each byte that it loads, but may leave blocks idle.
    #[inline(always)]
    fn quickest_panels(shape: [u32; 4]) -> u32 {
        let (mut best, mut least) = (1, f32::INFINITY);
        // The boxes of each width, and about how long its step takes.
        let widths = [(4, 16.0), (2, 9.0), (1, 7.0)];
        unroll(widths.len(), |at| {
            let (panels, step) = (widths[at].0 / B::COUNT as u32, widths[at].1);
            if panels > 0 && widths[at].0 <= Self::most_boxes() {
                let tiles = Schedule::new(shape, [ROWS as u32, panels * PANEL as u32]).count();
                let time = step * tiles.div_ceil(blocks()) as f32;
                if time < least {
                    (best, least) = (panels, time);
                }
            }
        });
        best
    }

    #[inline(always)]
    fn right_boxes(&self) -> u32 {
        self.panels * B::COUNT as u32
    }

    #[inline(always)]
    fn stage_bytes(&self) -> u32 {
        (LEFT_BOXES + self.right_boxes()) * box_bytes()
    }

    /// The steps of a unit's part of the sums.
    #[inline(always)]
    fn steps_of(&self, unit: Unit) -> core::ops::Range<u32> {
        match core::num::NonZero::new(unit.splits).filter(|splits| splits.get() > 1) {
            Some(splits) => {
                unit.split * self.steps / splits..(unit.split + 1) * self.steps / splits
            }
            None => 0..self.steps,
        }
    }

    /// Each box of a unit's stages: its place there, its side, and its first row or column of the product.
    #[inline(always)]
    fn each_box(&self, unit: Unit, mut body: impl FnMut(u32, usize, operand::Tensor, u32)) {
        unroll(LEFT_BOXES as usize, |number| {
            body(
                number as u32,
                0,
                self.a,
                unit.row + number as u32 * BOX_ROWS,
            )
        });
        unroll(Self::most_boxes() as usize, |number| {
            let panel = (number / B::COUNT) as u32;
            if panel < self.panels {
                body(
                    LEFT_BOXES + number as u32,
                    1,
                    self.b[number % B::COUNT],
                    unit.col + panel * PANEL as u32,
                );
            }
        });
    }

    /// The lines of a box that are loaded. No result is made of those outside the output, which Hopper would be slow to fill.
    #[inline(always)]
    fn lines(&self, side: usize, first: u32) -> u32 {
        match self.shape[2 + side].saturating_sub(first) {
            _ if !has_wgmma() => BOX_ROWS,
            1.. if self.across[side] => BOX_ROWS,
            inside => inside.min(BOX_ROWS),
        }
    }

    /// The bytes of each of a unit's stages, and two bits for each box: whether it is loaded, and whether it is short.
    #[inline(always)]
    fn loads(&self, unit: Unit) -> (u32, u32) {
        let whole = |boxes: u32| 0x5555 & ((1 << (2 * boxes)) - 1);
        let (left, right) = (self.height / BOX_ROWS, self.right_boxes());
        // The first load waits for this, so a tile that is all inside has a short way.
        if unit.row + self.height <= self.shape[2]
            && unit.col + self.panels * PANEL as u32 <= self.shape[3]
        {
            let kinds = whole(left) | whole(right) << (2 * LEFT_BOXES);
            return ((left + right) * BOX_ROWS * ROW_BYTES, kinds);
        }
        let (mut bytes, mut kinds) = (0, 0);
        self.each_box(unit, |number, side, _, first| {
            let is_unused = side == 0 && number >= left;
            let lines = if is_unused {
                0
            } else {
                self.lines(side, first)
            };
            bytes += lines * ROW_BYTES;
            kinds |= (u32::from(lines > 0) | (u32::from(lines < BOX_ROWS) << 1)) << (2 * number);
        });
        (bytes, kinds)
    }

    #[inline(always)]
    unsafe fn produce(
        &self,
        stages: &mut Stages,
        unit: Unit,
        location: &'static Location<'static>,
    ) {
        let (bytes, kinds) = self.loads(unit);
        let steps = self.steps_of(unit);
        // SAFETY: this is the producer.
        unsafe { wait_for_dependency() };
        for step in steps {
            // SAFETY: each box has its own place in the stage, and their bytes add up.
            unsafe {
                stages.push(bytes, location, |to, full| {
                    // The producer has too few registers for all that LLVM would work out of these ahead of the loop.
                    let hide = |value| {
                        if has_wgmma() {
                            hint::opaque(value)
                        } else {
                            value
                        }
                    };
                    let (kinds, unit) = (
                        hide(kinds),
                        Unit {
                            row: hide(unit.row),
                            col: hide(unit.col),
                            ..unit
                        },
                    );
                    self.each_box(unit, |number, side, tensor, first| {
                        let (term, [outer, inner, ..], kind) = (
                            step * Self::STEP_TERMS,
                            tensor.shape(),
                            kinds >> (2 * number),
                        );
                        let batch = [unit.batch[0].min(outer - 1), unit.batch[1].min(inner - 1)];
                        let corner = if self.across[side] {
                            [term, first]
                        } else {
                            [first, term]
                        };
                        if kind & 1 != 0 {
                            tensor.for_short_box(kind & 2 != 0).load_box(
                                to + number * box_bytes(),
                                batch,
                                corner,
                                full,
                            );
                        }
                    });
                });
            }
        }
    }

    #[inline(always)]
    unsafe fn consume<E: Epilogue<B::Item, Item: Copy>, O: Stored<E::Item>>(
        &self,
        stages: &mut Stages,
        ends @ (epilogue, outputs): (&E, &O),
        role: Role,
        group: &mut Group,
        unit: Unit,
    ) {
        let (steps, number) = (self.steps_of(unit).len() as u32, group.number());
        // SAFETY: the whole group takes each branch alike, and pops a stage for each step.
        unsafe {
            if number * BOX_ROWS >= self.height.min(self.shape[2] - unit.row) {
                return (0..steps).for_each(|_| stages.pop().release());
            }
            let tile = Part {
                unit,
                shape: self.shape,
                panels: self.panels,
                corner: Corner::new(),
            };
            let (mut ahead, mut all) = (epilogue.ahead(tile), [0_u32; MOST_PANELS * PANEL_ITEMS]);
            let sums = all.as_mut_ptr();
            match self.right_boxes() {
                4 if Self::most_boxes() == 4 => self.multiply::<256>(sums, stages, number, steps),
                3 if Self::most_boxes() == 4 && B::COUNT == 1 && size_of::<T::Stored>() > 1 => {
                    self.multiply::<192>(sums, stages, number, steps)
                }
                boxes if B::COUNT == 1 && (boxes == 1 || Self::most_boxes() == 1) => {
                    self.multiply::<64>(sums, stages, number, steps)
                }
                _ => self.multiply::<128>(sums, stages, number, steps),
            }
            let count = B::COUNT * PANEL_ITEMS;
            if unit.splits > 1 {
                let (corner, most) = (Corner::new(), Self::most_boxes() as usize / B::COUNT);
                let has = |panel: usize, at: usize| {
                    let col = unit.col + (panel * PANEL) as u32;
                    let unit = Unit { col, ..unit };
                    Part {
                        unit,
                        corner,
                        ..tile
                    }
                    .has(at % PANEL_ITEMS)
                };
                let sums = Sums {
                    first: sums,
                    count,
                    panels: self.panels,
                    most,
                };
                if !split::gather::<T>(sums, has, role, outputs.tiled(), unit) {
                    return;
                }
            }

            let (mut panel, mut own) = (0, unrolled::<_, { 2 * PANEL_ITEMS }>(|at| all[at]));
            loop {
                let part = Part {
                    unit: Unit {
                        col: unit.col + panel * PANEL as u32,
                        ..unit
                    },
                    corner: Corner::new(),
                    ..tile
                };
                finish_panel(ends, group, &mut ahead, part, |index| {
                    B::item([cast(own[index]), cast(own[PANEL_ITEMS + index])])
                });
                panel += 1;
                if panel >= self.panels || unit.col + panel * PANEL as u32 >= self.shape[3] {
                    return;
                }
                // Registers cannot be indexed, so each panel is moved to where the one copy of the epilogue finds it.
                unroll(Self::most_boxes() as usize / B::COUNT - 1, |later| {
                    if panel == later as u32 + 1 {
                        unroll(count, |at| own[at] = all[(later + 1) * count + at]);
                        multiply::pin(own.as_mut_ptr(), count);
                    }
                });
            }
        }
    }

    /// Has the instructions for the way that each side lies.
    #[inline(always)]
    unsafe fn multiply<const COLS: usize>(
        &self,
        sums: *mut u32,
        stages: &mut Stages,
        group: u32,
        steps: u32,
    ) {
        // SAFETY: passed on from the caller.
        unsafe {
            if !Self::can_transpose() {
                return add_steps::<T, COLS, false, false>(sums, stages, group, steps);
            }
            match self.across {
                [false, false] => add_steps::<T, COLS, false, false>(sums, stages, group, steps),
                [false, true] => add_steps::<T, COLS, false, true>(sums, stages, group, steps),
                [true, false] => add_steps::<T, COLS, true, false>(sums, stages, group, steps),
                [true, true] => add_steps::<T, COLS, true, true>(sums, stages, group, steps),
            }
        }
    }
}

/// Adds the product of each of the next stages to zeros.
#[inline(always)]
unsafe fn add_steps<T: Factor, const COLS: usize, const A_ACROSS: bool, const B_ACROSS: bool>(
    sums: *mut u32,
    stages: &mut Stages,
    group: u32,
    steps: u32,
) {
    let terms = ROW_BYTES as usize / size_of::<T::Stored>();
    // Whichever way it lies, a box has 64 rows or columns of the product. So it is one of a column of boxes, or a panel.
    let sides = |boxes: u32| {
        let left = Side::<A_ACROSS> {
            boxes: boxes + group * box_bytes(),
            lines: BOX_ROWS,
            first: 0,
        };
        let lines = if B_ACROSS { BOX_ROWS } else { COLS as u32 };
        (
            Rows::Shared(left),
            Side::<B_ACROSS> {
                boxes: boxes + LEFT_BOXES * box_bytes(),
                lines,
                first: 0,
            },
        )
    };
    // SAFETY: a stage is released only after the wait for its product.
    unsafe {
        multiply::pin(sums, COLS / 2);
        if is_promoted::<T>() && steps > 0 {
            // Half of the widest tile at a time leaves registers for both the part and the whole.
            let (halves, count) = (COLS.div_ceil(128), COLS.min(128) / 2);
            let (mut part, mut next) = ([0_u32; 64], stages.pop());
            let part = part.as_mut_ptr();
            for left in (0..steps).rev() {
                let stage = next;
                let (a, b) = sides(stage.boxes);
                unroll(halves, |half| {
                    let (first, is_last) = (128 * half as u32, half + 1 == halves);
                    match COLS {
                        64 => multiply::start::<T, 64, _, _>(part, false, a, b, terms),
                        _ => multiply::start::<T, 128, _, _>(
                            part,
                            false,
                            a,
                            Side { first, ..b },
                            terms,
                        ),
                    }
                    // The tensor cores idle unless a group adds and starts again within the other's product. So all else is done here.
                    if is_last && left > 0 {
                        next = stages.pop();
                    }
                    multiply::wait::<0>();
                    multiply::pin(part, count);
                    if is_last {
                        stage.release();
                    }
                    multiply::add::<T>(sums.add(half * count), part, count);
                    multiply::pin(sums.add(half * count), count);
                });
            }
            return;
        }
        let mut last = None;
        for _ in 0..steps {
            let stage = stages.pop();
            let (a, b) = sides(stage.boxes);
            multiply::start::<T, COLS, _, _>(sums, true, a, b, terms);
            multiply::wait::<1>();
            let over = if has_wgmma() {
                last.replace(stage)
            } else {
                Some(stage)
            };
            over.inspect(|stage| stage.release());
        }
        multiply::wait::<0>();
        multiply::pin(sums, COLS / 2);
        last.inspect(|stage| stage.release());
    }
}
