//! Our strips beside the paper's and meshopt's.

use std::hint::black_box;
use std::iter::Sum;
use std::path::{Path, PathBuf};

use bevy_polybake::bake::{Baker, Settings};
use bevy_polybake::format::{Connectivity, Kind};
use bevy_polybake::mesh::{Geometry, strip_triangles};
use bevy_polybake::strip::{self, Effort, Mode, Topology};
use clap::ValueEnum;
use meshopt::{SimplifyOptions, VertexDataAdapter};
use rayon::ThreadPoolBuilder;

use crate::measure::{apart, peak_bytes, serve, timed};
use crate::{Fallible, corpus, peer, picks};

type Triangles = Vec<[u32; 3]>;
type Order = fn(&[u32], usize) -> Vec<u32>;

/// For the meshes that are the paper's own: its strips, its seconds, and FTSG's strips.
const PAPER: [(&str, &str); 3] = [
    ("stanford-bunny.obj", "4404 | 4130 s | 6191"),
    ("triceratops.obj", "557 | 286 s | 960"),
    ("f-16.obj", "312 | 198 s | 478"),
];
/// meshopt's order for lists, and its order for strips.
const ORDERS: [Order; 2] = [meshopt::optimize_vertex_cache, meshopt::optimize_vertex_cache_strip];

pub fn run() -> Fallible {
    serve(scale_row)?;
    picks::run(&[
        ("sequential", sequential),
        ("shortest", shortest),
        ("cache", cache),
        ("baked", baked),
        ("scale", scale),
    ])
}

fn models() -> Vec<PathBuf> {
    corpus::picked_in(corpus::folder("strips").into_iter().chain([corpus::bench()]).collect())
}

fn sequential() -> Fallible {
    let columns = "triangles | normal | time | max | time | paper | time | FTSG";
    heading("Sequential strips, on all threads", columns);
    for path in models().iter().filter(|path| Kind::of(path) == Some(Kind::Obj)) {
        let (name, triangles) = (corpus::name(path), welded(path)?.triangles);
        let [normal, max] = [Effort::Normal, Effort::Max].map(|effort| {
            let (strips, seconds) = timed(|| strip::strips(&triangles, Mode::Sequential, effort));
            format!("{} | {seconds:.2} s", strips.len())
        });
        let peers = PAPER.iter().find(|(own, _)| *own == name).map_or("| |", |(_, peers)| peers);
        println!("| {name} | {} | {normal} | {max} | {peers} |", triangles.len());
    }
    Ok(())
}

fn shortest() -> Fallible {
    let columns = "triangles | meshopt | ours | share | time";
    heading("Shortest: indices beyond one a triangle, welded, on all threads", columns);
    for path in &models() {
        let triangles = welded(path)?.triangles;
        let peer = Cost::of(|| plain_strip(&triangles, ORDERS[1]));
        let own = Cost::of(|| own_strip(&triangles, Mode::Shortest, Effort::Normal));
        let [peer_spare, spare] = [peer, own].map(|cost| cost.indices / cost.triangles - 1.0);
        println!(
            "| {} | {} | {peer_spare:.3} | {spare:.3} | {:.2} | {:.2} s |",
            corpus::name(path),
            own.triangles,
            spare / peer_spare,
            own.seconds
        );
    }
    Ok(())
}

fn cache() -> Fallible {
    compare("welded", |path| Ok(vec![welded(path)?.triangles]))?;
    compare("welded and then halved four times by meshopt", |path| {
        let Connectivity { positions, triangles } = welded(path)?;
        let vertices = VertexDataAdapter::new(bytemuck::cast_slice(&positions), 12, 0)?;
        let level = |halvings: u32| {
            let (indices, target) = (triangles.as_flattened(), 3 * (triangles.len() >> halvings));
            let kept =
                meshopt::simplify(indices, &vertices, target, 1.0, SimplifyOptions::None, None);
            kept.as_chunks().0.to_vec()
        };
        Ok((1..=4).map(level).collect())
    })?;
    compare("each primitive with its seams", |path| {
        let source = corpus::read(path)?;
        let geometries = source.model.meshes.iter().flat_map(|mesh| mesh.geometries());
        Ok(geometries.map(|geometry| geometry.welded().triangles().to_vec()).collect())
    })
}

fn baked() -> Fallible {
    let baker = Baker::new(Settings { topology: Topology::Lists, ..peer::settings() })?;
    let mut all: Vec<Geometry> = Vec::new();
    compare("the levels of a bake, with their seams", |path| {
        let meshes = baker.bake_model(&corpus::read(path)?.model, Path::new(""), &())?.meshes;
        let levels = meshes.into_iter().flat_map(|mesh| mesh.chain.levels);
        let first = all.len();
        all.extend(levels.flat_map(|level| level.primitives).map(|own| own.geometry));
        Ok(all[first..].iter().map(|geometry| geometry.triangles().to_vec()).collect())
    })?;

    println!("\n`arrange` for those {} primitives, on one thread:", all.len());
    let triangles: usize = all.iter().map(|geometry| geometry.triangles().len()).sum();
    for (topology, effort) in [
        (Topology::Lists, Effort::Fast),
        (Topology::Auto, Effort::Fast),
        (Topology::Auto, Effort::Normal),
    ] {
        let arrange = |own: &Geometry| _ = black_box(strip::arrange(&[own], topology, effort));
        let ((), seconds) = on_one_thread(|| timed(|| all.iter().for_each(arrange)))?;
        println!(
            "- {topology:?}, {effort:?}: {:.2} µs a triangle",
            1e6 * seconds / triangles as f64
        );
    }
    Ok(())
}

/// Prints a table of the cache mode for the meshes that `meshes` finds in each model.
///
/// `share` is our indices over meshopt's at the same shading. `worst` is that of the worst mesh.
fn compare(title: &str, mut meshes: impl FnMut(&Path) -> Fallible<Vec<Triangles>>) -> Fallible {
    heading(
        &format!("Cache: indices @ shaded vertices a triangle, {title}, on one thread"),
        "triangles | best list | meshopt, list order | meshopt, strip order | normal | share | worst \
         | µs a triangle | fast: share | worst | time over meshopt's",
    );
    for path in &models() {
        let meshes: Vec<_> = meshes(path)?.into_iter().filter(|own| !own.is_empty()).collect();
        let costs = |triangles: &Triangles| {
            let [a, b] = ORDERS.map(|order| Cost::of(|| plain_strip(triangles, order)));
            let own = |effort| Cost::of(|| own_strip(triangles, Mode::Cache, effort));
            [a, b, own(Effort::Normal), own(Effort::Fast)]
        };
        let rows: Vec<[Cost; 4]> = on_one_thread(|| meshes.iter().map(costs).collect())?;
        let [a, b, normal, fast] =
            [0, 1, 2, 3].map(|own| rows.iter().map(|row| row[own]).sum::<Cost>());
        let worst =
            |own: usize| rows.iter().map(|row| row[own].share(row[0], row[1])).fold(0.0, f64::max);
        let list = |own: &Triangles| strip::shaded_vertices(ordered(own, ORDERS[0]).as_chunks().0);
        println!(
            "| {} | {} | {:.2} | {a} | {b} | {normal} | {:.2} | {:.2} | {:.1} | {:.2} | {:.2} | {:.1} |",
            corpus::name(path),
            normal.triangles,
            meshes.iter().map(list).sum::<usize>() as f64 / normal.triangles,
            normal.share(a, b),
            worst(2),
            1e6 * normal.seconds / normal.triangles,
            fast.share(a, b),
            worst(3),
            fast.seconds / a.seconds,
        );
    }
    Ok(())
}

fn scale() -> Fallible {
    let columns = "triangles | time | µs a triangle | peak bytes a triangle, with the input";
    heading("Scale: a grid with random diagonals, normal effort, on all threads", columns);
    for mode in ["sequential", "shortest", "cache"] {
        for side in [71, 224, 708] {
            let [count, seconds, bytes]: [f64; 3] = apart((mode, side), 0)?;
            let [each, bytes] = [1e6 * seconds, bytes].map(|own| own / count);
            println!("| {mode} | {count} | {seconds:.3} s | {each:.2} | {bytes:.0} |");
        }
    }
    println!("| the paper | 871414 | 15950 s | 18304 | 448 |");
    Ok(())
}

/// Returns the triangles of a grid, and the seconds and bytes that its strips take.
fn scale_row((mode, side): (String, u32)) -> Fallible<[f64; 3]> {
    let mode = Mode::from_str(&mode, false)?;
    // The threads and the code are paged in first, since they do not grow with the mesh.
    own_strip(&grid(8), mode, Effort::Normal);
    let before = peak_bytes()?;
    let triangles = grid(side);
    let (_, seconds) = timed(|| own_strip(&triangles, mode, Effort::Normal));
    Ok([triangles.len() as f64, seconds, peak_bytes()? - before])
}

/// What it takes to make a strip and to draw it.
#[derive(Clone, Copy, Default)]
struct Cost {
    triangles: f64,
    indices: f64,
    shaded: f64,
    seconds: f64,
}

impl Cost {
    /// Takes the best time of three, and has meshopt count the shading.
    fn of(make: impl Fn() -> Vec<u32>) -> Self {
        let (strip, seconds) = timed(&make);
        let drawn: Triangles = strip_triangles(&strip).collect();
        let cache =
            meshopt::analyze_vertex_cache(drawn.as_flattened(), vertex_count(&drawn), 32, 32, 32);
        Self {
            triangles: drawn.len() as f64,
            indices: strip.len() as f64,
            shaded: cache.vertices_transformed.into(),
            seconds: seconds.min(timed(&make).1).min(timed(&make).1),
        }
    }

    /// Returns these indices over those on the line from `a` to `b` at the same shading, or else
    /// over those of the nearer end.
    fn share(self, a: Self, b: Self) -> f64 {
        if a.shaded == b.shaded {
            return self.indices / a.indices;
        }
        let along = ((self.shaded - a.shaded) / (b.shaded - a.shaded)).clamp(0.0, 1.0);
        self.indices / (a.indices + along * (b.indices - a.indices))
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |a, b| Self {
            triangles: a.triangles + b.triangles,
            indices: a.indices + b.indices,
            shaded: a.shaded + b.shaded,
            seconds: a.seconds + b.seconds,
        })
    }
}

impl std::fmt::Display for Cost {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            formatter,
            "{:.2} @ {:.2}",
            self.indices / self.triangles,
            self.shaded / self.triangles
        )
    }
}

fn own_strip(triangles: &Triangles, mode: Mode, effort: Effort) -> Vec<u32> {
    strip::join(&strip::strips(triangles, mode, effort))
}

fn plain_strip(triangles: &Triangles, order: Order) -> Vec<u32> {
    meshopt::stripify(&ordered(triangles, order), vertex_count(triangles), 0).unwrap_or_default()
}

fn ordered(triangles: &Triangles, order: Order) -> Vec<u32> {
    order(triangles.as_flattened(), vertex_count(triangles))
}

fn vertex_count(triangles: &Triangles) -> usize {
    triangles.as_flattened().iter().max().map_or(0, |&highest| highest as usize + 1)
}

/// Reads a model with its connectivity by position, and without degenerate triangles.
fn welded(path: &Path) -> Fallible<Connectivity> {
    let (name, root) = corpus::locate(path);
    let mut welded = Connectivity::read(&name, &root)?;
    welded.triangles.retain(|[a, b, c]| a != b && b != c && c != a);
    Ok(welded)
}

fn grid(side: u32) -> Triangles {
    let (mut triangles, mut random) =
        (Vec::with_capacity((2 * side * side) as usize), fastrand::Rng::with_seed(0));
    for a in (0..side).flat_map(|y| (0..side).map(move |x| y * (side + 1) + x)) {
        let (b, c, d) = (a + 1, a + side + 1, a + side + 2);
        triangles.extend(if random.bool() {
            [[a, b, c], [b, d, c]]
        } else {
            [[a, b, d], [a, d, c]]
        });
    }
    triangles
}

fn on_one_thread<T: Send>(work: impl FnOnce() -> T + Send) -> Fallible<T> {
    Ok(ThreadPoolBuilder::new().num_threads(1).build()?.install(work))
}

fn heading(title: &str, columns: &str) {
    println!("\n{title}");
    crate::heading(&format!("model | {columns}"));
}
