//! What each form is given: every combination of the chief edge values, then random ones.
//!
//! The recorded answers depend on every value here, so the generator and its seed are fixed.

use super::form::{Format, Type};

pub const ROWS: usize = 1024;
/// The most rows that combinations of edge values may take.
const EDGE_ROWS: usize = 768;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Value(Type),
    /// A shift, or a bit's position.
    Count,
    Lane,
    /// A small signed number.
    Offset,
    Random,
    /// The last operand of a shuffle.
    Segment,
    /// A predicate on which some warps and blocks agree.
    Vote,
    /// A value of this many bits that other lanes share.
    Key(u32),
    /// The mask of this lane's group, in some partition of its warp.
    Members,
}

/// SplitMix64's output function.
pub fn mix(x: u64) -> u64 {
    let x = x.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}

impl Kind {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "count" => Self::Count,
            "lane" => Self::Lane,
            "offset" => Self::Offset,
            "random" => Self::Random,
            "segment" => Self::Segment,
            "vote" => Self::Vote,
            "key32" => Self::Key(32),
            "key64" => Self::Key(64),
            "members" => Self::Members,
            _ => Self::Value(Type::named(name)?),
        })
    }

    pub fn ty(self) -> Type {
        let bits = match self {
            Self::Value(ty) => return ty,
            Self::Vote => 1,
            Self::Key(bits) => bits,
            _ => 32,
        };
        Type {
            bits,
            elements: 1,
            format: None,
        }
    }

    /// Those that matter most come first.
    fn edges(self) -> Vec<u64> {
        let listed = |values: &[i32]| values.iter().map(|&x| u64::from(x as u32)).collect();
        match self {
            Self::Value(ty) => {
                let low = ty.format.map_or_else(|| integer_edges(ty), float_edges);
                // The upper element meets the same values in another order.
                let high = |index: usize| low[index ^ 3] << ty.bits;
                (0..low.len())
                    .map(|index| match ty.elements {
                        2 if index ^ 3 < low.len() => low[index] | high(index),
                        _ => low[index],
                    })
                    .collect()
            }
            Self::Count => listed(&[
                0,
                1,
                31,
                32,
                8,
                63,
                64,
                255,
                33,
                16,
                15,
                17,
                65,
                256,
                257,
                -1,
                i32::MIN,
                65_536,
            ]),
            Self::Lane => listed(&[0, 31, 1, 16, 15, 30]),
            Self::Offset => listed(&[0, 1, -1, 2, -2, 16, 31, 32, -32, 33]),
            _ => Vec::new(),
        }
    }

    fn random(self, row: usize, x: u64) -> u64 {
        let (lane, warp) = (row as u64 % 32, row as u64 / 32);
        match self {
            Self::Value(ty) => (0..ty.elements).fold(0, |all, index| {
                let x = mix(x ^ u64::from(index));
                let element = ty
                    .format
                    .map_or_else(|| random_integer(ty, x), |format| random_float(format, x));
                all | (element & ty.mask()) << (index * ty.bits)
            }),
            Self::Count => x % 70,
            Self::Lane => x % 32,
            Self::Offset => (x % 33).wrapping_sub(16) & 0xffff_ffff,
            Self::Random => x >> 32,
            Self::Segment if warp % 2 == 0 => x & 0x1f1f,
            Self::Segment => (32 - (1 << (x % 6))) << 8 | (31 * (x >> 63)),
            Self::Vote => match warp / 2 % 5 {
                0 => 0,
                1 => 1,
                2 => (row % 64 == 37).into(),
                3 => (row % 64 != 5).into(),
                _ => x & 1,
            },
            // Some keys differ only in their top bits.
            Self::Key(bits) => (mix(warp) ^ (x % (1 + warp % 5)) << (bits - 3)) & self.ty().mask(),
            Self::Members => {
                let group = |lane: u64| match warp % 4 {
                    0 => 0,
                    1 => lane / 8,
                    2 => lane % 2,
                    _ => mix(warp << 8 | lane) % 3,
                };
                (0..32)
                    .filter(|&other| group(other) == group(lane))
                    .map(|other| 1 << other)
                    .sum()
            }
        }
    }
}

fn integer_edges(ty: Type) -> Vec<u64> {
    if ty.bits == 1 {
        return vec![0, 1];
    }
    let (least, pattern) = (1 << (ty.bits - 1), 0x80ff_7f01_80ff_7f01);
    let mut edges = vec![
        0,
        1,
        u64::MAX,
        least,
        least - 1,
        2,
        pattern,
        !pattern,
        0x0080_0000,
    ];
    edges.extend([u64::MAX - 1, least + 1, 3, 7, 0x5555_5555_5555_5555]);
    // The ends of narrower types, and the ties of each float format.
    let powers = [16, 32, 24, 8, 15, 31, 7, 23, 11, 53, 63];
    for step in [0, -1, 1, 3] {
        let near = powers.map(|power| (1_u64 << power).wrapping_add_signed(step));
        edges.extend(near.into_iter().flat_map(|x| [x, x.wrapping_neg()]));
    }
    edges.extend([
        65_504,
        65_519,
        65_520,
        (1 << 62) + (1 << 38) + 1,
        (1 << 30) + (1 << 22) + 1,
    ]);
    distinct(edges.into_iter().map(|x| x & ty.mask()))
}

fn float_edges(format: Format) -> Vec<u64> {
    let (sign, infinity, normal) = (format.sign(), format.infinity(), 1 << format.1);
    let [one, half, third, three] = [1.0, 0.5, 1.0 / 3.0, 3.0].map(|x| format.encode(x));
    let tie = format.encode(format.ulp(1.0) / 2.0);
    let mut edges = vec![
        0,
        sign,
        one,
        sign | (one - 1),
        infinity,
        sign - 1,
        1,
        infinity - 1,
        normal,
    ];
    edges.extend([
        one - 1,
        one + 1,
        normal - 1,
        normal + 1,
        half,
        third,
        three,
        tie,
        infinity + 1,
    ]);
    edges.extend(
        [
            one,
            infinity,
            1,
            infinity - 1,
            normal,
            normal - 1,
            one + 1,
            sign - 1,
        ]
        .map(|x| sign | x),
    );

    // The ends of the other types, and where rounding to them ties.
    let powers = [
        -150, -149, -134, -133, -127, -126, -25, -24, -17, -16, -15, -14, -10, -9, -6, -1, 7, 8,
        15, 16, 23, 31, 32, 52, 63, 64, 126, 127, 128,
    ];
    let mut marks = powers.map(|power| libm::scalbn(1.0, power)).to_vec();
    for place in [3, 4, 8, 11, 24] {
        marks.extend([1.0, 3.0].map(|odd| 1.0 + libm::scalbn(odd, -place)));
    }
    marks.extend([1.5, 2.5, 127.5, 255.5, 32_767.5, 65_535.5, 2_147_483_647.5]);
    marks.extend([448.0, 464.0, 57_344.0, 61_440.0, 65_504.0, 65_520.0]);
    marks.extend([
        std::f64::consts::PI,
        std::f64::consts::FRAC_PI_2,
        f32::MAX.into(),
    ]);
    for place in [24, 25] {
        marks.extend([-126, -14].map(|least| libm::scalbn(1.0 - libm::scalbn(1.0, -place), least)));
    }
    for mark in marks.into_iter().map(|x| format.encode(x).max(1)) {
        edges.extend(
            [mark, mark - 1, mark + 1]
                .into_iter()
                .flat_map(|x| [x, sign | x]),
        );
    }
    distinct(edges)
}

fn distinct(values: impl IntoIterator<Item = u64>) -> Vec<u64> {
    let mut seen = std::collections::HashSet::new();
    values.into_iter().filter(|&x| seen.insert(x)).collect()
}

fn random_integer(ty: Type, x: u64) -> u64 {
    let short = (mix(x) & ty.mask()) >> ((x >> 8) % u64::from(ty.bits));
    [mix(x), mix(x), short, short.wrapping_neg()][x as usize % 4]
}

/// Most are close enough in size for their sum to round.
fn random_float(format: Format, x: u64) -> u64 {
    let (bias, spread) = (format.bias() as u64, x >> 8);
    let field = match x % 8 {
        0 | 1 => return mix(x),
        2 => spread % 3,
        3 => (bias + spread % 66).min(2 * bias),
        4 => bias - 12 + spread % 24,
        _ => bias - 2 + spread % 5,
    };
    mix(x) & !format.infinity() | field << format.1
}

/// One column of [`ROWS`] values for each operand.
pub fn columns(kinds: &[Kind]) -> Vec<Vec<u64>> {
    let edges: Vec<_> = kinds.iter().map(|kind| kind.edges()).collect();
    let rows = |most: usize| -> usize {
        edges
            .iter()
            .map(|edges| edges.len().clamp(1, most))
            .product()
    };
    let most = (1..=EDGE_ROWS)
        .take_while(|&most| rows(most) <= EDGE_ROWS)
        .last()
        .unwrap_or(1);
    let (mut stride, mut columns) = (1, Vec::new());
    for (column, (kind, edges)) in kinds.iter().zip(&edges).enumerate() {
        let count = edges.len().clamp(1, most);
        let value = |row: usize| match mix((column * ROWS + row) as u64) {
            x if edges.is_empty() => kind.random(row, x),
            _ if row < rows(most) => edges[row / stride % count],
            x if kinds.len() > 1 && x >> 62 == 0 => edges[x as u32 as usize % edges.len()],
            x => kind.random(row, x),
        };
        columns.push((0..ROWS).map(value).collect());
        stride *= count;
    }
    columns
}
