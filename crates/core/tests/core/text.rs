use proptest::prelude::*;
use video_mcp_core::paging::page;
use video_mcp_core::search::{Query, passages};
use video_mcp_core::timeline::{self, Kind, Row};
use video_mcp_core::{Millis, transcript::Segment};

#[test]
fn no_page_passes_the_clients_limits() {
    for text in ["a", "語", "\"\n", "\u{1}"].map(|unit| unit.repeat(60_000)) {
        let page = page(&text, 0, usize::MAX).unwrap();
        assert!(page.truncated && page.text.chars().count() <= 45_000);
        assert!((44 * 1024..46 * 1024).contains(&serde_json::to_string(&page).unwrap().len()));
    }
    assert!(page("abc", 4, 10).is_err() && page("abc", 0, 0).is_err());
}

#[test]
fn a_query_is_phrases_and_telling_words() {
    let query = Query::parse("what is the “write ahead” log of 机器学? \"unclosed").unwrap();
    assert_eq!(
        (query.phrases, query.words),
        (
            vec!["write ahead".to_owned()],
            ["log", "机器", "器学", "unclosed"]
                .map(String::from)
                .to_vec()
        )
    );
    assert_eq!(Query::parse("to be or").unwrap().words.len(), 3);
}

#[test]
fn only_new_lines_of_screen_text_are_kept() {
    let owned = |lines: &[&str]| {
        lines
            .iter()
            .map(|line| line.to_string())
            .collect::<Vec<_>>()
    };
    let (before, now) = (
        owned(&["Leader election in practice", "Retry limit is 3"]),
        owned(&["Leader electlon in practice.", "Retry limit is 5", "  New"]),
    );
    assert_eq!(
        timeline::new_lines(&before, &now),
        ["Retry limit is 5", "New"]
    );
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn pages_join_to_the_text_and_end_at_line_breaks(text in "[a語😀\n]{0,200}", max_chars in 1..40usize) {
        let (mut joined, mut next) = (String::new(), Some(0));
        while let Some(offset) = next {
            let page = page(&text, offset, max_chars).unwrap();
            prop_assert!(page.text.chars().count() <= max_chars && offset == joined.chars().count());
            prop_assert!(!page.truncated || page.text.ends_with('\n') || !page.text.contains('\n'));
            joined += &page.text;
            next = page.next_offset;
        }
        prop_assert_eq!(joined, text);
    }

    #[test]
    fn every_phrase_is_whole_in_some_passage(lengths in prop::collection::vec(1..90usize, 1..20)) {
        let mut words = (0..).map(|number| format!("w{number}x"));
        let texts: Vec<String> = lengths.iter().map(|&length| words.by_ref().take(length).collect::<Vec<_>>().join(" ")).collect();
        let segments: Vec<Segment> = (0..).zip(&texts).map(|(at, text)| Segment::new(Millis(at * 1000), Millis(at * 1000 + 900), text)).collect();
        let bodies: Vec<String> = passages(&segments).iter().map(|passage| passage.lines.iter().map(|(_, line)| &**line).collect::<Vec<_>>().join(" ")).collect();
        prop_assert!(bodies.iter().all(|body| body.len() < 720));
        for phrase in texts.join(" ").split(' ').collect::<Vec<_>>().windows(8) {
            prop_assert!(bodies.iter().any(|body| body.contains(&phrase.join(" "))));
        }
    }

    #[test]
    fn a_videos_words_cannot_break_a_row(text in "[a\t\n\r ]{0,20}") {
        let row = Row { start_ms: Millis(1), end_ms: Millis(2), kind: Kind::ScreenText, reference: "f_000001".into(), text: text.clone() };
        let expected = Row { text: text.split_whitespace().collect::<Vec<_>>().join(" "), ..row.clone() };
        prop_assert_eq!(timeline::from_tsv(&timeline::to_tsv([&row])), [expected]);
    }
}
