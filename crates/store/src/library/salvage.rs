//! Reads a transcript back from its subtitles, for when `transcript.json` is lost.

use super::file_name;
use crate::records;
use std::path::Path;
use video_mcp_core::transcript::{Format, Segment, Transcript, render};
use video_mcp_core::{Millis, Result, captions};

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

/// A line of the text file can be several cues, or a part of one. This gives each line its times,
/// unless the two files disagree.
fn regroup(cues: &[Segment], lines: &str) -> Option<Vec<Segment>> {
    let mut letters = cues
        .iter()
        .flat_map(|cue| {
            let letters: Vec<char> = without_spaces(&cue.text).collect();
            let (length, count) = ((cue.end - cue.start).0, letters.len() as u64);
            let time = move |index: u64| cue.start + Millis(length * index / count);
            (0..)
                .zip(letters)
                .map(move |(index, letter)| (letter, time(index), time(index + 1), cue))
        })
        .peekable();
    let mut segments = Vec::new();
    for line in lines.lines().filter(|line| !line.trim().is_empty()) {
        let &(.., cue) = letters.peek()?;
        let label = cue.speaker.as_ref().map(|name| format!("{name}: "));
        let line = label
            .and_then(|label| line.strip_prefix(&label))
            .unwrap_or(line);
        let matching = |wanted| letters.next().filter(|&(letter, ..)| letter == wanted);
        let timed: Vec<_> = without_spaces(line).map(matching).collect::<Option<_>>()?;
        segments.push(cue.with_text(timed.first()?.1, timed.last()?.2, line));
    }
    letters.next().is_none().then_some(segments)
}

fn without_spaces(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|c| !c.is_whitespace())
}
