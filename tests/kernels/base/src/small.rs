//! Kernels that do next to nothing, so that a benchmark of graphs times the graph.

use warpsmith_std::prelude::*;

/// Counts one turn of a loop, and says whether there have been fewer than `limit`.
#[kernel]
pub fn count_turn(turns: InOut<u32>, limit: u32, go_on: Out<u32>) {
    for (turns, go_on) in turns.zip(go_on) {
        *turns += 1;
        go_on.set(u32::from(*turns < limit));
    }
}

/// Sets every element to `table[at]`, or to 0 if there is none.
#[kernel]
pub fn pick_one(table: &[f32], at: usize, out: Out<f32>) {
    let value = table.get(at).copied().unwrap_or(0.0);
    out.indices().map(|_| value).store(out);
}
