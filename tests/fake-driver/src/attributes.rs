//! Launch attributes, of launches and of kernel nodes.

use crate::graph::Work;
use crate::state::{Object, State, live};
use crate::{Words, architecture, get};

/// The offset of `hStream` in `CUlaunchConfig`. `attrs` and `numAttrs` follow it.
pub const STREAM_IN_CONFIG: usize = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Attributes {
    cluster: Option<[u32; 3]>,
    is_cooperative: bool,
    /// The parameters came in `extra`.
    is_packed: bool,
}

impl Attributes {
    pub fn new(is_packed: bool) -> Self {
        Self {
            is_packed,
            ..Self::default()
        }
    }

    pub fn with_params_of(self, Self { is_packed, .. }: Self) -> Self {
        Self { is_packed, ..self }
    }

    /// `value` points to a `CUlaunchAttributeValue`.
    unsafe fn set(&mut self, id: u32, value: usize) {
        // SAFETY: each id says which member of the union is set.
        unsafe {
            match id {
                2 => self.is_cooperative = get::<i32>(value) != 0,
                4 => self.cluster = Some(get(value)),
                _ => panic!("the launch attribute {id}"),
            }
        }
    }

    /// `shape` begins with the grid.
    pub fn check(&self, shape: &[u32; 7]) {
        assert!(
            !(self.is_cooperative && self.is_packed),
            "a cooperative kernel's parameters in `extra`"
        );
        if let Some(cluster) = self.cluster {
            assert!(architecture() >= 90, "a cluster before sm_90");
            let divides = (0..3).all(|axis| shape[axis].is_multiple_of(cluster[axis]));
            assert!(
                divides && cluster.iter().product::<u32>() <= 8,
                "clusters of {cluster:?} in a launch of {shape:?}"
            );
        }
    }
}

impl State {
    /// `cuLaunchKernelEx`.
    pub unsafe fn launch_with_attributes(&mut self, [config, function, each, extra, ..]: Words) {
        // SAFETY: these are the offsets in `CUlaunchConfig`, and the size of a `CUlaunchAttribute`.
        unsafe {
            let ([stream, list], shape) = (get(config + STREAM_IN_CONFIG), get(config));
            let mut attributes = Attributes::new(extra != 0);
            for index in 0..get::<u32>(config + STREAM_IN_CONFIG + 16) as usize {
                attributes.set(get(list + 72 * index), list + 72 * index + 8);
            }
            attributes.check(&shape);
            self.launch_kernel(function, shape, stream, [each, extra]);
            self.last_attributes = Some(attributes);
        }
    }

    /// `cuGraphKernelNodeSetAttribute`.
    pub unsafe fn set_attribute(&mut self, node: usize, id: u32, value: usize) {
        let work = live!(self.objects.get_mut(&node), Object::Node(work) => work);
        let (shape, attributes) = live!(Some(work), Work::Kernel(_, shape, _, all) => (shape, all));
        // SAFETY: passed on from the caller.
        unsafe { attributes.set(id, value) };
        attributes.check(shape);
    }
}
