"""What scripts/build-cuda asks of cargo, with stand-ins for cargo and NVIDIA's tools."""

import os
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parent.parent / "scripts/build-cuda"
TOOLS = {
    "cargo": 'echo "$1 $CUDA_ARCH_LIST${CXX:+ $CXX}$NVCC_APPEND_FLAGS"',
    "nvidia-smi": 'printf "%s\\n" $CARDS',
    "nvcc": """case $1 in
        --version) echo "release, V$TOOLKIT" ;;
        --list-gpu-code) printf "sm_%s\\n" $KNOWN ;;
        *) [ "$2" = "$ACCEPTED" ] ;;
    esac""",
}


@pytest.fixture
def build(tmp_path):
    for name, body in TOOLS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)

    def build(**variables):
        env = {"PATH": f"{tmp_path}:{os.defpath}", "CARGO_TARGET_DIR": str(tmp_path / "target")}
        env |= {"CARDS": "8.6", "TOOLKIT": "12.8.93", "ACCEPTED": "c++"} | variables
        done = subprocess.run([SCRIPT], env=env, capture_output=True, text=True)
        return (done.stdout if done.returncode == 0 else done.stderr).splitlines()

    return build


@pytest.mark.parametrize(
    ("variables", "built_for"),
    [
        ({"CARDS": "8.6 6.1 8.6"}, "6.1;8.6"),
        ({"CARDS": "12.0"}, "7.5;12.0"),
        ({"CARDS": "12.0 8.9"}, "12.0;8.9"),
        ({"CUDA_ARCH_LIST": "10.0, 120"}, "7.5;10.0, 120"),
        ({"CUDA_ARCH_LIST": "Ampere+PTX;12.0"}, "Ampere+PTX;12.0"),
    ],
)
def test_the_list_always_has_an_architecture_below_ten(build, variables, built_for):
    assert build(**variables)[-1] == f"build {built_for}"


def test_all_is_every_generation_that_the_toolkit_knows_and_ptx_for_later_ones(build):
    later = "".join(f" -gencode=arch=compute_80,code=sm_{code}" for code in (90, 100, 120))
    cuda_12 = build(CUDA_ARCH_LIST="all", KNOWN="50 60 61 70 75 80 86 90 100 101 120")
    cuda_13 = build(CUDA_ARCH_LIST="all", KNOWN="75 80 86 90 100 103 120 121")
    assert (cuda_12[-1], cuda_13[-1]) == (f"build 6.0;7.0;Ampere+PTX{later}", f"build 7.5;Ampere+PTX{later}")


def test_the_kernels_are_built_again_only_for_another_list_or_toolkit(build):
    build()
    assert build() == ["build 8.6"]
    assert build(CUDA_ARCH_LIST="6.1") == ["clean 6.1", "build 6.1"]
    assert build(CUDA_ARCH_LIST="6.1", TOOLKIT="12.9.1") == ["clean 6.1", "build 6.1"]
    assert build(CUDA_ARCH_LIST="6.1", TOOLKIT="12.9.1") == ["build 6.1"]


def test_a_compiler_that_nvcc_refuses_is_replaced_or_named_before_any_build(build):
    assert build(ACCEPTED="g++-12")[-1] == "build 8.6 g++-12"
    (message,) = build(ACCEPTED="none")
    assert "g++-12" in message
