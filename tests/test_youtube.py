"""YouTube through the real yt-dlp."""

import json
import sys
import time

import mcp
import pytest
from support import STORY, TEXTS, assert_says, eventually, refusal

from rig import media
from rig.daemon import BINARY, connect
from rig.youtube import json3


@pytest.fixture(scope="module")
def sound(tmp_path_factory, voice):
    folder = tmp_path_factory.mktemp("sound")
    return {name: media.ffmpeg(folder / f"{name}.webm", "-i", voice[name]) for name in ("story", "de", "weather")}


def track(language, *lines, auto=False):
    return {"language": language, "auto": auto, "files": {"json3": json3(lines)}}


@pytest.mark.parametrize("mode", ["auto", "legacy", "stdio"])
def test_from_info_to_captions_to_whisper(daemon, youtube, sound, mode):
    lines = [f"Line number {n} of the captions." for n in range(40)]
    chapters = [{"start": 0, "title": "Intro"}, {"start": 10, "title": "End"}]
    video = youtube.add(
        f"{mode:x<11}",
        [{"itag": 251, "file": sound["story"]}],
        [track("en", *lines)],
        title="A talk",
        duration=23,
        chapters=chapters,
    )
    stdio = mcp.StdioServerParameters(command=str(BINARY), args=["serve", "--stdio"], env=daemon.env)
    with connect(stdio) if mode == "stdio" else daemon.client(mode) as client:
        youtube.take_log()
        info = client.call("get_video_info", url=f"https://youtu.be/{video}?si=x")
        assert (info["title"], info["duration_sec"], info["duration_string"], info["is_live"]) == (
            "A talk",
            23,
            "0:23",
            False,
        )
        assert info["chapters"][1] == {"title": "End", "start_time": 10, "end_time": 23}
        assert info["subtitles_manual"] == ["en"]
        captions = client.call("get_subtitles", url=video, max_chars=200)
        assert (captions["available"], captions["kind"], captions["language"]) == (True, "manual", "en")
        assert client.text(captions).splitlines() == lines
        job = client.run("transcribe_video", url=video, max_chars=60)
        assert (job["cached"], job["language"], job["model"], job["truncated"]) == (False, "en", "base", True)
        assert_says(client.text(job), STORY)
        assert youtube.take_counts()["watch"] == 1

        assert client.call("get_video_info", url=video)["title"] == "A talk"
        assert client.call("get_subtitles", url=video)["cached"]
        again = client.call("transcribe_video", url=video)
        assert (again["status"], again["cached"], again["transcript_id"]) == ("done", True, job["transcript_id"])
        assert again["job_id"] != job["job_id"]
        assert youtube.take_counts() == {}
        assert "several transcripts" in refusal(client, "read_transcript", video_id=video, offset=5).message
    assert daemon.leftovers() == []


def test_every_shape_of_link_is_one_entry(client, youtube):
    video = youtube.add("-shapes_001", captions=[track("en", "Hello")])
    youtube.take_log()
    for shape in (
        "www.youtube.com/watch?v={}&list=PLabcdefghij",
        "m.youtube.com/shorts/{}",
        "www.youtube-nocookie.com/embed/{}",
        "youtube.com/live/{}",
        "youtu.be/{}?t=3",
    ):
        assert client.call("get_subtitles", url="https://" + shape.format(video))["video_id"] == video
    assert client.call("list_transcripts", query=video)["total"] == 1
    assert youtube.take_counts()["caption"] == 1


def test_the_spoken_language_is_the_default_and_a_translation_is_only_on_request(client, youtube):
    video = youtube.add("portuguese1", captions=[track("pt", "Bom dia", auto=True)])
    assert client.call("get_video_info", url=video)["subtitles_auto"] == ["pt"]
    captions = client.call("get_subtitles", url=video)
    assert (captions["text"], captions["language"], captions["kind"], captions["translated"]) == (
        "Bom dia\n",
        "pt",
        "auto",
        False,
    )
    youtube.take_log()
    # The fake, like YouTube so often, answers a translation with 429.
    assert refusal(client, "get_subtitles", url=video, lang="en").code == "rate_limited"
    assert [request["query"].get("tlang") for request in youtube.take_log()["requests"]] == ["en"]


def test_manual_captions_in_another_language_are_labelled_and_never_the_default(client, youtube):
    video = youtube.add("portuguese2", captions=[track("en-US", "Good morning"), track("pt", "Bom dia", auto=True)])
    assert client.call("get_subtitles", url=video)["language"] == "pt"
    english = client.call("get_subtitles", url=video, lang="en")
    assert (english["text"], english["language"], english["translated"]) == ("Good morning\n", "en-US", True)
    assert client.call("read_transcript", video_id=video)["text"] == "Bom dia\n"
    absent = client.call("get_subtitles", url=video, lang="sv")
    assert (absent["available"], absent["subtitles_manual"], absent["subtitles_auto"]) == (False, ["en-US"], ["pt"])


def test_a_dub_is_passed_over(client, youtube, sound):
    formats = [
        {"itag": 251, "file": sound["story"], "language": "en", "default": True},
        {"itag": 249, "file": sound["de"], "language": "de", "original": True},
    ]
    video = youtube.add(
        "dubbed00001", formats, [track("en", "Morning", auto=True), track("de", "Morgen", auto=True)], duration=7
    )
    assert client.call("get_subtitles", url=video)["text"] == "Morgen\n"
    assert_says(client.run("transcribe_video", url=video)["text"], TEXTS["de"], 0.8)
    tracks = client.call("get_video_info", url=video)["audio_tracks"]
    assert [(track["language"], track["role"]) for track in tracks] == [("de", "original"), ("en", "dub")]
    for choice in ({"audio_track": 2}, {"language": "en"}):
        assert "weather" in client.run("transcribe_video", url=video, **choice)["text"]


def test_live_chat_is_not_a_caption_track(client, youtube):
    video = youtube.add("livechat001", live_chat=True, live_status="was_live")
    assert client.call("get_video_info", url=video)["subtitles_manual"] == []
    assert client.call("get_subtitles", url=video)["available"] is False


def test_rolling_vtt_is_used_when_there_is_no_json3(client, youtube):
    vtt = (
        "WEBVTT\n\n00:00.000 --> 00:02.000\n \none<00:00:01.000><c> two</c>\n\n"
        "00:02.000 --> 00:02.010\none two\n \n\n00:02.010 --> 00:04.000\none two\nthree\n"
    )
    video = youtube.add("rollingvtt1", captions=[{"language": "en", "auto": True, "files": {"vtt": vtt}}])
    assert client.call("get_subtitles", url=video)["text"] == "one two\nthree\n"


@pytest.mark.parametrize(
    ("video", "body", "status", "code"),
    [
        ("emptyreply1", "", {}, "captions_unavailable"),
        ("htmlreply01", "<html>Sorry</html>", {}, "captions_unavailable"),
        ("limited0001", json3(["x"]), {"caption": 429}, "rate_limited"),
    ],
)
def test_a_bad_caption_reply_stores_nothing_and_whisper_takes_over(client, youtube, sound, video, body, status, code):
    youtube.add(
        video,
        [{"itag": 251, "file": sound["weather"]}],
        [{"language": "en", "files": {"json3": body}}],
        duration=7,
        http_status=status,
    )
    youtube.take_log()
    error = refusal(client, "get_subtitles", url=video)
    assert error.code == code and "transcribe_video" in error.message
    counts = youtube.take_counts()
    assert counts["watch"] == 1 and counts["caption"] <= 2
    assert client.call("list_transcripts", query=video)["total"] == 0
    job = client.run("prepare_video", url=video)
    assert job["transcript_source"] == "whisper" and "Whisper was used instead" in job["warnings"][0]


def test_a_premiere_is_refused_and_tried_afresh_later(client, youtube):
    video = youtube.add("premiere001", live_status="is_upcoming")
    assert refusal(client, "get_video_info", url=video).code == "live_stream"
    youtube.change(video, live_status="is_live")
    assert refusal(client, "transcribe_video", url=video).code == "live_stream"
    youtube.change(video, live_status="was_live")
    assert client.call("get_video_info", url=video)["video_id"] == video


@pytest.mark.parametrize(
    ("error", "code", "advice"),
    [
        ("private", "private_video", "cookies"),
        ("bot", "bot_check", "cookies.txt"),
        ("age", "age_restricted", "cookies"),
        ("members", "members_only", "cookies"),
        ("geo", "geo_blocked", "VIDEO_MCP_PROXY"),
        ("removed", "video_unavailable", "check the link"),
        ("rate_limited", "rate_limited", "later"),
    ],
)
def test_each_refusal_says_what_to_do(daemon, client, youtube, error, code, advice):
    video = youtube.add(f"{error:0<11.11}", error=error)
    found = refusal(client, "transcribe_video", url=video)
    assert found.code == code and advice in found.message
    assert daemon.leftovers() == [] and not (daemon.data / "transcripts" / video).exists()


def test_a_foreign_link_or_an_overlong_video_downloads_nothing(daemon, client, youtube):
    video = youtube.add("toolong0001", duration=30000)
    youtube.take_log()
    assert (
        refusal(client, "transcribe_video", url="https://youtube.com.example.org/watch?v=toolong0001").code
        == "invalid_url"
    )
    assert youtube.take_counts() == {}
    error = refusal(client, "transcribe_video", url=video)
    assert error.code == "too_long" and "range" in error.message
    assert "media" not in youtube.take_counts() and not (daemon.data / "transcripts" / video).exists()


def test_cookies_are_used_but_never_changed_or_shown(start, youtube, tmp_path):
    rows = "".join(
        f".youtube.com\tTRUE\t/\tTRUE\t4000000000\t{name}\tsecret-value\r\n" for name in ("LOGIN_INFO", "SAPISID")
    )
    saved = b"\xef\xbb\xbf# Netscape HTTP Cookie File\r\n" + rows.encode()
    (tmp_path / "cookies.txt").write_bytes(saved)
    daemon, client = start(COOKIES_FILE=tmp_path / "cookies.txt", LOG_LEVEL="trace")
    info = client.call("get_video_info", url=youtube.add("unlocked001", error="bot", cookies_unlock=True))
    assert (tmp_path / "cookies.txt").read_bytes() == saved
    stored = (daemon.data / "transcripts/unlocked001/video.json").read_text()
    for text in (json.dumps([info, client.call("doctor")]), daemon.log, stored):
        assert "secret-value" not in text and "videoplayback" not in text


def test_an_expired_address_is_renewed_once_and_an_advert_is_waited_out(client, youtube, sound):
    video = youtube.add("expires0001", [{"itag": 251, "file": sound["weather"]}], duration=7, expires_in=1)
    client.call("get_video_info", url=video)
    youtube.change(video, expires_in=3600, ad_seconds=2)
    time.sleep(1.1)
    youtube.take_log()
    assert_says(client.run("transcribe_video", url=video)["text"], TEXTS["weather"])
    log = youtube.take_log()
    assert log["totals"]["watch"]["requests"] == 1
    assert [request["status"] for request in log["requests"] if request["kind"] == "media"].count(403) == 1


def test_a_download_that_fails_midway_is_an_error_and_not_a_short_transcript(start, youtube, voice, tmp_path):
    daemon, client = start(SYNC_LIMIT_SEC=0)
    long = media.ffmpeg(tmp_path / "long.m4a", "-i", voice["long"], "-movflags faststart")
    video = youtube.add("breaks00001", [{"itag": 140, "file": long}], duration=400, bytes_per_second=400_000)
    job = client.call("transcribe_video", url=video)
    eventually(lambda: client.call("get_job_status", job_id=job["job_id"])["stage"] == "transcribing")
    youtube.change(video, http_status={"media": 404})
    assert client.finish(job)["error"]["code"] == "download_failed"
    assert client.call("list_transcripts")["total"] == 0 and daemon.leftovers() == []


def test_a_playlist_survives_a_private_video_and_a_repeat_fetches_only_what_is_new(client, youtube, sound):
    videos = [youtube.add(f"listed0000{n}", captions=[track("en", f"About topic{n}", auto=True)]) for n in range(3)]
    private = youtube.add("listedpriv1", error="private")
    spoken = youtube.add("listedspok1", [{"itag": 251, "file": sound["weather"]}], duration=7)
    job = client.run("add_playlist", url=youtube.playlist("PLtalks000001", [videos[0], private, spoken, videos[1]]))
    assert job["status"] == "partial_success"
    outcomes = [(video["status"], video.get("source")) for video in job["videos"]]
    assert outcomes == [("added", "auto_captions"), ("failed", None), ("added", "whisper"), ("added", "auto_captions")]
    assert job["videos"][1]["error"]["code"] == "private_video"
    youtube.take_log()
    again = client.run("add_playlist", url=youtube.playlist("@channel", [*videos, spoken]))
    assert (again["status"], again["added"], again["already_stored"]) == ("done", 1, 3)
    assert {request["id"] for request in youtube.take_log()["requests"] if request["kind"] == "watch"} == {videos[2]}
    assert (
        client.call("search_videos", query="topic2")["hits"][0]["link"]
        == f"https://www.youtube.com/watch?v={videos[2]}&t=0s"
    )
    assert (
        refusal(client, "add_playlist", url="https://www.youtube.com/@channel", max_videos=501).code == "limit_exceeded"
    )


def test_a_playlist_backs_off_from_a_rate_limit_and_resumes_after_a_restart(start, youtube):
    daemon, client = start(VIDEO_MCP_WAIT_SEC=0.2)
    first, second = (youtube.add(f"backoff000{n}", captions=[track("en", "Hello")]) for n in range(2))
    youtube.change(second, error="rate_limited")
    job = client.call("add_playlist", url=youtube.playlist("PLbackoff0001", [first, second]))
    eventually(lambda: client.call("get_job_status", job_id=job["job_id"])["stage"] == "backing_off")
    daemon.stop()
    youtube.change(second, error=None)
    youtube.take_log()
    daemon.start()
    with daemon.client() as client:
        assert client.finish(job)["added"] == 2
    assert {request["id"] for request in youtube.take_log()["requests"]} - {None} == {second}


AS_HLS = """#!{python}
import json, subprocess, sys
done = subprocess.run([{real!r}, *sys.argv[1:]], stdout=subprocess.PIPE)
if done.stdout.startswith(b"{{"):
    report = json.loads(done.stdout)
    for stream in report["formats"]:
        stream.update(protocol="m3u8_native", url={playlist!r}, filesize=None)
    print(json.dumps(report))
sys.exit(done.returncode)
"""


def test_a_stream_that_comes_only_in_fragments(start, youtube, voice, tmp_path):
    muxed = media.ffmpeg(tmp_path / "a.mp4", "-f lavfi -i testsrc=s=640x360 -i", voice["story"], "-shortest -g 50")
    video = youtube.add("fragments01", [{"itag": 18, "file": muxed}], duration=round(media.duration(muxed)))
    # The fake serves loose files only under this ending.
    folder = youtube.videos / video
    media.ffmpeg(
        folder / "list.jpg", "-i", muxed, "-c copy -f hls -hls_list_size 0 -hls_segment_filename", folder / "s%d.jpg"
    )
    command = tmp_path / "yt-dlp"
    playlist = f"{youtube.url}/files/{video}/list.jpg"
    command.write_text(AS_HLS.format(python=sys.executable, real=str(youtube.command), playlist=playlist))
    command.chmod(0o755)
    daemon, client = start(VIDEO_MCP_YTDLP=command, WHISPER_MODEL="base")
    youtube.take_log()
    assert_says(client.run("transcribe_video", url=video)["text"], STORY)
    assert client.call("get_frames", url=video, timestamps_ms=[5000])["frames"][0]["width"] == 640
    assert "media" not in youtube.take_counts()
    eventually(lambda: daemon.leftovers() == [])
