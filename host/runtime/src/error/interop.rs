//! Why memory or a stream cannot pass to or from another library.

/// Why memory or a stream cannot pass to or from another library.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum InteropError {
    #[error("cannot adopt the memory at {address:#x}: {reason}")]
    Memory { address: u64, reason: String },

    #[error("cannot adopt the stream: {reason}")]
    Stream { reason: &'static str },

    /// The buffer is as it was.
    #[error("cannot hand the buffer back: {reason}")]
    HandBack { reason: String },

    #[error("cannot export the memory: {reason}")]
    Export { reason: String },

    #[error("the tensor is of DLPack {major}.{minor}, and only version 1 is known")]
    Version { major: u32, minor: u32 },

    #[error("the tensor is malformed: {reason}")]
    Malformed { reason: &'static str },

    #[error("the tensor is on {its}, not on {ours}")]
    Device { its: String, ours: String },

    #[error("the tensor's elements are {its}, not {asked}")]
    Element { its: String, asked: String },

    #[error(
        "the tensor of shape {shape:?} has strides {strides:?}, so it is not contiguous with its last index fastest: take it with `import_strided`"
    )]
    Strides { shape: Vec<i64>, strides: Vec<i64> },

    #[error(
        "the tensor has a negative stride, in {strides:?}: have its library make a contiguous copy"
    )]
    NegativeStride { strides: Vec<i64> },

    #[error("the tensor is read-only: {remedy}")]
    ReadOnly { remedy: &'static str },
}
