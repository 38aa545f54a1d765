//! The finishing step: mends rustc's unoptimised module, optimises it, and emits PTX.
//!
//! rustc's own pipeline would copy barriers into branches, and let undefined symbols through.

mod arrays;
mod atomics;
mod backend;
mod barriers;
mod cache;
mod calls;
mod casts;
mod cold;
mod control;
mod convergence;
mod copies;
mod counts;
mod cures;
mod dependents;
mod fast_math;
mod floats;
mod formatting;
mod graph;
mod handovers;
mod heap;
mod hidden;
mod limits;
mod lines;
mod names;
mod narrowing;
mod notes;
mod offsets;
mod padding;
mod panics;
mod parallel;
mod pipelines;
mod recursion;
mod reflect;
mod resident;
mod routines;
mod selects;
mod sharing;
mod signs;
mod spaces;
mod speculation;
mod spills;
mod split;
mod stand_ins;
mod statics;
mod steps;
mod targets;
mod text;
mod undefined;
mod unread;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use warpsmith_abi::reflect::FAST_MATH_SYMBOL;
use warpsmith_abi::{Static, TARGET_SYMBOL, Target};

use self::backend::Backend;
use self::cache::Cache;
use self::cures::Cures;
pub use self::cures::WITHOUT_CURES;
pub use self::fast_math::FastMathOptions;
pub use self::hidden::{splices, with_hidden_params};
use self::lines::Sources;
use self::parallel::in_parallel;
pub use self::stand_ins::KEEP_CALLS;
use crate::llvm::{Context, Linkage, Module};
use crate::{Error, Result};

/// `#[kernel]` exports a digest of each signature under this prefix.
const SIGNATURE: &str = "__warpsmith_signature_";

/// Runs before `default<O3>`, and without a target. For a GPU, LLVM skips jump threading, and a `for`
/// loop then keeps its `Option` and is never unrolled. With the barriers marked, the pass is safe.
///
/// It starts by folding the device library's constants, so that dead copies of the user's closures
/// are gone before the inliner weighs them.
const SIMPLIFY: &str = "function(sroa,early-cse,simplifycfg),\
    cgscc(inline,function(sroa,early-cse,instcombine<no-verify-fixpoint>,jump-threading,simplifycfg))";

/// A kernel crate and all that it uses, not yet optimised.
pub struct Program {
    module: Module,
    sources: Sources,
    llvm: PathBuf,
    cures: Cures,
    signatures: BTreeMap<String, Vec<u8>>,
    /// The target of each kernel that names one.
    needs: BTreeMap<String, Target>,
}

/// What a program is made with.
pub struct Settings {
    /// Source lines under these folders are not the user's.
    pub libraries: Vec<PathBuf>,
    /// The PTX names a source file relative to the first of these that holds it.
    pub bases: Vec<PathBuf>,
    /// The folders with the source of the float methods.
    pub float_methods: Vec<PathBuf>,
    pub has_lines: bool,
    pub fast_math: FastMathOptions,
}

/// A module with some of a program's kernels.
pub struct Part {
    /// Its kernels, and the mutable statics that each uses.
    pub kernels: BTreeMap<String, Vec<Static>>,
    /// One for each target whose PTX differs, from the most portable on. There is at least one.
    pub images: Vec<Image>,
}

/// A part's PTX for one target.
pub struct Image {
    pub target: Target,
    pub ptx: String,
    /// The facts of each kernel that has any, as a Rust expression.
    pub facts: BTreeMap<String, String>,
}

impl Program {
    pub fn new(llvm: &Path, bitcode: &[u8], routines: &[u8], settings: &Settings) -> Result<Self> {
        let context = Context::new(llvm)?;

        let mut module = context.parse(bitcode)?;
        routines::supply(&mut module, context.parse(routines)?)?;
        spaces::define_pointer_requests(&mut module)?;

        let signatures = take_exports(&module, SIGNATURE);
        let needs = (take_exports(&module, TARGET_SYMBOL).into_iter())
            .filter_map(|(kernel, name)| {
                Some((kernel, Target::embedded(str::from_utf8(&name).ok()?)?))
            })
            .collect();
        let relaxed = (take_exports(&module, FAST_MATH_SYMBOL).into_iter())
            .map(|(kernel, names)| {
                (
                    kernel,
                    FastMathOptions::named(&String::from_utf8_lossy(&names)),
                )
            })
            .collect();
        stand_ins::substitute(&module);
        formatting::shrink(&module);
        panics::prepare(&module);
        floats::use_instructions(&mut module);
        module.run_passes("globaldce", None)?;
        fast_math::mark(
            &module,
            settings.fast_math,
            &relaxed,
            &settings.float_methods,
        );
        if !settings.has_lines {
            module.locations_to_tags(|_| None);
        }
        let sources = Sources::take(&mut module, settings);
        Ok(Self {
            module,
            sources,
            llvm: llvm.to_owned(),
            cures: Cures::from_env()?,
            signatures,
            needs,
        })
    }

    /// The digest of a kernel's signature.
    pub fn signature(&self, kernel: &str) -> Option<&[u8]> {
        self.signatures.get(kernel).map(Vec::as_slice)
    }

    /// The program as LLVM's text.
    pub fn text(&self) -> String {
        self.module.text()
    }

    pub fn bitcode(&self) -> Vec<u8> {
        self.module.bitcode()
    }

    /// One module with everything in it. Given a path, it writes there what the back end gets.
    pub fn ptx(&self, target: Target, final_module: Option<&Path>) -> Result<String> {
        if let Some((kernel, need)) = self.needs.iter().find(|(_, need)| !target.includes(**need)) {
            let problem = format!(
                "needs {need}, and the PTX is for {target}. Choose that with `CudaBuilder::arch` or `--arch`"
            );
            return Err(Error::unsupported(kernel, problem));
        }
        let whole = self.module.clone();
        let tags = lines::renumber(&whole);
        let backend = Backend {
            llvm: &self.llvm,
            cures: &self.cures,
            place: &|number| self.sources.place(&tags, number),
            final_module,
        };
        let ptx = backend.finish(&whole.bitcode(), &[target])?.remove(0).ptx;
        if undefined::first(&ptx).is_some() {
            // Only the parts can tell which kernel uses the symbol, if any does.
            self.split(&[target], None)?;
        }
        Ok(self.sources.resolve(&ptx, &tags))
    }

    /// As many modules as the kernels can be parted into, each for those of the targets that it suits.
    /// Given a folder, it keeps them there, and next time compiles only those that have changed.
    pub fn split(&self, targets: &[Target], cache_dir: Option<PathBuf>) -> Result<Vec<Part>> {
        let (llvm, cures, sources, needs) = (&self.llvm, &self.cures, &self.sources, &self.needs);
        let cache = cache_dir
            .map(|dir| Cache::open(dir, llvm, cures))
            .transpose()?;
        let parts = in_parallel(&split::parts(&self.module)?, |group| {
            let (kernels, bitcode) = (Vec::from_iter(group.uses.keys().cloned()), &group.bitcode);
            let targets = targets::suiting(&kernels, needs, targets)?;
            let backend = Backend {
                llvm,
                cures,
                place: &|number| sources.place(&group.tags, number),
                final_module: None,
            };
            let finish = || backend.finish(bitcode, &targets);
            let emitted = match &cache {
                Some(cache) => cache.ptx(bitcode, &targets, finish)?,
                None => finish()?,
            };
            if let Some(symbol) = emitted.iter().find_map(|each| undefined::first(&each.ptx)) {
                return Err(Error::UndefinedSymbol {
                    kernel: kernels.join("` or `"),
                    symbol: symbol.to_owned(),
                });
            }
            let images = emitted.into_iter().map(|each| Image {
                target: targets[each.target],
                ptx: sources.resolve(&each.ptx, &group.tags),
                facts: each.facts,
            });
            Ok(Part {
                kernels: group.uses.clone(),
                images: images.collect(),
            })
        });
        let parts = sharing::gather(parts)?;
        cache.map(Cache::prune).transpose()?;
        Ok(parts)
    }
}

/// Takes the variables out of the program in which `#[kernel]` says something of a kernel. It returns
/// their bytes, by the kernel's name, which follows `prefix` in theirs.
fn take_exports(module: &Module, prefix: &str) -> BTreeMap<String, Vec<u8>> {
    let mut exports = BTreeMap::new();
    for global in module.variables() {
        if let Some(kernel) = global.name().strip_prefix(prefix) {
            exports.extend(global.bytes().map(|bytes| (kernel.to_owned(), bytes)));
            global.set_linkage(Linkage::Internal);
        }
    }
    exports
}
