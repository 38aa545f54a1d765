//! What a choice is kept by: the kernel, the GPU and a class of shapes. It also holds only for the kernel's code as it was.
//!
//! All of these are in users' files, so a change to their text needs a new version of that format.

use std::any::type_name;
use std::fmt;

use warpsmith_abi::{MAX_RANK, Param, Striding, digest};

use super::join;
use crate::{Device, Dim3, Kernel, Launch};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub kernel: String,
    pub gpu: String,
    pub class: String,
}

impl Key {
    pub fn new(device: &Device, call: &Launch<'_>, multiprocessors: u32) -> Self {
        Self {
            class: Class(&Vec::from_iter(class(call))).to_string(),
            ..Self::without_class(device, call.kernel(), multiprocessors)
        }
    }

    pub(super) fn without_class(device: &Device, kernel: &Kernel, multiprocessors: u32) -> Self {
        let (name, architecture) = (&device.info().name, device.0.architecture);
        Self {
            kernel: format!("{}::{}", kernel.module(), kernel.name()),
            gpu: format!("{name}, sm_{architecture}, {multiprocessors} SMs"),
            class: String::new(),
        }
    }
}

/// A digest of the instructions and bounds of all a kernel's candidates, on this device.
///
/// It leaves out comments, source lines, data and the compiler's own names. Those change with the project's folder, or with other kernels.
pub fn digest_of(device: &Device, kernel: &Kernel) -> String {
    const SKIPPED: [&str; 4] = [".file", ".loc", ".global", ".const"];
    let mut kept = String::new();
    for candidate in kernel.candidates() {
        kept.push_str(candidate.settings());
        let ptx = candidate.ptx_for(device.0.architecture).unwrap_or_default();
        for line in ptx
            .lines()
            .take_while(|line| !line.trim_start().starts_with(".section"))
        {
            let code = line.split_once("//").map_or(line, |(code, _)| code);
            let words = code.split(|c: char| c.is_whitespace() || "[](){},;:".contains(c));
            let mut words = words.filter(|word| !word.is_empty()).peekable();
            if words.peek().is_some_and(|first| !SKIPPED.contains(first)) {
                let own = words.filter(|word| !word.contains('$') && !word.starts_with('_'));
                kept.extend(own.flat_map(|word| [word, " "]));
            }
        }
    }
    format!("{:016x}", digest(&kept))
}

/// One fact of a call's class.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Shape {
        param: &'static str,
        /// Each is [rounded](round_up).
        extents: [usize; MAX_RANK],
        rank: usize,
        /// Whether it is for the tensor cores, and its adjacent elements run down its columns.
        is_by_columns: bool,
    },
    /// A `bool`, or the position of an enum's variant.
    Switch(&'static str, u32),
    /// The caller's own grid or block.
    Extent(&'static str, Dim3),
    Flag(&'static str),
}

/// The class of a call. Numbers that are passed by value are no part of it.
#[inline]
pub fn class<'a>(call: &'a Launch<'_>) -> impl Iterator<Item = Part> + 'a {
    let bytes = call.bytes();
    let params = call.kernel().params().iter();
    let given = params.filter(|param| param.given_at.is_none_or(|at| bytes[at] != 0));
    let arguments = given.filter_map(|param| match param.is_value() {
        false => Some(shape(call, param)),
        true if param.variants != 0 => {
            let position = bytemuck::pod_read_unaligned(&bytes[param.offset..][..param.size]);
            Some(Part::Switch(param.name, position))
        }
        true => (param.size == 1 && param.element.0() == type_name::<bool>())
            .then(|| Part::Switch(param.name, bytes[param.offset].into())),
    });
    let is_unaligned = call.elements().is_some_and(|all| !all.is_aligned);
    let others = [
        match call.striding() {
            Striding::Dense => is_unaligned.then_some(Part::Flag("unaligned")),
            Striding::ByVector(_) => Some(Part::Flag("strided")),
            Striding::ByElement => Some(Part::Flag("scattered")),
        },
        (call.shape().grid).map(|grid| {
            let rounded = <[u32; 3]>::from(grid).map(|extent| round_up(extent as usize));
            Part::Extent(
                "grid",
                rounded.map(|it| it.try_into().unwrap_or(u32::MAX)).into(),
            )
        }),
        (call.shape().block).map(|block| Part::Extent("block", block)),
    ];
    arguments.chain(others.into_iter().flatten())
}

#[inline]
fn shape(call: &Launch<'_>, param: &'static Param) -> Part {
    let (extents, rank) = call.extents(param);
    Part::Shape {
        param: param.name,
        extents: extents.map(round_up),
        rank,
        is_by_columns: param.has_map() && matches!(call.tiled(param).strides, [_, _, 1, (2..)]),
    }
}

/// To three significant bits. So each doubling has four classes, and a power of two ends one.
#[inline]
fn round_up(extent: usize) -> usize {
    let unit = 1 << (extent | 4).ilog2().saturating_sub(2);
    extent.checked_next_multiple_of(unit).unwrap_or(usize::MAX)
}

/// Such as `x=1024x768 w=768x3072t is_causal=1`.
pub struct Class<'a>(pub &'a [Part]);

impl fmt::Display for Class<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        join(f, self.0, " ")
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Shape {
                param,
                extents,
                rank,
                is_by_columns,
            } => {
                write!(f, "{param}=")?;
                join(f, &extents[..rank], "x")?;
                f.write_str(if is_by_columns { "t" } else { "" })
            }
            Self::Switch(param, value) => write!(f, "{param}={value}"),
            Self::Extent(what, Dim3 { x, y, z }) => write!(f, ".{what}={x}x{y}x{z}"),
            Self::Flag(flag) => f.write_str(flag),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::round_up;

    #[test]
    fn each_doubling_has_four_classes() {
        let extents = [0, 1, 7, 8, 9, 11, 896, 897, 1024, 1025, usize::MAX - 1];
        let classes = [0, 1, 7, 8, 10, 12, 896, 1024, 1024, 1280, usize::MAX];
        assert_eq!(extents.map(round_up), classes);
    }
}
