//! The context in which a graph's nodes run, which each is given when it is added or changed.

use std::hint;
use std::sync::Arc;

use crate::context::Owned;
use crate::sys::Handle;
use crate::table::{Table, output};
use crate::{GreenContext, Result};

/// A graph or an executable. Its nodes run in the green context that it belongs to, if any.
pub(crate) struct Placed {
    pub owned: Owned,
    pub has_conditionals: bool,
}

impl Placed {
    pub fn new(owned: Owned, green: Option<&Arc<GreenContext>>) -> Self {
        Self {
            owned: owned.belonging_to(green),
            has_conditionals: false,
        }
    }

    #[inline(always)]
    pub fn is_green(&self) -> bool {
        self.owned.green.is_some()
    }

    /// Makes a call that launches or uploads it, in a stream of its context. Only with a conditional
    /// node must that context be current.
    #[inline(always)]
    pub fn submit(&self, call: impl FnOnce(&Table, Handle) -> Result<()>) -> Result<()> {
        match self.has_conditionals {
            true => self.with(|table, handle, _| call(table, handle)),
            false => self.owned.with(call),
        }
    }

    /// Makes calls that give a node its context. That is current meanwhile, and they are given it
    /// after the handle.
    #[inline(always)]
    pub fn with<T>(&self, calls: impl FnOnce(&Table, Handle, Handle) -> Result<T>) -> Result<T> {
        self.owned.with(
            #[inline(always)]
            |table, handle| match &self.owned.green {
                None => calls(table, handle, self.owned.context.raw()),
                Some(green) => {
                    hint::cold_path();
                    // SAFETY: `Owned::with` holds the lock.
                    unsafe { green.within(|context| calls(table, handle, context)) }
                }
            },
        )
    }

    /// Returns what such a call writes through the pointer, which follows the context.
    pub fn get<T: Default>(
        &self,
        call: impl FnOnce(&Table, Handle, *mut T) -> Result<()>,
    ) -> Result<T> {
        self.with(|table, _, context| output(|value| call(table, context, value)))
    }

    pub fn raw(&self) -> Handle {
        self.owned.raw()
    }
}
