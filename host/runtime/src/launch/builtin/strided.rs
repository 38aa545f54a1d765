//! Copies and fills of tensors with gaps.
//!
//! One kernel serves every rank, in streams and graphs alike. The driver's pitched copies stop at
//! three axes and cannot broadcast, and a graph cannot change their extents.

use std::fmt::Write;
use std::sync::Arc;

use warpsmith_abi::{Layout, MAX_RANK, WIDE_ACCESS};

use super::{Builtins, MAX_ELEMENT, Pattern, with_threads};
use crate::launch::entry::Entry;
use crate::launch::kernel::{Kernel, Params};
use crate::sync::get_or_make;
use crate::{Device, Result};

/// The four words of an axis, as `strided.ptx` lists them. The first axis is a run's threads.
type Axes = [[u64; 4]; 1 + MAX_RANK];

/// A thread reads 16 bytes of a fill's pattern, from anywhere in its first period.
const PATTERN: usize = MAX_ELEMENT + WIDE_ACCESS;

/// Sets `%from` for a piece of a copy. If that is the first of four whole and aligned pieces, it moves
/// them all, with the loads in flight together.
const COPY_SOURCE: &str = "
    ld.param.u64 %from, [source];
    add.u64 %from, %from, %source;
    add.u64 %from, %from, %inner;
    or.b64 %word, %at, %from;
    and.b64 %word, %word, 15;
    mad.lo.u64 %left, %step, 3, %stop;
    setp.ne.u64 %is, %word, 0;
    setp.gt.or.u64 %is, %left, %end, %is;
    @%is bra SINGLE;
    ld.global.v4.u32 {%w0, %w1, %w2, %w3}, [%from];       add.u64 %from, %from, %step;
    ld.global.v4.u32 {%w4, %w5, %w6, %w7}, [%from];       add.u64 %from, %from, %step;
    ld.global.v4.u32 {%w8, %w9, %w10, %w11}, [%from];     add.u64 %from, %from, %step;
    ld.global.v4.u32 {%w12, %w13, %w14, %w15}, [%from];
    st.global.v4.u32 [%at], {%w0, %w1, %w2, %w3};         add.u64 %at, %at, %step;
    st.global.v4.u32 [%at], {%w4, %w5, %w6, %w7};         add.u64 %at, %at, %step;
    st.global.v4.u32 [%at], {%w8, %w9, %w10, %w11};       add.u64 %at, %at, %step;
    st.global.v4.u32 [%at], {%w12, %w13, %w14, %w15};
    ret;
SINGLE:";

/// Sets `%from` for a piece of a fill. Only a pattern whose period is not 16 costs a division.
const FILL_SOURCE: &str = "
    ld.param.u64 %word, [period];
    setp.eq.u64 %is, %word, 16;
    @%is and.b64 %inner, %inner, 15;
    @!%is rem.u64 %inner, %inner, %word;
    mov.u64 %from, pattern;
    add.u64 %from, %from, %inner;";

pub struct StridedKernels {
    copy: Arc<Entry>,
    fill: Arc<Entry>,
}

impl StridedKernels {
    /// Copies elements of `size` bytes. Each pair has the destination first, and the layouts have
    /// one shape.
    pub fn copy(&self, [to, from]: [u64; 2], layouts: [Layout; 2], size: usize) -> Kernel {
        let (threads, mut params) = share_out(to, layouts, size as u64);
        params.extend_from_slice(&from.to_le_bytes());
        with_threads(&self.copy, threads, params)
    }

    /// Sets each element of a layout that begins at `to`.
    pub fn fill(&self, to: u64, layout: Layout, Pattern(element): Pattern<'_>) -> Kernel {
        let size = element.len();
        let (threads, mut params) = share_out(to, [layout; 2], size as u64);
        let period = if WIDE_ACCESS.is_multiple_of(size) {
            WIDE_ACCESS
        } else {
            size
        };
        params.extend_from_slice(&(period as u64).to_le_bytes());
        params.extend(element.iter().copied().cycle().take(PATTERN));
        with_threads(&self.fill, threads, params)
    }
}

/// The number of threads, and the parameters that both kernels begin with.
fn share_out(to: u64, mut layouts: [Layout; 2], size: u64) -> (u64, Params) {
    Layout::coalesce_unordered(&mut layouts);
    let pairs = (layouts[0].axes().rev()).zip(layouts[1].axes().rev());
    let mut outer = pairs
        .map(|((extent, to), (_, from))| [extent as u64, to as u64 * size, from as u64 * size])
        .peekable();
    let run = outer.next_if(|&[_, to, from]| to == size && from == size);
    let length = run.map_or(size, |[extent, ..]| extent * size);

    // Every run starts as far past a multiple of `align` as the first does.
    let wide = WIDE_ACCESS as u64;
    let align = 1 << (outer.clone().fold(wide, |bits, [_, to, _]| bits | to)).trailing_zeros();
    let pieces = (wide - align + to % align + length).div_ceil(wide);
    // A thread has up to four pieces, which share its divisions. Neighbours still fill whole sectors.
    let sharers = pieces.min(pieces.div_ceil(4).next_multiple_of(2).max(4));

    let (mut axes, mut threads) = (Axes::default(), 1_u64);
    for (axis, [extent, to, from]) in axes
        .iter_mut()
        .zip([[sharers, 0, 0]].into_iter().chain(outer))
    {
        *axis = [extent, u64::MAX / extent.max(1), to, from];
        threads = threads.saturating_mul(extent);
    }
    let mut params = Params::from_slice(bytemuck::bytes_of(&axes));
    params.extend_from_slice(bytemuck::bytes_of(&[threads, length, to]));
    (threads, params)
}

impl Device {
    pub(crate) fn strided_kernels(&self) -> Result<&StridedKernels> {
        get_or_make(&self.0.builtins.get::<Builtins>().strided, || {
            let copy = source(["copy", "global"], ".param .u64 source", COPY_SOURCE);
            let params = format!(".param .u64 period, .param .align 16 .b8 pattern[{PATTERN}]");
            let fill = source(["fill", "param"], &params, FILL_SOURCE);
            let code = self.load_builtin(&(copy + &fill))?;
            Ok(StridedKernels {
                copy: Arc::new(code.entry("warpsmith_strided_copy")?),
                fill: Arc::new(code.entry("warpsmith_strided_fill")?),
            })
        })
    }
}

/// A kernel that reads from this state space.
fn source([name, space]: [&str; 2], params: &str, find_source: &str) -> String {
    let mut text = include_str!("strided.ptx").to_owned();
    for width in [1, 2, 4] {
        text = text.replace(&format!("LOAD_BY_{width}"), &narrow_loads(width));
    }
    text.replace("NAME", name)
        .replace("AXES", &size_of::<Axes>().to_string())
        .replace("SOURCE_PARAMS", params)
        .replace("FIND_SOURCE", find_source)
        .replace("SPACE", space)
}

/// Gathers 16 bytes into `%w0` to `%w3`, `width` at a time.
fn narrow_loads(width: usize) -> String {
    let (mut text, bits) = (String::new(), 8 * width);
    for at in (0..WIDE_ACCESS).step_by(width) {
        let (word, shift) = (at / 4, 8 * (at % 4));
        _ = match shift {
            0 => writeln!(text, "ld.SPACE.u{bits} %w{word}, [%from+{at}];"),
            _ => writeln!(
                text,
                "ld.SPACE.u{bits} %part, [%from+{at}]; mad.lo.u32 %w{word}, %part, {}, %w{word};",
                1 << shift
            ),
        };
    }
    text
}
