//! Reads a kernel's signature, and refuses what cannot be an entry point.

use syn::ext::IdentExt;
use syn::{Error, FnArg, Ident, ItemFn, Pat, Result, ReturnType, Type};

use crate::options::Options;

/// The driver's functions, the routines that `core` calls, and the words that PTX keeps for itself.
const RESERVED: [&str; 12] = [
    "malloc",
    "free",
    "vprintf",
    "memcmp",
    "bcmp",
    "memcpy",
    "memmove",
    "memset",
    "strlen",
    "function_name",
    "inlined_at",
    "WARP_SZ",
];

pub struct Kernel {
    pub function: ItemFn,
    pub options: Options,
    /// Its name in the PTX.
    pub name: String,
    pub is_raw: bool,
    pub params: Vec<Param>,
}

pub struct Param {
    pub ident: Ident,
    pub ty: Type,
    /// Written as a reference or a pointer. All else about the type is left to trait bounds.
    pub is_indirect: bool,
    /// What a raw kernel's reference or pointer leads to.
    pub pointee: Option<Pointee>,
}

pub struct Pointee {
    pub element: Type,
    pub is_written: bool,
}

impl Pointee {
    fn of(ty: &Type) -> Option<Self> {
        let (element, is_written) = match ty {
            Type::Reference(reference) => match bare(&reference.elem) {
                Type::Slice(slice) => (&*slice.elem, false),
                one => (one, false),
            },
            Type::Ptr(pointer) => (
                &*pointer.elem,
                matches!(pointer.mutability, syn::PointerMutability::Mut(_)),
            ),
            _ => return None,
        };
        let element = element.clone();
        Some(Self {
            element,
            is_written,
        })
    }
}

/// The type within any brackets, a macro's invisible ones included.
fn bare(mut ty: &Type) -> &Type {
    while let Type::Group(syn::TypeGroup { elem, .. }) | Type::Paren(syn::TypeParen { elem, .. }) =
        ty
    {
        ty = elem;
    }
    ty
}

impl Kernel {
    pub fn is_raw(function: &ItemFn) -> bool {
        matches!(function.sig.safety, syn::Safety::Unsafe(_))
    }

    /// The function must not be generic.
    pub fn new(options: Options, function: ItemFn) -> Result<Self> {
        let sig = &function.sig;
        if let Some(token) = &sig.asyncness {
            return Err(Error::new_spanned(token, "a kernel cannot be `async`"));
        }
        if let Some(abi) = &sig.abi {
            return Err(Error::new_spanned(
                abi,
                "`#[kernel]` sets the ABI: remove this",
            ));
        }
        if let ReturnType::Type(_, ty) = &sig.output {
            return Err(Error::new_spanned(
                ty,
                "a kernel returns nothing: write to an `Out<T>`",
            ));
        }
        let name = sig.ident.unraw().to_string();
        if !name.is_ascii() {
            return Err(Error::new_spanned(
                &sig.ident,
                "PTX needs a kernel's name to be ASCII",
            ));
        }
        // The driver, the compiler and the device library begin their other symbols with `__`.
        if RESERVED.contains(&name.as_str()) || name.starts_with("__") {
            return Err(Error::new_spanned(
                &sig.ident,
                "this name is reserved on the GPU: choose another",
            ));
        }
        let is_raw = Self::is_raw(&function);
        let inputs = sig.inputs.iter().enumerate();
        let params = inputs
            .map(|(position, input)| Param::parse(position, input, is_raw))
            .collect::<Result<_>>()?;
        Ok(Self {
            name,
            is_raw,
            params,
            function,
            options,
        })
    }
}

impl Param {
    pub fn parse(position: usize, input: &FnArg, is_raw: bool) -> Result<Self> {
        let FnArg::Typed(input) = input else {
            return Err(Error::new_spanned(
                input,
                "a kernel is a free function, with no `self`",
            ));
        };
        if let Some(cfg) = input.attrs.iter().find(|attr| attr.path().is_ident("cfg")) {
            return Err(Error::new_spanned(
                cfg,
                "a kernel's parameter cannot be conditional",
            ));
        }
        let ident = match &*input.pat {
            Pat::Ident(pat) => pat.ident.clone(),
            _ => quote::format_ident!("__arg{position}"),
        };
        let bare = bare(&input.ty);
        match bare {
            Type::Reference(reference) if reference.mutability.is_some() => {
                Err(Error::new_spanned(
                    bare,
                    "every thread would hold this `&mut`: use `Out<T>`, `InOut<T>` or `Global<T>`, \
                 or `*mut T` in an `unsafe` kernel",
                ))
            }
            Type::Ptr(_) if !is_raw => Err(Error::new_spanned(
                bare,
                "only an `unsafe` kernel takes a pointer: use `In<T>`, `Out<T>`, `InOut<T>` or `&[T]`",
            )),
            Type::ImplTrait(_) => Err(Error::new_spanned(
                bare,
                "name this type with a generic parameter, and list the kernel's instances",
            )),
            _ => Ok(Self {
                ident,
                ty: (*input.ty).clone(),
                is_indirect: matches!(bare, Type::Reference(_) | Type::Ptr(_)),
                pointee: Pointee::of(bare).filter(|_| is_raw),
            }),
        }
    }
}
