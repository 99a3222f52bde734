"""Times what happens when jobs share the model, and how cost grows with length. Takes a folder of recordings."""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

from bench.common import milliseconds, recordings, report, seconds
from rig import media
from rig.daemon import Client, Daemon, Json, install_model


def submit(client: Client, file: Path) -> Json:
    return client.call("transcribe_video", path=str(file), force=True)


def together(client: Client, files: list[Path]) -> float:
    return seconds(lambda: [client.finish(job) for job in [submit(client, file) for file in files]])


def during_a_long_job(daemon: Daemon, client: Client, long: Path, clip: Path) -> None:
    alone = together(client, [clip])
    batches, started, job = daemon.metric("batches_total"), time.perf_counter(), submit(client, long)
    waits, statuses = [], []
    for pause in (1.5, 0.9, 1.3, 0.4, 1.1):
        until = time.monotonic() + pause
        while time.monotonic() < until:
            statuses.append(seconds(partial(client.call, "get_job_status", job_id=job["job_id"])))
            time.sleep(0.02)
        waits.append(together(client, [clip]))
    batch = (time.perf_counter() - started) / (daemon.metric("batches_total") - batches)
    client.call("delete_job", job_id=job["job_id"])
    report(
        "a 20 s clip during a long job", alone=round(alone, 2), slowest=round(max(waits), 2), one_batch=round(batch, 2)
    )
    report("get_job_status meanwhile, ms", p50=milliseconds(statuses, 0.5), slowest=milliseconds(statuses, 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--match", default="*")
    parser.add_argument("--model", default="base")
    args = parser.parse_args()
    install_model(args.model)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        whole = media.join(scratch / "whole.flac", recordings(args.folder, args.match))
        eighth = media.duration(whole) / 8
        parts = [media.ffmpeg(scratch / f"{n}.flac", f"-ss {n * eighth} -t {eighth} -i", whole) for n in range(8)]
        tenfold = media.ffmpeg(scratch / "tenfold.flac", "-stream_loop 9 -i", whole)
        clip = media.ffmpeg(scratch / "clip.flac", "-t 20 -i", whole)
        settings = {"WHISPER_MODEL": args.model, "VIDEO_MCP_ALLOW_DIRS": scratch, "SYNC_LIMIT_SEC": 0}
        with Daemon(scratch / "daemon", **settings) as daemon, daemon.client() as client:
            together(client, [clip])
            one, one_mb = together(client, [whole]), daemon.memory_mb("VmHWM")
            ten, ten_mb = together(client, [tenfold]), daemon.memory_mb("VmHWM")
            report(
                "ten times the audio",
                audio_sec=round(80 * eighth),
                time=round(ten / one, 2),
                memory=round(ten_mb / one_mb, 2),
                peak_mb=round(ten_mb),
            )
            report(
                "eight short jobs at once",
                share_of_one_long_jobs_speed=round(together(client, [whole]) / together(client, parts), 2),
            )
            during_a_long_job(daemon, client, tenfold, clip)


if __name__ == "__main__":
    main()
