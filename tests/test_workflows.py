"""Whole tasks, and how many calls they take. Slides and code are in the tests of frames and pictures."""

from rig.youtube import json3


def captioned(youtube, video, lines, **fields):
    track = {"language": "en", "auto": True, "files": {"json3": json3(lines, 4)}}
    return youtube.add(video, captions=[track], duration=4 * len(lines), **fields)


def test_a_three_hour_podcast_is_read_in_five_calls(client, youtube):
    # 165 words a minute.
    lines = [f"and so we went back to point {index} and talked about it" for index in range(2700)]
    video = captioned(youtube, "podcast0001", lines)
    pages = list(client.pages(client.call("get_subtitles", url=video, max_chars=45000)))
    assert len(pages) <= 5
    assert "".join(page["text"] for page in pages).split() == " ".join(lines).split()
    assert "With max_chars 45000" in client.call("get_subtitles", url=video)["note"]


def test_which_of_thirty_talks_mentions_a_topic_takes_two_calls(client, youtube):
    def talk(index):
        lines = [f"this is remark {remark} of the talk" for remark in range(100)]
        if index == 17:
            lines[60] = "we rely on vector clocks here"
        return captioned(youtube, f"talk{index:07}", lines, title=f"Talk {index}")

    job = client.run("add_playlist", url=youtube.playlist("PLthirtytalks", [talk(index) for index in range(30)]))
    assert job["status"] == "done"
    [hit] = client.call("search_videos", query='"vector clock"')["hits"]
    assert hit["title"] == "Talk 17" and hit["start_ms"] <= 240_000 < hit["end_ms"]
