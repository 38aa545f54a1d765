//! The ways to share out the output of a kernel on the tensor cores. Its one entry point takes any of them.

use std::fmt;

use warpsmith_abi::products::{LOAD_ROWS, PANEL, TILE_ROWS, Tiled, Tiling, most_boxes};
use warpsmith_abi::{FeatureSet, Param, Sharing, Target, Work};

use crate::{Device, Kernel, Launch};

const HOPPER: Target = Target {
    sm: 90,
    features: FeatureSet::ArchitectureSpecific,
};
const HEIGHTS: [u32; 2] = [TILE_ROWS as u32, LOAD_ROWS as u32];
const MOST_PANELS: u32 = 4;
const MOST_SPLITS: u32 = 16;
const GROUPS: [u32; 8] = [2, 4, 8, 16, 32, 64, 256, 1024];
/// The bytes of a panel's sums, for one right side.
const PANEL_BYTES: usize = TILE_ROWS * PANEL * size_of::<f32>();

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Schedule {
    /// The kernel picks.
    #[default]
    Own,
    /// For a product. Only the tiles that are left after the last whole wave are split, and so keep every block busy.
    Tiles { rows: u32, panels: u32, splits: u32 },
    /// For a pipeline: so many matrices go by together.
    Matrices(u32),
}

impl Schedule {
    pub fn all() -> impl Iterator<Item = Self> {
        let tiles = HEIGHTS.into_iter().flat_map(|rows| {
            (1..=MOST_PANELS).rev().flat_map(move |panels| {
                (1..=MOST_SPLITS).map(move |splits| Self::Tiles {
                    rows,
                    panels,
                    splits,
                })
            })
        });
        ([Self::Own].into_iter().chain(tiles)).chain(GROUPS.map(Self::Matrices))
    }

    /// Whether a kernel has code for it on this device. No launch may be given any other.
    pub fn suits(self, device: &Device, kernel: &Kernel) -> bool {
        let architecture = device.0.architecture;
        let image = kernel.compiled().image_for(architecture);
        let Some(image) = image.filter(|_| kernel.plan().work == Work::Products) else {
            return self == Self::Own;
        };
        // Of the product that has most. A pipeline has none.
        let sides = (image.facts.partial_bytes / PANEL_BYTES) as u32;
        let is_narrow = |param: &Param| param.sharing == Sharing::Operand && param.size == 1;
        match self {
            Self::Own => true,
            Self::Matrices(_) => sides == 0,
            Self::Tiles { rows, panels, .. } => {
                let has_wgmma = image.target == HOPPER;
                (1..=most_boxes(has_wgmma, image.target.sm >= 80, sides))
                    .contains(&(panels * sides))
                    && (has_wgmma || rows == HEIGHTS[0])
                    && (panels != 3 || !kernel.params().iter().any(is_narrow))
            }
        }
    }

    /// Whether it could be the quickest for a call's first output, where a `wave` of blocks runs at a time.
    pub fn is_worth_trying(self, call: &Launch<'_>, wave: u32) -> bool {
        let mut outputs = (call.arguments()).filter(|it| it.param.sharing == Sharing::Product);
        let output = outputs.next().map(|output| call.tiled(output.param));
        let Some(output) = output.filter(|output| output.work > 0) else {
            return self == Self::Own;
        };
        let [outer, inner, height, width] = output.shape;
        match self {
            Self::Own => true,
            Self::Matrices(count) => height > HEIGHTS[0] && count < 2 * outer * inner,
            Self::Tiles {
                rows,
                panels,
                splits,
            } => {
                let tiles = tiles(&output, rows, panels);
                // The waves that the last tiles take, in units of a whole tile's time.
                let time = |splits: u32| {
                    f64::from((tiles % wave * splits).div_ceil(wave)) / f64::from(splits)
                };
                (panels - 1) * (PANEL as u32) < width
                    && (rows == HEIGHTS[0] || (height > rows && tiles <= 4 * wave))
                    && (splits == 1 || tiles < 16 * wave)
                    && self.tiling(&output, wave).splits == splits
                    && (1..splits).all(|fewer| time(splits) < 0.9 * time(fewer))
            }
        }
    }

    /// What the kernel is told of one output, where a `wave` of blocks runs at a time.
    pub fn tiling(self, output: &Tiled, wave: u32) -> Tiling {
        match self {
            Self::Own => Tiling::OWN,
            Self::Tiles {
                rows,
                panels,
                splits,
            } => {
                let tiles = tiles(output, rows, panels);
                // Another shape of the class may leave more tiles. This bounds their workspace.
                let most = (3 * wave).checked_div(tiles % wave).unwrap_or(1);
                let splits = splits.min(most);
                Tiling {
                    rows,
                    panels,
                    whole: if splits > 1 { tiles / wave * wave } else { 0 },
                    splits,
                    ..Tiling::OWN
                }
            }
            Self::Matrices(count) => Tiling {
                matrices: count.min(output.shape[0].saturating_mul(output.shape[1])),
                ..Tiling::OWN
            },
        }
    }

    /// For an output: the units of work that it makes, the tiles that are split, and the panels of all their parts.
    pub fn needs(self, output: &Tiled, wave: u32) -> [usize; 3] {
        let tiling = self.tiling(output, wave);
        if tiling.panels == 0 {
            return [0; 3];
        }
        let later = tiles(output, tiling.rows, tiling.panels) - tiling.whole;
        let split = if tiling.splits > 1 { later } else { 0 };
        let units = tiling.whole + later * tiling.splits;
        [units, split, split * tiling.splits * tiling.panels].map(|count| count as usize)
    }
}

/// An output has at most 2^30 of the narrowest tiles, so this wraps only if a factor is zero.
fn tiles(output: &Tiled, rows: u32, panels: u32) -> u32 {
    let [outer, inner, height, width] = output.shape;
    let factors = [
        inner,
        height.div_ceil(rows),
        width.div_ceil(panels * PANEL as u32),
    ];
    factors.into_iter().fold(outer, u32::wrapping_mul)
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Own => Ok(()),
            Self::Tiles {
                rows,
                panels,
                splits,
            } => {
                let cols = panels * PANEL as u32;
                write!(f, "tile={rows}x{cols} splits={splits}")
            }
            Self::Matrices(count) => write!(f, "matrices={count}"),
        }
    }
}
