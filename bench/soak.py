"""Many clients mix every tool against one daemon on loopback, for a fixed time.

They speak MCP over plain connections, since fifty copies of the Python client would measure Python.
"""

import argparse
import http.client
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from bench.common import milliseconds, recordings, report
from rig import media
from rig.daemon import Daemon, Json, install_model
from rig.youtube import FakeYoutube, json3

# Other clients delete what this one was about to use.
EXPECTED = {"not_found", "in_use", "not_ready", "busy"}
HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}


class Visitor:
    def __init__(self, daemon: Daemon, seed: int) -> None:
        self.connection = http.client.HTTPConnection(daemon.url.removeprefix("http://"), timeout=120)
        self.chance = random.Random(seed)
        self.outcomes: Counter[str] = Counter()
        self.status_seconds: list[float] = []

    def call(self, tool: str, **arguments: Any) -> Json:
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        started = time.perf_counter()
        self.connection.request("POST", "/mcp", json.dumps(message), HEADERS)
        result = json.loads(json.load(self.connection.getresponse())["result"]["content"][0]["text"])
        if tool == "get_job_status":
            self.status_seconds.append(time.perf_counter() - started)
        error = result.get("error")
        self.outcomes[
            "ok" if not error else error["code"] if error["code"] in EXPECTED else f"UNEXPECTED {tool}: {error}"
        ] += 1
        return result

    def follow(self, job: Json) -> Json:
        while job.get("status") in ("queued", "running"):
            time.sleep(0.5)
            job = self.call("get_job_status", job_id=job["job_id"])
        return job

    def visit(self, sources: list[Json], playlist: str) -> None:
        chance = self.chance
        source = chance.choice(sources)
        video_id = self.call("get_video_info", **source).get("video_id", "missing0000")
        self.call("get_subtitles", **source)
        self.call("search_videos", query=chance.choice(["the time", "caption words", "latency"]))
        self.call("list_transcripts")
        draw = chance.random()
        if draw < 0.35:
            self.follow(self.call("transcribe_video", **source, force=chance.random() < 0.3))
            self.call("read_transcript", video_id=video_id, format=chance.choice(["txt", "srt", "timed"]))
        elif draw < 0.7:
            job = self.follow(self.call("prepare_video", **source, range={"start_time_seconds": chance.randrange(3)}))
            if job_id := job.get("job_id"):
                self.call("read_timeline", job_id=job_id)
                self.call("preview_frames", job_id=job_id)
                self.call("get_frames", job_id=job_id, frame_ids=["f_000001"])
                self.call("delete_job", job_id=job_id)
        elif draw < 0.8:
            self.call("get_frames", **source, timestamps_ms=[chance.randrange(15_000)])
        elif draw < 0.84:
            self.follow(self.call("add_playlist", url=playlist))
        elif draw < 0.86:
            self.call("doctor")
        elif draw < 0.9:
            self.call("delete_video", video_id=video_id)
        time.sleep(chance.uniform(0, 6))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="recordings")
    parser.add_argument("--clients", type=int, default=50)
    parser.add_argument("--minutes", type=float, default=10)
    args = parser.parse_args()
    install_model("tiny")
    with tempfile.TemporaryDirectory() as name, FakeYoutube(Path(name)) as youtube:
        scratch, slides = Path(name), Path(name, "slides.mp4")
        subprocess.run([sys.executable, "-m", "rig.make_lecture", slides, "--minutes=0.4", "--height=360"], check=True)
        files = [
            media.ffmpeg(scratch / f"{n}.mp4", "-i", slides, "-i", sound, "-t 20 -c:v copy")
            for n, sound in enumerate(recordings(args.folder))
        ]
        captions = [{"language": "en", "files": {"json3": json3(["Some caption words"] * 9)}}]
        ids = [
            youtube.add(f"soak{n:07}", [{"itag": 18, "file": file}], captions, duration=20)
            for n, file in enumerate(files[:4])
        ]
        sources: list[Json] = [*({"path": str(file)} for file in files), *({"url": video_id} for video_id in ids)]
        playlist = youtube.playlist("PLsoak0000001", ids)
        settings = {
            "VIDEO_MCP_ALLOW_DIRS": scratch,
            "VIDEO_MCP_YTDLP": youtube.command,
            "VIDEO_MCP_SEMANTIC_SEARCH": "on",
        }
        with Daemon(scratch, SYNC_LIMIT_SEC=0, **settings) as daemon, ThreadPoolExecutor(args.clients) as pool:
            deadline = time.monotonic() + 60 * args.minutes

            def stay(visitor: Visitor) -> Visitor:
                while time.monotonic() < deadline:
                    visitor.visit(sources, playlist)
                return visitor

            staying, memory = pool.map(stay, [Visitor(daemon, seed) for seed in range(args.clients)]), []
            for _ in range(10):
                time.sleep(6 * args.minutes)
                memory.append(round(daemon.memory_mb()))
            visitors = list(staying)
            statuses = [sample for visitor in visitors for sample in visitor.status_seconds]
            report("calls", **sum((visitor.outcomes for visitor in visitors), Counter()))
            report(
                "get_job_status, ms",
                calls=len(statuses),
                p50=milliseconds(statuses, 0.5),
                p99=milliseconds(statuses, 0.99),
            )
            report("memory at each tenth of the time", mb=memory)
            long = shutil.copy(media.join(scratch / "long.flac", recordings(args.folder) * 3), scratch / "queued.flac")
            answers = [visitors[0].call("transcribe_video", path=str(long)) for _ in range(210)]
            report(
                "210 jobs at once", **Counter(answer.get("status") or answer["error"]["message"] for answer in answers)
            )


if __name__ == "__main__":
    main()
