//! The job journal.

use crate::support::*;
use video_mcp_store::journal::{Checkpoint, JobRow, Journal};
use video_mcp_store::now_ms;

const VIDEO: &str = "journal1000";

fn save(journal: &Journal, work_key: &str, position: usize) {
    let checkpoint = Checkpoint {
        work_key: work_key.to_owned(),
        video_id: VIDEO.parse().ok(),
        position,
        version: 1,
        content: position.to_string(),
    };
    journal.save_checkpoint(&checkpoint).unwrap();
}

fn saved(journal: &Journal, work_key: &str) -> Vec<String> {
    journal
        .checkpoints(work_key, |_, content| Some(content.to_owned()))
        .unwrap()
}

fn add_unfinished_job(journal: &Journal) -> video_mcp_core::JobId {
    let job = JobRow {
        job_id: video_mcp_core::JobId::random(),
        work_key: "parent".to_owned(),
        video_id: VIDEO.parse().ok(),
        version: 1,
        spec: String::new(),
        ending: None,
    };
    journal.add(&job).unwrap();
    job.job_id
}

#[test]
fn only_the_unbroken_run_of_checkpoints_counts() {
    let data = Data::new();
    let store = data.open();
    for position in [0, 1, 3] {
        save(&store.journal, "work", position);
    }
    assert_eq!(saved(&store.journal, "work"), ["0", "1"]);
    save(&store.journal, "work", 2);
    assert_eq!(saved(&store.journal, "work"), ["0", "1", "2"]);
}

#[test]
fn checkpoints_are_neither_orphaned_nor_abandoned_while_a_job_may_need_them() {
    let data = Data::new();
    let store = data.open();
    let journal = &store.journal;
    let job = add_unfinished_job(journal);
    save(journal, "kept-nested", 0);
    save(journal, "passing-nested", 0);
    let later = now_ms() + 1000;
    journal.drop_orphans("kept-").unwrap();
    assert_eq!(saved(journal, "passing-nested"), ["0"]);
    assert!(journal.abandoned_before(later).unwrap().is_empty());

    assert!(journal.end(&job, "first").unwrap() && !journal.end(&job, "second").unwrap());
    journal.drop_orphans("kept-").unwrap();
    assert!(saved(journal, "passing-nested").is_empty());
    assert!(journal.abandoned_before(later - 60_000).unwrap().is_empty());
    assert_eq!(journal.abandoned_before(later).unwrap(), ["kept-nested"]);
}

#[test]
fn the_rows_of_format_1_can_be_erased_by_their_video() {
    let data = Data::new();
    let old = rusqlite::Connection::open(data.path("jobs.sqlite")).unwrap();
    old.execute_batch(include_str!(
        "../../../../tests/fixtures/journal-1/jobs.sql"
    ))
    .unwrap();
    let count = |table: &str| -> u32 {
        let query = format!("SELECT count(*) FROM {table} WHERE work_key LIKE '%{VIDEO}%'");
        old.query_row(&query, [], |row| row.get(0)).unwrap()
    };
    let store = data.open();
    assert_eq!([count("jobs"), count("checkpoints")], [2, 3]);
    assert!(store.journal.erase_video(&VIDEO.parse().unwrap()).unwrap());
    assert_eq!([count("jobs"), count("checkpoints")], [1, 0]);
    assert_eq!(store.journal.unfinished().unwrap().len(), 3);
}
