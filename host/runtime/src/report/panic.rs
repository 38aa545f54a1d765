//! A kernel's panic, as the host sees it.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use warpsmith_abi::report::Record;

use crate::operand::{Operand, overlap};
use crate::{Error, Readable};

/// The most pieces of memory that a message names.
const MOST_NAMED: usize = 6;

/// What the first thread of a launch to panic had to say.
///
/// Two are equal whatever memory and other panics they name, so a wait and a read give equal ones.
#[derive(Clone, Debug, Eq, thiserror::Error)]
#[error(
    "kernel `{kernel}` panicked at {file}:{line}:{column}, in block {block:?}, thread {thread:?}: {message}{}{}",
    list(spoiled),
    counts("\nOther launches panicked too: ", others)
)]
#[non_exhaustive]
pub struct Panic {
    /// The kernel's name.
    pub kernel: &'static str,
    /// The source file.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1.
    pub column: u32,
    /// The block's index along x, y and z.
    pub block: [u32; 3],
    /// The thread's index in its block.
    pub thread: [u32; 3],
    /// The message. A long one is cut, and ends with `…`.
    pub message: String,
    /// The memory that the launch was given to write. If this error is from a read, the list ends with
    /// the memory that was read, after the input through which that was spoiled.
    pub spoiled: Vec<SpoiledMemory>,
    /// The other panics that the same call covered, and that count as reported with this one: each
    /// kernel's name, and how many of its launches panicked. Of a great many, not all are counted.
    pub others: Vec<(&'static str, usize)>,
}

impl PartialEq for Panic {
    fn eq(&self, other: &Self) -> bool {
        (self.kernel, &self.file, &self.message) == (other.kernel, &other.file, &other.message)
            && (self.line, self.column) == (other.line, other.column)
            && (self.block, self.thread) == (other.block, other.thread)
    }
}

/// Memory that a panic spoiled, as the work that wrote it knew it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SpoiledMemory {
    /// The device's addresses of its bytes.
    pub addresses: Range<u64>,
    /// The names of the kernel that wrote it and of the parameter, if a `#[kernel]` did.
    pub argument: Option<(&'static str, &'static str)>,
}

impl SpoiledMemory {
    pub(super) fn of(operand: &Operand<'_>) -> Self {
        Self {
            addresses: operand.addresses(),
            argument: operand.argument.map(|argument| argument.names()),
        }
    }

    /// Whether it has any byte in common with a buffer, pinned memory or a view of the same device.
    pub fn overlaps<T>(&self, memory: &(impl Readable<T> + ?Sized)) -> bool {
        let region = memory.region();
        let end = region.address + (region.len * size_of::<T>()) as u64;
        overlap(&self.addresses, &(region.address..end))
    }
}

impl fmt::Display for SpoiledMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Range { start, end } = self.addresses;
        let place = format_args!("{} bytes at {start:#x}", end - start);
        match self.argument {
            Some((kernel, param)) => write!(f, "argument `{param}` of kernel `{kernel}` ({place})"),
            None => f.write_fmt(place),
        }
    }
}

/// The line that ends a panic's text, if it spoiled anything. A long list loses its middle.
fn list(spoiled: &[SpoiledMemory]) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        let left_out = MOST_NAMED / 2..spoiled.len().saturating_sub(MOST_NAMED / 2);
        for (index, memory) in spoiled.iter().enumerate() {
            match index {
                0 => write!(f, "\nIt spoiled {memory}")?,
                _ if !left_out.contains(&index) => write!(f, ", {memory}")?,
                _ if index == left_out.start => write!(f, ", {} more", left_out.len())?,
                _ => {}
            }
        }
        match spoiled {
            [] => Ok(()),
            _ => f.write_str(". Overwrite that, or keep it as it is with `Stream::accept_spoiled`"),
        }
    })
}

/// The names of some kernels after a heading, each with a count. With no kernels it is empty.
pub fn counts(heading: &str, kernels: &[(&str, usize)]) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        (kernels.iter().enumerate()).try_for_each(|(index, (kernel, count))| {
            let before = if index == 0 { heading } else { ", " };
            write!(f, "{before}{count} of kernel `{kernel}`")
        })
    })
}

impl Panic {
    pub(super) fn new(kernel: &'static str, record: &Record, spoiled: Vec<SpoiledMemory>) -> Self {
        // A cut may leave part of a character.
        let text = |bytes: &[u8], len: u32| -> String {
            let chunks = bytes[..bytes.len().min(len as usize)].utf8_chunks();
            chunks.map(|chunk| chunk.valid()).collect()
        };
        let mut message = text(&record.message, record.message_len);
        if record.message_len as usize > Record::MESSAGE {
            message.push('…');
        }
        if record.has_numbers != 0 {
            for number in record.numbers {
                message = message.replacen("{}", &number.to_string(), 1);
            }
        }
        Self {
            kernel,
            file: text(&record.file, record.file_len),
            line: record.line,
            column: record.column,
            block: record.block,
            thread: record.thread,
            message,
            spoiled,
            others: Vec::new(),
        }
    }
}

/// A time, as the number of reports that the process had made by then. A device's own reports and
/// notes are made under its journal's lock, which orders them.
#[derive(Clone, Copy)]
pub struct Moment(u64);

static REPORTS: AtomicU64 = AtomicU64::new(0);
const NEVER: u64 = u64::MAX;

impl Moment {
    pub fn now() -> Self {
        Self(REPORTS.load(Relaxed))
    }
}

/// What went wrong in some work, shared by all that it spoiled.
pub struct Cause {
    pub error: Error,
    /// The last [`Moment`] before it was reported.
    reported: AtomicU64,
}

impl Cause {
    pub fn new(error: Error) -> Arc<Self> {
        Arc::new(Self {
            error,
            reported: AtomicU64::new(NEVER),
        })
    }

    pub fn is_reported(&self) -> bool {
        self.reported.load(Relaxed) != NEVER
    }

    /// Whether memory that it spoils only until it is reported was spoiled for work submitted then.
    pub fn bears_on(&self, submitted: Moment) -> bool {
        !self.is_reported() || (self.is_lasting() && submitted.0 <= self.reported.load(Relaxed))
    }

    /// The kernel's name, if it is a kernel's panic.
    pub fn kernel(&self) -> Option<&'static str> {
        match &self.error {
            Error::Panic(panic) => Some(panic.kernel),
            _ => None,
        }
    }

    /// Whether it spoils memory even once it is reported. A loop that was stopped leaves a result.
    pub fn is_lasting(&self) -> bool {
        matches!(self.error, Error::Panic(_))
    }

    pub fn mark_reported(&self) {
        if !self.is_reported() {
            self.reported.store(REPORTS.fetch_add(1, Relaxed), Relaxed);
        }
    }

    /// The error for it. No wait gives it again.
    pub fn report(&self) -> Error {
        self.mark_reported();
        self.error.clone()
    }
}

/// The first cause that lasts, or else the first.
pub fn gravest<'a>(causes: impl Iterator<Item = &'a Arc<Cause>>) -> Option<Arc<Cause>> {
    causes.min_by_key(|cause| !cause.is_lasting()).cloned()
}
