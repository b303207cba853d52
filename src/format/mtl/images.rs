//! Converts the images of MTL maps to the channel layouts of glTF.

use std::borrow::Cow;

use glam::Vec3;
use image::imageops::{FilterType, grayscale, resize};
use image::{GrayImage, Luma, Pixel, Rgba, RgbaImage};

/// The height of white above black in a height map, as a fraction of the texture's extent.
const HEIGHT_SCALE: f32 = 0.01;
/// An opacity map with more than this fraction of intermediate values is blended, not masked.
const MAX_MASK_TRANSITION_FRACTION: f32 = 0.25;

/// Returns one RGBA `channel` of `image`, or its luminance.
pub fn extract_channel(image: &RgbaImage, channel: Option<usize>) -> GrayImage {
    let Some(channel) = channel else { return grayscale(image) };
    GrayImage::from_fn(image.width(), image.height(), |x, y| Luma([image[(x, y)][channel]]))
}

pub fn has_transparency(image: &RgbaImage) -> bool {
    image.pixels().any(|pixel| pixel[3] < u8::MAX)
}

/// Returns whether `opacity` describes a cut-out, as opposed to a translucent surface.
pub fn is_binary_mask(opacity: &GrayImage) -> bool {
    let transition_count = opacity.iter().filter(|value| (16..240).contains(*value)).count();
    transition_count as f32 <= MAX_MASK_TRANSITION_FRACTION * opacity.len() as f32
}

/// Returns `base`, or white, with the given RGBA channels replaced, at the largest of their sizes.
pub fn pack_channels(base: Option<&RgbaImage>, channels: &[(usize, GrayImage)]) -> RgbaImage {
    let sizes = channels.iter().map(|(_, values)| values.dimensions());
    let (width, height) = (sizes.chain(base.map(RgbaImage::dimensions)))
        .fold((1, 1), |largest, size| (largest.0.max(size.0), largest.1.max(size.1)));
    let mut packed = match base {
        Some(base) => resize_to(base, width, height).into_owned(),
        None => RgbaImage::from_pixel(width, height, Rgba([u8::MAX; 4])),
    };
    for (channel, values) in channels {
        for (pixel, &value) in packed.pixels_mut().zip(resize_to(values, width, height).iter()) {
            pixel[*channel] = value;
        }
    }
    packed
}

type Image<P> = image::ImageBuffer<P, Vec<u8>>;

fn resize_to<P>(image: &Image<P>, width: u32, height: u32) -> Cow<'_, Image<P>>
where
    P: Pixel<Subpixel = u8> + 'static,
{
    if image.dimensions() == (width, height) {
        Cow::Borrowed(image)
    } else {
        Cow::Owned(resize(image, width, height, FilterType::Triangle))
    }
}

/// Returns whether `image` holds tangent-space normals, whose mean points along Z, and not heights.
pub fn is_normal_map(image: &RgbaImage) -> bool {
    let add = |sums: [u64; 3], pixel: &Rgba<u8>| {
        [0, 1, 2].map(|axis| sums[axis] + u64::from(pixel[axis]))
    };
    let sums = Vec3::from(image.pixels().fold([0; 3], add).map(|sum| sum as f32));
    let mean = sums / (image.pixels().len() as f32 * 127.5) - 1.0;
    mean.z > 0.4 && mean.z > mean.x.max(mean.y) + 0.2
}

/// Returns the tangent-space normals of a tiling height map, by central differences.
pub fn convert_heights_to_normals(heights: &GrayImage, multiplier: f32) -> RgbaImage {
    let (width, height) = heights.dimensions();
    let sample = |x: u32, y: u32| f32::from(heights[(x % width, y % height)][0]) / 255.0;
    let scale = HEIGHT_SCALE * multiplier / 2.0;
    RgbaImage::from_fn(width, height, |x, y| {
        let slope_right = (sample(x + 1, y) - sample(x + width - 1, y)) * width as f32 * scale;
        let slope_down = (sample(x, y + 1) - sample(x, y + height - 1)) * height as f32 * scale;
        // Green points up the image.
        let normal = Vec3::new(-slope_right, slope_down, 1.0).normalize_or(Vec3::Z);
        Rgba(((normal + 1.0) * 127.5).round().extend(255.0).as_u8vec4().into())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn normals_tilt_away_from_rising_heights() {
        let ramp = GrayImage::from_fn(16, 16, |x, y| Luma([(8 * x + 8 * y) as u8]));
        let normals = convert_heights_to_normals(&ramp, 100.0);
        let [red, green, blue, _] = normals[(8, 8)].0;
        assert!(red < 100 && green > 156 && blue > 200, "{red} {green} {blue}");
        assert!(is_normal_map(&normals) && !is_normal_map(&pack_channels(None, &[])));
    }
}
