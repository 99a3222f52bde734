//! Reads a transcript back from its subtitles, for when `transcript.json` is lost.

use super::file_name;
use crate::records;
use std::path::Path;
use video_mcp_core::transcript::{Format, Segment, Transcript, render};
use video_mcp_core::{Result, captions};

/// The segments, without the times of their words. `None` if no subtitles can be read.
pub fn segments(folder: &Path) -> Result<Option<Vec<Segment>>> {
    let read =
        |format| records::read_text(&folder.join(file_name(format))).map(|text| text.sound());
    let lines = read(Format::Txt)?;
    let vtt = read(Format::Vtt)?;
    let srt = read(Format::Srt)?;
    let silence = render(&Transcript::default(), Format::Vtt);
    if lines.as_deref() == Some("") && vtt.as_ref() == Some(&silence) {
        return Ok(Some(Vec::new()));
    }
    // Either may be cut short. Of equals the last is taken, and WebVTT loses no characters.
    let parsed = [srt, vtt].into_iter().flatten();
    let parsed = parsed.filter_map(|text| captions::parse(text.as_bytes()).ok());
    let Some(cues) = parsed.max_by_key(Vec::len) else {
        return Ok(None);
    };
    let regrouped = lines.and_then(|lines| regroup(&cues, &lines));
    Ok(Some(regrouped.unwrap_or(cues)))
}

/// A long segment is several cues, but one line of the text file. This joins them again, unless
/// the two files disagree.
fn regroup(cues: &[Segment], lines: &str) -> Option<Vec<Segment>> {
    let mut cues = cues.iter().peekable();
    let mut segments = Vec::new();
    for line in lines.lines().filter(|line| !line.trim().is_empty()) {
        let letters = without_spaces(line);
        let mut unmatched = letters.as_str();
        let start = cues.peek()?.start;
        let mut end = start;
        while !unmatched.is_empty() {
            let cue = cues.next()?;
            unmatched = unmatched.strip_prefix(&without_spaces(&cue.text))?;
            end = cue.end;
        }
        segments.push(Segment::new(start, end, line));
    }
    cues.next().is_none().then_some(segments)
}

fn without_spaces(text: &str) -> String {
    text.split_whitespace().collect()
}
