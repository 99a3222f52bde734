use proptest::prelude::*;
use video_mcp_core::Code;
use video_mcp_core::youtube_url::{playlist_url, video_id};

#[test]
fn only_youtubes_own_hosts_and_videos_pass() {
    for link in [
        "https://youtube.com.example.org/watch?v=abcdefghijk",
        "https://notyoutube.com/watch?v=abcdefghijk",
        "https://youtube.com@example.org/watch?v=abcdefghijk",
        "https://user:secret@youtube.com/watch?v=abcdefghijk",
        "https://youtube.com:8443/watch?v=abcdefghijk",
        "https://example.org/?u=https://youtu.be/abcdefghijk",
        "file:///youtube.com/watch?v=abcdefghijk",
        "https://www.youtube.com/embed/videoseries",
        "https://www.youtube.com/playlist?list=PLabcdefghijk",
        "https://youtu.be/abcdefghijkl",
        "local-0123456789abcdef",
        "",
    ] {
        let error = video_id(link).unwrap_err();
        assert!(
            error.code == Code::InvalidUrl && !error.message.contains("secret"),
            "{link}"
        );
    }
}

#[test]
fn playlists_and_channels_are_rebuilt_from_their_names() {
    for (link, path) in [
        (
            "youtube.com/watch?v=abcdefghijk&list=PLabcdefghijk&x=1",
            "playlist?list=PLabcdefghijk",
        ),
        (
            "https://m.youtube.com/@some.one/featured?si=1",
            "@some.one/videos",
        ),
        (
            "https://www.youtube.com/channel/UCabc/streams",
            "channel/UCabc/streams",
        ),
    ] {
        assert_eq!(
            playlist_url(link).unwrap(),
            format!("https://www.youtube.com/{path}")
        );
    }
    assert!(
        playlist_url("https://youtu.be/abcdefghijk").is_err()
            && playlist_url("https://example.org/@one").is_err()
    );
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn every_shape_gives_the_id(
        id in "[A-Za-z0-9_-]{11}",
        shape in "ID| ?(https?://)?((www\\.|m\\.|music\\.)?YouTube\\.com/(watch\\?(t=1&)?v=ID(&list=PLx)?|(shorts|embed|live)/ID/?)|youtu\\.be/ID(\\?si=x)?)(#t=5)?\n?",
    ) {
        prop_assert_eq!(video_id(&shape.replace("ID", &id)).unwrap().to_string(), id);
    }

    #[test]
    fn whatever_passes_is_a_bare_id(link in "(https://)?(youtu\\.be|youtube\\.com)[/?=&%#@\\\\. a-cv0-2é]{0,24}") {
        if let Ok(id) = video_id(&link) {
            prop_assert!(id.as_str().len() == 11 && id.as_str().chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)));
        }
    }
}
