//! Writes the entry point for the device and the launcher for the host.

use std::env;

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Attribute, BinOp, Expr, Ident, ItemFn, Result};
use warpsmith_abi::{Form, Static};

use crate::embedded::{self, Embedded, NOT_COMPILED};
use crate::signature::{Kernel, Param, Pointee};

pub fn expand(kernel: &Kernel) -> Result<TokenStream> {
    let expander = Expander {
        kernel,
        library: library_name(),
    };
    let entry = expander.entry();
    let launcher = expander.launcher(embedded::find(kernel)?);

    // A dependency embeds its own kernels, and their names must not clash with this crate's. Raw
    // ones are exported from every crate, as in rust-cuda.
    let exported =
        (kernel.is_raw || env::var_os("CARGO_PRIMARY_PACKAGE").is_some()).then_some(&entry);

    let printing = import_printing();
    let function = &kernel.function;
    let checked = without_docs(function);

    Ok(quote! {
        #[cfg(target_os = "cuda")]
        #[inline(always)]
        #function

        #[cfg(target_os = "cuda")]
        #[allow(unused_braces)]
        const _: () = { #exported };

        #[cfg(not(target_os = "cuda"))]
        #[allow(dead_code, unstable_name_collisions, unused_braces)]
        const _: () = {
            #printing
            #checked
            #entry
        };

        #[cfg(not(target_os = "cuda"))]
        #launcher
    })
}

/// The name of the device library in the user's crate, which may have renamed it, or reach it
/// through a crate that stands in for rust-cuda's.
fn library_name() -> String {
    match crate_name("warpsmith-std").or_else(|_| crate_name("cuda_std")) {
        Ok(FoundCrate::Name(name)) => name,
        Ok(FoundCrate::Itself) | Err(_) => "warpsmith_std".to_owned(),
    }
}

/// The prelude leaves these out on the host.
pub fn import_printing() -> TokenStream {
    let library = Ident::new(&library_name(), Span::call_site());
    quote!(#[allow(unused_imports)] use ::#library::{print, println};)
}

/// A copy to stand beside the launcher. With its docs, rustdoc would run each example twice.
pub fn without_docs(function: &ItemFn) -> ItemFn {
    let mut copy = function.clone();
    (copy.attrs).retain(|attr| !is_any_of(attr, &["doc", "deprecated"]));
    copy
}

fn is_any_of(attr: &Attribute, names: &[&str]) -> bool {
    names.iter().any(|name| attr.path().is_ident(name))
}

/// A statement that notes a condition of `require(..)` if it does not hold.
fn check(condition: &Expr, packer: &Ident) -> TokenStream {
    let sides = match condition {
        Expr::Binary(syn::ExprBinary {
            left,
            op:
                BinOp::Eq(_) | BinOp::Ne(_) | BinOp::Lt(_) | BinOp::Le(_) | BinOp::Gt(_) | BinOp::Ge(_),
            right,
            ..
        }) => {
            quote!(::core::option::Option::Some([(#left) as f64, (#right) as f64]))
        }
        _ => quote!(::core::option::Option::None),
    };

    quote! {
        let __holds: bool = #condition;
        if !__holds {
            #packer.refuse(::core::stringify!(#condition), #sides);
        }
    }
}

struct Expander<'a> {
    kernel: &'a Kernel,
    library: String,
}

impl Expander<'_> {
    fn glue(&self, span: Span) -> TokenStream {
        let library = Ident::new(&self.library, span);
        quote_spanned!(span=> ::#library::__glue)
    }

    /// The type whose `Param` implementation carries this parameter.
    fn carrier(&self, param: &Param) -> TokenStream {
        let ty = &param.ty;
        let glue = self.glue(ty.span());
        match (self.kernel.is_raw, param.is_indirect) {
            (false, false) => quote!(#ty),
            (false, true) => quote_spanned!(ty.span()=> #glue::Borrowed<#ty>),
            (true, true) => quote_spanned!(ty.span()=> #glue::RawPointer<#ty>),
            (true, false) => quote_spanned!(ty.span()=> #glue::RawValue<#ty>),
        }
    }

    /// The type of the launcher's argument, and the statement that packs it.
    fn argument(&self, param: &Param, position: u32, packer: &Ident) -> (TokenStream, TokenStream) {
        let (glue, carrier, ident) = (
            self.glue(Span::call_site()),
            self.carrier(param),
            &param.ident,
        );
        let Some(Pointee {
            element,
            is_written,
        }) = &param.pointee
        else {
            return (
                quote!(#glue::Arg<'call, #carrier>),
                quote!(<#carrier as #glue::Pack>::pack(#ident, #position, &mut #packer);),
            );
        };
        let ty = match is_written {
            true => quote!(&'call mut dyn #glue::abi::Writable<#element>),
            false => quote!(&'call dyn #glue::abi::Readable<#element>),
        };
        let (kind, region) = (
            quote!(<#carrier as #glue::Param>::KIND),
            quote!((*#ident).region()),
        );
        (
            ty,
            quote!(#packer.buffer::<#element>(#position, #kind, #region);),
        )
    }

    /// An expression for the `&'static [abi::Param]` that describes the signature.
    fn layout(&self) -> TokenStream {
        let glue = self.glue(Span::call_site());
        let params = self.kernel.params.iter().map(|param| {
            let (name, carrier) = (param.ident.unraw().to_string(), self.carrier(param));
            quote!(#glue::describe::<#carrier>(#name))
        });
        quote!(&[#(#params),*])
    }

    /// An expression for the kernel's `abi::Bounds`, given one for its parameters.
    fn bounds(&self, layout: &TokenStream) -> TokenStream {
        let (glue, options) = (self.glue(Span::call_site()), &self.kernel.options);
        let extent = |expr: &Expr| quote_spanned!(expr.span()=> #glue::extent((#expr) as _));
        let block = options.block.as_ref().map(|block| {
            let extents = block
                .iter()
                .map(extent)
                .chain([quote!(1), quote!(1)])
                .take(3);
            quote!([#(#extents),*])
        });
        let [max_block, min_blocks] =
            [&options.max_block, &options.min_blocks].map(|expr| expr.as_ref().map(extent));
        let bounds = [block, max_block, min_blocks].map(|bound| match bound {
            Some(bound) => quote!(::core::option::Option::Some(#bound)),
            None => quote!(::core::option::Option::None),
        });
        quote!(#glue::abi::Bounds::new(#glue::abi::Plan::of(#layout), #(#bounds),*))
    }

    fn entry(&self) -> TokenStream {
        let Kernel {
            name,
            is_raw,
            params,
            function,
            ..
        } = self.kernel;
        let glue = self.glue(Span::call_site());
        let carriers = params.iter().map(|param| {
            // A type that fails here becomes an error type, of which rustc says nothing more.
            let (carrier, glue) = (self.carrier(param), self.glue(param.ty.span()));
            quote_spanned!(param.ty.span()=> #glue::Checked<#carrier, { #glue::is_param::<#carrier>() }>)
        });
        let firsts = (0..params.len()).map(|i| format_ident!("__first{i}"));
        let seconds = (0..params.len()).map(|i| format_ident!("__second{i}"));
        let thirds = (0..params.len()).map(|i| format_ident!("__third{i}"));
        let bounds = self.bounds(&quote!(__LAYOUT));
        let (body, unsafety) = (&function.sig.ident, is_raw.then(|| quote!(unsafe)));
        let forms = if *is_raw { &Form::ALL[..1] } else { &Form::ALL };
        let entries = forms.iter().map(|form| {
            let (entry, form) = (
                format!("{name}{}", form.suffix()),
                format_ident!("{form:?}"),
            );
            quote!((#entry, #form))
        });
        quote! {
            #glue::entry! {
                name: #name,
                entries: [#(#entries),*],
                body: [#unsafety] #body,
                bounds: #bounds,
                params: [#((#firsts, #seconds, #thirds): #carriers),*]
            }
        }
    }

    fn launcher(&self, embedded: Option<Embedded>) -> TokenStream {
        let Kernel {
            name,
            is_raw,
            params,
            function,
            ..
        } = self.kernel;
        let glue = self.glue(Span::call_site());
        let (packer, config) = (format_ident!("__packer"), format_ident!("__config"));
        let (vis, ident, layout) = (&function.vis, &function.sig.ident, self.layout());
        let attrs = function
            .attrs
            .iter()
            .filter(|attr| is_any_of(attr, &["doc", "deprecated", "allow"]));
        let idents: Vec<_> = params.iter().map(|param| &param.ident).collect();
        let arguments =
            (params.iter().zip(0..)).map(|(param, at)| self.argument(param, at, &packer));
        let (types, packing): (Vec<_>, Vec<_>) = arguments.unzip();
        let count = params.len();

        let bounds = self.bounds(&layout);
        let checks =
            (self.kernel.options.conditions.iter()).map(|condition| check(condition, &packer));

        let statics = embedded.iter().flat_map(|embedded| &embedded.statics);
        let statics = Vec::from_iter(statics.map(|Static { id, is_written }| {
            quote!(#glue::abi::Static { id: #id, is_written: #is_written })
        }));
        let ptx = match embedded {
            None => quote!(::core::option::Option::None),
            Some(Embedded {
                ptx_paths,
                origin,
                fingerprint,
                ..
            }) => {
                let message = format!(
                    "the parameters of kernel `{name}` have one layout on the host and another on the GPU"
                );
                quote!({
                    ::core::assert!(#glue::origin!() == #origin, #NOT_COMPILED);
                    ::core::assert!(#glue::abi::fingerprint(#layout, #bounds) == #fingerprint, #message);
                    ::core::option::Option::Some([#(::core::include_str!(#ptx_paths)),*])
                })
            }
        };
        let inputs = quote!(#(#idents: #types),*);
        let (signature, result) = if *is_raw {
            // The bounds are higher-ranked so that a value which cannot be sent, such as a struct
            // with padding, is an error where the kernel is called and not where it is defined.
            let values = params
                .iter()
                .filter(|param| !param.is_indirect)
                .map(|param| self.carrier(param));
            let signature = quote! {
                unsafe fn #ident<'call>(#config: #glue::abi::LaunchConfig, #inputs) -> #glue::abi::Launch<'call>
                where #(for<'any> #values: #glue::Pack,)*
            };
            (signature, quote!(#packer.finish(&__KERNEL, #config.into())))
        } else {
            let signature = quote!(fn #ident<'call>(#inputs) -> #glue::abi::Call<'call>);
            (
                signature,
                quote!(#glue::abi::Call::new(#packer.finish(&__KERNEL, ::core::default::Default::default()))),
            )
        };
        quote! {
            #(#attrs)*
            #[allow(clippy::too_many_arguments, clippy::missing_safety_doc, clippy::unnecessary_cast, unused_mut, unused_parens)]
            #[inline(always)]
            #vis #signature {
                static __KERNEL: #glue::abi::Kernel = #glue::abi::Kernel::new(#name, #layout, #bounds, #ptx).with_statics(&[#(#statics),*]);
                let mut #packer = #glue::abi::Packer::<#count, { __KERNEL.param_bytes() }>::default();
                #(#checks)*
                #(#packing)*
                // SAFETY: the PTX was compiled from this signature, which the fingerprint confirms,
                // and each argument's type and borrow follow from its parameter's.
                unsafe { #result }
            }
        }
    }
}
