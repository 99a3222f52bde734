//! Lists a stream's packets with ffprobe, which decodes none of them.

use super::Stream;
use crate::process::{Program, Tool};
use std::ops::Range;
use std::time::Duration;
use video_mcp_core::frames::{Micros, Packet, Packets};
use video_mcp_core::{Result, fail};

/// Reordered frames can come this many seconds after later ones.
const REORDERING: f64 = 0.5;

/// A stream's packets, and whether their times are those of the frames.
pub struct Listing {
    pub packets: Packets,
    pub(super) exact: bool,
    /// The file is cut short.
    pub broke_off: bool,
}

/// ffprobe stops at the first packet that is past the end. Where frames are rare, some that are
/// shown before a moment come after that one.
const REORDERED_PACKETS: usize = 8;

impl Stream {
    /// Covers each of the sorted moments.
    pub async fn packets_around(&self, times: impl Iterator<Item = Micros>) -> Result<Listing> {
        self.packets(&times.map(|time| time..time).collect::<Vec<_>>())
            .await
    }

    /// Covers each of the sorted `stretches`, from the key frame before it.
    pub async fn packets(&self, stretches: &[Range<Micros>]) -> Result<Listing> {
        let mut listing = None;
        for lead in [0.0, 15.0, f64::MAX]
            .into_iter()
            .skip(usize::from(self.seeks_roughly))
        {
            let found = listing.insert(self.list(stretches, lead).await?);
            let is_reachable = |stretch: &Range<Micros>| {
                stretch.start.seconds() <= lead
                    || found.packets.key_at_or_before(stretch.start).is_some()
            };
            if stretches.iter().all(is_reachable) {
                break;
            }
        }
        match listing {
            Some(listing) if listing.packets.last_time().is_some() => Ok(listing),
            _ => fail!(
                InvalidMedia,
                "The video has no frames there. The file may be cut short."
            ),
        }
    }

    async fn list(&self, stretches: &[Range<Micros>], lead: f64) -> Result<Listing> {
        // A seek goes back to a key frame, so stretches that are close would be read twice.
        let joined = stretches.chunk_by(|one, next| next.start.since(one.end) < lead.max(4.0));
        let interval = |group: &[Range<Micros>]| {
            let start = (group[0].start.seconds() > lead)
                .then(|| format!("{:.6}", self.timestamp(group[0].start) - lead));
            let is_moment = group[group.len() - 1].is_empty();
            let more = if is_moment {
                format!(",%+#{REORDERED_PACKETS}")
            } else {
                String::new()
            };
            format!(
                "{}%{:.6}{more}",
                start.unwrap_or_default(),
                self.timestamp(group[group.len() - 1].end) + REORDERING
            )
        };
        let mut tool = Tool::new(Program::Ffprobe);
        tool.flags("-v error -of csv=p=0 -show_entries packet=pts,dts,size,flags")
            .patience(Duration::from_secs(3600));
        tool.args([
            "-select_streams",
            &self.video.index.to_string(),
            "-read_intervals",
            &joined.map(interval).collect::<Vec<_>>().join(","),
        ]);
        if !self.seeks_roughly {
            // The index says all that is needed, and this saves decoding the first frames.
            tool.flags("-fpsprobesize 0 -skip_frame all -probesize 65536");
        }
        let (rows, exit) = self.input.open_in(&mut tool).output(256 << 20).await?;
        self.input.judge(&exit)?;
        let (stream, broke_off) = (self.clone(), exit.broke_off());
        crate::blocking(move || {
            Ok(Listing {
                broke_off,
                ..stream.parse(&String::from_utf8_lossy(&rows))
            })
        })
        .await
    }

    fn parse(&self, rows: &str) -> Listing {
        let mut exact = true;
        let packet = |row: &str| {
            let mut cells = row.split(',');
            let (shown, decoded) = (
                cells.next()?.parse::<i64>().ok(),
                cells.next()?.parse::<i64>().ok(),
            );
            let (bytes, flags) = (cells.next()?.parse().ok()?, cells.next()?);
            // AVI and MPEG streams give only the time of decoding.
            exact &= shown.is_some();
            Some(Packet {
                time: self.time(shown.or(decoded)? as f64 * self.video.tick),
                bytes,
                key: flags.starts_with('K'),
            })
        };
        Listing {
            packets: Packets::new(rows.lines().filter_map(packet).collect()),
            exact,
            broke_off: false,
        }
    }
}
