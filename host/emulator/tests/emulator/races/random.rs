//! The checker against the model, on random programs.
//!
//! A program grows a step at a time. A step that the model calls a race must be reported, and is
//! then left out. What remains at the end must be clean.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use warpsmith_emulator::{Config, FaultKind};

use super::model::Model;
use super::programs::{Action, BLOCK, Kind, LANES, Step, Strength, THREADS, WORDS, body, run};
use crate::support::seeded;

/// What one program is made of. Small casts and few kinds of step make for long chains of order,
/// and for kernels in which the checker takes its short cuts.
#[derive(Clone, Debug)]
struct Palette {
    cast: Vec<usize>,
    /// `true` for an atomic.
    accesses: Vec<(Kind, bool)>,
    has_releases: bool,
    has_block_scope: bool,
    has_partial_meetings: bool,
    is_shared: bool,
    words: usize,
}

fn palette() -> impl Strategy<Value = Palette> {
    use Kind::{Atom, Load, Red, Store};
    let cast = select(&[LANES, BLOCK, THREADS, THREADS]).prop_flat_map(|all| vec(0..all, 3..8));
    let atomics = [Load, Store, Atom, Red].map(|kind| (kind, true));
    let accesses = [
        &[(Load, false), (Load, false), (Store, false)],
        &atomics[..],
    ]
    .concat();
    let flags = [0.6, 0.4, 0.4, 0.2].map(prop::bool::weighted);
    (cast, vec(select(accesses), 3..9), flags, 1..3usize).prop_map(
        |(
            cast,
            accesses,
            [
                has_releases,
                has_block_scope,
                has_partial_meetings,
                is_shared,
            ],
            words,
        )| Palette {
            cast,
            accesses,
            has_releases,
            has_block_scope,
            has_partial_meetings,
            is_shared,
            words,
        },
    )
}

impl Palette {
    fn action(&self, kind: Kind, is_atomic: bool, word: usize, dice: [u8; 3]) -> Action {
        let [who, how, reach] = dice.map(usize::from);
        let strength = Strength {
            acquires: self.has_releases && how & 1 == 1 && !matches!(kind, Kind::Store | Kind::Red),
            releases: self.has_releases && how & 2 == 2 && kind != Kind::Load,
            is_block_scoped: self.has_block_scope && reach % 4 == 1,
        };
        let width = if is_atomic {
            4
        } else {
            [4, 4, 4, 4, 8, 1][how % 6]
        };
        let start = 4 * word / width * width;
        Action {
            thread: self.cast[who % self.cast.len()],
            kind,
            strength: is_atomic.then_some(strength),
            is_shared: self.is_shared,
            bytes: start..start + width,
        }
    }

    fn fence(&self, [who, how, reach]: [u8; 3]) -> Action {
        Action {
            bytes: 0..0,
            ..self.action(
                Kind::Fence,
                true,
                0,
                [who, [3, 3, 1, 2][usize::from(how % 4)], reach],
            )
        }
    }

    fn access(&self, which: usize, word: usize, dice: [u8; 3]) -> Action {
        let (kind, is_atomic) = self.accesses[which % self.accesses.len()];
        self.action(kind, is_atomic, word % self.words, dice)
    }

    /// An access, a flag that may or may not order it, and another access.
    fn message(&self, which: usize, [a, b, c]: [u8; 3], [d, e, f]: [u8; 3]) -> Vec<Action> {
        let flag = WORDS - 1 - which % 2;
        let kind = [Kind::Store, Kind::Red, Kind::Atom][which % 3];
        let write = |how| self.action(kind, true, flag, [a, how, c]);
        let read = |how| self.action(Kind::Load, true, flag, [d, how, f]);
        let meddle = |kind, is_atomic| self.action(kind, is_atomic, flag, [a ^ d, 0, 0]);
        let send = match b % 8 {
            0 | 1 => vec![self.fence([a, 0, b / 8]), write(0)],
            2 => vec![write(b / 8)],
            3 => vec![write(3), meddle(Kind::Store, true), write(0)],
            4 => vec![
                write(3),
                meddle(Kind::Atom, true),
                meddle(Kind::Store, b & 8 == 0),
            ],
            _ => vec![write(3)],
        };
        let receive = match e % 8 {
            0 | 1 => vec![read(0), self.fence([d, 0, e / 8])],
            2 => vec![read(e / 8)],
            3 => vec![read(0), meddle(Kind::Store, true), read(3)],
            _ => vec![read(3)],
        };
        let access = |who, which: u8| vec![self.access(usize::from(which / 4), 0, [who, 0, which])];
        [access(a, c), send, receive, access(d, f)].concat()
    }

    /// One move, from eight random bytes.
    fn steps(&self, dice: u64) -> Vec<Step> {
        let [what, which, a, b, c, d, e, f] = dice.to_le_bytes();
        let (which, thread) = (usize::from(which), self.fence([a, b, c]).thread);
        let without = (self.has_partial_meetings && b % 4 > 0).then_some(usize::from(c % 3));
        let actions = match what % 16 {
            15 => {
                let block = thread / BLOCK;
                return vec![Step::Barrier { block, without }];
            }
            14 => {
                let warp = thread / LANES;
                return vec![Step::WarpSync { warp, without }];
            }
            13 if self.has_releases => vec![self.fence([a, b, c])],
            9..=12 if self.has_releases => self.message(which, [a, b, c], [d, e, f]),
            _ => vec![self.access(which, usize::from(d), [a, b, c])],
        };
        actions.into_iter().map(Step::Act).collect()
    }
}

/// `None` if the history was cut short on purpose, and the launch says that it was not fully checked.
fn report(steps: &[Step], config: Config) -> Result<Option<Option<[usize; 2]>>, TestCaseError> {
    let is_short = config.race_history < Config::default().race_history;
    match run(steps, config) {
        Err(fault) if is_short && matches!(fault.kind, FaultKind::NotFullyChecked(_)) => Ok(None),
        other => Ok(Some(other?)),
    }
}

fn check(palette: &Palette, moves: &[u64], config: Config) -> Result<(), TestCaseError> {
    let mut model = Model::default();
    for step in moves.iter().flat_map(|&dice| palette.steps(dice)) {
        model.push(step);
        let (rivals, last) = (model.rivals(), model.steps.len() - 1);
        if rivals.is_empty() {
            continue;
        }
        // Those with many rivals are the easy ones.
        if rivals.len() <= 2 {
            let is_right = match report(&model.steps, config)? {
                Some(Some([later, earlier])) => later == last && rivals.contains(&earlier),
                Some(None) => rivals.iter().all(|&rival| model.is_replaced(rival, last)),
                None => true,
            };
            let body = body(&model.steps);
            prop_assert!(is_right, "the last step races with {rivals:?}:\n{body}");
        }
        model.pop();
    }
    let (report, body) = (report(&model.steps, config)?.flatten(), body(&model.steps));
    prop_assert!(report.is_none(), "a false alarm at {report:?}:\n{body}");
    Ok(())
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_checker_agrees_with_happens_before(
        palette in palette(),
        moves in vec(any::<u64>().no_shrink(), 1..50),
        seed in 0..64u64,
    ) {
        check(&palette, &moves, Config::default().seed(seed))?;
    }

    #[test]
    fn a_short_history_never_passes_a_race_or_makes_one_up(
        palette in palette(),
        moves in vec(any::<u64>().no_shrink(), 1..30),
        race_history in 0..60usize,
    ) {
        check(&palette, &moves, Config::default().race_history(race_history))?;
    }
}
