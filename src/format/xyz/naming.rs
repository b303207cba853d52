//! Which columns of a table hold the position and the colour: from its header, or from its values.

use glam::DVec3;

use crate::format::columns::{Column, triples};
use crate::format::text::quoted;

const AXES: [&str; 3] = ["x", "y", "z"];
/// What surveys and ParaView call each axis.
const AXIS_SYNONYMS: [&[&str]; 3] = [
    &["easting", "east", "points:0"],
    &["northing", "north", "points:1"],
    &["elevation", "height", "altitude", "points:2"],
];
/// With fewer rows, a rising integer column may be a coordinate by chance.
const MIN_ID_ROW_COUNT: usize = 16;

/// Returns the names of a header in lower case and without units, with the axes called `x`, `y`
/// and `z`. Returns `None` unless it has all three.
pub fn normalize_header(fields: &[&str]) -> Option<Result<Vec<String>, String>> {
    let mut names = strip_units(fields);
    let columns = [0, 1, 2].map(|axis| find_axis_columns(&names, axis));
    if columns.iter().any(Vec::is_empty) {
        return None;
    }
    for (axis, candidates) in AXES.into_iter().zip(&columns) {
        if let [first, second, ..] = candidates[..] {
            let (first, second) = (quoted(fields[first]), quoted(fields[second]));
            return Some(Err(format!(
                "columns {first} and {second} may both be {axis}; rename one"
            )));
        }
        names[candidates[0]] = axis.into();
    }
    Some(Ok(names))
}

/// Returns whether one of the `fields` of a header names an axis.
pub fn has_any_axis(fields: &[&str]) -> bool {
    let names = strip_units(fields);
    (0..AXES.len()).any(|axis| !find_axis_columns(&names, axis).is_empty())
}

fn strip_units(fields: &[&str]) -> Vec<String> {
    let strip_unit = |field: &&str| {
        let name = field.split(['[', '(', '/']).next().unwrap_or_default();
        name.trim().trim_matches('\'').to_lowercase()
    };
    fields.iter().map(strip_unit).collect()
}

/// Returns the indices of the `names` that match an axis best: `x`, or else `position x` and the
/// like, or else a synonym.
fn find_axis_columns(names: &[String], axis: usize) -> Vec<usize> {
    let rank = |name: &str| {
        let tokens = || name.split(|letter: char| !letter.is_alphanumeric());
        let is_normal = tokens().any(|token| token == "n" || token.starts_with("norm"));
        let has_axis = tokens().any(|token| token == AXES[axis])
            || ["pos", "position", "coord"]
                .iter()
                .any(|stem| name.strip_prefix(stem) == Some(AXES[axis]));
        [name == AXES[axis], has_axis && !is_normal, AXIS_SYNONYMS[axis].contains(&name)]
            .into_iter()
            .position(|is_match| is_match)
    };
    let best = names.iter().filter_map(|name| rank(name)).min();
    (0..names.len()).filter(|&index| best.is_some() && rank(&names[index]) == best).collect()
}

/// Names the position and the colour among numeric `columns` without a header.
pub fn infer_column_names(columns: &mut [Column]) -> Result<(), String> {
    let has_id = has_id_column(columns)?;
    let columns = &mut columns[usize::from(has_id)..];
    let rename = |columns: &mut [Column], names: [&str; 3]| {
        columns.iter_mut().zip(names).for_each(|(column, name)| column.name = name.into());
    };
    rename(columns, AXES);
    // A seventh column is an intensity before the colour, unless it is an opaque alpha after it.
    let is_alpha = |column: &Column| column.values.iter().all(|&value| value == 255.0);
    let has_intensity = columns.len() % 3 == 1 && !columns.last().is_some_and(is_alpha);
    for triple in columns[3 + usize::from(has_intensity)..].as_chunks_mut::<3>().0 {
        rename(triple, ["r", "g", "b"]);
        let rows =
            || triples(triple, ["r", "g", "b"]).into_iter().flatten().filter(|row| row.is_finite());
        let is_normal = |row: DVec3| row == DVec3::ZERO || (row.length() - 1.0).abs() < 0.02;
        if rows().all(|row| row.min_element() >= 0.0) && !rows().all(is_normal) {
            break;
        }
        rename(triple, [""; 3]);
    }
    Ok(())
}

/// Returns whether the first column numbers the rows, or an error if that is ambiguous.
fn has_id_column(columns: &[Column]) -> Result<bool, String> {
    let is_integral = |column: &Column| column.values.iter().all(|value| value.fract() == 0.0);
    let [first, others @ ..] = columns else { return Ok(false) };
    if others.len() < 3 || !is_integral(first) {
        return Ok(false);
    }
    let precedes_fractions = !others[..3].iter().any(is_integral);
    if first.values.is_sorted_by(|a, b| a < b) && first.values.len() >= MIN_ID_ROW_COUNT {
        Ok(true)
    } else if precedes_fractions {
        Err("column 1 holds only integers, so it may be x or an ID; add a header that names x, y and z".into())
    } else {
        Ok(false)
    }
}
