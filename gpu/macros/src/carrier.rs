//! Chooses the type whose `Param` implementation carries a parameter of a safe kernel.
//!
//! Every `Pod` type is a parameter, so coherence rules out an implementation for any type of `core`'s
//! that might become `Pod`. Such types are recognised by how they are written, and get a stand-in.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, GenericArgument, PathArguments, PathSegment, Result, Type};

use crate::expand::glue;
use crate::signature::bare;

pub fn of(ty: &Type) -> TokenStream {
    let glue = glue(ty.span());
    match (bare(ty), optional(ty)) {
        (Type::Reference(_), _) => quote_spanned!(ty.span()=> #glue::Borrowed<#ty>),
        (_, Some(inner)) => {
            let inner = of(inner);
            quote_spanned!(ty.span()=> #glue::Optional<#inner>)
        }
        _ if last_segment(ty).is_some_and(|name| name.ident == "bool") => quote!(#glue::Bool),
        _ => quote!(#ty),
    }
}

/// Refuses the types for which there is better advice than a missing trait.
pub fn check(ty: &Type, is_raw: bool) -> Result<()> {
    let advice = match (bare(ty), optional(ty)) {
        (Type::Reference(reference), _) if reference.mutability.is_some() => {
            "every thread would hold this `&mut`: use `Out<T>`, `InOut<T>` or `Global<T>`, \
             or `*mut T` in an `unsafe` kernel"
        }
        (Type::Ptr(_), _) if !is_raw => {
            "only an `unsafe` kernel takes a pointer: use `In<T>`, `Out<T>`, `InOut<T>` or `&[T]`"
        }
        (Type::ImplTrait(_), _) => {
            "name this type with a generic parameter, and list the kernel's instances"
        }
        (_, Some(inner)) if !is_raw => return check(inner, is_raw),
        _ => return Ok(()),
    };
    Err(Error::new_spanned(bare(ty), advice))
}

/// The `T` of an `Option<T>`, unless it is a `NonZero` integer: that `Option` is `Pod` itself.
fn optional(ty: &Type) -> Option<&Type> {
    let option = last_segment(ty).filter(|name| name.ident == "Option")?;
    let PathArguments::AngleBracketed(arguments) = &option.arguments else {
        return None;
    };
    let GenericArgument::Type(inner) = arguments.args.first()? else {
        return None;
    };
    let is_non_zero = |name: &PathSegment| name.ident.to_string().starts_with("NonZero");
    (!last_segment(inner).is_some_and(is_non_zero)).then_some(inner)
}

fn last_segment(ty: &Type) -> Option<&PathSegment> {
    match bare(ty) {
        Type::Path(path) => path.path.segments.last(),
        _ => None,
    }
}
