//! Each folder has one owner, and a stranger's files are never deleted.

use crate::support::*;
use video_mcp_store::Lock;

#[test]
fn a_data_folder_has_one_owner() {
    let data = Data::new();
    let store = data.open();
    assert!(Lock::try_acquire(&data.path("")).unwrap().is_none());
    drop(store);
    assert!(Lock::try_acquire(&data.path("")).unwrap().is_some());
}

#[test]
fn a_cache_folder_has_one_owner() {
    let first = Data::new();
    let second = Data::new();
    let store = first.open();
    let upload = store.scratch.folder().unwrap();
    let refusal = second.try_open(&first.path("cache")).err().unwrap();
    assert!(refusal.message.contains("VIDEO_MCP_CACHE_DIR"));
    assert!(
        refusal
            .message
            .contains(first.path("cache").to_str().unwrap())
    );
    assert!(upload.path().exists());
    drop(store);
    assert!(second.try_open(&first.path("cache")).is_ok());
}

#[test]
fn a_data_folder_can_be_its_own_cache_or_another_daemons_but_not_both() {
    let first = Data::new();
    let second = Data::new();
    let store = first.try_open(&first.path("")).unwrap();
    put(&store, 0, "a", 1, "words");
    assert!(second.try_open(&first.path("")).is_err());
    drop(store);
    let store = first.open();
    let guest = second.try_open(&first.path("")).unwrap();
    drop(shelve(&guest, "frames", DAY).unwrap());
    guest.shelf.sweep(0).unwrap();
    assert_eq!(texts(&store, 0), ["words\n"]);
}

#[test]
fn only_our_own_leftovers_are_cleared() {
    let data = Data::new();
    let prepared = format!("prepared-{}", "0".repeat(32));
    let theirs = [
        "mine",
        "folder/mine",
        ".tmp",
        ".tmpfile.txt",
        "link",
        "upload-notes/a",
    ];
    let folders = ["cache/scratch", "cache/shelf", "staging"];
    for folder in folders {
        for name in theirs {
            write(&data.path(folder).join(name), "precious");
        }
    }
    write(&data.path("transcripts/my-own-note/a"), "precious");
    write(&data.path("cache/scratch/.tmpAb12Cd/audio"), "leftover");
    write(&data.path("staging/.tmpAb12Cd"), "leftover");
    write(
        &data.path("cache/shelf").join(prepared).join("a"),
        "leftover",
    );
    let store = data.open();
    store.shelf.sweep(0).unwrap();
    store.shelf.remove("folder").unwrap();
    assert!(shelve(&store, "folder", DAY).is_err());
    assert!(
        !store
            .library
            .delete(&"my-own-note".parse().unwrap())
            .unwrap()
    );
    let kept = data.files_holding("precious");
    assert_eq!(kept.len(), folders.len() * theirs.len() + 1);
    assert_eq!(data.files_holding("leftover").len(), 0);
}

#[test]
fn a_copy_of_a_shelved_folder_is_not_ours() {
    let data = Data::new();
    let held = shelve(&data.open(), "frames", DAY).unwrap();
    copy_folder(&held.folder, &data.path("cache/shelf/my copy"));
    data.open().shelf.sweep(0).unwrap();
    assert_eq!(names_in(&data.path("cache/shelf")), ["my copy"]);
}
