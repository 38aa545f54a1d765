//! How the device library and the builder keep a panic from losing memory on the heap.
//!
//! A panic runs no destructors. So each thread keeps a list of the blocks that it has allocated, and
//! frees them if a panic ends it. The list starts in the entry point's frame, and the builder passes
//! its address from call to call, as it does the [handle](crate::report).

/// The undefined function that gives the address at which the thread's list starts, or 0 if it has none.
pub const BLOCKS: &str = "__warpsmith_blocks";
/// Called before a panic ends a thread. It frees the thread's blocks.
pub const ABANDON: &str = "__warpsmith_abandon_blocks";
/// Called before a thread returns from its kernel, and wherever it may hand a block to other threads. The
/// blocks that it has at that time then last until they are freed.
pub const DISOWN: &str = "__warpsmith_disown_blocks";

/// For allocating and for freeing: the undefined function that the allocator calls, the device library's
/// function that the builder puts in its place, and the driver's function that it is like.
pub const REQUESTS: [(&str, &str, &str); 2] = [
    (
        "__warpsmith_allocate",
        "__warpsmith_allocate_block",
        "malloc",
    ),
    ("__warpsmith_free", "__warpsmith_free_block", "free"),
];

/// The device library's functions, which must last until the builder has added its calls of them.
pub const DEFINITIONS: [&str; 4] = [ABANDON, DISOWN, REQUESTS[0].1, REQUESTS[1].1];
