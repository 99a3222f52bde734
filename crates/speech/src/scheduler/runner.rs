//! What the scheduler asks of a model and its device.

use crate::SelfTest;
use std::fmt::Display;
use std::time::Duration;
use video_mcp_core::Result;

/// One kind of model, and the devices that can run it. The methods that touch a device block, are
/// called on the lane's own thread, and report a full device as `Code::OutOfMemory`.
pub trait BatchRunner: Send + Sync + 'static {
    /// An installed model. Two are the same model only if they are in the same `Arc`.
    type Files: Display + Send + Sync;
    /// A model in a lane's memory.
    type Loaded;
    type Request: Send;
    type Reply: Send;
    /// Requests to one model can share a batch if their keys are equal.
    type BatchKey: PartialEq + Send;

    /// One for each batch that can run at once. It is asked once.
    fn lanes(&self) -> Vec<LaneSpec>;

    /// Whether the model could be loaded beside what the lane already holds.
    fn fits(&self, lane: usize, files: &Self::Files) -> bool;

    /// Puts the model in the lane's memory, until the result is dropped.
    fn load(&self, lane: usize, files: &Self::Files) -> Result<Self::Loaded>;

    /// Gives the model an input whose answer is known, and fails if it gives another.
    fn self_test(model: &Self::Loaded) -> Result<SelfTest>;

    /// The most slots that a batch of this model should have now. It is quick, and fails if the
    /// device is lost.
    fn batch_size(model: &Self::Loaded) -> Result<usize>;

    /// What must be equal among the requests of a batch.
    fn batch_key(request: &Self::Request) -> Self::BatchKey;

    /// How many of a batch's slots a request with this key takes. It is at least one.
    fn slots(key: &Self::BatchKey) -> usize;

    /// Gives one reply for each request, in order. There is at least one, and all have one key.
    fn run(model: &Self::Loaded, requests: &[&Self::Request]) -> Result<Vec<Self::Reply>>;

    /// Called when a lane has run out of work or dropped a model.
    fn release_spare_memory(&self, _lane: usize) {}
}

/// Where a lane runs.
#[derive(Clone, Debug, Default)]
pub struct LaneSpec {
    /// For the operator. Lanes that give the same name share one device.
    pub device: String,
    /// It works only while all the other lanes have failed.
    pub is_fallback: bool,
    pub pacing: Pacing,
}

/// How long a device waits for a fuller batch. That pays where a small batch takes nearly as long
/// as a large one. The default never waits.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pacing {
    /// An idle device gives requests that come together this long to arrive.
    pub gather: Duration,
    /// The longest that a [`Place::Deferred`](super::Place::Deferred) request gives way to others.
    pub defer: Duration,
}
