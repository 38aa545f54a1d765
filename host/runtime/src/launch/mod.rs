//! From a call to a launch that is ready for the device.
//!
//! Start at [`Preparer::prepare`], which every launch of a `#[kernel]` goes through, in a stream, in a
//! graph or as a guest. Those decide when to submit it.
//!
//! | File | Does |
//! |---|---|
//! | `prepare` | Puts the steps below together, and gives a [`Prepared`] launch |
//! | `embedded`, `entry`, `ptx` | Load a kernel's entry points, and check a configuration against one |
//! | `shape` | Checks the arguments, and chooses the entry point, the grid and the block |
//! | `choice` | Keeps what `shape` chose, for as long as a kernel's calls have the same lengths and alignments |
//! | `tuned` | Finds the candidate that tuning has chosen for a call, if any |
//! | `completion` | Fills in the parameters that the caller cannot know, such as a workspace's address |
//! | `products` | The same for the tensor cores: tensor maps, and copies of the operands that need them |
//! | `explanation` | Says which entry point a launch took, and why not a quicker one |
//! | `statics` | Gives each mutable `static` an operand |
//! | `module`, `argument` | The same for PTX from any compiler |
//! | `builtin` | The runtime's own kernels |
//! | `kernel` | A launch that owns its parameters |

mod argument;
pub mod builtin;
mod choice;
mod completion;
pub mod embedded;
pub mod entry;
mod explanation;
pub mod kernel;
mod module;
mod prepare;
mod products;
pub mod ptx;
pub mod shape;
mod statics;
mod tensor_map;
pub mod tuned;

pub use self::argument::Arg;
pub use self::explanation::Explanation;
pub use self::module::{Function, Module};
pub use self::prepare::{Allocate, Operands, Origin, Parts, Prepared, Preparer, name_of};
pub use self::tensor_map::Swizzle;
use crate::backend::no_cuda;
use crate::launch::embedded::{Entries, KernelCache};
use crate::{Device, Kernel, Result};

impl Device {
    /// Compiles and loads a kernel now, which its first launch would otherwise do. Loading may wait
    /// for running kernels, so do it before one starts that waits for later work.
    ///
    /// [`Call::kernel`](crate::Call::kernel) gives the argument. It loads all the kernel's [candidates](crate::tune).
    pub fn preload(&self, kernel: &'static Kernel) -> Result<()> {
        no_cuda::check()?;
        self.fills()?;
        KernelCache::default().get(self, kernel)?;
        (kernel.candidates()).try_for_each(|candidate| Entries::load(self, candidate).map(drop))
    }
}
