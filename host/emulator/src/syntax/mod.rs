//! PTX text to a tree. Nothing here knows what an instruction means.

mod body;
mod declaration;
mod lexer;
mod module;
mod types;

use std::collections::HashMap;

pub use module::{entry_headers, parse};
pub use types::{Class, Type};

use crate::{LoadError, Space};

#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

impl Position {
    pub const START: Self = Self { line: 1, column: 1 };

    pub fn error(self, cause: impl Into<String>) -> LoadError {
        LoadError {
            line: self.line,
            column: self.column,
            cause: cause.into(),
        }
    }
}

#[derive(Default)]
pub struct Module<'a> {
    pub variables: Vec<Variable<'a>>,
    pub functions: Vec<Function<'a>>,
    /// `.alias` directives: the new name, and the function that it stands for.
    pub aliases: Vec<(&'a str, &'a str)>,
    pub files: HashMap<u32, String>,
}

pub struct Function<'a> {
    pub header: Header<'a>,
    pub is_kernel: bool,
    pub body: Option<Vec<Statement<'a>>>,
}

pub struct Header<'a> {
    pub at: Position,
    pub name: &'a str,
    pub returns: Vec<Variable<'a>>,
    pub params: Vec<Variable<'a>>,
    /// Directives such as `.maxntid`, with their numbers.
    pub directives: Vec<(&'a str, Vec<u32>)>,
}

#[derive(Clone)]
pub struct Variable<'a> {
    pub at: Position,
    pub name: &'a str,
    /// `None` for registers.
    pub space: Option<Space>,
    pub ty: Type,
    pub size: usize,
    pub align: usize,
    /// The `N` of `%r<N>`.
    pub range: Option<u32>,
    pub is_array: bool,
    pub is_pointer: bool,
    pub is_extern: bool,
    /// Initial values, each with its element's index.
    pub values: Vec<(usize, Value<'a>)>,
}

impl Variable<'_> {
    /// Lays the variable out after `end`, which it advances, and returns its offset.
    pub fn place(&self, end: &mut usize) -> usize {
        let offset = end.next_multiple_of(self.align);
        *end = offset + self.size;
        offset
    }
}

#[derive(Clone, Copy)]
pub enum Literal {
    Integer(u64),
    F32(u32),
    F64(u64),
}

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Literal(Literal),
    /// The bits of `symbol + offset` that `mask` selects, shifted down.
    Address {
        symbol: &'a str,
        offset: u64,
        mask: u64,
    },
}

pub enum Statement<'a> {
    Block(Vec<Statement<'a>>),
    Variable(Box<Variable<'a>>),
    Label(Position, &'a str),
    BranchTargets(&'a str, Vec<&'a str>),
    Loc {
        place: Loc,
        inlined_at: Option<Loc>,
    },
    /// The mask of a `used_bytes_mask` pragma, for the load that follows.
    UsedBytes(u32),
    Instruction(Instruction<'a>),
}

/// The file, line and column of a `.loc`.
pub type Loc = [u32; 3];

pub struct Instruction<'a> {
    pub at: Position,
    pub guard: Option<Operand<'a>>,
    pub opcode: &'a str,
    pub modifiers: Vec<&'a str>,
    pub operands: Vec<Operand<'a>>,
}

#[derive(Clone)]
pub enum Operand<'a> {
    /// A register, variable, label or function; `field` is the `x` of `%tid.x`.
    Name {
        name: &'a str,
        field: Option<&'a str>,
        offset: u64,
    },
    Literal(Literal),
    /// `!p`
    Not(Box<Self>),
    /// `[a]`
    Address(Box<Self>),
    /// `{a, b}`
    Vector(Vec<Self>),
    /// `(a, b)`
    List(Vec<Self>),
    /// `a|b`
    Pair(Box<[Self; 2]>),
}

impl<'a> Operand<'a> {
    pub fn named(name: &'a str) -> Self {
        Self::Name {
            name,
            field: None,
            offset: 0,
        }
    }

    /// The name, if the operand is nothing more.
    pub fn name(&self) -> Option<&'a str> {
        match *self {
            Self::Name {
                name,
                field: None,
                offset: 0,
            } => Some(name),
            _ => None,
        }
    }

    /// A vector's elements, or else the operand itself.
    pub fn elements(&self) -> &[Self] {
        match self {
            Self::Vector(elements) => elements,
            _ => std::slice::from_ref(self),
        }
    }

    /// The two sides of `a|b`, or else the operand alone.
    pub fn pair(&self) -> (&Self, Option<&Self>) {
        match self {
            Self::Pair(pair) => (&pair[0], Some(&pair[1])),
            _ => (self, None),
        }
    }
}

pub fn space_named(name: &str) -> Option<Space> {
    Some(match name {
        "global" => Space::Global,
        "shared" | "shared::cta" => Space::Shared,
        "local" => Space::Local,
        "const" => Space::Const,
        "param" | "param::entry" | "param::func" => Space::Param,
        _ => return None,
    })
}
