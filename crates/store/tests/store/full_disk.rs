//! Deleting is how people make room, so it must work when there is none.

use crate::support::*;
use std::fs::{self, File};
use std::io::Write;
use std::process::Command;
use video_mcp_core::Code;

/// A data folder on a disk of 20 MB.
struct SmallDisk(Data);

impl SmallDisk {
    /// `None` without the right to mount.
    fn mount() -> Option<Self> {
        let data = Data::new();
        let mut mount = Command::new("mount");
        mount.args(["-t", "tmpfs", "-o", "size=20m", "tmpfs"]);
        let outcome = mount.arg(data.path("")).output();
        if !outcome.is_ok_and(|output| output.status.success()) {
            eprintln!("skipped: mounting a small disk needs root");
            return None;
        }
        Some(Self(data))
    }

    fn fill(&self) {
        let path = self.0.path("filler");
        let mut filler = File::options()
            .create(true)
            .append(true)
            .open(path)
            .unwrap();
        while filler.write_all(&[0; 4096]).is_ok() {}
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = Command::new("umount")
            .arg("--lazy")
            .arg(self.0.path(""))
            .status();
    }
}

#[test]
fn deleting_works_however_often_the_disk_fills() {
    let Some(disk) = SmallDisk::mount() else {
        return;
    };
    let data = &disk.0;
    let store = data.open();
    put(&store, 3, "a", 1, &babble("kept", 14_000));
    for (number, lines) in [1, 50, 3000].into_iter().enumerate() {
        put(&store, number, "a", 1, &babble("zqgone", lines));
    }
    shelve(&store, "frames", DAY).unwrap();
    disk.fill();
    assert_eq!(
        shelve(&store, "more", DAY).err().unwrap().code,
        Code::DiskFull
    );
    store.shelf.remove("frames").unwrap();
    assert_eq!(names_in(&data.path("cache/shelf")).len(), 0);
    for number in 0..3 {
        disk.fill();
        assert!(store.library.delete(&id(number)).unwrap());
        assert_eq!(listed(&store).unwrap(), 3 - number);
    }
    assert_eq!(data.files_holding("zqgone").len(), 0);
    assert!(!store.index.needs_rebuild());
}

#[test]
fn the_store_opens_on_a_full_disk_again_and_again() {
    let Some(disk) = SmallDisk::mount() else {
        return;
    };
    let data = &disk.0;
    for number in 0..3 {
        put(&data.open(), number, "a", 1, "words");
    }
    for number in 0..3 {
        disk.fill();
        let store = data.open();
        disk.fill();
        assert!(store.library.delete(&id(number)).unwrap());
        assert_eq!(listed(&store).unwrap(), 2 - number);
    }
}

#[test]
fn without_a_reserve_a_running_store_still_deletes_and_a_start_says_why_it_fails() {
    let Some(disk) = SmallDisk::mount() else {
        return;
    };
    let data = &disk.0;
    let store = data.open();
    put(&store, 0, "a", 1, "words");
    store.library.delete(&id(1)).unwrap();
    fs::remove_file(data.path("daemon.reserve")).unwrap();
    disk.fill();
    assert!(store.library.delete(&id(0)).unwrap());
    drop(store);
    let _ = fs::remove_file(data.path("daemon.reserve"));
    disk.fill();
    let refusal = data.try_open(&data.path("cache")).err().unwrap();
    assert_eq!(refusal.code, Code::DiskFull);
    assert!(refusal.message.contains("disk is full"));
}
