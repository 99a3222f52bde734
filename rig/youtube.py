"""Starts the fake YouTube, and puts videos on it."""

import json
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import httpx2

from rig.daemon import Json


def json3(lines: Sequence[str], seconds_each: float = 2) -> str:
    step = int(seconds_each * 1000)
    events = [
        {"tStartMs": index * step, "dDurationMs": step, "segs": [{"utf8": line}]} for index, line in enumerate(lines)
    ]
    return json.dumps({"events": events})


class FakeYoutube:
    def __init__(self, folder: Path) -> None:
        self.videos, self.command = folder / "videos", folder / "yt-dlp"
        self.videos.mkdir(parents=True)
        server = Path(__file__).with_name("fake_youtube") / "server.py"
        arguments = [
            sys.executable,
            str(server),
            str(self.videos),
            "--launcher",
            str(self.command),
            "--exit-with-stdin",
        ]
        self.process = subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self.process.stdout
        self.url = self.process.stdout.readline().strip()

    def __enter__(self) -> "FakeYoutube":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()

    def add(self, video_id: str, formats: Sequence[Json] = (), captions: Sequence[Json] = (), **fields: Any) -> str:
        """As in `video.json`, but a format's `file` is a path, and a caption's `files` hold their text."""
        folder = self.videos / video_id
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        (folder / "nothing").write_bytes(b"\0" * 100)
        for index, stream in enumerate(formats):
            (folder / f"stream{index}").symlink_to(stream["file"])
        streams = [{**stream, "file": f"stream{index}"} for index, stream in enumerate(formats)]
        tracks = []
        for index, track in enumerate(captions):
            for kind, text in track["files"].items():
                (folder / f"{index}.{kind}").write_text(text)
            tracks.append({**track, "files": {kind: f"{index}.{kind}" for kind in track["files"]}})
        video = {"formats": streams or [{"itag": 251, "file": "nothing"}], "captions": tracks, **fields}
        (folder / "video.json").write_text(json.dumps(video))
        return video_id

    def change(self, video_id: str, **fields: Any) -> None:
        file = self.videos / video_id / "video.json"
        staged = file.with_suffix(".new")
        staged.write_text(json.dumps(json.loads(file.read_text()) | fields))
        staged.replace(file)

    def playlist(self, name: str, videos: Sequence[str]) -> str:
        (self.videos / name).mkdir(exist_ok=True)
        (self.videos / name / "playlist.json").write_text(json.dumps({"title": "Talks", "videos": list(videos)}))
        return (
            f"https://www.youtube.com/{name}"
            if name.startswith("@")
            else f"https://www.youtube.com/playlist?list={name}"
        )

    def take_log(self) -> Json:
        """The requests since the last call."""
        with httpx2.Client(trust_env=False, verify=False) as http:
            return http.delete(f"{self.url}/_log").json()

    def take_counts(self) -> dict[str, int]:
        return {kind: total["requests"] for kind, total in self.take_log()["totals"].items()}
