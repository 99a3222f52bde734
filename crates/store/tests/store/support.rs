//! A store in a temporary folder, and made-up things to put in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tempfile::TempDir;
use video_mcp_core::search::Query;
use video_mcp_core::transcript::{Format, Meta, Origin, Segment, Transcript};
use video_mcp_core::video::{Details, Video};
use video_mcp_core::{Millis, Result, TranscriptId, VideoId, digest};
use video_mcp_store::index::Filter;
use video_mcp_store::shelf::Held;
use video_mcp_store::{Lock, Store};

pub const DAY: Duration = Duration::from_secs(86_400);

/// A data folder, with the cache inside it.
pub struct Data(TempDir);

impl Data {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, inside: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(inside)
    }

    /// A file in the folder of video 0.
    pub fn video_file(&self, name: &str) -> PathBuf {
        self.path("transcripts").join(id(0).as_str()).join(name)
    }

    pub fn try_open(&self, cache: &Path) -> Result<Store> {
        Store::open(Lock::try_acquire(self.0.path())?.unwrap(), cache)
    }

    /// Opens the store and catches its index up, as the daemon does.
    pub fn open(&self) -> Store {
        let store = self.try_open(&self.path("cache")).unwrap();
        catch_up(&store);
        store
    }

    pub fn lose_index(&self) {
        for name in ["index.sqlite", "index.sqlite-wal", "index.sqlite-shm"] {
            let _ = fs::remove_file(self.path(name));
        }
    }

    /// The files, at any depth, that hold these bytes.
    pub fn files_holding(&self, text: &str) -> Vec<PathBuf> {
        let holds =
            |path: &PathBuf| String::from_utf8_lossy(&fs::read(path).unwrap()).contains(text);
        files_in(self.0.path()).into_iter().filter(holds).collect()
    }
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let kind = entry.file_type().unwrap();
        // Closing the shared memory's file would drop this process's locks on it.
        let is_skipped =
            ["-shm", ".reserve"].map(|end| entry.path().to_str().unwrap().ends_with(end));
        if kind.is_dir() {
            files.extend(files_in(&entry.path()));
        } else if kind.is_file() && !is_skipped.contains(&true) {
            files.push(entry.path());
        }
    }
    files
}

pub fn copy_folder(from: &Path, to: &Path) {
    for file in files_in(from) {
        let copy = to.join(file.strip_prefix(from).unwrap());
        write(&copy, fs::read(file).unwrap());
    }
}

/// Also makes the file's folder.
pub fn write(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

pub fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

pub fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<String> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

pub fn catch_up(store: &Store) {
    for id in store.library.out_of_step().unwrap() {
        store.library.reindex(&id).unwrap();
    }
}

pub fn id(number: usize) -> VideoId {
    format!("video{number:06}").parse().unwrap()
}

pub fn video(number: usize) -> Video {
    Video {
        video_id: id(number),
        title: "A talk".into(),
        duration: Millis(1000),
        details: Details {
            fetched_at: 1,
            ..Details::default()
        },
    }
}

pub fn meta(number: usize, key: &str, created_at_ms: i64) -> Meta {
    Meta {
        transcript_id: TranscriptId::random(),
        video_id: id(number),
        key: key.into(),
        source: Origin::Whisper,
        model: None,
        language: None,
        translated: false,
        range: None,
        partial: false,
        created_at_ms,
        made_from: None,
        edited: false,
        speakers: None,
    }
}

/// One segment of four seconds for each line.
pub fn transcript(text: &str) -> Transcript {
    let starts = (0..).step_by(4000).map(Millis);
    let segment = |(line, start)| Segment::new(start, start + Millis(4000), line);
    Transcript::new(None, text.lines().zip(starts).map(segment).collect())
}

/// Lines of common words, and of rare ones that hold `marker`. The full-text index stores only
/// where a word differs from the one before, so the marker comes after what makes it rare.
pub fn babble(marker: &str, lines: usize) -> String {
    let line = |number| {
        let rare = digest(format!("{marker}{number}"));
        let padding = "and so on ".repeat(usize::from(rare.as_bytes()[9] % 8));
        format!("the talk goes {padding}to {}{marker}0 again\n", &rare[..8])
    };
    (0..lines).map(line).collect()
}

pub fn put_as(store: &Store, meta: &Meta, text: &str) {
    let video = Video {
        video_id: meta.video_id.clone(),
        ..video(0)
    };
    let transcript = transcript(text);
    store
        .library
        .put_transcript(&video, meta, &transcript)
        .unwrap();
}

pub fn put(store: &Store, number: usize, key: &str, created_at_ms: i64, text: &str) -> Meta {
    let meta = meta(number, key, created_at_ms);
    put_as(store, &meta, text);
    meta
}

/// The text of each of a video's transcripts, the default first.
pub fn texts(store: &Store, number: usize) -> Vec<String> {
    let metas = store.library.transcripts(&id(number)).unwrap();
    let text = |meta| store.library.text(meta, Format::Txt).unwrap();
    metas.iter().map(text).collect()
}

pub fn listed(store: &Store) -> Result<usize> {
    let (page, total) = store.index.list("", 1000, 0)?;
    assert_eq!(page.len(), total);
    Ok(total)
}

/// The text of each passage that has every word.
pub fn search(store: &Store, words: &str) -> Result<Vec<String>> {
    let query = Query::parse(words)?;
    let [complete, _] = store.index.by_words(&query, &Filter::default(), 20)?;
    let text = |id| Ok(store.index.passage(id, &query)?.unwrap().text);
    complete.into_iter().map(text).collect()
}

/// Shelves 100 kB for video 0.
pub fn shelve(store: &Store, name: &str, lifetime: Duration) -> Result<Held> {
    let staged = store.scratch.folder()?;
    fs::write(staged.path().join("file"), [1; 100_000])?;
    store.shelf.put(name, &id(0), staged, lifetime)
}
