//! One microphone also picks up the other speaker, so two strands can hear the same words.

use crate::TimedWord;
use video_mcp_core::{Millis, text};

/// Two hearings of a word start at most this far apart.
const NEAR: Millis = Millis(700);
/// Two people may well say one word at once.
const MIN_RUN: usize = 2;

/// What was heard in one strand of a window.
pub struct Strand {
    pub words: Vec<TimedWord>,
    /// The sound's power at the start of each frame's time.
    pub powers: Vec<(Millis, f32)>,
}

impl Strand {
    fn power_during(&self, words: &[TimedWord]) -> f32 {
        let time = words[0].start..=words[words.len() - 1].end;
        let inside = self.powers.iter().filter(|(at, _)| time.contains(at));
        inside.map(|(_, power)| power).sum()
    }
}

/// Words that two strands both have stay only where they are louder.
pub fn drop_doubles(strands: &mut [Strand]) {
    for later in 1..strands.len() {
        let (earlier, rest) = strands.split_at_mut(later);
        earlier
            .iter_mut()
            .for_each(|strand| drop_between(strand, &mut rest[0]));
    }
}

fn drop_between(one: &mut Strand, other: &mut Strand) {
    let (own, theirs) = (spelt(&one.words), spelt(&other.words));
    let mut doubled = [vec![false; own.len()], vec![false; theirs.len()]];
    let mut at = 0;
    while at < own.len() {
        let is_same = |(one, other): &(&(Millis, String), &(Millis, String))| {
            one.0.max(other.0) - one.0.min(other.0) <= NEAR && one.1 == other.1
        };
        let run_from = |from: usize| {
            (
                own[at..]
                    .iter()
                    .zip(&theirs[from..])
                    .take_while(is_same)
                    .count(),
                from,
            )
        };
        let (length, from) = (0..theirs.len()).map(run_from).max().unwrap_or_default();
        if length >= MIN_RUN {
            let (here, there) = (at..at + length, from..from + length);
            match one.power_during(&one.words[here.clone()])
                < other.power_during(&other.words[there.clone()])
            {
                true => doubled[0][here].fill(true),
                false => doubled[1][there].fill(true),
            }
        }
        at += length.max(1);
    }
    for (strand, mut doubled) in [one, other].into_iter().zip(doubled) {
        include_misheard(&mut doubled, &strand.words);
        let mut doubled = doubled.into_iter();
        strand.words.retain(|_| doubled.next() == Some(false));
    }
}

fn spelt(words: &[TimedWord]) -> Vec<(Millis, String)> {
    words
        .iter()
        .map(|word| (word.start, text::letters(&word.text)))
        .collect()
}

/// A faint copy is heard with mistakes. So the few words between doubles, or between a double and
/// a pause, are doubles too.
fn include_misheard(doubled: &mut [bool], words: &[TimedWord]) {
    const MAX_MISHEARD: usize = 3;
    let mut first = 0;
    for phrase in words.chunk_by(|one, next| next.start - one.end < NEAR) {
        let marks = &mut doubled[first..first + phrase.len()];
        first += phrase.len();
        if marks.iter().filter(|&&mark| mark).count() * 2 >= marks.len() {
            let runs = marks.chunk_by_mut(|one, next| one == next);
            runs.filter(|run| run.len() <= MAX_MISHEARD)
                .for_each(|run| run.fill(true));
        }
    }
}
