//! Counts a block's threads in shared memory, for the GPUs before Hopper.
//!
//! There, `ptxas` gives a kernel all 16 hardware barriers unless it can prove that each warp reaches
//! a `barrier.red` in one piece. That may leave room for one block on an SM. It has no such trouble
//! with plain barriers.

use warpsmith_abi::report::COUNTING_IS_CHEAP_FROM;
use warpsmith_abi::{MAX_STATIC_SHARED, WIDE_ACCESS};

use super::limits::layout;
use crate::Arch;

const HEADER_END: &str = ".address_size 64\n";
const COUNTER: &str = "$barrier_count";

pub fn use_shared_memory(ptx: String, arch: Arch) -> String {
    // A block that fills its static shared memory has few others beside it anyway.
    let has_room = static_shared(&ptx) + WIDE_ACCESS as u64 <= MAX_STATIC_SHARED as u64;
    if arch.number() >= COUNTING_IS_CHEAP_FROM || !has_room {
        return ptx;
    }
    let mended: String = (ptx.split_inclusive('\n'))
        .map(|line| replacement(line).unwrap_or_else(|| line.to_owned()))
        .collect();
    if mended == ptx {
        return ptx;
    }
    let declaration = format!("{HEADER_END}\n.shared .align 4 .b8 {COUNTER}[4];\n");
    mended.replacen(HEADER_END, &declaration, 1)
}

/// At least what any one kernel of the module takes.
fn static_shared(ptx: &str) -> u64 {
    (ptx.lines()
        .filter(|line| line.trim_start().starts_with(".shared")))
    .map(|line| layout(line).0.next_multiple_of(WIDE_ACCESS as u64))
    .sum()
}

/// The line must be that of `barrier_assembly!(counting)`. The last barrier keeps the next count
/// from clearing this one before all have read it.
fn replacement(line: &str) -> Option<String> {
    let (before, rest) = line.split_once("barrier.red.popc.u32 ")?;
    let (result, after) = rest.split_once(", 1, p;")?;
    Some(format!(
        "{before}st.relaxed.cta.shared.u32 [{COUNTER}], 0; barrier.sync 1; \
         @p red.relaxed.cta.shared.add.u32 [{COUNTER}], 1; barrier.sync 1; \
         ld.relaxed.cta.shared.u32 {result}, [{COUNTER}]; barrier.sync 1;{after}"
    ))
}

#[cfg(test)]
mod tests {
    use warpsmith_abi::barrier_assembly;

    use super::{Arch, use_shared_memory};

    fn module(shared_bytes: usize) -> String {
        let barrier = format!(barrier_assembly!(counting), "%r2", "%r1");
        format!(".address_size 64\n\t.shared .align 16 .b8 tile[{shared_bytes}];\n\t{barrier}\n")
    }

    #[test]
    fn only_older_gpus_count_in_shared_memory() {
        let mended = use_shared_memory(module(1024), Arch::SM_75);
        assert!(!mended.contains("barrier.red") && mended.contains("$barrier_count[4];"));
        assert_eq!(use_shared_memory(module(1024), Arch::SM_90), module(1024));
    }

    #[test]
    fn a_kernel_that_fills_static_shared_memory_still_fits() {
        let full = module(48 << 10);
        assert_eq!(use_shared_memory(full.clone(), Arch::SM_75), full);
    }
}
