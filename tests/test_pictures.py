"""Hard pictures. Set OTHER_FFMPEG to a folder with another ffmpeg and ffprobe to run them on that too."""

import os
import shutil
from pathlib import Path

import pytest
from PIL import Image, ImageDraw, ImageFont
from support import NO_WORDS, assert_colour, frames, images, picture, refusal, times

from rig import media
from rig.daemon import Daemon
from rig.score_frames import score

RED, BLUE = (255, 0, 0), (0, 0, 255)
HALVES = "-f lavfi -i color=red:s=320x180:d=1,drawbox=x=160:w=160:h=180:c=blue:t=fill"


FFMPEGS = {"system": ""} | ({"other": os.environ["OTHER_FFMPEG"]} if "OTHER_FFMPEG" in os.environ else {})


@pytest.fixture(scope="module", params=FFMPEGS.values(), ids=FFMPEGS.keys())
def daemon(request, tmp_path_factory, files):
    path = os.pathsep.join(filter(None, [request.param, os.environ["PATH"]]))
    with Daemon(tmp_path_factory.mktemp("daemon"), VIDEO_MCP_ALLOW_DIRS=files, PATH=path, LOG_LEVEL="debug") as running:
        yield running


def prepare(client, path, **options):
    return client.run("prepare_video", path=str(path), transcript=NO_WORDS, **options)


def page(lines, top=20):
    image = Image.new("RGB", (640, 360), "white")
    for index, line in enumerate(lines):
        ImageDraw.Draw(image).text((30, top + 26 * index), line, "black", ImageFont.truetype("DejaVuSansMono.ttf", 18))
    return image


def film(out, pictures):
    """Ten pictures a second."""
    raw = out.with_suffix(".rgb")
    raw.write_bytes(b"".join(image.tobytes() for image in pictures))
    media.ffmpeg(out, "-f rawvideo -pix_fmt rgb24 -s 640x360 -r 10 -i", raw, "-preset veryfast -pix_fmt yuv420p")
    raw.unlink()
    return out


def test_a_lecture_is_skimmed_and_its_sound_transcribed(daemon, client, lecture):
    job = client.run("prepare_video", path=str(lecture[0]))
    found = score(lecture[1], times(job))
    assert found["pictures"][0] == found["pictures"][1] == found["frames"] and "hospital" in job["text"]
    assert "trusted=true" in daemon.log and "thoroughly" not in daemon.log
    client.call("delete_job", job_id=job["job_id"])


@pytest.mark.parametrize(("name", "offset"), [("a.mp4", 0), ("a.mkv", 0), ("late.mkv", 100), ("late.ts", 100)])
def test_times_are_a_players_with_a_variable_rate_and_a_late_clock(client, tmp_path, name, offset):
    blue = "drawbox=c=blue:t=fill:enable='between(t,7,11.85)'"
    source = f'-f lavfi -i "color=red:s=320x180:r=10:d=12,{blue},drawgrid=w=100:h=100:t=4"'
    video = media.ffmpeg(
        tmp_path / name,
        source,
        f"-vf \"select='lt(t,1)+eq(n,70)+gt(t,11)'\" -fps_mode vfr -c:v libx264 -bf 0 -output_ts_offset {offset}",
    )
    job = prepare(client, video)
    assert times(job)[0] < 1000 and 7000 <= times(job)[1] < 11900
    assert_colour(picture(job, 1), (50, 50), BLUE)
    shown = client.call("get_frames", path=str(video), timestamps_ms=[6900, 7000])
    assert [frame["time_ms"] for frame in shown["frames"]] == [900, 7000]
    assert_colour(images(shown)[0], (50, 50), RED)
    assert_colour(images(shown)[1], (50, 50), BLUE)
    assert times(prepare(client, video, range={"start_time_seconds": 3, "end_time_seconds": 5})) == [3000]


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_rotation_is_as_ffmpeg_itself_shows_it(client, tmp_path, degrees):
    plain = media.ffmpeg(tmp_path / "plain.mp4", HALVES)
    # Written into the track's matrix, since no one option does this in every version of ffmpeg.
    one, minus, data = 0x10000, -0x10000, bytearray(plain.read_bytes())
    a, b, c, d = {90: (0, one, minus, 0), 180: (minus, 0, 0, minus), 270: (0, minus, one, 0)}[degrees]
    matrix = data.rindex(b"tkhd") + 44
    data[matrix : matrix + 20] = b"".join(value.to_bytes(4, signed=True) for value in (a, b, 0, c, d))
    plain.write_bytes(data)
    expected, found = (
        Image.open(media.ffmpeg(tmp_path / "a.png", "-i", plain, "-frames:v 1")),
        picture(prepare(client, plain)),
    )
    assert found.size == expected.size == ((320, 180) if degrees == 180 else (180, 320))
    assert_colour(found, (20, 20), expected.getpixel((20, 20)))


def test_pixels_that_are_not_square(client, tmp_path):
    assert picture(prepare(client, media.ffmpeg(tmp_path / "a.mp4", HALVES, "-vf scale=240:180,setsar=4/3"))).size == (
        320,
        180,
    )


@pytest.mark.parametrize(("curve", "white"), [("smpte2084", 573), ("arib-std-b67", 721)])
def test_hdr_white_is_white_and_not_grey(client, tmp_path, curve, white):
    source = f"-f lavfi -i color=s=320x180:d=0.2,format=yuv420p10le,geq={white}:512:512"
    video = media.ffmpeg(
        tmp_path / "a.mp4", source, f"-vf setparams=color_trc={curve}:color_primaries=bt2020:colorspace=bt2020nc"
    )
    assert_colour(picture(prepare(client, video)), (50, 50), (240, 240, 240), 12)


def test_cover_art_is_not_video(client, voice, tmp_path):
    cover = media.ffmpeg(tmp_path / "cover.jpg", "-f lavfi -i color=lime:s=800x800 -frames:v 1")
    song = media.ffmpeg(tmp_path / "a.mp3", "-i", voice["brother"], "-i", cover, "-map 0 -map 1 -c:v copy")
    job = client.run("prepare_video", path=str(song))
    assert job["frame_count"] == 0 and "no picture" in job["warnings"][0] and "hospital" in job["text"]
    both = media.ffmpeg(
        tmp_path / "a.mp4", "-i", cover, HALVES, "-map 0 -map 1 -c:v:0 copy -disposition:v:0 attached_pic"
    )
    assert_colour(picture(prepare(client, both)), (20, 20), RED)


def test_more_changes_than_the_limit_are_spread_to_the_end(client, tmp_path):
    slides = [page([f"{n * 7919 * (row + 3):x} " * (1 + (n + row) % 4) for row in range(6)]) for n in range(1, 31)]
    job = prepare(
        client,
        film(tmp_path / "a.mp4", [slide for slide in slides for _ in range(20)]),
        sampling={"request_max_frames": 6},
    )
    assert [time // 2000 for time in times(job)] == [0, 6, 12, 17, 23, 29]
    assert job["frames_left_out"] == 24 and "left out" in job["warnings"][0]


@pytest.mark.parametrize(
    "source", ["color=black:d=20", "testsrc2=d=0.04", "smptebars=d=20", "testsrc2=d=8,scroll=h=0.01"]
)
def test_with_no_cut_there_is_still_a_frame(client, tmp_path, source):
    assert (
        1
        <= prepare(client, media.ffmpeg(tmp_path / "a.mp4", f"-f lavfi -i {source}"))["frame_count"]
        <= (4 if "scroll" in source else 1)
    )


@pytest.mark.parametrize("steps", [5, 15, 40])
def test_a_cross_fade_is_never_kept(client, tmp_path, steps):
    one, other = (
        page(["The first slide", "has two lines"]),
        page(["Another one follows", "with other words", "and more of them"], 100),
    )
    fade = [Image.blend(one, other, (step + 1) / (steps + 1)) for step in range(steps)]
    first, second = times(prepare(client, film(tmp_path / "a.mp4", [one] * 30 + fade + [other] * 30)))
    assert first < 3000 and second >= 3000 + 100 * steps


def test_pen_marks_are_kept_at_their_fullest(client, tmp_path):
    board, pictures = page(["A diagram"]), []
    for step in range(100):
        x, y = 40 + step % 25 * 22, 100 + step // 25 * 60
        ImageDraw.Draw(board).line([(x, y), (x + 10, y + 25), (x + 22, y)], "blue", 3)
        pictures.append(board.copy())
    job = prepare(
        client, film(tmp_path / "a.mp4", [page(["A diagram"])] * 20 + pictures + [page(["Next topic here"], 200)] * 30)
    )
    scenes = [frame["time_ms"] for frame in frames(job) if frame["reason"] == "scene"]
    assert any(11_600 <= time < 12_000 for time in scenes) and scenes[-1] >= 12_000 and job["frame_count"] <= 7


def test_scrolling_code_is_kept_where_it_rests(client, tmp_path):
    code = [f"{'    ' * (n % 3)}let value_{n * n} = compute({n * 37 % 101}{', x' * (n % 5)});" for n in range(60)]
    tops = (
        [0] * 30 + [-17 * n for n in range(1, 16)] + [-260] * 30 + [-260 - 17 * n for n in range(1, 16)] + [-520] * 30
    )
    kept = times(prepare(client, film(tmp_path / "a.mp4", [page(code, top) for top in tops])))
    assert [tops[time // 100] for time in kept] == [0, -260, -520]


def test_code_can_be_copied_from_a_frame(client, tmp_path):
    code = ["def total(items):", "    for item in items:", "        print(item)", "    return len(items)"]
    shown = client.call(
        "get_frames", path=str(film(tmp_path / "a.mp4", [page(code)] * 5)), timestamps_ms=[200], ocr=True
    )
    assert shown["frames"][0]["text"].replace(" (", "(").splitlines() == code


def test_an_ffmpeg_that_fails_is_an_error(start, lecture, tmp_path):
    (tmp_path / "ffprobe").symlink_to(shutil.which("ffprobe"))
    for status in (1, 0):
        Path(tmp_path, "ffmpeg").write_text(f"#!/bin/sh\necho broken >&2\nexit {status}\n")
        Path(tmp_path, "ffmpeg").chmod(0o755)
        daemon, client = start(f"own{status}", PATH=tmp_path)
        for tool in ("prepare_video", "transcribe_video"):
            assert refusal(client, tool, path=str(lecture[0])).code == "tool_missing"
        assert daemon.leftovers() == [] and not list(daemon.data.glob("cache/shelf/*"))


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.ts"])
def test_each_frame_keeps_its_own_size(client, tmp_path, name):
    sizes, pieces = [(320, 180), (1280, 720), (360, 640), (854, 480)], []
    for number, (width, height) in enumerate(sizes):
        slide = f"drawbox=x=iw*{number}/5:y=ih/3:w=iw/5:h=ih/3:c=red:t=fill"
        source = f"-f lavfi -i color=white:s={width}x{height}:r=10:d=3 -vf {slide} -preset veryfast"
        pieces.append(f"file {media.ffmpeg(tmp_path / f'{number}.ts', source)}\n")
    (tmp_path / "list").write_text("".join(pieces))
    video = media.ffmpeg(tmp_path / name, "-f concat -safe 0 -i", tmp_path / "list", "-c copy")
    shown = images(client.call("get_frames", path=str(video), timestamps_ms=[1500, 4500, 7500, 10500]))
    assert [image.size for image in shown] == sizes
    for number, image in enumerate(shown):
        assert_colour(image, (image.width * (2 * number + 1) // 10, image.height // 2), RED)
    job = prepare(client, video, images={"sizing": {"mode": "original"}, "contact_sheets": {}})
    assert [picture(job, index).size for index in range(job["frame_count"])] == sizes


@pytest.mark.parametrize("changed", ["Dose: 70 mg", "Dose: 10 mg!", "Dose: 1. mg"])
def test_a_small_change_that_stays_gets_a_frame(client, tmp_path, changed):
    first, second = (page(["Morning", line, "With food"]) for line in ("Dose: 10 mg", changed))
    kept = times(prepare(client, film(tmp_path / "a.mp4", [first] * 73 + [second] * 61)))
    assert len(kept) == 2 and kept[0] < 7300 <= kept[1]


def test_a_pointer_that_rests_and_a_caret_get_none(client, tmp_path):
    lines, pictures = [f"Line {number} of a slide that is full of words" for number in range(8)], []
    places = [(500, 300)] * 30 + [(500 - 30 * step, 300 - 18 * step) for step in range(12)]
    places += [(170, 100)] * 35 + [(175, 103)] * 30 + [(90, 50)] * 35 + [(560, 330)] * 30
    for step, (x, y) in enumerate(places):
        pictures.append(page(lines))
        draw = ImageDraw.Draw(pictures[-1])
        draw.polygon([(x, y), (x, y + 11), (x + 7, y + 8)], "black", "white")
        if step // 5 % 2:
            draw.line([(470, 204), (470, 222)], "black", 2)
    assert prepare(client, film(tmp_path / "a.mp4", pictures))["frame_count"] == 1


@pytest.mark.parametrize(("lines_a_second", "by_line"), [(4, False), (3.3, True), (9, False), (-1.7, False)])
def test_every_line_that_scrolls_past_is_whole_in_a_frame(client, tmp_path, lines_a_second, by_line):
    code = [f"{'    ' * (n % 3)}let value_{n * n} = compute({n * 37 % 101}{', x' * (n * n % 7)});" for n in range(57)]
    lines = [abs(lines_a_second) * step / 10 for step in range(int(440 / abs(lines_a_second)))]
    tops = [10 - round(26 * (int(line) if by_line else line)) for line in lines][:: 1 if lines_a_second > 0 else -1]
    kept = times(prepare(client, film(tmp_path / "a.mp4", [page(code, top) for top in tops])))

    def whole_lines(tops):
        return {number for top in tops for number in range(len(code)) if 0 <= top + 26 * number <= 360 - 22}

    # The samples are a fifth of a second apart.
    assert whole_lines(tops[time // 100] for time in kept) >= whole_lines(tops[2:-2]) and len(kept) <= 9
