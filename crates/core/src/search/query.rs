//! Splits what a user typed into phrases and words. Only double quotes mean anything.

use crate::{Result, fail, text};

const MAX_CHARS: usize = 500;
const MAX_WORDS: usize = 24;
const STOP_WORDS: &str = "a about an and are as at be but by can did do does for from had has have he how i if in is it \
    its me my of on or she so that the their they this to was we were what when where which who why will with you your";

#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    /// Everything, as one line without the quotes.
    pub whole: String,
    /// The quoted parts. A hit has all of them.
    pub phrases: Vec<String>,
    /// The other words that say something. A hit has some of them.
    pub words: Vec<String>,
}

impl Query {
    pub fn parse(typed: &str) -> Result<Self> {
        if typed.chars().count() > MAX_CHARS {
            fail!(
                InvalidArgument,
                "query is longer than {MAX_CHARS} characters. Keep the words that matter."
            );
        }
        let typed = text::one_line(typed);
        let parts: Vec<&str> = typed.split(['"', '“', '”']).collect();
        let has_letters = |part: &str| part.contains(char::is_alphanumeric);
        let (mut phrases, mut words) = (Vec::new(), Vec::new());
        for (index, part) in parts
            .iter()
            .enumerate()
            .filter(|(_, part)| has_letters(part))
        {
            // A quote that never closes is only a character.
            if index % 2 == 1 && index + 1 < parts.len() {
                phrases.push(part.trim().to_owned());
            } else {
                words.extend(
                    part.split(' ')
                        .flat_map(pairs)
                        .filter(|word| has_letters(word)),
                );
            }
        }
        let telling = |word: &String| {
            let bare = word.trim_matches(|c: char| !c.is_alphanumeric());
            !STOP_WORDS
                .split_whitespace()
                .any(|stop| stop.eq_ignore_ascii_case(bare))
        };
        if !phrases.is_empty() || words.iter().any(telling) {
            words.retain(telling);
        }
        words.truncate(MAX_WORDS);
        Ok(Self {
            whole: text::one_line(&parts.join(" ")),
            phrases,
            words,
        })
    }
}

/// Scripts without spaces are searched by pairs of characters, the usual length of their words.
fn pairs(word: &str) -> Vec<String> {
    let characters: Vec<char> = word.chars().collect();
    let class = |c: char| {
        (
            text::is_unspaced(c),
            text::is_unspaced(c) && c.is_alphabetic(),
        )
    };
    let runs = characters.chunk_by(|&one, &next| class(one) == class(next));
    runs.flat_map(|run| {
        run.windows(if text::is_unspaced(run[0]) {
            run.len().min(2)
        } else {
            run.len()
        })
    })
    .map(String::from_iter)
    .collect()
}
