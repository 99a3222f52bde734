//! The network goes away.

use crate::client::sleep_ms;
use crate::fake_media::CAPTION;
use crate::machine::{End, Machine};
use serde_json::json;
use video_mcp_core::{Code, Millis};
use video_mcp_service::JobStatus;
use video_mcp_service::operations::JobResult;

const MINUTE: u64 = 60_000;

#[test]
fn jobs_of_every_kind_wait_out_an_outage() {
    for outage in [10_000, 2 * MINUTE, 29 * MINUTE] {
        let machine = Machine::new();
        let world = &machine.world;
        let clips = [254_900, 131_313, 64_007, 22_222].map(|length| world.add_clip(length));
        let url = world.add_playlist(&clips[2..]);
        machine.live(End::Stop, async |client| {
            let transcription = client.transcribe(clips[0]).await.unwrap();
            let preparation = client.prepare(clips[1]).await.unwrap();
            let playlist = client.add_playlist(&url).await.unwrap();
            sleep_ms(3456).await;
            world.set_offline(true);
            sleep_ms(outage).await;
            world.set_offline(false);
            client.assert_whole(&transcription, clips[0]).await;
            client.assert_whole(&preparation, clips[1]).await;
            assert_eq!(client.finish(&playlist).await.job.status, JobStatus::Done);
        });
        clips
            .into_iter()
            .for_each(|clip| world.assert_each_window_heard_once(clip));
    }
}

#[test]
fn a_job_that_is_resumed_before_the_network_is_up_says_so_and_waits() {
    let machine = Machine::new();
    let clip = machine.world.add_clip(93_456);
    let job = machine.live(End::Stop, async |client| {
        let job = client.transcribe(clip).await.unwrap();
        sleep_ms(3500).await;
        job
    });
    machine.world.set_offline(true);
    machine.live(End::Stop, async |client| {
        sleep_ms(MINUTE).await;
        // Also while an attempt is under way, which takes 30 ms.
        for _ in 0..800 {
            sleep_ms(20).await;
            assert_eq!(client.status(&job).await.unwrap().job.stage, "retrying");
        }
        let waiting = client.status(&job).await.unwrap();
        assert_eq!(
            (waiting.job.status, &*waiting.job.stage),
            (JobStatus::Running, "retrying")
        );
        let Some(JobResult::Unfinished { note, .. }) = waiting.result else {
            panic!()
        };
        assert!(note.contains("YouTube cannot be reached."), "{note}");
        assert_eq!(client.read(clip).await.unwrap(), clip.words()[..3]);
        machine.world.set_offline(false);
        client.assert_whole(&job, clip).await;
    });
    machine.world.assert_each_window_heard_once(clip);
}

#[test]
fn an_outage_that_outlasts_the_job_loses_no_window() {
    let machine = Machine::new();
    let clip = machine.world.add_clip(93_456);
    machine.live(End::Stop, async |client| {
        let job = client.transcribe(clip).await.unwrap();
        sleep_ms(3500).await;
        machine.world.set_offline(true);
        assert_eq!(
            client.finish(&job).await.job.error.unwrap().code,
            Code::DownloadFailed
        );
        machine.world.set_offline(false);
        client
            .assert_whole(&client.transcribe(clip).await.unwrap(), clip)
            .await;
    });
    machine.world.assert_each_window_heard_once(clip);
}

#[test]
fn many_outages_that_add_up_to_hours_do_not_end_a_job_that_advances() {
    let machine = Machine::new();
    let clip = machine.world.add_clip(2_000_001);
    machine.live(End::Stop, async |client| {
        let job = client.transcribe(clip).await.unwrap();
        for _ in 0..6 {
            sleep_ms(20_000).await;
            machine.world.set_offline(true);
            sleep_ms(20 * MINUTE).await;
            machine.world.set_offline(false);
        }
        client.assert_whole(&job, clip).await;
    });
    machine.world.assert_each_window_heard_once(clip);
}

#[test]
fn captions_are_waited_for_in_an_outage_and_given_up_when_they_alone_are_down() {
    let machine = Machine::new();
    let world = &machine.world;
    let [first, second] = [12_345, 23_456].map(|length| world.add(Millis(length), true));
    machine.live(End::Stop, async |client| {
        let job = client.prepare_with(first, json!({})).await.unwrap();
        world.set_offline(true);
        sleep_ms(2 * MINUTE).await;
        world.set_offline(false);
        assert!(client.finish(&job).await.job.warnings.is_empty());
        assert_eq!(client.read_preparation(&job, first).await, [CAPTION]);

        world.state().captions_are_down = true;
        let job = client.prepare_with(second, json!({})).await.unwrap();
        sleep_ms(MINUTE).await;
        let warnings = client.status(&job).await.unwrap().job.warnings;
        assert_eq!(warnings, ["No captions came. Whisper was used instead."]);
        client.assert_whole(&job, second).await;
    });
}
