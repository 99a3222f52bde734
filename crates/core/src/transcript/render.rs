//! Writes a transcript in each of its formats.

use super::{Segment, Transcript, cues::cues};
use crate::{Millis, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::fmt::Write;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[default]
    Txt,
    Srt,
    Vtt,
    Json,
    Timed,
    Words,
    Rttm,
}

impl Format {
    /// The formats that the library keeps as files.
    pub const STORED: [Self; 4] = [Self::Txt, Self::Srt, Self::Vtt, Self::Json];
}

impl std::fmt::Display for Format {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

pub fn render(transcript: &Transcript, format: Format) -> String {
    render_named(transcript, format, "recording")
}

/// RTTM names the recording on each line. `name` has no spaces.
pub fn render_named(transcript: &Transcript, format: Format, name: &str) -> String {
    let mut out = String::new();
    write(&mut out, transcript, format, name).expect("a String accepts every write");
    out
}

fn write(
    out: &mut String,
    transcript: &Transcript,
    format: Format,
    name: &str,
) -> std::fmt::Result {
    let segments = &transcript.segments;
    match format {
        Format::Txt => {
            for turn in segments.chunk_by(|one, next| one.speaker == next.speaker) {
                writeln!(out, "{}", turn[0].labelled())?;
                for segment in &turn[1..] {
                    writeln!(out, "{}", segment.text)?;
                }
            }
        }
        Format::Words => {
            for segment in segments {
                let speaker = segment
                    .speaker
                    .as_ref()
                    .map_or(String::new(), |name| format!("\t{name}"));
                for word in &segment.words {
                    writeln!(
                        out,
                        "{}\t{}\t{}{speaker}",
                        word.start.0, word.end.0, word.word
                    )?;
                }
                // Such as one that a person has added to the file. Its words must not go missing.
                if segment.words.is_empty() {
                    writeln!(
                        out,
                        "{}\t{}\t{}{speaker}",
                        segment.start.0, segment.end.0, segment.text
                    )?;
                }
            }
        }
        Format::Rttm => {
            for turn in transcript.joined_turns() {
                let (start, length) = (turn.start.seconds(), (turn.end - turn.start).seconds());
                let speaker = turn.speaker.replace(char::is_whitespace, "_");
                writeln!(
                    out,
                    "SPEAKER {name} 1 {start:.3} {length:.3} <NA> <NA> {speaker} <NA> <NA>"
                )?;
            }
        }
        Format::Timed => {
            for paragraph in paragraphs(segments, Millis(30_000)) {
                writeln!(
                    out,
                    "[{}] {}",
                    paragraph.start.clock(),
                    paragraph.labelled()
                )?;
            }
        }
        Format::Srt => {
            for (index, cue) in cues(segments).iter().enumerate() {
                let (start, end) = (cue.start.stamp(','), cue.end.stamp(','));
                // SRT has no escapes, and an arrow would read as a timing line.
                let text = cue.labelled().replace("-->", "→");
                writeln!(out, "{}\n{start} --> {end}\n{text}\n", index + 1)?;
            }
        }
        Format::Vtt => {
            out.push_str("WEBVTT\n\n");
            for cue in cues(segments) {
                let (start, end) = (cue.start.stamp('.'), cue.end.stamp('.'));
                let voice = cue.speaker.as_ref().map_or(String::new(), |name| {
                    format!("<v {}>", html_escape::encode_text(name))
                });
                writeln!(
                    out,
                    "{start} --> {end}\n{voice}{}\n",
                    html_escape::encode_text(&cue.text)
                )?;
            }
        }
        // One segment a line, so that pages end between segments.
        Format::Json => {
            write!(
                out,
                "{{\"language\":{},\"segments\":[",
                json(&transcript.language)?
            )?;
            for (index, segment) in segments.iter().enumerate() {
                let line = match transcript.hides_words {
                    true => json(&segment.with_text(segment.start, segment.end, &segment.text))?,
                    false => json(segment)?,
                };
                write!(out, "{}\n{line}", if index == 0 { "" } else { "," })?;
            }
            out.push_str("\n]}\n");
        }
    }
    Ok(())
}

fn json(value: &impl Serialize) -> Result<String, std::fmt::Error> {
    serde_json::to_string(value).map_err(|_| std::fmt::Error)
}

/// Joins segments into paragraphs of about `length`, which end with a sentence, at a pause, or
/// where the speaker changes.
pub fn paragraphs(segments: &[Segment], length: Millis) -> Vec<Segment> {
    const PAUSE: Millis = Millis(4000);
    let mut paragraphs: Vec<Segment> = Vec::new();
    for segment in segments {
        let has_room = |open: &&mut Segment| {
            let at_full_stop = open.text.ends_with(text::is_full_stop);
            let limit = if at_full_stop {
                length
            } else {
                length + Millis(length.0 / 2)
            };
            segment.speaker == open.speaker
                && segment.start - open.start < limit
                && segment.start - open.end < PAUSE
        };
        match paragraphs.last_mut().filter(has_room) {
            Some(open) => {
                text::append(&mut open.text, &segment.text);
                open.end = open.end.max(segment.end);
            }
            None => paragraphs.push(segment.with_text(segment.start, segment.end, &segment.text)),
        }
    }
    paragraphs
}
