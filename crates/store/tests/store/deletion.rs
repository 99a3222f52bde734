//! Deleted and replaced words are gone from every file when the call returns.

use crate::support::*;
use rusqlite::Connection;
use std::path::PathBuf;
use video_mcp_core::transcript::Segment;
use video_mcp_core::{Millis, digest};
use video_mcp_store::Store;

const NOWHERE: [PathBuf; 0] = [];

fn assert_sound(data: &Data, store: &Store) {
    let index = Connection::open(data.path("index.sqlite")).unwrap();
    let check = "INSERT INTO words (words, rank) VALUES ('integrity-check', 1)";
    index.execute(check, []).unwrap();
    assert!(!store.index.needs_rebuild());
}

/// Adds, replaces and deletes videos of mixed lengths, beside one of `resident_lines` that stays.
fn churn(resident_lines: usize, rounds: usize) {
    const VIDEOS: usize = 6;
    const LENGTHS: [usize; 6] = [1, 3, 10, 40, 300, 1500];
    let data = Data::new();
    let store = data.open();
    put(&store, VIDEOS, "a", 1, &babble("kept", resident_lines));
    let mut markers: [Option<String>; VIDEOS] = Default::default();
    for round in 0..rounds {
        let dice = u64::from_str_radix(&digest(format!("{resident_lines} {round}"))[..8], 16);
        let dice = dice.unwrap() as usize;
        let number = dice % VIDEOS;
        let earlier = markers[number].take();
        if earlier.is_some() && (dice >> 8).is_multiple_of(2) {
            assert!(store.library.delete(&id(number)).unwrap());
        } else {
            let marker = format!("zq{round}qz");
            let text = babble(&marker, LENGTHS[(dice >> 16) % LENGTHS.len()]);
            put(&store, number, "a", round as i64, &text);
            assert!(
                !search(&store, text.lines().next().unwrap())
                    .unwrap()
                    .is_empty()
            );
            markers[number] = Some(marker);
        }
        if let Some(marker) = earlier {
            assert_eq!(data.files_holding(&marker), NOWHERE, "round {round}");
        }
    }
    assert_sound(&data, &store);
}

#[test]
fn words_leave_a_small_library() {
    churn(10, 80);
}

#[test]
fn words_leave_a_large_library() {
    churn(16_000, 200);
}

#[test]
fn replaced_screen_text_leaves_and_the_rest_keeps_its_passages() {
    let data = Data::new();
    let store = data.open();
    let row = |text: &str| Segment::new(Millis(0), Millis(1), text);
    let set = |rows: Vec<Segment>| {
        store
            .library
            .update_screen_text(&video(0), |old| *old = rows)
    };
    set(vec![row("stays"), row("zqsecret")]).unwrap();
    let before = store.index.without_vectors(10).unwrap();
    set(vec![row("stays")]).unwrap();
    assert_eq!(store.index.without_vectors(10).unwrap(), before[..2]);
    assert_eq!(data.files_holding("qsecret"), NOWHERE);
}

#[test]
fn the_next_start_finishes_a_deletion_that_was_cut_off() {
    let data = Data::new();
    put(&data.open(), 0, "a", 1, &babble("zqgone", 50));
    std::fs::remove_dir_all(data.video_file("")).unwrap();
    let index = Connection::open(data.path("index.sqlite")).unwrap();
    let first_step = "PRAGMA secure_delete = ON; INSERT INTO obsolete SELECT id FROM passages;
        DELETE FROM videos; DELETE FROM transcripts;";
    index.execute_batch(first_step).unwrap();
    drop(index);
    let store = data.open();
    assert_eq!(data.files_holding("zqgone"), NOWHERE);
    assert_sound(&data, &store);
}

#[test]
fn writers_and_deleters_can_run_together() {
    let data = Data::new();
    let store = data.open();
    put(&store, 9, "a", 1, &babble("kept", 16_000));
    std::thread::scope(|scope| {
        for number in 0..3 {
            let store = &store;
            scope.spawn(move || {
                for round in 0..3 {
                    put(store, number, "a", round, &babble("zqgone", 100));
                }
                assert!(store.library.delete(&id(number)).unwrap());
            });
        }
    });
    assert_eq!(listed(&store).unwrap(), 1);
    assert_eq!(data.files_holding("zqgone"), NOWHERE);
    assert_sound(&data, &store);
}
