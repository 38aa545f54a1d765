use roxmltree::Document;
use serde_json::{Value, json};

use super::run::Run;
use super::{chart, tables};

const PAGE: &str = r"Words stay.

| Case | Peer | Ours, µs | GB/s | Of a copy | Peer, µs | Ratio | Target |
|---|---|--:|--:|--:|--:|--:|--:|
| `copy` | Old | 1 | 2 | 3 | 4 | 5 | 6, missed |
| `add`: a \| b |

| Case | Ratio | Ours, µs | Target |
|---|--:|--:|--:|
| `add_tuned` | 9 | 9 | 9 |

| Case | Times |
|---|---|
| `other` | This too |
";
const GROUPS: [chart::Group; 1] = [("Kernels", &["add", "copy"])];

fn rows() -> Vec<Value> {
    let row = |case, ours_us, peer_us, bytes, target: Option<f64>| {
        json!({
            "case": case, "ours_us": ours_us, "peer": "CUB", "peer_us": peer_us, "gpu": "NVIDIA X",
            "bytes": bytes, "target": target, "failures": [],
        })
    };
    vec![
        row("copy", 500.0, 500.0, 2_000_000_000_u64, None),
        row("add", 1250.0, 2500.0, 4_000_000_000, Some(0.5)),
        row("add_tuned", 2.5, 2.0, 0, Some(1.1)),
    ]
}

fn parse(rows: &[Value]) -> anyhow::Result<Run> {
    Run::parse(&json!(rows).to_string())
}

fn texts(svg: &str) -> Vec<String> {
    let svg = Document::parse(svg).unwrap();
    let texts = svg.descendants().filter(|node| node.has_tag_name("text"));
    texts.map(|node| node.text().unwrap().into()).collect()
}

#[test]
fn tables_are_filled_by_their_headings_and_the_rest_is_kept() {
    let run = parse(&rows()).unwrap();
    let page = tables::rewrite(PAGE, &run).unwrap();
    let changed = PAGE.lines().zip(page.lines()).filter(|(a, b)| a != b);
    assert_eq!(
        Vec::from_iter(changed.map(|(_, line)| line)),
        [
            "| `copy` | CUB | 500.0 | 4,000 | 100.0% | 500.0 | 1.000 | |",
            r"| `add`: a \| b | CUB | 1,250.0 | 3,200 | 80.0% | 2,500.0 | 0.500 | 0.50 |",
            "| `add_tuned` | 1.250 | 2.50 | 1.10, missed |",
        ]
    );
    assert_eq!(page.lines().count(), PAGE.lines().count());
    assert_eq!(tables::rewrite(&page, &run).unwrap(), page);
}

#[test]
fn a_page_that_does_not_fit_the_run_is_refused() {
    let run = parse(&rows()).unwrap();
    for (from, to, cause) in [
        (
            "`add_tuned`",
            "`gone`",
            "the run lacks `gone`, and no table has a row for `add_tuned`",
        ),
        ("`copy`", "copy", "this row names no case: | copy |"),
        ("GB/s", "GiB/s", "the column `GiB/s` is none of"),
    ] {
        let error = tables::rewrite(&PAGE.replace(from, to), &run).unwrap_err();
        assert!(error.to_string().starts_with(cause), "{error}");
    }
    let error = chart::draw(&[("Kernels", &["gone"])], &run).unwrap_err();
    assert_eq!(error.to_string(), "the run has no `gone`");
}

#[test]
fn a_run_that_is_not_whole_is_refused() {
    for (row, key, value, cause) in [
        (0, "gpu", json!(null), "the run had no GPU"),
        (1, "gpu", json!("Y"), "`add` did not run on the NVIDIA X"),
        (1, "failures", json!(["wrong"]), "`add` failed: wrong"),
        (1, "peer_us", json!(null), "`add` has no time for its peer"),
        (1, "ours_us", json!(0), "`add` has no time for our side"),
        (1, "case", json!("copy"), "`copy` is there twice"),
    ] {
        let mut rows = rows();
        rows[row][key] = value;
        let error = parse(&rows).err().expect(cause);
        assert!(error.to_string().starts_with(cause), "{error}");
    }
}

#[test]
fn bars_and_targets_are_to_scale_and_a_twin_follows_its_case() {
    let svg = chart::draw(&GROUPS, &parse(&rows()).unwrap()).unwrap();
    let rows = "Kernels|add|0.500|CUB|add_tuned|1.250 missed|CUB|copy|1.000|CUB";
    assert!(texts(&svg).join("|").ends_with(rows), "{svg}");

    let svg = Document::parse(&svg).unwrap();
    let all = |class, key| -> Vec<f64> {
        let nodes = svg.descendants();
        let nodes = nodes.filter(|node| node.attribute("class") == Some(class));
        Vec::from_iter(nodes.map(|node| node.attribute(key).unwrap().parse().unwrap()))
    };
    let zero = all("bar", "x")[0];
    let one = all("level", "x1")[0] - zero;
    let scaled = |ratio: f64| (ratio * one).round();
    assert_eq!(all("bar", "width"), [0.5, 1.0].map(scaled));
    assert_eq!(all("missed", "width"), [scaled(1.25)]);
    assert_eq!(all("target", "x1"), [0.5, 1.1].map(|x| zero + scaled(x)));
    assert_eq!(all("pair", "y").len(), 1);
}

#[test]
fn the_runs_text_stays_text() {
    let mut rows = rows();
    for row in &mut rows {
        row["peer"] = json!("<b>&amp;|\n*[`x`](y)\\");
        row["gpu"] = json!("</title>]]>\0");
    }
    let run = parse(&rows).unwrap();
    let page = tables::rewrite(PAGE, &run).unwrap();
    let row = r"| `copy` | \<b\>\&amp;\| \*\[\`x\`\](y)\\ | 500.0 |";
    assert!(page.contains(row), "{page}");
    let texts = texts(&chart::draw(&GROUPS, &run).unwrap());
    assert!(texts[0].ends_with(" </title>]]> "), "{texts:?}");
    assert_eq!(texts.last().unwrap(), r"<b>&amp;| *[`x`](y)\");
}
