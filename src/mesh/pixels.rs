//! From the bytes of an image file to its pixels.

use std::error::Error;
use std::io::{Cursor, Read};

use basisu::{DecodeFlags, TargetFormat, Transcoder};
use image::{DynamicImage, ImageFormat, ImageReader, Limits, RgbImage, RgbaImage};
use ktx2::{Format, Header, LevelIndex, SupercompressionScheme};

/// The longest side of an image that is decoded, which is also the longest that most GPUs take.
pub const MAX_SIDE: u32 = 16_384;
const KTX2: &[u8] = b"\xabKTX 20\xbb";
const CUT: &str = "it is cut short";

type Fallible<T> = Result<T, Box<dyn Error>>;

/// An image file, of which only the header has been read.
pub struct ImageFile<'a> {
    pub width: u32,
    pub height: u32,
    /// None for KTX2.
    pub format: Option<ImageFormat>,
    bytes: &'a [u8],
}

impl<'a> ImageFile<'a> {
    /// Reads the header. The format that the file is `named` as counts only if it has no signature.
    pub fn open(bytes: &'a [u8], named: Option<ImageFormat>) -> Fallible<Self> {
        let (format, (width, height)) = if bytes.starts_with(KTX2) {
            let (header, _) = ktx2_layout(bytes)?;
            (None, (header.pixel_width, header.pixel_height))
        } else {
            let format = image::guess_format(bytes).or_else(|error| named.ok_or(error))?;
            (Some(format), ImageReader::with_format(Cursor::new(bytes), format).into_dimensions()?)
        };
        if width.min(height) == 0 {
            Err("it has no pixels".into())
        } else if width.max(height) > MAX_SIDE {
            Err(format!("its {width} × {height} pixels are past the limit of {MAX_SIDE} a side")
                .into())
        } else {
            Ok(Self { width, height, format, bytes })
        }
    }

    pub fn decode(&self) -> Fallible<DynamicImage> {
        let Some(format) = self.format else { return self.decode_ktx2() };
        let (mut reader, mut limits) =
            (ImageReader::with_format(Cursor::new(self.bytes), format), Limits::default());
        // The largest image at four bytes a pixel, and some room for the decoder.
        limits.max_alloc = Some(5 * u64::from(MAX_SIDE).pow(2));
        reader.limits(limits);
        Ok(reader.decode()?)
    }

    /// Reads Basis Universal, which is what glTF allows, and plain bytes, which Bevy takes too.
    fn decode_ktx2(&self) -> Fallible<DynamicImage> {
        let ((header, level), width, height) = (ktx2_layout(self.bytes)?, self.width, self.height);
        let data = self.bytes.get(usize::try_from(level.byte_offset)?..);
        let data =
            data.and_then(|rest| rest.get(..level.byte_length.try_into().ok()?)).ok_or(CUT)?;
        // No format takes more than 16 bytes a pixel, or for a block at the edge.
        if level.uncompressed_byte_length > 16 * u64::from(width * height) {
            return Err("its data is larger than its pixels".into());
        }
        let plain = |channels: u32| -> Fallible<Vec<u8>> {
            match header.supercompression_scheme {
                None => Ok(data.to_vec()),
                Some(SupercompressionScheme::Zstandard) => {
                    let (stream, mut bytes) =
                        (ruzstd::decoding::StreamingDecoder::new(data)?, vec![]);
                    stream.take((channels * width * height).into()).read_to_end(&mut bytes)?;
                    Ok(bytes)
                }
                Some(other) => Err(format!("KTX2 with {other:?} is not read").into()),
            }
        };
        let rgba = |bytes| RgbaImage::from_raw(width, height, bytes).map(DynamicImage::from);
        let image = match header.format {
            Some(Format::R8G8B8A8_UNORM | Format::R8G8B8A8_SRGB) => rgba(plain(4)?),
            Some(Format::R8G8B8_UNORM | Format::R8G8B8_SRGB) => {
                RgbImage::from_raw(width, height, plain(3)?).map(DynamicImage::from)
            }
            Some(other) => return Err(format!("KTX2 in {other:?} is not read").into()),
            None => rgba(
                Transcoder::new(self.bytes)
                    .and_then(|basis| basis.transcode(0, TargetFormat::Rgba32, DecodeFlags::NONE))
                    .map_err(|error| format!("its Basis Universal data is not read: {error:?}"))?,
            ),
        };
        image.ok_or("it has fewer pixels than its header says".into())
    }
}

/// Returns the header of a KTX2 file, and where its first level is. [`ktx2::Reader`] would also
/// parse the format's descriptor, which nothing here needs, and on which it can panic.
fn ktx2_layout(bytes: &[u8]) -> Fallible<(Header, LevelIndex)> {
    let (header, rest) = bytes.split_first_chunk().ok_or(CUT)?;
    Ok((Header::from_bytes(header)?, LevelIndex::from_bytes(rest.first_chunk().ok_or(CUT)?)))
}
