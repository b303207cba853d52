//! XYZ: a table with a point in each row, with or without a header that names the columns.
//!
//! The separator and the layout are inferred from a sample of the lines, so that no title decides them.

mod dialect;
mod naming;

use std::ops::Range;

use self::dialect::{NumberParser, Separator, count_numbers, is_number};
use self::naming::{has_any_axis, infer_column_names, normalize_header};
use super::columns::{self, Column};
use super::limits::check_elements;
use super::text::{lines, quoted};
use super::{FormatError, decode_text};
use crate::mesh::Cloud;

const SAMPLE_LINE_COUNT: usize = 200;
const COMMENT_PREFIXES: [char; 3] = ['#', '/', '%'];
/// Values that a spreadsheet writes for a failed formula. They look like the start of a comment.
const SPREADSHEET_ERRORS: [&str; 7] =
    ["#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"];
/// The labels of rows that aggregate the points above them.
const SUMMARY_LABELS: [&str; 9] =
    ["total", "totals", "grand total", "subtotal", "sum", "average", "mean", "min", "max"];

/// An error's line number and message.
type LineError = (usize, String);

/// The structure that the rows of points share.
struct Layout {
    separator: Separator,
    /// The first run of at least three numeric fields, or else all fields.
    numeric_range: Range<usize>,
    field_count: usize,
}

pub fn parse(bytes: &[u8]) -> Result<Cloud, FormatError> {
    let text = decode_text(bytes);
    check_elements(lines(&text).count(), "lines")?;
    let layout = Layout::detect(&text).ok_or_else(|| {
        FormatError::invalid("the file", "it has no line with the x, y and z of a point")
    })?;
    let locate = |(line, message)| FormatError::invalid(format!("line {line}"), message);
    columns::cloud(&layout.read_columns(&text).map_err(locate)?)
}

fn strip_comment(line: &str) -> &str {
    if SPREADSHEET_ERRORS.iter().any(|value| line.starts_with(value)) {
        line
    } else if line.starts_with(COMMENT_PREFIXES) {
        ""
    } else {
        line.split(" #").next().unwrap_or_default()
    }
}

/// Returns whether `row` is a point count, which opens each scan of a PTS file, or a grid size.
fn is_count_row(row: &[&str]) -> bool {
    row.len() < 3 && row.iter().all(|field| field.parse::<u64>().is_ok())
}

fn is_summary_row(row: &[&str]) -> bool {
    let label = row.first().map_or("", |field| field.trim_end_matches(':'));
    SUMMARY_LABELS.iter().any(|summary| summary.eq_ignore_ascii_case(label))
}

fn find_numeric_range(row: &[&str]) -> Range<usize> {
    let start = row.array_windows::<3>().position(|fields| count_numbers(fields) == 3);
    start.map_or(0..row.len(), |start| {
        start..start + row[start..].iter().take_while(|field| is_number(field)).count()
    })
}

impl Layout {
    /// Returns the most frequent layout at the start of `text`, or the last of equally frequent ones.
    fn detect(text: &str) -> Option<Self> {
        let lines = lines(text).map(|(_, line)| strip_comment(line));
        let has_digits = |line: &&str| line.contains(|letter: char| letter.is_ascii_digit());
        let sample: Vec<&str> = lines.filter(has_digits).take(SAMPLE_LINE_COUNT).collect();
        let separator = Separator::detect(&sample);
        let rows =
            sample.iter().map(|line| separator.split(line)).filter(|row| count_numbers(row) >= 3);
        let shapes: Vec<_> = rows.map(|row| (find_numeric_range(&row), row.len())).collect();
        let count_equal = |shape: &&(_, _)| shapes.iter().filter(|other| other == shape).count();
        let (numeric_range, field_count) = shapes.iter().max_by_key(count_equal)?.clone();
        Some(Self { separator, numeric_range, field_count })
    }

    /// Returns whether `row`, which precedes all points, is a title or a header, and not a point,
    /// valid or not.
    fn is_preamble(&self, row: &[&str]) -> bool {
        let number_count = count_numbers(row);
        let has_fraction = row.iter().any(|field| is_number(field) && field.contains(['.', ',']));
        let is_point = number_count >= 3 && find_numeric_range(row) == self.numeric_range;
        let is_damaged_point = number_count >= 2
            && (is_number(row[0]) && row.len() <= self.field_count
                || has_fraction && row.len() == self.field_count);
        is_count_row(row) || !is_point && !is_damaged_point
    }

    fn read_columns(&self, text: &str) -> Result<Vec<Column>, LineError> {
        let split = |line| self.separator.split(strip_comment(line));
        let preamble: Vec<_> =
            lines(text).take_while(|(_, line)| self.is_preamble(&split(line))).collect();
        let header = self.find_header(&preamble)?;
        let (mut columns, first_field): (Vec<Column>, _) = match &header {
            Some(names) => (names.iter().map(|name| Column::named(name)).collect(), 0),
            None => (
                self.numeric_range.clone().map(|_| Column::default()).collect(),
                self.numeric_range.start,
            ),
        };
        let is_read = |column: &Column| header.is_none() || column.is_of_points();
        let required_count =
            first_field + columns.iter().rposition(is_read).map_or(0, |last| last + 1);
        // Whitespace also splits a label, so only fields that are separated otherwise can be counted.
        let allowed_count = self.field_count.max(first_field + columns.len());
        let is_label = |field: &&str| self.separator == Separator::Whitespace && !is_number(field);

        let (mut parser, mut first_line) = (NumberParser::default(), None);
        for (line, text) in lines(text).skip(preamble.len()) {
            let row = split(text);
            // Joined files repeat their counts and headers.
            if row.len() < 2 && is_count_row(&row)
                || is_summary_row(&row)
                || !row[0].starts_with(|letter: char| letter.is_ascii_digit())
                    && preamble.iter().rev().take(2).any(|(_, repeated)| *repeated == text)
            {
                continue;
            }
            first_line.get_or_insert(line);
            if row.len() < required_count
                || row.len() > allowed_count && !row[required_count..].iter().any(is_label)
            {
                let expected_count = self.field_count.max(required_count);
                return Err((
                    line,
                    format!("it has {} values where {expected_count} are needed", row.len()),
                ));
            }
            for (column, field) in columns.iter_mut().zip(&row[first_field..]) {
                if is_read(column) {
                    column
                        .values
                        .push(parser.parse(field, line).map_err(|message| (line, message))?);
                }
            }
        }
        parser.finish()?;
        if header.is_none() {
            infer_column_names(&mut columns)
                .map_err(|message| (first_line.unwrap_or(1), message))?;
        }
        Ok(columns)
    }

    /// Returns the column names in the last line of `preamble` that names x, y and z.
    fn find_header(&self, preamble: &[(usize, &str)]) -> Result<Option<Vec<String>>, LineError> {
        let mut mismatch = None;
        for &(line, text) in preamble.iter().rev() {
            let uncommented = text.trim_start_matches(COMMENT_PREFIXES);
            for separator in [self.separator].into_iter().chain(Separator::list_all()) {
                let mut fields = separator.split(uncommented);
                if separator == Separator::Whitespace {
                    fields.retain(|field| !field.starts_with(['[', '(']));
                }
                match normalize_header(&fields) {
                    Some(Ok(names)) if self.fits_header(&names, separator) => {
                        return Ok(Some(names));
                    }
                    // A comment may mention the axes without being a header.
                    _ if uncommented != text => {}
                    Some(Ok(names)) => {
                        let message = format!(
                            "the header {} has {} names, but the rows have {} values",
                            quoted(text),
                            names.len(),
                            self.field_count
                        );
                        mismatch.get_or_insert((line, message));
                    }
                    Some(Err(message)) => _ = mismatch.get_or_insert((line, message)),
                    None => {}
                }
            }
        }
        mismatch.or_else(|| self.find_ambiguous_header(preamble)).map_or(Ok(None), Err)
    }

    /// Returns whether a header, split at `separator`, lines up with the rows.
    fn fits_header(&self, names: &[String], separator: Separator) -> bool {
        match separator {
            _ if names.len() == self.field_count => true,
            // The last name covers a label of several words.
            Separator::Whitespace => {
                names.len() == self.numeric_range.end + 1 && names.len() < self.field_count
            }
            // Trailing cells may be empty.
            Separator::Delimiter(_) => names.len() > self.field_count,
        }
    }

    /// Returns an error for a header without all of x, y and z, if it has some of them, or
    /// stands over more than three numeric columns.
    fn find_ambiguous_header(&self, preamble: &[(usize, &str)]) -> Option<LineError> {
        let &(line, text) = preamble.last()?;
        let names = self.separator.split(strip_comment(text));
        let is_header = names.len() == self.field_count && count_numbers(&names) == 0;
        (is_header && (self.numeric_range.len() > 3 || has_any_axis(&names))).then(|| {
            let names: Vec<String> = names.into_iter().take(12).map(quoted).collect();
            (line, format!("the columns are {}; name three of them x, y and z", names.join(", ")))
        })
    }
}

#[cfg(test)]
mod tests {
    use glam::{DVec3, Vec3};

    use super::*;

    #[test]
    fn spelling_does_not_change_the_result() {
        let positions = vec![DVec3::new(1.5, 2.0, -3.0), DVec3::new(4.0, 0.5, 6.0)];
        let clean = Cloud { positions, colors: vec![Vec3::X, Vec3::Z] };
        for text in [
            "1.5 2 -3 255 0 0\n4 0.5 6 0 0 255",
            "\u{feff}Scan 7\r\n\r\n 1.5\t2  -3 255 0 0 # first\r\n// next\r\n4. .5 6e0 0 0 255\r\n",
            "2\n1.5,2,-3,-80,255,0,0,\r4, 0.5, 6, -90, 0, 0, 255\n,,,\n",
            "\"1,5\";2;-3;255;0;0;255\n4;0,5;6;0;0;255;255",
            "//Label,B,G,R,Z,Y,X\nroof,0,0,1,-3,2,1.5\nwall,1,0,0,6,0.5,4",
            "1.5 2 -3 0 1 0 255 0 0\n4 0.5 6 0.6 0.8 0 0 0 255",
            "1,5 2 -3 255 0 0\n4 0,5 6 0 0 255",
            "sep=,\nX,Y,Z,R,G,B,Note\n\"1,5\",2,-3,255,0,0,\"a, b\"\n4,\"0,5\",6,0,0,255,",
            "ID X [m] Y [m] Z [m] red green blue\n7 1.5 2 -3 255 0 0\n9 4 0.5 6 0 0 255",
            "x y z r g b label\n1.5 2 -3 255 0 0 top of wall 3\n4 0.5 6 0 0 255 top of wall 4",
            "P1 1.5 2 -3 255 0 0\nP2 4 0.5 6 0 0 255",
            "Northing|Easting|Elevation|R|G|B\nm|m|m|||\n2|1.5|-3|255|0|0\n0.5|4|6|0|0|255",
            "x,y,z,r,g,b\n1.5,2,-3,255,0,0\nx,y,z,r,g,b\n4,0.5,6,0,0,255",
            "id,x,y,z,r,g,b\n1,1.5,2,-3,255,0,0\n2,4,0.5,6,0,0,255\nTotal,5.5,2.5,3,255,0,255",
        ] {
            assert_eq!(
                parse(text.as_bytes()).map_err(|error| error.to_string()),
                Ok(clean.clone()),
                "{text}"
            );
        }
    }

    #[test]
    fn an_error_names_its_line_and_cause() {
        for (text, expected) in [
            ("1 2 3\n\n1 2", "line 3: it has 2 values where 3 are needed"),
            ("1 2 x\n1 2 3", "line 1: `x` is not a number"),
            ("x y z\n", "the file: it has no line with the x, y and z of a point"),
            ("1,250;2;3\n4;5;6", "line 1: the comma in `1,250` may be a decimal mark or"),
            ("1.5;2;3\n4;5,5;6", "line 2: the comma in `5,5` may be a decimal mark or"),
            ("x,y,z\n1,5,2,5,3,5", "line 1: the header `x,y,z` has 3 names, but the rows have 6"),
            ("a,b,c,d\n1,2,3,4", "line 1: the columns are `a`, `b`, `c`, `d`; name three"),
            ("ID,X,Y\n1,2,3", "line 1: the columns are `ID`, `X`, `Y`; name three"),
            ("id,x,y,z\n1,2,3,", "line 2: it has 3 values where 4 are needed"),
            ("1,2,3\n#DIV/0!,2,3", "line 2: `#DIV/0!` is not a number"),
            ("Old X,New X,Y,Z\n1,2,3,4", "line 1: columns `Old X` and `New X` may both be x"),
            ("7 0.5 0.5 0.5\n3 1.5 0.5 0.5", "line 1: column 1 holds only integers"),
        ] {
            let message = parse(text.as_bytes()).unwrap_err().to_string();
            assert!(message.starts_with(expected), "{message}");
        }
    }
}
