//! Subtitles that can be read as they are.

use proptest::prelude::*;
use video_mcp_core::Millis;
use video_mcp_core::captions::parse;
use video_mcp_core::transcript::{Format, Segment, Transcript, render};

fn vtt(spoken: &[(u64, u64, &str)]) -> String {
    let segment =
        |&(start, end, text): &(u64, u64, &str)| Segment::new(Millis(start), Millis(end), text);
    let segments = spoken.iter().map(segment).collect();
    render(&Transcript::new(None, segments), Format::Vtt)
}

fn cues(spoken: &[(u64, u64, &str)]) -> Vec<(u64, u64, String)> {
    let cues = parse(vtt(spoken).as_bytes()).unwrap().into_iter();
    cues.map(|cue| (cue.start.0, cue.end.0, cue.text)).collect()
}

fn lines(spoken: &[(u64, u64, &str)]) -> Vec<String> {
    let is_text = |line: &&str| !line.is_empty() && !line.contains("-->");
    vtt(spoken)
        .lines()
        .skip(1)
        .filter(is_text)
        .map(str::to_owned)
        .collect()
}

#[test]
fn a_brief_cue_takes_the_silence_after_it_and_then_the_one_before() {
    let found = cues(&[
        (1000, 1100, "Yes."),
        (4200, 5000, "That is quite so, I think."),
        (5100, 7000, "Go on."),
    ]);
    let times: Vec<_> = found.iter().map(|&(start, end, _)| (start, end)).collect();
    assert_eq!(times, [(1000, 1834), (3800, 5100), (5100, 7000)]);
}

#[test]
fn a_hesitant_speakers_words_stay_together() {
    let spoken = [
        (0, 500, "We are"),
        (1900, 2400, "review"),
        (3800, 4000, "and"),
        (5300, 6600, "planning the work."),
    ];
    assert_eq!(lines(&spoken), ["We are review and", "planning the work."]);
}

#[test]
fn captions_that_read_well_keep_their_cues() {
    let spoken = [
        (0, 1000, "One"),
        (1000, 2000, "Two"),
        (2000, 4000, "and this sentence runs"),
        (4000, 6500, "into the next line."),
    ];
    let starts: Vec<u64> = cues(&spoken).iter().map(|cue| cue.0).collect();
    assert_eq!(starts, [0, 1000, 4000]);
}

#[test]
fn breaks_fall_between_phrases() {
    let text = "The committee met in the old town hall on a cold morning, and Mr. Smith read the report of the year before anyone had sat down.";
    assert_eq!(
        lines(&[(0, 9000, text)]),
        [
            "The committee met in the old town hall",
            "on a cold morning,",
            "and Mr. Smith read the report of the year",
            "before anyone had sat down."
        ]
    );
}

#[test]
fn scripts_without_spaces_break_between_words() {
    for words in [
        "新しい/コンピューターを/使って/東京の/図書館で/経済学の/歴史について/調べました/それから/インターネットで/友達と/レストランの/予約を/しました",
        "我们/今天/下午/在/图书馆/讨论/经济/发展的/历史/然后/一起/去/餐厅/吃饭/并且/计划/明天/参观/博物馆/以及/购买/火车/票",
        "วัน/นี้/เรา/จะ/ไป/เรียน/ภาษา/ไทย/ที่/มหาวิทยาลัย/และ/หลัง/จาก/นั้น/จะ/ไป/กิน/อาหาร/กับ/เพื่อน/ที่/ตลาด/ใกล้/บ้าน",
    ] {
        for length in [5000, 9300, 23_000] {
            let found = lines(&[(0, length, &words.replace('/', ""))]);
            let mut rest = words.split('/');
            for line in &found {
                let mut whole_words = String::new();
                while whole_words.len() < line.len() {
                    whole_words += rest.next().unwrap();
                }
                assert_eq!(&whole_words, line, "{found:?}");
            }
        }
    }
}

#[test]
fn two_people_who_talk_at_once_can_both_be_read() {
    let found = cues(&[
        (0, 5000, "I think that we should go."),
        (200, 5200, "No, we must stay here."),
    ]);
    assert!(found.len() == 2 && found.iter().all(|(start, end, _)| end - start >= 1250));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_cue_is_hurried_beside_a_silence(parts in prop::collection::vec((0..4000u64, 50..9000u64, "[A-Za-z][a-z]{1,7}( [a-z]{1,9},?){0,20}\\.?"), 1..12)) {
        let mut end = 0;
        let spoken: Vec<_> = parts.iter().map(|(pause, length, text)| {
            end += pause + length;
            (end - length, end, text.as_str())
        }).collect();
        let found = cues(&spoken);
        for (index, (start, end, text)) in found.iter().enumerate() {
            let before = index.checked_sub(1).map_or(0, |previous| found[previous].1);
            let is_hemmed_in = before == *start && found.get(index + 1).is_some_and(|next| next.0 == *end);
            prop_assert!(is_hemmed_in || end - start >= (50 * text.len() as u64).max(830), "{:?}", found[index]);
        }
        prop_assert!(lines(&spoken).iter().all(|line| line.len() <= 42));
    }
}
