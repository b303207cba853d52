//! Surfaces from points.
//!
//! Three methods learn a closed surface, after García and Moreno, *Application of Learning Machine
//! Methods to 3D Object Modeling*; the fourth takes the boundary of an alpha shape.
//!
//! ```
//! use bevy_polybake::fit::{self, Settings};
//! use glam::DVec3;
//!
//! let on_a_ball = |step: u32| {
//!     let (height, turn) = (f64::from(step) / 500.0 - 1.0, f64::from(step) * 2.4);
//!     (DVec3::new(turn.cos(), 0.0, turn.sin()) * (1.0 - height * height).sqrt()).with_y(height)
//! };
//! let cloud = Vec::from_iter((0..1000).map(on_a_ball)).into();
//! let surface = fit::fit(&cloud, &Settings { triangles: Some(200), ..Settings::default() })?;
//! assert_eq!((surface.geometry.triangles().len(), surface.parts), (200, 1));
//! # Ok::<(), fit::FitError>(())
//! ```

mod alpha;
mod contour;
mod grid;
mod index;
mod kohonen;
mod net;
mod points;
mod reduce;
mod settings;
mod shell;
mod smo;
mod svm;

use glam::{DVec3, Vec3};
use rayon::prelude::*;
use serde::Serialize;

use self::alpha::Complex;
use self::points::Points;
use self::reduce::reduce;
pub use self::settings::{FitError, MAX_TRIANGLES, Method, Settings};
use self::shell::Shell;
use crate::mesh::{Attribute, Cloud, Geometry, Scene, local_origin};

/// Under a triangle count, the finest detail that is looked for, as a share of a triangle's size.
const DETAIL: f32 = 0.35;
/// The most units of a Kohonen map or a growing grid, by default and at all.
const DEFAULT_UNITS: usize = 2500;
const MOST_UNITS: usize = 25_000;
/// In a smaller net every unit is every other's neighbour, and all are pulled to one place.
const LEAST_UNITS: usize = 64;
/// An alpha shape is shaded smoothly across edges under this angle.
const CREASE: f32 = 70f32.to_radians();

/// A fitted surface, and what was chosen to get it.
#[derive(Clone, Debug)]
pub struct Surface {
    /// Closed, and facing outward, with normals and the points' colours.
    pub geometry: Geometry,
    /// Where its positions count from: zero, unless floats would be too coarse that far out.
    pub origin: DVec3,
    /// The number of separate objects.
    pub parts: usize,
    /// What became of the cloud's points.
    pub points: Census,
    /// The kernel's width or α, in the cloud's units, for the methods that have one.
    pub radius: Option<f64>,
    /// Their number, for [`Method::Svm`].
    pub support_vectors: Option<usize>,
}

/// What became of a cloud's points. The rest were closer together than is of use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Census {
    /// Those that the surface was fitted to.
    pub used: usize,
    /// Those with a coordinate that is infinite or NaN.
    pub not_finite: usize,
    /// Those at the place of an earlier one.
    pub duplicates: usize,
    /// Those that were too far from any others.
    pub outliers: usize,
}

/// What a method gives, in the units of [`Points`].
struct Fitted {
    shell: Shell,
    radius: Option<f32>,
    support_vectors: Option<usize>,
}

/// Fits a surface to a cloud.
pub fn fit(cloud: &Cloud, settings: &Settings) -> Result<Surface, FitError> {
    settings.validate()?;
    let points = Points::new(cloud, settings.outliers)?;
    let Fitted { shell, radius, support_vectors } = match settings.method {
        Method::Svm => within_count(&points, settings, enclose)?,
        Method::Alpha => within_count(&points, settings, carve)?,
        Method::Kohonen => learn(&points, settings, kohonen::learn)?,
        Method::Grid => learn(&points, settings, grid::learn)?,
    };
    let (geometry, origin) = dress(&shell, &points)?;
    Ok(Surface {
        geometry: if settings.method == Method::Alpha {
            geometry.with_smooth_normals(CREASE)
        } else {
            geometry
        },
        origin,
        parts: shell.parts().len(),
        points: points.census,
        radius: radius.map(|radius| f64::from(radius) * points.scale),
        support_vectors,
    })
}

/// Fits a surface to points spread over a scene at rest, none of which is an outlier by default.
pub fn fit_scene(scene: &Scene, settings: &Settings) -> Result<Surface, FitError> {
    let samples =
        settings.triangles.map_or(50_000, |count| count.saturating_mul(30).clamp(10_000, 200_000));
    fit(
        &scene.sample(samples),
        &Settings { outliers: settings.outliers.or(Some(0.0)), ..*settings },
    )
}

/// Returns points of a cloud, and all triangles of their alpha shape, those inside it too.
///
/// `alpha` is chosen from the points' spacing unless it is given.
pub fn alpha_complex(
    cloud: &Cloud,
    alpha: Option<f64>,
) -> Result<(Vec<DVec3>, Vec<[u32; 3]>), FitError> {
    Settings { radius: alpha, ..Settings::default() }.validate()?;
    let points = Points::new(cloud, None)?;
    let alpha = alpha.map_or(alpha::RADIUS * points.reach, |alpha| (alpha / points.scale) as f32);
    let triangles = Complex::new(&points.positions, alpha)?.triangles();
    if triangles.is_empty() {
        return Err(too_fine(&points));
    }
    Ok((points.positions.iter().map(|&position| points.to_world(position)).collect(), triangles))
}

/// Runs `method` for ever coarser detail, until its parts and holes fit in the triangle count.
fn within_count(
    points: &Points,
    settings: &Settings,
    method: fn(&Points, &Settings, f32) -> Result<Fitted, FitError>,
) -> Result<Fitted, FitError> {
    let Some(triangles) = settings.triangles else { return method(points, settings, 0.0) };
    let mut detail = DETAIL * (points.area / triangles as f32).sqrt();
    let mut fitted = method(points, settings, detail)?;
    // A small hole makes a solid a hollow skin, whose inside would take half of the triangles.
    if detail > 0.3 * points.reach && settings.radius.is_none() {
        let volume = |own: &Fitted| own.shell.volume(&Vec::from_iter(own.shell.triangles()));
        let sealing = 2.0 * detail.max(svm::WIDTH * points.reach);
        let coarser = method(points, settings, sealing)?;
        if volume(&coarser) > 3.0 * volume(&fitted) {
            (fitted, detail) = (coarser, sealing);
        }
    }
    loop {
        let (shell, parts) = (&fitted.shell, fitted.shell.parts().len());
        let handles =
            (parts + shell.triangle_count() / 4).saturating_sub(shell.positions.len() / 2);
        let is_last = settings.radius.is_some() || detail > points.diagonal;
        // A part or a handle needs some 30 triangles to look like anything.
        if is_last || 30 * (parts + handles).saturating_sub(1) <= triangles {
            fitted.shell = reduce(fitted.shell, triangles);
            match fitted.shell.triangle_count() {
                least if least <= triangles => return Ok(fitted),
                least if is_last => return Err(FitError::TooFewTriangles { least }),
                _ => {}
            }
        }
        detail = 1.3 * detail.max(0.5 * points.reach);
        fitted = method(points, settings, detail)?;
    }
}

fn enclose(points: &Points, settings: &Settings, detail: f32) -> Result<Fitted, FitError> {
    let width = match settings.radius.map(|radius| (radius / points.scale) as f32) {
        Some(width) if width < 0.2 * points.reach => return Err(too_fine(points)),
        Some(width) => width,
        None => detail.max(svm::WIDTH * points.reach),
    };
    let most_vectors = settings.support_vectors.unwrap_or(usize::MAX);
    let field = svm::train(points, width, settings.outliers != Some(0.0), most_vectors);
    if field.centers.len() > most_vectors {
        return Err(FitError::TooFewVectors { least: field.centers.len() });
    }
    // A hull of few triangles gains nothing from a contour with over four cells to each edge.
    let usual = points.diagonal / 64.0;
    let edge = settings.triangles.map_or(usual, |count| (points.area / count as f32).sqrt());
    let mut shell = svm::surface(&field, usual.clamp(edge / 4.0, edge));
    if settings.triangles.is_none() {
        // Marching cubes leaves about this share of slivers.
        let count = shell.triangle_count();
        shell = reduce(shell, count / 2);
    }
    Ok(Fitted { shell, radius: Some(field.width), support_vectors: Some(field.centers.len()) })
}

fn carve(points: &Points, settings: &Settings, detail: f32) -> Result<Fitted, FitError> {
    let chosen = (alpha::RADIUS * points.reach).max(3.0 * detail);
    let alpha = settings.radius.map_or(chosen, |radius| (radius / points.scale) as f32);
    let (positions, _) = points.thinned(detail.min(alpha / 3.0).min(points.diagonal / 50.0));
    let shell = Complex::new(&positions, alpha)?.boundary();
    Ok(Fitted { shell, radius: Some(alpha), support_vectors: None })
}

fn learn(
    points: &Points,
    settings: &Settings,
    method: fn(&Points, usize) -> Shell,
) -> Result<Fitted, FitError> {
    if points.is_flat {
        return Err(FitError::Coplanar);
    }
    // A sphere of n vertices has 2n - 4 triangles.
    let units = match settings.triangles {
        Some(triangles) => triangles / 2 + 2,
        None => (points.positions.len() / 9).min(DEFAULT_UNITS),
    };
    let shell = method(points, units.clamp(LEAST_UNITS, MOST_UNITS));
    let shell = reduce(shell, settings.triangles.unwrap_or(usize::MAX));
    Ok(Fitted { shell, radius: None, support_vectors: None })
}

fn too_fine(points: &Points) -> FitError {
    FitError::RadiusTooSmall { spacing: f64::from(points.reach) * points.scale }
}

/// Returns a shell in the cloud's own units, with normals and colours, and where it counts from.
fn dress(shell: &Shell, points: &Points) -> Result<(Geometry, DVec3), FitError> {
    if shell.triangle_count() == 0 {
        return Err(too_fine(points));
    }
    let world: Vec<DVec3> = shell.positions.iter().map(|&own| points.to_world(own)).collect();
    let origin = local_origin(&world);
    let mut attributes = vec![
        Attribute::new("POSITION", world.iter().map(|&own| (own - origin).as_vec3().into())),
        Attribute::new("NORMAL", shell.vertices().map(|vertex| shell.normal(vertex).into())),
    ];
    if points.has_colors() {
        let color = |vertex| {
            let edges =
                shell.neighbors(vertex).map(|other| shell.at(other).distance(shell.at(vertex)));
            points
                .color(shell.at(vertex), 0.7 * edges.sum::<f32>() / shell.fan(vertex).len() as f32)
        };
        let colors: Vec<Vec3> = shell.vertices().into_par_iter().map(color).collect();
        attributes.push(Attribute::new("COLOR_0", colors.into_iter().map(Into::into)));
    }
    let geometry = Geometry::new(attributes, shell.triangles().collect());
    Ok((geometry.map_err(|_| FitError::OutOfRange)?, origin))
}
