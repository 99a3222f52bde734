//! Fits pictures into what MCP clients accept.

use crate::Image;
use crate::pipelines::outputs::Frame;
use video_mcp_core::frames::{Encoding, Size};
use video_mcp_core::{Result, error, text::excerpt};
use video_mcp_media::picture::Picture;

/// After base64, all of a reply's images stay under the 1 MiB that one event may hold.
const BUDGET_BYTES: usize = 700_000;
/// About 21,000 tokens, of the 25,000 that a result may have.
const BUDGET_PIXELS: u64 = 16_000_000;
/// Larger pictures are refused once a conversation holds many.
const LARGEST: Size = Size {
    width: 2000,
    height: 2000,
};

/// A picture that is ready to send.
pub struct Fitted {
    pub size: Size,
    encoding: Encoding,
    pub bytes: Vec<u8>,
}

impl Fitted {
    /// As it is stored, unless that is too large.
    pub fn stored(bytes: Vec<u8>, size: Size, encoding: Encoding) -> Result<Self> {
        if bytes.len() <= BUDGET_BYTES && size.fitted(LARGEST, false) == size {
            return Ok(Self {
                size,
                encoding,
                bytes,
            });
        }
        Self::new(&Picture::decode(&bytes, encoding)?, 90)
    }

    pub fn new(picture: &Picture, quality: u8) -> Result<Self> {
        let (mut size, encoding) = (
            picture.size().fitted(LARGEST, false),
            Encoding::Jpeg { quality },
        );
        loop {
            let bytes = if size == picture.size() {
                picture.encode(encoding)?
            } else {
                picture.resized(size)?.encode(encoding)?
            };
            if bytes.len() <= BUDGET_BYTES {
                return Ok(Self {
                    size,
                    encoding,
                    bytes,
                });
            }
            size = Size {
                width: (size.width * 4 / 5).max(1),
                height: (size.height * 4 / 5).max(1),
            };
        }
    }

    pub fn labelled(self, label: String) -> Image {
        Image {
            label,
            mime_type: self.encoding.mime_type().to_owned(),
            bytes: self.bytes,
        }
    }
}

/// What one reply's pictures have used.
#[derive(Default)]
pub struct Budget {
    bytes: usize,
    pixels: u64,
}

impl Budget {
    /// Once one picture does not fit, no later one does, so that what is sent has no gaps.
    pub fn admits(&mut self, picture: &Fitted) -> bool {
        self.bytes += picture.bytes.len();
        self.pixels += u64::from(picture.size.width) * u64::from(picture.size.height);
        self.bytes <= BUDGET_BYTES && self.pixels <= BUDGET_PIXELS
    }
}

/// In the order asked for, each once.
pub fn by_ids(frames: &[Frame], ids: &[String]) -> Result<Vec<Frame>> {
    let mut seen = std::collections::HashSet::new();
    let find = |id: &String| {
        let unknown = || {
            error!(
                NotFound,
                "There is no frame {:?}. This job has {} frames, from f_000001 on.",
                excerpt(id, 30),
                frames.len()
            )
        };
        frames
            .iter()
            .find(|frame| frame.frame_id == *id)
            .cloned()
            .ok_or_else(unknown)
    };
    ids.iter().filter(|id| seen.insert(*id)).map(find).collect()
}
