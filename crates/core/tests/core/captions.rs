use proptest::prelude::*;
use video_mcp_core::captions::{Kind, Location, Track, choose, parse};
use video_mcp_core::transcript::{Format, Segment, Transcript, render};
use video_mcp_core::{Code, Millis};

const CLEAN: &str = "1\n00:00:01,000 --> 00:00:02,500\nFish & chips\nfor two\n\n2\n00:00:03,000 --> 00:00:04,000\n42\n\n\
                     3\n00:00:05,000 --> 00:00:06,000\nVec<String> is < 3\n";

fn lines(text: &str) -> Vec<String> {
    parse(text.as_bytes())
        .unwrap()
        .into_iter()
        .map(|segment| segment.text)
        .collect()
}

/// As YouTube scrolls them: each line is shown new, moved up in a flash, and shown again above the
/// next.
fn rolling(spoken: &[String], separator: char) -> String {
    let mut file = String::from(if separator == '.' {
        "WEBVTT\nKind: captions\n\n"
    } else {
        ""
    });
    for (index, line) in spoken.iter().enumerate() {
        let [start, moved, end] =
            [0, 1990, 2000].map(|offset| Millis(index as u64 * 2000 + offset).stamp(separator));
        let above = index
            .checked_sub(1)
            .map_or(" ", |previous| &spoken[previous]);
        file += &format!(
            "{start} --> {moved} align:start\n{above}\n{line}\n\n{moved} --> {end}\n{line}\n \n\n"
        );
    }
    file
}

#[test]
fn files_as_people_save_them_read_like_the_clean_one() {
    let expected = parse(CLEAN.as_bytes()).unwrap();
    assert_eq!(
        lines(CLEAN),
        ["Fish & chips for two", "42", "Vec<String> is < 3"]
    );
    assert_eq!(
        (expected[0].start, expected[0].end),
        (Millis(1000), Millis(2500))
    );
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{CLEAN}")
            .encode_utf16()
            .flat_map(bytes)
            .collect::<Vec<u8>>()
    };
    let variants = [
        format!("\u{feff}\n\n{CLEAN}\n\n\n"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', " \n"),
        CLEAN.replace('\n', "\n\n"),
        CLEAN.replace("\n\n", "\n"),
        CLEAN
            .replace("1\n00", "00")
            .replace("\n2\n00", "\n00")
            .replace("\n3\n00", "\n00"),
        CLEAN
            .replace(
                "& chips",
                "&amp;&nbsp;<font color=\"red\"><B>chips</B></font>",
            )
            .replace("for", "{\\an8}for"),
        CLEAN.replace(",000", "").replace(",500", ".5 X1:40 X2:600"),
        format!(
            "WEBVTT\n\nSTYLE\n::cue {{ color: red }}\n\n{}",
            CLEAN
                .replace(',', ".")
                .replace("\n\n2\n00:", "\n\nNOTE a\nremark\n\nname\n")
        ),
    ];
    for variant in variants
        .map(String::into_bytes)
        .into_iter()
        .chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)])
    {
        assert_eq!(
            parse(&variant).unwrap(),
            expected,
            "{}",
            String::from_utf8_lossy(&variant)
        );
    }
}

#[test]
fn what_cannot_be_read_names_its_cause() {
    for (bytes, cause) in [
        (&b""[..], "empty"),
        (b"<html>Too many requests</html>", "no timed text"),
        (b"1\n00:00:01,000 --> 00:00:02,000\nCaf\xe9", "UTF-8"),
        (b"1\n00:00:01,000 --> soon\nHello", "Line 2"),
        (b"{\"events\": 3}", "json3"),
    ] {
        let error = parse(bytes).unwrap_err();
        assert!(
            error.code == Code::InvalidCaptions && error.message.contains(cause),
            "{error}"
        );
    }
}

#[test]
fn a_persons_captions_keep_their_chorus() {
    let cues = [
        "Na na\nHey",
        "Hey\nGoodbye",
        "Goodbye",
        "Goodbye",
        "Sing it\nagain",
        "Sing it\nagain",
    ];
    let cue = |(index, text): (usize, &&str)| {
        format!("00:0{index}.000 --> 00:0{}.000\n{text}\n\n", index + 1)
    };
    assert_eq!(
        lines(&cues.iter().enumerate().map(cue).collect::<String>()),
        cues.map(|text| text.replace('\n', " "))
    );
}

#[test]
fn json3_lines_end_where_the_next_begins() {
    let json = r#"{"events":[{"tStartMs":0},{"tStartMs":0,"dDurationMs":5000,"segs":[{"utf8":"no"},{"utf8":" no","tOffsetMs":400}]},
        {"tStartMs":1900,"aAppend":1,"segs":[{"utf8":"\n"}]},{"tStartMs":2000,"dDurationMs":3000,"segs":[{"utf8":"no no"}]}]}"#;
    let segment = |start, end| Segment::new(Millis(start), Millis(end), "no no");
    assert_eq!(
        parse(json.as_bytes()).unwrap(),
        [segment(0, 2000), segment(2000, 5000)]
    );
}

#[test]
fn the_track_is_manual_before_automatic_and_a_translation_only_on_request() {
    let track = |tag: &str, kind, translated| Track {
        language: Some(tag.into()),
        kind,
        translated,
        location: Location::Youtube(tag.into()),
    };
    let tracks = [
        track("ar", Kind::Manual, false),
        track("en", Kind::Auto, false),
        track("en-US", Kind::Manual, false),
        track("fr", Kind::Auto, true),
    ];
    let chosen = |wanted, spoken| {
        choose(&tracks, wanted, spoken).and_then(|track| track.language.as_deref())
    };
    assert_eq!(
        [
            chosen(None, Some("en")),
            chosen(Some("EN"), None),
            chosen(None, None)
        ],
        [Some("en-US"); 3]
    );
    assert_eq!(
        [
            chosen(Some("fr"), Some("en")),
            chosen(None, Some("fr")),
            chosen(Some("sv"), None)
        ],
        [Some("fr"), None, None]
    );
}

fn segments() -> impl Strategy<Value = Vec<Segment>> {
    let text = "([a-zé<&>]{1,9}[,.]? ){0,50}[a-z]|[一-龥]{1,90}";
    let segment = (0..100_000u64, 0..20_000u64, text).prop_map(|(start, length, text)| {
        Segment::new(Millis(start), Millis(start + length), text)
    });
    prop::collection::vec(segment, 1..8).prop_map(|mut segments| {
        segments.sort_by_key(|segment| segment.start);
        segments
    })
}

proptest! {
    #![proptest_config(crate::seeded())]

    /// So few words that lines are often really repeated.
    #[test]
    fn rolling_captions_give_each_line_once(spoken in prop::collection::vec("(no|yes)( no)?", 1..12), separator in prop::sample::select(&['.', ','][..])) {
        prop_assert_eq!(lines(&rolling(&spoken, separator)), spoken);
    }

    #[test]
    fn cues_are_ordered_short_and_lose_nothing(segments in segments()) {
        let letters = |segments: &[Segment]| segments.iter().flat_map(|segment| segment.text.chars()).filter(|c| *c != ' ').collect::<String>();
        let vtt = render(&Transcript::new(None, segments.clone()), Format::Vtt);
        let cues = parse(vtt.as_bytes()).unwrap();
        prop_assert_eq!(letters(&cues), letters(&segments));
        prop_assert!(cues.windows(2).all(|pair| pair[0].end <= pair[1].start));
        prop_assert!(cues.iter().all(|cue| cue.start < cue.end && cue.end - cue.start <= Millis(7000) && cue.text.chars().count() <= 76));
        prop_assert!(vtt.split("\n\n").all(|cue| cue.lines().count() <= 3));
    }

    #[test]
    fn json_holds_the_transcript_whole(segments in segments()) {
        let transcript = Transcript::new(Some("en".into()), segments);
        prop_assert_eq!(serde_json::from_str::<Transcript>(&render(&transcript, Format::Json)).unwrap(), transcript);
    }

    #[test]
    fn any_mangling_gives_ordered_lines_or_an_error(pieces in prop::collection::vec("-->|\n|\r|\n\n| |<|>|\\{\\\\|&#|é|:|[0-9]{1,20}|00:01\\.5 --> 00:02|NOTE|WEBVTT", 0..40)) {
        match parse(pieces.concat().as_bytes()) {
            Ok(segments) => prop_assert!(segments.is_sorted_by_key(|cue| cue.start) && segments.iter().all(|cue| cue.start <= cue.end && !cue.text.contains('\n'))),
            Err(error) => prop_assert_eq!(error.code, Code::InvalidCaptions),
        }
    }
}
