//! Searches in text. Several read a word at a time once the text is long enough, and aligned.

use alloc::string::String;

use super::sequence::keys;
use crate::log::{Input, Log, see};

/// Finding, counting, checking and replacing.
pub fn strings(input: Input, log: &mut Log) {
    let alphabet: &[char] = match input[2] % 2 {
        0 => &['a', 'b', 'a', 'A', ' ', 'a', '\n'],
        _ => &['a', 'é', 'a', '€', ' ', '🦀', 'Σ'],
    };
    let letters = keys(input)
        .into_iter()
        .map(|key| alphabet[usize::from(key) % alphabet.len()]);
    let whole = String::from_iter(letters);
    // It starts at any alignment.
    let text = &whole[whole.ceil_char_boundary(input[2] as usize / 2 % 8)..];
    let part = |start: usize, len: usize| {
        &text[text.floor_char_boundary(start)..text.floor_char_boundary(start + len)]
    };

    for letter in ['b', '€', 'z'] {
        see!(log; text.find(letter), text.rfind(letter), text.matches(letter).count());
    }
    // The two-way search treats a needle with a short period in another way than one with a long one.
    let len = text.len();
    for needle in [
        "",
        "aa",
        "aaaab",
        "abab",
        part(len / 2, 5),
        part(len / 3, 40),
        text,
    ] {
        see!(log;
            text.find(needle), text.rfind(needle), text.contains(needle), text.strip_suffix(needle).map(str::len),
            text.rsplit(needle).map(str::len).max(), text.match_indices(needle).last().map(|(at, _)| at),
        );
    }
    let mut broken = text.as_bytes().to_vec();
    broken.insert(len - len / 4, 0xf0);
    see!(log;
        text.chars().count(), text.is_ascii(), text.find(char::is_uppercase), text.rfind([' ', 'é']),
        text.lines().count(), text.split_whitespace().next_back(), text.trim_matches('a').len(),
        text.eq_ignore_ascii_case(&text.to_ascii_uppercase()), text.to_lowercase(), text.replace("a ", "€"),
        text.replace('a', "b"), str::from_utf8(text.as_bytes()).is_ok(),
        str::from_utf8(&broken).map_err(|error| (error.valid_up_to(), error.error_len())).err(),
        String::from_utf8_lossy(&broken),
    );
}
