//! A pipeline of the tensor cores that could hang or race does not build.

use anyhow::Result;

use crate::{Project, each_is_refused};

#[test]
fn each_such_kernel_is_refused_at_its_line() -> Result<()> {
    each_is_refused("pipelines", include_str!("refused.rs"))
}

/// `core` formats the messages of the checks that they add.
#[test]
fn debug_assertions_leave_a_pipeline_no_calls() -> Result<()> {
    let source = "#[kernel] pub fn k(a: Operand<i8>, more: &[i32], c: OutProduct<i32>) {
        tile::matmul(a, a.t()).map_at(|sum, at| sum + unsafe { *more.get_unchecked(at.col) + *more.as_ptr() }).store(c);
    }";
    let project = Project::new("asserting", source)?;
    project.configure("profile.release.debug-assertions = true")?;
    assert!(
        project.code(&[])?.contains("116, 95, 117, 110, 99, 104"),
        "it has no message of `get_unchecked`"
    );
    Ok(())
}
