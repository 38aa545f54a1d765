//! A kernel whose results would depend on how its work is shared out does not build.

use anyhow::Result;

use crate::Project;

// The files of each list make one crate, whose imports are in the first.
const REFUSED: &str = concat!(
    include_str!("refused.rs"),
    include_str!("refused_chains.rs"),
    include_str!("refused_folds.rs"),
    include_str!("refused_groups.rs"),
    include_str!("refused_operations.rs"),
);
const ACCEPTED: &str = concat!(
    include_str!("accepted.rs"),
    include_str!("accepted_folds.rs"),
    include_str!("accepted_groups.rs"),
);

#[test]
fn each_such_kernel_is_refused_at_its_line_with_what_to_write() -> Result<()> {
    let source = REFUSED;
    let output = Project::with("sharing", "warpsmith-std", source)?.failure()?;
    let expected = source.lines().zip(1..).filter_map(|(line, number)| {
        let (code, remedy) = line.split_once("// ")?;
        (!code.is_empty()).then_some((number, remedy))
    });
    let expected = Vec::from_iter(expected);
    assert_eq!(expected.len(), source.matches("#[kernel]").count());

    let is_missing = |&&(number, remedy): &&(u32, &str)| {
        let place = format!("lib.rs:{number}:");
        let mut errors = output.lines().zip(output.lines().skip(1));
        !errors.any(|(message, arrow)| message.contains(remedy) && arrow.contains(&place))
    };
    let missing = Vec::from_iter(expected.iter().filter(is_missing));
    assert!(missing.is_empty(), "{missing:#?} are not in:\n{output}");
    Ok(())
}

#[test]
fn kernels_that_only_look_like_those_build() -> Result<()> {
    let project = Project::with("alike", "warpsmith-std", ACCEPTED)?;
    let (passed, output) = project.build(&[])?;
    assert!(passed, "{output}");
    Ok(())
}
