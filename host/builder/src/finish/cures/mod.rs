//! Steers around the known faults of LLVM's back end and of `ptxas`. docs/compilers.md lists them.

mod indices;
mod minmax;
mod shifts;
mod sums;

use std::collections::BTreeSet;
use std::env;

use crate::llvm::Module;
use crate::{Error, Result};

/// Names the cures to leave out, with commas between them, to show that a test finds their faults.
pub const WITHOUT_CURES: &str = "WARPSMITH_WITHOUT_CURES";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Cure {
    StrengthReduction,
    GuardedShift,
    WideningMultiply,
    NegatedMinMax,
}

const NAMES: [(&str, Cure); 4] = [
    ("strength-reduction", Cure::StrengthReduction),
    ("guarded-shift", Cure::GuardedShift),
    ("widening-multiply", Cure::WideningMultiply),
    ("negated-minmax", Cure::NegatedMinMax),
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

    pub fn mend_ptx(&self, ptx: String) -> String {
        match self.0.contains(&Cure::NegatedMinMax) {
            true => minmax::mend(&ptx),
            false => ptx,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Cure, Cures};

    #[test]
    fn only_the_named_cures_are_left_out() {
        assert_eq!(Cures::without("").unwrap().0.len(), 4);
        let cures = Cures::without("guarded-shift, negated-minmax").unwrap();
        assert!(cures.0 == [Cure::StrengthReduction, Cure::WideningMultiply].into());
    }

    #[test]
    fn an_unknown_name_is_refused() {
        let error = Cures::without("guarded-shift,slsr").err().unwrap();
        let message = error.to_string();
        assert!(message.contains("`slsr`") && message.contains("strength-reduction"));
    }
}
