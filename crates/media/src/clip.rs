//! Encodes a range of a source as an MP4 that any browser plays.

use crate::Input;
use crate::probe::Probe;
use crate::process::Tool;
use crate::video::Stream;
use std::fmt::Write;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use video_mcp_core::audio_tracks::AudioTrack;
use video_mcp_core::{Millis, Result, TimeRange, fail};

/// Decoding starts this many seconds early, and far earlier where a seek lands only roughly.
const SOUND_LEAD: f64 = 1.0;
const ROUGH_SOUND_LEAD: f64 = 15.0;
/// About one of ffmpeg's reports of its progress.
const REPORT_BYTES: usize = 200;

pub struct Clip<'a> {
    pub range: TimeRange,
    pub picture: Option<(&'a Stream, &'a Input)>,
    pub sound: Option<Sound<'a>>,
}

pub struct Sound<'a> {
    pub input: &'a Input,
    pub probe: &'a Probe,
    /// They are mixed.
    pub tracks: Vec<&'a AudioTrack>,
}

impl Clip<'_> {
    /// `path` lies in a private folder. `progress` hears how much has been written.
    pub async fn write(&self, path: &Path, progress: &(dyn Fn(Millis) + Sync)) -> Result<()> {
        let mut tool = Input::ffmpeg();
        // Files that were joined have no one clock, so ffmpeg must make one from their start.
        let keeps_clock = !self
            .sound
            .as_ref()
            .is_some_and(|sound| sound.probe.clock_restarts);
        tool.args(["-copyts"].iter().filter(|_| keeps_clock));
        let mut graphs = Vec::new();
        if let Some((stream, _)) = self.picture {
            graphs.push(stream.cut_into(&mut tool, self.range, keeps_clock).await?);
        }
        if let Some(sound) = &self.sound {
            graphs.push(sound.cut_into(&mut tool, graphs.len(), self.range, keeps_clock));
        }
        tool.args(graphs.iter().flat_map(|graph| ["-filter_complex", graph]));
        if self.picture.is_some() {
            // The last frame lasts to the end, however rare frames are. That needs them in order.
            let lasting = format!("setts=duration={}/TB-PTS", self.range.length().seconds());
            tool.flags("-c:v libx264 -preset veryfast -crf 21 -bf 0 -fps_mode:v passthrough")
                .flags("-enc_time_base:v 1/1000000 -video_track_timescale 1000000")
                .args(["-bsf:v", &lasting]);
        }
        // A phone's recording says where it was made, and a clip is for handing on.
        tool.flags("-c:a aac -aac_coder fast -b:a 160k -sn -dn -map_metadata -1 -map_chapters -1 -progress pipe:1");
        // That opens the file again, which elsewhere would move the writer's offset.
        tool.args(
            ["-movflags", "+faststart"]
                .iter()
                .filter(|_| cfg!(target_os = "linux")),
        );
        let file = fs_err::File::options()
            .read(true)
            .write(true)
            .create_new(true)
            .open(path)?;
        // The child may run as the source's owner.
        file.set_permissions(Permissions::from_mode(0o666))?;
        let output = tool.grant_output(Arc::new(file.into_file()));
        let mut child = tool
            .args(["-f", "mp4", "-y", &output])
            .patience(Duration::from_secs(600))
            .spawn()?;

        let mut reports = Vec::new();
        let mut written = Millis::ZERO;
        while let bytes = child.read(REPORT_BYTES).await?
            && !bytes.is_empty()
        {
            reports.drain(..reports.len().saturating_sub(REPORT_BYTES));
            reports.extend(bytes);
            written = written.max(time_written(&String::from_utf8_lossy(&reports)));
            progress(written);
        }
        let exit = child.finish().await?;
        fs_err::set_permissions(path, Permissions::from_mode(0o600))?;
        if exit.log.contains("Unknown encoder") || exit.log.contains("Unrecognized option") {
            fail!(
                ToolMissing,
                "The server's ffmpeg lacks libx264. Install one that has it, or set audio_only."
            );
        }
        if exit.log.contains("No space left on device") {
            fail!(DiskFull, "The server's disk has no room for the clip.");
        }
        let inputs = self
            .picture
            .iter()
            .map(|(_, input)| *input)
            .chain(self.sound.iter().map(|sound| sound.input));
        inputs.clone().try_for_each(Input::verify)?;
        inputs.take(1).try_for_each(|input| input.judge(&exit))?;
        if exit.broke_off() {
            fail!(
                InvalidMedia,
                "The media breaks off in that range. Ask for an earlier end."
            );
        }
        Ok(())
    }
}

impl Sound<'_> {
    /// Adds the sound as the input of this number, and returns its filters.
    fn cut_into(
        &self,
        tool: &mut Tool,
        number: usize,
        range: TimeRange,
        keeps_clock: bool,
    ) -> String {
        let lead = if self.probe.is_seekable {
            SOUND_LEAD
        } else {
            ROUGH_SOUND_LEAD
        };
        let (seek, origin) = match keeps_clock {
            true => (range.start().seconds() - lead, self.probe.origin),
            false => (0.0, 0.0),
        };
        open_at(tool, self.input, seek);
        let [start, end] = [range.start(), range.end()].map(|time| time.seconds() + origin);
        let (mut graph, mut labels) = (String::new(), String::new());
        for track in &self.tracks {
            let stream = self.probe.audio_streams[track.number as usize - 1];
            // By number, since a layout may be unknown, and a conversion leaves some channels out.
            let each: Vec<String> = (0..track.channels).map(|at| format!("c{at}")).collect();
            let downmix = match track.channels {
                0..=2 | 6 => String::new(),
                _ => format!("pan=mono|c0={},alimiter=level=0:latency=1,", each.join("+")),
            };
            let _ = write!(
                graph,
                "[{number}:{stream}]atrim=start={start:.6}:end={end:.6},asetpts=PTS-{start:.6}/TB,{downmix}\
                 aresample=48000:async=1:first_pts=0,aformat=channel_layouts=stereo[a{stream}];"
            );
            let _ = write!(labels, "[a{stream}]");
        }
        let (count, length) = (self.tracks.len(), range.length().seconds());
        format!(
            "{graph}{labels}amix=inputs={count}:normalize=0,apad=whole_dur={length},atrim=end={length}"
        )
    }
}

/// Adds an input that is read from a key frame at or before `seek` seconds.
pub(crate) fn open_at(tool: &mut Tool, input: &Input, seek: f64) {
    tool.args(
        ["-noaccurate_seek", "-ss", &format!("{seek:.6}")]
            .iter()
            .filter(|_| seek > 0.0),
    );
    input.open_in(tool);
}

fn time_written(reports: &str) -> Millis {
    let times = reports
        .lines()
        .filter_map(|line| line.strip_prefix("out_time_us=")?.parse::<u64>().ok());
    Millis(times.max().unwrap_or(0) / 1000)
}
