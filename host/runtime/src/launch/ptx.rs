//! Chooses among a kernel's embedded modules, and gives the chosen one its hidden parameters.

use warpsmith_abi::compiled::Image;

use crate::{Error, Kernel, Result};

/// The module that best suits a device of this architecture.
pub fn image_for(kernel: &Kernel, architecture: u32) -> Result<&'static Image> {
    let compiled = kernel.compiled();
    (compiled.image_for(architecture)).ok_or_else(|| match compiled.images.first() {
        Some(image) => Error::UnsupportedTarget {
            kernel: kernel.name(),
            target: image.target.to_string(),
            architecture,
        },
        None => Error::NoPtx {
            kernel: kernel.name(),
        },
    })
}

/// The PTX in which an entry point takes its handle and its workspace for spills, if it needs them.
pub fn with_hidden_params(image: &Image) -> String {
    let (mut ptx, mut copied) = (String::new(), 0);
    for splice in image.hidden_params {
        ptx.extend([&image.ptx[copied..splice.start], splice.text]);
        copied = splice.end;
    }
    ptx + &image.ptx[copied..]
}
