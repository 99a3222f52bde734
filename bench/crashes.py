"""Kills the daemon at random moments during transcription and frame jobs, then checks all that it stored."""

import argparse
import difflib
import json
import os
import random
import shutil
import signal
import sqlite3
import tempfile
import time
from pathlib import Path

from PIL import Image

from bench.common import recordings, report
from rig import media
from rig.daemon import Client, Daemon, Json, install_model


def submit(client: Client, speech: Path, video: Path, folder: Path) -> list[Json]:
    """Fresh copies, so that nothing is answered from the store."""
    copies = [shutil.copyfile(file, folder / f"{time.time_ns()}{file.suffix}") for file in (speech, video)]
    return [client.call("transcribe_video", path=str(copies[0])), client.call("prepare_video", path=str(copies[1]))]


def frame_times(job: Json) -> list[int]:
    frames = json.loads(Path(job["folder"], "frames.json").read_text())["frames"]
    for frame in frames:
        Image.open(Path(job["folder"], frame["file"])).load()
    return [frame["time_ms"] for frame in frames]


def is_alive(pid: int) -> bool:
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="recordings")
    parser.add_argument("video", type=Path)
    parser.add_argument("--match", default="*")
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    install_model("base")
    chance = random.Random(args.seed)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        speech = media.join(scratch / "speech.flac", recordings(args.folder, args.match))
        with Daemon(scratch, WHISPER_MODEL="base", VIDEO_MCP_ALLOW_DIRS=scratch, SYNC_LIMIT_SEC=0) as daemon:
            with daemon.client() as client:
                said, shown = map(client.finish, submit(client, speech, args.video, scratch))
                words, times = client.text(said).lower().split(), frame_times(shown)
            jobs: list[Json] = []
            survivors = 0
            for _ in range(args.kills):
                if not daemon.metric("jobs_running"):
                    with daemon.client() as client:
                        jobs += submit(client, speech, args.video, scratch)
                time.sleep(chance.uniform(0.05, 5))
                children = daemon.children()
                daemon.stop(signal.SIGKILL)
                time.sleep(0.1)
                survivors += sum(map(is_alive, children))
                daemon.start()
            with daemon.client() as client:
                ended = [client.finish(job) for job in jobs]
                assert all(job["status"] == "done" for job in ended), [job["error"] for job in ended]
                assert all(frame_times(job) == times for job in ended[1::2])
                # Windows fall a little differently after a resume, so single words may differ. A window is about 70.
                edits = [
                    difflib.SequenceMatcher(None, words, client.text(job).lower().split(), False).get_opcodes()
                    for job in ended[::2]
                ]
                largest = max(abs((b - a) - (d - c)) for opcodes in edits for _, a, b, c, d in opcodes)
                while any(
                    client.finish(job | {"status": "running"})["screen_text"] == "pending" for job in ended[1::2]
                ):
                    time.sleep(0.5)
            leftovers = daemon.leftovers()
        for database in daemon.data.glob("*.sqlite"):
            assert sqlite3.connect(database).execute("PRAGMA integrity_check").fetchone() == ("ok",)
        assert len(os.listdir(daemon.data / "transcripts")) == len(jobs) + 2
        report(
            "kill -9",
            kills=args.kills,
            jobs_done=len(jobs),
            most_words_lost_or_added_in_a_row=largest,
            children_left=survivors,
            files_left=len(leftovers),
        )


if __name__ == "__main__":
    main()
