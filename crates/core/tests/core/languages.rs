use video_mcp_core::audio_tracks::{AudioTrack, Role, heard};
use video_mcp_core::captions::{Kind, Location, Track, choose};
use video_mcp_core::language::{Script, chinese_spellings, primary, serbian_spelling};

#[test]
fn every_way_to_name_a_language_gives_one_code() {
    for (names, code) in [
        ("ger deu German DE_at", "de"),
        ("ice isl", "is"),
        ("swa", "sw"),
        ("nob nb", "no"),
    ] {
        assert!(
            names.split(' ').all(|name| primary(name) == code),
            "{names}"
        );
    }
}

#[test]
fn a_region_or_a_script_picks_its_track() {
    let track = |tag: &str| Track {
        language: Some(tag.into()),
        kind: Kind::Manual,
        translated: false,
        location: Location::Youtube(tag.into()),
    };
    let tracks = ["zh", "zh-Hant", "zh-CN", "sr-Cyrl", "sr-Latn"].map(track);
    for (wanted, expected) in [
        ("zh-TW", "zh-Hant"),
        ("zh_hk", "zh-Hant"),
        ("zh-Hans-HK", "zh-CN"),
        ("zh-SG", "zh-CN"),
        ("zh", "zh"),
        ("sr-Latn-RS", "sr-Latn"),
    ] {
        let chosen = choose(&tracks, Some(wanted), None).unwrap();
        assert_eq!(
            (chosen.language.as_deref(), chosen.conversion_for(wanted)),
            (Some(expected), None)
        );
    }
    assert_eq!(tracks[2].conversion_for("zh-TW"), Some(Script::Traditional));
}

#[test]
fn words_are_written_and_found_in_either_script() {
    let (simplified, traditional) = ("后来头发在这里发现了软件", "後來頭髮在這裡發現了軟件");
    assert_eq!(Script::Traditional.write(simplified), traditional);
    assert_eq!(Script::Simplified.write(traditional), simplified);
    for (typed, written) in [
        (simplified, traditional),
        (traditional, simplified),
        ("发在", "髮在"),
        ("这里", "這裏"),
        ("這裏", "這裡"),
    ] {
        assert!(
            chinese_spellings(typed).contains(&written.to_owned()),
            "{typed}"
        );
    }
    assert_eq!(Script::Latin.write("Љубав и џеп"), "Ljubav i džep");
    assert_eq!(serbian_spelling("Ljubav i džep").unwrap(), "Љубав и џеп");
    assert_eq!(serbian_spelling("query"), None);
}

#[test]
fn parts_of_a_recording_are_heard_together_and_alternatives_are_not() {
    let numbers = |tracks: &[(&str, Role)], language| -> Vec<u32> {
        let track = |(number, &(tag, role)): (u32, &(&str, Role))| AudioTrack {
            number,
            codec: "aac".into(),
            channels: 2,
            language: Some(tag.to_owned()).filter(|tag| !tag.is_empty()),
            title: None,
            role,
            default: number == 1,
        };
        let tracks: Vec<_> = (1..).zip(tracks).map(track).collect();
        let heard = heard(&tracks, None, language).unwrap();
        heard.iter().map(|track| track.number).collect()
    };
    let recorder = [("", Role::Main), ("en", Role::Main), ("", Role::Main)];
    assert_eq!(numbers(&recorder, None), [1, 2, 3]);
    let film = [
        ("de", Role::Main),
        ("en", Role::Original),
        ("en", Role::Commentary),
        ("fr", Role::Dub),
        ("es", Role::Main),
    ];
    assert_eq!(numbers(&film, None), [2]);
    for (language, track) in [("de", 1), ("en", 2), ("fr-CA", 4), ("it", 2)] {
        assert_eq!(numbers(&film, Some(language)), [track]);
    }
}
