"""What is read from pictures of code, slides and charts, after a real H.264 encode."""

import difflib
import random

import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from support import NO_WORDS, timeline, wait_for_screen_text

from rig import media

MONO, SANS, BOLD = "DejaVuSansMono.ttf", "DejaVuSans.ttf", "DejaVuSans-Bold.ttf"
# The colours of ground, comments, keywords and the rest.
THEMES = {
    "monokai": ("#272822", "#75715e", "#f92672", "#f8f8f2"),
    "one-dark": ("#282c34", "#5c6370", "#c678dd", "#abb2bf"),
    "solarized-dark": ("#002b36", "#586e75", "#859900", "#839496"),
    "terminal": ("#000000", "#555555", "#0000ff", "#ffffff"),
    "solarized-light": ("#fdf6e3", "#93a1a1", "#859900", "#657b83"),
}
CODE = [
    "// Retry three times",
    "fn upload(path: &Path) {",
    "    for attempt in range(3) {",
    "        return Client::new().send(path);",
    "    }",
    "}",
]


class Slide:
    def __init__(self, ground="white"):
        self.image = Image.new("RGB", (1280, 720), ground)
        self.draw = ImageDraw.Draw(self.image)

    def write(self, at, text, size=26, colour="black", font=SANS, **options):
        self.draw.text(at, text, colour, ImageFont.truetype(font, size), **options)

    def write_code(self, theme):
        _, comment, keyword, plain = THEMES[theme]
        for row, line in enumerate(CODE):
            first, *_ = line.split()
            colour = comment if first == "//" else keyword if first.isalpha() else plain
            end = len(line) if first == "//" else line.index(first) + len(first)
            self.write((100, 190 + 30 * row), line[:end], 20, colour, MONO)
            self.write((100, 190 + 30 * row), " " * end + line[end:], 20, plain, MONO)

    def film(self, folder):
        self.image.save(folder / "slide.png")
        options = "-t 1 -c:v libx264 -pix_fmt yuv420p"
        return str(media.ffmpeg(folder / "slide.mp4", "-loop 1 -r 5 -i", folder / "slide.png", options))


@pytest.fixture
def read(client, tmp_path):
    def read(slide, **options):
        shown = client.call("get_frames", path=slide.film(tmp_path), timestamps_ms=[400], ocr=True, **options)
        return (shown["frames"][0].get("text") or "").splitlines()

    return read


@pytest.fixture
def stored(client, tmp_path):
    def stored(slide):
        job = client.run("prepare_video", path=slide.film(tmp_path), transcript=NO_WORDS)
        wait_for_screen_text(client, job)
        return [line for row in timeline(client, job) if row[2] == "screen_text" for line in row[4].split(" ¶ ")]

    return stored


def stripped(lines):
    return [line.strip() for line in lines]


@pytest.mark.parametrize("theme", THEMES)
def test_a_block_of_code_on_a_white_slide_keeps_its_comments_keywords_and_braces(read, theme):
    slide = Slide()
    slide.write((100, 50), "Sending a file", 44)
    slide.draw.rectangle((60, 150, 900, 480), THEMES[theme][0])
    slide.write_code(theme)
    assert read(slide) == ["Sending a file", *CODE]


def test_a_crop_to_the_dark_block_is_read_alike(read):
    slide = Slide()
    slide.draw.rectangle((60, 150, 900, 480), THEMES["monokai"][0])
    slide.write_code("monokai")
    assert read(slide, crop={"x": 60, "y": 150, "width": 840, "height": 330}) == CODE


def test_a_selected_line_is_read_with_the_rest(read):
    slide = Slide(THEMES["one-dark"][0])
    slide.draw.rectangle((0, 248, 1280, 276), "#264f78")
    slide.write_code("one-dark")
    assert read(slide) == CODE


def test_a_screen_of_nothing_but_dim_text_is_stored(stored):
    slide = Slide("#282c34")
    slide.write((100, 200), "# Nothing here is bright", 16, "#5c6370", MONO)
    [line] = stored(slide)
    # The stored frame is compressed a second time, which may cost a letter.
    assert difflib.SequenceMatcher(None, line, "# Nothing here is bright").ratio() > 0.95


def test_a_shell_pipe_does_not_pass_for_the_end_of_a_line(stored):
    lines = ["cat words.txt | sort | head", "echo finished"]
    slide = Slide("#1e1e1e")
    for row, line in enumerate(lines):
        slide.write((40, 40 + 30 * row), line, 20, "#cccccc", MONO)
    assert stored(slide) == lines


@pytest.mark.parametrize("mark", ["ring", "dot", "cross", "triangle"])
def test_a_chart_gives_its_labels_and_none_of_its_marks(read, stored, mark):
    slide, chance = Slide(), random.Random(7)
    slide.write((400, 30), "Latency against load", 32)
    slide.draw.line((150, 100, 150, 600, 1150, 600), "black", 2)
    slide.draw.ellipse((200, 124, 214, 138), "#1f77b4")
    slide.write((222, 120), "Europe", 18)
    slide.write((520, 640), "Requests per second", 22)
    for _ in range(150):
        x, colour = chance.uniform(180, 1120), chance.choice(["#1f77b4", "#ff7f0e", "#2ca02c"])
        y = 520 - x / 4 + chance.gauss(0, 35)
        if mark == "cross":
            slide.draw.line((x - 5, y - 5, x + 5, y + 5, x, y, x - 5, y + 5, x + 5, y - 5), colour, 2)
        elif mark == "triangle":
            slide.draw.regular_polygon((x, y, 8), 3, fill=colour)
        else:
            slide.draw.ellipse((x - 5, y - 5, x + 5, y + 5), colour if mark == "dot" else None, colour, 2)
    labels = ["Latency against load", "Europe", "Requests per second"]
    assert stripped(read(slide)) == labels
    assert stored(slide) == labels


def test_a_ruled_table_is_read_by_rows_with_its_dark_header(read):
    rows = ["Model Size Speed", "tiny 39 32", "base 74 16", "small 244 6", "medium 769 2"]
    slide = Slide()
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells.split()):
            x, y = 80 + 250 * column, 120 + 40 * row
            slide.draw.rectangle((x, y, x + 250, y + 40), "white" if row else "#2a4a8a", "black", 2)
            slide.write((x + 12, y + 7), cell, 22, "black" if row else "white")
    assert stripped(read(slide)) == rows


def test_huge_and_small_letters_are_read_together(read):
    slide = Slide("#123a6b")
    slide.write((80, 60), "END", 300, "white", BOLD)
    slide.write((80, 450), "Thank you all", 90, "#ffcc00", BOLD)
    slide.write((80, 640), "Slides are on the course page", 18, "#99aacc")
    assert stripped(read(slide)) == ["END", "Thank you all", "Slides are on the course page"]


def test_an_outlined_caption_is_read_and_the_texture_behind_it_is_not(read):
    slide = Slide()
    blotches = Image.frombytes("RGB", (64, 36), random.Random(3).randbytes(64 * 36 * 3))
    slide.image.paste(blotches.resize(slide.image.size).filter(ImageFilter.GaussianBlur(8)))
    slide.write((300, 620), "The harbour opens at dawn", 36, "white", stroke_width=2, stroke_fill="black")
    assert read(slide) == ["The harbour opens at dawn"]


@pytest.mark.parametrize("side", [2, 16, 720])
def test_a_picture_without_text_gives_none(read, side):
    assert read(Slide("#336699"), crop={"x": 0, "y": 0, "width": side, "height": side}) == []
