//! How devices are named and described.

use std::fmt;
use std::str::FromStr;

use warpsmith_driver::{Gpu, sys};

use super::select::setting;
use crate::{DeviceId, Error, Result, emulator};

impl DeviceId {
    /// The device that `WARPSMITH_DEVICE` names, if it is set.
    pub fn from_env() -> Result<Option<Self>> {
        setting("WARPSMITH_DEVICE", Self::EXPECTED)
    }

    const EXPECTED: &str = "`gpu`, `gpu:N` or `emulator`";
}

impl FromStr for DeviceId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let id = match text {
            "emulator" => Some(Self::Emulator),
            "gpu" => Some(Self::Gpu(0)),
            _ => text
                .strip_prefix("gpu:")
                .and_then(|index| index.parse().ok())
                .map(Self::Gpu),
        };
        id.ok_or_else(|| Error::BadSetting {
            setting: "a device",
            value: text.to_owned(),
            expected: Self::EXPECTED,
        })
    }
}

/// What a device is.
#[doc(alias = "cudaDeviceProp")]
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// How to ask for it.
    pub id: DeviceId,
    /// Its product name.
    pub name: String,
    /// Its memory in bytes.
    pub memory: u64,
    /// A GPU's compute capability, such as `(9, 0)`.
    pub compute_capability: Option<(u32, u32)>,
    /// The number of a GPU's multiprocessors.
    pub multiprocessors: Option<u32>,
}

impl DeviceInfo {
    pub(crate) fn gpu(index: usize, gpu: Gpu) -> Result<Self> {
        Ok(Self {
            id: DeviceId::Gpu(index),
            name: gpu.name()?,
            memory: gpu.memory()? as u64,
            compute_capability: Some((
                gpu.attribute(sys::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
                gpu.attribute(sys::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            )),
            multiprocessors: Some(gpu.attribute(sys::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?),
        })
    }

    pub(crate) fn emulator(config: emulator::Config) -> Self {
        let name = "PTX emulator on the CPU".to_owned();
        Self {
            id: DeviceId::Emulator,
            name,
            memory: config.memory,
            compute_capability: None,
            multiprocessors: None,
        }
    }
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}", self.name, self.id)?;
        if let Some((major, minor)) = self.compute_capability {
            write!(
                f,
                ", sm_{major}{minor}, {:.0} GiB",
                self.memory as f64 / f64::from(1 << 30)
            )?;
        }
        f.write_str(")")
    }
}
