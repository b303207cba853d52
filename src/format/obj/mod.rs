//! Wavefront OBJ, parsed into objects, and those into a batch for each material.

mod convert;

use std::collections::BTreeMap;

use glam::{DVec3, Vec3};
use rustc_hash::FxHashMap;

pub use self::convert::convert;
use super::gltf::MOST_WARNINGS;
use super::import::{direction, triangulate};
use super::limits::{MAX_TRIANGLES, check_triangles};
use super::text::{numbers, quoted, statements, words};
use super::{FormatError, decode_text};
use crate::mesh::{Cloud, from_display};

/// An OBJ file's content, with its indices checked and counted from 0.
#[derive(Default)]
pub struct Obj {
    /// Not a number where a line could not be read. No element uses such a one.
    pub positions: Vec<DVec3>,
    /// As long as `positions`, or empty.
    colors: Vec<[f32; 3]>,
    uvs: Vec<[f32; 2]>,
    /// Zero where a line gives no direction.
    normals: Vec<Vec3>,
    /// The line and the fault of each item that could not be read.
    unreadable: BTreeMap<(List, u32), (usize, String)>,
    libraries: Vec<String>,
    /// The first line of each kind of statement that is not read.
    unread_keywords: BTreeMap<String, usize>,
    pub objects: Vec<Object>,
}

/// What a corner's three indices point into.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum List {
    Positions,
    Uvs,
    Normals,
}

#[derive(Default)]
pub struct Object {
    name: String,
    /// Whether it comes from `g` statements, and so shades smoothly into the other groups.
    is_group: bool,
    pub batches: Vec<Batch>,
}

/// Points, lines or triangles that become one primitive.
pub struct Batch {
    material: String,
    /// Corners for each element: 1, 2 or 3.
    pub arity: usize,
    pub corners: Vec<Corner>,
}

#[derive(Clone, Copy)]
pub struct Corner {
    pub position: u32,
    /// Past the end of the list if there is none.
    uv: u32,
    shading: Shading,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
enum Shading {
    Normal(u32),
    Group(u32),
    #[default]
    Unstated,
}

/// What earlier statements have set for the elements that follow.
#[derive(Default)]
struct State {
    material: String,
    smoothing: Shading,
    /// The index of the current object, and its batch for each material and arity.
    object: usize,
    batches: Vec<FxHashMap<String, [Option<usize>; 3]>>,
    /// The object of each group name. From the first `o` statement on, groups are ignored.
    groups: FxHashMap<String, usize>,
    has_objects: bool,
    /// The number of items of each [`List`] before the current line.
    item_counts: [usize; 3],
    pass: Pass,
    corners: Vec<Corner>,
}

/// One pass reads a file, unless an element refers to an item further down.
#[derive(Clone, Copy, Default, PartialEq)]
enum Pass {
    #[default]
    ItemsAndElements,
    ItemsOnly,
    ElementsOnly,
}

impl Obj {
    pub fn parse(bytes: &[u8]) -> Result<Self, FormatError> {
        let text = decode_text(bytes);
        // One more corner takes two bytes, so only a large file needs counting first.
        if text.len() / 2 > MAX_TRIANGLES {
            check_triangles(triangle_count(&text))?;
        }
        let at = |(line, fault)| FormatError::invalid(format!("line {line}"), fault);
        let mut obj = Self::default();
        if obj.read_statements(&text, Pass::ItemsAndElements).map_err(at)? == Pass::ItemsOnly {
            obj.read_statements(&text, Pass::ElementsOnly).map_err(at)?;
        }
        obj.linearize_colors();
        for object in &mut obj.objects {
            object.batches.retain(|batch| !batch.corners.is_empty());
        }
        obj.objects.retain(|object| !object.batches.is_empty());
        match obj.unreadable.values().next() {
            Some(fault) if obj.objects.is_empty() => Err(at(fault.clone())),
            _ => Ok(obj),
        }
    }

    /// Returns the pass that it has ended in.
    fn read_statements(&mut self, text: &str, pass: Pass) -> Result<Pass, (usize, String)> {
        let mut state = State { pass, ..State::default() };
        (self.objects, self.libraries) = Default::default();
        self.start_object("", true, &mut state);
        statements(text, |line, keyword, rest| {
            self.apply_statement(line, keyword, rest, &mut state)
        })?;
        Ok(state.pass)
    }

    fn start_object(&mut self, name: &str, is_group: bool, state: &mut State) {
        state.object = self.objects.len();
        state.batches.push(FxHashMap::default());
        self.objects.push(Object { name: name.into(), is_group, batches: Vec::new() });
    }

    pub fn require_elements(&self) -> Result<(), FormatError> {
        if !self.objects.is_empty() {
            return Ok(());
        }
        let cause = self.describe_unread_statements().next().map(|first| format!(" ({first})"));
        let message = format!("it has no faces, lines or points{}", cause.unwrap_or_default());
        Err(FormatError::invalid("the OBJ file", message))
    }

    /// Returns a message for each kind of statement that is not read, in the order of the file.
    fn describe_unread_statements(&self) -> impl Iterator<Item = String> {
        let by_line: BTreeMap<_, _> =
            self.unread_keywords.iter().map(|(keyword, line)| (line, keyword)).collect();
        by_line.into_iter().map(|(line, keyword)| {
            format!("line {line}: {} statements are not read", quoted(keyword))
        })
    }

    /// Returns the vertices of a file that has nothing else, which is how scanners write OBJ.
    pub fn loose_vertices(self) -> Option<Cloud> {
        let colors = self.colors.into_iter().map(Vec3::from).collect();
        self.objects.is_empty().then_some(Cloud { positions: self.positions, colors })
    }

    fn apply_statement(
        &mut self,
        line: usize,
        keyword: &str,
        rest: &str,
        state: &mut State,
    ) -> Result<(), String> {
        match keyword {
            "v" => self.add_item(List::Positions, line, rest, state),
            "vt" => self.add_item(List::Uvs, line, rest, state),
            "vn" => self.add_item(List::Normals, line, rest, state),
            "o" => {
                state.has_objects = true;
                self.start_object(rest, false, state);
            }
            "g" if state.has_objects => {}
            "g" if let Some(&object) = state.groups.get(rest) => state.object = object,
            "g" => {
                self.start_object(rest, true, state);
                state.groups.insert(rest.into(), state.object);
            }
            "mtllib" => self.libraries.push(rest.into()),
            "usemtl" => rest.clone_into(&mut state.material),
            // Exporters write `s off` whether or not the artist meant facets.
            "s" => {
                let group = words(rest).next().and_then(|word| word.parse().ok());
                state.smoothing =
                    group.filter(|&group| group > 0).map_or(Shading::Unstated, Shading::Group);
            }
            "p" | "l" | "f" if state.pass == Pass::ItemsOnly => {}
            "p" => self.add_element(1, rest, state)?,
            "l" => self.add_element(2, rest, state)?,
            "f" => self.add_element(3, rest, state)?,
            _ if self.unread_keywords.len() > MOST_WARNINGS => {}
            _ => _ = self.unread_keywords.entry(keyword.into()).or_insert(line),
        }
        Ok(())
    }

    /// An item that cannot be read still takes its number. It is a fault once an element needs it.
    fn add_item(&mut self, list: List, line: usize, rest: &str, state: &mut State) {
        state.item_counts[list as usize] += 1;
        let parsed = match list {
            _ if state.pass == Pass::ElementsOnly => return,
            List::Positions => numbers::<6>(words(rest), 3),
            List::Uvs => numbers(words(rest).take(2), 1),
            List::Normals => numbers(words(rest).take(3), 3),
        };
        let ([x, y, z, color @ ..], count) = parsed.unwrap_or_else(|fault| {
            self.unreadable.insert((list, self.count(list) as u32), (line, fault));
            ([f64::NAN; 6], 0)
        });
        match list {
            List::Uvs => self.uvs.push([x as f32, 1.0 - y as f32]),
            List::Normals => self.normals.push(direction(DVec3::new(x, y, z)).unwrap_or_default()),
            List::Positions => {
                if count == 6 || !self.colors.is_empty() {
                    self.colors.resize(self.positions.len(), [1.0; 3]);
                    self.colors.push(if count == 6 { color.map(|c| c as f32) } else { [1.0; 3] });
                }
                self.positions.push(DVec3::new(x, y, z));
            }
        }
    }

    fn count(&self, list: List) -> usize {
        match list {
            List::Positions => self.positions.len(),
            List::Uvs => self.uvs.len(),
            List::Normals => self.normals.len(),
        }
    }

    /// Reads the index at the start of `rest`, and moves past it and its slash.
    #[inline]
    fn index(
        &self,
        list: List,
        preceding_count: usize,
        rest: &mut &str,
    ) -> Result<Option<u32>, String> {
        let end = rest.bytes().position(|byte| byte == b'/').unwrap_or(rest.len());
        let part = &rest[..end];
        *rest = rest.get(end + 1..).unwrap_or_default();
        if part.is_empty() {
            return Ok(None);
        }
        let number: i64 = part.parse().map_err(|_| format!("{} is not an index", quoted(part)))?;
        let count = self.count(list) as i64;
        let index = if number < 0 { preceding_count as i64 + number } else { number - 1 };
        if !(0..count).contains(&index) || !self.unreadable.is_empty() {
            self.check_index(list, number, index)?;
        }
        Ok(Some(index as u32))
    }

    #[cold]
    fn check_index(&self, list: List, number: i64, index: i64) -> Result<(), String> {
        let kind = ["vertex", "texture coordinate", "normal"][list as usize];
        let count = self.count(list) as i64;
        if !(0..count).contains(&index) {
            return Err(format!("{kind} {number} does not exist; the file has {count}"));
        }
        match self.unreadable.get(&(list, index as u32)) {
            // Exporters write NaN for a face without area, and a normal can be made again.
            Some((line, fault)) if list != List::Normals => {
                Err(format!("it needs the {kind} on line {line}, where {fault}"))
            }
            _ => Ok(()),
        }
    }

    fn add_element(&mut self, arity: usize, rest: &str, state: &mut State) -> Result<(), String> {
        let State { material, smoothing, object, batches, item_counts, pass, corners, .. } = state;
        let batches = &mut batches[*object];
        corners.clear();
        for mut word in words(rest) {
            let mut index = |list| self.index(list, item_counts[list as usize], &mut word);
            let mut parse_corner = || -> Result<Corner, String> {
                Ok(Corner {
                    position: index(List::Positions)?.ok_or("a corner has no vertex")?,
                    uv: index(List::Uvs)?.unwrap_or(u32::MAX),
                    shading: index(List::Normals)?.map_or(*smoothing, Shading::Normal),
                })
            };
            match parse_corner() {
                Ok(corner) => corners.push(corner),
                // It may refer to a later item. If not, the second pass reports it.
                Err(_) if *pass == Pass::ItemsAndElements => {
                    *pass = Pass::ItemsOnly;
                    return Ok(());
                }
                Err(message) => return Err(message),
            }
        }

        let all = &mut self.objects[*object].batches;
        let index = batches.get(material).and_then(|known| known[arity - 1]).unwrap_or_else(|| {
            batches.entry(material.clone()).or_default()[arity - 1] = Some(all.len());
            all.push(Batch { material: material.clone(), arity, corners: Vec::new() });
            all.len() - 1
        });
        let batch = &mut all[index].corners;
        if arity == 3 && corners.len() > 3 {
            let outline: Vec<_> =
                corners.iter().map(|c| self.positions[c.position as usize]).collect();
            batch.extend(triangulate(&outline).into_iter().map(|corner| corners[corner]));
        } else {
            batch.extend(corners.windows(arity).flatten());
        }
        Ok(())
    }

    /// Vertex colours are display-encoded, and run up to 1 or up to 255.
    fn linearize_colors(&mut self) {
        let colors = self.colors.as_flattened_mut();
        let scale = if colors.iter().any(|&value| value > 2.0) { 255.0 } else { 1.0 };
        for color in colors {
            *color = from_display((*color / scale).clamp(0.0, 1.0));
        }
    }
}

fn triangle_count(text: &str) -> usize {
    let mut count = 0;
    _ = statements(text, |_, keyword, rest| {
        count += if keyword == "f" { words(rest).skip(2).count() } else { 0 };
        Ok(())
    });
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    fn triangles(text: &str) -> Vec<u32> {
        let obj = Obj::parse(text.as_bytes()).unwrap();
        obj.objects[0].batches[0].corners.iter().map(|corner| corner.position).collect()
    }

    #[test]
    fn spelling_does_not_change_the_result() {
        let untidy =
            "\u{feff}  V\t0 0 0 # origin\r\nv 1 0 0\rv 0 1 0\n# path\\\nf -3 \\\n -2  -1\\";
        assert_eq!(triangles(untidy), [0, 1, 2]);
    }

    #[test]
    fn an_unreadable_vertex_keeps_its_number_and_matters_only_if_it_is_used() {
        assert_eq!(triangles("v 0 0 0\nv 3.1+e2 0 0\nv 1 0 0\nv 0 1 0\nf 1 3 4"), [0, 2, 3]);
    }

    #[test]
    fn a_negative_index_counts_from_its_line_beside_a_forward_reference() {
        assert_eq!(triangles("v 0 0 0\nf -1 2 3\nv 1 0 0\nv 0 1 0"), [0, 1, 2]);
    }

    #[test]
    fn a_fault_names_its_line() {
        for (text, message) in [
            ("v 0 0 0\nf 1 1 2", "line 2: vertex 2 does not exist; the file has 1"),
            ("v 0,5 0 0", "line 1: `0,5` is not a number; write decimals with a point"),
            (
                "v 0 0 0\nv 1e60 0 0\nf 1 1 2",
                "line 3: it needs the vertex on line 2, where `1e60` is not a finite number",
            ),
        ] {
            assert_eq!(Obj::parse(text.as_bytes()).err().unwrap().to_string(), message);
        }
    }

    #[test]
    fn triangles_are_counted_without_being_read() {
        assert_eq!(triangle_count("v 1 2 3\nF 1 2 3 4 \\\n 5 # 6\nl 1 2 3\nf 1"), 3);
    }
}
