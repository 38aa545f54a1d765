//! Rust's names, as Python can have them.

const KEYWORDS: &str = "False None True and as assert async await break class continue def del elif else except \
                        finally for from global if import in is lambda nonlocal not or pass raise return try \
                        while with yield";

/// What the module has besides its kernels, and the types that its stub names.
const IN_THE_MODULE: &str = "KernelPanic TuningReport load_choices register_operators save_choices synchronize tune \
                             Any Callable Literal PathLike Protocol Sequence Tensor list tuple \
                             RuntimeError bool bytes complex float int str";

/// The names in one scope. One that is a keyword, or is taken, gets a `_` after it.
pub struct Scope(Vec<String>);

impl Scope {
    pub fn of_module() -> Self {
        Self(IN_THE_MODULE.split(' ').map(str::to_owned).collect())
    }

    pub fn of_function() -> Self {
        Self(Vec::new())
    }

    pub fn add(&mut self, rust: &str) -> String {
        // With two underscores, a stub's parameter would be positional only.
        let rust = rust.strip_prefix("__").map_or(rust.to_owned(), |rest| {
            format!("_{}", rest.trim_start_matches('_'))
        });
        let mut name = rust.replace('.', "_");
        while KEYWORDS.split(' ').any(|keyword| keyword == name) || self.0.contains(&name) {
            name.push('_');
        }
        self.0.push_mut(name).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_is_a_keyword_or_is_given_twice() {
        let mut scope = Scope::of_function();
        let rust = [
            "lambda",
            "lambda_",
            "rows.start",
            "rows_start",
            "__arg4",
            "int",
        ];
        assert_eq!(
            rust.map(|name| scope.add(name)),
            [
                "lambda_",
                "lambda__",
                "rows_start",
                "rows_start_",
                "_arg4",
                "int"
            ]
        );
        assert_eq!(Scope::of_module().add("synchronize"), "synchronize_");
    }
}
