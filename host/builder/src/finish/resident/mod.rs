//! Refuses a resident kernel whose results would change when it is launched again.
//!
//! Its launch can end between any two frames, and the next one runs the code around `serve` anew. That goes
//! unnoticed as long as this code changes nothing that outlasts the launch, and no frame changes what it uses.
//!
//! The check is made on a copy of the module, in which `serve` is only a loop around its body.

mod effects;

use std::collections::{HashMap, HashSet};

use warpsmith_abi::Form;
use warpsmith_abi::reflect::{EDGE_OF_SERVE, IS_SERVE_CHECKED, NEXT_FRAME, STATIC_SHARED};

use self::effects::{Effects, PRINT};
pub use self::effects::{Memory, memory_of};
use super::calls::CallGraph;
use super::reflect;
use super::sharing::Findings;
use crate::llvm::{Flow, Function, Instruction, Linkage, Module};
use crate::{Arch, Error, Result};

/// Turns locals into values, and moves nothing into the loop or out of it.
const CLARIFY: &str = "always-inline,globaldce,\
    function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,simplifycfg,\
    loop(loop-unroll-full),sroa,early-cse,simplifycfg,adce)";

const KEEP_STATE: &str = "Keep what outlasts a frame in a `Global`, use it only inside the closure, and give \
    it its first value before the loop starts, with `stream.upload` or another kernel";

/// Runs once `#[inline(always)]` has been obeyed, and before the requests are answered.
pub fn check(module: &Module, arch: Arch, findings: &Findings) -> Result<()> {
    if calls_of(module, IS_SERVE_CHECKED).is_empty() {
        return Ok(());
    }
    let mut copy = module.clone();
    let graph = CallGraph::of(&copy);
    for kernel in copy.kernels() {
        let name = kernel.name();
        if Form::kernel_of(&name) != name || !graph.reach(&name, true).contains(IS_SERVE_CHECKED) {
            kernel.set_linkage(Linkage::Internal);
        }
    }
    copy.run_passes("globaldce", None)?;
    calls_of(&copy, IS_SERVE_CHECKED)
        .iter()
        .for_each(|call| call.replace_with_constant(1));
    reflect::answer(&copy, arch, findings)?;
    let scratch = library_scratch(&copy);
    for function in copy.functions().filter(|function| !function.is_kernel()) {
        let (name, returns) = (
            function.name(),
            function
                .instructions()
                .any(|end| end.flow() == Flow::Return),
        );
        if returns && !name.contains(PRINT) && !graph.recurses(&name, false) {
            function.inline_always();
        }
    }
    // A store's own short loop is unrolled, so that no path seems to skip it. The frames' loop must stay one.
    if let Some(next_frame) = copy.function(NEXT_FRAME) {
        next_frame.add_attribute(copy.attribute("noduplicate"));
    }
    copy.run_passes(CLARIFY, None)?;
    copy.kernels().try_for_each(|kernel| match problem(&copy, kernel, &scratch) {
        None => Ok(()),
        Some((fault, remedy)) => Err(Error::Unsupported {
            function: kernel.name(),
            problem: format!(
                "{fault}. A resident kernel can be launched again between any two frames, and the code \
                 before and after `serve` then runs again. {remedy}"
            ),
        }),
    })
}

fn calls_of<'m>(module: &'m Module, name: &str) -> Vec<Instruction<'m>> {
    (module.function(name)).map_or(Vec::new(), |function| function.call_sites())
}

fn is_call_of(instruction: &Instruction<'_>, name: &str) -> bool {
    (instruction.callee()).is_some_and(|callee| callee.name() == name)
}

/// The device library's own arrays in shared memory, which hold nothing from one of its calls to the next.
fn library_scratch(module: &Module) -> HashSet<Memory> {
    // A mangled name spells out each crate once, after `Cs`, and this one starts with the library's.
    let is_librarys = |function: &Function<'_>| {
        let name = function.name();
        let site = name
            .split_once("14static_address")
            .and_then(|(_, rest)| rest.split_once("4Site"));
        site.is_some_and(|(path, _)| !path.contains("Cs"))
            && function
                .calls()
                .any(|call| is_call_of(&call, STATIC_SHARED))
    };
    let instructions =
        (module.functions().filter(is_librarys)).flat_map(|function| function.instructions());
    let operands = instructions.flat_map(|instruction| instruction.taken());
    (operands
        .flat_map(memory_of)
        .filter(|memory| matches!(memory, Memory::Shared(_))))
    .collect()
}

/// What the kernel does wrong, and what it should do.
fn problem(
    module: &Module,
    kernel: Function<'_>,
    scratch: &HashSet<Memory>,
) -> Option<(&'static str, &'static str)> {
    let serves = kernel.calls().any(|call| is_call_of(&call, NEXT_FRAME));
    if !serves && !calls_of(module, NEXT_FRAME).is_empty() {
        let fault =
            "calls `serve` through a pointer or in a recursion, which hides the code around it";
        return Some((fault, "Call `serve` in the kernel, or in a plain function"));
    }
    let [mut around, mut body] = sides(kernel);
    let escaped = Effects::escaped(module, [&around, &body]);
    around.resolve(&escaped);
    body.resolve(&escaped);

    let is_changed = |memory: &&Memory| body.writes.contains(memory) && !scratch.contains(memory);
    let changed = Vec::from_iter(around.writes.union(&around.reads).filter(is_changed));
    Some(if around.writes.iter().any(Memory::is_lasting) {
        (
            "writes to a buffer or a static outside the closure of `serve`",
            KEEP_STATE,
        )
    } else if changed.iter().any(|memory| memory.is_lasting()) {
        (
            "reads a buffer or a static outside the closure of `serve`, and writes it inside",
            KEEP_STATE,
        )
    } else if changed
        .iter()
        .any(|memory| matches!(memory, Memory::Shared(_) | Memory::SharedParameter(_)))
    {
        (
            "uses shared memory outside the closure of `serve`, and writes it inside",
            KEEP_STATE,
        )
    } else if read_first(kernel).iter().any(|memory| is_changed(&memory)) {
        (
            "reads shared memory in the closure of `serve` that only an earlier frame can have written",
            KEEP_STATE,
        )
    } else if !changed.is_empty() || carries_values(kernel) {
        (
            "lets the closure of `serve` change a local variable that it captures",
            KEEP_STATE,
        )
    } else if around.reads_clock {
        ("reads the clock outside the closure of `serve`", KEEP_STATE)
    } else if around.prints {
        (
            "prints outside the closure of `serve`",
            "Print inside the closure, or on the host",
        )
    } else {
        return None;
    })
}

/// The shared memory that a frame can read before it has stored to that memory or passed a barrier.
fn read_first(kernel: Function<'_>) -> Vec<Memory> {
    let is_shared =
        |memory: &Memory| matches!(memory, Memory::Shared(_) | Memory::SharedParameter(_));
    let (blocks, mut all) = (kernel.blocks(), Effects::default());
    kernel
        .instructions()
        .for_each(|instruction| all.add(instruction));
    let by_id = HashMap::<_, _>::from_iter(blocks.iter().map(|block| (block.id, block)));
    let starts = blocks.iter().filter(|block| {
        block
            .instructions
            .iter()
            .any(|call| is_call_of(call, NEXT_FRAME))
    });
    let is_read_first = |memory: &Memory| {
        let mut pending = Vec::from_iter(starts.clone().flat_map(|block| &block.successors));
        let mut seen = HashSet::new();
        while let Some(id) = pending.pop() {
            // Whether the block's first instruction that matters reads the memory.
            let first = by_id[id].instructions.iter().find_map(|&instruction| {
                let (text, mut own) = (
                    instruction.assembly().unwrap_or_default(),
                    Effects::default(),
                );
                own.add(instruction);
                let writes = own.writes.contains(memory);
                let reads = own.reads.contains(memory) || (writes && text.starts_with("atom"));
                let may_write = writes || own.has_hidden_calls || text.contains("bar");
                (reads || may_write || is_call_of(&instruction, EDGE_OF_SERVE)).then_some(reads)
            });
            match first {
                Some(true) => return true,
                None if seen.insert(id) => pending.extend(&by_id[id].successors),
                _ => {}
            }
        }
        false
    };
    all.writes
        .into_iter()
        .filter(is_shared)
        .filter(is_read_first)
        .collect()
}

/// Whether a local that has become a value passes from one frame to the next. One that is undefined
/// before the first frame is the closure's own.
fn carries_values(kernel: Function<'_>) -> bool {
    let is_carried = |phi: &Instruction<'_>| {
        phi.flow() == Flow::Phi && !(0..phi.taken().len()).any(|at| phi.is_input_undefined(at))
    };
    let mut blocks = kernel.blocks().into_iter().map(|block| block.instructions);
    blocks.any(|block| {
        block.iter().any(|call| is_call_of(call, NEXT_FRAME)) && block.iter().any(is_carried)
    })
}

/// The effects of the code around `serve`, and those of its body. A panic ends the loop for good, so its
/// own do not count.
fn sides(kernel: Function<'_>) -> [Effects; 2] {
    let (blocks, mut sides) = (kernel.blocks(), [Effects::default(), Effects::default()]);
    let by_id = HashMap::<_, _>::from_iter(blocks.iter().map(|block| (block.id, block)));
    let (mut pending, mut seen) = (vec![(&blocks[0], false)], HashSet::new());
    while let Some((block, mut is_inside)) = pending.pop() {
        let panics = (block.instructions.last()).is_some_and(|end| end.flow() == Flow::Unreachable);
        if panics || !seen.insert((block.id, is_inside)) {
            continue;
        }
        for instruction in &block.instructions {
            sides[usize::from(is_inside)].add(*instruction);
            is_inside ^= is_call_of(instruction, EDGE_OF_SERVE);
        }
        pending.extend(block.successors.iter().map(|next| (by_id[next], is_inside)));
    }
    sides
}
