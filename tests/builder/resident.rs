//! A resident kernel that would lose its state when it is launched again does not build.

use anyhow::Result;
use warpsmith_tests::assert_mentions;

use crate::{PRELUDE, Project};

const BUFFER: &str = "writes to a buffer or a static outside";
const READ: &str = "reads a buffer or a static outside";
const SHARED: &str = "uses shared memory outside";
const LOCAL: &str = "change a local variable";

/// The code before `serve`, in its closure and after it. `own` is a word that the closure then sends.
type Parts = [&'static str; 3];

/// Each kernel that is refused, with the reason.
const REFUSED: &[(Parts, &str)] = &[
    (
        [
            "if thread::first() { state.store(0, 0) }",
            "state.store(0, state.load(0) + 1);",
            "",
        ],
        BUFFER,
    ),
    (["", "", "state.atomic(0).fetch_add(1, Relaxed);"], BUFFER),
    (["reset(state);", "own = state.load(0);", ""], BUFFER),
    (
        ["black_box::<fn(Global<u32>)>(reset)(state);", "", ""],
        BUFFER,
    ),
    (
        [
            "COUNT.store(0, Relaxed);",
            "own = COUNT.fetch_add(1, Relaxed);",
            "",
        ],
        BUFFER,
    ),
    (
        [
            "let first = state.load(0);",
            "state.store(0, own); own -= first;",
            "",
        ],
        READ,
    ),
    (
        [
            "staged.store(0, 0);",
            "staged.store(0, staged.load(0) + 1);",
            "",
        ],
        SHARED,
    ),
    (
        [
            "let line = shared![u32; 8]; line.store(0, 0);",
            "line.store(own as usize, 1); own = line.load(0);",
            "",
        ],
        SHARED,
    ),
    (
        [
            "array().store(0, 0);",
            "own = array().atomic(0).fetch_add(1, Relaxed);",
            "",
        ],
        SHARED,
    ),
    (
        [
            "let n = Cell::new(0);",
            "n.set(n.get() + 1); own = n.get();",
            "",
        ],
        LOCAL,
    ),
    (
        [
            "let n = AtomicU32::new(0);",
            "own = n.fetch_add(1, Relaxed);",
            "",
        ],
        LOCAL,
    ),
    (
        [
            "let past = RefCell::new([0; 9]);",
            "past.borrow_mut()[own as usize] += 1; own = past.borrow()[0];",
            "",
        ],
        LOCAL,
    ),
    (
        [
            "let past = black_box(vec![Cell::new(0); 9]);",
            "own = past[own as usize].replace(own);",
            "",
        ],
        LOCAL,
    ),
    (
        [
            "let start = warpsmith_std::misc::clock();",
            "own = start as u32;",
            "",
        ],
        "reads the clock",
    ),
    (["", "", "println!(\"done\");"], "prints outside"),
];

/// Their nearest kin that keep their state where it lasts.
const ACCEPTED: &[Parts] = &[
    [
        "",
        "state.store(0, state.load(0) + 1); own = COUNT.fetch_add(1, Relaxed);",
        "",
    ],
    ["let first = state.load(0);", "own -= first;", ""],
    ["", "own = array().atomic(0).fetch_add(1, Relaxed);", ""],
    [
        "",
        "if thread::first() { staged.store(0, own) } thread::sync_threads(); own = staged.load(0);",
        "",
    ],
    [
        "staged.store(0, table[0]);",
        "array().store(0, staged.load(0)); own = array().load(0);",
        "",
    ],
    [
        "",
        "let n = Cell::new(own); black_box(&n).set(n.get() + 1); own = n.get();",
        "",
    ],
    [
        "let gain = table[0] + 1; assert_ne!(gain, 7);",
        "println!(\"{gain} {own}\");",
        "",
    ],
    [
        "let mut all = table.to_vec(); all.reverse();",
        "own = all[own as usize] + format!(\"{own}\").len() as u32;",
        "",
    ],
    [
        "let gain = table[0];",
        "let mut all = input.to_vec(); all.sort_unstable(); own = all[0] * gain;",
        "",
    ],
    [
        "let gain = table[0];",
        "own = input.iter().filter(|x| **x > gain).max().copied().unwrap_or(1);",
        "",
    ],
];

fn source(kernels: &[Parts]) -> String {
    let kernel = |(index, [before, inside, after]): (usize, &Parts)| {
        let name = if index == 0 {
            "k".to_owned()
        } else {
            format!("k{index}")
        };
        format!(
            "#[kernel] pub fn {name}(frames: Frames<u32, u32>, table: &[u32], state: Global<u32>, staged: Shared<u32>) {{
                {before}
                frames.serve(|input, (), out| {{
                    let mut own = input[0];
                    {inside}
                    out.indices().map(|_| own).store(out);
                }});
                {after}
            }}\n"
        )
    };
    format!(
        "#![allow(unused)]
        {PRELUDE}
        use core::cell::{{Cell, RefCell}};
        use core::hint::black_box;
        use core::sync::atomic::{{AtomicU32, Ordering::Relaxed}};
        static COUNT: AtomicU32 = AtomicU32::new(0);
        #[inline(never)] fn reset(state: Global<u32>) {{ state.store(0, 0) }}
        fn array<'a>() -> Shared<'a, u32> {{ shared![u32; 8] }}
        {}",
        String::from_iter(kernels.iter().enumerate().map(kernel))
    )
}

#[test]
fn state_outside_the_closure_is_refused_with_what_to_write() -> Result<()> {
    let project = Project::new("restarts", "")?;
    for (parts, reason) in REFUSED {
        project.write("src/lib.rs", &source(&[*parts]))?;
        let (passed, output) = project.build(&[])?;
        assert!(!passed, "{parts:?} builds");
        assert_mentions(
            output,
            &["`k` ", reason, "launched again", "inside the closure"],
        );
    }
    Ok(())
}

#[test]
fn what_is_only_prepared_outside_the_closure_builds() -> Result<()> {
    let project = Project::new("prepares", "")?;
    project.write("src/lib.rs", &source(ACCEPTED))?;
    assert_mentions(project.ptx(&[])?, &[".entry k("]);
    Ok(())
}
