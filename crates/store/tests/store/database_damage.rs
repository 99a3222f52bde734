//! Damage to the SQLite files, found at the start or while running.

use crate::support::*;
use rusqlite::Connection;
use std::fs;
use std::time::Duration;
use video_mcp_core::{Code, Result};
use video_mcp_store::Store;
use video_mcp_store::index::{DIMENSIONS, Vector};

const PAGE: usize = 4096;

const SQL_HARMS: [&str; 10] = [
    "DELETE FROM words_data",
    "DELETE FROM words_data WHERE id > 10",
    "UPDATE words_data SET block = zeroblob(length(block)) WHERE id > 10",
    "DELETE FROM words_idx",
    "DELETE FROM words_docsize",
    "DELETE FROM words_config",
    "DROP TABLE vectors",
    "UPDATE transcripts SET meta = '{'",
    "UPDATE passages SET starts_ms = '[]'",
    "PRAGMA user_version = 0",
];

fn small_library() -> Data {
    let data = Data::new();
    let store = data.open();
    put(&store, 0, "a", 1, &babble("x", 400));
    put(&store, 1, "a", 1, "the hospital");
    data
}

fn answers(store: &Store) -> Result<Vec<String>> {
    let mut answers = vec![listed(store)?.to_string()];
    let last_line = babble("x", 400).lines().last().unwrap().to_owned();
    for words in ["hospital", &last_line] {
        answers.extend(search(store, words)?);
    }
    Ok(answers)
}

/// The file with each page overwritten in turn, and cut short at several lengths.
fn ruined(sound: &[u8]) -> Vec<Vec<u8>> {
    let overwritten = |page: usize| {
        let mut bytes = sound.to_vec();
        bytes[page * PAGE..][..PAGE].fill([0, 0xa5][page % 2]);
        bytes
    };
    let mut ruined: Vec<_> = (0..sound.len() / PAGE).map(overwritten).collect();
    for length in [50, PAGE, sound.len() / 2, sound.len() - PAGE] {
        ruined.push(sound[..length].to_vec());
    }
    ruined
}

#[test]
fn an_index_with_any_page_damaged_is_rebuilt_at_the_start() {
    let data = small_library();
    let expected = answers(&data.open()).unwrap();
    for bytes in ruined(&fs::read(data.path("index.sqlite")).unwrap()) {
        write(&data.path("index.sqlite"), bytes);
        assert_eq!(answers(&data.open()).unwrap(), expected);
    }
    assert!(!data.path("index.damaged").exists());
}

#[test]
fn an_index_with_damaged_tables_is_rebuilt_at_the_start() {
    let data = small_library();
    let expected = answers(&data.open()).unwrap();
    for harm in SQL_HARMS {
        let index = Connection::open(data.path("index.sqlite")).unwrap();
        index.execute_batch(harm).unwrap();
        drop(index);
        assert_eq!(answers(&data.open()).unwrap(), expected, "{harm}");
    }
}

#[test]
fn a_query_that_meets_damage_is_not_ready_until_the_rebuild() {
    let data = small_library();
    let store = data.open();
    let expected = answers(&store).unwrap();
    let offered = store.index.without_vectors(1000).unwrap();
    for harm in [
        SQL_HARMS[1],
        SQL_HARMS[7],
        SQL_HARMS[8],
        "DROP TABLE videos",
    ] {
        let index = Connection::open(data.path("index.sqlite")).unwrap();
        index.execute_batch(harm).unwrap();
        drop(index);
        assert_eq!(answers(&store).unwrap_err().code, Code::NotReady, "{harm}");
        assert!(store.index.needs_rebuild());
        assert!(!store.index.needs_rebuild());
        assert_eq!(listed(&store).unwrap_err().code, Code::NotReady);
        catch_up(&store);
        assert_eq!(answers(&store).unwrap(), expected);
    }
    let late = (offered[5].0, Vector::from_unit(&[0.0; DIMENSIONS]));
    store.index.put_vectors(&[late]).unwrap();
    assert_eq!(
        store.index.without_vectors(1000).unwrap().len(),
        offered.len()
    );
}

#[test]
fn a_write_that_meets_damage_succeeds() {
    let data = small_library();
    let store = data.open();
    let index = Connection::open(data.path("index.sqlite")).unwrap();
    index.execute_batch("DROP TABLE passages").unwrap();
    drop(index);
    put(&store, 2, "a", 1, "more");
    assert!(store.index.needs_rebuild());
    catch_up(&store);
    assert_eq!(listed(&store).unwrap(), 3);
}

#[test]
fn damage_that_no_query_meets_is_found_behind() {
    let data = small_library();
    let store = data.open();
    let expected = answers(&store).unwrap();
    data.lose_index();
    let is_found = (0..6000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        store.index.needs_rebuild()
    });
    assert!(is_found);
    catch_up(&store);
    assert_eq!(answers(&store).unwrap(), expected);
}

#[test]
fn an_odd_query_is_not_taken_for_damage() {
    let data = small_library();
    let store = data.open();
    for words in ["a\0b", "\"a\" NEAR( * ^ :", "\u{200b}x"] {
        let _ = search(&store, words);
    }
    assert!(!store.index.needs_rebuild());
}

#[test]
fn a_journal_with_any_page_damaged_is_set_aside() {
    let data = Data::new();
    drop(data.open());
    let ruined = ruined(&fs::read(data.path("jobs.sqlite")).unwrap());
    let mut set_aside = 0;
    for bytes in &ruined {
        write(&data.path("jobs.sqlite"), bytes);
        drop(data.open());
        let journal = Connection::open(data.path("jobs.sqlite")).unwrap();
        let verdict = journal.query_row("PRAGMA integrity_check", [], |row| row.get(0));
        assert_eq!(verdict, Ok("ok".to_owned()));
        let kept = match set_aside {
            0 => "jobs.damaged".to_owned(),
            earlier => format!("jobs.damaged-{}", earlier + 1),
        };
        // Damage to a free page does no harm.
        if let Ok(kept) = fs::read(data.path(kept)) {
            assert_eq!(kept, *bytes);
            set_aside += 1;
        }
    }
    assert!(set_aside > ruined.len() / 2);
}
