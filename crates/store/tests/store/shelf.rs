//! Folders that expire.

use crate::support::*;
use std::time::Duration;
use video_mcp_store::shelf::is_shelf_file;

#[test]
fn the_shelf_evicts_the_longest_unasked_and_nothing_in_use() {
    let data = Data::new();
    let store = data.open();
    let in_use = shelve(&store, "expired but in use", Duration::ZERO).unwrap();
    for name in ["asked again", "oldest", "newest"] {
        shelve(&store, name, DAY).unwrap();
    }
    shelve(&store, "expired", Duration::ZERO).unwrap();
    store.shelf.get("asked again").unwrap();
    store.shelf.sweep(350_000).unwrap();
    let kept = names_in(&data.path("cache/shelf"));
    assert_eq!(kept, ["asked again", "expired but in use", "newest"]);
    assert_eq!(store.shelf.of_video(&id(0)).len(), kept.len());
    drop(in_use);
    store.shelf.sweep(0).unwrap();
    assert_eq!(names_in(&data.path("cache/shelf")).len(), 0);
    assert_eq!(names_in(&data.path("cache/scratch")).len(), 0);
}

#[test]
fn a_videos_folders_go_with_it_even_if_they_have_expired() {
    let data = Data::new();
    let store = data.open();
    shelve(&store, "expired", Duration::ZERO).unwrap();
    let mut names = names_in(&shelve(&store, "live", DAY).unwrap().folder);
    names.retain(|name| !is_shelf_file(name));
    assert_eq!(names, ["file"]);
    store.shelf.remove_video(&id(1)).unwrap();
    assert_eq!(store.shelf.names().len(), 2);
    store.shelf.remove_video(&id(0)).unwrap();
    assert_eq!(names_in(&data.path("cache/shelf")).len(), 0);
}

#[test]
fn the_first_releases_labels_are_read() {
    let data = Data::new();
    let name = "upload-local-4b53831423bd36d2";
    let label = r#"{"video_id":"local-4b53831423bd36d2","lifetime_ms":86400000,"bytes":1}"#;
    write(
        &data.path("cache/shelf").join(name).join("label.json"),
        label,
    );
    assert!(data.open().shelf.peek(name).is_some());
}
