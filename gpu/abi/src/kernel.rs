//! A compiled kernel, as embedded in its crate.

use core::fmt;
use core::ops::Range;

use crate::{Bounds, Param, ParamKind, Plan, Work};

/// The architectures that a kernel is embedded for, oldest first. 75 stands for `sm_75`.
pub const ARCHITECTURES: [u32; 2] = [75, 90];

/// From this architecture on, each entry point of a `#[kernel]` begins with `griddepcontrol.wait`,
/// so it may be launched before the kernel that it depends on is over.
pub const DEPENDENT_LAUNCH: u32 = 90;

/// The PTX with which they do. The wait comes first, so a kernel can start early only once all before
/// its predecessor are over.
///
/// Only a small grid lets its dependents launch at once, and any other as its blocks end. A large one
/// gains nothing by it, and on Hopper would start its blocks at half the rate.
pub const DEPENDENT_PROLOGUE: &str = "\tgriddepcontrol.wait;\n\
    \t{ .reg .pred %small; .reg .b32 %across, %down; mov.u32 %across, %nctaid.x; mov.u32 %down, %nctaid.y; \
    mul.lo.u32 %across, %across, %down; setp.lt.u32 %small, %across, 256; \
    @%small griddepcontrol.launch_dependents; }\n";

/// What follows a kernel's name, and a dot, in the name of the file of its PTX for an architecture.
#[doc(hidden)]
pub fn ptx_extension(architecture: u32) -> impl fmt::Display {
    fmt::from_fn(move |f| match architecture == ARCHITECTURES[0] {
        true => f.write_str("ptx"),
        false => write!(f, "sm_{architecture}.ptx"),
    })
}

/// A mutable static that a kernel uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Static {
    /// A digest of its symbol, which is the same for every kernel that uses it.
    pub id: u64,
    /// Whether the kernel may change it.
    pub is_written: bool,
}

impl Static {
    /// The words in which the builder passes it to `#[kernel]`, after the kernel's signature.
    pub fn to_bytes(&self) -> impl Iterator<Item = u8> + use<> {
        [self.id, self.is_written.into()]
            .into_iter()
            .flat_map(u64::to_le_bytes)
    }

    /// The inverse of [`to_bytes`](Self::to_bytes).
    pub fn from_words(words: &[[u8; 8]; 2]) -> Self {
        let [id, is_written] = words.map(u64::from_le_bytes);
        Self {
            id,
            is_written: is_written != 0,
        }
    }
}

/// A compiled kernel: its name and its PTX. `#[kernel]` makes one `static` of this type.
#[derive(Debug)]
pub struct Kernel {
    name: &'static str,
    params: &'static [Param],
    plan: Plan,
    bounds: Bounds,
    is_plain: bool,
    param_bytes: usize,
    ptx: Option<[&'static str; ARCHITECTURES.len()]>,
    statics: &'static [Static],
}

impl Kernel {
    #[doc(hidden)]
    pub const fn new(
        name: &'static str,
        params: &'static [Param],
        bounds: Bounds,
        ptx: Option<[&'static str; ARCHITECTURES.len()]>,
    ) -> Self {
        let plan = Plan::of(params);
        Self {
            name,
            params,
            plan,
            bounds,
            is_plain: matches!(plan.work, Work::Elements)
                && bounds.block.is_none()
                && bounds.max_block.is_none()
                && !has_shared(params),
            param_bytes: packed_end(0, params),
            ptx,
            statics: &[],
        }
    }

    #[doc(hidden)]
    pub const fn with_statics(self, statics: &'static [Static]) -> Self {
        Self {
            is_plain: self.is_plain && statics.is_empty(),
            statics,
            ..self
        }
    }

    /// The mutable statics that it uses.
    #[doc(hidden)]
    #[inline]
    pub const fn statics(&self) -> &'static [Static] {
        self.statics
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

    /// Whether [`Launch::elements`](crate::Launch::elements) alone settles how it is launched.
    #[doc(hidden)]
    #[inline]
    pub const fn is_plain(&self) -> bool {
        self.is_plain
    }

    /// The size of the PTX parameters, each at its natural alignment up to 16 bytes.
    #[doc(hidden)]
    #[inline]
    pub const fn param_bytes(&self) -> usize {
        self.param_bytes
    }

    /// The PTX module that holds the kernel and runs on every supported GPU, or `None` if its crate
    /// has no build script that embeds one.
    pub const fn ptx(&self) -> Option<&'static str> {
        self.ptx_for(ARCHITECTURES[0])
    }

    /// The embedded module that best suits a GPU of this architecture, such as 86 for `sm_86`.
    pub const fn ptx_for(&self, architecture: u32) -> Option<&'static str> {
        let Some(modules) = &self.ptx else {
            return None;
        };
        let mut best = modules.len() - 1;
        while best > 0 && ARCHITECTURES[best] > architecture {
            best -= 1;
        }
        Some(modules[best])
    }
}

/// Where a PTX parameter lies, if the one before it ends at `end`. A zero-sized value has no
/// parameter, and so adds no padding either. None is aligned to more than 16 bytes, since beyond
/// that its offset would depend on the architecture.
#[inline]
pub(crate) const fn place(end: usize, size: usize, align: usize) -> Range<usize> {
    let start = if size == 0 {
        end
    } else {
        end.next_multiple_of(if align < 16 { align } else { 16 })
    };
    start..start + size
}

/// Where the PTX parameters of a Rust one lie.
pub(crate) const fn place_of(end: usize, param: &Param) -> Range<usize> {
    match param.kind {
        ParamKind::Value => place(end, param.size, param.align),
        kind => place(end, 8 * kind.words(), 8),
    }
}

const fn packed_end(mut end: usize, mut params: &[Param]) -> usize {
    while let [param, rest @ ..] = params {
        end = place_of(end, param).end;
        params = rest;
    }
    end
}

const fn has_shared(params: &[Param]) -> bool {
    matches!(params, [param, rest @ ..] if matches!(param.kind, ParamKind::Shared) || has_shared(rest))
}
