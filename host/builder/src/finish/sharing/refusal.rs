//! Says why a kernel is refused, and what to write instead.

use warpsmith_abi::model::Level;

use super::body::Body;
use super::walks::Walk;
use crate::Error;

#[derive(Clone, Copy, Debug)]
pub enum Problem {
    /// A loop keeps a position of its own.
    Counts,
    /// A loop uses the element that it had before.
    Previous,
    /// A loop is left early.
    Leaves,
    /// What one thread made of its part is taken for the whole.
    Partial,
    /// Some threads skip a loop.
    Skipped,
    MissesTotal,
    MissesTeam,
    NoTeam,
    RepeatedAtomic,
    RepeatedSum,
    /// Each thread puts the same value into its part of a sum.
    RepeatedTerm,
    /// What all threads of a warp, a team or a block have is added up by each.
    RepeatedResult,
    /// A function of each thread's part is reduced.
    NotLinear,
    /// The parts are made by one operation, and combined by another.
    OtherOperation,
    /// Sums that wrap are added up in a wider type.
    Widened,
    /// An element counts for more or less by how many follow it.
    Weighted,
    /// The first, the last or the best element that a thread finds is taken for that of the whole.
    Picked,
    /// Which of the best elements wins depends on the threads that have them.
    Tied,
    /// Threads with no elements give a value that counts.
    Default,
    /// What a warp or a block made of its part is taken for the whole.
    GroupPart,
}

pub struct Refusal {
    pub problem: Problem,
    /// The node at fault.
    pub at: usize,
    /// What the loop that it concerns shares out, and the node of its step.
    pub walk: Option<(Level, usize)>,
}

pub type Outcome = Result<(), Refusal>;

/// Refuses the first of these nodes, if there is one.
pub fn refuse(
    mut nodes: impl Iterator<Item = usize>,
    problem: Problem,
    walk: Option<&Walk>,
) -> Outcome {
    let walk = walk.map(|walk| (walk.level, walk.steps[0]));
    (nodes.next()).map_or(Ok(()), |at| Err(Refusal { problem, at, walk }))
}

impl Walk {
    /// Refuses the first of these nodes, if there is one, for what it does in this loop or with its results.
    pub fn refuse(&self, nodes: impl Iterator<Item = usize>, problem: Problem) -> Outcome {
        refuse(nodes, problem, Some(self))
    }

    /// Refuses the loop itself.
    pub fn refuse_if(&self, is_wrong: bool, problem: Problem) -> Outcome {
        self.refuse(is_wrong.then_some(self.steps[0]).into_iter(), problem)
    }
}

impl Refusal {
    /// `place` gives the source of a line of the module.
    pub fn explain(
        &self,
        body: &Body<'_>,
        kernel: &str,
        place: &dyn Fn(u32) -> Option<String>,
    ) -> Error {
        let place = |at: usize| {
            body.nodes[at]
                .instruction
                .lines()
                .into_iter()
                .find_map(place)
        };
        let (level, step) = self.walk.unwrap_or((Level::Elements, self.at));
        let the_loop = match place(step).filter(|step| Some(step) != place(self.at).as_ref()) {
            Some(step) => format!("the loop at {step}"),
            None => "this loop".to_owned(),
        };
        let start = place(self.at)
            .or_else(|| place(step))
            .map(|place| place + ": ");
        let problem = self.problem.text(level, &the_loop);
        Error::Sharing {
            kernels: vec![format!(
                "{}in kernel `{kernel}`, {problem}",
                start.unwrap_or_default()
            )],
        }
    }
}

impl Problem {
    fn text(self, level: Level, the_loop: &str) -> String {
        let (part, item) = match level {
            Level::Elements => ("one thread's share of the elements", "element"),
            Level::Rows => ("one team's share of the rows", "row"),
            Level::Columns => ("one thread's part of the row", "element"),
            Level::Tiles => ("one block's share of the tiles", "tile"),
            Level::Places => ("one thread's part of the tile", "element"),
        };
        let covers = format!("{the_loop} covers only {part}");
        let own = match level {
            Level::Places => "",
            _ => " If only that part is meant, loop over `.own_part()`.",
        };
        let by_index = match level {
            Level::Tiles => "`tile.origin()`",
            Level::Places => "`tile.origin()` and the closure's `row` and `col`",
            _ => "the chain's own `enumerate()`, `indices()` or `zip()`",
        };
        let take = match level {
            Level::Tiles | Level::Places => "",
            _ => " For the first `n`, call the chain's own `take(n)`, before any `into_iter()`.",
        };
        let combine = match level {
            Level::Columns => {
                "Use `row.sum()`, `row.fold(op, f)` or `row.arg_max()`, or combine the threads' values with `team::reduce(op, value)`."
            }
            Level::Elements => {
                "Use `chain.reduce(op, total)` or `chain.scan(op, out)`, or combine the threads' values with `total.reduce(op, value)`. To read every element in one thread, loop over `input.as_slice()`."
            }
            Level::Rows => "To total the rows, write `rows.map(|row| ..).reduce(op, total)`.",
            Level::Tiles | Level::Places => "To total them, use a `Total` or an atomic.",
        };
        let (group, first) = match level {
            Level::Tiles => ("block", "`thread::block_rank() == 0`"),
            _ => ("team", "`thread::is_leader()`"),
        };
        match self {
            Self::Counts => format!(
                "{covers}, in no stated order. So a counter, a `Cell`, or an adapter of `Iterator` such as `zip`, `enumerate`, `skip` or `take` does not follow the {item}s' positions. Work from the index instead: {by_index}.{take}{own}"
            ),
            Self::Previous => format!(
                "{covers}, in no stated order, so what it had last is not the {item} before. Read that by index, from `as_slice()`.{own}"
            ),
            Self::Leaves => format!(
                "{covers}, so a `break`, a `return` or an adapter that ends it early stops no other thread. Use `continue` for each {item} that is to be left out.{take}{own}"
            ),
            Self::Partial => format!(
                "this result depends on other {item}s than its own, but {covers}. {combine} Declare scratch variables inside the loop.{own}"
            ),
            Self::Skipped => format!(
                "{covers}, and not every thread reaches it, so the others' parts would be left out. Move it out of the condition or the outer loop that differs between threads. To read every element in one thread, loop over `as_slice()`.{own}"
            ),
            Self::MissesTotal => "every thread of the launch must reach a `Total`, a `Scan` or a pipeline, and some may return or branch before this one. A chain stays in bounds by itself, so remove any guard on the thread's index. To leave a value out, `map` it to the operation's identity.".to_owned(),
            Self::MissesTeam => "every thread of the team must reach a reduction of its row, and some may branch round this one. Reduce first, and test `thread::is_leader()` afterwards. A scan also needs one length in the whole team.".to_owned(),
            Self::NoTeam => "`team::reduce` is for a kernel that works by row. Use `warp::reduce` or `block::reduce`.".to_owned(),
            Self::RepeatedAtomic => format!(
                "every thread of the {group} runs this update for each {item}, so it would count many times. Put it under `if {}`.",
                first.trim_matches('`')
            ),
            Self::RepeatedTerm => format!(
                "{covers}, so a value that every thread starts from, or adds outside that loop, would count once for each thread. Start from the operation's identity, and add the value to the reduction's result, or in one thread only.{own}"
            ),
            Self::NotLinear => format!(
                "{covers}, so this works on a partial result, and combining what it gives does not give that of the whole. Reduce first, and apply it to the result.{own}"
            ),
            Self::OtherOperation => format!(
                "{covers}, and this combines the parts by another operation than made them, as far as the builder can tell. Reduce by the loop's own operation first: `Max` for a greatest or a flag, `Min`, `Product`, or a `Fold` for any other, such as a sum that saturates or has a modulus.{own}"
            ),
            Self::Widened => format!(
                "{covers}, and its sum or product could wrap in each part but not in their wider total. Keep the loop's variable in the type that is reduced, or convert the reduction's result.{own}"
            ),
            Self::Weighted => format!(
                "{covers}, in no stated order, and scales what it has so far, as a hash or a moving average does. Weigh each {item} by its index, from {by_index}, or loop over `as_slice()` in one thread.{own}"
            ),
            Self::Picked => format!(
                "{covers}, in no stated order, so the first, the last or the best {item} that it finds is not that of the whole. For the first or the last, `map` each {item} that qualifies to its index and the others to the identity, and reduce by `Min` or `Max`. For the best, use `ArgMax`, `ArgMin` or `row.arg_max()`.{own}"
            ),
            Self::Tied => format!(
                "{covers}, and where the best values tie, this would not choose among the threads as the loop does among its {item}s. Use `ArgMax`, `ArgMin` or `row.arg_max()`, of which the first wins, and read anything else by that index.{own}"
            ),
            Self::Default => format!(
                "{covers}, which may be empty when the whole is not, and the value for that case would then count. Give `unwrap_or` the operation's identity, such as `u32::MAX` for `Min`.{own}"
            ),
            Self::GroupPart => format!(
                "{covers}, and a warp's or a block's reduction of that still leaves out the other blocks' {item}s. Reduce into a `Total`, and use it in another kernel. For a result of each block, store it at `thread::block_number()`.{own}"
            ),
            Self::RepeatedResult => "many threads have this same value, such as a reduction's result or a length, so this would count it once for each. Pass each thread's own part instead, or add the value in one thread only: under `warp::lane_id() == 0` for a warp's, `thread::block_rank() == 0` for a block's, `thread::is_leader()` for a team's, or `thread::first()` for the launch's.".to_owned(),
            Self::RepeatedSum => format!(
                "every thread of the {group} has the same value from {the_loop}, so this would count it many times. {combine} Or add to it only under {first}."
            ),
        }
    }
}
