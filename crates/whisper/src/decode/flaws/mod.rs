//! Small faults in a window that is otherwise sound. Hearing one part of it alone settles each.

mod lapse;
mod omission;
mod stray;

pub use lapse::Lapse;
pub use omission::Omission;
pub use stray::Stray;

use super::reading::Reading;
use super::words::AlignedWord;
use video_mcp_speech::Window;

/// Among words that score better than this, a flaw stands out. Other speech is just hard to hear.
const CLEAR_LOG_PROBABILITY: f32 = -0.3;

pub trait Flaw: Sized {
    /// In the order of the words. Mending one moves none of the words before it.
    fn find(window: &Window, words: &[AlignedWord]) -> Vec<Self>;

    /// What to hear alone.
    fn part(&self, window: &Window) -> Window;

    fn mend(self, words: &mut Vec<AlignedWord>, alone: Reading);
}

/// The mean log probability of the words' tokens. It is not a number if there are none.
fn score<'a>(words: impl IntoIterator<Item = &'a AlignedWord>) -> f32 {
    let scores: Vec<f32> = words
        .into_iter()
        .flat_map(|word| word.log_probabilities.iter().copied())
        .collect();
    scores.iter().sum::<f32>() / scores.len() as f32
}
