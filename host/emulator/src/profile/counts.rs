//! The numbers that a profile keeps for an instruction, a line or a launch.

use std::ops::{Add, AddAssign};

/// Defines a struct whose sum is that of each field.
macro_rules! summed {
    ($(#[$outer:meta])* $name:ident { $($(#[$doc:meta])* $field:ident: $ty:ty,)* }) => {
        $(#[$outer])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$doc])* pub $field: $ty,)*
        }

        impl Add for $name {
            type Output = Self;

            fn add(self, other: Self) -> Self {
                Self { $($field: self.$field + other.$field,)* }
            }
        }

        impl AddAssign for $name {
            fn add_assign(&mut self, other: Self) {
                *self = *self + other;
            }
        }
    };
}

summed! {
    /// Loads or stores in one kind of memory.
    Traffic {
        /// The times that a warp made one, with at least one lane.
        requests: u64,
        /// What those took: 32-byte sectors of global or local memory, or wavefronts of shared memory.
        #[doc(alias = "sectors", alias = "wavefronts")]
        transactions: u64,
        /// What they would take if each request's bytes were adjacent and aligned, or had no bank conflict.
        ideal: u64,
        /// The most sectors of global memory that misalignment could add: one for each run of adjacent bytes that would fill one, and at least one a request.
        misaligned: u64,
        /// The bytes that all the lanes asked for.
        bytes: u64,
    }
}

summed! {
    /// Atomic updates in one kind of memory.
    Atomics {
        /// The times that a warp made one, with at least one lane.
        requests: u64,
        /// The lanes that took part.
        lanes: u64,
        /// The lanes whose address was that of an earlier lane in the same request, unless `ptxas` or the hardware combines them.
        collisions: u64,
    }
}

summed! {
    /// What follows from branches at which a warp's lanes part, until they meet again.
    Divergence {
        /// The instructions that ran meanwhile.
        instructions: u64,
        /// The lanes that the branches left idle, summed over those.
        idle_lanes: u64,
    }
}

summed! {
    /// What a line or a launch did.
    Counts {
        /// The times that a warp ran an instruction of PTX.
        instructions: u64,
        /// The lanes that were active, summed over those.
        active_lanes: u64,
        /// What its branches cause, on whichever lines that runs. An instruction counts for each branch that it is under.
        divergence: Divergence,
        /// Operations on floats, outside the tensor cores. A fused multiply-add is two.
        flops: u64,
        /// Multiplications and additions on the tensor cores.
        tensor_operations: u64,
        /// Loads from global memory, with those of `cp.async`.
        global_loads: Traffic,
        /// Stores to global memory.
        global_stores: Traffic,
        /// Loads from shared memory, with those of `ldmatrix`.
        shared_loads: Traffic,
        /// Stores to shared memory, with those of `stmatrix`.
        shared_stores: Traffic,
        /// Loads and stores in local memory. Spills are `ptxas`'s work, and are not among them.
        local: Traffic,
        /// Atomics in global memory.
        global_atomics: Atomics,
        /// The sectors and bytes of those.
        global_updates: Traffic,
        /// Atomics in shared memory.
        shared_atomics: Atomics,
        /// The bytes that bulk copies (TMA) moved to or from global memory.
        bulk_bytes: u64,
    }
}

impl Traffic {
    /// The transactions beyond the ideal. In shared memory, those are its bank conflicts.
    #[doc(alias = "bank_conflicts")]
    pub fn excess(&self) -> u64 {
        self.transactions - self.ideal
    }
}

impl Counts {
    /// Global loads and stores together.
    pub fn global(&self) -> Traffic {
        self.global_loads + self.global_stores
    }

    /// Shared loads and stores together.
    pub fn shared(&self) -> Traffic {
        self.shared_loads + self.shared_stores
    }

    /// Global and shared atomics together.
    pub fn atomics(&self) -> Atomics {
        self.global_atomics + self.shared_atomics
    }

    /// The bytes that loads, stores, atomics and bulk copies asked of global memory, however many a cache would have.
    pub fn global_bytes(&self) -> u64 {
        self.global().bytes + self.global_updates.bytes + self.bulk_bytes
    }
}
