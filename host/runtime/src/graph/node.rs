//! The kinds of [`Node`](crate::Node).

/// A launch.
#[derive(Debug)]
pub enum Kernel {}

/// A copy.
#[derive(Debug)]
pub enum Copy {}

/// A fill.
#[derive(Debug)]
pub enum Fill {}

/// Any other node. Only an update of the whole graph changes one.
#[derive(Debug)]
pub enum Other {}

/// The kinds that [`Graph::enable`](crate::Graph::enable) takes.
#[diagnostic::on_unimplemented(message = "only a launch, a copy or a fill can be disabled")]
pub trait Switchable: sealed::Sealed {}

mod sealed {
    pub trait Sealed {}
}

macro_rules! switchable {
    ($($kind:ident),*) => {$(
        impl sealed::Sealed for $kind {}
        impl Switchable for $kind {}
    )*};
}

switchable!(Kernel, Copy, Fill);
