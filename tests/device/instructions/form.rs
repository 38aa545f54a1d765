//! The table of forms.

use super::operands::Kind;

/// One instruction with its modifiers, and whatever must surround it.
pub struct Form {
    pub name: String,
    pub results: Vec<Type>,
    pub operands: Vec<Kind>,
    pub body: String,
}

/// A float's exponent and fraction, in bits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Format(pub u32, pub u32);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Type {
    /// The width of one element, which is 1 for a predicate.
    pub bits: u32,
    pub elements: u32,
    pub format: Option<Format>,
}

impl Type {
    pub fn named(name: &str) -> Option<Self> {
        let (name, elements) = name.strip_suffix("x2").map_or((name, 1), |name| (name, 2));
        let (bits, format) = match name {
            "pred" => (1, None),
            "e4m3" | "e5m2" => (8, None),
            "f16" => (16, Some(Format(5, 10))),
            "bf16" => (16, Some(Format(8, 7))),
            "f32" | "tf32" => (32, Some(Format(8, 23))),
            "f64" => (64, Some(Format(11, 52))),
            _ => (name.strip_prefix(['b', 'u', 's'])?.parse().ok()?, None),
        };
        Some(Self {
            bits,
            elements,
            format,
        })
    }

    /// The width of the register that holds it. None has 8 bits, and a predicate travels in 16.
    pub fn register_bits(self) -> u32 {
        (self.bits * self.elements).max(16)
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    pub fn split(self, value: u64) -> impl Iterator<Item = u64> {
        (0..self.elements).map(move |index| value >> (index * self.bits) & self.mask())
    }
}

impl Format {
    pub fn bias(self) -> i32 {
        (1 << (self.0 - 1)) - 1
    }

    pub fn sign(self) -> u64 {
        1 << (self.0 + self.1)
    }

    pub fn infinity(self) -> u64 {
        self.sign() - (1 << self.1)
    }

    pub fn is_nan(self, bits: u64) -> bool {
        bits & (self.sign() - 1) > self.infinity()
    }

    /// The exponent of the last place of a number of this size.
    fn last_place(self, x: f64) -> i32 {
        libm::ilogb(x).max(1 - self.bias()) - self.1 as i32
    }

    pub fn ulp(self, x: f64) -> f64 {
        libm::scalbn(1.0, self.last_place(x))
    }

    /// A positive `x`, rounded towards zero.
    pub fn encode(self, x: f64) -> u64 {
        let place = self.last_place(x);
        let field = (place - self.last_place(0.0)) as u64;
        ((field << self.1) + libm::scalbn(x, -place) as u64).min(self.infinity())
    }

    pub fn decode(self, bits: u64) -> f64 {
        let magnitude = bits & (self.sign() - 1);
        let field = (magnitude >> self.1).saturating_sub(1);
        let value = match magnitude {
            _ if self.is_nan(bits) => f64::NAN,
            _ if magnitude == self.infinity() => f64::INFINITY,
            _ => libm::scalbn(
                (magnitude - (field << self.1)) as f64,
                field as i32 + self.last_place(0.0),
            ),
        };
        if bits & self.sign() == 0 {
            value
        } else {
            -value
        }
    }
}

pub fn all() -> Vec<Form> {
    let lines = include_str!("forms.txt").lines();
    let mut forms = Vec::new();
    for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let columns: Vec<_> = line.splitn(4, '|').map(str::trim).collect();
        for name in expand(columns[0]) {
            forms.push(Form::new(
                name,
                columns[1],
                columns[2],
                columns.get(3).copied(),
            ));
        }
    }
    forms
}

fn expand(pattern: &str) -> Vec<String> {
    let Some((before, rest)) = pattern.split_once('{') else {
        return vec![pattern.into()];
    };
    let (mut depth, mut start, mut choices) = (0, 0, Vec::new());
    for (at, mark) in rest.char_indices() {
        match mark {
            '{' => depth += 1,
            '}' if depth > 0 => depth -= 1,
            ',' | '}' if depth == 0 => {
                choices.push(&rest[start..at]);
                start = at + 1;
                if mark == '}' {
                    break;
                }
            }
            _ => {}
        }
    }
    let whole = |choice| expand(&format!("{before}{choice}{}", &rest[start..]));
    choices.into_iter().flat_map(whole).collect()
}

impl Form {
    fn new(name: String, results: &str, operands: &str, body: Option<&str>) -> Self {
        let (instruction, argument) = name.split_once(' ').unwrap_or((&name, ""));
        let parts = || instruction.split('.');
        let types = || parts().filter(|part| Type::named(part).is_some());
        let (first, last) = (
            types().next().unwrap_or(""),
            types().next_back().unwrap_or(""),
        );
        let bits = Type::named(last).map_or(0, |ty| ty.bits * ty.elements);
        let wide = format!("b{}", 2 * bits);
        let resolve = |word| match word {
            "D" => first,
            "T" => last,
            "W" => &wide,
            word => word,
        };
        let results: Vec<_> = (results.split_whitespace())
            .map(|word| Type::named(resolve(word)).expect(&name))
            .collect();
        let operands: Vec<_> = (operands.split_whitespace())
            .map(|word| Kind::named(resolve(word)).expect(&name))
            .collect();
        let space = parts().find(|part| ["global", "shared", "local"].contains(part));
        let plain = format!(
            "OP {};",
            ["r", "a", "b", "c", "d"][..=operands.len()].join(", ")
        );
        let body = (body.unwrap_or(&plain))
            .replace("TYPE", last)
            .replace("BITS", &bits.to_string())
            .replace("SPACE", space.unwrap_or(""))
            .replace("OP", instruction)
            .replace("ARG", argument);
        Self {
            name,
            results,
            operands,
            body,
        }
    }

    pub fn opcode(&self) -> &str {
        self.name.split(['.', ' ']).next().unwrap_or_default()
    }

    pub fn has(&self, modifier: &str) -> bool {
        self.name.split(['.', ' ']).any(|part| part == modifier)
    }
}
