//! The driver's result codes, and why a call failed.

/// The result of a driver call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A `CUresult`. It is an open set, since new drivers add codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Code(pub u32);

#[allow(missing_docs, reason = "these are the driver's own names")]
impl Code {
    pub const SUCCESS: Self = Self(0);
    pub const INVALID_VALUE: Self = Self(1);
    pub const OUT_OF_MEMORY: Self = Self(2);
    pub const STUB_LIBRARY: Self = Self(34);
    pub const NO_DEVICE: Self = Self(100);
    pub const INVALID_CONTEXT: Self = Self(201);
    pub const INVALID_HANDLE: Self = Self(400);
    pub const NOT_READY: Self = Self(600);
    pub const CONTEXT_IS_DESTROYED: Self = Self(709);
    pub const NOT_SUPPORTED: Self = Self(801);
    pub const INVALID_RESOURCE_CONFIGURATION: Self = Self(915);

    pub(crate) fn may_blame_the_context(self) -> bool {
        [
            Self::INVALID_CONTEXT,
            Self::INVALID_HANDLE,
            Self::CONTEXT_IS_DESTROYED,
        ]
        .contains(&self)
    }

    /// Whether a kernel has faulted, after which every call in the process fails.
    pub fn is_sticky(self) -> bool {
        matches!(self.0, 226 | 700 | 702 | 710 | 714..=719 | 721 | 810 | 911)
    }
}

/// Why the driver could not be used, or refused a call.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum Error {
    #[error("found no NVIDIA driver ({cause})")]
    NoDriver { cause: String },

    #[error("the NVIDIA driver found no GPU")]
    NoDevice,

    /// `found` is the driver's own number: 12020 is CUDA 12.2.
    #[error(
        "the NVIDIA driver supports CUDA {}.{}, and 12.4 is needed: update it to release 550 or later",
        found / 1000, found % 1000 / 10
    )]
    OldDriver { found: i32 },

    #[error("the NVIDIA driver has no `{call}`")]
    Missing { call: &'static str },

    #[error("`{call}` failed: {description} (code {})", code.0)]
    Failed {
        call: &'static str,
        code: Code,
        description: String,
    },
}

impl Error {
    /// The code of a call that failed.
    pub fn code(&self) -> Option<Code> {
        match self {
            Self::Failed { code, .. } => Some(*code),
            _ => None,
        }
    }
}

/// What a query says.
pub(crate) fn readiness(query: Result<()>) -> Result<bool> {
    match query {
        Err(error) if error.code() == Some(Code::NOT_READY) => Ok(false),
        other => other.map(|()| true),
    }
}
