//! Drives a recording's windows through a session, and hands on the words in order.

use crate::audio::frames_in;
use crate::doubles::{Strand, drop_doubles};
use crate::segments::segments;
use crate::{Session, Window};
use futures::future::join_all;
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
    /// As [`Session::models`] gives them by now.
    pub model: Option<String>,
}

impl Piece {
    /// How many frames a run that began at `start` has heard by the end of this piece.
    pub fn frames_since(&self, start: Millis) -> usize {
        frames_in((self.until - start).0)
    }

    /// Appends the segments, and replaces the transcript's language with this later estimate.
    pub fn add_to(self, transcript: &mut Transcript) {
        for mut segment in self.segments {
            crate::joins::mend(&transcript.segments, &mut segment);
            transcript.segments.push(segment);
        }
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
    pieces: mpsc::Sender<Piece>,
) -> Result<()> {
    let recognize = |index: usize, until: Millis, strands: Vec<Window>| async move {
        let segments = hear(session, strands).await;
        (index, segments.map(|segments| (until, segments)))
    };
    let mut windows = pin!(windows);
    let mut under_way = FuturesUnordered::new();
    // These wait for an earlier window. They hold no sound, and so leave room for more windows.
    let mut finished = BTreeMap::<usize, Result<(Millis, Vec<Segment>)>>::new();
    let (mut taken, mut sent, mut strands_taken) = (0, 0, 0);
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
                let (until, segments) = recognized?;
                permit.send(Piece {
                    until,
                    segments,
                    language: session.language(),
                    model: session.models(),
                });
                sent += 1;
            }
            next = windows.next(), if wants_window => match next {
                Some(Ok(window)) => {
                    let (until, strands) = (window.end(), window.strands());
                    strands_taken += strands.len();
                    under_way.push(recognize(taken, until, strands));
                    taken += 1;
                }
                end_or_error => {
                    session.all_windows_sent(strands_taken);
                    ending = Some(end_or_error.transpose().map(drop));
                }
            },
            else => return ending.unwrap_or(Ok(())),
        }
    }
}

/// The segments of all the strands of one window, in order of their start.
async fn hear(session: &dyn Session, strands: Vec<Window>) -> Result<Vec<Segment>> {
    let are_several = strands.len() > 1;
    let hear_one = |window: Window| async move {
        let powers = if are_several {
            window.powers()
        } else {
            Vec::new()
        };
        let words = session.recognize(window).await?;
        Ok(Strand { words, powers })
    };
    // Each runs to its end even if another fails, since other windows may wait for its vote.
    let heard = join_all(strands.into_iter().map(hear_one)).await;
    let mut heard: Vec<Strand> = heard.into_iter().collect::<Result<_>>()?;
    drop_doubles(&mut heard);
    let mut all: Vec<Segment> = heard
        .iter()
        .flat_map(|strand| segments(&strand.words))
        .collect();
    all.sort_by_key(|segment| segment.start);
    Ok(all)
}
