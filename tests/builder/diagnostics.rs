//! What an editor is told of a mistake.

use anyhow::Result;
use cargo_metadata::Message;
use warpsmith_tests::assert_mentions;

use crate::{PRELUDE, Project};

#[test]
fn a_mistake_is_one_compiler_message_at_its_line() -> Result<()> {
    let project = Project::new("in_line", "")?;
    let kernel =
        "#[kernel]\npub fn k(x: InOut<u32>) {\n    x.update(|x| stage::step(x) + OFFSET);\n}";
    let write = |offset: &str, step: &str| {
        let library = format!("{PRELUDE}mod stage;\n{}", kernel.replace("OFFSET", offset));
        project.write("src/lib.rs", &library)?;
        project.write(
            "src/stage.rs",
            &format!("pub fn step(x: u32) -> u32 {{\n    {step}\n}}"),
        )
    };
    let undefined = r#"unsafe extern "C" { safe fn nowhere(x: u32) -> u32; } nowhere(x)"#;
    for (offset, step, place, message) in [
        (
            "missing",
            "x",
            ("src/lib.rs", 5),
            "cannot find value `missing`",
        ),
        // The host's build has nothing against these two.
        ("1", "x + std::process::id()", ("src/stage.rs", 2), "`std`"),
        (
            "1",
            undefined,
            ("src/lib.rs", 5),
            "uses `nowhere`, which nothing defines",
        ),
    ] {
        write(offset, step)?;
        let (passed, output) = project.build(&["--message-format=json"])?;
        assert!(
            !passed && !output.contains("custom build command"),
            "{output}"
        );
        let messages = Message::parse_stream(output.as_bytes()).flatten();
        let diagnostics = Vec::from_iter(messages.filter_map(|message| match message {
            Message::CompilerMessage(message) => Some(message.message),
            _ => None,
        }));
        assert_eq!(diagnostics.len(), 1, "{output}");
        let span = diagnostics[0].spans.iter().find(|span| span.is_primary);
        assert_eq!(
            span.map(|span| (span.file_name.as_str(), span.line_start)),
            Some(place)
        );
        assert_mentions(&diagnostics[0].message, &[message]);
    }
    // Nothing has changed, and it fails again.
    assert_mentions(
        project.failure()?,
        &["--> src/lib.rs:5:", "5 |     x.update("],
    );
    write("1", "x")?;
    project.ptx(&[]).map(drop)
}
