//! The real recogniser, scheduler and driver of windows, on fake cards.

use crate::fake_cuda::{FakeCard, FakeCuda};
use crate::fake_model::write_model;
use futures::{Stream, StreamExt, stream};
use std::sync::Arc;
use tempfile::TempDir;
use video_mcp_core::transcript::Task;
use video_mcp_core::{Millis, Result, TimeRange};
use video_mcp_gpu::Gpus;
use video_mcp_models::WEIGHTS_FILE;
use video_mcp_speech::{
    ModelName, Options, Piece, Priority, Recognizer, Session, Window, transcribe,
};
use video_mcp_whisper::WhisperRecognizer;
use video_mcp_whisper::engine::Engine;
use video_mcp_whisper::model::Catalog;

/// The sizes of the real files.
const MODELS: [(&str, u64); 2] = [("large-v3", 3_087_284_237), ("small", 483_546_902)];

pub struct Rig {
    pub recognizer: WhisperRecognizer,
    pub models: TempDir,
}

impl Rig {
    /// The `fallback` stands in for the CPU.
    pub fn new(cards: &[&Arc<FakeCard>], fallback: Option<&Arc<FakeCard>>) -> Self {
        let models = tempfile::tempdir().unwrap();
        for (name, bytes) in MODELS {
            let folder = models.path().join(name);
            write_model(&folder);
            let mut options = std::fs::File::options();
            let weights = options.write(true).open(folder.join(WEIGHTS_FILE));
            weights.unwrap().set_len(bytes).unwrap();
        }
        let engine = |cards: &[&Arc<FakeCard>]| -> Box<dyn Engine> {
            let driver = FakeCuda(cards.iter().copied().cloned().collect());
            Box::new(Gpus::new(Arc::new(driver), None))
        };
        let fallback = fallback.map(|card| engine(&[card]));
        let catalog = Catalog::new(models.path().to_owned(), String::new());
        let recognizer = WhisperRecognizer::start(engine(cards), fallback, catalog, None).unwrap();
        Self { recognizer, models }
    }

    pub async fn open(&self, model: ModelName) -> Result<Box<dyn Session>> {
        let options = Options {
            model,
            task: Task::Transcribe,
            language: None,
            range: TimeRange::ALL,
            audio_track: None,
            hotwords: None,
            word_timestamps: true,
            speakers: None,
        };
        let (priority, start) = (Priority::foreground(), Piece::default());
        self.recognizer.open(&options, priority, &start).await
    }

    /// Runs one job, and returns its words.
    pub async fn hear(
        &self,
        model: ModelName,
        windows: impl Stream<Item = Window> + Send,
    ) -> Result<Vec<String>> {
        let session = self.open(model).await?;
        let (sender, mut receiver) = tokio::sync::mpsc::channel(16);
        let words = stream::poll_fn(|context| receiver.poll_recv(context))
            .flat_map(|piece: Piece| stream::iter(piece.segments))
            .flat_map(|segment| stream::iter(segment.words))
            .map(|word| word.word);
        let transcribing = transcribe(&*session, windows.map(Ok), sender);
        let (outcome, words) = tokio::join!(transcribing, words.collect());
        outcome.map(|()| words)
    }
}

/// Silent windows of so many mel frames each, one after another.
pub fn windows(frames: impl Iterator<Item = usize>) -> impl Iterator<Item = Window> {
    frames.scan(Millis::ZERO, |start, frames| {
        let window = Window::of_speech(*start, vec![0.0; frames * 160]);
        *start = window.end();
        Some(window)
    })
}
