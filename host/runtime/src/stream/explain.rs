//! Tells how a stream launches its kernels.

use crate::launch::{Operands, Parts, Prepared};
use crate::memory::ALIGN;
use crate::{Error, Explanation, Launch, Result, Stream};

/// A stream's launches, for as long as anyone asks for them.
#[derive(Default)]
pub struct LaunchNotes {
    askers: usize,
    all: Vec<Explanation>,
}

impl LaunchNotes {
    #[inline(always)]
    pub fn note<'a>(&mut self, launch: &Prepared<'a, impl Operands<'a>>) {
        if self.askers > 0 {
            self.all.push(launch.explain());
        }
    }
}

impl Stream {
    /// Says which entry point, grid and block [`launch`](Self::launch) would take for this call, and what keeps it from a
    /// quicker way. It loads the kernel and checks the call, and runs nothing.
    ///
    /// ```
    /// # let stream = warpsmith::Device::auto()?.stream()?;
    /// let mut data = stream.zeros::<f32>(1000)?;
    /// let how = stream.explain(warpsmith_kernels::increment(&mut data.view_mut(1..)?, 1.0))?;
    /// assert_eq!(how.entry_point, "increment");
    /// assert!(how.obstacles[0].starts_with("`data` starts 4 bytes past a multiple of 16"));
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn explain<'a>(&self, call: impl Into<Launch<'a>>) -> Result<Explanation> {
        // Nothing runs, so a workspace needs only addresses that no memory has.
        let (call, nowhere) = (call.into(), ALIGN as u64);
        let workspace = &mut |_| {
            Ok(Parts {
                zeroed: nowhere,
                scratch: nowhere,
            })
        };
        let preparer = &mut self.state()?.preparer;
        Ok(preparer.prepare(self.device(), &call, workspace)?.explain())
    }

    /// What `submit` returns, and the kernels that were launched in this stream meanwhile.
    pub(crate) fn noting_launches<T, E: From<Error>>(
        &self,
        submit: impl FnOnce() -> Result<T, E>,
    ) -> Result<(Vec<Explanation>, T), E> {
        struct Asker<'a>(&'a Stream);

        impl Drop for Asker<'_> {
            fn drop(&mut self) {
                let notes = &mut self.0.state.lock().notes;
                notes.askers -= 1;
                if notes.askers == 0 {
                    notes.all = Vec::new();
                }
            }
        }

        let first = {
            let notes = &mut self.state()?.notes;
            notes.askers += 1;
            notes.all.len()
        };
        let _asker = Asker(self);
        let value = submit()?;
        let launches = self.state()?.notes.all[first..].to_vec();
        Ok((launches, value))
    }
}
