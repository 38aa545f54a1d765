//! One run of a property.

use std::cell::{Cell, RefCell};

use anyhow::Result;
use warpsmith::{Launch, Stream};

use crate::layout::Variation;
use crate::{Element, Guarded, Layout};

/// Guards on each side of a GPU's buffer. So many keep the allocation's alignment.
const MARGIN: usize = 256;

/// Makes the buffers for one run of a property, each at its own alignment.
#[derive(Debug)]
pub struct Case<'a> {
    stream: &'a Stream,
    offsets: &'a [usize],
    buffers: Cell<usize>,
    variation: Variation,
    /// The kernels whose launches that has changed, and how.
    varied: RefCell<Vec<(&'static str, Layout)>>,
}

impl<'a> Case<'a> {
    /// A case outside a property test. Its buffers start so many elements past an aligned address,
    /// taking the `offsets` in turn and over again. With none, all are aligned.
    pub fn new(stream: &'a Stream, offsets: &'a [usize]) -> Self {
        Self {
            stream,
            offsets,
            buffers: Cell::new(0),
            variation: Variation::default(),
            varied: RefCell::default(),
        }
    }

    pub(crate) fn varying(self, variation: Variation) -> Self {
        Self { variation, ..self }
    }

    /// The stream that it works in.
    pub fn stream(&self) -> &'a Stream {
        self.stream
    }

    /// A buffer with these values, for a kernel to read or update. The guards of floats are NaNs,
    /// so a read of one shows even in a product with zero.
    pub fn input<T: Element>(&self, values: &[T]) -> Result<Guarded<'a, T>> {
        // Each buffer has its own guard, so that copying one over another shows.
        let mut guard = T::poison();
        if let Some(low) = bytemuck::bytes_of_mut(&mut guard).first_mut() {
            *low ^= 1 + (self.buffers.get() % 31) as u8;
        }
        self.input_among(values, guard)
    }

    /// An input with guards of your choice, for a kernel that would ignore a NaN.
    pub fn input_among<T: Element>(&self, values: &[T], guard: T) -> Result<Guarded<'a, T>> {
        let offset = self.offset(self.buffers.replace(self.buffers.get() + 1));
        // The emulator checks an allocation's bounds itself, and names the thread that passes them.
        let margin = if self.stream.device().is_gpu() {
            MARGIN
        } else {
            0
        };
        Guarded::new(self.stream, values, guard, [margin + offset, margin])
    }

    /// A buffer for a kernel to write. Each element is [poison](Element::poison) until then.
    pub fn output<T: Element>(&self, len: usize) -> Result<Guarded<'a, T>> {
        self.input(&[T::poison()].repeat(len))
    }

    /// Launches a kernel in the case's stream. If the call sets no grid, some of a runner's cases
    /// set an odd one, and give each row a smaller team.
    pub fn launch<'b>(&self, call: impl Into<Launch<'b>>) -> Result<()> {
        let (launch, layout) = self.variation.apply(call.into());
        let (entry, mut varied) = ((launch.kernel().name(), layout), self.varied.borrow_mut());
        if layout != Layout::default() && !varied.contains(&entry) {
            varied.push(entry);
        }
        Ok(self.stream.launch(launch)?)
    }

    /// Says how to repeat the case: a line for each launch that was changed, and one for the buffers
    /// that were made.
    pub(crate) fn describe(&self) -> String {
        let line = |(kernel, layout): &(&str, Layout)| {
            let set =
                |what, to: Option<_>| to.map_or(String::new(), |to| format!(".{what}({to:?})"));
            let (grid, block) = (set("grid", layout.grid), set("block", layout.block));
            format!("launched as: {kernel}(..){grid}{block}\n")
        };
        let changes = String::from_iter(self.varied.borrow().iter().map(line));
        let offsets = Vec::from_iter((0..self.buffers.get()).map(|i| self.offset(i)));
        format!("{changes}buffers' offsets from alignment: {offsets:?}")
    }

    fn offset(&self, buffer: usize) -> usize {
        let index = buffer.checked_rem(self.offsets.len());
        index.map_or(0, |index| self.offsets[index])
    }
}
