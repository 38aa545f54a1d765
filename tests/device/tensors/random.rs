//! Random views, each made by the same steps from one of our tensors and from one of `ndarray`'s.

use std::array;

use anyhow::{Result, bail};
use bytemuck::Pod;
use fastrand::Rng;
use ndarray::{Array, ArrayD, Axis, IxDyn, Slice};
use warpsmith::{Buffer, Stream, TensorView, TensorViewMut, View, ViewMut};

/// The most elements that the memory behind a view has.
const ROOM: usize = 1 << 13;

#[derive(Clone, Debug)]
enum Step {
    Slice(usize, usize, usize),
    Every(usize, usize),
    Select(usize, usize),
    Permute(Vec<usize>),
    Reshape(Vec<usize>),
    Broadcast(Vec<usize>),
}

/// A view of some memory.
#[derive(Debug)]
pub struct Sample {
    /// The elements that the memory needs.
    pub len: usize,
    /// The place in the memory of each of the view's elements, as `ndarray` has it.
    pub places: ArrayD<usize>,
    /// Our view's first place, shape and strides. Axes of extent 1 lead up to rank 6.
    ours: (usize, [usize; 6], [usize; 6]),
}

impl Sample {
    pub fn of<'a, T: Pod>(&self, memory: View<'a, T>) -> warpsmith::Result<TensorView<'a, T, 6>> {
        let (first, shape, strides) = self.ours;
        memory.view(first..)?.tensor_with_strides(shape, strides)
    }

    /// Lends the view to `work`, to write.
    pub fn with_mut<T: Pod, R>(
        &self,
        mut memory: ViewMut<'_, T>,
        work: impl FnOnce(TensorViewMut<'_, T, 6>) -> warpsmith::Result<R>,
    ) -> warpsmith::Result<R> {
        let (first, shape, strides) = self.ours;
        work(
            memory
                .view_mut(first..)?
                .tensor_with_strides_mut(shape, strides)?,
        )
    }

    /// The view's elements, in row-major order.
    pub fn gather<T: Copy>(&self, memory: &[T]) -> Vec<T> {
        self.places.iter().map(|&place| memory[place]).collect()
    }

    pub fn scatter<T>(&self, memory: &mut [T], values: impl IntoIterator<Item = T>) {
        (self.places.iter().zip(values)).for_each(|(&place, value)| memory[place] = value);
    }
}

pub struct Sampler {
    pub rng: Rng,
    /// Only its address is used.
    memory: Buffer<u8>,
}

impl Sampler {
    pub fn new(stream: &Stream) -> Result<Self> {
        Ok(Self {
            rng: Rng::with_seed(warpsmith_testing::seed()?),
            memory: stream.zeros(ROOM)?,
        })
    }

    /// A shape of 1 to 6 axes. The last is often long enough for wide accesses, and a few are empty.
    pub fn shape(&mut self) -> Vec<usize> {
        let (rng, mut left) = (&mut self.rng, 400);
        let mut shape = vec![[1, 2, 3, 8, 16, 21, 32, 64, 70, 128][rng.usize(..10)]];
        for _ in 0..rng.usize(..6) {
            left /= shape[0];
            shape.insert(0, rng.usize(1..=left.clamp(1, 4)));
        }
        if rng.u32(..30) == 0 {
            let axis = rng.usize(..shape.len());
            shape[axis] = 0;
        }
        shape
    }

    pub fn values<T: Pod>(&mut self, len: usize) -> Vec<T> {
        let mut values = vec![T::zeroed(); len];
        self.rng.fill(bytemuck::cast_slice_mut(&mut values));
        values
    }

    /// A view of this shape, which may repeat elements.
    pub fn input(&mut self, shape: &[usize]) -> Result<Sample> {
        self.sample(shape, true)
    }

    pub fn output(&mut self, shape: &[usize]) -> Result<Sample> {
        self.sample(shape, false)
    }

    /// The steps are drawn from the last, so that they end in the shape.
    fn sample(&mut self, shape: &[usize], may_repeat: bool) -> Result<Sample> {
        let (mut shape, mut steps) = (shape.to_vec(), Vec::new());
        for _ in 0..self.rng.usize(..6) {
            let mut before = shape.clone();
            if let Some(step) = step_to(&mut self.rng, &mut before, may_repeat)
                && before.iter().product::<usize>() + 16 <= ROOM
            {
                steps.insert(0, step);
                shape = before;
            }
        }
        let start = if self.rng.bool() {
            0
        } else {
            self.rng.usize(..16)
        };
        let len = start + shape.iter().product::<usize>();
        let all = Array::from_iter(start..len)
            .into_shape_with_order(IxDyn(&shape))
            .unwrap();
        let places = steps.iter().fold(all, follow);

        let memory = self.memory.view(start..len)?;
        let mut view = AnyRank::R1(memory.tensor([memory.len()])?).take(&Step::Reshape(shape))?;
        for step in &steps {
            view = view.take(step)?;
        }
        let ours = view.placement(self.memory.address())?;
        Ok(Sample { len, places, ours })
    }
}

/// A step that gives a shape, which it changes to the one that the step starts from.
fn step_to(rng: &mut Rng, shape: &mut Vec<usize>, may_repeat: bool) -> Option<Step> {
    let (after, rank) = (shape.clone(), shape.len());
    let axis = if rng.bool() {
        rank - 1
    } else {
        rng.usize(..rank)
    };
    Some(match rng.u32(..8) {
        0..3 => {
            let [before, beyond] = [(); 2].map(|()| [0, 1, 3, 8, 16][rng.usize(..5)]);
            shape[axis] += before + beyond;
            Step::Slice(axis, before, before + after[axis])
        }
        3 => {
            let step = rng.usize(2..4);
            shape[axis] = (shape[axis] * step).saturating_sub(rng.usize(..step));
            Step::Every(axis, step)
        }
        4 if rank < 6 => {
            let (axis, extent) = (rng.usize(..=rank), rng.usize(1..4));
            shape.insert(axis, extent);
            Step::Select(axis, rng.usize(..extent))
        }
        5 => {
            let mut order = Vec::from_iter(0..rank);
            rng.shuffle(&mut order[..rank - usize::from(axis == rank - 1)]);
            (0..rank).for_each(|new| shape[order[new]] = after[new]);
            Step::Permute(order)
        }
        6 if axis > 0 => {
            let inner = shape.remove(axis);
            shape[axis - 1] *= inner;
            Step::Reshape(after)
        }
        7 if may_repeat => {
            shape[axis] = 1;
            shape.drain(..rng.usize(..rank));
            Step::Broadcast(after)
        }
        _ => return None,
    })
}

fn follow(array: ArrayD<usize>, step: &Step) -> ArrayD<usize> {
    match *step {
        Step::Slice(axis, start, end) => array.slice_axis_move(Axis(axis), Slice::from(start..end)),
        Step::Every(axis, step) => {
            array.slice_axis_move(Axis(axis), Slice::new(0, None, step as isize))
        }
        Step::Select(axis, index) => array.index_axis_move(Axis(axis), index),
        Step::Permute(ref order) => array.permuted_axes(IxDyn(order)),
        Step::Reshape(ref shape) => array.to_shape(IxDyn(shape)).unwrap().into_owned(),
        Step::Broadcast(ref shape) => array.broadcast(IxDyn(shape)).unwrap().to_owned(),
    }
}

macro_rules! any_rank {
    ($($variant:ident = $rank:literal $(selects $lower:ident)?,)*) => {
        enum AnyRank<'a> {
            $($variant(TensorView<'a, u8, $rank>),)*
        }

        impl<'a> AnyRank<'a> {
            fn take(self, step: &Step) -> Result<Self> {
                Ok(match self {$(
                    Self::$variant(view) => match *step {
                        Step::Slice(axis, start, end) => Self::$variant(view.slice(axis, start..end)?),
                        Step::Every(axis, step) => Self::$variant(view.step_by(axis, step)?),
                        Step::Permute(ref order) => Self::$variant(view.permute(order[..].try_into()?)?),
                        $(Step::Select(axis, index) => Self::$lower(view.select(axis, index)?),)?
                        _ => Self::change_rank(view, step)?,
                    },
                )*})
            }

            fn change_rank<const N: usize>(view: TensorView<'a, u8, N>, step: &Step) -> Result<Self> {
                Ok(match step {
                    $(
                        Step::Reshape(shape) if shape.len() == $rank => {
                            Self::$variant(view.reshape(shape[..].try_into()?)?)
                        }
                        Step::Broadcast(shape) if shape.len() == $rank => {
                            Self::$variant(view.broadcast_to(shape[..].try_into()?)?)
                        }
                    )*
                    _ => bail!("{view:?} cannot take {step:?}"),
                })
            }

            fn placement(self, base: u64) -> Result<(usize, [usize; 6], [usize; 6])> {
                let padded = |own: &[usize]| {
                    array::from_fn(|axis| (axis + own.len()).checked_sub(6).map_or(1, |at| own[at]))
                };
                Ok(match self {$(
                    Self::$variant(view) => {
                        ((view.address() - base) as usize, padded(&view.shape()), padded(&view.strides()?))
                    }
                )*})
            }
        }
    };
}

any_rank! {
    R1 = 1,
    R2 = 2 selects R1,
    R3 = 3 selects R2,
    R4 = 4 selects R3,
    R5 = 5 selects R4,
    R6 = 6 selects R5,
}
