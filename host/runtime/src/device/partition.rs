//! Some of a device's multiprocessors, with streams and graphs that stay on them.

use std::fmt;
use std::sync::Arc;

use warpsmith_driver::Code;

use crate::backend::{self, no_cuda};
use crate::{Device, Error, Result};

/// Some of a device's multiprocessors (SMs). On a GPU it is a green context.
///
/// The kernels of its streams and graphs run only there. Memory, events and signals are the
/// device's, and serve in any partition. Clones refer to the same one.
#[doc(alias = "green context", alias = "CUgreenCtx")]
#[derive(Clone)]
pub struct Partition {
    backend: Arc<backend::Partition>,
    is_reserved: bool,
    device: Device,
}

impl Device {
    /// Reserves at least `sms` multiprocessors, and gives them and the rest.
    ///
    /// The device rounds the number up, so read [`Partition::sm_count`]. Numbers that come to the
    /// same give the same two partitions. The device's own streams still use every SM, so give the
    /// rest to all work that must keep out.
    ///
    /// A new split waits for running kernels.
    #[doc(alias = "cuGreenCtxCreate", alias = "cuDevSmResourceSplitByCount")]
    pub fn partition(&self, sms: u32) -> Result<(Partition, Partition)> {
        self.split(sms).map_err(|error| match error {
            Error::Driver(cause) if cause.code() == Some(Code::NOT_SUPPORTED) => {
                self.info().id.unsupported(format!(
                    "partitions need green contexts, which the driver does not offer here: {cause}"
                ))
            }
            other => other,
        })
    }

    pub(crate) fn sm_count(&self) -> u32 {
        (self.info().multiprocessors).unwrap_or(warpsmith_emulator::MULTIPROCESSORS)
    }

    fn split(&self, sms: u32) -> Result<(Partition, Partition)> {
        no_cuda::check()?;
        let backend = self.backend();
        if !backend.has_partitions() {
            let reason = "partitions need a driver with the green contexts of CUDA 12.5, which is release 555 or later";
            return Err(self.info().id.unsupported(reason));
        }
        let total = self.sm_count();
        let split = match (1..total).contains(&sms) {
            true => backend.split(sms)?,
            false => None,
        };
        let [reserved, rest] = (split.filter(|[_, rest]| rest.count() > 0))
            .ok_or(Error::SmCount { asked: sms, total })?;

        let mut splits = self.0.splits.lock();
        let is_same =
            |[known, _]: &&[Arc<backend::Partition>; 2]| known.sms.count() == reserved.count();
        let [reserved, rest] = match splits.iter().find(is_same) {
            Some(known) => known.clone(),
            None => {
                let made = [backend.partition(reserved)?, backend.partition(rest)?];
                splits.push_mut(made.map(Arc::new)).clone()
            }
        };
        let partition = |backend, is_reserved| Partition {
            backend,
            is_reserved,
            device: self.clone(),
        };
        Ok((partition(reserved, true), partition(rest, false)))
    }
}

impl Partition {
    /// The number of SMs that it really has.
    pub fn sm_count(&self) -> u32 {
        self.backend.sms.count()
    }

    /// The device that it is part of.
    pub fn device(&self) -> &Device {
        &self.device
    }

    pub(crate) fn backend(&self) -> &backend::Partition {
        &self.backend
    }
}

/// Fails unless two things of one device run on the same SMs. Each comes with its name for the
/// error, and its partition, or `None` for the whole device.
#[inline]
pub(crate) fn check_same(
    (what, its): (&'static str, &Option<Partition>),
    (user, users): (&'static str, &Option<Partition>),
) -> Result<()> {
    #[cold]
    fn name(partition: &Option<Partition>) -> String {
        (partition.as_ref()).map_or_else(|| "the whole device".to_owned(), Partition::to_string)
    }
    if its == users {
        return Ok(());
    }
    Err(Error::WrongPartition {
        what,
        its: name(its),
        user,
        users: name(users),
    })
}

impl PartialEq for Partition {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.backend, &other.backend)
    }
}

impl Eq for Partition {}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let which = if self.is_reserved {
            "reserved"
        } else {
            "remaining"
        };
        write!(f, "the {} {which} SMs", self.sm_count())
    }
}

impl fmt::Debug for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Partition")
            .field("device", &self.device.info().id)
            .field("sm_count", &self.sm_count())
            .field("is_reserved", &self.is_reserved)
            .finish()
    }
}
