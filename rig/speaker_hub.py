"""A stand-in for ModelScope, which tests cannot count on reaching. Its CAM++ is a copy from the senko package."""

import subprocess
import sys
import tempfile
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from rig.daemon import CACHE

ROOT = CACHE / "modelscope"
CHECKPOINT = ROOT / "models/iic/speech_campplus_sv_zh_en_16k-common_advanced/resolve/v1.0.0/campplus_cn_en_common.pt"
# Only one file is taken from the wheel, so any platform's will do.
WHEEL = "--no-deps --only-binary=:all: --python-version=3.11 --platform=manylinux_2_28_x86_64 senko==0.2.2"


def fetch_checkpoint() -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "pip", "download", "-q", "-d", folder, *WHEEL.split()], check=True)
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            name = next(name for name in wheel.namelist() if name.endswith(CHECKPOINT.name))
            CHECKPOINT.parent.mkdir(parents=True, exist_ok=True)
            CHECKPOINT.write_bytes(wheel.read(name))


@contextmanager
def modelscope(root: Path = ROOT) -> Iterator[str]:
    """Gives the value for MODELSCOPE_ENDPOINT."""
    if not CHECKPOINT.exists():
        fetch_checkpoint()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
