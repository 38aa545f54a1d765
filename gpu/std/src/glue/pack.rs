//! How each type of argument leaves the host.

use warpsmith_abi::Packer;

use super::Param;

/// What the host passes for a parameter of type `P`.
pub type Arg<'call, P> = <P as Param>::Host<'call>;

/// A parameter for which the host can send an argument.
#[diagnostic::on_unimplemented(
    message = "the host cannot send an argument for `{Self}`",
    note = "a value must be plain data without padding: derive `bytemuck::Pod` for it"
)]
pub trait Pack: Param {
    /// Adds the argument for the next parameter.
    fn pack<'call, const PARAMS: usize, const BYTES: usize>(
        arg: Arg<'call, Self>,
        packer: &mut Packer<'call, PARAMS, BYTES>,
    );
}
