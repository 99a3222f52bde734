//! Seeded runs that mix every request with every misfortune.

use crate::client::{Client, sleep_ms};
use crate::fake_media::CAPTION;
use crate::machine::{End, Machine};
use crate::world::{Clip, Fault, World};
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::json;
use std::collections::HashSet;
use video_mcp_core::{Code, JobId, Millis};
use video_mcp_service::operations::{JobResult, PlaylistVideo};
use video_mcp_service::{JobStatus, VideoStatus};

/// Few, so that jobs often share work.
const CLIPS: usize = 4;

#[derive(Clone, Copy, Debug)]
enum Action {
    Transcribe(usize),
    /// Nests a transcription. Each rate is other work.
    Prepare {
        clip: usize,
        fps: f64,
    },
    PrepareEphemeral(usize),
    /// Of the clips from this one on.
    AddPlaylist(usize),
    Cancel(usize),
    Break(usize, Fault),
    SetOffline(bool),
    Sleep(u64),
}

#[derive(Clone, Debug)]
struct Life {
    actions: Vec<Action>,
    /// Turns of the scheduler before the end, which so can fall between any two steps.
    turns: u8,
    end: End,
}

fn action() -> impl Strategy<Value = Action> {
    let fault = prop_oneof![
        (0..6_u64).prop_map(Fault::FailAtWindow),
        Just(Fault::FailFrames)
    ];
    let fps = prop_oneof![Just(1.1), 0.05..3.0];
    prop_oneof![
        3 => (0..CLIPS).prop_map(Action::Transcribe),
        3 => (0..CLIPS, fps).prop_map(|(clip, fps)| Action::Prepare { clip, fps }),
        1 => (0..CLIPS).prop_map(Action::PrepareEphemeral),
        1 => (0..CLIPS).prop_map(Action::AddPlaylist),
        2 => (0..100_usize).prop_map(Action::Cancel),
        1 => (0..CLIPS, fault).prop_map(|(clip, fault)| Action::Break(clip, fault)),
        2 => prop::bool::weighted(0.3).prop_map(Action::SetOffline),
        4 => (0..4000_u64).prop_map(Action::Sleep),
        // These end just as a window comes back.
        2 => (1..4_u64).prop_map(|windows| Action::Sleep(windows * 1030)),
    ]
}

fn life() -> impl Strategy<Value = Life> {
    let end = prop_oneof![Just(End::Stop), Just(End::Crash)];
    (vec(action(), 0..10), any::<u8>(), end).prop_map(|(actions, turns, end)| Life {
        actions,
        turns,
        end,
    })
}

struct Submitted {
    id: JobId,
    action: Action,
    clips: Vec<Clip>,
    is_cancelled: bool,
}

struct Simulation<'a> {
    world: &'a World,
    clips: Vec<Clip>,
    jobs: Vec<Submitted>,
    ever_broken: HashSet<Clip>,
}

impl Simulation<'_> {
    async fn act(&mut self, client: &Client, action: Action) {
        let (submitted, clips) = match action {
            Action::Transcribe(clip) => (client.transcribe(self.clips[clip]).await, clip..clip + 1),
            Action::Prepare { clip, fps } => {
                let sampling = json!({"mode": "fps", "capture_fps": fps});
                let args = json!({"sampling": sampling, "transcript": {"policy": "whisper_only"}});
                (
                    client.prepare_with(self.clips[clip], args).await,
                    clip..clip + 1,
                )
            }
            Action::PrepareEphemeral(clip) => {
                let transcript = json!({"policy": "whisper_only", "language": "de"});
                let args = json!({"output": {"ephemeral": true}, "transcript": transcript});
                (
                    client.prepare_with(self.clips[clip], args).await,
                    clip..clip + 1,
                )
            }
            Action::AddPlaylist(first) => {
                let url = self.world.add_playlist(&self.clips[first..]);
                (client.add_playlist(&url).await, first..CLIPS)
            }
            Action::Cancel(choice) => return self.cancel(client, choice).await,
            Action::Break(clip, fault) => {
                self.world.state().faults.insert(self.clips[clip], fault);
                self.ever_broken.insert(self.clips[clip]);
                return;
            }
            Action::SetOffline(is_offline) => return self.world.set_offline(is_offline),
            Action::Sleep(milliseconds) => return sleep_ms(milliseconds).await,
        };
        match submitted {
            Ok(id) => self.jobs.push(Submitted {
                id,
                action,
                clips: self.clips[clips].to_vec(),
                is_cancelled: false,
            }),
            Err(cause) => assert!(
                cause.code == Code::DownloadFailed && self.world.state().is_offline,
                "{cause}"
            ),
        }
    }

    async fn cancel(&mut self, client: &Client, choice: usize) {
        let mut unfinished = Vec::new();
        for (index, job) in self.jobs.iter().enumerate() {
            if client
                .status(&job.id)
                .await
                .unwrap()
                .job
                .status
                .is_unfinished()
            {
                unfinished.push(index);
            }
        }
        if unfinished.is_empty() {
            return;
        }
        let chosen = unfinished.remove(choice % unfinished.len());
        if client.delete(&self.jobs[chosen].id).await != JobStatus::Cancelled {
            self.jobs.remove(chosen);
            return;
        }
        self.jobs[chosen].is_cancelled = true;
        self.check_no_window_was_heard_twice();
        // Cancelling discards the windows that no other job wants.
        let wanted = unfinished.iter().map(|&index| &self.jobs[index]);
        let wanted = wanted.filter(|job| matches!(job.action, Action::Transcribe(_)));
        let wanted: Vec<Clip> = wanted.map(|job| job.clips[0]).collect();
        let discarded = &self.jobs[chosen].clips;
        let mut state = self.world.state();
        state.note_interruption();
        state
            .heard
            .retain(|heard| wanted.contains(&heard.clip) || !discarded.contains(&heard.clip));
    }

    fn check_no_window_was_heard_twice(&self) {
        let state = self.world.state();
        let mut finished = HashSet::new();
        for heard in &state.heard {
            let window = (heard.clip.number, heard.window);
            assert!(!finished.contains(&window), "{window:?} was heard twice");
            if !state.interruptions.contains(&heard.at) {
                finished.insert(window);
            }
        }
    }

    async fn check_ending(&self, client: &Client, job: &Submitted) {
        let reply = client.finish(&job.id).await;
        let may_fail = job.clips.iter().any(|clip| self.ever_broken.contains(clip));
        match (reply.job.status, reply.result) {
            (status, _) if job.is_cancelled => assert_eq!(status, JobStatus::Cancelled),
            (_, Some(JobResult::Playlist(playlist))) => {
                assert_eq!(playlist.videos.len(), job.clips.len());
                for (video, &clip) in playlist.videos.iter().zip(&job.clips) {
                    self.check_playlist_video(client, video, clip).await;
                }
            }
            (JobStatus::Failed, _) => assert!(may_fail, "{:?}", reply.job.error),
            (JobStatus::PartialSuccess, _) if may_fail => {
                client.read_preparation(&job.id, job.clips[0]).await;
            }
            _ => client.assert_whole(&job.id, job.clips[0]).await,
        }
    }

    async fn check_playlist_video(&self, client: &Client, video: &PlaylistVideo, clip: Clip) {
        let PlaylistVideo::Full { status, .. } = video else {
            panic!("{video:?}")
        };
        if !matches!(status, VideoStatus::Added | VideoStatus::AlreadyStored) {
            return assert!(self.ever_broken.contains(&clip), "{video:?}");
        }
        let words = client.read(clip).await.unwrap();
        assert!(
            words == clip.words() || (clip.has_captions && words == [CAPTION]),
            "{words:?}"
        );
    }
}

proptest! {
    #![proptest_config(crate::seeded(100))]

    #[test]
    fn every_job_ends_no_window_is_heard_twice_and_every_result_can_be_read(
        clips in vec((1..120_000_u64, prop::bool::weighted(0.25)), CLIPS),
        lives in vec(life(), 1..7),
    ) {
        let machine = Machine::new();
        let world = &*machine.world;
        let clips = clips.iter().map(|&(length, captions)| world.add(Millis(length), captions));
        let mut simulation = Simulation { world, clips: clips.collect(), jobs: Vec::new(), ever_broken: HashSet::new() };
        for life in lives {
            machine.live(life.end, async |client| {
                for action in life.actions {
                    simulation.act(client, action).await;
                }
                for _ in 0..life.turns {
                    tokio::task::yield_now().await;
                }
            });
        }
        world.set_offline(false);
        world.state().faults.clear();
        machine.live(End::Stop, async |client| {
            for job in &simulation.jobs {
                client.finish(&job.id).await;
            }
            for job in &simulation.jobs {
                simulation.check_ending(client, job).await;
            }
            // What failed can now be finished, from where it was.
            for &clip in &simulation.clips {
                client.assert_whole(&client.transcribe(clip).await.unwrap(), clip).await;
            }
            // Long enough for one round of housekeeping.
            sleep_ms(61_000).await;
            assert!(client.0.is_idle());
        });
        simulation.check_no_window_was_heard_twice();
        prop_assert_eq!(machine.rows_in("checkpoints"), 0);
    }
}
