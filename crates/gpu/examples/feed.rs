//! Times the real scheduler on a fake H100 that runs large-v3, and prints how busy it keeps that.
//! `docs/performance.md` has the method.

#![allow(dead_code)]

#[path = "../tests/gpu/fake_cuda.rs"]
mod fake_cuda;
#[path = "../../whisper/tests/whisper/fake_model.rs"]
mod fake_model;
#[path = "../tests/gpu/rig.rs"]
mod rig;

use fake_cuda::{Costs, FakeCard};
use futures::future::try_join_all;
use futures::{StreamExt, stream};
use rig::{Rig, windows};
use std::time::{Duration, Instant};
use video_mcp_core::Result;
use video_mcp_speech::{ModelName, Recognizer, Window};

/// Estimates for a batch of 64, from CTranslate2's sources and the card's published limits.
const H100: Costs = Costs {
    features_on_host: 0.15 / 64.0,
    encoder: 1.65 / 64.0,
    launches_per_batch: 1.0,
    decoder: 1.08 / 64.0,
    alignment_on_host: 0.2 / 64.0,
};

#[derive(Clone, Copy)]
struct Case {
    clients: usize,
    minutes_each: usize,
    /// How fast all clients together get windows, in multiples of real time.
    front_end_speed: f64,
    /// Half of the retries want five beams, and half are cut up.
    retry_percent: usize,
    card_gib: u64,
}

#[tokio::main]
async fn main() -> Result<()> {
    let hour = Case {
        clients: 1,
        minutes_each: 60,
        front_end_speed: 2000.0,
        retry_percent: 5,
        card_gib: 80,
    };
    let eight = Case {
        clients: 8,
        minutes_each: 20,
        ..hour
    };
    for case in [hour, eight] {
        run(Case {
            retry_percent: 0,
            ..case
        })
        .await?;
        run(case).await?;
        run(Case {
            front_end_speed: 500.0,
            ..case
        })
        .await?;
        run(Case {
            card_gib: 40,
            ..case
        })
        .await?;
    }
    Ok(())
}

async fn run(case: Case) -> Result<()> {
    let card = FakeCard::new((9, 0), case.card_gib, H100);
    let rig = Rig::new(&[&card], None);
    rig.recognizer.keep_loaded(&ModelName::large_v3()).await?;
    {
        let mut state = card.state.lock();
        state.busy = Duration::ZERO;
        state.doubts_every = 200usize.checked_div(case.retry_percent);
        state.stops_early_every = state.doubts_every.map(|every| every + 3);
    }
    let front_end = &tokio::sync::Mutex::new(());
    let pace = move |window: Window| async move {
        let _turn = front_end.lock().await;
        let length = (window.end() - window.start()).seconds();
        tokio::time::sleep(Duration::from_secs_f64(length / case.front_end_speed)).await;
        window
    };
    let job = |client: usize| {
        // From 25 to 30 s, as the packer makes them.
        let frames = (0..case.minutes_each * 6000 / 2745)
            .map(move |index| 2500 + (index * 193 + client * 71) % 490);
        let sound = stream::iter(windows(frames)).then(pace);
        rig.hear(ModelName::large_v3(), sound)
    };
    let started = Instant::now();
    try_join_all((0..case.clients).map(job)).await?;
    let seconds = started.elapsed().as_secs_f64();
    let state = card.state.lock();
    let name = |&(windows, beams): &(usize, usize)| match beams {
        1 => windows.to_string(),
        _ => format!("{windows}x{beams}"),
    };
    let line = serde_json::json!({
        "clients": case.clients,
        "front_end_speed": case.front_end_speed,
        "retry_percent": case.retry_percent,
        "lanes": rig.recognizer.lanes().len(),
        "busy_percent": (100.0 * state.busy.as_secs_f64() / seconds).round(),
        "times_real_time": ((case.clients * case.minutes_each * 60) as f64 / seconds).round(),
        "batches": state.batches.iter().map(name).collect::<Vec<_>>().join(" "),
    });
    println!("{line}");
    Ok(())
}
