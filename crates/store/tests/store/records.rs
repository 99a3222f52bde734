//! What earlier releases stored is read whole, and what newer ones stored is left alone.

use crate::support::*;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use std::path::Path;
use video_mcp_core::captions::Track;
use video_mcp_core::transcript::{Format, Meta, Segment};
use video_mcp_core::video::{Details, Video};
use video_mcp_store::records::{MetaRecord, SegmentRecord, TrackRecord, VideoRecord};

const FIXTURE: &str = "../../tests/fixtures/library-1/data";
const NEWER: &str = r#"{"version": 2, "shape": "unknown"}"#;

/// Reads a record, and writes it again by way of its working type.
fn rewritten<Record, Working>(json: &str) -> String
where
    Record: Serialize + DeserializeOwned + for<'a> From<&'a Working>,
    Working: From<Record>,
{
    let working = Working::from(serde_json::from_str::<Record>(json).unwrap());
    serde_json::to_string(&Record::from(&working)).unwrap()
}

fn compact(path: &Path) -> String {
    serde_json::from_str::<Value>(&read(path))
        .unwrap()
        .to_string()
}

#[test]
fn the_first_releases_library_opens_whole_and_needs_no_repair() {
    let data = Data::new();
    copy_folder(Path::new(FIXTURE), &data.path(""));
    let store = data.open();
    assert!(!store.index.needs_rebuild());
    assert_eq!(listed(&store).unwrap(), 4);
    assert_eq!(search(&store, "quorum").unwrap(), ["Quorum reached"]);
    for id in store.library.video_ids().unwrap() {
        let folder = Path::new(FIXTURE).join("transcripts").join(id.as_str());
        let video = compact(&folder.join("video.json"));
        assert_eq!(rewritten::<VideoRecord, Video>(&video), video);
        for meta in store.library.transcripts(&id).unwrap() {
            let folder = folder.join(meta.transcript_id.as_str());
            let stored = compact(&folder.join("meta.json"));
            assert_eq!(rewritten::<MetaRecord, Meta>(&stored), stored);
            for format in Format::STORED {
                let stored = read(folder.join(format!("transcript.{format}")));
                assert_eq!(store.library.text(&meta, format).unwrap(), stored);
            }
        }
        store.library.delete(&id).unwrap();
    }
    assert_eq!(data.files_holding("uorum").len(), 0);
}

#[test]
fn tracks_and_segments_are_written_byte_for_byte_as_before() {
    for track in [
        r#"{"language":"en","kind":"auto","translated":true,"location":{"youtube":"en-orig"}}"#,
        r#"{"language":null,"kind":"manual","translated":false,"location":{"embedded":2}}"#,
        r#"{"language":"de","kind":"manual","translated":false,"location":{"sidecar":"a.srt"}}"#,
    ] {
        assert_eq!(rewritten::<TrackRecord, Track>(track), track);
    }
    for segment in [
        r#"{"start":0.0,"end":2.208,"text":"Hi"}"#,
        r#"{"start":0.1,"end":2.0,"text":"Hi","words":[{"start":0.1,"end":0.3,"word":"Hi"}]}"#,
    ] {
        assert_eq!(rewritten::<SegmentRecord, Segment>(segment), segment);
    }
}

#[test]
fn a_video_needs_only_its_id_title_and_duration() {
    let json = json!({"video_id": id(0), "title": "A talk", "duration_sec": 1, "sha256": "ab"});
    let read = Video::from(serde_json::from_value::<VideoRecord>(json).unwrap());
    let details = Details {
        sha256: Some("ab".into()),
        ..Details::default()
    };
    assert_eq!(
        read,
        Video {
            details,
            ..video(0)
        }
    );
}

#[test]
fn a_newer_record_is_refused_by_name_and_never_changed() {
    for name in [
        "video.json",
        "screen_text.json",
        "meta.json",
        "transcript.json",
    ] {
        let data = Data::new();
        let store = data.open();
        let library = &store.library;
        let first = put(&store, 0, "a", 1, "words");
        write(&data.video_file(name), NEWER);
        let path = data.video_file(name).canonicalize().unwrap();
        let reading = match name {
            "video.json" => library.video(&id(0)).map(drop),
            "screen_text.json" => library.screen_text(&id(0)).map(drop),
            _ => library.transcripts(&id(0)).map(drop),
        };
        for refusal in [reading.unwrap_err(), library.delete(&id(0)).unwrap_err()] {
            assert!(refusal.message.contains(name), "{refusal}");
            assert!(refusal.message.contains("newer video-mcp"));
        }
        // Each of these may be refused or not, according to the record.
        let _ = library.reindex(&id(0));
        let _ = library.update_screen_text(&video(0), Vec::clear);
        for meta in [first, meta(0, "a", 2)] {
            let _ = library.put_transcript(&video(0), &meta, &transcript("again"));
        }
        assert_eq!(read(path), NEWER);
    }
}

#[test]
fn a_newer_shelf_folder_is_left_alone() {
    let data = Data::new();
    let name = format!("prepared-{}", "0".repeat(32));
    let label = data.path("cache/shelf").join(&name).join("label.json");
    write(&label, NEWER);
    let store = data.open();
    store.shelf.sweep(0).unwrap();
    store.shelf.remove(&name).unwrap();
    let refusal = shelve(&store, &name, DAY).err().unwrap();
    assert!(refusal.message.contains("newer video-mcp"));
    assert_eq!(read(label), NEWER);
}

#[test]
fn a_newer_database_is_refused_and_left_alone() {
    for name in ["index.sqlite", "jobs.sqlite"] {
        let data = Data::new();
        drop(data.open());
        let database = rusqlite::Connection::open(data.path(name)).unwrap();
        database.pragma_update(None, "user_version", 99).unwrap();
        drop(database);
        let before = std::fs::read(data.path(name)).unwrap();
        let refusal = data.try_open(&data.path("cache")).err().unwrap();
        assert!(
            refusal
                .message
                .contains(&format!("{name} was written by a newer"))
        );
        assert_eq!(std::fs::read(data.path(name)).unwrap(), before);
    }
}
