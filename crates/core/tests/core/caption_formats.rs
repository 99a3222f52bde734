//! Each format gives the words that a viewer reads, once.

use proptest::prelude::*;
use video_mcp_core::captions::{is_partial, is_partial_by_name, parse};
use video_mcp_core::transcript::Segment;
use video_mcp_core::{Code, Millis};

fn timed(text: &str) -> Vec<(u64, u64, String)> {
    let segments = parse(text.as_bytes()).unwrap().into_iter();
    segments
        .map(|it| (it.start.0, it.end.0, it.labelled()))
        .collect()
}

fn lines(text: &str) -> Vec<String> {
    timed(text).into_iter().map(|(.., text)| text).collect()
}

/// Cues of this many milliseconds, one after another.
fn srt(length: u64, texts: &[&str]) -> String {
    let cue = |(index, text): (u64, &&str)| {
        let [start, end] = [index, index + 1].map(|at| Millis(at * length).stamp(','));
        format!("{}\n{start} --> {end}\n{text}\n\n", index + 1)
    };
    (0..).zip(texts).map(cue).collect()
}

/// Each event is its start and end in seconds, its speaker and its text.
fn ass(events: &[(&str, &str, &str, &str)]) -> String {
    let event = |(start, end, name, text): &(&str, &str, &str, &str)| {
        format!("Dialogue: 0,0:00:{start},0:00:{end},Default,{name},0,0,0,,{text}\n")
    };
    let head = "[Script Info]\nTitle: a, b\n\n[Events]\nFormat: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text\n";
    head.to_owned() + &events.iter().map(event).collect::<String>()
}

fn ttml(attributes: &str, inside: &str) -> String {
    format!(
        r#"<?xml version="1.0"?><tt xmlns="http://www.w3.org/ns/ttml" xmlns:tts="s" xmlns:ttp="p" xmlns:ttm="m" {attributes}>{inside}</tt>"#
    )
}

#[test]
fn every_format_as_people_save_it_gives_the_same_lines() {
    let expected = [
        (1000, 2500, "Fish & chips, for two".to_owned()),
        (3000, 4000, "42".to_owned()),
    ];
    let files = [
        ass(&[("03.00", "04.00", "", "42"), ("01.00", "02.50", "", r"Fish & chips,\Nfor two")]),
        "[Script Info]\n[Events]\nFormat: Start, End, Text\ndialogue: 0:00:01.00,0:00:02.50,Fish & chips, for two\n\
         Comment: 0:00:01.00,0:00:02.50,check\nDialogue: 0:00:03.00,0:00:04.00,42\n[Fonts]\nM0X,:\n".to_owned(),
        "0:00:01.000,0:00:02.500\nFish & chips,\nfor two\n\n0:00:03.000,0:00:04.000\n42\n".to_owned(),
        "1\n00:00:01,000 -> 00:00:02,500\nFish & chips, for two\n\n2\n00:00:03,000 —> 00:00:04,000\n42\n".to_owned(),
        "1\n00:00:01:000 ---> 00:00:02:500\nFish & chips, for two\n\n2\n00:00:03,000 - 00:00:04,000\n42\n".to_owned(),
        "WEBVTT\n\n00:01.000 --> 00:02.500\nFish &amp; chips, for two\n\u{feff}WEBVTT\nKind: captions\n\n00:03.000 --> 00:04.000\n42".to_owned(),
        "WEBVTT\nX-TIMESTAMP-MAP=MPEGTS:900000,LOCAL:00:00:00.000\n\n00:01.000 --> 00:02.500\nFish & chips, for twoWEBVTT\n\
         X-TIMESTAMP-MAP=MPEGTS:1080000,LOCAL:00:00:00.000\n\n00:01.000 --> 00:02.000\n42\n".to_owned(),
        "WEBVTT\n\n00:01.000 --> 00:02.500\nFish & chips, for two\n\nWEBVTT\n\n00:00.500 --> 00:01.500\n42\n".to_owned(),
        ttml("", "<body><div>\n<p begin='00:00:01.000' end='2.5s'>Fish &amp;\n <span>chips</span>,<br/>for two</p><p begin='3000ms' dur='1s'>42</p></div></body>"),
        ttml("ttp:frameRate='24' ttp:tickRate='10000000'",
            "<body><div begin='1s'><p begin='0t' end='00:00:01:12'>Fish &amp; chips, for two</p><p><span begin='48f' end='30000000t'>42</span></p></div></body>"),
    ];
    for file in files {
        for saved in [
            file.clone(),
            file.replace('\n', "\r"),
            format!("\u{feff}\n{}\n\n", file.replace('\n', "\r\n")),
        ] {
            assert_eq!(timed(&saved), expected, "{saved}");
        }
    }
}

#[test]
fn drawings_readings_and_padding_are_not_words() {
    let signs = ass(&[
        ("01.00", "02.00", "", r"{\p1}m 0 0 l 100 0{\p0}"),
        (
            "03.00",
            "04.00",
            "sign",
            r"{\pos(1,2)\p2}m 0 0{\p0\blur3}Bakery",
        ),
        (
            "05.00",
            "06.00",
            "",
            r"Mr.\hSmith{check this} has \{x\} and <y> {",
        ),
    ]);
    assert_eq!(lines(&signs), ["Bakery", "Mr. Smith has {x} and <y> {"]);
    let converted = srt(
        1000,
        &[
            r"{\p1}m 0 0 l 1 1{\p0}\h\hIn C:\home",
            "<ruby>漢<rp>(</rp><rt>かん</rt><rp>)</rp>字<rt>じ</ruby>です",
            "\u{200b} \u{2800}\u{2800}so\u{ad}ft \u{200e}",
            "10:00 -> 10:30",
        ],
    );
    assert_eq!(
        lines(&converted),
        [r"In C:\home", "漢字です", "soft", "10:00 -> 10:30"]
    );
    let ruby = "<head><styling><style xml:id='r' tts:ruby='text'/></styling></head><body><p begin='1s' end='2s'>\
        <span tts:ruby='container'><span tts:ruby='base'>漢字</span><span style='r'>かんじ</span></span></p></body>";
    assert_eq!(lines(&ttml("", ruby)), ["漢字"]);
    let json3 = r#"{"pens":[{},{"rbRuby":1},{"rbRuby":2},{"rbRuby":4}],"events":[{"tStartMs":0,"dDurationMs":900,"segs":[
        {"utf8":"\u200b漢字","pPenId":1},{"utf8":"(","pPenId":2},{"utf8":"かんじ","pPenId":3},{"utf8":")","pPenId":2}]},
        {"tStartMs":0,"dDurationMs":900,"segs":[{"utf8":"\u200b \u200b漢字","pPenId":0}]}]}"#;
    assert_eq!(lines(json3), ["漢字"]);
}

#[test]
fn a_line_that_is_shown_in_many_cues_is_said_once() {
    let lit = [
        "<u>So</u> what now",
        "So what now",
        "So <u>what</u> now",
        "So what <u>now</u>",
    ];
    for length in [40, 310, 1000] {
        let twice = [
            (0, 4 * length, "So what now".to_owned()),
            (4 * length, 8 * length, "So what now".to_owned()),
        ];
        assert_eq!(timed(&srt(length, &[lit, lit].concat())), twice);
    }
    let layers = ass(&[
        ("01.00", "03.00", "", r"{\blur3}Bakery"),
        ("01.50", "02.50", "", "Hello"),
        ("01.20", "03.00", "", r"{\bord0}Bakery"),
        ("05.00", "05.04", "", r"{\pos(1,1)}Exit"),
        ("05.04", "05.08", "", r"{\pos(2,1)}Exit"),
        ("05.08", "07.00", "", r"{\pos(3,1)}Exit"),
        ("08.00", "08.40", "", r"{\c&HFF&}No{\r} way"),
        ("08.40", "08.90", "", r"No {\c&HFF&}way{\r}"),
    ]);
    assert_eq!(lines(&layers), ["Bakery", "Hello", "Exit", "No way"]);
    let typed = ["So", "So what", "So what now", "Not", "Not much"];
    assert_eq!(lines(&srt(400, &typed)), ["So what now", "Not much"]);
    let said_again = [
        "<i>Hello?</i>",
        "Hello?",
        "I <b>said</b> no",
        "I <b>said</b> no",
        "No",
        "No way",
    ];
    assert_eq!(lines(&srt(900, &said_again)).len(), 6);
}

#[test]
fn speakers_keep_their_names() {
    let teams = "WEBVTT\n\na1b2/12-0\n00:01.000 --> 00:03.000\n<v Host>Who will\nsend it?</v>\n\n\
        a1b2/13-0\n00:03.500 --> 00:05.000\n<v.loud Guest &amp; Two>I will.</v><v Host>Good.\n\n\
        00:06.000 --> 00:07.000\n<v Host>HOST: Next.";
    assert_eq!(
        lines(teams),
        [
            "Host: Who will send it?",
            "Guest & Two: I will.",
            "Host: Good.",
            "Host: Next."
        ]
    );
    assert_eq!(
        lines(&ass(&[("01.00", "02.00", "Host", r"{\i1}Hi")])),
        ["Host: Hi"]
    );
    let agents = "<head><metadata><ttm:agent xml:id='a'><ttm:name>Host</ttm:name></ttm:agent></metadata></head>\
        <body><p begin='1s' ttm:agent='a'>Hi</p></body>";
    assert_eq!(
        timed(&ttml("", agents)),
        [(1000, 8000, "Host: Hi".to_owned())]
    );
}

#[test]
fn a_line_that_cannot_be_read_is_named() {
    let good = "1\n00:00:01,000 --> 00:00:02,000\nOne\n\n2\n";
    for (file, cause) in [
        (
            format!("{good}00:00:O3,000 --> 00:00:04,000\nTwo"),
            "Line 6",
        ),
        (format!("{good}00:00:03,000 -> later\nTwo"), "Line 6"),
        (format!("{good}00:00:03,000\nTwo"), "Line 6"),
        (format!("1\nLost\n\n{good}"), "Line 2"),
        (
            "0:00:01.000,0:00:02.000\nOne\n\n0:00:03.000,0:00:x\nTwo".to_owned(),
            "Line 4",
        ),
        (
            ass(&[("01.00", "02.00", "", "One"), ("0x.00", "04.00", "", "Two")]),
            "Line 7",
        ),
        (ass(&[("01.00", "02.00", "", "One\nand more")]), "Line 7"),
        (ttml("", "<body>\n<p begin='soon'>One</p></body>"), "Line 2"),
        (ttml("", "<body><p>One</body>"), "not valid TTML"),
        (ttml("", &"<div>".repeat(100_000)), "nest"),
    ] {
        let error = parse(file.as_bytes()).unwrap_err();
        assert!(
            error.code == Code::InvalidCaptions && error.message.contains(cause),
            "{error}"
        );
    }
}

#[test]
fn a_few_signs_or_only_the_start_are_partial() {
    let every = |seconds: usize, until: u64| -> Vec<Segment> {
        let line = |at: u64| Segment::new(Millis(at * 1000), Millis(at * 1000 + 2300), "A line");
        (7..until).step_by(seconds).map(line).collect()
    };
    let film = Millis(5_437_000);
    assert!(!is_partial(&every(9, 5000), film) && !is_partial(&every(30, 8), Millis(40_000)));
    assert!(is_partial(&every(200, 5400), film) && is_partial(&every(3, 2600), film));
    for name in [
        "Signs & Songs",
        "English (Forced)",
        "Foreign dialogue",
        "Director's commentary",
    ] {
        assert!(is_partial_by_name(name), "{name}");
    }
    for name in ["Full + Songs", "English (non-forced)", "Designs", "SDH"] {
        assert!(!is_partial_by_name(name), "{name}");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_text_in_an_event_or_a_paragraph_gives_lines_or_an_error(
        pieces in prop::collection::vec(r#"\{|\}|\\|\\p1|\\N|é|語|,|\n|<span begin="1e99s">|</span>|<br/>|<v é>|<rt>|\[br\]|\\h|&|\x{200b}"#, 0..24),
    ) {
        let text = pieces.concat();
        let paragraph = format!("<body><p begin='1s'>{text}</p></body>");
        for file in [ass(&[("01.00", "02.00", "é", &text)]), ttml("", &paragraph), srt(900, &[&text])] {
            match parse(file.as_bytes()) {
                Ok(segments) => prop_assert!(segments.iter().all(|it| it.start <= it.end && !it.text.is_empty())),
                Err(error) => prop_assert_eq!(error.code, Code::InvalidCaptions),
            }
        }
    }
}
