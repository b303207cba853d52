//! What a fit can be asked for, and why it can fail.

use serde::Serialize;

/// The most triangles that can be asked for.
pub const MAX_TRIANGLES: usize = 2_000_000;

/// How a surface is found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// A smooth skin around any number of objects or open sheets
    #[default]
    Svm,
    /// An even net over one object without holes
    Kohonen,
    /// A net over one object without holes, which grows where it is needed
    Grid,
    /// Triangles between the points themselves, noise and all
    Alpha,
}

/// What to fit. Whatever is `None` is chosen from the points.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Settings {
    /// The method.
    pub method: Method,
    /// The most triangles, from 4 to [`MAX_TRIANGLES`].
    pub triangles: Option<usize>,
    /// The finest detail, in the cloud's units: the kernel's standard deviation for
    /// [`Method::Svm`], and α for [`Method::Alpha`].
    pub radius: Option<f64>,
    /// The most support vectors, from 4 up, for [`Method::Svm`]. The kernel widens to meet it.
    pub support_vectors: Option<usize>,
    /// The share of the points to leave out, the loneliest first, from 0 to 0.5. With 0,
    /// [`Method::Svm`] encloses every point.
    pub outliers: Option<f32>,
}

/// Why no surface could be fitted.
#[derive(Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum FitError {
    #[error("`{name}` is {value}; use {range}")]
    Setting { name: &'static str, value: f64, range: &'static str },
    #[error("{usable} of its {given} points are finite and distinct; a surface needs at least 3")]
    TooFewPoints { usable: usize, given: usize },
    #[error("its points lie on one line, which has no surface")]
    Collinear,
    #[error(
        "its points lie in one plane, so a net has nothing to wrap; use the svm or alpha method"
    )]
    Coplanar,
    #[error("the radius is too small for these points; try {spacing:.3e} or more")]
    RadiusTooSmall { spacing: f64 },
    #[error("its parts and holes need {least} triangles; allow those, or use a larger radius")]
    TooFewTriangles { least: usize },
    #[error("even the widest kernel needs {least} support vectors")]
    TooFewVectors { least: usize },
    #[error("its coordinates are too large or too small for a mesh")]
    OutOfRange,
    #[error("its points could not be triangulated: {0}")]
    Delaunay(String),
}

impl Settings {
    /// Checks that each number is in its range.
    pub fn validate(&self) -> Result<(), FitError> {
        let count = |count: Option<usize>| count.map(|count| count as f64);
        let checks = [
            ("triangles", count(self.triangles), 4.0..=MAX_TRIANGLES as f64, "4 to 2000000"),
            ("radius", self.radius, f64::MIN_POSITIVE..=f64::MAX, "a finite number above 0"),
            ("support-vectors", count(self.support_vectors), 4.0..=f64::MAX, "4 or more"),
            ("outliers", self.outliers.map(f64::from), 0.0..=0.5, "a share from 0 to 0.5"),
        ];
        for (name, value, allowed, range) in checks {
            if let Some(value) = value.filter(|value| !allowed.contains(value)) {
                return Err(FitError::Setting { name, value, range });
            }
        }
        Ok(())
    }
}
