use proptest::prelude::*;
use video_mcp_core::frames::{
    Candidate, Encoding, Limits, Micros, Packet, Packets, Plan, PlanRequest, Profile, Rank, Size,
    Span, spend,
};
use video_mcp_core::video::{Details, Video};
use video_mcp_core::{Millis, TimeRange};

const FULL_HD: Size = Size {
    width: 1920,
    height: 1080,
};

pub fn plan(id: &str, seconds: u64, profile: Profile) -> Plan {
    let video = Video {
        video_id: id.parse().unwrap(),
        title: String::new(),
        duration: Millis(seconds * 1000),
        details: Details::default(),
    };
    let limits = Limits {
        frames: 3000,
        pixels_a_side: 8192,
        webp: false,
    };
    let request = PlanRequest {
        profile,
        ..PlanRequest::default()
    };
    Plan::new(&video, TimeRange::ALL, &request, limits).unwrap()
}

/// A minute at 10 frames a second, with a key frame every 5 s.
fn packets(bytes: impl Fn(i64) -> u32) -> Packets {
    Packets::new(
        (0..600)
            .map(|frame| Packet {
                time: Micros(frame * 100_000),
                bytes: bytes(frame),
                key: frame % 50 == 0,
            })
            .collect(),
    )
}

#[test]
fn the_profiles_table() {
    let (local, youtube) = ("local-0123456789abcdef", "abcdefghijk");
    for (plan, interval, targets, ceiling, widths, qualities) in [
        (
            plan(local, 3600, Profile::Auto),
            40.0,
            [120, 120],
            180,
            [960, 1280],
            [80, 85],
        ),
        (
            plan(local, 60, Profile::Balanced),
            3.0,
            [240, 240],
            360,
            [1280, 1920],
            [85, 90],
        ),
        (
            plan(youtube, 1200, Profile::Auto),
            4.0,
            [405, 450],
            3000,
            [1280, 1920],
            [85, 90],
        ),
        (
            plan(youtube, 21_600, Profile::Auto),
            10.0,
            [2916, 3000],
            3000,
            [1280, 1920],
            [85, 90],
        ),
    ] {
        let looks = [false, true].map(|text_heavy| plan.look(text_heavy));
        assert_eq!(
            (
                plan.base_interval_seconds,
                [false, true].map(|dynamic| plan.soft_target(dynamic)),
                plan.ceiling
            ),
            (interval, targets, ceiling)
        );
        assert_eq!(
            looks.map(|(_, sizing)| sizing.apply(FULL_HD).1.width),
            widths
        );
        assert_eq!(
            looks.map(|(encoding, _)| encoding),
            qualities.map(|quality| Encoding::Jpeg { quality })
        );
    }
}

#[test]
fn only_groups_with_a_large_packet_are_decoded_further() {
    let spans = packets(|frame| {
        if frame == 123 {
            9000
        } else {
            5000 + (frame * 97 % 400) as u32
        }
    })
    .worth_decoding(FULL_HD, false)
    .unwrap();
    let span = |first, last| Span {
        first: Micros::from_seconds(first),
        last: Micros::from_seconds(last),
    };
    assert_eq!(
        (spans[1], spans[2], spans[11]),
        (span(5.0, 5.4), span(10.0, 12.9), span(55.0, 59.9))
    );
}

#[test]
fn padded_or_noisy_packets_say_nothing() {
    assert_eq!(packets(|_| 16_000).worth_decoding(FULL_HD, false), None);
    assert_eq!(
        packets(|frame| 20_000 + (frame * 7919 % 15_000) as u32).worth_decoding(FULL_HD, false),
        None
    );
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn the_budget_goes_to_the_best_and_keeps_the_ending(ranks in prop::collection::vec(0..5usize, 1..80), target in 1..40usize, headroom in 0..20usize) {
        let all = [Rank::Scene, Rank::Event, Rank::Chapter, Rank::Build, Rank::Grid];
        let candidates: Vec<Candidate> = (0..).zip(ranks).map(|(time, rank)| Candidate { time: Micros(time), rank: all[rank] }).collect();
        let kept = spend(&candidates, target, target + headroom);
        let worst = kept.iter().map(|frame| frame.rank).max().unwrap();
        let most = if worst > Rank::Event { target } else { target + headroom };
prop_assert!(kept.len() <= most);
        prop_assert!(kept.len() >= target.min(candidates.len()) && kept.windows(2).all(|pair| pair[0].time < pair[1].time));
        prop_assert!(candidates.iter().filter(|frame| frame.rank < worst).all(|frame| kept.contains(frame)));
        prop_assert!(kept.contains(candidates.iter().rfind(|frame| frame.rank == worst).unwrap()));
    }

    #[test]
    fn a_grid_stays_inside_its_range(seconds in 1..21_600u64, interval in 0.001..5000.0f64, most in 1..300usize) {
        let (times, left_out) = plan("abcdefghijk", seconds, Profile::Auto).grid(interval, most);
        prop_assert!(times.len() <= most && (left_out == 0 || times.len() == most) && times.is_sorted());
        let to_end = seconds as f64 - times[times.len() - 1].seconds();
        prop_assert!(to_end > 0.0 && to_end <= interval + 1e-5);
    }

    #[test]
    fn a_frames_reported_time_shows_that_frame(frame in 0..1000i64, fps in 1.0..120.0f64) {
        let time = |frame: i64| Micros::from_seconds(frame as f64 / fps);
        let packets = Packets::new((0..1000).map(|frame| Packet { time: time(frame), bytes: 1, key: frame == 0 }).collect());
        prop_assert_eq!(packets.shown_at(time(frame).millis().into()), Some(time(frame)));
    }
}
