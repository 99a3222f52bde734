"""Runs the built binary, and talks to it with the official MCP client."""

import json
import os
import re
import signal
import sqlite3
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import httpx2
import mcp
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp.client.streamable_http import streamable_http_client

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "video-mcp"
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", CACHE / "target"))
BINARY = Path(os.environ.get("VIDEO_MCP_BINARY", TARGET / "release/video-mcp"))
MODELS = CACHE / "models"
SETTING = re.compile(
    r"VIDEO_MCP_|WHISPER_|MCP_ALLOWED_|PUBLIC_HOSTNAME|COOKIES_FILE|MAX_DURATION|SYNC_LIMIT|RETURN_CHARS"
)

Json = dict[str, Any]


class ToolError(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(f"{code}: {message}")
        self.code, self.message = code, message


class Client:
    """A blocking face on `mcp.Client`."""

    def __init__(self, portal: BlockingPortal, session: mcp.Client) -> None:
        self.portal, self.session = portal, session

    def raw(self, tool: str, arguments: Json, **options: Any) -> Any:
        return self.portal.call(partial(self.session.call_tool, tool, arguments, **options))

    def call(self, tool: str, **arguments: Any) -> Json:
        """The result's fields. Any further content blocks are under `blocks`."""
        result = self.raw(tool, arguments)
        fields = json.loads(result.content[0].text)
        if result.is_error:
            raise ToolError(fields["error"]["code"], fields["error"]["message"])
        return {**fields, "blocks": result.content[1:]} if len(result.content) > 1 else fields

    def finish(self, job: Json) -> Json:
        while job["status"] in ("queued", "running"):
            job = self.call("get_job_status", job_id=job["job_id"], wait_sec=30)
        return job

    def run(self, tool: str, **arguments: Any) -> Json:
        """Calls a tool that makes a job, and waits until that has succeeded."""
        job = self.finish(self.call(tool, **arguments))
        if job["error"]:
            raise ToolError(job["error"]["code"], job["error"]["message"])
        return job

    def pages(self, page: Json) -> Iterator[Json]:
        """Follows each page's note, as a model would."""
        yield page
        while page["next_offset"] is not None:
            tool, arguments = re.findall(r"call (\w+) with (\{.*?\})", page["note"])[0]
            page = self.call(tool, **json.loads(arguments))
            yield page

    def text(self, page: Json) -> str:
        return "".join(page["text"] for page in self.pages(page))

    def segments(self, job: Json) -> list[Json]:
        ids = {"video_id": job["video_id"], "transcript_id": job["transcript_id"]}
        return json.loads(self.text(self.call("read_transcript", **ids, format="json", max_chars=45000)))["segments"]


@contextmanager
def connect(transport: Any, mode: Any = "auto") -> Iterator[Client]:
    with start_blocking_portal() as portal, ExitStack() as stack:
        if isinstance(transport, tuple):
            url, headers = transport
            http = httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False)
            transport = streamable_http_client(
                url, http_client=stack.enter_context(portal.wrap_async_context_manager(http))
            )
        session = portal.wrap_async_context_manager(mcp.Client(transport, mode=mode))
        client = Client(portal, session.__enter__())
        try:
            yield client
        finally:
            # Told of no exception, or the client would wrap ours in a group.
            session.__exit__(None, None, None)


def environment(data: Path, settings: Mapping[str, object]) -> dict[str, str]:
    """None of the caller's own settings leak in."""
    inherited = {name: value for name, value in os.environ.items() if not SETTING.match(name)}
    defaults = {
        "VIDEO_MCP_DATA_DIR": data,
        "VIDEO_MCP_MODEL_CACHE_DIR": MODELS,
        "VIDEO_MCP_BIND": "127.0.0.1:0",
        "VIDEO_MCP_RESERVE_GIB": 0,
        "VIDEO_MCP_SEMANTIC_SEARCH": "off",
        # Never the real ones, which would reach for YouTube and ModelScope.
        "VIDEO_MCP_YTDLP": "/bin/false",
        "MODELSCOPE_ENDPOINT": "no-hub",
        "WHISPER_MODEL": "tiny",
    }
    return inherited | {name: str(value) for name, value in {**defaults, **settings}.items()}


def install_model(name: str) -> Path:
    subprocess.run([BINARY, "install-model", name], env=environment(CACHE, {}), check=True, capture_output=True)
    return MODELS / name


class Daemon:
    """`video-mcp serve` on a free port of loopback, with its data in `folder`."""

    def __init__(self, folder: Path, **settings: object) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.data, self.log_file = folder / "data", folder / "serve.log"
        self.env = environment(self.data, settings)
        self.start()

    def start(self) -> None:
        with self.log_file.open("w") as log:
            self.process = subprocess.Popen([BINARY, "serve"], env=self.env, stdin=subprocess.DEVNULL, stderr=log)
        deadline = time.monotonic() + 30
        while not (found := re.search(r"listening on http://\S+:(\d+)/mcp .*\n", self.log)):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError(f"the daemon did not start:\n{self.log}")
            time.sleep(0.002)
        self.url = f"http://127.0.0.1:{found[1]}"

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        self.process.send_signal(how)
        return self.process.wait(30)

    def __enter__(self) -> "Daemon":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def log(self) -> str:
        return self.log_file.read_text()

    def client(self, mode: str = "auto", token: str | None = None) -> Any:
        return connect((f"{self.url}/mcp", {"Authorization": f"Bearer {token}"} if token else {}), mode)

    def http(self, method: str, path: str, **options: Any) -> httpx2.Response:
        with httpx2.Client(trust_env=False, verify=False, timeout=120) as http:
            return http.request(method, self.url + path, **options)

    def command(self, *arguments: object, **options: Any) -> subprocess.CompletedProcess[str]:
        return subprocess.run([BINARY, *map(str, arguments)], env=self.env, capture_output=True, text=True, **options)

    def metric(self, name: str) -> float:
        return float(re.findall(rf"^video_mcp_{re.escape(name)} (\S+)", self.http("GET", "/metrics").text, re.M)[0])

    def memory_mb(self, field: str = "VmRSS") -> float:
        return int(re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[0]) / 1024

    def reset_peak_memory(self) -> None:
        Path(f"/proc/{self.process.pid}/clear_refs").write_text("5")

    def children(self) -> list[int]:
        listing = subprocess.run(["pgrep", "-P", str(self.process.pid)], capture_output=True, text=True).stdout
        return [int(pid) for pid in listing.split()]

    def checkpoints(self) -> dict[tuple[str, int], tuple[Any, ...]]:
        """Each one's content and further columns, by work key and position."""
        with closing(sqlite3.connect(f"file:{self.data / 'jobs.sqlite'}?mode=ro", uri=True)) as journal:
            return {row[:2]: row[2:] for row in journal.execute("SELECT * FROM checkpoints")}

    def leftovers(self) -> list[object]:
        """Children and temporary files."""
        return [*self.children(), *self.data.glob("cache/scratch/*"), *self.data.glob("staging/*")]
