//! The emulator's results against a GPU's, which are either whole or as answers.txt keeps them.
//!
//! That file has a line for each form: its name, ` = `, and a summary. For an exact form, the results
//! are laid out in a square. The summary is a hash of them all, then one character's worth for each
//! line of the square and each column, so a wrong result lies where a wrong line meets a wrong column.
//! For an approximate form it is a sample of the results themselves.

use super::form::Form;
use super::operands::{ROWS, mix};
use super::rules;

const SIDE: usize = ROWS.isqrt();
const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
/// How many rows a mismatch shows.
const SHOWN: usize = 4;

/// One device's run of one form.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub form: &'a Form,
    pub operands: &'a [Vec<u64>],
    pub results: &'a [Vec<u64>],
}

fn row_of(columns: &[Vec<u64>], row: usize) -> Vec<u64> {
    columns.iter().map(|column| column[row]).collect()
}

/// The chief edge values, and a spread of the rest.
fn sample() -> impl Iterator<Item = usize> {
    (0..ROWS).filter(|row| *row < SIDE || row % 7 == 0)
}

fn listed(count: &str, rows: impl ExactSizeIterator<Item = String>) -> Option<String> {
    let total = rows.len();
    let shown: String = rows.take(SHOWN).map(|row| format!("\n    {row}")).collect();
    (total > 0).then(|| format!("{count} {total} of {ROWS} rows:{shown}"))
}

impl Run<'_> {
    /// A hash of each row's results, as far as they are compared.
    fn hashes(self) -> Vec<u64> {
        let is_defined = rules::defined(self.form);
        let hash = |row| {
            let results = self.form.results.iter().zip(self.results);
            results.fold(mix(row as u64), |hash, (&ty, column)| {
                mix(hash ^ rules::canonical(ty, column[row]))
            })
        };
        (0..ROWS)
            .map(|row| {
                if is_defined(self.operands, row) {
                    hash(row)
                } else {
                    0
                }
            })
            .collect()
    }

    fn describe(self, row: usize) -> String {
        let [operands, results] = [self.operands, self.results].map(|columns| row_of(columns, row));
        format!("row {row}: {operands:x?} gives {results:x?} on the emulator")
    }

    /// Those of a GPU's results of an approximate form that are too far from these.
    fn far_from(self, gpu: impl Iterator<Item = (usize, u64)>) -> Option<String> {
        let far = gpu.filter(|&(row, gpu)| {
            !rules::is_close(self.form, self.operands[0][row], self.results[0][row], gpu)
        });
        let far: Vec<_> = far
            .map(|(row, gpu)| format!("{}, and [{gpu:x}] on the GPU", self.describe(row)))
            .collect();
        listed("is outside its bound in", far.into_iter())
    }

    /// How the emulator's run differs from a GPU's results, if it does.
    pub fn difference(self, gpu: &[Vec<u64>]) -> Option<String> {
        if rules::is_approximate(self.form) {
            return self.far_from(gpu[0].iter().copied().enumerate());
        }
        let (ours, theirs) = (
            self.hashes(),
            Run {
                results: gpu,
                ..self
            }
            .hashes(),
        );
        let wrong: Vec<_> = (0..ROWS).filter(|&row| ours[row] != theirs[row]).collect();
        let describe = |row| {
            format!(
                "{}, and {:x?} on the GPU",
                self.describe(row),
                row_of(gpu, row)
            )
        };
        listed("differs in", wrong.into_iter().map(describe))
    }

    pub fn summary(self) -> String {
        if rules::is_approximate(self.form) {
            let values: Vec<_> = sample()
                .map(|row| format!("{:x}", self.results[0][row]))
                .collect();
            return values.join(" ");
        }
        let (mut whole, mut parts) = (0, [0; 2 * SIDE]);
        for (row, hash) in self.hashes().into_iter().enumerate() {
            whole ^= hash >> 32;
            parts[row / SIDE] ^= hash % 64;
            parts[SIDE + row % SIDE] ^= hash / 64 % 64;
        }
        let parts: String = parts
            .iter()
            .map(|&part| char::from(DIGITS[part as usize]))
            .collect();
        format!("{whole:08x} {parts}")
    }

    /// How the emulator's run differs from the one that a GPU's `summary` is of, if it does.
    pub fn difference_from_summary(self, summary: &str) -> Option<String> {
        if rules::is_approximate(self.form) {
            let values = summary
                .split(' ')
                .map(|value| u64::from_str_radix(value, 16));
            return match values.collect::<Result<Vec<_>, _>>() {
                Ok(values) if values.len() == sample().count() => {
                    self.far_from(sample().zip(values))
                }
                _ => Some("has a damaged answer".into()),
            };
        }
        let ours = self.summary();
        if ours == summary {
            return None;
        }
        let start = ours.len() - 2 * SIDE;
        let is_wrong =
            |part| ours.as_bytes().get(start + part) != summary.as_bytes().get(start + part);
        let suspects: Vec<_> = (0..ROWS)
            .filter(|row| is_wrong(row / SIDE) && is_wrong(SIDE + row % SIDE))
            .collect();
        let suspects = suspects.into_iter().map(|row| self.describe(row));
        listed("differs from the GPU in some of", suspects).or(Some("differs from the GPU".into()))
    }
}
