"""Our side of the GPU benchmark. Unlike rig/daemon.py it needs no packages, since its clients are the binary's own."""

import json
import os
import re
import subprocess
import sys
import time
import urllib.request
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

MEMORY_POLL_SECONDS = 0.25
# These would send the work to another daemon, or lock us out of ours. The other settings pass, for tuning.
FOREIGN_SETTING = re.compile(r"VIDEO_MCP_(SERVER|TOKEN|ACCESS_|CACHE_DIR)|PUBLIC_HOSTNAME")


def models_folder() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    return Path(os.environ.get("VIDEO_MCP_MODEL_CACHE_DIR", cache / "video-mcp/models"))


def environment(scratch: Path, **settings: object) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not FOREIGN_SETTING.match(name)}
    fixed = {
        "VIDEO_MCP_DATA_DIR": scratch / "data",
        "VIDEO_MCP_MODEL_CACHE_DIR": models_folder(),
        "VIDEO_MCP_BIND": "127.0.0.1:0",
        "VIDEO_MCP_RESERVE_GIB": 0,
        "VIDEO_MCP_SEMANTIC_SEARCH": "off",
        # Only this level tells of the windows that are decoded again.
        "LOG_LEVEL": "debug",
    }
    return inherited | {name: str(value) for name, value in (fixed | settings).items()}


@dataclass(frozen=True)
class OwnRun:
    seconds: float
    words: list[str]
    language: str
    # Every trip through the model counts, so a window that is decoded again counts twice or more.
    windows: int
    batches: int
    batch_slots: int
    # How many windows failed each of the quality checks.
    verdicts: Counter[str]
    # The whole card's, at its highest. None on a CPU.
    gpu_memory_bytes: float | None


class Daemon:
    def __init__(self, binary: Path, env: dict[str, str], log_file: Path, url: str, description: str) -> None:
        self.binary, self.env, self.log_file, self.url, self.description = binary, env, log_file, url, description

    def metrics(self) -> dict[str, float]:
        without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with without_proxy.open(f"{self.url}/metrics", timeout=30) as reply:
            found = re.findall(r"^video_mcp_(\S+) (\S+)", reply.read().decode(), re.M)
        return {name: float(value) for name, value in found}

    def verdicts(self) -> Counter[str]:
        return Counter(re.findall(r"decoding again.*? verdict=(\w+)", self.log_file.read_text()))

    def transcribe(self, file: Path) -> dict:
        client = subprocess.run([self.binary, "--json", "transcribe", file], env=self.env, capture_output=True)
        if client.returncode:
            output = (client.stdout + client.stderr).decode()
            sys.exit(f"video-mcp could not transcribe {file.name}:\n{output}\n{log_tail(self.log_file)}")
        return json.loads(client.stdout)

    def run(self, files: list[Path]) -> OwnRun:
        """Gives each file to a client of its own, all at once. The clock stops when the last has its text."""
        before, verdicts_before, memory = self.metrics(), self.verdicts(), []
        with ThreadPoolExecutor(len(files)) as threads:
            started = time.perf_counter()
            clients = [threads.submit(self.transcribe, file) for file in files]
            while wait(clients, MEMORY_POLL_SECONDS).not_done:
                memory += self.gpu_memory()
            seconds = time.perf_counter() - started
        transcripts, after = [client.result() for client in clients], self.metrics()

        def added(counter: str) -> int:
            return round(after[counter] - before[counter])

        return OwnRun(
            seconds=seconds,
            words=[word for transcript in transcripts for word in transcript["text"].split()],
            language=transcripts[0]["language"],
            windows=added("batch_windows_total"),
            batches=added("batches_total"),
            batch_slots=added("batch_slots_total"),
            verdicts=self.verdicts() - verdicts_before,
            gpu_memory_bytes=max(memory + self.gpu_memory(), default=None),
        )

    def gpu_memory(self) -> list[float]:
        try:
            return [value for name, value in self.metrics().items() if name.startswith("gpu_memory_used_bytes")]
        except OSError as error:
            sys.exit(f"the daemon stopped answering ({error}):\n{log_tail(self.log_file)}")


def log_tail(log_file: Path) -> str:
    return "\n".join(log_file.read_text().splitlines()[-30:])


@contextmanager
def serving(binary: Path, scratch: Path, model_folder: Path, device: str) -> Iterator[Daemon]:
    env, log_file = environment(scratch, WHISPER_MODEL=model_folder, VIDEO_MCP_DEVICE=device), scratch / "serve.log"
    with log_file.open("w") as log, subprocess.Popen([binary, "serve"], env=env, stderr=log) as process:
        try:
            while not (found := re.search(r"listening on (http://\S+)/mcp (.*)\n", log_file.read_text())):
                if process.poll() is not None:
                    sys.exit(f"the daemon did not start:\n{log_tail(log_file)}")
                time.sleep(0.05)
            yield Daemon(binary, env, log_file, url=found[1], description=found[2])
        finally:
            process.terminate()
