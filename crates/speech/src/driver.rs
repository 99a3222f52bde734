//! Drives a recording's windows through a session, and hands on the words in order.

use crate::segments::segments;
use crate::{Session, TimedWord, Window};
use futures::stream::FuturesUnordered;
use futures::{Stream, StreamExt};
use std::collections::BTreeMap;
use std::pin::pin;
use tokio::sync::mpsc;
use video_mcp_core::transcript::{Segment, Transcript};
use video_mcp_core::{Millis, Result};

/// Finished windows that may wait to be sent, for each that may be under way.
const MAX_BACKLOG: usize = 8;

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
    let recognize = |index: usize, window: Window| async move {
        let until = window.end();
        let words = session.recognize(window).await;
        (index, words.map(|words| (until, words)))
    };
    let mut windows = pin!(windows);
    let mut under_way = FuturesUnordered::new();
    // These wait for an earlier window. They hold no sound, and so leave room for more windows.
    let mut finished = BTreeMap::<usize, Result<(Millis, Vec<TimedWord>)>>::new();
    let (mut taken, mut sent) = (0, 0);
    // How the stream of windows ended, once it has.
    let mut ending: Option<Result<()>> = None;
    loop {
        let in_flight = session.windows_in_flight().max(1);
        let has_room = under_way.len() < in_flight && finished.len() < MAX_BACKLOG * in_flight;
        let wants_window = ending.is_none() && has_room;
        tokio::select! {
            biased;
            Some((index, recognized)) = under_way.next() => {
                finished.insert(index, recognized);
            }
            permit = pieces.reserve(), if finished.contains_key(&sent) => {
                let (Ok(permit), Some(recognized)) = (permit, finished.remove(&sent)) else {
                    return Ok(());
                };
                let (until, words) = recognized?;
                permit.send(Piece {
                    until,
                    segments: segments(&words, word_timestamps),
                    language: session.language(),
                });
                sent += 1;
            }
            next = windows.next(), if wants_window => match next {
                Some(Ok(window)) => {
                    under_way.push(recognize(taken, window));
                    taken += 1;
                }
                end_or_error => {
                    session.all_windows_sent(taken);
                    ending = Some(end_or_error.transpose().map(drop));
                }
            },
            else => return ending.unwrap_or(Ok(())),
        }
    }
}
