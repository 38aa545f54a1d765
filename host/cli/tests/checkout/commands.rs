//! `ptx` and `doctor`.

use std::fs;

use anyhow::Result;

use crate::{run, script};

#[test]
fn ptx_prints_every_kernel_for_the_architecture() -> Result<()> {
    let (passed, ptx) = run(&["ptx", "../../gpu/kernels", "--arch", "sm_90"], |tool| {
        tool
    })?;
    assert!(passed, "{ptx}");
    for part in [
        ".target sm_90",
        ".entry vector_add(",
        ".entry increment(",
        ".entry realtime_fused(",
    ] {
        assert!(ptx.contains(part), "no `{part}` in:\n{ptx}");
    }
    Ok(())
}

#[test]
fn ptx_says_what_is_wrong_with_its_arguments() -> Result<()> {
    let cases: [(&[&str], &str); 4] = [
        (
            &["ptx", "src"],
            "src is not a kernel crate: it has no Cargo.toml",
        ),
        (&["ptx", "../.."], "has no [package]"),
        (&["ptx", "."], "it has no library"),
        (
            &["ptx", ".", "--arch", "sm_20"],
            "`sm_20` is not an architecture. The known ones are sm_75, ",
        ),
    ];
    for (args, message) in cases {
        let (passed, output) = run(args, |tool| tool)?;
        assert!(!passed && output.contains(message), "{output}");
    }
    Ok(())
}

#[test]
fn doctor_passes_once_set_up() -> Result<()> {
    let (passed, output) = run(&["doctor"], |tool| tool)?;
    assert!(
        passed && output.contains("ok       rust-src") && output.contains("(emulator)"),
        "{output}"
    );
    Ok(())
}

#[test]
fn doctor_names_a_missing_compiler_and_a_device_that_cannot_be_used() -> Result<()> {
    let (passed, output) = run(&["doctor"], |tool| tool.env("RUSTC", "no-such-rustc"))?;
    assert!(
        !passed && output.contains("MISSING  rustc") && output.contains("ok       devices"),
        "{output}"
    );
    let (passed, output) = run(&["doctor"], |tool| tool.env("WARPSMITH_DEVICE", "gpu:99"))?;
    assert!(
        !passed && output.contains("MISSING  programs use"),
        "{output}"
    );
    Ok(())
}

#[test]
fn doctor_warns_of_an_untested_release_with_the_command_for_a_tested_one() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let rustc = dir.path().join("rustc");
    script(&rustc, "echo 'release: 1.200.0'")?;
    let (_, output) = run(&["doctor"], |tool| tool.env("RUSTC", &rustc))?;
    for part in ["may not build with 1.200.0", "`rustup override set 1.95.0`"] {
        assert!(output.contains(part), "{output}");
    }
    Ok(())
}

#[test]
fn without_rust_src_the_error_is_the_command_that_installs_it() -> Result<()> {
    let dir = tempfile::TempDir::with_prefix("a home ")?;
    let home = dir.path();
    fs::create_dir_all(home.join("toolchains/bare/lib"))?;
    script(
        &home.join("rustc"),
        r#"if [ "$1" = -vV ]; then echo "release: 1.95.0"; else echo "$HOME/toolchains/bare"; fi"#,
    )?;
    let advice = |may_install: &str| {
        let (passed, output) = run(&["doctor"], |tool| {
            tool.env_clear()
                .env("HOME", home)
                .env("PATH", home)
                .env("RUSTUP_AUTO_INSTALL", may_install)
        })?;
        assert!(!passed && output.contains("MISSING  LLVM"), "{output}");
        anyhow::Ok(output)
    };

    assert!(advice("1")?.contains("Install the `rust-src` package"));
    script(&home.join("rustup"), "exit 1")?;
    script(&home.join("micromamba"), "exit 1")?;
    assert!(advice("1")?.contains("\n    rustup component add rust-src --toolchain bare\n"));
    let prefix = format!(
        "-c conda-forge -p '{}/.cache/warpsmith/rust-src-1.95.0' ",
        home.display()
    );
    assert!(advice("0")?.contains(&prefix), "{}", advice("0")?);
    Ok(())
}
