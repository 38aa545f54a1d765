//! Every one of a GPU's results, for work on the emulator where there is no GPU.
//!
//! A line names the device. Then each form has a line with its name and a count of bytes, followed by
//! that many: its results, column by column, each as wide as its register and little-endian.

use std::collections::HashMap;
use std::io::BufRead;

use anyhow::{Context, Result};

use super::form::Form;
use super::operands::ROWS;
use super::run::Answer;

pub fn write(device: &str, forms: &[Form], answers: &[Answer]) -> Vec<u8> {
    let mut dump = format!("{device}\n").into_bytes();
    for (form, answer) in forms.iter().zip(answers) {
        let Ok(columns) = answer else { continue };
        let mut bytes = Vec::<u8>::new();
        for (ty, column) in form.results.iter().zip(columns) {
            for value in column {
                bytes.extend(&value.to_le_bytes()[..ty.register_bits() as usize / 8]);
            }
        }
        dump.extend(format!("{} {}\n", form.name, bytes.len()).bytes());
        dump.extend(bytes);
    }
    dump
}

/// The device, and its answers to `forms`.
pub fn read(mut dump: &[u8], forms: &[Form]) -> Result<(String, Vec<Answer>)> {
    let line = |dump: &mut &[u8]| dump.lines().next().context("the dump is empty");
    let (device, mut recorded) = (line(&mut dump)??, HashMap::new());
    while !dump.is_empty() {
        let line = line(&mut dump)??;
        let (name, count) = line.rsplit_once(' ').context("this is not a dump")?;
        let bytes = dump
            .split_off(..count.parse()?)
            .context("the dump is cut short")?;
        recorded.insert(name.to_owned(), bytes);
    }
    let answer = |form: &Form| -> Option<Vec<_>> {
        let mut bytes = *recorded.get(&form.name)?;
        let word = |bytes: &[u8]| {
            bytes
                .iter()
                .rev()
                .fold(0, |word, &byte| word << 8 | u64::from(byte))
        };
        let widths = form
            .results
            .iter()
            .map(|ty| ty.register_bits() as usize / 8);
        widths
            .map(|width| {
                Some(
                    bytes
                        .split_off(..width * ROWS)?
                        .chunks(width)
                        .map(word)
                        .collect(),
                )
            })
            .collect()
    };
    let answers = forms
        .iter()
        .map(|form| answer(form).ok_or("it is not in the dump".into()));
    Ok((device, answers.collect()))
}
