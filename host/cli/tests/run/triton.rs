//! Triton's kernels, in which two warps hold each element: see `triton/generate.py`.

use crate::{Folder, HEADER};

const TOTAL: &str = include_str!("../triton/total.ptx");
const SORT: &str = include_str!("../triton/sort.ptx");
const RUNNING_TOTAL: &str = include_str!("../triton/running_total.ptx");

/// The numbers below 64, shuffled.
fn input() -> impl Iterator<Item = f32> {
    (0..64_u16).map(|i| f32::from(i * 37 % 64))
}

/// A folder with the kernel and its input, and the line that runs it.
fn prepare(ptx: &str, kernel: &str, len: usize) -> (Folder, String) {
    let folder = Folder::new();
    folder.passes("copy in:a.npy out:x.npy:f32:64 u32:0");
    let mut file = folder.read("x.npy")[..HEADER].to_vec();
    file.extend(input().flat_map(f32::to_le_bytes));
    folder.write("x.npy", file);
    folder.write("t.ptx", ptx);
    let launch = "--grid 1 --block 128 --shared 256";
    (
        folder,
        format!("run t.ptx {kernel} {launch} in:x.npy out:y.npy:f32:{len} u64:0 u64:0"),
    )
}

#[test]
fn sums_and_sorts_run_clean() {
    let running = input().scan(0.0, |sum, x| {
        *sum += x;
        Some(*sum)
    });
    for (ptx, kernel, expected) in [
        (TOTAL, "total", vec![2016.0]),
        (SORT, "sort", (0..64_u16).map(f32::from).collect()),
        (RUNNING_TOTAL, "running_total", running.collect()),
    ] {
        let (folder, line) = prepare(ptx, kernel, expected.len());
        let expected = Vec::from_iter(expected.into_iter().flat_map(f32::to_le_bytes));
        for seed in 0..4 {
            folder.passes(&format!("{line} --seed {seed}"));
            assert_eq!(folder.read("y.npy")[HEADER..], expected, "{kernel}");
        }
    }
}

#[test]
fn a_sorted_array_must_have_the_type_of_its_input() {
    let (folder, line) = prepare(SORT, "sort", 64);
    let message = "int32, but the kernel takes its elements for float32";
    folder.fails(&line.replace("y.npy:f32", "y.npy:i32"), 2, message);
}

#[test]
fn the_loss_of_any_one_barrier_is_a_race_unless_the_checks_are_off() {
    for (ptx, kernel) in [(TOTAL, "total"), (SORT, "sort")] {
        let barriers = Vec::from_iter(ptx.match_indices("bar.sync"));
        assert!(!barriers.is_empty());
        for (at, _) in barriers {
            let (folder, line) = prepare(&format!("{}//{}", &ptx[..at], &ptx[at..]), kernel, 64);
            folder.fails(&line, 1, "data race");
            folder.passes(&format!("{line} --no-checks"));
        }
    }
}
