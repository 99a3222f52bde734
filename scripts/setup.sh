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

# Whether our own engine runs here.
has_avx2() {
    local flags
    flags=$({ grep -m1 '^flags' /proc/cpuinfo || sysctl -n machdep.cpu.features machdep.cpu.leaf7_features; } 2>/dev/null) || true
    [ "$(uname -m)" = x86_64 ] && grep -qiw avx2 <<<"$flags" && grep -qiw fma <<<"$flags"
}

# Prints the cargo feature that this machine needs: cuda, ct2, or nothing.
machine_feature() {
    if command -v nvcc >/dev/null && nvidia-smi >/dev/null 2>&1; then
        echo cuda
    elif ! has_avx2; then
        echo ct2
    fi
} </dev/null

# Whether `build` has ever finished with this feature, which may be empty.
was_built() {
    [ -e "$CARGO_TARGET_DIR/release/built-with-${1:-defaults}" ]
}

# Builds the release binary. The first argument is cuda, ct2 or empty, and the rest go to cargo.
build() {
    local feature=$1 tools=("cc:gcc libc6-dev" "curl:curl ca-certificates" ffmpeg:ffmpeg tesseract:tesseract-ocr)
    shift
    [ -z "$feature" ] || tools+=(c++:g++ make:make cmake:cmake)
    need "${tools[@]}"
    need_rust
    if [ -n "$feature" ] && ! was_built "$feature"; then
        echo "The feature $feature compiles CTranslate2's C++. That takes long, but only once."
    fi
    if [ "$feature" = cuda ]; then
        "$root/scripts/build-cuda" "$@"
    else
        (cd "$root" && cargo build --release --locked --features "$feature" "$@")
    fi
    touch "$CARGO_TARGET_DIR/release/built-with-${feature:-defaults}"
} >&2 </dev/null

need_test_tools() {
    need espeak-ng:espeak-ng pgrep:procps /usr/share/fonts/truetype/dejavu/DejaVuSansMono.ttf:fonts-dejavu-core
    python_packages venv -r "$root/tests/requirements.txt" "$@"
}
