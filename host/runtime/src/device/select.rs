//! Lists devices, and chooses one.

use std::env;
use std::str::FromStr;
use std::sync::{Arc, Weak};

use warpsmith_driver::{Gpu, sys};
use warpsmith_emulator::Emulator;

use crate::backend;
use crate::backend::no_cuda::{self, Deferred};
use crate::device::Shared;
use crate::sync::{OrderedMutex, rank};
use crate::{Device, DeviceId, DeviceInfo, Error, Result, driver, emulator};

/// The oldest compute capability that kernels are compiled for.
const OLDEST: (u32, u32) = (7, 5);

impl Device {
    /// The GPUs, then the emulator. It is an error if there is a driver but it cannot be used.
    #[doc(alias = "cuDeviceGetCount")]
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
    #[doc(alias = "cuDevicePrimaryCtxRetain", alias = "cudaSetDevice")]
    pub fn gpu(index: usize) -> Result<Self> {
        static OPEN: OrderedMutex<Vec<Weak<Deferred<Shared>>>, { rank::OPEN_GPUS }> =
            OrderedMutex::new(Vec::new());
        no_cuda::check()?;
        let id = DeviceId::Gpu(index);
        let mut open = OPEN.lock();
        open.retain(|device| device.strong_count() > 0);
        if let Some(device) = open
            .iter()
            .filter_map(Weak::upgrade)
            .filter_map(Self::reopen)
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
        let refuse = |reason| id.unsupported(format!("{} {reason}", info.name));
        let (major, minor) = info.compute_capability.unwrap_or_default();
        if (major, minor) < OLDEST {
            return Err(refuse("is older than sm_75"));
        }
        if gpu.attribute(sys::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? == 0 {
            return Err(refuse("has no memory pools with this driver"));
        }
        let architecture = at_most_as_set(10 * major + minor)?;
        let device = Self::new(backend::Device::gpu(gpu)?, info, architecture)?;
        open.push(Arc::downgrade(&device.0));
        Ok(device)
    }

    /// A new emulator, whose seed is `WARPSMITH_SEED` and whose threads are `WARPSMITH_THREADS`, if those are set.
    pub fn emulator() -> Result<Self> {
        let config = emulator::Config::default()
            .seed(seed_from_env()?)
            .threads(threads_from_env()?);
        Self::emulator_with(config.architecture(at_most_as_set(config.architecture)?))
    }

    /// A new emulator with its own settings.
    pub fn emulator_with(config: emulator::Config) -> Result<Self> {
        let info = DeviceInfo::emulator(config);
        let backend = Emulator::new(config).map_err(|error| info.id.unsupported(error))?;
        Self::new(
            backend::Device::Emulator(backend),
            info,
            config.architecture,
        )
    }
}

fn gpus() -> Result<Vec<Gpu>> {
    no_cuda::check()?;
    match warpsmith_driver::gpus() {
        Ok(gpus) if gpus.is_empty() => Err(driver::Error::NoDevice),
        other => other,
    }
    .map_err(Error::NoGpu)
}

/// `WARPSMITH_SM` has a device run what an older one would, to test that.
fn at_most_as_set(architecture: u32) -> Result<u32> {
    let most = setting("WARPSMITH_SM", "a compute capability, such as 80 for sm_80")?;
    Ok(architecture.min(most.unwrap_or(u32::MAX)))
}

/// The seed in `WARPSMITH_SEED`, or 0 if that is not set.
pub fn seed_from_env() -> Result<u64> {
    setting("WARPSMITH_SEED", "a whole number below 2^64").map(Option::unwrap_or_default)
}

/// The number of the emulator's threads in `WARPSMITH_THREADS`, or 0 for the free cores if that is not set.
pub fn threads_from_env() -> Result<usize> {
    setting(
        "WARPSMITH_THREADS",
        "a number of threads, or 0 for the free cores",
    )
    .map(Option::unwrap_or_default)
}

/// An environment variable, where an empty one counts as unset.
pub fn setting<T: FromStr>(setting: &'static str, expected: &'static str) -> Result<Option<T>> {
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
