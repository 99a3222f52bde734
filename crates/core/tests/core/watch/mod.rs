//! The frame watcher. A picture settles in 0.35 s, so its frame is the sample 400 ms after it
//! appears.

mod film;

use film::{Film, Picture, STEP, listed};
use proptest::prelude::*;
use video_mcp_core::frames::Rank::{Build, Chapter, Event, Grid, Scene};
use video_mcp_core::frames::watch::Sample;
use video_mcp_core::frames::{Duplicates, Sampling};

fn slide(number: usize) -> Picture {
    Picture::slide(number, 4)
}

fn slides(film: Film, numbers: &[usize]) -> Film {
    numbers
        .iter()
        .fold(film, |film, &number| film.hold(1000, slide(number)))
}

#[test]
fn each_slide_is_kept_once_it_has_settled() {
    let findings = slides(Film::new(), &[1, 2, 3]).findings(&[]);
    assert_eq!(
        listed(&findings),
        [(400, Scene), (1400, Scene), (2400, Scene)]
    );
    assert!(findings.text_heavy);
}

#[test]
fn a_slide_that_is_flipped_past_is_kept_as_a_shot() {
    let film = Film::new().hold(1000, slide(1)).hold(400, slide(2));
    let expected = [(400, Scene), (1000, Scene), (1800, Scene)];
    assert_eq!(film.hold(1000, slide(3)).kept(), expected);
}

#[test]
fn a_key_frame_is_preferred_while_the_picture_holds() {
    let mut film = Film::new().hold(1000, slide(1));
    film.show(Sample {
        key: true,
        ..film.sample(&slide(1))
    });
    assert_eq!(film.hold(600, slide(1)).kept(), [(1000, Scene)]);
}

#[test]
fn a_blank_ranks_last_and_a_single_sample_is_still_kept() {
    let film = Film::new()
        .hold(1000, slide(1))
        .hold(1000, Picture::blank());
    assert_eq!(film.kept(), [(400, Scene), (1400, Grid)]);
    assert_eq!(
        Film::new().hold(STEP, Picture::blank()).kept(),
        [(0, Scene)]
    );
}

#[test]
fn a_pointer_is_no_change() {
    let film = Film::new().play(2000, |sample| slide(1).with_pointer(20 * sample));
    assert_eq!(film.kept(), [(400, Scene)]);
}

fn building(millis_a_line: i64) -> Film {
    let add_line = |film: Film, lines| film.hold(millis_a_line, Picture::slide(1, lines));
    (1..=4).fold(Film::new(), add_line).hold(1000, slide(2))
}

#[test]
fn only_the_fullest_state_of_a_build_is_a_scene() {
    let expected = [
        (400, Build),
        (2000, Build),
        (3600, Build),
        (5200, Scene),
        (6800, Scene),
    ];
    assert_eq!(building(1600).kept(), expected);
}

#[test]
fn quick_additions_are_typing_and_mostly_dropped() {
    assert_eq!(
        building(800).kept(),
        [(400, Grid), (2800, Scene), (3600, Scene)]
    );
}

#[test]
fn the_last_state_of_a_drawing_is_kept_though_it_never_holds() {
    let film = Film::new()
        .hold(1600, Picture::slide(1, 1))
        .hold(STEP, Picture::slide(1, 1).with_underline())
        .hold(1000, Picture::footage(1, 0));
    assert_eq!(film.kept(), [(400, Build), (1600, Scene), (2200, Scene)]);
}

#[test]
fn a_toast_is_an_event_and_leaves_its_slide_a_scene() {
    let film = Film::new()
        .hold(2000, slide(1))
        .hold(1000, slide(1).with_toast());
    assert_eq!(
        film.hold(1000, slide(1)).kept(),
        [(400, Scene), (2400, Event)]
    );
}

#[test]
fn a_picture_that_comes_back_is_dropped_unless_duplicates_are_wanted() {
    let distinct = [(400, Scene), (1400, Scene), (2400, Scene)];
    assert_eq!(slides(Film::new(), &[1, 2, 3, 1]).kept(), distinct);
    let keeping = Film::with(|plan| plan.duplicates = Duplicates::Keep);
    assert_eq!(slides(keeping, &[1, 2, 3, 1]).kept()[3..], [(3400, Scene)]);
}

#[test]
fn no_state_of_a_fade_is_kept_even_if_it_holds() {
    let fade = |film: Film, share| film.hold(800, slide(1).blended(&slide(2), share));
    let film = [0.25, 0.5, 0.75]
        .into_iter()
        .fold(Film::new().hold(2000, slide(1)), fade);
    assert_eq!(
        film.hold(2000, slide(2)).kept(),
        [(400, Scene), (4800, Scene)]
    );
}

#[test]
fn a_presenter_is_no_change_from_the_first_second() {
    let talk = |sample: usize| slide(sample / 15).with_presenter(sample);
    assert_eq!(
        Film::new().play(6000, talk).kept(),
        [(400, Scene), (3400, Scene)]
    );
}

fn shots(film: Film) -> Film {
    let pan = |film: Film, scene| film.play(1400, |sample| Picture::footage(scene, 2 * sample));
    (0..4).fold(film, pan)
}

#[test]
fn footage_gets_a_frame_for_each_shot() {
    let findings = shots(Film::new()).findings(&[]);
    assert_eq!(
        listed(&findings),
        [(0, Scene), (1400, Scene), (2800, Scene), (4200, Scene)]
    );
    assert!(findings.very_dynamic && !findings.text_heavy);
}

#[test]
fn a_threshold_of_the_callers_decides_what_is_a_cut() {
    let scene_threshold = Some(0.9);
    let film = Film::with(|plan| plan.sampling = Sampling::Auto { scene_threshold });
    assert_eq!(shots(film).kept(), [(0, Scene), (1400, Scene)]);
}

#[test]
fn a_long_pan_gets_a_frame_for_each_base_interval() {
    let film = Film::new().play(9600, |sample| Picture::footage(0, 2 * sample));
    let findings = film.findings(&[]);
    assert_eq!(listed(&findings), [(0, Scene), (3200, Grid), (6400, Grid)]);
    assert!(!findings.very_dynamic);
}

#[test]
fn a_chapter_raises_the_picture_that_holds_just_after_its_mark() {
    let ranks: Vec<_> = listed(&building(1600).findings(&[1000, 6400]));
    let ranks: Vec<_> = ranks.into_iter().map(|(_, rank)| rank).collect();
    assert_eq!(ranks, [Build, Chapter, Build, Scene, Scene]);
}

#[test]
fn skips_are_distrusted_once_two_additions_were_not_announced() {
    let distrusts = |additions: usize, announced: bool| {
        let add = |film: Film, lines| film.skip_to(Picture::slide(1, lines), announced);
        let mut film = (1..=1 + additions).fold(Film::new(), add);
        film.watcher.flush();
        film.watcher.distrusts_skips()
    };
    assert!(distrusts(2, false));
    assert!(!distrusts(1, false));
    assert!(!distrusts(3, true));
}

/// A stretch of a made-up video, `samples` long.
#[derive(Clone, Copy, Debug)]
struct Part {
    is_slide: bool,
    samples: i64,
}

fn film_of(parts: &[Part], start: i64) -> Film {
    let mut film = Film::new();
    film.now = start;
    for (number, part) in parts.iter().enumerate() {
        film = match part.is_slide {
            true => film.hold(part.samples * STEP, slide(number)),
            false => film.play(part.samples * STEP, |sample| {
                Picture::footage(number, 3 * sample)
            }),
        };
    }
    film
}

/// Slides hold for two seconds or more. What changes every second is taken for a presenter.
fn part() -> impl Strategy<Value = Part> {
    let part = |is_slide| move |samples| Part { is_slide, samples };
    prop_oneof![
        (10..14i64).prop_map(part(true)),
        (1..8i64).prop_map(part(false))
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 16, ..crate::seeded() })]

    #[test]
    fn frames_are_ordered_repeatable_and_cover_every_held_slide(
        parts in prop::collection::vec(part(), 1..6),
        start in 0..10_000_000i64,
    ) {
        let film = film_of(&parts, start);
        let range = start..film.now;
        let kept = film.kept();
        prop_assert_eq!(&kept, &film_of(&parts, start).kept());
        prop_assert!(!kept.is_empty() && kept.is_sorted_by(|one, next| one.0 < next.0));
        prop_assert!(kept.iter().all(|(time, _)| range.contains(time)));
        let mut appears = start;
        for part in parts {
            let shown = appears..appears + part.samples * STEP;
            let frames = kept.iter().filter(|(time, _)| shown.contains(time)).count();
            prop_assert!(!part.is_slide || frames == 1, "{frames} frames in {shown:?}: {kept:?}");
            appears = shown.end;
        }
    }
}
