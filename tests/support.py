import base64
import difflib
import io
import json
import re
import time
from pathlib import Path

import pytest
from PIL import Image

from rig.daemon import ToolError

TEXTS = {
    "weather": "The weather is very nice today. We are going to walk down to the river and look at the boats.",
    "brother": "My brother works in a hospital in the city. He likes to read books about history in the evening.",
    "window": "Please remember to close the window before you leave the house. Thank you for listening to this story.",
    "de": "Guten Morgen meine Damen und Herren. Heute sprechen wir über die Geschichte von Deutschland und Europa.",
    "es": "Buenos días a todos. Hoy vamos a hablar de la historia de España y de la cultura de nuestro país.",
}
STORY = " ".join(TEXTS[name] for name in ("weather", "brother", "window"))
NO_WORDS = {"policy": "none"}


def words(text):
    return re.findall(r"\w+", text.lower())


def assert_says(text, expected, least=0.9):
    likeness = difflib.SequenceMatcher(None, words(text), words(expected), autojunk=False).ratio()
    assert likeness >= least, f"{text!r} is not {expected!r}"


def refusal(client, tool, **arguments):
    with pytest.raises(ToolError) as raised:
        result = client.call(tool, **arguments)
        if "status" in result:
            client.run("get_job_status", job_id=result["job_id"])
    return raised.value


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return outcome


def frames(job):
    return json.loads(Path(job["folder"], "frames.json").read_text())["frames"]


def times(job):
    return [frame["time_ms"] for frame in frames(job)]


def picture(job, index=0):
    return Image.open(Path(job["folder"], frames(job)[index]["file"]))


def images(result):
    return [Image.open(io.BytesIO(base64.b64decode(block.data))) for block in result["blocks"] if block.type == "image"]


def assert_colour(image, point, expected, tolerance=30):
    found = image.convert("RGB").getpixel(point)
    assert all(abs(one - other) <= tolerance for one, other in zip(found, expected, strict=True)), found


def timeline(client, job):
    page = client.call("read_timeline", job_id=job["job_id"])
    return [row.split("\t") for row in client.text(page).splitlines()]


def wait_for_screen_text(client, job):
    eventually(lambda: client.call("read_timeline", job_id=job["job_id"])["screen_text"] == "done")


def srt(*lines):
    cues = (f"{n + 1}\n00:00:{2 * n:02},000 --> 00:00:{2 * n + 2:02},000\n{line}\n" for n, line in enumerate(lines))
    return "\n".join(cues)
