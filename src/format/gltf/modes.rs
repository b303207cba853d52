//! Fans and line loops, rewritten on reading: one of either fails Bevy's load of the whole file.

use super::Document;
use super::accessor::Accessors;
use super::schema::{self, mode};
use super::{as_index, items};
use crate::format::FormatError;
use crate::format::limits::check_triangles;

impl Document {
    /// Makes each fan a list and each loop a strip, over the same vertices and in the same order.
    pub(super) fn unfold_fans_and_loops(&mut self) -> Result<(), FormatError> {
        let (accessors, mut unfolded) = (Accessors::new(self)?, Vec::new());
        for (place, primitive) in self.primitives()? {
            match primitive.mode {
                Some(mode::LOOP) => {
                    let mut indices = primitive.read_indices(&accessors)?;
                    indices.extend(indices.first().copied());
                    unfolded.push((place, mode::LINE_STRIP, indices));
                }
                Some(mode::FAN) => {
                    let fan = primitive.read_indices(&accessors)?;
                    let list = fan.windows(2).skip(1).flat_map(|edge| [edge[0], edge[1], fan[0]]);
                    unfolded.push((place, mode::TRIANGLES, list.collect()));
                }
                _ => {}
            }
        }
        for (place, mode, indices) in unfolded {
            self.primitive_mut(place)["mode"] = mode.into();
            if !indices.is_empty() {
                let accessor = self.encode_indices(&indices);
                self.primitive_mut(place)["indices"] = self.push("accessors", accessor).into();
            }
        }
        Ok(())
    }

    /// Refuses a file with too many triangles, from its counts alone.
    pub(super) fn check_triangles(&self) -> Result<(), FormatError> {
        let (accessors, mut total) = (Accessors::new(self)?, 0usize);
        for primitive in
            items(&self.json["meshes"]).iter().flat_map(|own| items(&own["primitives"]))
        {
            let counted = as_index(&primitive["indices"]);
            let counted = counted.or(as_index(&primitive["attributes"]["POSITION"]));
            let corners =
                counted.map_or(Ok(0), |index| accessors.get(index).map(|own| own.count))?;
            total = total.saturating_add(match primitive["mode"].as_u64().map(|own| own as u32) {
                None | Some(mode::TRIANGLES) => corners / 3,
                Some(mode::STRIP | mode::FAN) => corners.saturating_sub(2),
                _ => 0,
            });
        }
        check_triangles(total)
    }
}

impl schema::Primitive {
    /// Returns its indices, or those that having none stands for.
    pub fn read_indices(&self, accessors: &Accessors) -> Result<Vec<u32>, FormatError> {
        match (self.indices, self.attributes.get("POSITION").and_then(as_index)) {
            (Some(indices), _) => accessors.get(indices)?.indices(),
            (None, Some(positions)) => {
                let positions = accessors.get(positions)?;
                positions.reserve_indices()?;
                Ok((0..positions.count as u32).collect())
            }
            (None, None) => Ok(Vec::new()),
        }
    }
}
