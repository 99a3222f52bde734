# shellcheck shell=bash
# Makes the Dockerfile's base images from Debian's packages and this machine's Rust, for a machine that reaches no
# image registry. Source it after scripts/setup.sh, as root.

# Exports BASE_IMAGE and RUST_IMAGE. The images are kept for the next run.
use_stand_in_images() {
    need_rust
    local certificates=${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt} version
    version=$({ rustc --version && cat "$certificates" "${BASH_SOURCE[0]}"; } | sha256sum | cut -c1-12)
    export BASE_IMAGE=video-mcp-stand-in-base:$version RUST_IMAGE=video-mcp-stand-in-rust:$version
    docker image inspect "$BASE_IMAGE" "$RUST_IMAGE" >/dev/null 2>&1 || make_stand_in_images "$certificates"
}

make_stand_in_images() (
    echo "Making stand-ins for the base images."
    need debootstrap:debootstrap /usr/share/keyrings/debian-archive-keyring.gpg:debian-archive-keyring
    tree=$(mktemp -d)
    # debootstrap mounts /proc and /sys in there, and an interrupted one leaves them.
    trap 'rm -rf --one-file-system "$tree"' EXIT
    chmod 755 "$tree"
    debootstrap --variant=minbase bookworm "$tree" >/dev/null
    rm -f "$tree"/var/cache/apt/archives/*.deb
    # Debian's own image has this too. Without it, dpkg waits for the disk after every file.
    echo force-unsafe-io >"$tree/etc/dpkg/dpkg.cfg.d/unsafe-io"

    # Such a machine reaches its packages through a proxy, whose certificate the containers must trust.
    bundle=/usr/local/share/host-certificates.crt
    install -m 644 "$1" "$tree$bundle"
    trust=(--change "ENV SSL_CERT_FILE=$bundle PIP_CERT=$bundle CARGO_HTTP_CAINFO=$bundle")
    path=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
    tar -C "$tree" -c . | docker import "${trust[@]}" --change "ENV PATH=$path" - "$BASE_IMAGE"

    mkdir "$tree/opt/rust"
    cp -a "$(rustc --print sysroot)"/{bin,lib} "$tree/opt/rust"
    tar -C "$tree" -c . | docker import "${trust[@]}" --change "ENV PATH=/opt/rust/bin:$path" - "$RUST_IMAGE"
)
