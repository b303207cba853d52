//! Images, decoded and filtered the first time that something draws them.

use std::fmt;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use serde::{Serialize, Serializer};

use super::ImageFile;

/// The side of the noise that stands for an image that cannot be decoded.
const NOISE: u32 = 2048;
/// The bits that a texel of noise takes.
const MOST_BITS: f32 = 24.0;
/// Level 0 of an image with a longer side is never used: no picture of the meter is that fine.
const LONGEST_KEPT: usize = 8192;
const MAX_LEVELS: usize = super::pixels::MAX_SIDE.ilog2() as usize + 1;
/// Finer levels are kept only once they are needed, which may take a second decoding.
const ALWAYS_KEPT_TEXEL_COUNT: usize = 1024 * 1024;
/// Larger images are decoded one at a time, since each takes up to gigabytes meanwhile.
const LARGE_TEXEL_COUNT: usize = 4096 * 4096;
static LARGE_DECODING: Mutex<()> = Mutex::new(());

/// Each level is noise of its own: averaging would fade it to a grey that hides any sliding.
static NOISE_MIPS: LazyLock<Vec<Mip>> =
    LazyLock::new(|| (0..=NOISE.ilog2()).map(|level| Mip::noise(NOISE >> level)).collect());

/// A PNG, JPEG, WebP or KTX2 image. Clones share their pixels.
#[derive(Clone)]
pub struct Texture(Arc<Shared>);

struct Shared {
    encoded: Vec<u8>,
    digest: blake3::Hash,
    size: OnceLock<[usize; 2]>,
    /// The levels that have been needed so far, and all coarser ones.
    mips: [OnceLock<Mip>; MAX_LEVELS],
    /// Set by the first decoding, to its error if it fails.
    is_opaque: OnceLock<Result<bool, String>>,
    decoding: Mutex<()>,
}

/// One level of a texture's pyramid.
pub struct Mip {
    pub width: usize,
    pub height: usize,
    /// Rows of RGBA, with red in the lowest byte. Each ends with its first texel again, so that a
    /// filter finds both texels of a row side by side.
    pub texels: Vec<u32>,
}

impl Texture {
    /// Wraps the bytes of an image file.
    ///
    /// One that cannot be decoded is drawn as coloured noise, which shows any sliding of its
    /// coordinates, so that the bake gets more careful rather than less.
    pub fn new(encoded: Vec<u8>) -> Self {
        let digest = blake3::hash(&encoded);
        let (size, mips, is_opaque, decoding) = Default::default();
        Self(Arc::new(Shared { encoded, digest, size, mips, is_opaque, decoding }))
    }

    /// Returns why the image cannot be decoded. Until something draws it, only its header is judged.
    pub fn fault(&self) -> Option<&str> {
        if self.0.is_opaque.get().is_none() && self.file().is_ok() {
            return None;
        }
        self.decode_from(self.find_level_within(1)).err()
    }

    fn file(&self) -> Result<ImageFile<'_>, Box<dyn std::error::Error>> {
        ImageFile::open(&self.0.encoded, None)
    }

    /// Returns about how many bits each texel would take as a PNG, and the number of texels, without
    /// decoding any. The bits tell how much contrast there is.
    pub(crate) fn information(&self) -> (f32, f32) {
        let Ok(ImageFile { width, height, format, .. }) = self.file() else {
            return (MOST_BITS, (NOISE * NOISE) as f32);
        };
        let is_lossy = format != Some(image::ImageFormat::Png);
        let texels = width as f32 * height as f32;
        let bits = 8.0 * self.0.encoded.len() as f32 * if is_lossy { 5.0 } else { 1.0 } / texels;
        (bits.min(MOST_BITS), texels)
    }

    pub(crate) fn digest(&self) -> blake3::Hash {
        self.0.digest
    }

    /// Returns the width and the height of level 0, without decoding it.
    pub(crate) fn get_size(&self) -> [usize; 2] {
        *self.0.size.get_or_init(|| {
            self.file()
                .map_or([NOISE; 2], |file| [file.width, file.height])
                .map(|side| side as usize)
        })
    }

    /// Returns a level of the pyramid, or the nearest one that there is.
    pub(crate) fn get_mip(&self, level: usize) -> &Mip {
        let longest = self.get_size().into_iter().fold(1, usize::max);
        let finest = usize::from(longest > LONGEST_KEPT);
        let level = level.clamp(finest, self.find_level_within(1));
        match self.decode_from(level) {
            Ok(_) => self.0.mips[level].get().expect("it has been decoded"),
            Err(_) => {
                let mut noise = NOISE_MIPS.iter().rev();
                noise.find(|mip| mip.width >= longest >> level).unwrap_or(&NOISE_MIPS[0])
            }
        }
    }

    /// Returns the finest level that has at most `texel_count` texels.
    pub(crate) fn get_mip_within(&self, texel_count: usize) -> &Mip {
        self.get_mip(self.find_level_within(texel_count))
    }

    fn find_level_within(&self, texel_count: usize) -> usize {
        let count_texels = |level: usize| {
            self.get_size().map(|side| side.div_ceil(1 << level)).iter().product::<usize>()
        };
        (0..MAX_LEVELS).find(|&level| count_texels(level) <= texel_count).unwrap_or(MAX_LEVELS - 1)
    }

    pub(crate) fn is_opaque(&self) -> bool {
        self.decode_from(self.find_level_within(1)) == Ok(true)
    }

    /// Makes `level` and all coarser ones available. Returns whether the image is opaque.
    fn decode_from(&self, level: usize) -> Result<bool, &str> {
        let Shared { mips, is_opaque, decoding, .. } = &*self.0;
        let is_available =
            || is_opaque.get().is_some_and(|result| result.is_err() || mips[level].get().is_some());
        if !is_available() {
            let is_large = self.find_level_within(LARGE_TEXEL_COUNT) > 0;
            let _guard = if is_large { &LARGE_DECODING } else { decoding }.lock();
            if !is_available() {
                _ = is_opaque.set(
                    self.fill_mips(level.min(self.find_level_within(ALWAYS_KEPT_TEXEL_COUNT))),
                );
            }
        }
        is_opaque.get().expect("it has been set").as_ref().copied().map_err(String::as_str)
    }

    /// Decodes the image, and keeps `finest_level` and all coarser ones. Returns whether it is opaque.
    fn fill_mips(&self, finest_level: usize) -> Result<bool, String> {
        let image =
            self.file().and_then(|file| file.decode()).map_err(|error| error.to_string())?;
        if [image.width(), image.height()].map(|side| side as usize) != self.get_size() {
            return Err("its size differs from that in its header".into());
        }
        let image = image.into_rgba8();
        let is_opaque = image.pixels().all(|pixel| pixel[3] == u8::MAX);
        let pyramid = std::iter::successors(Some(Mip::from_image(image)), Mip::halved);
        for (slot, mip) in self.0.mips.iter().zip(pyramid).skip(finest_level) {
            _ = slot.set(mip);
        }
        Ok(is_opaque)
    }
}

impl Mip {
    fn from_rows<R: Iterator<Item = u32>>(
        width: usize,
        rows: impl ExactSizeIterator<Item = R>,
    ) -> Self {
        let height = rows.len();
        let mut texels = Vec::with_capacity((width + 1) * height);
        for row in rows {
            texels.extend(row);
            texels.push(texels[texels.len() - width]);
        }
        Self { width, height, texels }
    }

    /// Returns the distance from one row to the next.
    pub fn stride(&self) -> usize {
        self.width + 1
    }

    fn from_image(image: image::RgbaImage) -> Self {
        let width = image.width() as usize;
        let rows = image.as_chunks().0.chunks(width);
        Self::from_rows(width, rows.map(|row| row.iter().map(|&rgba| u32::from_le_bytes(rgba))))
    }

    fn noise(side: u32) -> Self {
        let row = |row: u32| {
            let mut random = fastrand::Rng::with_seed(row.into());
            (0..side).map(move |_| random.u32(..) | 0xc000_0000)
        };
        Self::from_rows(side as usize, (0..side).map(row))
    }

    fn halved(&self) -> Option<Self> {
        let row = |y: usize| &self.texels[y.min(self.height - 1) * self.stride()..][..self.width];
        let halved = |y: usize| {
            let pairs = row(2 * y).chunks(2).zip(row(2 * y + 1).chunks(2));
            pairs.map(|(a, b)| mean([a[0], a[a.len() - 1], b[0], b[b.len() - 1]]))
        };
        (self.width * self.height > 1).then(|| {
            Self::from_rows(self.width.div_ceil(2), (0..self.height.div_ceil(2)).map(halved))
        })
    }
}

/// Averages four texels, two channels at a time.
fn mean(texels: [u32; 4]) -> u32 {
    let half = |shift: u32| {
        let sum: u32 = texels.iter().map(|texel| (texel >> shift) & 0x00ff_00ff).sum();
        (((sum + 0x0002_0002) >> 2) & 0x00ff_00ff) << shift
    };
    half(0) | half(8)
}

/// Writes the digest alone: a texture is serialised only into cache keys.
impl Serialize for Texture {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.digest().as_bytes())
    }
}

impl fmt::Debug for Texture {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Texture({} bytes)", self.0.encoded.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_odd_row_halves_down_to_one_texel() {
        let full =
            Mip::from_rows(3, [[0xff00_0010, 0xff00_0030, 0xff80_0000].into_iter()].into_iter());
        let mips: Vec<_> = std::iter::successors(Some(full), Mip::halved).collect();
        assert_eq!(mips[1].texels, [0xff00_0020, 0xff80_0000, 0xff00_0020]);
        assert_eq!(mips[2].texels, [0xff40_0010; 2]);
        assert_eq!(mips.len(), 3);
    }

    #[test]
    fn fine_levels_are_kept_only_once_they_are_needed() {
        let mut png = std::io::Cursor::new(Vec::new());
        image::GrayImage::new(4096, 1024).write_to(&mut png, image::ImageFormat::Png).unwrap();
        let texture = Texture::new(png.into_inner());
        assert_eq!((texture.get_mip(3).width, texture.is_opaque()), (512, true));
        assert!(texture.0.mips[0].get().is_none() && texture.0.mips[1].get().is_some());
        assert_eq!([0, 99].map(|level| texture.get_mip(level).width), [4096, 1]);
    }

    #[test]
    fn an_unreadable_image_hides_nothing_and_says_why() {
        let texture = Texture::new(b"not an image".to_vec());
        assert!(!texture.is_opaque());
        assert!(texture.fault().unwrap().contains("format"));
    }
}
