//! A function's declaration for Python and for PyTorch, and the package's type stub.

use std::collections::BTreeSet;
use std::fmt::Write;

use crate::catalogue::{Function, Kind};

const HEAD: &str = r#"# Written by warpsmith-python.

from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, Literal, Protocol

class Tensor(Protocol):
    """An array of PyTorch, CuPy, NumPy or any other library that has DLPack."""

    def __dlpack__(self, *args: Any, **kwargs: Any) -> Any: ...

class KernelPanic(RuntimeError):
    """A kernel panicked, at this place in its Rust source."""

    kernel: str
    file: str
    line: int
    column: int

def synchronize() -> None:
    """Waits for each GPU that the package has used, and raises any panic that no call has raised."""

def register_operators() -> None:
    """Makes the functions operators in `torch.ops`, unless they are."""

class TuningReport:
    """What `tune` found. It prints as a table."""

    @property
    def best(self) -> str | None:
        """The name of the candidate that was chosen. The emulator chooses none."""
    @property
    def trials(self) -> list[tuple[str, float | None]]:
        """Each candidate's name, from the default on, and its seconds if it was timed."""
    @property
    def rejected(self) -> list[str]:
        """The names of those whose result differs, or that panicked."""
    def choose(self, name: str) -> None:
        """Has later calls take this accepted candidate."""

def tune(kernel: Callable[..., None], /, *args: Any, rtol: float = 0.0, atol: float = 0.0, progress: bool | None = None, **kwargs: Any) -> TuningReport:
    """Checks and times a kernel's candidates on these arguments, and chooses the quickest."""

def load_choices(path: str | PathLike[str]) -> None:
    """Has later calls take the choices in a file."""

def save_choices(path: str | PathLike[str]) -> None:
    """Adds the package's choices to a file, which keeps its others."""
"#;

/// The text of `_kernels.pyi`.
pub fn of(functions: &[Function]) -> String {
    let mut text = HEAD.to_owned();
    for function in functions {
        let (name, parameters) = (&function.name, function.declaration());
        _ = match &*function.doc {
            "" => writeln!(text, "\ndef {name}({parameters}) -> None: ..."),
            doc => writeln!(
                text,
                "\ndef {name}({parameters}) -> None:\n    {}",
                docstring(doc)
            ),
        };
    }
    let names = functions.iter().map(|function| &*function.name);
    let names = [
        "KernelPanic",
        "TuningReport",
        "load_choices",
        "register_operators",
        "save_choices",
        "synchronize",
        "tune",
    ]
    .into_iter()
    .chain(names);
    let names = Vec::from_iter(names.map(|name| format!("\"{name}\""))).join(", ");
    text + &format!("\n__all__ = [{names}]\n")
}

fn docstring(doc: &str) -> String {
    let mut text = String::new();
    for character in doc.chars() {
        match character {
            '\n' => text.push_str("\n    "),
            '"' | '\\' => text.extend(['\\', character]),
            _ if character.is_control() => _ = write!(text, "\\x{:02x}", u32::from(character)),
            _ => text.push(character),
        }
    }
    format!("\"\"\"{text}\"\"\"")
}

impl Kind {
    fn annotation(self) -> String {
        match self {
            Self::Tensor(_) => "Tensor".to_owned(),
            Self::Data(element) if element.is_opaque => "bytes".to_owned(),
            Self::Data(element) => match (element.scalar.python_types(), element.lanes) {
                ([one, _], None) => one.to_owned(),
                ([one, _], Some(_)) => format!("Sequence[{one}]"),
            },
            Self::Bool => "bool".to_owned(),
            Self::Variant(variants) => format!("Literal[\"{}\"]", variants.join("\", \"")),
        }
    }

    /// Its type in a schema, where it is the parameter at this position.
    fn schema(self, position: usize) -> Option<String> {
        Some(match self {
            Self::Tensor(tensor) if tensor.is_written => format!("Tensor(a{position}!)"),
            Self::Tensor(_) => "Tensor".to_owned(),
            Self::Data(element) if element.is_opaque => return None,
            Self::Data(element) => {
                let [_, one] = element.scalar.python_types();
                format!("{one}{}", element.lanes.map_or("", |_| "[]"))
            }
            Self::Bool => "bool".to_owned(),
            Self::Variant(_) => "str".to_owned(),
        })
    }
}

impl Function {
    /// Each instance's kind of a parameter.
    fn kinds(&self, position: usize) -> impl Iterator<Item = Kind> {
        (self.instances.iter()).map(move |instance| instance.parameters[position].kind)
    }

    /// What stands between the brackets of its `def`. All its text is identifiers and Python's own words.
    pub fn declaration(&self) -> String {
        let mut parts = Vec::new();
        for (position, parameter) in self.parameters().iter().enumerate() {
            let types = BTreeSet::from_iter(self.kinds(position).map(Kind::annotation));
            let none = parameter.is_optional.then(|| "None".to_owned());
            let types = Vec::from_iter(types.into_iter().chain(none)).join(" | ");
            let default = if position < self.required() {
                ""
            } else {
                " = None"
            };
            parts.push(format!("{}: {types}{default}", parameter.name));
        }
        parts.extend(self.options.first().map(|_| "*".to_owned()));
        let option = |name| format!("{name}: int | Sequence[int] | None = None");
        parts.extend(self.options.iter().map(option));
        parts.join(", ")
    }

    /// Its operator's schema. There is none if PyTorch has no type or name for a parameter, or if it writes
    /// nothing: the compiler would drop such a call, and its panics with it.
    pub fn schema(&self) -> Option<String> {
        let mut parts = Vec::new();
        for (position, parameter) in self.parameters().iter().enumerate() {
            let types = self.kinds(position).map(|kind| kind.schema(position));
            let types = types.collect::<Option<BTreeSet<_>>>()?;
            let is_number = |ty: &String| ["SymInt", "float", "complex"].contains(&ty.as_str());
            let ty = match types.len() {
                1 => types.first()?,
                _ if types.iter().all(is_number) => "Scalar",
                _ => return None,
            };
            let mark = if parameter.is_optional { "?" } else { "" };
            let default = if position < self.required() {
                ""
            } else {
                "=None"
            };
            parts.push(format!("{ty}{mark} {}{default}", parameter.name));
        }
        parts.extend(
            self.options
                .iter()
                .map(|name| format!("SymInt[]? {name}=None")),
        );
        let schema = format!("{}({}) -> ()", self.name, parts.join(", "));
        (schema.is_ascii() && schema.contains('!')).then_some(schema)
    }
}
