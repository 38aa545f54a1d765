//! Runs forms on a device. Many share a kernel, so that the driver has few to compile.

use std::collections::HashMap;
use std::fmt::Write;
use std::thread;

use anyhow::Result;
use warpsmith::{Arg, Device, Function, LaunchConfig};

use super::compare::Run;
use super::form::{self, Form};
use super::operands::{self, Kind, ROWS};

const BATCH: usize = 32;
const COLUMN_BYTES: usize = 8 * ROWS;

/// One column of [`ROWS`] values for each result, or why there are none.
pub type Answer = Result<Vec<Vec<u64>>, String>;

pub struct Suite {
    pub forms: Vec<Form>,
    tables: HashMap<Vec<Kind>, Vec<Vec<u64>>>,
}

const PRELUDE: &str = "
.address_size 64
.global .u32 TABLE[2] = {5, 0xfedcba98};
.const .u32 CONSTANTS[4] = {1, -2, 0x30000};
.func (.reg .b32 r) difference(.reg .b32 a, .reg .b32 b) { sub.u32 r, a, b; ret; }
.visible .entry forms(.param .u64 operands, .param .u64 results, .param .u64 cells) {
.shared .align 1024 .b8 SHARED[1024];
.local .align 16 .b8 LOCAL[16];
.reg .b32 thread, block, x, y;
.reg .b16 flag;
.reg .b64 from, to, global, shared, local;
mov.u32 thread, %tid.z; mov.u32 y, %tid.y; mov.u32 x, %tid.x;
mad.lo.u32 thread, thread, 4, y; mad.lo.u32 thread, thread, 8, x;
mov.u32 block, %ctaid.z; mov.u32 y, %ctaid.y; mov.u32 x, %ctaid.x;
mad.lo.u32 block, block, 2, y; mad.lo.u32 block, block, 4, x;
mad.lo.u32 x, block, 64, thread;
ld.param.u64 from, [operands]; mad.wide.u32 from, x, 8, from;
ld.param.u64 to, [results]; mad.wide.u32 to, x, 8, to;
ld.param.u64 global, [cells]; mad.wide.u32 global, x, 16, global;
mov.u64 shared, SHARED; mad.wide.u32 shared, thread, 16, shared;
mov.u64 local, LOCAL;
";

/// Registers are loaded and stored at their own width, since `ptxas` miscompiles narrower stores.
fn module(forms: &[Form], target: u32) -> String {
    let mut ptx = format!(".version 8.1\n.target sm_{target}{PRELUDE}");
    let mut offsets = [(); 2].map(|()| (0..).step_by(COLUMN_BYTES));
    for form in forms {
        let (mut loads, mut stores) = (String::new(), String::new());
        ptx += "{ .reg .pred p, q; .reg .b32 t, u; .reg .b64 w;";
        let operands = form
            .operands
            .iter()
            .map(|kind| kind.ty())
            .zip("abcd".chars());
        for ((ty, name), at) in operands.zip(&mut offsets[0]) {
            let bits = ty.register_bits();
            _ = match ty.bits {
                1 => write!(
                    loads,
                    " .reg .pred {name}; ld.global.b16 flag, [from+{at}]; setp.ne.b16 {name}, flag, 0;"
                ),
                _ => write!(
                    loads,
                    " .reg .b{bits} {name}; ld.global.b{bits} {name}, [from+{at}];"
                ),
            };
        }
        for ((ty, name), at) in form.results.iter().zip("rs".chars()).zip(&mut offsets[1]) {
            let bits = ty.register_bits();
            if ty.bits == 1 {
                _ = write!(loads, " .reg .pred {name};");
                _ = write!(
                    stores,
                    " selp.b16 flag, 1, 0, {name}; st.global.b16 [to+{at}], flag;"
                );
            } else {
                _ = write!(loads, " .reg .b{bits} {name};");
                _ = write!(stores, " st.global.b{bits} [to+{at}], {name};");
            }
        }
        _ = writeln!(ptx, "{loads} {}{stores} }} // {}", form.body, form.name);
    }
    ptx + "}\n"
}

/// A kernel for all of `forms` or, if that is refused, one for each.
fn load<'f>(device: &Device, forms: &'f [Form]) -> Vec<(&'f [Form], Result<Function, String>)> {
    let capability = device.info().compute_capability;
    let target = capability.map_or(90, |(major, minor)| (10 * major + minor).min(90));
    match (device.load(&module(forms, target))).and_then(|module| module.function("forms")) {
        Err(_) if forms.len() > 1 => forms
            .chunks(1)
            .flat_map(|form| load(device, form))
            .collect(),
        loaded => vec![(forms, loaded.map_err(|error| error.to_string()))],
    }
}

impl Suite {
    pub fn new() -> Self {
        let (forms, mut tables) = (form::all(), HashMap::new());
        for form in &forms {
            (tables.entry(form.operands.clone()))
                .or_insert_with(|| operands::columns(&form.operands));
        }
        Self { forms, tables }
    }

    pub fn view<'a>(&'a self, form: &'a Form, results: &'a [Vec<u64>]) -> Run<'a> {
        Run {
            form,
            operands: &self.tables[&form.operands],
            results,
        }
    }

    /// An answer for each form. They run in order, so a fault spoils none of the earlier ones.
    pub fn run(&self, device: &Device) -> Vec<Answer> {
        let batches: Vec<_> = self.forms.chunks(BATCH).collect();
        let threads = thread::available_parallelism().map_or(1, usize::from);
        let kernels: Vec<_> = thread::scope(|scope| {
            let loaders: Vec<_> = (batches.chunks(batches.len().div_ceil(threads)))
                .map(|share| {
                    scope.spawn(|| {
                        share
                            .iter()
                            .flat_map(|forms| load(device, forms))
                            .collect::<Vec<_>>()
                    })
                })
                .collect();
            loaders
                .into_iter()
                .flat_map(|loader| loader.join().unwrap())
                .collect()
        });
        let mut answers = Vec::new();
        for (forms, kernel) in kernels {
            let launch = |kernel| {
                self.launch(device, &kernel, forms)
                    .map_err(|error| error.to_string())
            };
            match kernel.and_then(launch) {
                Ok(results) => {
                    let mut columns = results.chunks(ROWS).map(<[u64]>::to_vec);
                    answers.extend(
                        forms
                            .iter()
                            .map(|form| Ok(columns.by_ref().take(form.results.len()).collect())),
                    );
                }
                Err(cause) => answers.extend(forms.iter().map(|_| Err(cause.clone()))),
            }
        }
        answers
    }

    fn launch(&self, device: &Device, kernel: &Function, forms: &[Form]) -> Result<Vec<u64>> {
        let stream = device.stream()?;
        let columns = forms.iter().flat_map(|form| &self.tables[&form.operands]);
        let operands = stream.upload(&columns.map(Vec::as_slice).collect::<Vec<_>>().concat())?;
        let columns: usize = forms.iter().map(|form| form.results.len()).sum();
        let mut results = stream.zeros::<u64>(columns * ROWS)?;
        let mut cells = stream.zeros::<u64>(2 * ROWS)?;
        let args = [
            Arg::pointer(&operands),
            Arg::pointer_mut(&mut results),
            Arg::pointer_mut(&mut cells),
        ];
        // SAFETY: each of the `ROWS` threads keeps to its own row of each column, and to its own cell.
        unsafe { stream.launch_raw(kernel, LaunchConfig::new((4, 2, 2), (8, 4, 2)), &args)? };
        Ok(stream.download(&results)?)
    }
}
