"""The right words at the right times, on hard audio, with the real Whisper and the real Parakeet."""

import itertools
import re

import pytest
from support import STORY, TEXTS, assert_says, words

from rig import media
from rig.daemon import Daemon, install_model


@pytest.fixture(scope="module", params=["base", "auto"])
def daemon(request, tmp_path_factory, files):
    install_model(request.param)
    settings = {"WHISPER_MODEL": request.param, "VIDEO_MCP_ALLOW_DIRS": files, "LOG_LEVEL": "debug"}
    with Daemon(tmp_path_factory.mktemp("daemon"), **settings) as running:
        yield running


def transcribe(client, path, **options):
    job = client.run("transcribe_video", path=str(path), max_chars=45000, **options)
    return job, client.segments(job)


@pytest.mark.parametrize(
    "source",
    [
        "anullsrc",
        "anoisesrc=a=0.3",
        "anoisesrc=a=0.002:c=pink",
        "aevalsrc='0.2*(sin(2*PI*262*t)+sin(2*PI*(330+62*floor(mod(t,3)))*t))*exp(-3*mod(t,0.5))'",
    ],
)
def test_no_speech_gives_an_empty_transcript_and_a_note(client, tmp_path, source):
    job, segments = transcribe(client, media.ffmpeg(tmp_path / "a.wav", f'-f lavfi -t 40 -i "{source}"'))
    assert (job["status"], job["text"], segments) == ("done", "", [])
    assert "No speech" in job["note"]


def test_long_pauses_are_never_spanned(client, voice, tmp_path):
    parts = [
        voice["weather"],
        40,
        media.speak(tmp_path / "half.wav", "and then we went to the"),
        40,
        voice["brother"],
        40,
        voice["window"],
    ]
    job, segments = transcribe(client, media.join(tmp_path / "a.flac", parts))
    assert_says(job["text"], f"{TEXTS['weather']} and then we went to the {TEXTS['brother']} {TEXTS['window']}", 0.95)
    edges = list(itertools.accumulate((part if part == 40 else media.duration(part) for part in parts), initial=0))
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        inside = [segment for segment in segments if start - 1 <= segment["start"] < end]
        assert abs(inside[0]["start"] - start) < 1 and inside[-1]["end"] < end + 0.5


def test_a_repeated_line_does_not_run_away(client, voice, tmp_path):
    line = media.speak(tmp_path / "line.wav", "Please stay on the line.")
    speech = media.join(tmp_path / "speech.wav", [line, 0.4] * 8 + [voice["story"]])
    mixed = media.ffmpeg(
        tmp_path / "a.wav",
        "-i",
        speech,
        "-f lavfi -t 18 -i sine=f=440 -filter_complex amix=weights='1\\ 0.4':normalize=0",
    )
    text = " ".join(words(transcribe(client, mixed)[0]["text"]))
    assert 6 <= text.count("on the line") <= 8
    assert_says(text.rpartition("on the line")[2], STORY)


@pytest.mark.parametrize("place", [0, 1, 2])
def test_an_english_sentence_inside_german(client, voice, tmp_path, place):
    german = [
        voice["de"],
        media.speak(
            tmp_path / "more.wav",
            "Das Wetter ist heute sehr gut und wir gehen mit den Kindern in den Garten. Am Abend kommt meine Mutter.",
            "de",
        ),
    ]
    german.insert(place, media.speak(tmp_path / "en.wav", "My brother works in a hospital in the city."))
    job, _ = transcribe(client, media.join(tmp_path / "a.flac", [part for file in german for part in (file, 0.5)]))
    assert job["language"] == "de"
    assert {"morgen", "geschichte", "deutschland", "abend", "mutter"} <= set(words(job["text"]))
    # So short a sentence is heard as German, and its words may run together.
    assert any(word in job["text"].lower() for word in ("hospital", "krankenhaus")), job["text"]


def test_the_language_comes_from_speech_and_not_from_beeps(client, voice, tmp_path):
    beeps = media.ffmpeg(tmp_path / "beeps.wav", "-f lavfi -i \"aevalsrc='sin(5500*t)*lt(mod(t,1),0.3)/3':d=40\"")
    job, segments = transcribe(client, media.join(tmp_path / "a.flac", [beeps, voice["es"]]))
    assert job["language"] == "es" and segments[0]["start"] >= 39.95
    assert_says(job["text"], TEXTS["es"], 0.8)


@pytest.mark.parametrize("damage", ["pan=stereo|c0=c0|c1=-1*c0", "pan=stereo|c1=c0", "pan=5.1|FC=c0", "volume=-50dB"])
def test_odd_channels_and_levels(client, voice, tmp_path, damage):
    assert_says(
        transcribe(client, media.ffmpeg(tmp_path / "a.flac", "-i", voice["story"], "-af", damage))[0]["text"],
        STORY,
        0.95,
    )


@pytest.mark.parametrize("container", ["mkv", "mp4", "ts"])
def test_times_are_on_the_videos_clock(client, voice, tmp_path, container):
    sound = media.join(tmp_path / "sound.wav", [voice["weather"], 1, voice["brother"]])
    second = media.duration(voice["weather"]) + 1
    shift = f"\"asetpts='PTS+(5+11*gte(T,{second - 0.5}))/TB'\""
    video = media.ffmpeg(
        tmp_path / f"a.{container}",
        "-f lavfi -i color=s=64x64:d=32:r=5 -i",
        sound,
        "-af",
        shift,
        "-c:v libx264 -c:a aac",
    )
    _, segments = transcribe(client, video)
    assert segments[0]["start"] == pytest.approx(5, abs=0.5)
    assert next(segment for segment in segments if "brother" in segment["text"])["start"] == pytest.approx(
        second + 16, abs=0.5
    )
    _, later = transcribe(client, video, range={"start_time_seconds": 15})
    assert later[0]["start"] == pytest.approx(second + 16, abs=0.5)


def test_japanese_characters_stay_whole(client, tmp_path):
    spoken = media.speak(
        tmp_path / "a.wav", "こんにちは。きょうは とても いい てんき ですね。ありがとう ございます。", "ja"
    )
    job, segments = transcribe(client, spoken, language="ja", word_timestamps=True)
    assert re.search("[ぁ-ん]", job["text"]) and "\ufffd" not in job["text"]
    assert sum(len(segment["words"]) for segment in segments) > len(segments)
    for segment in segments:
        assert "".join(word["word"] for word in segment["words"]) == segment["text"].replace(" ", "")


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mp4", "-movflags faststart"), ("a.mkv", ""), ("a.mp3", ""), ("a.wav", ""), ("a.flac", ""), ("a.opus", "")],
)
def test_a_file_cut_off_is_partial_and_never_cached(client, voice, tmp_path, name, options):
    file = media.ffmpeg(tmp_path / name, "-i", voice["story"], options)
    assert transcribe(client, file)[0]["status"] == "done"
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 55 // 100])
    for _ in range(2):
        job, _ = transcribe(client, file)
        assert (job["status"], job["partial"], job["cached"]) == ("partial_success", True, False)
        assert "river" in job["text"] and "window" not in job["text"] and "breaks off" in job["warnings"][0]


def test_word_times(client, voice):
    _, segments = transcribe(client, voice["story"], word_timestamps=True)
    spoken = [word for segment in segments for word in segment["words"]]
    assert " ".join(word["word"] for word in spoken) == " ".join(segment["text"] for segment in segments)
    assert all(one["start"] <= one["end"] <= other["start"] for one, other in itertools.pairwise(spoken))
    assert next(word for word in spoken if word["word"] == "My")["start"] == pytest.approx(
        media.duration(voice["weather"]) + 1, abs=0.3
    )


def test_translation_is_stored_beside_the_original(client, voice):
    original, english = transcribe(client, voice["es"])[0], transcribe(client, voice["es"], task="translate")[0]
    assert {"history", "country"} <= set(words(english["text"]))
    assert [(job["language"], job["translated"]) for job in (original, english)] == [("es", False), ("en", True)]
    assert client.call("read_transcript", video_id=original["video_id"])["text"] == original["text"]


def test_hotwords_decide_a_spelling(client, tmp_path):
    spoken = media.speak(tmp_path / "a.wav", "Today my friend Katherine is going to visit the city.")
    assert "Kathryn" not in transcribe(client, spoken)[0]["text"]
    assert "Kathryn" in transcribe(client, spoken, hotwords=["Kathryn", "<|endoftext|>"])[0]["text"]


def test_ctranslate2_gives_the_same_words_and_times(start, voice):
    """float32 runs on the engine that the GPU uses."""
    _, client = start("int8", WHISPER_MODEL="base")
    daemon, other = start(WHISPER_MODEL="base", WHISPER_COMPUTE="float32")
    assert "compute=float32" in daemon.log
    for name in ("story", "de"):
        (ours, our_segments), (theirs, their_segments) = (
            transcribe(each, voice[name], word_timestamps=True) for each in (client, other)
        )
        assert ours["language"] == theirs["language"]
        assert_says(ours["text"], theirs["text"], 0.9)
        starts = [
            {word["word"]: word["start"] for segment in segments for word in segment["words"]}
            for segments in (our_segments, their_segments)
        ]
        assert max(abs(starts[0][word] - starts[1][word]) for word in starts[0].keys() & starts[1].keys()) < 0.3


def test_a_noise_does_not_pull_a_word_across_a_pause(client, voice, tmp_path):
    noise = media.ffmpeg(tmp_path / "noise.wav", "-i", voice["brother"], "-af atrim=0.3:0.62,areverse")
    for pause in (1.7, 19.3):
        _, segments = transcribe(client, media.join(tmp_path / f"{pause}.wav", [1, noise, pause, voice["weather"]]))
        (first,) = [segment for segment in segments if "weather" in segment["text"]]
        assert words(first["text"])[:2] == ["the", "weather"] and first["start"] == pytest.approx(1.32 + pause, abs=0.4)


def test_a_word_before_a_hesitation_keeps_its_time(client, tmp_path):
    parts = [media.speak(tmp_path / "1.wav", "Tomorrow"), 2.6, media.speak(tmp_path / "2.wav", "we will walk to town.")]
    _, segments = transcribe(client, media.join(tmp_path / "a.wav", parts), word_timestamps=True)
    assert words(segments[0]["text"]) == ["tomorrow"] and segments[0]["end"] < 1.5


@pytest.mark.parametrize(("count", "pause"), [(5, 0.7), (8, 0.45), (13, 0.3)])
def test_every_repeat_of_a_line_stays(client, voice, tmp_path, count, pause):
    line = media.speak(tmp_path / "line.wav", "Nobody knows where the road is going.")
    job, _ = transcribe(client, media.join(tmp_path / "a.wav", [line, pause] * count + [voice["weather"]]))
    assert words(job["text"]).count("nobody") == count and "river" in job["text"]


def test_a_soft_speaker_after_a_loud_one_is_heard(client, voice, tmp_path):
    soft = media.ffmpeg(tmp_path / "soft.wav", "-i", voice["brother"], "-af volume=-42dB")
    job, _ = transcribe(client, media.join(tmp_path / "a.wav", [voice["weather"], 1.9, soft, 1.9, voice["window"]]))
    assert_says(job["text"], STORY)


def test_singing_is_heard_between_speech(client, voice, tmp_path):
    chord = "0.05*(sin(2*PI*220*t)+sin(2*PI*277*t)+sin(2*PI*330*t)+0.6*sin(2*PI*440*t))"
    singer = "rubberband=tempo=0.5:pitch=1.6,chorus=0.7:0.9:55|60:0.4|0.32:0.25|0.4:2|2.3"
    mix = f"-f lavfi -i \"aevalsrc='{chord}':s=16000\" -filter_complex '[0]{singer}[v];[v][1]amix=duration=first'"
    song = media.ffmpeg(tmp_path / "song.wav", "-i", voice["brother"], mix)
    job, segments = transcribe(client, media.join(tmp_path / "a.wav", [voice["weather"], 2, song, 2, voice["window"]]))
    assert_says(job["text"], STORY, 0.85)
    assert [segment["start"] for segment in segments] == sorted(segment["start"] for segment in segments)


def test_chinese_comes_in_the_script_asked_for(client, tmp_path):
    spoken = media.speak(tmp_path / "a.wav", "wo3 men5 shi4 zhong1 guo2 ren2. xie4 xie5 ni3 men5.", "cmn-latn-pinyin")
    for tag, own, other in [("zh-CN", "们国谢", "們國謝"), ("zh-TW", "們國謝", "们国谢")]:
        job, segments = transcribe(client, spoken, language=tag, word_timestamps=True)
        written = set(job["text"] + "".join(word["word"] for segment in segments for word in segment["words"]))
        assert job["language"] == tag and written & set(own) and not written & set(other), job["text"]
