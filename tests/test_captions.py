"""The right captions of a local file, in the right script."""

import pytest
from support import TEXTS, assert_says, refusal, srt

from rig import media

ASS = """[Script Info]
ScriptType: v4.00+

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Dialogue: 0,0:00:01.00,0:00:02.00,Default,,0,0,0,,{\\p1}m 0 0 l 100 0{\\p0}
Dialogue: 0,0:00:03.00,0:00:04.00,Default,,0,0,0,,{\\blur3}Café
Dialogue: 1,0:00:03.00,0:00:04.00,Default,,0,0,0,,{\\bord0}Café
"""


@pytest.fixture
def film(tmp_path, voice):
    """Makes a file with these caption files embedded. Its title makes it a video of its own."""

    def film(*texts, options="", name="film.mkv"):
        inputs = []
        for number, (extension, text) in enumerate(texts):
            (tmp_path / f"{number}.{extension}").write_text(text)
            inputs += ["-i", tmp_path / f"{number}.{extension}"]
        maps = " ".join(f"-map {number}" for number in range(len(texts) + 1))
        rest = f"{maps} -c:s copy -metadata title={tmp_path.name} {options}"
        return str(media.ffmpeg(tmp_path / name, "-i", voice["weather"], *inputs, rest))

    return film


@pytest.mark.parametrize("mark", ["-disposition:s:0 forced+default", "-metadata:s:s:0 'title=Signs & Songs'", ""])
def test_a_forced_track_gives_way_to_the_whole_one(client, film, mark):
    forced = "1\n00:00:01,000 --> 00:00:02,000\n[in Klingon] Hello\n"
    path = film(("srt", forced), ("srt", srt("One", "Two", "Three")), options=mark)
    assert client.call("get_subtitles", path=path)["text"] == "One\nTwo\nThree\n"
    assert client.call("list_transcripts", query=client.call("get_video_info", path=path)["video_id"])["total"] == 1


def test_forced_captions_alone_never_stand_for_the_speech(client, film, tmp_path):
    path = film(("srt", srt("Hello")), options="-disposition:s:0 forced")
    (tmp_path / "film.en.forced.srt").write_text(srt("Hello"))
    assert client.call("get_subtitles", path=path)["available"] is False
    assert "river" in client.run("prepare_video", path=path)["text"]


def test_captions_of_only_the_start_are_marked_and_passed_over(client, voice, tmp_path):
    path = str(media.join(tmp_path / "talk.flac", [70.3, voice["weather"]]))
    (tmp_path / "talk.srt").write_text(srt("One", "Two"))
    captions = client.call("get_subtitles", path=path)
    assert captions["partial"] and "transcribe_video" in captions["note"]
    prepared = client.run("prepare_video", path=path)
    assert "river" in prepared["text"] and any("cover little" in warning for warning in prepared["warnings"])
    assert_says(client.call("read_transcript", video_id=captions["video_id"])["text"], TEXTS["weather"])


@pytest.mark.parametrize(
    ("extension", "text", "expected"),
    [
        ("ass", ASS, "Café\n"),
        ("vtt", "WEBVTT\n\n00:01.000 --> 00:03.000\n<v Guest Two>I will.</v>\n", "Guest Two: I will.\n"),
    ],
)
def test_an_embedded_track_reads_like_its_file(client, film, extension, text, expected):
    assert client.call("get_subtitles", path=film((extension, text)))["text"] == expected


def test_a_legacy_code_page_is_refused_by_name(client, film, tmp_path):
    (tmp_path / "film.ass").write_bytes(ASS.encode("cp1252"))
    assert "UTF-8" in refusal(client, "get_subtitles", path=film()).message


def test_each_script_gets_its_own_track_and_a_search_finds_both(client, film):
    simplified, traditional = "头发的发展历史", "我們討論經濟發展"
    titles = "-metadata:s:s language=chi -metadata:s:s:0 title=简体 -metadata:s:s:1 title=Traditional"
    path = film(("srt", srt(simplified)), ("srt", srt("一", "二", traditional)), options=titles)
    assert client.call("get_video_info", path=path)["subtitles_manual"] == ["zh-Hans", "zh-Hant"]
    assert traditional in client.call("get_subtitles", path=path, lang="zh-TW")["text"]
    captions = client.call("get_subtitles", path=path, lang="zh-CN")
    assert captions["text"] == f"{simplified}\n"
    for query, found in [("頭髮", simplified), ('"讨论经济发展"', traditional)]:
        (hit,) = client.call("search_videos", query=query, video_id=captions["video_id"])["hits"]
        assert found in hit["text"] and hit["match"] == "all_words"


@pytest.mark.parametrize(
    ("have", "text", "wanted", "expected"),
    [("zh-Hans", "头发在这里", "zh-TW", "頭髮在這裡"), ("sr", "Добро јутро", "sr-Latn", "Dobro jutro")],
)
def test_the_only_track_is_written_in_the_script_asked_for(client, film, tmp_path, have, text, wanted, expected):
    (tmp_path / f"film.{have}.srt").write_text(srt(text))
    path = film()
    own = client.call("get_subtitles", path=path)
    assert own["text"] == f"{text}\n"
    assert client.call("search_videos", query=expected, video_id=own["video_id"])["hits"][0]["match"] == "all_words"
    converted = client.call("get_subtitles", path=path, lang=wanted)
    assert (converted["text"], converted["language"]) == (f"{expected}\n", wanted)
