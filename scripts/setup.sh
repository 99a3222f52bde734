# shellcheck shell=bash
# Sourced by the other scripts. Installs what is missing on Debian or Ubuntu, and builds.
# It keeps off stdin and stdout, which may be carrying MCP.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/video-mcp
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$cache/target}
export PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin

apt_install() {
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    command -v apt-get >/dev/null || { echo "Install these first: $*" && exit 1; }
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
} >&2 </dev/null

# Each argument is a command, or a file, then a colon and the packages that bring it.
need() {
    local missing=() pair packages
    for pair in "$@"; do
        read -ra packages <<<"${pair#*:}"
        command -v "${pair%%:*}" >/dev/null || [ -e "${pair%%:*}" ] || missing+=("${packages[@]}")
    done
    [ ${#missing[@]} = 0 ] || apt_install "${missing[@]}"
}

need_rust() {
    local wanted found
    wanted=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$root/Cargo.toml")
    found=$(rustc --version 2>/dev/null | cut -d' ' -f2) || found=0
    [ "$(printf '%s\n' "$wanted" "$found" | sort -V | head -n1)" = "$wanted" ] && return
    if ! command -v rustup >/dev/null; then
        curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- -y --no-modify-path --default-toolchain none
    fi
    rustup toolchain install "$wanted" --profile default
    export RUSTUP_TOOLCHAIN=$wanted PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH
} >&2 </dev/null

# Installs packages into a Python environment in the cache, and puts its commands first on the path.
python_packages() {
    local folder=$cache/$1
    shift
    if [ ! -x "$folder/bin/pip" ]; then
        python3 -c 'import ensurepip' 2>/dev/null || apt_install python3 python3-venv
        python3 -m venv --clear "$folder"
    fi
    "$folder/bin/pip" install --quiet --disable-pip-version-check "$@"
    export PATH=$folder/bin:$PATH
} >&2 </dev/null

# One profile serves running, testing and linting, so the long C++ build is paid once.
build() {
    local features=()
    need c++:g++ make:make cmake:cmake "curl:curl ca-certificates" ffmpeg:ffmpeg tesseract:tesseract-ocr
    need_rust
    if command -v nvcc >/dev/null && nvidia-smi >/dev/null 2>&1; then
        features=(--features cuda)
        export CUDA_ARCH_LIST=${CUDA_ARCH_LIST:-$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader | sort -u | paste -sd';')}
    fi
    [ -e "$CARGO_TARGET_DIR/release/video-mcp" ] || echo "The first build compiles C++, and takes about 25 minutes on two cores."
    (cd "$root" && cargo build --release --locked "${features[@]}" "$@")
} >&2 </dev/null

need_test_tools() {
    need espeak-ng:espeak-ng pgrep:procps /usr/share/fonts/truetype/dejavu/DejaVuSansMono.ttf:fonts-dejavu-core
    python_packages venv -r "$root/tests/requirements.txt" "$@"
}
