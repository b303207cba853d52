//! Reduction by meshopt, which looks at no picture and takes no collapse back. It is several times
//! as fast as the [`Decimator`](super::Decimator), and needs about twice the triangles.

use glam::{Vec3, Vec4};
use meshopt::{SimplifyOptions, SimplifyVertex, VertexDataAdapter};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Locks;
use super::borders::Grid;
use crate::mesh::{Geometry, Mesh, Role, Scene};

/// Normals, UVs and colours that are farther apart than this make a seam.
const SEAM: f32 = 1e-3;
/// The most that a draft may stray, in pixels,
const SLACK: f32 = 2.0;
/// and the pixels that a change of 1 in a normal or a colour counts as.
const SHADING: f32 = 1.0;

/// Two threads share this many faces.
const SHARED: usize = 60_000;

/// What differs among the vertices at one point.
#[derive(Clone, Copy, Debug, Default)]
pub struct Seams {
    /// The normal.
    pub crease: bool,
    /// The UVs or the colour.
    pub paint: bool,
    /// The primitive.
    pub part: bool,
}

/// All instances of a scene at rest, as one list of triangles in the unit sphere.
pub struct Rough<'a> {
    pub scene: &'a Scene,
    /// For each vertex: where it is,
    pub positions: Vec<Vec3>,
    /// its normal and its colour,
    pub shading: Vec<[Vec3; 2]>,
    /// the first vertex of its instance at the same place, which stands for the point,
    pub points: Vec<u32>,
    /// and, if it is that one, the point's seams and whether it must stay.
    pub seams: Vec<Seams>,
    /// See [`Self::seams`].
    pub locked: Vec<bool>,
    /// Over vertices.
    pub triangles: Vec<[u32; 3]>,
}

impl<'a> Rough<'a> {
    /// Joins the vertices of `scene`, which must have a size.
    pub fn new(scene: &'a Scene, locks: &Locks) -> Self {
        let world = scene.positions(0);
        let sphere = crate::mesh::Sphere::around(&world);
        let count = world.len();
        let mut rough = Self {
            scene,
            positions: world
                .into_iter()
                .map(|own| ((own - sphere.center) / sphere.radius).as_vec3())
                .collect(),
            shading: Vec::with_capacity(count),
            points: Vec::with_capacity(count),
            seams: vec![Seams::default(); count],
            locked: vec![false; count],
            triangles: Vec::with_capacity(scene.triangle_count()),
        };
        for &mesh in &scene.instances {
            rough.add_instance(&scene.meshes[mesh], locks.0.get(mesh).map_or(&[], Vec::as_slice));
        }
        rough
    }

    fn add_instance(&mut self, mesh: &Mesh, locks: &[Vec3]) {
        let (grid, count) = (Grid::of(mesh), mesh.geometries().map(Geometry::vertex_count).sum());
        let mut points = FxHashMap::with_capacity_and_hasher(count, FxBuildHasher);
        for geometry in mesh.geometries() {
            let base = self.points.len();
            let [normals, colors, uvs] =
                [Role::Normal, Role::Color(0), Role::Uv(0)].map(|role| geometry.attribute(role));
            let value = |found: Option<&crate::mesh::Attribute>, vertex| {
                found.map_or(Vec3::ONE, |found| found.vec4(vertex, Vec4::ZERO).truncate())
            };
            for (vertex, &position) in geometry.positions().iter().enumerate() {
                let own = [value(normals, vertex), value(colors, vertex)];
                let point = *points.entry(grid.cell(position)).or_insert((base + vertex) as u32);
                self.points.push(point);
                self.shading.push(own);

                let point = point as usize;
                let (first, seams) = (self.shading[point], &mut self.seams[point]);
                // meshopt joins only vertices whose positions have the same bits.
                self.positions[base + vertex] = self.positions[point];
                seams.crease |= !first[0].abs_diff_eq(own[0], SEAM);
                seams.part |= point < base;
                seams.paint |= !first[1].abs_diff_eq(own[1], SEAM)
                    || point >= base
                        && !value(uvs, point - base).abs_diff_eq(value(uvs, vertex), SEAM);
            }
            let triangles = geometry.triangles().iter();
            self.triangles.extend(triangles.map(|own| own.map(|vertex| base as u32 + vertex)));
        }
        for point in locks.iter().filter_map(|&position| points.get(&grid.cell(position))) {
            self.locked[*point as usize] = true;
        }
    }

    /// Returns the triangles over points, without those that have no area there.
    pub fn faces(&self) -> Vec<[u32; 3]> {
        let faces = self.triangles.iter().map(|own| own.map(|vertex| self.points[vertex as usize]));
        faces.filter(|[a, b, c]| a != b && b != c && c != a).collect()
    }

    /// Returns the fewest of `faces` that keep their shape to within `error`, whatever their attributes.
    pub fn outline(&self, faces: &[[u32; 3]], error: f32) -> Vec<[u32; 3]> {
        self.shared(faces, |faces, options| {
            let (indices, vertices) = (faces.as_flattened(), self.adapter());
            meshopt::simplify_with_locks(indices, &vertices, &self.locked, 0, error, options, None)
        })
    }

    /// Returns what `simplify` leaves of `faces`, or of each half of very many.
    fn shared(
        &self,
        faces: &[[u32; 3]],
        simplify: impl Fn(&[[u32; 3]], SimplifyOptions) -> Vec<u32> + Sync,
    ) -> Vec<[u32; 3]> {
        if faces.len() < SHARED {
            return grouped(simplify(faces, OPTIONS));
        }
        let axis =
            self.positions.iter().fold(Vec3::ZERO, |reach, own| reach.max(*own)).max_position();
        let (low, high): (Vec<_>, Vec<_>) =
            faces.iter().partition(|face| self.positions[face[0] as usize][axis] < 0.0);
        // The halves keep their borders, which are a small part of so many faces.
        let options = OPTIONS.difference(SimplifyOptions::Prune) | SimplifyOptions::LockBorder;
        grouped(
            <[_; 2]>::from(rayon::join(|| simplify(&low, options), || simplify(&high, options)))
                .concat(),
        )
    }

    /// Returns about `count` of `faces`, or fewer, by snapping them to a grid.
    pub fn clustered(&self, faces: &[[u32; 3]], count: usize) -> Vec<[u32; 3]> {
        grouped(meshopt::simplify_sloppy(
            faces.as_flattened(),
            &self.adapter(),
            3 * count,
            1.0,
            None,
        ))
    }

    /// Returns `count` of `triangles`, or as many more as a size of `pixels` needs to keep its shape,
    /// which may stray `leeway` times as far as usual.
    pub fn reduce(
        &self,
        triangles: &[[u32; 3]],
        count: usize,
        pixels: u32,
        leeway: f32,
    ) -> Vec<[u32; 3]> {
        let flag = |&point: &u32| match self.seams[point as usize] {
            _ if self.locked[point as usize] => SimplifyVertex::Lock,
            Seams { paint: false, part: false, .. } => SimplifyVertex::None,
            _ => SimplifyVertex::Protect,
        };
        let pixel = 2.0 / pixels as f32;
        let has_colors = self.shading.iter().any(|own| own[1] != Vec3::ONE);
        // meshopt weighs attributes against the mesh's extent, even where its error is absolute.
        let weights = [SHADING * pixel / meshopt::simplify_scale(&self.adapter()); 6];
        let flags: Vec<_> = self.points.iter().map(flag).collect();
        let moves = self.scene.poses.len() > 1;
        self.shared(triangles, |own, options| {
            meshopt::simplify_with_attributes_and_locks(
                own.as_flattened(),
                &self.adapter(),
                bytemuck::cast_slice(&self.shading),
                &weights[..if has_colors { 6 } else { 3 }],
                size_of::<[Vec3; 2]>(),
                &flags,
                3 * (count * own.len() / triangles.len()),
                SLACK * leeway * pixel,
                if moves { options | SimplifyOptions::Regularize } else { options },
                None,
            )
        })
    }

    /// Returns the mesh that some `triangles` make, in a scene that has one instance.
    pub fn mesh(&self, triangles: &[[u32; 3]]) -> Mesh {
        let source = &self.scene.meshes[self.scene.instances[0]];
        let (mut bases, mut own) = (vec![0], vec![Vec::new(); source.primitives.len()]);
        source
            .geometries()
            .for_each(|own| bases.push(bases[bases.len() - 1] + own.vertex_count() as u32));
        for triangle in triangles {
            let part = bases.partition_point(|&base| base <= triangle[0]) - 1;
            // Points between primitives are protected, so no triangle reaches into another one.
            if triangle.iter().all(|vertex| (bases[part]..bases[part + 1]).contains(vertex)) {
                own[part].push(triangle.map(|vertex| vertex - bases[part]));
            }
        }
        let select = |(geometry, own): (&Geometry, &Vec<_>)| {
            if own.is_empty() { Geometry::default() } else { geometry.select(own) }
        };
        source.with_geometries(source.geometries().zip(&own).map(select))
    }

    fn adapter(&self) -> VertexDataAdapter<'_> {
        VertexDataAdapter::new(bytemuck::cast_slice(&self.positions), size_of::<Vec3>(), 0)
            .expect("the positions are packed")
    }
}

const OPTIONS: SimplifyOptions = SimplifyOptions::ErrorAbsolute
    .union(SimplifyOptions::Sparse)
    .union(SimplifyOptions::Permissive)
    .union(SimplifyOptions::Prune);

fn grouped(indices: Vec<u32>) -> Vec<[u32; 3]> {
    indices.as_chunks().0.to_vec()
}
