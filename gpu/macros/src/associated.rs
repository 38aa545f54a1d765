//! Names the associated types in a generic kernel's signature. `R::Value` needs the bounds of `R` to
//! find its trait, and an instance has only a type in place of `R`. So each becomes a generic alias,
//! which has the kernel's own bounds.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{ExprPath, Ident, Path, QSelf, Signature, Type, TypePath, parse_quote};

pub struct Aliases<'a> {
    kernel: &'a Signature,
    pub definitions: Vec<TokenStream>,
}

impl<'a> Aliases<'a> {
    pub fn new(kernel: &'a Signature) -> Self {
        let definitions = Vec::new();
        Self {
            kernel,
            definitions,
        }
    }

    fn parameters(&self) -> impl Iterator<Item = &'a Ident> + use<'a> {
        self.kernel.generics.type_params().map(|param| &param.ident)
    }

    /// Whether it is spelled `R::Value` or `<R>::Value`, for a parameter `R`.
    fn is_associated(&self, qself: Option<&QSelf>, path: &Path) -> bool {
        let first = match qself {
            Some(QSelf {
                ty, position: 0, ..
            }) => match &**ty {
                Type::Path(TypePath {
                    qself: None, path, ..
                }) => path.get_ident(),
                _ => None,
            },
            None if path.leading_colon.is_none() && path.segments.len() > 1 => {
                Some(&path.segments[0].ident)
            }
            _ => None,
        };
        first.is_some_and(|first| self.parameters().any(|name| name == first))
    }

    fn alias(&mut self, ty: &TypePath) -> TypePath {
        let alias = format_ident!("__Type{}_{}", self.definitions.len(), self.kernel.ident);
        let (generics, arguments, bounds) = self.kernel.generics.split_for_impl();
        let parameters = self.parameters();
        // An alias must use each of its parameters, and this type is the `Result`'s first.
        self.definitions.push(quote! {
            #[allow(non_camel_case_types, type_alias_bounds)]
            type #alias #generics #bounds = <
                ::core::result::Result<#ty, (#(*const #parameters,)*)> as ::core::iter::IntoIterator
            >::Item;
        });
        parse_quote!(#alias #arguments)
    }
}

impl VisitMut for Aliases<'_> {
    fn visit_type_path_mut(&mut self, ty: &mut TypePath) {
        match self.is_associated(ty.qself.as_ref(), &ty.path) {
            true => *ty = self.alias(ty),
            false => visit_mut::visit_type_path_mut(self, ty),
        }
    }

    /// A constant of an associated type, as in `R::Value::LANES`.
    fn visit_expr_path_mut(&mut self, expr: &mut ExprPath) {
        match Vec::from_iter(&expr.path.segments)[..] {
            [parameter, name, item]
                if expr.qself.is_none() && self.is_associated(None, &expr.path) =>
            {
                let alias = self.alias(&parse_quote!(#parameter::#name));
                *expr = parse_quote!(<#alias>::#item);
            }
            _ => visit_mut::visit_expr_path_mut(self, expr),
        }
    }
}
