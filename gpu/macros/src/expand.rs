//! Writes the entry point for the device and the launcher for the host.

use std::env;

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Literal, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Attribute, BinOp, Expr, Ident, ItemFn, Result};
use warpsmith_abi::reflect::FAST_MATH_SYMBOL;
use warpsmith_abi::{Form, TARGET_SYMBOL};

use crate::signature::{Kernel, Param};
use crate::{carrier, embedded, export};

pub fn expand(kernel: &Kernel) -> Result<TokenStream> {
    let launcher = kernel.launcher()?;
    let registered = export::kernel(kernel, &kernel.layout());
    let candidates = [kernel].into_iter().chain(&kernel.others).map(device_side);
    Ok(quote! {
        #(#candidates)*

        #[cfg(not(target_os = "cuda"))]
        #launcher

        #registered
    })
}

/// The function and its entry points, which the host only checks.
fn device_side(kernel: &Kernel) -> TokenStream {
    let entry = kernel.entry();

    // A dependency embeds its own kernels, and their names must not clash with this crate's. Raw
    // ones are exported from every crate, as in rust-cuda.
    let exported = (kernel.is_raw || env::var_os("CARGO_PRIMARY_PACKAGE").is_some()).then(|| {
        let options = export_options(kernel);
        quote!(#entry #options)
    });

    let printing = import_printing();
    let function = &kernel.function;
    let checked = without_docs(function);

    quote! {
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
    }
}

/// Tells the builder the kernel's `target` and its options for floats, if it names any.
fn export_options(kernel: &Kernel) -> TokenStream {
    let options = &kernel.options;
    let target = options.target.map(|target| target.to_string());
    let texts = [
        (TARGET_SYMBOL, target.unwrap_or_default()),
        (FAST_MATH_SYMBOL, options.fast_math.join(" ")),
    ];
    let given = texts.into_iter().filter(|(_, text)| !text.is_empty());
    let exports = given.map(|(prefix, text)| {
        let (symbol, len) = (format!("{prefix}{}", kernel.name), text.len());
        let bytes = Literal::byte_string(text.as_bytes());
        quote!(const _: () = { #[unsafe(export_name = #symbol)] static __TEXT: [u8; #len] = *#bytes; };)
    });
    exports.collect()
}

/// The name of the device library in the user's crate, which may have renamed it, or reach it
/// through a crate that stands in for rust-cuda's.
fn library_name() -> String {
    match crate_name("warpsmith-std").or_else(|_| crate_name("cuda_std")) {
        Ok(FoundCrate::Name(name)) => name,
        Ok(FoundCrate::Itself) | Err(_) => "warpsmith_std".to_owned(),
    }
}

/// The path of the device library's hidden module.
pub fn glue(span: Span) -> TokenStream {
    let library = Ident::new(&library_name(), span);
    quote_spanned!(span=> ::#library::__glue)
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

impl Kernel {
    /// The type whose `Param` implementation carries this parameter.
    fn carrier(&self, param: &Param) -> TokenStream {
        let ty = &param.ty;
        let glue = glue(ty.span());
        match (self.is_raw, &param.pointee) {
            (false, _) => carrier::of(ty),
            (true, Some(_)) => quote_spanned!(ty.span()=> #glue::RawPointer<#ty>),
            (true, None) => quote_spanned!(ty.span()=> #glue::RawValue<#ty>),
        }
    }

    /// The type of the launcher's argument, and the statement that packs it.
    fn argument(&self, param: &Param, packer: &Ident) -> (TokenStream, TokenStream) {
        let (glue, carrier, ident) = (glue(Span::call_site()), self.carrier(param), &param.ident);
        let Some((element, is_written)) = &param.pointee else {
            return (
                quote!(#glue::Arg<'call, #carrier>),
                quote!(<#carrier as #glue::Pack>::pack(#ident, &mut #packer);),
            );
        };
        let ty = match is_written {
            true => quote!(&'call mut dyn #glue::abi::Writable<#element>),
            false => quote!(&'call dyn #glue::abi::Readable<#element>),
        };
        (ty, quote!(#packer.buffer::<#element>((*#ident).region());))
    }

    /// An expression for the `&'static [abi::Param]` that describes the signature.
    fn layout(&self) -> TokenStream {
        let glue = glue(Span::call_site());
        let params = self.params.iter().map(|param| {
            let (name, carrier) = (param.ident.unraw().to_string(), self.carrier(param));
            quote!(#glue::describe::<#carrier>(#name))
        });
        quote!(#glue::signature!(#(#params),*))
    }

    /// An expression for the kernel's `abi::Bounds`, given one for its parameters.
    fn bounds(&self, layout: &TokenStream) -> TokenStream {
        let (glue, options) = (glue(Span::call_site()), &self.options);
        let extent = |expr: &Expr| quote_spanned!(expr.span()=> #glue::extent((#expr) as _));
        let block = options.block.as_ref().map(|block| {
            let extents = block
                .iter()
                .map(extent)
                .chain([quote!(1), quote!(1)])
                .take(3);
            quote!([#(#extents),*])
        });
        let [max_block, min_blocks, items] = [
            &options.max_block,
            &options.min_blocks,
            &options.items_per_thread,
        ]
        .map(|expr| expr.as_ref().map(extent));
        let bounds = [block, max_block, min_blocks, items].map(|bound| match bound {
            Some(bound) => quote!(::core::option::Option::Some(#bound)),
            None => quote!(::core::option::Option::None),
        });
        quote!(#glue::abi::Bounds::new(#glue::abi::Plan::of(#layout), #(#bounds),*))
    }

    fn entry(&self) -> TokenStream {
        let (name, params, function) = (&self.name, &self.params, &self.function);
        let carriers = params.iter().map(|param| {
            // A type that fails here becomes an error type, of which rustc says nothing more.
            let (carrier, glue) = (self.carrier(param), glue(param.ty.span()));
            quote_spanned!(param.ty.span()=> #glue::Checked<#carrier, { #glue::is_param::<#carrier>() }>)
        });
        let glue = glue(Span::call_site());
        let firsts = (0..params.len()).map(|i| format_ident!("__first{i}"));
        let seconds = (0..params.len()).map(|i| format_ident!("__second{i}"));
        let thirds = (0..params.len()).map(|i| format_ident!("__third{i}"));
        let bounds = self.bounds(&quote!(__LAYOUT));
        let (body, unsafety) = (&function.sig.ident, self.is_raw.then(|| quote!(unsafe)));
        let forms = if self.is_raw {
            &Form::ALL[..1]
        } else {
            &Form::ALL
        };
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

    /// An expression for its `abi::Kernel`, given one for its parameters.
    fn compiled(&self, layout: &TokenStream) -> Result<TokenStream> {
        let (glue, name, settings) = (glue(Span::call_site()), &self.name, &self.settings);
        let bounds = self.bounds(layout);
        let compiled = embedded::compiled(self, layout, &bounds)?;
        let names = quote!([::core::module_path!(), #name, #settings]);
        Ok(quote!(#glue::abi::Kernel::new(#names, #layout, #bounds, #compiled)))
    }

    /// The same for a candidate that is not the first. It compiles only if the first's arguments have its types.
    fn compiled_like(&self, first: &Self) -> Result<TokenStream> {
        let glue = glue(Span::call_site());
        let same = self.params.iter().zip(&first.params).map(|(own, other)| {
            let (span, own, other) = (own.ty.span(), self.carrier(own), first.carrier(other));
            quote_spanned!(span=> #glue::is_same_argument::<#glue::Arg<'static, #own>, #glue::Arg<'static, #other>>();)
        });
        let (layout, compiled) = (self.layout(), self.compiled(&quote!(__LAYOUT))?);
        Ok(quote!({
            const __LAYOUT: &[#glue::abi::Param] = #layout;
            #(#same)*
            #compiled
        }))
    }

    fn launcher(&self) -> Result<TokenStream> {
        let (params, function) = (&self.params, &self.function);
        let glue = glue(Span::call_site());
        let (packer, config) = (format_ident!("__packer"), format_ident!("__config"));
        let (vis, ident) = (&function.vis, &function.sig.ident);
        let (layout, layout_value) = (quote!(__LAYOUT), self.layout());
        let attrs = function
            .attrs
            .iter()
            .filter(|attr| is_any_of(attr, &["doc", "deprecated", "allow"]));
        let idents: Vec<_> = params.iter().map(|param| &param.ident).collect();
        let arguments = params.iter().map(|param| self.argument(param, &packer));
        let (types, packing): (Vec<_>, Vec<_>) = arguments.unzip();

        let checks = (self.options.conditions.iter()).map(|condition| check(condition, &packer));

        let fits = self.others.iter().zip(1_usize..).map(|(other, number)| {
            let conditions = &other.options.conditions;
            quote!(#(#packer.fits(#number, #conditions);)*)
        });

        let mut compiled = self.compiled(&layout)?;
        if !self.others.is_empty() {
            let others = self.others.iter().map(|other| other.compiled_like(self));
            let (count, others) = (others.len(), others.collect::<Result<Vec<_>>>()?);
            compiled = quote!({
                static __OTHERS: [#glue::abi::Kernel; #count] = [#(#others),*];
                #compiled.with_others(&__OTHERS)
            });
        }
        let inputs = quote!(#(#idents: #types),*);
        let (signature, result) = if self.is_raw {
            // The bounds are higher-ranked so that a value which cannot be sent, such as a struct
            // with padding, is an error where the kernel is called and not where it is defined.
            let values = params
                .iter()
                .filter(|param| param.pointee.is_none())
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
        Ok(quote! {
            #(#attrs)*
            #[allow(clippy::too_many_arguments, clippy::missing_safety_doc, clippy::unnecessary_cast, unused_mut, unused_parens)]
            #[inline(always)]
            #vis #signature {
                const __LAYOUT: &[#glue::abi::Param] = #layout_value;
                static __KERNEL: #glue::abi::Kernel = #compiled;
                let mut #packer = #glue::abi::Packer::<{ __LAYOUT.len() }, { __KERNEL.param_bytes() }>::new(__LAYOUT);
                #(#checks)*
                #(#fits)*
                #(#packing)*
                // SAFETY: the PTX was compiled from this signature, which the fingerprint confirms,
                // and each argument's type and borrow follow from its parameter's.
                unsafe { #result }
            }
        })
    }
}
