//! Values whose range the compiler can work out.
//!
//! It then knows that arithmetic on them cannot wrap, and picks narrower or fused instructions. Such a
//! choice goes wrong at the edge, so a value is often scaled until it only just fits its type.

use crate::Type;
use crate::grammar::{Grammar, cast};

/// An expression of an integer of up to 64 bits, and bounds on its value.
struct Bounded {
    text: String,
    least: i128,
    most: i128,
}

impl Bounded {
    fn new(text: String, [a, b]: [i128; 2]) -> Self {
        Self {
            text,
            least: a.min(b),
            most: a.max(b),
        }
    }

    fn fits(&self, ty: Type) -> bool {
        let (least, most) = ty.limits();
        least <= self.least && self.most <= most
    }

    /// The result of an operator that rises or falls with the value.
    fn then(&self, operation: &str, apply: impl Fn(i128) -> i128) -> Self {
        let text = format!("({} {operation})", self.text);
        Self::new(text, [self.least, self.most].map(apply))
    }
}

impl Grammar {
    pub fn known_range(&mut self, ty: Type) -> String {
        // Mostly a narrower type, since the widening is what gets fused.
        let bits = self.pick(&[ty.bits() / 2, ty.bits() / 2, ty.bits(), 16, 32, 32]);
        let narrow = Type::integer(!self.one_in(4), bits.clamp(8, 64));
        let source = match narrow.is_signed() && self.rng.bool() {
            true => Self::sign,
            false => Self::narrowed,
        };
        let depth = self.pick(&[0, 1, 1, 1, 2]);
        let mut value = self.bounded(narrow, depth, source);
        for _ in 0..self.pick(&[1, 1, 2]) {
            let next = self.without_wrapping(&value, narrow);
            value = if next.fits(narrow) { next } else { value };
        }
        let value = cast(&value.text, narrow, ty);
        let then = self.fill(&["", "", ".wrapping_mul($y)", ".wrapping_add($y)"], ty);
        value + &then
    }

    /// Arithmetic with a constant. The caller checks that it fits.
    fn without_wrapping(&mut self, value: &Bounded, ty: Type) -> Bounded {
        let shifted = |by: u32| value.then(&format!("<< {by}"), |x| x << by);
        let room = (0..ty.bits())
            .rfind(|&by| shifted(by).fits(ty))
            .unwrap_or(0);
        let literal = |value: i128| ty.literal(value as u128);
        let (least, most) = ty.limits();
        match self.rng.u8(..9) {
            0..4 => shifted(room),
            4 => shifted(self.rng.u32(..=room)),
            5 | 6 => {
                let factor = self.pick(&[1_i128 << room, (1 << room) - 1, -1 << room, 3, -1]);
                let factor = ty.value(factor as u128);
                value.then(&format!("* {}", literal(factor)), |x| {
                    x.saturating_mul(factor)
                })
            }
            _ => {
                let term = self.pick(&[most - value.most, least - value.least, 1, -1]);
                let term = ty.value(term as u128);
                value.then(&format!("+ {}", literal(term)), |x| x + term)
            }
        }
    }

    /// A value from `source`, or a combination of such values.
    fn bounded(&mut self, ty: Type, depth: u32, source: fn(&mut Self, Type) -> Bounded) -> Bounded {
        if depth == 0 {
            return source(self, ty);
        }
        let [a, b] = [(); 2].map(|()| self.bounded(ty, depth - 1, source));
        let (x, y) = (&a.text, &b.text);
        let (least, most) = (a.least.min(b.least), a.most.max(b.most));
        let both = match self.rng.u8(..7) {
            0 | 1 => Bounded::new(format!("{x}.min({y})"), [least, a.most.min(b.most)]),
            2 | 3 => Bounded::new(format!("{x}.max({y})"), [a.least.max(b.least), most]),
            4 => Bounded::new(format!("({x} + {y})"), [a.least + b.least, a.most + b.most]),
            5 => Bounded::new(format!("({x} - {y})"), [a.least - b.most, a.most - b.least]),
            _ => {
                let condition = self.flat(|g| g.fill(&["$c"], ty));
                let text = format!("(if {condition} {{ {x} }} else {{ {y} }})");
                Bounded::new(text, [least, most])
            }
        };
        if both.fits(ty) { both } else { a }
    }

    /// A sign, an ordering or a mask, of a signed type. These have the smallest ranges.
    fn sign(&mut self, ty: Type) -> Bounded {
        let (template, bounds) = self.pick(&[
            ("$v.signum()", [-1, 1]),
            ("($v.cmp(&$y) as $T)", [-1, 1]),
            ("($v >> $L)", [-1, 0]),
            ("(-($c as $T))", [-1, 0]),
        ]);
        Bounded::new(self.fill(&[template], ty), bounds)
    }

    /// Any value, brought into a small range.
    fn narrowed(&mut self, ty: Type) -> Bounded {
        let (least, most) = ty.limits();
        let (is_signed, last) = (ty.is_signed(), ty.bits() - 1);
        let bits = self
            .pick(&[0, 1, 1, 2, 3, 7, last / 2, last - 1])
            .min(last - 1);
        let (top, bottom) = ((1 << bits) - 1, -i128::from(is_signed) << bits);
        let kept = last - bits;
        let (template, bounds) = match self.rng.u8(..if is_signed { 9 } else { 7 }) {
            0 => (format!("($x >> {kept})"), [least >> kept, most >> kept]),
            1 => (format!("($x & {top})"), [0, top]),
            2 => (format!("$x.clamp({bottom}, {top})"), [bottom, top]),
            3 => ("($v % 3)".into(), [-2 * i128::from(is_signed), 2]),
            4 => ("($c as $T)".into(), [0, 1]),
            5 => ("($v.leading_zeros() as $T)".into(), [0, ty.bits().into()]),
            6 => ("($x as u8 as $T & 127)".into(), [0, 127]),
            7 => ("($x as i8 as $T)".into(), [-128, 127]),
            _ => return self.sign(ty),
        };
        Bounded::new(self.fill(&[&template], ty), bounds)
    }
}
