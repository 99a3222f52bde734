//! The model that every lane keeps loaded, and how its latest loads went.

use std::sync::Arc;
use tokio::sync::watch;
use video_mcp_core::{Error, Result};

pub struct Resident<Files>(watch::Sender<ResidentState<Files>>);

struct ResidentState<Files> {
    files: Option<Arc<Files>>,
    lanes: Vec<LaneState>,
}

#[derive(Clone, Default)]
struct LaneState {
    /// The lane has been asked to load the model, and has not yet tried.
    load_is_due: bool,
    /// It stands until a later load succeeds.
    failure: Option<Error>,
}

impl<Files> ResidentState<Files> {
    fn is(&self, files: &Arc<Files>) -> bool {
        let resident = self.files.as_ref();
        resident.is_some_and(|resident| Arc::ptr_eq(resident, files))
    }
}

impl<Files> Resident<Files> {
    pub fn new(lanes: usize) -> Self {
        Self(watch::Sender::new(ResidentState {
            files: None,
            lanes: vec![LaneState::default(); lanes],
        }))
    }

    /// Asks every lane to load this model.
    pub fn replace(&self, files: Arc<Files>) {
        self.0.send_modify(|state| {
            state.files = Some(files);
            for lane in &mut state.lanes {
                lane.load_is_due = true;
            }
        });
    }

    pub fn is(&self, files: &Arc<Files>) -> bool {
        self.0.borrow().is(files)
    }

    /// The model, if this lane has yet to try it.
    pub fn due(&self, lane: usize) -> Option<Arc<Files>> {
        let state = self.0.borrow();
        let is_due = state.lanes[lane].load_is_due;
        state.files.clone().filter(|_| is_due)
    }

    /// Notes how a load went. Loads of other models are ignored.
    pub fn record_load(&self, lane: usize, files: &Arc<Files>, outcome: Result<()>) {
        self.0.send_modify(|state| {
            if state.is(files) {
                state.lanes[lane] = LaneState {
                    load_is_due: false,
                    failure: outcome.err(),
                };
            }
        });
    }

    /// Waits until every lane has tried.
    pub async fn loaded(&self) -> Result<()> {
        let all_tried =
            |state: &ResidentState<Files>| !state.lanes.iter().any(|lane| lane.load_is_due);
        // This cannot fail, since `self` is the sender.
        let _ = self.0.subscribe().wait_for(all_tried).await;
        self.health()
    }

    pub fn health(&self) -> Result<()> {
        let state = self.0.borrow();
        let failure = state.lanes.iter().find_map(|lane| lane.failure.clone());
        failure.map_or(Ok(()), Err)
    }
}
