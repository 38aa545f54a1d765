//! A trace as a text chart.

use std::fmt;
use std::time::Duration;

use super::{StreamTrace, Trace};

const COLUMNS: usize = 60;

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (span, columns) = (self.span(), f.width().unwrap_or(COLUMNS).max(1));
        let names = self.streams.iter().map(|stream| printable(stream.name()));
        let names: Vec<_> = names.collect();
        let width = names.iter().map(|name| name.chars().count()).max();
        let width = width.unwrap_or(0);
        for (stream, name) in self.streams.iter().zip(&names) {
            // `{:width$}` panics past 65,535.
            let padding = " ".repeat(width - name.chars().count());
            let (bar, busy) = (bar(stream, span, columns), stream.busy());
            writeln!(f, "{name}{padding} {bar} {busy:.1?}")?;
        }
        write!(f, "span {span:.1?}, overlap {:.1?}", self.overlap())
    }
}

/// A name must not break its row, or steer the terminal.
fn printable(name: &str) -> String {
    let escape = |c: char| match c.is_control() {
        true => c.escape_default().to_string(),
        false => c.to_string(),
    };
    name.chars().map(escape).collect()
}

/// A column is full if the stream was busy for at least half of it, and shaded if for less.
fn bar(stream: &StreamTrace, span: Duration, columns: usize) -> String {
    // In these units a column is `span` long.
    let (span, scale) = (span.as_nanos().max(1), columns as u128);
    let mut busy = vec![0; columns];
    for run in stream.runs() {
        let (start, end) = (run.start.as_nanos() * scale, run.end.as_nanos() * scale);
        for column in start / span..end.div_ceil(span) {
            busy[column as usize] += end.min((column + 1) * span) - start.max(column * span);
        }
    }
    let shade = |busy| match busy {
        0 => '·',
        _ if 2 * busy < span => '▒',
        _ => '█',
    };
    busy.into_iter().map(shade).collect()
}

#[cfg(test)]
mod tests {
    use super::super::trace::tests::trace;

    #[test]
    fn a_chart_has_a_row_for_each_stream() {
        let trace = trace(&[
            ("up", &[(0, 32), (71, 72)]),
            ("a\nb", &[(25, 100)]),
            ("idle", &[]),
        ]);
        let rows = [
            "up   ███▒···▒·· 33.0µs",
            "a\\nb ··████████ 75.0µs",
            "idle ·········· 0.0ns",
            "span 100.0µs, overlap 8.0µs",
        ];
        assert_eq!(format!("{trace:10}"), rows.join("\n"));
    }
}
