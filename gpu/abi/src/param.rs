//! Kernel parameters, described in the same way by the host build and the device build.

/// How a parameter crosses to the device, and what the kernel may do with it.
///
/// A buffer is a pointer and a length, and a matrix is a pointer, its rows and its columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[repr(u32)]
pub enum ParamKind {
    /// Plain data, copied.
    Value,
    /// `In<T>`: a buffer, read element by element.
    In,
    /// `Out<T>`: a buffer, written element by element.
    Out,
    /// `InOut<T>`: a buffer, read and written element by element.
    InOut,
    /// `&[T]`: a buffer, read anywhere.
    Slice,
    /// `&T` or `*const T`: a pointer, read anywhere.
    Pointer,
    /// `*mut T`: a pointer, read and written anywhere.
    PointerMut,
    /// `Total<T>`: a buffer of one element, and a pointer to a zeroed workspace.
    Total,
    /// `Scan<T>`: a buffer that is written element by element, and a pointer to a zeroed workspace.
    Scan,
    /// `InRows<T>`: a matrix, read row by row.
    InRows,
    /// `OutRows<T>`: a matrix, written row by row.
    OutRows,
    /// `InOutRows<T>`: a matrix, read and written row by row.
    InOutRows,
    /// `InPerColumn<T>`: a buffer to read, with an element for each column.
    InPerColumn,
    /// `InPerRow<T>`: a buffer to read, with an element for each row.
    InPerRow,
    /// `OutPerRow<T>`: a buffer to write, with an element for each row.
    OutPerRow,
    /// `InOutPerRow<T>`: a buffer to read and write, with an element for each row.
    InOutPerRow,
    /// `Matrix<T>`: a matrix, read anywhere.
    Matrix,
    /// `OutTiles<T, ROWS, COLS>`: a matrix, written tile by tile.
    OutTiles,
    /// `Global<T>`: a buffer, read and written anywhere.
    Global,
    /// `Tally<T>`: the same, and the launch zeroes it first.
    Tally,
    /// `Shared<T>`: a byte offset into dynamic shared memory, and a length.
    Shared,
    /// `Frames<I, O, P>`: the address and the shape of a [mailbox](crate::frames). Its element is `O`.
    Frames,
}

impl ParamKind {
    /// Whether it is an input that is shared out whole, so that each element is read once.
    pub const fn is_swept(self) -> bool {
        matches!(
            self,
            Self::In | Self::InOut | Self::InRows | Self::InOutRows
        )
    }

    /// Whether the elements are shared out among the grid's threads. All such parameters of a
    /// kernel have one length.
    pub const fn is_elementwise(self) -> bool {
        matches!(self, Self::In | Self::Out | Self::InOut | Self::Scan)
    }

    /// Whether a row's elements are shared out among a team of threads. All such parameters of a
    /// kernel have rows of one length.
    pub const fn is_columnwise(self) -> bool {
        matches!(
            self,
            Self::InRows | Self::OutRows | Self::InOutRows | Self::InPerColumn
        )
    }

    /// Whether the rows are shared out among the teams. All such parameters of a kernel have one
    /// number of rows.
    pub const fn is_rowwise(self) -> bool {
        matches!(
            self,
            Self::InRows
                | Self::OutRows
                | Self::InOutRows
                | Self::InPerRow
                | Self::OutPerRow
                | Self::InOutPerRow
        )
    }

    /// Whether it is written, and each element by one thread.
    pub const fn is_owned_output(self) -> bool {
        self.writes() && !matches!(self, Self::PointerMut | Self::Global | Self::Tally)
    }

    /// Whether the kernel may write to a buffer or matrix.
    pub const fn writes(self) -> bool {
        matches!(
            self,
            Self::Out
                | Self::InOut
                | Self::PointerMut
                | Self::Total
                | Self::Scan
                | Self::OutRows
                | Self::InOutRows
                | Self::OutPerRow
                | Self::InOutPerRow
                | Self::OutTiles
                | Self::Global
                | Self::Tally
        )
    }

    /// Whether it is a matrix.
    pub const fn is_matrix(self) -> bool {
        matches!(
            self,
            Self::InRows | Self::OutRows | Self::InOutRows | Self::Matrix | Self::OutTiles
        )
    }

    /// Whether its last word points to a workspace, which the runtime provides.
    pub const fn has_workspace(self) -> bool {
        matches!(self, Self::Total | Self::Scan)
    }

    /// How many 64-bit PTX parameters it becomes. A value has a size of its own instead.
    pub const fn words(self) -> usize {
        match self {
            Self::Value => 0,
            Self::Pointer | Self::PointerMut => 1,
            Self::Frames => 3,
            _ if self.is_matrix() || self.has_workspace() => 3,
            _ => 2,
        }
    }
}

/// One parameter of a kernel, as written in Rust.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Param {
    /// Its name in the kernel's signature.
    pub name: &'static str,
    /// How it crosses.
    pub kind: ParamKind,
    /// The size of the value, or of one element.
    pub size: usize,
    /// The alignment of the value, or of one element.
    pub align: usize,
    /// The rows and columns of a tile, for [`ParamKind::OutTiles`].
    pub tile: [usize; 2],
    /// The sizes of an input element and of the parameters, for [`ParamKind::Frames`].
    pub request: [usize; 2],
}

impl Param {
    /// Describes a parameter whose value or element is a `T`.
    pub const fn of<T>(name: &'static str, kind: ParamKind) -> Self {
        Self {
            name,
            kind,
            size: size_of::<T>(),
            align: align_of::<T>(),
            tile: [1, 1],
            request: [0, 0],
        }
    }
}

/// A digest of a signature and its bounds. The host build compares its own with the device
/// build's, since `cfg` can give one type two layouts.
pub const fn fingerprint(mut params: &[Param], bounds: crate::Bounds) -> u64 {
    let mut hash = SEED;
    if let Some([x, y, z]) = bounds.block {
        hash = mix(mix(mix(hash, x as usize), y as usize), z as usize);
    }
    while let [param, rest @ ..] = params {
        hash = mix(mix(mix(hash, param.kind as usize), param.size), param.align);
        hash = mix(mix(hash, param.tile[0]), param.tile[1]);
        hash = mix(mix(hash, param.request[0]), param.request[1]);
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
