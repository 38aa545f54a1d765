//! GPU architectures.

use std::fmt;
use std::str::FromStr;

use warpsmith_abi::ARCHITECTURES;

use crate::{Error, NvvmArch};

/// An architecture to compile for. Its PTX also runs on every later one.
///
/// It is parsed from, and shown as, a name such as `sm_90`. With the suffix `a`, the PTX may use all
/// that the architecture has and runs on no other. With `f`, the same holds for its family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Arch {
    number: u32,
    suffix: &'static str,
}

impl Arch {
    /// Turing, the oldest that is supported, and the default.
    pub const SM_75: Self = Self::new(75, "");
    /// Hopper.
    pub const SM_90: Self = Self::new(90, "");

    pub(crate) const fn new(number: u32, suffix: &'static str) -> Self {
        Self { number, suffix }
    }

    /// Those that [`embed`](crate::embed) compiles for.
    pub(crate) fn embedded() -> [Self; ARCHITECTURES.len()] {
        ARCHITECTURES.map(|number| Self::new(number, ""))
    }

    /// The number in its name.
    pub(crate) fn number(self) -> u32 {
        self.number
    }

    /// How many blocks of this size are sure to fit a multiprocessor, by their threads alone.
    pub(crate) fn most_blocks(self, threads: u64) -> u64 {
        let (most_threads, most_blocks) = match self.number {
            75 => (1024, 16),
            80 | 90 | 100 | 103 => (2048, 32),
            _ => (1536, 16),
        };
        (most_threads / threads.max(1).next_multiple_of(32)).min(most_blocks)
    }

    fn all() -> impl Iterator<Item = Self> {
        NvvmArch::ALL.iter().map(|&arch| arch.into())
    }

    /// rust-cuda's target features, and rustc's: one of each for every architecture whose instructions
    /// this one has.
    pub(crate) fn compute_features(self) -> impl Iterator<Item = String> {
        let is_included = move |other: &Self| match other.suffix {
            "" => other.number <= self.number,
            "f" => {
                let is_kin = other.number / 10 == self.number / 10;
                !self.suffix.is_empty() && is_kin && other.number <= self.number
            }
            _ => *other == self,
        };
        let included = Self::all().filter(is_included);
        included.flat_map(|Self { number, suffix }| {
            ["compute", "sm"].map(|name| format!("{name}_{number}{suffix}"))
        })
    }

    /// LLVM's feature for the PTX version. Every supported driver reads 7.8; a later architecture
    /// gets the first version that has it.
    pub(crate) fn features(self) -> &'static str {
        // `sm_88` came later than its number says.
        if self <= Self::SM_90 && self.number != 88 {
            "+ptx78"
        } else {
            ""
        }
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
        write!(f, "sm_{}{}", self.number, self.suffix)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turing_holds_half_as_many_blocks_as_hopper() {
        let most = |threads| [Arch::SM_75, Arch::SM_90].map(|arch| arch.most_blocks(threads));
        assert_eq!([32, 257, 1024].map(most), [[16, 32], [3, 7], [1, 2]]);
    }
}
