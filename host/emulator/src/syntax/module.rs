//! The top level of a PTX file.

use super::declaration::starts_variable;
use super::lexer::{Cursor, Token};
use super::{Function, Header, Module, Position};
use crate::{LoadError, limits};

pub fn parse(text: &str) -> Result<Module<'_>, LoadError> {
    if text.len() > limits::PTX_BYTES {
        let cause = format!(
            "the PTX is {} bytes long; the limit is {}",
            text.len(),
            limits::PTX_BYTES
        );
        return Err(Position::START.error(cause));
    }
    let mut cursor = start(text)?;
    let mut module = Module::default();
    while !is_at_end(&cursor) {
        cursor.item(&mut module)?;
    }
    Ok(module)
}

/// The headers of the kernels that `text` defines. Everything else only has to balance its braces.
pub fn entry_headers(text: &str) -> Result<Vec<Header<'_>>, LoadError> {
    let mut cursor = start(text)?;
    let mut headers = Vec::new();
    while !is_at_end(&cursor) {
        if matches!(cursor.token, Token::Unclosed | Token::Mark('}' | '\0')) {
            return Err(cursor.expected("a directive"));
        }
        match cursor.advance() {
            Token::Mark('{') => cursor.skip_to('}')?,
            Token::Dotted("entry") => {
                let header = cursor.header()?;
                if !cursor.eat_mark(';') {
                    cursor.mark('{')?;
                    cursor.skip_to('}')?;
                    headers.push(header);
                }
            }
            _ => {}
        }
    }
    Ok(headers)
}

fn start(text: &str) -> Result<Cursor<'_>, LoadError> {
    let mut cursor = Cursor::new(text);
    if !cursor.eat(Token::Dotted("version")) {
        return Err(cursor.expected("`.version`, which starts all PTX"));
    }
    cursor.literal()?;
    Ok(cursor)
}

/// PTX that was made for the driver may still end in a NUL.
fn is_at_end(cursor: &Cursor) -> bool {
    let is_last = || {
        cursor
            .rest()
            .bytes()
            .all(|byte| byte == 0 || byte.is_ascii_whitespace())
    };
    cursor.token == Token::End || cursor.token == Token::Mark('\0') && is_last()
}

impl<'a> Cursor<'a> {
    fn item(&mut self, module: &mut Module<'a>) -> Result<(), LoadError> {
        self.count_statement()?;
        let is_extern = self.eat(Token::Dotted("extern"));
        if matches!(self.token, Token::Dotted("visible" | "weak" | "common")) {
            self.advance();
        }
        let (at, Token::Dotted(directive)) = (self.at, self.token) else {
            return Err(self.expected("a directive"));
        };
        if starts_variable(directive) {
            module.variables.extend(self.variables(is_extern)?);
            return Ok(());
        }
        self.advance();
        match directive {
            "entry" | "func" => {
                let header = self.header()?;
                let body = if self.eat_mark(';') {
                    None
                } else {
                    Some(self.block()?)
                };
                module.functions.push(Function {
                    header,
                    is_kernel: directive == "entry",
                    body,
                });
            }
            "target" => {
                self.word()?;
                while self.eat_mark(',') {
                    if self.word()? == "map_f64_to_f32" {
                        return Err(at.error("`map_f64_to_f32` is not emulated"));
                    }
                }
            }
            "address_size" => {
                if self.integer::<u32>()? != 64 {
                    return Err(at.error("only `.address_size 64` is emulated"));
                }
            }
            "file" => {
                let (index, mut path) = (self.integer()?, self.text()?.to_owned());
                if matches!(self.token, Token::Text(_)) {
                    path = format!("{path}/{}", self.text()?);
                }
                while self.eat_mark(',') {
                    self.integer::<u64>()?;
                }
                module.files.insert(index, path);
            }
            "alias" => {
                let alias = self.word()?;
                self.mark(',')?;
                module.aliases.push((alias, self.word()?));
                self.mark(';')?;
            }
            "section" => {
                self.skip_to('{')?;
                self.skip_to('}')?;
            }
            "pragma" => self.skip_to(';')?,
            _ => return Err(at.error(format!("the directive `.{directive}` is not emulated"))),
        }
        Ok(())
    }
}
