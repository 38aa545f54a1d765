//! Shuffles, votes and their like. Lanes meet by kind of instruction and member mask, not by
//! address, so the two sides of a branch can exchange values.

use super::check::Taints;
use super::path::{Path, State};
use super::step::Machine;
use super::{Stepped, ThreadFault};
use crate::FaultKind;
use crate::alu::{Row, WARP, lanes, mask_of};
use crate::memory::POISON_WORD;
use crate::program::{Collective, CollectiveKind as Kind, Op, Program};
use crate::simd::vectorised;
use crate::values::Values;

fn waiting_at<'p>(program: &'p Program, path: &Path) -> Option<&'p Collective> {
    match &program.code[path.pc as usize].op {
        Op::Collective(collective) if path.state == State::AtCollective => Some(collective),
        _ => None,
    }
}

impl Machine<'_, '_, '_> {
    pub(super) fn wait_at_collective(
        &mut self,
        path: &mut Path,
        collective: &Collective,
    ) -> Stepped<()> {
        let members = self.row(path, collective.members);
        if let Some(lane) = lanes(path.lanes).find(|&lane| members[lane] >> lane & 1 == 0) {
            let fault = FaultKind::WrongMask {
                lane: lane as u32,
                mask: members[lane] as u32,
            };
            return Err(fault.in_lane(lane));
        }
        path.state = State::AtCollective;
        Ok(())
    }

    /// Carries out a shuffle or a vote that the whole warp has reached together, since that need wait for no lane.
    /// Otherwise it returns `false`, having done nothing.
    pub(super) fn exchange_at_once(
        &mut self,
        path: &Path,
        active: u32,
        collective: &Collective,
    ) -> bool {
        if active != u32::MAX || collective.kind == Kind::Sync || self.warp.undefined.is_in_use() {
            return false;
        }
        vectorised(
            self,
            #[inline(always)]
            |this| {
                let members = this.row(path, collective.members);
                if members.iter().fold(u64::MAX, |all, mask| all & mask) as u32 != u32::MAX {
                    return false;
                }
                let [a, b, c] = collective.from.map(|source| this.row(path, source));
                let mut values = *a;
                (values.iter_mut()).for_each(|value| *value = collective.ty.extend(*value));
                let (results, flags) = outcome(collective, u32::MAX, &values, b, c);
                for (to, row) in [(collective.to, &results), (collective.flag, &flags)] {
                    if let Some(to) = to {
                        this.warp.storage.set(path.frame, to, u32::MAX, row);
                    }
                }
                if let Some(checks) = &mut this.checks {
                    checks.order.share_acquired(this.warp.index(), u32::MAX);
                }
                true
            },
        )
    }

    /// Carries out every collective whose members have all arrived or exited.
    pub(super) fn complete_collectives(&mut self) -> Result<(), Box<ThreadFault>> {
        let program = self.context.program;
        let waiting = self
            .warp
            .paths
            .iter()
            .filter(|path| path.state == State::AtCollective);
        let mut pending = waiting.fold(0, |all, path| all | path.lanes);
        if pending == 0 {
            return Ok(());
        }
        let (mut kinds, mut members, mut values) = ([Kind::Sync; WARP], [0; WARP], [0; WARP]);
        for path in &self.warp.paths {
            let Some(collective) = waiting_at(program, path) else {
                continue;
            };
            let (masks, inputs) = (
                self.row(path, collective.members),
                self.row(path, collective.from[0]),
            );
            for lane in lanes(path.lanes) {
                kinds[lane] = collective.kind;
                members[lane] = masks[lane] as u32 & self.warp.live;
                values[lane] = collective.ty.extend(inputs[lane]);
            }
        }
        while let Some(first) = lanes(pending).next() {
            let group = pending
                & mask_of(|lane| kinds[lane] == kinds[first] && members[lane] == members[first]);
            pending &= !group;
            if group == members[first] {
                self.check_group(first)?;
                self.complete(group, &values);
            }
        }
        Ok(())
    }

    /// Checks that no member has gone round the collective of `lane`, and notes what it orders.
    fn check_group(&mut self, lane: usize) -> Result<(), Box<ThreadFault>> {
        let (program, warp) = (self.context.program, &*self.warp);
        let path = warp.paths.iter().find(|path| path.lanes >> lane & 1 == 1);
        let (Some(checks), Some(path)) = (&mut self.checks, path) else {
            return Ok(());
        };
        let collective = waiting_at(program, path).expect("the lane waits at one");
        let mask = warp.storage.row(program, path.frame, collective.members)[lane] as u32;
        if let Some(skipper) =
            checks.skipping_thread(self.context.checks, program, (warp, mask), path)
        {
            let kind = FaultKind::MissedCollective { mask };
            return Err(kind.at(warp.witness(path, lane), Some(skipper)));
        }
        let index = warp.index();
        if collective.kind == Kind::Sync {
            let lanes = self.context.launch.block.volume() as u32 - warp.first_thread;
            let missing = u32::MAX.checked_shl(lanes).unwrap_or(0);
            checks.order.sync_warp(index, mask | missing);
        } else {
            checks.order.share_acquired(index, mask & warp.live);
        }
        Ok(())
    }

    /// The undefined bits that each lane of `group` gives to a shuffle.
    fn taints_offered(&self, group: u32) -> Option<Box<Taints>> {
        self.warp.undefined.is_in_use().then(|| {
            let mut taints = Box::<Taints>::default();
            for path in &self.warp.paths {
                if let Some(collective) = waiting_at(self.context.program, path) {
                    for lane in lanes(path.lanes & group) {
                        taints[lane] =
                            self.warp
                                .undefined
                                .get(path.frame, collective.from[0], lane);
                    }
                }
            }
            taints
        })
    }

    /// Works out which of a collective's results are undefined, before they are written.
    fn pass_taints(
        &mut self,
        path: &Path,
        collective: &Collective,
        group: u32,
        offered: Option<&Taints>,
    ) {
        if self.checks.is_none() || group == u32::MAX && offered.is_none() {
            return;
        }
        for lane in lanes(path.lanes) {
            let [mask, b, c] = [collective.members, collective.from[1], collective.from[2]]
                .map(|source| self.row(path, source)[lane]);
            let source = (collective.kind.is_shuffle())
                .then(|| shuffle_source(collective.kind, lane, b, c).unwrap_or(lane));
            let taint = source.and_then(|source| match group >> source & 1 {
                0 => Some(self.absent(path, lane, source, mask as u32)),
                _ => offered?[source],
            });
            for (to, taint) in [(collective.to, taint), (collective.flag, None)] {
                if let Some(to) = to {
                    self.warp.undefined.set(path.frame, to, lane, taint);
                }
            }
        }
    }

    fn complete(&mut self, group: u32, values: &Row) {
        let offered = self.taints_offered(group);
        for mut rest in std::mem::take(&mut self.warp.paths) {
            if let Some(collective) =
                waiting_at(self.context.program, &rest).filter(|_| rest.lanes & group != 0)
            {
                let mut path = rest.split(rest.lanes & group);
                self.pass_taints(&path, collective, group, offered.as_deref());
                let [_, b, c] = collective.from.map(|source| self.row(&path, source));
                let (results, flags) = outcome(collective, group, values, b, c);
                for (to, row) in [(collective.to, &results), (collective.flag, &flags)] {
                    if let Some(to) = to {
                        self.warp.storage.set(path.frame, to, path.lanes, row);
                    }
                }
                path.resume();
                self.warp.insert(path);
            }
            self.warp.insert(rest);
        }
    }
}

/// Each lane's result, and the predicate that shuffles and `match.all` add to it.
#[inline(always)]
fn outcome(collective: &Collective, group: u32, values: &Row, b: &Row, c: &Row) -> (Row, Row) {
    let members = || lanes(group).map(|lane| values[lane]);
    let ballot = || group & mask_of(|lane| values[lane] & 1 == 1);
    let matching = |lane: usize| group & mask_of(|other| values[other] == values[lane]);
    let integer = |value: &u64| collective.ty.integer(*value);
    let uniform = match collective.kind {
        Kind::ShuffleUp | Kind::ShuffleDown | Kind::ShuffleButterfly | Kind::ShuffleIndex => {
            let (mut results, mut flags) = ([0; WARP], [0; WARP]);
            for lane in 0..WARP {
                let source = shuffle_source(collective.kind, lane, b[lane], c[lane]);
                flags[lane] = source.is_some().into();
                // What a lane outside the group supplies is undefined.
                let source = source.unwrap_or(lane) % WARP;
                results[lane] = if group >> source & 1 == 1 {
                    values[source]
                } else {
                    POISON_WORD
                };
            }
            return (results, flags);
        }
        Kind::MatchAny => return (std::array::from_fn(|lane| matching(lane).into()), [0; WARP]),
        Kind::MatchAll if matching(group.trailing_zeros() as usize) == group => group.into(),
        Kind::MatchAll | Kind::Sync => 0,
        Kind::All => (ballot() == group).into(),
        Kind::Any => (ballot() != 0).into(),
        Kind::Uniform => [0, group].contains(&ballot()).into(),
        Kind::Ballot => ballot().into(),
        Kind::Add => members().fold(0, u64::wrapping_add),
        Kind::Min => members().min_by_key(integer).unwrap_or(0),
        Kind::Max => members().max_by_key(integer).unwrap_or(0),
        Kind::And => members().fold(u64::MAX, |all, value| all & value),
        Kind::Or => members().fold(0, |all, value| all | value),
        Kind::Xor => members().fold(0, |all, value| all ^ value),
    };
    ([uniform; WARP], [(uniform != 0).into(); WARP])
}

/// The lane that `lane` reads, unless that is outside its segment. `c` holds a bound and a segment mask.
#[inline(always)]
fn shuffle_source(kind: Kind, lane: usize, b: u64, c: u64) -> Option<usize> {
    let (offset, segment) = (b as usize % WARP, (c >> 8) as usize % WARP);
    let bound = lane & segment | (c as usize % WARP) & !segment;
    let source = match kind {
        Kind::ShuffleUp => return lane.checked_sub(offset).filter(|&source| source >= bound),
        Kind::ShuffleDown => lane + offset,
        Kind::ShuffleButterfly => lane ^ offset,
        _ => lane & segment | offset & !segment,
    };
    (source <= bound).then_some(source)
}
