"""Reads and writes a Whisper model's folder, which is in CTranslate2's format.

crates/models/src/weight_file.rs describes the weight file.
"""

import json
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy

BINARY_VERSION, SPEC_NAME, SPEC_REVISION = 6, "WhisperSpec", 3
# The file numbers its types in this order.
DATA_TYPES = [numpy.dtype(name) for name in ("<f4", "i1", "<i2", "<i4", "<f2")]
EMBEDDINGS = "decoder/embeddings/weight"
OUTPUT_LAYER = "decoder/projection/weight"


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def packed_string(text: str) -> bytes:
    return struct.pack("<H", len(text) + 1) + text.encode() + b"\0"


def write_weights(folder: Path, variables: Mapping[str, numpy.ndarray]) -> None:
    with (folder / "model.bin").open("wb") as file:
        file.write(struct.pack("<I", BINARY_VERSION) + packed_string(SPEC_NAME))
        file.write(struct.pack("<II", SPEC_REVISION, len(variables)))
        for name, values in variables.items():
            header = (values.ndim, *values.shape, DATA_TYPES.index(values.dtype), values.nbytes)
            file.write(packed_string(name) + struct.pack(f"<B{values.ndim}IBI", *header))
            file.write(values.tobytes())
        # The one alias makes the output layer share the embeddings.
        file.write(struct.pack("<I", 1) + packed_string(OUTPUT_LAYER) + packed_string(EMBEDDINGS))


def read_numbers(file: BinaryIO, layout: str) -> tuple[int, ...]:
    return struct.unpack(f"<{layout}", file.read(struct.calcsize(f"<{layout}")))


def read_string(file: BinaryIO) -> str:
    return file.read(*read_numbers(file, "H"))[:-1].decode()


def read_weights(folder: Path) -> dict[str, numpy.ndarray]:
    """The variables by name, without the aliases."""
    variables = {}
    with (folder / "model.bin").open("rb") as file:
        _version, _spec = read_numbers(file, "I"), read_string(file)
        _revision, count = read_numbers(file, "II")
        for _ in range(count):
            name = read_string(file)
            (rank,) = read_numbers(file, "B")
            *shape, type_number, length = read_numbers(file, f"{rank}IBI")
            data_type = DATA_TYPES[type_number]
            variables[name] = numpy.fromfile(file, data_type, length // data_type.itemsize).reshape(shape)
    return variables
