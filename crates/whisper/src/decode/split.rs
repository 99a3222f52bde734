//! Where to cut a window that was decoded wrongly. Parts without speech are left out.

use super::words::AlignedWord;
use std::ops::Range;
use video_mcp_core::text;
use video_mcp_speech::Window;
use video_mcp_speech::audio::frames_in;

/// A shorter part gives the model too little to go by.
const MIN_PART_FRAMES: usize = frames_in(1280);
const PAUSE_FRAMES: usize = frames_in(160);
/// Alignment may leave this much of a word's sound outside it.
const WORD_SLACK_FRAMES: usize = frames_in(320);
/// This much of the speech in an overlong word may be the word's own.
const OWN_SPEECH_FRAMES: usize = frames_in(800);

/// The other functions here need a window for which this holds.
pub fn is_long_enough(window: &Window) -> bool {
    window.frame_count() >= 3 * MIN_PART_FRAMES
}

/// The middle of the longest pause that leaves both parts long enough, if there is one.
pub fn longest_pause(window: &Window) -> Option<usize> {
    let allowed = MIN_PART_FRAMES..window.frame_count().saturating_sub(MIN_PART_FRAMES);
    let pauses = window
        .pauses()
        .filter(|pause| pause.len() >= PAUSE_FRAMES && allowed.contains(&middle(pause)));
    let longest =
        pauses.max_by_key(|pause| window.time_of(pause.end) - window.time_of(pause.start));
    longest.as_ref().map(middle)
}

/// Cuts where the speaker, and so the language, most likely changes.
pub fn between_turns(window: &Window) -> Vec<Window> {
    longest_pause(window).map_or_else(|| in_half(window), |cut| parts(window, &[cut]))
}

/// Cuts in the best pause of the window's middle half.
pub fn in_half(window: &Window) -> Vec<Window> {
    let length = window.frame_count();
    cut_near(window, &[length / 2], length / 4)
}

/// Cuts in the pauses nearest each end of these frames, so that they get a part of their own.
pub fn around(window: &Window, frames: Range<usize>) -> Vec<Window> {
    cut_near(window, &[frames.start, frames.end], MIN_PART_FRAMES)
}

/// The frames of the whole phrases around a gap, if they leave a good part of the window. Each end
/// lies where a pause, a punctuation mark and the words' times agree, so no word is on both sides.
pub fn skipped_passage(
    window: &Window,
    words: &[AlignedWord],
    gap: Range<usize>,
) -> Option<Range<usize>> {
    let speech = |frames: Range<usize>| window.speech_in(frames).count();
    // A cut, with the end of the word before it and the start of the one after.
    let joint = |pause: Range<usize>| {
        let cut = middle(&pause);
        let next = words.partition_point(|one| window.frames_before(one.word.start) < cut);
        let before = next.checked_sub(1).map(|at| &words[at].word);
        let after = words.get(next).map(|one| one.word.start);
        let end = before.map_or(0, |word| window.frames_before(word.end));
        let start = after.map_or(window.frame_count(), |time| window.frames_before(time));
        let ends_phrase = before.is_none_or(|word| word.text.ends_with(text::is_break));
        (pause.len() >= PAUSE_FRAMES && ends_phrase && end <= cut).then_some((end, cut, start))
    };
    let joints: Vec<_> = window.pauses().filter_map(joint).collect();
    let first = joints.iter().rfind(|&&(end, cut, _)| {
        speech(end..cut) <= WORD_SLACK_FRAMES && speech(gap.start..cut) <= OWN_SPEECH_FRAMES
    });
    let last = joints.iter().find(|&&(_, cut, start)| {
        speech(cut..start) <= WORD_SLACK_FRAMES && speech(cut..gap.end) <= OWN_SPEECH_FRAMES
    });
    let frames =
        first.map_or(0, |joint| joint.1)..last.map_or(window.frame_count(), |joint| joint.1);
    let lengths = MIN_PART_FRAMES..=window.frame_count() * 3 / 4;
    Some(frames).filter(|frames| lengths.contains(&frames.len()))
}

fn middle(pause: &Range<usize>) -> usize {
    pause.start.midpoint(pause.end)
}

/// Makes one cut within `reach` of each ideal frame that leaves the parts long enough. If none
/// does, it cuts in the middle third.
fn cut_near(window: &Window, ideals: &[usize], reach: usize) -> Vec<Window> {
    let length = window.frame_count();
    let mut cuts: Vec<usize> = Vec::new();
    for &ideal in ideals {
        let previous = cuts.last().copied().unwrap_or(0);
        let earliest = (previous + MIN_PART_FRAMES).max(ideal.saturating_sub(reach));
        let allowed = earliest..(ideal + reach).min(length - MIN_PART_FRAMES);
        if allowed.contains(&ideal) {
            cuts.push(window.best_cut(allowed, ideal));
        }
    }
    if cuts.is_empty() {
        cuts.push(window.best_cut(length / 3..length * 2 / 3, length / 2));
    }
    parts(window, &cuts)
}

fn parts(window: &Window, cuts: &[usize]) -> Vec<Window> {
    let edges = [&[0], cuts, &[window.frame_count()]].concat();
    edges
        .windows(2)
        .map(|edge| window.part(edge[0]..edge[1]))
        .filter(|part| part.speech_frames() > 0)
        .collect()
}
