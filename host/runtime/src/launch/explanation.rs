//! Says which entry point a launch takes, and what keeps it from a quicker one.
//!
//! It reads only the finished launch, so one that nobody asks about pays nothing.

use std::fmt;

use bytemuck::Pod;
use warpsmith_abi::products::Tiled;
use warpsmith_abi::{Argument, Form, Sharing, Slots, Strides, WIDE_ACCESS, Work};

use super::entry::Entry;
use super::{Origin, Prepared};
use crate::memory::Operand;
use crate::sync::Parameter;
use crate::{Kernel, LaunchConfig};

/// How a call is launched, and why not more quickly. [`Stream::explain`](crate::Stream::explain) gives one.
///
/// It displays as one line, and one more for each obstacle.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    /// The name in the PTX, which a profiler shows.
    pub entry_point: String,
    /// Its grid, its block and its dynamic shared memory.
    pub config: LaunchConfig,
    /// Each thing that keeps it from a quicker way, with the remedy. The quickest has none.
    pub obstacles: Vec<String>,
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let LaunchConfig { grid, block, .. } = self.config;
        write!(f, "{}, grid {grid}, block {block}", self.entry_point)?;
        (self.obstacles.iter()).try_for_each(|obstacle| write!(f, "\n{obstacle}"))
    }
}

impl<'a, O: super::Operands<'a>> Prepared<'a, O> {
    /// It is inlined, and hands on only copies, so that a launch can stay in registers.
    #[inline(always)]
    pub fn explain(&self) -> Explanation {
        let (params, operands) = (self.params.get(), self.operands.clone());
        Explanation::new(
            &self.origin.clone(),
            self.entry,
            *self.config,
            params,
            operands,
        )
    }
}

impl Explanation {
    #[cold]
    #[inline(never)]
    pub(crate) fn new<'a>(
        origin: &Origin,
        entry: &Entry,
        config: LaunchConfig,
        params: &[u8],
        operands: impl Iterator<Item = Operand<'a>>,
    ) -> Self {
        let entry_point = entry.signature.name.clone();
        let obstacles = match origin {
            Origin::Embedded(kernel) => Launched {
                kernel,
                form: Form::of_entry(&entry_point),
                entry,
                params,
                operands: operands.collect(),
            }
            .obstacles(config),
            Origin::Foreign(_) | Origin::Builtin => Vec::new(),
        };
        Self {
            entry_point,
            config,
            obstacles,
        }
    }
}

/// A launch of a `#[kernel]`.
struct Launched<'a, 'b> {
    kernel: &'static Kernel,
    form: Form,
    entry: &'a Entry,
    params: &'a [u8],
    operands: Vec<Operand<'b>>,
}

impl Launched<'_, '_> {
    fn obstacles(&self, config: LaunchConfig) -> Vec<String> {
        let mut all = Vec::from_iter(self.arguments().filter_map(|each| self.of_layout(each)));
        let mut unaligned =
            Vec::from_iter(self.arguments().filter_map(|each| self.of_address(each)));
        unaligned.extend(self.of_rows(config.block.x as usize));
        // The memory would allow the aligned form, so only the shape can be in its way.
        if unaligned.is_empty() && self.misses_aligned_form() && self.views_have_vectors() {
            all.push(self.of_shape());
        }
        all.extend(unaligned);
        all
    }

    fn arguments(&self) -> impl Iterator<Item = Argument> {
        Argument::all(self.kernel, self.params)
    }

    fn read<T: Pod>(&self, at: usize) -> T {
        bytemuck::pod_read_unaligned(&self.params[at..][..size_of::<T>()])
    }

    fn fixed_items(&self) -> Option<usize> {
        (self.kernel.plan()).fixed_items(self.kernel.bounds(), self.entry.facts.is_heavy)
    }

    /// Whether the kernel has an aligned form for arguments as dense as these, which the launch does not take.
    fn misses_aligned_form(&self) -> bool {
        let plan = self.kernel.plan();
        match self.form {
            Form::General => self.entry.has_aligned_form,
            Form::Strided => {
                Form::AlignedStrided.plan(plan).is_some()
                    && (plan.work == Work::Rows || self.fixed_items().is_none())
            }
            _ => false,
        }
    }

    /// An argument's strides, if the launch has any for it.
    fn strides(&self, argument: Argument) -> Option<Strides> {
        let mut all = self
            .kernel
            .params()
            .iter()
            .filter(|param| param.has_strides);
        let number = all.position(|param| param.offset == argument.param.offset)?;
        (self.form.is_strided())
            .then(|| self.read(Strides::offset(self.kernel.param_bytes(), number)))
    }

    fn views_have_vectors(&self) -> bool {
        let plan = self.kernel.plan();
        if self.form.is_strided() && plan.has_slots() {
            let slots: Slots = self.read(Strides::offset(self.kernel.param_bytes(), plan.strides));
            return slots.count() > 0;
        }
        let columnwise = self.arguments().filter(|each| each.param.is_columnwise());
        (columnwise.filter_map(|each| self.strides(each))).all(|strides| strides.is_wide())
    }

    fn of_layout(&self, argument: Argument) -> Option<String> {
        let (param, name) = (argument.param, argument.param.name);
        if param.has_map() {
            return self.of_operand(argument);
        }
        let strides = self.strides(argument)?;
        let is_narrow = param.is_elementwise() && !strides.is_wide();
        let cost = match (self.form, strides.is_dense()) {
            (Form::AlignedStrided, true) if is_narrow => {
                return Some(format!(
                    "`{name}` is not aligned as the outputs are, so it is loaded an element at a time"
                ));
            }
            (_, true) => return None,
            (Form::AlignedStrided, _) if is_narrow => {
                "it is loaded an element at a time. Runs of adjacent elements are quicker, if they are aligned as the outputs' are"
            }
            _ if self.misses_aligned_form() && !self.views_have_vectors() => {
                "no access is wide. Runs of adjacent elements are quicker, if they start at multiples of 16 bytes"
            }
            _ => "threads work out where its elements lie. A dense one is quicker",
        };
        Some(format!(
            "`{name}` is a strided or broadcast view, so {cost}"
        ))
    }

    /// For an operand or an output of the tensor cores.
    fn of_operand(&self, Argument { param, words }: Argument) -> Option<String> {
        let (name, tiled) = (param.name, self.read::<Tiled>(param.offset + Tiled::OFFSET));
        let is_its =
            |Parameter(kernel, at): Parameter| kernel.params()[at as usize].offset == param.offset;
        let given = (self.operands.iter()).find(|each| each.argument.is_some_and(is_its))?;
        let lines = if tiled.is_by_columns == 0 {
            "rows"
        } else {
            "columns"
        };
        match param.sharing {
            _ if tiled.shape.contains(&0) => None,
            Sharing::Product => (tiled.is_wide == 0).then(|| format!(
                "`{name}` is stored an element at a time. Give it rows of adjacent elements that start and end at multiples of 16 bytes"
            )),
            _ => (words[0] != given.address).then(|| format!(
                "`{name}` is copied to a workspace first. Give it {lines} of adjacent elements, each at its own multiple of 16 bytes"
            )),
        }
    }

    fn of_address(&self, Argument { param, words }: Argument) -> Option<String> {
        let has_vectors = match self.kernel.plan().work {
            Work::Rows => param.is_columnwise(),
            // A strided launch starts its vectors wherever the outputs are aligned.
            _ => {
                param.is_elementwise()
                    && self.form == Form::General
                    && self.fixed_items() != Some(1)
            }
        };
        let align = if has_vectors {
            WIDE_ACCESS
        } else {
            param.natural_align()?
        };
        let (name, past) = (param.name, words[0] % align as u64);
        (past > 0 && self.misses_aligned_form()).then(|| format!(
            "`{name}` starts {past} bytes past a multiple of {align}, so no access is wide. Start its view at a multiple"
        ))
    }

    fn of_rows(&self, team: usize) -> Option<String> {
        let plan = Some(self.kernel.plan()).filter(|plan| plan.work == Work::Rows)?;
        let cols = self
            .arguments()
            .find(|each| each.param.is_columnwise())?
            .cols();
        let (width, most) = (plan.vector_width, team * plan.items_per_thread);
        if self.misses_aligned_form() && !cols.is_multiple_of(width) {
            return Some(format!(
                "Rows of {cols} columns are not whole vectors, so no access is wide. Pad them to a multiple of {width}"
            ));
        }
        (cols > most && matches!(self.form, Form::Fitted | Form::Strided)).then(|| format!(
            "Rows of {cols} columns are longer than the {most} that a team of {team} threads holds, so it loops over each"
        ))
    }

    fn of_shape(&self) -> String {
        let needs = match self.kernel.plan().work {
            Work::Rows => "a 1-D grid with a team for every row",
            Work::Tiles => {
                "a 1-D grid with a block for every tile, of the shape that the kernel names or else of the usual one"
            }
            Work::Frames => {
                "a 1-D block of whole warps, with a thread for every 16 bytes of a message"
            }
            _ => "a 1-D grid that covers the elements, in 1-D blocks of whole warps",
        };
        let form = if self.form.is_strided() {
            Form::AlignedStrided
        } else {
            Form::Aligned
        };
        format!(
            "`{}{}` has no loop and fewer checks, but needs {needs}. See the call's `grid` and `block`, and the kernel's `block` and `max_block`",
            self.kernel.name(),
            form.suffix()
        )
    }
}
