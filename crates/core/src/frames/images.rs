//! How frames are sized and encoded.

use super::{Limits, needed, only, within};
use crate::{Result, fail};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ImagesArgs {
    pub encoding: Option<EncodingArgs>,
    pub sizing: Option<SizingArgs>,
    /// Draw the time in a corner.
    pub timestamp_overlay: Option<bool>,
    pub contact_sheets: Option<ContactSheetArgs>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Format {
    #[default]
    Jpeg,
    Png,
    Webp,
}

/// jpeg: quality 1-95. png: compression_level 0-9. webp (if enabled): quality or lossless.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EncodingArgs {
    format: Option<Format>,
    quality: Option<u32>,
    compression_level: Option<u32>,
    lossless: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "format", rename_all = "snake_case")]
pub enum Encoding {
    Jpeg {
        quality: u8,
    },
    Png {
        compression_level: u8,
    },
    /// No quality means lossless.
    Webp {
        quality: Option<u8>,
    },
}

impl EncodingArgs {
    pub(super) fn parse(self, limits: Limits) -> Result<Encoding> {
        let lossless = self.lossless == Some(true);
        let given = [
            ("quality", self.quality.is_some()),
            ("compression_level", self.compression_level.is_some()),
            ("lossless", lossless),
        ];
        let quality = |most| {
            Ok::<_, crate::Error>(
                within("images.encoding.quality", self.quality, 1..=most)?.unwrap_or(85) as u8,
            )
        };
        Ok(match self.format.unwrap_or_default() {
            Format::Jpeg => {
                only("format jpeg", &given, &["quality"])?;
                Encoding::Jpeg {
                    quality: quality(95)?,
                }
            }
            Format::Png => {
                only("format png", &given, &["compression_level"])?;
                Encoding::Png {
                    compression_level: within(
                        "images.encoding.compression_level",
                        self.compression_level,
                        0..=9,
                    )?
                    .unwrap_or(6) as u8,
                }
            }
            Format::Webp if !limits.webp => {
                fail!(
                    InvalidArgument,
                    "WebP is off on this server (VIDEO_MCP_ENABLE_WEBP). Use jpeg or png."
                )
            }
            Format::Webp if lossless => {
                only("lossless webp", &given, &["lossless"])?;
                Encoding::Webp { quality: None }
            }
            Format::Webp => {
                only("format webp", &given, &["quality", "lossless"])?;
                Encoding::Webp {
                    quality: Some(quality(100)?),
                }
            }
        })
    }
}

impl Default for Encoding {
    fn default() -> Self {
        Self::Jpeg { quality: 85 }
    }
}

impl Encoding {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Jpeg { .. } => "jpg",
            Self::Png { .. } => "png",
            Self::Webp { .. } => "webp",
        }
    }

    pub fn mime_type(self) -> &'static str {
        match self {
            Self::Jpeg { .. } => "image/jpeg",
            Self::Png { .. } => "image/png",
            Self::Webp { .. } => "image/webp",
        }
    }

    /// What one frame takes, on the high side.
    pub fn estimate_bytes(self, size: Size) -> u64 {
        let lossless = matches!(self, Self::Png { .. } | Self::Webp { quality: None });
        u64::from(size.width) * u64::from(size.height) * if lossless { 8 } else { 1 } / 4
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum SizingMode {
    Original,
    Fit,
    Exact,
}

/// fit: max_width, max_height. exact: width and height, padded unless stretch.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SizingArgs {
    mode: SizingMode,
    max_width: Option<u32>,
    max_height: Option<u32>,
    width: Option<u32>,
    height: Option<u32>,
    stretch: Option<bool>,
    allow_upscale: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Size {
    pub width: u32,
    pub height: u32,
}

impl Size {
    /// The same shape, as large as fits in `frame`.
    pub fn fitted(self, frame: Size, allow_upscale: bool) -> Self {
        let scale = (f64::from(frame.width) / f64::from(self.width))
            .min(f64::from(frame.height) / f64::from(self.height));
        let scaled = |side: u32| {
            ((f64::from(side) * if allow_upscale { scale } else { scale.min(1.0) }).round() as u32)
                .max(1)
        };
        Self {
            width: scaled(self.width),
            height: scaled(self.height),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sizing {
    Original,
    Fit {
        frame: Size,
        allow_upscale: bool,
    },
    Exact {
        frame: Size,
        stretch: bool,
        allow_upscale: bool,
    },
}

impl SizingArgs {
    pub(super) fn parse(self, limits: Limits) -> Result<Sizing> {
        let most = limits.pixels_a_side;
        let sides = [
            ("max_width", self.max_width),
            ("max_height", self.max_height),
            ("width", self.width),
            ("height", self.height),
        ];
        let mut given = vec![
            ("stretch", self.stretch == Some(true)),
            ("allow_upscale", self.allow_upscale == Some(true)),
        ];
        for (field, side) in sides {
            given.push((
                field,
                within(&format!("images.sizing.{field}"), side, 1..=most)?.is_some(),
            ));
        }
        let allow_upscale = self.allow_upscale.unwrap_or(false);
        Ok(match self.mode {
            SizingMode::Original => {
                only("sizing mode original", &given, &["mode"]).map(|()| Sizing::Original)?
            }
            SizingMode::Fit => {
                only(
                    "sizing mode fit",
                    &given,
                    &["max_width", "max_height", "allow_upscale"],
                )?;
                needed(
                    "sizing mode fit",
                    "max_width or max_height",
                    self.max_width.or(self.max_height),
                )?;
                Sizing::Fit {
                    frame: Size {
                        width: self.max_width.unwrap_or(most),
                        height: self.max_height.unwrap_or(most),
                    },
                    allow_upscale,
                }
            }
            SizingMode::Exact => {
                only(
                    "sizing mode exact",
                    &given,
                    &["width", "height", "stretch", "allow_upscale"],
                )?;
                let (width, height) = needed(
                    "sizing mode exact",
                    "width and height",
                    self.width.zip(self.height),
                )?;
                Sizing::Exact {
                    frame: Size { width, height },
                    stretch: self.stretch.unwrap_or(false),
                    allow_upscale,
                }
            }
        })
    }
}

impl Sizing {
    /// The size of the picture, and of the canvas that it is centred on.
    pub fn apply(self, source: Size) -> (Size, Size) {
        match self {
            Self::Original => (source, source),
            Self::Fit {
                frame,
                allow_upscale,
            } => (
                source.fitted(frame, allow_upscale),
                source.fitted(frame, allow_upscale),
            ),
            Self::Exact {
                frame,
                stretch: true,
                allow_upscale: true,
            } => (frame, frame),
            Self::Exact {
                frame,
                stretch: true,
                ..
            } => (
                Size {
                    width: frame.width.min(source.width),
                    height: frame.height.min(source.height),
                },
                frame,
            ),
            Self::Exact {
                frame,
                allow_upscale,
                ..
            } => (source.fitted(frame, allow_upscale), frame),
        }
    }
}

/// Also write grids of the frames.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ContactSheetArgs {
    /// 2-10
    columns: Option<u32>,
    /// 1-100
    frames_per_sheet: Option<usize>,
    labels: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ContactSheets {
    pub columns: u32,
    pub frames_per_sheet: usize,
    pub labels: bool,
}

impl ContactSheetArgs {
    pub(super) fn parse(self) -> Result<ContactSheets> {
        Ok(ContactSheets {
            columns: within("images.contact_sheets.columns", self.columns, 2..=10)?.unwrap_or(4),
            frames_per_sheet: within(
                "images.contact_sheets.frames_per_sheet",
                self.frames_per_sheet,
                1..=100,
            )?
            .unwrap_or(16),
            labels: self.labels.unwrap_or(true),
        })
    }
}
