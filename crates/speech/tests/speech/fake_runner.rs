//! A runner that records its batches, and has as much memory as a test gives it.

use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use video_mcp_core::{Result, fail};
use video_mcp_speech::SelfTest;
use video_mcp_speech::scheduler::{BatchRunner, LaneSpec, Pacing};

/// A batch that holds a request with this label fails.
pub const POISON: usize = 666;

pub struct FakeDevice {
    pub lanes: usize,
    /// Otherwise each lane has a device of its own.
    pub lanes_share_a_device: bool,
    pub pacing: Pacing,
    pub batch_size: usize,
    pub room_for_models: usize,
    pub room_for_requests: usize,
    pub fails_to_load: AtomicBool,
    /// While a test holds this, batches start but do not finish.
    pub gate: tokio::sync::Mutex<()>,
    pub batches: Mutex<Vec<RecordedBatch>>,
    pub models_loaded: AtomicUsize,
}

impl Default for FakeDevice {
    fn default() -> Self {
        Self {
            lanes: 1,
            lanes_share_a_device: false,
            pacing: Pacing::default(),
            batch_size: 4,
            room_for_models: 9,
            room_for_requests: 99,
            fails_to_load: AtomicBool::new(false),
            gate: tokio::sync::Mutex::default(),
            batches: Mutex::default(),
            models_loaded: AtomicUsize::new(0),
        }
    }
}

pub struct RecordedBatch {
    pub lane: usize,
    pub labels: Vec<usize>,
}

pub struct Labelled {
    /// It comes back as the reply.
    pub label: usize,
    /// The batch key, which is also how many slots the request takes.
    pub slots: usize,
}

pub struct FakeRunner(pub Arc<FakeDevice>);

pub struct FakeModel {
    device: Arc<FakeDevice>,
    lane: usize,
}

impl Drop for FakeModel {
    fn drop(&mut self) {
        self.device.models_loaded.fetch_sub(1, SeqCst);
    }
}

impl BatchRunner for FakeRunner {
    type Files = String;
    type Loaded = FakeModel;
    type Request = Labelled;
    type Reply = usize;
    type BatchKey = usize;

    fn lanes(&self) -> Vec<LaneSpec> {
        let spec = |lane: usize| LaneSpec {
            device: if self.0.lanes_share_a_device { 0 } else { lane }.to_string(),
            is_fallback: false,
            pacing: self.0.pacing,
        };
        (0..self.0.lanes).map(spec).collect()
    }

    fn fits(&self, _: usize, _: &Self::Files) -> bool {
        self.0.models_loaded.load(SeqCst) < self.0.room_for_models
    }

    fn load(&self, lane: usize, files: &Self::Files) -> Result<FakeModel> {
        if self.0.fails_to_load.load(SeqCst) {
            fail!(ModelMissing, "{files} is damaged.");
        }
        assert!(self.fits(lane, files), "there is no room for this model");
        self.0.models_loaded.fetch_add(1, SeqCst);
        let device = self.0.clone();
        Ok(FakeModel { device, lane })
    }

    fn self_test(_: &FakeModel) -> Result<SelfTest> {
        Ok(SelfTest::Passed)
    }

    fn batch_size(model: &FakeModel) -> Result<usize> {
        Ok(model.device.batch_size)
    }

    fn batch_key(request: &Labelled) -> usize {
        request.slots
    }

    fn slots(key: &usize) -> usize {
        *key
    }

    fn run(model: &FakeModel, requests: &[&Labelled]) -> Result<Vec<usize>> {
        if requests.len() > model.device.room_for_requests {
            fail!(OutOfMemory, "The device is full.");
        }
        let labels: Vec<usize> = requests.iter().map(|request| request.label).collect();
        if labels.contains(&POISON) {
            fail!(InferenceFailed, "The model failed.");
        }
        model.device.batches.lock().push(RecordedBatch {
            lane: model.lane,
            labels: labels.clone(),
        });
        drop(model.device.gate.blocking_lock());
        Ok(labels)
    }
}
