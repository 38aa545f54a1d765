//! The top level of a PTX file.

use crate::declaration::starts_variable;
use crate::lexer::{Cursor, Token};
use crate::{Error, Function, Module, Position, Signature, limits};

/// Parses a whole PTX file.
pub fn parse(text: &str) -> Result<Module<'_>, Error> {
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

/// What a host needs to know of a module to load it and to launch its kernels.
#[derive(Debug, Default)]
pub struct Outline<'a> {
    /// The kernels that it defines.
    pub kernels: Vec<Signature>,
    /// The functions that it declares `.extern`, such as the driver's `vprintf`.
    pub externs: Vec<&'a str>,
    /// The comments and space after its last token.
    pub trailer: &'a str,
}

/// Reads a module's headers. Everything else only has to balance its braces, so this accepts
/// instructions of any PTX version.
pub fn outline(text: &str) -> Result<Outline<'_>, Error> {
    let mut cursor = start(text)?;
    let mut outline = Outline::default();
    while !is_at_end(&cursor) {
        if matches!(cursor.token, Token::Unclosed | Token::Mark('}' | '\0')) {
            return Err(cursor.expected("a directive"));
        }
        match cursor.advance() {
            Token::Mark('{') => cursor.skip_to('}')?,
            Token::Dotted("extern") if cursor.eat(Token::Dotted("func")) => {
                outline.externs.push(cursor.function_name()?);
            }
            Token::Dotted("entry") => {
                let header = cursor.header()?;
                if !cursor.eat_mark(';') {
                    cursor.mark('{')?;
                    cursor.skip_to('}')?;
                    outline.kernels.push(Signature::of(&header));
                }
            }
            _ => {}
        }
    }
    outline.trailer = cursor.blank;
    Ok(outline)
}

fn start(text: &str) -> Result<Cursor<'_>, Error> {
    let mut cursor = Cursor::new(text);
    if !cursor.eat(Token::Dotted("version")) {
        return Err(cursor.expected("`.version`, which starts all PTX"));
    }
    cursor.literal()?;
    Ok(cursor)
}

/// PTX that was made for the driver may still end in a NUL.
fn is_at_end(cursor: &Cursor) -> bool {
    let is_padding = |byte: u8| byte == 0 || byte.is_ascii_whitespace();
    cursor.token == Token::End
        || cursor.token == Token::Mark('\0') && cursor.rest.bytes().all(is_padding)
}

impl<'a> Cursor<'a> {
    /// The name after `.func`. Any attributes and results come before it, in parentheses.
    fn function_name(&mut self) -> Result<&'a str, Error> {
        let mut depth = 0usize;
        loop {
            match self.token {
                Token::Mark('(') => depth += 1,
                Token::Mark(')') if depth > 0 => depth -= 1,
                Token::Dotted(_) => {}
                token if depth == 0 || matches!(token, Token::End | Token::Unclosed) => {
                    return self.word();
                }
                _ => {}
            }
            self.advance();
        }
    }

    fn item(&mut self, module: &mut Module<'a>) -> Result<(), Error> {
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
                        return Err(at.error("`map_f64_to_f32` is not supported"));
                    }
                }
            }
            "address_size" => {
                if self.integer::<u32>()? != 64 {
                    return Err(at.error("only `.address_size 64` is supported"));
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
            _ => return Err(at.error(format!("the directive `.{directive}` is not supported"))),
        }
        Ok(())
    }
}
