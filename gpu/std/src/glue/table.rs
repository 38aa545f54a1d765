//! Implements [`Param`](super::Param) and `Pack` from a table, with a row for each type.

/// A row has the type's facts, what the host passes and how that is packed, and how its record narrows
/// the context and is unpacked. Its author answers for `Param`'s contract, and for the unpacking, which is
/// `unsafe` code.
macro_rules! params {
    ($(
        impl[$($generics:tt)*] $carrier:ty = $facts:expr;
        host $host:ty $(=> |$arg:pat_param, $packer:ident| $pack:expr)?;
        device |$record:pat_param, $record_ty:ty, $context:pat_param| $(narrow $narrow:expr;)? -> $device:ty = $unpack:expr;
    )*) => {$(
        // SAFETY: as its table says.
        #[diagnostic::do_not_recommend]
        #[allow(unused_variables, unused_unsafe, clippy::needless_lifetimes, clippy::extra_unused_lifetimes)]
        unsafe impl<$($generics)*> super::Param for $carrier {
            const FACTS: warpsmith_abi::Param = $facts;
            type Record = $record_ty;
            type Device<'launch> = $device;
            #[cfg(not(target_os = "cuda"))]
            type Host<'call> = $host;

            #[inline(always)]
            fn narrow($context: &mut super::Context, $record: $record_ty) {
                $($narrow;)?
            }

            #[inline(always)]
            unsafe fn unpack<'launch>($record: $record_ty, $context: &'launch super::Context) -> $device {
                // SAFETY: as its table says.
                unsafe { $unpack }
            }
        }

        pack!(impl[$($generics)*] $carrier $(=> |$arg, $packer| $pack)?);
    )*};
}

/// The host's half of a row, if it has one.
macro_rules! pack {
    (impl $generics:tt $carrier:ty) => {};
    (impl[$($generics:tt)*] $carrier:ty => |$arg:pat_param, $packer:ident| $pack:expr) => {
        #[cfg(not(target_os = "cuda"))]
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> super::Pack for $carrier {
            #[inline(always)]
            fn pack<'call, const PARAMS: usize, const BYTES: usize>($arg: super::Arg<'call, Self>, $packer: &mut warpsmith_abi::Packer<'call, PARAMS, BYTES>) {
                $pack;
            }
        }
    };
}
