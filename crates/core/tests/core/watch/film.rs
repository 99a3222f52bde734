//! Made-up pictures, and a film of them to show to the watcher.

use std::ops::Range;
use video_mcp_core::frames::watch::{Findings, Sample, Watcher};
use video_mcp_core::frames::{Duplicates, Micros, Plan, Profile, Rank, Thumb};

const WIDTH: usize = Thumb::SIZE.width as usize;
const HEIGHT: usize = Thumb::SIZE.height as usize;
const PAPER: u8 = 235;
const INK: u8 = 20;
/// Milliseconds between samples, as in a scan.
pub const STEP: i64 = 200;

/// Grey levels.
#[derive(Clone)]
pub struct Picture(Vec<u8>);

fn noise(seed: usize, x: usize, y: usize) -> u8 {
    let mixed = (seed as u64) << 40 | (x as u64) << 20 | y as u64;
    let mixed = mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 56) as u8
}

impl Picture {
    pub fn blank() -> Self {
        Self(vec![PAPER; WIDTH * HEIGHT])
    }

    /// The first lines of the slide with this number.
    pub fn slide(number: usize, lines: usize) -> Self {
        let letters = |x: usize, y: usize| match noise(number, x / 2, y / 2) {
            ..100 => INK,
            _ => PAPER,
        };
        (0..lines).fold(Self::blank(), |slide, line| {
            let top = 20 + 24 * line;
            slide.painted(24..240, top..top + 8, letters)
        })
    }

    /// A view of a textured scene, with the camera `pan` pixels along.
    pub fn footage(scene: usize, pan: usize) -> Self {
        let light = [20, 150, 80][scene % 3];
        let texture = |x: usize, y: usize| light + noise(scene, (x + pan) / 12, y / 12) / 3;
        Self::blank().painted(0..WIDTH, 0..HEIGHT, texture)
    }

    pub fn with_toast(self) -> Self {
        self.painted(250..370, 8..40, |_, _| INK)
    }

    pub fn with_underline(self) -> Self {
        self.painted(24..88, 34..36, |_, _| INK)
    }

    pub fn with_pointer(self, x: usize) -> Self {
        self.painted(x..x + 6, 190..198, |_, _| INK)
    }

    pub fn with_presenter(self, pose: usize) -> Self {
        self.painted(296..376, 144..208, |x, y| noise(pose, x / 4, y / 4))
    }

    /// `share` of the way through a fade to `other`.
    pub fn blended(&self, other: &Self, share: f32) -> Self {
        let mix =
            |(&from, &to): (&u8, &u8)| f32::from(from) * (1.0 - share) + f32::from(to) * share;
        Self(
            self.0
                .iter()
                .zip(&other.0)
                .map(|pair| mix(pair) as u8)
                .collect(),
        )
    }

    fn painted(
        mut self,
        xs: Range<usize>,
        ys: Range<usize>,
        level: impl Fn(usize, usize) -> u8,
    ) -> Self {
        for y in ys {
            for x in xs.clone() {
                self.0[y * WIDTH + x] = level(x, y);
            }
        }
        self
    }

    pub fn thumb(&self) -> Thumb {
        let mut yuv = self.0.clone();
        yuv.resize(Thumb::BYTES, 128);
        Thumb::from_yuv(yuv)
    }
}

pub struct Film {
    pub watcher: Watcher,
    /// The time of the next sample, in milliseconds.
    pub now: i64,
}

impl Film {
    /// With a base interval of 3 s.
    pub fn new() -> Self {
        Self::with(|_| ())
    }

    pub fn with(change: impl FnOnce(&mut Plan)) -> Self {
        let mut plan = crate::frames::plan("abcdefghijk", 60, Profile::Balanced);
        assert_eq!(
            (plan.base_interval_seconds, plan.duplicates),
            (3.0, Duplicates::Drop)
        );
        change(&mut plan);
        Self {
            watcher: Watcher::new(&plan),
            now: 0,
        }
    }

    pub fn hold(self, millis: i64, picture: Picture) -> Self {
        self.play(millis, |_| picture.clone())
    }

    /// `draw` gets the number of each sample in this part.
    pub fn play(mut self, millis: i64, draw: impl Fn(usize) -> Picture) -> Self {
        for index in 0..(millis / STEP) as usize {
            self.show(self.sample(&draw(index)));
        }
        self
    }

    /// Skips five seconds, and arrives at a key frame.
    pub fn skip_to(mut self, picture: Picture, announced: bool) -> Self {
        self.now += 5000;
        self.show(Sample {
            key: true,
            after_skip: true,
            announced,
            ..self.sample(&picture)
        });
        self
    }

    pub fn sample(&self, picture: &Picture) -> Sample {
        Sample {
            time: Micros(self.now * 1000),
            thumb: picture.thumb(),
            key: false,
            after_skip: false,
            announced: false,
        }
    }

    pub fn show(&mut self, sample: Sample) {
        self.watcher.push(sample);
        self.now += STEP;
    }

    pub fn findings(self, chapters: &[i64]) -> Findings {
        let chapters: Vec<Micros> = chapters
            .iter()
            .map(|millis| Micros(millis * 1000))
            .collect();
        self.watcher.finish(Micros(self.now * 1000), &chapters)
    }

    pub fn kept(self) -> Vec<(i64, Rank)> {
        listed(&self.findings(&[]))
    }
}

/// Each candidate's time in milliseconds, and its rank.
pub fn listed(findings: &Findings) -> Vec<(i64, Rank)> {
    let candidates = findings.candidates.iter();
    candidates
        .map(|found| (found.time.0 / 1000, found.rank))
        .collect()
}
