//! Corrections to a transcript.

use crate::speakers::spoken;
use proptest::prelude::*;
use video_mcp_core::transcript::edit::Edit;
use video_mcp_core::transcript::{Format, Transcript, render};
use video_mcp_core::{Code, Millis, text};

fn replaced(lines: &str, pairs: &[(&str, &str)]) -> Result<(Transcript, usize), Code> {
    let edited = Edit::new(pairs.iter().copied(), []).and_then(|edit| edit.apply(spoken(lines)));
    edited
        .map(|done| (done.transcript, done.replacements))
        .map_err(|cause| cause.code)
}

#[test]
fn only_whole_words_are_replaced() {
    for (before, from, to, after, count) in [
        (
            "Ann met Anna, Joann and Ann's dog.",
            "Ann",
            "Anne",
            "Anne met Anna, Joann and Anne's dog.",
            2,
        ),
        ("The US told us.", "US", "UK", "The UK told us.", 1),
        ("Colour is a colour.", "colour", "hue", "Hue is a hue.", 2),
        (
            "Don't, don. I won’t.",
            "don",
            "Dan",
            "Don't, Dan. I won’t.",
            1,
        ),
        ("I won’t.", "won't", "will", "I will.", 1),
        ("C'est l'Europe.", "Europe", "Asie", "C'est l'Asie.", 1),
        ("3 of 3.5 or 13, 3.", "3", "4", "4 of 3.5 or 13, 4.", 2),
        ("Élan élancé", "élan", "$1\\", "$1\\ élancé", 1),
        ("cafe\u{301} cafe", "cafe", "bar", "cafe\u{301} bar", 1),
        ("a.b a+b", "a.b", "c", "c a+b", 1),
        ("我叫王明。", "王明", "汪铭", "我叫汪铭。", 1),
        ("Um, so um we go um.", "um", "", "so we go.", 3),
        (
            "I am Jon\nSmyth, hello.",
            "Jon Smyth",
            "John Smith",
            "I am John\nSmith, hello.",
            1,
        ),
        (
            "It is git\nhub\nnow.",
            "git hub",
            "GitHub",
            "It is GitHub\nnow.",
            1,
        ),
    ] {
        let (transcript, found) = replaced(before, &[(from, to)]).unwrap();
        assert_eq!(
            (render(&transcript, Format::Txt).trim_end(), found),
            (after, count)
        );
    }
}

#[test]
fn replacements_do_not_feed_each_other_and_the_longest_wins() {
    let pairs = [("cat", "dog"), ("dog", "cat"), ("dog days", "summer")];
    let (transcript, _) = replaced("cat dog dog days", &pairs).unwrap();
    assert_eq!(transcript.segments[0].text, "dog cat summer");
}

#[test]
fn words_keep_their_times() {
    let pairs = [("Jon", "John"), ("git hub", "GitHub"), ("alot", "a lot")];
    let (transcript, _) = replaced("Jon, git hub alot.", &pairs).unwrap();
    let expected = "0\t400\tJohn,\n400\t1200\tGitHub\n1200\t1400\ta\n1400\t1600\tlot.\n";
    assert_eq!(render(&transcript, Format::Words), expected);
}

#[test]
fn one_replacement_that_matches_nothing_fails_them_all() {
    for pairs in [&[("one", "1"), ("tw", "2")][..], &[(" ", "x")], &[]] {
        assert_eq!(
            replaced("one two", pairs).unwrap_err(),
            Code::InvalidArgument
        );
    }
}

#[test]
fn speakers_are_swapped_and_merged_at_once() {
    let mut transcript = spoken("one\ntwo\nthree");
    for (segment, name) in transcript.segments.iter_mut().zip(["A", "B", "Speaker 3"]) {
        segment.speaker = Some(name.to_owned());
    }
    let rename =
        |names: &[(&str, &str)]| Edit::new([], names.iter().copied())?.apply(transcript.clone());
    let renamed = rename(&[("A", "B"), ("B", "A"), ("speaker_3", "A")])
        .unwrap()
        .transcript;
    assert_eq!(render(&renamed, Format::Txt), "B: one\nA: two\nthree\n");
    assert_eq!(renamed.joined_turns()[1].end, Millis(1200));
    assert!(rename(&[("C", "D")]).is_err() && rename(&[("A", " ")]).is_err());
}

proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn text_and_timed_words_agree_after_any_edit(
        lines in "([abé]{1,2}(-a|'s)?[,.]?[ \n]){1,20}",
        pairs in prop::collection::vec(("[abé]{1,2}( [ab])?", "([abx]{1,2}( x)?)?"), 1..3),
    ) {
        let pairs: Vec<(&str, &str)> = pairs.iter().map(|(from, to)| (from.as_str(), to.as_str())).collect();
        for segment in replaced(&lines, &pairs).into_iter().flat_map(|(transcript, _)| transcript.segments) {
            let words: Vec<&str> = segment.words.iter().map(|word| word.word.as_str()).collect();
            prop_assert_eq!(words.concat(), segment.text.replace(' ', ""));
            prop_assert_eq!(&text::one_line(&segment.text), &segment.text);
            prop_assert!(segment.words.is_sorted_by(|one, next| one.end <= next.start));
        }
    }
}
