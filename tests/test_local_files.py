"""Local files: what may be opened, their captions, and what goes wrong with them."""

import os
import shutil
from pathlib import Path

import pytest
from support import STORY, TEXTS, assert_says, refusal, srt

from rig import media


def test_the_library_holds_plain_files_and_any_format_needs_no_inference(daemon, client, voice):
    job = client.run("transcribe_video", path=str(voice["story"]))
    folder = daemon.data / "transcripts" / job["video_id"]
    assert sorted(file.name for file in (folder / job["transcript_id"]).iterdir()) == [
        "meta.json",
        "timing.json",
        *(f"transcript.{kind}" for kind in ("json", "srt", "txt", "vtt")),
    ]
    assert (folder / "transcript.txt").read_text() == Path(job["path"]).read_text() == job["text"]
    assert folder.stat().st_mode & 0o077 == 0 and daemon.data.stat().st_mode & 0o077 == 0
    windows = daemon.metric("batch_windows_total")

    def read(**options):
        return client.text(client.call("read_transcript", video_id=job["video_id"], max_chars=50, **options))

    assert read(format="srt") == Path(job["files"]["srt"]).read_text()
    assert read(format="vtt").startswith("WEBVTT\n\n00:00:00.")
    assert read(format="timed").startswith("[0:00:00] The weather")
    assert_says(read(start_ms=8000, end_ms=13000), TEXTS["brother"])
    assert daemon.metric("batch_windows_total") == windows

    part = client.run("transcribe_video", path=str(voice["story"]), range={"start_time_seconds": 7})
    assert (folder / "transcript.txt").read_text() == job["text"] != part["text"]
    forced = client.run("transcribe_video", path=str(voice["story"]), force=True)
    assert not forced["cached"] and not (folder / job["transcript_id"]).exists()
    assert [row["transcript_id"] for row in client.call("list_transcripts")["transcripts"]] == [
        forced["transcript_id"],
        part["transcript_id"],
    ]
    client.call("delete_video", video_id=job["video_id"])
    assert not folder.exists() and voice["story"].exists()
    assert not [file for file in daemon.data.rglob("*") if file.is_file() and b"hospit" in file.read_bytes()]
    assert refusal(client, "read_transcript", video_id=job["video_id"]).code == "not_found"


def test_a_move_keeps_the_id_and_an_edit_changes_it(client, voice, tmp_path):
    file = Path(shutil.copy(voice["weather"], tmp_path / "-odd 'name' $(x).wav"))
    first = client.call("get_video_info", path=str(file))["video_id"]
    moved = file.rename(tmp_path / "moved.wav")
    assert refusal(client, "transcribe_video", video_id=first).code == "source_gone"
    assert client.call("get_video_info", path=str(moved))["video_id"] == first
    assert_says(client.run("transcribe_video", video_id=first)["text"], TEXTS["weather"])
    moved.write_bytes(voice["brother"].read_bytes())
    assert client.call("get_video_info", path=str(moved))["video_id"] != first


def test_sidecars_and_embedded_tracks(client, voice, tmp_path):
    (tmp_path / "in.srt").write_text(srt("Hallo <i>Welt</i>"))
    video = media.ffmpeg(
        tmp_path / "talk.v2.mkv",
        "-i",
        voice["weather"],
        "-i",
        tmp_path / "in.srt",
        "-c:a flac -metadata:s:s:0 language=ger",
    )
    assert client.call("get_subtitles", path=str(video))["text"] == "Hallo Welt\n"
    sidecar = tmp_path / "Talk.v2.EN.SRT"
    sidecar.write_bytes(srt("Fish &amp; chips", "Two").replace("\n", "\r\n").encode("utf-16"))
    (tmp_path / "talk.v2.part2.srt").write_text(srt("Another video's"))
    media.ffmpeg(tmp_path / "talk.v2.fr.ass", "-i", tmp_path / "in.srt")
    assert client.call("get_video_info", path=str(video))["subtitles_manual"] == ["de", "en", "fr"]
    assert client.call("get_subtitles", path=str(video), lang="fr")["text"] == "Hallo Welt\n"
    assert client.call("get_subtitles", path=str(video), lang="en")["text"] == "Fish & chips\nTwo\n"
    sidecar.write_text(srt("Edited"))
    assert client.call("get_subtitles", path=str(video), lang="en")["text"] == "Edited\n"
    assert client.call("list_transcripts", query="talk.v2")["total"] == 3
    sidecar.write_bytes(srt("Café").encode("latin-1"))
    error = refusal(client, "get_subtitles", path=str(video), lang="en")
    assert error.code == "invalid_captions" and "UTF-8" in error.message and sidecar.name in error.message


def test_only_regular_files_inside_an_allowed_folder_are_opened(start, voice, tmp_path):
    allowed, outside = tmp_path / "allowed", Path(shutil.copy(voice["weather"], tmp_path / "outside.wav"))
    (allowed / "sub").mkdir(parents=True)
    inside = Path(shutil.copy(voice["weather"], allowed / "inside.wav"))
    (tmp_path / "secret.srt").write_text(srt("secret"))
    (allowed / "inside.srt").symlink_to(tmp_path / "secret.srt")
    (allowed / "out.wav").symlink_to(outside)
    (allowed / "up").symlink_to(tmp_path)
    (allowed / "in.wav").symlink_to(inside)
    os.link(outside, allowed / "hard.wav")
    os.mkfifo(allowed / "fifo.wav")
    (allowed / "list.mp4").write_text(f"ffconcat version 1.0\nfile {inside.name}\n")
    (allowed / "list.m3u8").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:7,\n{outside}\n#EXT-X-ENDLIST\n")
    daemon, client = start(VIDEO_MCP_ALLOW_DIRS=allowed)
    refused = {
        "path_not_allowed": [
            "../outside.wav",
            "../absent.wav",
            "out.wav",
            "up/outside.wav",
            "up/absent.wav",
            "hard.wav",
        ],
        "invalid_media": ["fifo.wav", "sub", "list.mp4", "list.m3u8"],
        "not_found": ["absent.wav", "sub/absent.wav"],
    }
    for code, names in refused.items():
        assert [refusal(client, "transcribe_video", path=f"{allowed}/{name}").code for name in names] == [code] * len(
            names
        )
    assert (
        f"curl -X POST -T FILE '{daemon.url}/v1/videos" in refusal(client, "get_video_info", path=str(outside)).message
    )
    assert client.call("get_subtitles", path="in.wav")["available"] is False

    # The owner's own command may read it. That must not open it to the daemon's other callers.
    assert daemon.command("transcribe", outside).returncode == 0
    video_id = client.call("list_transcripts")["transcripts"][0]["video_id"]
    assert refusal(client, "transcribe_video", video_id=video_id, force=True).code == "source_gone"
    _, closed = start("closed", VIDEO_MCP_ALLOW_DIRS="")
    assert "--allow-dir" in refusal(closed, "get_video_info", path=str(inside)).message


def test_bad_input_says_what_to_do_and_leaves_nothing(start, voice, tmp_path):
    daemon, client = start(MAX_DURATION_SEC=10, VIDEO_MCP_MAX_PIXELS=100)
    (tmp_path / "corrupt.mp4").write_bytes(os.urandom(5000))
    (tmp_path / "empty.mp4").touch()
    silent = media.ffmpeg(tmp_path / "silent.mp4", "-f lavfi -i color=s=128x64:d=1")
    for tool, arguments, code, advice in [
        ("transcribe_video", {"path": tmp_path / "corrupt.mp4"}, "invalid_media", "Check that"),
        ("transcribe_video", {"path": tmp_path / "empty.mp4"}, "invalid_media", "Check that"),
        ("transcribe_video", {"path": silent}, "no_audio", "prepare_video"),
        ("transcribe_video", {"path": voice["story"]}, "too_long", "range"),
        ("transcribe_video", {"path": voice["weather"], "model": "medium"}, "model_missing", "install-model medium"),
        ("transcribe_video", {"path": voice["weather"], "model": "/etc"}, "invalid_argument", "large-v3"),
        ("transcribe_video", {"path": voice["weather"], "language": "xx"}, "invalid_argument", "auto"),
        (
            "transcribe_video",
            {"path": voice["weather"], "model": "base.en", "task": "translate"},
            "invalid_argument",
            "cannot translate",
        ),
        ("prepare_video", {"path": silent}, "limit_exceeded", "100 pixels"),
    ]:
        error = refusal(client, tool, **{name: str(value) for name, value in arguments.items()})
        assert (error.code, advice in error.message) == (code, True), error
    assert daemon.leftovers() == [] and list((daemon.data / "transcripts").iterdir()) == []
    assert_says(
        client.run(
            "transcribe_video", path=str(voice["story"]), range={"start_time_seconds": 7, "end_time_seconds": 14}
        )["text"],
        TEXTS["brother"],
    )


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ({}, "exactly one"),
        ({"url": "abcdefghijk", "path": "/a"}, "exactly one"),
        ({"url": "abcdefghijk", "lenguage": "en"}, "language"),
        ({"url": "abcdefghijk", "range": {"start": 1}}, "start_time_seconds"),
        ({"url": "abcdefghijk", "range": {"start_time_seconds": -1}}, "zero or more"),
        ({"url": "abcdefghijk", "range": {"start_time_seconds": 5, "end_time_seconds": 5}}, "end after"),
        ({"url": "abcdefghijk", "max_chars": -1}, "max_chars"),
        ({"url": "abcdefghijk", "formats": ["doc"]}, "srt"),
        ({"video_id": "../../../etc"}, "video_id"),
    ],
)
def test_bad_arguments_say_how_to_fix_the_call(client, arguments, hint):
    error = refusal(client, "transcribe_video", **arguments)
    assert error.code == "invalid_argument" and hint in error.message


def test_missing_programs_are_named_and_need_no_restart(start, voice, tmp_path):
    programs = tmp_path / "bin"
    programs.mkdir()
    daemon, client = start(PATH=programs, VIDEO_MCP_YTDLP="yt-dlp")
    for arguments, advice in [
        ({"path": str(voice["story"])}, "apt install ffmpeg"),
        ({"url": "abcdefghijk"}, "pip install"),
    ]:
        error = refusal(client, "transcribe_video", **arguments)
        assert error.code == "tool_missing" and advice in error.message
    report = client.call("doctor")
    assert not report["ok"] and {"ffmpeg", "yt-dlp", "tesseract"} <= {
        check["name"] for check in report["checks"] if "fix" in check
    }
    assert daemon.command("doctor").returncode == 1
    for name in ("ffmpeg", "ffprobe"):
        (programs / name).symlink_to(shutil.which(name))
    assert_says(client.run("transcribe_video", path=str(voice["story"]))["text"], STORY, 0.8)
    still = media.ffmpeg(tmp_path / "still.mp4", "-f lavfi -i testsrc2=d=1")
    assert client.run("prepare_video", path=str(still))["screen_text"] == "unavailable"


def test_a_file_that_changes_under_a_job_fails_it(start, voice, tmp_path):
    _, client = start(SYNC_LIMIT_SEC=0)
    file = Path(shutil.copy(voice["long"], tmp_path))
    job = client.call("transcribe_video", path=str(file))
    with file.open("ab") as growing:
        growing.write(b"\0")
    assert client.finish(job)["error"]["code"] == "source_changed"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can read another user's private file")
def test_root_reads_a_users_private_file_as_that_user(client, voice, tmp_path):
    file = Path(shutil.copy(voice["window"], tmp_path))
    os.chown(file, 4321, 4321)
    file.chmod(0o600)
    assert_says(client.run("transcribe_video", path=str(file))["text"], TEXTS["window"])


def test_a_file_with_no_duration_in_its_header(client, voice, tmp_path):
    recorded = media.ffmpeg(tmp_path / "browser.webm", "-i", voice["weather"], "-live 1")
    assert client.call("get_video_info", path=str(recorded))["duration_sec"] == pytest.approx(
        media.duration(voice["weather"]), abs=0.2
    )
    assert client.run("transcribe_video", path=str(recorded))["status"] == "done"


@pytest.mark.parametrize("broken", ["ffmpeg", "ffprobe"])
def test_a_program_that_always_fails_is_blamed_and_not_the_file(start, voice, tmp_path, broken):
    program = tmp_path / "bin" / broken
    program.parent.mkdir()
    program.symlink_to(shutil.which("false"))
    _, client = start(PATH=f"{program.parent}:{os.environ['PATH']}")
    error = refusal(client, "transcribe_video", path=str(voice["weather"]))
    assert error.code == "tool_missing" and f"{broken} fails on any input" in error.message
