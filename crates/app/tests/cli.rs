//! The binary is tested as users run it, in the top-level `tests` folder. This needs no model.

use std::process::Command;

#[test]
fn doctor_names_the_fix_for_a_missing_model() {
    let folder = tempfile::tempdir().unwrap();
    let mut doctor = Command::new(env!("CARGO_BIN_EXE_video-mcp"));
    let output = doctor
        .env_clear()
        .args(["doctor", "--device", "cpu", "--data-dir"])
        .arg(folder.path())
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stdout).contains("video-mcp install-model small"));
}
