//! A caller's corrections to a transcript: other words, and other names for its speakers.

mod matching;
mod splice;

use super::Transcript;
use crate::{Result, fail, text};
use std::collections::{BTreeMap, BTreeSet};

const MOST_REPLACEMENTS: usize = 200;
const MOST_PHRASE_CHARS: usize = 500;
const MOST_NAME_CHARS: usize = 80;
const MOST_NAMES_LISTED: usize = 20;

struct Replacement {
    from: String,
    to: String,
}

/// All its changes are made at once, so none applies to the result of another.
pub struct Edit {
    replacements: Vec<Replacement>,
    /// From old name to new.
    names: Vec<(String, String)>,
}

pub struct Edited {
    pub transcript: Transcript,
    /// How many places were replaced.
    pub replacements: usize,
}

impl Edit {
    /// Refuses what is wrong whatever the transcript.
    pub fn new<'a>(
        replacements: impl IntoIterator<Item = (&'a str, &'a str)>,
        names: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self> {
        let tidy = |(old, new)| (text::one_line(old), text::one_line(new));
        let replacements = replacements
            .into_iter()
            .map(tidy)
            .map(|(from, to)| Replacement { from, to });
        let edit = Self {
            replacements: replacements.collect(),
            names: names.into_iter().map(tidy).collect(),
        };
        if edit.replacements.is_empty() && edit.names.is_empty() {
            fail!(InvalidArgument, "Give replace, speakers, or both.");
        }
        if edit.replacements.len() > MOST_REPLACEMENTS {
            fail!(
                LimitExceeded,
                "replace holds at most {MOST_REPLACEMENTS} entries."
            );
        }
        for Replacement { from, to } in &edit.replacements {
            if from.is_empty() || from.chars().count().max(to.chars().count()) > MOST_PHRASE_CHARS {
                fail!(
                    InvalidArgument,
                    "In replace, from needs 1 to {MOST_PHRASE_CHARS} characters, and to at most as many."
                );
            }
        }
        if edit
            .names
            .iter()
            .any(|(_, new)| !(1..=MOST_NAME_CHARS).contains(&new.chars().count()))
        {
            fail!(
                InvalidArgument,
                "A speaker's new name needs 1 to {MOST_NAME_CHARS} characters."
            );
        }
        Ok(edit)
    }

    /// Fails if any replacement matches nothing, or any old name is nobody's.
    pub fn apply(&self, mut transcript: Transcript) -> Result<Edited> {
        let places = matching::places(&transcript.segments, &self.replacements);
        let used: BTreeSet<usize> = places.iter().map(|place| place.replacement).collect();
        let unused = self
            .replacements
            .iter()
            .enumerate()
            .filter(|(index, _)| !used.contains(index));
        let unused: Vec<String> = unused
            .map(|(_, one)| format!("{:?}", text::excerpt(&one.from, 60)))
            .collect();
        if !unused.is_empty() {
            fail!(
                InvalidArgument,
                "Nothing was changed, since no whole words match {}. Text with a capital letter must match in case.",
                unused[..unused.len().min(MOST_NAMES_LISTED)].join(", ")
            );
        }
        for change in places.iter().flat_map(|place| &place.changes).rev() {
            splice::replace(
                &mut transcript.segments[change.segment],
                change.bytes.clone(),
                &change.text,
            );
        }
        transcript
            .segments
            .retain(|segment| !segment.text.is_empty());
        self.rename(&mut transcript)?;
        Ok(Edited {
            transcript,
            replacements: places.len(),
        })
    }

    fn rename(&self, transcript: &mut Transcript) -> Result<()> {
        let of_segments = transcript
            .segments
            .iter_mut()
            .flat_map(|segment| &mut segment.speaker);
        let uses: Vec<&mut String> = of_segments
            .chain(transcript.turns.iter_mut().map(|turn| &mut turn.speaker))
            .collect();
        let known: BTreeSet<&str> = uses.iter().map(|name| name.as_str()).collect();
        // This also takes the spelling that the rttm format has.
        let folded = |name: &str| name.to_lowercase().replace('_', " ");
        let mut renamed = BTreeMap::new();
        for (old, new) in &self.names {
            let alike = || known.iter().find(|name| folded(name) == folded(old));
            let Some(found) = known.get(old.as_str()).or_else(alike) else {
                let listed: Vec<String> = known
                    .iter()
                    .take(MOST_NAMES_LISTED)
                    .map(|name| format!("{:?}", text::excerpt(name, MOST_NAME_CHARS)))
                    .collect();
                let old = text::excerpt(old, MOST_NAME_CHARS);
                match listed.is_empty() {
                    true => fail!(
                        InvalidArgument,
                        "This transcript has no speakers. Call transcribe_video with speakers first."
                    ),
                    false => fail!(
                        InvalidArgument,
                        "Nothing was changed, since no speaker is called {old:?}. There are {}.",
                        listed.join(", ")
                    ),
                }
            };
            renamed.insert(found.to_string(), new);
        }
        for name in uses {
            if let Some(new) = renamed.get(name) {
                name.clone_from(new);
            }
        }
        Ok(())
    }
}
