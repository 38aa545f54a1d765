//! cuda/collectives.cu.

use anyhow::Result;
use warpsmith::Device;

use super::{BLOCK, check, group, sum, words};
use crate::cases;

cases! {
    cub_reduces_and_scans_warps,
    cub_reduces_and_scans_blocks,
    cub_moves_counts_and_sorts_tiles,
    cooperative_groups_work_in_tiles_and_partitions,
}

fn cub_reduces_and_scans_warps(device: &Device) -> Result<()> {
    check(device, ["collectives", "cub_warps"], |input, thread| {
        let (warp, lane) = (group(input, thread, 32), thread % 32);
        let small = |count| warp[lane..].iter().take(count).map(|x| x % 100).sum();
        let first = |total: u64| if lane == 0 { total } else { 0 };
        [
            &[
                first(sum(warp)) as u32,
                if lane % 8 == 0 { small(8) } else { 0 },
            ][..],
            &words(first(sum(&warp[..20]))),
            &[
                if lane % 5 == 0 { small(5) } else { 0 },
                sum(&warp[..lane]) as u32,
            ],
            &words(sum(&warp[lane / 16 * 16..=lane])),
        ]
        .concat()
    })
}

fn cub_reduces_and_scans_blocks(device: &Device) -> Result<()> {
    check(device, ["collectives", "cub_blocks"], |input, thread| {
        let (block, rank) = (group(input, thread, BLOCK), thread % BLOCK);
        let (total, most) = (
            sum(block) as u32,
            block.iter().max_by_key(|&&x| x as i32).unwrap(),
        );
        let [reduced, most] = if rank == 0 { [total, *most] } else { [0; 2] };
        let is_head = rank == 0 || (block[rank] ^ block[rank - 1]) & 1 == 1;
        vec![
            reduced,
            most,
            sum(&block[..rank]) as u32,
            total,
            sum(&block[..=rank]) as u32,
            is_head.into(),
        ]
    })
}

fn cub_moves_counts_and_sorts_tiles(device: &Device) -> Result<()> {
    check(device, ["collectives", "cub_tiles"], |input, thread| {
        let (tile, rank) = (group(input, 2 * thread, 2 * BLOCK), thread % BLOCK);
        let own = [2 * rank, 2 * rank + 1];
        let count = tile.iter().filter(|&&x| x as usize % BLOCK == rank).count();
        let mut order = Vec::from_iter(0..tile.len());
        order.sort_by_key(|&index| tile[index] as i32);
        [
            &own.map(|index| if index < 100 { tile[index] } else { 7 })[..],
            &[
                tile[2 * BLOCK - 1 - rank],
                tile[rank],
                tile[BLOCK + rank],
                count as u32,
            ],
            &own.map(|index| tile[order[index]]),
            &own.map(|index| order[index] as u32),
        ]
        .concat()
    })
}

fn cooperative_groups_work_in_tiles_and_partitions(device: &Device) -> Result<()> {
    check(device, ["collectives", "groups"], |input, thread| {
        let [eight, warp, block] = [8, 32, BLOCK].map(|size| group(input, thread, size));
        let alike = || (0..32).filter(|&lane| warp[lane] % 3 == input[thread] % 3);
        vec![
            sum(warp) as u32,
            eight.iter().map(|x| x % 100).max().unwrap(),
            sum(&eight[..=thread % 8]) as u32,
            eight[3],
            (0..8).map(|lane| (eight[lane] & 1) << lane).sum(),
            alike().map(|lane| 1 << lane).sum(),
            alike().filter(|&lane| lane < thread % 32).count() as u32,
            alike().fold(0, |all, lane| all ^ warp[lane]),
            sum(block) as u32,
            block.iter().map(|x| x & 1).sum(),
            4,
        ]
    })
}
