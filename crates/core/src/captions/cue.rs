//! What every caption format is read into.

use super::speakers::{NAME_END, NAME_START, after_label, marked};
use crate::{Millis, text};

#[derive(Clone, Default)]
pub struct Cue {
    pub start: Millis,
    pub end: Millis,
    /// Without markup or blank lines. Speakers' names are [`marked`].
    pub lines: Vec<String>,
    /// Each change of style, after so many letters. Cues that light up word by word differ only here.
    pub styles: Vec<(usize, String)>,
    /// Marked as fresh speech, the way YouTube does: by word times, or by a blank line above.
    pub fresh: bool,
}

/// Collects what a viewer reads of one cue.
#[derive(Default)]
pub struct CueBuilder {
    text: String,
    letters: usize,
    styles: Vec<(usize, String)>,
    speaker: Option<String>,
    /// Whether the speaker's name has been put before their words.
    is_introduced: bool,
    has_speakers: bool,
}

impl CueBuilder {
    /// A line feed starts a new line.
    pub fn push(&mut self, words: &str) {
        let words: String = words.chars().filter_map(without_padding).collect();
        let visible = words.trim_start();
        if !self.is_introduced && self.has_speakers && !visible.is_empty() {
            self.is_introduced = true;
            let name = self.speaker.as_deref().unwrap_or_default();
            self.text += &words[..words.len() - visible.len()];
            self.text += &marked(name);
            self.text += after_label(visible, name).unwrap_or(visible);
        } else {
            self.text += &words;
        }
        self.letters += words.chars().filter(|c| c.is_alphanumeric()).count();
    }

    pub fn style(&mut self, style: &str) {
        self.styles.push((self.letters, style.to_owned()));
    }

    /// Names who says the words that follow.
    pub fn speaker(&mut self, name: &str) {
        let name: String = name.chars().filter_map(without_padding).collect();
        let name = Some(text::one_line(&name)).filter(|name| !name.is_empty());
        if name != self.speaker {
            self.speaker = name;
            self.is_introduced = false;
            self.has_speakers = true;
        }
    }

    pub fn finish(mut self, start: Millis, end: Millis) -> Cue {
        // A style of the whole cue, such as italics, lights up no word.
        let is_inside = |(at, _): &(usize, String)| (1..self.letters).contains(at);
        if !self.styles.iter().any(is_inside) {
            self.styles.clear();
        }
        let lines = self.text.lines().map(text::one_line);
        Cue {
            start,
            end: end.max(start),
            lines: lines.filter(|line| !line.is_empty()).collect(),
            styles: self.styles,
            fresh: false,
        }
    }
}

/// Captions are placed with characters that show nothing. The joiners stay, since they spell.
fn without_padding(c: char) -> Option<char> {
    match c {
        '\u{2800}' | '\u{3164}' | '\u{ffa0}' | '\u{115f}' | '\u{1160}' => Some(' '),
        '\u{ad}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}' => None,
        '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' => None,
        NAME_START | NAME_END => None,
        _ => Some(c),
    }
}
