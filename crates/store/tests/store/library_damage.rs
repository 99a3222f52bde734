//! Library files that people have deleted, broken, re-saved or copied.

use crate::support::*;
use std::fs;
use std::path::Path;
use video_mcp_core::transcript::{Format, Segment, render};
use video_mcp_core::{Code, Millis};

const WORDS: &str = "Fish & <b>chips</b> are what the people of this town eat on most days, or so \
                     they like to tell those who visit.\nThe end.\n";

/// The ways to ruin a file.
const HARMS: [fn(&Path); 5] = [
    |path| fs::remove_file(path).unwrap(),
    |path| write(path, ""),
    |path| write(path, &read(path)[..30]),
    |path| write(path, [0xc3, 0x28, 0, 0x80]),
    |path| write(path, "{\"garbage\": 1}"),
];

#[test]
fn a_derived_file_is_made_again() {
    let data = Data::new();
    let store = data.open();
    let meta = put(&store, 0, "a", 1, WORDS);
    for format in [Format::Txt, Format::Srt, Format::Vtt] {
        let path = store.library.path(&meta, format);
        let original = read(&path);
        for harm in HARMS {
            harm(&path);
            assert_eq!(store.library.text(&meta, format).unwrap(), original);
            assert_eq!(read(&path), original);
        }
    }
    assert_eq!(data.files_holding("garbage").len(), 3);
}

#[test]
fn links_are_made_again_and_a_file_in_their_place_is_kept() {
    let data = Data::new();
    let store = data.open();
    put(&store, 0, "a", 1, WORDS);
    for name in ["transcript.txt", "transcript.srt"] {
        fs::remove_file(data.video_file(name)).unwrap();
    }
    write(&data.video_file("transcript.txt"), "my edit");
    assert_eq!(texts(&store, 0), [WORDS]);
    assert_eq!(read(data.video_file("transcript.txt")), WORDS);
    assert!(data.video_file("transcript.srt").exists());
    assert_eq!(read(data.video_file("transcript.txt.damaged")), "my edit");
}

#[test]
fn a_transcript_is_recovered_from_either_kind_of_subtitles() {
    let plain = WORDS.replace(['<', '>'], "");
    for (words, also_lost) in [(WORDS, Format::Srt), (&plain, Format::Vtt)] {
        for harm in HARMS {
            let data = Data::new();
            let store = data.open();
            let meta = put(&store, 0, "a", 1, words);
            harm(&store.library.path(&meta, Format::Json));
            harm(&store.library.path(&meta, also_lost));
            drop(store);
            data.lose_index();
            let store = data.open();
            assert_eq!(store.library.transcript(&meta).unwrap(), transcript(words));
            assert_eq!(search(&store, "town").unwrap().len(), 1);
        }
    }
}

#[test]
fn a_transcript_beyond_recovery_hides_no_other_and_can_be_stored_again() {
    let data = Data::new();
    let store = data.open();
    put(&store, 0, "a", 1, "sound");
    let meta = put(&store, 0, "b", 2, WORDS);
    for format in Format::STORED {
        write(&store.library.path(&meta, format), "garbage");
    }
    assert_eq!(texts(&store, 0), ["sound\n"]);
    assert_eq!(listed(&store).unwrap(), 1);
    assert_eq!(store.library.find(&id(0), "b").unwrap(), None);
    let refusal = store.library.text(&meta, Format::Txt).unwrap_err();
    assert_eq!(refusal.code, Code::NotFound);
    assert!(refusal.message.contains("transcript.json"));
    put_as(&store, &meta, WORDS);
    assert_eq!(texts(&store, 0), [WORDS, "sound\n"]);
    assert_eq!(data.files_holding("garbage").len(), 4);
}

#[test]
fn records_are_recovered_from_the_index() {
    let long_row = babble("x", 12).replace('\n', " ");
    let rows = vec![
        Segment::new(Millis(0), Millis(500), "A slide"),
        Segment::new(Millis(500), Millis(900), long_row.trim()),
    ];
    for harm in &HARMS[1..] {
        let data = Data::new();
        let store = data.open();
        let meta = put(&store, 0, "a", 1, WORDS);
        let add_rows = |stored: &mut Vec<_>| stored.clone_from(&rows);
        store
            .library
            .update_screen_text(&video(0), add_rows)
            .unwrap();
        for name in ["video.json", "meta.json", "screen_text.json"] {
            harm(&data.video_file(name));
        }
        let recovered = store.library.video(&id(0)).unwrap().unwrap();
        assert_eq!(recovered.title, video(0).title);
        assert_eq!(recovered.details.fetched_at, 0);
        assert_eq!(store.library.transcripts(&id(0)).unwrap(), [meta]);
        assert_eq!(store.library.screen_text(&id(0)).unwrap(), rows);
        assert!(data.video_file("video.json.damaged").exists());
        store.library.put_video(&video(0)).unwrap();
        assert_eq!(store.library.video(&id(0)).unwrap(), Some(video(0)));
    }
}

#[test]
fn without_the_index_what_is_readable_is_listed_and_all_can_be_deleted() {
    for harm in HARMS {
        let data = Data::new();
        let store = data.open();
        put(&store, 0, "a", 1, "sound");
        put(&store, 0, "b", 2, WORDS);
        drop(store);
        data.lose_index();
        harm(&data.video_file("video.json"));
        harm(&data.video_file("meta.json").canonicalize().unwrap());
        write(&data.video_file("screen_text.json"), "[{");
        let store = data.open();
        assert_eq!(listed(&store).unwrap(), 1);
        assert_eq!(texts(&store, 0), ["sound\n"]);
        let recovered = store.library.video(&id(0)).unwrap().unwrap();
        assert_eq!(recovered.duration, Millis(4000));
        assert!(!data.files_holding("chips").is_empty());
        assert!(store.library.delete(&id(0)).unwrap());
        assert_eq!(data.files_holding("chips").len(), 0);
    }
}

#[test]
fn files_that_an_editor_saved_read_the_same_and_are_left_as_they_are() {
    let data = Data::new();
    let store = data.open();
    let meta = put(&store, 0, "a", 1, WORDS);
    let mut paths = Format::STORED
        .map(|format| store.library.path(&meta, format))
        .to_vec();
    paths.extend(["video.json", "meta.json"].map(|name| data.video_file(name)));
    drop(store);
    data.lose_index();
    for path in &paths {
        write(
            path,
            format!("\u{feff}{}", read(path).replace('\n', "\r\n")),
        );
    }
    let store = data.open();
    assert_eq!(store.library.video(&id(0)).unwrap(), Some(video(0)));
    for format in [Format::STORED, Format::STORED].concat() {
        let text = store.library.text(&meta, format).unwrap();
        assert_eq!(text, render(&transcript(WORDS), format));
    }
    assert_eq!(store.library.transcripts(&id(0)).unwrap(), [meta]);
    assert!(paths.iter().all(|path| read(path).starts_with('\u{feff}')));
}

#[test]
fn a_copied_folder_costs_neither_the_original_nor_the_copy() {
    let data = Data::new();
    let original = put(&data.open(), 0, "a", 1, WORDS);
    let folder = data.video_file(original.transcript_id.as_str());
    let copies = [
        data.video_file("000000000000"),
        data.video_file("ffffffffffff"),
        data.video_file("my backup"),
    ];
    let other_video = data.path("transcripts").join(id(1).as_str());
    copy_folder(&data.video_file(""), &other_video);
    for copy in &copies {
        copy_folder(&folder, copy);
    }
    data.lose_index();
    let store = data.open();
    store.library.put_video(&video(0)).unwrap();
    assert_eq!(store.library.find(&id(0), "a").unwrap(), Some(original));
    assert_eq!(texts(&store, 1), [WORDS]);
    assert_eq!(listed(&store).unwrap(), 4);

    put(&store, 0, "a", 2, "new");
    put(&store, 1, "a", 2, "new");
    assert!(
        copies
            .iter()
            .all(|copy| read(copy.join("transcript.txt")) == WORDS)
    );
    assert_eq!(texts(&store, 1), ["new\n", WORDS]);
    store.library.delete(&id(1)).unwrap();
    assert_eq!(texts(&store, 0), ["new\n", WORDS, WORDS]);
}
