//! Bounds on the input, which bound the parser's memory and recursion.

/// The length of the text.
pub const PTX_BYTES: usize = 64 << 20;
/// Instructions, labels, blocks, `.loc` lines and declared names.
pub const STATEMENTS: usize = 1 << 20;
/// Operands and initial values.
pub const VALUES: usize = 1 << 24;
/// The modifiers of one instruction.
pub const MODIFIERS: usize = 16;
/// The depth of blocks and of operands, and the dimensions of an array.
pub const NESTING: usize = 64;
/// The size of one variable.
pub const VARIABLE_BYTES: usize = 1 << 30;
/// The alignment of one variable.
pub const ALIGNMENT: usize = 1 << 16;
