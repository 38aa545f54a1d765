//! Steers around the known faults of LLVM's back end and of `ptxas`. docs/compilers.md lists them.

mod absolutes;
mod addresses;
mod complements;
mod indices;
mod minmax;
mod products;
mod shifts;
mod sums;

use std::collections::BTreeSet;
use std::env;

use super::text;
use crate::llvm::Module;
use crate::{Error, Result};

/// Names the cures to leave out, with commas between them, to show that a test finds their faults.
pub const WITHOUT_CURES: &str = "WARPSMITH_WITHOUT_CURES";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Cure {
    StrengthReduction,
    GuardedShift,
    WideningMultiply,
    ConstantAddress,
    NegatedMinMax,
    ComparedComplement,
    HighProduct,
    AbsoluteValue,
}

const NAMES: [(&str, Cure); 8] = [
    ("strength-reduction", Cure::StrengthReduction),
    ("guarded-shift", Cure::GuardedShift),
    ("widening-multiply", Cure::WideningMultiply),
    ("constant-address", Cure::ConstantAddress),
    ("negated-minmax", Cure::NegatedMinMax),
    ("compared-complement", Cure::ComparedComplement),
    ("high-product", Cure::HighProduct),
    ("absolute-value", Cure::AbsoluteValue),
];

/// The cures that a build applies.
#[derive(Hash)]
pub struct Cures(BTreeSet<Cure>);

impl Cures {
    pub fn from_env() -> Result<Self> {
        let list = env::var_os(WITHOUT_CURES).unwrap_or_default();
        Self::without(&list.to_string_lossy())
    }

    fn without(list: &str) -> Result<Self> {
        let mut cures = BTreeSet::from(NAMES.map(|(_, cure)| cure));
        for name in list.split(',').map(str::trim) {
            match NAMES.iter().find(|(known, _)| *known == name) {
                Some((_, cure)) => _ = cures.remove(cure),
                None if name.is_empty() => {}
                None => {
                    return Err(Error::UnknownCure {
                        name: name.to_owned(),
                        known: NAMES.map(|(name, _)| name).join(", "),
                    });
                }
            }
        }
        Ok(Self(cures))
    }

    /// Runs just before the back end, since the optimiser would undo it.
    pub fn mend_module(&self, module: &mut Module) {
        if self.0.contains(&Cure::ConstantAddress) {
            addresses::hide_constant_bases(module);
        }
        if self.0.contains(&Cure::GuardedShift) {
            shifts::hide_wide_amounts(module);
        }
        if self.0.contains(&Cure::WideningMultiply) {
            shifts::allow_wrap_into_sign(module);
        }
        if self.0.contains(&Cure::StrengthReduction) {
            sums::replace_disjoint_ors(module);
            indices::hide_narrow_arithmetic(module);
        }
    }

    pub fn mend_ptx(&self, mut ptx: String) -> String {
        let rewrites = [
            (
                Cure::ComparedComplement,
                complements::mend as fn(&str) -> String,
            ),
            (Cure::NegatedMinMax, minmax::mend),
            (Cure::HighProduct, products::mend),
            (Cure::AbsoluteValue, absolutes::mend),
        ];
        for (_, mend) in rewrites.iter().filter(|(cure, _)| self.0.contains(cure)) {
            ptx = text::map_functions(&ptx, mend);
        }
        ptx
    }
}

#[cfg(test)]
mod tests {
    use super::{Cure, Cures};

    #[test]
    fn only_the_named_cures_are_left_out() {
        assert_eq!(Cures::without("").unwrap().0.len(), 8);
        let cures = Cures::without("guarded-shift, negated-minmax").unwrap();
        let left_out = [Cure::GuardedShift, Cure::NegatedMinMax];
        assert!(cures.0.len() == 6 && cures.0.is_disjoint(&left_out.into()));
    }

    #[test]
    fn what_is_known_of_a_register_ends_with_its_function() {
        let ptx = "{\n\tshr.s32 \t%r2, %r1, 12;\n}\n{\n\tmax.s32 \t%r3, %r2, 0;\n}\n";
        assert!(
            Cures::without("")
                .unwrap()
                .mend_ptx(ptx.into())
                .contains("prmt")
        );
    }

    #[test]
    fn an_unknown_name_is_refused() {
        let error = Cures::without("guarded-shift,slsr").err().unwrap();
        let message = error.to_string();
        assert!(message.contains("`slsr`") && message.contains("strength-reduction"));
    }
}
