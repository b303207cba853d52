//! Ways to bake a test model and to look into its levels.

use std::collections::BTreeMap;
use std::process::Command;

use bevy_polybake::bake::{self, Settings};
use bevy_polybake::format::{Document, Source};
use bevy_polybake::mesh::{Geometry, ImageError, Mesh, Role, Scene};
use bevy_polybake::schema::{GroupLevel, LodGroup};
use glam::{Vec3, Vec4};
use serde_json::Value;

use crate::support::Scratch;

/// A model before and after a bake, each as read from its file.
pub struct Baked {
    pub source: Source,
    pub output: Source,
}

impl Baked {
    pub fn new(document: Document) -> Self {
        Self::with(document, Settings::default())
    }

    pub fn with(document: Document, settings: Settings) -> Self {
        let scratch = Scratch::new();
        scratch.save("in/a.glb", document);
        scratch.bake("a.glb", settings);
        Self { source: scratch.open("in/a.glb"), output: scratch.open("out/a.glb") }
    }

    pub fn get_group(&self, mesh: usize) -> &LodGroup {
        self.output.get_mesh_group(mesh).unwrap()
    }

    /// Returns the levels of `mesh` before any at which it is too small to draw.
    pub fn list_drawn_levels(&self, mesh: usize) -> impl Iterator<Item = &GroupLevel> {
        self.get_group(mesh).list_drawn_levels()
    }

    /// Returns the size and the mesh of each level.
    pub fn levels(&self, mesh: usize) -> Vec<(u32, &Mesh)> {
        self.list_drawn_levels(mesh)
            .map(|level| (level.max_pixels, &self.output.model.meshes[level.draws[0].mesh]))
            .collect()
    }

    /// Returns the levels, having checked that one has at most half the triangles, and that all keep the promise.
    pub fn reduced(&self, mesh: usize) -> Vec<(u32, &Mesh)> {
        let levels = self.levels(mesh);
        let counts: Vec<usize> = levels.iter().map(|level| level.1.triangle_count()).collect();
        let source = self.source.model.meshes[mesh].triangle_count();
        assert!(
            counts.last().is_some_and(|&last| 0 < last && 2 * last <= source),
            "{source} to {counts:?}"
        );
        assert!(counts.is_sorted_by(|a, b| a > b));
        let scene = self.source.model.mesh_scene(mesh, 0);
        for &(pixels, level) in &levels {
            let errors = errors(&scene, level, pixels);
            assert!(
                errors.within(ImageError::limits(0.001, pixels as f32)),
                "{errors:?} at {pixels} px"
            );
        }
        levels
    }

    pub fn assert_holds_unseen(&self, mesh: usize) {
        let worst = self.worst_unseen_patch(mesh);
        assert!(worst < 0.12, "{worst}");
    }

    /// Reads each level at its own size, from several sets of views that the bake did not use.
    pub fn worst_unseen_patch(&self, mesh: usize) -> f32 {
        let mut worst = 0f32;
        for seed in 1..4 {
            let scene = self.source.model.mesh_scene(mesh, seed);
            for (pixels, level) in self.levels(mesh) {
                let other = scene.with_meshes(vec![level.clone()]);
                let errors = bake::compare(&scene, &other, pixels, seed).unwrap().errors(&other);
                worst = worst.max(errors.patch);
            }
        }
        worst
    }
}

/// Returns the member that draws each primitive of `level`.
pub fn list_hosts(level: &GroupLevel) -> Vec<usize> {
    level.draws.iter().map(|draw| draw.host).collect()
}

/// Returns the nodes that each level of a node group draws, from level 0 on.
pub fn list_level_nodes(group: &LodGroup) -> Vec<Vec<usize>> {
    let list_nodes = |level| {
        let draws = group.assign_draws(level).into_iter().flatten();
        draws.map(|draw| group.members[draw.host].node.unwrap()).collect()
    };
    [None].into_iter().chain(group.levels.iter().map(Some)).map(list_nodes).collect()
}

/// Returns the errors of `level` in the place of the one mesh of `scene`.
pub fn errors(scene: &Scene, level: &Mesh, pixels: u32) -> ImageError {
    let other = scene.with_meshes(vec![level.clone()]);
    bake::compare(scene, &other, pixels, 0).unwrap().errors(&other)
}

pub fn triangles(geometry: &Geometry) -> impl Iterator<Item = [Vec3; 3]> {
    let positions = geometry.positions();
    geometry.triangles().iter().map(|triangle| triangle.map(|vertex| positions[vertex as usize]))
}

pub fn all_triangles(mesh: &Mesh) -> impl Iterator<Item = [Vec3; 3]> {
    mesh.geometries().flat_map(triangles)
}

pub fn points(mesh: &Mesh) -> impl Iterator<Item = Vec3> {
    mesh.geometries().flat_map(|geometry| geometry.positions().iter().copied())
}

/// Returns a triangle's normal, as long as its area.
pub fn area([a, b, c]: [Vec3; 3]) -> Vec3 {
    (b - a).cross(c - a) / 2.0
}

/// Returns the edges that an odd number of triangles have, with the primitives joined by position.
pub fn open_edges(mesh: &Mesh) -> Vec<[Vec3; 2]> {
    let mut uses: BTreeMap<_, bool> = BTreeMap::new();
    for edge in all_triangles(mesh).flat_map(|[a, b, c]| [[a, b], [b, c], [c, a]]) {
        let mut key = edge.map(|end| (end + 0.0).to_array().map(f32::to_bits));
        key.sort_unstable();
        *uses.entry(key).or_default() ^= true;
    }
    uses.into_iter()
        .filter(|(_, odd)| *odd)
        .map(|(edge, _)| edge.map(|end| end.map(f32::from_bits).into()))
        .collect()
}

/// Where a ray meets a mesh.
pub struct Hit<'a> {
    pub distance: f32,
    pub primitive: usize,
    pub front: bool,
    geometry: &'a Geometry,
    corners: [(u32, f32); 3],
}

impl Hit<'_> {
    pub fn value(&self, role: Role) -> Vec4 {
        let attribute = self.geometry.attribute(role).unwrap();
        self.corners
            .iter()
            .map(|&(vertex, share)| attribute.vec4(vertex as usize, Vec4::ZERO) * share)
            .sum()
    }
}

/// Returns all hits of a ray, nearest first.
pub fn cast(mesh: &Mesh, from: Vec3, direction: Vec3) -> Vec<Hit<'_>> {
    let mut hits = Vec::new();
    for (primitive, geometry) in mesh.geometries().enumerate() {
        for (vertices, corners) in geometry.triangles().iter().zip(triangles(geometry)) {
            let [a, b, c] = corners.map(|corner| (corner - from).as_dvec3());
            let volumes = glam::DVec3::from(
                [b.cross(c), c.cross(a), a.cross(b)].map(|side| side.dot(direction.into())),
            );
            let shares = volumes / volumes.element_sum();
            let distance =
                (a * shares.x + b * shares.y + c * shares.z).dot(direction.into()) as f32;
            if shares.min_element() >= 0.0 && distance > 0.0 {
                let corners = [0, 1, 2].map(|corner| (vertices[corner], shares[corner] as f32));
                hits.push(Hit {
                    distance,
                    primitive,
                    front: volumes.element_sum() < 0.0,
                    geometry,
                    corners,
                });
            }
        }
    }
    hits.sort_by(|a, b| a.distance.total_cmp(&b.distance));
    hits
}

/// Returns directions that are spread evenly over the sphere.
pub fn directions(count: usize) -> impl Iterator<Item = Vec3> {
    (0..count).map(move |index| {
        let height = 1.0 - (2 * index + 1) as f32 / count as f32;
        crate::support::shapes::around_y(
            index as f32 * 0.618_034 + 0.1,
            (1.0 - height * height).sqrt(),
            height,
        )
    })
}

/// What a run of the binary did.
pub struct Run {
    pub code: i32,
    pub out: String,
    pub err: String,
}

/// A run that a signal ended has the code -1.
impl From<std::process::Output> for Run {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let code = output.status.code().unwrap_or(-1);
        Self { code, out: text(output.stdout), err: text(output.stderr) }
    }
}

impl Run {
    /// Returns the document that `--json` printed for a run that succeeded.
    pub fn json(&self) -> Value {
        assert_eq!(self.code, 0, "{}{}", self.err, self.out);
        serde_json::from_str(&self.out).unwrap()
    }
}

impl Scratch {
    /// Runs a command on a number of threads, and returns the file that it writes.
    pub fn output_on(&self, threads: usize, arguments: &str, output: &str) -> Vec<u8> {
        let mut command = self.command();
        command.env("RAYON_NUM_THREADS", threads.to_string()).args(arguments.split(' '));
        assert!(command.output().unwrap().status.success());
        self.read(output)
    }

    /// Returns every file under a folder, hidden or not, with its content.
    pub fn tree(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let files = walkdir::WalkDir::new(self.path(folder)).into_iter().flatten();
        let entry = |file: walkdir::DirEntry| {
            let name = file.path().strip_prefix(self.path(folder)).ok()?.to_str()?;
            Some((name.replace('\\', "/"), std::fs::read(file.path()).ok()?))
        };
        files.filter_map(entry).collect()
    }

    /// Returns the binary, set to run here with a cache of its own.
    pub fn command(&self) -> Command {
        self.program(env!("CARGO_BIN_EXE_polybake"))
    }

    /// Runs the binary under the `limits` that a shell sets, such as `ulimit -f 4`.
    pub fn run_limited(&self, limits: &str, arguments: &str) -> Run {
        let script = format!("ulimit -c 0; {limits}; exec \"$0\" {arguments}");
        let mut shell = self.program("sh");
        // Each thread reserves address space, which a limit on memory counts.
        shell.env("RAYON_NUM_THREADS", "2").args(["-c", &script, env!("CARGO_BIN_EXE_polybake")]);
        shell.output().unwrap().into()
    }

    fn program(&self, path: &str) -> Command {
        let mut command = Command::new(path);
        command.current_dir(self.path("")).env("POLYBAKE_CACHE", self.path("cache"));
        command
    }

    pub fn run(&self, arguments: &str) -> Run {
        self.run_with(arguments.split(' '))
    }

    pub fn run_with<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Run {
        self.command().args(arguments).output().unwrap().into()
    }
}
