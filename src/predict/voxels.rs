//! The cells of a 48³ grid around the unit sphere that a surface passes through.

use glam::{USizeVec3, Vec3};

/// Cells along a side.
pub const SIDE: usize = 48;

/// A bit along X for each Z and Y.
#[derive(Clone)]
pub struct Voxels(Vec<u64>);

/// The first and the last filled cell of each line along each axis.
pub struct Outside([Vec<[u8; 2]>; 3]);

fn cell(point: Vec3) -> USizeVec3 {
    ((point + 1.0) * (SIDE as f32 / 2.0))
        .min(Vec3::splat(SIDE as f32 - 1.0))
        .as_uvec3()
        .as_usizevec3()
}

/// Returns the number of the line along `axis` through a cell.
fn line(cell: USizeVec3, axis: usize) -> usize {
    cell[(axis + 2) % 3] * SIDE + cell[(axis + 1) % 3]
}

impl Voxels {
    pub fn of(positions: &[Vec3], triangles: &[[u32; 3]]) -> Self {
        let mut voxels = Self(vec![0; SIDE * SIDE]);
        let steps =
            |from: Vec3, to: Vec3| ((to - from).abs().max_element() * 0.7 * SIDE as f32) as u32;
        for triangle in triangles {
            let [a, b, c] = triangle.map(|vertex| positions[vertex as usize]);
            // Rows run from the shortest side to the corner across it, so a sliver takes few samples.
            let turns =
                [(steps(b, c), [a, b, c]), (steps(c, a), [b, c, a]), (steps(a, b), [c, a, b])];
            let rows = turns[0].0.max(turns[1].0).max(turns[2].0) + 1;
            let (_, [apex, left, right]) =
                turns.into_iter().min_by_key(|turn| turn.0).unwrap_or(turns[0]);
            for row in 0..rows {
                let [from, to] =
                    [left, right].map(|end| apex.lerp(end, (row as f32 + 0.5) / rows as f32));
                let count = steps(from, to) + 1;
                let step = (to - from) / count as f32;
                for sample in 0..count {
                    let cell = cell(from + step * (sample as f32 + 0.5));
                    voxels.0[line(cell, 0)] |= 1 << cell.x;
                }
            }
        }
        voxels
    }

    /// Returns the filled cells.
    pub fn cells(&self) -> impl Iterator<Item = USizeVec3> {
        self.0.iter().enumerate().flat_map(|(line, &bits)| {
            let rest = std::iter::successors(Some(bits), |bits| Some(bits & bits.wrapping_sub(1)));
            let along = rest.take_while(|&bits| bits != 0).map(u64::trailing_zeros);
            along.map(move |x| USizeVec3::new(x as usize, line % SIDE, line / SIDE))
        })
    }

    pub fn outside(&self) -> Outside {
        let mut lines = [(); 3].map(|()| vec![[u8::MAX, 0]; SIDE * SIDE]);
        for cell in self.cells() {
            for (axis, lines) in lines.iter_mut().enumerate() {
                let [first, last] = &mut lines[line(cell, axis)];
                (*first, *last) = ((*first).min(cell[axis] as u8), (*last).max(cell[axis] as u8));
            }
        }
        Outside(lines)
    }
}

impl Outside {
    /// Returns from how many of the six sides a point is in plain sight, give or take a cell.
    pub fn sides(&self, point: Vec3) -> u8 {
        let cell = cell(point);
        let sides = |axis: usize| {
            let ([first, last], own) = (self.0[axis][line(cell, axis)], cell[axis] as u8);
            u8::from(own <= first.saturating_add(1)) + u8::from(own + 1 >= last)
        };
        sides(0) + sides(1) + sides(2)
    }

    /// Returns the area and the perimeter of the three silhouettes together, in cells.
    pub fn silhouettes(&self) -> [f32; 2] {
        let (mut area, mut perimeter) = (0, 0);
        for lines in &self.0 {
            let is_filled =
                |line: usize| lines.get(line).is_some_and(|[first, last]| first <= last);
            for line in (0..lines.len()).filter(|&line| is_filled(line)) {
                let around = [line + 1, line + SIDE, line.wrapping_sub(1), line.wrapping_sub(SIDE)];
                area += 1;
                perimeter += around.into_iter().filter(|&line| !is_filled(line)).count();
            }
        }
        [area as f32, perimeter as f32]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_square_fills_its_layer_and_hides_what_is_between_two() {
        let square = |z: f32| {
            [[-0.49, -0.49], [0.49, -0.49], [0.49, 0.49], [-0.49, 0.49]]
                .map(|[x, y]| Vec3::new(x, y, z))
        };
        let positions = [square(-0.51), square(0.01), square(0.51)].concat();
        let triangles =
            [0, 4, 8].map(|base| [[base, base + 1, base + 2], [base, base + 2, base + 3]]);
        let voxels = Voxels::of(&positions, triangles.as_flattened());
        let middle: Vec<_> = voxels.cells().filter(|cell| cell.z == 24).collect();
        assert!(middle.iter().all(|cell| (12..36).contains(&cell.x) && (12..36).contains(&cell.y)));
        assert!(middle.len() > 24 * 24 - 10 && voxels.cells().count() == 3 * middle.len());
        let sides = |z| voxels.outside().sides(Vec3::new(0.0, 0.0, z));
        assert_eq!([sides(0.01), sides(0.51)], [0, 1]);
    }
}
