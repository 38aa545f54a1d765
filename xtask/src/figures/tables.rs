//! Fills in a page's tables of cases: those whose first column is `Case`, and that have a `Ratio`.
//!
//! A row's first cell begins with its case's name in backticks, and is kept. The other cells come
//! from the run, by their columns' headings, so a new row needs only its first.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};

use super::run::{Case, Run};

pub fn rewrite(page: &str, run: &Run) -> Result<String> {
    let (mut out, mut named) = (String::new(), BTreeSet::new());
    let mut lines = page.lines().peekable();
    while let Some(line) = lines.next() {
        out.extend([line, "\n"]);
        let headings = Vec::from_iter(line.trim_matches([' ', '|']).split('|').map(str::trim));
        if !line.starts_with("| Case |") || !headings.contains(&"Ratio") {
            continue;
        }
        out.extend([lines.next().unwrap_or_default(), "\n"]);
        while let Some(row) = lines.next_if(|line| line.starts_with('|')) {
            let first = first_cell(row);
            let name = first
                .strip_prefix('`')
                .and_then(|rest| rest.split_once('`'));
            let (name, _) = name.with_context(|| format!("this row names no case: {row}"))?;
            named.insert(name);
            let Some(case) = run.find(name) else { continue };
            out.extend(["| ", first, " |"]);
            for heading in &headings[1..] {
                let cell = cell(heading, case, run)?;
                out.extend([if cell.is_empty() { "" } else { " " }, &cell, " |"]);
            }
            out.push('\n');
        }
    }

    let measured = BTreeSet::from_iter(run.cases.iter().map(|case| case.name.as_str()));
    let gaps = [
        ("the run lacks", &named - &measured),
        ("no table has a row for", &measured - &named),
    ];
    let gaps = gaps.into_iter().filter(|(_, names)| !names.is_empty());
    let gaps = Vec::from_iter(
        gaps.map(|(side, names)| format!("{side} `{}`", Vec::from_iter(names).join("`, `"))),
    );
    ensure!(gaps.is_empty(), "{}", gaps.join(", and "));
    Ok(out)
}

/// A bar that is escaped does not end it.
fn first_cell(row: &str) -> &str {
    let mut bars = row.match_indices('|').skip(1);
    let end = bars.find(|&(at, _)| !row[..at].ends_with('\\'));
    row[1..end.map_or(row.len(), |(at, _)| at)].trim()
}

fn cell(heading: &str, case: &Case, run: &Run) -> Result<String> {
    let decimals = if case.ours_us < 10.0 { 2 } else { 1 };
    let cell = match heading {
        "Peer" => Some(escape(&case.peer)),
        "Ours, µs" => Some(grouped(case.ours_us, decimals)),
        "Peer, µs" => Some(grouped(case.peer_us, decimals)),
        "GB/s" => case.bandwidth().map(|bandwidth| grouped(bandwidth, 0)),
        "Of a copy" => (case.bandwidth().zip(run.get("copy")?.bandwidth()))
            .map(|(own, copy)| format!("{:.1}%", 100.0 * own / copy)),
        "Ratio" => Some(format!("{:.3}", case.ratio())),
        "Target" => {
            let verdict = if case.is_missed() { ", missed" } else { "" };
            case.target.map(|most| format!("{most:.2}{verdict}"))
        }
        _ => bail!(
            "the column `{heading}` is none of `Peer`, `Ours, µs`, `Peer, µs`, `GB/s`, `Of a copy`, `Ratio` and `Target`"
        ),
    };
    Ok(cell.unwrap_or_default())
}

/// With commas between the thousands.
fn grouped(number: f64, decimals: usize) -> String {
    let mut text = format!("{number:.decimals$}");
    let whole = text.find('.').unwrap_or(text.len());
    for digits in (3..whole).step_by(3) {
        text.insert(whole - digits, ',');
    }
    text
}

fn escape(text: &str) -> String {
    let mut out = String::new();
    for c in text.chars() {
        if r"\`*_[]<>|&~$".contains(c) {
            out.push('\\');
        }
        out.push(if c.is_control() { ' ' } else { c });
    }
    out
}
