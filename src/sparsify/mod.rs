//! Fewer edges with about the same Laplacian: sampling by effective resistance.
//!
//! After Spielman and Srivastava (2011), as applied to shapes by Escolano, Curado, Biasotti and
//! Hancock (2017). Their draws with replacement are taken as a Poisson process, so that one random
//! number tells when an edge is first drawn. That gives its *persistence*, the largest ε at which
//! it is kept, and makes each sparser graph a part of the denser ones.

mod graph;
mod resistance;

pub use self::graph::Graph;
pub use self::resistance::resistances;
use crate::mesh::DisjointSets;

/// How edges are sampled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// How many draws an ε stands for.
    pub draws: Draws,
    /// Whether to keep a spanning tree of each component at every ε. Default: yes.
    pub connected: bool,
    /// The solves that [`resistances`] are estimated from. Default 128.
    pub projections: usize,
    /// Picks the projections and the draws.
    pub seed: u64,
}

/// The number of draws for a component of `n` vertices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Draws {
    /// This constant times `n / ε²`, which bounds no error. The default, 7.3, keeps the shares of
    /// edges that Escolano et al. report.
    Linear(f64),
    /// `9 n ln n / ε²`, with which, for ε up to 1, every quadratic form is very likely within `1 ± ε`.
    Proven,
}

impl Default for Settings {
    fn default() -> Self {
        Self { draws: Draws::Linear(7.3), connected: true, projections: 128, seed: 0 }
    }
}

/// Why a graph could not be sparsified.
#[derive(Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum SparsifyError {
    #[error("it has no edges")]
    NoEdges,
    #[error("`{name}` is {value}; use a finite number above 0")]
    NotPositive { name: &'static str, value: f64 },
    #[error("solving for its resistances is past the limit of 4 GB; simplify it first")]
    TooLarge,
}

/// An edge with what sampling knows of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edge {
    /// Its vertices in the [`Graph`].
    pub ends: [u32; 2],
    /// Its effective resistance, which is near 1/3 inside a regular mesh and 1 for a bridge.
    pub resistance: f32,
    /// The largest ε at which it is kept: infinite in the tree that keeps a component connected.
    pub persistence: f64,
    /// The largest ε at which it is drawn.
    drawn_until: f64,
    /// How often it is drawn on average at an ε of 1.
    rate: f64,
}

impl Edge {
    /// Returns its weight in the sparse graph at `epsilon`: the average, given that it is drawn, of
    /// what its draws add up to. An edge that only the tree keeps has its own weight, 1.
    pub fn weight(&self, epsilon: f64) -> f64 {
        match epsilon {
            _ if epsilon > self.persistence => 0.0,
            _ if epsilon > self.drawn_until => 1.0,
            _ => -(-self.rate / (epsilon * epsilon)).exp_m1().recip(),
        }
    }
}

/// A graph's edges in falling order of persistence.
#[derive(Clone, Debug)]
pub struct Ranking(Vec<Edge>);

impl Ranking {
    /// Estimates the resistances, and samples each component by them.
    pub fn new(graph: &Graph, settings: &Settings) -> Result<Self, SparsifyError> {
        if let Draws::Linear(value) = settings.draws
            && !(value > 0.0 && value.is_finite())
        {
            return Err(SparsifyError::NotPositive { name: "constant", value });
        }
        let resistances = resistances(graph, settings.projections, settings.seed)?;
        let components = graph.components();
        // For each component: its vertices, and the sum of its resistances.
        let mut totals = vec![(0.0, 0.0); components.len()];
        components.iter().for_each(|&root| totals[root as usize].0 += 1.0);
        for (&[end, _], &resistance) in graph.edges().iter().zip(&resistances) {
            totals[components[end as usize] as usize].1 += f64::from(resistance);
        }

        let mut random = fastrand::Rng::with_seed(!settings.seed).fork();
        let draw = |(&ends, resistance): (&[u32; 2], f32)| {
            let (vertices, sum) = totals[components[ends[0] as usize] as usize];
            let constant = match settings.draws {
                Draws::Linear(constant) => constant,
                Draws::Proven => 9.0 * f64::ln(vertices),
            };
            let rate = constant * vertices * f64::from(resistance) / sum.max(f64::MIN_POSITIVE);
            let drawn_until = (rate / -random.f64().max(f64::MIN_POSITIVE).ln()).sqrt();
            Edge { ends, resistance, persistence: drawn_until, drawn_until, rate }
        };
        let mut edges: Vec<Edge> = graph.edges().iter().zip(resistances).map(draw).collect();
        let by_persistence = |a: &Edge, b: &Edge| b.persistence.total_cmp(&a.persistence);
        edges.sort_by(by_persistence);
        if settings.connected {
            // Kruskal's tree adds the fewest edges at every ε.
            let mut sets = DisjointSets::new(components.len());
            for Edge { ends: [a, b], persistence, .. } in &mut edges {
                if sets.find(*a) != sets.find(*b) {
                    sets.join(*a, *b);
                    *persistence = f64::INFINITY;
                }
            }
            edges.sort_by(by_persistence);
        }
        Ok(Self(edges))
    }

    /// Returns all edges.
    pub fn edges(&self) -> &[Edge] {
        &self.0
    }

    /// Returns the edges that are kept at `epsilon`.
    pub fn kept(&self, epsilon: f64) -> &[Edge] {
        &self.0[..self.0.partition_point(|edge| edge.persistence >= epsilon)]
    }

    /// Returns the ε that keeps `share` of the edges, or else as few as may be kept.
    pub fn epsilon_for(&self, share: f64) -> f64 {
        let wanted = (share * self.0.len() as f64).round() as usize;
        let first_dropped = self.0.get(wanted.max(self.kept(f64::INFINITY).len()).max(1));
        first_dropped.map_or(0.0, |edge| edge.persistence.next_up())
    }
}
