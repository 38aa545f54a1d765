//! Says which entry point a launch takes, and what keeps it from a quicker one.
//!
//! It reads only the finished launch, so one that nobody asks about pays nothing.

use std::fmt;

use warpsmith_abi::products::Tiled;
use warpsmith_abi::{Argument, Form, Sharing, WIDE_ACCESS, Work};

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
    #[cold]
    pub fn explain(&self) -> Explanation {
        let (params, operands) = (self.params.get(), self.operands.clone());
        Explanation::new(&self.origin, self.entry, *self.config, params, operands)
    }
}

impl Explanation {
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
                is_heavy: entry.facts.is_heavy,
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
    is_heavy: bool,
    params: &'a [u8],
    operands: Vec<Operand<'b>>,
}

impl Launched<'_, '_> {
    fn obstacles(&self, config: LaunchConfig) -> Vec<String> {
        let (plan, form) = (self.kernel.plan(), self.form);
        let arguments = Argument::all(self.kernel, self.params);
        let mut all = Vec::from_iter(arguments.clone().filter_map(|each| self.of_argument(each)));
        if form.is_strided() && !arguments.clone().any(|each| self.is_strided(each)) {
            all.push(format!(
                "An argument is broadcast, {}",
                self.cost_of_strides()
            ));
        }

        let cols = (arguments.clone().find(|each| each.param.is_columnwise())).map(Argument::cols);
        if let Some(cols) = cols.filter(|_| plan.work == Work::Rows) {
            let (width, team) = (plan.vector_width, config.block.x);
            if !form.is_aligned() && !cols.is_multiple_of(width) {
                all.push(format!(
                    "Rows of {cols} columns are not whole vectors, so no access is wide. Pad them to a multiple of {width}"
                ));
            }
            let most = team as usize * plan.items_per_thread;
            if cols > most && (form == Form::Fitted || form == Form::Strided) {
                all.push(format!(
                    "Rows of {cols} columns are longer than the {most} that a team of {team} threads holds, so it loops over each"
                ));
            }
        }
        if all.is_empty() && form == Form::General && Form::Aligned.plan(plan).is_some() {
            let needs = match plan.work {
                Work::Rows => "a 1-D grid with a team for every row",
                Work::Tiles => {
                    "a 1-D grid with a block for every tile, and the kernel's own or default block"
                }
                Work::Frames => {
                    "a 1-D block of whole warps, with a thread for every 16 bytes of a message"
                }
                _ => "a 1-D grid that covers the elements, in 1-D blocks of whole warps",
            };
            all.push(format!(
                "`{}{}` has no loop and fewer checks, but needs {needs}. Leave the grid and the block to the runtime",
                self.kernel.name(),
                Form::Aligned.suffix()
            ));
        }
        all
    }

    fn of_argument(&self, argument: Argument) -> Option<String> {
        let (param, plan) = (argument.param, self.kernel.plan());
        let (name, address) = (param.name, self.operand(argument)?.address);
        if param.has_map() {
            let tiled = &self.params[param.offset + Tiled::OFFSET..][..size_of::<Tiled>()];
            let tiled: Tiled = bytemuck::pod_read_unaligned(tiled);
            return match param.sharing {
                _ if tiled.shape.contains(&0) => None,
                Sharing::Product => (tiled.is_wide == 0).then(|| format!(
                    "`{name}` is stored an element at a time. Give it rows of adjacent elements that start and end at multiples of 16 bytes"
                )),
                _ => (argument.words[0] != address).then(|| format!(
                    "`{name}` is copied to a workspace first. Give it {} of adjacent elements that start at multiples of 16 bytes",
                    if tiled.is_by_columns != 0 { "columns" } else { "rows" }
                )),
            };
        }
        if self.is_strided(argument) {
            return Some(format!("`{name}` is not dense, {}", self.cost_of_strides()));
        }
        let has_vectors = match plan.work {
            Work::Rows => param.is_columnwise(),
            _ => {
                param.is_elementwise()
                    && plan.fixed_items(self.kernel.bounds(), self.is_heavy) != Some(1)
            }
        };
        let align = if has_vectors {
            WIDE_ACCESS
        } else {
            param.natural_align()?
        };
        let past = address % align as u64;
        let could_align = !self.form.is_aligned() && Form::Aligned.plan(plan).is_some();
        (could_align && past > 0).then(|| format!(
            "`{name}` starts {past} bytes past a multiple of {align}, so no access is wide. Start its view at a multiple"
        ))
    }

    fn operand(&self, argument: Argument) -> Option<&Operand<'_>> {
        let is_its = |Parameter(kernel, at): Parameter| {
            kernel.params()[at as usize].offset == argument.param.offset
        };
        (self.operands.iter()).find(|each| each.argument.is_some_and(is_its))
    }

    /// Whether it is a view for which the kernel needs a strided entry point.
    fn is_strided(&self, argument: Argument) -> bool {
        self.form.is_strided()
            && argument.param.has_strides
            && self
                .operand(argument)
                .is_some_and(|each| each.layout.is_some())
    }

    fn cost_of_strides(&self) -> &'static str {
        match self.form {
            Form::AlignedStrided => {
                "so threads work out where each vector lies. Dense arguments need no such arithmetic"
            }
            _ => {
                "so threads work out where each element lies, and move one at a time. Dense arguments are quicker, as are aligned runs of whole vectors"
            }
        }
    }
}
