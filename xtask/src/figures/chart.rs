//! Draws the main cases' ratios as an SVG of horizontal bars.

use std::fmt::{self, Write};

use anyhow::Result;

use super::run::{Case, Run};

/// A heading and its cases. A case's `_tuned` twin follows it unasked.
pub type Group = (&'static str, &'static [&'static str]);

pub const GROUPS: [Group; 5] = [
    (
        "Kernels",
        &[
            "vector_add",
            "increment",
            "realtime_fused",
            "fused_chain",
            "sum",
            "scan",
            "histogram",
            "softmax",
            "rms_norm",
            "transpose",
            "matvec",
            "tiled_matmul",
        ],
    ),
    (
        "Tensor cores",
        &[
            "matmul_4096",
            "linear_gelu",
            "linear_swiglu",
            "attention_128",
            "attention_128_causal",
        ],
    ),
    (
        "Streams and graphs",
        &["launch", "graph_set", "graph_chain", "overlap"],
    ),
    ("Frames", &["frame_p50", "frame_p99", "frame_loaded_p99"]),
    ("Pipelines", &["optics_p999", "camera"]),
];

/// It has a background of its own, since a page's theme need not be the system's.
const STYLE: &str = "\
text{font:12px system-ui,Helvetica,Arial,sans-serif;fill:#1f2328}
.title{font-size:16px}.title,.group{font-weight:600}.case{font-family:ui-monospace,Menlo,Consolas,monospace}
.note{fill:#59636e}.paper{fill:#fff}.pair{fill:#eef1f4}.bar{fill:#4c93dd}.missed{fill:#bc4c00}
.grid{stroke:#d1d9e0}.level{stroke:#59636e}.target{stroke:#1f2328;stroke-width:2}
@media(prefers-color-scheme:dark){text{fill:#f0f6fc}
.note{fill:#9198a1}.paper{fill:#0d1117}.pair{fill:#1c222b}.bar{fill:#2f74c0}.missed{fill:#db6d28}
.grid{stroke:#3d444d}.level{stroke:#9198a1}.target{stroke:#f0f6fc}}";

const WIDTH: usize = 916;
const MARGIN: usize = 16;
/// Where the bars begin, and where the longest may end.
const BARS: [usize; 2] = [196, 536];
const RATIOS: usize = 548;
const PEERS: usize = 640;
/// Where the rows begin, and the height of each.
const TOP: usize = 96;
const ROW: usize = 20;

enum Row<'a> {
    Heading(&'a str),
    Bar { case: &'a Case, has_twin: bool },
}

pub fn draw(groups: &[Group], run: &Run) -> Result<String> {
    let (mut rows, mut most) = (Vec::new(), 1.0_f64);
    for (heading, names) in groups {
        rows.push(Row::Heading(heading));
        for name in *names {
            let twin = run.find(&format!("{name}_tuned"));
            let first = (run.get(name)?, twin.is_some());
            for (case, has_twin) in [first].into_iter().chain(twin.map(|twin| (twin, false))) {
                most = most.max(case.ratio()).max(case.target.unwrap_or(0.0));
                rows.push(Row::Bar { case, has_twin });
            }
        }
    }
    let mut chart = Chart {
        svg: String::new(),
        most,
    };
    chart.draw(&run.gpu, &rows)?;
    Ok(chart.svg)
}

struct Chart {
    svg: String,
    /// The ratio at the right end of the axis.
    most: f64,
}

impl Chart {
    fn draw(&mut self, gpu: &str, rows: &[Row<'_>]) -> fmt::Result {
        let bottom = TOP + rows.len() * ROW;
        let height = bottom + MARGIN;
        let title = format!("Our time over the peer's: {gpu}");
        writeln!(
            self.svg,
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img">
<title>{}</title>
<style>{STYLE}</style>
<rect class="paper" width="{WIDTH}" height="{height}" rx="6"/>"#,
            escape(&title)
        )?;
        self.text("title", MARGIN, 14, &title)?;
        let notes = [
            "Shorter is quicker, and 1 is level. A tick marks the target.",
            "A shaded pair is a gain over textbook CUDA, above our time against C++ that uses the same technique.",
        ];
        for (y, note) in [36, 52].into_iter().zip(notes) {
            self.text("note", MARGIN, y, note)?;
        }

        let places = (TOP..).step_by(ROW).zip(rows);
        for (y, row) in places.clone() {
            if matches!(row, Row::Bar { has_twin: true, .. }) {
                self.rect("pair", MARGIN / 2, y + 1, WIDTH - MARGIN, 2 * ROW - 2)?;
            }
        }
        for ratio in [0.0, 0.25, 0.5, 0.75, 1.0] {
            self.line("grid", ratio, TOP, bottom)?;
            let x = self.x(ratio);
            writeln!(
                self.svg,
                r#"<text class="note" x="{x}" y="{}" text-anchor="middle">{ratio}</text>"#,
                TOP - 6
            )?;
        }
        self.text("note", RATIOS, TOP - ROW, "Ratio")?;
        self.text("note", PEERS, TOP - ROW, "Peer")?;
        for (y, row) in places.clone() {
            match row {
                Row::Heading(heading) => self.text("group", MARGIN, y + 2, heading)?,
                Row::Bar { case, .. } => self.bar(case, y)?,
            }
        }
        self.line("level", 1.0, TOP, bottom)?;
        for (y, row) in places {
            if let Row::Bar { case, .. } = row
                && let Some(target) = case.target
            {
                self.line("target", target, y + 2, y + ROW - 2)?;
            }
        }
        writeln!(self.svg, "</svg>")
    }

    fn bar(&mut self, case: &Case, y: usize) -> fmt::Result {
        let (class, verdict) = if case.is_missed() {
            ("missed", " missed")
        } else {
            ("bar", "")
        };
        let ratio = case.ratio();
        self.text("case", MARGIN + 8, y, &case.name)?;
        self.rect(class, BARS[0], y + 4, self.x(ratio) - BARS[0], ROW - 8)?;
        self.text("ratio", RATIOS, y, &format!("{ratio:.3}{verdict}"))?;
        self.text("note", PEERS, y, &case.peer)
    }

    fn x(&self, ratio: f64) -> usize {
        let [left, right] = BARS;
        left + ((right - left) as f64 * ratio / self.most).round() as usize
    }

    /// `y` is the top of its row.
    fn text(&mut self, class: &str, x: usize, y: usize, text: &str) -> fmt::Result {
        let (y, text) = (y + 14, escape(text));
        writeln!(
            self.svg,
            r#"<text class="{class}" x="{x}" y="{y}">{text}</text>"#
        )
    }

    fn rect(
        &mut self,
        class: &str,
        x: usize,
        y: usize,
        width: usize,
        height: usize,
    ) -> fmt::Result {
        writeln!(
            self.svg,
            r#"<rect class="{class}" x="{x}" y="{y}" width="{width}" height="{height}"/>"#
        )
    }

    /// An upright one, at `ratio`.
    fn line(&mut self, class: &str, ratio: f64, top: usize, bottom: usize) -> fmt::Result {
        let x = self.x(ratio);
        writeln!(
            self.svg,
            r#"<line class="{class}" x1="{x}" x2="{x}" y1="{top}" y2="{bottom}"/>"#
        )
    }
}

/// XML has no way to write the characters that become spaces.
fn escape(text: &str) -> String {
    text.replace(
        |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'),
        " ",
    )
    .replace('&', "&amp;")
    .replace('<', "&lt;")
    .replace('>', "&gt;")
}
