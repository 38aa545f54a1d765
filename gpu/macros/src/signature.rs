//! Reads a kernel's signature, and refuses what cannot be an entry point.

use syn::ext::IdentExt;
use syn::{FnArg, Ident, ItemFn, Pat, Result, ReturnType, Type};

use crate::options::Options;
use crate::{carrier, refuse};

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
    /// The name of the generic function that it is an instance of.
    pub generic: Option<String>,
    pub is_raw: bool,
    pub params: Vec<Param>,
    /// What `tune(..)` has set for it.
    pub settings: String,
    /// Its other candidates, which have no function on the host.
    pub others: Vec<Kernel>,
}

pub struct Param {
    pub ident: Ident,
    pub ty: Type,

    /// What a raw kernel's reference or pointer leads to, and whether it may write there.
    pub pointee: Option<(Type, bool)>,
}

fn pointee(ty: &Type) -> Option<(Type, bool)> {
    match bare(ty) {
        Type::Reference(reference) => match bare(&reference.elem) {
            Type::Slice(slice) => Some(((*slice.elem).clone(), false)),
            one => Some((one.clone(), false)),
        },
        Type::Ptr(pointer) => {
            let is_written = matches!(pointer.mutability, syn::PointerMutability::Mut(_));
            Some(((*pointer.elem).clone(), is_written))
        }
        _ => None,
    }
}

/// The type within any brackets, a macro's invisible ones included.
pub fn bare(mut ty: &Type) -> &Type {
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
            return refuse(token, "a kernel cannot be `async`");
        }
        if let Some(abi) = &sig.abi {
            return refuse(abi, "`#[kernel]` sets the ABI: remove this");
        }
        if let ReturnType::Type(_, ty) = &sig.output {
            return refuse(ty, "a kernel returns nothing: write to an `Out<T>`");
        }
        let name = sig.ident.unraw().to_string();
        if !name.is_ascii() {
            return refuse(&sig.ident, "PTX needs a kernel's name to be ASCII");
        }
        // The driver, the compiler and the device library begin their other symbols with `__`.
        if RESERVED.contains(&name.as_str()) || name.starts_with("__") {
            return refuse(
                &sig.ident,
                "this name is reserved on the GPU: choose another",
            );
        }
        let is_raw = Self::is_raw(&function);
        let inputs = sig.inputs.iter().enumerate();
        let params = inputs
            .map(|(position, input)| Param::parse(position, input, is_raw))
            .collect::<Result<_>>()?;
        Ok(Self {
            name,
            generic: None,
            settings: String::new(),
            others: Vec::new(),
            is_raw,
            params,
            function,
            options,
        })
    }
}

impl Param {
    /// The name and the type of a function's parameter.
    pub fn named(position: usize, input: &FnArg) -> Result<(Ident, &Type)> {
        let FnArg::Typed(input) = input else {
            return refuse(input, "a kernel is a free function, with no `self`");
        };
        if let Some(cfg) = input.attrs.iter().find(|attr| attr.path().is_ident("cfg")) {
            return refuse(cfg, "a kernel's parameter cannot be conditional");
        }
        let ident = match &*input.pat {
            Pat::Ident(pat) => pat.ident.clone(),
            _ => quote::format_ident!("__arg{position}"),
        };
        Ok((ident, &input.ty))
    }

    pub fn parse(position: usize, input: &FnArg, is_raw: bool) -> Result<Self> {
        let (ident, ty) = Self::named(position, input)?;
        carrier::check(ty, is_raw)?;
        Ok(Self {
            ident,
            ty: ty.clone(),
            pointee: pointee(ty).filter(|_| is_raw),
        })
    }
}
