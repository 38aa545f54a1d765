//! Some of a device's multiprocessors, with streams and graphs that stay on them.

use std::fmt;
use std::sync::Arc;

use warpsmith_driver::Code;

use crate::{Device, Error, Graph, Priority, Recording, Result, Stream, backend, confined, lock};

/// Some of a device's multiprocessors (SMs). On a GPU it is a green context.
///
/// The kernels of its streams and graphs run only there. Memory, events and signals are the
/// device's, and serve in any partition. Clones refer to the same one.
#[derive(Clone)]
pub struct Partition {
    sms: Arc<backend::Partition>,
    is_reserved: bool,
    device: Device,
}

/// The reserved SMs and the rest, of each split so far. They stay until the device closes, so none
/// is destroyed under its work, and no drop can stall behind a running kernel.
#[derive(Default)]
pub(crate) struct Splits(Vec<[Arc<backend::Partition>; 2]>);

impl Device {
    /// Reserves at least `sms` multiprocessors, and gives them and the rest.
    ///
    /// The device rounds the number up, so read [`Partition::sm_count`]. Numbers that come to the
    /// same give the same two partitions. The device's own streams still use every SM, so give the
    /// rest to all work that must keep out.
    ///
    /// A new split waits for running kernels.
    pub fn partition(&self, sms: u32) -> Result<(Partition, Partition)> {
        self.split(sms).map_err(|error| match error {
            Error::Driver(cause) if cause.code() == Some(Code::NOT_SUPPORTED) => Error::Unsupported {
                device: self.info().id,
                reason: format!("partitions need green contexts, which the driver does not offer here: {cause}"),
            },
            other => other,
        })
    }

    fn split(&self, sms: u32) -> Result<(Partition, Partition)> {
        confined::check()?;
        let backend = self.backend();
        if !backend.has_partitions() {
            return Err(Error::Unsupported {
                device: self.info().id,
                reason: "partitions need a driver with the green contexts of CUDA 12.5, which is release 555 or later".to_owned(),
            });
        }
        let total = (self.info().multiprocessors).unwrap_or(warpsmith_emulator::MULTIPROCESSORS);
        let split = match (1..total).contains(&sms) {
            true => backend.split(sms)?,
            false => None,
        };
        let [reserved, rest] = (split.filter(|[_, rest]| rest.count() > 0))
            .ok_or(Error::SmCount { asked: sms, total })?;

        let Splits(splits) = &mut *lock(&self.0.splits);
        let known = splits
            .iter()
            .find(|[known, _]| known.sm_count == reserved.count());
        let [reserved, rest] = match known {
            Some(known) => known.clone(),
            None => {
                let made = [backend.partition(reserved)?, backend.partition(rest)?];
                splits.push_mut(made.map(Arc::new)).clone()
            }
        };
        let partition = |sms, is_reserved| Partition {
            sms,
            is_reserved,
            device: self.clone(),
        };
        Ok((partition(reserved, true), partition(rest, false)))
    }
}

impl Partition {
    /// The number of SMs that it really has.
    pub fn sm_count(&self) -> u32 {
        self.sms.sm_count
    }

    /// The device that it is part of.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// A new stream, whose kernels run here.
    pub fn stream(&self) -> Result<Stream> {
        self.stream_with(Priority::Lowest)
    }

    /// A new stream of this priority, whose kernels run here.
    pub fn stream_with(&self, priority: Priority) -> Result<Stream> {
        Stream::new(&self.device, Some(self), priority)
    }

    /// A recording with no nodes. Its graph runs here, and only this partition's streams replay it.
    pub fn recording(&self) -> Recording {
        Recording::new(&self.device, Some(self))
    }

    /// As [`Device::record`], for a graph that runs here.
    pub fn record<T>(
        &self,
        record: impl FnOnce(&mut Recording) -> Result<T>,
    ) -> Result<(Graph, T)> {
        self.recording().complete(record)
    }

    pub(crate) fn backend(&self) -> &backend::Partition {
        &self.sms
    }
}

/// Fails unless two things of one device are for the same SMs. Each is named, and `None` is the
/// whole device.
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
        Arc::ptr_eq(&self.sms, &other.sms)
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
