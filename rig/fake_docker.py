"""Stands in for `docker`, and answers scripts/up as the machine in $FAKE_MACHINE/machine.json would.

Each call is appended to calls.jsonl there, with the Dockerfile if one came by stdin.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any


def answer(arguments: list[str], machine: dict[str, Any]) -> str:
    match arguments:
        case ["compose", "version", *_]:
            return machine["compose"] or sys.exit("docker: unknown command: docker compose")
        case ["buildx", "version"]:
            return machine["buildx"] or sys.exit("docker: unknown command: docker buildx")
        case ["info"]:
            return machine["info"] or sys.exit("permission denied while trying to connect to the Docker daemon socket")
        case ["run", *options] if "--device" in options:
            return machine["cdi"] or sys.exit("docker: unresolvable CDI devices nvidia.com/gpu=all")
        case ["run", *options] if "--gpus" in options:
            return machine["gpus"] or sys.exit("docker: could not select device driver with capabilities: [[gpu]]")
        case ["image", "inspect", _] | ["pull", *_]:
            return "" if machine["registry"] else sys.exit("no such host")
        case ["compose", "config"]:
            return "name: video-mcp"
        case ["compose", "ps", *options]:
            return "0123456789ab" if "--all" in options else ""
        case ["inspect", *_]:
            return machine["state"]
        case ["compose", "logs", *_]:
            return "the daemon's last words"
        case ["build", *_] | ["compose", "up", *_]:
            return ""
    sys.exit(f"the fake does not know {arguments}")


def main() -> None:
    folder, arguments = Path(os.environ["FAKE_MACHINE"]), sys.argv[1:]
    call = {"arguments": arguments, "stdin": sys.stdin.read() if "--file" in arguments else None}
    with (folder / "calls.jsonl").open("a") as calls:
        print(json.dumps(call), file=calls)
    print(answer(arguments, json.loads((folder / "machine.json").read_text())))


if __name__ == "__main__":
    main()
