//! The functions of a package, from the kernels and algorithms that the program has registered.

use std::collections::BTreeMap;

use warpsmith_abi::{Param, Sharing, Space};
use warpsmith_export::{self as export, Axes, Export, Missing, Signature, Values};

use crate::element::Element;
use crate::names::Scope;
use crate::queue::AlgorithmQueue;

/// What `#[export]` registers.
#[allow(missing_docs)]
pub struct Algorithm {
    pub signature: Signature,
    pub run: fn(&mut AlgorithmQueue<'_>, &mut Values<'_>) -> Result<warpsmith::Result<()>, Missing>,
}

export::inventory::collect!(Algorithm);

/// A function of the package.
pub struct Function {
    pub name: String,
    pub doc: String,
    /// There are several for a generic kernel. Their parameters differ only in their types.
    pub instances: Vec<Instance>,
    /// Its keywords for the grid and the block. An algorithm has none.
    pub options: Vec<String>,
}

#[derive(Clone)]
pub struct Instance {
    pub body: Body,
    pub parameters: Vec<Parameter>,
}

#[derive(Clone, Copy)]
pub enum Body {
    Kernel(&'static Export),
    Algorithm(&'static Algorithm),
}

#[derive(Clone)]
pub struct Parameter {
    pub name: String,
    pub is_optional: bool,
    pub kind: Kind,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Tensor(TensorKind),
    Data(Element),
    Bool,
    Variant(&'static [&'static str]),
}

#[derive(Clone, Copy)]
pub struct TensorKind {
    pub element: Element,
    pub axes: Axes,
    pub sharing: Sharing,
    pub is_written: bool,
}

/// The functions for the kernels of these crates and for every algorithm, by name.
pub fn functions(crates: &[&str]) -> Result<Vec<Function>, String> {
    let mut bodies = Vec::new();
    for name in crates {
        let is_its = |kernel: &&Export| kernel.signature.module.split("::").next() == Some(name);
        let known = bodies.len();
        bodies.extend(export::kernels().filter(is_its).map(Body::Kernel));
        if bodies.len() == known {
            return Err(format!(
                "no safe kernel of `{name}` is exported. The package's crate must turn on the feature `export` of \
                 `warpsmith-std`, and `module!` must have the kernels' library by its own name"
            ));
        }
    }
    bodies.extend(export::inventory::iter::<Algorithm>().map(Body::Algorithm));
    bodies.sort_by_key(|body| (body.signature().name, body.signature().module));
    group(bodies.into_iter().filter_map(Instance::new))
}

/// A function for each instance, and one for each generic kernel. An instance by its generic kernel's name
/// is reached through that.
fn group(instances: impl Iterator<Item = Instance>) -> Result<Vec<Function>, String> {
    let mut named = BTreeMap::<_, Vec<Instance>>::new();
    let mut generics = BTreeMap::<_, Vec<Instance>>::new();
    for instance in instances {
        let signature @ Signature { name, module, .. } = instance.body.signature();
        if let Some(generic) = signature.generic {
            let all = generics.entry((generic, *module)).or_default();
            all.push(instance.clone());
        }
        if let Some(other) = named.insert(*name, vec![instance]) {
            let other = other[0].body.signature().module;
            return Err(format!(
                "`{other}` and `{module}` both export `{name}`: rename one"
            ));
        }
    }
    for ((name, module), all) in generics {
        let is_its_own = |other: &Vec<Instance>| {
            let other = other[0].body.signature();
            (other.generic, other.module) == (Some(name), module)
        };
        if named.get(name).is_none_or(is_its_own) && all.iter().all(|it| it.is_like(&all[0])) {
            named.insert(name, all);
        }
    }
    let mut scope = Scope::of_module();
    let function = |(name, instances)| Function::new(scope.add(name), instances);
    Ok(named.into_iter().map(function).collect())
}

impl Body {
    pub fn signature(self) -> &'static Signature {
        match self {
            Self::Kernel(kernel) => &kernel.signature,
            Self::Algorithm(algorithm) => &algorithm.signature,
        }
    }

    fn params(self) -> &'static [Param] {
        match self {
            Self::Kernel(kernel) => kernel.params,
            Self::Algorithm(_) => &[],
        }
    }
}

impl Instance {
    /// There is none for a resident kernel.
    fn new(body: Body) -> Option<Self> {
        let (mut listed, mut scope) = (Vec::new(), Scope::of_function());
        (body.signature().describe)(&mut listed);
        let parameter = |listed: export::Parameter| {
            let is_its = |param: &&Param| param.name == listed.name && param.space == Space::Global;
            let param = body.params().iter().find(is_its);
            let kind = match listed.kind {
                export::Kind::Tensor {
                    element,
                    axes,
                    is_written,
                } => Kind::Tensor(TensorKind {
                    element: element.into(),
                    axes,
                    sharing: param.map_or(Sharing::None, |param| param.sharing),
                    is_written,
                }),
                export::Kind::Data(ty) => Kind::Data(ty.into()),
                export::Kind::Bool => Kind::Bool,
                export::Kind::Variant(variants) => Kind::Variant(variants),
                export::Kind::Frames => return None,
            };
            Some(Parameter {
                name: scope.add(&listed.name),
                is_optional: listed.is_optional,
                kind,
            })
        };
        let parameters = listed.into_iter().map(parameter).collect::<Option<_>>()?;
        Some(Self { body, parameters })
    }

    fn is_like(&self, other: &Self) -> bool {
        fn outline(parameter: &Parameter) -> (&str, bool, Option<bool>) {
            let is_written = parameter.tensor().map(|tensor| tensor.is_written);
            (&parameter.name, parameter.is_optional, is_written)
        }
        (self.parameters.iter().map(outline)).eq(other.parameters.iter().map(outline))
    }
}

impl Parameter {
    pub fn tensor(&self) -> Option<&TensorKind> {
        match &self.kind {
            Kind::Tensor(tensor) => Some(tensor),
            _ => None,
        }
    }
}

impl Function {
    fn new(name: String, instances: Vec<Instance>) -> Self {
        let Instance { body, parameters } = &instances[0];
        let lines =
            (body.signature().doc.iter()).map(|line| line.strip_prefix(' ').unwrap_or(line));
        let mut scope = Scope::of_function();
        parameters.iter().for_each(|it| _ = scope.add(&it.name));
        Self {
            name,
            doc: Vec::from_iter(lines).join("\n").trim().to_owned(),
            options: match body {
                Body::Kernel(_) => ["grid", "block"].map(|name| scope.add(name)).into(),
                Body::Algorithm(_) => Vec::new(),
            },
            instances,
        }
    }

    /// Those of its first instance, which has the names and the tensors of them all.
    pub fn parameters(&self) -> &[Parameter] {
        &self.instances[0].parameters
    }

    /// How many arguments a call must have. The optional ones after those default to `None`.
    pub fn required(&self) -> usize {
        let last = self.parameters().iter().rposition(|it| !it.is_optional);
        last.map_or(0, |last| last + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A function with no parameters, or with a frame loop's.
    fn instance(
        module: &'static str,
        name: &'static str,
        generic: Option<&'static str>,
        is_resident: bool,
    ) -> Option<Instance> {
        type Frames = warpsmith_abi::frames::Port<u8, u8, ()>;
        let signature = Signature {
            name,
            generic,
            module,
            doc: &[],
            describe: match is_resident {
                true => |list| export::describe::<Frames, _>("frames", list),
                false => |_| {},
            },
        };
        let run = |_: &mut AlgorithmQueue<'_>, _: &mut Values<'_>| Ok(Ok(()));
        Instance::new(Body::Algorithm(Box::leak(Box::new(Algorithm {
            signature,
            run,
        }))))
    }

    #[test]
    fn a_generic_kernel_takes_its_own_instances_name_and_no_other_kernels() {
        let all = [
            instance("a", "norm", Some("norm"), false),
            instance("a", "norm_f64", Some("norm"), false),
            instance("a", "scale_f32", Some("scale"), false),
            instance("a", "scale_f64", Some("scale"), false),
            instance("b", "scale", None, false),
            instance("b", "serve", None, true),
        ];
        let functions = group(all.into_iter().flatten()).unwrap();
        assert_eq!(
            Vec::from_iter(functions.iter().map(|it| (&*it.name, it.instances.len()))),
            [
                ("norm", 2),
                ("norm_f64", 1),
                ("scale", 1),
                ("scale_f32", 1),
                ("scale_f64", 1)
            ]
        );
    }

    #[test]
    fn a_name_given_twice_and_a_crate_with_no_exports_are_refused() {
        let twins = ["a", "b"].map(|module| instance(module, "sum", None, false));
        let error = group(twins.into_iter().flatten()).err().unwrap();
        assert!(error.contains("`a` and `b` both export `sum`"), "{error}");
        let error = functions(&["absent"]).err().unwrap();
        assert!(error.contains("no safe kernel of `absent`"), "{error}");
    }
}
