//! A kernel's panic, as the host sees it.

use std::fmt;
use std::ops::Range;

use warpsmith_abi::Layout;
use warpsmith_abi::report::Record;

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
#[doc(alias = "poison")]
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SpoiledMemory {
    /// The device's addresses of its bytes, from the first to the last. A strided view's gaps lie
    /// among them, and are not spoiled.
    pub addresses: Range<u64>,
    /// The names of the kernel that wrote it and of the parameter, if a `#[kernel]` did.
    pub argument: Option<(&'static str, &'static str)>,
    /// Where the elements lie among the addresses, unless they are dense.
    pub(crate) layout: Option<Layout>,
}

impl fmt::Display for SpoiledMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Range { start, end } = self.addresses;
        let place = fmt::from_fn(|f| match self.layout {
            Some(layout) => write!(f, "the shape {layout:?} at {start:#x}"),
            None => write!(f, "{} bytes at {start:#x}", end - start),
        });
        match self.argument {
            Some((kernel, param)) => write!(f, "argument `{param}` of kernel `{kernel}` ({place})"),
            None => write!(f, "{place}"),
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
    pub(crate) fn new(kernel: &'static str, record: &Record, spoiled: Vec<SpoiledMemory>) -> Self {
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
