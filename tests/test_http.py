"""Uploads, and OpenAI's API through its official client."""

import socket

import openai
import pytest
from support import STORY, TEXTS, assert_says, eventually, words

from rig import media


@pytest.fixture(scope="module")
def api(daemon):
    return openai.OpenAI(base_url=f"{daemon.url}/v1", api_key="unused", max_retries=0)


def test_an_upload_is_a_video_like_any_other(start, lecture):
    daemon, client = start(VIDEO_MCP_ALLOW_DIRS="")
    uploaded = daemon.http("POST", "/v1/videos?name=../My talk.mp4", content=lecture[0].read_bytes()).json()
    assert uploaded["title"] == "My talk"
    assert (
        daemon.http("POST", "/v1/videos", files={"file": lecture[0].read_bytes()}).json()["video_id"]
        == uploaded["video_id"]
    )
    job = client.run("prepare_video", video_id=uploaded["video_id"])
    assert job["frame_count"] and "hospital" in job["text"]
    client.call("delete_video", video_id=uploaded["video_id"])
    assert not list(daemon.data.glob("cache/shelf/*"))


def test_an_upload_is_evicted_but_never_under_a_job(start, voice):
    daemon, client = start(VIDEO_MCP_MAX_CACHE_GIB=1e-6, SYNC_LIMIT_SEC=0)
    first = daemon.http("POST", "/v1/videos", content=voice["long"].read_bytes()).json()["video_id"]
    job = client.call("transcribe_video", video_id=first)
    daemon.http("POST", "/v1/videos", content=voice["weather"].read_bytes())
    assert (daemon.data / f"cache/shelf/upload-{first}").exists() and client.finish(job)["status"] == "done"
    daemon.http("POST", "/v1/videos", content=voice["brother"].read_bytes())
    assert not (daemon.data / f"cache/shelf/upload-{first}").exists()
    assert client.call("transcribe_video", video_id=first)["cached"]


def test_a_bad_upload_leaves_nothing(start):
    daemon, _ = start(VIDEO_MCP_MAX_SOURCE_GIB=0.0001)
    for content, status in [(b"", 400), (b"not a video", 400), (b"x" * 120_000, 413), (iter([b"x" * 60_000] * 2), 413)]:
        assert daemon.http("POST", "/v1/videos", content=content).status_code == status
    with socket.create_connection(("127.0.0.1", int(daemon.url.rpartition(":")[2]))) as cut_off:
        cut_off.sendall(b"POST /v1/videos HTTP/1.1\r\nHost: localhost\r\nContent-Length: 50000\r\n\r\nsome")
        eventually(daemon.leftovers)
    eventually(lambda: daemon.leftovers() == [])
    assert not [*daemon.data.glob("cache/shelf/*"), *daemon.data.glob("transcripts/*")]


def test_openai_formats_keep_nothing(daemon, api, voice):
    def transcribe(**options):
        return api.audio.transcriptions.create(model="whisper-1", file=voice["story"], **options)

    assert_says(transcribe().text, STORY)
    assert_says(transcribe(response_format="text", language="en", prompt="A story.", temperature=0), STORY)
    assert transcribe(response_format="srt").startswith("1\n00:00:00,")
    assert transcribe(response_format="vtt").startswith("WEBVTT")
    verbose = transcribe(response_format="verbose_json")
    openai.types.audio.TranscriptionVerbose.model_validate(verbose.model_dump())
    assert (verbose.language, verbose.words, "".join(segment.text for segment in verbose.segments).strip()) == (
        "english",
        None,
        verbose.text,
    )
    assert all(segment.tokens and -1 < segment.avg_logprob < 0 for segment in verbose.segments)
    timed = transcribe(response_format="verbose_json", timestamp_granularities=["word"])
    assert timed.segments is None and words(" ".join(word.word for word in timed.words)) == words(timed.text)
    assert "history" in api.audio.translations.create(model="base", file=voice["es"]).text
    assert [model.id for model in api.models.list()][:2] == ["whisper-1", "base"]
    assert daemon.leftovers() == [] and not list(daemon.data.glob("transcripts/*")) and "job started" not in daemon.log
    assert not any(TEXTS["brother"][:20].encode() in file.read_bytes() for file in daemon.data.glob("*.sqlite*"))


@pytest.mark.parametrize(
    ("options", "failure"),
    [
        ({"file": b"not audio"}, openai.BadRequestError),
        ({"response_format": "pdf"}, openai.BadRequestError),
        ({"timestamp_granularities": ["word"]}, openai.BadRequestError),
        ({"language": "zz"}, openai.BadRequestError),
        ({"model": "medium"}, openai.NotFoundError),
    ],
)
def test_openai_errors(api, voice, options, failure):
    with pytest.raises(failure) as raised:
        api.audio.transcriptions.create(**({"model": "whisper-1", "file": voice["weather"]} | options))
    assert raised.value.type == "invalid_request_error" and raised.value.code and raised.value.body["message"]


@pytest.mark.parametrize("name", ["a.wav", "a.mp3", "a.flac", "a.webm", "a.m4a"])
def test_openai_refuses_half_a_file(api, voice, tmp_path, name):
    whole = media.ffmpeg(tmp_path / name, "-i", voice["story"], "-movflags faststart").read_bytes()
    with pytest.raises(openai.APIStatusError, match="breaks off"):
        api.audio.transcriptions.create(model="whisper-1", file=(name, whole[: len(whole) // 2]))


def test_openai_takes_a_recording_that_still_grows_and_says_so(api, voice, tmp_path):
    whole = media.ffmpeg(tmp_path / "a.webm", "-i", voice["story"], "-live 1").read_bytes()
    half = ("a.webm", whole[: len(whole) // 2])
    reply = api.audio.transcriptions.with_raw_response.create(model="whisper-1", file=half)
    assert "breaks off" in reply.headers["x-video-mcp-warning"] == reply.parse().warning
    assert "river" in reply.parse().text
