//! A backend that records what it is asked, and answers from a script.

use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use tempfile::TempDir;
use video_mcp_core::{Result, fail};
use video_mcp_infer::audio::Mel;
use video_mcp_infer::backend::{Backend, Device, Encoded, Generated, Model, Token};
use video_mcp_infer::models::{ModelFiles, ModelName};

pub struct Script {
    pub lanes: usize,
    pub batch_size: usize,
    /// How many models, and how many windows of a batch, there is memory for.
    pub room: (usize, usize),
    /// From a window's filled frames and the number of beams.
    pub answer: Box<dyn Fn(usize, usize) -> Generated + Send + Sync>,
    /// While a test holds this, batches start but do not finish.
    pub gate: tokio::sync::Mutex<()>,
    /// Each batch's lane, and its windows' filled frames, which the tests use as labels.
    pub batches: Mutex<Vec<(usize, Vec<usize>)>>,
    pub loaded: AtomicUsize,
}

impl Default for Script {
    fn default() -> Self {
        let (gate, batches, loaded) = Default::default();
        Self {
            lanes: 1,
            batch_size: 4,
            room: (9, 99),
            answer: Box::new(|_, _| Generated::default()),
            gate,
            batches,
            loaded,
        }
    }
}

pub struct Fake(pub Arc<Script>);

struct FakeModel(Arc<Script>, usize);

struct FakeBatch<'a>(&'a Script, Vec<usize>);

impl Backend for Fake {
    fn device(&self) -> Device {
        Device {
            device: "fake",
            compute: "none",
            reason: String::new(),
            gpus: Vec::new(),
        }
    }

    fn lanes(&self) -> usize {
        self.0.lanes
    }

    fn fits(&self, _: usize, _: &ModelFiles) -> bool {
        self.0.loaded.load(SeqCst) < self.0.room.0
    }

    fn load(&self, lane: usize, _: &ModelFiles) -> Result<Box<dyn Model>> {
        assert!(
            self.0.loaded.fetch_add(1, SeqCst) < self.0.room.0,
            "there is no room for this model"
        );
        Ok(Box::new(FakeModel(self.0.clone(), lane)))
    }
}

impl Drop for FakeModel {
    fn drop(&mut self) {
        self.0.loaded.fetch_sub(1, SeqCst);
    }
}

impl Model for FakeModel {
    fn batch_size(&self) -> usize {
        self.0.batch_size
    }

    fn encode(&self, windows: &[&Mel]) -> Result<Box<dyn Encoded + '_>> {
        if windows.len() > self.0.room.1 {
            fail!(OutOfMemory, "full");
        }
        let labels: Vec<usize> = windows.iter().map(|mel| mel.filled).collect();
        self.0.batches.lock().push((self.1, labels.clone()));
        drop(self.0.gate.blocking_lock());
        Ok(Box::new(FakeBatch(&self.0, labels)))
    }
}

impl Encoded for FakeBatch<'_> {
    fn languages(&mut self) -> Result<Vec<Vec<(Token, f32)>>> {
        Ok(vec![Vec::new(); self.1.len()])
    }

    fn generate(&mut self, prompts: &[Vec<Token>], beams: usize) -> Result<Vec<Generated>> {
        assert!(
            prompts
                .iter()
                .all(|prompt| prompt.len() == prompts[0].len())
        );
        Ok(self
            .1
            .iter()
            .map(|&filled| (self.0.answer)(filled, beams))
            .collect())
    }
}

/// A models folder with `tiny` and `base`, whose first 256 tokens are the bytes.
pub fn models() -> TempDir {
    let mut moved = 0x100..;
    let spelt = |byte| {
        char::from_u32(if matches!(byte, 33..=126 | 161..=172 | 174..) {
            byte
        } else {
            moved.next().unwrap()
        })
        .unwrap()
        .to_string()
    };
    let special = [
        "endoftext",
        "startoftranscript",
        "en",
        "translate",
        "transcribe",
        "startoflm",
        "startofprev",
        "nospeech",
        "notimestamps",
    ];
    let tokens: Vec<String> = (0..256)
        .map(spelt)
        .chain([String::new()])
        .chain(special.map(|name| format!("<|{name}|>")))
        .collect();
    let models = tempfile::tempdir().unwrap();
    for name in ["tiny", "base"] {
        let folder = ModelName::listed(name).unwrap().folder(models.path());
        std::fs::create_dir(&folder).unwrap();
        std::fs::write(folder.join("model.bin"), "").unwrap();
        std::fs::write(
            folder.join("vocabulary.json"),
            serde_json::to_vec(&tokens).unwrap(),
        )
        .unwrap();
    }
    models
}
