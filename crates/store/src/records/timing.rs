//! The times that the public `json` format leaves out: of words that nobody asked for, and of turns.

use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use video_mcp_core::transcript::{Segment, Transcript, Turn, Word};
use video_mcp_core::{Millis, text};

/// A start and an end in milliseconds, and a word or a speaker.
type Timed = (u64, u64, String);

/// What `timing.json` holds.
#[derive(Serialize, Deserialize)]
pub(crate) struct TimingRecord {
    /// For each segment, its start and its words.
    words: Vec<(u64, Vec<Timed>)>,
    turns: Vec<Timed>,
}

impl TimingRecord {
    /// `None` if the `json` format has all of the transcript.
    pub fn of(transcript: &Transcript) -> Option<Self> {
        let timed = |word: &Word| (word.start.0, word.end.0, word.word.clone());
        let of_segment =
            |segment: &Segment| (segment.start.0, segment.words.iter().map(timed).collect());
        let hidden = transcript
            .segments
            .iter()
            .filter(|one| transcript.hides_words && !one.words.is_empty());
        let turns = transcript
            .turns
            .iter()
            .map(|turn| (turn.start.0, turn.end.0, turn.speaker.clone()));
        let record = Self {
            words: hidden.map(of_segment).collect(),
            turns: turns.collect(),
        };
        (!record.words.is_empty() || !record.turns.is_empty()).then_some(record)
    }

    /// A segment that a person has changed since gets no words.
    pub fn add_to(self, transcript: &mut Transcript) {
        transcript.hides_words = !self.words.is_empty();
        let key = |(start, words): (u64, Vec<Timed>)| {
            let spelt: Vec<&str> = words.iter().map(|(.., word)| word.as_str()).collect();
            ((start, text::letters(&spelt.join(" "))), words)
        };
        let mut words: HashMap<_, _> = self.words.into_iter().map(key).collect();
        for segment in &mut transcript.segments {
            if let Some(own) = words.remove(&(segment.start.0, text::letters(&segment.text))) {
                let word = |(start, end, word)| Word {
                    start: Millis(start),
                    end: Millis(end),
                    word,
                };
                segment.words = own.into_iter().map(word).collect();
            }
        }
        let turn = |(start, end, speaker)| Turn {
            start: Millis(start),
            end: Millis(end),
            speaker,
        };
        transcript.turns = self.turns.into_iter().map(turn).collect();
    }
}
