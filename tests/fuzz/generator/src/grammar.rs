//! The state of a function that is being written, and the choice among its kinds of expression.
//!
//! Every expression is written so that it can take a method call or stand beside any operator.

use fastrand::Rng;

use crate::Type::{self, *};
use crate::{PARAMETERS, Parameter, RESULTS, SCALARS, values};

/// Writes an expression of a type.
pub type Rule = fn(&mut Grammar, Type) -> String;

/// How deep rules nest, in the deepest expressions.
const DEPTH: u32 = 3;

pub struct Grammar {
    pub rng: Rng,
    /// The type of most of this function's values. With no favourite, it would be nearly all casts.
    favourite: Type,
    /// The parameters that have been used so far.
    pub parameters: Vec<Parameter>,
    /// One parameter in this many is a scalar of the kernel. In some functions all are, and `ptxas` then
    /// takes its path for uniform values.
    scalar_odds: u32,
    /// The other variables in scope.
    variables: Vec<(String, Type)>,
    names: usize,
    /// How many more rules may nest here.
    depth: u32,
}

impl Grammar {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let favourites = [
            I8, U8, I16, U16, I32, I32, I32, U32, U32, I64, U64, F32, F64,
        ];
        Self {
            favourite: favourites[rng.usize(..favourites.len())],
            parameters: Vec::new(),
            scalar_odds: if rng.u8(..4) == 0 { 1 } else { 3 },
            rng,
            variables: Vec::new(),
            names: 0,
            depth: 0,
        }
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())]
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    /// Applies one of these rules, each as often as its weight says.
    pub fn apply(&mut self, rules: &[(usize, Rule)], ty: Type) -> String {
        let weighted = (rules.iter()).flat_map(|&(weight, rule)| std::iter::repeat_n(rule, weight));
        self.pick(&Vec::from_iter(weighted))(self, ty)
    }

    /// A type that a parameter can have.
    pub fn any_type(&mut self) -> Type {
        match self.rng.u8(..12) {
            0..6 => self.favourite,
            6 => self.pick(&[F32, F64]),
            _ => self.pick(&Type::INTEGERS),
        }
    }

    /// An integer of up to 64 bits.
    pub fn integer_type(&mut self) -> Type {
        loop {
            match self.any_type() {
                F32 | F64 => {}
                ty => return ty,
            }
        }
    }

    /// Adds a parameter, and returns its name.
    fn parameter(&mut self, ty: Type) -> String {
        let is_free = |&slot: &usize| self.parameters.iter().all(|p| p.scalar != Some(slot));
        let scalar = (0..SCALARS.len())
            .filter(is_free)
            .find(|&slot| SCALARS[slot] == ty);
        let (name, scalar) = (
            self.name(),
            scalar.filter(|_| self.one_in(self.scalar_odds)),
        );
        self.parameters.push(Parameter {
            name: name.clone(),
            ty,
            scalar,
        });
        name
    }

    /// Some variables, and then the results, a line for each.
    pub fn body(&mut self) -> String {
        let mut body = String::new();
        for _ in 0..self.rng.u8(..3) {
            let ty = self.any_type();
            self.depth = self.rng.u32(1..DEPTH);
            let value = self.expression(ty);
            body += &format!("    let {} = {value};\n", self.declare(ty));
        }
        body += "    [\n";
        for _ in 0..RESULTS {
            let ty = self.any_type();
            self.depth = self.rng.u32(1..=DEPTH);
            let value = self.compound(ty);
            body += &match ty.is_float() {
                true => format!("        one_nan_{ty}({value}).to_bits() as u64,\n"),
                false => format!("        {value} as u64,\n"),
            };
        }
        body + "    ]\n"
    }

    /// A name that no other variable has.
    pub fn name(&mut self) -> String {
        self.names += 1;
        format!("v{}", self.names)
    }

    /// Brings a new variable into scope, and returns its name.
    pub fn declare(&mut self, ty: Type) -> String {
        let name = self.name();
        self.variables.push((name.clone(), ty));
        name
    }

    /// A block with these contents. What they declare is out of scope after it.
    pub fn block(&mut self, contents: impl FnOnce(&mut Self) -> String) -> String {
        let outside = self.variables.len();
        let contents = contents(self);
        self.variables.truncate(outside);
        format!("({{ {contents} }})")
    }

    /// A block that gives `value` a name, and ends with what `rest` makes of that name.
    pub fn bind(
        &mut self,
        value: String,
        ty: Type,
        rest: impl FnOnce(&mut Self, &str) -> String,
    ) -> String {
        self.block(|g| {
            let name = g.declare(ty);
            format!("let {name} = {value}; {}", rest(g, &name))
        })
    }

    pub fn constant(&mut self, ty: Type) -> String {
        ty.literal(values::bits(&mut self.rng, ty))
    }

    /// A variable or a parameter. It is mostly of this very type, since a cast would tell the compiler
    /// about its high bits.
    pub fn variable(&mut self, ty: Type) -> String {
        let parameters = self.parameters.iter().map(|p| (p.name.clone(), p.ty));
        let mut choices = Vec::from_iter(parameters.chain(self.variables.clone()));
        let alike = choices.iter().filter(|(_, own)| *own == ty).count() as u32;
        if self.parameters.len() < PARAMETERS && self.one_in(1 + 2 * alike * alike) {
            let own = if ty.bits() > 64 { I64 } else { ty };
            return cast(&self.parameter(own), own, ty);
        }
        if alike > 0 && !self.one_in(5) {
            choices.retain(|(_, own)| *own == ty);
        }
        let (name, own) = &choices[self.rng.usize(..choices.len())];
        cast(name, *own, ty)
    }

    /// An expression that is no mere constant, and so may well differ between inputs.
    pub fn expression(&mut self, ty: Type) -> String {
        match self.depth == 0 || self.one_in(4) {
            true => self.variable(ty),
            false => self.compound(ty),
        }
    }

    fn compound(&mut self, ty: Type) -> String {
        self.depth -= 1;
        let text = match ty.is_float() {
            true => self.float(ty),
            false => self.integer(ty),
        };
        self.depth += 1;
        text
    }

    /// What `write` gives when its expressions can only be variables.
    pub fn flat(&mut self, write: impl FnOnce(&mut Self) -> String) -> String {
        let depth = std::mem::take(&mut self.depth);
        let text = write(self);
        self.depth = depth;
        text
    }

    /// Fills in one of these templates. Each placeholder is filled by itself:
    ///
    /// | | |
    /// |---|---|
    /// | `$x`, `$v`, `$k` | An expression, a variable and a constant, of type `ty` |
    /// | `$y` | An expression or a constant |
    /// | `$d`, `$n` | A constant above 1, and a number of bits that `ty` can be shifted by |
    /// | `$u`, `$c` | An expression of `u32`, and a condition |
    /// | `$T`, `$U`, `$S` | The type, and the unsigned and the signed integer of its width |
    /// | `$B`, `$L` | The type's width, and one less |
    pub fn fill(&mut self, templates: &[&str], ty: Type) -> String {
        let bits = ty.bits();
        let mut parts = self.pick(templates).split('$');
        let mut text = String::from_iter(parts.next());
        for part in parts {
            let (placeholder, rest) = part.split_at(1);
            text += &match placeholder {
                "k" => self.constant(ty),
                "y" if self.one_in(3) => self.constant(ty),
                "x" | "y" => self.expression(ty),
                "v" => self.variable(ty),
                "d" => ty.literal(self.pick(&[2, 3, 5, 7, 8, 10, 16, 60, 64, 100, 127])),
                "n" => self.shift_amount(bits).to_string(),
                "u" => self.expression(U32),
                "c" => self.condition(),
                "T" => ty.to_string(),
                "U" => Type::integer(false, bits).to_string(),
                "S" => Type::integer(true, bits).to_string(),
                "B" => bits.to_string(),
                "L" => (bits - 1).to_string(),
                _ => unreachable!("`${placeholder}` is no placeholder"),
            };
            text += rest;
        }
        text
    }

    fn shift_amount(&mut self, bits: u32) -> u32 {
        let any = self.rng.u32(1..bits);
        self.pick(&[1, bits / 2, bits - 1, any, any, any])
    }

    fn condition(&mut self) -> String {
        let ty = self.any_type();
        match self.rng.u8(..8) {
            0 => self.flat(|g| g.fill(&["($c && $c)", "($c || $c)", "($c ^ $c)", "(!$c)"], ty)),
            1 | 2 if ty.is_float() => self.fill(crate::floats::CONDITIONS, ty),
            1 | 2 => self.fill(crate::integers::CONDITIONS, ty),
            _ => {
                let operator = self.pick(&["<", "<=", "==", "!=", ">=", ">"]);
                self.fill(&[&format!("($x {operator} $y)")], ty)
            }
        }
    }
}

pub fn cast(value: &str, from: Type, to: Type) -> String {
    match from == to {
        true => value.to_owned(),
        false => format!("({value} as {to})"),
    }
}
