//! Lists devices, and chooses one.

use std::str::FromStr;
use std::sync::{Arc, Mutex, Weak};
use std::{env, fmt};

use warpsmith_driver::{Driver, Gpu, sys};
use warpsmith_emulator::Emulator;

use crate::confined::{self, Deferred};
use crate::device::Shared;
use crate::{Device, Error, Result, backend, driver, emulator, lock};

/// The oldest compute capability that kernels are compiled for.
const OLDEST: (u32, u32) = (7, 5);

/// Names a device. As text it is `gpu`, `gpu:N` or `emulator`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DeviceId {
    /// A GPU, by the driver's number.
    Gpu(usize),
    /// The emulator.
    Emulator,
}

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

impl fmt::Display for DeviceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gpu(index) => write!(f, "gpu:{index}"),
            Self::Emulator => f.write_str("emulator"),
        }
    }
}

/// What a device is.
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
    fn gpu(index: usize, gpu: Gpu) -> Result<Self> {
        Ok(Self {
            id: DeviceId::Gpu(index),
            name: gpu.name()?,
            memory: gpu.memory()? as u64,
            compute_capability: Some((
                gpu.attribute(sys::DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
                gpu.attribute(sys::DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            )),
            multiprocessors: Some(gpu.attribute(sys::DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?),
        })
    }

    fn emulator(config: emulator::Config) -> Self {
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

impl Device {
    /// The GPUs, then the emulator. It is an error if there is a driver but it cannot be used.
    pub fn list() -> Result<Vec<DeviceInfo>> {
        let gpus = match gpus() {
            Err(Error::NoGpu(driver::Error::NoDriver { .. } | driver::Error::NoDevice)) => {
                Vec::new()
            }
            other => other?,
        };
        let gpus = gpus
            .into_iter()
            .enumerate()
            .map(|(index, gpu)| DeviceInfo::gpu(index, gpu));
        gpus.chain([Ok(DeviceInfo::emulator(emulator::Config::default()))])
            .collect()
    }

    /// The device that `WARPSMITH_DEVICE` names, or else the first of [`list`](Self::list).
    ///
    /// Print it, so that users can tell which one they got.
    pub fn auto() -> Result<Self> {
        match DeviceId::from_env()? {
            Some(id) => Self::open(id),
            None => Self::open(Self::list()?[0].id),
        }
    }

    /// Opens a device. Asking for a GPU never falls back to the emulator.
    pub fn open(id: DeviceId) -> Result<Self> {
        match id {
            DeviceId::Gpu(index) => Self::gpu(index),
            DeviceId::Emulator => Self::emulator(),
        }
    }

    /// A GPU. Opening it twice gives the same device, so its buffers serve with either handle.
    pub fn gpu(index: usize) -> Result<Self> {
        static OPEN: Mutex<Vec<Weak<Deferred<Shared>>>> = Mutex::new(Vec::new());
        confined::check()?;
        let id = DeviceId::Gpu(index);
        let mut open = lock(&OPEN);
        open.retain(|device| device.strong_count() > 0);
        if let Some(device) = open
            .iter()
            .filter_map(Weak::upgrade)
            .map(Self)
            .find(|device| device.info().id == id)
        {
            return Ok(device);
        }

        let gpus = gpus()?;
        let gpu = *gpus.get(index).ok_or(Error::NoSuchGpu {
            index,
            count: gpus.len(),
        })?;
        let info = DeviceInfo::gpu(index, gpu)?;
        let refuse = |reason: &str| Error::Unsupported {
            device: id,
            reason: format!("{} {reason}", info.name),
        };
        let (major, minor) = info.compute_capability.unwrap_or_default();
        if (major, minor) < OLDEST {
            return Err(refuse("is older than sm_75"));
        }
        if gpu.attribute(sys::DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? == 0 {
            return Err(refuse("has no memory pools with this driver"));
        }
        let device = Self::new(backend::Device::gpu(gpu)?, info, 10 * major + minor)?;
        open.push(Arc::downgrade(&device.0));
        Ok(device)
    }

    /// A new emulator, whose seed is `WARPSMITH_SEED` if that is set.
    pub fn emulator() -> Result<Self> {
        let default = emulator::Config::default();
        let seed = setting("WARPSMITH_SEED", "a whole number below 2^64")?.unwrap_or(default.seed);
        Self::emulator_with(emulator::Config { seed, ..default })
    }

    /// A new emulator with its own settings.
    pub fn emulator_with(config: emulator::Config) -> Result<Self> {
        let emulator = Emulator::new(config).map_err(|error| Error::Unsupported {
            device: DeviceId::Emulator,
            reason: format!("its thread did not start: {error}"),
        })?;
        Self::new(
            backend::Device::Emulator(emulator),
            DeviceInfo::emulator(config),
            config.architecture,
        )
    }
}

fn gpus() -> Result<Vec<Gpu>> {
    confined::check()?;
    match Driver::get().and_then(Driver::gpus) {
        Ok(gpus) if gpus.is_empty() => Err(driver::Error::NoDevice),
        other => other,
    }
    .map_err(Error::NoGpu)
}

/// An environment variable, where an empty one counts as unset.
fn setting<T: FromStr>(setting: &'static str, expected: &'static str) -> Result<Option<T>> {
    let Some(value) = env::var_os(setting).filter(|value| !value.is_empty()) else {
        return Ok(None);
    };
    let value = value.to_string_lossy().into_owned();
    value.parse().map(Some).map_err(|_| Error::BadSetting {
        setting,
        value,
        expected,
    })
}
