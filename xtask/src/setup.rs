//! `cargo xtask setup`, which every other task begins with.

use anyhow::Result;
use warpsmith_builder::Toolchain;

use crate::shell::steps;

pub fn run() -> Result<()> {
    steps(|announce| Toolchain::detect()?.set_up(announce))
}
