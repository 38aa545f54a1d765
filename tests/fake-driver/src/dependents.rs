//! Programmatic edges.

use crate::architecture;
use crate::graph::Work;
use crate::state::{Object, State, live};

impl State {
    pub fn link(&mut self, first: usize, then: usize, edge: [u8; 8]) {
        assert!(architecture() >= 90, "a programmatic edge before sm_90");
        assert_eq!(
            edge,
            [1, 0, 1, 0, 0, 0, 0, 0],
            "the port and type of an edge"
        );
        live!(Some(self.node(first)), Work::Kernel(..) => ());
        self.linked[0].insert(first);
        self.linked[1].insert(then);
        self.check_waits(then, &self.node(then));
    }

    /// A node behind such an edge must be a kernel whose module's entry points all wait.
    pub fn check_waits(&self, node: usize, work: &Work) {
        if self.linked[1].contains(&node) {
            let function = live!(Some(work), Work::Kernel(function, ..) => function);
            let module = live!(self.objects.get(function), Object::Function(module, _) => module);
            let ptx = live!(self.objects.get(module), Object::Module(ptx) => ptx);
            let waits = |entry: &str| entry.contains("griddepcontrol.wait");
            assert!(
                ptx.split(".entry ").skip(1).all(waits),
                "a dependent does not wait"
            );
        }
    }
}
