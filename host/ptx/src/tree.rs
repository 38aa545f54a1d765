//! The tree that the parser makes. It borrows its names from the text.

use std::collections::HashMap;

use crate::{Error, Space, Type};

/// A place in the text.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    /// The line, from 1.
    pub line: u32,
    /// The column in bytes, from 1.
    pub column: u32,
}

impl Position {
    /// The first byte.
    pub const START: Self = Self { line: 1, column: 1 };

    /// An error at this place.
    pub fn error(self, cause: impl Into<String>) -> Error {
        Error {
            line: self.line,
            column: self.column,
            cause: cause.into(),
        }
    }
}

/// A whole PTX file.
#[derive(Default)]
pub struct Module<'a> {
    /// The variables outside any function.
    pub variables: Vec<Variable<'a>>,
    /// Kernels and device functions, in order.
    pub functions: Vec<Function<'a>>,
    /// `.alias` directives: the new name, and the function that it stands for.
    pub aliases: Vec<(&'a str, &'a str)>,
    /// The paths of the `.file` directives, by number.
    pub files: HashMap<u32, String>,
}

/// An `.entry` or a `.func`.
pub struct Function<'a> {
    /// All that comes before the body.
    pub header: Header<'a>,
    /// Whether it is an `.entry`.
    pub is_kernel: bool,
    /// `None` if it is only declared.
    pub body: Option<Vec<Statement<'a>>>,
}

/// A function's name, parameters and directives.
pub struct Header<'a> {
    /// Where the name is.
    pub at: Position,
    /// The function's name.
    pub name: &'a str,
    /// The results of a `.func`.
    pub returns: Vec<Variable<'a>>,
    /// The parameters, in order.
    pub params: Vec<Variable<'a>>,
    /// Directives such as `.maxntid`, with their numbers.
    pub directives: Vec<(&'a str, Vec<u32>)>,
}

/// A declared register, variable or parameter.
#[derive(Clone)]
pub struct Variable<'a> {
    /// Where the name is.
    pub at: Position,
    /// Its name, or the stem of a range of registers.
    pub name: &'a str,
    /// `None` for registers.
    pub space: Option<Space>,
    /// The type of one element.
    pub ty: Type,
    /// Its whole size in bytes.
    pub size: usize,
    /// Its own alignment in bytes.
    pub align: usize,
    /// The `N` of `%r<N>`.
    pub range: Option<u32>,
    /// Whether it is an array or a vector.
    pub is_array: bool,
    /// Whether it is marked `.ptr`.
    pub is_pointer: bool,
    /// Whether it is marked `.extern`.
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

/// A number, as bits.
#[derive(Clone, Copy)]
pub enum Literal {
    /// An integer, in two's complement.
    Integer(u64),
    /// A float written as `0f` and hexadecimal digits.
    F32(u32),
    /// Any other float.
    F64(u64),
}

/// One initial value of a variable.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    /// A number.
    Literal(Literal),
    /// The bits of `symbol + offset` that `mask` selects, shifted down.
    Address {
        /// A variable or a function.
        symbol: &'a str,
        /// Bytes past its address.
        offset: u64,
        /// All ones, unless only one byte is wanted.
        mask: u64,
    },
}

/// One item of a function's body.
pub enum Statement<'a> {
    /// Statements between braces, with a scope of their own.
    Block(Vec<Statement<'a>>),
    /// A declaration.
    Variable(Box<Variable<'a>>),
    /// A label.
    Label(Position, &'a str),
    /// A named `.branchtargets` list.
    BranchTargets(&'a str, Vec<&'a str>),
    /// A `.loc`, which gives the source of the instructions that follow.
    Loc {
        /// Their place in the source.
        place: Loc,
        /// The call that they were inlined at.
        inlined_at: Option<Loc>,
    },
    /// The mask of a `used_bytes_mask` pragma, for the load that follows.
    UsedBytes(u32),
    /// An instruction.
    Instruction(Instruction<'a>),
}

/// The file, line and column of a `.loc`.
pub type Loc = [u32; 3];

/// An instruction, such as `@p add.u32 a, b, 1;`.
pub struct Instruction<'a> {
    /// Where the opcode is.
    pub at: Position,
    /// The predicate after `@`.
    pub guard: Option<Operand<'a>>,
    /// The first word, such as `add`.
    pub opcode: &'a str,
    /// The words after it, without their dots.
    pub modifiers: Vec<&'a str>,
    /// The operands, results first.
    pub operands: Vec<Operand<'a>>,
}

/// An instruction's operand.
#[derive(Clone)]
pub enum Operand<'a> {
    /// A register, variable, label or function.
    Name {
        /// The name itself.
        name: &'a str,
        /// The `x` of `%tid.x`.
        field: Option<&'a str>,
        /// The sum of any `+ n` that follow.
        offset: u64,
    },
    /// A number.
    Literal(Literal),
    /// `!p`
    Not(Box<Self>),
    /// `[a]`
    Address(Box<Self>),
    /// `[map, {x, y}]`
    Coordinates(Box<[Self; 2]>),
    /// `{a, b}`
    Vector(Vec<Self>),
    /// `(a, b)`
    List(Vec<Self>),
    /// `a|b`
    Pair(Box<[Self; 2]>),
}

impl<'a> Operand<'a> {
    /// An operand that is only a name.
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
