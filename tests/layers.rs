//! The runtime's folders are layers, and each names only those below it.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Item, UseTree};

/// From the lowest.
const LAYERS: [&str; 12] = [
    "error", "backend", "sync", "device", "memory", "launch", "stream", "graph", "realtime",
    "interop", "timeline", "tune",
];

type Segments = Vec<String>;

/// A path in the source, and the module that it is in.
struct Mention {
    module: Segments,
    path: Segments,
    /// If it is in a `use`, the name that it gets there, or `*`.
    binds: Option<String>,
}

/// Gathers the paths of a module, and of all modules inside it.
struct Reader<'a> {
    source_of: &'a dyn Fn(&[String]) -> Option<String>,
    module: Segments,
    mentions: Vec<Mention>,
}

impl Reader<'_> {
    fn read_file(&mut self) {
        let name = self.module.join("::");
        let source = (self.source_of)(&self.module).unwrap_or_else(|| panic!("no `{name}`"));
        self.visit_file(&syn::parse_file(&source).unwrap_or_else(|e| panic!("`{name}`: {e}")));
    }

    fn mention(&mut self, path: Segments, binds: Option<String>) {
        let module = self.module.clone();
        self.mentions.push(Mention {
            module,
            path,
            binds,
        });
    }

    fn read_use(&mut self, mut path: Segments, tree: &UseTree) {
        let (last, name) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.read_use(path, &step.tree);
            }
            UseTree::Group(group) => {
                return (group.items.iter()).for_each(|item| self.read_use(path.clone(), item));
            }
            UseTree::Glob(_) => return self.mention(path, Some("*".to_owned())),
            UseTree::Name(leaf) => (&leaf.ident, None),
            UseTree::Rename(leaf) => (&leaf.ident, Some(leaf.rename.to_string())),
        };
        path.extend((last != "self").then(|| last.to_string()));
        let binds = name.or(path.last().cloned());
        self.mention(path, binds);
    }

    /// A macro's input need not parse, so its paths are the runs of `a::b`, and of `a::{b, c}`.
    fn read_tokens(&mut self, prefix: &[String], tokens: TokenStream) {
        let (mut path, mut colons) = (Segments::new(), 0);
        for token in tokens {
            if matches!(&token, TokenTree::Punct(punct) if punct.as_char() == ':') {
                colons += 1;
                continue;
            }
            if std::mem::take(&mut colons) != 2 {
                path = prefix.to_vec();
            }
            match token {
                TokenTree::Ident(name) => {
                    path.push(name.to_string());
                    self.mention(path.clone(), None);
                }
                TokenTree::Group(group) => self.read_tokens(&path, group.stream()),
                _ => path.clear(),
            }
        }
    }
}

impl Visit<'_> for Reader<'_> {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Use(item) => self.read_use(Segments::new(), &item.tree),
            Item::Mod(item) => {
                self.module.push(item.ident.to_string());
                match item.content {
                    Some(_) => visit::visit_item_mod(self, item),
                    None => {
                        let layer = &self.module[0];
                        assert!(LAYERS.contains(&&**layer), "`{layer}` is no layer");
                        self.read_file();
                    }
                }
                self.module.pop();
            }
            _ => visit::visit_item(self, item),
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let segments = path.segments.iter().map(|step| step.ident.to_string());
        self.mention(segments.collect(), None);
        visit::visit_path(self, path);
    }

    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        self.read_tokens(&[], tokens.clone());
    }
}

impl Mention {
    /// The path from the crate's root. One that leaves the crate seems to be inside its own module.
    fn absolute(&self) -> Segments {
        let mut absolute = self.module.clone();
        for step in &self.path {
            match step.as_str() {
                "crate" => absolute.clear(),
                "super" => drop(absolute.pop()),
                "self" => {}
                _ => absolute.push(step.clone()),
            }
        }
        absolute
    }
}

fn layer_of(path: &[String]) -> Option<usize> {
    (LAYERS.iter()).position(|layer| path.first().is_some_and(|first| first == layer))
}

/// Each path that reaches a layer above its own. `source_of` gives a module's source.
fn upward_paths(source_of: &dyn Fn(&[String]) -> Option<String>) -> Vec<String> {
    let mut reader = Reader {
        source_of,
        module: Segments::new(),
        mentions: Vec::new(),
    };
    reader.read_file();
    let (module_of, mentions) = (
        |mention: &Mention| layer_of(&mention.module),
        reader.mentions,
    );

    // What each `use` makes a name stand for. Those outside any layer are the crate's exports.
    let uses = mentions.iter().filter_map(|mention| {
        let name = [&mention.module[..], &[mention.binds.clone()?]].concat();
        Some((name, mention.absolute()))
    });
    let uses = HashMap::<Segments, Segments>::from_iter(uses);

    let mut found = Vec::new();
    for mention in &mentions {
        if module_of(mention).is_none() && mention.binds.is_some() {
            assert!(mention.binds.as_deref() != Some("*"), "export by name");
            continue;
        }
        // Follows each name that a `use` has bound, from the left.
        let mut path = Segments::new();
        for step in mention.absolute() {
            path.push(step);
            if let Some(target) = uses.get(&path) {
                path.clone_from(target);
            }
        }
        // A glob outside the layers may bring in any of them.
        let is_glob = mention.binds.as_deref() == Some("*");
        let reached = layer_of(&path).or(is_glob.then_some(LAYERS.len()));
        if reached > module_of(mention) {
            let [module, path] = [&mention.module, &mention.path].map(|path| path.join("::"));
            found.push(format!("{module} names {path}"));
        }
    }
    found.dedup();
    found
}

#[test]
fn no_layer_of_the_runtime_names_one_above_it() -> Result<()> {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    let src = tests.parent().context("no root")?.join("host/runtime/src");
    let found = upward_paths(&|module| {
        let name = module.join("/");
        let files = match module {
            [] => vec!["lib.rs".to_owned()],
            _ => vec![format!("{name}.rs"), format!("{name}/mod.rs")],
        };
        (files.iter()).find_map(|file| fs::read_to_string(src.join(file)).ok())
    });
    assert!(found.is_empty(), "these go up:\n{}", found.join("\n"));
    Ok(())
}

/// The upward paths of a small runtime whose `memory::view` has this source.
fn with_view(source: &str) -> Vec<String> {
    upward_paths(&|module| {
        let source = match &*module.join("::") {
            "" => {
                "mod sync; mod memory; mod stream;
                 pub use sync::Clock;
                 pub use stream::{Stream, Queue as Line};
                 pub use other::Call;
                 pub mod extras { pub use crate::stream::Event; pub use other::Code; }"
            }
            "memory" => "mod view;",
            "memory::view" => source,
            _ => "",
        };
        Some(source.to_owned())
    })
}

#[test]
fn every_way_of_naming_a_higher_layer_is_found() {
    for source in [
        "use crate::stream::Stream;",
        "use crate::{Call, Stream as S};",
        "use crate::Line;",
        "use crate::stream::{self};",
        "use super::super::stream::*;",
        "use crate::*;",
        "use crate as root; fn f(_: root::Stream) {}",
        "use crate::extras; fn f(_: extras::Event) {}",
        "fn f(_: Vec<crate::Stream>) {}",
        "fn f() { use crate::Stream; }",
        "fn f() { super::super::stream::begin() }",
        "impl crate::Stream {}",
        "mod tests { use super::super::super::Stream; }",
        "fn f() { assert!(matches!(x, crate::Stream { .. })) }",
        "macro_rules! m { () => { use $crate::{Call, Stream}; } }",
    ] {
        let found = with_view(source);
        assert!(
            found.iter().any(|path| path.starts_with("memory::view")),
            "{source}"
        );
    }
}

#[test]
fn lower_layers_other_crates_and_links_may_be_named() {
    let source = "
        /// See [`Stream`](crate::Stream).
        use crate::{Call, Clock, extras, sync::Usage};
        use super::*;
        use other::stream::Stream;
        fn f(stream: Stream, _: extras::Code) { assert!(stream.is(std::stream::X)) }";
    assert_eq!(with_view(source), [""; 0]);
}

#[test]
#[should_panic = "`misc` is no layer"]
fn a_folder_outside_the_layers_is_refused() {
    upward_paths(&|_| Some("mod misc;".to_owned()));
}
