//! The binary is tested as users run it, in the top-level `tests` folder. These need no model.

use std::process::{Command, Output};

fn run(arguments: &str) -> Output {
    let folder = tempfile::tempdir().unwrap();
    Command::new(env!("CARGO_BIN_EXE_video-mcp"))
        .env_clear()
        .env("VIDEO_MCP_DATA_DIR", folder.path())
        .env("VIDEO_MCP_BIND", "127.0.0.1:0")
        .args(arguments.split(' '))
        .output()
        .unwrap()
}

#[test]
#[cfg(any(target_arch = "x86_64", feature = "ct2"))]
fn doctor_names_the_fix_for_a_missing_model() {
    let output = run("doctor --device cpu");
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stdout).contains("video-mcp install-model small"));
}

#[test]
#[cfg(not(feature = "ct2"))]
fn a_build_without_ctranslate2_says_how_to_get_it() {
    for (arguments, advice) in [
        ("serve --compute FLOAT32", "--features ct2"),
        ("doctor --compute float32", "--features ct2"),
        ("serve --device cuda", "--features cuda"),
        ("doctor --device cuda", "--features cuda"),
    ] {
        let output = run(arguments);
        let said = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(1), "{arguments}");
        assert!(said.contains(advice), "{arguments}: {said}");
    }
}
