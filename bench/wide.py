"""Times each tool, command and route on small and large inputs, beside the least that the job could cost.

A floor is the other program alone, doing only the part that cannot be avoided. Calls that only read are
medians, and their floor is an empty call through the same interface.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import httpx2
import mcp

from bench.common import Babble, recordings, report, seconds
from rig import media
from rig.daemon import BINARY, Client, Daemon, connect, install_model
from rig.youtube import FakeYoutube, json3

CODECS = {
    "h264": "-c:v libx264 -preset veryfast",
    "hevc": "-c:v libx265 -preset ultrafast -x265-params log-level=none",
    "vp9": "-c:v libvpx-vp9 -deadline realtime -cpu-used 8 -row-mt 1",
    "av1": "-c:v libsvtav1 -preset 12",
}
Action = Callable[[], object]


def compare(what: str, action: Action, floor: Action, repeats: int = 1) -> None:
    ours, least = (statistics.median(seconds(each) for _ in range(repeats)) for each in (action, floor))
    report(what, ms=round(1000 * ours, 1), floor_ms=round(1000 * least, 1), ratio=round(ours / least, 2))


def program(*words: object) -> Action:
    return partial(subprocess.run, [str(word) for word in words], check=True, capture_output=True)


def pictures(client: Client, name: str, file: Path, time_ms: int) -> None:
    source = {"path": str(file)}
    compare(
        f"get_video_info, cold, {name}",
        partial(client.call, "get_video_info", **source),
        program("ffprobe", "-show_streams", file),
    )
    grab = program("ffmpeg", "-ss", time_ms / 1000, "-i", file, "-frames:v", 1, "-f", "mjpeg", "-")
    compare(f"get_frames, {name}", partial(client.call, "get_frames", **source, timestamps_ms=[time_ms]), grab, 3)
    jobs = []
    part = {"start_time_seconds": time_ms // 600_000 * 600, "end_time_seconds": time_ms // 600_000 * 600 + 600}
    decode = program("ffmpeg", "-ss", part["start_time_seconds"], "-t", 600, "-i", file, "-an", "-f", "null", "-")

    def prepare() -> None:
        jobs.append(client.run("prepare_video", **source, range=part, transcript={"policy": "none"}))

    compare(f"prepare_video, {name}", prepare, decode)
    client.call("delete_job", job_id=jobs[0]["job_id"])


def reads(client: Client, interface: str, clip: Path) -> None:
    job = client.run("prepare_video", path=str(clip))
    while client.call("read_timeline", job_id=job["job_id"])["screen_text"] == "pending":
        time.sleep(0.1)
    long = {"video_id": "sixhours000"}
    calls: list[tuple[str, dict]] = [
        ("get_video_info", {"path": str(clip)}),
        ("transcribe_video", {"path": str(clip)}),
        ("get_job_status", {"job_id": job["job_id"]}),
        ("read_transcript", long | {"offset": 200_000}),
        ("read_transcript", long | {"offset": 200_000, "format": "timed", "max_chars": 45_000}),
        ("read_transcript", long | {"start_ms": 20_000_000, "format": "srt"}),
        ("read_timeline", {"job_id": job["job_id"]}),
        ("preview_frames", {"job_id": job["job_id"]}),
        ("get_frames", {"job_id": job["job_id"], "frame_ids": ["f_000001"]}),
        ("search_videos", {"query": "like this"}),
        ("list_transcripts", {}),
    ]
    for tool, arguments in calls:
        detail = ", ".join(name for name in arguments if name not in ("path", "job_id", "video_id"))
        compare(
            f"{tool}({detail}), warm, {interface}",
            partial(client.call, tool, **arguments),
            partial(client.raw, "delete_job", {}),
            30,
        )


def from_youtube(client: Client, youtube: FakeYoutube, clip: Path) -> None:
    video = youtube.add(
        "widebench01",
        [{"itag": 18, "file": clip}],
        [{"language": "en", "files": {"json3": json3(["Hello"])}}],
        duration=5,
    )
    ytdlp = partial(program, youtube.command, "--ignore-config", "--no-cache-dir", "--use-extractors", "youtube")
    ytdlp("--version")()
    compare(
        "get_video_info, cold, YouTube", partial(client.call, "get_video_info", url=video), ytdlp("-J", "--", video)
    )
    other = youtube.add("widebench02", captions=[{"language": "en", "files": {"json3": json3(["Hello"])}}])
    fetch = ytdlp(
        "--skip-download", "--write-subs", "--sub-format", "json3", "-o", clip.with_name("captions"), "--", other
    )
    compare("get_subtitles, cold, YouTube", partial(client.call, "get_subtitles", url=other), fetch)


def faces(daemon: Daemon, client: Client, clip: Path, large: Path) -> None:
    engine = partial(client.run, "transcribe_video", path=str(clip), force=True)
    with httpx2.Client(base_url=daemon.url, trust_env=False, timeout=300) as http:
        form: dict = {"files": {"file": clip.read_bytes()}, "data": {"model": "whisper-1"}}
        compare(
            "OpenAI transcription, 5 s (floor: the tool)",
            partial(http.post, "/v1/audio/transcriptions", **form),
            engine,
            5,
        )
        compare(
            "the command transcribe, 5 s (floor: the tool)",
            partial(daemon.command, "transcribe", "--force", clip),
            engine,
            5,
        )
        upload = program("curl", "--fail", "--noproxy", "*", "-X", "POST", "-T", large, f"{daemon.url}/v1/videos")
        compare(
            f"upload, {large.stat().st_size >> 20} MiB",
            upload,
            program("sh", "-c", 'cp "$0" "$0.copy" && openssl sha256 "$0"', large),
        )
        for path in ("/", "/?q=like+this", "/videos/sixhours000"):
            compare(f"the page {path}", partial(http.get, path), partial(http.get, "/healthz"), 15)
    for command in (["list"], ["search", "like", "this"]):
        compare(
            f"the command {command[0]}", partial(daemon.command, *command), partial(daemon.command, "--version"), 15
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="recordings")
    parser.add_argument("--seed", type=int, default=808)
    args = parser.parse_args()
    install_model("base")
    with tempfile.TemporaryDirectory() as name, FakeYoutube(Path(name)) as youtube:
        scratch, slides = Path(name), Path(name, "slides.mp4")
        subprocess.run(
            [sys.executable, "-m", "rig.make_lecture", slides, "--minutes=0.5", f"--seed={args.seed}"], check=True
        )
        clip = media.ffmpeg(
            scratch / "clip.mp4", "-i", slides, "-i", recordings(args.folder)[0], "-t 5 -vf scale=-2:360"
        )
        small = media.ffmpeg(scratch / "small.mp4", "-i", slides, "-t 30 -vf scale=-2:360 -g 150 -preset veryfast")
        videos = {
            "5 s of 360p": (clip, 2500),
            "10 min out of 6 h of 360p": (
                media.ffmpeg(scratch / "long.mp4", "-stream_loop 719 -i", small, "-c copy"),
                18_012_345,
            ),
            "20 s of 4K": (
                media.ffmpeg(scratch / "4k.mp4", "-i", slides, "-t 20 -vf scale=3840:2160 -g 150 -preset ultrafast"),
                12_345,
            ),
        }
        for codec, options in CODECS.items():
            videos[f"30 s of 1080p {codec}"] = (
                media.ffmpeg(scratch / f"{codec}.mkv", "-i", slides, "-t 30 -g 150", options),
                12_345,
            )
        Babble(args.seed).store_video(scratch / "data", "sixhours000", 360)
        started = time.perf_counter()
        with Daemon(
            scratch, WHISPER_MODEL="base", VIDEO_MCP_ALLOW_DIRS=scratch, VIDEO_MCP_YTDLP=youtube.command
        ) as daemon:
            report("listening", ms=round(1000 * (time.perf_counter() - started)))
            with daemon.client() as client:
                for label, (file, time_ms) in videos.items():
                    pictures(client, label, file, time_ms)
                from_youtube(client, youtube, clip)
                reads(client, "HTTP", clip)
                faces(daemon, client, clip, scratch / "long.mp4")
            with connect(
                mcp.StdioServerParameters(command=str(BINARY), args=["serve", "--stdio"], env=daemon.env)
            ) as client:
                reads(client, "stdio", clip)
        usage = [
            "/usr/bin/time",
            "-f",
            "%M",
            str(BINARY),
            "install-model",
            "base",
            "--model-cache-dir",
            str(scratch / "models"),
        ]
        peak_kib = json.loads(subprocess.run(usage, check=True, capture_output=True, text=True).stderr.split()[-1])
        report(
            "install-model base",
            peak_mb=peak_kib >> 10,
            weights_mb=(scratch / "models/base/model.bin").stat().st_size >> 20,
        )


if __name__ == "__main__":
    main()
