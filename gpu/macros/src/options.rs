//! Reads what stands between the brackets of `#[kernel(..)]`.

use proc_macro2::TokenStream;
use syn::meta::ParseNestedMeta;
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{AngleBracketedGenericArguments, Error, Expr, Ident, Result, Token, parenthesized};

#[derive(Clone, Default)]
pub struct Options {
    /// One to three extents.
    pub block: Option<Vec<Expr>>,
    pub max_block: Option<Expr>,
    pub min_blocks: Option<Expr>,
    pub conditions: Vec<Expr>,
    pub instances: Vec<Instance>,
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
            .chain(&mut self.conditions)
    }

    pub fn parse(tokens: TokenStream) -> Result<Self> {
        let mut options = Self::default();
        syn::meta::parser(|meta| options.add(&meta)).parse2(tokens)?;
        Ok(options)
    }

    fn add(&mut self, meta: &ParseNestedMeta<'_>) -> Result<()> {
        let name = meta.path.get_ident().map(Ident::to_string);
        let is_repeated = match name.as_deref().unwrap_or_default() {
            "block" => self
                .block
                .replace(extents(meta.value()?.parse()?)?)
                .is_some(),
            "max_block" => self.max_block.replace(meta.value()?.parse()?).is_some(),
            "min_blocks" => self.min_blocks.replace(meta.value()?.parse()?).is_some(),
            "require" => return list(meta).map(|more| self.conditions.extend(more)),
            "instances" => return list(meta).map(|more| self.instances.extend(more)),
            _ => {
                return Err(meta.error(
                    "`#[kernel]` takes `block = ..`, `max_block = ..`, `min_blocks = ..`, `require(..)` and `instances(..)`",
                ));
            }
        };
        if is_repeated {
            return Err(meta.error("this option is given twice"));
        }
        Ok(())
    }
}

fn list<T: Parse>(meta: &ParseNestedMeta<'_>) -> Result<Punctuated<T, Token![,]>> {
    let items;
    parenthesized!(items in meta.input);
    Punctuated::parse_terminated(&items)
}

fn extents(block: Expr) -> Result<Vec<Expr>> {
    match block {
        Expr::Tuple(tuple) if (1..=3).contains(&tuple.elems.len()) => {
            Ok(tuple.elems.into_iter().collect())
        }
        Expr::Tuple(tuple) => Err(Error::new_spanned(
            tuple,
            "a block has one, two or three extents",
        )),
        x => Ok(vec![x]),
    }
}
