//! The *model* of a kernel, in which the builder checks that no result depends on how work is shared
//! out among threads.
//!
//! The builder compiles each kernel a second time, with [`is_on`] true. There the device library puts a
//! call of an undefined symbol, a *marker*, in place of its unrolled loops, wide accesses and shuffles.
//! A model is only read, and never run.

#![allow(unsafe_code)]

macro_rules! numbered {
    ($($(#[$doc:meta])* $name:ident { $($(#[$each:meta])* $variant:ident,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[repr(u32)]
        pub enum $name {
            $($(#[$each])* $variant,)*
        }

        impl $name {
            /// Each of them, at its own number.
            pub const ALL: &[Self] = &[$(Self::$variant),*];
        }
    )*};
}

numbered! {
    /// What a loop shares out.
    Level {
        /// A buffer's elements, among the grid's threads.
        Elements,
        /// A matrix's rows, among the teams.
        Rows,
        /// A row's elements, among a team's threads.
        Columns,
        /// A matrix's tiles, among the blocks.
        Tiles,
        /// A tile's elements, among a block's threads.
        Places,
    }

    /// The threads that combine their values.
    Group {
        /// A warp's.
        Warp,
        /// Those that share a row.
        Team,
        /// A block's.
        Block,
    }

    /// What a reduction or an atomic does with the threads' values.
    Operation {
        /// Adds them.
        Sum,
        /// Multiplies them.
        Product,
        /// Keeps the least.
        Min,
        /// Keeps the greatest.
        Max,
        /// Keeps the first of the least, with its index.
        ArgMin,
        /// Keeps the first of the greatest, with its index.
        ArgMax,
        /// Keeps the bits that all have.
        And,
        /// Keeps the bits that any has.
        Or,
        /// Keeps the bits that an odd number have.
        Xor,
        /// A user's own, which is taken at its word.
        Own,
    }
}

macro_rules! markers {
    ($($(#[$doc:meta])* $marker:ident = $name:ident($($param:ident: $ty:ty),*) $(-> $result:ty)?;)*) => {
        /// A call that means something in a model.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Marker {
            $($(#[$doc])* $marker,)*
        }

        impl Marker {
            /// The marker that calls this symbol.
            pub fn named(symbol: &str) -> Option<Self> {
                match symbol.strip_prefix("__warpsmith_model_")? {
                    $(stringify!($name) => Some(Self::$marker),)*
                    _ => None,
                }
            }
        }

        $(
            $(#[$doc])*
            #[inline(always)]
            #[cfg_attr(not(target_os = "cuda"), allow(unused_variables))]
            pub fn $name($($param: $ty),*) $(-> $result)? {
                cfg_select! {
                    target_os = "cuda" => {
                        unsafe extern "C" {
                            #[link_name = concat!("__warpsmith_model_", stringify!($name))]
                            safe fn marker($($param: $ty),*) $(-> $result)?;
                        }
                        marker($($param),*)
                    }
                    _ => unreachable!("the host has no model"),
                }
            }
        )*
    };
}

markers! {
    /// Whether this is the model. The builder answers with a constant.
    IsModel = is_model() -> bool;
    /// Begins a walk over this thread's share, and gives a token for it.
    Begin = begin(level: Level) -> u32;
    /// Whether the walk has another index. With `is_own`, its author has asked for the thread's own
    /// part, and may do anything with it. Unless it `is_whole`, it has only the indices below `cut`.
    HasNext = has_next(walk: u32, is_own: bool, is_whole: bool, cut: usize) -> bool;
    /// That index.
    Index = index(walk: u32) -> usize;
    /// A step of the walk that goes by position, as `Iterator::nth` does.
    Position = position(walk: u32, is_own: bool);
    /// The length of the buffers that are shared out by element.
    Length = length() -> usize;
    /// Gives back the address of an [owned output](crate::Param::is_owned_output). Each is marked
    /// once, in the order of the parameters.
    Output = output(buffer: *mut u8) -> *mut u8;
    /// Gives back the address of one element of a result, which is about to be written.
    Element = element(element: *mut u8, level: Level) -> *mut u8;
    /// Every thread of the launch must get here, and they then write all of this output.
    Everyone = everyone(buffer: *mut u8);
    /// Combines a value from each thread of a group, and gives the address of the result. With
    /// `counts_repeats`, a value that is combined twice may change it.
    Combine = combine(value: *const u8, group: Group, counts_repeats: bool, operation: Operation) -> *const u8;
    /// Shows what the device library's own loop has so far, by the operation that it then reduces by.
    Folded = folded(value: *const u8);
    /// Gives the address of room for all values of a kept row.
    Keep = keep() -> *mut u8;
    /// Shows the chain whose values go there, with all that its closures borrow.
    Captures = captures(room: *mut u8, chain: *const u8);
    /// Reads from an output that the kernel also writes.
    InPlace = in_place(buffer: *const u8);
}

/// Whether this is the model. It compiles to a constant.
#[inline(always)]
pub fn is_on() -> bool {
    cfg!(target_os = "cuda") && is_model()
}
