//! A stream's packets, which cost almost nothing to list. They tell when each frame is, what must
//! be decoded to reach it, and where the picture may have changed.

use super::{Micros, Size};
use std::collections::HashMap;

/// Each key frame is followed for this long, to see what moves.
const GLIMPSE_SECONDS: f64 = 0.4;
/// A change is followed for this long, to see it settle.
const SETTLE_SECONDS: f64 = 0.6;
/// The bytes that one short line of text costs at 1080p, on the low side.
const FAINT_CHANGE_BYTES: f64 = 1500.0;
/// What is usual for a packet is judged among this many.
const SECTION: usize = 3000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Packet {
    pub time: Micros,
    pub bytes: u32,
    pub key: bool,
}

/// From a key frame to a frame that nothing before it depends on, both included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub first: Micros,
    pub last: Micros,
}

pub struct Packets {
    /// In decoding order.
    packets: Vec<Packet>,
    /// Sorted, like the next two.
    times: Vec<Micros>,
    keys: Vec<Micros>,
    /// The frames that are shown after everything that was decoded before them.
    anchors: Vec<Micros>,
}

impl Packets {
    pub fn new(packets: Vec<Packet>) -> Self {
        let sorted = |mut times: Vec<Micros>| {
            times.sort_unstable();
            times.dedup();
            times
        };
        let mut anchors: Vec<Micros> = Vec::new();
        let mut latest = Micros(i64::MIN);
        for packet in &packets {
            if packet.key || packet.time > latest {
                latest = packet.time;
                anchors.push(latest);
            }
        }
        Self {
            times: sorted(packets.iter().map(|packet| packet.time).collect()),
            keys: sorted(
                packets
                    .iter()
                    .filter(|packet| packet.key)
                    .map(|packet| packet.time)
                    .collect(),
            ),
            anchors: sorted(anchors),
            packets,
        }
    }

    pub fn last_time(&self) -> Option<Micros> {
        self.times.last().copied()
    }

    pub fn is_key(&self, time: Micros) -> bool {
        self.keys.binary_search(&time).is_ok()
    }

    /// Whether the encoder put this key frame ahead of its usual time, as encoders do at a cut.
    pub fn is_early_key(&self, key: Micros) -> bool {
        let place = self.keys.partition_point(|&other| other < key);
        let mut gaps = self.keys[place.saturating_sub(20)..self.keys.len().min(place + 20)]
            .windows(2)
            .map(|pair| pair[1].since(pair[0]));
        place > 0 && gaps.any(|gap| key.since(self.keys[place - 1]) < 0.97 * gap)
    }

    pub fn is_anchor(&self, time: Micros) -> bool {
        self.anchors.binary_search(&time).is_ok()
    }

    pub fn key_at_or_before(&self, time: Micros) -> Option<Micros> {
        self.keys[..self.keys.partition_point(|&key| key <= time)]
            .last()
            .copied()
    }

    /// The frame that a player shows at this time. Containers round times to the millisecond.
    pub fn shown_at(&self, time: Micros) -> Option<Micros> {
        self.times
            .get(
                self.times
                    .partition_point(|frame| frame.0 <= time.0 + 500)
                    .saturating_sub(1),
            )
            .copied()
    }

    /// The earlier one on a tie.
    pub fn nearest(&self, time: Micros) -> Option<Micros> {
        let after = self.times.partition_point(|&frame| frame < time);
        self.times[after.saturating_sub(1)..self.times.len().min(after + 1)]
            .iter()
            .copied()
            .min_by_key(|frame| frame.0.abs_diff(time.0))
    }

    /// Whether frames come so unevenly, as from some screen recorders, that each one counts.
    pub fn has_pauses(&self) -> bool {
        self.times
            .windows(2)
            .any(|pair| pair[1].since(pair[0]) > 0.3)
    }

    /// What must be decoded to reach this frame.
    pub fn span_to(&self, frame: Micros) -> Span {
        let last = self
            .anchors
            .get(self.anchors.partition_point(|&anchor| anchor < frame))
            .copied()
            .unwrap_or(frame);
        Span {
            first: self
                .key_at_or_before(frame)
                .or(self.times.first().copied())
                .unwrap_or(frame),
            last,
        }
    }

    /// The start of each group of pictures, up to the last packet in it that is larger than its
    /// peers. `None` if that is most of the video anyway, or if the sizes say nothing.
    ///
    /// `ahead` is for codecs that can send a change before the frame that shows it.
    pub fn worth_decoding(&self, size: Size, ahead: bool) -> Option<Vec<Span>> {
        let faint = FAINT_CHANGE_BYTES
            * (f64::from(size.width) * f64::from(size.height) / (1920.0 * 1080.0)).powf(0.75);
        let sections = self.packets.len().div_ceil(SECTION);
        let mut bulges = Vec::new();
        for section in self
            .packets
            .chunks(self.packets.len().div_ceil(sections.max(1)).max(1))
        {
            bulges.extend(self.bulges(section, faint)?);
        }
        bulges.sort_unstable();
        let last = self.last_time()?;
        let mut spans = Vec::new();
        for (index, &key) in self.keys.iter().enumerate() {
            let next = self.keys.get(index + 1).copied();
            let end = next.and_then(|next| {
                self.anchors[..self.anchors.partition_point(|&anchor| anchor < next)]
                    .last()
                    .copied()
            });
            let bulge = bulges
                [..bulges.partition_point(|&bulge| next.is_none_or(|next| bulge < next))]
                .last()
                .filter(|&&bulge| bulge > key);
            let wanted = bulge.map_or(key.plus(GLIMPSE_SECONDS), |bulge| {
                bulge.plus(if ahead { 2.0 } else { SETTLE_SECONDS })
            });
            // No later key frame would show how the video ends.
            spans.push(Span {
                first: key,
                last: end.map_or(last, |end| self.span_to(wanted).last.min(end)),
            });
        }
        let decoded: f64 = spans.iter().map(|span| span.last.since(span.first)).sum();
        (decoded < 0.75 * last.since(*self.keys.first()?)).then_some(spans)
    }

    fn bulges(&self, section: &[Packet], faint: f64) -> Option<Vec<Micros>> {
        // A packet's usual size depends on its place among reordered frames.
        let mut roles: HashMap<(usize, usize), Vec<Packet>> = HashMap::new();
        for group in section.chunk_by(|_, next| !self.is_anchor(next.time)) {
            for (place, packet) in group.iter().enumerate().filter(|(_, packet)| !packet.key) {
                roles.entry((group.len(), place)).or_default().push(*packet);
            }
        }
        let mut bulges = Vec::new();
        for peers in roles.values() {
            let usual = if peers.len() < 5 {
                0.0
            } else {
                median(peers.iter().map(|packet| f64::from(packet.bytes)))
            };
            let deviation = 1.5
                * median(
                    peers
                        .iter()
                        .map(|packet| (f64::from(packet.bytes) - usual).abs()),
                );
            // Padding to a constant bitrate makes large packets of one size, and a change hides in
            // it.
            if usual > faint && deviation < 0.01 * usual && peers.len() * 8 > section.len() {
                return None;
            }
            let most = usual + (4.0 * deviation).clamp(faint / 12.0, faint);
            bulges.extend(
                peers
                    .iter()
                    .filter(|packet| f64::from(packet.bytes) > most)
                    .map(|packet| packet.time),
            );
        }
        Some(bulges)
    }
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}
