//! Kernels, scalars, options and exit codes.

use std::collections::BTreeSet;

use crate::{Folder, HEADER, PTX, as_new, fixture};

#[test]
fn scalars_arrive() {
    let folder = Folder::new();
    folder.passes("run k.ptx echo --grid 1 --block 1 out:c.npy:u8:24 f64:-inf i64:-3 f32:1e-1 f16:1.5 u8:0xfe");
    let expected = [
        &f64::NEG_INFINITY.to_le_bytes()[..],
        &(-3_i64).to_le_bytes(),
        &0.1_f32.to_le_bytes(),
        &[0, 0x3e, 0xfe, 0],
    ];
    assert_eq!(folder.read("c.npy")[HEADER..], expected.concat());
}

fn shape(folder: &Folder, prefix: &str, options: &str) -> Vec<u32> {
    folder.passes(&format!(
        "{prefix} run k.ptx shape out:c.npy:u32:7 {options}"
    ));
    let words = folder.read("c.npy")[HEADER..].as_chunks().0.to_vec();
    words.into_iter().map(u32::from_le_bytes).collect()
}

#[test]
fn the_launch_has_the_shape_that_is_asked_for() {
    let found = shape(
        &Folder::new(),
        "",
        "--grid 2,3,4 --block 1,5,6 --shared 64KiB",
    );
    assert_eq!(found[..6], [720, 3, 4, 5, 6, 65_536]);
    assert_eq!(
        shape(&Folder::new(), "", "--grid 2x100 --block 1")[..2],
        [200, 100]
    );

    // These commas could part thousands, but the kernel has two dimensions.
    let folder = Folder::new();
    folder.write("k.ptx", PTX.replace("%ctaid.x", "%ctaid.y"));
    assert_eq!(
        shape(&folder, "", "--grid 2,100 --block 1")[..2],
        [200, 100]
    );
}

#[test]
fn the_seed_chooses_the_schedule() {
    let (folder, launch) = (Folder::new(), "--grid 4 --block 64");
    let last_block = |seed| {
        let by_option = shape(
            &folder,
            "WARPSMITH_SEED=99",
            &format!("{launch} --seed {seed}"),
        );
        assert_eq!(
            shape(&folder, &format!("WARPSMITH_SEED={seed}"), launch),
            by_option
        );
        by_option[6]
    };
    assert!((0..10).map(last_block).collect::<BTreeSet<_>>().len() > 1);
}

#[test]
fn a_fault_exits_with_1_and_changes_no_file() {
    let folder = Folder::new();
    folder.write("old.npy", fixture("u1"));
    for to in ["out:new.npy:f32:5", "out:old.npy:f32:5"] {
        folder.fails(&format!("copy inout:a.npy {to} u32:24"), 1, "`copy`");
    }
    folder.write("b.npy", fixture("u1"));
    folder.fails("copy in:a.npy inout:b.npy u32:24", 1, "`copy`");

    let count = "run k.ptx count --grid 1 --block 1 u32:100000";
    folder.passes(count);
    folder.fails(&format!("{count} --step-limit 1000"), 1, "`count`");
}

#[test]
fn a_wrong_call_exits_with_2_and_says_why() {
    let folder = Folder::new();
    let cases = [
        (
            "copy in:a.npy inout:a.npy",
            "has 3 PTX parameters, but was given 2 arguments",
        ),
        (
            "copy in:a.npy out:c.npy:u8:1 u64:1",
            "argument 2 (`u64:1`): kernel `copy`: PTX parameter 2 is an integer of 4 bytes",
        ),
        ("copy in:a.npy in:a.npy f32:1", "but was given f32"),
        ("copy in:a.npy in:a.npy in:a.npy", "but was given a pointer"),
        ("copy a.npy", "argument 0 (`a.npy`): expected a scalar"),
        ("copy float:1", "`float` is not a kind of argument"),
        ("copy in:", "name is missing"),
        ("copy u8:256", "not a whole number from 0 to 255"),
        ("copy u32:-1", "not a whole number from 0"),
        ("copy f32:2,5", "`2,5` is not a number"),
        ("copy f16:1e5", "too large for f16"),
        ("copy f32:1e-50", "too small for f32"),
        ("copy --arch 86", "a name such as `sm_86`"),
        ("copy --arch sm_9", "architecture 9 are not known"),
        (
            "copy --arch sm_86 --shared 100KiB in:a.npy in:a.npy u32:0",
            "101376",
        ),
        (
            "run k.ptx count --grid 1,024 --block 1 u32:1",
            "write `1024`",
        ),
        (
            "run k.ptx count --grid 1,000,000 --block 1 u32:1",
            "write `1000000`",
        ),
        (
            "run k.ptx count --grid 16,384 --block 1 u32:1",
            "Write `16384` for one dimension, or `16x384x1`",
        ),
        (
            "run k.ptx count --grid 1 --block 1,024 u32:1",
            "write `1024`",
        ),
        (
            "run k.ptx count --grid 1 --block 1,128 u32:1",
            "dimensions of --block",
        ),
        ("copy out:c.npy", "expected `out:FILE:TYPE:LEN`"),
        ("copy out:c.npy:float:1", "`float` is not a type of element"),
        ("copy out:c.npy:f32:1,000", "`1,000` is not a length"),
        ("copy --shared 1MiB in:a.npy in:a.npy u32:0", "shared"),
        (
            "run k.ptx cop --grid 1 --block 1",
            "no kernel `cop`; it has [copy, echo, shape, count]",
        ),
        (
            "run k.ptx count --grid 0 --block 1 u32:1",
            "the grid's x extent is 0",
        ),
        (
            "run k.ptx count --grid 1 --block 64,32 u32:1",
            "threads in a block is 2048",
        ),
        (
            "run k.ptx count --grid 1,1,1,1 --block 1",
            "one to three whole numbers",
        ),
        ("run k.ptx count --grid 1", "--block"),
        (
            "run none.ptx count --grid 1 --block 1",
            "none.ptx: No such file",
        ),
        (
            "run a.npy count --grid 1 --block 1",
            "a.npy: line 1 has a NUL byte",
        ),
        (
            "WARPSMITH_DEVICE=cpu copy",
            "`cpu` is not valid for WARPSMITH_DEVICE",
        ),
        (
            "WARPSMITH_DEVICE=gpu:999 copy in:a.npy in:a.npy u32:0",
            "error: ",
        ),
        (
            "WARPSMITH_SEED=x copy",
            "`x` is not valid for WARPSMITH_SEED",
        ),
    ];
    for (line, message) in cases {
        folder.fails(line, 2, message);
    }
    folder.write(
        "k.ptx",
        PTX.replace("ld.u8", "load.u8").replace('\n', "\r\n"),
    );
    folder.fails(
        "copy in:a.npy in:a.npy u32:0",
        2,
        "k.ptx: cannot load the PTX: PTX line 21, column 5",
    );
}

#[test]
fn ptx_is_read_as_editors_and_shells_save_it() {
    let windows = format!("\u{feff}{}", PTX.replace('\n', "\r\n"));
    for ptx in [
        windows.clone().into_bytes(),
        PTX.replace('\n', "\r").into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        [b"// caf\xe9\n", PTX.as_bytes(), b"\0"].concat(),
    ] {
        let folder = Folder::new();
        folder.write("k.ptx", ptx);
        folder.passes("copy in:a.npy out:c.npy:f32:6 u32:24");
        assert_eq!(folder.read("c.npy"), as_new("f4-little"));
    }
}

#[test]
fn a_rust_kernel_runs_from_a_pipe() {
    let folder = Folder::new();
    let ptx = format!(
        r#"<("$0" warpsmith ptx '{}/../../gpu/kernels')"#,
        env!("CARGO_MANIFEST_DIR")
    );
    folder.passes(&format!(
        "run {ptx} increment --grid 2 --block 32 inout:a.npy u64:6 f32:0.5"
    ));
    let expected = [1.5_f32, 2.5, 3.5, 4.5, 5.5, 6.5].map(f32::to_le_bytes);
    assert_eq!(folder.read("a.npy")[HEADER..], expected.concat());

    folder.write("b.npy", fixture("f8-little"));
    let line = format!("run {ptx} increment --grid 2 --block 32 inout:b.npy u64:6 f32:0.5");
    folder.fails(
        &line,
        2,
        "float64, but the kernel takes its elements for float32",
    );
}
