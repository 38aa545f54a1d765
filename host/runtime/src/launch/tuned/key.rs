//! What a choice is kept by: the kernel, the GPU, a class of shapes and the code that was timed.
//!
//! All of these are in users' files, so a change to their text needs a new version of that format.

use std::any::type_name;
use std::collections::HashMap;
use std::fmt::{self, Write};

use warpsmith_abi::{MAX_RANK, Param, Striding, digest};

use super::join;
use crate::{Device, Dim3, Kernel, Launch};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub kernel: String,
    pub gpu: String,
    pub class: String,
    /// The [digest](digest_of) of the kernel's code.
    pub code: String,
}

impl Key {
    pub fn new(device: &Device, call: &Launch<'_>, multiprocessors: u32) -> Self {
        Self {
            class: Class(&Vec::from_iter(class(call))).to_string(),
            code: device.digest(call.kernel()),
            ..Self::first(device, call.kernel(), multiprocessors)
        }
    }

    /// Whether they differ at most in their code.
    pub fn is_rival_of(&self, other: &Self) -> bool {
        (&self.kernel, &self.gpu, &self.class) == (&other.kernel, &other.gpu, &other.class)
    }

    /// The least key of a kernel and a GPU.
    pub(super) fn first(device: &Device, kernel: &Kernel, multiprocessors: u32) -> Self {
        let (name, architecture) = (&device.info().name, device.0.architecture);
        Self {
            kernel: format!("{}::{}", kernel.module(), kernel.name()),
            gpu: format!("{name}, sm_{architecture}, {multiprocessors} SMs"),
            class: String::new(),
            code: String::new(),
        }
    }
}

/// A digest of the instructions and bounds of all a kernel's candidates, on this device.
pub fn digest_of(device: &Device, kernel: &Kernel) -> String {
    let mut kept = String::new();
    for candidate in kernel.candidates() {
        let ptx = candidate.ptx_for(device.0.architecture).unwrap_or_default();
        kept.extend([candidate.settings(), &instructions(ptx)]);
    }
    format!("{:016x}", digest(&kept))
}

/// The words of some PTX, but for comments, source lines and data, and with the compiler's own names numbered by
/// their first use. All those change with the project's folder, or with other kernels.
fn instructions(ptx: &str) -> String {
    const SKIPPED: [&str; 4] = [".file", ".loc", ".global", ".const"];
    let (mut kept, mut names, mut is_in_section) = (String::new(), HashMap::new(), false);
    for line in ptx.lines() {
        let code = line.split_once("//").map_or(line, |(code, _)| code);
        if is_in_section || code.trim_start().starts_with(".section") {
            is_in_section = !code.contains('}');
            continue;
        }
        let words = code.split(|c: char| c.is_whitespace() || "[](){},;:+".contains(c));
        let mut words = words.filter(|word| !word.is_empty()).peekable();
        if words.peek().is_some_and(|first| SKIPPED.contains(first)) {
            continue;
        }
        for word in words {
            let next = names.len();
            _ = match word.contains('$') || word.starts_with('_') {
                true => write!(kept, "${} ", names.entry(word).or_insert(next)),
                false => write!(kept, "{word} "),
            };
        }
    }
    kept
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
    use super::{instructions, round_up};

    const PTX: &str = r#".version 7.8
.file 1 "/home/a/src/lib.rs"
.section .debug_str { $L__inlined: .b8 105, 0 }
.func _RNvCs1a_4left();
.func _RNvCs1a_5right();
.global .align 16 .u64 constant$7[2] = {30, 167503724590};
.section .debug_info
{
.b8 17
}
.visible .entry k$aligned(.param .b8 k$aligned_param_0[16])
{
$L__BB0_1:
    .loc 1 40 1
    ld.param.b32 %r1, [k$aligned_param_0+8]; // callseq 3
$L__BB0_2:
    add.s32 %r2, %r1, 5;
    mov.b64 %rd1, constant$7;
    call.uni _RNvCs1a_4left, ();
    @%p1 bra $L__BB0_1;
}"#;

    #[test]
    fn the_digest_follows_the_instructions_and_nothing_else() {
        let is_same = |(from, to): (&str, &str)| {
            assert!(PTX.contains(from), "{from}");
            instructions(&PTX.replace(from, to)) == instructions(PTX)
        };
        for change in [
            ("add.s32", "sub.s32"),
            ("%r1, 5", "%r1, 6"),
            ("param_0+8", "param_0+4"),
            ("bra $L__BB0_1", "bra $L__BB0_2"),
            ("uni _RNvCs1a_4left", "uni _RNvCs1a_5right"),
            ("@%p1", "@!%p1"),
        ] {
            assert!(!is_same(change), "{change:?}");
        }
        for change in [
            ("/home/a", "/srv/elsewhere"),
            ("1 40 1", "1 44 9"),
            ("30, 1675", "41, 1999"),
            ("Cs1a", "Cs9zz"),
            ("constant$7", "constant$115"),
            ("BB0", "BB3"),
            ("callseq 3", "callseq 4"),
            (".b8 17", ".b8 18"),
        ] {
            assert!(is_same(change), "{change:?}");
        }
    }

    #[test]
    fn each_doubling_has_four_classes() {
        let extents = [0, 1, 7, 8, 9, 11, 896, 897, 1024, 1025, usize::MAX - 1];
        let classes = [0, 1, 7, 8, 10, 12, 896, 1024, 1024, 1280, usize::MAX];
        assert_eq!(extents.map(round_up), classes);
    }
}
