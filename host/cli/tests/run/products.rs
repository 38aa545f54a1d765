//! Triton's `tl.dot`, against NumPy's products: see `triton/generate.py`.

use std::fs;
use std::path::Path;

use crate::{Folder, HEADER};

/// The file's stem, the matrices' type, and the launch.
const KERNELS: [(&str, &str, &str); 8] = [
    (
        "product.f16.sm_80",
        "f16",
        "--grid 2 --block 128 --arch sm_80",
    ),
    ("product.f16.sm_90", "f16", "--grid 2 --block 128"),
    (
        "product.tf32.sm_80",
        "tf32",
        "--grid 2 --block 128 --arch sm_80",
    ),
    ("product.tf32.sm_90", "tf32", "--grid 2 --block 128"),
    ("product.clusters", "f16", "--grid 2 --block 128"),
    ("tiled_product", "f16", "--grid 2 --block 128"),
    ("tiled_product.specialised", "f16", "--grid 1 --block 384"),
    ("product.small", "f16", "--grid 5 --block 128"),
];

fn fixture(name: &str) -> Vec<u8> {
    fs::read(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("tests/triton")
            .join(name),
    )
    .unwrap()
}

/// A folder with the kernel, once `change` is made to it, and the line that runs it.
fn prepare(
    (stem, ty, launch): (&str, &str, &str),
    change: impl Fn(String) -> String,
) -> (Folder, String) {
    let (folder, ptx) = (
        Folder::new(),
        String::from_utf8(fixture(&format!("{stem}.ptx"))).unwrap(),
    );
    let shared = ptx
        .split("It needs ")
        .nth(1)
        .unwrap()
        .split(' ')
        .next()
        .unwrap();
    let kernel = stem.split('.').next().unwrap();
    // Triton makes its tensor maps in the first of the two arrays that it adds.
    let arguments =
        "in:a.npy in:b.npy out:c.npy:f32:1280 i32:80 i32:16 i32:144 out:maps.npy:u8:1024 u64:0";
    let line = format!("run t.ptx {kernel} {launch} --shared {shared} {arguments}");
    folder.write("t.ptx", change(ptx));
    folder.write("a.npy", fixture(&format!("a.{ty}.npy")));
    folder.write("b.npy", fixture(&format!("b.{ty}.npy")));
    (folder, line)
}

#[test]
fn each_matches_numpy() {
    for kernel @ (stem, ty, _) in KERNELS {
        let (folder, line) = prepare(kernel, |ptx| ptx);
        let expected = fixture(&format!("c.{ty}.npy"));
        // The elements are about 12 in size, and `tf32` drops all but 10 bits of each factor's fraction.
        let bound = if ty == "tf32" { 0.05 } else { 1e-4 };
        for seed in 0..3 {
            folder.passes(&format!("{line} --seed {seed}"));
            let found = folder.read("c.npy");
            let (found, expected) = (
                found[HEADER..].as_chunks().0,
                expected[HEADER..].as_chunks().0,
            );
            assert_eq!(found.len(), expected.len());
            for (&found, &expected) in found.iter().zip(expected) {
                let error = f64::from(f32::from_le_bytes(found)) - f64::from_le_bytes(expected);
                assert!(error.abs() < bound, "{stem} is off by {error}");
            }
        }
    }
}

#[test]
fn the_loss_of_a_wait_or_a_fence_is_found() {
    for (kernel, instruction, report) in [
        (0, "cp.async.wait_group", "missing wait"),
        (1, "fence.proxy.async", "missing proxy fence"),
        (3, "wgmma.wait_group.sync.aligned 1", "still being read"),
        (
            5,
            "wgmma.wait_group.sync.aligned 0",
            "a register is touched",
        ),
        (5, "cp.async.bulk.wait_group \t0", "a block exits while"),
        (6, "@!complete bra", "missing wait"),
    ] {
        let (folder, line) = prepare(KERNELS[kernel], |ptx| ptx.replace(instruction, "//"));
        folder.fails(&line, 1, report);
    }
}

#[test]
fn a_cluster_must_be_the_one_that_the_kernel_requires() {
    let (folder, line) = prepare(KERNELS[4], |ptx| ptx);
    folder.passes(&format!("{line} --cluster 2"));
    folder.fails(&format!("{line} --cluster 1"), 2, "the kernel requires");

    let (folder, line) = prepare(KERNELS[4], |ptx| ptx.replace(".reqnctapercluster", "//"));
    folder.passes(&format!("{line} --cluster 2"));
    folder.fails(&line, 2, "needs the size of a cluster");
}
