//! Small rules about text that several parts share.

/// At most `max_chars` characters, the last an ellipsis if some were cut.
pub fn excerpt(text: &str, max_chars: usize) -> String {
    if text.chars().nth(max_chars).is_none() {
        return text.to_owned();
    }
    text.chars()
        .take(max_chars.saturating_sub(1))
        .chain(['…'])
        .collect()
}

/// Runs of white space and control characters become one space, so the text cannot break a row
/// or move a terminal's cursor.
pub fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control() || c == '\u{feff}');
    words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

/// Whether the character belongs to a script that puts no spaces between words.
pub fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{0e00}'..='\u{0eff}' // Thai, Lao
        | '\u{1000}'..='\u{109f}' // Myanmar
        | '\u{1780}'..='\u{17ff}' // Khmer
        | '\u{3000}'..='\u{30ff}' // CJK punctuation, kana
        | '\u{3400}'..='\u{9fff}'
        | '\u{f900}'..='\u{faff}'
        | '\u{ff00}'..='\u{ff9f}'
        | '\u{20000}'..='\u{323af}')
}

/// Whether the character is an accent, a virama or the like, which belongs to the letter before it.
pub fn is_combining(c: char) -> bool {
    use icu_properties::{CodePointSetData, props::GraphemeExtend};
    !c.is_ascii() && CodePointSetData::new::<GraphemeExtend>().contains(c)
}

/// Whether the character ends a sentence.
pub fn is_full_stop(c: char) -> bool {
    matches!(c, '.' | '?' | '!' | '。' | '？' | '！' | '؟' | '।')
}

/// Whether the character ends a clause or a sentence.
pub fn is_break(c: char) -> bool {
    is_full_stop(c) || matches!(c, ',' | ';' | ':' | '，' | '、' | '；' | '：' | '،')
}

/// Appends `more`, with a space between unless the script has none.
pub fn append(text: &mut String, more: &str) {
    let unspaced = |c: Option<char>| c.is_some_and(is_unspaced);
    let touching = unspaced(text.chars().next_back()) && unspaced(more.chars().next());
    if !text.is_empty() && !touching {
        text.push(' ');
    }
    text.push_str(more);
}

/// Whether a name holds one of these lower-case words, in any case.
pub fn has_word(name: &str, wanted: &[&str]) -> bool {
    let name = name.to_lowercase();
    name.split(|c: char| !c.is_alphanumeric())
        .any(|word| wanted.contains(&word))
}

/// A word in lower case, without spaces or punctuation.
pub fn letters(word: &str) -> String {
    let mut letters = word.to_lowercase();
    letters.retain(char::is_alphanumeric);
    letters
}
