//! Loaded PTX, its kernels, and the rules of a launch.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::memory::Memory;
use crate::program::{Kernel, Program};
use crate::{Architecture, Dim3, FaultKind, LaunchConfig, LoadError, decode, limits};

/// Loaded PTX. Its variables live as long as it, its [`Function`]s or their launches do.
#[derive(Clone)]
pub struct Module {
    program: Arc<Program>,
    memory: Arc<Memory>,
    architecture: Architecture,
}

/// A kernel of a [`Module`].
#[derive(Clone)]
pub struct Function {
    module: Module,
    index: usize,
    description: Option<Arc<(String, Vec<Argument>)>>,
}

/// An array that a kernel is given, as its source language sees it. Reports then name its elements,
/// and an access past its end is out of bounds even inside its allocation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    /// Its name.
    pub name: String,
    /// The size of one element.
    pub element_bytes: usize,
    /// Where its 64-bit address lies in the packed parameters.
    pub address_at: usize,
    /// Where the 64-bit numbers lie whose product is its length. Empty if that is not passed.
    pub lengths_at: Vec<usize>,
    /// Whether the address is an offset into dynamic shared memory.
    pub is_shared: bool,
}

impl Module {
    pub(crate) fn load(
        ptx: &str,
        memory: &Arc<Memory>,
        architecture: Architecture,
    ) -> Result<Self, LoadError> {
        let program = decode::module(&warpsmith_ptx::parse(ptx)?, memory)?;
        Ok(Self {
            program: Arc::new(program),
            memory: memory.clone(),
            architecture,
        })
    }

    /// The kernel of that name.
    pub fn function(&self, name: &str) -> Option<Function> {
        let index = self
            .program
            .kernels
            .iter()
            .position(|kernel| kernel.signature.name == name)?;
        Some(Function {
            module: self.clone(),
            index,
            description: None,
        })
    }
}

impl Function {
    /// Tells what PTX does not: the name that reports are to give the kernel, and its arrays.
    pub fn describe(&mut self, name: &str, arguments: Vec<Argument>) {
        self.description = Some(Arc::new((name.to_owned(), arguments)));
    }

    pub(crate) fn name(&self) -> &str {
        (self.description.as_ref()).map_or(&self.kernel().signature.name, |all| &all.0)
    }

    pub(crate) fn arguments(&self) -> &[Argument] {
        self.description.as_ref().map_or(&[], |all| &all.1)
    }

    /// The largest block that its `.maxntid` or `.reqntid` allows, or else 1024.
    pub fn max_threads_per_block(&self) -> u32 {
        self.kernel().max_threads
    }

    /// Bytes of the `.shared` variables that it, or anything it may call, names.
    pub fn static_shared_bytes(&self) -> u32 {
        self.kernel().static_shared_bytes
    }

    /// How many blocks of it one multiprocessor runs at once. Its registers are not known, and are
    /// taken to fit.
    pub fn resident_blocks(&self, threads: u32, dynamic_shared_bytes: u32) -> u32 {
        let shared_bytes = self.kernel().dynamic_shared_offset + dynamic_shared_bytes;
        (self.module.architecture).resident_blocks(threads, shared_bytes)
    }

    pub(crate) fn program(&self) -> &Program {
        &self.module.program
    }

    pub(crate) fn kernel(&self) -> &Kernel {
        &self.module.program.kernels[self.index]
    }

    /// The size of a cluster that the launch or the kernel gives, or else why they cannot have one.
    pub(crate) fn cluster(&self, launch: LaunchConfig) -> Result<Option<Dim3>, String> {
        let (kernel, grid) = (self.kernel(), launch.grid);
        let (required, most) = (
            kernel.required_cluster.map(Dim3::from),
            kernel.max_cluster_blocks,
        );
        Err(match (launch.cluster.or(required), required) {
            (None, _) if kernel.needs_cluster => "it needs the size of a cluster".into(),
            (Some(size), Some(required)) if size != required => {
                format!("a cluster is {size}, but the kernel requires {required}")
            }
            (Some(size), _) if !(1..=most.into()).contains(&size.volume()) => {
                format!("a cluster of {size} does not have from 1 to {most} blocks")
            }
            (Some(size), _) if !(0..3).all(|axis| grid[axis].is_multiple_of(size[axis])) => {
                format!("clusters of {size} do not divide the grid {grid}")
            }
            (size, _) => return Ok(size),
        })
    }

    /// Refuses what a driver would refuse on these multiprocessors, and what is not emulated.
    pub(crate) fn check(
        &self,
        launch: LaunchConfig,
        params: &[u8],
        memory: &Arc<Memory>,
        sms: &Range<u32>,
    ) -> Result<(), FaultKind> {
        let (kernel, shared_bytes) = (self.kernel(), launch.shared_bytes);
        let [grid, block]: [[u32; 3]; 2] = [launch.grid.into(), launch.block.into()];
        let fits = |size: [u32; 3], most: [u32; 3]| {
            (0..3).all(|axis| (1..=most[axis]).contains(&size[axis]))
        };
        let shared = u64::from(kernel.dynamic_shared_offset) + u64::from(shared_bytes);
        let most_shared = self.module.architecture.shared_bytes_per_block();
        let needed = kernel.signature.bytes();
        // A packed struct may be padded at its end.
        let aligns = kernel.signature.params.iter().map(|param| param.align);
        let padded = needed.next_multiple_of(aligns.max().unwrap_or(1));

        let most_resident = || {
            let each = self.resident_blocks(launch.block.volume() as u32, shared_bytes);
            sms.len() as u128 * u128::from(each)
        };

        let reason = if !Arc::ptr_eq(memory, &self.module.memory) {
            "it was loaded by another emulator".to_owned()
        } else if !fits(grid, limits::GRID) {
            format!(
                "the grid {grid:?} is not between [1, 1, 1] and {:?}",
                limits::GRID
            )
        } else if !fits(block, limits::BLOCK) {
            format!(
                "the block {block:?} is not between [1, 1, 1] and {:?}",
                limits::BLOCK
            )
        } else if let Some(required) = kernel.required_block.filter(|&required| required != block) {
            format!("the block is {block:?}, but the kernel requires {required:?}")
        } else if launch.block.volume() as u32 > kernel.max_threads {
            format!(
                "the block {block:?} has more than {} threads",
                kernel.max_threads
            )
        } else if shared > most_shared.into() {
            format!("it needs {shared} bytes of shared memory, and a block has {most_shared}")
        } else if !(needed..=padded).contains(&params.len()) {
            format!(
                "its parameters take {needed} bytes, but {} were given",
                params.len()
            )
        } else if let Err(reason) = self.cluster(launch) {
            reason
        } else if launch.is_cooperative && launch.grid.volume() > most_resident() {
            format!(
                "it is cooperative, and only {} of its {} blocks can run at once",
                most_resident(),
                launch.grid.volume()
            )
        } else {
            return Ok(());
        };
        Err(FaultKind::InvalidLaunch {
            kernel: kernel.signature.name.clone(),
            reason,
        })
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kernels: Vec<_> = self
            .program
            .kernels
            .iter()
            .map(|kernel| &kernel.signature.name)
            .collect();
        f.debug_tuple("Module").field(&kernels).finish()
    }
}
