//! Where a line of speech may be broken, and how well.

use crate::text;
use icu_segmenter::WordSegmenter;
use std::collections::HashSet;
use std::sync::LazyLock;

/// Words that lean on the next one, in English, German, Spanish, French, Italian and Portuguese.
const LEANING: &str = "a an the my your his its our their of to in on at by for from with and or but i mr mrs ms dr \
    der die das den dem des ein eine einen einem einer und oder mit von zu im el la los las un una del y de en con por \
    para le les une du et ou à au aux il lo gli di o os um uma do da e";
/// Words that begin a phrase, in the same languages.
const OPENING: &str = "and but or so because although that which who when where while if as than before after until \
    in on at by for from with into about to und aber oder weil dass wenn als y pero porque que cuando et mais ou qui \
    quand ma che mas";
const OPENING_MARKS: [char; 12] = [
    '(', '[', '“', '‘', '«', '¿', '¡', '「', '『', '（', '《', '【',
];
const CLOSING_MARKS: [char; 9] = ['"', '\'', '”', '’', '»', ')', '」', '』', '）'];
const ABBREVIATIONS: [&str; 9] = ["Dr", "Mr", "Mrs", "Ms", "Prof", "St", "e.g", "i.e", "vs"];

/// From the best place to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Break {
    Sentence,
    Clause,
    Phrase,
    Word,
    /// After an article, or before an ending.
    InPhrase,
}

/// The byte at which each word but the first begins. Punctuation stays with its word.
pub fn breaks(line: &str) -> Vec<(usize, Break)> {
    let mut starts: Vec<usize> = line.match_indices(' ').map(|(at, _)| at + 1).collect();
    if line.contains(text::is_unspaced) {
        let segmenter = WordSegmenter::new_auto(Default::default());
        let is_unspaced_break = |&at: &usize| {
            let (before, after) = line.split_at(at);
            before.ends_with(text::is_unspaced)
                || (after.starts_with(text::is_unspaced) && !before.ends_with(' '))
        };
        starts.extend(segmenter.segment_str(line).filter(is_unspaced_break));
        starts.sort_unstable();
        starts.dedup();
    }
    starts.retain(|&at| {
        let (before, after) = line.split_at(at);
        // French sets some marks off with a space.
        let is_spaced_word =
            before.ends_with(' ') && !after.starts_with(|c| text::is_break(c) || c == '»');
        let begins = is_spaced_word
            || after.starts_with(|c: char| c.is_alphanumeric() || OPENING_MARKS.contains(&c));
        at > 0 && begins && !after.is_empty() && !before.trim_end().ends_with(OPENING_MARKS)
    });
    let edges = [&[0], &starts[..], &[line.len()]].concat();
    let rate = |edge: &[usize]| {
        (
            edge[1],
            between(&line[edge[0]..edge[1]], &line[edge[1]..edge[2]]),
        )
    };
    edges.windows(3).map(rate).collect()
}

pub fn between(word: &str, next: &str) -> Break {
    static LEANING_WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| LEANING.split(' ').collect());
    static OPENING_WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| OPENING.split(' ').collect());
    let is_in = |list: &HashSet<&str>, word: &str| list.contains(&*word.trim().to_lowercase());
    let is_hiragana = |c: char| ('\u{3041}'..='\u{309f}').contains(&c);
    let bare = word.trim().trim_end_matches(CLOSING_MARKS);
    if is_abbreviation(bare) {
        Break::InPhrase
    } else if bare.ends_with(text::is_full_stop) {
        Break::Sentence
    } else if bare.ends_with(|c| text::is_break(c) || matches!(c, '—' | '–' | '…')) {
        Break::Clause
    } else if is_in(&LEANING_WORDS, word)
        || next.starts_with(is_hiragana)
        || next.starts_with(['的', '了', '们', '們'])
    {
        Break::InPhrase
    } else if is_in(&OPENING_WORDS, next)
        || word.ends_with(is_hiragana)
        || word.trim_end().ends_with(text::is_unspaced) && word.ends_with(' ')
    {
        Break::Phrase
    } else {
        Break::Word
    }
}

/// Such as `Mr.`, `J.` or `e.g.`
fn is_abbreviation(word: &str) -> bool {
    word.strip_suffix('.').is_some_and(|stem| {
        let is_initial = stem.chars().count() == 1 && stem.starts_with(char::is_uppercase);
        is_initial || ABBREVIATIONS.contains(&stem)
    })
}
