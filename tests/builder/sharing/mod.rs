//! A kernel whose results would depend on how its work is shared out does not build.

use anyhow::Result;

use crate::{Project, each_is_refused};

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
    each_is_refused("sharing", REFUSED)
}

#[test]
fn kernels_that_only_look_like_those_build() -> Result<()> {
    let project = Project::with("alike", "warpsmith-std", ACCEPTED)?;
    let (passed, output) = project.build(&[])?;
    assert!(passed, "{output}");
    Ok(())
}
