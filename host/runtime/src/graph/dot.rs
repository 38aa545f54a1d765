//! Nodes and edges in Graphviz's language.

use std::fmt::Write;

use super::recorded::{Kind, Recorded};
use crate::Explanation;
use crate::backend::Conditional;
use crate::launch::kernel::Kernel;
use crate::memory::RetainedOperand;

/// Deeper bodies are indented no further, or the text would grow with the square of the depth.
const MOST_INDENTS: usize = 16;

/// The edges that leave `leaders` are programmatic.
pub fn of(nodes: &[Recorded], leaders: &[bool]) -> String {
    let mut dot = "digraph {\n  node [shape=box];\n".to_owned();
    let mut line = |depth: usize, text: String| {
        _ = writeln!(dot, "{}{text}", "  ".repeat(depth.min(MOST_INDENTS) + 1))
    };
    // The bodies that are open.
    let mut open = Vec::new();
    for (index, node) in nodes.iter().enumerate() {
        let outer = node.parent.and_then(|(parent, _)| nodes[parent].parent);
        while open
            .pop_if(|body| ![node.parent, outer].contains(&Some(*body)))
            .is_some()
        {
            line(open.len(), "}".to_owned());
        }
        if let Some((parent, body)) = node.parent.filter(|body| open.last() != Some(body)) {
            let name = body_name(&nodes[parent], body);
            line(open.len(), format!("subgraph cluster_{parent}_{body} {{"));
            open.push((parent, body));
            line(open.len(), format!("label=\"{name}\";"));
        }
        let style = if node.is_enabled {
            ""
        } else {
            ", style=dashed"
        };
        let (title, detail) = (escape(&node.title()), detail(node));
        line(
            open.len(),
            format!("n{index} [label=\"{index}: {title}{detail}\"{style}];"),
        );
    }
    while open.pop().is_some() {
        line(open.len(), "}".to_owned());
    }

    for (index, node) in nodes.iter().enumerate() {
        for &before in &node.after {
            let label = if leaders[before] {
                " [label=programmatic]"
            } else {
                ""
            };
            line(0, format!("n{before} -> n{index}{label};"));
        }
        if let (Some((parent, _)), []) = (node.parent, &node.after[..]) {
            line(0, format!("n{parent} -> n{index} [style=dotted];"));
        }
    }
    dot + "}\n"
}

fn body_name(parent: &Recorded, body: u32) -> String {
    match (&parent.kind, body) {
        (Kind::Conditional(Conditional::If, _), 0) => "then".to_owned(),
        (Kind::Conditional(Conditional::If, _), _) => "else".to_owned(),
        (Kind::Conditional(Conditional::Switch, _), _) => format!("case {body}"),
        _ => String::new(),
    }
}

fn detail(node: &Recorded) -> String {
    match node.kind {
        Kind::Launch
            if let Some(Kernel {
                origin,
                entry,
                config,
                params,
            }) = node.kernels.last() =>
        {
            let operands = node.memory.iter().map(RetainedOperand::operand);
            escape(&format!(
                "\n{}",
                Explanation::new(origin, entry, *config, params, operands)
            ))
        }
        Kind::Copy | Kind::Fill => match &node.memory[0].layout {
            Some(layout) => format!("\\n{layout:?}"),
            None => format!("\\n{} bytes", node.memory[0].operand().bytes),
        },
        _ => String::new(),
    }
}

/// Text that a quoted label shows as it is. Graphviz reads HTML's entities there, and its own escapes.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        match character {
            '"' | '\\' => escaped.extend(['\\', character]),
            '&' => escaped.push_str("&amp;"),
            '\n' => escaped.push_str("\\n"),
            _ if character.is_control() => escaped.push(char::REPLACEMENT_CHARACTER),
            _ => escaped.push(character),
        }
    }
    escaped
}
