//! Kernels' parameters, and the checks on a launch.

use std::ops::Range;

use crate::attributes::Attributes;
use crate::graph::Work;
use crate::state::{Object, State, live};
use crate::{CONTEXT, get};

/// Where each parameter of an entry point lies.
pub fn layout(ptx: &str, name: &str) -> Vec<Range<usize>> {
    let (_, rest) = (ptx.split_once(&format!(".entry {name}("))).expect("no such kernel");
    let (list, mut end) = (rest.split_once(')').unwrap().0, 0_usize);
    let params = list.split(',').filter(|param| param.contains(".param"));
    let places = params.map(|param| {
        let words = Vec::from_iter(param.split([' ', '\t', '\n', '[', ']']));
        let words = Vec::from_iter(words.into_iter().filter(|word| !word.is_empty()));
        let (align, size) = match words[..] {
            [".param", ".align", align, ".b8", _, size] => {
                (align.parse().unwrap(), size.parse().unwrap())
            }
            _ => [words[1][2..].parse::<usize>().unwrap() / 8; 2].into(),
        };
        end = end.next_multiple_of(align) + size;
        end - size..end
    });
    places.collect()
}

impl State {
    pub fn params(&self, function: usize) -> &[Range<usize>] {
        live!(self.objects.get(&function), Object::Function(_, params) => params)
    }

    /// The `CUfunction` of a `CUkernel`.
    pub fn function_of(&self, kernel: usize) -> usize {
        live!(self.objects.get(&kernel), Object::Kernel(function) => *function)
    }

    /// `shape` is the grid, the block and the bytes of shared memory. `each` is `kernelParams`.
    pub unsafe fn kernel(
        &self,
        function: usize,
        shape: [u32; 7],
        [each, extra]: [usize; 2],
    ) -> Work {
        let most = [i32::MAX as u32, 65_535, 65_535, 1024, 1024, 64];
        let is_within = |(extent, most)| (1..=most).contains(&extent);
        assert!(
            shape.into_iter().zip(most).all(is_within)
                && shape[3] * shape[4] * shape[5] <= 1024
                && shape[6] <= 48 << 10,
            "a launch of the shape {shape:?}"
        );
        let mut params = Vec::new();
        if extra != 0 {
            // SAFETY: the list has a buffer and its size, as its keys say.
            unsafe {
                let [first, buffer, second, size, end] = get::<[usize; 5]>(extra);
                assert_eq!([first, second, end], [1, 2, 0], "the keys of `extra`");
                params.extend(std::slice::from_raw_parts(buffer as *const u8, get(size)));
            }
        }
        if each != 0 {
            assert_eq!(extra, 0, "both forms of parameters");
            for (index, place) in self.params(function).iter().enumerate() {
                params.resize(place.start, 0);
                // SAFETY: the list has the address of each parameter.
                params.extend(unsafe {
                    std::slice::from_raw_parts(get::<*const u8>(each + 8 * index), place.len())
                });
            }
        }
        let size = self.params(function).last().map_or(0, |last| last.end);
        assert_eq!(params.len(), size, "the size of the parameters");
        Work::Kernel(function, shape, params, Attributes::new(extra != 0))
    }

    pub unsafe fn launch_kernel(
        &mut self,
        code: usize,
        shape: [u32; 7],
        stream: usize,
        params: [usize; 2],
    ) {
        // A `CUfunction` is the primary context's, and only a `CUkernel` takes its stream's.
        let function = match self.context_of(stream) {
            CONTEXT => code,
            _ => self.function_of(code),
        };
        // SAFETY: passed on from the caller.
        let work = unsafe { self.kernel(function, shape, params) };
        self.submit(stream, &self.used(&work));
    }

    /// The objects that some work uses, which must be alive. Any word of a kernel's may be an address.
    pub fn used(&self, work: &Work) -> Vec<usize> {
        match *work {
            Work::Kernel(function, _, ref params, _) => {
                let module =
                    live!(self.objects.get(&function), Object::Function(module, _) => *module);
                let words = params.as_chunks().0.iter();
                let memory = words.filter_map(|word| self.owner(usize::from_le_bytes(*word), 0));
                memory.chain([module]).collect()
            }
            Work::Copy(to, from, bytes) => {
                assert_ne!(bytes, 0, "a copy of nothing");
                let sides = [to, from].into_iter();
                sides.filter_map(|side| self.owner(side, bytes)).collect()
            }
            Work::Record(event) | Work::Wait(event) => {
                live!(self.objects.get(&event), Object::Event(_) => vec![event])
            }
            _ => Vec::new(),
        }
    }
}
