//! Which vertices are the same, which triangles meet at them, and what is connected.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::Attribute;

/// A table with a row of bits for each vertex, to find the vertices that are equal in it.
pub struct Rows {
    count: usize,
    /// Each with its width.
    columns: Vec<(usize, Vec<u32>)>,
}

impl Rows {
    /// Returns a table of the `count` vertices of `attributes`.
    pub fn of<'a>(attributes: impl IntoIterator<Item = &'a Attribute>, count: usize) -> Self {
        // Adding zero turns -0 into 0, the only two finite floats that are equal with other bits.
        let bits = |values: &[f32]| values.iter().map(|value| (value + 0.0).to_bits()).collect();
        let columns = attributes.into_iter().map(|found| (found.width, bits(&found.values)));
        Self { count, columns: columns.collect() }
    }

    /// Adds one number to each row.
    pub fn add_column(&mut self, values: &[u32]) {
        self.columns.push((1, values.to_vec()));
    }

    /// Numbers the distinct rows as they appear. Returns each row's class and each class's first row.
    pub fn classes(&self) -> (Vec<u32>, Vec<u32>) {
        let width: usize = self.columns.iter().map(|(width, _)| width).sum();
        let mut table = Vec::with_capacity(width * self.count);
        for row in 0..self.count {
            for (width, values) in &self.columns {
                table.extend_from_slice(&values[row * width..][..*width]);
            }
        }
        let bits = |row: u32| &table[row as usize * width..][..width];
        let hash = |row: u32| FxBuildHasher.hash_one(bits(row));
        // Holding each class as its first row keeps a large table within the caches for longer.
        let mut seen: HashTable<u32> = HashTable::with_capacity(self.count);
        let (mut classes, mut firsts) = (Vec::with_capacity(self.count), Vec::new());
        for row in 0..self.count as u32 {
            let entry = seen.entry(hash(row), |&old| bits(old) == bits(row), |&old| hash(old));
            let first = *entry.or_insert(row).get();
            if first == row {
                classes.push(firsts.len() as u32);
                firsts.push(row);
            } else {
                classes.push(classes[first as usize]);
            }
        }
        (classes, firsts)
    }

    /// Returns the first row that equals each row.
    pub fn first_equal(&self) -> Vec<u32> {
        let (classes, firsts) = self.classes();
        classes.into_iter().map(|class| firsts[class as usize]).collect()
    }
}

/// The corners at each vertex. Corner `c` is corner `c % 3` of triangle `c / 3`.
pub struct Incidence {
    starts: Vec<u32>,
    corners: Vec<u32>,
}

impl Incidence {
    /// Sorts the corners of a triangle list by their vertex.
    pub fn new(indices: &[u32], vertex_count: usize) -> Self {
        let mut starts = vec![0; vertex_count + 1];
        for &vertex in indices {
            starts[vertex as usize] += 1;
        }
        for vertex in 1..=vertex_count {
            starts[vertex] += starts[vertex - 1];
        }
        let mut corners = vec![0; indices.len()];
        for (corner, &vertex) in indices.iter().enumerate().rev() {
            starts[vertex as usize] -= 1;
            corners[starts[vertex as usize] as usize] = corner as u32;
        }
        Self { starts, corners }
    }

    /// Returns the corners at `vertex`, in rising order.
    pub fn corners(&self, vertex: u32) -> &[u32] {
        let vertex = vertex as usize;
        &self.corners[self.starts[vertex] as usize..self.starts[vertex + 1] as usize]
    }

    /// Returns the corners of `indices` whose edge runs from `from` to `to`.
    pub fn edges(&self, indices: &[u32], from: u32, to: u32) -> impl Iterator<Item = u32> {
        // Looking at the end with fewer corners keeps the rim of a large fan linear.
        let at_start = self.corners(from).len() <= self.corners(to).len();
        let (near, far, step) = if at_start { (from, to, 1) } else { (to, from, 2) };
        self.corners(near).iter().filter_map(move |&corner| {
            let other = corner - corner % 3 + (corner + step) % 3;
            (indices[other as usize] == far).then_some(if at_start { corner } else { other })
        })
    }
}

/// Union-find over the numbers below a count. A set is named by its lowest member.
pub struct DisjointSets(Vec<u32>);

impl DisjointSets {
    /// Returns `count` sets of one member each.
    pub fn new(count: usize) -> Self {
        Self((0..count as u32).collect())
    }

    /// Returns the name of the set with `member`.
    pub fn find(&mut self, mut member: u32) -> u32 {
        while self.0[member as usize] != member {
            self.0[member as usize] = self.0[self.0[member as usize] as usize];
            member = self.0[member as usize];
        }
        member
    }

    /// Joins the sets with `a` and `b`.
    pub fn join(&mut self, a: u32, b: u32) {
        let (a, b) = (self.find(a), self.find(b));
        self.0[a.max(b) as usize] = a.min(b);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edges_are_directed_from_either_end() {
        let fan = [0, 1, 2, 0, 2, 3, 0, 3, 4];
        let incidence = Incidence::new(&fan, 5);
        let edges = |from, to| incidence.edges(&fan, from, to).collect::<Vec<_>>();
        assert_eq!(incidence.corners(0), [0, 3, 6]);
        assert_eq!((edges(0, 2), edges(2, 0), edges(1, 0)), (vec![3], vec![2], vec![]));
    }
}
