//! GPU architectures, as the builder's users name them.

use std::fmt;
use std::str::FromStr;

use warpsmith_abi::Target;

use crate::{Error, NvvmArch};

/// An architecture to compile for. Its PTX also runs on every later one.
///
/// It is parsed from, and shown as, a name such as `sm_90`. With the suffix `a`, the PTX may use all
/// that the architecture has and runs on no other. With `f`, the same holds for its family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[doc(alias = "compute capability")]
pub struct Arch(pub(crate) Target);

impl Arch {
    /// Turing, the oldest that is supported, and the default.
    pub const SM_75: Self = Self(Target::baseline(75));
    /// Hopper.
    pub const SM_90: Self = Self(Target::baseline(90));

    fn all() -> impl Iterator<Item = Self> {
        NvvmArch::ALL.iter().map(|&arch| arch.into())
    }

    /// rust-cuda's target features, and rustc's: one of each for every architecture whose instructions
    /// this one has.
    pub(crate) fn compute_features(self) -> impl Iterator<Item = String> {
        let included = Self::all().filter(move |other| self.0.includes(other.0));
        included.flat_map(|arch| [arch.to_string().replace("sm", "compute"), arch.to_string()])
    }
}

impl FromStr for Arch {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let known = || Self::all().filter(|&arch| arch >= Self::SM_75);
        known()
            .find(|arch| arch.to_string() == name)
            .ok_or_else(|| Error::UnknownArch {
                name: name.to_owned(),
                known: Vec::from_iter(known().map(|arch| arch.to_string())).join(", "),
            })
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
