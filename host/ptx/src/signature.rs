//! Kernels' parameter lists.

use crate::{Class, Header};

/// The header of one `.entry`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Signature {
    /// The kernel's name.
    pub name: String,
    /// Its parameters, in order.
    pub params: Vec<Param>,
}

/// One kernel parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Param {
    /// Its name in the PTX.
    pub name: String,
    /// What its declaration says about it.
    pub kind: ParamKind,
    /// Its size in bytes.
    pub size: usize,
    /// Its own alignment, not that of what it points to.
    pub align: usize,
    /// Its place among the packed parameters.
    pub offset: usize,
}

/// The type of a [`Param`], as far as PTX records it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParamKind {
    /// `.b8` to `.b128`: anything of that size.
    Bits,
    /// A signed or unsigned integer, which some compilers also use for pointers.
    Integer,
    /// A floating-point number.
    Float,
    /// Marked `.ptr`.
    Pointer,
    /// An array, which is how structs are passed.
    Bytes,
}

impl Signature {
    /// Lays out a kernel's parameters.
    pub fn of(header: &Header) -> Self {
        let mut end = 0;
        let params = header.params.iter().map(|param| Param {
            name: param.name.to_owned(),
            kind: match param.ty.class {
                _ if param.is_array => ParamKind::Bytes,
                _ if param.is_pointer => ParamKind::Pointer,
                Class::Signed | Class::Unsigned => ParamKind::Integer,
                Class::Float(_) => ParamKind::Float,
                Class::Bits | Class::Predicate => ParamKind::Bits,
            },
            size: param.size,
            align: param.align,
            offset: param.place(&mut end),
        });
        Self {
            name: header.name.to_owned(),
            params: params.collect(),
        }
    }

    /// Where the last parameter ends.
    pub fn bytes(&self) -> usize {
        self.params.last().map_or(0, |last| last.offset + last.size)
    }
}
