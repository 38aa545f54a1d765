//! The forms of a `.npy` file.

use std::fs::File;

use crate::{Folder, HEADER, as_new, fixture};

/// The kernel sees `data`. And if it writes that, the file becomes the one that NumPy saved.
#[track_caller]
fn assert_holds(name: &str, data: &[u8]) {
    let (folder, file, len) = (Folder::new(), fixture(name), data.len());
    folder.write("saved.npy", &file);
    folder.passes(&format!(
        "copy in:saved.npy out:seen.npy:u8:{len} u32:{len}"
    ));
    assert_eq!(&folder.read("seen.npy")[HEADER..], data, "{name}");

    folder.write("blank.npy", [&file[..HEADER], &vec![0; len]].concat());
    folder.passes(&format!("copy in:seen.npy inout:blank.npy u32:{len}"));
    assert_eq!(folder.read("blank.npy"), file, "{name}");
}

fn floats(len: u8) -> Vec<u8> {
    (1..=len).flat_map(|x| f32::from(x).to_le_bytes()).collect()
}

/// With the command's names for them.
const TYPES: [(&str, &str); 11] = [
    ("i2", "i16"),
    ("i4", "i32"),
    ("i8", "i64"),
    ("u2", "u16"),
    ("u4", "u32"),
    ("u8", "u64"),
    ("f2", "f16"),
    ("f4", "f32"),
    ("f8", "f64"),
    ("c8", "c64"),
    ("c16", "c128"),
];

#[test]
fn every_dtype_arrives_little_endian_and_keeps_its_own_order() {
    for (code, _) in TYPES {
        let little = fixture(&format!("{code}-little"));
        assert_holds(&format!("{code}-little"), &little[HEADER..]);
        assert_holds(&format!("{code}-big"), &little[HEADER..]);
    }
    assert_holds("b1", &[1; 6]);
    assert_holds("i1", &[1, 2, 3, 4, 5, 6]);
    assert_holds("u1", &[1, 2, 3, 4, 5, 6]);
    assert_holds("S2", b"1\x002\x003\x004\x005\x006\0");
    assert_holds("U1-big", &b"123456".map(|digit| [digit, 0, 0, 0]).concat());
    assert_holds("V2", &fixture("u2-little")[HEADER..]);
    assert_holds("float8-e4m3", &[0x38, 0x40, 0x44, 0x48, 0x4a, 0x4c]);
    assert_holds("float8-e5m2", &[0x3c, 0x40, 0x42, 0x44, 0x45, 0x46]);
    assert_holds("date-big", &fixture("i8-little")[HEADER..]);
}

#[test]
fn every_version_and_shape_arrives_in_c_order() {
    for name in ["version-2", "version-3", "matrix", "fortran"] {
        assert_holds(name, &floats(6));
    }
    assert_holds("fortran-3d-big", &floats(24));
    assert_holds("scalar", &floats(1));
    assert_holds("empty", &[]);
    assert_holds("empty-matrix", &[]);
}

#[test]
fn a_new_file_is_what_numpy_would_save() {
    let folder = Folder::new();
    let wide = TYPES.map(|(code, name)| (format!("{code}-little"), format!("{name}:6")));
    let others = [
        ("b1", "bool:6"),
        ("i1", "i8:6"),
        ("u1", "u8:6"),
        ("float8-e4m3", "e4m3:6"),
        ("matrix", "f32:2x3"),
        ("empty", "f32:0"),
        ("empty-matrix", "f32:3x0"),
    ];
    for (name, form) in wide
        .into_iter()
        .chain(others.map(|(a, b)| (a.into(), b.into())))
    {
        let file = fixture(&name);
        folder.write("a.npy", &file);
        folder.passes(&format!(
            "copy in:a.npy out:c.npy:{form} u32:{}",
            file.len() - HEADER
        ));
        assert_eq!(folder.read("c.npy"), as_new(&name), "{name}");
    }
}

fn with_header(text: &str, data: &[u8]) -> Vec<u8> {
    let len = (text.len() as u32 + 1).to_le_bytes();
    [b"\x93NUMPY\x02\0", &len[..], text.as_bytes(), b"\n", data].concat()
}

fn with_shape(shape: &str) -> Vec<u8> {
    with_header(
        &format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}"),
        &[],
    )
}

#[test]
fn headers_from_other_writers_are_read() {
    let folder = Folder::new();
    for text in [
        "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3,), }  ",
        r#"{"shape":(6,),"fortran_order":True,"descr":"=f4"}"#,
    ] {
        folder.write("b.npy", with_header(text, &floats(6)));
        folder.passes("copy in:b.npy out:c.npy:f32:6 u32:24");
        assert_eq!(folder.read("c.npy"), as_new("f4-little"));
    }
}

#[test]
fn a_broken_or_unusable_file_is_refused_with_its_cause() {
    let (folder, good) = (Folder::new(), fixture("f4-little"));
    let edit = |at: usize, byte| [&good[..at], &[byte], &good[at + 1..]].concat();
    let cases = [
        (vec![], "the file is empty"),
        (b"1,2,3\n".into(), "not a .npy file"),
        (b"PK\x03\x04".into(), "numpy.savez"),
        (good[..7].into(), "no end before byte 7"),
        (good[..50].into(), "no end before byte 50"),
        (
            good[..140].into(),
            "ends at byte 140: the shape [6] needs 24 bytes of data, but there are 12",
        ),
        (good.repeat(2), "byte 152: more follows"),
        (edit(6, 4), "unknown version number: 4.0"),
        (edit(22, b'z'), "\"<z4\" is not a dtype"),
        (edit(44, b'f'), "its header is damaged"),
        (
            [&good[..8], b"\xff\xff", &good[10..]].concat(),
            "shorter than it claims",
        ),
        (
            with_header("{'descr': '<f4'}", &[]),
            "missing key: fortran_order",
        ),
        (with_shape("(-1,)"), "illegal value for key shape: (-1,)"),
        (with_shape(&"(".repeat(100_000)), "no end before byte 10012"),
        (with_shape(&"(".repeat(1000)), "too many brackets"),
        (
            with_shape("(1000000000000,)"),
            "needs 4000000000000 bytes of data, but there are 0",
        ),
        (
            with_shape("(4294967296, 4294967296)"),
            "too large for any memory",
        ),
        (fixture("long-double"), "long doubles"),
        (fixture("objects"), "Python objects"),
        (fixture("fields"), "its dtype has fields"),
    ];
    for (file, message) in cases {
        folder.write("b.npy", file);
        folder.fails("copy inout:b.npy out:c.npy:f32:6 u32:0", 2, message);
    }
    folder.fails(
        "copy in:a.npy in:none.npy u32:0",
        2,
        "argument 1 (`in:none.npy`): No such file",
    );
}

/// The files are sparse. Reading either would take far longer than any test may.
#[test]
fn what_is_past_a_limit_is_refused_unread() {
    let (folder, header) = (Folder::new(), with_shape("(100000000000,)"));
    folder.write("huge.npy", &header);
    let file = File::options()
        .write(true)
        .open(folder.path("huge.npy"))
        .unwrap();
    file.set_len(header.len() as u64 + 400_000_000_000).unwrap();
    folder.fails(
        "copy in:huge.npy in:a.npy u32:0",
        2,
        "need 400000000024 bytes",
    );
    folder.fails("run huge.npy copy --grid 1 --block 1", 2, "limit of 64 MiB");
    folder.fails("copy in:a.npy out:c.npy:u8:5000000000 u32:0", 2, "--memory");
    folder.fails(
        "copy in:a.npy out:c.npy:u8:2000000 u32:0 --memory 1MiB",
        2,
        "memory is 1048576",
    );
    folder.passes("copy in:a.npy out:c.npy:u8:2000000 u32:0 --memory 3MiB");
}
