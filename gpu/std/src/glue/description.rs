//! Turns a signature, whose parameters may have parts, into the flat list that the runtime reads.
//!
//! A struct or an `Option` is listed as a value, and its parts follow it. So the runtime orders, checks
//! and names a buffer inside one just as it does any other.

use warpsmith_abi as abi;

/// A parameter and its parts.
#[derive(Clone, Copy)]
pub struct Description {
    /// For a part, `offset` and `given_at` count from the start of the record that holds it.
    pub(super) param: abi::Param,
    pub(super) parts: &'static [Description],
}

impl Description {
    /// The same, as a part that lies at this offset.
    #[must_use]
    pub const fn at(mut self, offset: usize) -> Self {
        self.param.offset = offset;
        self
    }
}

/// The `&'static [abi::Param]` for a list of [`Description`]s.
#[doc(hidden)]
#[macro_export]
macro_rules! __signature {
    ($($description:expr),*) => {{
        const __ALL: &[$crate::__glue::Description] = &[$($description),*];
        const __NAMES: &[u8; $crate::__glue::names_len(__ALL, 0)] = &$crate::__glue::names(__ALL);
        const __PARAMS: &[$crate::__glue::abi::Param; $crate::__glue::count(__ALL)] = &$crate::__glue::flatten(__ALL, __NAMES);
        __PARAMS
    }};
}

/// How many entries these become.
pub const fn count(mut all: &[Description]) -> usize {
    let mut sum = 0;
    while let [first, rest @ ..] = all {
        (sum, all) = (sum + 1 + count(first.parts), rest);
    }
    sum
}

/// The length of a full name, `outer.field`. What an `Option` holds has no name of its own.
const fn name_len(outer_len: usize, name: &str) -> usize {
    outer_len + (outer_len > 0 && !name.is_empty()) as usize + name.len()
}

/// The length of all the entries' full names together.
pub const fn names_len(mut all: &[Description], outer_len: usize) -> usize {
    let mut sum = 0;
    while let [first, rest @ ..] = all {
        let len = name_len(outer_len, first.param.name);
        (sum, all) = (sum + len + names_len(first.parts, len), rest);
    }
    sum
}

/// Each entry's full name, one after another.
pub const fn names<const LEN: usize>(all: &[Description]) -> [u8; LEN] {
    const fn write<'a>(
        mut all: &[Description],
        outer: &[u8],
        mut text: &'a mut [u8],
    ) -> &'a mut [u8] {
        while let [Description { param, parts }, others @ ..] = all {
            let (name, rest) = text.split_at_mut(name_len(outer.len(), param.name));
            let (dotted, own) = name.split_at_mut(name.len() - param.name.len());
            dotted.split_at_mut(outer.len()).0.copy_from_slice(outer);
            own.copy_from_slice(param.name.as_bytes());
            (all, text) = (others, write(parts, name, rest));
        }
        text
    }
    let mut text = [b'.'; LEN];
    write(all, &[], &mut text);
    text
}

/// The entries, with their full names. Records lie as PTX lays out parameters.
pub const fn flatten<const N: usize>(
    mut all: &[Description],
    names: &'static [u8],
) -> [abi::Param; N] {
    const NOTHING: abi::Param = abi::Param::value::<()>();
    let (params, mut end) = ([NOTHING; N], 0_usize);
    let mut list = List {
        params,
        len: 0,
        names,
    };
    while let [first, rest @ ..] = all {
        // An empty record is no parameter in the PTX, and so adds no padding either.
        if first.param.record_size > 0 {
            end = end.next_multiple_of(first.param.record_align);
        }
        list.push(first.at(end), &NOTHING);
        (all, end) = (rest, end + first.param.record_size);
    }
    list.params
}

struct List<const N: usize> {
    params: [abi::Param; N],
    len: usize,
    /// The names of the entries that are still to come.
    names: &'static [u8],
}

impl<const N: usize> List<N> {
    const fn push(&mut self, description: Description, outer: &abi::Param) {
        let (mut param, mut parts) = (description.param, description.parts);
        let (name, rest) = self.names.split_at(name_len(outer.name.len(), param.name));
        let Ok(name) = str::from_utf8(name) else {
            unreachable!()
        };
        (param.name, self.names) = (name, rest);
        param.offset += outer.offset;
        param.given_at = match param.given_at {
            Some(flag) => Some(outer.offset + flag),
            None => outer.given_at,
        };
        assert!(
            param.given_at.is_none()
                || !(param.has_workspace() || matches!(param.space, abi::Space::Mailbox)),
            "an `Option` cannot hold a `Total`, a `Scan` or `Frames`"
        );
        self.params[self.len] = param;
        self.len += 1;
        while let [part, rest @ ..] = parts {
            self.push(*part, &param);
            parts = rest;
        }
    }
}
