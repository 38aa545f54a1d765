//! How each type of argument leaves the host.

use warpsmith_abi::Packer;

use super::Param;

/// What the host passes for a parameter of type `P`.
pub type Arg<'call, P> = <P as Param>::Host<'call>;

/// Compiles only if two of a kernel's candidates take one type of argument.
pub const fn is_same_argument<A: SameArgument<B>, B>() {}

/// The machinery of [`is_same_argument`].
#[diagnostic::on_unimplemented(
    message = "one candidate of this kernel takes `{Self}` here, and another `{B}`",
    note = "a call is the same for all candidates, so a tuned constant cannot change the type of an argument"
)]
pub trait SameArgument<B> {}

impl<A> SameArgument<A> for A {}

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
