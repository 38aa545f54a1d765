//! A compiled kernel, as embedded in its crate.

use crate::compiled::{Compiled, Static};
use crate::param::are_packed_alike;
use crate::{Bounds, Param, Plan, Work, param_bytes};

/// A compiled kernel: its name and its PTX. `#[kernel]` makes one `static` of this type.
#[derive(Debug)]
pub struct Kernel {
    name: &'static str,
    params: &'static [Param],
    plan: Plan,
    bounds: Bounds,
    param_bytes: usize,
    compiled: Compiled,
    module: &'static str,
    settings: &'static str,
    others: &'static [Kernel],
}

impl Kernel {
    #[doc(hidden)]
    pub const fn new(
        [module, name, settings]: [&'static str; 3],
        params: &'static [Param],
        bounds: Bounds,
        compiled: Compiled,
    ) -> Self {
        let plan = Plan::of(params);
        Self {
            name,
            params,
            plan,
            bounds,
            param_bytes: param_bytes(params),
            compiled,
            module,
            settings,
            others: &[],
        }
    }

    /// The same, as the first of its candidates.
    ///
    /// # Panics
    ///
    /// If its calls would not suit another. In a constant, that stops the build.
    #[doc(hidden)]
    #[must_use]
    pub const fn with_others(mut self, others: &'static [Self]) -> Self {
        self.others = others;
        let mut left = others;
        while let [other, rest @ ..] = left {
            assert!(
                !matches!(self.plan.work, Work::Frames),
                "a resident kernel cannot be tuned: it has no end to time"
            );
            assert!(
                are_packed_alike(self.params, other.params),
                "a kernel's candidates must have the same parameters, but for the sizes of their tiles"
            );
            left = rest;
        }
        self
    }

    /// The kernel itself, and then the others that `tune(..)` lists.
    #[doc(hidden)]
    pub fn candidates(&self) -> impl Iterator<Item = &Self> + Clone {
        [self].into_iter().chain(self.others)
    }

    /// What `tune(..)` has set for it, such as `TILE=32 block=128`.
    #[doc(hidden)]
    pub const fn settings(&self) -> &'static str {
        self.settings
    }

    /// The path of its module, from its crate's name on.
    #[doc(hidden)]
    pub const fn module(&self) -> &'static str {
        self.module
    }

    /// What the builder made of it.
    #[doc(hidden)]
    #[inline]
    pub const fn compiled(&self) -> &Compiled {
        &self.compiled
    }

    /// The mutable statics that it uses.
    #[doc(hidden)]
    #[inline]
    pub const fn statics(&self) -> &'static [Static] {
        self.compiled.statics
    }

    /// The name of the function, which is also its name in the PTX.
    #[inline]
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The parameters, as written in Rust.
    #[doc(hidden)]
    #[inline]
    pub const fn params(&self) -> &'static [Param] {
        self.params
    }

    /// How its work is shared out.
    #[doc(hidden)]
    #[inline]
    pub const fn plan(&self) -> Plan {
        self.plan
    }

    /// Its launch bounds.
    #[doc(hidden)]
    #[inline]
    pub const fn bounds(&self) -> Bounds {
        self.bounds
    }

    /// The size of the PTX parameters, each at its natural alignment up to 16 bytes.
    #[doc(hidden)]
    #[inline]
    pub const fn param_bytes(&self) -> usize {
        self.param_bytes
    }

    /// The most portable PTX module that holds the kernel, or `None` if its crate has no build script
    /// that embeds one. It runs on every supported GPU, unless the kernel names a `target`.
    pub const fn ptx(&self) -> Option<&'static str> {
        match self.compiled.images {
            [image, ..] => Some(image.ptx),
            [] => None,
        }
    }

    /// The embedded module that best suits a GPU of this architecture, such as 86 for `sm_86`, or
    /// `None` if none runs there.
    pub const fn ptx_for(&self, architecture: u32) -> Option<&'static str> {
        match self.compiled.image_for(architecture) {
            Some(image) => Some(image.ptx),
            None => None,
        }
    }
}
