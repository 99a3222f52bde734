//! What becomes of jobs on cards that are full, old, mixed, wrong or lost.

mod fake_cuda;
#[allow(dead_code)]
#[path = "../../../whisper/tests/whisper/fake_model.rs"]
mod fake_model;
mod rig;

use fake_cuda::{Costs, FakeCard, GIB, words_of};
use futures::stream;
use rig::{Rig, windows};
use std::sync::Arc;
use std::time::Duration;
use video_mcp_core::{Code, Result};
use video_mcp_speech::{ModelName, Recognizer, SelfTest, Standing};

const AMPERE: (u32, u32) = (8, 6);
const PASCAL: (u32, u32) = (6, 1);
const PASSED: Standing = Standing::Working(SelfTest::Passed);

fn card(capability: (u32, u32), gib: u64) -> Arc<FakeCard> {
    let costs = Costs {
        launches_per_batch: 0.02,
        ..Costs::default()
    };
    FakeCard::new(capability, gib, costs)
}

impl Rig {
    async fn load(&self) -> Result<()> {
        self.recognizer.keep_loaded(&ModelName::large_v3()).await
    }

    /// Runs a job of so many windows, and checks that every word comes once and in order.
    async fn job(&self, count: usize) -> Result<()> {
        let frames = (0..count).map(|index| 23 + index * 37 % 211);
        let sound = stream::iter(windows(frames.clone()));
        let hearing = self.hear(ModelName::large_v3(), sound);
        let heard = tokio::time::timeout(Duration::from_secs(120), hearing).await;
        let said: String = frames.map(words_of).collect();
        assert_eq!(heard.expect("it hangs")?.join(" "), said.trim());
        Ok(())
    }

    /// For each lane, the code of its failure.
    fn failures(&self) -> Vec<Option<Code>> {
        let lanes = self.recognizer.lanes().into_iter();
        lanes.map(|lane| Some(lane.failure()?.code)).collect()
    }

    /// How many windows a job is asked to keep under way, which on one lane is two batches.
    async fn windows_in_flight(&self) -> usize {
        let session = self.open(ModelName::large_v3()).await;
        session.unwrap().windows_in_flight()
    }
}

async fn eventually(condition: impl AsyncFn() -> bool) {
    let poll = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    let outcome = tokio::time::timeout(Duration::from_secs(60), poll).await;
    outcome.expect("it never came to be");
}

#[tokio::test]
async fn out_of_memory_and_the_stale_error_after_it_fail_no_job() {
    let card = card(AMPERE, 12);
    card.state.lock().unusable = 8 * GIB;
    let rig = Rig::new(&[&card], None);
    rig.load().await.unwrap();
    tokio::try_join!(rig.job(31), rig.job(17)).unwrap();
    let state = card.state.lock();
    assert!(state.failed_allocations > 0);
    assert_eq!(state.stale_errors, state.failed_allocations);
    assert_eq!(rig.failures(), [None]);
}

#[tokio::test]
async fn the_stale_error_of_one_jobs_lone_window_does_not_fail_the_next_job() {
    let card = card(AMPERE, 12);
    let rig = Rig::new(&[&card], None);
    rig.job(1).await.unwrap();
    card.state.lock().unusable = 9 * GIB;
    assert_eq!(rig.job(1).await.unwrap_err().code, Code::OutOfMemory);
    card.state.lock().unusable = 0;
    rig.job(1).await.unwrap();
    assert_eq!(card.state.lock().stale_errors, 1);
}

#[tokio::test]
async fn the_batch_follows_the_memory_that_other_programs_take_and_leave() {
    let card = card(AMPERE, 12);
    card.state.lock().taken_by_others = 7 * GIB;
    let rig = Rig::new(&[&card], None);
    rig.load().await.unwrap();
    for (taken_gib, batch) in [(7, 3), (0, 20), (5, 8)] {
        card.state.lock().taken_by_others = taken_gib * GIB;
        card.state.lock().pooled = 0;
        eventually(async || rig.windows_in_flight().await == 2 * batch).await;
        rig.job(23).await.unwrap();
    }
    assert_eq!(card.state.lock().failed_allocations, 0);
}

#[tokio::test]
async fn an_idle_card_gives_its_pool_back() {
    let card = card(AMPERE, 12);
    let rig = Rig::new(&[&card], None);
    rig.job(5).await.unwrap();
    assert!(card.state.lock().pooled > 0);
    eventually(async || card.state.lock().pooled == 0).await;
}

#[tokio::test]
async fn a_gtx_1080_computes_in_int8_with_batches_that_fit() {
    let card = card(PASCAL, 8);
    let rig = Rig::new(&[&card], None);
    rig.load().await.unwrap();
    assert_eq!(rig.recognizer.device().compute, "int8");
    eventually(async || rig.windows_in_flight().await == 2 * 7).await;
    rig.job(29).await.unwrap();
    assert_eq!(card.state.lock().failed_allocations, 0);
}

#[tokio::test]
async fn each_of_mixed_cards_gets_its_own_type_and_batch() {
    let cards = [&card(AMPERE, 24), &card(PASCAL, 8), &card((6, 0), 16)];
    let rig = Rig::new(&cards, None);
    rig.load().await.unwrap();
    assert_eq!(rig.failures(), [None; 3]);
    assert_eq!(rig.recognizer.device().compute, "float16,float32,int8");
    rig.job(97).await.unwrap();
    for card in cards {
        assert_eq!(card.state.lock().failed_allocations, 0);
    }
}

#[tokio::test]
async fn a_model_too_large_for_one_card_is_left_to_the_other() {
    let (little, large) = (card(AMPERE, 2), card(AMPERE, 12));
    let rig = Rig::new(&[&little, &large], None);
    let resident = rig.recognizer.keep_loaded(&ModelName::small()).await;
    resident.unwrap();
    rig.job(41).await.unwrap();
    assert_eq!(rig.failures(), [None; 2]);
}

#[tokio::test]
async fn only_a_card_with_room_for_two_models_gets_two_lanes() {
    for (taken_gib, lanes) in [(0, 2), (30, 1)] {
        let card = card((9, 0), 80);
        card.state.lock().taken_by_others = taken_gib * GIB;
        let rig = Rig::new(&[&card], None);
        rig.load().await.unwrap();
        assert_eq!(rig.failures(), vec![None; lanes]);
        rig.job(9).await.unwrap();
    }
}

#[tokio::test]
async fn a_card_that_loads_but_cannot_compute_fails_its_self_test() {
    for (lacks_kernels, reason) in [(true, "CUDA_ARCH_LIST"), (false, "it heard \"!!!!!!!!\"")] {
        let (bad, cpu) = (card(AMPERE, 12), card(AMPERE, 12));
        bad.state.lock().lacks_kernels = lacks_kernels;
        bad.state.lock().garbles = true;

        let alone = Rig::new(&[&bad], None);
        let cause = alone.load().await.unwrap_err();
        assert!(cause.message.contains(reason), "{cause}");
        assert_eq!(alone.job(3).await, Err(cause.clone()));
        assert_eq!(alone.recognizer.health(), Err(cause));
        assert_eq!(bad.state.lock().used, 0);

        let rig = Rig::new(&[&bad], Some(&cpu));
        rig.load().await.unwrap();
        rig.job(7).await.unwrap();
        assert_eq!(rig.failures(), [Some(Code::InferenceFailed), None]);
    }
}

#[tokio::test]
async fn the_fallback_is_not_touched_while_any_card_works() {
    let (bad, good, cpu) = (card(PASCAL, 8), card(AMPERE, 12), card(AMPERE, 12));
    bad.state.lock().lacks_kernels = true;
    let rig = Rig::new(&[&bad, &good], Some(&cpu));
    rig.load().await.unwrap();
    rig.job(43).await.unwrap();
    assert_eq!(rig.failures(), [Some(Code::InferenceFailed), None]);
    assert_eq!(rig.recognizer.usage().loads, 1);
    assert!(cpu.state.lock().batches.is_empty());
}

#[tokio::test]
async fn the_operators_own_model_may_not_know_the_words() {
    let card = card(AMPERE, 12);
    card.state.lock().garbles = true;
    let rig = Rig::new(&[&card], None);
    let folder = rig.models.path().join("small");
    let own = ModelName::listed_or_folder(folder.to_str().unwrap()).unwrap();
    rig.recognizer.keep_loaded(&own).await.unwrap();
    let inconclusive = Standing::Working(SelfTest::Inconclusive("!!!!!!!!".to_owned()));
    assert_eq!(rig.recognizer.lanes()[0].standing, inconclusive);
}

#[tokio::test]
async fn cards_that_are_lost_in_mid_job_hand_on_every_window() {
    let (first, second, cpu) = (card(AMPERE, 6), card(AMPERE, 6), card(AMPERE, 6));
    first.state.lock().is_lost_after_batches = Some(1);
    second.state.lock().is_lost_after_batches = Some(3);
    let rig = Rig::new(&[&first, &second], Some(&cpu));
    rig.load().await.unwrap();
    tokio::try_join!(rig.job(37), rig.job(19)).unwrap();
    let lost = Some(Code::InferenceFailed);
    assert_eq!(rig.failures(), [lost, lost, None]);
    assert!(!first.state.lock().has_aborted && !second.state.lock().has_aborted);
}

#[tokio::test]
async fn a_card_that_is_lost_while_idle_is_found_out() {
    let card = card(AMPERE, 12);
    let rig = Rig::new(&[&card], None);
    rig.load().await.unwrap();
    card.state.lock().is_lost = true;
    eventually(async || rig.recognizer.health().is_err()).await;
    assert_eq!(rig.job(2).await.unwrap_err().code, Code::InferenceFailed);
    assert!(!card.state.lock().has_aborted);
}

#[tokio::test]
async fn a_card_that_another_program_fills_comes_back_when_there_is_room() {
    let (full, cpu) = (card(AMPERE, 12), card(AMPERE, 12));
    full.state.lock().taken_by_others = 11 * GIB;
    let rig = Rig::new(&[&full], Some(&cpu));
    rig.load().await.unwrap();
    rig.job(5).await.unwrap();
    assert_eq!(rig.failures(), [Some(Code::OutOfMemory), None]);

    full.state.lock().taken_by_others = 0;
    eventually(async || rig.recognizer.lanes()[0].standing == PASSED).await;
    eventually(async || cpu.state.lock().used == 0).await;
    rig.job(5).await.unwrap();
    assert_eq!(rig.failures(), [None]);
    assert!(!full.state.lock().batches.is_empty());
}

#[tokio::test]
async fn batches_of_five_beams_fit_in_memory() {
    let card = card(AMPERE, 7);
    card.state.lock().doubts_every = Some(1);
    let rig = Rig::new(&[&card], None);
    rig.load().await.unwrap();
    let sound = stream::iter(windows(2001..2009));
    rig.hear(ModelName::large_v3(), sound).await.unwrap();
    let state = card.state.lock();
    let careful = state.batches.iter().filter(|&&(_, beams)| beams == 5);
    let sizes: Vec<usize> = careful.map(|&(windows, _)| windows).collect();
    assert_eq!(sizes.iter().sum::<usize>(), 8);
    assert!(sizes.iter().all(|&size| size <= 4), "{sizes:?}");
    assert_eq!(state.failed_allocations, 0);
}
