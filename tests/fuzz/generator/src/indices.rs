//! Tables and arrays, at indices of narrow types that wrap.
//!
//! The back end works out one address or product from a similar one nearby, which is right only if
//! nothing wraps between the two.

use crate::Type::{self, *};
use crate::grammar::Grammar;

impl Grammar {
    /// The same use of a narrow integer and of a few near it, as in a filter's taps.
    pub fn neighbours(&mut self, ty: Type) -> String {
        let narrow = self.pick(&[I8, I8, U8, I16, I16, U16, I32, U32]);
        let base = self.expression(narrow);
        self.bind(base, narrow, |g, base| {
            let usage = g.usage(narrow, ty);
            let first = g.pick(&[0, 0, 0, 1]);
            let terms = (first..g.rng.u8(2..=4)).map(|tap| {
                let index = if tap == 0 {
                    base.to_owned()
                } else {
                    g.near(base, narrow)
                };
                (
                    usage.replace('@', &index),
                    g.pick(&["wrapping_add", "wrapping_sub"]),
                )
            });
            let terms = terms.reduce(|(sum, method), (term, next)| {
                (format!("{sum}.rotate_left(3).{method}({term})"), next)
            });
            terms.expect("there is a tap").0
        })
    }

    /// An integer that differs from `base` by a step that may wrap.
    fn near(&mut self, base: &str, ty: Type) -> String {
        const STEPS: &[&str] = &[
            ".wrapping_add($k)",
            ".wrapping_add($d)",
            ".wrapping_add(1)",
            ".wrapping_sub($d)",
            ".wrapping_add($v)",
            ".wrapping_mul($d)",
            ".wrapping_neg()",
        ];
        base.to_owned() + &self.fill(STEPS, ty)
    }

    /// An expression of `ty` that widens a `narrow`, for which `@` stands.
    fn usage(&mut self, narrow: Type, ty: Type) -> String {
        let table = self.pick(&["words", "words", "bytes"]);
        let bias = -narrow.limits().0 + self.pick(&[0, 0, 3, 256]);
        let wide = self.pick(&[I64, I64, U64, I32]);
        let value = match self.rng.u8(..8) {
            0..3 if narrow.bits() <= 16 => format!("{table}[(@ as isize + {bias}) as usize]"),
            3 if narrow.bits() == 8 => {
                format!("STATIC[(@ as i32 - {}) as usize]", narrow.limits().0)
            }
            3 => format!("{table}[@ as u16 as usize]"),
            4 => {
                let offset = self.pick(&[0, 100, bias]);
                format!("{table}.get((@ as i64 + {offset}) as usize).map_or(1, |&found| found)")
            }
            5 => format!("{table}[@ as usize % 251]"),
            _ => {
                let (factor, term) = (self.fill(&["$v", "$d"], wide), self.variable(wide));
                format!("(@ as {wide}).wrapping_mul({factor}).wrapping_add({term})")
            }
        };
        format!("({value} as {ty})")
    }

    /// A local array, which is written and read at indices that the compiler does not know.
    pub fn array(&mut self, ty: Type) -> String {
        let len = self.pick(&[2, 3, 4, 4, 8, 16]);
        let (array, narrow) = (self.name(), self.pick(&[I8, U8, I16, U32]));
        let items = match len {
            ..=4 => vec!["$v"; len - 1].join(", ") + ", $y",
            _ => format!("$y; {len}"),
        };
        let (items, base) = (self.fill(&[&items], ty), self.variable(narrow));
        let index = |g: &mut Self| {
            let index = if g.rng.bool() {
                base.clone()
            } else {
                g.near(&base, narrow)
            };
            format!("{index} as usize % {len}")
        };
        let mut text = format!("let mut {array} = [{items}];");
        for _ in 0..self.rng.u8(1..=2) {
            let (i, j) = (index(self), index(self));
            text += &match self.rng.u8(..8) {
                0 => format!(" {array}.swap({i}, {j});"),
                1 => format!(" {array}.reverse();"),
                2 => format!(" {array}[{i}] = {array}[{j}];"),
                3 => format!(" {array}[..{i}].fill({});", self.variable(ty)),
                _ => format!(" {array}[{i}] = {};", self.expression(ty)),
            };
        }
        let result = match (self.rng.u8(..5), ty.is_float()) {
            (0, true) => format!("iter().sum::<{ty}>()"),
            (0, false) => {
                format!("iter().fold(0, |sum: {ty}, &x| sum.rotate_left(1).wrapping_add(x))")
            }
            (1, false) => format!("into_iter().{}().unwrap_or(0)", self.pick(&["min", "max"])),
            _ => return format!("({{ {text} {array}[{}] }})", index(self)),
        };
        format!("({{ {text} {array}.{result} }})")
    }
}
