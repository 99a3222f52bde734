"""Sets a 10-minute range of a 3-hour video beside a 10-minute video, on the fake YouTube, in time and in bytes.

Takes a 1080p H.264 lecture, which is looped to both lengths. Also takes one frame from an hour of it.
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench.common import report, seconds
from rig import media
from rig.daemon import Daemon
from rig.youtube import FakeYoutube

AS_YOUTUBE_PACKS_IT = "-an -c copy -movflags frag_keyframe+empty_moov+dash+global_sidx"


def publish(youtube: FakeYoutube, streams: dict[int, Path], minutes: int) -> tuple[str, int]:
    """Returns the video's id, and the size of its largest stream."""
    files = {
        itag: media.ffmpeg(
            youtube.videos / f"{minutes}-{itag}.mp4",
            "-stream_loop -1 -i",
            file,
            f"-t {minutes * 60}",
            AS_YOUTUBE_PACKS_IT,
        )
        for itag, file in streams.items()
    }
    formats = [{"itag": itag, "file": file} for itag, file in files.items()]
    video = youtube.add(f"minutes{minutes:04}", formats, duration=minutes * 60)
    return video, max(file.stat().st_size for file in files.values())


def measure(what: str, youtube: FakeYoutube, size: int, action: Callable[[], object]) -> None:
    youtube.take_log()
    took = seconds(action)
    fetched = youtube.take_log()["totals"]["media"]["bytes"]
    report(what, seconds=round(took, 2), mb=round(fetched / 1e6, 2), percent_of_stream=round(100 * fetched / size, 2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, FakeYoutube(Path(name)) as youtube:
        scratch = Path(name)
        small = media.ffmpeg(scratch / "small.mp4", "-i", args.video, "-an -vf scale=-2:360 -g 150 -preset veryfast")
        streams = {137: args.video, 134: small}
        middle = {"range": {"start_time_seconds": 5400, "end_time_seconds": 6000}}
        with (
            Daemon(scratch, VIDEO_MCP_YTDLP=youtube.command) as daemon,
            daemon.client() as client,
        ):
            for what, minutes, options in [("10 minutes", 10, {}), ("10 minutes out of 3 hours", 180, middle)]:
                video, size = publish(youtube, streams, minutes)
                prepare = partial(client.run, "prepare_video", url=video, transcript={"policy": "none"}, **options)
                measure(what, youtube, size, prepare)
            video, size = publish(youtube, streams, 60)
            grab = partial(client.call, "get_frames", url=video, timestamps_ms=[1_834_567])
            measure("one frame out of an hour", youtube, size, grab)


if __name__ == "__main__":
    main()
