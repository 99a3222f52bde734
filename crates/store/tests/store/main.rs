use std::time::Duration;
use tempfile::TempDir;
use video_mcp_core::transcript::{Format, Meta, Origin, Segment, Transcript};
use video_mcp_core::video::{Details, Video};
use video_mcp_core::{Millis, TranscriptId, VideoId};
use video_mcp_store::{Lock, Store};

const DAY: Duration = Duration::from_secs(86_400);

fn open(folder: &TempDir) -> Store {
    Store::open(
        Lock::try_acquire(folder.path()).unwrap().unwrap(),
        &folder.path().join("cache"),
    )
    .unwrap()
}

fn id() -> VideoId {
    "abcdefghijk".parse().unwrap()
}

fn put(store: &Store, key: &str, text: &str, created_at_ms: i64, partial: bool) {
    let video = Video {
        video_id: id(),
        title: "A talk".into(),
        duration: Millis(1000),
        details: Details::default(),
    };
    let (model, language, range, translated) = Default::default();
    let meta = Meta {
        transcript_id: TranscriptId::random(),
        video_id: id(),
        key: key.into(),
        source: Origin::Whisper,
        model,
        language,
        translated,
        range,
        partial,
        created_at_ms,
    };
    store
        .library
        .put_transcript(
            &video,
            &meta,
            &Transcript {
                language: None,
                segments: vec![Segment::new(Millis(0), Millis(900), text)],
            },
        )
        .unwrap();
}

fn texts(store: &Store) -> Vec<String> {
    store
        .library
        .transcripts(&id())
        .unwrap()
        .iter()
        .map(|meta| store.library.text(meta, Format::Txt).unwrap())
        .collect()
}

#[test]
fn a_folder_has_one_owner() {
    let folder = TempDir::new().unwrap();
    let store = open(&folder);
    assert!(Lock::try_acquire(folder.path()).unwrap().is_none());
    drop(store);
    assert!(Lock::try_acquire(folder.path()).unwrap().is_some());
}

#[test]
fn a_partial_transcript_neither_replaces_a_whole_one_nor_becomes_the_default() {
    let folder = TempDir::new().unwrap();
    let store = open(&folder);
    put(&store, "a", "old", 1, false);
    put(&store, "a", "new", 2, false);
    put(&store, "a", "cut", 3, true);
    put(&store, "b", "other cut", 4, true);
    assert_eq!(texts(&store), ["new\n", "other cut\n"]);
    assert_eq!(store.index.list("TALK", 10, 0).unwrap().1, 2);
    assert_eq!(
        std::fs::read_to_string(folder.path().join("transcripts/abcdefghijk/transcript.txt"))
            .unwrap(),
        "new\n"
    );
}

#[test]
fn the_index_follows_folders_that_came_or_went_behind_its_back() {
    let (folder, elsewhere) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    put(&open(&folder), "a", "words", 1, false);
    let places = [
        folder.path().join("transcripts/abcdefghijk"),
        elsewhere.path().join("backup"),
    ];
    for (from, to, listed) in [(0, 1, 0), (1, 0, 1)] {
        std::fs::rename(&places[from], &places[to]).unwrap();
        let store = open(&folder);
        let library = &store.library;
        assert_eq!(library.out_of_step().unwrap(), [id()]);
        library.reindex(&id()).unwrap();
        assert_eq!(
            (
                library.out_of_step().unwrap().len(),
                store.index.list("", 10, 0).unwrap().1
            ),
            (0, listed)
        );
    }
}

#[test]
fn the_shelf_evicts_the_longest_unasked_and_nothing_in_use() {
    let folder = TempDir::new().unwrap();
    let store = open(&folder);
    put(&store, "a", "words", 1, false);
    let shelve = |name, lifetime| {
        let staged = store.scratch.folder().unwrap();
        std::fs::write(staged.path().join("file"), [1; 100_000]).unwrap();
        store.shelf.put(name, &id(), staged, lifetime).unwrap()
    };
    let in_use = shelve("expired but in use", Duration::ZERO);
    drop([
        shelve("asked again", DAY),
        shelve("oldest", DAY),
        shelve("newest", DAY),
        shelve("expired", Duration::ZERO),
    ]);
    store.shelf.get("asked again").unwrap();
    store.shelf.sweep(350_000).unwrap();
    assert_eq!(
        store
            .shelf
            .of_video(&id())
            .into_iter()
            .map(|(name, _)| name)
            .collect::<Vec<_>>(),
        ["asked again", "expired but in use", "newest"]
    );
    drop(in_use);
    store.shelf.sweep(0).unwrap();
    assert_eq!(
        (
            folder
                .path()
                .join("cache/shelf")
                .read_dir()
                .unwrap()
                .count(),
            texts(&store)
        ),
        (0, vec!["words\n".to_owned()])
    );
}

#[test]
fn only_the_unbroken_run_of_checkpoints_counts() {
    let folder = TempDir::new().unwrap();
    let journal = &open(&folder).journal;
    [0, 1, 3]
        .iter()
        .for_each(|&position| journal.checkpoint("work", position, &position).unwrap());
    assert_eq!(journal.checkpoints::<usize>("work").unwrap(), [0, 1]);
    journal.checkpoint("work", 2, &2).unwrap();
    assert_eq!(journal.checkpoints::<usize>("work").unwrap(), [0, 1, 2]);
}
