//! Turns profiles and a caller's options into one checked plan.

use super::{ContactSheets, Encoding, ImagesArgs, Micros, Size, Sizing, needed, only, within};
use crate::{Millis, Result, SourceKind, TimeRange, fail, video::Video};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub frames: usize,
    pub pixels_a_side: u32,
    pub webp: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Profile {
    #[default]
    Auto,
    TokenSaver,
    Balanced,
    ContentFirst,
    Custom,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    #[default]
    Auto,
    General,
    TextHeavy,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Mode {
    #[default]
    Auto,
    Interval,
    Fps,
    Scene,
    Hybrid,
    Timestamps,
}

/// Leave out for auto, which keeps what a person would screenshot. interval needs
/// capture_interval_seconds; fps capture_fps; scene scene_threshold; hybrid base and
/// scene_threshold; timestamps timestamps_seconds.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SamplingArgs {
    mode: Option<Mode>,
    capture_interval_seconds: Option<f64>,
    capture_fps: Option<f64>,
    /// 0-1, as in ffmpeg.
    scene_threshold: Option<f64>,
    soft_target_frames: Option<usize>,
    base: Option<BaseArgs>,
    timestamps_seconds: Option<Vec<f64>>,
    request_max_frames: Option<usize>,
    near_duplicates: Option<DuplicateArgs>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum BaseMode {
    Interval,
    Fps,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct BaseArgs {
    mode: Option<BaseMode>,
    capture_interval_seconds: Option<f64>,
    capture_fps: Option<f64>,
}

/// Dropped by default, except in interval and fps.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DuplicateArgs {
    enabled: Option<bool>,
    /// 0-1: the share of the picture that is unchanged.
    similarity_threshold: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Duplicates {
    Keep,
    /// Pictures that differ in nothing a person would notice go.
    Drop,
    DropFromSimilarity(f64),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Sampling {
    Auto {
        scene_threshold: Option<f64>,
    },
    /// The interval, fps, scene and hybrid modes: a grid, cuts, or both.
    Fixed {
        interval_seconds: Option<f64>,
        scene_threshold: Option<f64>,
    },
    Timestamps {
        times_ms: Vec<Millis>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// Never `Auto`.
    pub profile: Profile,
    pub content: Content,
    /// Inside the video.
    pub range: TimeRange,
    pub sampling: Sampling,
    pub duplicates: Duplicates,
    pub base_interval_seconds: f64,
    /// These three are the caller's own choices. Without them, the profile decides.
    pub requested_target: Option<usize>,
    pub requested_encoding: Option<Encoding>,
    pub requested_sizing: Option<Sizing>,
    pub ceiling: usize,
    pub timestamp_overlay: bool,
    pub contact_sheets: Option<ContactSheets>,
}

/// What a caller asks of a plan.
#[derive(Clone, Debug, Default)]
pub struct PlanRequest {
    pub profile: Profile,
    pub content: Content,
    pub sampling: Option<SamplingArgs>,
    pub images: ImagesArgs,
}

impl PlanRequest {
    /// Finds the faults that need no video to show.
    pub fn check(&self, limits: Limits) -> Result<()> {
        let Self {
            profile,
            sampling,
            images,
            ..
        } = self;
        if *profile == Profile::Custom
            && (sampling.is_none() || images.encoding.is_none() || images.sizing.is_none())
        {
            fail!(
                InvalidArgument,
                "optimization_profile custom needs sampling, images.encoding and images.sizing."
            );
        }
        if let Some(args) = sampling {
            args.sampling(TimeRange::ALL, limits)?;
            args.duplicates()?;
            let target = within(
                "sampling.soft_target_frames",
                args.soft_target_frames,
                1..=limits.frames,
            )?;
            let most = within(
                "sampling.request_max_frames",
                args.request_max_frames,
                1..=limits.frames,
            )?;
            if target.zip(most).is_some_and(|(target, most)| target > most) {
                fail!(
                    InvalidArgument,
                    "sampling.soft_target_frames must not be above request_max_frames."
                );
            }
        }
        images
            .encoding
            .map(|encoding| encoding.parse(limits))
            .transpose()?;
        images
            .sizing
            .map(|sizing| sizing.parse(limits))
            .transpose()?;
        images
            .contact_sheets
            .map(|sheets| sheets.parse())
            .transpose()
            .map(drop)
    }
}

impl Plan {
    pub fn new(
        video: &Video,
        range: TimeRange,
        request: &PlanRequest,
        limits: Limits,
    ) -> Result<Self> {
        request.check(limits)?;
        let PlanRequest {
            profile,
            content,
            sampling,
            images,
        } = request.clone();
        let range = range.within(video.duration.max(Millis(1)))?;
        let seconds = range.length().seconds();
        let profile = match (profile, video.video_id.kind()) {
            (Profile::Auto, SourceKind::File) => Profile::TokenSaver,
            (Profile::Auto, SourceKind::Youtube) => Profile::ContentFirst,
            (chosen, _) => chosen,
        };
        let (base_interval_seconds, profile_ceiling) = match profile {
            Profile::TokenSaver => ((seconds / 90.0).max(3.0), 180),
            Profile::Balanced => ((seconds / 180.0).max(3.0), 360),
            _ => ((seconds / 300.0).clamp(2.0, 10.0), 3000),
        };
        let args = sampling.unwrap_or_default();
        let sampling = args.sampling(range, limits)?;
        let (soft_target, requested) = (args.soft_target_frames, args.request_max_frames);
        let ceiling = match sampling {
            // A target of the caller's has the headroom that the profiles give theirs.
            Sampling::Auto { .. } => {
                requested.unwrap_or(soft_target.map_or(profile_ceiling, |target| {
                    (target * 3 / 2).min(profile_ceiling)
                }))
            }
            _ => requested
                .into_iter()
                .chain(soft_target)
                .min()
                .unwrap_or(limits.frames),
        };
        if let Sampling::Fixed {
            interval_seconds: Some(interval),
            ..
        } = sampling
            && (seconds / interval).ceil() > limits.frames as f64
            && requested.or(soft_target).is_none()
        {
            let (count, limit) = ((seconds / interval).ceil(), limits.frames);
            fail!(
                LimitExceeded,
                "That sampling gives {count} frames, and the limit is {limit}. Sample less often, \
                 narrow the range, or set request_max_frames."
            );
        }
        Ok(Self {
            profile,
            content,
            range,
            duplicates: args.duplicates()?,
            sampling,
            base_interval_seconds,
            requested_target: soft_target,
            ceiling: ceiling.min(limits.frames),
            requested_encoding: images
                .encoding
                .map(|encoding| encoding.parse(limits))
                .transpose()?,
            requested_sizing: images
                .sizing
                .map(|sizing| sizing.parse(limits))
                .transpose()?,
            timestamp_overlay: images.timestamp_overlay.unwrap_or(false),
            contact_sheets: images
                .contact_sheets
                .map(|sheets| sheets.parse())
                .transpose()?,
        })
    }

    pub fn soft_target(&self, very_dynamic: bool) -> usize {
        let base_frames = (self.range.length().seconds() / self.base_interval_seconds).ceil();
        let by_profile = match self.profile {
            _ if !matches!(self.sampling, Sampling::Auto { .. }) => self.ceiling,
            Profile::TokenSaver => 120,
            Profile::Balanced => 240,
            _ => (base_frames * if very_dynamic { 1.5 } else { 1.35 }).ceil() as usize,
        };
        self.requested_target
            .unwrap_or(by_profile)
            .min(self.ceiling)
    }

    /// For an estimate of the disk space.
    pub fn likely_frames(&self) -> usize {
        match &self.sampling {
            Sampling::Timestamps { times_ms } => times_ms.len(),
            Sampling::Fixed {
                interval_seconds: Some(interval),
                ..
            } => self.grid(*interval, self.ceiling).0.len(),
            _ => self.grid(self.base_interval_seconds, self.ceiling).0.len(),
        }
    }

    /// Whether the pictures must be looked at before [`Self::look`] can be chosen.
    pub fn depends_on_content(&self) -> bool {
        self.content == Content::Auto
            && (self.requested_encoding.is_none() || self.requested_sizing.is_none())
    }

    pub fn look(&self, text_heavy: bool) -> (Encoding, Sizing) {
        let (width, height, quality) = match (self.profile, text_heavy) {
            (Profile::TokenSaver, false) => (960, 540, 80),
            (Profile::TokenSaver, true) | (_, false) => (1280, 720, 85),
            (_, true) => (1920, 1080, 90),
        };
        let fit = Sizing::Fit {
            frame: Size { width, height },
            allow_upscale: false,
        };
        (
            self.requested_encoding
                .unwrap_or(Encoding::Jpeg { quality }),
            self.requested_sizing.unwrap_or(fit),
        )
    }

    /// The moments of a grid, and how many more it has than `most`.
    pub fn grid(&self, interval_seconds: f64, most: usize) -> (Vec<Micros>, usize) {
        let count = (self.range.length().seconds() / interval_seconds - 1e-9)
            .ceil()
            .max(1.0) as usize;
        let at =
            |step: usize| Micros::from(self.range.start()).plus(step as f64 * interval_seconds);
        (
            super::budget::evenly(count, most).map(at).collect(),
            count.saturating_sub(most),
        )
    }
}

impl SamplingArgs {
    fn sampling(&self, range: TimeRange, limits: Limits) -> Result<Sampling> {
        let mode = self.mode.unwrap_or_default();
        let name = format!("sampling mode {}", format!("{mode:?}").to_lowercase());
        let given = [
            (
                "capture_interval_seconds",
                self.capture_interval_seconds.is_some(),
            ),
            ("capture_fps", self.capture_fps.is_some()),
            ("scene_threshold", self.scene_threshold.is_some()),
            ("soft_target_frames", self.soft_target_frames.is_some()),
            ("base", self.base.is_some()),
            ("timestamps_seconds", self.timestamps_seconds.is_some()),
            ("request_max_frames", self.request_max_frames.is_some()),
            ("near_duplicates", self.near_duplicates.is_some()),
        ];
        let own: &[&str] = match mode {
            Mode::Auto | Mode::Scene => &["scene_threshold", "soft_target_frames"],
            Mode::Interval => &["capture_interval_seconds"],
            Mode::Fps => &["capture_fps"],
            Mode::Hybrid => &["base", "scene_threshold", "soft_target_frames"],
            Mode::Timestamps => &["timestamps_seconds"],
        };
        let common: &[&str] = if mode == Mode::Timestamps {
            &[]
        } else {
            &["request_max_frames", "near_duplicates"]
        };
        only(&name, &given, &[own, common].concat())?;
        let scene_threshold = within("sampling.scene_threshold", self.scene_threshold, 0.0..=1.0)?;
        let interval_seconds = match mode {
            Mode::Auto => return Ok(Sampling::Auto { scene_threshold }),
            Mode::Timestamps => {
                return timestamps(
                    needed(&name, own[0], self.timestamps_seconds.as_deref())?,
                    range,
                    limits,
                );
            }
            Mode::Interval | Mode::Fps => Some(needed(
                &name,
                own[0],
                interval(self.capture_interval_seconds, self.capture_fps)?,
            )?),
            Mode::Scene => None,
            Mode::Hybrid => Some(needed(&name, own[0], self.base)?.interval()?),
        };
        if matches!(mode, Mode::Scene | Mode::Hybrid) {
            needed(&name, "scene_threshold", scene_threshold)?;
        }
        Ok(Sampling::Fixed {
            interval_seconds,
            scene_threshold,
        })
    }

    fn duplicates(&self) -> Result<Duplicates> {
        let Some(DuplicateArgs {
            enabled,
            similarity_threshold,
        }) = self.near_duplicates
        else {
            let asked_for_each = matches!(
                self.mode,
                Some(Mode::Interval | Mode::Fps | Mode::Timestamps)
            );
            return Ok(if asked_for_each {
                Duplicates::Keep
            } else {
                Duplicates::Drop
            });
        };
        let threshold = within(
            "sampling.near_duplicates.similarity_threshold",
            similarity_threshold,
            0.0..=1.0,
        )?;
        Ok(if enabled == Some(false) {
            Duplicates::Keep
        } else {
            threshold.map_or(Duplicates::Drop, Duplicates::DropFromSimilarity)
        })
    }
}

impl BaseArgs {
    fn interval(self) -> Result<f64> {
        let seconds = match (self.mode, self.capture_interval_seconds, self.capture_fps) {
            (None | Some(BaseMode::Interval), seconds @ Some(_), None) => interval(seconds, None)?,
            (None | Some(BaseMode::Fps), None, fps @ Some(_)) => interval(None, fps)?,
            _ => None,
        };
        needed(
            "sampling.base",
            "either mode interval with capture_interval_seconds, or mode fps with capture_fps",
            seconds,
        )
    }
}

fn interval(seconds: Option<f64>, fps: Option<f64>) -> Result<Option<f64>> {
    let seconds = within("capture_interval_seconds", seconds, 0.001..=1e6)?;
    Ok(seconds.or(within("capture_fps", fps, 0.000_001..=1000.0)?.map(|fps| 1.0 / fps)))
}

fn timestamps(seconds: &[f64], range: TimeRange, limits: Limits) -> Result<Sampling> {
    const FIELD: &str = "sampling.timestamps_seconds";
    if seconds.len() > limits.frames {
        fail!(
            LimitExceeded,
            "{FIELD} has {} times, and the limit is {}.",
            seconds.len(),
            limits.frames
        );
    }
    needed(
        "sampling mode timestamps",
        "at least one time in timestamps_seconds",
        seconds.first(),
    )?;
    let mut times_ms = seconds
        .iter()
        .map(|&seconds| Millis::from_argument(FIELD, seconds))
        .collect::<Result<Vec<_>>>()?;
    times_ms.sort();
    if let Some(pair) = times_ms.windows(2).find(|pair| pair[0] == pair[1]) {
        fail!(
            InvalidArgument,
            "{FIELD} must be unique, and has {} twice.",
            pair[0].seconds()
        );
    }
    if let Some(time) = times_ms.iter().find(|time| !range.contains(**time)) {
        let (time, start, end) = (
            time.seconds(),
            range.start().seconds(),
            range.end().seconds(),
        );
        fail!(
            InvalidArgument,
            "{FIELD} has {time}, but times must be at least {start} and below {end}."
        );
    }
    Ok(Sampling::Timestamps { times_ms })
}
