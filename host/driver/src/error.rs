//! The driver's result codes, and why a call failed.

use crate::sys;

/// The result of a driver call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A `CUresult`. It is an open set, since new drivers add codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Code(pub u32);

#[allow(missing_docs, reason = "these are the driver's own names")]
impl Code {
    pub const SUCCESS: Self = Self(sys::CUDA_SUCCESS);
    pub const INVALID_VALUE: Self = Self(sys::CUDA_ERROR_INVALID_VALUE);
    pub const OUT_OF_MEMORY: Self = Self(sys::CUDA_ERROR_OUT_OF_MEMORY);
    pub const STUB_LIBRARY: Self = Self(sys::CUDA_ERROR_STUB_LIBRARY);
    pub const NO_DEVICE: Self = Self(sys::CUDA_ERROR_NO_DEVICE);
    pub const INVALID_CONTEXT: Self = Self(sys::CUDA_ERROR_INVALID_CONTEXT);
    pub const INVALID_HANDLE: Self = Self(sys::CUDA_ERROR_INVALID_HANDLE);
    pub const NOT_READY: Self = Self(sys::CUDA_ERROR_NOT_READY);
    pub const CONTEXT_IS_DESTROYED: Self = Self(sys::CUDA_ERROR_CONTEXT_IS_DESTROYED);
    pub const NOT_SUPPORTED: Self = Self(sys::CUDA_ERROR_NOT_SUPPORTED);
    pub const INVALID_RESOURCE_CONFIGURATION: Self =
        Self(sys::CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION);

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
        matches!(
            self.0,
            sys::CUDA_ERROR_CONTAINED
                | sys::CUDA_ERROR_ILLEGAL_ADDRESS
                | sys::CUDA_ERROR_LAUNCH_TIMEOUT
                | sys::CUDA_ERROR_ASSERT
                | sys::CUDA_ERROR_HARDWARE_STACK_ERROR
                | sys::CUDA_ERROR_ILLEGAL_INSTRUCTION
                | sys::CUDA_ERROR_MISALIGNED_ADDRESS
                | sys::CUDA_ERROR_INVALID_ADDRESS_SPACE
                | sys::CUDA_ERROR_INVALID_PC
                | sys::CUDA_ERROR_LAUNCH_FAILED
                | sys::CUDA_ERROR_TENSOR_MEMORY_LEAK
                | sys::CUDA_ERROR_MPS_CLIENT_TERMINATED
                | sys::CUDA_ERROR_EXTERNAL_DEVICE
        )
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

/// A call's result, or `None` if it failed with a code that the caller expects.
pub fn unless<T>(expected: Code, result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.code() == Some(expected) => Ok(None),
        other => other.map(Some),
    }
}
