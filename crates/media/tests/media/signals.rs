//! A child that is stopped from outside, or stalls, says nothing about the media.

use rustix::process::{Pid, Signal, kill_process};
use std::time::Duration;
use video_mcp_core::{Code, Error};
use video_mcp_media::process::{Child, Program, Tool};

fn send(child: &Child, signal: Signal) {
    let pid = Pid::from_raw(child.id().unwrap() as i32).unwrap();
    kill_process(pid, signal).unwrap();
}

/// Sends `signal` to an ffmpeg that is busy writing, and returns how reading its output ends.
async fn after(signal: Signal) -> Error {
    let mut tool = Tool::new(Program::Ffmpeg);
    tool.flags("-nostdin -v warning -f lavfi -i anullsrc -f u8 -");
    let mut child = tool.spawn().unwrap();
    child.read(1000).await.unwrap();
    send(&child, signal);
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

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
async fn a_stop_while_ffmpeg_reads_the_index_is_not_damage() {
    use tokio::io::AsyncWriteExt;
    let folder = tempfile::tempdir().unwrap();
    let options = "-f lavfi -i sine=d=5 -movflags faststart";
    let sound = crate::support::generate(&folder.path().join("a.m4a"), options);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    for signal in [Signal::TERM, Signal::INT] {
        let mut tool = Tool::new(Program::Ffmpeg);
        tool.grant_port(address.port());
        tool.flags("-nostdin -v debug -f mov -i")
            .args([format!("tcp://{address}")]);
        let is_in_index = |line: &str| line.contains("Major Brand").then_some(());
        let (child, mut in_index) = tool
            .flags("-f null -")
            .spawn_reporting(is_in_index)
            .unwrap();
        let (mut socket, _) = listener.accept().await.unwrap();
        socket.write_all(&sound[..700]).await.unwrap();
        in_index.recv().await.unwrap();
        send(&child, signal);
        assert!(
            child
                .finish()
                .await
                .is_err_and(|error| error.is_transient())
        );
    }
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
