//! Stops, crashes, failures and damage to the journal.

use crate::client::sleep_ms;
use crate::machine::{End, Machine};
use crate::world::Fault;
use proptest::prelude::*;
use serde_json::json;
use video_mcp_core::Code;
use video_mcp_service::JobStatus;

#[test]
fn a_preparation_keeps_its_windows_through_any_number_of_stops_and_crashes() {
    for end in [End::Stop, End::Crash] {
        let machine = Machine::new();
        let clip = machine.world.add_clip(473_117);
        let job = machine.live(end, async |client| client.prepare(clip).await.unwrap());
        for windows in 1..=9 {
            let before = machine.rows_in("checkpoints");
            machine.live(end, async |_| {
                sleep_ms(u64::from(windows) * 1030 + 500).await
            });
            assert_eq!(machine.rows_in("checkpoints"), before + windows);
        }
        machine.live(end, async |client| client.assert_whole(&job, clip).await);
        machine.world.assert_each_window_heard_once(clip);
        assert_eq!(machine.rows_in("checkpoints"), 0);
    }
}

#[test]
fn a_playlist_goes_on_in_the_video_where_it_was() {
    for end in [End::Stop, End::Crash] {
        let machine = Machine::new();
        let clips = [41_003, 87_650, 9_999].map(|length| machine.world.add_clip(length));
        let url = machine.world.add_playlist(&clips);
        let job = machine.live(end, async |client| client.add_playlist(&url).await.unwrap());
        for _ in 0..4 {
            machine.live(end, async |_| sleep_ms(2777).await);
        }
        machine.live(end, async |client| {
            assert_eq!(client.finish(&job).await.job.status, JobStatus::Done);
            for clip in clips {
                assert_eq!(client.read(clip).await.unwrap(), clip.words());
                machine.world.assert_each_window_heard_once(clip);
            }
        });
    }
}

#[test]
fn suspects_that_nest_and_share_work_all_go_on() {
    for crashes in 2..=7 {
        let machine = Machine::new();
        let clips = [33_301, 58_020].map(|length| machine.world.add_clip(length));
        let url = machine.world.add_playlist(&clips);
        let jobs = machine.live(End::Stop, async |client| {
            [
                client.prepare(clips[0]).await,
                client.prepare(clips[1]).await,
                client.add_playlist(&url).await,
            ]
        });
        let [first, second, playlist] = jobs.map(Result::unwrap);
        for _ in 0..crashes {
            machine.live(End::Crash, async |_| sleep_ms(400).await);
        }
        machine.live(End::Stop, async |client| {
            let transcription = client.transcribe(clips[0]).await.unwrap();
            client.assert_whole(&transcription, clips[0]).await;
            client.assert_whole(&first, clips[0]).await;
            client.assert_whole(&second, clips[1]).await;
            assert_eq!(client.finish(&playlist).await.job.status, JobStatus::Done);
        });
    }
}

#[test]
fn only_the_job_that_keeps_crashing_the_daemon_is_given_up() {
    let machine = Machine::new();
    let [culprit, bystander] = [50_500, 70_700].map(|length| machine.world.add_clip(length));
    let (doomed, innocent) = machine.live(End::Stop, async |client| {
        (
            client.transcribe(culprit).await.unwrap(),
            client.transcribe(bystander).await.unwrap(),
        )
    });
    // The daemon dies whenever the culprit has run for half a window.
    let crash_on_the_culprit = || {
        machine.live(End::Crash, async |client| {
            loop {
                let status = client.status(&doomed).await.unwrap().job.status;
                sleep_ms(100).await;
                if status != JobStatus::Queued {
                    sleep_ms(400).await;
                    return client.status(&doomed).await.unwrap().job.status;
                }
            }
        })
    };
    let crashes = (0..20)
        .take_while(|_| crash_on_the_culprit() != JobStatus::Failed)
        .count();
    assert_eq!(crashes, 8);
    machine.live(End::Stop, async |client| {
        let error = client.finish(&doomed).await.job.error.unwrap();
        assert!(error.message.contains("kept crashing"), "{error}");
        client.assert_whole(&innocent, bystander).await;
    });
}

#[test]
fn asking_again_after_a_failure_goes_on_from_the_finished_windows() {
    for (fault, code) in [
        (Fault::FailAtWindow(3), Code::InferenceFailed),
        (Fault::PanicAtWindow(3), Code::Internal),
    ] {
        let machine = Machine::new();
        let clip = machine.world.add_clip(77_001);
        machine.world.state().faults.insert(clip, fault);
        machine.live(End::Stop, async |client| {
            let job = client.transcribe(clip).await.unwrap();
            assert_eq!(client.finish(&job).await.job.error.unwrap().code, code);
        });
        machine.world.state().faults.clear();
        machine.live(End::Stop, async |client| {
            client
                .assert_whole(&client.transcribe(clip).await.unwrap(), clip)
                .await;
        });
        machine.world.assert_each_window_heard_once(clip);
    }
}

#[test]
fn a_preparation_whose_frames_fail_keeps_the_windows_that_it_heard() {
    let machine = Machine::new();
    let clip = machine.world.add_clip(201_234);
    machine.world.state().faults.insert(clip, Fault::FailFrames);
    machine.live(End::Stop, async |client| {
        let job = client.prepare(clip).await.unwrap();
        assert_eq!(client.finish(&job).await.job.status, JobStatus::Failed);
        assert!(!machine.world.windows_heard(clip).is_empty());
        machine.world.state().faults.clear();
        client
            .assert_whole(&client.prepare(clip).await.unwrap(), clip)
            .await;
    });
    machine.world.assert_each_window_heard_once(clip);
}

#[test]
fn a_row_that_cannot_be_read_costs_only_its_own_job() {
    let damages = [
        "spec = '{\"transcribe\":'",
        "spec = '{\"dance\":{}}'",
        "spec = x'fffe00'",
        "version = 9",
        "version = 'one'",
    ];
    for damage in damages {
        let machine = Machine::new();
        let [lost, kept] = [31_000, 42_001].map(|length| machine.world.add_clip(length));
        let (damaged, sound) = machine.live(End::Stop, async |client| {
            (
                client.transcribe(lost).await.unwrap(),
                client.transcribe(kept).await.unwrap(),
            )
        });
        let statement = format!("UPDATE jobs SET {damage} WHERE job_id = ?");
        machine
            .journal()
            .execute(&statement, [damaged.as_str()])
            .unwrap();
        machine.live(End::Stop, async |client| {
            client.assert_whole(&sound, kept).await;
            assert_eq!(
                client.status(&damaged).await.unwrap_err().code,
                Code::NotFound
            );
            client
                .assert_whole(&client.transcribe(lost).await.unwrap(), lost)
                .await;
        });
        assert_eq!(machine.rows_in("jobs WHERE ending IS NULL"), 0);
    }
}

#[test]
fn a_damaged_or_missing_checkpoint_is_done_again_with_those_after_it() {
    for damage in [
        "UPDATE checkpoints SET content = '{'",
        "UPDATE checkpoints SET version = 9",
        "DELETE FROM checkpoints",
    ] {
        let machine = Machine::new();
        let clip = machine.world.add_clip(55_555);
        let job = machine.live(End::Stop, async |client| {
            let job = client.transcribe(clip).await.unwrap();
            sleep_ms(4500).await;
            job
        });
        machine
            .journal()
            .execute(&format!("{damage} WHERE position = 2"), [])
            .unwrap();
        machine.live(End::Stop, async |client| {
            client.assert_whole(&job, clip).await
        });
        assert_eq!(machine.world.windows_heard(clip), [0, 1, 2, 3, 2, 3, 4, 5]);
    }
}

proptest! {
    #![proptest_config(crate::seeded(24))]

    #[test]
    fn a_preparation_is_found_again_whatever_its_length_and_rate(
        length in 1..400_000_u64,
        fps in proptest::option::of(0.01..5.0_f64),
    ) {
        let machine = Machine::new();
        let clip = machine.world.add_clip(length);
        let sampling = fps.map(|fps| json!({"mode": "fps", "capture_fps": fps}));
        let args = json!({"sampling": sampling, "transcript": {"policy": "none"}});
        let job = machine.live(End::Crash, async |client| client.prepare_with(clip, args.clone()).await.unwrap());
        machine.live(End::Stop, async |client| client.finish(&job).await);
        machine.live(End::Stop, async |client| {
            client.read_preparation(&job, clip).await;
            let repeat = client.prepare_with(clip, args.clone()).await.unwrap();
            assert_eq!(client.status(&repeat).await.unwrap().job.status, JobStatus::Done);
            client.delete(&job).await;
            client.read_preparation(&repeat, clip).await;
            client.delete(&repeat).await;
        });
        let shelved = machine.path("cache/shelf").read_dir().unwrap().flatten();
        prop_assert_eq!(shelved.filter(|entry| entry.path().is_dir()).count(), 0);
    }
}
