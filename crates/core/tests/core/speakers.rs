//! Speakers: from turns to words, from captions, and in each format.

use proptest::prelude::*;
use video_mcp_core::transcript::{Format, Segment, Transcript, Turn, Word, render};
use video_mcp_core::{Millis, captions, search};

/// A segment for each line. Each word takes 400 ms.
pub fn spoken(lines: &str) -> Transcript {
    let mut starts = (0..).step_by(400).map(Millis);
    let segment = |line: &str| {
        let word = |(word, start): (&str, Millis)| Word {
            start,
            end: start + Millis(400),
            word: word.to_owned(),
        };
        let words: Vec<Word> = line.split_whitespace().zip(&mut starts).map(word).collect();
        let segment = Segment::new(words[0].start, words[words.len() - 1].end, line.trim());
        Segment { words, ..segment }
    };
    Transcript::new(None, lines.lines().map(segment).collect())
}

fn turns(times: &[(u64, u64, usize)]) -> Vec<Turn<usize>> {
    let turn = |&(start, end, speaker)| Turn {
        start: Millis(start),
        end: Millis(end),
        speaker,
    };
    times.iter().map(turn).collect()
}

#[test]
fn every_format_shows_the_speakers() {
    // The change is found a word too late, and is drawn to the question mark.
    let heard = turns(&[(0, 1500, 7), (1400, 2400, 3)]);
    let transcript = spoken("Who is that? It is me.").with_speakers(&heard);
    for (format, expected) in [
        (
            Format::Txt,
            "Speaker 1: Who is that?\nSpeaker 2: It is me.\n",
        ),
        (Format::Timed, "] Speaker 2: It is me.\n"),
        (Format::Srt, "00:00:02,400\nSpeaker 2: It is me.\n"),
        (Format::Vtt, "00:00:02.400\n<v Speaker 2>It is me.\n"),
        (Format::Json, r#""speaker":"Speaker 2","text":"It is me.""#),
        (Format::Words, "1200\t1600\tIt\tSpeaker 2\n"),
        (
            Format::Rttm,
            "SPEAKER recording 1 1.400 1.000 <NA> <NA> Speaker_2 <NA> <NA>\n",
        ),
    ] {
        assert!(
            render(&transcript, format).contains(expected),
            "{}",
            render(&transcript, format)
        );
    }
    assert_eq!(
        search::passages(&transcript.segments)[1].lines[0].1,
        "Speaker 2: It is me."
    );
}

#[test]
fn a_murmur_under_a_sentence_takes_no_word_of_it() {
    let transcript =
        spoken("And so we went on.").with_speakers(&turns(&[(0, 2000, 0), (700, 1300, 1)]));
    assert_eq!(
        render(&transcript, Format::Txt),
        "Speaker 1: And so we went on.\n"
    );
}

#[test]
fn without_word_times_a_segment_is_cut_only_between_sentences() {
    let plain = Transcript::new(
        None,
        vec![Segment::new(
            Millis(0),
            Millis(4000),
            "Is it you there? Yes it is me now.",
        )],
    );
    let labelled = plain.with_speakers(&turns(&[(0, 2600, 0), (2600, 4000, 1)]));
    assert_eq!(
        render(&labelled, Format::Txt),
        "Speaker 1: Is it you there?\nSpeaker 2: Yes it is me now.\n"
    );
}

#[test]
fn captions_name_their_speakers_by_markup_or_by_habit() {
    for (cues, expected) in [
        (
            "<v Ann>Hi.</v> <v.loud Bo &amp; Co>Yes.|Rain.",
            "Ann=Hi.|Bo & Co=Yes.|=Rain.",
        ),
        (
            "Ann Lee: Hi.|bo: Yes: no.|Ann Lee: So.",
            "Ann Lee=Hi.|bo=Yes: no.|Ann Lee=So.",
        ),
        (
            "[MUSIC]|>> ANN: Hi|there|and\nBO: Yes|so|>> Who?",
            "=[MUSIC]|ANN=Hi|ANN=there|ANN=and|BO=Yes|BO=so|=>> Who?",
        ),
        (
            "Rain.|MAN: Hi.|Who?|Go.|MAN: Me.",
            "=Rain.|MAN=Hi.|=Who?|=Go.|MAN=Me.",
        ),
        (
            "Note: it rains.|At 10:30 we go.|Note: bring it.|Fine.",
            "=Note: it rains.|=At 10:30 we go.|=Note: bring it.|=Fine.",
        ),
        ("Step 1: cut.|Step 2: fold.", "=Step 1: cut.|=Step 2: fold."),
    ] {
        let cue = |(at, text): (usize, &str)| format!("\n00:0{at}.000 --> 00:0{at}.900\n{text}\n");
        let vtt = format!(
            "WEBVTT\n{}",
            cues.split('|').enumerate().map(cue).collect::<String>()
        );
        let show = |one: &Segment| {
            format!(
                "{}={}",
                one.speaker.as_deref().unwrap_or_default(),
                one.text
            )
        };
        let segments = captions::parse(vtt.as_bytes()).unwrap();
        assert_eq!(
            segments.iter().map(show).collect::<Vec<_>>().join("|"),
            expected
        );
    }
}

proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn no_word_is_lost_and_no_cue_has_two_speakers(
        lines in "([a-z]{1,9}[,.]?( | | |\n)){1,60}",
        lengths in prop::collection::vec((1..4000u64, 0..900u64, 0..4usize), 1..12),
    ) {
        let mut end = 0;
        let turn = |&(length, pause, speaker): &(u64, u64, usize)| { end += pause + length; (end - length, end, speaker) };
        let plain = spoken(&lines);
        let labelled = plain.with_speakers(&turns(&lengths.iter().map(turn).collect::<Vec<_>>()));
        let said = |segments: &[Segment]| -> Vec<(Option<String>, String)> {
            let words = |one: &Segment| one.text.split(' ').map(|word| (one.speaker.clone(), word.to_owned())).collect::<Vec<_>>();
            segments.iter().flat_map(words).collect()
        };
        let words: Vec<String> = said(&labelled.segments).into_iter().map(|(_, word)| word).collect();
        prop_assert_eq!(words, lines.split_whitespace().collect::<Vec<_>>());
        prop_assert_eq!(labelled.segments[0].speaker.as_deref(), Some("Speaker 1"));
        let cues = captions::parse(render(&labelled, Format::Vtt).as_bytes()).unwrap();
        prop_assert_eq!(said(&cues), said(&labelled.segments));
        prop_assert!(render(&labelled, Format::Srt).lines().all(|line| line.len() <= 42));
    }
}
