//! Green contexts, with the splits of an H100.

use crate::state::{Clock, Object, State, live};
use crate::{CONTEXT, Words, get, put};

pub const MULTIPROCESSORS: u32 = 132;
const INVALID_RESOURCE_CONFIGURATION: u32 = 915;
/// The offset of `smCount` in `CUdevResource`.
const SM_COUNT: usize = 96;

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
                            "a stream or node outlives its green context"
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

    /// The context of a stream or a node.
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
