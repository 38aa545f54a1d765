//! Green contexts, with the splits of an H100.

use std::collections::BTreeSet;
use std::thread;

use crate::attributes::STREAM_IN_CONFIG;
use crate::state::{Clock, Object, State, live};
use crate::{CONTEXT, CURRENT, Words, get, put, state};

pub const MULTIPROCESSORS: u32 = 132;
const INVALID_RESOURCE_CONFIGURATION: u32 = 915;
/// The offset of `smCount` in `CUdevResource`.
const SM_COUNT: usize = 96;
/// A host that asks this often about an event of a green context is waiting for it.
const POLLS_OF_A_WAIT: u32 = 20;

/// A call's use of green contexts, which have no lock of their own.
pub struct Use(BTreeSet<usize>);

impl Use {
    pub fn begin(name: &str, words: Words) -> Self {
        // The places of the arguments that are green contexts, streams, events or executables.
        let places: &[usize] = match name {
            "cuLaunchKernel" => &[8],
            "cuMemcpyAsync" | "cuMemsetD8Async" | "cuMemAllocFromPoolAsync" => &[3],
            "cuMemFreeAsync" | "cuGreenCtxStreamCreate" => &[1],
            "cuEventRecord" | "cuStreamWaitEvent" | "cuGraphLaunch" | "cuGraphUpload" => &[0, 1],
            "cuEventElapsedTime" => &[1, 2],
            _ if ["cuStream", "cuEvent", "cuGraphExec"]
                .iter()
                .any(|kind| name.starts_with(kind)) =>
            {
                &[0]
            }
            _ => &[],
        };
        let mut state = state();
        // SAFETY: that function's first argument is a `CUlaunchConfig`.
        let stream = (name == "cuLaunchKernelEx")
            .then(|| unsafe { crate::get(words[0] + STREAM_IN_CONFIG) });
        let handles = (places.iter().map(|&at| words[at]).chain(stream)).chain([CURRENT.get()]);
        let contexts = handles.flat_map(|handle| [handle, state.context_of(handle)]);
        let is_green =
            |context: &usize| matches!(state.objects.get(context), Some(Object::Green(_)));
        let greens = BTreeSet::from_iter(contexts.filter(is_green));
        for &green in &greens {
            assert!(
                state.busy_greens.insert(green),
                "{name} while another thread uses its green context"
            );
        }
        drop(state);
        if !greens.is_empty() {
            // A thread that would use it meanwhile gets its chance, even on one core.
            thread::yield_now();
        }
        Self(greens)
    }
}

impl Drop for Use {
    fn drop(&mut self) {
        state().busy_greens.retain(|green| !self.0.contains(green));
    }
}

impl State {
    pub unsafe fn green_call(&mut self, name: &str, words: Words) -> u32 {
        let [a, b, c, d, _, f, ..] = words;
        // SAFETY: each pointer is used as the real function uses it.
        unsafe {
            match name {
                "cuDeviceGetDevResource" => put(b + SM_COUNT, MULTIPROCESSORS),
                "cuDevSmResourceSplitByCount" => {
                    let (all, least) = (get::<u32>(c + SM_COUNT), f as u32);
                    assert_eq!(get::<u32>(b), 1, "the number of groups");
                    if least > all {
                        return INVALID_RESOURCE_CONFIGURATION;
                    }
                    // As the real one does, it takes 0 for 1, and may leave nothing.
                    let group = least.max(1).next_multiple_of(8).min(all);
                    put(a + SM_COUNT, group);
                    put(d + SM_COUNT, all - group);
                }
                // A description is its number of SMs.
                "cuDevResourceGenerateDesc" => put(a, get::<u32>(b + SM_COUNT) as usize),
                "cuGreenCtxCreate" => {
                    assert!(
                        b > 0 && d as u32 == 1,
                        "the SMs or flags of a green context"
                    );
                    put(a, self.create(Object::Green(b)));
                }
                "cuCtxFromGreenCtx" => put(a, live!(self.objects.get(&b), Object::Green(_) => b)),
                "cuGreenCtxStreamCreate" => {
                    live!(self.objects.get(&b), Object::Green(_) => ());
                    assert_eq!(c as u32, 1, "a green stream must be non-blocking");
                    let stream = self.create(Object::Stream(Clock::new()));
                    self.contexts.insert(stream, b);
                    put(a, stream);
                }
                "cuGreenCtxDestroy" => {
                    let members = self.contexts.extract_if(.., |_, context| *context == a);
                    for (member, _) in Vec::from_iter(members) {
                        assert!(
                            !self.objects.contains_key(&member),
                            "an object outlives its green context"
                        );
                        let work = self.submitted.get(&member).map(|count| (member, *count));
                        assert!(
                            self.is_past(&Clock::from_iter(work)),
                            "a green context goes before its work"
                        );
                    }
                    live!(self.objects.remove(&a), Object::Green(_) => ());
                }
                _ => unreachable!("{name}"),
            }
        }
        0
    }

    /// Counts a query that found work unfinished, and returns whether the host is waiting by such queries.
    pub fn is_awaited(&mut self, handle: usize) -> bool {
        if self.context_of(handle) == CONTEXT {
            return false;
        }
        let polls = self.polls.entry(handle).or_default();
        *polls = (*polls + 1) % POLLS_OF_A_WAIT;
        *polls == 0
    }

    pub fn place(&mut self, handle: usize, context: usize) {
        self.contexts
            .extend((context != CONTEXT).then_some((handle, context)));
    }

    /// The context of a stream, an event, a node or an executable.
    pub fn context_of(&self, handle: usize) -> usize {
        self.contexts.get(&handle).copied().unwrap_or(CONTEXT)
    }

    /// How many SMs a stream or a node runs on.
    pub fn sms_of(&self, handle: usize) -> usize {
        match self.context_of(handle) {
            CONTEXT => MULTIPROCESSORS as usize,
            green => live!(self.objects.get(&green), Object::Green(sms) => *sms),
        }
    }
}
