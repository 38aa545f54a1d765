//! Tokens, and a cursor over them.

use winnow::combinator::{alt, dispatch, fail, opt, peek, preceded, repeat};
use winnow::error::EmptyError;
use winnow::prelude::*;
use winnow::token::{any, none_of, one_of, take_till, take_until, take_while};

use crate::{Error, Literal, Position, limits};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Token<'a> {
    Word(&'a str),
    /// A directive or modifier, without its dot.
    Dotted(&'a str),
    Number(&'a str),
    Text(&'a str),
    Mark(char),
    /// A comment or string that is never closed.
    Unclosed,
    End,
}

type Lexed<T> = Result<T, EmptyError>;

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '$'
}

fn blank(input: &mut &str) -> Lexed<()> {
    let space = take_while(1.., |c: char| c.is_ascii_whitespace() || c == '\u{feff}').void();
    let line_comment = ("//", take_till(0.., '\n')).void();
    let comment = ("/*", take_until(0.., "*/"), "*/").void();
    repeat(0.., alt((space, line_comment, comment))).parse_next(input)
}

fn dotted<'a>(input: &mut &'a str) -> Lexed<&'a str> {
    let qualifiers = repeat::<_, _, (), _, _>(0.., ("::", take_while(1.., is_word)));
    preceded('.', (take_while(1.., is_word), qualifiers).take()).parse_next(input)
}

fn number<'a>(input: &mut &'a str) -> Lexed<&'a str> {
    let digits = |count| take_while(count.., '0'..='9');
    let exponent = (one_of(['e', 'E']), one_of(['+', '-']), digits(1));
    let signed_exponent = (digits(1), opt(('.', digits(0))), exponent).take();
    alt((signed_exponent, take_while(1.., |c| is_word(c) || c == '.'))).parse_next(input)
}

fn text<'a>(input: &mut &'a str) -> Lexed<&'a str> {
    let character = alt((preceded('\\', any), none_of(['"', '\n'])));
    let (_, text, _) =
        ('"', repeat::<_, _, (), _, _>(0.., character).take(), '"').parse_next(input)?;
    Ok(text)
}

fn token<'a>(input: &mut &'a str) -> Lexed<Token<'a>> {
    dispatch! { peek(any);
        '0'..='9' => number.map(Token::Number),
        '"' => text.map(Token::Text),
        '.' => alt((dotted.map(Token::Dotted), any.map(Token::Mark))),
        // `blank` has taken every comment that is closed.
        '/' => dispatch! { opt("/*"); Some(_) => fail, None => any.map(Token::Mark) },
        c if c == '%' || is_word(c) => (any, take_while(0.., is_word)).take().map(Token::Word),
        _ => any.map(Token::Mark),
    }
    .parse_next(input)
}

fn literal(text: &str) -> Option<Literal> {
    let integer = |digits: &str, radix| {
        u64::from_str_radix(digits.strip_suffix('U').unwrap_or(digits), radix)
            .ok()
            .map(Literal::Integer)
    };
    match text.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => integer(digits, 16),
        Some(("0b" | "0B", digits)) => integer(digits, 2),
        Some(("0f" | "0F", digits)) => u32::from_str_radix(digits, 16).ok().map(Literal::F32),
        Some(("0d" | "0D", digits)) => u64::from_str_radix(digits, 16).ok().map(Literal::F64),
        _ if text.contains(['.', 'e', 'E']) => {
            text.parse().ok().map(f64::to_bits).map(Literal::F64)
        }
        _ => integer(text, if text.starts_with('0') { 8 } else { 10 }),
    }
}

/// The next token and its position. Tokens are made on demand.
#[derive(Clone)]
pub struct Cursor<'a> {
    pub token: Token<'a>,
    pub at: Position,
    /// The comments and space before `token`.
    pub blank: &'a str,
    /// The text after `token`, and from its start.
    pub rest: &'a str,
    from_token: &'a str,
    depth: usize,
    statements: usize,
    values: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut cursor = Self {
            token: Token::End,
            at: Position::START,
            blank: "",
            from_token: text,
            rest: text,
            depth: 0,
            statements: 0,
            values: 0,
        };
        cursor.advance();
        cursor
    }

    /// Moves on, and returns the token that was current.
    pub fn advance(&mut self) -> Token<'a> {
        // A repetition from zero cannot fail.
        self.blank = blank.take().parse_next(&mut self.rest).unwrap_or_default();
        for byte in self.from_token[..self.from_token.len() - self.rest.len()].bytes() {
            let Position { line, column } = &mut self.at;
            match byte {
                b'\n' => (*line, *column) = (line.saturating_add(1), 1),
                _ => *column = column.saturating_add(1),
            }
        }
        self.from_token = self.rest;
        let next = match self.rest {
            "" => Token::End,
            _ => token(&mut self.rest).unwrap_or(Token::Unclosed),
        };
        std::mem::replace(&mut self.token, next)
    }

    pub fn expected(&self, what: &str) -> Error {
        let found = match self.token {
            Token::Word(text) | Token::Number(text) => format!("`{text}`"),
            Token::Dotted(text) => format!("`.{text}`"),
            Token::Text(_) => "a string".into(),
            Token::Mark(mark) => format!("`{}`", mark.escape_debug()),
            Token::Unclosed => "a comment or string that is never closed".into(),
            Token::End => "the end of the text".into(),
        };
        self.at.error(format!("expected {what}, found {found}"))
    }

    pub fn eat(&mut self, token: Token) -> bool {
        let found = self.token == token;
        if found {
            self.advance();
        }
        found
    }

    pub fn eat_mark(&mut self, mark: char) -> bool {
        self.eat(Token::Mark(mark))
    }

    pub fn eat_dotted(&mut self) -> Option<&'a str> {
        let Token::Dotted(name) = self.token else {
            return None;
        };
        self.advance();
        Some(name)
    }

    pub fn mark(&mut self, mark: char) -> Result<(), Error> {
        if self.eat_mark(mark) {
            Ok(())
        } else {
            Err(self.expected(&format!("`{mark}`")))
        }
    }

    pub fn word(&mut self) -> Result<&'a str, Error> {
        let Token::Word(word) = self.token else {
            return Err(self.expected("a name"));
        };
        self.advance();
        Ok(word)
    }

    pub fn text(&mut self) -> Result<&'a str, Error> {
        let Token::Text(text) = self.token else {
            return Err(self.expected("a string"));
        };
        self.advance();
        Ok(text)
    }

    pub fn literal(&mut self) -> Result<Literal, Error> {
        let negative = self.eat_mark('-');
        let value = match self.token {
            Token::Number(text) => literal(text),
            _ => None,
        };
        let value = value.ok_or_else(|| self.expected("a number"))?;
        self.advance();
        Ok(match value {
            _ if !negative => value,
            Literal::Integer(value) => Literal::Integer(value.wrapping_neg()),
            Literal::F32(bits) => Literal::F32(bits ^ (1 << 31)),
            Literal::F64(bits) => Literal::F64(bits ^ (1 << 63)),
        })
    }

    pub fn integer<T: TryFrom<u64>>(&mut self) -> Result<T, Error> {
        let at = self.at;
        match self.literal()? {
            Literal::Integer(value) => {
                T::try_from(value).map_err(|_| at.error(format!("{value} is too large")))
            }
            _ => Err(at.error("expected an integer, found a floating-point number")),
        }
    }

    /// The sum of any `+ n` and `- n` that follow.
    pub fn offset(&mut self) -> Result<u64, Error> {
        let mut sum = 0u64;
        while self.eat_mark('+') || self.token == Token::Mark('-') {
            sum = sum.wrapping_add(self.integer()?);
        }
        Ok(sum)
    }

    /// Items with commas between them, up to and including `close`.
    pub fn list<T>(
        &mut self,
        close: char,
        mut item: impl FnMut(&mut Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let mut items = Vec::new();
        while !self.eat_mark(close) {
            if !items.is_empty() && !self.eat_mark(',') {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
            self.values += 1;
            self.at_most(self.values, limits::VALUES, "operands and initial values")?;
            items.push(self.nested(&mut item)?);
        }
        Ok(items)
    }

    pub fn at_most(&self, count: usize, limit: usize, what: &str) -> Result<(), Error> {
        if count > limit {
            return Err(self.at.error(format!("there are more than {limit} {what}")));
        }
        Ok(())
    }

    /// Bounds the size of the tree.
    pub fn count_statement(&mut self) -> Result<(), Error> {
        self.statements += 1;
        self.at_most(
            self.statements,
            limits::STATEMENTS,
            "statements and declarations",
        )
    }

    /// Bounds the parser's recursion.
    pub fn nested<T>(
        &mut self,
        parse: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if self.depth == limits::NESTING {
            return Err(self
                .at
                .error(format!("nested more than {} deep", limits::NESTING)));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// Skips up to and including `close`, and over any braces on the way.
    pub fn skip_to(&mut self, close: char) -> Result<(), Error> {
        let mut depth = 0usize;
        while depth > 0 || !self.eat_mark(close) {
            match self.token {
                Token::Mark('{') => depth += 1,
                Token::Mark('}') if depth > 0 => depth -= 1,
                Token::Mark('}') | Token::End | Token::Unclosed => {
                    return Err(self.expected(&format!("`{close}`")));
                }
                _ => {}
            }
            self.advance();
        }
        Ok(())
    }
}
