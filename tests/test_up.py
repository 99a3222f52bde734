"""What scripts/up decides, on machines that a fake docker and a fake nvidia-smi describe."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from rig.deployment import ROOT, free_port

RTX_3060 = "8.6, 570.86.10, NVIDIA GeForce RTX 3060"
TAILSCALE = "COMPOSE_FILE=compose.yaml:compose.tailscale.yaml\nTAILSCALE_IP=100.64.0.1\n"
TOOLS = "awk bash cat cmp cut dirname grep head id ls mkdir paste printenv sed sleep sort tail touch tr uname"
CPU_FLAGS = set(Path("/proc/cpuinfo").read_text().split())
needs_avx2 = pytest.mark.skipif(not {"avx2", "fma"} <= CPU_FLAGS, reason="this CPU has no AVX2")


class Machine:
    """A clone on a machine with a current Docker and no GPU, until the test changes that."""

    def __init__(self, folder):
        self.folder, self.clone, self.env_file = folder, folder / "clone", folder / "clone/.env"
        shutil.copytree(ROOT / "scripts", self.clone / "scripts")
        shutil.copy(ROOT / "Dockerfile", self.clone)
        for made in ("bin", "cdi"):
            (folder / made).mkdir()
        for tool in TOOLS.split():
            (folder / "bin" / tool).symlink_to(shutil.which(tool))
        self.fake("docker", f'exec {sys.executable} -S {ROOT}/rig/fake_docker.py "$@"')
        self.fake("chown", f'echo "$@" >>{folder}/chowned')
        self.log_in(1001, 1002)
        self.docker = {"compose": "2.40.3", "buildx": "v0.13.1", "registry": True, "state": "running healthy 0"}
        self.remove_card()
        self.engine("28.2.2")

    def fake(self, command, script):
        file = self.folder / "bin" / command
        file.unlink(missing_ok=True)
        file.write_text(f"#!/bin/sh\n{script}\n")
        file.chmod(0o755)

    def log_in(self, uid, gid):
        self.fake("id", f'if [ "$1" = -u ]; then echo {uid}; else echo {gid}; fi')

    def engine(self, version, *more):
        lines = [f"Server Version: {version}", "CDI spec directories:", f" {self.folder}/cdi", " /var/run/cdi", *more]
        self.docker["info"] = "".join(f" {line}\n" for line in lines)

    def add_card(self, cards=RTX_3060, by=("cdi", "gpus"), lasting_specification=True):
        self.fake("nvidia-smi", "echo GPU 0")
        self.docker |= dict.fromkeys(by, cards)
        if lasting_specification:
            (self.folder / "cdi/nvidia.yaml").write_text("kind: nvidia.com/gpu\n")

    def remove_card(self):
        self.fake("nvidia-smi", "echo No devices were found; exit 6")
        self.docker |= {"cdi": None, "gpus": None}

    def run(self, **env):
        (self.folder / "machine.json").write_text(json.dumps(self.docker))
        (self.folder / "calls.jsonl").write_text("")
        usual = {"PATH": self.folder / "bin", "HOME": self.folder, "FAKE_MACHINE": self.folder}
        env = usual | {"HOST_PORT": str(free_port())} | env
        return subprocess.run([self.clone / "scripts/up"], env=env, capture_output=True, text=True)

    def up(self, **env):
        """The settings that compose then finds in .env, where the last line for a name wins."""
        result = self.run(**env)
        assert result.returncode == 0 and not result.stderr, result.stderr
        return dict(re.findall(r"^(?:export )?(\w+)=(.*)$", self.env_file.read_text(errors="replace"), re.M))

    def refusal(self, **env):
        result = self.run(**env)
        assert result.returncode == 1 and not self.calls("build")
        return result.stderr

    def calls(self, command):
        calls = map(json.loads, (self.folder / "calls.jsonl").read_text().splitlines())
        return [call for call in calls if call["arguments"][0] == command]

    @property
    def build(self):
        (call,) = self.calls("build")
        return " ".join(call["arguments"])


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@needs_avx2
def test_without_a_gpu_it_builds_the_small_image(machine):
    assert machine.up() == {"ACCELERATOR": "cpu", "CPU_FEATURES": "", "PUID": "1001", "PGID": "1002"}
    assert machine.build == "build --target cpu --tag video-mcp:cpu --build-arg CPU_FEATURES= ."
    assert (machine.clone / "media").is_dir() and (machine.clone / "data").is_dir()
    written = machine.env_file.read_bytes()
    machine.up()
    assert machine.env_file.read_bytes() == written


@needs_avx2
def test_ctranslate2_is_added_once_float32_or_the_cpu_needs_it(machine):
    machine.up()
    machine.env_file.write_text(machine.env_file.read_text() + "WHISPER_COMPUTE=Float32")
    assert machine.up()["CPU_FEATURES"] == "ct2" and "CPU_FEATURES=ct2" in machine.build
    assert machine.up(WHISPER_COMPUTE="int8")["CPU_FEATURES"] == ""
    machine.fake("uname", "echo aarch64")
    assert machine.up(WHISPER_COMPUTE="int8")["CPU_FEATURES"] == "ct2"
    machine.env_file.write_text("CPU_FEATURES=\n")
    assert "CPU_FEATURES=ct2" in machine.refusal()


@pytest.mark.parametrize(
    ("engine", "compose", "by", "lasting_specification", "chosen"),
    [
        ("28.2.2", "2.40.3", ["cdi", "gpus"], True, "cuda"),
        ("29.0.0", "dev", ["cdi"], False, "cuda"),
        # Docker Desktop on WSL2 does not see the specification.
        ("28.5.2", "v2.40.3-desktop.1", ["gpus"], True, "gpus"),
        # In these two, CDI works now and may not at boot.
        ("27.5.1", "2.32.4", ["cdi", "gpus"], True, "gpus"),
        ("28.2.2", "2.40.3", ["cdi", "gpus"], False, "gpus"),
        ("28.2.2", "2.26.1-4", ["cdi", "gpus"], True, "gpus"),
    ],
)
def test_the_card_is_taken_by_a_way_that_works(machine, engine, compose, by, lasting_specification, chosen):
    machine.engine(engine)
    machine.docker["compose"] = compose
    machine.add_card(by=by, lasting_specification=lasting_specification)
    assert machine.up()["ACCELERATOR"] == chosen
    assert f"--target cuda --tag video-mcp:{chosen} " in machine.build


def test_a_chosen_card_is_the_only_one_either_way(machine):
    machine.env_file.write_text("GPU_DEVICE=nvidia.com/gpu=1\n")
    machine.add_card(by=["gpus"])
    assert machine.up()["GPU_ID"] == "1"
    assert [call["arguments"][2:4] for call in machine.calls("run")] == [
        ["--device", "nvidia.com/gpu=1"],
        ["--gpus", "device=1"],
    ]


def test_the_choices_follow_the_hardware(machine):
    assert machine.up()["ACCELERATOR"] == "cpu"
    machine.add_card(f"WARNING: a note from Docker\n12.0, 575.51, RTX 5090\n{RTX_3060}\n{RTX_3060}")
    assert machine.up() == {"ACCELERATOR": "cuda", "CUDA_ARCH_LIST": "8.6;12.0", "PUID": "1001", "PGID": "1002"}
    assert "CUDA_ARCH_LIST=8.6;12.0" in machine.build
    machine.add_card("13.0, 600.1, A card that the toolkit does not know")
    assert "CUDA_ARCH_LIST" not in machine.up() and "CUDA_ARCH_LIST" not in machine.build
    machine.remove_card()
    assert "No devices were found" in machine.run().stdout and "--target cpu" in machine.build


def test_a_card_that_cannot_be_used_stops_it_before_the_build(machine):
    machine.add_card(by=[])
    refusal = machine.refusal()
    for hint in ("Container Toolkit", "ACCELERATOR=cpu", "unresolvable CDI", "could not select device driver"):
        assert hint in refusal
    assert not machine.env_file.exists()
    machine.add_card("8.6, 515.43, RTX 3060")
    assert "driver 515.43 is too old" in machine.refusal()
    machine.add_card("5.2, 570.86, GTX 980")
    assert "older than Pascal" in machine.refusal()
    for setting in ("ACCELERATOR", "VIDEO_MCP_DEVICE"):
        assert machine.up(**{setting: "cpu"})["ACCELERATOR"] == "cpu" and not machine.calls("run")


@pytest.mark.parametrize(
    ("docker", "env_file", "hint"),
    [
        ({"compose": None}, b"", "Install Compose 2.24"),
        ({"compose": "2.9.0"}, b"", "Compose 2.9.0 is too old"),
        ({"info": None}, b"", "permission denied"),
        ({"registry": False}, b"", "cannot pull docker.io/library/debian"),
        ({}, b"ACCELERATOR=cuda", "asks for a GPU"),
        ({}, b"VIDEO_MCP_DEVICE=cuda", "asks for a GPU"),
        ({}, b"ACCELERATOR=rocm", "must be cuda, gpus or cpu"),
        ({}, b"PUID=me", "must be numbers"),
        ({}, b"MEDIA_DIR=./vidoes", "./vidoes, which is not a folder"),
        ({}, "PUID=7\r\n".encode("utf-16"), "UTF-16"),
    ],
)
def test_what_cannot_work_is_named_before_the_build(machine, docker, env_file, hint):
    machine.docker |= docker
    machine.env_file.write_bytes(env_file)
    assert hint in machine.refusal()
    assert env_file in machine.env_file.read_bytes()


def test_a_port_in_use_is_named_before_the_build(machine):
    with socket.create_server(("127.0.0.1", 0)) as other:
        assert "set HOST_PORT" in machine.refusal(HOST_PORT=str(other.getsockname()[1]))


@pytest.mark.parametrize(
    "own",
    [
        b"ACCELERATOR=cpu\nPUID=7\n",
        b"\xef\xbb\xbfACCELERATOR=cpu\r\n\r\n# caf\xe9\r\nPUID=7\r\n",
        b"\n\nACCELERATOR=cuda\nVIDEO_MCP_TOKEN='a$b \\n#c'\nexport ACCELERATOR=\"cpu\" # for now\n  PUID = '7'",
    ],
)
def test_the_users_lines_are_obeyed_and_kept(machine, own):
    machine.add_card()
    machine.env_file.write_bytes(own)
    machine.env_file.chmod(0o600)
    for _ in range(2):
        machine.up()
        chosen, kept, rest = machine.env_file.read_bytes().partition(own.removeprefix(b"\xef\xbb\xbf"))
        assert kept and not rest.strip() and "--target cpu" in machine.build
        assert re.findall(rb"^(\w+)=", chosen, re.M) == [b"PGID", b"CPU_FEATURES"]
    assert machine.env_file.stat().st_mode & 0o777 == 0o600


def test_a_choice_that_is_edited_or_repeated_becomes_the_users(machine):
    machine.up()
    edited = machine.env_file.read_text().replace("\nPUID=1001", "\nPUID=7") + "ACCELERATOR=cpu\nPGID=\n"
    machine.env_file.write_text(edited, newline="\r\n")
    machine.add_card()
    machine.log_in(1003, 1004)
    for _ in range(2):
        assert machine.up().items() >= {"ACCELERATOR": "cpu", "PUID": "7", "PGID": "1004"}.items()


def test_the_example_is_a_working_env_file(machine):
    shutil.copy(ROOT / ".env.example", machine.env_file)
    assert machine.up()["ACCELERATOR"] == "cpu"
    assert machine.env_file.read_text().endswith((ROOT / ".env.example").read_text())


def test_root_acts_for_the_user(machine):
    machine.log_in(0, 0)
    (machine.clone / "media").mkdir()
    assert machine.up(SUDO_UID="1005", SUDO_GID="1006").items() >= {"PUID": "1005", "PGID": "1006"}.items()
    assert (machine.folder / "chowned").read_text() == "1005:1006 .env\n1005:1006 data\n"
    assert machine.up()["PUID"] == str(os.getuid() or 1000)


def test_the_user_of_a_rootless_engine_is_root_in_the_container(machine):
    machine.engine("28.2.2", "Security Options:", " rootless")
    assert machine.up().items() >= {"PUID": "0", "PGID": "0"}.items()


def test_tailscale_is_relayed_only_where_containers_can_use_the_hosts_network(machine):
    machine.env_file.write_text(TAILSCALE)
    assert machine.up()["TAILSCALE_RELAY"] == "127.0.0.2"
    for engine in (" rootless", "Operating System: Docker Desktop"):
        machine.engine("28.2.2", engine)
        assert "TAILSCALE_RELAY" not in machine.up()
    machine.engine("28.2.2")
    machine.env_file.write_text(TAILSCALE + "TAILSCALE_RELAY=\n")
    assert machine.up()["TAILSCALE_RELAY"] == ""


def test_without_buildx_the_dockerfile_loses_its_mounts_and_nothing_else(machine):
    def instructions():
        dockerfile = machine.calls("build")[0]["stdin"]
        assert "--mount" not in dockerfile
        return re.sub(r"( *\\\n *)+", " ", dockerfile).splitlines()

    machine.docker["buildx"] = None
    machine.up()
    original = re.sub(r"( *\\\n *)+", " ", (ROOT / "Dockerfile").read_text()).splitlines()
    (copy,) = (line for line in instructions() if line.startswith("COPY --from=cuda-toolkit"))
    assert re.fullmatch(r"COPY --from=cuda-toolkit /usr/local/cuda-[\d.]+ /usr/local/cuda", copy)
    assert [line for line in instructions() if line != copy] == [re.sub(r"--mount\S+ ", "", line) for line in original]

    machine.add_card()
    machine.up()
    stages = [line.split()[-1] for line in instructions() if line.startswith("FROM")]
    assert stages == ["runtime", "source", "cuda-toolkit", "build-cuda", "cuda"]


def test_it_passes_the_build_arguments_that_compose_would(machine):
    names = re.findall(r"^ARG (\w+)", (ROOT / "Dockerfile").read_text(), re.M)
    assert set(re.findall(r"args: \[(.*)\]", (ROOT / "compose.yaml").read_text())[0].split(", ")) == set(names)
    machine.env_file.write_text("".join(f"{name}=ct2\n" for name in names))
    machine.up()
    assert set(re.findall(r"--build-arg (\w+)=ct2", machine.build)) == set(names)


@pytest.mark.parametrize("state", ["restarting unhealthy 1", "running unhealthy 0", "exited starting 0"])
def test_a_daemon_that_fails_is_reported_with_its_log(machine, state):
    machine.docker["state"] = state
    result = machine.run()
    assert result.returncode == 1 and "the daemon's last words" in result.stderr and "is at" not in result.stdout
