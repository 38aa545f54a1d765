//! Replaces the barriers that count, for the GPUs before Hopper.
//!
//! There, `ptxas` gives a kernel all 16 hardware barriers unless it can prove that each warp reaches
//! a `barrier.red` in one piece. That may leave room for one block on an SM. It has no such trouble
//! with barriers that count nothing.

use warpsmith_abi::{MAX_STATIC_SHARED, WIDE_ACCESS};

use super::limits::layout;
use super::text::map_lines;

const HEADER_END: &str = ".address_size 64\n";
const COUNTER: &str = "$barrier_count";

pub fn without_counting_barriers(ptx: &str) -> String {
    use_shared_memory(map_lines(ptx, only_waiting))
}

/// Replaces `barrier_assembly!(watching)`. With no thread counted, its caller looks for a panic in memory.
fn only_waiting(line: &str) -> Option<String> {
    let (before, rest) = line.split_once("barrier.red.popc.u32 ")?;
    let (result, after) = rest.split_once(", 0, watching;")?;
    Some(format!(
        "{before}barrier.sync 0; mov.u32 {result}, 0;{after}"
    ))
}

fn use_shared_memory(ptx: String) -> String {
    // A block that fills its static shared memory has few others beside it anyway.
    let has_room = static_shared(&ptx) + WIDE_ACCESS as u64 <= MAX_STATIC_SHARED as u64;
    if !has_room {
        return ptx;
    }
    let mended = map_lines(&ptx, replacement);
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

    use super::without_counting_barriers;

    fn module(shared_bytes: usize) -> String {
        let barrier = format!(barrier_assembly!(counting), "%r2", "%r1");
        format!(".address_size 64\n\t.shared .align 16 .b8 tile[{shared_bytes}];\n\t{barrier}\n")
    }

    #[test]
    fn threads_are_counted_in_shared_memory() {
        let mended = without_counting_barriers(&module(1024));
        assert!(!mended.contains("barrier.red") && mended.contains("$barrier_count[4];"));
    }

    #[test]
    fn a_kernel_that_fills_static_shared_memory_still_fits() {
        let full = module(48 << 10);
        assert_eq!(without_counting_barriers(&full), full);
    }
}
