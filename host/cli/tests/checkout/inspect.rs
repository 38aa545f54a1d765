//! `inspect`.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{root, run, script};

/// `k` calls a function with no lines, which has a barrier. The other variable in shared memory is not its own.
const PTX: &str = r#".version 8.0
.target sm_90 // .target sm_75
.address_size 64
.file 1 "a \042b\042.cu"
.shared .align 8 .b8 own[1024];
.shared .align 8 .b8 other[64];
.func meet() { .reg .b32 %x; bar.sync 0; bar.warp.sync -1; ld.shared.b32 %x, [own+4]; }
.entry k(.param .u64 p) .reqntid 32, 4 {
    .local .align 4 .b8 array[24];
    .reg .b64 %p; .reg .b32 %x<4>;
    ld.param.u64 %p, [p];
    ld.global.u8 %x0, [%p];
    .loc 1 7 1
    ld.global.v4.b32 {%x0, %x1, %x2, %x3}, [%p];
    ld.global.v4.b32 {%x0, %x1, %x2, %x3}, [%p+16];
    .loc 1 8 1
    st.local.b32 [array], %x0;
    call meet;
}
.entry kk() { ret; }"#;

/// What `ptxas` 13.0 prints, with other numbers.
const PTXAS: &str = "ptxas info    : Compiling entry function 'kk' for 'sm_90'
ptxas info    : Function properties for kk
    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas info    : Used 4 registers, used 0 barriers
ptxas info    : Compiling entry function 'k' for 'sm_90'
ptxas info    : Function properties for k
    40 bytes stack frame, 16 bytes spill stores, 20 bytes spill loads
ptxas info    : Used 65 registers, used 1 barriers, 1024 bytes smem";

fn folder() -> Result<TempDir> {
    let folder = TempDir::with_prefix("an inspection ")?;
    fs::write(folder.path().join("k.ptx"), PTX)?;
    Ok(folder)
}

/// Runs it with no programs but those in `folder`.
fn inspect(folder: &Path, args: &[&str]) -> Result<(bool, String)> {
    run(&[&["inspect"], args].concat(), |tool| {
        (tool.current_dir(folder).env("PATH", folder)).env("WARPSMITH_DEVICE", "emulator")
    })
}

fn words(text: &str) -> Vec<String> {
    let line = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
    text.lines().map(line).collect()
}

#[test]
fn the_tables_have_each_line_and_say_how_to_get_the_registers() -> Result<()> {
    let (passed, text) = inspect(folder()?.path(), &["k.ptx", "k"])?;
    assert!(passed && text.contains("`cuda-nvcc-tools`"), "{text}");
    let expected = [
        "k for sm_90",
        "a \"b\".cu:7 2 x 16-byte global load",
        "a \"b\".cu:8 1 x 4-byte local store, 1 x 4-byte shared load, 1 x barrier",
        "PTX line 12 1 x 1-byte global load",
    ];
    assert_eq!(words(&text)[..4], expected);
    assert_eq!(words(&text)[6], "k sm_90 16,1 24 0 1 1024 ? ? ? ?");
    Ok(())
}

#[test]
fn a_call_before_an_exit_is_a_panic_only_if_it_never_returns() -> Result<()> {
    let folder = folder()?;
    for (end, expected) in [("ret", "1 x barrier"), ("trap", "1 x other panic")] {
        let ptx = PTX.replace("[own+4]; }", &format!("[own+4]; {end}; }}"));
        fs::write(
            folder.path().join("k.ptx"),
            ptx.replace("call meet;", "call meet; exit;"),
        )?;
        let (passed, text) = inspect(folder.path(), &["k.ptx", "k"])?;
        assert!(passed && words(&text)[2].ends_with(expected), "{text}");
    }
    Ok(())
}

#[test]
fn ptxas_adds_registers_spills_and_occupancy_unless_it_fails() -> Result<()> {
    let folder = folder()?;
    let ptxas = folder.path().join("ptxas");
    script(&ptxas, &format!("echo \"{PTXAS}\" >&2"))?;
    let (passed, text) = inspect(folder.path(), &["k.ptx"])?;
    // A thread gets 72 registers, so each scheduler holds 7 warps.
    for row in [
        "k sm_90 16,1 24 0 1 1024 65 16 40 896",
        "kk sm_90 - 0 0 0 0 4 0 0 2048",
    ] {
        assert!(passed && words(&text).contains(&row.into()), "{text}");
    }

    script(&ptxas, "echo 'too new for me' >&2; exit 1")?;
    let (passed, text) = inspect(folder.path(), &["k.ptx"])?;
    assert!(
        passed && text.contains("too new for me") && text.contains('?'),
        "{text}"
    );
    Ok(())
}

#[test]
fn it_says_what_is_wrong_with_its_arguments() -> Result<()> {
    let folder = folder()?;
    fs::write(folder.path().join("bad.ptx"), "fn main() {}")?;
    let cases: [(&[&str], &str); 4] = [
        (
            &["k.ptx", "q"],
            "no kernel or entry point `q`. Its kernels are k, kk",
        ),
        (
            &["k.ptx", "--arch", "sm_80"],
            "not for that target, but for sm_90",
        ),
        (&["bad.ptx"], "bad.ptx: PTX line 1"),
        (&["nothing"], "nothing: No such file"),
    ];
    for (args, message) in cases {
        let (passed, text) = inspect(folder.path(), args)?;
        assert!(!passed && text.contains(message), "{text}");
    }
    let (passed, text) = run(&["inspect", "src"], |tool| tool)?;
    assert!(!passed && text.contains("it has no Cargo.toml"), "{text}");
    Ok(())
}

#[test]
fn a_crate_gives_the_ptx_that_it_embeds_for_each_target() -> Result<()> {
    let dir = root().join("tests/kernels/slow");
    let output = Command::new(env!("CARGO_BIN_EXE_cargo-warpsmith"))
        .args(["warpsmith", "inspect", "--json"])
        .args([dir.as_os_str(), "indexed_array_slow".as_ref()])
        .output()?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let entries: Vec<Value> = serde_json::from_slice(&output.stdout)?;
    let targets = entries.iter().map(|entry| &entry["target"]);
    assert_eq!(Vec::from_iter(targets), ["sm_75", "sm_90"]);

    let source = fs::read_to_string(dir.join("src/planted.rs"))?;
    let number = |text| source.lines().position(|line| line.contains(text)).unwrap() + 1;
    for entry in &entries {
        assert_eq!(entry["local_bytes"], 8 * 4);
        for (line, kind, space) in [
            (number("bins[bin] += 1"), "store", json!("local")),
            (number("as usize % 8"), "bounds check", json!(null)),
        ] {
            let is_it =
                |it: &Value| it["line"] == line && it["kind"] == kind && it["space"] == space;
            assert!(
                entry["lines"].as_array().unwrap().iter().any(is_it),
                "{entry:#}"
            );
        }
    }
    Ok(())
}
