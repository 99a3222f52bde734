//! Beam search for several windows at once, over any decoder.

use crate::model::Token;
use video_mcp_core::Result;
use video_mcp_speech::not_numbers;

/// A decoder's place in one text.
#[derive(Clone)]
pub struct Sequence<Past> {
    pub window: usize,
    /// The token that the next step reads.
    pub next_token: Token,
    /// What the decoder keeps of the tokens before that one.
    pub past: Past,
}

impl<Past: Default> Sequence<Past> {
    pub fn new(window: usize, first_token: Token) -> Self {
        Self {
            window,
            next_token: first_token,
            past: Past::default(),
        }
    }
}

/// A text that a window may hold.
pub struct Hypothesis<Past> {
    pub sequence: Sequence<Past>,
    /// Without the prompt, and without the end of the text.
    pub tokens: Vec<Token>,
    /// One for each of those tokens.
    pub log_probabilities: Vec<f32>,
    log_probability: f32,
}

impl<Past> Hypothesis<Past> {
    /// The end of the text counts as a token.
    pub fn mean_log_probability(&self) -> f32 {
        self.log_probability / (self.tokens.len() + 1) as f32
    }
}

/// A token that could come next.
#[derive(Clone, Copy, Debug)]
pub struct NextToken {
    pub token: Token,
    pub log_probability: f32,
}

/// A live beam whose last token has been read, with the best ways to go on.
struct Fork<Past> {
    beam: Hypothesis<Past>,
    choices: Vec<NextToken>,
}

/// One way for a beam to go on, and the score of the whole text if it does.
struct Continuation<'a, Past> {
    parent: &'a Hypothesis<Past>,
    token: Token,
    log_probability: f32,
}

/// The rules of a search.
pub struct BeamSearch {
    /// The most live beams for each window. With one, the search is greedy.
    pub width: usize,
    /// A text of this length ends, whatever would come next.
    pub max_tokens: usize,
    pub end_of_text: Token,
}

impl BeamSearch {
    /// Returns the best text for each window, by mean log probability.
    ///
    /// `prompted` has one sequence for each window, in order. `choose` reads each sequence's next
    /// token into its past, and returns so many choices for each. It is told whether they are for
    /// the text's first token. The sequences that it gets are in the order of their windows.
    pub fn run<Past: Clone>(
        &self,
        prompted: Vec<Sequence<Past>>,
        mut choose: impl FnMut(&mut [Sequence<Past>], usize, bool) -> Result<Vec<Vec<NextToken>>>,
    ) -> Result<Vec<Hypothesis<Past>>> {
        let mut finished: Vec<Vec<_>> = prompted.iter().map(|_| Vec::new()).collect();
        let begin = |sequence| Hypothesis {
            sequence,
            tokens: Vec::new(),
            log_probabilities: Vec::new(),
            log_probability: 0.0,
        };
        let mut live: Vec<_> = prompted.into_iter().map(begin).collect();
        while !live.is_empty() {
            let mut sequences: Vec<_> = live.iter().map(|beam| beam.sequence.clone()).collect();
            // One more than the width, since one of them may end the text.
            let choices = choose(&mut sequences, self.width + 1, live[0].tokens.is_empty())?;
            let fork = |((beam, sequence), choices)| Fork {
                beam: Hypothesis { sequence, ..beam },
                choices,
            };
            let beams = live.into_iter().zip(sequences);
            let forks: Vec<_> = beams.zip(choices).map(fork).collect();
            live = forks
                .chunk_by(|one, next| one.window() == next.window())
                .flat_map(|forks| self.advance(forks, &mut finished[forks[0].window()]))
                .collect();
        }
        // Only logits that are not numbers leave a window with no choice.
        let best: Option<Vec<_>> = finished.into_iter().map(best_of).collect();
        best.ok_or_else(not_numbers)
    }

    /// Returns one window's next live beams, best first, and none once its search is over.
    fn advance<Past: Clone>(
        &self,
        forks: &[Fork<Past>],
        finished: &mut Vec<Hypothesis<Past>>,
    ) -> Vec<Hypothesis<Past>> {
        let mut candidates: Vec<_> = forks.iter().flat_map(Fork::candidates).collect();
        candidates.sort_by(|one, other| other.log_probability.total_cmp(&one.log_probability));
        let mut live = Vec::new();
        for candidate in candidates {
            let mut beam = Hypothesis {
                sequence: candidate.parent.sequence.clone(),
                tokens: candidate.parent.tokens.clone(),
                log_probabilities: candidate.parent.log_probabilities.clone(),
                log_probability: candidate.log_probability,
            };
            if candidate.token == self.end_of_text || beam.tokens.len() == self.max_tokens {
                finished.push(beam);
                continue;
            }
            beam.sequence.next_token = candidate.token;
            beam.tokens.push(candidate.token);
            let own = candidate.log_probability - candidate.parent.log_probability;
            beam.log_probabilities.push(own);
            live.push(beam);
            if live.len() == self.width {
                break;
            }
        }
        // Runners-up that end early must not cut off a better beam that goes on.
        let best_live = live.first().map(Hypothesis::mean_log_probability);
        let leads = |ended: &Hypothesis<Past>| {
            best_live.is_none_or(|best_live| ended.mean_log_probability() >= best_live)
        };
        if finished.len() >= self.width && finished.iter().any(leads) {
            live.clear();
        }
        live
    }
}

impl<Past> Fork<Past> {
    fn window(&self) -> usize {
        self.beam.sequence.window
    }

    fn candidates(&self) -> impl Iterator<Item = Continuation<'_, Past>> {
        self.choices.iter().map(|choice| Continuation {
            parent: &self.beam,
            token: choice.token,
            log_probability: self.beam.log_probability + choice.log_probability,
        })
    }
}

fn best_of<Past>(texts: Vec<Hypothesis<Past>>) -> Option<Hypothesis<Past>> {
    let score = Hypothesis::mean_log_probability;
    let texts = texts.into_iter();
    texts.max_by(|one, other| score(one).total_cmp(&score(other)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const A: Token = 0;
    const B: Token = 1;
    const C: Token = 2;
    const END: Token = 3;
    /// The prompt.
    const START: Token = 4;
    const GREEDY: BeamSearch = BeamSearch {
        width: 1,
        max_tokens: 20,
        end_of_text: END,
    };
    const TWO_BEAMS: BeamSearch = BeamSearch { width: 2, ..GREEDY };

    /// From the text so far, the probabilities of `A`, `B`, `C` and `END`.
    type Script = fn(&[Token]) -> [f32; 4];

    fn search(rules: &BeamSearch, scripts: &[Script]) -> Vec<Hypothesis<Vec<Token>>> {
        let prompted = (0..scripts.len()).map(|window| Sequence::new(window, START));
        let choices = |sequence: &mut Sequence<Vec<Token>>, count| {
            sequence.past.push(sequence.next_token);
            let probabilities = scripts[sequence.window](&sequence.past[1..]);
            let choice = |token: Token| NextToken {
                token,
                log_probability: probabilities[token].max(1e-18).ln(),
            };
            let mut choices = [A, B, C, END].map(choice);
            choices.sort_by(|one, other| other.log_probability.total_cmp(&one.log_probability));
            choices[..count].to_vec()
        };
        let best = rules.run(
            prompted.collect(),
            |sequences: &mut [Sequence<Vec<Token>>], count, is_first_token| {
                assert!(sequences.is_sorted_by_key(|sequence| sequence.window));
                assert_eq!(is_first_token, sequences[0].past.is_empty());
                Ok(sequences.iter_mut().map(|s| choices(s, count)).collect())
            },
        );
        best.unwrap()
    }

    fn text(rules: &BeamSearch, script: Script) -> Vec<Token> {
        search(rules, &[script]).remove(0).tokens
    }

    /// `A` is the likelier start, but only `B` leads somewhere sure.
    fn garden_path(text: &[Token]) -> [f32; 4] {
        match text {
            [] => [0.6, 0.4, 0.0, 0.0],
            [A] => [0.4, 0.3, 0.3, 0.0],
            [B] => [0.0, 0.0, 1.0, 0.0],
            _ => [0.0, 0.0, 0.0, 1.0],
        }
    }

    /// Likes `A` best and `B` next, and ends after three tokens.
    fn three_tokens(text: &[Token]) -> [f32; 4] {
        match text.len() {
            0..3 => [0.7, 0.2, 0.1, 0.0],
            _ => [0.0, 0.0, 0.0, 1.0],
        }
    }

    #[test]
    fn a_wider_beam_finds_the_likelier_text() {
        assert_eq!(text(&GREEDY, garden_path), [A, A]);
        let best = search(&TWO_BEAMS, &[garden_path]).remove(0);
        assert_eq!(best.tokens, [B, C]);
        assert!((best.mean_log_probability() - 0.4f32.ln() / 3.0).abs() < 1e-3);
        // Alignment needs the past of the winner, and not of a beam that it overtook.
        assert_eq!(best.sequence.past, [START, B, C]);
    }

    #[test]
    fn a_text_that_never_ends_stops_at_the_limit() {
        assert_eq!(text(&TWO_BEAMS, |_| [0.1, 0.8, 0.1, 0.0]), [B; 20]);
    }

    #[test]
    fn runners_up_that_end_early_do_not_cut_off_the_best_beam() {
        let may_always_end: Script = |text| match text.len() {
            0..6 => [0.9, 0.01, 0.01, 0.08],
            _ => [0.0, 0.0, 0.0, 1.0],
        };
        assert_eq!(text(&TWO_BEAMS, may_always_end), [A; 6]);
    }

    #[test]
    fn windows_that_end_at_different_times_keep_their_own_texts() {
        let silent: Script = |_| [0.01, 0.01, 0.01, 0.97];
        let found = search(&TWO_BEAMS, &[garden_path, silent, three_tokens]);
        let texts: Vec<&[Token]> = found.iter().map(|best| &best.tokens[..]).collect();
        assert_eq!(texts, [&[B, C][..], &[], &[A, A, A]]);
    }
}
