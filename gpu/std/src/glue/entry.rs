//! The entry points that stand between the PTX parameters and a kernel's body.

/// Defines a kernel's entry points. The host gets only an ordinary function that nothing calls, so
/// that both builds refuse the same kernels.
///
/// Local names begin with `__`, since hygiene does not keep a user's constants from them.
#[doc(hidden)]
#[macro_export]
#[cfg_attr(target_os = "cuda", allow_internal_unstable(abi_ptx))]
macro_rules! __entry {
    (@point $name:literal, $form:ident, [$(($first:ident, $second:ident, $third:ident): $carrier:ty),*]) => {
        const _: () = {
            const __FORM: $crate::__glue::abi::Form = $crate::__glue::abi::Form::$form;
            const __OWN_PLAN: ::core::option::Option<$crate::__glue::abi::Plan> = __FORM.plan(__PLAN);

            #[unsafe(export_name = $name)]
            #[allow(improper_ctypes_definitions, improper_gpu_kernel_arg, clippy::too_many_arguments)]
            unsafe extern "ptx-kernel" fn entry($(
                $first: <<$carrier as $crate::__glue::Param>::Record as $crate::__glue::Record>::First,
                $second: <<$carrier as $crate::__glue::Param>::Record as $crate::__glue::Record>::Second,
                $third: <<$carrier as $crate::__glue::Param>::Record as $crate::__glue::Record>::Third,
            )*
                __strides: [$crate::__glue::abi::Strides; match __OWN_PLAN { Some(plan) => plan.strides, None => 0 }],
                __slots: [$crate::__glue::abi::Slots; match __OWN_PLAN { Some(plan) => plan.has_slots() as usize, None => 0 }],
            ) {
                const __WORDS: [u32; 5] = $crate::__glue::bound_words(__BOUNDS);
                $crate::__glue::abi::reflect::__warpsmith_bounds(
                    const { __WORDS[0] }, const { __WORDS[1] }, const { __WORDS[2] }, const { __WORDS[3] }, const { __WORDS[4] },
                );
                if const { __OWN_PLAN.is_some() } {
                    let __plan = const { match __OWN_PLAN { Some(plan) => plan, None => __PLAN } };
                    // SAFETY: only a launch calls an entry point, and only one of that form.
                    unsafe { __run(__FORM, __plan, __strides.as_ptr(), __slots.first(), $($crate::__glue::Fields($first, $second, $third)),*) }
                }
            }
        };
    };
    (@run [$($unsafety:tt)?] $body:ident, [$(($first:ident, $second:ident, $third:ident): $carrier:ty),*]) => {
        const __LAYOUT: &[$crate::__glue::abi::Param] = $crate::__signature!($($crate::__glue::describe::<$carrier>("")),*);
        const __PLAN: $crate::__glue::abi::Plan = $crate::__glue::abi::Plan::of(__LAYOUT);

        // A safe function, so that the body can be `unsafe` only where the caller wrote that word.
        #[inline(always)]
        #[allow(deprecated, clippy::too_many_arguments)]
        fn __body($($first: <$carrier as $crate::__glue::Param>::Device<'_>),*) {
            $($unsafety)? { $body($($first),*) }
        }

        #[inline(always)]
        #[allow(unused_mut, unused_variables, clippy::too_many_arguments)]
        unsafe fn __run(
            __form: $crate::__glue::abi::Form,
            __plan: $crate::__glue::abi::Plan,
            __strides: *const $crate::__glue::abi::Strides,
            __slots: ::core::option::Option<&$crate::__glue::abi::Slots>,
            $($first: <$carrier as $crate::__glue::Param>::Record,)*
        ) {
            // SAFETY: the entry points declare these bounds.
            let mut __context = unsafe { $crate::__glue::Context::new(__plan, __BOUNDS, __form, __strides, __slots) };
            $(<$carrier as $crate::__glue::Param>::narrow(&mut __context, $first);)*
            $(
                // SAFETY: the launcher passed what the type asks for, and it is unpacked once. It
                // borrows a local, so the body cannot keep it for a later launch.
                let $first = unsafe { <$carrier as $crate::__glue::Param>::unpack($first, &__context) };
            )*
            __body($($first),*);
        }
    };
    (
        name: $name:literal,
        entries: [$(($entry:literal, $form:ident)),*],
        body: $unsafety:tt $body:ident,
        bounds: $bounds:expr,
        params: $params:tt
    ) => {
        #[allow(unused_parens, clippy::unnecessary_cast)]
        const __BOUNDS: $crate::__glue::abi::Bounds = $bounds;
        $crate::__entry!(@run $unsafety $body, $params);

        $(
            #[cfg(target_os = "cuda")]
            $crate::__entry!(@point $entry, $form, $params);
        )*

        // The builder takes this out of the module, and hands it to the host build.
        #[cfg(target_os = "cuda")]
        #[unsafe(export_name = concat!("__warpsmith_signature_", $name))]
        static __SIGNATURE: [u64; 2] = [$crate::__origin!(), $crate::__glue::abi::fingerprint(__LAYOUT, __BOUNDS)];
    };
}

/// A digest of where a kernel is defined, which tells it from another of its name.
#[doc(hidden)]
#[macro_export]
macro_rules! __origin {
    () => {
        $crate::__glue::abi::digest(concat!(module_path!(), ":", line!()))
    };
}
