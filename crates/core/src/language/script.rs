//! Chinese and Serbian, each of which is written in two scripts.

use super::primary;
use crate::text;
use crate::transcript::Segment;
use hanconv::RawDictionary;
use std::collections::HashMap;
use std::sync::LazyLock;

/// More spellings than this are not searched for one by one.
const MAX_SPELLINGS: usize = 16;
/// Serbian's letters. Those that take two Latin ones come first.
const SERBIAN: &str =
    "љlj њnj џdž аa бb вv гg дd ђđ еe жž зz иi јj кk лl мm нn оo пp рr сs тt ћć уu фf хh цc чč шš";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Script {
    Simplified,
    /// As in Taiwan.
    Traditional,
    HongKong,
    Cyrillic,
    Latin,
}

impl Script {
    /// The script that a tag such as `zh-TW` or `sr-Latn` asks for.
    pub fn of(tag: &str) -> Option<Self> {
        let lower = tag.to_ascii_lowercase();
        let has = |wanted: &[&str]| {
            lower
                .split(['-', '_'])
                .skip(1)
                .any(|part| wanted.contains(&part))
        };
        match primary(tag).as_str() {
            "zh" | "yue" if has(&["hans"]) => Some(Self::Simplified),
            "zh" | "yue" if has(&["hk", "mo"]) => Some(Self::HongKong),
            "zh" | "yue" if has(&["hant", "tw"]) => Some(Self::Traditional),
            "zh" | "yue" if has(&["cn", "sg", "my"]) => Some(Self::Simplified),
            "sr" if has(&["cyrl"]) => Some(Self::Cyrillic),
            "sr" if has(&["latn"]) => Some(Self::Latin),
            _ => None,
        }
    }

    /// Whether a reader of one can take the other as it is.
    pub fn serves(self, other: Self) -> bool {
        let is_traditional = |script| matches!(script, Self::Traditional | Self::HongKong);
        self == other || (is_traditional(self) && is_traditional(other))
    }

    /// The same words in this script. No word is exchanged for a region's own.
    pub fn write(self, words: &str) -> String {
        match self {
            Self::Simplified => hanconv::tw2s(words),
            Self::Traditional => hanconv::s2tw(words),
            Self::HongKong => hanconv::s2hk(words),
            Self::Cyrillic => {
                transliterate(words, serbian().map(|(cyrillic, latin)| (latin, cyrillic)))
            }
            Self::Latin => transliterate(words, serbian()),
        }
    }

    pub fn rewrite(self, segment: &mut Segment) {
        segment.text = self.write(&segment.text);
        // A character can depend on its neighbours, so the words are converted together.
        let spoken: String = segment.words.iter().map(|word| &*word.word).collect();
        let written = self.write(&spoken);
        let is_one_for_one = written.chars().count() == spoken.chars().count();
        let mut written = written.chars();
        for word in &mut segment.words {
            word.word = match is_one_for_one {
                true => written.by_ref().take(word.word.chars().count()).collect(),
                false => self.write(&word.word),
            };
        }
    }
}

fn serbian() -> impl Iterator<Item = (&'static str, &'static str)> + Clone {
    SERBIAN.split(' ').map(|pair| pair.split_at('а'.len_utf8()))
}

fn transliterate<'a>(words: &str, letters: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let capital = |letter: &str| {
        letter
            .chars()
            .take(1)
            .flat_map(char::to_uppercase)
            .chain(letter.chars().skip(1))
            .collect::<String>()
    };
    letters.fold(words.to_owned(), |words, (from, to)| {
        words
            .replace(from, to)
            .replace(&capital(from), &capital(to))
            .replace(&from.to_uppercase(), &to.to_uppercase())
    })
}

/// The ways in which Chinese `words` may be written. Other words have only their own.
pub fn chinese_spellings(words: &str) -> Vec<String> {
    if !words.contains(text::is_unspaced) {
        return vec![words.to_owned()];
    }
    by_character(words).unwrap_or_else(|| {
        let simplified = Script::Simplified.write(words);
        let scripts = [Script::Traditional, Script::HongKong];
        let mut all = scripts.map(|script| script.write(&simplified)).to_vec();
        all.extend([hanconv::s2t(&simplified), simplified, words.to_owned()]);
        all.sort();
        all.dedup();
        all
    })
}

/// The words in Serbian's other script, if they could be Serbian.
pub fn serbian_spelling(words: &str) -> Option<String> {
    let is_whole =
        |written: &String| !written.contains(|c: char| c.is_alphabetic() && words.contains(c));
    [Script::Latin, Script::Cyrillic]
        .map(|script| script.write(words))
        .into_iter()
        .find(is_whole)
}

/// Every form of each character. A few characters lack the context that would choose among them.
fn by_character(words: &str) -> Option<Vec<String>> {
    static FORMS: LazyLock<HashMap<char, Vec<char>>> = LazyLock::new(character_forms);
    words.chars().try_fold(vec![String::new()], |starts, c| {
        let forms = FORMS
            .get(&c)
            .map_or(std::slice::from_ref(&c), Vec::as_slice);
        let longer = |start: &String| {
            forms
                .iter()
                .map(|form| format!("{start}{form}"))
                .collect::<Vec<_>>()
        };
        (starts.len() * forms.len() <= MAX_SPELLINGS)
            .then(|| starts.iter().flat_map(longer).collect())
    })
}

/// For each character that has other forms: itself, and those.
fn character_forms() -> HashMap<char, Vec<char>> {
    let rows = |dictionary: RawDictionary| {
        let first = |text: &str| text.chars().next();
        dictionary.var_iter().filter_map(move |(from, to)| {
            Some((
                first(from)?,
                to.into_iter().filter_map(first).collect::<Vec<_>>(),
            ))
        })
    };
    let regional: Vec<_> = rows(RawDictionary::TWVariants)
        .chain(rows(RawDictionary::HKVariants))
        .collect();
    let mut forms: HashMap<char, Vec<char>> = HashMap::new();
    let mut link = |family: &[char]| {
        for &member in family {
            let known = forms.entry(member).or_default();
            known.extend(family);
            known.sort_unstable();
            known.dedup();
        }
    };
    for (simplified, traditional) in rows(RawDictionary::STCharacters) {
        for form in traditional {
            let variants = regional.iter().filter(|(standard, _)| *standard == form);
            let variants = variants.flat_map(|(_, variants)| variants.iter().copied());
            link(&variants.chain([simplified, form]).collect::<Vec<_>>());
        }
    }
    for (standard, variants) in &regional {
        link(&[&[*standard], &variants[..]].concat());
    }
    forms
}
