"""A file's id follows its bytes, and nothing else."""

import hashlib
import json
import os
import re
import shutil
from pathlib import Path

import pytest
from support import refusal, srt

from rig import media

SAMPLE_BYTES = 64 << 10


@pytest.fixture
def original(tmp_path, voice):
    """The sentence about the hospital lies between the parts that format 1 sampled."""
    return media.join(tmp_path / "original.wav", [3, voice["brother"], 22, voice["weather"], 3])


def redact(original, out):
    """Silences that sentence, and keeps the size and the time of writing."""
    content, written = bytearray(original.read_bytes()), original.stat()
    content[80_000:400_000] = bytes(320_000)
    out.write_bytes(content)
    os.utime(out, ns=(written.st_atime_ns, written.st_mtime_ns))
    return out


def store_as_format_1(data, file):
    """Returns the id that format 1 gave the file, under which it now has a transcript."""
    content, seconds, nanoseconds = file.read_bytes(), *divmod(file.stat().st_mtime_ns, 10**9)
    last = len(content) - SAMPLE_BYTES
    samples = b"".join(content[start : start + SAMPLE_BYTES] for start in (0, last // 2, last))
    video_id = (
        "local-" + hashlib.sha256(f"{len(content)} {seconds} {nanoseconds}\n".encode() + samples).hexdigest()[:16]
    )
    fixture = Path(__file__).with_name("fixtures") / "library-1/data/transcripts/local-4b53831423bd36d2"
    folder = shutil.copytree(fixture, data / "transcripts" / video_id)
    for record in (folder / "video.json", *folder.glob("*/meta.json")):
        fields = json.loads(record.read_text()) | {"video_id": video_id}
        if "title" in fields:
            fields |= {"size_bytes": len(content), "path": str(file), "duration_sec": media.duration(file)}
        record.write_text(json.dumps(fields))
    return video_id


def id_of(client, file):
    return client.call("get_video_info", path=str(file))["video_id"]


def bytes_read(daemon):
    return int(re.findall(r"rchar: (\d+)", Path(f"/proc/{daemon.process.pid}/io").read_text())[0])


@pytest.mark.parametrize("name", ["redacted.wav", "original.wav"])
def test_a_redacted_file_never_gets_the_originals_words(start, original, name):
    _, client = start()
    first = client.run("transcribe_video", path=str(original))
    second = client.run("transcribe_video", path=str(redact(original, original.with_name(name))))
    assert "hospital" in first["text"] and "hospital" not in second["text"] and "river" in second["text"]
    assert second["video_id"] != first["video_id"] and second["title"] == Path(name).stem


def test_an_id_does_not_lead_to_a_file_that_was_edited_in_place(start, original):
    _, client = start()
    video_id = id_of(client, original)
    redact(original, original)
    assert refusal(client, "transcribe_video", video_id=video_id).code == "source_gone"


def test_a_copy_and_an_upload_find_the_transcript(start, original, tmp_path):
    daemon, client = start()
    first = client.run("transcribe_video", path=str(original))
    copy = shutil.copyfile(original, tmp_path / "copy.wav")
    original.unlink()
    again = client.run("transcribe_video", path=str(copy))
    assert again["cached"] and again["transcript_id"] == first["transcript_id"]
    assert daemon.http("POST", "/v1/videos", content=copy.read_bytes()).json()["video_id"] == first["video_id"]


def test_copies_keep_their_own_captions_and_output_files(start, original, tmp_path):
    daemon, client = start()
    copies = []
    for name in ("one", "two", "three"):
        (tmp_path / name).mkdir()
        copies.append(shutil.copyfile(original, tmp_path / name / "talk.wav"))
        copies[-1].with_suffix(".srt").write_text(srt(name))
    for copy in copies * 2:
        assert client.call("get_subtitles", path=str(copy))["text"].strip() == copy.parent.name
    written = daemon.command("transcribe", "-o", tmp_path / "out", *copies, check=True).stdout.split()
    assert len(set(written)) == 3 and all("hospital" in Path(file).read_text() for file in written)


def test_a_known_file_is_neither_read_nor_probed_again(start, tmp_path):
    large = media.ffmpeg(tmp_path / "large.wav", "-f lavfi -i anullsrc=r=48000:cl=stereo -t 1234.5")
    programs = tmp_path / "programs"
    programs.mkdir()
    for name in ("ffmpeg", "ffprobe"):
        (programs / name).symlink_to(shutil.which(name))
    daemon, client = start(PATH=programs)
    video_id = id_of(client, large)
    (programs / "ffprobe").unlink()
    assert client.run("transcribe_video", path=str(large), range={"end_time_seconds": 1})["status"] == "done"
    daemon.stop()
    daemon.start()
    with daemon.client() as client:
        assert id_of(client, large) == video_id
    # The model is read at each start, and is a third of this file.
    assert bytes_read(daemon) < large.stat().st_size


@pytest.mark.parametrize("first_seen", ["original", "copy", "twin"])
def test_a_format_1_id_stays_with_its_bytes(start, original, tmp_path, first_seen):
    old_id = store_as_format_1(tmp_path / "own/data", original)
    copy, twin = shutil.copyfile(original, tmp_path / "copy.wav"), redact(original, tmp_path / "twin.wav")
    daemon, client = start()
    id_of(client, {"original": original, "copy": copy, "twin": twin}[first_seen])
    assert id_of(client, original) == id_of(client, copy) == old_id != id_of(client, twin)
    assert client.call("get_video_info", path=str(twin))["transcripts"] == []
    original.unlink()
    daemon.stop()
    daemon.start()
    with daemon.client() as client:
        assert id_of(client, twin) != old_id
        assert client.call("read_transcript", video_id=id_of(client, copy))["text"]


def test_a_format_1_id_follows_a_file_that_moved_before_the_upgrade(start, original, tmp_path):
    old_id = store_as_format_1(tmp_path / "own/data", original)
    _, client = start()
    assert id_of(client, original.rename(tmp_path / "moved.wav")) == old_id
    assert "hospital" in client.run("transcribe_video", video_id=old_id, force=True)["text"]
