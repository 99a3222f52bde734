//! Which files are a video's captions, and in which language.

use video_mcp_core::captions::Location;
use video_mcp_media::local::{Access, LocalFile};

/// The name and the language of each of the first file's captions, in a folder that has these files.
fn captions(files: &[&str]) -> Vec<(String, String)> {
    let folder = tempfile::tempdir().unwrap();
    for name in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, "").unwrap();
    }
    let opened = Access::anywhere().open(&folder.path().join(files[0]));
    let file = LocalFile::new(opened.unwrap()).unwrap();
    let tracks = file.sidecars.iter().map(|sidecar| sidecar.track.clone());
    let described = tracks.map(|track| match track.location {
        Location::Sidecar(name) => (name, track.language.unwrap_or_default()),
        other => panic!("{other:?}"),
    });
    described.collect()
}

#[test]
fn the_names_that_programs_give_are_understood() {
    let teams = "Sync-20270104_101500-Meeting Recording.mp4";
    let zoom = "GMT20270104-101500_Recording_gallery_1920x1080.mp4";
    for (video, name, language) in [
        ("Film.2.mkv", "film.2.en.hi.srt", "en"),
        ("film.mkv", "film.hi.srt", "hi"),
        ("film.mkv", "film.hi.hi.srt", "hi"),
        ("film.mkv", "film.sdh.eng.SRT", "en"),
        ("film.mkv", "film.default.ger.1.ass", "de"),
        ("film.mkv", "film.mkv.pt_BR.cc.sbv", "pt-BR"),
        ("film.mkv", "film.pb.srt", "pt-BR"),
        ("film.mkv", "film.es-419.ttml", "es-419"),
        ("film.mkv", "film.es-ES.dfxp", "es-ES"),
        ("film.mkv", "film.zh-TW.vtt", "zh-TW"),
        ("film.mkv", "film.cht.ass", "zh-Hant"),
        ("film.mkv", "film.Chinese (Simplified).srt", "zh-Hans"),
        ("film.mkv", "film - English [SDH].srt", "en"),
        ("film.mkv", "film_fr.srt", "fr"),
        ("film.mkv", "film.en-orig.vtt", "en"),
        ("Été.mkv", "Subs/ÉTÉ.it.srt", "it"),
        ("film.mkv", "Subs/film/2_English.srt", "en"),
        (zoom, "GMT20270104-101500_Recording.transcript.vtt", ""),
        (
            teams,
            "Sync-20270104_101500-Meeting Recording-en-US.vtt",
            "en-US",
        ),
        (teams, "Sync.vtt", ""),
    ] {
        let found = captions(&[video, name]);
        assert_eq!(
            found.first().map(|found| &*found.1),
            Some(language),
            "{name}"
        );
    }
}

#[test]
fn forced_tracks_and_other_videos_captions_are_left_out() {
    for files in [
        &[
            "film.mkv",
            "film.en.forced.srt",
            "film.FORCED.srt",
            "film.en.foreign.srt",
            "film.en.Signs.ass",
        ][..],
        &[
            "film.mkv",
            "film.part2.srt",
            "film.2.srt",
            "film 2.en.srt",
            "films.srt",
            "film-old.srt",
            "film-cut.en.srt",
        ],
        &["talk.mp4", "talk-de.mp4", "talk-de.srt"],
        &[
            "Sync-20270104_101500-Meeting Recording.mp4",
            "Sync-20270111_101500-Meeting Recording.mp4",
            "Sync.vtt",
        ],
    ] {
        assert_eq!(captions(files), [], "{files:?}");
    }
}

#[test]
fn plain_captions_come_before_those_for_the_deaf() {
    let found = captions(&["film.mkv", "film.en.sdh.srt", "film.en.srt"]);
    assert_eq!(found[0].0, "film.en.srt");
}
