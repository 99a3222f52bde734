//! From samples to windows of speech that are ready for the encoder.

mod level;
mod mel;
mod vad;
mod windows;

pub use mel::{MEL_FRAMES, Mel};
pub use windows::{Packer, Window};

use futures::{Stream, StreamExt, TryStreamExt, stream};
use std::sync::LazyLock;
use tokio::sync::Semaphore;
use video_mcp_core::{Error, Millis, Result};

/// Voice activity is judged for each frame of this many samples, which is 32 ms.
pub const FRAME: usize = 512;
pub const FRAME_MILLIS: u64 = 32;
/// Stretches of this many frames are judged independently, so that they can spread over cores.
const CHUNK_FRAMES: usize = 1024;
/// The detector first hears this much of the stretch before.
const WARM_UP_FRAMES: usize = 32;

static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

/// Runs CPU work off the async threads, at most one piece for each core.
pub(crate) async fn compute<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    static TURNS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(*CORES));
    let turn = TURNS.acquire().await.map_err(Error::internal)?;
    tokio::task::spawn_blocking(move || (work(), turn).0)
        .await
        .map_err(Error::internal)?
}

/// The windows of speech in interleaved 16 kHz `blocks` whose first sample is at `start`.
pub fn windows(
    blocks: impl Stream<Item = Result<Vec<f32>>> + Send,
    channels: usize,
    start: Millis,
) -> impl Stream<Item = Result<Window>> + Send {
    let mut chunk = vec![0.0; WARM_UP_FRAMES * FRAME];
    let chunks = until_end(blocks, move |block| {
        let full = (WARM_UP_FRAMES + CHUNK_FRAMES) * FRAME;
        let Some(block) = block else {
            chunk.truncate(chunk.len() / FRAME * FRAME);
            return vec![std::mem::take(&mut chunk)];
        };
        level::mix_down(&block, channels, &mut chunk);
        let mut ready = Vec::new();
        while chunk.len() >= full {
            ready.push(chunk[..full].to_vec());
            chunk.drain(..CHUNK_FRAMES * FRAME);
        }
        ready
    });
    let judged =
        chunks.map_ok(|chunk| compute(move || Ok((vad::speech_probabilities(&chunk)?, chunk))));
    let mut packer = Packer::new(start);
    until_end(
        judged.try_buffered((*CORES).min(8)),
        move |judged| match judged {
            Some((probabilities, chunk)) => packer.push(
                &chunk[WARM_UP_FRAMES * FRAME..],
                &probabilities[WARM_UP_FRAMES..],
            ),
            None => packer.finish(),
        },
    )
}

/// Feeds each item, then `None`, to `step`, and streams what it returns.
fn until_end<T: Send, U: Send>(
    items: impl Stream<Item = Result<T>> + Send,
    mut step: impl FnMut(Option<T>) -> Vec<U> + Send,
) -> impl Stream<Item = Result<U>> + Send {
    let items = items.map_ok(Some).chain(stream::iter([Ok(None)]));
    items
        .map_ok(move |item| stream::iter(step(item).into_iter().map(Ok)))
        .try_flatten()
}
