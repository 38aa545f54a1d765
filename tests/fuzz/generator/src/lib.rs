//! Writes random safe Rust functions, and inputs for them. It knows nothing of devices.
//!
//! A function follows from its seed alone. It never panics, and its results depend on nothing that Rust
//! leaves open, so any difference between two machines is a fault of one of them.

mod blocks;
mod floats;
mod grammar;
mod indices;
mod integers;
mod ranges;
mod shifts;
mod types;
mod values;

use std::array::from_fn;

use fastrand::Rng;

use crate::grammar::Grammar;
pub use crate::types::Type;

/// The most parameters that a function has, beside the tables.
pub const PARAMETERS: usize = 10;
/// How many results each function has.
pub const RESULTS: usize = 3;
/// The length of the tables `words` and `bytes`, which every function gets. Any 16-bit index fits, with an offset.
pub const TABLE_LEN: usize = (1 << 16) + 256;
/// The types of a kernel's scalar parameters.
pub const SCALARS: [Type; 12] = {
    use Type::*;
    [I8, U8, I16, U16, I32, I32, U32, U32, I64, U64, F32, F64]
};

/// The bits of each of a function's arguments.
pub type Arguments = [u64; PARAMETERS];

/// A parameter of a function.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    /// Its name in the source.
    pub name: String,
    /// Its type, which has at most 64 bits.
    pub ty: Type,
    /// Which of the kernel's [`SCALARS`] it is. Otherwise each thread loads its own from memory.
    pub scalar: Option<usize>,
}

/// A random function.
#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    /// What it follows from. Its name is `f` and this number.
    pub seed: u64,
    /// The parameters before the tables.
    pub parameters: Vec<Parameter>,
    /// Its definition.
    pub source: String,
}

impl Function {
    /// The function of this seed.
    pub fn new(seed: u64) -> Self {
        let mut grammar = Grammar::new(seed);
        let (body, parameters) = (grammar.body(), grammar.parameters);
        let list = (parameters.iter()).map(|Parameter { name, ty, .. }| format!("{name}: {ty}, "));
        let source = format!(
            "pub fn f{seed}({}words: &[u32], bytes: &[u8]) -> [u64; {RESULTS}] {{\n{body}}}\n",
            String::from_iter(list),
        );
        Self {
            seed,
            parameters,
            source,
        }
    }

    /// The arguments of each thread, for one launch after another. A launch's threads share its scalars.
    pub fn launches(&self, threads: usize) -> impl Iterator<Item = Vec<Arguments>> {
        let mut rng = Rng::with_seed(!self.seed);
        std::iter::repeat_with(move || {
            let shared = self.arguments(&mut rng, None);
            Vec::from_iter((0..threads).map(|_| self.arguments(&mut rng, Some(shared))))
        })
    }

    fn arguments(&self, rng: &mut Rng, shared: Option<Arguments>) -> Arguments {
        from_fn(|i| match (self.parameters.get(i), shared) {
            (Some(parameter), Some(shared)) if parameter.scalar.is_some() => shared[i],
            (Some(parameter), _) => values::bits(rng, parameter.ty) as u64,
            (None, _) => 0,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_and_its_inputs_follow_from_the_seed() {
        let [first, again, other] = [7, 7, 8].map(Function::new);
        assert_eq!(first, again);
        assert!(first.launches(8).take(3).eq(again.launches(8).take(3)));
        assert_ne!(first.source.lines().nth(2), other.source.lines().nth(2));
    }

    #[test]
    fn every_scalar_of_the_kernels_is_used_and_none_twice_in_a_function() {
        let mut uses = [0; SCALARS.len()];
        for function in (0..200).map(Function::new) {
            let mut is_taken = [false; SCALARS.len()];
            for slot in function.parameters.iter().filter_map(|p| p.scalar) {
                assert!(!std::mem::replace(&mut is_taken[slot], true));
                uses[slot] += 1;
            }
        }
        assert!(!uses.contains(&0), "{uses:?}");
    }
}
