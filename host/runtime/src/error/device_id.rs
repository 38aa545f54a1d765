//! The name of a device. It is defined here because errors hold it.

use std::fmt;

use super::Error;

/// Names a device. As text it is `gpu`, `gpu:N` or `emulator`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceId {
    /// A GPU, by the driver's number.
    Gpu(usize),
    /// The emulator.
    Emulator,
}

impl DeviceId {
    pub(crate) fn unsupported(self, reason: impl ToString) -> Error {
        let (device, reason) = (self, reason.to_string());
        Error::Unsupported { device, reason }
    }
}

impl fmt::Display for DeviceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gpu(index) => write!(f, "gpu:{index}"),
            Self::Emulator => f.write_str("emulator"),
        }
    }
}
