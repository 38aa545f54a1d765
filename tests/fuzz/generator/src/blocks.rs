//! Branches, calls and loops.

use crate::Type::{self, *};
use crate::grammar::Grammar;

const SELECTS: &[&str] = &[
    "(if $c { $x } else { $y })",
    "(if $c { $y } else { $x })",
    "(if $c { $k } else { $k })",
    "(if $c { $y } else if $c { $v } else { $k })",
    "(match $u % 5 { 0 => $y, 1 | 3 => $v, 2 => $k, _ => $v })",
    "(match $u as i8 { ..0 => $k, 0 => $k, 1 => $k, 2 => $k, 3..64 => $k, _ => $v })",
    "$c.then_some($x).unwrap_or($y)",
    "either($c, $x, $y)",
];

impl Grammar {
    pub fn select(&mut self, ty: Type) -> String {
        self.fill(SELECTS, ty)
    }

    /// A few iterations on two variables: one that moves by a step, and one that gathers its values.
    pub fn small_loop(&mut self, ty: Type) -> String {
        let starts = [(); 2].map(|()| self.fill(&["(0 as $T)", "$v", "$y"], ty));
        self.block(|g| {
            let (moves, gathers): (&[&str], &[&str]) = match ty.is_float() {
                true => (&[" + $v", " * $v", " - $k"], &["A + B", "A * B", "A.max(B) + 0.0"]),
                false => (
                    &[".wrapping_add($v)", ".wrapping_sub($v)", ".wrapping_add($k)", ".wrapping_mul($v)", " >> $n"],
                    &["A.max(B)", "A.min(B)", "A.wrapping_add(B)", "A.rotate_left(5) ^ B", "A.saturating_sub(B)"],
                ),
            };
            let step = g.fill(moves, ty);
            let [moving, gathered] = [g.declare(ty), g.declare(ty)];
            let (head, tail) = g.iteration();
            let term = if g.rng.bool() { moving.clone() } else { g.expression(ty) };
            let gather = g.pick(gathers).split('B').map(|part| part.replace('A', &gathered));
            let gather = Vec::from_iter(gather).join(&term);
            let exit = g.flat(|g| g.fill(&["", "", "", "if $c { break; } ", "if $c { continue; } "], ty));
            let [first, second] = starts;
            format!(
                "let (mut {moving}, mut {gathered}) = ({first}, {second}); \
                 {head} {{ {tail}{moving} = {moving}{step}; {exit}{gathered} = {gather}; }} {gathered}"
            )
        })
    }

    /// The head of a loop of at most nine iterations, and its first statements. It declares a counter.
    fn iteration(&mut self) -> (String, String) {
        let ty = self.pick(&[I8, U8, I16, I32, U32, U64]);
        let (start, count) = (self.variable(ty), self.rng.u8(2..=5));
        let bound = format!("({} % 9) as {ty}", self.variable(U8));
        let step = self.fill(&["1", "$d"], ty);
        let counter = self.declare(ty);
        let range = match self.rng.u8(..8) {
            0 => format!("0..={bound}"),
            1 => format!("(0..{bound}).rev()"),
            2 => format!("({start}..{start}.saturating_add({count}))"),
            3 | 4 => {
                // The counter itself may wrap.
                let head = format!("let mut {counter} = {start}; for _ in 0..{bound}");
                return (
                    head,
                    format!("{counter} = {counter}.wrapping_add({step}); "),
                );
            }
            _ => format!("0..{count}_{ty}"),
        };
        (format!("for {counter} in {range}"), String::new())
    }
}
