//! Drives a recording's windows through a session, and hands on the words in order.

use crate::segments::segments;
use crate::{Session, Window};
use futures::stream::FuturesOrdered;
use futures::{Stream, StreamExt};
use std::pin::pin;
use tokio::sync::mpsc;
use video_mcp_core::transcript::{Segment, Transcript};
use video_mcp_core::{Millis, Result};

/// The next part of a transcript. Nothing before `until` will change.
#[derive(Clone, Debug, Default)]
pub struct Piece {
    pub until: Millis,
    pub segments: Vec<Segment>,
    /// The spoken language, as far as it is known by now.
    pub language: Option<String>,
}

impl Piece {
    /// Appends the segments, and replaces the transcript's language with this later estimate.
    pub fn add_to(self, transcript: &mut Transcript) {
        transcript.segments.extend(self.segments);
        transcript.language = self.language;
    }
}

/// Sends one piece for each window, in order.
///
/// If `windows` yields an error, the windows before it are finished and sent, and then the error
/// is returned. If the session fails on a window, the pieces before that one are sent. If the
/// receiver of `pieces` has gone, this stops without an error.
pub async fn transcribe(
    session: &dyn Session,
    windows: impl Stream<Item = Result<Window>> + Send,
    word_timestamps: bool,
    pieces: mpsc::Sender<Piece>,
) -> Result<()> {
    let recognize = |window: Window| async move {
        let until = window.end();
        session.recognize(window).await.map(|words| (until, words))
    };
    let mut windows = pin!(windows);
    let mut under_way = FuturesOrdered::new();
    let mut window_count = 0;
    // How the stream of windows ended, once it has.
    let mut ending: Option<Result<()>> = None;
    loop {
        let wants_window = ending.is_none() && under_way.len() < session.windows_in_flight().max(1);
        tokio::select! {
            biased;
            next = windows.next(), if wants_window => match next {
                Some(Ok(window)) => {
                    under_way.push_back(recognize(window));
                    window_count += 1;
                }
                end_or_error => {
                    session.all_windows_sent(window_count);
                    ending = Some(end_or_error.transpose().map(drop));
                }
            },
            Some(recognized) = under_way.next() => {
                let (until, words) = recognized?;
                let piece = Piece {
                    until,
                    segments: segments(&words, word_timestamps),
                    language: session.language(),
                };
                if pieces.send(piece).await.is_err() {
                    return Ok(());
                }
            }
            else => return ending.unwrap_or(Ok(())),
        }
    }
}
