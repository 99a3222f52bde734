//! Cards with CUDA's habits, which fail in CTranslate2's own words.

use crate::fake_model::{ENGLISH, is_self_test, says};
use parking_lot::{FairMutex, Mutex};
use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};
use video_mcp_core::Result;
use video_mcp_gpu::{Arithmetic, Card, Driver, Memory, failure};
use video_mcp_speech::{Gpu, test_clip};
use video_mcp_whisper::engine::{EncodedBatch, Generated, LanguageProbability, Model};
use video_mcp_whisper::mel::Mel;
use video_mcp_whisper::model::{ModelFiles, Token};

pub const GIB: u64 = 1 << 30;
/// What a window of large-v3 takes in float16 at the peak of decoding, and each further beam.
const WINDOW_BYTES: u64 = 300 << 20;
const BEAM_BYTES: u64 = 75 << 20;
const LOST: &str = "CUDA failed with error an illegal memory access was encountered";

/// Seconds that each window adds to a batch, or that the batch takes however small it is.
#[derive(Clone, Copy, Default)]
pub struct Costs {
    pub features_on_host: f64,
    pub encoder: f64,
    pub launches_per_batch: f64,
    pub decoder: f64,
    pub alignment_on_host: f64,
}

#[derive(Default)]
pub struct CardState {
    pub taken_by_others: u64,
    /// It counts as free but cannot be had, as when it is fragmented or taken at the last moment.
    pub unusable: u64,
    pub lacks_kernels: bool,
    /// It runs without an error, and says nonsense.
    pub garbles: bool,
    pub is_lost: bool,
    pub is_lost_after_batches: Option<usize>,
    /// Of the whole windows that are decoded greedily, every so many score badly or stop early.
    pub doubts_every: Option<usize>,
    pub stops_early_every: Option<usize>,
    pub used: u64,
    pub pooled: u64,
    /// The windows and beams of each batch that finished, without the self-tests.
    pub batches: Vec<(usize, usize)>,
    pub failed_allocations: usize,
    pub stale_errors: usize,
    /// Memory was freed on a lost card, which would have ended the process.
    pub has_aborted: bool,
    pub busy: Duration,
    pub whole_windows: usize,
}

pub struct FakeCard {
    pub capability: (u32, u32),
    pub total_bytes: u64,
    pub costs: Costs,
    pub state: Mutex<CardState>,
    /// Kernels of two lanes never run at once, which is the worst that a real card does.
    kernels: FairMutex<()>,
}

impl FakeCard {
    pub fn new(capability: (u32, u32), gib: u64, costs: Costs) -> Arc<Self> {
        Arc::new(Self {
            capability,
            total_bytes: gib * GIB,
            costs,
            state: Mutex::default(),
            kernels: FairMutex::default(),
        })
    }

    fn free_bytes(&self, state: &CardState) -> u64 {
        let taken = state.taken_by_others + state.used + state.pooled;
        self.total_bytes.saturating_sub(taken)
    }

    fn allocate(self: &Arc<Self>, bytes: u64) -> Result<Allocation> {
        let mut state = self.state.lock();
        if state.is_lost {
            return Err(failure(LOST));
        }
        if bytes + state.unusable > self.free_bytes(&state) + state.pooled {
            state.failed_allocations += 1;
            return Err(failure("CUDA failed with error out of memory"));
        }
        state.pooled = state.pooled.saturating_sub(bytes);
        state.used += bytes;
        let card = self.clone();
        Ok(Allocation { card, bytes })
    }

    fn compute(&self, seconds: f64) {
        let slices = (seconds / 0.05).ceil();
        for _ in 0..slices as usize {
            let _turn = self.kernels.lock();
            let started = Instant::now();
            std::thread::sleep(Duration::from_secs_f64(seconds / slices));
            self.state.lock().busy += started.elapsed();
        }
    }
}

struct Allocation {
    card: Arc<FakeCard>,
    bytes: u64,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let mut state = self.card.state.lock();
        state.has_aborted |= state.is_lost;
        state.used -= self.bytes;
        state.pooled += self.bytes;
    }
}

pub struct FakeCuda(pub Vec<Arc<FakeCard>>);

impl Driver for FakeCuda {
    fn cards(&self) -> Vec<Card> {
        let describe = |card: &Arc<FakeCard>| Card {
            name: "Fake".to_owned(),
            capability: card.capability,
        };
        self.0.iter().map(describe).collect()
    }

    fn memory(&self, card: usize) -> Result<Memory> {
        let state = self.0[card].state.lock();
        let memory = Memory {
            free_bytes: self.0[card].free_bytes(&state),
            pooled_bytes: state.pooled,
        };
        (!state.is_lost).then_some(memory).ok_or(failure(LOST))
    }

    fn report(&self, _: usize) -> Option<Gpu> {
        None
    }

    /// Loading only copies memory, so it works without kernels.
    fn load(&self, card: usize, files: &ModelFiles, kind: Arithmetic) -> Result<Box<dyn Model>> {
        let card = &self.0[card];
        let has_float16 = card.capability.0 >= 7;
        let weight_bytes = match kind {
            Arithmetic::Float16 | Arithmetic::Int8Float16 if !has_float16 => {
                return Err(failure("Requested float16 compute type"));
            }
            Arithmetic::Float16 => files.weight_bytes,
            Arithmetic::Float32 => files.weight_bytes * 2,
            Arithmetic::Int8 | Arithmetic::Int8Float16 => files.weight_bytes / 2,
        };
        let is_float32 = kind == Arithmetic::Float32 || !has_float16;
        Ok(Box::new(FakeModel {
            weights: card.allocate(weight_bytes)?,
            float16s_per_value: if is_float32 { 2 } else { 1 },
            has_stale_error: Cell::new(false),
        }))
    }

    fn release_pool(&self, card: usize) {
        self.0[card].state.lock().pooled = 0;
    }
}

struct FakeModel {
    weights: Allocation,
    float16s_per_value: u64,
    has_stale_error: Cell<bool>,
}

impl FakeModel {
    /// The start of any call on CTranslate2's thread.
    fn launch(&self, float16_bytes: u64) -> Result<Allocation> {
        let card = &self.weights.card;
        if card.state.lock().lacks_kernels {
            return Err(failure(
                "parallel_for failed: cudaErrorNoKernelImageForDevice: \
                 no kernel image is available for execution on the device",
            ));
        }
        if self.has_stale_error.take() {
            card.state.lock().stale_errors += 1;
            return Err(failure(
                "parallel_for failed: cudaErrorInvalidDevice: invalid device ordinal",
            ));
        }
        let allocation = card.allocate(float16_bytes * self.float16s_per_value);
        self.has_stale_error.set(allocation.is_err());
        allocation
    }
}

impl Model for FakeModel {
    fn batch_size(&self) -> Result<usize> {
        Ok(1)
    }

    fn encode(&self, windows: &[&Mel]) -> Result<Box<dyn EncodedBatch + '_>> {
        let (card, count) = (&self.weights.card, windows.len() as f64);
        std::thread::sleep(Duration::from_secs_f64(card.costs.features_on_host * count));
        let states = self.launch(windows.len() as u64 * (4 << 20))?;
        card.compute(card.costs.encoder * count);
        Ok(Box::new(FakeBatch {
            model: self,
            states,
            filled_frames: windows.iter().map(|mel| mel.filled_frames).collect(),
        }))
    }
}

struct FakeBatch<'a> {
    model: &'a FakeModel,
    states: Allocation,
    filled_frames: Vec<usize>,
}

impl EncodedBatch for FakeBatch<'_> {
    fn detect_languages(&mut self) -> Result<Vec<Vec<LanguageProbability>>> {
        self.model.launch(0)?;
        let english = LanguageProbability {
            language: ENGLISH,
            probability: 1.0,
        };
        Ok(vec![vec![english]; self.filled_frames.len()])
    }

    fn generate(&mut self, _: &[Vec<Token>], beams: usize) -> Result<Vec<Generated>> {
        let (card, windows) = (&self.states.card, self.filled_frames.len());
        let mut state = card.state.lock();
        state.is_lost |= state.is_lost_after_batches == Some(state.batches.len());
        drop(state);
        let window_bytes = WINDOW_BYTES + (beams as u64 - 1) * BEAM_BYTES;
        let _cache = self.model.launch(windows as u64 * window_bytes)?;
        let (costs, count) = (card.costs, windows as f64);
        let size_in_windows = count * window_bytes as f64 / WINDOW_BYTES as f64;
        card.compute(costs.launches_per_batch + costs.decoder * size_in_windows);
        std::thread::sleep(Duration::from_secs_f64(costs.alignment_on_host * count));

        let mut state = card.state.lock();
        if !is_self_test(self.filled_frames[0]) {
            state.batches.push((windows, beams));
        }
        let hear = |&frames: &usize| state.hear(frames, beams);
        Ok(self.filled_frames.iter().map(hear).collect())
    }
}

impl CardState {
    fn hear(&mut self, frames: usize, beams: usize) -> Generated {
        if self.garbles {
            return says("!!!!!!!!", frames);
        }
        if is_self_test(frames) {
            return says(test_clip::WORDS, frames);
        }
        let mut generated = says(&words_of(frames), frames);
        if beams == 1 && frames >= 2000 {
            self.whole_windows += 1;
            // Half a period on, so that a short run has its share.
            let is_due = |every: usize| self.whole_windows % every == every / 2;
            if self.doubts_every.is_some_and(is_due) {
                generated.mean_log_probability = -0.9;
            } else if self.stops_early_every.is_some_and(is_due) {
                generated.steps.iter_mut().for_each(|step| *step /= 2);
            }
        }
        generated
    }
}

/// What a window of so many mel frames says: a word for each second, and none like another.
pub fn words_of(frames: usize) -> String {
    let word = |second| format!(" {:x}", (frames * 7919 + second * 104_729) % 65_521);
    (0..frames.div_ceil(100)).map(word).collect()
}
