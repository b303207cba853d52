//! Lines, words and numbers, for all the formats that are text.

use std::borrow::Cow;
use std::mem::replace;

use memchr::{memchr, memchr2_iter};

/// Returns a text file's content, without any byte order mark.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Returns each line of `text` that is not blank, trimmed, with its number.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    // Files that were joined have a byte order mark in the middle, and DOS ends one with Ctrl+Z.
    let is_blank = |letter: char| letter.is_whitespace() || matches!(letter, '\u{feff}' | '\x1a');
    let (bytes, mut start) = (text.as_bytes(), 0);
    let ends = memchr2_iter(b'\n', b'\r', bytes).filter(|&at| !bytes[at..].starts_with(b"\r\n"));
    let line = move |end: usize| text[replace(&mut start, end + 1)..end].trim_matches(is_blank);
    (1..).zip(ends.chain([text.len()]).map(line)).filter(|line| !line.1.is_empty())
}

/// Returns the words before any comment.
pub fn words(line: &str) -> impl Iterator<Item = &str> {
    line[..memchr(b'#', line.as_bytes()).unwrap_or(line.len())].split_ascii_whitespace()
}

pub fn number(word: &str) -> Result<f64, String> {
    word.parse().map_err(|_| {
        let hint = if word.contains(',') { "; write decimals with a point" } else { "" };
        format!("{} is not a number{hint}", quoted(word))
    })
}

/// Parses at least `least` numbers that a float can hold. Returns the first `N`, padded with zeros,
/// and how many there were.
pub fn numbers<'a, const N: usize>(
    words: impl Iterator<Item = &'a str>,
    least: usize,
) -> Result<([f64; N], usize), String> {
    let (mut values, mut count) = ([0.0; N], 0);
    for (value, word) in values.iter_mut().zip(words) {
        *value = number(word)?;
        if !(*value as f32).is_finite() {
            return Err(format!("{} is not a finite number", quoted(word)));
        }
        count += 1;
    }
    if count < least { Err(format!("{least} numbers are needed")) } else { Ok((values, count)) }
}

/// Returns a word in a form that is safe to print, whatever file it came from.
pub fn quoted(word: &str) -> String {
    format!("`{}`", word.chars().take(40).collect::<String>().escape_debug())
}

/// Calls `statement` with the number, the keyword in lower case, and the rest of each line of an
/// OBJ or MTL file that is not a comment. A line that [is continued](is_continued) includes the next.
pub fn statements(
    text: &str,
    mut statement: impl FnMut(usize, &str, &str) -> Result<(), String>,
) -> Result<(), (usize, String)> {
    let (mut lines, mut keyword) = (lines(text), String::new());
    while let Some((number, line)) = lines.next() {
        if line.starts_with('#') {
            continue;
        }
        let mut line = Cow::from(line);
        while is_continued(&line) {
            let joined = line.to_mut();
            joined.truncate(joined.trim_end_matches('\\').len());
            joined.extend([" ", lines.next().map_or("", |next| next.1)]);
        }
        let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((&line, ""));
        word.clone_into(&mut keyword);
        keyword.make_ascii_lowercase();
        statement(number, &keyword, rest.trim()).map_err(|fault| (number, fault))?;
    }
    Ok(())
}

/// Returns whether `line` ends in a backslash that is not part of a name. In Shift JIS, GBK and
/// Big5 the second byte of a character may be that of a backslash.
fn is_continued(line: &str) -> bool {
    let Some(statement) = line.strip_suffix('\\') else { return false };
    let keyword = words(statement).next().unwrap_or_default();
    let has_no_name =
        ["v", "vt", "vn", "f", "l", "p"].iter().any(|known| keyword.eq_ignore_ascii_case(known));
    has_no_name || statement.ends_with(char::is_whitespace)
}
