//! A short recording whose words are known, by which a device proves that it computes rightly.

use crate::{SelfTest, Window};
use video_mcp_core::{Millis, Result, fail, text::excerpt};

/// What is said in it.
pub const WORDS: &str = "The children walked to school early in the morning.";
/// 16 kHz, in 16 bits with the low byte first. `scripts/make-test-clips` makes it.
const SAMPLES: &[u8] = include_bytes!("../assets/self-test.pcm");

/// The whole recording.
pub fn window() -> Window {
    let sample = |&bytes: &[u8; 2]| f32::from(i16::from_le_bytes(bytes)) / 32_768.0;
    let samples = SAMPLES.as_chunks().0.iter().map(sample).collect();
    Window::of_speech(Millis::ZERO, samples)
}

/// Fails unless a model heard it.
pub fn judge(heard: &str) -> Result<SelfTest> {
    if !matches(heard) {
        fail!(
            InferenceFailed,
            "The model failed its self-test: it heard {:?} for {WORDS:?}. \
             The device computes wrongly, or the model is corrupt and its folder should go.",
            excerpt(heard.trim(), 80)
        );
    }
    Ok(SelfTest::Passed)
}

/// Whether a model heard it. A small one may get a word or two wrong; a broken device gets nearly
/// all wrong, or says far too much.
fn matches(heard: &str) -> bool {
    let (said, heard) = (plain_words(WORDS), plain_words(heard));
    let found = said.iter().filter(|word| heard.contains(word)).count();
    found + 2 >= said.len() && heard.len() <= said.len() + 2
}

fn plain_words(text: &str) -> Vec<String> {
    let words = text.split(|letter: char| !letter.is_alphanumeric());
    let words = words.filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_passes_and_the_ways_of_a_broken_device_do_not() {
        assert!(matches(WORDS));
        assert!(matches(
            " the children walk to school, early in the Morning"
        ));
        for broken in ["", "!!!!!!!!", " the the the the", &WORDS.repeat(2)] {
            assert!(!matches(broken), "{broken}");
        }
    }
}
