//! Turns a generic kernel into a concrete one for each of its instances and candidates.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::parse::Parse;
use syn::visit_mut::VisitMut;
use syn::{GenericParam, Ident, ItemFn, Result, Visibility, parse_quote};

use crate::associated::Aliases;
use crate::candidates::{self, Candidate};
use crate::expand::{import_printing, without_docs};
use crate::options::{Instance, Options};
use crate::refuse;
use crate::signature::{Kernel, Param};

/// Returns the generic function, under a name of its own, and the kernels that call it.
pub fn instantiate(options: &Options, function: &ItemFn) -> Result<(TokenStream, Vec<Kernel>)> {
    let generics = &function.sig.generics;
    let candidates = candidates::list(&options.tuned, function)?;
    let names = generics.params.iter().map(|param| match param {
        GenericParam::Type(param) => Ok(&param.ident),
        GenericParam::Const(param) => Ok(&param.ident),
        GenericParam::Lifetime(_) => {
            refuse(param, "a kernel has no lifetime parameters: leave them out")
        }
    });
    let is_tuned = |name: &&Ident| candidates[0].argument(name).is_some();
    let is_generic = names.clone().any(|name| !name.as_ref().is_ok_and(is_tuned));
    let sole = [Instance {
        ident: function.sig.ident.clone(),
        arguments: parse_quote!(<>),
    }];
    let instances = match (options.instances.first(), is_generic) {
        (Some(_), true) => &options.instances[..],
        (None, false) => &sole,
        (Some(first), false) => return refuse(&first.ident, "only a generic kernel has instances"),
        (None, true) => {
            return refuse(
                generics,
                "a generic kernel lists its instances, as in `#[kernel(instances(scale_f32 = <f32>, scale_f64 = <f64>))]`",
            );
        }
    };
    let names = names.collect::<Result<Vec<_>>>()?;

    let mut generic = without_docs(function);
    generic.sig.ident = format_ident!("__generic_{}", function.sig.ident);
    generic.vis = Visibility::Inherited;

    let printing = import_printing();
    generic.block.stmts.insert(0, parse_quote!(#printing));

    let (mut aliases, mut template) = (Aliases::new(&function.sig), function.clone());
    for input in &mut template.sig.inputs {
        aliases.visit_fn_arg_mut(input);
    }
    let mut settings = options.clone();
    settings
        .expressions()
        .for_each(|expr| aliases.visit_expr_mut(expr));
    let aliases = aliases.definitions;

    let kernels = instances.iter().map(|instance| {
        let each = candidates.iter().enumerate().map(|candidate| {
            kernel(
                &settings,
                &template,
                &generic.sig.ident,
                &names,
                instance,
                candidate,
            )
        });
        let mut others = each.collect::<Result<Vec<_>>>()?;
        let first = others.remove(0);
        Ok(Kernel {
            generic: is_generic.then(|| function.sig.ident.unraw().to_string()),
            others,
            ..first
        })
    });
    let kernels = kernels.collect::<Result<_>>()?;
    Ok((
        quote!(#(#aliases)* #[inline(always)] #[allow(dead_code, unstable_name_collisions)] #generic),
        kernels,
    ))
}

fn kernel(
    options: &Options,
    function: &ItemFn,
    generic: &Ident,
    names: &[&Ident],
    Instance { ident, arguments }: &Instance,
    (number, candidate): (usize, &Candidate<'_>),
) -> Result<Kernel> {
    let tuned = Vec::from_iter(names.iter().map(|name| candidate.argument(name)));
    let left = tuned.iter().filter(|value| value.is_none()).count();
    if arguments.args.len() != left {
        let rest = if left < names.len() {
            " that are not tuned"
        } else {
            ""
        };
        return refuse(
            arguments,
            format!("the kernel has {left} generic parameters{rest}"),
        );
    }
    let mut given = arguments.args.iter().map(ToTokens::to_token_stream);
    let values = Vec::from_iter(
        tuned
            .into_iter()
            .filter_map(|value| value.or_else(|| given.next())),
    );
    let bindings = Bindings(names.iter().copied().zip(values.clone()).collect());

    let mut concrete = function.clone();
    concrete.sig.ident = match number {
        0 => ident.clone(),
        _ => {
            concrete = without_docs(function);
            concrete.vis = Visibility::Inherited;
            concrete
                .attrs
                .push(parse_quote!(#[allow(non_snake_case, dead_code)]));
            format_ident!("{ident}__{number}")
        }
    };
    concrete.sig.generics = syn::Generics::default();
    let mut idents = Vec::new();
    for (position, input) in concrete.sig.inputs.iter_mut().enumerate() {
        let Param { ident, ty, .. } = Param::parse(position, input, Kernel::is_raw(function))?;
        let ty: syn::Type = bindings.apply(&ty)?;
        *input = parse_quote!(#ident: #ty);
        idents.push(ident);
    }
    // A constant that needs its braces as an argument may not where it is put.
    concrete.attrs.push(parse_quote!(#[allow(unused_braces)]));
    let unsafety = Kernel::is_raw(function).then(|| quote!(unsafe));
    concrete.block = parse_quote!({ #unsafety { #generic::<#(#values),*>(#(#idents),*) } });

    let mut options = options.clone().and(candidate.options())?;
    for expr in options.expressions() {
        *expr = bindings.apply(expr)?;
    }
    Ok(Kernel {
        settings: candidate.settings(),
        ..Kernel::new(options, concrete)?
    })
}

/// What each generic parameter stands for.
struct Bindings<'a>(Vec<(&'a Ident, TokenStream)>);

impl Bindings<'_> {
    fn apply<T: ToTokens + Parse>(&self, syntax: &T) -> Result<T> {
        syn::parse2(self.replace(syntax.to_token_stream()))
    }

    fn replace(&self, tokens: TokenStream) -> TokenStream {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let is_colon = |at: usize| matches!(tokens.get(at), Some(TokenTree::Punct(punct)) if punct.as_char() == ':');
        let replaced = tokens.iter().enumerate().map(|(at, token)| match token {
            TokenTree::Group(group) => {
                let mut inner = Group::new(group.delimiter(), self.replace(group.stream()));
                inner.set_span(group.span());
                inner.into_token_stream()
            }
            // After `::`, it is another item of the same name.
            TokenTree::Ident(ident) if !is_colon(at.wrapping_sub(1)) => {
                match self.0.iter().find(|(name, _)| *name == ident) {
                    Some((_, value)) if is_colon(at + 1) => quote!(<#value>),
                    Some((_, value)) => {
                        Group::new(Delimiter::None, value.clone()).into_token_stream()
                    }
                    None => token.to_token_stream(),
                }
            }
            _ => token.to_token_stream(),
        });
        replaced.collect()
    }
}
