//! Decodes a source's sound, a little ahead of the model.

use super::Samples;
use crate::metrics::Metrics;
use futures::{StreamExt, stream};
use std::sync::{Arc, OnceLock};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;
use video_mcp_core::{Millis, Result, fail};
use video_mcp_media::audio::AudioReader;

/// Of two seconds each.
const BLOCKS_AHEAD: usize = 16;

/// `metrics` count the seconds.
pub fn decode(reader: AudioReader, limit: Millis, metrics: Option<Arc<Metrics>>) -> Samples {
    let (channels, start) = (reader.channels, reader.position());
    let broke_off = Arc::new(OnceLock::new());
    let verdict = broke_off.clone();
    let (sender, mut receiver) = mpsc::channel(BLOCKS_AHEAD);
    // The blocks end only after ffmpeg has been judged, so a failure never passes for the end.
    let read = async move {
        match forward(reader, limit, metrics.as_deref(), &sender).await {
            Ok(Some(time)) => drop(verdict.set(time)),
            Ok(None) => {}
            Err(cause) => drop(sender.send(Err(cause)).await),
        }
    };
    let reading = AbortOnDropHandle::new(tokio::spawn(read.in_current_span()));
    let blocks = stream::poll_fn(move |context| {
        let _ = &reading;
        receiver.poll_recv(context)
    });
    Samples {
        blocks: blocks.boxed(),
        channels,
        start,
        broke_off,
    }
}

/// Returns where the media broke off, if it did.
async fn forward(
    mut reader: AudioReader,
    limit: Millis,
    metrics: Option<&Metrics>,
    blocks: &mpsc::Sender<Result<Vec<f32>>>,
) -> Result<Option<Millis>> {
    let mut counted = reader.position();
    while let Some(block) = reader.next().await? {
        if reader.position() > limit {
            fail!(
                TooLong,
                "The sound runs past the limit (MAX_DURATION_SEC), though its header says less. \
                 Ask for a range."
            );
        }
        if let Some(metrics) = metrics {
            metrics
                .audio_seconds
                .inc_by((reader.position() - counted).seconds());
        }
        counted = reader.position();
        let _ = blocks.send(Ok(block)).await;
    }
    reader.finish().await
}
