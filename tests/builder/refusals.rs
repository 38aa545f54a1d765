//! What fails the build, and what the user is then told.

use anyhow::Result;
use warpsmith_tests::assert_mentions;

use crate::{PRELUDE, Project};

#[test]
fn a_mistake_is_rustcs_own_message_at_the_users_line() -> Result<()> {
    let kernel = |offset| {
        format!(
            "#[kernel]\npub fn k(x: InOut<f32>) {{\n    let offset: f32 = {offset};\n    x.update(|x| x + offset);\n}}"
        )
    };
    let project = Project::new("mistake", &kernel("true"))?;
    let output = project.failure()?;
    assert_mentions(
        &output,
        &[
            "error[E0308]: mismatched types",
            "--> src/lib.rs:4:23",
            "let offset: f32 = true;",
        ],
    );
    assert_eq!(output.matches("error[").count(), 1, "{output}");

    project.write("src/lib.rs", &format!("{PRELUDE}{}", kernel("1.0")))?;
    assert_mentions(project.ptx(&[])?, &[".entry k("]);
    Ok(())
}

#[test]
fn a_wrong_parameter_or_a_use_of_std_is_one_error_with_its_remedy() -> Result<()> {
    let project = Project::new("one_error", "")?;
    let mistakes = [
        (
            "#[kernel] pub fn k(_: core::cmp::Ordering) {}",
            "src/lib.rs:2:23",
            "derive(KernelParam)",
        ),
        (
            "#[kernel] pub fn k(_: Out<bool>) {}",
            "src/lib.rs:2:23",
            "pass an integer",
        ),
        (
            "#[kernel] pub fn k(_: &[u32; 4]) {}",
            "src/lib.rs:2:23",
            "a safe kernel takes",
        ),
        (
            "pub fn host_only(_: std::fs::File) {}",
            "src/lib.rs:2:21",
            "Mark what only the host needs",
        ),
    ];
    for (source, place, remedy) in mistakes {
        project.write("src/lib.rs", &format!("{PRELUDE}{source}"))?;
        let output = project.failure()?;
        assert_mentions(&output, &[place, remedy]);
        assert_eq!(output.matches("error[").count(), 1, "{output}");
    }
    Ok(())
}

#[test]
fn an_undefined_symbol_fails_the_build_by_name() -> Result<()> {
    let source = |usage| {
        format!(
            "{PRELUDE}unsafe extern \"C\" {{ pub safe fn nowhere(x: u32) -> u32; pub safe fn noop(); pub safe static ABSENT: [u32; 2]; }}
             #[kernel] pub fn innocent(x: InOut<u32>) {{ x.update(|x| x + 1) }}
             #[kernel] pub fn k(x: InOut<u32>) {{ x.update(|x| {usage}) }}"
        )
    };
    let project = Project::new("undefined", "")?;
    for (usage, symbol) in [
        ("nowhere(x)", "nowhere"),
        ("{ noop(); x }", "noop"),
        ("x + ABSENT[1]", "ABSENT"),
    ] {
        project.write("src/lib.rs", &source(usage))?;
        assert_mentions(
            project.failure()?,
            &[&format!(
                "kernel `k` uses `{symbol}`, which nothing defines"
            )],
        );
    }
    project.write("src/lib.rs", &source("x + 2"))?;
    assert!(!project.code(&[])?.contains(".extern"));
    Ok(())
}

#[test]
fn what_no_gpu_could_run_fails_the_build_with_its_cause() -> Result<()> {
    let kernel = |params: &str, body: &str| {
        format!("#[kernel] pub fn k(x: InOut<u32>, {params}) {{ x.update(|x| {body}) }}")
    };
    let table = |len| {
        kernel(
            &format!("table: [u32; {len}]"),
            "table[x as usize % table.len()]",
        )
    };
    let local = |len| kernel("", &format!("core::hint::black_box(&mut [x; {len}])[1]"));
    let list = |next| {
        let statics = format!("struct Node(Option<&'static Node>); static A: Node = Node({next});");
        statics + &kernel("", "x + core::hint::black_box(&A).0.is_some() as u32")
    };
    let project = Project::new("refused", "")?;
    for (good, bad, cause) in [
        (
            table(512),
            table(1024),
            ["`k` has", "bytes of parameters, and the most is 4096"],
        ),
        (
            local(100_000),
            local(140_000),
            ["`k` has", "bytes of local variables"],
        ),
        (
            list("None"),
            list("Some(&A)"),
            ["cycle involving `A`", "not supported for target"],
        ),
        (
            kernel("", "x"),
            kernel("", "x").replace("fn k", "fn A7"),
            ["called `A7`", "PTX"],
        ),
    ] {
        project.write("src/lib.rs", &format!("{PRELUDE}{bad}"))?;
        assert_mentions(project.failure()?, &cause);
        project.write("src/lib.rs", &format!("{PRELUDE}{good}"))?;
        project.ptx(&[])?;
    }
    Ok(())
}

#[test]
fn unstable_floats_that_llvm_would_get_wrong_are_refused() -> Result<()> {
    let project = Project::new("unstable_floats", "")?;
    for (value, cause) in [
        ("(hide(x as f128) * 3.0) as u32", "`k` computes with `f128`"),
        (
            "(hide(f32x2::splat(1e10)) % f32x2::splat(x as f32))[0] as u32",
            "remainder of SIMD vectors",
        ),
    ] {
        let source = format!(
            "#![cfg_attr(target_os = \"cuda\", feature(f128, portable_simd))] {PRELUDE}
             #[cfg(target_os = \"cuda\")] use core::{{hint::black_box as hide, simd::f32x2}};
             #[kernel] pub fn k(x: InOut<u32>) {{
                 x.update(|x| cfg_select! {{ target_os = \"cuda\" => {value}, _ => x }})
             }}"
        );
        project.write("src/lib.rs", &source)?;
        assert_mentions(project.failure()?, &[cause]);
    }
    Ok(())
}

#[test]
fn a_closure_cannot_cross_to_the_device() -> Result<()> {
    let source = |param, argument| {
        format!(
            "{PRELUDE}#[kernel] pub fn k(_: {param}) {{}}
             #[cfg(not(target_os = \"cuda\"))] pub fn call(scale: f32) {{ _ = k({argument}) }}"
        )
    };
    let project = Project::new("closure", "")?;
    let closure = "move |x: f32| x * scale";
    for (param, error) in [
        ("f32", "found closure"),
        ("fn(f32) -> f32", "cannot be a parameter of this kernel"),
        (
            "&dyn Fn(f32) -> f32",
            "cannot be a parameter of this kernel",
        ),
    ] {
        project.write("src/lib.rs", &source(param, closure))?;
        assert_mentions(project.failure()?, &[error]);
    }
    project.write("src/lib.rs", &source("f32", "scale"))?;
    project.ptx(&[]).map(drop)
}

#[test]
fn what_a_launch_cannot_do_without_is_not_optional() -> Result<()> {
    let project = Project::new("optional", "")?;
    let source = |params: &str| format!("{PRELUDE}#[kernel] pub fn k({params}) {{}}");
    for (params, error) in [
        (
            "_: In<f32>, _: Option<Total<f32>>",
            "an `Option` cannot hold a `Total`",
        ),
        (
            "_: Option<InRows<f32>>, _: OutPerRow<f32>",
            "that is not an `Option`",
        ),
    ] {
        project.write("src/lib.rs", &source(params))?;
        assert_mentions(project.failure()?, &[error]);
    }
    let params = "_: InRows<f32>, _: Option<OutPerRow<f32>>";
    project.write("src/lib.rs", &source(params))?;
    project.ptx(&[]).map(drop)
}

#[test]
fn an_enum_with_other_variants_on_the_gpu_is_refused() -> Result<()> {
    let source = |attribute| {
        format!(
            "#[derive(KernelParam)] pub enum Mode {{ {attribute} First, Second }}
             #[kernel] pub fn k(_: Mode) {{}}"
        )
    };
    assert_mentions(
        Project::new("two_enums", &source("#[cfg(target_os = \"cuda\")]"))?.failure()?,
        &["kernel `k` have one layout on the host and another"],
    );
    Project::new("one_enum", &source(""))?.ptx(&[]).map(drop)
}

#[test]
fn a_type_with_two_layouts_is_refused() -> Result<()> {
    let source = |device| {
        format!(
            "#[cfg(target_os = \"cuda\")] type T = {device};
             #[cfg(not(target_os = \"cuda\"))] type T = u32;
             #[kernel] pub fn k(x: InOut<T>) {{ x.update(|x| x + 1) }}"
        )
    };
    assert_mentions(
        Project::new("two_layouts", &source("u64"))?.failure()?,
        &["kernel `k` have one layout on the host and another"],
    );
    Project::new("one_layout", &source("u32"))?
        .ptx(&[])
        .map(drop)
}

#[test]
fn a_kernel_that_the_gpu_build_cannot_see_is_refused() -> Result<()> {
    let kernel = "#[kernel] pub fn k(x: InOut<u8>) { x.update(|x| x) }";
    let unseen =
        format!("#[cfg(not(target_os = \"cuda\"))] pub mod unseen {{ use super::*; {kernel} }}");
    // In the second, a namesake's PTX is there to be taken by mistake.
    for (name, source) in [
        ("unseen", unseen.clone()),
        ("namesake", format!("{kernel}\n{unseen}")),
    ] {
        assert_mentions(
            Project::new(name, &source)?.failure()?,
            &["this kernel was not compiled for the GPU"],
        );
    }
    Ok(())
}

#[test]
fn a_kernel_that_no_launch_could_run_is_refused_by_name() -> Result<()> {
    let project = Project::new("unlaunchable", "")?;
    let refusals: [(&str, &[&str]); 4] = [
        (
            "#[kernel] pub fn k(x: Global<u8>) { x.store(0, shared![u8; 49_000].load(0) + shared![u8; 200].load(0)); }",
            &[
                "kernel `k` has 49216 bytes of static shared memory",
                "`Shared<T>`",
            ],
        ),
        (
            "#[kernel] pub fn k(_a: In<u8>, _b: OutRows<u8>) {}",
            &["elements, rows or tiles"],
        ),
        (
            "#[kernel(block = (64, 32))] pub fn k() {}",
            &["from 1 to 1,024 threads"],
        ),
        (
            "#[kernel(block = 48)] pub fn k(_out: Scan<u8>) {}",
            &["whole warps"],
        ),
    ];
    for (source, parts) in refusals {
        project.write("src/lib.rs", &format!("{PRELUDE}{source}"))?;
        assert_mentions(project.failure()?, parts);
    }
    Ok(())
}

#[test]
fn a_kernel_cannot_take_the_name_of_an_import() -> Result<()> {
    let names = [
        "malloc",
        "free",
        "vprintf",
        "__assertfail",
        "__warpsmith_handle",
    ];
    let kernel = |name| format!("#[kernel] pub fn {name}(_: u32) {{}}\n");
    let instance = "#[kernel(instances(free = <1>))] pub fn any<const N: usize>(_: u32) {}\n";
    let source = names.map(kernel).concat() + instance + &kernel("free_list");
    let output = Project::new("imports", &source)?.failure()?;
    let refusals = output.matches("this name is reserved on the GPU").count();
    assert_eq!(refusals, names.len() + 1, "{output}");
    Ok(())
}

#[test]
fn a_target_must_be_known_and_the_same_for_kernels_that_share_a_static() -> Result<()> {
    let source = |options: &str| {
        format!(
            "{PRELUDE}use core::sync::atomic::{{AtomicU32, Ordering::Relaxed}};
            static SEEN: AtomicU32 = AtomicU32::new(0);
            #[kernel(target = \"sm_80\")] pub fn k(x: In<u32>) {{ for x in x {{ SEEN.fetch_or(x, Relaxed); }} }}
            #[kernel({options})] pub fn other(x: In<u32>) {{ for x in x {{ SEEN.fetch_or(!x, Relaxed); }} }}"
        )
    };
    let project = Project::new("targeted", "")?;
    for (options, cause) in [
        (
            "target = \"sm_86\"",
            "a target is one of \"sm_75\", \"sm_80\", \"sm_90\", \"sm_90a\"",
        ),
        (
            "",
            "`other` shares a mutable static with `k`, so both must name the same `target`",
        ),
    ] {
        project.write("src/lib.rs", &source(options))?;
        assert_mentions(project.failure()?, &[cause]);
    }
    project.write("src/lib.rs", &source("target = \"sm_80\""))?;
    assert_mentions(project.ptx(&[])?, &["\n.target sm_80\n"]);
    Ok(())
}

#[test]
fn items_per_thread_is_a_power_of_two_in_a_kernel_of_elements() -> Result<()> {
    let project = Project::new("items", "")?;
    for (items, param, words) in [
        (3, "In<f32>", "a power of two, up to 64"),
        (4, "InRows<f32>", "a kernel that shares out elements"),
    ] {
        let kernel = format!("#[kernel(items_per_thread = {items})] pub fn k(_: {param}) {{}}");
        project.write("src/lib.rs", &format!("{PRELUDE}{kernel}"))?;
        assert_mentions(project.failure()?, &[words, "src/lib.rs:2:"]);
    }
    Ok(())
}
