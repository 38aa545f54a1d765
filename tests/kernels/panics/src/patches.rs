//! Kernels that write 1 to some of an output, or to all of it. Each takes a mask of zeros and ones.

use warpsmith_std::prelude::*;

macro_rules! writers {
    ($($(#[$doc:meta])* $name:ident($mask:ident: $input:ty, $out:ident: $output:ty) $body:block)*) => {$(
        $(#[$doc])*
        #[kernel]
        pub fn $name($mask: $input, $out: $output) $body
    )*};
}

writers! {
    /// Some: where the mask is 0.
    patch(mask: In<u32>, out: Out<u32>) {
        for (mask, slot) in mask.zip(out) {
            if mask == 0 {
                slot.set(1);
            }
        }
    }
    /// Some, in a closure.
    patch_each(mask: In<u32>, out: Out<u32>) {
        mask.zip(out).for_each(|(mask, slot)| _ = (mask == 0).then(|| slot.set(1)));
    }
    /// Some: each thread's first.
    patch_firsts(_mask: In<u32>, out: Out<u32>) {
        out.own_part().take(1).for_each(|slot| slot.set(1));
    }
    /// All or none, as the mask's first element says.
    fill_if(mask: In<u32>, out: Out<u32>) {
        if mask.as_slice()[0] == 1 {
            mask.map(|_| 1).store(out);
        }
    }
    /// All, by either branch.
    fill_by_branches(mask: In<u32>, out: Out<u32>) {
        for (mask, slot) in mask.zip(out) {
            if mask == 0 {
                slot.set(1);
                continue;
            }
            slot.set(1 / mask);
        }
    }
    /// All, past CUDA's usual guard.
    fill_guarded(mask: In<u32>, out: Out<u32>) {
        if (thread::index_1d() as usize) < out.len() {
            mask.map(|_| 1).store(out);
        }
    }
    /// Some: the rows whose mask has a 0.
    patch_rows(mask: InRows<u32>, out: OutRows<u32>) {
        for (mask, out) in mask.zip(out).into_iter().filter(|(mask, _)| mask.min() == 0) {
            mask.map(|_| 1).store(out);
        }
    }
    /// All, row by row.
    fill_rows(mask: InRows<u32>, out: OutRows<u32>) {
        mask.zip(out).for_each(|(_, out)| {
            for slot in out {
                slot.set(1);
            }
        });
    }
    /// Some: the elements of the rows whose mask has a 0.
    patch_per_row(mask: InRows<u32>, out: OutPerRow<u32>) {
        for (mask, slot) in mask.zip(out) {
            if mask.min() == 0 {
                slot.set(1);
            }
        }
    }
    /// All, by each team's first thread.
    fill_per_row(mask: InRows<u32>, out: OutPerRow<u32>) {
        for (_, slot) in mask.zip(out) {
            if thread::is_leader() {
                slot.set(1);
            }
        }
    }
    /// Some: the tiles whose mask starts with a 0.
    patch_tiles(mask: Matrix<u32>, out: OutTiles<u32, 2, 4>) {
        for tile in out.filter(|tile| mask[tile.origin()] == 0) {
            tile.fill(|_, _| 1);
        }
    }
    /// All, tile by tile.
    fill_tiles(_mask: Matrix<u32>, out: OutTiles<u32, 2, 4>) {
        out.for_each(|tile| tile.fill(|_, _| 1));
    }
    /// All or none, as the mask's first element says.
    total_if(mask: In<u32>, out: Total<u32>) {
        if mask.as_slice()[0] == 1 {
            mask.reduce(Max, out);
        }
    }
    /// All.
    total(mask: In<u32>, out: Total<u32>) {
        mask.reduce(Max, out);
    }
}
