//! How files are named and replaced.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use anyhow::Result;

use crate::{Folder, HEADER, as_new, fixture};

#[test]
fn a_path_may_hold_spaces_colons_and_any_bytes() {
    let folder = Folder::new();
    folder.passes("copy in:a.npy 'out:-at 12:30:f32.npy:f32:6' u32:24");
    folder.passes(r"copy 'inout:-at 12:30:f32.npy' out:$'\xff':f32:6 u32:24");
    folder.passes(r"copy in:<(cat $'\xff') out:c:f32:6 u32:24");
    assert_eq!(folder.read("c"), as_new("f4-little"));
}

#[test]
fn an_input_is_never_changed_unless_it_is_an_output_too() {
    let folder = Folder::new();
    folder.write("b.npy", fixture("u1"));
    folder.passes("copy in:b.npy in:a.npy u32:6");
    assert_eq!(folder.read("a.npy"), fixture("f4-little"));
    folder.passes("copy in:b.npy out:b.npy:u8:4 u32:2");
    assert_eq!(folder.read("b.npy")[HEADER..], [1, 2, 0, 0]);
}

#[test]
fn an_output_may_replace_an_empty_file() {
    let folder = Folder::new();
    folder.write("c", "");
    folder.passes("copy in:a.npy out:c:f32:6 u32:24");
    assert_eq!(folder.read("c"), as_new("f4-little"));
}

#[test]
fn links_and_permissions_are_kept() -> Result<()> {
    let folder = Folder::new();
    let mode = |name| fs::metadata(folder.path(name)).map(|file| file.permissions().mode() & 0o777);
    fs::create_dir(folder.path("links"))?;
    symlink("../a.npy", folder.path("links/old"))?;
    symlink("../new.npy", folder.path("links/new"))?;
    fs::set_permissions(folder.path("a.npy"), Permissions::from_mode(0o660))?;

    folder.passes("umask 027; copy inout:links/old out:links/new:f32:6 u32:24");
    assert!(folder.path("links/old").is_symlink() && folder.path("links/new").is_symlink());
    assert_eq!(folder.read("new.npy"), as_new("f4-little"));
    assert_eq!([mode("a.npy")?, mode("new.npy")?], [0o660, 0o640]);
    assert_eq!(folder.contents().len(), 4);
    Ok(())
}

#[test]
fn an_output_that_cannot_be_written_is_refused() -> Result<()> {
    let folder = Folder::new();
    symlink("a.npy", folder.path("link"))?;
    symlink("loop", folder.path("loop"))?;
    folder.write("notes.npy", "1, 2, 3");
    folder.write("locked", "");
    fs::set_permissions(folder.path("locked"), Permissions::from_mode(0o444))?;
    fs::create_dir(folder.path("shut"))?;
    fs::set_permissions(folder.path("shut"), Permissions::from_mode(0o555))?;
    let mut cases = vec![
        ("./a.npy", "argument 0 (`inout:a.npy`) writes the same file"),
        ("link", "writes the same file"),
        ("k.ptx", "would overwrite the PTX"),
        (
            "notes.npy",
            "would overwrite a file that is not a .npy file",
        ),
        ("locked", "read-only"),
        ("shut", "not a regular file"),
        ("new/", "names a folder"),
        ("none/c.npy", "its folder none: No such file"),
        ("loop", "symbolic links"),
    ];
    // Nothing is shut to root.
    if tempfile::tempfile_in(folder.path("shut")).is_err() {
        cases.push(("shut/c.npy", "shut: permission denied"));
    }
    for (path, message) in cases {
        folder.fails(
            &format!("copy inout:a.npy out:{path}:f32:6 u32:24"),
            2,
            message,
        );
    }
    Ok(())
}

#[test]
fn a_failure_while_writing_the_second_file_changes_neither() {
    let folder = Folder::new();
    folder.write("old.npy", fixture("u1"));
    let outputs = "out:old.npy:u8:1 out:large.npy:u8:100000";
    let line = format!("trap '' XFSZ; ulimit -f 8; copy {outputs} u32:1");
    folder.fails(
        &line,
        2,
        "cannot write argument 1 (`out:large.npy:u8:100000`): File too large",
    );
}
