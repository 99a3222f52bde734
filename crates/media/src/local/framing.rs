//! What the framing of WAV, AVI and Ogg files shows, and ffmpeg does not report.

use super::LocalFile;
use video_mcp_core::Result;

const LONGEST_OGG_PAGE: u64 = 65_307;
const OGG_HEADER: usize = 18;
/// A writer that cannot seek back leaves a size of zero, or one from here up.
const UNKNOWN_RIFF_SIZE: u32 = 0x7fff_0000;

/// ffmpeg takes such a cut file for a shorter whole one.
pub fn lacks_its_ending(file: &LocalFile) -> Result<bool> {
    if let Some(size) = riff_size(file)? {
        return Ok(size < UNKNOWN_RIFF_SIZE && u64::from(size) > file.size + 1024);
    }
    Ok(ogg_ends(file)?.is_some_and(|(_, last)| !last.is_some_and(|page| page.ends_stream)))
}

/// Whether the header still holds what was written before the length was known.
pub fn was_never_finished(file: &LocalFile) -> Result<bool> {
    Ok(riff_size(file)?.is_some_and(|size| size == 0 || size >= UNKNOWN_RIFF_SIZE))
}

/// Whether the file ends in another Ogg stream than it starts with.
pub fn is_ogg_chain(file: &LocalFile) -> Result<bool> {
    Ok(ogg_ends(file)?
        .is_some_and(|(first, last)| last.is_some_and(|last| last.stream != first.stream)))
}

fn riff_size(file: &LocalFile) -> Result<Option<u32>> {
    Ok(match file.read(0, 8)?[..] {
        [b'R', b'I', b'F', b'F', a, b, c, d] => Some(u32::from_le_bytes([a, b, c, d])),
        _ => None,
    })
}

struct OggPage {
    stream: [u8; 4],
    ends_stream: bool,
}

/// The first page, and the last one if that can be found.
fn ogg_ends(file: &LocalFile) -> Result<Option<(OggPage, Option<OggPage>)>> {
    let page = |header: &[u8]| {
        let header: &[u8; OGG_HEADER] = header.try_into().ok()?;
        let [.., a, b, c, d] = *header;
        header.starts_with(b"OggS\0").then_some(OggPage {
            stream: [a, b, c, d],
            ends_stream: header[5] & 0x04 != 0,
        })
    };
    let Some(first) = page(&file.read(0, OGG_HEADER as u64)?) else {
        return Ok(None);
    };
    let tail = file.read(file.size.saturating_sub(LONGEST_OGG_PAGE), LONGEST_OGG_PAGE)?;
    Ok(Some((first, tail.windows(OGG_HEADER).rev().find_map(page))))
}
