//! What the daemon does and says when its GPU fails.

use crate::client::{Client, sleep_ms};
use crate::machine::{End, Machine};
use std::time::Duration;
use video_mcp_core::{Code, Error};
use video_mcp_service::Health;
use video_mcp_service::operations::{CheckStatus, doctor};
use video_mcp_speech::{SelfTest, Standing};

const WORKING: Standing = Standing::Working(SelfTest::Passed);

fn failed(code: Code) -> Standing {
    Standing::Failed(Error::new(code, "The card is unwell."))
}

fn machine_with(gpu: Standing, has_fallback: bool) -> Machine {
    let machine = Machine::new();
    machine.world.state().gpu = Some(gpu);
    machine.world.state().has_fallback = has_fallback;
    machine
}

/// The model and the device that `doctor` names, and how it judges the device.
fn diagnosis(Client(service): &Client) -> (String, CheckStatus) {
    // It runs real programs, which need a runtime with threads and a real clock.
    let examine = || {
        let report = doctor(&service.jobs, &service.settings, &service.speech);
        tokio::runtime::Runtime::new().unwrap().block_on(report)
    };
    let report = std::thread::scope(|scope| scope.spawn(examine).join().unwrap());
    let check = report.checks.iter().find(|check| check.name == "device");
    let check = check.unwrap();
    let fix = check.fix.as_deref().unwrap_or_default();
    assert_eq!(fix.contains("unwell"), check.status != CheckStatus::Ok);
    let what = format!("{} on {}", report.model, report.device.device);
    (what, check.status)
}

async fn gives_up(client: &Client) -> bool {
    let failure = client.0.speech.device_failure();
    let wait = Duration::from_secs(5);
    tokio::time::timeout(wait, failure).await.is_ok()
}

#[test]
fn the_default_model_follows_the_device_and_health_tells_of_the_fallback() {
    let machine = machine_with(WORKING, true);
    machine.live(End::Stop, async |client| {
        let on_gpu = ("large-v3 on cuda".to_owned(), CheckStatus::Ok);
        let on_cpu = ("small on cpu".to_owned(), CheckStatus::Warning);
        let changes = [(failed(Code::OutOfMemory), on_cpu), (WORKING, on_gpu)];
        for (gpu, expected) in changes {
            sleep_ms(10).await;
            machine.world.state().gpu = Some(gpu.clone());
            sleep_ms(1500).await;
            assert_eq!(diagnosis(client), expected);
            match client.0.speech.health() {
                Health::Good => assert_eq!(gpu, WORKING),
                Health::Degraded(cause) => assert_eq!(gpu, Standing::Failed(cause)),
                Health::Down(cause) => panic!("{cause}"),
            }
        }
    });
    let kept_loaded = &machine.world.state().kept_loaded;
    assert_eq!(kept_loaded, &["large-v3", "small", "large-v3"]);
}

#[test]
fn a_card_that_fails_at_start_is_final_whatever_the_cause() {
    for code in [Code::InferenceFailed, Code::OutOfMemory] {
        machine_with(failed(code), false).live(End::Stop, async |client| {
            assert!(gives_up(client).await);
            assert!(matches!(client.0.speech.health(), Health::Down(_)));
            assert_eq!(diagnosis(client).1, CheckStatus::Error);
        });
    }
}

#[test]
fn a_job_waits_while_another_program_fills_the_card() {
    let machine = machine_with(WORKING, false);
    let clip = machine.world.add_clip(87_654);
    machine.live(End::Stop, async |client| {
        let job = client.transcribe(clip).await.unwrap();
        let fill_the_card = async {
            sleep_ms(2500).await;
            machine.world.state().gpu = Some(failed(Code::OutOfMemory));
        };
        assert!(!tokio::join!(gives_up(client), fill_the_card).0);
        assert_eq!(client.status(&job).await.unwrap().job.stage, "retrying");
        machine.world.state().gpu = Some(WORKING);
        client.assert_whole(&job, clip).await;
        assert!(matches!(client.0.speech.health(), Health::Good));
    });
    machine.world.assert_each_window_heard_once(clip);
}

#[test]
fn a_job_whose_card_is_lost_goes_on_at_the_next_start() {
    let machine = machine_with(WORKING, false);
    let clip = machine.world.add_clip(87_654);
    let job = machine.live(End::Stop, async |client| {
        let job = client.transcribe(clip).await.unwrap();
        let lose_the_card = async {
            sleep_ms(2500).await;
            machine.world.state().gpu = Some(failed(Code::InferenceFailed));
        };
        assert!(tokio::join!(gives_up(client), lose_the_card).0);
        sleep_ms(1000).await;
        job
    });
    machine.world.state().gpu = Some(WORKING);
    machine.live(End::Stop, async |client| {
        client.assert_whole(&job, clip).await;
    });
    machine.world.assert_each_window_heard_once(clip);
}
