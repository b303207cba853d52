//! PLY, as text or binary: its elements as columns, and the points and faces among them.

mod convert;

use glam::DVec3;
use ply_rs_bw::parser::{Parser, Reader};
use ply_rs_bw::ply::{
    ElementDef, Encoding, Header, Property, PropertyAccess, PropertyAccessResult, PropertyType,
};

pub use self::convert::convert;
use super::columns::{self, Column};
use super::import::triangulate;
use super::limits::{check_elements, check_triangles};
use super::text::{lines, number};
use super::{FormatError, decode_text};
use crate::mesh::{Cloud, strip_triangles};

const END_OF_HEADER: &[u8] = b"end_header";
const VERTEX_INDICES: &str = "vertex_indices";

/// Every property of a file's `vertex`, `face` and `edge` elements.
#[derive(Debug, Default)]
pub struct Ply {
    vertices: Vec<Column>,
    faces: Vec<Column>,
    edges: Vec<Column>,
    /// The image files that comments in the header name.
    textures: Vec<String>,
    /// The names of any other elements.
    unread: Vec<String>,
}

/// A corner of one of the triangles that the faces split into.
struct Corner {
    vertex: u32,
    face: u32,
    /// Its place among the corners of all faces.
    slot: u32,
}

impl Ply {
    pub fn parse(bytes: &[u8]) -> Result<Self, FormatError> {
        // In UTF-16 the header's end shows only once the file is decoded.
        let decoded = split(bytes).is_none().then(|| decode_text(bytes));
        let (head, mut body) = split(decoded.as_deref().map_or(bytes, str::as_bytes))
            .ok_or_else(|| FormatError::invalid("the PLY header", "it has no `end_header` line"))?;
        let head = decode_text(head);
        let header = parse_header(&head)?;
        for element in header.elements.values() {
            check_elements(element.count, &format!("`{}` elements", element.name))?;
        }

        let text = decode_text(if header.encoding == Encoding::Ascii { body } else { &[] });
        let lines_before = lines(&head).last().map_or(0, |(line, _)| line);
        let mut rows =
            lines(&text).filter(|(_, text)| !text.starts_with('#') && !text.starts_with("comment"));
        let place = |line: usize| format!("line {}", lines_before + line);
        let mut ply = Self { textures: list_texture_names(&head), ..Self::default() };
        for element in header.elements.values().filter(|element| !element.properties.is_empty()) {
            let mut columns: Vec<Column> =
                element.properties.keys().map(|name| Column::named(name)).collect();
            for row in 0..element.count {
                let cut_short = || {
                    let fault = format!("the file ends after {row} of {}", element.count);
                    FormatError::invalid(format!("element `{}`", element.name), fault)
                };
                if header.encoding == Encoding::Ascii {
                    let (line, text) = rows.next().ok_or_else(cut_short)?;
                    read_text(text, element, &mut columns)
                        .map_err(|fault| FormatError::invalid(place(line), fault))?;
                } else {
                    read_binary(&mut body, header.encoding, element, &mut columns)
                        .ok_or_else(cut_short)?;
                }
            }
            match element.name.as_str() {
                "vertex" => ply.vertices = columns,
                "face" => ply.append_faces(columns)?,
                "tristrips" => ply.append_faces(expand_strips(columns))?,
                "edge" => ply.edges = columns,
                other => ply.unread.extend((element.count > 0).then(|| other.into())),
            }
        }
        match rows.next() {
            Some((line, _)) => {
                Err(FormatError::invalid(place(line), "there are more rows than the header counts"))
            }
            None => Ok(ply),
        }
    }

    /// Adds the rows of a `face` or `tristrips` element to the faces.
    fn append_faces(&mut self, mut columns: Vec<Column>) -> Result<(), FormatError> {
        if columns.iter().all(|column| column.values.is_empty() && column.lengths.is_empty()) {
            return Ok(());
        }
        let invalid = |message| FormatError::invalid("element `face`", message);
        let indices =
            find_index_list(&columns).ok_or_else(|| invalid("it has no list of vertex indices"))?;
        columns[indices].name = VERTEX_INDICES.into();
        if self.faces.is_empty() {
            self.faces = columns;
        } else if self.faces.iter().map(|old| &old.name).eq(columns.iter().map(|new| &new.name)) {
            for (old, new) in self.faces.iter_mut().zip(columns) {
                old.values.extend(new.values);
                old.lengths.extend(new.lengths);
            }
        } else {
            return Err(invalid("its properties differ from those of `tristrips`"));
        }
        Ok(())
    }

    pub fn cloud(&self) -> Result<Cloud, FormatError> {
        columns::cloud(&self.vertices)
    }

    /// Returns the faces as triangles over the points of [`Self::cloud`].
    pub fn triangles(&self, cloud: &Cloud) -> Result<Vec<[u32; 3]>, FormatError> {
        let vertices: Vec<u32> =
            self.corners(&cloud.positions)?.iter().map(|corner| corner.vertex).collect();
        Ok(vertices.as_chunks().0.to_vec())
    }

    /// Splits the faces into triangles, and leaves out those at a position that is not finite.
    fn corners(&self, positions: &[DVec3]) -> Result<Vec<Corner>, FormatError> {
        let Some(Column { values, lengths, .. }) = self.outlines() else { return Ok(Vec::new()) };
        check_triangles(lengths.iter().map(|&length| length.saturating_sub(2) as usize).sum())?;
        let (mut start, mut corners) = (0, Vec::new());
        for (face, &length) in (0..).zip(lengths) {
            let own = &values[start..][..length as usize];
            if let Some(outline) = places(positions, own, ("face", face))? {
                corners.extend(triangulate(&outline).into_iter().map(|corner| Corner {
                    vertex: own[corner] as u32,
                    face,
                    slot: (start + corner) as u32,
                }));
            }
            start += own.len();
        }
        Ok(corners)
    }

    fn outlines(&self) -> Option<&Column> {
        self.faces.iter().find(|own| own.name == VERTEX_INDICES)
    }

    /// Returns the texture coordinates of the corners of all faces, if each face lists its own.
    fn corner_uvs(&self) -> Option<&[[f64; 2]]> {
        let uvs = self.faces.iter().find(|own| own.name == "texcoord")?;
        let doubled = self.outlines()?.lengths.iter().map(|&length| length.saturating_mul(2));
        doubled.eq(uvs.lengths.iter().copied()).then(|| uvs.values.as_chunks().0)
    }

    /// Returns both ends of each edge.
    fn edges(&self, positions: &[DVec3]) -> Result<Vec<u32>, FormatError> {
        let [starts, ends] = ["vertex1", "vertex2"]
            .map(|name| columns::single(&self.edges, name).unwrap_or_default());
        let mut indices = Vec::new();
        for (edge, (&start, &end)) in (0..).zip(starts.iter().zip(ends)) {
            if places(positions, &[start, end], ("edge", edge))?.is_some() {
                indices.extend([start as u32, end as u32]);
            }
        }
        Ok(indices)
    }
}

/// Returns the positions at the `indices` of a row of an element, unless one is not finite.
fn places(
    positions: &[DVec3],
    indices: &[f64],
    (element, row): (&str, u32),
) -> Result<Option<Vec<DVec3>>, FormatError> {
    let place = |&index: &f64| {
        let fault = || format!("vertex {index} does not exist");
        let position = positions.get(index as usize).filter(|_| index >= 0.0).copied();
        position.ok_or_else(|| FormatError::invalid(format!("{element} {row}"), fault()))
    };
    let places = indices.iter().map(place).collect::<Result<Vec<_>, _>>()?;
    Ok(places.iter().copied().all(columns::is_sound).then_some(places))
}

/// Returns the index of the column that lists each face's vertices. The format fixes no name for it.
fn find_index_list(columns: &[Column]) -> Option<usize> {
    let is_list = |column: &Column| !column.lengths.is_empty() && column.name != "texcoord";
    let is_usual = |column: &Column| is_list(column) && column.name.starts_with("vertex_ind");
    columns.iter().position(is_usual).or_else(|| columns.iter().position(is_list))
}

/// Converts rows of triangle strips, which restart at an index of -1, to one row for each triangle.
fn expand_strips(columns: Vec<Column>) -> Vec<Column> {
    let Some(list) = find_index_list(&columns) else { return columns };
    let (mut indices, mut rows) = (Column::named(VERTEX_INDICES), Vec::new());
    let mut remaining = &columns[list].values[..];
    for (row, &length) in columns[list].lengths.iter().enumerate() {
        let strips = remaining.split_off(..length as usize).expect("each list was read whole");
        for strip in strips.split(|&index| index < 0.0) {
            let strip: Vec<u32> = strip.iter().map(|&index| index as u32).collect();
            indices.values.extend(strip_triangles(&strip).flatten().map(f64::from));
        }
        rows.resize(indices.values.len() / 3, row);
    }
    indices.lengths = vec![3; rows.len()];
    let repeat = |column: &Column| Column {
        values: rows.iter().map(|&row| column.values[row]).collect(),
        ..Column::named(&column.name)
    };
    let scalars = columns.iter().filter(|column| column.lengths.is_empty()).map(repeat);
    [indices].into_iter().chain(scalars).collect()
}

/// Returns the image files that the header at the start of `text` names.
pub fn list_texture_names(text: &str) -> Vec<String> {
    let header =
        lines(text).take_while(|(_, line)| !line.as_bytes().eq_ignore_ascii_case(END_OF_HEADER));
    header.filter_map(|(_, line)| texture_file(line)).collect()
}

/// Returns the name in a line such as `comment TextureFile wall.png`.
fn texture_file(line: &str) -> Option<String> {
    let (_, comment) = line.split_once(char::is_whitespace)?;
    let (key, name) = comment.trim_start().split_once(char::is_whitespace)?;
    key.eq_ignore_ascii_case("TextureFile").then(|| name.trim_start().into())
}

/// Returns the header, and what follows its last line.
fn split(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    // A comment may contain the keyword too.
    let starts_line = |offset: usize| {
        let mut preceding = bytes[..offset].iter().rev().filter(|byte| !b" \t".contains(byte));
        preceding.next().is_some_and(|byte| b"\r\n".contains(byte))
    };
    let (start, _) = (bytes.windows(END_OF_HEADER.len()).enumerate())
        .find(|(offset, word)| word.eq_ignore_ascii_case(END_OF_HEADER) && starts_line(*offset))?;
    let (head, rest) = bytes.split_at(start + END_OF_HEADER.len());
    let line_end = if head.contains(&b'\n') { b'\n' } else { b'\r' };
    Some((head, rest.splitn(2, |&byte| byte == line_end).nth(1).unwrap_or_default()))
}

fn parse_header(text: &str) -> Result<Header, FormatError> {
    let (parser, mut tidy) = (Parser::<Row>::new(), String::new());
    for (line, text) in lines(text).filter(|(_, text)| !text.starts_with('#')) {
        let text = text.to_lowercase();
        if text.starts_with("comment") || text.starts_with("obj_info") {
            continue;
        } else if parser.read_header_line(&text).is_err() {
            let fault = format!("`{}` does not belong in a PLY header", text.escape_debug());
            return Err(FormatError::invalid(format!("line {line}"), fault));
        }
        tidy.extend([&text, "\n"]);
    }
    let header = parser.read_header(&mut Reader::new(tidy.as_bytes()));
    header.map_err(|error| {
        FormatError::invalid("the PLY header", error.to_string().replace("\n\t", " "))
    })
}

/// Reads a row itself, since the library's grammar has no place for `nan` or `.5`.
fn read_text(text: &str, element: &ElementDef, columns: &mut [Column]) -> Result<(), String> {
    let mut words = text.split_whitespace().take_while(|word| !word.starts_with('#'));
    let mut next = || number(words.next().ok_or("it has fewer values than the header names")?);
    for (column, property) in columns.iter_mut().zip(element.properties.values()) {
        let mut length = 1;
        if matches!(property.data_type, PropertyType::List(..)) {
            length = next()? as u32;
            column.lengths.push(length);
        }
        for _ in 0..length {
            column.values.push(next()?);
        }
    }
    words.next().map_or(Ok(()), |_| Err("it has more values than the header names".into()))
}

fn read_binary(
    bytes: &mut &[u8],
    encoding: Encoding,
    element: &ElementDef,
    columns: &mut [Column],
) -> Option<()> {
    fn list<T: Into<f64>>(column: &mut Column, values: Vec<T>) {
        column.lengths.push(values.len() as u32);
        column.values.extend(values.into_iter().map(Into::into));
    }
    let row = match encoding {
        Encoding::BinaryBigEndian => Parser::<Row>::new().read_big_endian_element(bytes, element),
        _ => Parser::<Row>::new().read_little_endian_element(bytes, element),
    };
    for (column, property) in columns.iter_mut().zip(row.ok()?.0) {
        match property {
            Property::Char(value) => column.values.push(value.into()),
            Property::UChar(value) => column.values.push(value.into()),
            Property::Short(value) => column.values.push(value.into()),
            Property::UShort(value) => column.values.push(value.into()),
            Property::Int(value) => column.values.push(value.into()),
            Property::UInt(value) => column.values.push(value.into()),
            Property::Float(value) => column.values.push(value.into()),
            Property::Double(value) => column.values.push(value),
            Property::ListChar(values) => list(column, values),
            Property::ListUChar(values) => list(column, values),
            Property::ListShort(values) => list(column, values),
            Property::ListUShort(values) => list(column, values),
            Property::ListInt(values) => list(column, values),
            Property::ListUInt(values) => list(column, values),
            Property::ListFloat(values) => list(column, values),
            Property::ListDouble(values) => list(column, values),
        }
    }
    Some(())
}

/// One element's properties, in the header's order.
struct Row(Vec<Property>);

impl PropertyAccess for Row {
    fn new() -> Self {
        Self(Vec::with_capacity(12))
    }

    fn set_property(&mut self, _: &str, property: Property) -> PropertyAccessResult {
        self.0.push(property);
        PropertyAccessResult::Set
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "ply\nformat ascii 1.0\nelement vertex 4\nproperty float x\nproperty float y\n\
        property float z\nelement face 1\nproperty list uchar int vertex_indices\nend_header\n\
        0 0 0\n1 0 0\n1 0.5 0\n0 1 0\n4 0 1 2 3\n";

    fn read(bytes: &[u8]) -> Result<(Cloud, Vec<[u32; 3]>), FormatError> {
        let ply = Ply::parse(bytes)?;
        let cloud = ply.cloud()?;
        ply.triangles(&cloud).map(|triangles| (cloud, triangles))
    }

    fn binary(format: &str, bytes: fn(u32) -> [u8; 4]) -> Vec<u8> {
        let head = TEXT[..TEXT.find("0 0 0").unwrap()].replace("ascii", format);
        let positions =
            [0., 0., 0., 1., 0., 0., 1., 0.5, 0., 0., 1., 0.].map(f32::to_bits).map(bytes);
        [head.as_bytes(), positions.as_flattened(), &[4], [0, 1, 2, 3].map(bytes).as_flattened()]
            .concat()
    }

    #[test]
    fn every_encoding_and_spelling_gives_the_same() {
        let clean = read(TEXT.as_bytes()).unwrap();
        assert_eq!(clean.0.positions[2], DVec3::new(1.0, 0.5, 0.0));
        assert_eq!(clean.1, [[0, 1, 2], [0, 2, 3]]);
        for bytes in [
            binary("binary_little_endian", u32::to_le_bytes),
            binary("binary_big_endian", u32::to_be_bytes),
            format!("\u{feff}{}", TEXT.replace('\n', " \r\n\r\n\t").replace("0.5", ".5")).into(),
            TEXT.replace('\n', "\r").to_uppercase().into(),
            format!("\u{feff}{TEXT}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ] {
            assert_eq!(read(&bytes).unwrap(), clean);
        }
    }

    #[test]
    fn each_fault_is_named() {
        for (from, to, message) in [
            ("0.5", "0,5", "line 12: `0,5` is not a number; write decimals with a point"),
            ("1 0 0", "1 0", "line 11: it has fewer values than the header names"),
            ("face 1", "face 2", "element `face`: the file ends after 1 of 2"),
            ("face 1", "face 0", "line 14: there are more rows than the header counts"),
            ("2 3\n", "2 4\n", "face 0: vertex 4 does not exist"),
            ("float z", "real z", "line 6: `property real z` does not belong in a PLY header"),
            ("float z", "float w", "the header: it names no x, y and z"),
            (
                "vertex 4",
                "vertex 4000000000",
                "its count of 4000000000 `vertex` elements is past the limit of 20000000",
            ),
        ] {
            assert_eq!(read(TEXT.replace(from, to).as_bytes()).unwrap_err().to_string(), message);
        }
    }

    #[test]
    fn a_binary_file_cut_anywhere_is_an_error() {
        let whole = binary("binary_little_endian", u32::to_le_bytes);
        assert!((0..whole.len()).all(|length| read(&whole[..length]).is_err()));
    }
}
