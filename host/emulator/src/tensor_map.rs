//! A tensor map's 128 bytes. A GPU's are opaque, so the emulator lays them out in its own way.

use warpsmith_ptx::Type;

use crate::machine::read_word;

pub const BYTES: usize = 128;
const MOST_AXES: usize = 5;

/// A field that `tensormap.replace` names: where it lies, the bytes of a value, and how many values it has.
#[derive(Clone, Copy)]
pub struct Field {
    pub offset: usize,
    pub bytes: usize,
    pub count: usize,
}

const fn field(offset: usize, bytes: usize, count: usize) -> Field {
    Field {
        offset,
        bytes,
        count,
    }
}

const ADDRESS: Field = field(0, 8, 1);
const STRIDES: Field = field(8, 8, MOST_AXES - 1);
/// The greatest, 2^32, is kept as 0.
const EXTENTS: Field = field(40, 4, MOST_AXES);
const TILE: Field = field(60, 4, MOST_AXES);
const STEPS: Field = field(80, 4, MOST_AXES);
const LAST_AXIS: Field = field(100, 4, 1);
const ELEMENT: Field = field(104, 4, 1);
const INTERLEAVE: Field = field(108, 4, 1);
const SWIZZLE: Field = field(112, 4, 1);
const FILL: Field = field(116, 4, 1);

pub const FIELDS: [(&str, Field); 10] = [
    ("global_address", ADDRESS),
    ("global_stride", STRIDES),
    ("global_dim", EXTENTS),
    ("box_dim", TILE),
    ("element_stride", STEPS),
    ("rank", LAST_AXIS),
    ("elemtype", ELEMENT),
    ("interleave_layout", INTERLEAVE),
    ("swizzle_mode", SWIZZLE),
    ("fill_mode", FILL),
];

/// By the numbers of `tensormap.replace`.
const ELEMENTS: [&str; 13] = [
    "u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f32.ftz", "f64", "bf16", "tf32",
    "tf32.ftz",
];

/// What `cuTensorMapEncodeTiled` gives for a GPU. The axes start from the fastest, which has no stride.
///
/// `element` is a type of PTX, such as `bf16`. The strides and the swizzle are in bytes, and no swizzle is 0.
#[must_use]
pub fn encode_tensor_map(
    element: &str,
    address: u64,
    [extents, strides, tile]: [&[u64]; 3],
    swizzle: u64,
) -> [u8; BYTES] {
    let element = ELEMENTS.iter().position(|&name| name == element);
    let mut bytes = [0; BYTES];
    for (field, values) in [
        (ADDRESS, &[address][..]),
        (STRIDES, strides),
        (EXTENTS, extents),
        (TILE, tile),
        (STEPS, &[1; MOST_AXES]),
        (LAST_AXIS, &[(extents.len() as u64).wrapping_sub(1)]),
        (ELEMENT, &[element.unwrap_or(usize::MAX) as u64]),
        (SWIZZLE, &[(swizzle / 16).max(1).ilog2().into()]),
    ] {
        let places = bytes[field.offset..]
            .chunks_mut(field.bytes)
            .take(field.count);
        for (place, value) in places.zip(values) {
            place.copy_from_slice(&value.to_le_bytes()[..field.bytes]);
        }
    }
    bytes
}

struct Axis {
    extent: i64,
    stride: u64,
    tile: u64,
    step: u64,
}

pub struct TensorMap {
    address: u64,
    axes: Vec<Axis>,
    pub element: Type,
    /// Whether a load rounds each `f32` to `tf32`.
    pub rounds: bool,
    pub flushes: bool,
    /// The bytes of a row of the swizzle's pattern, which are 16 if there is none.
    swizzle: u64,
    /// Eight bytes of what a load gives outside the tensor.
    pub fill: u64,
}

/// Sixteen bytes of a tile.
pub struct Chunk {
    pub shared: u64,
    pub global: u64,
    /// How many lie inside the tensor.
    pub inside: u8,
}

/// Where a swizzle puts the byte at this address. The pattern starts `first_row` rows of 128 bytes into its period.
pub fn swizzled(address: u64, row_bytes: u64, first_row: u64) -> u64 {
    address ^ ((address >> 7).wrapping_sub(first_row) % (row_bytes / 16)) << 4
}

impl TensorMap {
    /// Refuses what `cuTensorMapEncodeTiled` would, and what is not emulated.
    pub fn decode(bytes: &[u8; BYTES]) -> Result<Self, &'static str> {
        let read = |field: Field, at: usize| {
            read_word(&bytes[field.offset + at * field.bytes..][..field.bytes])
        };
        let name = (ELEMENTS.get(read(ELEMENT, 0) as usize))
            .filter(|_| read(LAST_AXIS, 0) < MOST_AXES as u64 && read(FILL, 0) <= 1)
            .filter(|_| read(SWIZZLE, 0) <= 3)
            .ok_or("its bytes are not a tensor map of this device")?;
        let element = Type::named(name.trim_end_matches(".ftz").replace("tf", "f").as_str());
        let element = element.expect("the table has types");
        let axis = |at: usize| Axis {
            extent: i64::from((read(EXTENTS, at) as u32).wrapping_sub(1)) + 1,
            stride: at
                .checked_sub(1)
                .map_or(element.bytes() as u64, |at| read(STRIDES, at)),
            tile: read(TILE, at),
            step: if at == 0 { 1 } else { read(STEPS, at) },
        };
        let map = Self {
            address: read(ADDRESS, 0),
            axes: (0..=read(LAST_AXIS, 0) as usize).map(axis).collect(),
            element,
            rounds: name.starts_with("tf"),
            flushes: name.ends_with("ftz"),
            swizzle: 16 << read(SWIZZLE, 0),
            fill: read(FILL, 0) * 0x7ff7_7ff7_7ff7_7ff7,
        };
        let is_valid = |axis: &Axis| (1..=256).contains(&axis.tile) && (1..=8).contains(&axis.step);
        Err(match map.row_bytes() {
            _ if read(INTERLEAVE, 0) != 0 => "interleaved layouts are not emulated",
            _ if !map.axes.iter().all(is_valid) => {
                "its tile must have extents from 1 to 256, and steps from 1 to 8"
            }
            _ if !map.address.is_multiple_of(16)
                || map.axes[1..].iter().any(|it| !it.stride.is_multiple_of(16)) =>
            {
                "its address and its strides must be multiples of 16 bytes"
            }
            bytes if !bytes.is_multiple_of(16) => {
                "a row of its tile must be a multiple of 16 bytes"
            }
            bytes if map.swizzle > 16 && bytes > map.swizzle => {
                "a row of its tile is longer than its swizzle"
            }
            _ => return Ok(map),
        })
    }

    pub fn rank(&self) -> usize {
        self.axes.len()
    }

    fn row_bytes(&self) -> u64 {
        self.axes[0].tile * self.axes[0].stride
    }

    pub fn tile_bytes(&self) -> u64 {
        (self.axes.iter().map(|axis| axis.tile.div_ceil(axis.step))).product::<u64>()
            * self.axes[0].stride
    }

    /// The chunks of the tile that has its corner at these coordinates, and lies at `shared`.
    pub fn chunks<'a>(
        &'a self,
        corner: &'a [i32],
        shared: u64,
    ) -> impl Iterator<Item = Chunk> + 'a {
        let (inner, outer) = (&self.axes[0], &self.axes[1..]);
        let count = |axis: &Axis| axis.tile.div_ceil(axis.step);
        // A row shorter than the swizzle is padded to it.
        let pitch = self.row_bytes().max(self.swizzle);
        (0..outer.iter().map(count).product()).flat_map(move |row: u64| {
            let (mut rest, mut start, mut is_inside) = (row, self.address, true);
            for (axis, &first) in outer.iter().zip(&corner[1..]) {
                let index = i64::from(first) + (rest % count(axis) * axis.step).cast_signed();
                is_inside &= (0..axis.extent).contains(&index);
                start = start.wrapping_add(index.cast_unsigned().wrapping_mul(axis.stride));
                rest /= count(axis);
            }
            (0..self.row_bytes()).step_by(16).map(move |across| {
                let bytes = inner.stride.cast_signed();
                let offset = i64::from(corner[0]) * bytes + across.cast_signed();
                let room = (inner.extent * bytes - offset).clamp(0, 16) as u8;
                Chunk {
                    shared: swizzled(shared + row * pitch + across, self.swizzle, 0),
                    global: start.wrapping_add_signed(offset),
                    inside: if is_inside && offset >= 0 { room } else { 0 },
                }
            })
        })
    }
}
