use crate::fake::{Fake, Script, models};
use futures::future::{join_all, try_join_all};
use futures::{FutureExt, poll};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;
use video_mcp_core::{Code, Result};
use video_mcp_infer::Engine;
use video_mcp_infer::audio::Mel;
use video_mcp_infer::models::ModelName;
use video_mcp_infer::scheduler::{Profile, Request, Session};

struct Rig(
    Arc<Script>,
    Engine,
    #[expect(dead_code, reason = "holds the folder")] tempfile::TempDir,
);

impl Rig {
    fn new(script: Script) -> Self {
        let (script, models) = (Arc::new(script), models());
        Self(
            script.clone(),
            Engine::start(Arc::new(Fake(script)), models.path().to_owned(), None).unwrap(),
            models,
        )
    }

    fn job(&self, model: &str, hint: usize, background: bool) -> Session {
        let model = self.1.model(&ModelName::listed(model).unwrap()).unwrap();
        self.1.scheduler.session(Profile {
            model,
            task: Default::default(),
            hint: vec![0; hint],
            background: Arc::new(background.into()),
        })
    }

    async fn started(&self, batches: usize) {
        while self.0.batches.lock().len() < batches {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    /// Queues each job's windows while every lane is busy, lets them run, and returns their batches.
    async fn run(&self, jobs: &[(&Session, usize)]) -> Vec<Vec<usize>> {
        let (gate, mut blockers) = (self.0.gate.lock().await, Vec::new());
        for lane in 1..=self.0.lanes {
            blockers.push(windows(jobs[0].0, 0, 1).boxed());
            let _ = poll!(&mut blockers[lane - 1]);
            self.started(lane).await;
        }
        let mut all = pin!(try_join_all(
            (1..)
                .zip(jobs)
                .map(|(label, (job, count))| windows(job, label, *count))
        ));
        let _ = poll!(&mut all);
        drop(gate);
        all.await.unwrap();
        self.0
            .batches
            .lock()
            .iter()
            .skip(self.0.lanes)
            .map(|(_, labels)| labels.clone())
            .collect()
    }
}

async fn windows(job: &Session, label: usize, count: usize) -> Result<()> {
    let request = |_| {
        job.decode(Request {
            mel: Mel {
                bins: 80,
                values: Vec::new(),
                filled: label,
            },
            language: None,
            beams: 1,
            urgent: false,
        })
    };
    join_all((0..count).map(request))
        .await
        .into_iter()
        .try_for_each(|reply| reply.map(drop))
}

#[tokio::test]
async fn jobs_fill_the_same_batches_and_a_newcomer_is_in_the_very_next() {
    let rig = Rig::new(Script::default());
    let jobs = [(); 3].map(|()| rig.job("tiny", 0, false));
    assert_eq!(
        rig.run(&[(&jobs[0], 8), (&jobs[1], 1), (&jobs[2], 3)])
            .await,
        [[2, 3, 1, 3], [1, 3, 1, 1], [1, 1, 1, 1]]
    );
}

#[tokio::test]
async fn a_playlist_gets_only_the_slots_that_are_left() {
    let rig = Rig::new(Script::default());
    assert_eq!(
        rig.run(&[
            (&rig.job("tiny", 0, true), 3),
            (&rig.job("tiny", 0, false), 5)
        ])
        .await,
        [[2, 2, 2, 2], [2, 1, 1, 1]]
    );
}

#[tokio::test]
async fn prompts_of_different_lengths_take_turns() {
    let rig = Rig::new(Script::default());
    assert_eq!(
        rig.run(&[
            (&rig.job("tiny", 0, false), 8),
            (&rig.job("tiny", 5, false), 8)
        ])
        .await,
        [[2; 4], [1; 4], [2; 4], [1; 4]]
    );
}

#[tokio::test]
async fn out_of_memory_halves_the_batch_and_goes_on() {
    let rig = Rig::new(Script {
        batch_size: 16,
        room: (1, 5),
        ..Script::default()
    });
    assert_eq!(
        rig.run(&[(&rig.job("tiny", 0, false), 20)]).await,
        [[1; 4]; 5]
    );
    let hopeless = Rig::new(Script {
        room: (1, 0),
        ..Script::default()
    });
    assert_eq!(
        windows(&hopeless.job("tiny", 0, false), 1, 3)
            .await
            .unwrap_err()
            .code,
        Code::OutOfMemory
    );
}

#[tokio::test]
async fn two_models_share_if_they_fit_and_otherwise_take_long_turns() {
    for (room, order) in [(2, [2, 1, 2, 1, 2, 1]), (1, [1, 1, 1, 2, 2, 2])] {
        let rig = Rig::new(Script {
            room: (room, 99),
            ..Script::default()
        });
        assert_eq!(
            rig.run(&[
                (&rig.job("tiny", 0, false), 12),
                (&rig.job("base", 0, false), 12)
            ])
            .await,
            order.map(|label| [label; 4])
        );
        assert_eq!(
            (
                rig.1.scheduler.counters().loads.load(SeqCst),
                rig.0.loaded.load(SeqCst)
            ),
            (2, room)
        );
    }
}

#[tokio::test]
async fn each_gpu_has_its_own_permit() {
    let rig = Rig::new(Script {
        lanes: 3,
        ..Script::default()
    });
    assert_eq!(
        rig.run(&[(&rig.job("tiny", 0, false), 24)])
            .await
            .concat()
            .len(),
        24
    );
    let mut first_lanes: Vec<usize> = rig
        .0
        .batches
        .lock()
        .iter()
        .take(3)
        .map(|(lane, _)| *lane)
        .collect();
    first_lanes.sort();
    assert_eq!(first_lanes, [0, 1, 2]);
}
