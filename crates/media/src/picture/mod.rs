//! Pictures in memory: sizing, labelling and encoding. Everything here blocks.

mod hdr;
mod label;

pub(crate) use hdr::{HdrCurve, tone_map};

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::codecs::png::{CompressionType, FilterType as PngFilter, PngEncoder};
use image::{GenericImageView, RgbImage, imageops};
use video_mcp_core::frames::{Encoding, Size, Thumb};
use video_mcp_core::{Error, Result};

const SHEET_GAP: u32 = 4;

#[derive(Clone)]
pub struct Picture(RgbImage);

impl Picture {
    pub fn from_rgb(size: Size, bytes: Vec<u8>) -> Result<Self> {
        RgbImage::from_raw(size.width, size.height, bytes)
            .map(Self)
            .ok_or_else(|| Error::internal("A frame has the wrong size."))
    }

    /// Reads what [`Self::encode`] wrote.
    pub fn decode(bytes: &[u8], encoding: Encoding) -> Result<Self> {
        if let Encoding::Webp { .. } = encoding {
            let (rgb, width, height) = webpx::decode_rgb(bytes).map_err(Error::internal)?;
            return Self::from_rgb(Size { width, height }, rgb);
        }
        Ok(Self(
            image::load_from_memory(bytes)
                .map_err(Error::internal)?
                .into_rgb8(),
        ))
    }

    pub fn size(&self) -> Size {
        Size {
            width: self.0.width(),
            height: self.0.height(),
        }
    }

    pub fn encode(&self, encoding: Encoding) -> Result<Vec<u8>> {
        let (Size { width, height }, mut bytes) = (self.size(), Vec::new());
        match encoding {
            Encoding::Jpeg { quality } => jpeg_encoder::Encoder::new(&mut bytes, quality)
                .encode(
                    &self.0,
                    width as u16,
                    height as u16,
                    jpeg_encoder::ColorType::Rgb,
                )
                .map_err(Error::internal)?,
            Encoding::Png { compression_level } => {
                let compression = if compression_level == 0 {
                    CompressionType::Uncompressed
                } else {
                    CompressionType::Level(compression_level)
                };
                self.0
                    .write_with_encoder(PngEncoder::new_with_quality(
                        &mut bytes,
                        compression,
                        PngFilter::Adaptive,
                    ))
                    .map_err(Error::internal)?;
            }
            Encoding::Webp { quality } => {
                let encoder =
                    webpx::Encoder::new_rgb(&self.0, width, height).lossless(quality.is_none());
                bytes = encoder
                    .quality(quality.map_or(50.0, f32::from))
                    .encode(webpx::Unstoppable)
                    .map_err(Error::internal)?;
            }
        }
        Ok(bytes)
    }

    pub fn resized(&self, size: Size) -> Result<Self> {
        self.resampled(size, FilterType::CatmullRom)
    }

    pub fn thumb(&self) -> Result<Thumb> {
        Ok(Thumb::from_rgb(
            &self.resampled(Thumb::SIZE, FilterType::Box)?.0,
        ))
    }

    /// With typed images, since the untyped resizer is compiled for all thirteen kinds of pixel.
    fn resampled(&self, size: Size, filter: FilterType) -> Result<Self> {
        let source = TypedImageRef::<U8x3>::from_buffer(self.0.width(), self.0.height(), &self.0)
            .map_err(Error::internal)?;
        let mut resized = RgbImage::new(size.width, size.height);
        let mut target = TypedImage::<U8x3>::from_buffer(size.width, size.height, &mut resized)
            .map_err(Error::internal)?;
        let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(filter));
        Resizer::new()
            .resize_typed(&source, &mut target, &options)
            .map_err(Error::internal)?;
        Ok(Self(resized))
    }

    /// The part must lie inside the picture.
    pub fn cropped(&self, (x, y): (u32, u32), size: Size) -> Self {
        Self(self.0.view(x, y, size.width, size.height).to_image())
    }

    /// Centred on black.
    pub fn padded(self, canvas: Size) -> Self {
        if canvas == self.size() {
            return self;
        }
        let mut padded = RgbImage::new(canvas.width, canvas.height);
        let margin = |outer: u32, inner: u32| (i64::from(outer) - i64::from(inner)) / 2;
        imageops::replace(
            &mut padded,
            &self.0,
            margin(canvas.width, self.0.width()),
            margin(canvas.height, self.0.height()),
        );
        Self(padded)
    }

    /// Writes a frame's id or a time in the bottom right corner.
    pub fn label(&mut self, text: &str) {
        label::draw(&mut self.0, text);
    }

    /// Tiles in rows, each in the middle of a place that fits the largest.
    pub fn sheet(tiles: &[Self], columns: u32) -> Self {
        let largest =
            |side: fn(&RgbImage) -> u32| tiles.iter().map(|tile| side(&tile.0)).max().unwrap_or(1);
        let (width, height) = (largest(RgbImage::width), largest(RgbImage::height));
        let (columns, count) = (columns.min(tiles.len() as u32), tiles.len() as u32);
        let extent = |tiles: u32, side: u32| tiles * (side + SHEET_GAP) - SHEET_GAP;
        let mut sheet = RgbImage::from_pixel(
            extent(columns, width),
            extent(count.div_ceil(columns), height),
            [96; 3].into(),
        );
        for (index, tile) in (0..).zip(tiles) {
            let (x, y) = (
                index % columns * (width + SHEET_GAP) + (width - tile.0.width()) / 2,
                index / columns * (height + SHEET_GAP) + (height - tile.0.height()) / 2,
            );
            imageops::replace(&mut sheet, &tile.0, x.into(), y.into());
        }
        Self(sheet)
    }

    pub(crate) fn rgb(&self) -> &[u8] {
        &self.0
    }
}
