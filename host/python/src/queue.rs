//! The queue that an exported algorithm is given.
//!
//! In Rust a flat buffer fits any shape with as many elements. An array has a shape of its own, so here that would
//! hide a caller's mistake. This queue remembers the shape of each vector that the caller passed, and the shape in
//! which scratch was last written. It also follows which arguments each result came from, to name them in an error.

#![allow(unsafe_code)]

use std::collections::BTreeSet;
use std::ops::Range;

use bytemuck::Pod;
use warpsmith::{
    __SealedQueue, Arg, Buffer, Device, Function, GuestBatch, Launch, LaunchConfig, Queue,
    ReadableTensor, Result, WritableTensor,
};
use warpsmith_abi::{Access, BufferArg, Extents, LayoutError, Strided};
use warpsmith_export::{Axes, Value};

use crate::catalogue::Parameter;

/// Positions of the algorithm's parameters.
pub type Arguments = BTreeSet<usize>;

/// Holds an algorithm's work back until all of it has passed its checks.
pub struct AlgorithmQueue<'a> {
    batch: GuestBatch<'a>,
    /// The arguments, and then the parts of scratch that have been written.
    known: Vec<Contents>,
    arguments: usize,
    /// What the last piece of work came from, if it was refused.
    pub(crate) blamed: Arguments,
}

struct Contents {
    addresses: Range<u64>,
    /// The shape that it has when it is passed flat.
    shape: Option<Extents>,
    sources: Arguments,
}

/// An operand of a launch, a copy or a fill.
struct Use {
    addresses: Range<u64>,
    /// That of its view, unless it is flat or broadcast.
    shape: Option<Extents>,
    /// Whether it must have the shape of the others that are so.
    is_elementwise: bool,
    access: Access,
}

impl Use {
    fn of<T>(view: Strided<'_>, access: Access) -> Self {
        let start = view.region.address;
        Self {
            addresses: start..start + (view.region.len * size_of::<T>()) as u64,
            shape: (!view.is_flat() && !view.broadcasts).then(|| view.layout.extents()),
            is_elementwise: !view.broadcasts,
            access,
        }
    }

    fn overlaps(&self, other: &Contents) -> bool {
        self.addresses.start < other.addresses.end && other.addresses.start < self.addresses.end
    }
}

impl<'a> AlgorithmQueue<'a> {
    pub(crate) fn new(batch: GuestBatch<'a>, parameters: &[Parameter], values: &[Value]) -> Self {
        let contents = |(position, (parameter, value)): (usize, (&Parameter, &Value))| {
            let (kind, Value::Tensor(tensor)) = (parameter.tensor()?, value) else {
                return None;
            };
            let bytes = tensor.layout.span() * kind.element.rust.size;
            // The author has chosen to flatten any other, or has asked for a vector.
            let is_vector = tensor.layout.rank() == 1 && kind.axes != Axes::Exactly(1);
            Some(Contents {
                addresses: tensor.address..tensor.address + bytes as u64,
                shape: is_vector.then(|| tensor.layout.extents()),
                sources: [position].into(),
            })
        };
        let all = parameters.iter().zip(values).enumerate();
        let known = Vec::from_iter(all.filter_map(contents));
        Self {
            batch,
            arguments: known.len(),
            known,
            blamed: Arguments::new(),
        }
    }

    pub(crate) fn submit(self) -> Result<()> {
        self.batch.submit()
    }

    /// The shape that an operand brings to its work.
    fn shape(&self, it: &Use) -> Option<Extents> {
        let known = match it.access {
            Access::Write => &self.known[..self.arguments],
            _ => &self.known,
        };
        let is_same = |known: &&Contents| known.addresses == it.addresses && it.overlaps(known);
        it.shape.or_else(|| known.iter().find(is_same)?.shape)
    }

    /// Checks the shapes of a piece of work, has `add` put it in the batch, and notes what it writes.
    fn add(
        &mut self,
        uses: &[Use],
        add: impl FnOnce(&mut GuestBatch<'a>) -> Result<()>,
    ) -> Result<()> {
        let is_used = |(at, known): &(usize, &Contents)| {
            let counts = |it: &Use| *at < self.arguments || it.access != Access::Write;
            uses.iter().any(|it| it.overlaps(known) && counts(it))
        };
        let used = self.known.iter().enumerate().filter(is_used);
        self.blamed = used.flat_map(|(_, it)| it.sources.clone()).collect();

        let elementwise = uses.iter().filter(|it| it.is_elementwise);
        let shapes = Vec::from_iter(elementwise.filter_map(|it| self.shape(it)));
        if let Some(&shape) = shapes.iter().find(|&&shape| shape != shapes[0]) {
            let wanted = shapes[0];
            return Err(LayoutError::Mismatch { shape, wanted }.into());
        }
        add(&mut self.batch)?;

        let sources = std::mem::take(&mut self.blamed);
        for it in uses.iter().filter(|it| it.access.writes()) {
            let arguments = &self.known[..self.arguments];
            if it.addresses.is_empty() || arguments.iter().any(|own| it.overlaps(own)) {
                continue;
            }
            let shape = match it.is_elementwise {
                true => shapes.first().copied(),
                false => it.shape,
            };
            self.known.retain(|old| old.addresses != it.addresses);
            self.known.push(Contents {
                addresses: it.addresses.clone(),
                shape,
                sources: sources.clone(),
            });
        }
        Ok(())
    }
}

impl __SealedQueue for AlgorithmQueue<'_> {}

impl Queue for AlgorithmQueue<'_> {
    fn device(&self) -> &Device {
        self.batch.device()
    }

    fn launch<'a>(&mut self, call: impl Into<Launch<'a>>) -> Result<()> {
        let call = call.into();
        let of = |buffer: &BufferArg<'_>| Use {
            addresses: buffer.address..buffer.address + buffer.bytes as u64,
            shape: call.own_shape(buffer),
            is_elementwise: call.kernel().params()[buffer.param as usize].is_elementwise()
                && !call.is_broadcast(buffer),
            access: buffer.access,
        };
        let uses = Vec::from_iter(call.buffers().iter().map(of));
        self.add(&uses, |batch| batch.launch(call))
    }

    unsafe fn launch_raw(
        &mut self,
        function: &Function,
        config: LaunchConfig,
        args: &[Arg<'_>],
    ) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { self.batch.launch_raw(function, config, args) }
    }

    fn copy<T: Pod>(
        &mut self,
        to: &mut (impl WritableTensor<T> + ?Sized),
        from: &(impl ReadableTensor<T> + ?Sized),
    ) -> Result<()> {
        let uses = [
            Use::of::<T>(from.strided(), Access::Read),
            Use::of::<T>((*to).strided(), Access::Write),
        ];
        self.add(&uses, |batch| batch.copy(to, from))
    }

    fn fill<T: Pod>(&mut self, to: &mut (impl WritableTensor<T> + ?Sized), value: T) -> Result<()> {
        let uses = [Use::of::<T>((*to).strided(), Access::Write)];
        self.add(&uses, |batch| batch.fill(to, value))
    }

    fn scratch<T: Pod>(&mut self, len: usize) -> Result<Buffer<T>> {
        let scratch = self.batch.scratch(len)?;
        // Its memory may have been other scratch's.
        let start = scratch.address();
        let end = start + (len * size_of::<T>()) as u64;
        let is_reused = |old: &mut Contents| old.addresses.start < end && start < old.addresses.end;
        (self.known.extract_if(self.arguments.., is_reused)).for_each(drop);
        Ok(scratch)
    }
}
