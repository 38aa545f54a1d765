//! Reads what stands between the brackets of `#[kernel(..)]`.

use proc_macro2::TokenStream;
use syn::meta::ParseNestedMeta;
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{
    AngleBracketedGenericArguments, Error, Expr, Ident, LitStr, Result, Token, parenthesized,
};
use warpsmith_abi::Target;

use crate::candidates::Setting;
use crate::refuse;

#[derive(Clone, Default)]
pub struct Options {
    /// One to three extents.
    pub block: Option<Vec<Expr>>,
    pub max_block: Option<Expr>,
    pub min_blocks: Option<Expr>,
    pub items_per_thread: Option<Expr>,
    pub target: Option<Target>,
    /// The names of the options for floats, which are `CudaBuilder`'s.
    pub fast_math: Vec<String>,
    pub conditions: Vec<Expr>,
    pub instances: Vec<Instance>,
    pub tuned: Vec<Setting>,
}

/// `name = <arguments>`.
#[derive(Clone)]
pub struct Instance {
    pub ident: Ident,
    pub arguments: AngleBracketedGenericArguments,
}

impl Parse for Instance {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let ident = input.parse()?;
        input.parse::<Token![=]>()?;
        Ok(Self {
            ident,
            arguments: input.parse()?,
        })
    }
}

impl Options {
    /// Those that may name a generic kernel's parameters.
    pub fn expressions(&mut self) -> impl Iterator<Item = &mut Expr> {
        (self.block.iter_mut().flatten())
            .chain(&mut self.max_block)
            .chain(&mut self.min_blocks)
            .chain(&mut self.items_per_thread)
            .chain(&mut self.conditions)
    }

    pub fn parse(tokens: TokenStream) -> Result<Self> {
        Self::default().and(tokens)
    }

    /// These, and more that are written as in the attribute.
    pub fn and(mut self, tokens: TokenStream) -> Result<Self> {
        syn::meta::parser(|meta| self.add(&meta)).parse2(tokens)?;
        Ok(self)
    }

    fn add(&mut self, meta: &ParseNestedMeta<'_>) -> Result<()> {
        let name = meta.path.get_ident().map(Ident::to_string);
        match name.as_deref().unwrap_or_default() {
            "block" => once(meta, &mut self.block, extents),
            "max_block" => once(meta, &mut self.max_block, Ok),
            "min_blocks" => once(meta, &mut self.min_blocks, Ok),
            "items_per_thread" => once(meta, &mut self.items_per_thread, Ok),
            "target" => once(meta, &mut self.target, |name| target(&name)),
            name @ ("fma_contraction" | "ftz" | "fast_div" | "fast_sqrt" | "fast_math") => {
                flag(meta, &mut self.fast_math, name)
            }
            "require" => list(meta).map(|more| self.conditions.extend(more)),
            "instances" => list(meta).map(|more| self.instances.extend(more)),
            "tune" => list(meta).map(|more| self.tuned.extend(more)),
            _ => Err(meta.error(
                "`#[kernel]` takes `block = ..`, `max_block = ..`, `min_blocks = ..`, `items_per_thread = ..`, `target = ..`, `require(..)`, `instances(..)` and `tune(..)`, \
                and for floats `fma_contraction`, `ftz`, `fast_div`, `fast_sqrt` and `fast_math`",
            )),
        }
    }
}

/// Sets an option from the syntax after its `=`.
fn once<S: Parse, T>(
    meta: &ParseNestedMeta<'_>,
    option: &mut Option<T>,
    read: fn(S) -> Result<T>,
) -> Result<()> {
    match option.replace(read(meta.value()?.parse()?)?) {
        Some(_) => Err(meta.error("this option is given twice")),
        None => Ok(()),
    }
}

/// Adds an option that is only a name.
fn flag(meta: &ParseNestedMeta<'_>, given: &mut Vec<String>, name: &str) -> Result<()> {
    if !meta.input.is_empty() && !meta.input.peek(Token![,]) {
        return Err(meta.error(format!(
            "`{name}` takes no value: write `#[kernel({name})]`, or leave it out"
        )));
    }
    if given.iter().any(|other| other == name) {
        return Err(meta.error("this option is given twice"));
    }
    given.push(name.to_owned());
    Ok(())
}

fn list<T: Parse>(meta: &ParseNestedMeta<'_>) -> Result<Punctuated<T, Token![,]>> {
    let items;
    parenthesized!(items in meta.input);
    Punctuated::parse_terminated(&items)
}

fn target(name: &LitStr) -> Result<Target> {
    Target::embedded(&name.value()).ok_or_else(|| {
        let known = Target::EMBEDDED.map(|target| format!("\"{target}\""));
        Error::new_spanned(name, format!("a target is one of {}", known.join(", ")))
    })
}

fn extents(block: Expr) -> Result<Vec<Expr>> {
    match block {
        Expr::Tuple(tuple) if (1..=3).contains(&tuple.elems.len()) => {
            Ok(tuple.elems.into_iter().collect())
        }
        Expr::Tuple(tuple) => refuse(tuple, "a block has one, two or three extents"),
        x => Ok(vec![x]),
    }
}
