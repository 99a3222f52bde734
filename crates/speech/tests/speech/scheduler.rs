//! Who gets the device, and what happens when it is full or a model will not load.

use crate::fake_runner::{FakeDevice, FakeRunner, Labelled, POISON};
use futures::future::{join_all, try_join_all};
use futures::{FutureExt, poll};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;
use video_mcp_core::{Code, Result};
use video_mcp_speech::Priority;
use video_mcp_speech::scheduler::{JobQueue, Pacing, Place, Scheduler};

struct Rig {
    device: Arc<FakeDevice>,
    scheduler: Scheduler<FakeRunner>,
    tiny: Arc<String>,
    base: Arc<String>,
}

struct TestJob {
    queue: JobQueue<FakeRunner>,
    /// The slots that each of its requests takes.
    slots: usize,
}

impl TestJob {
    /// Submits all the requests at once, and checks that each gets its own reply.
    async fn submit(&self, label: usize, count: usize) -> Result<()> {
        let slots = self.slots;
        let request = |_| self.queue.submit(Labelled { label, slots }, Place::Back);
        for reply in join_all((0..count).map(request)).await {
            assert_eq!(reply?, label);
        }
        Ok(())
    }
}

impl Rig {
    fn new(device: FakeDevice) -> Self {
        let device = Arc::new(device);
        Self {
            scheduler: Scheduler::start(FakeRunner(device.clone()), None).unwrap(),
            device,
            tiny: Arc::new("tiny".to_owned()),
            base: Arc::new("base".to_owned()),
        }
    }

    fn job(&self) -> TestJob {
        self.job_with(&self.tiny, 1, Priority::foreground())
    }

    fn job_with(&self, model: &Arc<String>, slots: usize, priority: Priority) -> TestJob {
        let queue = self.scheduler.open(model.clone(), slots, priority);
        TestJob { queue, slots }
    }

    /// Queues so many requests of each job while the first job keeps every lane busy. Then lets
    /// them run, and returns their batches. The jobs are labelled from 1.
    async fn run(&self, jobs: &[(&TestJob, usize)]) -> Vec<Vec<usize>> {
        let gate = self.device.gate.lock().await;
        let (first_job, _) = jobs[0];
        let mut blockers = Vec::new();
        while blockers.len() < self.device.lanes {
            let mut blocker = first_job.submit(0, 1).boxed();
            let _ = poll!(&mut blocker);
            blockers.push(blocker);
            self.until_batches(blockers.len()).await;
        }
        let submissions = (1..).zip(jobs);
        let submissions = submissions.map(|(label, (job, count))| job.submit(label, *count));
        let mut all = pin!(try_join_all(submissions));
        let _ = poll!(&mut all);
        drop(gate);
        all.await.unwrap();
        self.labels().split_off(self.device.lanes)
    }

    /// Waits until so many have started.
    async fn until_batches(&self, count: usize) {
        while self.device.batches.lock().len() < count {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    fn labels(&self) -> Vec<Vec<usize>> {
        let batches = self.device.batches.lock();
        batches.iter().map(|batch| batch.labels.clone()).collect()
    }
}

#[tokio::test]
async fn jobs_fill_the_same_batches_and_a_newcomer_is_in_the_very_next() {
    let rig = Rig::new(FakeDevice::default());
    let jobs = [(&rig.job(), 8), (&rig.job(), 1), (&rig.job(), 3)];
    let expected = [[2, 3, 1, 3], [1, 3, 1, 1], [1, 1, 1, 1]];
    assert_eq!(rig.run(&jobs).await, expected);
    let usage = rig.scheduler.usage();
    assert_eq!((usage.batches, usage.windows, usage.slots), (4, 13, 16));
}

#[tokio::test]
async fn a_background_job_gets_only_the_slots_that_are_left_until_it_is_raised() {
    for (is_raised, expected) in [
        (false, [[2, 2, 2, 2], [2, 1, 1, 1]]),
        (true, [[2, 1, 2, 1], [2, 1, 2, 2]]),
    ] {
        let rig = Rig::new(FakeDevice::default());
        let priority = Priority::background();
        let playlist = rig.job_with(&rig.tiny, 1, priority.clone());
        if is_raised {
            priority.raise();
        }
        assert_eq!(rig.run(&[(&playlist, 3), (&rig.job(), 5)]).await, expected);
    }
}

#[tokio::test]
async fn requests_with_different_keys_take_turns_and_costly_ones_get_smaller_batches() {
    let rig = Rig::new(FakeDevice::default());
    let costly = rig.job_with(&rig.tiny, 2, Priority::foreground());
    let batches = rig.run(&[(&rig.job(), 8), (&costly, 4)]).await;
    assert_eq!(batches, [&[2; 2][..], &[1; 4], &[2; 2], &[1; 4]]);
}

#[tokio::test]
async fn out_of_memory_halves_the_batch_and_goes_on() {
    let rig = Rig::new(FakeDevice {
        batch_size: 16,
        room_for_requests: 5,
        ..FakeDevice::default()
    });
    assert_eq!(rig.run(&[(&rig.job(), 20)]).await, [[1; 4]; 5]);

    let hopeless = Rig::new(FakeDevice {
        room_for_requests: 0,
        ..FakeDevice::default()
    });
    let failure = hopeless.job().submit(1, 3).await.unwrap_err();
    assert_eq!(failure.code, Code::OutOfMemory);
}

#[tokio::test]
async fn two_models_share_if_they_fit_and_otherwise_take_long_turns() {
    for (room_for_models, order) in [(2, [2, 1, 2, 1, 2, 1]), (1, [1, 1, 1, 2, 2, 2])] {
        let rig = Rig::new(FakeDevice {
            room_for_models,
            ..FakeDevice::default()
        });
        let other = rig.job_with(&rig.base, 1, Priority::foreground());
        let batches = rig.run(&[(&rig.job(), 12), (&other, 12)]).await;
        assert_eq!(batches, order.map(|label| [label; 4]));
        assert_eq!(rig.scheduler.usage().loads, 2);
        assert_eq!(rig.scheduler.usage().resident, room_for_models);
        assert_eq!(rig.device.models_loaded.load(SeqCst), room_for_models);
    }
}

#[tokio::test]
async fn each_gpu_runs_its_own_batch() {
    let rig = Rig::new(FakeDevice {
        lanes: 3,
        ..FakeDevice::default()
    });
    assert_eq!(rig.run(&[(&rig.job(), 24)]).await.concat(), [1; 24]);
    let batches = rig.device.batches.lock();
    let mut first_lanes: Vec<usize> = batches[..3].iter().map(|batch| batch.lane).collect();
    first_lanes.sort_unstable();
    assert_eq!(first_lanes, [0, 1, 2]);
}

#[tokio::test]
async fn a_request_that_breaks_its_batch_fails_alone() {
    let rig = Rig::new(FakeDevice {
        batch_size: 7,
        pacing: PATIENT,
        ..FakeDevice::default()
    });
    let (innocent, guilty) = (rig.job(), rig.job());
    let outcomes = tokio::join!(innocent.submit(1, 6), guilty.submit(POISON, 1));
    assert_eq!(outcomes.0, Ok(()));
    assert_eq!(outcomes.1.unwrap_err().code, Code::InferenceFailed);
    assert_eq!(rig.scheduler.health(), Ok(()));
}

/// Nothing is run for having waited long.
const PATIENT: Pacing = Pacing {
    gather: Duration::from_secs(3600),
    defer: Duration::from_secs(3600),
};

/// Queues these requests of one job behind a running batch, each a label, its slots and its place.
async fn batches_of(defer: Duration, requests: &[(usize, usize, Place)]) -> Vec<Vec<usize>> {
    let gather = Duration::ZERO;
    let rig = Rig::new(FakeDevice {
        pacing: Pacing { gather, defer },
        ..FakeDevice::default()
    });
    let job = rig.job();
    let gate = rig.device.gate.lock().await;
    let mut blocker = job.submit(0, 1).boxed();
    let _ = poll!(&mut blocker);
    rig.until_batches(1).await;
    let submit = |&(label, slots, place)| job.queue.submit(Labelled { label, slots }, place);
    let mut all = pin!(try_join_all(requests.iter().map(submit)));
    let _ = poll!(&mut all);
    drop(gate);
    all.await.unwrap();
    rig.labels().split_off(1)
}

#[tokio::test]
async fn costly_retries_wait_until_they_fill_a_batch_or_nothing_else_is_left_or_time_is_up() {
    let (retry, usual) = ((9, 2, Place::Deferred), [(1, 1, Place::Back); 8]);
    let one = [&[retry][..], &usual].concat();
    let two = [&[retry; 2][..], &usual].concat();
    let (long, full) = (PATIENT.defer, &[1; 4][..]);
    assert_eq!(batches_of(long, &one).await, [full, full, &[9]]);
    assert_eq!(batches_of(long, &two).await, [&[9, 9], full, full]);
    assert_eq!(batches_of(Duration::ZERO, &one).await, [&[9], full, full]);
}

#[tokio::test]
async fn the_last_retry_of_a_short_job_does_not_wait_for_a_long_job() {
    let rig = Rig::new(FakeDevice {
        pacing: Pacing {
            gather: Duration::ZERO,
            ..PATIENT
        },
        ..FakeDevice::default()
    });
    let (long, short) = (rig.job(), rig.job());
    let gate = rig.device.gate.lock().await;
    let mut long_work = long.submit(1, 13).boxed();
    let _ = poll!(&mut long_work);
    rig.until_batches(1).await;
    short.queue.wind_down();
    let retry = Labelled { label: 9, slots: 2 };
    let mut retry = short.queue.submit(retry, Place::Deferred).boxed();
    let _ = poll!(&mut retry);
    drop(gate);
    tokio::try_join!(long_work, retry).unwrap();
    assert_eq!(rig.labels()[1], [9]);
}

#[tokio::test]
async fn a_second_lane_on_a_device_takes_only_a_full_batch() {
    let rig = Rig::new(FakeDevice {
        lanes: 2,
        lanes_share_a_device: true,
        ..FakeDevice::default()
    });
    rig.scheduler.keep_loaded(rig.tiny.clone()).await.unwrap();
    let job = rig.job();
    let gate = rig.device.gate.lock().await;
    let mut work = Vec::new();
    for label in 0..5 {
        let mut request = job.submit(label, 1).boxed();
        let _ = poll!(&mut request);
        work.push(request);
        rig.until_batches(1).await;
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    rig.until_batches(2).await;
    drop(gate);
    try_join_all(work).await.unwrap();
    assert_eq!(rig.labels(), [&[0][..], &[1, 2, 3, 4]]);
}

#[tokio::test]
async fn a_long_job_may_keep_under_way_what_short_ones_leave() {
    let rig = Rig::new(FakeDevice {
        batch_size: 64,
        ..FakeDevice::default()
    });
    let (long, short, other) = (rig.job(), rig.job(), rig.job());
    let gate = rig.device.gate.lock().await;
    let mut few = short.submit(1, 3).boxed();
    let _ = poll!(&mut few);
    rig.until_batches(1).await;
    assert_eq!(long.queue.requests_in_flight(), 2 * 64 - 3);
    let mut many = other.submit(2, 200).boxed();
    let _ = poll!(&mut many);
    assert_eq!(long.queue.requests_in_flight(), 43);
    drop(gate);
}

#[tokio::test]
async fn the_resident_model_is_loaded_once_on_every_lane() {
    let rig = Rig::new(FakeDevice {
        lanes: 2,
        ..FakeDevice::default()
    });
    for _ in 0..2 {
        rig.scheduler.keep_loaded(rig.tiny.clone()).await.unwrap();
        assert_eq!(rig.scheduler.usage().resident, 2);
    }
    rig.job().submit(1, 9).await.unwrap();
    assert_eq!(rig.scheduler.usage().loads, 2);
}

#[tokio::test]
async fn health_follows_the_latest_load_of_the_resident_model() {
    let rig = Rig::new(FakeDevice::default());
    rig.device.fails_to_load.store(true, SeqCst);
    let guest = rig.job_with(&rig.base, 1, Priority::foreground());
    let failure = guest.submit(1, 2).await.unwrap_err();
    assert_eq!(failure.message, "base is damaged.");
    assert_eq!(rig.scheduler.health(), Ok(()));

    let loaded = rig.scheduler.keep_loaded(rig.tiny.clone()).await;
    assert_eq!(loaded.clone().unwrap_err().message, "tiny is damaged.");
    assert_eq!(rig.scheduler.health(), loaded);

    // A job's own load counts too.
    rig.device.fails_to_load.store(false, SeqCst);
    rig.job().submit(1, 1).await.unwrap();
    assert_eq!(rig.scheduler.health(), Ok(()));
}

#[tokio::test]
async fn a_job_that_outlives_the_scheduler_fails_and_does_not_hang() {
    let rig = Rig::new(FakeDevice::default());
    let job = rig.job();
    drop(rig);
    let failure = job.submit(1, 1).await.unwrap_err();
    assert_eq!(failure.code, Code::InferenceFailed);
}
