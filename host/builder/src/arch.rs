//! GPU architectures.

use std::fmt;
use std::str::FromStr;

use warpsmith_abi::ARCHITECTURES;

use crate::Error;

/// An architecture to compile for. Its PTX also runs on every later one.
///
/// It is parsed from, and shown as, a name such as `sm_90`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Arch(u32);

impl Arch {
    /// Turing, the oldest that is supported, and the default.
    pub const SM_75: Self = Self(75);
    /// Hopper.
    pub const SM_90: Self = Self(90);

    /// Those that [`embed`](crate::embed) compiles for.
    pub(crate) fn embedded() -> [Self; ARCHITECTURES.len()] {
        ARCHITECTURES.map(Self)
    }

    /// The number in its name.
    pub(crate) fn number(self) -> u32 {
        self.0
    }

    const KNOWN: [u32; 11] = [75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121];

    /// LLVM's feature for the PTX version. Every supported driver reads 7.8; a later architecture
    /// gets the first version that has it.
    pub(crate) fn features(self) -> &'static str {
        if self <= Self::SM_90 { "+ptx78" } else { "" }
    }
}

impl FromStr for Arch {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let known = Self::KNOWN.map(Self);
        known
            .into_iter()
            .find(|arch| arch.to_string() == name)
            .ok_or_else(|| Error::UnknownArch {
                name: name.to_owned(),
                known: known.map(|arch| arch.to_string()).join(", "),
            })
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}", self.0)
    }
}
