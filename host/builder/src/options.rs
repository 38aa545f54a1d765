//! The options of [`CudaBuilder`] that change the PTX. The names are rust-cuda's.

use crate::{Arch, CudaBuilder};

impl CudaBuilder {
    /// Sets the oldest architecture that the PTX runs on, as an [`Arch`] or an
    /// [`NvvmArch`](crate::NvvmArch). The default is `sm_75`.
    pub fn arch(mut self, arch: impl Into<Arch>) -> Self {
        self.arch = arch.into();
        self
    }

    /// With `false`, turns on overflow checks and debug assertions. Kernels are optimised either way.
    pub fn release(mut self, release: bool) -> Self {
        self.is_release = release;
        self
    }

    /// Whether the PTX says where each access, barrier and branch is in the source. It does by
    /// default, which changes no instruction.
    pub fn generate_line_info(mut self, generate: bool) -> Self {
        self.has_lines = generate;
        self
    }

    /// Lets `a * b + c` become one instruction that rounds once. It is off by default.
    ///
    /// Like the three options that follow, it never reaches into the float methods, and a single kernel
    /// can ask for it by name: `#[kernel(fma_contraction)]`.
    pub fn fma_contraction(mut self, contract: bool) -> Self {
        self.fast_math.contraction = contract;
        self
    }

    /// Has `f32` arithmetic and comparisons treat subnormals as zero. It is off by default.
    pub fn ftz(mut self, flush: bool) -> Self {
        self.fast_math.flush_to_zero = flush;
        self
    }

    /// Lets an `f32` division be out by 2 ULP. It is off by default.
    pub fn fast_div(mut self, fast: bool) -> Self {
        self.fast_math.approximate_division = fast;
        self
    }

    /// Lets an `f32` square root have a relative error of 2^-23. It is off by default.
    pub fn fast_sqrt(mut self, fast: bool) -> Self {
        self.fast_math.approximate_sqrt = fast;
        self
    }

    /// Turns on the four options for floats.
    pub fn fast_math(self) -> Self {
        let builder = self.fma_contraction(true).ftz(true);
        builder.fast_div(true).fast_sqrt(true)
    }

    /// Adds arguments for the cargo that compiles the crate, such as `--features`.
    pub fn build_args(mut self, args: &[impl AsRef<str>]) -> Self {
        for arg in args.iter().map(AsRef::as_ref) {
            // Cargo has it already, and refuses a second.
            if arg == "--release" {
                self.is_release = true;
            } else {
                self.cargo_args.push(arg.to_owned());
            }
        }
        self
    }
}
