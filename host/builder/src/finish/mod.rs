//! The finishing step: mends rustc's unoptimised module, optimises it, and emits PTX.
//!
//! rustc's own pipeline would copy barriers into branches, and let undefined symbols through.

mod atomics;
mod barriers;
mod cache;
mod calls;
mod convergence;
mod counts;
mod cures;
mod dependents;
mod floats;
mod formatting;
mod heap;
mod limits;
mod lines;
mod names;
mod narrowing;
mod offsets;
mod padding;
mod panics;
mod parallel;
mod recursion;
mod reflect;
mod resident;
mod routines;
mod sharing;
mod signs;
mod spaces;
mod spills;
mod split;
mod statics;
mod targets;
mod text;
mod undefined;
mod unread;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use warpsmith_abi::{DEPENDENT_LAUNCH, Static};

use self::cache::Cache;
use self::cures::Cures;
pub use self::cures::WITHOUT_CURES;
pub use self::floats::Liberties;
use self::lines::{Chains, Sources};
use self::parallel::in_parallel;
use crate::llvm::{Context, Linkage, Module};
use crate::{Arch, Error, Result, os};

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
    pub liberties: Liberties,
}

/// What any thread needs to finish a module.
struct Target<'a> {
    llvm: &'a Path,
    cures: &'a Cures,
    arch: Arch,
    /// Gives the source of one of the module's numbered lines.
    place: &'a dyn Fn(u32) -> Option<String>,
}

/// A PTX module with some of a program's kernels.
pub struct Part {
    pub kernels: Vec<String>,
    /// The mutable statics that each of them uses.
    pub statics: BTreeMap<String, Vec<Static>>,
    pub arch: Arch,
    pub ptx: String,
}

impl Program {
    pub fn new(llvm: &Path, bitcode: &[u8], routines: &[u8], settings: &Settings) -> Result<Self> {
        let context = Context::new(llvm)?;

        let mut module = context.parse(bitcode)?;
        routines::supply(&mut module, context.parse(routines)?)?;

        let mut signatures = BTreeMap::new();
        for global in module.variables() {
            if let Some(kernel) = global.name().strip_prefix(SIGNATURE) {
                signatures.extend(global.bytes().map(|bytes| (kernel.to_owned(), bytes)));
                global.set_linkage(Linkage::Internal);
            }
        }
        formatting::shrink(&module);
        panics::prepare(&module);
        floats::use_instructions(&mut module);
        module.run_passes("globaldce", None)?;
        floats::relax(&module, settings.liberties, &settings.float_methods);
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
    pub fn ptx(&self, arch: Arch, final_module: Option<&Path>) -> Result<String> {
        let (llvm, cures) = (&self.llvm, &self.cures);
        let whole = self.module.clone();
        let tags = lines::renumber(&whole);
        let place = &|number| self.sources.place(&tags, number);
        let ptx = Target {
            llvm,
            cures,
            arch,
            place,
        }
        .finish(&whole.bitcode(), final_module)?;
        if undefined::first(&ptx).is_some() {
            // Only the parts can tell which kernel uses the symbol, if any does.
            self.split(&[arch], None)?;
        }
        Ok(self.sources.resolve(&ptx, &tags))
    }

    /// As many modules as the kernels can be parted into, for each architecture. Given a folder, it
    /// keeps them there, and next time compiles only those that have changed.
    pub fn split(&self, archs: &[Arch], cache_dir: Option<PathBuf>) -> Result<Vec<Part>> {
        let (llvm, cures, sources) = (&self.llvm, &self.cures, &self.sources);
        let cache = cache_dir
            .map(|dir| Cache::open(dir, llvm, cures))
            .transpose()?;
        let groups = split::parts(&self.module)?;
        let jobs = (groups.iter()).flat_map(|group| archs.iter().map(move |&arch| (group, arch)));
        let parts = in_parallel(&Vec::from_iter(jobs), |&(group, arch)| {
            let place = &|number| sources.place(&group.tags, number);
            let target = Target {
                llvm,
                cures,
                arch,
                place,
            };
            let (kernels, bitcode) = (&group.kernels, &group.bitcode);
            let ptx = match &cache {
                Some(cache) => cache.ptx(bitcode, arch, || target.finish(bitcode, None))?,
                None => target.finish(bitcode, None)?,
            };
            match undefined::first(&ptx) {
                Some(symbol) => Err(Error::UndefinedSymbol {
                    kernel: kernels.join("` or `"),
                    symbol: symbol.to_owned(),
                }),
                None => Ok(Part {
                    kernels: kernels.clone(),
                    statics: group.uses.clone(),
                    arch,
                    ptx: sources.resolve(&ptx, &group.tags),
                }),
            }
        });
        let parts = sharing::gather(parts)?;
        cache.map(Cache::prune).transpose()?;
        Ok(parts)
    }
}

impl Target<'_> {
    /// Mends and optimises a module, in a context of its own, and emits it.
    fn finish(&self, bitcode: &[u8], final_module: Option<&Path>) -> Result<String> {
        let context = Context::new(self.llvm)?;
        let (machine, mut module) = (context.machine(self.arch)?, context.parse(bitcode)?);
        module.tags_to_locations();
        targets::forget(&module);
        let findings = sharing::check(&module, self.place)?;
        convergence::mark(&module);
        recursion::limit_inlining(&module);
        module.run_passes(
            "function(simplifycfg),globaldce,always-inline,function(simplifycfg)",
            None,
        )?;
        heap::swap_names(&module);
        resident::check(&module, self.arch, &findings)?;
        let entries = reflect::own_entries(&module);
        reflect::answer(&module, self.arch, &findings)?;
        module.run_passes(SIMPLIFY, None)?;
        unread::drop_loads(&mut module);
        module.run_passes("default<O3>", Some(&machine))?;

        let spill_bytes = spills::place(&mut module);

        // The optimiser would undo these.
        floats::divide(&mut module);
        padding::pad(&module);
        signs::mend(&module);
        names::mend(&module)?;
        module.run_passes("globaldce", None)?;
        limits::check_operations(&module)?;
        heap::connect(&mut module)?;
        atomics::mend(&mut module)?;
        barriers::watch(&mut module)?;
        let stack = panics::connect(&mut module);
        module.run_passes("globaldce", None)?;
        self.cures.mend_module(&mut module);

        let chains = Chains::flatten(&mut module);
        if let Some(path) = final_module {
            os::write(path, module.text().as_bytes())?;
        }

        // Told that a panic does not return, ptxas drops the `exit` after its call, and then keeps
        // registers for the code that happens to follow.
        let ptx = chains
            .spell(&module.emit(&machine)?)
            .replace("\n.noreturn", "");
        let ptx = narrowing::mend(&self.cures.mend_ptx(offsets::mend(&ptx)));
        let mut ptx = counts::use_shared_memory(ptx, self.arch);
        if self.arch.number() >= DEPENDENT_LAUNCH {
            ptx = dependents::begin(&ptx, &entries);
        }
        limits::check_sizes(&ptx)?;
        findings.note(spill_bytes, &mut ptx);
        stack.note(&mut ptx);
        Ok(ptx)
    }
}
