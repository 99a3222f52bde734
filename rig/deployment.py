"""A copy of the project under Docker, with a project name, an image tag and a port of its own."""

import json
import os
import shutil
import socket
import subprocess
import uuid
from pathlib import Path
from typing import Any

import httpx2

from rig.daemon import connect

ROOT = Path(__file__).parent.parent
COPIED = [".cargo", ".dockerignore", "Cargo.*", "Dockerfile", "LICENSE", "compose*.yaml", "crates", "scripts"]
# All that the caller's environment passes on, so that none of their own settings leak in.
INHERITED = ("PATH", "HOME", "DOCKER_CONFIG", "DOCKER_HOST", "BASE_IMAGE", "RUST_IMAGE")


def docker(*arguments: object, **options: Any) -> str:
    return subprocess.run(
        ["docker", *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True, **options
    ).stdout.strip()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def default_mtu() -> int:
    """The engine applies its own setting to its default network alone."""
    options = json.loads(docker("network", "inspect", "bridge", "--format", "{{json .Options}}"))
    return int(options.get("com.docker.network.driver.mtu", 1500))


class Deployment:
    """`settings` reach the daemon through an override file, so that .env is the test's to write or to leave out."""

    def __init__(self, folder: Path, **settings: str) -> None:
        self.folder, self.data, self.media = folder, folder / "data", folder / "media"
        self.project, self.port = f"video-mcp-test-{uuid.uuid4().hex[:8]}", free_port()
        self.url, self.image = f"http://127.0.0.1:{self.port}", f"{self.project}:cpu"
        self.env = {name: os.environ[name] for name in INHERITED if name in os.environ}
        self.env |= {"COMPOSE_PROJECT_NAME": self.project, "HOST_PORT": str(self.port)}
        if shutil.which("nvidia-smi"):
            self.env["ACCELERATOR"] = "cpu"
        folder.mkdir(parents=True, exist_ok=True)
        for source in (found for pattern in COPIED for found in ROOT.glob(pattern)):
            if source.is_dir():
                shutil.copytree(source, folder / source.name)
            else:
                shutil.copy2(source, folder)
        self.override({"video-mcp": {"environment": {"WHISPER_MODEL": "tiny", "VIDEO_MCP_RESERVE_GIB": 0, **settings}}})

    def override(self, services: dict[str, Any]) -> None:
        file = self.folder / "compose.override.yaml"
        earlier = json.loads(file.read_text())["services"] if file.exists() else {}
        network = {"driver_opts": {"com.docker.network.driver.mtu": default_mtu()}}
        file.write_text(json.dumps({"services": earlier | services, "networks": {"default": network}}))

    def write_env(self, **settings: object) -> None:
        (self.folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in settings.items()))

    def run(self, *command: object, check: bool = True, **env: str) -> subprocess.CompletedProcess[str]:
        """Runs a command in the copy. Both of its streams are in `stdout`."""
        streams: Any = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        result = subprocess.run(list(map(str, command)), cwd=self.folder, env=self.env | env, text=True, **streams)
        if check and result.returncode:
            raise RuntimeError(f"{command} failed:\n{result.stdout[-6000:]}")
        return result

    def compose(self, *arguments: object, check: bool = True) -> subprocess.CompletedProcess[str]:
        return self.run("docker", "compose", *arguments, check=check)

    def inside(self, *command: object, check: bool = True) -> subprocess.CompletedProcess[str]:
        return self.compose("exec", "-T", "video-mcp", *command, check=check)

    def container(self, service: str = "video-mcp") -> str:
        return f"{self.project}-{service}-1"

    def inspect(self, service: str = "video-mcp") -> dict[str, Any]:
        return json.loads(docker("container", "inspect", self.container(service)))[0]

    @property
    def address(self) -> str:
        return self.inspect()["NetworkSettings"]["Networks"][f"{self.project}_default"]["IPAddress"]

    @property
    def token(self) -> str:
        return (self.data / "token").read_text().strip()

    def status(self, path: str, url: str | None = None, **headers: str) -> int | None:
        """None if nothing answers."""
        try:
            return httpx2.get((url or self.url) + path, headers=headers, trust_env=False, verify=False).status_code
        except httpx2.TransportError:
            return None

    def client(self, url: str | None = None, token: str | None = None) -> Any:
        return connect((f"{url or self.url}/mcp", {"Authorization": f"Bearer {token}"} if token else {}))

    def __enter__(self) -> "Deployment":
        return self

    def __exit__(self, *_: object) -> None:
        # pytest shows this only for a test that failed.
        print(self.compose("--profile", "remote", "logs", "--tail", 40, check=False).stdout)
        self.compose("--profile", "remote", "down", "--remove-orphans", "--timeout", 1)
        self.run("docker", "image", "rm", "--no-prune", self.image, check=False)
