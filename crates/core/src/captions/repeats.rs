//! A line can be many cues: layers of one sign, the steps of an animation, a highlight that moves
//! along it, or text that is typed out. This keeps it once. A line that is said again stays.

use super::cue::Cue;
use crate::Millis;
use std::collections::HashMap;

/// Times are rounded, so cues that follow each other may overlap or be apart by this much.
const TOUCHING: Millis = Millis(60);
/// A cue this short is a step of an animation, since nobody could read it.
const STEP: Millis = Millis(130);
/// A highlight may go out between words for this long.
const HIGHLIGHT_GAP: Millis = Millis(2000);

/// The last cue that had some text, and the kept one of which it is a part.
struct Showing {
    kept: usize,
    last: Cue,
    /// How far the highlight had come.
    highlight: Option<usize>,
}

pub fn merge(mut cues: Vec<Cue>) -> Vec<Cue> {
    cues.retain(|cue| !cue.lines.is_empty());
    cues.sort_by_key(|cue| cue.start);
    let mut kept: Vec<Cue> = Vec::with_capacity(cues.len());
    let mut showings: HashMap<String, Showing> = HashMap::new();
    for cue in cues {
        let words = cue.lines.join(" ");
        let mut highlight = highlight_of(&cue);
        let index = match showings
            .get(&words)
            .filter(|showing| goes_on(showing, &kept[showing.kept], &cue))
        {
            Some(showing) => {
                kept[showing.kept].end = kept[showing.kept].end.max(cue.end);
                highlight = highlight.or(showing.highlight);
                showing.kept
            }
            None => {
                kept.push(cue.clone());
                kept.len() - 1
            }
        };
        showings.insert(
            words,
            Showing {
                kept: index,
                last: cue,
                highlight,
            },
        );
    }
    without_typing(kept)
}

/// Where the style first changes inside the line.
fn highlight_of(cue: &Cue) -> Option<usize> {
    cue.styles.iter().map(|&(at, _)| at).find(|&at| at > 0)
}

fn goes_on(showing: &Showing, kept: &Cue, cue: &Cue) -> bool {
    let last = &showing.last;
    let gap = cue.start - kept.end;
    let is_brief = |cue: &Cue| cue.end - cue.start <= STEP;
    let is_layer = cue.start == last.start || kept.end - cue.start > TOUCHING;
    let is_step = gap <= TOUCHING && (is_brief(last) || is_brief(cue));
    let starts_over = highlight_of(cue)
        .zip(showing.highlight)
        .is_some_and(|(now, before)| now < before);
    let is_highlight = gap <= HIGHLIGHT_GAP && cue.styles != last.styles;
    is_layer || (!starts_over && (is_step || is_highlight))
}

/// Keeps only the last of cues that each add to the one before, if that is the file's habit.
fn without_typing(cues: Vec<Cue>) -> Vec<Cue> {
    let grows = |one: &Cue, next: &Cue| {
        let (before, after) = (one.lines.join(" "), next.lines.join(" "));
        next.start - one.end <= TOUCHING && after.len() > before.len() && after.starts_with(&before)
    };
    let steps = cues
        .windows(2)
        .filter(|pair| grows(&pair[0], &pair[1]))
        .count();
    let is_ever_long = cues.chunk_by(grows).any(|typed| typed.len() > 2);
    if !is_ever_long || steps * 2 < cues.len() - 1 {
        return cues;
    }
    let whole = |typed: &[Cue]| Cue {
        start: typed[0].start,
        ..typed[typed.len() - 1].clone()
    };
    cues.chunk_by(grows).map(whole).collect()
}
