//! STL, as text or binary, converted to glTF: a mesh for each solid.

use std::path::Path;

use glam::{DVec3, Vec3};

use super::gltf::mode;
use super::import::{Import, triangulate};
use super::limits::check_triangles;
use super::text::{lines, numbers, quoted, words};
use super::{Document, Files, FormatError, decode_text};
use crate::mesh::{Attribute, Geometry, from_display};

/// STL mostly comes from CAD, where a chamfer of 45° is an edge and a curve has finer steps.
const CREASE: f32 = 30f32.to_radians();
/// The bytes of a binary file's title and count, and of each of its triangles.
const HEADER: usize = 84;
const FACET: usize = 50;

/// Triangles wind as they should, and the normals that the file states are not read.
#[derive(Debug, Default, PartialEq)]
struct Stl {
    /// Three for each triangle.
    corners: Vec<DVec3>,
    /// One for each triangle, or none at all.
    colors: Vec<[f32; 3]>,
    /// Each with its first corner.
    solids: Vec<(String, usize)>,
}

pub fn convert(bytes: &[u8], path: &Path, files: &dyn Files) -> Result<Document, FormatError> {
    let stl = Stl::parse(bytes)?;
    let mut import = Import::new(path, files, &stl.corners);
    let ends = stl.solids.iter().skip(1).map(|solid| solid.1).chain([stl.corners.len()]);
    for ((name, start), end) in stl.solids.iter().zip(ends).filter(|(own, end)| own.1 < *end) {
        let mut attributes = vec![import.positions(stl.corners[*start..end].iter().copied())];
        if !stl.colors.is_empty() {
            attributes.push(Attribute::new("COLOR_0", stl.colors.iter().flat_map(|&own| [own; 3])));
        }
        let (attributes, indices) = Attribute::indexed(&attributes);
        let solid = Geometry::derived(attributes, indices.as_chunks().0.to_vec());
        let solid = solid.with_smooth_normals(CREASE);
        let primitive = import.primitive(mode::TRIANGLES, "", solid.attributes(), solid.indices());
        import.add_mesh(name, vec![primitive]);
    }
    Ok(import.finish())
}

impl Stl {
    fn parse(bytes: &[u8]) -> Result<Self, FormatError> {
        // A binary file may start with `solid` too, but its count fits its length or holds a zero.
        let stl = match bytes.split_first_chunk::<HEADER>() {
            Some((header, body))
                if count(header) as u64 * FACET as u64 == body.len() as u64
                    || decode_text(header).contains('\0') =>
            {
                Self::of_binary(header, body)?
            }
            _ => Self::of_text(&decode_text(bytes))?,
        };
        if stl.corners.is_empty() {
            return Err(FormatError::invalid("the STL file", "it has no triangles"));
        }
        Ok(stl)
    }

    fn of_binary(header: &[u8; HEADER], body: &[u8]) -> Result<Self, FormatError> {
        let facets = body.as_chunks::<FACET>().0;
        // A writer that cannot seek leaves the count at zero.
        let count = if count(header) == 0 { facets.len() } else { count(header) };
        if count > facets.len() {
            let declared = count.saturating_mul(FACET).saturating_add(HEADER);
            return Err(FormatError::Truncated { found: HEADER + body.len(), declared });
        }
        check_triangles(count)?;
        let facets = &facets[..count];

        let mut corners = Vec::with_capacity(3 * count);
        for (index, facet) in facets.iter().enumerate() {
            for corner in facet[12..48].as_chunks::<12>().0 {
                let axes = bytemuck::cast::<_, [[u8; 4]; 3]>(*corner).map(f32::from_le_bytes);
                if !Vec3::from(axes).is_finite() {
                    let fault = "it has a position that is not finite";
                    return Err(FormatError::invalid(format!("triangle {index}"), fault));
                }
                corners.push(Vec3::from(axes).as_dvec3());
            }
        }
        Ok(Self { corners, colors: colors(header, facets), solids: vec![Default::default()] })
    }

    fn of_text(text: &str) -> Result<Self, FormatError> {
        let mut stl = Self { solids: vec![Default::default()], ..Self::default() };
        let (mut outline, mut is_open) = (Vec::new(), false);
        for (line, text) in lines(text) {
            let invalid = |fault| FormatError::invalid(format!("line {line}"), fault);
            let mut words = words(text);
            while let Some(word) = words.next() {
                let is = |keyword| word.eq_ignore_ascii_case(keyword);
                if is("vertex") {
                    outline.push(numbers(&mut words, 3).map_err(invalid)?.0.into());
                } else if is("endloop") || is("endfacet") {
                    stl.corners.extend(triangulate(&outline).into_iter().map(|own| outline[own]));
                    outline.clear();
                } else if is("solid") || is("endsolid") || is("end") {
                    is_open = is("solid");
                    let name = text.split_once(char::is_whitespace).filter(|_| is_open);
                    let name = name.map_or("", |(_, name)| name.trim());
                    stl.solids.push((name.into(), stl.corners.len()));
                    break;
                } else if is("normal") || is("color") {
                    words.nth(2);
                } else if !(is("facet") || is("outer") || is("loop")) {
                    return Err(invalid(format!("{} does not belong in STL", quoted(word))));
                }
            }
        }
        if is_open || !outline.is_empty() {
            return Err(FormatError::invalid("the STL file", "it ends before its `endsolid`"));
        }
        Ok(stl)
    }
}

fn count(header: &[u8; HEADER]) -> usize {
    u32::from_le_bytes([header[80], header[81], header[82], header[83]]) as usize
}

/// Reads the 15-bit colours of either convention: Magics, which names a default in the title and
/// clears the top bit of a colour, or VisCAM, which sets that bit and has blue where red was.
fn colors(header: &[u8; HEADER], facets: &[[u8; FACET]]) -> Vec<[f32; 3]> {
    let default = header[..80].windows(9).find_map(|title| title.strip_prefix(b"COLOR="));
    let bits = |facet: &[u8; FACET]| u16::from_le_bytes([facet[48], facet[49]]);
    // Writers that name a default and know no colours leave zeros, which would be black.
    let is_own = |bits: u16| (bits >> 15 == 0) == default.is_some();
    if facets.iter().map(bits).all(|bits| bits == 0 || !is_own(bits)) {
        return Vec::new();
    }
    let color = |bits: u16| {
        let channel = |shift: u16| f32::from(bits >> shift & 31) / 31.0;
        match (default, is_own(bits)) {
            (Some(_), true) => [0, 5, 10].map(channel),
            (None, true) => [10, 5, 0].map(channel),
            (Some(bytes), false) => [0, 1, 2].map(|index| f32::from(bytes[index]) / 255.0),
            (None, false) => [1.0; 3],
        }
    };
    facets.iter().map(|facet| color(bits(facet)).map(from_display)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "solid old café\nfacet normal 0 0 1\nouter loop\nvertex 0 0 0\n\
        vertex 1 0 0\nvertex 0 0.5 0\nendloop\nendfacet\nendsolid old café\n";
    const CORNERS: [DVec3; 3] = [DVec3::ZERO, DVec3::X, DVec3::new(0.0, 0.5, 0.0)];

    fn binary(title: &[u8], count: u32, colors: &[u16]) -> Vec<u8> {
        let mut bytes = title.to_vec();
        bytes.resize(80, b' ');
        bytes.extend(count.to_le_bytes());
        for color in colors {
            let values = [DVec3::Z].into_iter().chain(CORNERS).flat_map(|own| own.to_array());
            bytes.extend(values.flat_map(|value| (value as f32).to_le_bytes()));
            bytes.extend(color.to_le_bytes());
        }
        bytes
    }

    #[test]
    fn every_encoding_and_spelling_gives_the_same() {
        assert_eq!(Stl::parse(TEXT.as_bytes()).unwrap().solids[1], ("old café".into(), 0));
        for bytes in [
            TEXT.into(),
            format!("\u{feff}{}", TEXT.replace('\n', " \r\n\r\n\t").replace("0.5", "5E-1")).into(),
            TEXT.replace("\nvertex", " vertex").replace('\n', "\r").to_uppercase().into(),
            TEXT.replace("0 0 1", "-1.#IND00 nan nan").into(),
            format!("\u{feff}{TEXT}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            binary(b"solid, and yet binary", 1, &[0]),
            binary(b"COLOR=\xff\0\0\xff", 0, &[0]),
            [binary(b"", 1, &[0x2020]), b"\r\n".into()].concat(),
        ] {
            let stl = Stl::parse(&bytes).unwrap();
            assert_eq!((stl.corners, stl.colors), (CORNERS.into(), Vec::new()));
        }
    }

    #[test]
    fn both_conventions_of_colour_are_read() {
        let colors = |title, bits| Stl::parse(&binary(title, 2, bits)).unwrap().colors;
        assert_eq!(colors(b"", &[0xfc00, 0]), [[1.0, 0.0, 0.0], [1.0; 3]]);
        assert_eq!(colors(b"COLOR=\0\xff\0\xff", &[0x1f, 0x8000]), [[1., 0., 0.], [0., 1., 0.]]);
    }

    #[test]
    fn each_fault_is_named() {
        for (bytes, message) in [
            (
                binary(b"solid", 2, &[0]),
                "the file is shorter than its header says (134 of 184 bytes)",
            ),
            (
                TEXT.replace("0.5", "0,5").into(),
                "line 6: `0,5` is not a number; write decimals with a point",
            ),
            (
                TEXT.replace("vertex 1", "vortex 1").into(),
                "line 5: `vortex` does not belong in STL",
            ),
            (
                TEXT[..TEXT.find("endsolid").unwrap()].into(),
                "the STL file: it ends before its `endsolid`",
            ),
            (Vec::new(), "the STL file: it has no triangles"),
        ] {
            assert_eq!(Stl::parse(&bytes).unwrap_err().to_string(), message);
        }
    }
}
