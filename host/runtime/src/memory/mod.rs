//! Device memory and pinned memory, views of them, and an operation's use of them.

mod allocation;
mod buffer;
mod operand;
mod owner;
mod pinned;
mod retained;
mod view;

pub use allocation::{ALIGN, Allocation};
pub use buffer::Buffer;
pub use operand::Operand;
pub use owner::Owner;
pub use pinned::{Pinned, ReadGuard, WriteGuard};
pub use retained::RetainedOperand;
pub(crate) use view::{Span, readable_tensors, writable_tensors};
pub use view::{View, ViewMut};
