//! `transcribe`, on a scripted session and a paused clock.

use async_trait::async_trait;
use futures::{StreamExt, stream};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;
use tokio::sync::{mpsc, watch};
use video_mcp_core::{Code, Millis, Result, error, fail};
use video_mcp_speech::audio::SAMPLE_RATE;
use video_mcp_speech::{Piece, Session, TimedWord, Window, transcribe};

const IN_FLIGHT: usize = 4;

/// Says the second at which each window starts. Earlier windows take longer.
#[derive(Default)]
struct Scripted {
    /// Windows wait to be told that there are no more, as they may in a language vote.
    waits_for_all: bool,
    fails_at_second: Option<u64>,
    /// The first window takes longer than all the rest together.
    holds_the_first: bool,
    /// How many windows had begun when the first was finished.
    begun: AtomicUsize,
    begun_by_then: AtomicUsize,
    all_sent: watch::Sender<Option<usize>>,
    under_way: AtomicUsize,
    most_under_way: AtomicUsize,
}

#[async_trait]
impl Session for Scripted {
    async fn recognize(&self, window: Window) -> Result<Vec<TimedWord>> {
        let second = window.start().0 / 1000;
        let under_way = self.under_way.fetch_add(1, SeqCst) + 1;
        self.most_under_way.fetch_max(under_way, SeqCst);
        if self.waits_for_all {
            let mut all_sent = self.all_sent.subscribe();
            all_sent.wait_for(Option::is_some).await.unwrap();
        }
        self.begun.fetch_add(1, SeqCst);
        tokio::time::sleep(Duration::from_secs(100 - second)).await;
        if self.holds_the_first && second == 0 {
            tokio::time::sleep(Duration::from_secs(5000)).await;
            self.begun_by_then.store(self.begun.load(SeqCst), SeqCst);
        }
        self.under_way.fetch_sub(1, SeqCst);
        if self.fails_at_second == Some(second) {
            fail!(InferenceFailed, "The model failed.");
        }
        Ok(vec![TimedWord {
            text: format!(" {second}"),
            start: window.start(),
            end: window.end(),
            doubtful: false,
            decoding: None,
        }])
    }

    fn language(&self) -> Option<String> {
        Some("en".to_owned())
    }

    fn windows_in_flight(&self) -> usize {
        IN_FLIGHT
    }

    fn all_windows_sent(&self, count: usize) {
        self.all_sent.send_replace(Some(count));
    }
}

/// Windows of one second each.
fn seconds(count: u64) -> impl Iterator<Item = Result<Window>> {
    let window = |second| Window::of_speech(Millis(second * 1000), vec![0.0; SAMPLE_RATE]);
    (0..count).map(window).map(Ok)
}

async fn run(session: &Scripted, windows: Vec<Result<Window>>) -> (Vec<Piece>, Result<(), Code>) {
    let (sender, mut receiver) = mpsc::channel(1);
    let pieces = stream::poll_fn(|context| receiver.poll_recv(context)).collect();
    let transcribing = transcribe(session, stream::iter(windows), sender);
    // On the paused clock this passes at once if nothing else can go on.
    let outcome = tokio::time::timeout(Duration::from_secs(10_000), transcribing);
    let (pieces, outcome) = tokio::join!(pieces, outcome);
    (pieces, outcome.expect("it hangs").map_err(|e| e.code))
}

fn text(pieces: &[Piece]) -> String {
    let segments = pieces.iter().flat_map(|piece| &piece.segments);
    segments.map(|segment| segment.text.as_str()).collect()
}

#[tokio::test(start_paused = true)]
async fn each_window_gives_one_piece_in_order() {
    let session = Scripted::default();
    let (pieces, outcome) = run(&session, seconds(10).collect()).await;
    assert_eq!((text(&pieces).as_str(), outcome), ("0123456789", Ok(())));
    for (second, piece) in (1..).zip(&pieces) {
        assert_eq!(piece.until, Millis(second * 1000));
        assert_eq!(piece.segments[0].words[0].end, piece.until);
        assert_eq!(piece.language.as_deref(), Some("en"));
    }
    assert_eq!(session.most_under_way.load(SeqCst), IN_FLIGHT);
    assert_eq!(*session.all_sent.borrow(), Some(10));
}

#[tokio::test(start_paused = true)]
async fn later_windows_go_on_behind_a_slow_one_but_not_without_bound() {
    let session = Scripted {
        holds_the_first: true,
        ..Scripted::default()
    };
    let (pieces, outcome) = run(&session, seconds(90).collect()).await;
    let in_order: String = (0..90).map(|second| second.to_string()).collect();
    assert_eq!((text(&pieces), outcome), (in_order, Ok(())));
    let begun = session.begun_by_then.load(SeqCst);
    assert!((8 * IN_FLIGHT..10 * IN_FLIGHT).contains(&begun), "{begun}");
}

#[tokio::test(start_paused = true)]
async fn a_broken_stream_fails_only_after_the_windows_under_way_are_sent() {
    let session = Scripted {
        waits_for_all: true,
        ..Scripted::default()
    };
    let broke = Err(error!(DownloadFailed, "The download broke."));
    let windows = seconds(2).chain([broke]).chain(seconds(1));
    let (pieces, outcome) = run(&session, windows.collect()).await;
    assert_eq!(text(&pieces), "01");
    assert_eq!(outcome, Err(Code::DownloadFailed));
    assert_eq!(*session.all_sent.borrow(), Some(2));
}

#[tokio::test(start_paused = true)]
async fn a_failed_window_comes_after_the_pieces_before_it() {
    let session = Scripted {
        fails_at_second: Some(2),
        ..Scripted::default()
    };
    let (pieces, outcome) = run(&session, seconds(10).collect()).await;
    assert_eq!(text(&pieces), "01");
    assert_eq!(outcome, Err(Code::InferenceFailed));
}

#[tokio::test(start_paused = true)]
async fn it_stops_when_nobody_takes_the_pieces() {
    let session = Scripted::default();
    let (sender, _) = mpsc::channel(1);
    let outcome = transcribe(&session, stream::iter(seconds(50)), sender).await;
    assert_eq!(outcome, Ok(()));
    assert_eq!(*session.all_sent.borrow(), None);
}
