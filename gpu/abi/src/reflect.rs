//! What the device library asks of the builder, which sees a kernel whole.
//!
//! Each request is a call of an undefined symbol, which the builder takes out again.

#![allow(unsafe_code)]

/// Called last in the body of a loop that is to be unrolled in full.
pub const UNROLL: &str = "__warpsmith_unroll";
/// Called by an entry point, with the constants of its [`Bounds`](crate::Bounds): the block's three
/// extents, the most threads and the fewest blocks. Zero is no bound.
pub const BOUNDS: &str = "__warpsmith_bounds";
/// Called with a constant size, from a function that is not inlined. It gives the address of that
/// function's own static shared memory.
pub const STATIC_SHARED: &str = "__warpsmith_static_shared";
/// Gives the address of dynamic shared memory.
pub const DYNAMIC_SHARED: &str = "__warpsmith_dynamic_shared";
/// Gives a pointer to it.
pub const DYNAMIC_SHARED_POINTER: &str = "__warpsmith_dynamic_shared_pointer";
/// Gives a pointer to an address in global memory, which LLVM then knows the space of.
pub const GLOBAL_POINTER: &str = "__warpsmith_global_pointer";
/// Tells LLVM that a pointer is a multiple of a constant power of two.
pub const ASSUME_ALIGNED: &str = "__warpsmith_assume_aligned";
/// True only in the copy of a resident kernel that the builder checks for state, and never emits.
pub const IS_SERVE_CHECKED: &str = "__warpsmith_is_serve_checked";
/// In that copy, called where `serve` begins and where it ends.
pub const EDGE_OF_SERVE: &str = "__warpsmith_edge_of_serve";
/// In that copy, gives the memory of each frame, and then null.
pub const NEXT_FRAME: &str = "__warpsmith_next_frame";
/// Called by a resident kernel with a function and its first argument. If the kernel's frames write shared
/// memory, it calls the function with the address and size of each static array there, and gives true.
pub const EACH_KEPT_ARRAY: &str = "__warpsmith_each_kept_array";
/// The section of a static that belongs in shared memory.
pub const SHARED_SECTION: &str = "warpsmith.shared";
/// The section of a `static mut` that belongs in constant memory.
pub const CONSTANT_SECTION: &str = "warpsmith.constant";
/// The same for any other static, which must then have no interior mutability.
pub const FROZEN_SECTION: &str = "warpsmith.frozen";
/// `#[kernel]` exports the names of its options for floats under this prefix and the kernel's name.
pub const FAST_MATH_SYMBOL: &str = "__warpsmith_fast_math_";
/// A function that is exported under this prefix and another function's path takes that one's place.
pub const STAND_IN: &str = crate::stand_in!();

/// [`STAND_IN`] as a literal, for an `export_name`.
#[macro_export]
macro_rules! stand_in {
    () => {
        "__warpsmith_stand_in_for "
    };
}

#[cfg(target_os = "cuda")]
#[allow(missing_docs, reason = "the constants above describe them")]
unsafe extern "C" {
    pub safe fn __warpsmith_unroll();
    pub safe fn __warpsmith_bounds(x: u32, y: u32, z: u32, max_threads: u32, min_blocks: u32);
    pub safe fn __warpsmith_static_shared(bytes: usize) -> u32;
    pub safe fn __warpsmith_dynamic_shared() -> u32;
    pub safe fn __warpsmith_dynamic_shared_pointer() -> *mut u8;
    pub safe fn __warpsmith_global_pointer(address: u64) -> *mut u8;
    pub unsafe fn __warpsmith_assume_aligned(pointer: *const u8, align: usize);
    pub safe fn __warpsmith_is_serve_checked() -> bool;
    pub safe fn __warpsmith_edge_of_serve();
    pub safe fn __warpsmith_next_frame() -> *mut u8;
    pub unsafe fn __warpsmith_each_kept_array(
        visit: unsafe extern "C" fn(*mut u8, *mut u8, usize),
        first: *mut u8,
    ) -> bool;
}

/// Requests that code for the host may make too. Each is a function, and a constant with its symbol.
macro_rules! requests {
    ($($(#[$doc:meta])* $symbol:ident = $([$safety:tt])? $name:ident($($param:ident: $ty:ty),*) $(-> $result:ty)?, on the host $host:expr;)*) => {$(
        #[doc = concat!("The symbol that [`", stringify!($name), "`] calls.")]
        pub const $symbol: &str = concat!("__warpsmith_", stringify!($name));

        $(#[$doc])*
        $(
            ///
            /// # Safety
            ///
            #[doc = concat!("It is `", stringify!($safety), "` since the builder takes its caller's word.")]
        )?
        #[inline(always)]
        #[cfg_attr(not(target_os = "cuda"), allow(unused_variables))]
        pub $($safety)? fn $name($($param: $ty),*) $(-> $result)? {
            cfg_select! {
                target_os = "cuda" => {
                    unsafe extern "C" {
                        #[link_name = concat!("__warpsmith_", stringify!($name))]
                        safe fn request($($param: $ty),*) $(-> $result)?;
                    }
                    request($($param),*)
                }
                _ => $host,
            }
        }
    )*};
}

requests! {
    /// The architecture that this code is compiled for, such as 90 for `sm_90`, or 0 on the host.
    ///
    /// It compiles to a constant, so a branch on it may hold assembly that older GPUs lack. `cfg` cannot
    /// tell, since rustc runs once for all architectures.
    #[doc(alias = "__CUDA_ARCH__")]
    ARCHITECTURE = architecture() -> u32, on the host 0;

    /// Whether this code is compiled for a target such as `sm_90a`, which has instructions that later GPUs
    /// lack. Like [`architecture`], it compiles to a constant.
    #[doc(alias = "__CUDA_ARCH_SPECIFIC__")]
    IS_ARCHITECTURE_SPECIFIC = is_architecture_specific() -> bool, on the host false;

    /// Notes that a `for` loop starts here. It compiles to nothing.
    ///
    /// Such a loop moves one element at a time, which is quick only if a warp's elements are
    /// interleaved. All loops of a kernel must agree on who owns what, so its entry point has to know.
    MARK_FOR_LOOP = mark_for_loop(), on the host ();

    /// Whether the calling function can reach [`mark_for_loop`] by direct calls. It compiles to a
    /// constant, which may steer speed but never who owns an element within one launch.
    HAS_FOR_LOOP = has_for_loop() -> bool, on the host false;

    /// The kernel's [`Facts::is_heavy`](crate::facts::Facts::is_heavy). Only an entry point may ask. It compiles to a constant.
    IS_HEAVY = is_heavy() -> bool, on the host false;

    /// Whether some threads could branch round a reduction of their warp or block, in any kernel of this
    /// module. It compiles to a constant.
    MAY_MISS_REDUCTION = may_miss_reduction() -> bool, on the host false;

    /// Whether the kernel keeps a row whose values could differ if they were computed again. What a team's
    /// registers do not hold of it must then *spill* to a workspace. It compiles to a constant.
    SPILLS = spills() -> bool, on the host false;

    /// The address of that workspace, or 0 if the host gave none. Only an entry point may ask.
    SPILL_ADDRESS = spill_address() -> usize, on the host 0;

    /// Reserves a constant number of bytes for each value that spills, and gives the bytes that other
    /// copies of this call have reserved before it.
    SPILL_OFFSET = spill_offset(bytes: usize) -> usize, on the host bytes;

    /// The address of the launch's tensor maps, given the constant number of parameters that have any. It is 0 if the host gave none.
    TENSOR_MAPS = [unsafe] tensor_maps(count: usize) -> usize, on the host 0;

    /// Sets this one of the bits in [`Facts::adjacent`](crate::facts::Facts::adjacent).
    NEEDS_ADJACENT = [unsafe] needs_adjacent(bit: u32), on the host ();

    /// Sets [`Facts::partial_bytes`](crate::facts::Facts::partial_bytes) to at least this constant.
    NEEDS_PARTIALS = needs_partials(bytes: usize), on the host ();

    /// Every thread of a role must get here or none, and with the same value. The builder refuses a kernel otherwise.
    TOGETHER = together(value: u32), on the host ();

    /// The same for every thread of the launch. It must come ahead of any [`uniform`] of what is not a constant.
    ALL_TOGETHER = all_together(value: u32), on the host ();

    /// Gives back a value, which the builder then takes to be the same in all threads of a pipeline's role.
    UNIFORM = [unsafe] uniform(value: u32) -> u32, on the host value;

    /// Assembly that follows may run before the kernel ahead of this one is over. So it must neither touch global memory nor
    /// end the thread, until that has called [`wait_for_dependency`].
    SET_UP_PIPELINE = [unsafe] set_up_pipeline(), on the host ();

    /// Waits until the kernel ahead of this one is over, if this is a [dependent launch](crate::DEPENDENT_LAUNCH). Only a pipeline's
    /// role may call it.
    WAIT_FOR_DEPENDENCY = [unsafe] wait_for_dependency(), on the host ();

    /// Begins a role, whose threads can meet at this named barrier, and gives false. When one of them panics, they
    /// all come back here at their next meeting, and it gives true.
    BEGIN_ROLE = [unsafe] begin_role(barrier: u32, threads: u32) -> bool, on the host false;

    /// Ends a role. The builder neither checks what follows, nor puts off its panics.
    END_ROLE = [unsafe] end_role(), on the host ();

    /// Once [`begin_role`] has given true, each thread that panicked goes on with its panic here. Only the others return.
    RESUME_PANIC = [unsafe] resume_panic(), on the host ();

    /// Ends a pipeline, which must be the last thing that its kernel does.
    END_PIPELINE = end_pipeline(), on the host ();
}
