//! Fits pictures into what clients accept.

use crate::preparations::{Frame, Published};
use std::collections::HashSet;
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
const SHRUNK_QUALITY: u8 = 90;

/// A picture of a reply.
#[derive(Clone, Debug)]
pub struct Image {
    /// One line that says what the picture is.
    pub label: String,
    pub mime_type: &'static str,
    pub bytes: Vec<u8>,
}

/// A picture that is small enough to send. Making one blocks.
pub struct Fitted {
    pub size: Size,
    encoding: Encoding,
    bytes: Vec<u8>,
}

impl Fitted {
    /// The frame as it is stored, unless that is too large.
    pub fn stored(published: &Published, frame: &Frame, encoding: Encoding) -> Result<Self> {
        let bytes = published.image(frame)?;
        let size = frame.size;
        if bytes.len() <= BUDGET_BYTES && size.fitted(LARGEST, false) == size {
            return Ok(Self {
                size,
                encoding,
                bytes,
            });
        }
        Self::jpeg(&Picture::decode(&bytes, encoding)?, SHRUNK_QUALITY)
    }

    /// Shrinks the picture by a fifth at a time until it fits.
    pub fn jpeg(picture: &Picture, quality: u8) -> Result<Self> {
        let encoding = Encoding::Jpeg { quality };
        let mut size = picture.size().fitted(LARGEST, false);
        loop {
            let bytes = match size == picture.size() {
                true => picture.encode(encoding)?,
                false => picture.resized(size)?.encode(encoding)?,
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
            mime_type: self.encoding.mime_type(),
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

pub fn frame_by_id<'a>(frames: &'a [Frame], id: &str) -> Result<&'a Frame> {
    frames
        .iter()
        .find(|frame| frame.frame_id == id)
        .ok_or_else(|| {
            error!(
                NotFound,
                "There is no frame {:?}. This job has {} frames, from f_000001 on.",
                excerpt(id, 30),
                frames.len()
            )
        })
}

/// In the order asked for, each once.
pub fn frames_by_ids(frames: &[Frame], ids: &[String]) -> Result<Vec<Frame>> {
    let mut seen = HashSet::new();
    let unique = ids.iter().filter(|id| seen.insert(*id));
    unique.map(|id| frame_by_id(frames, id).cloned()).collect()
}
