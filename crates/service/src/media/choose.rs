//! Chooses the frames that a plan asks for.

use futures::TryStreamExt;
use std::sync::Arc;
use video_mcp_core::Result;
use video_mcp_core::frames::{Candidate, Micros, Plan, Rank, Sampling, spend, thin};
use video_mcp_core::video::Chapter;
use video_mcp_media::video::{Listing, Stream};

/// How many of the chosen frames are looked at to tell slides from footage.
const CONTENT_SAMPLES: usize = 5;

pub struct Choice {
    pub frames: Vec<Candidate>,
    /// Worth keeping, but over the budget.
    pub left_out: usize,
    /// `None` if no picture has been looked at.
    pub text_heavy: Option<bool>,
}

/// The moments that the caller named, and how many more the ceiling left out.
pub struct AskedTimes {
    pub times: Vec<Micros>,
    pub left_out: usize,
}

/// Whether the frames can be chosen only by looking through the video.
pub fn needs_scan(plan: &Plan) -> bool {
    match plan.sampling {
        Sampling::Auto { .. } => true,
        Sampling::Fixed {
            scene_threshold, ..
        } => scene_threshold.is_some(),
        Sampling::Timestamps { .. } => false,
    }
}

/// Looks through the plan's range. `progress` hears the time that has been reached.
pub async fn scan(
    stream: &Stream,
    listing: &Listing,
    plan: &Plan,
    chapters: &[Chapter],
    progress: &(dyn Fn(Micros) + Sync),
) -> Result<Choice> {
    let within_budget = |candidates: &[Candidate], very_dynamic, text_heavy| {
        let frames = spend(candidates, plan.soft_target(very_dynamic), plan.ceiling);
        Choice {
            left_out: candidates.len() - frames.len(),
            frames,
            text_heavy,
        }
    };
    if let Sampling::Fixed {
        scene_threshold: Some(threshold),
        ..
    } = plan.sampling
    {
        let opening = listing.packets.shown_at(plan.range.start().into());
        let cuts = stream
            .cuts(listing, plan.range, threshold, progress)
            .await?;
        let scenes = opening.into_iter().chain(cuts);
        let mut candidates: Vec<_> = scenes
            .map(|time| Candidate {
                time,
                rank: Rank::Scene,
            })
            .collect();
        candidates.extend(frames_at(listing, plan, &asked_times(plan).times));
        candidates.sort_by_key(|candidate| candidate.time);
        candidates.dedup_by_key(|candidate| candidate.time);
        return Ok(within_budget(&candidates, false, None));
    }
    let starts = chapters.iter().map(|chapter| chapter.start_time);
    let starts: Vec<_> = starts
        .filter(|&start| plan.range.contains(start))
        .map(Micros::from)
        .collect();
    let found = stream.watch(listing, plan, &starts, progress).await?;
    Ok(within_budget(
        &found.candidates,
        found.very_dynamic,
        Some(found.text_heavy),
    ))
}

pub fn asked_times(plan: &Plan) -> AskedTimes {
    let (times, left_out) = match &plan.sampling {
        Sampling::Timestamps { times_ms } => {
            (times_ms.iter().map(|&time| time.into()).collect(), 0)
        }
        Sampling::Fixed {
            interval_seconds: Some(interval),
            ..
        } => plan.grid(*interval, plan.ceiling),
        Sampling::Fixed { .. } | Sampling::Auto { .. } => (Vec::new(), 0),
    };
    AskedTimes { times, left_out }
}

/// For a timestamp the nearest frame, and for a step of a grid the one that is showing.
pub fn frames_at(listing: &Listing, plan: &Plan, times: &[Micros]) -> Vec<Candidate> {
    let packets = &listing.packets;
    let frame = |&time: &Micros| match plan.sampling {
        Sampling::Timestamps { .. } => {
            let nearest = packets
                .nearest(time)
                .filter(|frame| frame.millis() < plan.range.end());
            nearest.or(packets.shown_at(time))
        }
        _ => packets.shown_at(time),
    };
    let frames = times.iter().filter_map(frame);
    frames
        .map(|time| Candidate {
            time,
            rank: Rank::Grid,
        })
        .collect()
}

/// Whether more than a third of a few of the chosen frames look like slides or code.
pub async fn looks_text_heavy(
    stream: &Stream,
    listing: &Arc<Listing>,
    chosen: &[Candidate],
) -> Result<bool> {
    let key_frame = |frame: &Candidate| listing.packets.span_to(frame.time).first;
    let mut keys: Vec<Micros> = thin(chosen, CONTENT_SAMPLES)
        .iter()
        .map(key_frame)
        .collect();
    keys.dedup();
    let thumbs = stream.thumbs(listing.clone(), &keys);
    let votes: Vec<bool> = thumbs
        .map_ok(|thumb| thumb.is_text_heavy())
        .try_collect()
        .await?;
    Ok(votes.iter().filter(|&&vote| vote).count() * 3 > votes.len())
}
