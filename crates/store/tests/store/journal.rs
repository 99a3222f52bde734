//! The job journal.

use crate::support::*;

#[test]
fn only_the_unbroken_run_of_checkpoints_counts() {
    let data = Data::new();
    let store = data.open();
    let journal = &store.journal;
    for position in [0, 1, 3] {
        journal.checkpoint("work", position, &position).unwrap();
    }
    assert_eq!(journal.checkpoints::<usize>("work").unwrap(), [0, 1]);
    journal.checkpoint("work", 2, &2).unwrap();
    assert_eq!(journal.checkpoints::<usize>("work").unwrap(), [0, 1, 2]);
}
