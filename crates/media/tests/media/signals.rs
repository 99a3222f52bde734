//! A child that is stopped from outside, or stalls, says nothing about the media.

use rustix::process::{Pid, Signal, kill_process};
use std::time::Duration;
use video_mcp_core::{Code, Error};
use video_mcp_media::process::{Program, Tool};

/// Sends `signal` to an ffmpeg that is busy writing, and returns how reading its output ends.
async fn after(signal: Signal) -> Error {
    let mut tool = Tool::new(Program::Ffmpeg);
    tool.flags("-nostdin -v warning -f lavfi -i anullsrc -f u8 -");
    let mut child = tool.spawn().unwrap();
    child.read(1000).await.unwrap();
    let pid = Pid::from_raw(child.id().unwrap() as i32).unwrap();
    kill_process(pid, signal).unwrap();
    loop {
        match child.read(1000).await {
            Ok(bytes) => assert_eq!(bytes.len(), 1000, "the output seemed to end"),
            Err(error) => return error,
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_request_to_stop_is_transient_and_a_kill_is_named() {
    for signal in [Signal::TERM, Signal::INT, Signal::HUP] {
        assert!(after(signal).await.is_transient(), "{signal:?}");
    }
    let killed = after(Signal::KILL).await;
    assert!(!killed.is_transient() && killed.message.contains("SIGKILL"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stall_is_transient_only_if_the_network_can_cause_it() {
    let mut local = Tool::new(Program::Ffmpeg);
    let mut remote = Tool::new(Program::Ffmpeg);
    remote.grant_port(1);
    for tool in [&mut local, &mut remote] {
        tool.flags("-re -f lavfi -i anullsrc -f null -");
    }
    let mut ytdlp = Tool::new(Program::YtDlp("sleep".into()));
    ytdlp.flags("600");
    for (mut tool, transient) in [(local, false), (remote, true), (ytdlp, true)] {
        let outcome = tool.patience(Duration::from_millis(50)).output(10).await;
        let error = outcome.err().unwrap();
        assert_eq!(
            (error.code, error.is_transient()),
            (Code::Timeout, transient)
        );
    }
}
