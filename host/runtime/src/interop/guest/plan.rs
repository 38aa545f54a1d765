//! A launch as data, for a host that loads and launches PTX by itself.

use std::ops::Range;

use warpsmith_abi::compiled::Image;

use super::{Guest, check_arguments};
use crate::launch::ptx::{image_for, with_hidden_params};
use crate::launch::{Origin, Parts};
use crate::memory::ALIGN;
use crate::{InteropError, Launch, LaunchConfig, Result};

/// All that `cuLaunchKernel` needs for one call.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LaunchPlan {
    /// The name of the entry point in [the PTX](Self::ptx). It depends on the arguments.
    pub entry: String,
    /// The grid, the block and the bytes of dynamic shared memory. For over 48 KiB of those, first set
    /// the function's `CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES`.
    pub config: LaunchConfig,
    /// The parameters, each at its offset, as `CU_LAUNCH_PARAM_BUFFER_POINTER` takes them.
    pub params: Vec<u8>,
    /// Where each parameter begins, for a host that passes a pointer to each.
    pub offsets: Vec<usize>,
    /// The device's addresses that must be set to zeros before each launch.
    pub zeroed: Vec<Range<u64>>,
    image: &'static Image,
}

impl LaunchPlan {
    /// The module to load. It is the same for each plan with this [entry point](Self::entry) on a device, so load it once.
    pub fn ptx(&self) -> String {
        // The driver refuses what is not ASCII, even in a comment or a file's name.
        with_hidden_params(self.image).replace(|c: char| !c.is_ascii(), "?")
    }
}

impl Guest {
    /// Checks a call on [`Foreign`](crate::Foreign) memory, and gives the launch that a
    /// [`GuestStream`](crate::GuestStream) would make of it.
    ///
    /// If the kernel needs a workspace, `allocate` is asked once for the address of so many bytes, aligned to
    /// 256. Launch the plan in the GPU's primary context while this guest lasts, and a panic comes from
    /// [`check`](Self::check).
    ///
    /// It refuses an operand of the tensor cores that would first have to be copied.
    pub fn plan<'a>(
        &self,
        call: impl Into<Launch<'a>>,
        mut allocate: impl FnMut(usize) -> u64,
    ) -> Result<LaunchPlan> {
        let call = call.into();
        let refuse = |reason| {
            let kernel = call.kernel().name();
            InteropError::Plan { kernel, reason }.into()
        };
        // `allocate` may use this guest, so it runs outside the lock: between a trial that learns the size, and the plan.
        let mut bytes = Parts::default();
        let trial = self.plan_with(&call, &mut |wanted| {
            bytes = wanted;
            ALIGN as u64
        })?;
        let plan = match bytes.zeroed.saturating_add(bytes.scratch) {
            0 => trial,
            _ if trial.is_none() => None,
            all => match allocate(all) {
                address if address == 0 || !address.is_multiple_of(ALIGN as u64) => {
                    return Err(refuse("its workspace is null, or not aligned to 256 bytes"));
                }
                address => self.plan_with(&call, &mut |_| address)?,
            },
        };
        plan.ok_or_else(|| {
            refuse("an operand's rows are not adjacent elements from a multiple of 16 bytes: copy it first")
        })
    }

    /// There is none if the launch takes more than one kernel.
    fn plan_with(
        &self,
        call: &Launch<'_>,
        place: &mut dyn FnMut(Parts<usize>) -> u64,
    ) -> Result<Option<LaunchPlan>> {
        let (mut state, _relaxed) = self.0.enter()?;
        check_arguments(call, |_| false)?;
        let mut own = 0..0;
        let workspace = &mut |bytes: Parts<usize>| {
            let zeroed = place(bytes);
            let scratch = zeroed.saturating_add(bytes.zeroed as u64);
            own = zeroed..scratch;
            Ok(Parts { zeroed, scratch })
        };
        let launch = state.launcher.prepare(&self.0, call, workspace)?;
        let (signature, zeroed) = (&launch.entry.signature, launch.tallies.iter().cloned());
        let Origin::Embedded(candidate) = launch.origin else {
            unreachable!("a call is of a `#[kernel]`");
        };
        let plan = LaunchPlan {
            entry: signature.name.clone(),
            config: *launch.config,
            params: launch.params.get().to_vec(),
            offsets: launch.entry.offsets().collect(),
            zeroed: zeroed.chain([own]).filter(|it| !it.is_empty()).collect(),
            image: image_for(candidate, self.device().0.architecture)?,
        };
        Ok(launch.copies.is_empty().then_some(plan))
    }
}
