//! How a lane loads and tests a model, and how it leaves service when that fails.

use super::batches::fail_all;
use super::{Lane, catch_panic};
use crate::scheduler::BatchRunner;
use crate::scheduler::tenant::Tenant;
use std::sync::Arc;
use std::time::{Duration, Instant};
use video_mcp_core::{Code, Error};

/// A lane that ran out of memory tries again after this pause, which doubles each time.
const FIRST_RETRY_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_RETRY_PAUSE: Duration = Duration::from_secs(600);

/// Why a lane is out of service.
pub struct Failure<R: BatchRunner> {
    files: Arc<R::Files>,
    code: Code,
    at: Instant,
    retry_pause: Duration,
}

impl<R: BatchRunner> Lane<'_, R> {
    pub(super) fn load(&mut self, files: Arc<R::Files>) {
        let shared = self.shared;
        let retries = |failure: &Failure<R>| Arc::ptr_eq(&failure.files, &files);
        // Any other model may be too large or damaged, and that says nothing of the lane.
        let decides_standing =
            shared.roster.is_resident(&files) || self.failure.as_ref().is_some_and(retries);
        let loaded = match self.tenant_of(&files) {
            Some(tenant) => Ok(tenant),
            None => self.admit(&files),
        };
        match loaded {
            Ok(tenant) if decides_standing => {
                if self.failure.take().is_some() {
                    tracing::info!("{} is back in service", self.spec.device);
                }
                let test = self.tenants[tenant].self_test.clone();
                shared.roster.record_pass(self.index, &files, test);
            }
            Ok(_) => {}
            // The next step tries again, with the device to itself.
            Err(cause) if cause.code == Code::OutOfMemory && !self.tenants.is_empty() => {
                self.unload(|_| true);
            }
            Err(cause) => {
                if decides_standing {
                    self.leave_service(&files, &cause);
                } else {
                    let device = &self.spec.device;
                    tracing::error!(model = %files, device, "{}", cause.with_causes());
                }
                shared.runner.release_spare_memory(self.index);
                let serving = shared.roster.serving();
                // A lane that has left service tries afresh when it is back.
                if serving.contains(&self.index) {
                    let hopeless = shared.queues.lock().refuse(&files, self.index, &serving);
                    fail_all(hopeless, &cause);
                }
            }
        }
    }

    /// Loads the model, and keeps it only if it passes its self-test. Returns its place.
    fn admit(&mut self, files: &Arc<R::Files>) -> Result<usize, Error> {
        let runner = &self.shared.runner;
        if !runner.fits(self.index, files) {
            self.unload(|_| true);
        }
        let started = Instant::now();
        let tenant = catch_panic(|| {
            let model = runner.load(self.index, files)?;
            let (test, room) = (R::self_test(&model)?, R::batch_size(&model)?);
            let took = started.elapsed();
            Ok(Tenant::new(files.clone(), model, test, room, took))
        })?;
        tracing::info!(
            "{files} is loaded on {}, with batches of {}, and {}",
            self.spec.device,
            tenant.slots(),
            tenant.self_test
        );
        self.tenants.push(tenant);
        self.has_spare_memory = true;
        let mut usage = self.shared.usage.lock();
        usage.loads += 1;
        usage.resident += 1;
        Ok(self.tenants.len() - 1)
    }

    /// Drops every model, and leaves the work to the other lanes if there are any.
    pub(super) fn leave_service(&mut self, files: &Arc<R::Files>, cause: &Error) {
        let device = &self.spec.device;
        tracing::error!("{device} cannot run {files}: {}", cause.with_causes());
        let doubled = |earlier: &Failure<R>| (2 * earlier.retry_pause).min(LONGEST_RETRY_PAUSE);
        self.failure = Some(Failure {
            files: files.clone(),
            code: cause.code,
            at: Instant::now(),
            retry_pause: self.failure.as_ref().map_or(FIRST_RETRY_PAUSE, doubled),
        });
        self.unload(|_| true);
        let roster = &self.shared.roster;
        let was_on_fallback = roster.is_on_fallback();
        roster.record_failure(self.index, cause.clone());
        if !was_on_fallback && roster.is_on_fallback() {
            tracing::warn!("falling back to the CPU, since {device} failed: {cause}");
        }
    }

    /// Memory may come free again. No other fault mends itself while the process lives.
    pub(super) fn model_to_retry(&self) -> Option<Arc<R::Files>> {
        let failure = self.failure.as_ref().filter(|_| !self.spec.is_fallback)?;
        let is_time =
            failure.code == Code::OutOfMemory && failure.at.elapsed() > failure.retry_pause;
        let has_room = is_time && self.shared.runner.fits(self.index, &failure.files);
        has_room.then(|| failure.files.clone())
    }

    /// Follows the memory that other programs take and leave, and finds a device lost while idle.
    pub(super) fn measure_room(&mut self) {
        self.measured_at = Instant::now();
        for tenant in &mut self.tenants {
            match R::batch_size(&tenant.model) {
                Ok(room) => tenant.room = room,
                Err(cause) => {
                    let files = tenant.files.clone();
                    return self.leave_service(&files, &cause);
                }
            }
        }
    }

    pub(super) fn unload(&mut self, goes: impl Fn(&Tenant<R>) -> bool) {
        let before = self.tenants.len();
        self.tenants.retain(|tenant| !goes(tenant));
        let dropped = before - self.tenants.len();
        if dropped > 0 {
            self.shared.runner.release_spare_memory(self.index);
            self.shared.usage.lock().resident -= dropped;
        }
    }
}
