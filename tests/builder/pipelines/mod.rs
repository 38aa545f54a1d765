//! A pipeline of the tensor cores that could hang or race does not build.

use anyhow::Result;

use crate::each_is_refused;

#[test]
fn each_such_kernel_is_refused_at_its_line() -> Result<()> {
    each_is_refused("pipelines", include_str!("refused.rs"))
}
