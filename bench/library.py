"""Times search, listing and deletion through MCP in a large made-up library, and transcription while it is indexed.

The passages get random vectors, which cost as much to search as real ones.
"""

import argparse
import os
import sqlite3
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from bench.common import Babble, milliseconds, recordings, report, seconds
from rig import media
from rig.daemon import Client, Daemon, install_model

# Six minutes, six hours, and two sizes that show how the cost grows.
DELETED_CUES = (90, 5400, 10_000, 100_000)


def time_calls(client: Client, what: str, tool: str, calls: list[dict]) -> None:
    samples = [seconds(partial(client.call, tool, **arguments)) for arguments in calls]
    report(what, p50_ms=milliseconds(samples, 0.5), p95_ms=milliseconds(samples, 0.95))


def write_captions(folder: Path, babble: Babble, cues: int) -> str:
    """Makes a short recording with an SRT file of this many cues, and returns the recording's path."""
    seed = babble.random.randrange(2**31)
    recording = media.ffmpeg(folder / f"noise-{seed}.wav", f"-f lavfi -i anoisesrc=seed={seed}:d=1")

    def clock(second: int) -> str:
        return f"{second // 3600:02}:{second // 60 % 60:02}:{second % 60:02},000"

    blocks = (f"{n + 1}\n{clock(4 * n)} --> {clock(4 * n + 4)}\n{' '.join(babble.words(10))}\n" for n in range(cues))
    recording.with_suffix(".srt").write_text("\n".join(blocks))
    return str(recording)


def time_deletion(daemon: Daemon, folder: Path, cues: int) -> None:
    """Adds a video and deletes it. Meanwhile another client keeps storing videos, to see how long it is held up."""
    babble = Babble(cues)
    recording = write_captions(folder, babble, cues)
    with daemon.client() as client, daemon.client() as other, ThreadPoolExecutor() as pool:
        video_id = client.call("get_video_info", path=recording)["video_id"]
        adding = seconds(partial(client.call, "get_subtitles", path=recording))
        deleting = pool.submit(seconds, partial(client.call, "delete_video", video_id=video_id))
        writes: list[float] = []
        while not writes or not deleting.done():
            short = write_captions(folder, babble, 1)
            writes.append(seconds(partial(other.call, "get_subtitles", path=short)))
        report(
            f"deleting {cues} cues",
            add_ms=round(1000 * adding),
            delete_ms=round(1000 * deleting.result()),
            longest_other_write_ms=milliseconds(writes, 1),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="recordings, to transcribe during the indexing")
    parser.add_argument("--videos", type=int, default=10_000)
    parser.add_argument("--minutes", type=int, default=6)
    args = parser.parse_args()
    for model in ("base", "all-MiniLM-L6-v2"):
        install_model(model)
    babble = Babble(1)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        recording = str(media.join(scratch / "joined.flac", recordings(args.folder)))
        settings = {"WHISPER_MODEL": "base", "VIDEO_MCP_ALLOW_DIRS": scratch, "VIDEO_MCP_SEMANTIC_SEARCH": "on"}
        with Daemon(scratch, **settings) as daemon, daemon.client() as client:
            alone = seconds(lambda: client.run("transcribe_video", path=recording))
        for number in range(args.videos):
            babble.store_video(daemon.data, f"video{number:06}", args.minutes)
        started = time.perf_counter()
        with Daemon(scratch, **settings) as daemon, daemon.client() as client:
            beside = seconds(lambda: client.run("transcribe_video", path=recording, force=True))
            while client.call("list_transcripts")["warnings"]:
                pass
            report(
                "rebuilding the index",
                seconds=round(time.perf_counter() - started),
                transcription_kept=round(alone / beside, 2),
            )
        with sqlite3.connect(daemon.data / "index.sqlite") as index:
            vectors = ((passage, os.urandom(384)) for (passage,) in index.execute("SELECT id FROM passages").fetchall())
            index.executemany(
                "INSERT OR IGNORE INTO vectors VALUES (?, ?)", ((id, bytes(b >> 3 for b in v)) for id, v in vectors)
            )
        index.close()
        started = time.perf_counter()
        with Daemon(scratch, **settings) as daemon:
            report(
                "listening", ms=round(1000 * (time.perf_counter() - started)), hours=args.videos * args.minutes // 60
            )
            time.sleep(2)  # The embedding model loads behind.
            with daemon.client() as client:
                queries = [" ".join(babble.words(1 + n % 6)) for n in range(400)]
                time_calls(client, "search", "search_videos", [{"query": query} for query in queries])
                time_calls(
                    client, "search for a phrase", "search_videos", [{"query": f'"{query}"'} for query in queries[:150]]
                )
                questions = [
                    f"where do they talk about the cost of {' and '.join(babble.words(2))} in the kitchen"
                    for _ in range(100)
                ]
                time_calls(client, "search for a question", "search_videos", [{"query": query} for query in questions])
                time_calls(
                    client,
                    "search in one video",
                    "search_videos",
                    [{"query": q, "video_id": "video000001"} for q in queries[:150]],
                )
                time_calls(client, "list", "list_transcripts", [{"offset": 97 * n} for n in range(100)])
                time_calls(
                    client, "list with a query", "list_transcripts", [{"query": word} for word in babble.words(100)]
                )
            report("the daemon", mb=round(daemon.memory_mb()))
            for cues in DELETED_CUES:
                time_deletion(daemon, scratch, cues)


if __name__ == "__main__":
    main()
