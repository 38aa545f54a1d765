//! Assertions on what would be slow on a GPU.

use std::fmt;
use std::ops::Deref;

use anyhow::{Result, ensure};
use warpsmith::Device;
use warpsmith::emulator::{Config, Finding, FindingKind, Profile};

use crate::{Case, seed};

/// Runs `launches` once on a new emulator, whether or not there is a GPU, and counts what they do.
///
/// The case's buffers are aligned, and its launches have the runtime's own grids. It is an error to launch nothing.
///
/// ```
/// use warpsmith_testing::prelude::*;
///
/// let profiles = profile(|case| {
///     case.launch(warpsmith_kernels::increment(&mut case.input(&[1.0; 4096])?, 0.5))
/// })?;
/// profiles.expect_coalesced()?;
/// assert_eq!(profiles[0].total.global_bytes(), 2 * 4 * 4096);
/// # Result::<()>::Ok(())
/// ```
pub fn profile(launches: impl FnOnce(&Case<'_>) -> Result<()>) -> Result<Profiles> {
    profile_with(Config::default().seed(seed()?), launches)
}

/// As [`profile()`], on an emulator with these settings, such as another architecture.
pub fn profile_with(
    config: Config,
    launches: impl FnOnce(&Case<'_>) -> Result<()>,
) -> Result<Profiles> {
    let device = Device::emulator_with(config.profile(true))?;
    launches(&Case::new(&device.stream()?, &[]))?;
    let profiles = device.take_profiles()?;
    ensure!(
        !profiles.is_empty(),
        "no kernel ran, so there is nothing to profile. Launch it with `case.launch`, on buffers that are not empty"
    );
    Ok(Profiles(profiles))
}

/// The profiles of one or more launches, in the order of their ends. It prints them all.
#[derive(Clone, Debug)]
pub struct Profiles(Vec<Profile>);

impl Profiles {
    /// Fails if any global access is [uncoalesced](FindingKind::Uncoalesced) over all its requests, however small its share of the work.
    pub fn expect_coalesced(&self) -> Result<()> {
        self.expect_none("coalesced accesses", |it| {
            it.kind == FindingKind::Uncoalesced
        })
    }

    /// Fails if any shared load or store has a bank conflict.
    pub fn expect_no_bank_conflicts(&self) -> Result<()> {
        self.expect_none("no bank conflicts", |it| {
            it.kind == FindingKind::BankConflict
        })
    }

    /// Fails if any load or store is in local memory. Spills do not show, since `ptxas` makes those.
    pub fn expect_no_local_memory(&self) -> Result<()> {
        self.expect_none("no local memory", |it| it.kind == FindingKind::LocalMemory)
    }

    /// Fails if there is a finding of any kind that is not [minor](Finding::is_minor).
    pub fn expect_no_warnings(&self) -> Result<()> {
        self.expect_none("no warnings", |it| !it.is_minor())
    }

    fn expect_none(&self, wanted: &str, is_unwanted: impl Fn(&Finding) -> bool) -> Result<()> {
        for profile in self.iter() {
            let unwanted = profile.findings.iter().filter(|it| is_unwanted(it));
            let report = String::from_iter(unwanted.map(|it| format!("\n\n{it}")));
            let kernel = &profile.kernel;
            ensure!(
                report.is_empty(),
                "expected {wanted} in kernel `{kernel}`{report}"
            );
        }
        Ok(())
    }
}

impl Deref for Profiles {
    type Target = [Profile];

    fn deref(&self) -> &[Profile] {
        &self.0
    }
}

impl fmt::Display for Profiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let each = Vec::from_iter(self.iter().map(Profile::to_string));
        f.write_str(&each.join("\n\n"))
    }
}
