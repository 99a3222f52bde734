//! Which lanes are in service, and the model that they keep loaded.
//!
//! A lane that fails leaves its work to the others, and the last of them to the fallback. Only when
//! none is left do failed lanes try again for each request, and fail it if they cannot.

use super::LaneSpec;
use crate::{LaneReport, SelfTest, Standing};
use std::sync::Arc;
use tokio::sync::watch;
use video_mcp_core::{Error, Result};

pub struct Roster<Files>(watch::Sender<RosterState<Files>>);

struct RosterState<Files> {
    resident: Option<Arc<Files>>,
    lanes: Vec<Entry>,
}

struct Entry {
    report: LaneReport,
    is_fallback: bool,
    /// The lane has been asked to load the resident model, and has not yet tried.
    load_is_due: bool,
}

impl Entry {
    fn has_failed(&self) -> bool {
        self.report.failure().is_some()
    }
}

impl<Files> RosterState<Files> {
    fn needs_fallback(&self) -> bool {
        let mut regular = self.lanes.iter().filter(|lane| !lane.is_fallback);
        regular.all(Entry::has_failed)
    }

    fn on_duty(&self) -> impl Iterator<Item = (usize, &Entry)> {
        let needs_fallback = self.needs_fallback();
        let lanes = self.lanes.iter().enumerate();
        lanes.filter(move |(_, lane)| needs_fallback || !lane.is_fallback)
    }

    fn all_have_failed(&self) -> bool {
        self.on_duty().all(|(_, lane)| lane.has_failed())
    }

    fn serving(&self) -> Vec<usize> {
        let is_last_resort = self.all_have_failed();
        self.on_duty()
            .filter(|(_, lane)| is_last_resort || !lane.has_failed())
            .map(|(index, _)| index)
            .collect()
    }
}

impl<Files> Roster<Files> {
    pub fn new(lanes: &[LaneSpec]) -> Self {
        let entry = |spec: &LaneSpec| Entry {
            report: LaneReport {
                device: spec.device.clone(),
                standing: Standing::Untested,
            },
            is_fallback: spec.is_fallback,
            load_is_due: false,
        };
        Self(watch::Sender::new(RosterState {
            resident: None,
            lanes: lanes.iter().map(entry).collect(),
        }))
    }

    /// Asks the lanes that take requests to load this model.
    pub fn replace_resident(&self, files: Arc<Files>) {
        self.0.send_modify(|state| {
            state.resident = Some(files);
            for index in state.serving() {
                state.lanes[index].load_is_due = true;
            }
        });
    }

    pub fn is_resident(&self, files: &Arc<Files>) -> bool {
        let resident = &self.0.borrow().resident;
        resident.as_ref().is_some_and(|own| Arc::ptr_eq(own, files))
    }

    /// The resident model, if this lane has yet to try it.
    pub fn due(&self, lane: usize) -> Option<Arc<Files>> {
        let state = self.0.borrow();
        let is_due = state.lanes[lane].load_is_due;
        state.resident.clone().filter(|_| is_due)
    }

    /// The lanes that take requests.
    pub fn serving(&self) -> Vec<usize> {
        self.0.borrow().serving()
    }

    pub fn record_pass(&self, lane: usize, files: &Arc<Files>, test: SelfTest) {
        let is_resident = self.is_resident(files);
        self.0.send_modify(|state| {
            state.lanes[lane].report.standing = Standing::Working(test);
            state.lanes[lane].load_is_due &= !is_resident;
            if !state.needs_fallback() {
                for fallback in state.lanes.iter_mut().filter(|lane| lane.is_fallback) {
                    fallback.report.standing = Standing::Untested;
                    fallback.load_is_due = false;
                }
            }
        });
    }

    pub fn record_failure(&self, lane: usize, cause: Error) {
        self.0.send_modify(|state| {
            state.lanes[lane].report.standing = Standing::Failed(cause);
            state.lanes[lane].load_is_due = false;
        });
    }

    /// Waits until no lane is still to try the resident model.
    pub async fn all_tried(&self) {
        let all_tried =
            |state: &RosterState<Files>| !state.lanes.iter().any(|lane| lane.load_is_due);
        // This cannot fail, since `self` is the sender.
        let _ = self.0.subscribe().wait_for(all_tried).await;
    }

    /// If all lanes have failed, the error is that of the last, which is the fallback.
    pub fn health(&self) -> Result<()> {
        let state = self.0.borrow();
        let last = state.lanes.last().filter(|_| state.all_have_failed());
        let failure = last.and_then(|lane| lane.report.failure());
        failure.cloned().map_or(Ok(()), Err)
    }

    pub fn is_on_fallback(&self) -> bool {
        self.0.borrow().on_duty().any(|(_, lane)| lane.is_fallback)
    }

    pub fn reports(&self) -> Vec<LaneReport> {
        let state = self.0.borrow();
        let on_duty = state.on_duty();
        on_duty.map(|(_, lane)| lane.report.clone()).collect()
    }
}
