//! The field separator and the decimal mark of a table of points.

use crate::format::text::{number, quoted};

/// The separators besides whitespace, in order of precedence. A comma may also be a decimal mark.
const DELIMITERS: [char; 4] = ['\t', ';', '|', ','];

/// What separates the fields of a line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Separator {
    /// Any run of whitespace, so no field is empty.
    Whitespace,
    Delimiter(char),
}

impl Separator {
    /// Returns the separator under which most of the `sample` lines hold a point.
    pub fn detect(sample: &[&str]) -> Self {
        let score = |separator: &Self| {
            let rows = sample.iter().map(|line| separator.split(line));
            let points = rows.filter(|row| count_numbers(row) >= 3);
            // A delimiter that leaves several numbers in one field is only part of the spacing.
            let is_split = |field: &&str| {
                count_numbers(&Self::Whitespace.split(field)) < 2
                    || field.contains(char::is_alphabetic)
            };
            points.filter(|row| row.iter().all(is_split)).count()
        };
        Self::list_all().rev().max_by_key(score).expect("the list is not empty")
    }

    pub fn list_all() -> impl DoubleEndedIterator<Item = Self> {
        DELIMITERS.into_iter().map(Self::Delimiter).chain([Self::Whitespace])
    }

    /// Returns the fields of `line` without quotes and padding, and without trailing empty fields.
    pub fn split(self, line: &str) -> Vec<&str> {
        let mut is_quoted = false;
        let is_separator = |letter: char| {
            is_quoted ^= letter == '"';
            !is_quoted
                && match self {
                    Self::Whitespace => letter.is_whitespace(),
                    Self::Delimiter(delimiter) => letter == delimiter,
                }
        };
        let is_padding = |letter: char| letter.is_whitespace() || matches!(letter, '"' | ',' | ';');
        let mut fields: Vec<&str> =
            line.split(is_separator).map(|field| field.trim_matches(is_padding)).collect();
        if self == Self::Whitespace {
            fields.retain(|field| !field.is_empty());
        }
        while fields.pop_if(|field| field.is_empty()).is_some() {}
        fields
    }
}

/// Returns whether `field` is a number with either decimal mark.
pub fn is_number(field: &str) -> bool {
    field.parse::<f64>().is_ok()
        || field.contains(',') && field.replace(',', ".").parse::<f64>().is_ok()
}

pub fn count_numbers(row: &[&str]) -> usize {
    row.iter().filter(|field| is_number(field)).count()
}

/// Parses the numbers of one file, and checks that no comma in them can be a thousands separator.
#[derive(Default)]
pub struct NumberParser {
    has_decimal_point: bool,
    /// The first number with a comma, and its line.
    first_comma: Option<(usize, String)>,
    /// Whether some comma is not followed by a group of three digits, and so is a decimal mark.
    has_decimal_comma: bool,
}

impl NumberParser {
    pub fn parse(&mut self, field: &str, line: usize) -> Result<f64, String> {
        let Some((integer, fraction)) = field.split_once(',') else {
            self.has_decimal_point |= field.contains('.');
            return number(field);
        };
        let digits = integer.trim_start_matches(['-', '+']);
        self.has_decimal_comma |=
            fraction.len() != 3 || digits.len() > 3 || digits.starts_with('0');
        self.first_comma.get_or_insert_with(|| (line, field.into()));
        format!("{integer}.{fraction}").parse().map_err(|_| {
            format!("{} is not a number; remove any thousands separators", quoted(field))
        })
    }

    /// Returns the line and a message if the meaning of a comma is ambiguous.
    pub fn finish(self) -> Result<(), (usize, String)> {
        match self.first_comma {
            Some((line, field)) if self.has_decimal_point || !self.has_decimal_comma => {
                let message = "may be a decimal mark or a thousands separator; write decimals with a point, and no separators";
                Err((line, format!("the comma in {} {message}", quoted(&field))))
            }
            _ => Ok(()),
        }
    }
}
