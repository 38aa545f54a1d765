//! Writes the Rust expression for a kernel's [`Compiled`](warpsmith_abi::compiled::Compiled).

use warpsmith_abi::facts::Facts;

use crate::finish::{Image, Part, splices};

/// The name of the file with one of a kernel's images. That of the most portable has no target in it.
pub fn ptx_file(kernel: &str, part: &Part, image: &Image) -> String {
    match image.target == part.images[0].target {
        true => format!("{kernel}.ptx"),
        false => format!("{kernel}.{}.ptx", image.target),
    }
}

/// It is to be included from a file beside those that [`ptx_file`] names.
pub fn expression(kernel: &str, part: &Part) -> String {
    let no_facts = format!("{:?}", Facts::default());
    let images = part.images.iter().map(|image| {
        format!(
            "Image {{ target: {:?}, ptx: ::core::include_str!({:?}), hidden_params: &{:?}, facts: {} }},\n",
            image.target,
            ptx_file(kernel, part, image),
            splices(&image.ptx),
            image.facts.get(kernel).unwrap_or(&no_facts)
        )
    });
    format!(
        "Compiled {{ images: &[\n{}], statics: &{:?}, cooperates: {} }}\n",
        String::from_iter(images),
        part.kernels[kernel],
        part.images.iter().any(|image| cooperates(&image.ptx))
    )
}

/// The text has the last word, since a barrier may be assembly.
fn cooperates(ptx: &str) -> bool {
    let mut code = ptx.lines().filter(|line| !line.starts_with(".file "));
    code.any(|line| line.contains("barrier.") || line.contains(".shared"))
}
