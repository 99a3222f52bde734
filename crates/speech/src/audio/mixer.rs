//! Mixes the voices of several channels into one, in which each speaker can be heard.

use super::frame::{Frame, MIN_SPEECH_FRAMES};
use super::{FRAME_SAMPLES, frames_in, level};

/// Among several voices, each is mixed in only this near to its own speech.
const GATE_FRAMES: usize = frames_in(384);
/// 14 dB.
const BLEED_POWER: f32 = 0.04;
/// The most by which a soft voice is lifted to the loudest.
const MAX_LIFT: f32 = 30.0;

/// There is at least one voice, and all have the same length.
pub fn mix(mut voices: Vec<Vec<Frame>>) -> Vec<Frame> {
    if voices.len() > 1 {
        mute_bleed(&mut voices);
    }
    let speaks = |voice: &Vec<Frame>| {
        voice.iter().filter(|frame| frame.is_sure()).count() >= MIN_SPEECH_FRAMES
    };
    let any_speaks = voices.iter().any(speaks);
    voices.retain(|voice| speaks(voice) || !any_speaks);
    if voices.len() == 1 {
        return voices.remove(0);
    }
    let levels: Vec<f32> = voices.iter().map(|voice| speech_level(voice)).collect();
    let loudest = level::greatest(&levels);
    let lift = |level: f32| match any_speaks {
        true => (loudest / level).min(MAX_LIFT),
        false => 1.0,
    };
    let mixed = |index: usize| {
        let is_open = |voice: &Vec<Frame>| {
            let near = level::around(voice, index, GATE_FRAMES);
            near.iter().any(Frame::is_sure)
        };
        let any_open = voices.iter().any(is_open);
        let mut frame = Frame::new([0.0; FRAME_SAMPLES], 0.0);
        for (voice, &level) in voices.iter().zip(&levels) {
            let own = &voice[index];
            let gain = match (any_open, is_open(voice)) {
                (true, true) => lift(level),
                (true, false) => 0.0,
                (false, _) => 1.0 / voices.len() as f32,
            };
            for (sum, sample) in frame.samples.iter_mut().zip(&own.samples) {
                *sum += gain * sample;
            }
            frame.probability = frame.probability.max(own.probability);
            frame.marks.channels |= own.marks.channels;
            frame.marks.voices.extend(any_speaks.then(|| Frame {
                gain: 1.0,
                ..own.clone()
            }));
        }
        frame
    };
    (0..voices[0].len()).map(mixed).collect()
}

/// A microphone that only picks up another's speaker is far below its own usual level.
fn mute_bleed(voices: &mut [Vec<Frame>]) {
    let powers: Vec<Vec<f32>> = voices.iter().map(|voice| relative_powers(voice)).collect();
    for (voice, own) in voices.iter_mut().zip(&powers) {
        for (index, frame) in voice.iter_mut().enumerate() {
            let is_louder = |other: &Vec<f32>| own[index] < BLEED_POWER * other[index];
            if frame.is_sure() && powers.iter().any(is_louder) {
                frame.probability = 0.0;
            }
        }
    }
}

/// The power of the speech near each frame, as a share of the voice's loudest.
fn relative_powers(voice: &[Frame]) -> Vec<f32> {
    let spoken = |frame: &Frame| match frame.is_sure() {
        true => level::power(&frame.samples),
        false => 0.0,
    };
    let powers: Vec<f32> = voice.iter().map(spoken).collect();
    let loudest = level::greatest(&powers).max(f32::EPSILON.powi(2));
    (0..powers.len())
        .map(|index| level::greatest(level::around(&powers, index, GATE_FRAMES)) / loudest)
        .collect()
}

fn speech_level(voice: &[Frame]) -> f32 {
    let sure = voice.iter().filter(|frame| frame.is_sure());
    let powers: Vec<f32> = sure.map(|frame| level::power(&frame.samples)).collect();
    let mean = powers.iter().sum::<f32>() / powers.len().max(1) as f32;
    mean.sqrt().max(f32::MIN_POSITIVE)
}
