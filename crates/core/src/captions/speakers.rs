//! Who speaks in captions: the names in their markup, or else those written before the words.

use super::cue::Cue;
use crate::transcript::Segment;
use crate::{Millis, text};
use std::collections::HashMap;

/// These stand around a name in a cue's lines. Unicode keeps them for a program's own use.
pub const NAME_START: char = '\u{fdd0}';
pub const NAME_END: char = '\u{fdd1}';
/// Broadcasters begin a new speaker's line with one of these.
const TURN_MARKS: [&str; 3] = [">>", "-", "–"];
const MOST_NAME_WORDS: usize = 5;
const MOST_NAME_BYTES: usize = 60;

/// An empty name is nobody's.
pub fn marked(name: &str) -> String {
    format!("{NAME_START}{name}{NAME_END}")
}

/// The rest of a line that begins with this name and a colon.
pub fn after_label<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    let (start, rest) = line.split_at_checked(name.len())?;
    rest.strip_prefix(':')
        .filter(|_| start.to_lowercase() == name.to_lowercase())
}

/// The same for stored segments, whose speakers may still be in their text.
pub fn with_written_speakers(stored: &[Segment]) -> Vec<Segment> {
    let cue = |segment: &Segment| Cue {
        start: segment.start,
        end: segment.end,
        lines: vec![segment.text.clone()],
        ..Cue::default()
    };
    segments(stored.iter().map(cue).collect())
}

/// One for each speaker in each cue.
pub fn segments(mut cues: Vec<Cue>) -> Vec<Segment> {
    let has_markup = cues
        .iter()
        .flat_map(|cue| &cue.lines)
        .any(|line| line.contains(NAME_START));
    let habit = Habit::of(&cues).filter(|_| !has_markup);
    if let Some(habit) = &habit {
        habit.mark(&mut cues);
    }
    let mut segments: Vec<Segment> = Vec::new();
    let mut speaker = None;
    for cue in &cues {
        if !habit.as_ref().is_some_and(|habit| habit.names_each_turn) {
            speaker = None;
        }
        let mut whole = String::new();
        cue.lines
            .iter()
            .for_each(|line| text::append(&mut whole, line));
        let mut turns = Vec::new();
        for part in whole.split(NAME_START) {
            let words = part.split_once(NAME_END).map_or(part, |(name, words)| {
                speaker = Some(name.to_owned()).filter(|name| !name.is_empty());
                words
            });
            turns.extend(
                Some((speaker.clone(), words.trim())).filter(|(_, words)| !words.is_empty()),
            );
        }
        // They share the cue's time by their lengths.
        let (total, mut done) = (
            turns
                .iter()
                .map(|(_, words)| words.len() as u64)
                .sum::<u64>(),
            0,
        );
        let time = |bytes: u64| {
            cue.start
                + Millis(
                    (u128::from((cue.end - cue.start).0) * u128::from(bytes) / u128::from(total))
                        as u64,
                )
        };
        for (speaker, words) in turns {
            let start = time(done);
            done += words.len() as u64;
            segments.push(Segment {
                speaker,
                ..Segment::new(start, time(done), words)
            });
        }
    }
    segments.sort_by_key(|segment| segment.start);
    segments
}

/// How a file writes names before its words. `Note:` or `Step 1:` must not pass for one.
struct Habit {
    /// Otherwise only capitals make a name.
    takes_any_name: bool,
    /// A name then holds until the next. Films name only those who cannot be seen.
    names_each_turn: bool,
}

impl Habit {
    fn of(cues: &[Cue]) -> Option<Self> {
        let mut uses: HashMap<&str, usize> = HashMap::new();
        for (name, _) in cues
            .iter()
            .flat_map(|cue| &cue.lines)
            .filter_map(|line| label(line))
        {
            *uses.entry(name).or_default() += 1;
        }
        let recurring = uses.values().filter(|&&count| count > 1).count();
        let begins_with_name =
            |cue: &&Cue| cue.lines.first().and_then(|line| label(line)).is_some();
        // A sound may be described first.
        let is_speech = |cue: &&Cue| {
            !cue.lines
                .iter()
                .all(|line| line.starts_with(['[', '(', '♪']))
        };
        let opens_with_name = cues
            .iter()
            .find(is_speech)
            .is_some_and(|cue| begins_with_name(&cue));
        let named_cues = cues.iter().filter(begins_with_name).count();
        let is_list = recurring == 0 && uses.keys().any(|name| name.ends_with(char::is_numeric));
        let takes_any_name = (2 * named_cues > cues.len() && cues.len() > 1 && !is_list)
            || (opens_with_name && recurring > 1);
        let is_broadcast = uses
            .iter()
            .filter(|(name, _)| is_in_capitals(name))
            .map(|(_, count)| count)
            .sum::<usize>()
            > 1;
        (takes_any_name || is_broadcast).then_some(Self {
            takes_any_name,
            names_each_turn: opens_with_name,
        })
    }

    fn mark(&self, cues: &mut [Cue]) {
        for line in cues.iter_mut().flat_map(|cue| &mut cue.lines) {
            match label(line).filter(|(name, _)| self.takes_any_name || is_in_capitals(name)) {
                Some((name, words)) => *line = marked(name) + words,
                None if without_turn_mark(line) != line => line.insert_str(0, &marked("")),
                None => {}
            }
        }
    }
}

fn is_in_capitals(name: &str) -> bool {
    name.contains(char::is_uppercase) && !name.contains(char::is_lowercase)
}

fn without_turn_mark(line: &str) -> &str {
    let rest = TURN_MARKS.iter().find_map(|mark| line.strip_prefix(mark));
    rest.filter(|rest| !rest.starts_with(char::is_numeric))
        .map_or(line, str::trim_start)
}

/// What may be a name at the start of a line, and the words after it.
fn label(line: &str) -> Option<(&str, &str)> {
    let (name, words) = without_turn_mark(line).split_once([':', '：'])?;
    let is_apart = words.is_empty() || words.starts_with(|c| c == ' ' || text::is_unspaced(c));
    let parts: Vec<&str> = name.split(' ').collect();
    // Those between may be `van` or `de`.
    let is_like_name = parts.len() == 1
        || [parts[0], parts[parts.len() - 1]]
            .iter()
            .all(|part| !part.starts_with(char::is_lowercase));
    let is_short = parts.len() <= MOST_NAME_WORDS && name.len() <= MOST_NAME_BYTES;
    let is_name = is_like_name
        && is_short
        && name.starts_with(char::is_alphabetic)
        && !name.contains(['?', '!', '"']);
    (is_apart && is_name).then_some((name.trim_end(), words))
}
