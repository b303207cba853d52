//! Moves points and turns normals as the meter advises.

use glam::{Mat3A, Vec3A};
use rustc_hash::FxHashMap;

use super::hierarchy::Hierarchy;
use super::paint;
use super::surface::{Freedom, Surface};
use crate::meter::{Advice, Equations};

/// The longest step of a point, in pixels, and of a normal.
const LONGEST_MOVE: f32 = 0.5;
const LONGEST_TURN: f32 = 0.3;
/// Holds back what few pixels have a say on.
const INERTIA: f32 = 0.1;

/// Takes one damped step for each of `wedges` and its point. The source's own points stay as they
/// are, so that taking back every collapse still gives the source.
pub fn follow(
    surface: &Surface,
    mesh: &mut Hierarchy,
    scale: f32,
    wedges: &[u32],
    advice: &[Advice],
) {
    let (mut points, mut order): (FxHashMap<u32, Equations>, Vec<u32>) = Default::default();
    let to_meshes: Vec<Mat3A> = surface
        .frames
        .iter()
        .map(|frame| (frame.matrix3.inverse() / f64::from(scale)).as_mat3().into())
        .collect();
    for (&wedge, advice) in wedges.iter().zip(advice) {
        let point = mesh.wedges[wedge as usize].point;
        if (point as usize) < surface.points.len() {
            continue;
        }
        let part = mesh.part(surface, wedge);
        let sum = points.entry(point).or_insert_with(|| {
            order.push(point);
            Equations::default()
        });
        sum.add(advice.position.through(to_meshes[part.mesh]), 1.0);

        // On a glossy surface a turn that suits these lights puts highlights elsewhere under others.
        let turn = step(advice.normal, LONGEST_TURN / (1.0 + 4.0 * part.gloss));
        let normal = mesh.normal_mut(wedge);
        *normal = (*normal + turn.extend(0.0)).normalize_or(*normal);
    }
    for point in order {
        let position =
            mesh.points[point as usize].position + step(points[&point], LONGEST_MOVE) / scale;
        if mesh.points[point as usize].freedom == Freedom::Free
            && !paint::is_on_edge(surface, mesh, point)
            && mesh.stays_upright([point, point], position, scale)
        {
            mesh.points[point as usize].position = position;
        }
    }
}

fn step(equations: Equations, longest: f32) -> Vec3A {
    let damping = 0.03 + INERTIA / equations.stiffness.trace();
    equations.stiffness.solve(equations.pull, damping).clamp_length_max(longest)
}
