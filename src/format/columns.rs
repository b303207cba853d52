//! Named columns of numbers, which is what both PLY and XYZ files hold.

use glam::{DVec3, Vec3};

use super::FormatError;
use crate::mesh::{Cloud, from_display};

const COLOR_NAMES: [[&str; 3]; 3] =
    [["red", "green", "blue"], ["diffuse_red", "diffuse_green", "diffuse_blue"], ["r", "g", "b"]];

/// One property of every row.
#[derive(Debug, Default)]
pub struct Column {
    /// In lower case.
    pub name: String,
    /// Row after row.
    pub values: Vec<f64>,
    /// If each row has a list of values, the length of each list.
    pub lengths: Vec<u32>,
}

impl Column {
    pub fn named(name: &str) -> Self {
        Self { name: name.to_lowercase(), ..Self::default() }
    }

    /// Returns whether [`cloud`] looks at it.
    pub fn is_of_points(&self) -> bool {
        ["x", "y", "z"].iter().chain(COLOR_NAMES.as_flattened()).any(|name| *name == self.name)
    }
}

/// Returns the column called `name`, if it has one value in each row.
pub fn single<'a>(columns: &'a [Column], name: &str) -> Option<&'a [f64]> {
    Some(&columns.iter().find(|own| own.name == name && own.lengths.is_empty())?.values)
}

/// Returns the rows of three columns of single values, if there are all three.
pub fn triples<'a>(
    columns: &'a [Column],
    names: [&str; 3],
) -> Option<impl Iterator<Item = DVec3> + Clone + use<'a>> {
    let [x, y, z] = names.map(|name| single(columns, name));
    let rows = x?.iter().zip(y?).zip(z?);
    Some(rows.map(|((&x, &y), &z)| DVec3::new(x, y, z)))
}

/// Returns the points in the columns `x`, `y` and `z`, with any colours.
pub fn cloud(columns: &[Column]) -> Result<Cloud, FormatError> {
    Ok(Cloud { positions: positions(columns)?, colors: colors(columns).unwrap_or_default() })
}

pub fn positions(columns: &[Column]) -> Result<Vec<DVec3>, FormatError> {
    let rows = triples(columns, ["x", "y", "z"]);
    Ok(rows.ok_or_else(|| FormatError::invalid("the header", "it names no x, y and z"))?.collect())
}

/// Returns whether floats can hold a position. Scanners write NaN where they saw nothing.
pub fn is_sound(position: DVec3) -> bool {
    position.as_vec3().is_finite()
}

/// Returns the linear colour of each row.
pub fn colors(columns: &[Column]) -> Option<Vec<Vec3>> {
    let colors = COLOR_NAMES.into_iter().find_map(|names| triples(columns, names))?;
    let colors = colors.map(|color| if color.is_finite() { color } else { DVec3::ZERO });
    let white = white(colors.clone().map(DVec3::max_element));
    let linear =
        |color: DVec3| (color / white).as_vec3().clamp(Vec3::ZERO, Vec3::ONE).map(from_display);
    Some(colors.map(linear).collect())
}

/// Returns the value that stands for 1 among `channels`.
///
/// The stated type is no guide: 8-bit colours are found in floats and in 16-bit integers.
pub fn white(channels: impl Iterator<Item = f64>) -> f64 {
    match channels.fold(0.0, f64::max) {
        ..2.0 => 1.0,
        2.0..256.0 => 255.0,
        _ => 65535.0,
    }
}
