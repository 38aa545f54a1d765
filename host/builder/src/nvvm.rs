//! rust-cuda's names for architectures.

use warpsmith_abi::{FeatureSet, Target};

use crate::Arch;

macro_rules! features {
    () => {
        FeatureSet::Baseline
    };
    (f) => {
        FeatureSet::FamilySpecific
    };
    (a) => {
        FeatureSet::ArchitectureSpecific
    };
}

macro_rules! architectures {
    ($($(#[$attribute:meta])? $variant:ident = $number:literal $($suffix:ident)?),*) => {
        /// An architecture, as rust-cuda names it. `Compute90` is `sm_90`.
        ///
        /// One before `Compute75` builds for that instead, with a warning.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[allow(missing_docs)]
        #[non_exhaustive]
        pub enum NvvmArch {
            $($(#[$attribute])? $variant),*
        }

        impl NvvmArch {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),*];
        }

        impl From<NvvmArch> for Arch {
            fn from(arch: NvvmArch) -> Self {
                match arch {
                    $(NvvmArch::$variant => Self(Target { sm: $number, features: features!($($suffix)?) })),*
                }
            }
        }
    };
}

architectures! {
    Compute50 = 50, Compute52 = 52, Compute53 = 53,
    Compute60 = 60, Compute61 = 61, Compute62 = 62,
    Compute70 = 70, Compute72 = 72, Compute73 = 73, #[default] Compute75 = 75,
    Compute80 = 80, Compute86 = 86, Compute87 = 87, Compute88 = 88, Compute89 = 89,
    Compute90 = 90, Compute90a = 90 a,
    Compute100 = 100, Compute100f = 100 f, Compute100a = 100 a,
    Compute101 = 101, Compute101f = 101 f, Compute101a = 101 a,
    Compute103 = 103, Compute103f = 103 f, Compute103a = 103 a,
    Compute110 = 110, Compute110f = 110 f, Compute110a = 110 a,
    Compute120 = 120, Compute120f = 120 f, Compute120a = 120 a,
    Compute121 = 121, Compute121f = 121 f, Compute121a = 121 a
}
