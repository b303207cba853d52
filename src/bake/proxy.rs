//! A mesh's proxy: a small closed hull for collision.

use std::f32::consts::PI;

use super::cache::Key;
use super::{BakeError, BakedMesh, Baker, MeshSettings, Progress, workers};
use crate::fit::{self, Surface};
use crate::mesh::{Attribute, Geometry, Incidence, Material, Mesh, Model, Primitive, Scene};

impl Baker {
    /// Gives a proxy to each of `meshes` whose settings ask for one.
    pub(super) fn add_proxies(
        &self,
        model: &Model,
        settings: &[MeshSettings],
        meshes: &mut [BakedMesh],
        progress: &dyn Progress,
    ) -> Result<(), BakeError> {
        let jobs: Vec<_> = model.meshes.iter().zip(settings).collect();
        let proxies = workers::largest_first(
            &jobs,
            |(_, settings)| settings.proxy as usize,
            |(mesh, settings)| {
                if settings.proxy == 0 || settings.skip {
                    return Ok(None);
                }
                let shape = bare(mesh);
                let key = Key::of("proxy", &(&shape, settings.proxy));
                if let Some(proxy) = self.cache.get(key) {
                    return Ok(proxy);
                } else if progress.is_cancelled() {
                    return Err(BakeError::Cancelled);
                }
                // Bevy splits a mesh without normals into loose triangles.
                let proxy =
                    hull(shape, settings.proxy as usize).map(|own| own.with_smooth_normals(PI));
                self.cache.put(key, &proxy);
                Ok(proxy)
            },
        );
        meshes
            .iter_mut()
            .zip(proxies)
            .try_for_each(|(mesh, proxy)| proxy.map(|own| mesh.proxy = own))
    }
}

/// Returns all triangles of a mesh over positions alone, before any skin or morph target moves them.
fn bare(mesh: &Mesh) -> Geometry {
    let (mut positions, mut triangles) = (Vec::new(), Vec::new());
    for geometry in mesh.geometries() {
        let first = positions.len() as u32;
        triangles.extend(geometry.triangles().iter().map(|own| own.map(|vertex| first + vertex)));
        positions.extend(geometry.positions().iter().map(|position| position.to_array()));
    }
    Geometry::derived(vec![Attribute::new("POSITION", positions)], triangles).welded()
}

/// Returns at most `triangles` around `shape`, unless it has no area.
fn hull(shape: Geometry, triangles: usize) -> Option<Geometry> {
    // A crate is its own best hull.
    if shape.triangles().len() <= triangles && is_solid(&shape) {
        return Some(shape);
    }
    let scene = Scene::from(Mesh::from(Primitive::new(shape, Material::default())));
    let settings = fit::Settings { triangles: Some(triangles), ..fit::Settings::default() };
    let Surface { geometry, origin, .. } = fit::fit_scene(&scene, &settings).ok()?;
    let positions =
        geometry.positions().iter().map(|own| (origin + own.as_dvec3()).as_vec3().into());
    Geometry::new(vec![Attribute::new("POSITION", positions)], geometry.triangles().to_vec()).ok()
}

/// Returns whether each edge runs once in each direction, and the triangles face outward.
fn is_solid(shape: &Geometry) -> bool {
    let incidence = Incidence::new(shape.indices(), shape.vertex_count());
    let mut edges = shape.triangles().iter().flat_map(|&[a, b, c]| [(a, b), (b, c), (c, a)]);
    let positions = shape.positions();
    let cone = |triangle: &[u32; 3]| {
        let [a, b, c] =
            triangle.map(|vertex| (positions[vertex as usize] - positions[0]).as_dvec3());
        a.dot(b.cross(c))
    };
    edges.all(|(from, to)| from != to && incidence.edges(shape.indices(), to, from).count() == 1)
        && shape.triangles().iter().map(cone).sum::<f64>() > 0.0
}
