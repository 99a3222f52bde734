//! What outlives the daemon: the videos on YouTube, the network, and a record of what was heard.

use parking_lot::{Mutex, MutexGuard};
use std::collections::HashMap;
use std::time::Duration;
use tokio::time::Instant;
use video_mcp_core::{Millis, Result, VideoId, error};
use video_mcp_speech::Standing;

pub const WINDOW: Millis = Millis(10_000);
/// How long the recogniser takes over one window.
pub const WINDOW_TIME: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Clip {
    pub number: usize,
    pub duration: Millis,
    pub has_captions: bool,
}

impl Clip {
    pub fn id(self) -> VideoId {
        format!("video{:06}", self.number).parse().unwrap()
    }

    pub fn window_count(self) -> u64 {
        self.duration.0.div_ceil(WINDOW.0)
    }

    /// One word is spoken in each window.
    pub fn word(self, window: u64) -> String {
        format!("V{}w{window}.", self.number)
    }

    pub fn words(self) -> Vec<String> {
        (0..self.window_count())
            .map(|window| self.word(window))
            .collect()
    }
}

/// A failure that waiting does not mend.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    FailAtWindow(u64),
    PanicAtWindow(u64),
    FailFrames,
}

/// One instant in one life of the daemon.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    life: usize,
    time: Instant,
}

pub struct Heard {
    pub clip: Clip,
    pub window: u64,
    pub at: Moment,
}

#[derive(Default)]
pub struct State {
    pub life: usize,
    pub clips: Vec<Clip>,
    pub playlists: Vec<Vec<Clip>>,
    pub is_offline: bool,
    pub captions_are_down: bool,
    /// `None` on a machine without a GPU.
    pub gpu: Option<Standing>,
    pub has_fallback: bool,
    /// The models that were made resident, in order.
    pub kept_loaded: Vec<String>,
    pub faults: HashMap<Clip, Fault>,
    /// Each window that the recogniser finished, except in German, which tests use for the
    /// transcriptions that they do not count.
    pub heard: Vec<Heard>,
    /// When work was cut off. A window that came back just then may not have reached the journal.
    pub interruptions: Vec<Moment>,
}

impl State {
    pub fn now(&self) -> Moment {
        Moment {
            life: self.life,
            time: Instant::now(),
        }
    }

    pub fn device_health(&self) -> Result<()> {
        match &self.gpu {
            Some(Standing::Failed(cause)) if !self.has_fallback => Err(cause.clone()),
            _ => Ok(()),
        }
    }

    pub fn note_interruption(&mut self) {
        self.interruptions.push(self.now());
    }
}

#[derive(Default)]
pub struct World(Mutex<State>);

impl World {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }

    pub fn add_clip(&self, milliseconds: u64) -> Clip {
        self.add(Millis(milliseconds), false)
    }

    pub fn add(&self, duration: Millis, has_captions: bool) -> Clip {
        let mut state = self.state();
        let clip = Clip {
            number: state.clips.len(),
            duration,
            has_captions,
        };
        state.clips.push(clip);
        clip
    }

    /// Returns its address.
    pub fn add_playlist(&self, clips: &[Clip]) -> String {
        let mut state = self.state();
        state.playlists.push(clips.to_vec());
        format!(
            "https://www.youtube.com/playlist?list=PL{:016}",
            state.playlists.len() - 1
        )
    }

    pub fn clip(&self, id: &VideoId) -> Clip {
        *self
            .state()
            .clips
            .iter()
            .find(|clip| clip.id() == *id)
            .unwrap()
    }

    pub fn set_offline(&self, is_offline: bool) {
        self.state().is_offline = is_offline;
    }

    /// One round trip.
    pub async fn reach_youtube(&self) -> Result<()> {
        tokio::time::sleep(Duration::from_millis(30)).await;
        match self.state().is_offline {
            true => Err(error!(DownloadFailed, "YouTube cannot be reached.").transient()),
            false => Ok(()),
        }
    }

    /// The clip's windows, in the order in which they were recognised.
    pub fn windows_heard(&self, clip: Clip) -> Vec<u64> {
        let state = self.state();
        state
            .heard
            .iter()
            .filter(|heard| heard.clip == clip)
            .map(|heard| heard.window)
            .collect()
    }

    #[track_caller]
    pub fn assert_each_window_heard_once(&self, clip: Clip) {
        assert_eq!(
            self.windows_heard(clip),
            Vec::from_iter(0..clip.window_count())
        );
    }
}
