//! The languages that Parakeet knows. It does not say which it hears, so its text must tell.

use parking_lot::Mutex;
use std::collections::BTreeMap;
use video_mcp_core::language::primary;
use video_mcp_speech::{Options, Piece};
use whatlang::{Detector, Lang, Lang::*};

/// It also knows Maltese, which the detector does not.
#[rustfmt::skip]
const DETECTABLE: [(&str, Lang); 24] = [
    ("bg", Bul), ("cs", Ces), ("da", Dan), ("de", Deu), ("el", Ell), ("en", Eng), ("es", Spa), ("et", Est),
    ("fi", Fin), ("fr", Fra), ("hr", Hrv), ("hu", Hun), ("it", Ita), ("lt", Lit), ("lv", Lav), ("nl", Nld),
    ("pl", Pol), ("pt", Por), ("ro", Ron), ("ru", Rus), ("sk", Slk), ("sl", Slv), ("sv", Swe), ("uk", Ukr),
];

pub fn is_known(tag: &str) -> bool {
    let code = primary(tag);
    code == "mt" || is_detectable(&code)
}

/// Whether [`of_text`] can name it.
pub fn is_detectable(code: &str) -> bool {
    DETECTABLE.iter().any(|(known, _)| *known == code)
}

pub struct Guess {
    pub code: &'static str,
    /// A few words are seldom enough.
    pub is_reliable: bool,
}

pub fn of_text(text: &str) -> Option<Guess> {
    let found = Detector::with_allowlist(DETECTABLE.map(|(_, lang)| lang).to_vec()).detect(text)?;
    let (code, _) = DETECTABLE
        .into_iter()
        .find(|(_, lang)| *lang == found.lang())?;
    let is_reliable = found.is_reliable();
    Some(Guess { code, is_reliable })
}

/// How much of a recording's speech is in each language.
pub struct Shares {
    given: Option<String>,
    frames: Mutex<BTreeMap<String, usize>>,
}

impl Shares {
    /// Begins with what an earlier run found.
    pub fn new(options: &Options, resumed: &Piece) -> Self {
        let heard = resumed.frames_since(options.range.start());
        let earlier = resumed.language.clone().map(|code| (code, heard));
        Self {
            given: options.language.as_deref().map(primary),
            frames: Mutex::new(earlier.into_iter().collect()),
        }
    }

    pub fn add(&self, code: &str, frames: usize) {
        *self.frames.lock().entry(code.to_owned()).or_default() += frames;
    }

    /// A text that is too short to tell counts for next to nothing.
    pub fn add_text(&self, text: &str, frames: usize) {
        if let Some(guess) = of_text(text) {
            self.add(guess.code, if guess.is_reliable { frames } else { 1 });
        }
    }

    pub fn given(&self) -> Option<&str> {
        self.given.as_deref()
    }

    /// The language that was given, or else the one with the most speech.
    pub fn leader(&self) -> Option<String> {
        let frames = self.frames.lock();
        let most = frames.iter().max_by_key(|(_, frames)| **frames);
        self.given.clone().or(most.map(|(code, _)| code.clone()))
    }
}
