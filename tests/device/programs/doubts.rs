//! The model of failures: what each spoils, and which waits and reads must report it.
//!
//! Where a call covers several failures, it is open which one it reports. The others then become
//! uncertain, and may be reported or not.

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::{Result, bail, ensure};
use warpsmith::Error;

use super::program::Id;

/// The failures that an element depends on.
pub type Stain = Rc<BTreeSet<usize>>;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Failure {
    /// A loop's bound or a callback's panic, which is over once it is reported.
    Passing,
    /// A kernel's panic.
    Lasting,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Unreported,
    Uncertain,
    Reported,
}

#[derive(Default)]
pub struct Doubts {
    causes: Vec<(Failure, State)>,
    /// Work that failed or used spoiled memory, with its stream and its time.
    suspects: Vec<(Id, u64, Stain)>,
    pub now: u64,
}

impl Doubts {
    /// The stain on what some work writes. `failure` is how it ends if all that it read is sound.
    /// It `can_fail` in this many places.
    pub fn judge<'a>(
        &mut self,
        stream: Id,
        read: impl Iterator<Item = &'a Stain>,
        failure: Option<Failure>,
        can_fail: usize,
    ) -> Stain {
        self.now += 1;
        let live = read.filter(|stain| self.may_spoil(stain));
        let mut all: BTreeSet<_> = live.flat_map(|stain| stain.iter().copied()).collect();
        if !all.is_empty() {
            (self.suspects).push((stream, self.now, Rc::new(all.clone())));
        }
        let is_garbage = self.lasts(&all);
        let sure = failure.filter(|_| !is_garbage);
        let may_hide_more = (is_garbage && can_fail > 0) || (sure.is_some() && can_fail > 1);
        let sure = sure.map(|failure| (failure, State::Unreported));
        let unsure = may_hide_more.then_some((Failure::Passing, State::Uncertain));
        for cause in sure.into_iter().chain(unsure) {
            let number = self.causes.len();
            self.causes.push(cause);
            (self.suspects).push((stream, self.now, Rc::new([number].into())));
            all.insert(number);
        }
        Rc::new(all)
    }

    pub fn lasts(&self, stain: &BTreeSet<usize>) -> bool {
        (stain.iter()).any(|&cause| self.causes[cause].0 == Failure::Lasting)
    }

    fn may_spoil(&self, stain: &Stain) -> bool {
        self.lasts(stain) || self.may_report(stain)
    }

    fn may_report(&self, stain: &Stain) -> bool {
        (stain.iter()).any(|&cause| self.causes[cause].1 != State::Reported)
    }

    fn must_report(&self, stain: &Stain) -> bool {
        !stain.is_empty() && (stain.iter()).all(|&cause| self.causes[cause].1 == State::Unreported)
    }

    fn note_report(&mut self, among: &BTreeSet<usize>) {
        for &cause in among {
            let state = &mut self.causes[cause].1;
            if among.len() == 1 {
                *state = State::Reported;
            } else if *state == State::Unreported {
                *state = State::Uncertain;
            }
        }
    }

    /// Whether a wait for this stream could fail now.
    pub fn may_fail(&self, stream: Id) -> bool {
        (self.suspects.iter()).any(|(own, _, stain)| *own == stream && self.may_report(stain))
    }

    /// Checks a wait for a stream up to a time, or with neither for the device.
    pub fn check_wait(&mut self, point: Option<(Id, u64)>, error: Option<&Error>) -> Result<()> {
        let is_covered = |(stream, time, _): &mut (Id, u64, Stain)| {
            point.is_none_or(|(own, last)| *stream == own && *time <= last)
        };
        let covered = self.suspects.extract_if(.., is_covered);
        let covered: Vec<_> = covered.map(|(.., stain)| stain).collect();
        match error {
            None => ensure!(
                !covered.iter().any(|stain| self.must_report(stain)),
                "the wait did not report a failure"
            ),
            Some(Error::Panic(_) | Error::TurnLimit { .. } | Error::CallbackPanic { .. })
                if covered.iter().any(|stain| self.may_report(stain)) => {}
            Some(error) => bail!("the wait should not have failed: {error}"),
        }
        covered.iter().for_each(|stain| self.note_report(stain));
        Ok(())
    }

    /// Checks a read of elements with these stains.
    pub fn check_read(&mut self, stains: &[Stain], error: Option<&Error>) -> Result<()> {
        let all = Rc::new(stains.iter().flat_map(|s| s.iter().copied()).collect());
        match error {
            None => {
                let is_spoiled = self.lasts(&all) || stains.iter().any(|s| self.must_report(s));
                ensure!(!is_spoiled, "spoiled memory was read without an error");
                return Ok(());
            }
            Some(Error::Panic(_)) if self.lasts(&all) => {}
            Some(Error::TurnLimit { .. }) if !self.lasts(&all) && self.may_report(&all) => {}
            Some(error) => bail!("the read should not have failed so: {error}"),
        }
        self.note_report(&all);
        Ok(())
    }
}
