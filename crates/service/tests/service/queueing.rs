//! Sharing, cancelling, and who waits for whom.

use crate::client::sleep_ms;
use crate::machine::{End, MOST_JOBS, Machine};
use video_mcp_core::Code;
use video_mcp_service::JobStatus;

#[test]
fn a_short_clip_passes_long_preparations_and_transcriptions() {
    let machine = Machine::new();
    let short = machine.world.add_clip(5_003);
    machine.live(End::Stop, async |client| {
        let mut long = Vec::new();
        for index in 0..40 {
            long.push(
                client
                    .prepare(machine.world.add_clip(3_600_000 + index))
                    .await
                    .unwrap(),
            );
        }
        sleep_ms(1500).await;
        let began = tokio::time::Instant::now();
        client
            .assert_whole(&client.prepare(short).await.unwrap(), short)
            .await;
        assert!(began.elapsed().as_secs() < 2, "{:?}", began.elapsed());
        let state = machine.world.state();
        let begun = state
            .clips
            .iter()
            .filter(|clip| state.heard.iter().any(|heard| heard.clip == **clip));
        assert_eq!(begun.count(), 24 + 1, "long jobs do not pass each other");
    });
}

#[test]
fn shared_work_is_done_once_and_outlives_all_but_its_last_job() {
    let machine = Machine::new();
    let clip = machine.world.add_clip(123_456);
    let url = machine.world.add_playlist(&[clip]);
    machine.live(End::Stop, async |client| {
        let leavers = [
            client.prepare(clip).await,
            client.add_playlist(&url).await,
            client.transcribe(clip).await,
        ];
        let stayer = client.transcribe(clip).await.unwrap();
        for job in leavers.map(Result::unwrap) {
            sleep_ms(1777).await;
            assert_eq!(client.delete(&job).await, JobStatus::Cancelled);
            assert_eq!(
                client.status(&job).await.unwrap().job.status,
                JobStatus::Cancelled
            );
        }
        client.assert_whole(&stayer, clip).await;
    });
    machine.world.assert_each_window_heard_once(clip);
}

#[test]
fn cancelling_the_last_job_stops_nested_work_and_leaves_nothing() {
    let machine = Machine::new();
    let clip = machine.world.add_clip(123_456);
    machine.live(End::Crash, async |client| {
        let job = client.prepare(clip).await.unwrap();
        sleep_ms(3500).await;
        client.delete(&job).await;
        assert!(client.0.is_idle());
        assert_eq!(machine.rows_in("checkpoints"), 0);
    });
    machine.live(End::Stop, async |_| sleep_ms(60_000).await);
    assert_eq!(machine.world.windows_heard(clip), [0, 1, 2]);
}

#[test]
fn a_full_queue_refuses_until_a_job_ends() {
    let machine = Machine::new();
    let clip = machine.world.add_clip(98_765);
    machine.live(End::Stop, async |client| {
        let mut jobs = Vec::new();
        for _ in 0..MOST_JOBS {
            jobs.push(client.transcribe(clip).await.unwrap());
        }
        assert_eq!(client.transcribe(clip).await.unwrap_err().code, Code::Busy);
        client.delete(&jobs[0]).await;
        client
            .assert_whole(&client.transcribe(clip).await.unwrap(), clip)
            .await;
    });
}
