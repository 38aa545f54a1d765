//! Kernel parameters, described in the same way by the host build and the device build.
//!
//! An argument crosses to the device as one *record*. A value's record is the value. The record of
//! memory begins with its address and its length, or its address, rows and columns. Anything may follow.

/// Where a parameter's elements lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// Nowhere but in the record.
    Record,
    /// In memory that the host lends to the launch.
    Global,
    /// In dynamic shared memory. The address is a byte offset, which the runtime fills in.
    Shared,
    /// In a resident kernel's [mailbox](crate::frames), whose shape follows the address.
    Mailbox,
}

/// What a kernel may do with a parameter's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Access {
    /// It reads them.
    Read,
    /// It writes them, and reads none.
    Write,
    /// It reads and writes them.
    ReadWrite,
    /// Its threads update them side by side.
    Atomic,
    /// As [`Atomic`](Self::Atomic), and the launch zeroes them first.
    Accumulate,
}

impl Access {
    /// Whether the elements may change.
    #[inline]
    pub const fn writes(self) -> bool {
        !matches!(self, Self::Read)
    }
}

/// How a parameter's elements are shared out among threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    /// They are not: any thread may use any.
    None,
    /// Each element goes to one thread of the grid.
    Elements,
    /// As [`Elements`](Self::Elements), and the blocks pass totals on through a workspace.
    Scan,
    /// The blocks merge their results into the one element, through a workspace.
    Total,
    /// Each row of a matrix goes to one team, and each of its elements to one thread there.
    Rows,
    /// There is an element for each row, which goes to that row's team.
    PerRow,
    /// There is an element for each column, which goes to that column's thread in every team.
    PerColumn,
    /// There is an element for each row and one more, which say where ragged rows start and end.
    Offsets,
    /// Each ragged row goes to one team.
    Ragged,
    /// Each tile, of this many planes, rows and columns, goes to one block. A matrix's have one plane. The
    /// record of any other has the number of tiles in its third word.
    Tiles([usize; 3]),
    /// Any block may copy any of its tiles for the tensor cores. A [`Tiled`](crate::products::Tiled) follows its span.
    Operand,
    /// Each tile goes to one block's pipeline. Its record is as an operand's.
    Product,
}

/// One parameter of a kernel, as facts that do not depend on each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Param {
    /// Its name in the kernel's signature. A struct's fields follow the struct, named `outer.field`.
    pub name: &'static str,
    /// The size of the value, or of one element.
    pub size: usize,
    /// The alignment of the value, or of one element.
    pub align: usize,
    /// How many axes the kernel sees. A value and a bare pointer have none.
    pub rank: usize,
    /// Where the elements lie.
    pub space: Space,
    /// What the kernel may do with them.
    pub access: Access,
    /// Which threads get them.
    pub sharing: Sharing,
    /// Whether a [strided](crate::Form::Strided) entry point takes [`Strides`](crate::Strides) for it.
    pub has_strides: bool,
    /// For a mailbox, whose element is a frame's output: the sizes of an input element and of the parameters.
    pub request: [usize; 2],
    /// The size of its record.
    pub record_size: usize,
    /// The alignment of its record, which is at most 16 bytes.
    pub record_align: usize,
    /// Where its record lies in a launch's bytes.
    pub offset: usize,
    /// Inside an `Option`: where the byte lies that is zero if it has no argument.
    pub given_at: Option<usize>,
    /// For an enum, a digest of its variants' names.
    pub variants: u64,
    /// The type of the value, or of one element.
    #[cfg(not(target_os = "cuda"))]
    pub element: TypeName,
}

/// Gives a type's name, which a constant cannot hold.
#[cfg(not(target_os = "cuda"))]
#[derive(Clone, Copy, Debug)]
pub struct TypeName(pub fn() -> &'static str);

#[cfg(not(target_os = "cuda"))]
impl PartialEq for TypeName {
    fn eq(&self, other: &Self) -> bool {
        self.0() == other.0()
    }
}

#[cfg(not(target_os = "cuda"))]
impl Eq for TypeName {}

impl Param {
    /// Elements of type `T` in global memory. It has no name and no record yet.
    pub const fn of<T>(rank: usize, access: Access, sharing: Sharing) -> Self {
        Self {
            name: "",
            size: size_of::<T>(),
            align: align_of::<T>(),
            rank,
            space: Space::Global,
            access,
            sharing,
            has_strides: false,
            request: [0; 2],
            record_size: 0,
            record_align: 1,
            offset: 0,
            given_at: None,
            variants: 0,
            #[cfg(not(target_os = "cuda"))]
            element: TypeName(core::any::type_name::<T>),
        }
    }

    /// A value of type `T`.
    pub const fn value<T>() -> Self {
        Self::of::<T>(0, Access::Read, Sharing::None).in_space(Space::Record)
    }

    /// An enum with these variants, of which the position of one crosses.
    pub const fn variant_of(names: &str) -> Self {
        Self {
            variants: digest(names),
            ..Self::value::<u32>()
        }
    }

    /// The same, with its elements in another space.
    #[must_use]
    pub const fn in_space(self, space: Space) -> Self {
        Self { space, ..self }
    }

    /// The same, for a parameter that takes views that are not dense.
    #[must_use]
    pub const fn with_strides(mut self) -> Self {
        self.has_strides = true;
        self
    }

    /// The alignment that [an aligned launch](crate::Form::Aligned) gives its memory, if that is more than
    /// Rust does. With it an element such as `[f32; 4]` or a complex number is one access.
    #[inline]
    pub const fn natural_align(&self) -> Option<usize> {
        let natural = 1 << (self.size | crate::WIDE_ACCESS).trailing_zeros();
        let is_plain = matches!(self.space, Space::Global)
            && matches!(
                self.access,
                Access::Read | Access::Write | Access::ReadWrite
            )
            && !matches!(self.sharing, Sharing::Total);
        match is_plain && self.rank > 0 && self.size > 0 && natural > self.align {
            true => Some(natural),
            false => None,
        }
    }

    /// Whether the runtime needs nothing of its record.
    #[inline]
    pub const fn is_value(&self) -> bool {
        matches!((self.space, self.rank), (Space::Record, 0))
    }

    /// Whether the kernel may write to memory that the host lends for it.
    #[inline]
    pub const fn writes(&self) -> bool {
        matches!(self.space, Space::Global) && self.access.writes()
    }

    /// Whether the blocks update such memory side by side.
    pub const fn is_atomic(&self) -> bool {
        self.writes() && matches!(self.access, Access::Atomic | Access::Accumulate)
    }

    /// Whether it is written, and each element by one thread.
    pub const fn is_owned_output(&self) -> bool {
        self.writes() && !matches!(self.sharing, Sharing::None)
    }

    /// Whether it is an input of which the launch reads each element once.
    pub const fn is_swept(&self) -> bool {
        matches!(
            (self.space, self.access, self.sharing),
            (
                Space::Global,
                Access::Read | Access::ReadWrite,
                Sharing::Elements | Sharing::Rows
            )
        )
    }

    /// Whether it is shared out among the grid's threads. All such parameters have one length.
    #[inline]
    pub const fn is_elementwise(&self) -> bool {
        matches!(self.sharing, Sharing::Elements | Sharing::Scan)
    }

    /// Whether it is shared out among a team's threads. All such parameters have one number of columns.
    #[inline]
    pub const fn is_columnwise(&self) -> bool {
        matches!(self.sharing, Sharing::Rows | Sharing::PerColumn)
    }

    /// Whether it is shared out among the teams. All such parameters have one number of rows.
    #[inline]
    pub const fn is_rowwise(&self) -> bool {
        matches!(
            self.sharing,
            Sharing::Rows | Sharing::PerRow | Sharing::Offsets
        )
    }

    /// Whether its record has rows and columns where others have a length.
    #[inline]
    pub const fn is_matrix(&self) -> bool {
        self.has_strides && self.rank == 2 && !self.is_elementwise()
    }

    /// How many words follow the address to give the number of elements, as their product.
    #[inline]
    pub const fn length_words(&self) -> usize {
        (self.rank > 0) as usize + self.is_matrix() as usize
    }

    /// Whether the runtime makes a tensor map of it.
    #[inline]
    pub const fn has_map(&self) -> bool {
        matches!(self.sharing, Sharing::Operand | Sharing::Product)
    }

    /// Whether the third word of its record is the address of a workspace, which the runtime fills in.
    #[inline]
    pub const fn has_workspace(&self) -> bool {
        matches!(self.sharing, Sharing::Total | Sharing::Scan)
    }
}

/// Where the records end. A struct's may reach beyond that of its last field.
pub const fn param_bytes(mut params: &[Param]) -> usize {
    let mut end = 0;
    while let [param, rest @ ..] = params {
        (end, params) = (crate::most(end, param.offset + param.record_size), rest);
    }
    end
}

/// A digest of a signature and its bounds. The host build compares its own with the device
/// build's, since `cfg` can give one type two layouts.
pub const fn fingerprint(params: &[Param], bounds: crate::Bounds) -> u64 {
    let mut hash = SEED;
    if let Some([x, y, z]) = bounds.block {
        hash = mix_all(hash, &[x as usize, y as usize, z as usize]);
    }
    if let Some(items) = bounds.items_per_thread {
        hash = mix(hash, items as usize);
    }
    mix_params(hash, params, true)
}

/// Whether a call that was packed for one signature suits the other. They may differ in their tiles.
#[cfg(not(target_os = "cuda"))]
pub const fn are_packed_alike(one: &[Param], other: &[Param]) -> bool {
    mix_params(SEED, one, false) == mix_params(SEED, other, false)
}

const fn mix_params(mut hash: u64, mut params: &[Param], tiles_count: bool) -> u64 {
    while let [param, rest @ ..] = params {
        let sharing = match param.sharing {
            Sharing::Tiles(_) if !tiles_count => [0; 3],
            Sharing::Tiles([planes, rows, cols]) => [planes << 32, rows, cols],
            Sharing::None => [1; 3],
            Sharing::Elements => [2; 3],
            Sharing::Scan => [3; 3],
            Sharing::Total => [4; 3],
            Sharing::Rows => [5; 3],
            Sharing::PerRow => [6; 3],
            Sharing::PerColumn => [7; 3],
            Sharing::Offsets => [8; 3],
            Sharing::Ragged => [9; 3],
            Sharing::Operand => [10; 3],
            Sharing::Product => [11; 3],
        };
        hash = mix_all(mix_all(hash, &sharing), &param.request);
        hash = mix_all(hash, &[param.offset, param.variants as usize]);
        hash = mix_all(hash, &[param.size, param.align, param.rank]);
        hash = mix_all(hash, &[param.record_size, param.space as usize]);
        hash = mix_all(hash, &[param.access as usize, param.has_strides as usize]);
        params = rest;
    }
    hash
}

/// A digest of some text.
pub const fn digest(text: &str) -> u64 {
    let (mut hash, mut bytes) = (SEED, text.as_bytes());
    while let [byte, rest @ ..] = bytes {
        hash = mix(hash, *byte as usize);
        bytes = rest;
    }
    hash
}

// FNV-1a, a word at a time.
const SEED: u64 = 0xcbf2_9ce4_8422_2325;

const fn mix(hash: u64, word: usize) -> u64 {
    (hash ^ word as u64).wrapping_mul(0x100_0000_01b3)
}

const fn mix_all(mut hash: u64, mut words: &[usize]) -> u64 {
    while let [word, rest @ ..] = words {
        hash = mix(hash, *word);
        words = rest;
    }
    hash
}
