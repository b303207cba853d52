//! Loose points, from a scanner or from the surface of a scene.

use glam::{DVec3, Vec2, Vec3, Vec4};

use super::{Map, Primitive, Role, Scene, Sphere, Wrap};

/// A texture is sampled from its first mip level with at most this many texels.
const MOST_TEXELS: usize = 512 * 512;

/// Points in no order. Nothing about them is checked: scanners write NaN where they saw nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cloud {
    /// Doubles, since a survey's coordinates are far from the origin.
    pub positions: Vec<DVec3>,
    /// A linear colour for each position, or none at all.
    pub colors: Vec<Vec3>,
}

impl From<Vec<DVec3>> for Cloud {
    fn from(positions: Vec<DVec3>) -> Self {
        Self { positions, colors: Vec::new() }
    }
}

impl Scene {
    /// Returns the triangles of every instance, as indices into [`Self::positions`].
    pub fn triangles(&self) -> Vec<[u32; 3]> {
        let (mut triangles, mut first) = (Vec::with_capacity(self.triangle_count()), 0);
        for geometry in self.instances.iter().flat_map(|&mesh| self.meshes[mesh].geometries()) {
            triangles.extend(geometry.triangles().iter().map(|own| own.map(|v| first + v)));
            first += geometry.vertex_count() as u32;
        }
        triangles
    }

    /// Spreads about `count` points evenly over the rest pose, each with the base colour under it.
    pub fn sample(&self, count: usize) -> Cloud {
        let (positions, triangles) = (self.positions(0), self.triangles());
        let corners = |triangle: &[u32; 3]| triangle.map(|vertex| positions[vertex as usize]);
        let area = |[a, b, c]: [DVec3; 3]| (b - a).cross(c - a).length();
        let density = count as f64 / triangles.iter().map(corners).map(area).sum::<f64>();
        let mut cloud = Cloud::default();
        if !density.is_normal() {
            return cloud;
        }
        let primitives = self.instances.iter().flat_map(|&mesh| &self.meshes[mesh].primitives);
        let sources =
            primitives.flat_map(|own| own.geometry.triangles().iter().map(move |t| (own, t)));
        // What a triangle is too small to get is owed to the next.
        let mut owed = 0.5;
        for ((primitive, source), [a, b, c]) in sources.zip(triangles.iter().map(corners)) {
            owed += area([a, b, c]) * density;
            for _ in 0..owed as usize {
                let shares = spread(cloud.positions.len());
                cloud.positions.push(a * shares.x + b * shares.y + c * shares.z);
                cloud.colors.push(primitive.base_color(*source, shares.as_vec3()));
            }
            owed = owed.fract();
        }
        if cloud.colors.iter().all(|color| color.abs_diff_eq(Vec3::ONE, 1e-4)) {
            cloud.colors.clear();
        }
        cloud
    }
}

/// Returns the corners' shares in a point of a low-discrepancy sequence over a triangle.
fn spread(index: usize) -> DVec3 {
    const PLASTIC: f64 = 1.324_717_957_244_746;
    let [u, v] = [PLASTIC, PLASTIC * PLASTIC].map(|step| (0.5 + index as f64 / step).fract());
    let (u, v) = if u + v > 1.0 { (1.0 - u, 1.0 - v) } else { (u, v) };
    DVec3::new(1.0 - u - v, u, v)
}

impl Primitive {
    fn base_color(&self, triangle: [u32; 3], shares: Vec3) -> Vec3 {
        let blend = |role| {
            let attribute = self.geometry.attribute(role)?;
            let [a, b, c] = triangle.map(|vertex| attribute.vec4(vertex as usize, Vec4::ONE));
            Some((a * shares.x + b * shares.y + c * shares.z).truncate())
        };
        let material = self.material(0);
        let texel = (material.base_color_map.as_ref())
            .and_then(|map| Some(map.color_at(blend(Role::Uv(map.uv_set))?.truncate())));
        let factors = [blend(Role::Color(0)), texel].into_iter().flatten();
        material.base_color.truncate() * factors.product::<Vec3>()
    }
}

impl Map {
    /// Returns the linear colour of the nearest texel, or white if the image cannot be decoded.
    fn color_at(&self, uv: Vec2) -> Vec3 {
        let mip = self.texture.get_mip_within(MOST_TEXELS);
        if self.texture.fault().is_some() {
            return Vec3::ONE;
        }
        let uv = self.transform.transform_point2(uv);
        let [x, y] = [(0, mip.width), (1, mip.height)].map(|(axis, texels)| {
            let share = match self.wrap[axis] {
                Wrap::Repeat => uv[axis].rem_euclid(1.0),
                Wrap::Mirror => 1.0 - (uv[axis].rem_euclid(2.0) - 1.0).abs(),
                Wrap::Clamp => uv[axis],
            };
            ((share * texels as f32) as usize).min(texels - 1)
        });
        let [red, green, blue, _] = mip.texels[y * mip.stride() + x].to_le_bytes();
        [red, green, blue].map(|byte| from_display(f32::from(byte) / 255.0)).into()
    }
}

/// Returns a place to count `positions` from in floats: zero, unless they are so far from it, for
/// their size, that floats would lose their detail.
pub fn local_origin(positions: &[DVec3]) -> DVec3 {
    let finite: Vec<DVec3> = positions.iter().copied().filter(|own| own.is_finite()).collect();
    let Sphere { center, radius } = Sphere::around(&finite);
    if center.length() > 100.0 * radius { center } else { DVec3::ZERO }
}

/// Returns the linear value of an sRGB component.
pub(crate) fn from_display(encoded: f32) -> f32 {
    if encoded < 0.04045 { encoded / 12.92 } else { ((encoded + 0.055) / 1.055).powf(2.4) }
}

/// Returns the sRGB component of a linear value.
pub(crate) fn to_display(linear: f32) -> f32 {
    if linear < 0.003_130_8 { linear * 12.92 } else { 1.055 * linear.powf(2.4f32.recip()) - 0.055 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mesh::{Attribute, Geometry, Material, Mesh};

    #[test]
    fn samples_go_by_area_and_take_the_colour_under_them() {
        let triangle = |z: f32, width: f32, base_color| {
            let corners = Attribute::new("POSITION", [[0., 0., z], [width, 0., z], [0., 1., z]]);
            let geometry = Geometry::new(vec![corners], vec![[0, 1, 2]]).unwrap();
            Primitive::new(geometry, Material { base_color, ..Material::default() })
        };
        let primitives = vec![triangle(0.0, 1.0, Vec4::X), triangle(1.0, 3.0, Vec4::Y)];
        let cloud = Scene::from(Mesh { primitives }).sample(400);
        assert_eq!(cloud.colors, [vec![Vec3::X; 100], vec![Vec3::Y; 300]].concat());
        let center = cloud.positions[100..].iter().sum::<DVec3>() / 300.0;
        assert!(center.abs_diff_eq(DVec3::new(1.0, 1.0 / 3.0, 1.0), 0.02), "{center}");
    }

    #[test]
    fn a_texture_is_sampled_in_the_right_row() {
        let image = image::RgbImage::from_fn(2, 2, |x, y| [255 * x as u8, 255 * y as u8, 0].into());
        let mut png = std::io::Cursor::new(Vec::new());
        image.write_to(&mut png, image::ImageFormat::Png).unwrap();
        let map = Map::from(crate::mesh::Texture::new(png.into_inner()));
        assert_eq!(map.color_at(Vec2::splat(0.75)), Vec3::new(1.0, 1.0, 0.0));
    }
}
