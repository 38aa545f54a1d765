//! The statements of a function.

use crate::declaration::starts_variable;
use crate::lexer::{Cursor, Token};
use crate::{Error, Instruction, Literal, Loc, Operand, Statement, limits};

impl<'a> Cursor<'a> {
    /// Statements between braces.
    pub fn block(&mut self) -> Result<Vec<Statement<'a>>, Error> {
        self.mark('{')?;
        let mut statements = Vec::new();
        while !self.eat_mark('}') {
            self.count_statement()?;
            match self.token {
                Token::Mark('{') => statements.push(Statement::Block(self.nested(Self::block)?)),
                Token::Mark(';') => self.skip_to(';')?,
                Token::Dotted("pragma") => statements.extend(self.pragma()?),
                Token::Dotted("loc") => statements.push(self.loc()?),
                Token::Dotted(directive) if starts_variable(directive) => {
                    let variables = self.variables(false)?;
                    statements.extend(variables.into_iter().map(Box::new).map(Statement::Variable));
                }
                Token::Word(_) | Token::Mark('@') => {
                    statements.extend(self.label_or_instruction()?)
                }
                _ => return Err(self.expected("an instruction, a declaration or `}`")),
            }
        }
        Ok(statements)
    }

    fn pragma(&mut self) -> Result<Option<Statement<'a>>, Error> {
        self.advance();
        let mask = match self.token {
            Token::Text(text) => text.strip_prefix("used_bytes_mask "),
            _ => None,
        };
        self.skip_to(';')?;
        let parse = |mask: &str| match mask.strip_prefix("0x") {
            Some(digits) => u32::from_str_radix(digits, 16).ok(),
            None => mask.parse().ok(),
        };
        Ok(mask.and_then(parse).map(Statement::UsedBytes))
    }

    fn loc(&mut self) -> Result<Statement<'a>, Error> {
        self.advance();
        let (place, mut inlined_at) = (self.place()?, None);
        while self.eat_mark(',') {
            if self.eat(Token::Word("inlined_at")) {
                inlined_at = Some(self.place()?);
            } else if self.eat(Token::Word("function_name")) {
                if self.eat_dotted().is_none() {
                    self.word()?;
                }
                self.offset()?;
            } else {
                return Err(self.expected("`function_name` or `inlined_at`"));
            }
        }
        Ok(Statement::Loc { place, inlined_at })
    }

    fn place(&mut self) -> Result<Loc, Error> {
        Ok([self.integer()?, self.integer()?, self.integer()?])
    }

    fn label_or_instruction(&mut self) -> Result<Option<Statement<'a>>, Error> {
        let guard = if self.eat_mark('@') {
            Some(self.term()?)
        } else {
            None
        };
        let (at, word) = (self.at, self.word()?);
        if guard.is_none() && self.eat_mark(':') {
            return Ok(if self.eat(Token::Dotted("branchtargets")) {
                Some(Statement::BranchTargets(word, self.list(';', Self::word)?))
            } else if matches!(self.token, Token::Dotted("callprototype" | "calltargets")) {
                // An indirect call is checked against the function that it really reaches.
                self.skip_to(';')?;
                None
            } else {
                Some(Statement::Label(at, word))
            });
        }
        let mut modifiers = Vec::new();
        while let Some(modifier) = self.eat_dotted() {
            modifiers.push(modifier);
            self.at_most(modifiers.len(), limits::MODIFIERS, "modifiers")?;
        }
        let operands = self.list(';', Self::operand).map_err(|mut error| {
            let name = [&[word], &modifiers[..]].concat().join(".");
            error.cause = format!("in `{name}`: {}", error.cause);
            error
        })?;
        Ok(Some(Statement::Instruction(Instruction {
            at,
            guard,
            opcode: word,
            modifiers,
            operands,
        })))
    }

    fn operand(&mut self) -> Result<Operand<'a>, Error> {
        let first = self.term()?;
        Ok(if self.eat_mark('|') {
            Operand::Pair(Box::new([first, self.term()?]))
        } else {
            first
        })
    }

    fn term(&mut self) -> Result<Operand<'a>, Error> {
        Ok(if self.eat_mark('!') {
            Operand::Not(Box::new(self.nested(Self::term)?))
        } else if self.eat_mark('[') {
            let address = self.nested(Self::term)?;
            let operand = match self.eat_mark(',') {
                true => Operand::Coordinates(Box::new([address, self.nested(Self::term)?])),
                false => Operand::Address(Box::new(address)),
            };
            self.mark(']')?;
            operand
        } else if self.eat_mark('{') {
            Operand::Vector(self.list('}', Self::term)?)
        } else if self.eat_mark('(') {
            Operand::List(self.list(')', Self::term)?)
        } else if self.eat(Token::Word("WARP_SZ")) {
            Operand::Literal(Literal::Integer(32))
        } else if matches!(self.token, Token::Word(_)) {
            Operand::Name {
                name: self.word()?,
                field: self.eat_dotted(),
                offset: self.offset()?,
            }
        } else {
            Operand::Literal(match self.literal()? {
                Literal::Integer(value) => Literal::Integer(value.wrapping_add(self.offset()?)),
                float => float,
            })
        })
    }
}
