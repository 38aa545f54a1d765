//! A kernel's panic, as the host sees it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use warpsmith_abi::report::Record;

use crate::Error;

/// What the first thread of a launch to panic had to say.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "kernel `{kernel}` panicked at {file}:{line}:{column}, in block {block:?}, thread {thread:?}: {message}"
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
}

impl Panic {
    pub(super) fn new(kernel: &'static str, record: &Record) -> Self {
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
        }
    }
}

/// What went wrong in some work, shared by all that it spoiled.
pub struct Cause {
    pub error: Error,
    is_reported: AtomicBool,
}

impl Cause {
    pub fn new(error: Error) -> Arc<Self> {
        Arc::new(Self {
            error,
            is_reported: AtomicBool::new(false),
        })
    }

    pub fn is_reported(&self) -> bool {
        self.is_reported.load(Relaxed)
    }

    /// Whether it spoils memory even once it is reported. A loop that was stopped leaves a result.
    pub fn is_lasting(&self) -> bool {
        matches!(self.error, Error::Panic(_))
    }

    pub fn still_spoils(&self) -> bool {
        self.is_lasting() || !self.is_reported()
    }

    /// The error for it. No wait gives it again.
    pub fn report(&self) -> Error {
        self.is_reported.store(true, Relaxed);
        self.error.clone()
    }
}

/// The first cause that lasts, or else the first.
pub fn gravest<'a>(causes: impl Iterator<Item = &'a Arc<Cause>>) -> Option<Arc<Cause>> {
    causes.min_by_key(|cause| !cause.is_lasting()).cloned()
}
