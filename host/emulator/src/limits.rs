//! Bounds on decoded programs and on launches. Those that differ between GPUs are in `architecture`.

/// Decoded instructions, of which most of PTX's make one, and entries of branch tables.
pub const STEPS: usize = 1 << 22;
pub const CONSTANTS: usize = 1 << 20;
/// Calls and shared variables, counted again for each kernel that reaches them.
pub const LINKS: usize = 1 << 22;

/// The emulator's multiprocessors, which are as many as an H100's. They give blocks their `%smid`, and bound
/// how many are resident.
pub const MULTIPROCESSORS: u32 = 132;
pub const PARAM_BYTES: usize = 32_764;
pub const STATIC_SHARED_BYTES: usize = 48 << 10;
pub const BLOCK_THREADS: u32 = 1024;
pub const BLOCK: [u32; 3] = [1024, 1024, 64];
pub const GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
/// The most that every GPU with clusters allows.
pub const CLUSTER_BLOCKS: u32 = 8;
/// Of an mbarrier's arrivals, and of its bytes.
pub const MBARRIER_COUNT: i64 = (1 << 20) - 1;
pub const BARRIERS: usize = 16;
/// The driver's default.
pub const HEAP_BYTES: u64 = 8 << 20;

pub const CALL_DEPTH: usize = 1024;
/// Local memory of one thread, over all its frames.
pub const STACK_BYTES: usize = 512 << 10;
/// Registers of one thread, over all its frames.
pub const REGISTERS: usize = 1 << 16;
/// The host's threads that run one launch.
pub const THREADS: usize = 256;
