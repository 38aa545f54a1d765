//! Tells a host that has only the PTX what each kernel's launch must allow for.

use std::collections::BTreeMap;

use warpsmith_abi::facts::Facts;

/// Ends the PTX with a comment for each kernel that has facts.
pub fn add(facts: &BTreeMap<String, Facts>, ptx: &mut String) {
    for (kernel, facts) in facts {
        *ptx += &format!(
            "// warpsmith facts of {kernel}: overwrites={:b} team={} required={} spill={}\n",
            facts.overwrites,
            format!("{:?}", facts.team).to_lowercase(),
            facts.is_team_required,
            facts.spill_bytes
        );
    }
}
