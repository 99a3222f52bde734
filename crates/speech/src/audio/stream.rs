//! The streaming front end: mix down, detect speech on several cores, and pack it into windows.

use super::frame::{Detector, Frame, frames};
use super::{FRAME_SAMPLES, Packer, Window, frames_in, vad};
use crate::compute;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use video_mcp_core::{Millis, Result, cores};

/// Chunks of this length are judged independently, so that they can spread over the cores.
const CHUNK_FRAMES: usize = frames_in(32_768);
/// The detector first hears this much of the chunk before.
const WARM_UP_FRAMES: usize = frames_in(1024);
const MAX_CHUNKS_IN_FLIGHT: usize = 8;

/// The windows of speech in `blocks` of interleaved 16 kHz samples, the first of which is at
/// `start`. `channels` is from 1 to 64.
///
/// An error from `blocks` comes after the windows that were complete before it, and ends the
/// stream. The sound of the unfinished window is dropped, since it may break off inside a word.
pub fn windows(
    blocks: impl Stream<Item = Result<Vec<f32>>> + Send,
    channels: usize,
    start: Millis,
) -> impl Stream<Item = Result<Window>> + Send {
    windows_by(vad::speech_probabilities, blocks, channels, start)
}

fn windows_by(
    detector: Detector,
    blocks: impl Stream<Item = Result<Vec<f32>>> + Send,
    channels: usize,
    start: Millis,
) -> impl Stream<Item = Result<Window>> + Send {
    // Unlike `try_buffered`, `buffered` keeps an error behind the chunks that came before it.
    let judged = through(blocks, Chunker::new(channels))
        .map(move |chunk| async move {
            let chunk = chunk?;
            compute(move || frames(detector, chunk, channels)).await
        })
        .buffered(cores().min(MAX_CHUNKS_IN_FLIGHT));
    through(judged, Packer::new(start))
}

/// A step of the front end that holds some of its input back.
pub trait Stage: Send {
    type Input: Send;
    type Output: Send;

    fn accept(&mut self, input: Self::Input) -> Vec<Self::Output>;

    /// Gives up what is still held, once the input has ended.
    fn flush(self) -> Vec<Self::Output>;
}

/// Streams what `stage` makes of `inputs`. The first error ends the stream, with no flush.
pub fn through<S: Stage>(
    inputs: impl Stream<Item = Result<S::Input>> + Send,
    stage: S,
) -> impl Stream<Item = Result<S::Output>> + Send {
    let start = Some((Box::pin(inputs), stage));
    let steps = stream::try_unfold(start, |state| async move {
        let Some((mut inputs, mut stage)) = state else {
            return Result::<_>::Ok(None);
        };
        Ok(Some(match inputs.try_next().await? {
            Some(input) => (stage.accept(input), Some((inputs, stage))),
            None => (stage.flush(), None),
        }))
    });
    steps
        .map_ok(|outputs| stream::iter(outputs).map(Ok))
        .try_flatten()
}

/// Cuts interleaved samples into chunks that each begin with their warm-up.
struct Chunker {
    /// Of all the channels.
    frame_samples: usize,
    samples: Vec<f32>,
}

impl Chunker {
    fn new(channels: usize) -> Self {
        let frame_samples = FRAME_SAMPLES * channels;
        let samples = vec![0.0; WARM_UP_FRAMES * frame_samples];
        Self {
            frame_samples,
            samples,
        }
    }
}

impl Stage for Chunker {
    type Input = Vec<f32>;
    type Output = Vec<f32>;

    fn accept(&mut self, block: Vec<f32>) -> Vec<Vec<f32>> {
        let full = (WARM_UP_FRAMES + CHUNK_FRAMES) * self.frame_samples;
        self.samples.extend(block);
        let mut chunks = Vec::new();
        while self.samples.len() >= full {
            chunks.push(self.samples[..full].to_vec());
            self.samples.drain(..CHUNK_FRAMES * self.frame_samples);
        }
        chunks
    }

    fn flush(mut self) -> Vec<Vec<f32>> {
        let whole_frames = self.samples.len() / self.frame_samples;
        self.samples.truncate(whole_frames * self.frame_samples);
        vec![self.samples]
    }
}

impl Stage for Packer {
    type Input = Vec<Frame>;
    type Output = Window;

    fn accept(&mut self, chunk: Vec<Frame>) -> Vec<Window> {
        self.push(chunk.into_iter().skip(WARM_UP_FRAMES))
    }

    fn flush(self) -> Vec<Window> {
        self.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::audio::SAMPLE_RATE;
    use video_mcp_core::{Code, error};

    /// Where each window ends, if all the sound is speech.
    async fn ends(blocks: Vec<Result<Vec<f32>>>) -> Vec<Result<Millis, Code>> {
        let all_speech: Detector = |samples| Ok(vec![1.0; samples.len() / FRAME_SAMPLES]);
        windows_by(all_speech, stream::iter(blocks), 1, Millis::ZERO)
            .map_ok(|window| window.end())
            .map_err(|cause| cause.code)
            .collect()
            .await
    }

    #[tokio::test]
    async fn an_error_follows_the_complete_windows_and_nothing_follows_it() {
        // The first chunk completes one window, and begins another.
        let sound = || Ok(vec![0.1; 40 * SAMPLE_RATE]);
        let first = Ok(Millis(29_952));
        assert_eq!(ends(vec![sound()]).await, [first, Ok(Millis(40_000))]);
        let broke = Err(error!(DownloadFailed, "The download broke."));
        let broken = ends(vec![sound(), broke, sound()]).await;
        assert_eq!(broken, [first, Err(Code::DownloadFailed)]);
    }
}
