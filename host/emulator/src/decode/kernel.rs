//! What a launch must know of a kernel: the bounds on its block, and where its shared memory lies.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use warpsmith_ptx::{Header, Signature};

use super::{Decoded, Linker};
use crate::program::Kernel;
use crate::{Extent, limits};

impl Linker<'_> {
    /// The `.shared` variables of `routine` and of everything that it may call.
    fn reachable_shared(&mut self, routine: usize) -> Decoded<BTreeSet<u32>> {
        let (mut seen, mut pending, mut shared) =
            (BTreeSet::from([routine]), vec![routine], BTreeSet::new());
        while let Some(uses) = pending.pop().map(|routine| &self.uses[routine]) {
            shared.extend(&uses.shared);
            let indirect = uses
                .calls_indirectly
                .then_some(&self.address_taken)
                .into_iter()
                .flatten();
            self.links += uses.shared.len() + uses.callees.len() + indirect.clone().count();
            if self.links > limits::LINKS {
                let limit = limits::LINKS;
                return Err(format!(
                    "the kernels reach more than {limit} calls and shared variables in all"
                ));
            }
            pending.extend(
                uses.callees
                    .iter()
                    .chain(indirect)
                    .filter(|&&callee| seen.insert(callee)),
            );
        }
        Ok(shared)
    }

    pub fn kernel(&mut self, routine: usize, header: &Header) -> Decoded<Kernel> {
        let (signature, name) = (Signature::of(header), header.name);
        let (dynamic, fixed): (Vec<_>, Vec<_>) = (self.reachable_shared(routine)?.into_iter())
            .map(|id| (id, self.shared[id as usize]))
            .partition(|(_, variable)| variable.is_extern);
        let mut end = 0;
        let mut shared_offsets: FxHashMap<_, _> = fixed
            .iter()
            .map(|(id, variable)| (*id, variable.place(&mut end) as u32))
            .collect();
        for (what, bytes, limit) in [
            ("parameters", signature.bytes(), limits::PARAM_BYTES),
            ("static shared memory", end, limits::STATIC_SHARED_BYTES),
        ] {
            if bytes > limit {
                return Err(format!(
                    "`{name}` has {bytes} bytes of {what}; the limit is {limit}"
                ));
            }
        }
        let dynamic_align = dynamic
            .iter()
            .map(|(_, variable)| variable.align.max(16))
            .max()
            .unwrap_or(1);
        let dynamic_shared_offset = end.next_multiple_of(dynamic_align) as u32;
        shared_offsets.extend(dynamic.iter().map(|(id, _)| (*id, dynamic_shared_offset)));
        let shared_names = fixed.iter().chain(&dynamic).map(|(id, variable)| {
            let address = shared_offsets[id].into();
            let bytes = if variable.is_extern {
                0
            } else {
                variable.size as u64
            };
            (variable.name.to_owned(), Extent { address, bytes })
        });
        let shared_names = shared_names.collect();

        let size = |wanted: &str| {
            let (_, numbers) = header
                .directives
                .iter()
                .find(|(directive, _)| *directive == wanted)?;
            Some([0, 1, 2].map(|axis| numbers.get(axis).copied().unwrap_or(1)))
        };
        let required_block = size("reqntid");
        let threads = required_block
            .or(size("maxntid"))
            .map(|size| size.into_iter().fold(1, u32::saturating_mul));
        Ok(Kernel {
            signature,
            routine,
            max_threads: threads.unwrap_or(u32::MAX).min(limits::BLOCK_THREADS),
            required_block,
            required_cluster: size("reqnctapercluster"),
            needs_cluster: size("explicitcluster").is_some(),
            max_cluster_blocks: size("maxclusterrank")
                .map_or(limits::CLUSTER_BLOCKS, |[most, ..]| {
                    most.min(limits::CLUSTER_BLOCKS)
                }),
            shared_offsets,
            shared_names,
            static_shared_bytes: end as u32,
            dynamic_shared_offset,
            targets: OnceLock::new(),
        })
    }
}
