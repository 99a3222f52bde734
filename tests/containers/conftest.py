import os
import shutil
import subprocess
from contextlib import ExitStack

import pytest
from support import eventually

from rig.deployment import Deployment, docker
from rig.neighbour import Neighbour


@pytest.fixture(scope="session", autouse=True)
def models():
    """Replaces the outer fixture, which needs a native build. Here the container downloads its own."""


@pytest.fixture(scope="session")
def first(tmp_path_factory):
    """A fresh clone with no .env, started by `sudo scripts/up`. Its image and its model serve the other tests."""
    with Deployment(tmp_path_factory.mktemp("first")) as box:
        os.chown(box.folder, 1234, 2345)
        box.output = box.run("scripts/up", SUDO_UID="1234", SUDO_GID="2345").stdout
        yield box


@pytest.fixture
def deploy(first, tmp_path):
    """Makes a deployment that has an image, a model and this .env, and is not yet started."""
    with ExitStack() as stack:

        def deploy(with_model=True, **settings):
            box = stack.enter_context(Deployment(tmp_path / "clone", VIDEO_MCP_SEMANTIC_SEARCH="off"))
            docker("tag", first.image, box.image)
            box.write_env(ACCELERATOR="cpu", **settings)
            if with_model:
                eventually((first.data / "models/tiny").exists, 300)
                shutil.copytree(first.data / "models/tiny", box.data / "models/tiny")
            return box

        yield deploy


@pytest.fixture
def neighbour():
    with Neighbour() as machine:
        yield machine


@pytest.fixture(scope="session")
def writes_as():
    """Whether this user may make a file in this folder."""

    def writes_as(uid, folder):
        command = ["sh", "-c", "touch probe && rm probe"]
        return subprocess.run(command, cwd=folder, user=uid, group=uid, extra_groups=[]).returncode == 0

    return writes_as
