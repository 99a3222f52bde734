"""Who said what, with the real models, and corrections to it."""

import json
import shutil
import signal
from itertools import groupby
from pathlib import Path

import openai
import pytest
from support import TEXTS, assert_says, eventually, refusal, srt, timeline, words

from rig import media
from rig.daemon import MODELS, Daemon
from rig.speaker_hub import CHECKPOINT, ROOT, modelscope

HOST, GUEST = "en-us", "en-us+f4"
TURNS = [(HOST, "weather"), (GUEST, "brother"), (HOST, "window"), (GUEST, "weather")]
ALTERNATING = ["Speaker 1", "Speaker 2"] * 2


@pytest.fixture(scope="module")
def hub():
    with modelscope() as endpoint:
        yield endpoint


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, files, hub):
    settings = {"WHISPER_MODEL": "base", "VIDEO_MCP_ALLOW_DIRS": files, "MODELSCOPE_ENDPOINT": hub}
    with Daemon(tmp_path_factory.mktemp("daemon"), **settings) as running:
        yield running


@pytest.fixture(scope="module")
def spoken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("turns")
    return [media.speak(folder / f"{at}.wav", TEXTS[text], voice) for at, (voice, text) in enumerate(TURNS)]


@pytest.fixture
def interview(tmp_path, spoken):
    """A file of the test's own, so that the library has nothing of it."""
    return str(media.join(tmp_path / "interview.flac", [0.37, *spoken], f"-metadata title={tmp_path.name}"))


def turns(segments):
    by_speaker = groupby(segments, lambda segment: segment["speaker"])
    return [(name, " ".join(segment["text"] for segment in own)) for name, own in by_speaker]


def read(client, video, **arguments):
    return client.text(client.call("read_transcript", video_id=video["video_id"], **arguments))


def hits(client, video, query):
    return client.call("search_videos", query=query, video_id=video["video_id"])["hits"]


def test_a_journalist_transcribes_reads_corrects_and_clips(daemon, client, interview, spoken):
    job = client.run("transcribe_video", path=interview, speakers=True)
    found = turns(client.segments(job))
    assert [name for name, _ in found] == ALTERNATING
    for (_, text), (_, expected) in zip(found, TURNS, strict=True):
        assert_says(text, TEXTS[expected], 0.8)
    assert "words" not in client.segments(job)[0]

    timed = [line.split("\t") for line in read(client, job, format="words").splitlines()]
    start, end, _, speaker = next(row for row in timed if row[2] == "hospital")
    assert speaker == "Speaker 2" and 1 < int(start) / 1000 - media.duration(spoken[0]) < 3

    changes = {"replace": [{"from": "hospital", "to": "Charité"}], "speakers": {"Speaker 2": "Ann <b>"}}
    edit = client.call("edit_transcript", video_id=job["video_id"], **changes)
    assert edit["replacements"] == 1
    assert f"{start}\t{end}\tCharité\tAnn <b>\n" in read(client, job, format="words")
    assert "hospital" in read(client, job, transcript_id=job["transcript_id"])
    assert (len(hits(client, job, "Charité")), hits(client, job, "hospital")) == (1, [])
    assert "<v Ann &lt;b&gt;>" in (daemon.data / "transcripts" / job["video_id"] / "transcript.vtt").read_text()
    assert "Ann <b>" not in daemon.http("GET", f"/videos/{job['video_id']}").text
    rttm = [line.split() for line in read(client, job, format="rttm").splitlines()]
    assert {(row[1], row[7]) for row in rttm} == {(job["video_id"], "Speaker_1"), (job["video_id"], "Ann_<b>")}
    again = client.run("transcribe_video", path=interview, speakers=True)
    assert (again["cached"], again["transcript_id"]) == (True, edit["transcript_id"])

    clip = client.call("get_clip", video_id=job["video_id"], start_ms=int(start), end_ms=int(end))
    assert daemon.http("GET", clip["url"].removeprefix(daemon.url)).headers["content-type"] == "audio/mp4"


def test_speakers_are_added_to_stored_and_corrected_words(daemon, client, interview):
    plain = client.run("transcribe_video", path=interview, language="en")
    assert "speakers" in refusal(client, "read_transcript", video_id=plain["video_id"], format="rttm").message
    client.call("edit_transcript", video_id=plain["video_id"], replace=[{"from": "river", "to": "Thames"}])
    windows = daemon.metric("batch_windows_total")
    for count, expected in (True, ALTERNATING), (1, ["Speaker 1"]), (2, ALTERNATING):
        job = client.run("transcribe_video", video_id=plain["video_id"], speakers=count)
        assert [name for name, _ in turns(client.segments(job))] == expected
        assert words(job["text"]).count("thames") == 2
    assert daemon.metric("batch_windows_total") == windows


@pytest.mark.parametrize("layout", ["channels", "bleeding channels", "tracks"])
def test_one_voice_on_two_microphones_is_two_people(client, tmp_path, voice, layout):
    said = [voice[name] for name in ("weather", "brother", "window")]
    left = media.join(tmp_path / "left.wav", [said[0], media.duration(said[1]), said[2]])
    right = media.join(tmp_path / "right.wav", [media.duration(said[0]), said[1], media.duration(said[2])])
    mixing = {
        "channels": "-filter_complex amerge",
        "bleeding channels": "-filter_complex 'amerge,pan=stereo|c0=c0+0.1*c1|c1=0.6*c1+0.06*c0'",
        "tracks": "-map 0 -map 1",
    }
    file = media.ffmpeg(tmp_path / "call.mkv", "-i", left, "-i", right, mixing[layout], "-c:a flac")
    job = client.run("transcribe_video", path=str(file), speakers=True)
    assert [name for name, _ in turns(client.segments(job))] == ALTERNATING[:3]


def test_a_timeline_has_the_speakers_and_follows_a_correction(client, interview):
    job = client.run("prepare_video", path=interview, transcript={"speakers": 2, "segment_timestamps": False})
    assert [row[4].split(":")[0] for row in timeline(client, job)] == ALTERNATING
    names = {"Speaker 1": "Ann", "Speaker 2": "Ann"}
    client.call("edit_transcript", video_id=job["video_id"], speakers=names, replace=[{"from": "river", "to": "ships"}])
    (row,) = timeline(client, job)
    assert row[4].startswith("Ann: ") and "ships" in row[4]
    assert "ships" in Path(job["folder"], "transcript.vtt").read_text()


def test_a_range_keeps_the_clock_and_leaves_the_whole_searchable(client, interview, spoken):
    whole, start = client.run("transcribe_video", path=interview), 0.37 + media.duration(spoken[0])
    job = client.run(
        "transcribe_video", path=interview, speakers=True, range={"start_time_seconds": start}, formats=["rttm"]
    )
    assert [name for name, _ in turns(client.segments(job))] == ALTERNATING[:3]
    assert abs(float(job["text"].split()[3]) - start) < 0.5
    assert "Speaker" not in read(client, whole) and len(hits(client, whole, "river")) >= 1


def test_names_in_captions_are_speakers_and_can_be_corrected(client, interview):
    lines = ["Jon Smyth: Hello from Acme", "Ann Lee: Corp, you mean.", "Jon Smyth: Yes, Acme", "Jon Smyth: Corp."]
    Path(interview).with_suffix(".srt").write_text(srt(*lines * 3))
    captions = client.call("get_subtitles", path=interview)
    assert [name for name, _ in turns(client.segments(captions))][:3] == ["Jon Smyth", "Ann Lee", "Jon Smyth"]
    assert "captions" in refusal(client, "read_transcript", video_id=captions["video_id"], format="words").message
    changes = {"speakers": {"Jon Smyth": "John Smith"}, "replace": [{"from": "Acme Corp", "to": "ACME Inc"}]}
    assert client.call("edit_transcript", video_id=captions["video_id"], **changes)["replacements"] == 6
    assert client.call("get_subtitles", path=interview)["text"].startswith("John Smith: Hello from ACME\nAnn Lee: Inc,")


def test_the_command_and_the_openai_route_give_speakers(daemon, interview):
    for arguments in ["--speakers", interview], [interview, "--speakers"], ["--speakers", 2, interview]:
        assert "\nSpeaker 2: " in daemon.command("transcribe", *arguments, "-f", "srt").stdout
    api = openai.OpenAI(base_url=f"{daemon.url}/v1", api_key="none")
    order = {"model": "gpt-4o-transcribe-diarize", "response_format": "diarized_json"}
    heard = api.audio.transcriptions.create(file=Path(interview), **order)
    assert [name for name, _ in turns(segment.model_dump() for segment in heard.segments)] == ALTERNATING


def test_mistakes_change_nothing(client, interview):
    for count in 0, -1, 101, 1.5, "two":
        assert "speakers" in refusal(client, "transcribe_video", path=interview, speakers=count).message
    job = client.run("transcribe_video", path=interview)
    for mistake in (
        {"replace": [{"from": "river", "to": "sea"}, {"from": "hosp", "to": "x"}]},
        {"speakers": {"A": "B"}},
        {},
    ):
        assert refusal(client, "edit_transcript", video_id=job["video_id"], **mistake).code == "invalid_argument"
    assert client.call("read_transcript", video_id=job["video_id"])["transcript_id"] == job["transcript_id"]


def test_the_work_goes_on_after_a_crash(start, hub, tmp_path, interview):
    daemon, client = start(MODELSCOPE_ENDPOINT=hub, SYNC_LIMIT_SEC=0)
    long = str(media.ffmpeg(tmp_path / "long.flac", "-stream_loop 7 -i", Path(interview)))
    job = client.call("transcribe_video", path=long, speakers=True)

    def stretches():
        return [row for row in daemon.checkpoints().values() if "activity" in str(row)]

    eventually(lambda: len(stretches()) > 1)
    daemon.stop(signal.SIGKILL)
    saved = stretches()
    daemon.start()
    assert stretches()[: len(saved)] == saved
    with daemon.client() as client:
        assert [name for name, _ in turns(client.segments(client.finish(job)))] == ALTERNATING * 8
    assert daemon.metric("batch_windows_total") == 0
    eventually(lambda: not daemon.checkpoints())


def test_models_are_installed_when_needed_and_only_the_pinned_bytes_are_taken(start, hub, tmp_path, interview):
    models, forged = tmp_path / "models", tmp_path / "hub" / CHECKPOINT.relative_to(ROOT)
    models.mkdir()
    (models / "tiny").symlink_to(MODELS / "tiny")
    forged.parent.mkdir(parents=True)
    forged.write_bytes(CHECKPOINT.read_bytes()[:-1] + b"x")
    with modelscope(tmp_path / "hub") as own_hub:
        _, client = start(VIDEO_MCP_MODEL_CACHE_DIR=models, MODELSCOPE_ENDPOINT=own_hub)
        refused = refusal(client, "transcribe_video", path=interview, speakers=True)
        assert refused.code == "model_missing" and "checksum" in refused.message
        assert client.call("list_transcripts")["total"] == 0
        shutil.copy(CHECKPOINT, forged)
        assert "Speaker 2" in client.run("transcribe_video", path=interview, speakers=True)["text"]

    supplied = shutil.move(models / "speakers", tmp_path / "supplied")
    (supplied / "model.onnx").rename(supplied / "aside")
    _, client = start("supplied", VIDEO_MCP_SPEAKER_MODELS=supplied)
    assert "model.onnx is missing" in refusal(client, "transcribe_video", path=interview, speakers=True).message
    (supplied / "aside").rename(supplied / "model.onnx")
    assert json.loads(client.run("transcribe_video", path=interview, speakers=2, formats=["json"])["text"])["segments"][
        0
    ]["speaker"]
