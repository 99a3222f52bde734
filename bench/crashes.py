"""Stops and kills the daemon at random moments of preparations and playlists, then cuts the network."""

import argparse
import difflib
import json
import random
import signal
import sqlite3
import tempfile
import time
from pathlib import Path
from typing import Any

from PIL import Image

from bench.common import recordings, report
from rig import media
from rig.daemon import Client, Daemon, Json, install_model
from rig.youtube import FakeYoutube

WHISPER_ONLY = {"policy": "whisper_only"}
# The two kinds of source then get the same frames.
PROFILE = "token_saver"
BACK_TO_BACK_SHARE = 0.3
HANGING_SECONDS = 600


class Workload:
    """Gives each job videos that the daemon has never seen, all with the same picture and sound."""

    def __init__(self, talk: Path, youtube: FakeYoutube) -> None:
        self.talk, self.youtube, self.seconds = talk, youtube, round(media.duration(talk))
        self.count = 0
        self.preparations: list[Json] = []
        self.playlists: list[Json] = []

    def new_youtube_video(self, **fields: Any) -> str:
        self.count += 1
        formats = [{"itag": 18, "file": self.talk}]
        return self.youtube.add(f"crash{self.count:06}", formats, duration=self.seconds, **fields)

    def new_file(self) -> Path:
        self.count += 1
        copy = self.talk.with_stem(str(self.count))
        return media.ffmpeg(copy, "-i", self.talk, f"-c copy -metadata comment={self.count}")

    def prepare(self, client: Client, **source: str) -> Json:
        return client.call("prepare_video", **source, optimization_profile=PROFILE, transcript=WHISPER_ONLY)

    def keep_busy(self, client: Client) -> None:
        if not self.preparations or has_ended(client, self.preparations[-1]):
            is_local = len(self.preparations) % 2 == 0
            source = {"path": str(self.new_file())} if is_local else {"url": self.new_youtube_video()}
            self.preparations.append(self.prepare(client, **source))
        if not self.playlists or has_ended(client, self.playlists[-1]):
            videos = [self.new_youtube_video() for _ in range(3)]
            url = self.youtube.playlist(f"PL{self.count:012}", videos)
            self.playlists.append(client.call("add_playlist", url=url))


class WindowLedger:
    """Every window that was seen in the journal. Each must stay as it is until its transcript is stored."""

    def __init__(self, daemon: Daemon) -> None:
        self.daemon = daemon
        self.seen: dict[tuple[str, int], tuple[Any, ...]] = {}
        self.lost: set[tuple[str, int]] = set()

    def look(self) -> None:
        now = {name: row for name, row in self.daemon.checkpoints().items() if name[0].startswith("speech-")}
        for name, row in self.seen.items():
            is_stored = any(self.daemon.data.glob(f"transcripts/{video_of(name[0])}/*/meta.json"))
            if now.get(name) != row and (name in now or not is_stored):
                self.lost.add(name)
        self.seen |= now

    def count_lost(self, client: Client) -> int:
        """Includes those whose words are not in the finished transcript."""
        for name, row in self.seen.items():
            text = client.text(client.call("read_transcript", video_id=video_of(name[0]), max_chars=45000))
            if any(segment["text"] not in text for segment in json.loads(row[0])["segments"]):
                self.lost.add(name)
        return len(self.lost)


def video_of(work_key: str) -> str:
    return work_key.removeprefix("speech-").rsplit("-", 1)[0]


def has_ended(client: Client, job: Json) -> bool:
    return client.call("get_job_status", job_id=job["job_id"])["status"] not in ("queued", "running")


def finish(client: Client, job: Json) -> Json:
    deadline = time.monotonic() + HANGING_SECONDS
    while not has_ended(client, job):
        assert time.monotonic() < deadline, f"{job['job_id']} hangs"
        time.sleep(0.2)
    ended = client.call("get_job_status", job_id=job["job_id"])
    assert ended["status"] == "done", ended
    return ended


def frame_times(job: Json) -> list[int]:
    frames = json.loads(Path(job["folder"], "frames.json").read_text())["frames"]
    for frame in frames:
        Image.open(Path(job["folder"], frame["file"])).load()
    return [frame["time_ms"] for frame in frames]


def words_of(client: Client, video_id: str) -> list[str]:
    return client.text(client.call("read_transcript", video_id=video_id, max_chars=45000)).lower().split()


def longest_gap(expected: list[str], found: list[str]) -> int:
    """Windows fall a little differently after a resume, so single words may differ. A window has about 70."""
    edits = difflib.SequenceMatcher(None, expected, found, autojunk=False).get_opcodes()
    return max(abs((b - a) - (d - c)) for _, a, b, c, d in edits)


def is_alive(pid: int) -> bool:
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def interrupt(daemon: Daemon, workload: Workload, signals: list[signal.Signals], chance: random.Random) -> None:
    with daemon.client() as client:
        undisturbed = finish(client, workload.prepare(client, path=str(workload.talk)))
        words, times = words_of(client, undisturbed["video_id"]), frame_times(undisturbed)
    ledger = WindowLedger(daemon)
    survivors = back_to_back = 0
    for how in signals:
        if workload.playlists and chance.random() < BACK_TO_BACK_SHARE:
            back_to_back += 1
            time.sleep(chance.uniform(0, 0.1))
        else:
            with daemon.client() as client:
                workload.keep_busy(client)
            time.sleep(chance.uniform(0.1, 4))
        ledger.look()
        children = daemon.children()
        daemon.stop(how)
        time.sleep(0.1)
        survivors += sum(map(is_alive, children))
        ledger.look()
        daemon.start()
    with daemon.client() as client:
        prepared = [finish(client, job) for job in workload.preparations]
        listed = [video for job in workload.playlists for video in finish(client, job)["videos"]]
        assert all(frame_times(job) == times for job in prepared)
        gap = max(longest_gap(words, words_of(client, video["video_id"])) for video in prepared + listed)
        while any(finish(client, job)["screen_text"] == "pending" for job in prepared):
            time.sleep(0.5)
        report(
            "stops and crashes",
            sigterms=signals.count(signal.SIGTERM),
            kills=signals.count(signal.SIGKILL),
            back_to_back=back_to_back,
            preparations=len(prepared),
            playlist_videos=len(listed),
            windows_seen=len(ledger.seen),
            windows_lost=ledger.count_lost(client),
            most_words_lost_or_added_in_a_row=gap,
            children_left=survivors,
            files_left=len(daemon.leftovers()),
        )


def cut_the_network(daemon: Daemon, workload: Workload, seconds: float) -> None:
    slowly = workload.talk.stat().st_size // 20
    videos = [workload.new_youtube_video(bytes_per_second=slowly) for _ in range(3)]
    ledger = WindowLedger(daemon)
    with daemon.client() as client:
        jobs = [
            client.call("transcribe_video", url=videos[0]),
            workload.prepare(client, url=videos[1]),
            client.call("add_playlist", url=workload.youtube.playlist("PLoutage000001", videos[2:])),
        ]
        while len({key for key, _ in ledger.seen}) < len(videos):
            time.sleep(0.05)
            ledger.look()
        refusals = dict.fromkeys(["watch", "player", "next", "media", "caption"], 503)
        for video in videos:
            workload.youtube.change(video, http_status=refusals)
        time.sleep(seconds)
        ledger.look()
        stages = [client.call("get_job_status", job_id=job["job_id"])["stage"] for job in jobs]
        for video in videos:
            workload.youtube.change(video, http_status={}, bytes_per_second=None)
        for job in jobs:
            finish(client, job)
            ledger.look()
        lost = ledger.count_lost(client)
    report("an outage", seconds=seconds, stages=stages, windows_seen=len(ledger.seen), windows_lost=lost)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="recordings")
    parser.add_argument("video", type=Path, help="for the picture")
    parser.add_argument("--match", default="*")
    parser.add_argument("--stops", type=int, default=50)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--outage", type=float, default=120, help="seconds")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    install_model("base")
    chance = random.Random(args.seed)
    signals = [signal.SIGTERM] * args.stops + [signal.SIGKILL] * args.kills
    chance.shuffle(signals)
    with tempfile.TemporaryDirectory() as name, FakeYoutube(Path(name)) as youtube:
        scratch = Path(name)
        speech = media.join(scratch / "speech.flac", recordings(args.folder, args.match))
        options = f"-map 0:v -map 1:a -c:v copy -t {media.duration(speech)} -movflags faststart"
        talk = media.ffmpeg(scratch / "talk.mp4", "-stream_loop -1 -i", args.video, "-i", speech, options)
        workload = Workload(talk, youtube)
        settings = {"VIDEO_MCP_ALLOW_DIRS": scratch, "VIDEO_MCP_YTDLP": youtube.command, "VIDEO_MCP_WAIT_SEC": 0}
        with Daemon(scratch, WHISPER_MODEL="base", **settings) as daemon:
            if signals:
                interrupt(daemon, workload, signals, chance)
            if args.outage:
                cut_the_network(daemon, workload, args.outage)
        for database in daemon.data.glob("*.sqlite"):
            assert sqlite3.connect(database).execute("PRAGMA integrity_check").fetchone() == ("ok",)


if __name__ == "__main__":
    main()
