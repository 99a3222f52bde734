"""Scores search with and without meaning, on the model-labelled queries in `paraphrases.tsv`.

Takes the folder that holds the caption files which that table names. A hit counts if it overlaps the labelled stretch.
"""

import argparse
import csv
import shutil
import tempfile
import time
from pathlib import Path

from bench.common import report
from rig import media
from rig.daemon import Daemon, install_model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    rows = list(csv.DictReader(Path(__file__).with_suffix(".tsv").open(), delimiter="\t"))
    install_model("all-MiniLM-L6-v2")
    for meaning in ("off", "on"):
        with (
            tempfile.TemporaryDirectory() as name,
            Daemon(Path(name), VIDEO_MCP_ALLOW_DIRS=name, VIDEO_MCP_SEMANTIC_SEARCH=meaning) as daemon,
            daemon.client() as client,
        ):
            ids = {}
            for number, file in enumerate(sorted({row["file"] for row in rows})):
                shutil.copy(folder / file, Path(name, f"{number}{Path(file).suffix}"))
                stand_in = media.ffmpeg(Path(name, f"{number}.wav"), f"-f lavfi -t {number + 1} -i anullsrc")
                ids[file] = client.call("get_subtitles", path=str(stand_in))["video_id"]
            time.sleep(10 if meaning == "on" else 0)  # Passages are embedded behind.
            ranks = []
            for row in rows:
                start, end = 1000 * int(row["start_sec"]), 1000 * int(row["end_sec"])
                hits = client.call("search_videos", query=row["query"])["hits"]
                right = [
                    hit["video_id"] == ids[row["file"]] and hit["start_ms"] < end and hit["end_ms"] > start
                    for hit in hits
                ]
                ranks.append(right.index(True) + 1 if any(right) else 99)
            report(
                f"meaning {meaning}",
                queries=len(ranks),
                **{f"in_first_{n}": sum(rank <= n for rank in ranks) for n in (1, 3, 10)},
            )


if __name__ == "__main__":
    main()
