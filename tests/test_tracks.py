"""All of the sound: every track and channel, and lengths that headers get wrong."""

import pytest
from support import TEXTS, assert_says, refusal, words

from rig import media

LANDMARKS = {"weather": "river", "brother": "hospital", "window": "window"}


def heard(client, path, **options):
    """The landmarks of the story's parts, as often as they were written down."""
    said = words(client.run("transcribe_video", path=str(path), **options)["text"])
    return sorted(word for word in said if word in LANDMARKS.values())


@pytest.fixture(scope="module")
def turns(tmp_path_factory, voice):
    """Two microphones, whose speakers take turns."""
    folder = tmp_path_factory.mktemp("turns")
    return media.join(folder / "1.wav", [voice["weather"], 9.3]), media.join(folder / "2.wav", [7.9, voice["brother"]])


@pytest.fixture(scope="module")
def at_once(tmp_path_factory, voice):
    folder = tmp_path_factory.mktemp("at_once")
    other = media.speak(folder / "other.wav", TEXTS["brother"], "en-us+f3")
    return media.join(folder / "1.wav", [voice["weather"], 1.3]), media.join(folder / "2.wav", [0.43, other, 0.5])


def test_a_microphone_on_the_second_track_is_heard(client, voice, tmp_path):
    file = media.ffmpeg(tmp_path / "obs.mkv", "-f lavfi -i anullsrc=d=3 -i", voice["weather"], "-map 0 -map 1")
    job = client.run("transcribe_video", path=str(file))
    assert_says(job["text"], TEXTS["weather"])
    assert (job["status"], job["warnings"]) == ("done", [])
    tracks = client.call("get_video_info", path=str(file))["audio_tracks"]
    assert [(track["audio_track"], track["channels"]) for track in tracks] == [(1, 2), (2, 1)]
    assert heard(client, file, audio_track=1) == []
    assert "1, 2" in refusal(client, "transcribe_video", path=str(file), audio_track=3).message


@pytest.mark.parametrize("speakers", ["turns", "at_once"])
@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("tracks.mp4", "-map 0 -map 1"),
        ("channels.flac", "-filter_complex amerge"),
        ("soft.flac", "-filter_complex 'amerge,pan=stereo|c0=c0|c1=0.02*c1'"),
        ("mix-and-parts.mkv", "-filter_complex [0][1]amix[mix] -map [mix] -map 0 -map 1 -c:a aac"),
        ("lfe-and-rear.flac", "-filter_complex 'amerge,pan=5.1|LFE=c0|BR=c1'"),
        ("sixteen.wav", "-filter_complex 'amerge,pan=hexadecagonal|c2=c0|c11=c1'"),
        (
            "bleed.flac",
            "-filter_complex '[0]asplit[a][b];[1]asplit[c][d];[b]adelay=4,volume=0.1[e];[d]adelay=4,volume=0.1[f];"
            "[a][f]amix[left];[c][e]amix[right];[left][right]join'",
        ),
    ],
)
def test_each_speaker_is_heard_once(client, request, tmp_path, speakers, name, layout):
    one, other = request.getfixturevalue(speakers)
    assert heard(client, media.ffmpeg(tmp_path / name, "-i", one, "-i", other, layout)) == ["hospital", "river"]


@pytest.mark.parametrize("delay", [0, 23, 240])
def test_a_copy_of_a_track_doubles_nothing(client, voice, tmp_path, delay):
    copy = f"-filter_complex [0]adelay={delay},volume=0.6[copy] -map 0 -map [copy] -c:a flac"
    job = client.run("transcribe_video", path=str(media.ffmpeg(tmp_path / "a.mkv", "-i", voice["weather"], copy)))
    assert_says(job["text"], TEXTS["weather"])


def test_of_alternatives_the_original_is_taken_or_the_language_asked_for(client, voice, tmp_path):
    inputs = [part for name in ("de", "weather", "brother") for part in ("-i", voice[name])]
    tags = (
        "-map 0 -map 1 -map 2 -c:a flac -metadata:s:0 language=ger -metadata:s:1 language=eng "
        "-metadata:s:2 language=eng -disposition:1 original -metadata:s:2 'title=Commentary by the director'"
    )
    film = media.ffmpeg(tmp_path / "film.mkv", *inputs, tags)
    original = client.run("transcribe_video", path=str(film))
    assert_says(original["text"], TEXTS["weather"])
    assert "1 (de), 3 (en, commentary)" in original["warnings"][0]
    assert "damen" in words(client.run("transcribe_video", path=str(film), language="de")["text"])
    assert heard(client, film, audio_track=3) == ["hospital"]
    assert client.run("transcribe_video", path=str(film), audio_track=2)["cached"]
    prepared = client.run("prepare_video", path=str(film), transcript={"audio_track": 3})
    assert "hospital" in prepared["text"]


def test_a_broadcast_that_changes_its_channels_keeps_its_times(client, voice, tmp_path):
    pieces = []
    for name, layout in [("weather", "stereo"), ("brother", "5.1"), ("window", "stereo")]:
        options = f"-af apad,aformat=cl={layout} -t 9.6 -ar 48000 -c:a ac3"
        pieces.append(f"file {media.ffmpeg(tmp_path / f'{name}.ts', '-i', voice[name], options)}\n")
    (tmp_path / "list").write_text("".join(pieces))
    file = media.ffmpeg(tmp_path / "tv.ts", "-f concat -safe 0 -i", tmp_path / "list", "-c copy")
    segments = client.segments(client.run("transcribe_video", path=str(file)))
    starts = [
        next(one["start"] for one in segments if word in one["text"]) for word in ("weather", "brother", "Please")
    ]
    assert starts == pytest.approx([0, 9.6, 19.2], abs=0.4)


@pytest.mark.parametrize(
    ("name", "options", "pieces"),
    [
        ("vbr.mp3", "-ar 44100 -q:a 2 -write_xing 0", 1),
        ("raw.aac", "", 1),
        ("unfinished.avi", "-ar 44100 -c:a mp3 -seekable 0", 1),
        ("joined.mp3", "-ar 44100 -q:a 4", 2),
        ("joined.ogg", "", 2),
        ("joined.ts", "-ar 48000", 2),
    ],
)
def test_a_length_that_was_only_estimated_is_measured(client, voice, tmp_path, name, options, pieces):
    halves = [
        media.join(tmp_path / "1.wav", [voice["weather"], 31.7]),
        media.join(tmp_path / "2.wav", [1, voice["brother"]]),
    ]
    whole = media.join(tmp_path / "whole.wav", [3.1, *halves] if name == "raw.aac" else halves)
    sources = halves if pieces == 2 else [whole]
    file = tmp_path / name
    file.write_bytes(
        b"".join(media.ffmpeg(tmp_path / f"piece-{name}", "-i", one, options).read_bytes() for one in sources)
    )
    length = media.duration(whole)
    assert client.call("get_video_info", path=str(file))["duration_sec"] == pytest.approx(length, abs=0.35)
    assert heard(client, file, range={"start_time_seconds": length - 12}) == ["hospital"]
    assert heard(client, file, range={"end_time_seconds": length - 12}) == ["river"]
    assert client.run("transcribe_video", path=str(file))["status"] == "done"
