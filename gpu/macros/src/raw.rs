//! The attributes of the raw tier.

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Attribute, Ident, ItemFn, ItemStatic, Meta, Result, StaticMutability};
use warpsmith_abi::reflect::{CONSTANT_SECTION, FROZEN_SECTION, SHARED_SECTION};

use crate::refuse;

/// Names the space in the static's section, where the builder finds it.
pub fn address_space(space: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let (space, item): (Ident, ItemStatic) = (syn::parse2(space)?, syn::parse2(item)?);
    let is_mutable = matches!(item.mutability, StaticMutability::Mut(_));
    let refuse = |message| refuse(&space, message);
    let section = match (space.to_string().as_str(), is_mutable) {
        // Every other static is there already.
        ("global", _) => return Ok(item.into_token_stream()),
        ("shared", true) => SHARED_SECTION,
        ("constant", true) => CONSTANT_SECTION,
        ("constant", false) => FROZEN_SECTION,
        ("shared", false) => {
            return refuse(
                "shared memory has no initial value, so this must be a `static mut`. Safe code has `shared![T; N]`",
            );
        }
        ("local", _) => return refuse("PTX has no static in local memory: use a local variable"),
        _ => return refuse("an address space is `shared`, `constant` or `global`"),
    };
    Ok(quote!(#[cfg_attr(target_os = "cuda", unsafe(link_section = #section))] #item))
}

pub fn gpu_only(options: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let function = plain_function(options, item)?;
    let ItemFn {
        attrs, vis, sig, ..
    } = &function;
    let message = format!("`{}` runs only on the GPU", sig.ident);
    Ok(quote! {
        #[cfg(target_os = "cuda")]
        #function

        #[cfg(not(target_os = "cuda"))]
        #[allow(unused_mut, unused_variables)]
        #(#attrs)*
        #vis #sig {
            ::core::panic!(#message)
        }
    })
}

/// The builder keeps whatever rustc exports, so there is only the name to check.
pub fn externally_visible(options: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let function = plain_function(options, item)?;
    if !function.attrs.iter().any(is_export) {
        return refuse(
            &function.sig.ident,
            "other PTX needs a name to call it by: add `#[unsafe(no_mangle)]` below this attribute",
        );
    }
    Ok(function.into_token_stream())
}

fn plain_function(options: TokenStream, item: TokenStream) -> Result<ItemFn> {
    if !options.is_empty() {
        return refuse(options, "this attribute has no options");
    }
    syn::parse2(item)
}

/// Drops what rust-cuda's kernels may say, and `#[kernel]` sees to: `extern "C"` and `#[no_mangle]`.
/// Lifetimes become `'static`, since an argument lasts for longer than any thread.
pub fn simplify(kernel: &mut ItemFn) -> Result<()> {
    let generics = &mut kernel.sig.generics;
    if generics.lifetimes().count() == generics.params.len() && generics.where_clause.is_none() {
        let declared = generics
            .lifetimes()
            .map(|each| each.lifetime.ident.to_string());
        let mut names: Vec<_> = declared.collect();
        *generics = Default::default();
        if !names.is_empty() {
            kernel.block = syn::parse2(make_static(kernel.block.to_token_stream(), &names))?;
        }
        names.push("_".into());
        for input in &mut kernel.sig.inputs {
            *input = syn::parse2(make_static(input.to_token_stream(), &names))?;
        }
    }
    kernel.attrs.retain(|attr| !is_no_mangle(attr));
    (kernel.sig.abi).take_if(|abi| abi.name.as_ref().is_none_or(|name| name.value() == "C"));
    Ok(())
}

/// Writes `'static` for each of these lifetimes.
fn make_static(tokens: TokenStream, names: &[String]) -> TokenStream {
    let mut follows_quote = false;
    let changed = tokens.into_iter().map(|token| {
        let is_quote = matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '\'');
        let is_lifetime = std::mem::replace(&mut follows_quote, is_quote);
        match token {
            TokenTree::Ident(name) if is_lifetime && names.contains(&name.to_string()) => {
                Ident::new("static", name.span()).into()
            }
            TokenTree::Group(group) => {
                let mut inner = Group::new(group.delimiter(), make_static(group.stream(), names));
                inner.set_span(group.span());
                inner.into()
            }
            other => other,
        }
    });
    changed.collect()
}

/// The attribute, less any `unsafe(..)` around it.
fn bare(attr: &Attribute) -> Meta {
    let inner = attr
        .path()
        .is_ident("unsafe")
        .then(|| attr.parse_args().ok());
    inner.flatten().unwrap_or_else(|| attr.meta.clone())
}

fn is_no_mangle(attr: &Attribute) -> bool {
    bare(attr).path().is_ident("no_mangle")
}

fn is_export(attr: &Attribute) -> bool {
    is_no_mangle(attr) || bare(attr).path().is_ident("export_name")
}
