//! The record of all collapses, as a forest over the source's points whose roots are today's points.
//!
//! A face is alive while its corners have three different roots. That makes any root safe to
//! split, in any order (Kim and Lee, *Truly Selective Refinement of Progressive Meshes*, 2001).

use std::collections::BinaryHeap;

use glam::{Vec3A, Vec4};

use super::importance::Importance;
use super::surface::{Freedom, Part, SourceWedge, Surface};
use super::{NONE, paint};

/// How much dearer a repair makes the collapses near it.
const CAUTION: f32 = 2.0;
/// The least cosine of the angle that a face may turn by in one move.
const UPRIGHT: f32 = 0.2;

/// What a collapse costs.
#[derive(Clone, Copy)]
pub struct Bill {
    /// What it is ranked by: its error, and a toll for straying.
    pub price: f32,
    pub error: f32,
    /// See [`Point::drift`].
    pub drift: f32,
}

pub struct Hierarchy {
    /// The source's points, then those that collapses made, each after its children.
    pub points: Vec<Point>,
    pub wedges: Vec<Wedge>,
    /// One for each wedge and group.
    pub values: Vec<Vec4>,
    pub faces: Vec<Face>,
    /// The triangles drawn: living faces, once for each instance.
    pub drawn: usize,
    /// The same for each mesh.
    pub mesh_triangle_counts: Vec<usize>,
    /// The error that all collapses in the forest are estimated to cause together.
    pub spent: f64,
    /// The faces that each collapse removed.
    removed: Vec<u32>,
    groups: usize,
}

pub struct Point {
    pub position: Vec3A,
    pub importance: Importance,
    /// The living faces around it, if it is a root.
    pub fan: Vec<u32>,
    /// The source point nearest to it among its descendants.
    pub origin: u32,
    /// Multiplies the price of its collapses.
    pub caution: f32,
    /// Multiplies it too, by the settings of its mesh.
    pub cost_scale: f32,
    /// The point that it must not collapse with again.
    pub veto: u32,
    pub freedom: Freedom,
    /// About how far the surface around it is from the source, in the surface's units.
    pub drift: f32,
    /// Whether the surface around it can show as a sliver against nothing.
    pub is_bare: bool,
    /// The most [contrast](paint::contrast) that one of its source points had.
    pub contrast: f32,
    parent: u32,
    birth: Option<Birth>,
    /// Whether it was split again, and so is no longer part of the forest.
    undone: bool,
}

#[derive(Clone, Copy)]
struct Birth {
    children: [u32; 2],
    price: f32,
    /// Its part of [`Hierarchy::spent`].
    error: f32,
    /// A range of [`Hierarchy::removed`].
    removed: [u32; 2],
}

#[derive(Clone, Copy)]
pub struct Wedge {
    pub point: u32,
    /// A source wedge that it descends from.
    origin: u32,
    parent: u32,
}

#[derive(Clone, Copy)]
pub struct Face {
    pub points: [u32; 3],
    pub wedges: [u32; 3],
    pub alive: bool,
}

impl Face {
    /// Returns which corner `point` is.
    pub fn corner(&self, point: u32) -> usize {
        usize::from(self.points[1] == point) + 2 * usize::from(self.points[2] == point)
    }
}

impl Hierarchy {
    pub fn new(surface: &Surface) -> Self {
        let points = surface.points.iter().zip(0..).map(|(source, index)| Point {
            position: source.position,
            importance: Importance::default(),
            fan: surface.incidence.corners(index).iter().map(|corner| corner / 3).collect(),
            origin: index,
            caution: 1.0,
            cost_scale: 1.0,
            veto: NONE,
            freedom: source.freedom,
            drift: 0.0,
            is_bare: false,
            contrast: 0.0,
            parent: NONE,
            birth: None,
            undone: false,
        });
        let wedges = surface.wedges.iter().zip(0..).map(|(source, origin)| Wedge {
            point: source.point,
            origin,
            parent: NONE,
        });
        let faces = surface.faces.iter().zip(&surface.face_points).map(|(&wedges, &points)| Face {
            points,
            wedges,
            alive: true,
        });
        let mut mesh_triangle_counts = vec![0; surface.scene.meshes.len()];
        for part in (0..surface.faces.len() as u32).map(|face| surface.part_of_face(face)) {
            mesh_triangle_counts[part.mesh] += part.instances;
        }
        let mut mesh = Self {
            points: points.collect(),
            wedges: wedges.collect(),
            values: surface.values.clone(),
            faces: faces.collect(),
            drawn: mesh_triangle_counts.iter().sum(),
            mesh_triangle_counts,
            spent: 0.0,
            removed: Vec::new(),
            groups: surface.groups.len(),
        };
        for point in 0..mesh.points.len() {
            mesh.points[point].contrast = paint::contrast(surface, &mesh, point as u32);
        }
        mesh
    }

    /// Sets the importance of the source's points and their ancestors, for a new size.
    pub fn weigh(&mut self, of_source: Vec<Importance>, zoom: f32) {
        // Errors of shading go with the square of the size, and those of outlines with its cube.
        let shrink = zoom * zoom * zoom.sqrt();
        self.spent *= f64::from(shrink);
        for index in 0..self.points.len() {
            let of_children =
                |birth: Birth| birth.children.map(|child| self.points[child as usize].importance.0);
            let sum = self.points[index].birth.map(of_children).map(|[a, b]| Importance(a + b));
            let point = &mut self.points[index];
            point.importance = of_source.get(index).copied().or(sum).unwrap_or_default();
            if let Some(birth) = &mut point.birth {
                (birth.price, birth.error) = (birth.price * shrink, birth.error * shrink);
            }
            (point.caution, point.veto) = (point.caution.sqrt(), NONE);
        }
    }

    pub fn values(&self, wedge: u32) -> &[Vec4] {
        &self.values[wedge as usize * self.groups..][..self.groups]
    }

    /// Returns a source wedge that `wedge` descends from, which tells its part and its chart.
    pub fn origin(&self, surface: &Surface, wedge: u32) -> SourceWedge {
        surface.wedges[self.wedges[wedge as usize].origin as usize]
    }

    pub fn part<'a>(&self, surface: &'a Surface, wedge: u32) -> &'a Part<'a> {
        &surface.parts[self.origin(surface, wedge).part as usize]
    }

    pub fn corners(&self, face: &Face) -> [Vec3A; 3] {
        face.points.map(|point| self.points[point as usize].position)
    }

    pub fn normal_mut(&mut self, wedge: u32) -> &mut Vec4 {
        &mut self.values[wedge as usize * self.groups]
    }

    /// Returns whether two points, or one named twice, can move to `position` and turn no face over.
    pub fn stays_upright(&self, ends: [u32; 2], position: Vec3A, scale: f32) -> bool {
        let single = ends[0] == ends[1];
        [(ends[0], ends[1]), (ends[1], ends[0])].into_iter().skip(usize::from(single)).all(
            |(end, other)| {
                let faces =
                    self.points[end as usize].fan.iter().map(|&face| &self.faces[face as usize]);
                faces.filter(|face| single || !face.points.contains(&other)).all(|face| {
                    let mut corners = self.corners(face).map(|corner| corner * scale);
                    let before = normal(corners);
                    corners[face.corner(end)] = position * scale;
                    let after = normal(corners);
                    let longest = corners[1]
                        .distance_squared(corners[0])
                        .max(corners[2].distance_squared(corners[0]));
                    let has_area = |normal: Vec3A| normal.length() > longest * 1e-5;
                    !has_area(before)
                        || has_area(after)
                            && after.dot(before) > UPRIGHT * after.length() * before.length()
                })
            },
        )
    }

    /// Returns the points that have faces.
    pub fn living_points(&self) -> impl Iterator<Item = u32> {
        (0..).zip(&self.points).filter(|(_, point)| !point.fan.is_empty()).map(|(index, _)| index)
    }

    /// Adds a wedge at the point that the next collapse makes, as the parent of `children`.
    pub fn merge_wedges(&mut self, children: [u32; 2], values: impl Iterator<Item = Vec4>) {
        let (wedge, origin) = (self.wedges.len() as u32, self.wedges[children[0] as usize].origin);
        self.wedges.push(Wedge { point: self.points.len() as u32, origin, parent: NONE });
        self.values.extend(values);
        children.iter().for_each(|&child| self.wedges[child as usize].parent = wedge);
    }

    /// Replaces two points, whose wedges have been merged, by one at `position`, and returns it.
    pub fn collapse(
        &mut self,
        surface: &Surface,
        children: [u32; 2],
        position: Vec3A,
        Bill { price, error, drift }: Bill,
    ) -> u32 {
        let (merged, first_removed) = (self.points.len() as u32, self.removed.len() as u32);
        let drawn = self.drawn;
        let [mut fan, other] =
            children.map(|child| std::mem::take(&mut self.points[child as usize].fan));
        fan.extend(other);
        fan.retain(|&index| {
            let face = &mut self.faces[index as usize];
            if !children.iter().all(|child| face.points.contains(child)) {
                let corner = face.corner(children[0]) + face.corner(children[1]);
                face.points[corner] = merged;
                face.wedges[corner] = self.wedges[face.wedges[corner] as usize].parent;
            } else if std::mem::replace(&mut face.alive, false) {
                self.removed.push(index);
                let part = surface.part_of_face(index);
                self.drawn -= part.instances;
                self.mesh_triangle_counts[part.mesh] -= part.instances;
                face.points
                    .iter()
                    .for_each(|&point| self.points[point as usize].fan.retain(|&own| own != index));
            }
            face.alive
        });

        let [a, b] = children.map(|child| &self.points[child as usize]);
        let distance = |point: &Point| {
            surface.points[point.origin as usize].position.distance_squared(position)
        };
        let share = b.importance.area() / (a.importance.area() + b.importance.area()).max(1e-20);
        let caution = a.caution + (b.caution - a.caution) * share;
        let error = error / caution * (drawn - self.drawn) as f32 / 2.0;
        self.spent += f64::from(error);
        self.points.push(Point {
            position,
            importance: Importance(a.importance.0 + b.importance.0),
            fan,
            origin: if distance(a) <= distance(b) { a.origin } else { b.origin },
            caution,
            cost_scale: a.cost_scale,
            veto: NONE,
            freedom: a.freedom.max(b.freedom),
            drift,
            is_bare: a.is_bare || b.is_bare,
            contrast: a.contrast.max(b.contrast),
            parent: NONE,
            birth: Some(Birth {
                children,
                price,
                error,
                removed: [first_removed, self.removed.len() as u32],
            }),
            undone: false,
        });
        children.iter().for_each(|&child| self.points[child as usize].parent = merged);
        merged
    }

    /// Splits the dearest roots until no more than `budget` is spent, or none is left.
    pub fn split_dearest(&mut self, surface: &Surface, budget: f64) {
        let priced = |mesh: &Self, point: u32| {
            Some((mesh.points[point as usize].birth?.price.to_bits(), point))
        };
        let roots = (0..self.points.len() as u32).filter(|&point| self.is_root(point));
        let mut queue: BinaryHeap<(u32, u32)> =
            roots.filter_map(|point| priced(self, point)).collect();
        let mut freed = Vec::new();
        while self.spent > budget
            && let Some((_, point)) = queue.pop()
        {
            self.split(surface, point, &mut freed);
            queue.extend(freed.drain(..).filter_map(|child| priced(self, child)));
        }
    }

    /// Splits the newest root of each set of source points, and makes it more cautious, until `most`
    /// triangles are drawn. Returns whether any could be split.
    pub fn split_at(&mut self, surface: &Surface, suspects: &[&[u32]], most: usize) -> bool {
        let roots_of = |points: &&[u32]| {
            points.iter().filter(|&&point| point != NONE).map(|&point| self.root(point)).collect()
        };
        let suspects: Vec<Vec<u32>> = suspects.iter().map(roots_of).collect();
        let mut freed = Vec::new();
        for roots in suspects {
            if self.drawn > most {
                break;
            }
            // One split may mend several faults; the next reading tells.
            if roots.iter().all(|&root| self.is_root(root))
                && let Some((root, birth)) = roots
                    .iter()
                    .filter_map(|&root| Some((root, self.points[root as usize].birth?)))
                    .max_by_key(|found| found.0)
            {
                let caution = self.points[root as usize].caution * CAUTION;
                self.split(surface, root, &mut freed);
                for (child, other) in
                    birth.children.into_iter().zip(birth.children.into_iter().rev())
                {
                    let child = &mut self.points[child as usize];
                    (child.caution, child.veto) = (child.caution.max(caution), other);
                }
            }
        }
        !freed.is_empty()
    }

    /// Splits a root, and then any neighbour that this leaves with a face turned over.
    /// Adds the points that become roots to `freed`.
    fn split(&mut self, surface: &Surface, root: u32, freed: &mut Vec<u32>) {
        let mut pending = vec![root];
        while let Some(point) = pending.pop() {
            let Some(birth) = self.points[point as usize].birth.filter(|_| self.is_root(point))
            else {
                continue;
            };
            let mut fan = std::mem::take(&mut self.points[point as usize].fan);
            self.points[point as usize].undone = true;
            self.spent -= f64::from(birth.error);
            birth.children.iter().for_each(|&child| self.points[child as usize].parent = NONE);
            freed.extend(birth.children);
            fan.extend(&self.removed[birth.removed[0] as usize..birth.removed[1] as usize]);

            for index in fan {
                let old = self.faces[index as usize];
                let old_normal = normal(self.corners(&old));
                let points = surface.face_points[index as usize].map(|point| self.root(point));
                let wedges = [0, 1, 2].map(|corner| {
                    self.wedge_at(surface.faces[index as usize][corner], points[corner])
                });
                let face = Face { points, wedges, alive: true };
                self.faces[index as usize] = face;
                if !old.alive {
                    let part = surface.part_of_face(index);
                    self.drawn += part.instances;
                    self.mesh_triangle_counts[part.mesh] += part.instances;
                }
                for point in
                    points.into_iter().filter(|point| !old.alive || !old.points.contains(point))
                {
                    self.points[point as usize].fan.push(index);
                }
                if normal(self.corners(&face)).dot(old_normal) <= 0.0 {
                    // A neighbour that is newer than the split point is what has changed since.
                    pending.extend(points.into_iter().max().filter(|&newest| newest > point));
                }
            }
        }
    }

    fn is_root(&self, point: u32) -> bool {
        let point = &self.points[point as usize];
        point.parent == NONE && !point.undone
    }

    pub fn root(&self, mut point: u32) -> u32 {
        while self.points[point as usize].parent != NONE {
            point = self.points[point as usize].parent;
        }
        point
    }

    /// Returns the ancestor at `root` of a source wedge. One whose faces were all gone has none, and gets a copy.
    fn wedge_at(&mut self, mut wedge: u32, root: u32) -> u32 {
        while self.wedges[wedge as usize].point != root {
            let Wedge { parent, origin, .. } = self.wedges[wedge as usize];
            if parent == NONE || self.points[self.wedges[parent as usize].point as usize].undone {
                self.wedges[wedge as usize].parent = self.wedges.len() as u32;
                self.wedges.push(Wedge { point: root, origin, parent: NONE });
                let values = wedge as usize * self.groups;
                self.values.extend_from_within(values..values + self.groups);
            }
            wedge = self.wedges[wedge as usize].parent;
        }
        wedge
    }
}

/// Returns a triangle's normal, as long as twice its area.
pub fn normal([a, b, c]: [Vec3A; 3]) -> Vec3A {
    (b - a).cross(c - a)
}
