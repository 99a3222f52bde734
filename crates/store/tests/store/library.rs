//! Storing, replacing and finding transcripts.

use crate::support::*;
use std::fs;
use video_mcp_core::transcript::Meta;
use video_mcp_store::index::{DIMENSIONS, Filter, Vector};

#[test]
fn a_partial_transcript_neither_replaces_a_whole_one_nor_becomes_the_default() {
    let data = Data::new();
    let store = data.open();
    let partial = |key, created_at_ms| Meta {
        partial: true,
        ..meta(0, key, created_at_ms)
    };
    put(&store, 0, "a", 1, "old");
    put(&store, 0, "a", 2, "new");
    put_as(&store, &partial("a", 3), "cut");
    put_as(&store, &partial("b", 4), "other cut");
    assert_eq!(texts(&store, 0), ["new\n", "other cut\n"]);
    assert_eq!(store.index.list("TALK", 10, 0).unwrap().1, 2);
    assert_eq!(read(data.video_file("transcript.txt")), "new\n");
}

#[test]
fn the_index_follows_folders_that_came_or_went_behind_its_back() {
    let data = Data::new();
    put(&data.open(), 0, "a", 1, "words");
    fs::rename(data.video_file(""), data.path("backup")).unwrap();
    assert_eq!(listed(&data.open()).unwrap(), 0);
    fs::rename(data.path("backup"), data.video_file("")).unwrap();
    let store = data.open();
    assert_eq!(listed(&store).unwrap(), 1);
    assert_eq!(store.library.video_ids().unwrap(), [id(0)]);
    assert_eq!(store.library.out_of_step().unwrap(), []);
}

#[test]
fn the_next_start_finishes_a_replacement_that_was_cut_off() {
    let data = Data::new();
    let store = data.open();
    let old = put(&store, 0, "a", 1, "old");
    let folder = data.video_file(old.transcript_id.as_str());
    copy_folder(&folder, &data.path("backup"));
    put(&store, 0, "a", 2, "new");
    drop(store);
    fs::rename(data.path("backup"), folder).unwrap();
    let index = rusqlite::Connection::open(data.path("index.sqlite")).unwrap();
    index.execute("UPDATE videos SET stale = 1", []).unwrap();
    assert_eq!(texts(&data.open(), 0), ["new\n"]);
}

#[test]
fn search_by_meaning_forgets_replaced_and_deleted_passages() {
    let data = Data::new();
    let store = data.open();
    let vector = Vector::from_unit(&[0.05; DIMENSIONS]);
    let nearest = |limit| {
        let unembedded = store.index.without_vectors(100).unwrap();
        let vectors: Vec<_> = unembedded.iter().map(|(id, _)| (*id, vector)).collect();
        store.index.put_vectors(&vectors).unwrap();
        let filter = Filter::default();
        store
            .index
            .by_meaning(&vector, 0.5, &filter, limit)
            .unwrap()
    };
    for round in 0..5 {
        put(&store, 0, "a", round, "words");
        assert_eq!(nearest(100).len(), 2, "the title and the words");
    }
    store.library.delete(&id(0)).unwrap();
    assert_eq!(nearest(100).len(), 0);
}
