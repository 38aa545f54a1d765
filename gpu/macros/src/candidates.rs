//! Reads `tune(..)`, and lists every combination of its values.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Error, Expr, Ident, ItemFn, Result, Token, bracketed};
use warpsmith_abi::MAX_CANDIDATES;

use crate::refuse;
use crate::signature::Kernel;

/// The options that may be tuned.
const OPTIONS: [&str; 4] = ["block", "max_block", "min_blocks", "items_per_thread"];

/// `name = [values]`, for a constant or an option.
#[derive(Clone)]
pub struct Setting {
    pub name: Ident,
    values: Vec<Expr>,
}

impl Parse for Setting {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let (name, values): (Ident, _);
        name = input.parse()?;
        input.parse::<Token![=]>()?;
        if !input.peek(syn::token::Bracket) {
            return Err(input.error(format!(
                "list the values to try, as in `{name} = [64, 128]`"
            )));
        }
        bracketed!(values in input);
        let values = Vec::from_iter(Punctuated::<Expr, Token![,]>::parse_terminated(&values)?);
        if values.is_empty() {
            return refuse(&name, "list at least one value to try");
        }
        for (at, value) in values.iter().enumerate() {
            if values[..at].iter().any(|other| text(other) == text(value)) {
                return refuse(value, "this value is listed twice");
            }
        }
        Ok(Self { name, values })
    }
}

fn text(value: &Expr) -> String {
    value
        .to_token_stream()
        .to_string()
        .split_whitespace()
        .collect()
}

/// A value for each setting.
#[derive(Clone, Default)]
pub struct Candidate<'a>(Vec<(&'a Ident, &'a Expr)>);

impl Candidate<'_> {
    /// The generic argument for a constant, if that is tuned.
    pub fn argument(&self, constant: &Ident) -> Option<TokenStream> {
        let (_, value) = self.0.iter().find(|(name, _)| *name == constant)?;
        Some(match value {
            Expr::Lit(_) | Expr::Block(_) => quote!(#value),
            _ => quote!({ #value }),
        })
    }

    /// Its options, as the attribute would have them.
    pub fn options(&self) -> TokenStream {
        let options = self.0.iter().filter(|(name, _)| is_option(name));
        (options.map(|(name, value)| quote!(#name = #value,))).collect()
    }

    /// What names it in a table and in a file of choices.
    pub fn settings(&self) -> String {
        let each = (self.0.iter()).map(|(name, value)| format!("{name}={}", text(value)));
        Vec::from_iter(each).join(" ")
    }
}

fn is_option(name: &Ident) -> bool {
    OPTIONS.iter().any(|option| name == option)
}

/// The first has each setting's first value. With no settings, it is the only one.
pub fn list<'a>(settings: &'a [Setting], function: &ItemFn) -> Result<Vec<Candidate<'a>>> {
    let mut all = vec![Candidate::default()];
    for (at, Setting { name, values }) in settings.iter().enumerate() {
        let mut constants = function.sig.generics.const_params();
        if Kernel::is_raw(function) {
            return refuse(
                name,
                "an `unsafe` kernel cannot be tuned: its caller vouches for one launch of one kernel",
            );
        } else if !is_option(name) && !constants.any(|constant| constant.ident == *name) {
            return refuse(
                name,
                "`tune(..)` takes the kernel's `const` parameters, `block`, `max_block`, `min_blocks` and `items_per_thread`",
            );
        } else if settings[..at].iter().any(|other| other.name == *name) {
            return refuse(name, "this is tuned twice: give it one list");
        } else if all.len() * values.len() > MAX_CANDIDATES {
            let message = format!(
                "`tune(..)` compiles each combination of its values, and may have {MAX_CANDIDATES} of them: these make {}",
                (settings.iter()).fold(1, |count, it| it.values.len().saturating_mul(count))
            );
            return Err(Error::new(Span::call_site(), message));
        }
        let longer = all.iter().flat_map(|Candidate(others)| {
            (values.iter()).map(move |value| Candidate([&others[..], &[(name, value)]].concat()))
        });
        all = longer.collect();
    }
    Ok(all)
}
